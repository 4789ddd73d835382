//! The effects of a GraphQL request: those of every mutation in it, whichever operation it names.

use crate::policy::ForgeKind;
use std::collections::HashMap;

use graphql_parser::query::OperationDefinition::{Mutation, Query, Subscription};
use graphql_parser::query::{Definition, Field, OperationDefinition, Selection, SelectionSet, Value};

use super::fields::join;
use super::{Body, Fields, Request, routes};
use crate::policy::{ActionType, Effect, Triggers};

/// Bounds the work of looking up variables: their uses, times the values that there are to search.
const MOST_LOOKUPS: usize = 10_000_000;

type Fragments<'a, 'text> = HashMap<&'text str, Vec<&'a SelectionSet<'text, &'text str>>>;

pub fn classify(
    forge: ForgeKind,
    request: &Request,
    fields: &Fields,
    posts: bool,
    triggers: &Triggers,
) -> Vec<Effect> {
    // Rails calls a body that is an array `_json`, and GitLab runs each request in it.
    let mut documents: Vec<&str> = fields.values("query").chain(fields.values("_json.query")).collect();
    if let Body::Bytes(bytes) = &request.body
        && request.has_content_type("application/graphql")
    {
        documents.push(str::from_utf8(bytes).unwrap_or_default());
    }
    let unreadable = || vec![Effect::new(ActionType::Unknown, "send a GraphQL document that can't be read")];
    let uses: usize = documents.iter().map(|document| document.matches('$').count()).sum();
    let missing = fields.may_hide("query") || posts && documents.is_empty();
    if missing || uses.saturating_mul(fields.len()) > MOST_LOOKUPS {
        return unreadable();
    }
    let effects = |document| in_document(forge, document, fields, triggers).unwrap_or_else(unreadable);
    documents.into_iter().flat_map(effects).collect()
}

fn in_document(forge: ForgeKind, text: &str, request: &Fields, triggers: &Triggers) -> Option<Vec<Effect>> {
    // Nothing writes without the keyword, so a query needn't parse: it may hold text that a shell will expand.
    let opens_as_query =
        ["{", "query", "fragment", "#"].iter().any(|start| text.trim_start().starts_with(start));
    if opens_as_query && !text.contains("mutation") {
        return Some(Vec::new());
    }
    let mut effects = Vec::new();
    for root in roots(text, request, true)? {
        let summary = format!("run the mutation {}", root.name);
        match routes::mutation(forge, &root.name) {
            Some(route) => effects.extend(route.effects(summary, &root.arguments, triggers)),
            None => effects.push(Effect::new(ActionType::ForgeAdmin, summary)),
        }
    }
    Some(effects)
}

/// A field at the top of an operation.
pub struct Root {
    pub name: String,
    /// With those inside `input` at the top.
    pub arguments: Fields,
    /// The variable that is its whole `input`.
    pub input: Option<String>,
    /// It selects nothing but plain values.
    pub is_shallow: bool,
}

impl Root {
    pub fn merges(&self, forge: ForgeKind) -> bool {
        routes::mutation(forge, &self.name).is_some_and(|route| route.action_type == ActionType::GitMerge)
    }
}

/// What a document's mutations call, or else what its other operations do. `None` if it can't be read.
pub fn roots(text: &str, request: &Fields, of_mutations: bool) -> Option<Vec<Root>> {
    // The parser refuses brackets nested more than 50 deep, which also bounds the recursion below.
    let document = graphql_parser::parse_query::<&str>(text).ok()?;
    let (mut fragments, mut sets, mut variables) = (Fragments::new(), Vec::new(), request.clone());
    for definition in &document.definitions {
        let (mutates, set, defined) = match definition {
            Definition::Fragment(it) => {
                fragments.entry(it.name).or_default().push(&it.selection_set);
                continue;
            }
            Definition::Operation(Mutation(it)) => (true, &it.selection_set, &*it.variable_definitions),
            Definition::Operation(Query(it)) => (false, &it.selection_set, &*it.variable_definitions),
            Definition::Operation(Subscription(it)) => (false, &it.selection_set, &*it.variable_definitions),
            Definition::Operation(OperationDefinition::SelectionSet(set)) => (false, set, Default::default()),
        };
        if mutates != of_mutations {
            continue;
        }
        sets.insert(0, set);
        // Operations may share a fragment and give its variables different defaults, so all defaults count for all.
        for variable in defined {
            if let Some(default) = &variable.default_value {
                flatten(&mut variables, variable.name, default, &Fields::default())?;
            }
        }
    }
    if text.matches('$').count().saturating_mul(variables.len()) > MOST_LOOKUPS {
        return None;
    }
    let fields = top_fields(sets, fragments).into_iter().filter(|field| field.name != "__typename");
    fields.map(|field| root(field, &variables)).collect()
}

fn root<'text>(field: &Field<'text, &'text str>, variables: &Fields) -> Option<Root> {
    let mut arguments = Fields::default();
    for (name, value) in &field.arguments {
        flatten(&mut arguments, if *name == "input" { "" } else { name }, value, variables)?;
    }
    let input = match field.arguments.as_slice() {
        [("input", Value::Variable(name))] => Some((*name).into()),
        _ => None,
    };
    let is_plain = |item: &Selection<'text, &'text str>| matches!(item, Selection::Field(it) if it.selection_set.items.is_empty());
    Some(Root {
        name: field.name.into(),
        arguments,
        input,
        is_shallow: field.selection_set.items.iter().all(is_plain),
    })
}

/// The fields at the top of these selections. Each fragment is followed once, so a cycle ends.
fn top_fields<'a, 'text>(
    mut pending: Vec<&'a SelectionSet<'text, &'text str>>,
    mut fragments: Fragments<'a, 'text>,
) -> Vec<&'a Field<'text, &'text str>> {
    let mut fields = Vec::new();
    while let Some(set) = pending.pop() {
        for selection in &set.items {
            match selection {
                Selection::Field(field) => fields.push(field),
                Selection::InlineFragment(inline) => pending.push(&inline.selection_set),
                Selection::FragmentSpread(spread) => {
                    pending.extend(fragments.remove(spread.fragment_name).unwrap_or_default());
                }
            }
        }
    }
    fields
}

/// `None` if the names grow too long to be meant.
fn flatten<'text>(
    into: &mut Fields,
    name: &str,
    value: &Value<'text, &'text str>,
    variables: &Fields,
) -> Option<()> {
    match value {
        _ if name.len() > super::fields::LONGEST_NAME => return None,
        Value::Null => {}
        Value::Variable(variable) => into.add_variable(name, variable, variables),
        Value::String(text) => into.add(name, text, true),
        Value::List(items) => items.iter().try_for_each(|item| flatten(into, name, item, variables))?,
        Value::Object(members) => {
            members
                .iter()
                .try_for_each(|(key, member)| flatten(into, &join(name, key), member, variables))?;
        }
        scalar => into.add(name, &scalar.to_string(), true),
    }
    Some(())
}
