//! What a forge would do on receiving a push: GitLab's push options, and Gerrit's and Gitea's `refs/for/`.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::percent_decode_str;

use crate::classify::forge::bots;
use crate::policy::{ActionType, Effect, Push, Triggers};

/// Each effect carries the push, so that an approval binds its refs and its options.
pub fn triggered_by(push: &Push, triggers: &Triggers) -> Vec<Effect> {
    let mut options: Vec<&str> = push.options.iter().map(String::as_str).collect();
    let mut is_for_review = false;
    for update in &push.updates {
        let Some(target) = update.name.strip_prefix("refs/for/") else { continue };
        is_for_review = true;
        if let Some((_, listed)) = target.split_once('%') {
            options.extend(listed.split(','));
        }
    }

    let mut found = if is_for_review { vec![opens()] } else { Vec::new() };
    for option in options {
        let (key, value) = option.split_once('=').unwrap_or((option, ""));
        let key = key.trim().to_lowercase();
        if let Some(name) = merge_request_option(&key) {
            found.extend(in_gitlab_option(name, value.trim(), triggers));
        } else if is_for_review {
            found.extend(in_review_option(&key, value.trim(), triggers));
        }
    }
    bots::distinct(found).into_iter().map(|effect| Effect { push: Some(push.clone()), ..effect }).collect()
}

fn opens() -> Effect {
    Effect::new(ActionType::PrOpen, "open a pull request")
}

fn merges() -> Effect {
    Effect::new(ActionType::GitMerge, "have the forge merge it")
}

/// The NAME of `merge_request.NAME`. GitLab skips dots in front, and trims each part.
fn merge_request_option(key: &str) -> Option<&str> {
    let (namespace, name) = key.trim_start_matches('.').split_once('.')?;
    match namespace.trim() {
        "merge_request" | "mr" => Some(name.trim()),
        _ => None,
    }
}

fn in_gitlab_option(name: &str, value: &str, triggers: &Triggers) -> Vec<Effect> {
    match name {
        "create" | "target" | "target_project" => vec![opens()],
        "auto_merge" | "merge_when_pipeline_succeeds" => vec![merges()],
        "label" => bots::in_labels(value, triggers),
        // An option can't hold a line break, so GitLab makes one of `\n`.
        "description" | "title" => bots::in_text(&value.replace("\\n", "\n"), triggers),
        _ => Vec::new(),
    }
}

/// `description` and `title` are Gitea's, and the others are Gerrit's.
fn in_review_option(key: &str, value: &str, triggers: &Triggers) -> Vec<Effect> {
    match key {
        "submit" => vec![merges()],
        "l" | "label" => in_vote(value, triggers),
        "m" | "message" => {
            let spaced = value.replace(['_', '+'], " ");
            bots::in_text(&percent_decode_str(&spaced).decode_utf8_lossy(), triggers)
        }
        "description" | "title" => in_gitea_text(value, triggers),
        _ => Vec::new(),
    }
}

/// A vote in favour is an approval, whatever the label: each site has its own that let a change be submitted.
fn in_vote(vote: &str, triggers: &Triggers) -> Vec<Effect> {
    let Some(label) = label_voted_for(vote) else { return Vec::new() };
    let mut effects = bots::label_effects(label, triggers);
    effects.push(Effect::new(ActionType::ForgeAdmin, "vote in favour of the change"));
    effects
}

/// `Verified+1` and a bare `Verified` are in favour. `Verified-1` and `Verified+0` aren't, and `-Verified`
/// takes a vote back.
fn label_voted_for(vote: &str) -> Option<&str> {
    if vote.starts_with('-') {
        return None;
    }
    let Some(sign) = vote.rfind(['+', '-']) else { return Some(vote) };
    let (label, score) = vote.split_at(sign);
    match score.parse::<i16>() {
        Ok(1..) => Some(label),
        Ok(_) => None,
        // The dash is part of the name, as in `Code-Review`.
        Err(_) => Some(vote),
    }
}

fn in_gitea_text(value: &str, triggers: &Triggers) -> Vec<Effect> {
    let Some(encoded) = value.strip_prefix("{base64}") else { return bots::in_text(value, triggers) };
    match BASE64_STANDARD.decode(encoded) {
        Ok(text) => bots::in_text(&String::from_utf8_lossy(&text), triggers),
        // Go's decoder takes more than ours does.
        Err(_) => vec![Effect::new(ActionType::Unknown, "send text that can't be decoded")],
    }
}
