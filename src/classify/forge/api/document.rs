//! Reads a GraphQL document: what its operations call, with which arguments, and which fields it selects.

use std::collections::{HashMap, HashSet};

use apollo_parser::Parser;
use apollo_parser::cst::{self, CstNode, Definition, Selection, SelectionSet, Value};

use super::fields::{Fields, LONGEST_NAME, join};
use super::routes;
use crate::policy::{ActionType, ForgeKind};

/// Also bounds the recursion in this file.
const DEEPEST_NESTING: usize = 50;
/// Spaces and commas count. A string is one token, however long.
const MOST_TOKENS: usize = 100_000;
/// Bounds the work of looking up variables: their uses, times the values that there are to search.
const MOST_LOOKUPS: usize = 10_000_000;
/// Each use of a variable copies its value.
const MOST_BYTES_COPIED: usize = 16 << 20;

/// A field at the top of an operation.
pub struct Root {
    pub name: String,
    /// The members of `input` are at the top, beside the other arguments.
    pub arguments: Fields,
    /// The variable that is its whole `input`.
    pub input: Option<String>,
    /// It selects nothing but plain values.
    pub is_shallow: bool,
    /// The arguments that the document spells out, which no variable can change.
    pub(super) literals: Fields,
}

impl Root {
    pub fn merges(&self, forge: ForgeKind) -> bool {
        routes::mutation(forge, &self.name).is_some_and(|route| route.action_type == ActionType::GitMerge)
    }
}

/// What a document's mutations call, or else what its other operations do. `None` if it can't be read.
pub fn roots(text: &str, request: &Fields, of_mutations: bool) -> Option<Vec<Root>> {
    Document::parse(text)?.roots(request, of_mutations)
}

/// A document with no syntax error.
pub struct Document(cst::Document);

impl Document {
    pub fn parse(text: &str) -> Option<Self> {
        // Lexers differ on whether a carriage return by itself ends a comment.
        if text.split("\r\n").any(|line| line.contains('\r')) {
            return None;
        }
        // The parser goes on after an error, with a guess that the server needn't share.
        let tree = Parser::new(text).recursion_limit(DEEPEST_NESTING).token_limit(MOST_TOKENS).parse();
        if tree.errors().next().is_some() {
            return None;
        }
        let document = Self(tree.document());
        // It lets `(name)` and `{name}` pass without a value, and takes a schema's definitions too.
        let arguments_have_values = document.all::<cst::Argument>().all(|it| it.value().is_some());
        let members_have_values = document.all::<cst::ObjectField>().all(|it| it.value().is_some());
        let is_executable = document.0.definitions().all(|it| it.is_executable_definition());
        (arguments_have_values && members_have_values && is_executable).then_some(document)
    }

    fn all<Node: CstNode>(&self) -> impl Iterator<Item = Node> {
        self.0.syntax().descendants().filter_map(Node::cast)
    }

    /// The name of each field at any depth of any operation or fragment, whatever its alias.
    pub fn selected_fields(&self) -> HashSet<String> {
        self.all::<cst::Field>().filter_map(|field| text_of(field.name())).collect()
    }

    pub fn roots(&self, request: &Fields, of_mutations: bool) -> Option<Vec<Root>> {
        let mut fragments = Fragments::new();
        let mut selections = Vec::new();
        let mut variables = Variables { values: request.clone(), ..Variables::default() };
        for definition in self.0.definitions() {
            match definition {
                Definition::FragmentDefinition(fragment) => {
                    let name = text_of(fragment.fragment_name()?.name())?;
                    fragments.entry(name).or_default().push(fragment.selection_set()?);
                }
                Definition::OperationDefinition(operation) if is_mutation(&operation) == of_mutations => {
                    selections.push(operation.selection_set()?);
                    variables.add_defaults(&operation)?;
                }
                _ => {}
            }
        }
        let mut roots = Vec::new();
        for field in top_fields(selections, fragments)? {
            let root = root(&field, &mut variables)?;
            if root.name != "__typename" {
                roots.push(root);
            }
        }
        Some(roots)
    }
}

/// A name that is defined twice has both selections.
type Fragments = HashMap<String, Vec<SelectionSet>>;

fn text_of(name: Option<cst::Name>) -> Option<String> {
    Some(name?.text().to_string())
}

fn is_mutation(operation: &cst::OperationDefinition) -> bool {
    operation.operation_type().is_some_and(|kind| kind.mutation_token().is_some())
}

/// The fields at the top of these selections. Each fragment is followed once, so a cycle ends.
fn top_fields(mut pending: Vec<SelectionSet>, mut fragments: Fragments) -> Option<Vec<cst::Field>> {
    let mut fields = Vec::new();
    pending.reverse();
    while let Some(set) = pending.pop() {
        for selection in set.selections() {
            match selection {
                Selection::Field(field) => fields.push(field),
                Selection::InlineFragment(inline) => pending.push(inline.selection_set()?),
                Selection::FragmentSpread(spread) => {
                    let name = text_of(spread.fragment_name()?.name())?;
                    pending.extend(fragments.remove(&name).unwrap_or_default());
                }
            }
        }
    }
    Some(fields)
}

fn root(field: &cst::Field, variables: &mut Variables) -> Option<Root> {
    let mut root = Root {
        name: text_of(field.name())?,
        arguments: Fields::default(),
        input: None,
        is_shallow: field.selection_set().iter().flat_map(SelectionSet::selections).all(is_plain_value),
        literals: Fields::default(),
    };
    let arguments: Vec<cst::Argument> = field.arguments().iter().flat_map(|all| all.arguments()).collect();
    for argument in &arguments {
        let (name, value) = (text_of(argument.name())?, argument.value()?);
        let is_input = name == "input";
        let name = if is_input { "" } else { &name };
        variables.flatten(&mut root.arguments, name, &value)?;
        Variables::default().flatten(&mut root.literals, name, &value)?;
        if let (true, [_], Value::Variable(variable)) = (is_input, arguments.as_slice(), &value) {
            root.input = text_of(variable.name());
        }
    }
    Some(root)
}

fn is_plain_value(selection: Selection) -> bool {
    match selection {
        Selection::Field(field) => field.selection_set().is_none(),
        Selection::InlineFragment(_) | Selection::FragmentSpread(_) => false,
    }
}

/// The values of a request's variables, and the work that their uses have cost so far.
#[derive(Default)]
struct Variables {
    values: Fields,
    lookups: usize,
    bytes_copied: usize,
}

impl Variables {
    /// Operations may share a fragment and give its variables different defaults, so all defaults count for all.
    fn add_defaults(&mut self, operation: &cst::OperationDefinition) -> Option<()> {
        for definition in operation.variable_definitions().iter().flat_map(|all| all.variable_definitions()) {
            if let Some(default) = definition.default_value() {
                let name = text_of(definition.variable()?.name())?;
                Self::default().flatten(&mut self.values, &name, &default.value()?)?;
            }
        }
        Some(())
    }

    /// Adds a value to `into`, with its variables filled in. `None` if that goes over a limit.
    fn flatten(&mut self, into: &mut Fields, name: &str, value: &Value) -> Option<()> {
        if name.len() > LONGEST_NAME {
            return None;
        }
        match value {
            Value::NullValue(_) => {}
            Value::Variable(variable) => self.fill_in(into, name, &text_of(variable.name())?)?,
            Value::StringValue(text) => into.add(name, &String::from(text), true),
            Value::ListValue(list) => {
                for item in list.values() {
                    self.flatten(into, name, &item)?;
                }
            }
            Value::ObjectValue(object) => {
                for member in object.object_fields() {
                    self.flatten(into, &join(name, &text_of(member.name())?), &member.value()?)?;
                }
            }
            Value::IntValue(_) | Value::FloatValue(_) | Value::BooleanValue(_) | Value::EnumValue(_) => {
                into.add(name, value.syntax().first_token()?.text(), true);
            }
        }
        Some(())
    }

    fn fill_in(&mut self, into: &mut Fields, name: &str, variable: &str) -> Option<()> {
        self.lookups += self.values.len();
        self.bytes_copied += into.add_variable(name, variable, &self.values);
        (self.lookups <= MOST_LOOKUPS && self.bytes_copied <= MOST_BYTES_COPIED).then_some(())
    }
}
