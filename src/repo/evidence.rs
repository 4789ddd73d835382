//! The commits, files and diff that a person reads before answering.

use std::io::Read;
use std::process::Stdio;

use super::history::revisions;
use super::{Git, Limits};
use crate::error::{Context, Result};
use crate::text::{is_an_object_id, printable, redact_tokens, shorten};
use crate::wire::{Commit, Evidence, FileChange};

const MAX_DIFF: usize = 1 << 20;
const MAX_COMMITS: usize = 200;
const MAX_FILES: usize = 1000;
/// Past this many refs, the commits are still all listed, but no more diffs are made.
const MAX_DIFFS: usize = 20;
/// Nothing that the repository configures may change or hide what is shown.
const PLAINLY: &[&str] = &[
    "-c",
    "core.attributesFile=/dev/null",
    "-c",
    "core.quotePath=false",
    "diff",
    "--no-color",
    "--no-ext-diff",
    "--no-textconv",
    "--no-relative",
    "--ignore-submodules=none",
    "--submodule=short",
    "--src-prefix=a/",
    "--dst-prefix=b/",
];

/// History to show: what `new` has beyond `old`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Range {
    pub old: Option<String>,
    /// `None` if all of `old` is lost.
    pub new: Option<String>,
    /// What `old` has beyond `new` is lost.
    pub drops: bool,
}

impl Range {
    /// The commits whose history isn't news. A ref that exists is shown against its own tip alone: a commit that
    /// reaches main is news there, even if a topic branch has it already.
    fn seen<'a>(&'a self, known: &'a [String]) -> Vec<&'a str> {
        match &self.old {
            Some(old) => vec![old],
            None => known.iter().map(String::as_str).collect(),
        }
    }
}

/// `known` are the commits that the other side has besides. Whatever git can't tell is left out.
pub fn evidence(git: &Git, mut ranges: Vec<Range>, known: &[String]) -> Evidence {
    let git = &if git.limits.is_some() { git.within(Limits::FOR_A_LOOK) } else { git.clone() };
    ranges.retain(|range| range.old.iter().chain(&range.new).all(|id| is_an_object_id(id)));
    ranges.sort();
    ranges.dedup();
    let new_tips = || ranges.iter().filter_map(|range| range.new.as_deref());
    let old_tips: Vec<&str> = ranges.iter().filter_map(|range| range.old.as_deref()).collect();
    let dropped_tips = ranges.iter().filter(|range| range.drops).filter_map(|range| range.old.as_deref());

    let added = match ranges.as_slice() {
        [only] => revisions(new_tips(), only.seen(known)),
        _ if old_tips.is_empty() => revisions(new_tips(), known.iter().map(String::as_str)),
        _ => revisions(new_tips(), git.common_to(old_tips.into_iter()).iter().map(String::as_str)),
    };
    let (commits, count) = (git.commits(&added), git.count_commits(&added));
    let dropped = git.commits(&revisions(dropped_tips, new_tips()));
    let met_a_limit = git.limits.is_some() && (commits.is_err() || count.is_err() || dropped.is_err());
    let mut evidence = Evidence {
        commits: commits.unwrap_or_default(),
        commit_count: count.unwrap_or_default(),
        dropped: dropped.unwrap_or_default(),
        ..Evidence::default()
    };
    for range in ranges.iter().take(MAX_DIFFS) {
        if let Some(new) = &range.new {
            git.add_diff(&mut evidence, &[&git.base_of(new, range.seen(known)), new]);
        }
    }
    evidence.diff_cut |= met_a_limit || ranges.len() > MAX_DIFFS;
    evidence
}

impl Git {
    /// `revisions` has one a line, with `^` before those to leave out.
    fn count_commits(&self, revisions: &str) -> Result<usize> {
        let count = self.text_from(&["rev-list", "--ignore-missing", "--count", "--stdin"], revisions)?;
        count.parse().context("can't count the commits")
    }

    pub fn commits(&self, revisions: &str) -> Result<Vec<Commit>> {
        let most = format!("--max-count={MAX_COMMITS}");
        let args = [
            "rev-list",
            "--ignore-missing",
            "--no-commit-header",
            "--encoding=UTF-8",
            "--format=%H%x00%<(1000,trunc)%an%x00%<(1000,trunc)%s",
            &most,
            "--stdin",
        ];
        let log = self.text_from(&args, revisions)?;
        let commit = |line: &str| {
            let mut fields =
                line.splitn(3, '\0').map(|field| shorten(&redact_tokens(field.trim_end()), 300).into_owned());
            Some(Commit { id: fields.next()?, author: fields.next()?, subject: fields.next()? })
        };
        Ok(log.split('\n').filter_map(commit).collect())
    }

    /// What to compare `new` with to show all that it adds: where it left the known history, or nothing at all.
    fn base_of(&self, new: &str, known: Vec<&str>) -> String {
        let args = ["rev-list", "--ignore-missing", "--boundary", "--stdin"];
        let walk = match self.text_from(&args, &revisions([new], known)) {
            Ok(walk) if walk.is_empty() => return new.into(),
            Ok(walk) => walk,
            Err(_) => return self.empty_tree(),
        };
        let mut args = vec!["merge-base", new];
        args.extend(walk.lines().filter_map(|line| line.strip_prefix('-')));
        self.text(&args).unwrap_or_else(|_| self.empty_tree())
    }

    fn empty_tree(&self) -> String {
        self.text(&["hash-object", "-t", "tree", "/dev/null"]).unwrap_or_default()
    }

    /// Reads no `.gitattributes`.
    pub fn without_attributes(&self) -> Self {
        self.with_var("GIT_ATTR_SOURCE", self.empty_tree())
    }

    /// Adds the files and the diff between two revisions, or between one and the work tree.
    pub fn add_diff(&self, evidence: &mut Evidence, revisions: &[&str]) {
        // An attribute can call any file binary, and so keep it out of the diff.
        let git = if revisions.len() == 2 { self.without_attributes() } else { self.clone() };
        git.add_files(evidence, revisions);
        if !evidence.diff_cut {
            git.add_patch(evidence, revisions);
        }
    }

    fn add_files(&self, evidence: &mut Evidence, revisions: &[&str]) {
        let args = [PLAINLY, &["--numstat", "--no-renames", "-z"], revisions, &["--"]].concat();
        let listing = self.text(&args);
        evidence.diff_cut |= listing.is_err() && self.limits.is_some();
        for entry in listing.unwrap_or_default().split('\0') {
            let [added, removed, path] = *entry.splitn(3, '\t').collect::<Vec<_>>() else { continue };
            evidence.file_count += 1;
            if evidence.files.len() < MAX_FILES {
                let path = shorten(path, 500).into();
                evidence.files.push(FileChange {
                    path,
                    added: added.parse().ok(),
                    removed: removed.parse().ok(),
                });
            }
        }
    }

    fn add_patch(&self, evidence: &mut Evidence, revisions: &[&str]) {
        let mut bytes = Vec::new();
        let is_whole = self.read_patch(revisions, &mut bytes).is_some_and(|length| length <= MAX_DIFF);
        let patch = redact_tokens(&String::from_utf8_lossy(&bytes)).replace("\r\n", "\n");
        evidence.diff += &printable(&patch);
        evidence.diff_cut = !is_whole || evidence.diff.len() > MAX_DIFF;
        evidence.diff.truncate(evidence.diff.floor_char_boundary(MAX_DIFF));
    }

    /// Stops git one byte past the limit. Returns how much was read, or `None` if that isn't all.
    fn read_patch(&self, revisions: &[&str], into: &mut Vec<u8>) -> Option<usize> {
        let args = [PLAINLY, revisions, &["--"]].concat();
        let mut child = self.spawn(self.command(&args).stderr(Stdio::null())).ok()?;
        let read = child.stdout.take().map(|patch| patch.take(MAX_DIFF as u64 + 1).read_to_end(into));
        if into.len() > MAX_DIFF {
            let _ = child.kill();
        }
        // A git that met a limit ends with only the start of the patch written.
        let ended_early = !child.wait().ok()?.success() && self.limits.is_some();
        if ended_early { None } else { read?.ok() }
    }
}
