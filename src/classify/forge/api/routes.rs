//! The route tables in `policy/forge`, and the effects of a request that matches a line.

use super::{Fields, Path};
use crate::classify::forge::{bots, table};
use crate::policy::ForgeKind;
use crate::policy::{ActionType, Change, Effect, Push, RefUpdate, Triggers};

/// Fields whose text a forge or a bot may obey.
const TEXTS: [&str; 3] = ["body", "description", "note"];
/// Fields that name a pull request's base, or make it ready.
const BASES: [&str; 5] = ["base", "baseRefName", "target_branch", "targetBranch", "draft"];
const STATES: [&str; 2] = ["state", "state_event"];

pub struct Route {
    forge: ForgeKind,
    pattern: &'static str,
    pub action_type: ActionType,
    rule: &'static str,
    /// What `**` matched.
    tail: String,
}

fn rows(forge: ForgeKind) -> impl Iterator<Item = [&'static str; 4]> {
    table::lines(match forge {
        ForgeKind::GitHub => include_str!("../../../../policy/forge/github.txt"),
        ForgeKind::GitLab => include_str!("../../../../policy/forge/gitlab.txt"),
        ForgeKind::Gitea => include_str!("../../../../policy/forge/gitea.txt"),
    })
    .map(table::columns)
}

pub fn rest(forge: ForgeKind, method: &str, path: &Path) -> Option<Route> {
    let known = ["POST", "PUT", "PATCH", "DELETE"].contains(&method);
    let takes = |methods: &str| methods.split(',').any(|listed| listed == method || listed == "*" && known);
    rows(forge).filter(|[methods, ..]| takes(methods)).find_map(|[_, pattern, action, rule]| {
        let tail = match pattern.strip_prefix("~/") {
            Some(below) => matches(below, path.in_repository(forge)?.1)?,
            None => matches(pattern, &path.segments)?,
        };
        Some(Route { forge, pattern, action_type: table::action_type(action), rule, tail })
    })
}

pub fn mutation(forge: ForgeKind, name: &str) -> Option<Route> {
    let [_, pattern, action, rule] = rows(forge)
        .find(|[method, names, ..]| *method == "mutation" && names.split('|').any(|n| n == name))?;
    Some(Route { forge, pattern, action_type: table::action_type(action), rule, tail: String::new() })
}

/// Whether some GitHub route has this segment just after the repository's name.
pub fn is_part_of_a_repository(segment: &str) -> bool {
    let mut firsts =
        rows(ForgeKind::GitHub).filter_map(|[_, path, ..]| path.strip_prefix("~/")?.split('/').next());
    firsts.any(|choices| is_one_of(choices, segment))
}

/// Returns what `**` matched.
fn matches(pattern: &str, mut segments: &[String]) -> Option<String> {
    for choices in pattern.split('/') {
        if choices == "**" {
            return Some(segments.join("/"));
        }
        let (_, rest) = segments.split_first().filter(|(segment, _)| is_one_of(choices, segment))?;
        segments = rest;
    }
    segments.is_empty().then(String::new)
}

fn is_one_of(choices: &str, segment: &str) -> bool {
    // GitLab takes a format after any route.
    let segment = segment.strip_suffix(".json").unwrap_or(segment);
    choices == "*" || choices.split('|').any(|choice| choice.eq_ignore_ascii_case(segment))
}

/// A push to each of `names`. `None` if there is none, or if one has yet to be filled in by a shell or the tool.
pub fn push_to<'a>(prefix: &str, names: impl IntoIterator<Item = &'a str>, change: Change) -> Option<Push> {
    let update = |name: &str| {
        let name = name.trim();
        let short = name.strip_prefix(prefix).or(name.strip_prefix("heads/")).unwrap_or(name);
        let full = format!("{prefix}{short}");
        let plain = !short.is_empty() && !short.contains(['$', '`', '{', ':']) && short != "HEAD";
        (plain && full.starts_with("refs/")).then(|| RefUpdate::new(full, change))
    };
    let updates: Vec<RefUpdate> = names.into_iter().map(update).collect::<Option<_>>()?;
    (!updates.is_empty()).then(|| Push { updates, ..Push::default() })
}

impl Route {
    pub fn effects(&self, summary: String, fields: &Fields, triggers: &Triggers) -> Vec<Effect> {
        let mut effects = match self.refined(fields) {
            ActionType::Terminal => return Vec::new(),
            ActionType::GitPush => {
                vec![Effect { push: self.push(fields), ..Effect::new(ActionType::GitPush, summary) }]
            }
            action_type => vec![Effect::new(action_type, summary)],
        };
        if matches!(self.action_type, ActionType::ForgeWrite | ActionType::PrOpen) {
            effects.extend(fields.iter().flat_map(|(name, value)| self.triggered(name, value, triggers)));
        }
        effects
    }

    /// The line's type, as the request's fields change it.
    fn refined(&self, fields: &Fields) -> ActionType {
        let any_but = |name, harmless: &[&str]| {
            fields.values(name).any(|value| !harmless.iter().any(|known| value.eq_ignore_ascii_case(known)))
        };
        let retargets = || BASES.iter().any(|name| any_but(name, &[""]));
        let reopens = || STATES.iter().any(|name| any_but(name, &["closed", "close"]));
        match self.rule {
            "review" if any_but("event", &["", "comment", "request_changes", "pending"]) => {
                ActionType::ForgeAdmin
            }
            "review" if fields.may_hide("event") => ActionType::Unknown,
            "edit" if retargets() || reopens() => ActionType::PrOpen,
            "edit" if BASES.iter().chain(&STATES).any(|name| fields.may_hide(name)) => ActionType::PrOpen,
            _ => self.action_type,
        }
    }

    fn triggered(&self, name: &str, value: &str, triggers: &Triggers) -> Vec<Effect> {
        let name = name.to_ascii_lowercase();
        let last = name.rsplit('.').next().unwrap_or_default();
        // A bare array is a list of labels, and renaming a label gives its new name to all that bear it.
        let labels = name.contains("label") && !name.contains("remove")
            || self.pattern.contains("labels") && matches!(last, "" | "new_name");
        match labels {
            true => bots::in_labels(value, triggers),
            false if TEXTS.contains(&last) => bots::in_text(value, triggers),
            false => Vec::new(),
        }
    }

    fn push(&self, fields: &Fields) -> Option<Push> {
        if self.rule == "no-ref" {
            return Some(Push::default());
        }
        let (change, destination) = self.rule.split_once(':')?;
        let (prefix, source) = destination.strip_suffix('}')?.split_once('{')?;
        let forced = ["force", "force_push"].iter().any(|name| fields.is_on(name) || fields.may_hide(name));
        let change = match change {
            "create" => Change::Create,
            "delete" => Change::Delete,
            _ if forced => Change::Rewrite,
            _ => Change::Advance,
        };
        if source == "**" {
            let tail = match self.forge {
                ForgeKind::GitLab => self.tail.strip_suffix(".json").unwrap_or(&self.tail),
                ForgeKind::GitHub | ForgeKind::Gitea => &self.tail,
            };
            return push_to("", [format!("{prefix}{tail}").as_str()], change).filter(|_| !tail.is_empty());
        }
        // Without the field a forge writes to its default branch, and GitHub also takes a branch by its id.
        let names = source.split('|');
        if names.clone().any(|name| fields.may_hide(name)) || fields.is_on("branch.id") {
            return None;
        }
        let given = |name: &&str| match self.forge {
            ForgeKind::GitLab => fields.values(name).next().is_some(),
            ForgeKind::GitHub | ForgeKind::Gitea => fields.sent(name).is_some(),
        };
        // The first name that is given wins; one before it counts too, in case the forge reads it.
        let counted = names.clone().position(|name| given(&name))? + 1;
        push_to(prefix, names.take(counted).flat_map(|name| fields.values(name)), change)
    }
}
