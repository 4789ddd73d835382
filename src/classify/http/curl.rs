//! Turns curl's arguments into the requests that it would send.

use super::request::{Target, body, header, known, read};
use crate::classify::catalogue::{Argument, Tool};
use crate::classify::forge::api::Request;
use crate::classify::{Reading, Surroundings};

pub fn curl(reading: &mut Reading, tool: &Tool, args: &[String], around: &dyn Surroundings) {
    let mut all = args.to_vec();
    for argument in tool.arguments(args).iter().rev() {
        if let Argument::Flag(flag) = argument
            && let Some(file) = flag.value.filter(|_| flag.is("--config"))
        {
            let config = read(reading, file, around).unwrap_or_default();
            all.splice(flag.at..flag.at, config.lines().flat_map(configured));
        }
    }
    let arguments = tool.arguments(&all);
    for transfer in arguments.split(|argument| matches!(argument, Argument::Flag(flag) if flag.is("--next")))
    {
        let urls = transfer.iter().filter_map(|argument| match argument {
            Argument::Word(url) => Some(*url),
            Argument::Flag(flag) => flag.value.filter(|_| flag.is("--url")),
        });
        for mut target in urls.filter_map(|url| Target::of(url, around)) {
            let request = request(reading, &mut target, transfer, around);
            target.judge(reading, request, around);
        }
    }
}

/// The arguments that a line of a `--config` file stands for: `request = "PUT"`.
fn configured(line: &str) -> Vec<String> {
    let line = line.trim();
    if line.is_empty() || line.starts_with('#') {
        return Vec::new();
    }
    let separators = [' ', '\t', '=', ':'];
    let (name, value) = line.split_once(separators).unwrap_or((line, ""));
    let value = value.trim_start_matches(separators);
    let value = serde_json::from_str(value).unwrap_or_else(|_| value.trim_matches('"').to_owned());
    let flag = if name.starts_with('-') { name.into() } else { format!("--{name}") };
    [flag, value].into_iter().filter(|word| !word.is_empty()).collect()
}

fn request(
    reading: &mut Reading,
    target: &mut Target,
    transfer: &[Argument],
    around: &dyn Surroundings,
) -> Request {
    let mut request = Request::default();
    let (mut data, mut query) = (Vec::new(), Vec::new());
    let (mut method, mut implied, mut get) = (None, "GET", false);
    for argument in transfer {
        let Argument::Flag(flag) = argument else { continue };
        let value = flag.value.unwrap_or_default();
        let is = |names: &[&str]| names.iter().any(|name| flag.is(name));
        let mut content = |text: &str, marks: &[char]| match text.strip_prefix(marks) {
            Some(file) => read(reading, file, around),
            None => known(text),
        };
        if flag.is("--request") {
            method = Some(value);
        } else if flag.is("--get") {
            get = true;
        } else if flag.is("--header") {
            request.headers.extend(content(value, &['@']).unwrap_or_default().lines().filter_map(header));
        } else if flag.is("--url-query") {
            query.push(value.to_owned());
        } else if flag.is("--request-target") {
            target.url = value.into();
        } else if flag.is("--upload-file") {
            data.push(read(reading, if value == "." { "-" } else { value }, around));
            implied = "PUT";
        } else if is(&["--data", "--data-binary", "--json", "--data-raw"]) {
            data.push(content(value, if flag.is("--data-raw") { &[] } else { &['@'] }));
            implied = "POST";
        } else if is(&["--form", "--form-string", "--data-urlencode"]) {
            let (name, text) = value.split_at(value.find(['=', '@']).unwrap_or_default());
            let text = match text.strip_prefix('=') {
                Some(text) => content(text, if flag.is("--form") { &['@', '<'] } else { &[] }),
                None => content(text, &['@']),
            };
            request.fields.push((name.into(), text));
            implied = "POST";
        }
    }
    if !data.is_empty() {
        match data.into_iter().collect::<Option<Vec<_>>>() {
            Some(parts) if get => query.extend(parts),
            parts => request.body = body(parts.map(|parts| parts.join("&"))),
        }
    }
    for part in query {
        let separator = if target.url.contains('?') { '&' } else { '?' };
        target.url = format!("{}{separator}{part}", target.url);
    }
    request.method = method.unwrap_or(if get && implied == "POST" { "GET" } else { implied }).into();
    request
}
