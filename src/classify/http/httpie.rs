//! Turns the arguments of HTTPie and xh, `[METHOD] URL [ITEM]…`, into the request that they would send.

use super::request::{Target, body, header, known, read};
use crate::classify::catalogue::Argument;
use crate::classify::forge::api::{Body, Request};
use crate::classify::{Reading, Surroundings};

pub fn httpie(reading: &mut Reading, arguments: &[Argument], around: &dyn Surroundings) {
    let mut request = Request::default();
    let mut words = Vec::new();
    for argument in arguments {
        match argument {
            Argument::Word(word) => words.push(*word),
            Argument::Flag(flag) if flag.is("--offline") => return,
            Argument::Flag(flag) if flag.is("--raw") => request.body = body(flag.value.and_then(known)),
            Argument::Flag(_) => {}
        }
    }
    let mut words = words.into_iter().peekable();
    let method = words.next_if(|word| word.chars().all(|c| c.is_ascii_alphabetic()));
    let Some(target) = words.next().and_then(|url| Target::of(url, around)) else { return };
    let mut has_data = false;
    for item in words {
        let (name, rest) = item.split_at(item.find([':', '=', '@']).unwrap_or_default());
        if rest.starts_with(':') && !rest.starts_with(":=") {
            request.headers.extend(header(item));
            continue;
        }
        has_data |= !rest.starts_with("==");
        let value = rest.trim_start_matches([':', '=']);
        let value = value.strip_prefix('@').map_or_else(|| known(value), |file| read(reading, file, around));
        request.fields.push((name.into(), value));
    }
    if !has_data && let Some(piped) = around.read("-").filter(|bytes| !bytes.is_empty()) {
        reading.inputs.push("-".into());
        request.body = Body::Bytes(piped);
    }
    request.method =
        method.unwrap_or(if has_data || request.body != Body::None { "POST" } else { "GET" }).into();
    target.judge(reading, request, around);
}
