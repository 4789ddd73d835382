//! Finds a request's line in the route tables, and works out the effects that its fields give it.

use super::fields::{Fields, last_key};
use super::path::Path;
use super::rows::{self, Row};
use crate::classify::forge::bots;
use crate::policy::{ActionType, Change, Effect, ForgeKind, Push, RefUpdate, Triggers};

/// Fields whose text a forge or a bot may obey.
const TEXTS: [&str; 3] = ["body", "description", "note"];
/// Fields that name a pull request's base, or make it ready.
const BASES: [&str; 5] = ["base", "baseRefName", "target_branch", "targetBranch", "draft"];
const STATES: [&str; 2] = ["state", "state_event"];

pub struct Route {
    forge: ForgeKind,
    pub action_type: ActionType,
    rule: &'static str,
    /// What `**` matched.
    tail: String,
}

pub fn rest(forge: ForgeKind, method: &str, path: &Path) -> Option<Route> {
    let below_repository = path.in_repository(forge).map(|(_, below)| below);
    rows::for_method(forge, method).find_map(|row| {
        let tail = match row.pattern.strip_prefix("~/") {
            Some(pattern) => rows::matches(pattern, below_repository?)?,
            None => rows::matches(row.pattern, &path.segments)?,
        };
        Some(Route::new(forge, row, tail))
    })
}

/// A write that matches no line is held, but such a read passes. So a read is matched under more spellings.
pub fn read(forge: ForgeKind, path: &Path) -> Option<Route> {
    if let Some(route) = rest(forge, "GET", path) {
        return Some(route);
    }
    let lenient = path.read_leniently(forge);
    if lenient.segments == path.segments { None } else { rest(forge, "GET", &lenient) }
}

pub fn mutation(forge: ForgeKind, name: &str) -> Option<Route> {
    let row = rows::for_method(forge, "mutation").find(|row| row.names().any(|listed| listed == name))?;
    Some(Route::new(forge, row, String::new()))
}

/// A push to each of `names`. `None` if there is none, or if one has yet to be filled in by a shell or the tool.
pub fn push_to<'a>(prefix: &str, names: impl IntoIterator<Item = &'a str>, change: Change) -> Option<Push> {
    let mut updates = Vec::new();
    for name in names {
        updates.push(RefUpdate::new(full_ref(prefix, name.trim())?, change));
    }
    if updates.is_empty() { None } else { Some(Push { updates, ..Push::default() }) }
}

fn full_ref(prefix: &str, name: &str) -> Option<String> {
    let short = name.strip_prefix(prefix).or(name.strip_prefix("heads/")).unwrap_or(name);
    let has_a_placeholder = short.contains(['$', '`', '{', ':']);
    if has_a_placeholder || matches!(short, "" | "HEAD") {
        return None;
    }
    let full = format!("{prefix}{short}");
    full.starts_with("refs/").then_some(full)
}

impl Route {
    fn new(forge: ForgeKind, row: Row, tail: String) -> Self {
        Self { forge, action_type: row.action_type(), rule: row.rule, tail }
    }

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
        bots::distinct(effects)
    }

    /// The line's type, as the request's fields change it.
    fn refined(&self, fields: &Fields) -> ActionType {
        match self.rule {
            "review" if approves(fields) => ActionType::ForgeAdmin,
            "review" if fields.may_hide("event") => ActionType::Unknown,
            "edit" if may_reopen_or_retarget(fields) => ActionType::PrOpen,
            _ => self.action_type,
        }
    }

    /// The effects of one field on the bots that watch the forge.
    fn triggered(&self, name: &str, value: &str, triggers: &Triggers) -> Vec<Effect> {
        let name = name.to_ascii_lowercase();
        let adds_labels = name.contains("label") && !name.contains("remove");
        match (self.rule, last_key(&name)) {
            ("names-label", "name" | "new_name" | "title") => bots::in_label_name(value, triggers),
            // The list is `["bug"]` or `[{"name": "bug"}]`.
            ("adds-labels", "" | "name") => bots::in_labels(value, triggers),
            _ if adds_labels => bots::in_labels(value, triggers),
            (_, key) if TEXTS.contains(&key) => bots::in_text(value, triggers),
            _ => Vec::new(),
        }
    }

    /// `None` if the request doesn't tell which ref it moves.
    fn push(&self, fields: &Fields) -> Option<Push> {
        if self.rule == "no-ref" {
            return Some(Push::default());
        }
        let (change, destination) = self.rule.split_once(':')?;
        let (prefix, source) = destination.strip_suffix('}')?.split_once('{')?;
        let change = match change {
            "create" => Change::Create,
            "delete" => Change::Delete,
            _ if may_force(fields) => Change::Rewrite,
            _ => Change::Advance,
        };
        match source {
            "**" => push_to("", [format!("{prefix}{}", self.ref_in_path()?).as_str()], change),
            names => push_to(prefix, self.refs_in_fields(names, fields)?, change),
        }
    }

    fn ref_in_path(&self) -> Option<&str> {
        let tail = match self.forge {
            ForgeKind::GitLab => self.tail.strip_suffix(".json").unwrap_or(&self.tail),
            ForgeKind::GitHub | ForgeKind::Gitea => &self.tail,
        };
        if tail.is_empty() { None } else { Some(tail) }
    }

    /// `names` are fields, in the order in which the forge prefers them. With none of them it writes to its
    /// default branch.
    fn refs_in_fields<'a>(&self, names: &str, fields: &'a Fields) -> Option<Vec<&'a str>> {
        let is_hidden = names.split('|').any(|name| fields.may_hide(name));
        // GitHub also takes a branch by its id.
        if is_hidden || fields.is_on("branch.id") {
            return None;
        }
        let mut refs = Vec::new();
        for name in names.split('|') {
            // A value that the forge might not read counts too, but doesn't end the search.
            refs.extend(fields.values(name));
            let is_surely_read = match self.forge {
                ForgeKind::GitLab => fields.values(name).next().is_some(),
                ForgeKind::GitHub | ForgeKind::Gitea => fields.sent(name).is_some(),
            };
            if is_surely_read {
                return Some(refs);
            }
        }
        None
    }
}

fn approves(fields: &Fields) -> bool {
    has_other_value(fields, "event", &["", "comment", "request_changes", "pending"])
}

fn may_reopen_or_retarget(fields: &Fields) -> bool {
    let retargets = BASES.iter().any(|name| has_other_value(fields, name, &[""]));
    let reopens = STATES.iter().any(|name| has_other_value(fields, name, &["closed", "close"]));
    let is_hidden = BASES.iter().chain(&STATES).any(|name| fields.may_hide(name));
    retargets || reopens || is_hidden
}

fn may_force(fields: &Fields) -> bool {
    ["force", "force_push"].iter().any(|name| fields.is_on(name) || fields.may_hide(name))
}

fn has_other_value(fields: &Fields, name: &str, harmless: &[&str]) -> bool {
    let is_harmless = |value: &str| harmless.iter().any(|known| value.eq_ignore_ascii_case(known));
    !fields.values(name).all(is_harmless)
}
