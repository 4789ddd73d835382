//! Runs a GraphQL request over the canned nodes. It answers with just the fields that were asked for, since gh
//! refuses any other, and with null for one that it doesn't have.

use std::sync::LazyLock;

use graphql_parser::query::{self as syntax, Definition, OperationDefinition, Selection, TypeCondition};
use serde_json::{Value, json};

use super::canned::{Canned, Object, Scope};
use super::state::State;
use super::wire::Received;

static NODES: LazyLock<Canned> = LazyLock::new(|| Canned::load("graphql"));

type Field = syntax::Field<'static, String>;
type Fragment = syntax::FragmentDefinition<'static, String>;
type Selections = syntax::SelectionSet<'static, String>;

pub fn answer(state: &mut State, request: &Received) -> Value {
    let Some(operation) = Operation::of(request) else {
        return json!({"errors": [{"message": "Parse error"}]});
    };
    for (name, arguments) in operation.mutations() {
        let merges = ["mergePullRequest", "enablePullRequestAutoMerge"].contains(&&*name);
        if merges && !state.merge(&arguments["input"]["expectedHeadOid"]) {
            return json!({"errors": [{"message": "Head branch was modified"}]});
        }
        state.open |= name == "createPullRequest";
    }
    let root = json!(if operation.is_mutation { "@Mutation" } else { "@Query" });
    let data = operation.select(&root, &[&operation.selections], &state.scope(request));
    // By this error, gh tells an organisation from a user.
    match data.get("user") {
        Some(Value::Null) => {
            let error =
                json!({"type": "NOT_FOUND", "path": ["user"], "message": "Could not resolve to a User"});
            json!({"data": data, "errors": [error]})
        }
        _ => json!({"data": data}),
    }
}

pub struct Operation {
    is_mutation: bool,
    selections: Selections,
    fragments: Vec<Fragment>,
    variables: Value,
}

impl Operation {
    /// The one that the request names, or else its first.
    pub fn of(request: &Received) -> Option<Self> {
        let body = request.json();
        let document = syntax::parse_query::<String>(body["query"].as_str()?).ok()?.into_static();
        let (mut operations, mut fragments) = (Vec::new(), Vec::new());
        for definition in document.definitions {
            match definition {
                Definition::Fragment(fragment) => fragments.push(fragment),
                Definition::Operation(operation) => operations.push(match operation {
                    OperationDefinition::SelectionSet(selections) => (None, false, selections),
                    OperationDefinition::Query(query) => (query.name, false, query.selection_set),
                    OperationDefinition::Mutation(mutation) => (mutation.name, true, mutation.selection_set),
                    OperationDefinition::Subscription(_) => return None,
                }),
            }
        }
        let named =
            operations.iter().position(|(name, ..)| name.as_deref() == body["operationName"].as_str());
        let (_, is_mutation, selections) = operations.into_iter().nth(named.unwrap_or(0))?;
        Some(Self { is_mutation, selections, fragments, variables: body["variables"].clone() })
    }

    /// Each one's name and arguments.
    pub fn mutations(&self) -> Vec<(String, Value)> {
        if !self.is_mutation {
            return Vec::new();
        }
        let roots = self.fields(&self.selections, &json!({"__typename": "Mutation"}));
        roots.into_iter().map(|field| (field.name.clone(), self.arguments(field))).collect()
    }

    /// A field that is asked for twice has the selections of both.
    fn select(&self, value: &Value, selections: &[&Selections], scope: &Scope) -> Value {
        let (value, scope) = NODES.open(value, scope);
        let fields: Vec<&Field> = selections.iter().flat_map(|set| self.fields(set, &value)).collect();
        let is_connection =
            fields.iter().any(|field| ["nodes", "edges", "totalCount"].contains(&&*field.name));
        match &value {
            Value::Array(items) if is_connection => self.select(&connection(items), selections, &scope),
            Value::Array(items) => items.iter().map(|item| self.select(item, selections, &scope)).collect(),
            Value::Object(members) => {
                let key = |field: &Field| field.alias.clone().unwrap_or_else(|| field.name.clone());
                let answer = |field: &&Field| {
                    let same = fields.iter().filter(|other| key(other) == key(field));
                    let below: Vec<_> = same.map(|other| &other.selection_set).collect();
                    (key(field), self.select(&self.member(members, field, &scope), &below, &scope))
                };
                fields.iter().map(answer).collect()
            }
            _ => value,
        }
    }

    fn member(&self, members: &Object, field: &Field, scope: &Scope) -> Value {
        let arguments = self.arguments(field);
        let node = |id: &Value| id.as_str().filter(|id| NODES.has(id)).map(|id| format!("@{id}"));
        match (field.name.as_str(), &arguments["id"], &arguments["ids"]) {
            ("node", id @ Value::String(_), _) => return json!(node(id)),
            ("nodes", _, Value::Array(ids)) => return ids.iter().map(node).collect(),
            _ => {}
        }
        let fitting = members.iter().filter_map(|(key, member)| {
            let (name, conditions) = key.split_once('?').unwrap_or((key, ""));
            if name == field.name { Some((scope.fit(conditions, &arguments)?, member)) } else { None }
        });
        let best = fitting.max_by_key(|(closeness, _)| *closeness).map(|(_, member)| member);
        best.or(members.get("*")).cloned().unwrap_or_default()
    }

    /// With those of the fragments that apply to this value.
    fn fields<'a>(&'a self, selections: &'a Selections, value: &Value) -> Vec<&'a Field> {
        let within = |condition: Option<&TypeCondition<String>>, selections| match condition {
            Some(TypeCondition::On(kind)) if !is_a(value, kind) => Vec::new(),
            _ => self.fields(selections, value),
        };
        let of_selection = |selection: &'a Selection<'static, String>| match selection {
            Selection::Field(field) => vec![field],
            Selection::InlineFragment(inline) => {
                within(inline.type_condition.as_ref(), &inline.selection_set)
            }
            Selection::FragmentSpread(spread) => {
                let named = self.fragments.iter().find(|fragment| fragment.name == spread.fragment_name);
                named.map_or(Vec::new(), |named| within(Some(&named.type_condition), &named.selection_set))
            }
        };
        selections.items.iter().flat_map(of_selection).collect()
    }

    fn arguments(&self, field: &Field) -> Value {
        field.arguments.iter().map(|(name, value)| (name.clone(), self.evaluate(value))).collect()
    }

    fn evaluate(&self, value: &syntax::Value<'static, String>) -> Value {
        match value {
            syntax::Value::Variable(name) => self.variables[name].clone(),
            syntax::Value::Int(number) => json!(number.as_i64()),
            syntax::Value::Float(number) => json!(number),
            syntax::Value::String(text) | syntax::Value::Enum(text) => json!(text),
            syntax::Value::Boolean(truth) => json!(truth),
            syntax::Value::Null => Value::Null,
            syntax::Value::List(items) => items.iter().map(|item| self.evaluate(item)).collect(),
            syntax::Value::Object(members) => {
                members.iter().map(|(name, member)| (name.clone(), self.evaluate(member))).collect()
            }
        }
    }
}

/// A value that has no type of its own is whatever a fragment takes it for.
fn is_a(value: &Value, kind: &str) -> bool {
    let implements = value["implements"].as_array().is_some_and(|all| all.iter().any(|one| one == kind));
    value["__typename"].is_null() || value["__typename"] == kind || kind == "Node" || implements
}

/// A list as its only page.
fn connection(items: &[Value]) -> Value {
    let edges: Value = items.iter().map(|item| json!({"node": item})).collect();
    json!({"nodes": items, "edges": edges, "totalCount": items.len(), "pageInfo": {"hasNextPage": false}})
}
