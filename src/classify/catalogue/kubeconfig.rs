//! Finds the cluster that a command is aimed at. A context is only a name, which can be pointed elsewhere.

use serde_json::Value;

use crate::classify::Surroundings;

/// The `context` in use, or its `server` or `namespace`. The sources `chosen_by` may name the context, and
/// `first_set` looks a list of sources up.
pub fn current(
    field: &str,
    chosen_by: &str,
    first_set: impl Fn(&str) -> Option<String>,
    around: &dyn Surroundings,
) -> Option<String> {
    let paths = first_set("--kubeconfig $KUBECONFIG ~/.kube/config").unwrap_or_default();
    // Of several files, the first that has a setting wins.
    let configs: Vec<Value> =
        paths.split(':').filter_map(|path| serde_norway::from_slice(&around.read(path)?).ok()).collect();
    let text = |value: Option<&Value>| value?.as_str().filter(|text| !text.is_empty()).map(String::from);
    let named = |list: &str, name: &str| {
        let mut items = configs.iter().filter_map(|config| config.get(list)?.as_array()).flatten();
        items.find(|item| item.get("name").is_some_and(|found| found == name))
    };

    let mut chosen = chosen_by.split_ascii_whitespace().filter(|source| source.starts_with(['-', '$']));
    let context = chosen
        .find_map(&first_set)
        .or_else(|| configs.iter().find_map(|config| text(config.get("current-context"))))?;
    match field {
        "context" => Some(context),
        "namespace" => text(named("contexts", &context)?.pointer("/context/namespace")),
        "server" => {
            let cluster = first_set("--cluster")
                .or_else(|| text(named("contexts", &context)?.pointer("/context/cluster")))?;
            text(named("clusters", &cluster)?.pointer("/cluster/server"))
        }
        _ => None,
    }
}
