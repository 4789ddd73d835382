//! `ceiling hook`

use std::ffi::OsString;
use std::path::PathBuf;

use serde_json::json;

use super::{As, Output};
use crate::doors::harness::Harness;
use crate::doors::{Gated, Guard, pre_push};
use crate::error::Code;

/// Act as a hook
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    hook: Hook,
}

#[derive(clap::Subcommand)]
enum Hook {
    /// Git's pre-push hook
    PrePush {
        /// The remote and its URL, as git passes them
        #[arg(allow_hyphen_values = true)]
        args: Vec<OsString>,
    },
    /// Claude Code's PreToolUse hook
    Claude(As),
    /// Codex's PreToolUse hook
    Codex(As),
    /// Gemini CLI's BeforeTool hook
    Gemini(As),
    /// Cursor's hook for shell commands, edits and MCP tools
    Cursor(As),
    /// Copilot CLI's preToolUse hook
    Copilot(As),
    /// Add the hook to a harness's settings
    Install(Install),
}

#[derive(clap::Args)]
struct Install {
    harness: Harness,
    /// Use this repository's settings, not the user's
    #[arg(long, conflicts_with = "file")]
    project: bool,
    /// Use this settings file
    #[arg(long, value_name = "PATH")]
    file: Option<PathBuf>,
}

/// Answers `hook HARNESS …` without clap, which would slow every tool call and word a usage error for people.
pub fn for_a_harness(args: &[OsString]) -> Option<u8> {
    let words = args.iter().map(|arg| arg.to_str().unwrap_or_default()).filter(|word| *word != "--json");
    let words: Vec<&str> = words.collect();
    let ["hook", harness, options @ ..] = words.as_slice() else { return None };
    let harness: Harness = harness.parse().ok()?;
    let agent = match options {
        [] => Ok(None),
        ["-h" | "--help"] => return None,
        ["--agent", name] => Ok(Some(*name)),
        [option] if option.starts_with("--agent=") => Ok(option.strip_prefix("--agent=")),
        _ => Err(Code::Invalid.because(format_args!("usage: ceiling hook {harness} [--agent NAME]"))),
    };
    Some(harness.answer(agent))
}

impl Install {
    fn run(self, out: Output) -> Gated<u8> {
        crate::mark::require_a_person()?;
        let Self { harness, project, file } = self;
        let file = file.map_or_else(|| harness.settings_file(project), Ok)?;
        let changed = harness.install(&file)?;
        let done = if changed { "Added the hook to" } else { "The hook is already in" };
        let next = match harness {
            Harness::Claude => {
                "If Claude Code's sandbox is on, the shims need sandbox.network.allowAllUnixSockets, \
                 which opens every Unix socket to it."
            }
            Harness::Codex => {
                "Trust it in Codex with /hooks. In Codex's sandbox the shims need \
                 sandbox_workspace_write.network_access, which opens the network to it."
            }
            Harness::Gemini | Harness::Cursor | Harness::Copilot => "",
        };
        let file = file.display().to_string();
        out.show(&json!({"file": file, "changed": changed}), |_| format!("{done} {file}.\n{next}"))
    }
}

impl Args {
    pub fn run(self, out: Output) -> Gated<u8> {
        match self.hook {
            // A repository's hook runs for the people who work in it too.
            Hook::PrePush { .. } if Guard::find()?.is_none() && !crate::mark::is_on_this_process() => Ok(0),
            Hook::PrePush { args } => pre_push::as_command(&Guard::current(None)?, &args),
            Hook::Claude(who) => Ok(Harness::Claude.answer(Ok(who.agent.as_deref()))),
            Hook::Codex(who) => Ok(Harness::Codex.answer(Ok(who.agent.as_deref()))),
            Hook::Gemini(who) => Ok(Harness::Gemini.answer(Ok(who.agent.as_deref()))),
            Hook::Cursor(who) => Ok(Harness::Cursor.answer(Ok(who.agent.as_deref()))),
            Hook::Copilot(who) => Ok(Harness::Copilot.answer(Ok(who.agent.as_deref()))),
            Hook::Install(install) => install.run(out),
        }
    }
}
