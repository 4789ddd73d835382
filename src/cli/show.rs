//! `ceiling show`

use super::output::{
    BOLD, CYAN, Cell, DIM, GREEN, PLAIN, RED, YELLOW, cell, paint, status_style, table, when,
};
use super::{Output, action_path, people};
use crate::doors::Gated;
use crate::policy::{Change, Effect, fact};
use crate::text::{self, count};
use crate::wire::{ActionDetail, Basis, Commit, Evidence, ProposedAction, Status};

/// Show an action, with its commits, files and diff
#[derive(clap::Args)]
pub struct Args {
    /// An action's id, or the start of it
    id: String,
}

impl Args {
    pub fn run(self, out: Output) -> Gated<u8> {
        out.show(&people()?.get(&action_path(&self.id, ""))?, render)
    }
}

pub fn render(ActionDetail { action, evidence, .. }: &ActionDetail) -> String {
    let title = format!(
        "{} {}  {}\n",
        paint(BOLD, &action.id),
        paint(status_style(action.status), action.status),
        paint(BOLD, &action.prompt)
    );
    let next = (action.status == Status::Pending)
        .then(|| paint(DIM, format!("`ceiling approve {0}` or `ceiling deny {0} --reason …`", action.id)));
    let sections = [
        title + &table(&[], facts(action)),
        commits(evidence),
        files(evidence),
        diff(evidence),
        action.output.as_ref().map(output).unwrap_or_default(),
        next.unwrap_or_default(),
    ];
    sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n")
}

fn output(output: &crate::wire::Output) -> String {
    format!(
        "{}\n{}",
        paint(BOLD, format!("Carried out {}", when(output.ran_at))),
        super::approve::printed(output)
    )
}

fn field(name: &str, style: anstyle::Style, value: impl std::fmt::Display) -> Vec<Cell> {
    vec![cell(DIM, format!("  {name}")), cell(style, value)]
}

fn facts(action: &ProposedAction) -> Vec<Vec<Cell>> {
    let mut rows = vec![
        field(
            "agent",
            PLAIN,
            format!("{}, in {} mode, {}", action.agent, action.mode, when(action.created_at)),
        ),
        field("why", YELLOW, format!("{} ({})", action.reason, action.reason_code)),
    ];
    if action.input.is_none() {
        rows.push(match action.basis {
            Basis::Facts => {
                field("basis", GREEN, "facts: the gateway worked this out, and carries it out itself")
            }
            Basis::Claims => {
                field("basis", YELLOW, "claims: this is the agent's word, and the agent runs it")
            }
        });
    }
    if let Some(credential) = &action.credential {
        rows.push(field("credential", PLAIN, format!("{}'s, {}", credential.account, credential.source)));
    }
    let lines = action.action.command.split('\n').filter(|_| !action.action.command.is_empty());
    rows.extend(lines.enumerate().map(|(at, line)| field(if at == 0 { "command" } else { "" }, PLAIN, line)));
    rows.extend((!action.action.cwd.is_empty()).then(|| field("in", PLAIN, &action.action.cwd)));
    rows.extend(action.action.effects.iter().flat_map(|effect| effect_facts(action, effect)));
    if let Some((person, at)) = action.decided_by.as_ref().zip(action.decided_at) {
        rows.push(field("answered", PLAIN, format!("by {person}, {}", when(at))));
    }
    rows.extend(action.denial_reason.iter().map(|reason| field("reason", PLAIN, reason)));
    rows.extend(action.replaced_by.iter().map(|newer| field("replaced by", PLAIN, newer)));
    if let Some(outcome) = &action.outcome {
        let status = outcome.exit_status.map(|status| format!("exit status {status}"));
        rows.push(field("outcome", PLAIN, outcome.detail.clone().or(status).unwrap_or_default()));
    }
    if matches!(action.status, Status::Pending | Status::Approved) {
        rows.push(field("expires", PLAIN, when(action.expires_at)));
    }
    rows
}

fn short(oid: &str) -> &str {
    oid.get(..12).unwrap_or(oid)
}

fn effect_facts(action: &ProposedAction, effect: &Effect) -> Vec<Vec<Cell>> {
    let mut rows = vec![field("effect", BOLD, effect.action_type)];
    if let Some(push) = effect.push.as_ref() {
        rows.extend((!push.url.is_empty()).then(|| field("  to", PLAIN, &push.url)));
        for update in &push.updates {
            let unknown = if update.change == Change::Create { "nothing" } else { "whatever is there" };
            let old = update.old.as_deref().map_or(unknown, short);
            let style = if update.change.loses_commits() { RED } else { PLAIN };
            let new = update.new.as_deref().map_or("nothing", short);
            rows.push(field(
                &format!("  {}", update.change),
                style,
                format!("{}  {old} → {new}", update.name),
            ));
        }
        rows.extend(push.options.iter().map(|option| field("  option", YELLOW, option)));
        rows.extend(push.doubt.iter().map(|doubt| field("  doubt", RED, doubt)));
    }
    let shown_above = |name: &str, value: &str| {
        name == fact::ARGUMENTS && value == action.action.command
            || name == fact::DIRECTORY && value == action.action.cwd
    };
    for (name, value) in effect.binds.iter().filter(|(name, value)| !shown_above(name, value)) {
        rows.push(field(
            &format!("  {}", text::shorten(name, 60)),
            if name.starts_with(fact::TARGET) { YELLOW } else { PLAIN },
            value,
        ));
    }
    rows.extend((!effect.drives.is_empty()).then(|| field("  may call", PLAIN, effect.drives.join(", "))));
    rows
}

fn listing(title: String, rows: Vec<Vec<Cell>>, total: usize) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let more =
        total.checked_sub(rows.len()).filter(|&more| more > 0).map(|more| format!("  … and {more} more\n"));
    format!("{title}\n{}{}", table(&[], rows), more.unwrap_or_default())
}

fn commits(evidence: &Evidence) -> String {
    let rows = |commits: &[Commit]| {
        commits
            .iter()
            .map(|commit| {
                vec![
                    cell(YELLOW, format!("  {}", short(&commit.id))),
                    cell(DIM, &commit.author),
                    cell(PLAIN, &commit.subject),
                ]
            })
            .collect()
    };
    listing(
        paint(BOLD, count(evidence.commit_count, "commit")),
        rows(&evidence.commits),
        evidence.commit_count,
    ) + &listing(paint(RED, "Commits that would be lost"), rows(&evidence.dropped), 0)
}

fn files(evidence: &Evidence) -> String {
    let row = |file: &crate::wire::FileChange| match file.added.zip(file.removed) {
        Some((added, removed)) => vec![
            cell(GREEN, format!("  +{added}")),
            cell(RED, format!("-{removed}")),
            cell(PLAIN, &file.path),
        ],
        None => vec![cell(DIM, "  binary"), cell(DIM, ""), cell(PLAIN, &file.path)],
    };
    listing(
        paint(BOLD, count(evidence.file_count, "file")),
        evidence.files.iter().map(row).collect(),
        evidence.file_count,
    )
}

fn diff(evidence: &Evidence) -> String {
    let line = |line: &str| {
        let style = match line.get(..2).unwrap_or(line) {
            _ if ["diff ", "+++ ", "--- "].iter().any(|start| line.starts_with(start)) => BOLD,
            "@@" => CYAN,
            start if start.starts_with('+') => GREEN,
            start if start.starts_with('-') => RED,
            _ => PLAIN,
        };
        format!("{style}{}{style:#}\n", text::printable(line))
    };
    let cut = evidence.diff_cut.then(|| {
        paint(
            YELLOW,
            "The diff is cut here: it is past 1 MiB, or too costly to make. An approval covers all of it.",
        ) + "\n"
    });
    evidence.diff.split_terminator('\n').map(line).chain(cut).collect()
}
