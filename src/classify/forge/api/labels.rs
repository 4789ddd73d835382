//! The labels that a request adds by id. Only the forge knows their names, and so what they trigger.

use std::collections::BTreeSet;

use super::document::{Root, roots};
use super::fields::{Fields, last_key};
use super::graphql;
use super::path::Path;
use super::request::Request;
use crate::policy::ForgeKind;

/// The id of each label that the request would add, once each. A GraphQL document that can't be read has none:
/// its effect is `unknown` already.
pub fn label_ids(forge: ForgeKind, request: &Request) -> Vec<String> {
    let fields = request.all_fields();
    let is_graphql = Path::normalise(&request.path_and_query).is_graphql();
    let ids = match forge {
        _ if is_graphql => in_mutations(request, &fields),
        ForgeKind::Gitea => in_gitea_request(request, &fields),
        // Their REST routes take names.
        ForgeKind::GitHub | ForgeKind::GitLab => BTreeSet::new(),
    };
    ids.into_iter().collect()
}

fn in_mutations(request: &Request, fields: &Fields) -> BTreeSet<String> {
    let mut ids = BTreeSet::new();
    let documents = graphql::documents(request, fields).unwrap_or_default();
    for root in documents.into_iter().filter_map(|text| roots(text, fields, true)).flatten() {
        if only_removes(&root) {
            continue;
        }
        for (name, id) in root.arguments.iter() {
            if matches!(last_key(name), "labelId" | "labelIds" | "addLabelIds") {
                ids.insert(id.to_owned());
            }
        }
    }
    ids
}

fn only_removes(root: &Root) -> bool {
    match root.name.as_str() {
        "removeLabelsFromLabelable" => true,
        // With no mode it replaces the labels, and a variable may turn out to be null.
        "mergeRequestSetLabels" => {
            let is_spelled_out = root.literals.sent("operationMode").is_some();
            is_spelled_out && root.arguments.values("operationMode").all(|mode| mode == "REMOVE")
        }
        _ => false,
    }
}

fn in_gitea_request(request: &Request, fields: &Fields) -> BTreeSet<String> {
    let may_add = request.methods(fields).writes.iter().any(|method| method != "DELETE");
    if !may_add {
        return BTreeSet::new();
    }
    fields.values("labels").filter_map(gitea_id).map(|id| id.to_string()).collect()
}

/// `None` for a name. Gitea reads a JSON number as a float and drops its fraction, so `3.5` is label 3.
fn gitea_id(label: &str) -> Option<i64> {
    let number: f64 = label.parse().ok()?;
    number.is_finite().then_some(number as i64)
}
