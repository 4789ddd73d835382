//! Which way imports point: trusted code knows no door, the pure modules do no I/O, and there are no circles.

mod imports;

use std::collections::{BTreeMap, VecDeque};
use std::fs;

use imports::Imports;
use itertools::Itertools;
use petgraph::algo::tarjan_scc;
use petgraph::graphmap::DiGraphMap;

const TRUSTED: [&str; 3] = ["authority", "gateway", "seal"];
const UNTRUSTED: [&str; 2] = ["doors", "setup"];
const PURE: [&str; 2] = ["policy", "approval"];
const IMPURE: [&str; 9] = [
    "std::fs",
    "std::env",
    "std::net",
    "std::process",
    "std::os",
    "std::time::Instant",
    "std::time::SystemTime",
    "tokio",
    "sqlx",
];

/// Each file, by its path from `src`.
type Crate = BTreeMap<String, Imports>;

fn ours() -> Crate {
    imports::of_crate(&|file| fs::read_to_string(format!("{}/src/{file}", env!("CARGO_MANIFEST_DIR"))).ok())
}

fn made_up(files: &[(&str, &str)]) -> Crate {
    imports::of_crate(&|wanted| {
        files.iter().find(|(file, _)| *file == wanted).map(|(_, text)| (*text).into())
    })
}

fn is_in(file: &str, modules: &[&str]) -> bool {
    modules.contains(&file.split(['/', '.']).next().unwrap())
}

/// Each chain of imports that leads from trusted code to untrusted code.
fn breaches(files: &Crate) -> Vec<String> {
    let trusted = files.keys().filter(|file| is_in(file, &TRUSTED));
    let mut chains: BTreeMap<&String, String> = trusted.map(|file| (file, file.clone())).collect();
    let mut pending: VecDeque<&String> = chains.keys().copied().collect();
    let mut found = Vec::new();
    while let Some(file) = pending.pop_front() {
        let (chain, imports) = (chains[file].clone(), &files[file]);
        if let Some(door) = imports.files.keys().chain(&imports.through).find(|it| is_in(it, &UNTRUSTED)) {
            found.push(format!("{chain} -> {door}"));
        }
        for next in imports.files.keys() {
            if !is_in(next, &UNTRUSTED) && !chains.contains_key(next) {
                chains.insert(next, format!("{chain} -> {next}"));
                pending.push_back(next);
            }
        }
    }
    found
}

fn impurities(files: &Crate) -> Vec<String> {
    let is_impure = |path: &&String| {
        let is_below = |module: &&str| format!("{path}::").starts_with(&format!("{module}::"));
        IMPURE.iter().any(is_below) || path.ends_with("::now")
    };
    let mut found = Vec::new();
    for (file, imports) in files.iter().filter(|(file, _)| is_in(file, &PURE)) {
        found.extend(imports.outside.iter().filter(is_impure).map(|path| format!("{file} names {path}")));
    }
    found
}

/// Each set of files that all lead to one another, as the imports between them.
fn circles(files: &Crate) -> Vec<String> {
    let mut graph = DiGraphMap::<&String, &String>::new();
    for (file, imports) in files {
        graph.extend(imports.files.iter().map(|(imported, name)| (file, imported, name)));
    }
    let describe = |members: Vec<&String>| {
        let inside = graph.all_edges().filter(|(from, to, _)| members.contains(from) && members.contains(to));
        inside.map(|(from, to, name)| format!("{from} -> {to} ({name})\n")).collect()
    };
    tarjan_scc(&graph).into_iter().filter(|members| members.len() > 1).map(describe).sorted().collect()
}

fn assert_none(found: &[String]) {
    assert!(found.is_empty(), "found {}:\n\n{}", found.len(), found.join("\n"));
}

#[test]
fn trusted_code_never_imports_doors_or_setup() {
    assert_none(&breaches(&ours()));
}

#[test]
fn the_pure_modules_name_no_io_and_no_clock() {
    let files = ours();
    assert!(files.keys().any(|file| is_in(file, &PURE)));
    assert_none(&impurities(&files));
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    assert_none(&circles(&ours()));
}

#[test]
fn a_breach_is_found_through_other_files_and_re_exports() {
    let files = made_up(&[
        ("lib.rs", "mod authority; mod doors; mod gateway; mod seal; mod setup; mod shared; mod text;"),
        ("authority.rs", "use crate::shared::{self as common}; fn serve() { common::help() }"),
        ("shared.rs", r#"pub fn help() { println!("{}", super::setup::NAME) }"#),
        ("gateway.rs", "use crate::doors::Text;"),
        ("seal.rs", "use crate::text::Text; #[cfg(test)] mod tests { use crate::setup::NAME; }"),
        ("doors.rs", "pub use crate::text::Text;"),
        ("setup.rs", "pub const NAME: u8 = 0;"),
        ("text.rs", "pub struct Text;"),
    ]);
    assert_eq!(breaches(&files), ["gateway.rs -> doors.rs", "authority.rs -> shared.rs -> setup.rs"]);
}

#[test]
fn io_and_clocks_are_found_under_any_name() {
    let files = made_up(&[
        ("lib.rs", "mod approval; mod policy; mod repo;"),
        ("approval.rs", "use chrono::Utc as Zone; use std::time::Duration; fn f() { Zone::now(); }"),
        ("policy.rs", "use std::{env as e, fmt}; fn f(now: u8) { vec![tokio::spawn(now)]; }"),
        ("repo.rs", "use std::fs;"),
    ]);
    assert_eq!(
        impurities(&files),
        ["approval.rs names chrono::Utc::now", "policy.rs names std::env", "policy.rs names tokio::spawn"]
    );
}

#[test]
fn a_circle_is_found_through_re_exports_which_make_none_themselves() {
    let with = |leaf| {
        made_up(&[
            ("lib.rs", "mod a; mod b;"),
            ("a/mod.rs", "mod leaf; mod plan; pub use leaf::*; pub use plan::plan;"),
            ("a/plan.rs", "use super::Leaf; pub fn plan() {}"),
            ("a/leaf.rs", leaf),
            ("b.rs", "use crate::a; pub fn run() { a::plan() }"),
        ])
    };
    assert_none(&circles(&with("pub struct Leaf; #[cfg(test)] fn test() { crate::b::run() }")));
    assert_eq!(
        circles(&with("pub struct Leaf; fn grow() { crate::b::run() }")),
        [
            "a/leaf.rs -> b.rs (crate::b::run)\na/plan.rs -> a/leaf.rs (super::Leaf)\nb.rs -> a/plan.rs (a::plan)\n"
        ]
    );
}
