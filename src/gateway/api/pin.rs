//! Makes the forge refuse to merge any head but the one that was shown.

use serde_json::{Value, json};

use super::reading::{Reading, refused};
use crate::error::{Code, Error, Result};
use crate::policy::ForgeKind;

/// The parameters that leave a merge to happen when checks pass.
const ARMING: [&str; 3] = ["auto_merge", "merge_when_pipeline_succeeds", "merge_when_checks_succeed"];

pub struct Pinned {
    pub body: Vec<u8>,
    pub may_happen_later: bool,
}

fn unpinnable() -> Error {
    refused("a merge that it can't pin: send JSON with no query, or one mutation with `input: $input`")
}

pub fn pin(reading: &Reading, head: &str) -> Result<Pinned> {
    if !reading.path.query.is_empty() {
        return Err(unpinnable());
    }
    let (holder, may_happen_later) = match reading.mutations.as_slice() {
        [] => {
            let in_a_train = reading.path.segments.iter().any(|segment| segment == "merge_trains");
            (String::new(), in_a_train || ARMING.iter().any(|name| reading.fields.is_on(name)))
        }
        [only] => {
            let input = only.input.as_ref().ok_or_else(unpinnable)?;
            (format!("/variables/{input}"), only.name != "mergePullRequest")
        }
        _ => return Err(unpinnable()),
    };
    let name = match reading.kind {
        ForgeKind::GitHub if reading.path.is_graphql() => "expectedHeadOid",
        ForgeKind::GitHub | ForgeKind::GitLab => "sha",
        ForgeKind::Gitea => "head_commit_id",
    };
    if reading.arguments().values(name).any(|given| !head.starts_with(given)) {
        return Err(Code::Conflict.because(format_args!("the pull request's head has moved to {head}")));
    }

    let mut json =
        if reading.bytes().is_empty() { json!({}) } else { reading.json().ok_or_else(unpinnable)? };
    let members = json.pointer_mut(&holder).and_then(Value::as_object_mut).ok_or_else(unpinnable)?;
    members.retain(|member, _| !member.eq_ignore_ascii_case(name));
    members.insert(name.into(), head.into());
    Ok(Pinned { body: json.to_string().into(), may_happen_later })
}
