//! Whether a request at the gateway is one that an approved gh or glab command sends.
//!
//! Both sides are read from [`Effect::binds`], which a person sees in full. The agent wrote the approval's, and
//! the authority wrote the request's.

use super::{Path, Request};
use crate::classify::forge::flags::Flags;
use crate::classify::forge::{Cli, table, tree};
use crate::policy::{ActionType, Effect, RepoId, fact};
use crate::secret::sha256;

/// The facts of a request: its mutations, or its method and its path below the repository.
pub const ROUTE: &str = "route";
/// Its parameters, as quoted `name=value` words.
pub const FIELDS: &str = "fields";
/// The digest of its body.
pub const BODY: &str = "body";

pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    format!("sha256:{}", sha256(bytes.as_ref()))
}

/// A parameter as [`FIELDS`] has it.
pub fn field(name: &str, value: &str) -> String {
    format!("{name}={}", if value.len() > 200 { digest(value) } else { value.into() })
}

/// Names the request, if one of the `approved` commands sends it. What is in `sent` doesn't pass again.
pub fn line_for(approved: &[Effect], request: &[Effect], sent: &[String]) -> Option<String> {
    let asked = request.first()?;
    // Text that commands a bot adds an effect, which the person must have seen too.
    let was_seen = |effect: &Effect| {
        effect.action_type <= ActionType::ForgeWrite
            || effect.push.is_some()
            || approved.iter().any(|seen| seen.action_type == effect.action_type)
    };
    let fields =
        shell_words::split(asked.binds.get(FIELDS)?).ok().filter(|_| request.iter().all(was_seen))?;
    let is_about_it = |seen: &&Effect| {
        asked.action_type != ActionType::GitMerge || seen.action_type == ActionType::GitMerge
    };
    approved.iter().filter(is_about_it).find_map(|seen| {
        let arguments = seen.binds.get(fact::ARGUMENTS)?;
        let words = shell_words::split(arguments).ok()?;
        let (program, args) = words.split_first()?;
        let found = tree::find(Cli::named(program)?, args);
        let pair = Pair { seen, flags: Flags::parse(&found), asked, fields: &fields };
        let command = format!("{program} {}", found.command.path);
        let lines = table::lines(include_str!("../../../../policy/forge/sends.txt")).map(table::columns);
        let mut names: Vec<String> = lines
            .filter(|[listed, route, conditions]| *listed == command && pair.matches(route, conditions))
            .map(|[_, route, conditions]| {
                let asset = pair.field("name").filter(|_| conditions.starts_with("asset"));
                format!("{route} {}", asset.unwrap_or_default())
            })
            .collect();
        names.extend((found.command.path == "api" && pair.is_the_api_call() == Some(true)).then(String::new));
        names.iter().map(|name| format!("{} {name}", sha256(arguments))).find(|name| !sent.contains(name))
    })
}

/// An approved command, and a request.
struct Pair<'a> {
    seen: &'a Effect,
    flags: Flags<'a>,
    asked: &'a Effect,
    fields: &'a [String],
}

fn fact_of<'a>(effect: &'a Effect, name: &str) -> Option<&'a str> {
    effect.binds.get(&name.replace('_', " ")).map(String::as_str).filter(|value| *value != "unknown")
}

impl Pair<'_> {
    fn matches(&self, route: &str, conditions: &str) -> bool {
        self.takes_route(route) == Some(true)
            && (conditions.starts_with("anywhere") || self.is_in_the_repository())
            && conditions.split_whitespace().all(|condition| self.holds(condition))
    }

    fn takes_route(&self, pattern: &str) -> Option<bool> {
        let part = |part: &str| match part.strip_prefix('{').and_then(|part| part.strip_suffix('}')) {
            Some(value) => self.value(value).filter(|value| !value.contains('*')),
            None => Some(part.into()),
        };
        let pattern = pattern.split('/').map(part).collect::<Option<Vec<_>>>()?.join("/");
        let (wanted, route) = (pattern.split('/'), fact_of(self.asked, ROUTE)?.split('/'));
        Some(
            wanted.clone().count() == route.clone().count()
                && wanted.zip(route).all(|(wanted, it)| wanted == "*" || wanted == it),
        )
    }

    /// Every way in which the approval names a repository must name the request's, and there must be one.
    fn is_in_the_repository(&self) -> bool {
        let Some(url) = fact_of(self.asked, "repository") else { return false };
        let is_it = |name: &str| match name.contains("://") || name.contains('@') {
            true => RepoId::of_url(name).to_string() == RepoId::of_url(url).to_string(),
            false => {
                let place = url.split_once("://").map_or(url, |(_, place)| place);
                let path = place.split_once('/').map_or(place, |(_, path)| path);
                [place, path].iter().any(|it| it.eq_ignore_ascii_case(name))
            }
        };
        let of_pull_request = fact_of(self.seen, "pull request").map(|seen| {
            fact_of(self.asked, "pull request") == Some(seen)
                || seen.rsplit_once("/pull/").is_some_and(|(repository, _)| is_it(repository))
        });
        let named = [self.flags.value("repo"), fact_of(self.seen, "repository")];
        let named = named.into_iter().flatten().map(|names| names.split(' ').any(is_it));
        named.chain(of_pull_request).reduce(|all, one| all && one) == Some(true)
    }

    fn values(&self, name: &str) -> Vec<&str> {
        match name.strip_prefix('@') {
            Some(name) => fact_of(self.asked, name).into_iter().collect(),
            None => self.fields.iter().filter_map(|it| it.strip_prefix(name)?.strip_prefix('=')).collect(),
        }
    }

    fn field(&self, name: &str) -> Option<&str> {
        self.values(name).pop()
    }

    /// The digest of a file that the command names.
    fn file(&self, name: &str) -> Option<&String> {
        self.seen.binds.get(&if name == "-" { "standard input".into() } else { format!("file {name}") })
    }

    fn value(&self, choices: &str) -> Option<String> {
        choices.split('|').find_map(|choice| match choice.split_at_checked(1)? {
            ("$", _) => self.flags.operand().map(String::from),
            ("@", name) => fact_of(self.seen, name).map(String::from),
            ("%", flag) => self.flags.has(flag).then(|| flag.to_uppercase().replace('-', "_")),
            _ => {
                let value = self.flags.value(choice.trim_start_matches('-'))?;
                Some(if choice.ends_with("-file") {
                    self.file(value).cloned().unwrap_or_default()
                } else {
                    value.into()
                })
            }
        })
    }

    fn has_value(&self, name: &str, wanted: &str) -> bool {
        let values = self.values(name);
        let is_it = |value: &&str| *value == wanted || digest(value) == wanted || *value == digest(wanted);
        !values.is_empty() && values.iter().all(is_it)
    }

    fn is_on(&self, name: &str) -> bool {
        self.values(name).iter().any(|value| *value != "false")
    }

    fn same(&self, name: &str) -> bool {
        fact_of(self.seen, name).is_some_and(|seen| fact_of(self.asked, name) == Some(seen))
    }

    fn holds(&self, condition: &str) -> bool {
        let arms = |effect: &Effect| effect.pull_request.as_ref().is_some_and(|pr| pr.auto_merge);
        let operand_is = |name| self.flags.operand().is_some_and(|it| fact_of(self.asked, name) == Some(it));
        if let Some((name, value)) = condition.split_once('=') {
            return self.value(value).is_none_or(|wanted| self.has_value(name, &wanted));
        }
        if let Some((name, value)) = condition.split_once(':') {
            return self.values(name).iter().all(|value| value.is_empty())
                || self.value(value).is_some_and(|wanted| self.has_value(name, &wanted));
        }
        if let Some((name, flag)) = condition.split_once('?') {
            return self.is_on(name) == self.flags.has(flag);
        }
        if let Some(flag) = condition.strip_prefix("base/") {
            let wanted = self.flags.value(flag).or(fact_of(self.asked, "default branch"));
            return wanted.is_some() && fact_of(self.asked, "base") == wanted;
        }
        match (condition, condition.split_at_checked(1)) {
            ("anywhere", _) => fact_of(self.asked, "repository").is_none(),
            ("armed", _) => arms(self.seen) || !arms(self.asked),
            ("drafted", _) => !self.flags.has("draft") || self.has_value("draft", "true"),
            ("number", _) => ["number", "branch", "pull request"].into_iter().any(operand_is),
            ("workflow", _) => ["workflow", "workflow file", "workflow id"].into_iter().any(operand_is),
            ("asset", _) => self.flags.operands.iter().filter_map(|it| it.split('#').next()).any(|path| {
                path.rsplit('/').next() == self.field("name")
                    && self.file(path).is_some_and(|file| self.asked.binds.get(BODY) == Some(file))
            }),
            ("inputs", _) => {
                let given = self
                    .given_fields()
                    .into_iter()
                    .map(|(name, value)| field(&format!("inputs.{name}"), value));
                same_words(given, self.fields.iter().filter(|it| it.starts_with("inputs")).cloned())
            }
            (_, Some(("+", flags))) => flags.split('|').any(|flag| self.flags.has(flag)),
            (_, Some(("-", flag))) => !self.flags.has(flag),
            (_, Some(("!", name))) => self.values(name).is_empty(),
            (_, Some(("@", name))) => self.same(name),
            _ => false,
        }
    }

    fn given_fields(&self) -> Vec<(&str, &str)> {
        self.flags
            .values("field")
            .chain(self.flags.values("raw-field"))
            .filter_map(|it| it.split_once('='))
            .collect()
    }

    fn is_the_api_call(&self) -> Option<bool> {
        let (method, url) = fact_of(self.asked, fact::ARGUMENTS)?.split_once(' ')?;
        let (target, input, given) = (self.flags.operand()?, self.flags.value("input"), self.given_fields());
        let implied = if input.is_none() && given.is_empty() { "GET" } else { "POST" };
        let (said, sent) = (Path::normalise(target), Path::normalise(url));
        let is_filled_in = |segment: &str| ["{owner}", "{repo}", ":id", ":fullpath"].contains(&segment);
        let same_path = said.segments.len() == sent.segments.len()
            && said
                .segments
                .iter()
                .zip(&sent.segments)
                .all(|(said, sent)| said == sent || is_filled_in(said) && self.is_in_the_repository());
        let same_host =
            self.flags.value("hostname").is_none_or(|host| sent.root.contains(&format!("{host}/")))
                && (said.root.is_empty() || said.root == sent.root);
        let merges = self.asked.action_type == ActionType::GitMerge;
        let same_fields = match input {
            Some(file) => {
                given.is_empty()
                    && said.query == sent.query
                    && self.file(file)? == self.asked.binds.get(BODY)?
            }
            None => {
                let fields =
                    given.into_iter().map(|(name, value)| (name.into(), Some(value.into()))).collect();
                let said =
                    Request { path_and_query: target.into(), fields, ..Request::default() }.all_fields();
                // The head is compared as a fact, whoever added the pin.
                let counts = |word: &String| !(merges && word.starts_with("sha="));
                let sent =
                    shell_words::split(self.asked.binds.get("document").or(self.asked.binds.get(FIELDS))?)
                        .ok()?;
                let sent = sent.into_iter().map(|word| word.trim_start_matches("variables.").to_owned());
                same_words(
                    said.iter().map(|(name, value)| field(name, value)).filter(counts),
                    sent.filter(counts),
                )
            }
        };
        let same_merge = !merges || ["pull request", "head", "base"].iter().all(|name| self.same(name));
        let same_method = self.flags.value("method").unwrap_or(implied).eq_ignore_ascii_case(method);
        Some(same_method && same_host && same_path && same_fields && same_merge)
    }
}

fn same_words(one: impl Iterator<Item = String>, other: impl Iterator<Item = String>) -> bool {
    let (mut one, mut other): (Vec<_>, Vec<_>) = (one.collect(), other.collect());
    one.sort_unstable();
    other.sort_unstable();
    one == other
}
