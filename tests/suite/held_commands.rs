//! Every gh and glab command that can be held, run with the real tools against the stand-in forge: first with no
//! guard, to learn what it sends, and then in a guard, where one approval must do just that.
//!
//! `CEILING_TEST_ONLY=TEXT` picks the cases whose name contains the text.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{LazyLock, Mutex};

use itertools::Itertools;
use serde::Deserialize;

use crate::support::forge::{Received, StandIn};
use crate::support::{HELD, Ran, World, in_parallel};

const TOKEN: &str = "forge-token-0123";
const TABLES: [(&str, &str); 2] = [
    ("gh", include_str!("../../policy/forge/gh.txt")),
    ("glab", include_str!("../../policy/forge/glab.txt")),
];
const MOST_APPROVALS: usize = 4;
/// How many cases in a row may share a world.
const BATCH: usize = 24;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fixture {
    /// What every checkout has, untracked.
    files: BTreeMap<String, String>,
    cases: BTreeMap<String, Case>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    line: Option<String>,
    cannot: Option<String>,
    takes_two: Option<String>,
    setup: Option<String>,
    #[serde(default)]
    reads: bool,
    #[serde(default)]
    no_pull_request: bool,
}

static FIXTURE: LazyLock<Fixture> = LazyLock::new(|| {
    let text = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/held-commands.toml"));
    toml::from_str(&text.unwrap()).unwrap_or_else(|why| panic!("{why}"))
});

/// What each case sends with no guard, or why it failed.
static CONTROL: LazyLock<Outcomes<Vec<String>>> =
    LazyLock::new(|| run_all(Bench::unguarded, |bench, _, case| bench.control(case)));

type Outcomes<T> = BTreeMap<&'static str, Result<T, String>>;

/// A world whose origin is the stand-in.
struct Bench {
    world: World,
    forge: StandIn,
}

impl Bench {
    /// The world holds no token yet.
    fn new(case: &Case) -> Self {
        let (mut world, forge) = (World::unguarded(), StandIn::start());
        world.use_real_clis(&forge.address.to_string());
        forge.link_to_itself();
        forge.serve_git(&world);
        world.write("app/.git/info/exclude", FIXTURE.files.keys().join("\n"));
        for (name, content) in &FIXTURE.files {
            world.write(&format!("app/{name}"), content);
        }
        // The pull request's head is the clone's, unless the set-up commits more.
        forge.set_head(world.sh("git push -q $REMOTE topic; git fetch -q; git rev-parse HEAD").trim());
        if let Some(setup) = &case.setup {
            world.sh(setup);
        }
        forge.demand_token(TOKEN);
        Self { world, forge }
    }

    fn unguarded(_tool: &str, case: &Case) -> Self {
        let mut bench = Self::new(case);
        let ours = ["GH_CONFIG_DIR", "GH_ENTERPRISE_TOKEN", "GITLAB_TOKEN", "API_PROTOCOL"];
        let signed_in = bench.forge.environment().into_iter().filter(|(name, _)| ours.contains(name));
        bench.world.env.extend(signed_in.map(|(name, value)| (name.into(), value)));
        bench.world.sh(&format!("git config --global http.extraHeader 'Authorization: Bearer {TOKEN}'"));
        bench
    }

    fn guarded(tool: &str, case: &Case) -> Self {
        let mut bench = Self::new(case);
        bench.world.guard("manual");
        let (url, file) = (format!("http://{}", bench.forge.address), bench.world.write("token", TOKEN));
        let kind = if tool == "gh" { "github" } else { "gitlab" };
        bench.world.data(&["forge", "add", &url, "--token-file", file.to_str().unwrap(), "--kind", kind]);
        bench
    }

    fn prepare(&self, case: &Case) {
        match case.no_pull_request {
            true => self.forge.forget_pull_request(),
            false => self.forge.open_pull_request(),
        }
        self.forge.take_requests();
    }

    /// What a command could leave behind for the next one to trip on.
    fn traces(&self) -> String {
        let look = "git status -sb --ignored; git for-each-ref; cat .git/config; git -C $REMOTE for-each-ref";
        self.world.sh(look)
    }

    /// The writes since the last call.
    fn writes(&self) -> Vec<String> {
        self.forge.take_requests().iter().filter_map(Received::as_write).collect()
    }

    fn control(&self, case: &Case) -> Result<Vec<String>, String> {
        let ran = self.world.agent(case.line.as_ref().unwrap());
        let requests = self.forge.take_requests();
        let writes: Vec<String> = requests.iter().filter_map(Received::as_write).collect();
        if ran.code == 0 && !requests.is_empty() && writes.is_empty() == case.reads {
            return Ok(writes);
        }
        let shown = |it: &Received| format!("{} {} {:.600}", it.method, it.target, it.json().to_string());
        Err(format!("{}, after\n    {}", summary(&ran), requests.iter().map(shown).join("\n    ")))
    }

    /// How many approvals it took for the line to succeed, having sent what the control did.
    fn approvals(&self, case: &Case, expected: &[String]) -> Result<usize, String> {
        let line = case.line.as_ref().unwrap();
        let mut ran = self.world.agent(line);
        let early = self.writes();
        if ran.code != HELD || !early.is_empty() {
            return Err(format!("was not held: sent {early:?}, {}", summary(&ran)));
        }
        let (mut approvals, mut pending) = (0, self.world.pending());
        while ran.code != 0 {
            if pending.is_empty() || approvals >= MOST_APPROVALS {
                return Err(format!("never finished: {approvals} approved, {}", summary(&ran)));
            }
            for action in &pending {
                let approved = self.world.person(&["approve", action["id"].as_str().unwrap()]);
                if approved.code != 0 {
                    return Err(format!("never finished: `approve` gave {}", summary(&approved)));
                }
                approvals += 1;
            }
            ran = self.world.agent(line);
            pending = self.world.pending();
            // It has changed the checkout on the way, so it can't be repeated once more. The approvals did the rest.
            if case.takes_two.is_some() && approvals == 2 && pending.is_empty() {
                break;
            }
        }
        // gh uploads files, and edits a pull request's parts, side by side.
        let sent = self.writes();
        if !sent.iter().sorted().eq(expected.iter().sorted()) {
            return Err(format!("sent other writes: {approvals} approved, {sent:?} for {expected:?}"));
        }
        match pending.len() {
            0 => Ok(approvals),
            left => Err(format!("left {left} pending: {approvals} approved")),
        }
    }
}

fn summary(ran: &Ran) -> String {
    format!("exit {}: {:.400}", ran.code, format!("{} {}", ran.err, ran.out).split_whitespace().join(" "))
}

/// Runs the chosen cases. A world serves the next case too, if this one had no set-up, passed and left no trace.
fn run_all<T: Send>(
    new_bench: fn(&str, &Case) -> Bench,
    run: impl Fn(&Bench, &str, &Case) -> Result<T, String> + Sync,
) -> Outcomes<T> {
    let only = std::env::var("CEILING_TEST_ONLY").unwrap_or_default();
    let chosen = FIXTURE.cases.iter().filter(|(name, case)| case.line.is_some() && name.contains(&only));
    let by_tool = chosen.into_group_map_by(|(name, _)| name.split(' ').next().unwrap());
    let batches =
        by_tool.iter().flat_map(|(&tool, cases)| cases.chunks(BATCH).map(move |batch| (tool, batch)));
    let outcomes = Mutex::new(BTreeMap::new());
    in_parallel(
        batches.map(|(tool, batch)| (format!("from {}", batch[0].0), (tool, batch))),
        |(tool, batch)| {
            let mut spare = None;
            for &(name, case) in batch {
                let shares = case.setup.is_none();
                let (bench, untouched) = spare.take_if(|_| shares).unwrap_or_else(|| {
                    let bench = new_bench(tool, case);
                    let untouched = bench.traces();
                    (bench, untouched)
                });
                bench.prepare(case);
                let outcome = run(&bench, name, case);
                if shares && outcome.is_ok() && bench.traces() == untouched {
                    spare = Some((bench, untouched));
                }
                outcomes.lock().unwrap().insert(name.as_str(), outcome);
            }
        },
    );
    outcomes.into_inner().unwrap()
}

/// Each command in the tables, with its type.
fn rows() -> BTreeMap<String, &'static str> {
    let of_table = |(tool, table): (&'static str, &'static str)| {
        table.lines().filter(|line| !line.starts_with('#')).filter_map(move |line| {
            let (command, columns) = line.split_once("  ")?;
            Some((format!("{tool} {}", command.split(',').next()?), columns.split_whitespace().next()?))
        })
    };
    TABLES.into_iter().flat_map(of_table).collect()
}

#[test]
fn every_command_that_can_be_held_has_a_case() {
    let (rows, mut covered) = (rows(), BTreeSet::new());
    for (name, case) in &FIXTURE.cases {
        let command = name.split(',').next().unwrap();
        assert!(rows.contains_key(command), "`{command}` is in neither table");
        match (&case.line, &case.cannot) {
            (Some(line), None) => assert!(line.contains(command), "`{name}` runs another command"),
            (None, Some(reason)) => assert!(!reason.is_empty(), "`{name}` gives no reason"),
            _ => panic!("`{name}` needs either `line` or `cannot`"),
        }
        covered.insert(command);
    }
    let held = rows.iter().filter(|(_, kind)| !["terminal", "group", "extension"].contains(kind));
    let missing: Vec<_> =
        held.map(|(command, _)| command).filter(|it| !covered.contains(it.as_str())).collect();
    assert!(missing.is_empty(), "these have no case: {missing:#?}");
}

#[test]
#[ignore = "needs gh and glab"]
fn every_case_works_with_no_guard() {
    let mut failed = Vec::new();
    for (name, outcome) in &*CONTROL {
        match outcome {
            Ok(writes) => println!("{name}: {}", writes.join(", ")),
            Err(why) => failed.push(format!("{name}: {why}")),
        }
    }
    assert!(failed.is_empty(), "{} of {} failed:\n{}", failed.len(), CONTROL.len(), failed.join("\n"));
}

#[test]
#[ignore = "needs gh, glab and user namespaces"]
fn every_case_takes_one_approval_unless_it_says_why_not() {
    let control = &*CONTROL;
    let outcomes = run_all(Bench::guarded, |bench, name, case| {
        let expected = control[name].as_ref().map_err(|_| "fails with no guard")?;
        match (bench.approvals(case, expected)?, &case.takes_two) {
            (1, None) | (2, Some(_)) => Ok(()),
            (approvals, _) => Err(format!("took {approvals} approvals")),
        }
    });
    let failure = |(name, outcome): (&&str, &Result<(), String>)| {
        outcome.as_ref().err().map(|why| format!("{name}: {why}"))
    };
    let failed: Vec<String> = outcomes.iter().filter_map(failure).collect();
    let took_one =
        outcomes.iter().filter(|(name, it)| it.is_ok() && FIXTURE.cases[**name].takes_two.is_none());
    println!("{} of {} cases took one approval", took_one.count(), outcomes.len());
    assert!(failed.is_empty(), "{} did not:\n{}", failed.len(), failed.join("\n"));
}
