//! Reads a crate's source, and finds for each file the files that define what it names.
//!
//! It goes by paths and knows no types, so a method call is no import of the file that has the method.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Attribute, Item, UseTree, Visibility};

/// The segments of a path. A module is known by its path from the crate's root.
type Path = Vec<String>;

#[derive(Default)]
pub struct Imports {
    /// The files that define what this one names, each with one such name.
    pub files: BTreeMap<String, String>,
    /// The files of the modules that its paths lead through.
    pub through: BTreeSet<String>,
    /// What it names in other crates, in full: `std::fs::read`.
    pub outside: BTreeSet<String>,
}

/// `read` gives the text of a file, by its path from `src`.
pub fn of_crate(read: &dyn Fn(&str) -> Option<String>) -> BTreeMap<String, Imports> {
    let mut source = Source { read, modules: BTreeMap::new() };
    source.add_file(&[], "lib.rs");
    let mut all = BTreeMap::<String, Imports>::new();
    for (at, module) in &source.modules {
        let imports = all.entry(module.file.clone()).or_default();
        for path in &module.mentions {
            let mut search = Search { modules: &source.modules, followed: Vec::new(), through: Vec::new() };
            match search.resolve(at, path) {
                Found::Item(file) if file != module.file => _ = imports.files.insert(file, path.join("::")),
                Found::Outside(path) => _ = imports.outside.insert(path.join("::")),
                Found::Item(_) | Found::Module(_) => {}
            }
            imports.through.extend(search.through);
        }
    }
    all
}

#[derive(Default)]
struct Module {
    file: String,
    items: BTreeSet<String>,
    /// The names that `use` brings in, public or not, and the path of each.
    uses: BTreeMap<String, Path>,
    globs: Vec<Path>,
    /// Every path in its code and in its private `use` items.
    mentions: BTreeSet<Path>,
}

struct Source<'a> {
    read: &'a dyn Fn(&str) -> Option<String>,
    modules: BTreeMap<Path, Module>,
}

impl Source<'_> {
    fn add_file(&mut self, at: &[String], file: &str) {
        let text = (self.read)(file).unwrap_or_else(|| panic!("can't read {file}"));
        let parsed = syn::parse_file(&text).unwrap_or_else(|why| panic!("{file}: {why}"));
        self.add_module(at, file, &parsed.items);
    }

    fn add_module(&mut self, at: &[String], file: &str, items: &[Item]) {
        let mut module = Module { file: file.into(), ..Module::default() };
        for item in items.iter().filter(|item| !is_for_tests(describe(item).0)) {
            let Item::Mod(child) = item else {
                module.items.extend(describe(item).1);
                module.visit_item(item);
                continue;
            };
            let at = [at, &[child.ident.to_string()]].concat();
            let beside = format!("{}.rs", at.join("/"));
            match &child.content {
                Some((_, items)) => self.add_module(&at, file, items),
                None if (self.read)(&beside).is_some() => self.add_file(&at, &beside),
                None => self.add_file(&at, &format!("{}/mod.rs", at.join("/"))),
            }
        }
        self.modules.insert(at.into(), module);
    }
}

/// An item's attributes, and the name that it defines.
fn describe(item: &Item) -> (&[Attribute], Option<String>) {
    let (attributes, name) = match item {
        Item::Const(it) => (&it.attrs, Some(&it.ident)),
        Item::Enum(it) => (&it.attrs, Some(&it.ident)),
        Item::Fn(it) => (&it.attrs, Some(&it.sig.ident)),
        Item::Static(it) => (&it.attrs, Some(&it.ident)),
        Item::Struct(it) => (&it.attrs, Some(&it.ident)),
        Item::Trait(it) => (&it.attrs, Some(&it.ident)),
        Item::Type(it) => (&it.attrs, Some(&it.ident)),
        Item::Impl(it) => (&it.attrs, None),
        Item::Mod(it) => (&it.attrs, None),
        Item::Use(it) => (&it.attrs, None),
        Item::Macro(it) => (&it.attrs, it.ident.as_ref()),
        _ => return (&[], None),
    };
    (attributes, name.map(ToString::to_string))
}

fn is_for_tests(attributes: &[Attribute]) -> bool {
    let mut conditions = attributes.iter().filter(|attribute| attribute.path().is_ident("cfg"));
    conditions.any(|condition| condition.parse_args::<syn::Ident>().is_ok_and(|name| name == "test"))
}

impl Module {
    fn add_use(&mut self, mut path: Path, tree: &UseTree, is_private: bool) {
        match tree {
            UseTree::Path(it) => {
                path.push(it.ident.to_string());
                return self.add_use(path, &it.tree, is_private);
            }
            UseTree::Group(it) => {
                return it.items.iter().for_each(|tree| self.add_use(path.clone(), tree, is_private));
            }
            UseTree::Glob(_) => self.globs.push(path.clone()),
            UseTree::Name(syn::UseName { ident }) | UseTree::Rename(syn::UseRename { ident, .. }) => {
                if ident != "self" {
                    path.push(ident.to_string());
                }
                let name = match tree {
                    UseTree::Rename(it) => it.rename.to_string(),
                    _ => path.last().unwrap().clone(),
                };
                self.uses.insert(name, path.clone());
            }
        }
        if is_private {
            self.mentions.insert(path);
        }
    }

    /// syn doesn't parse a macro's arguments, so each `a::b` among them is taken for a path.
    fn add_tokens(&mut self, tokens: TokenStream) {
        let mut paths: Vec<Path> = Vec::new();
        let mut punctuation = String::new();
        for token in tokens {
            match token {
                TokenTree::Punct(mark) => {
                    punctuation.push(mark.as_char());
                    continue;
                }
                TokenTree::Ident(name) => match (punctuation.as_str(), paths.last_mut()) {
                    ("::", Some(path)) => path.push(name.to_string()),
                    (".", _) => {}
                    _ => paths.push(vec![name.to_string()]),
                },
                TokenTree::Group(group) => self.add_tokens(group.stream()),
                TokenTree::Literal(_) => {}
            }
            punctuation.clear();
        }
        self.mentions.extend(paths);
    }
}

impl Visit<'_> for Module {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_use(Path::new(), &item.tree, matches!(item.vis, Visibility::Inherited));
    }

    fn visit_impl_item_fn(&mut self, method: &syn::ImplItemFn) {
        if !is_for_tests(&method.attrs) {
            visit::visit_impl_item_fn(self, method);
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.mentions.insert(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    fn visit_token_stream(&mut self, tokens: &TokenStream) {
        self.add_tokens(tokens.clone());
    }
}

enum Found {
    Module(Path),
    /// The file that defines it.
    Item(String),
    /// In another crate, or a local name.
    Outside(Path),
}

struct Search<'a> {
    modules: &'a BTreeMap<Path, Module>,
    /// The `use` items being followed, so that `use tempfile::tempfile` doesn't lead to itself.
    followed: Vec<(Path, Path)>,
    through: Vec<String>,
}

impl Search<'_> {
    /// A path as it is written in the module `at`.
    fn resolve(&mut self, at: &[String], path: &[String]) -> Found {
        match path[0].as_str() {
            "crate" => self.below(&[], &path[1..]),
            "self" | "super" => self.below(at, path),
            _ => self.look_up(at, path).unwrap_or_else(|| Found::Outside(path.into())),
        }
    }

    /// What the module doesn't seem to have, a macro must have defined in it.
    fn below(&mut self, at: &[String], path: &[String]) -> Found {
        let file = &self.modules[at].file;
        self.through.push(file.clone());
        match path.first().map(String::as_str) {
            None => Found::Module(at.into()),
            Some("self") => self.below(at, &path[1..]),
            Some("super") => self.below(&at[..at.len() - 1], &path[1..]),
            Some(_) => self.look_up(at, path).unwrap_or_else(|| Found::Item(file.clone())),
        }
    }

    fn look_up(&mut self, at: &[String], path: &[String]) -> Option<Found> {
        let (module, (name, rest)) = (&self.modules[at], path.split_first()?);
        let child = [at, std::slice::from_ref(name)].concat();
        let is_a_module = self.modules.contains_key(&child);
        // A function may share its name with a module, and only the module has anything below it.
        if is_a_module && !rest.is_empty() {
            return Some(self.below(&child, rest));
        }
        if module.items.contains(name) {
            return Some(Found::Item(module.file.clone()));
        }
        if let Some(used) = module.uses.get(name)
            && let Some(found) = self.follow(at, used, |it| Some(it.resolve(at, &[used, rest].concat())))
        {
            return Some(found);
        }
        if is_a_module {
            return Some(self.below(&child, rest));
        }
        module.globs.iter().find_map(|glob| {
            self.follow(at, glob, |it| match it.resolve(at, glob) {
                Found::Module(globbed) => it.look_up(&globbed, path),
                Found::Item(_) | Found::Outside(_) => None,
            })
        })
    }

    fn follow(
        &mut self,
        at: &[String],
        used: &Path,
        then: impl FnOnce(&mut Self) -> Option<Found>,
    ) -> Option<Found> {
        let step = (at.to_vec(), used.clone());
        if self.followed.contains(&step) {
            return None;
        }
        self.followed.push(step);
        let found = then(self);
        self.followed.pop();
        found
    }
}
