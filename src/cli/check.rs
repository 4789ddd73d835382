//! `ceiling check`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::output::{BOLD, DIM, PLAIN, cell, paint, table, verdict};
use super::{As, Output};
use crate::doors::{Gated, Guard, Scene, gate, line};
use crate::error::{Code, Context, Result};
use crate::policy::{ActionType, Decision, Effect};
use crate::text::{quoted, shorten};

/// Say what would happen to a shell line, and why; runs and files nothing
#[derive(clap::Args)]
pub struct Args {
    /// The line, or - to read it from standard input
    line: String,
    #[command(flatten)]
    who: As,
}

/// The decision on a whole line, and on each command in it.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Checked {
    #[serde(flatten)]
    pub decision: Decision,
    effects: Vec<Effect>,
    commands: Vec<CheckedCommand>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct CheckedCommand {
    command: String,
    #[serde(flatten)]
    decision: Decision,
}

impl Args {
    pub fn run(self, out: Output) -> Gated<u8> {
        let guard = self.who.guard()?;
        let text = match &*self.line {
            "-" => std::io::read_to_string(std::io::stdin()).or_code(Code::Invalid, "LINE")?,
            _ => self.line,
        };
        out.show(&Checked::of(&guard, &text)?, describe)
    }
}

impl Checked {
    pub fn of(guard: &Guard, line: &str) -> Result<Self> {
        // With no command at all, the line still gets a decision.
        let found = [line::foresee(&Scene::here(guard), line)?, vec![Effect::default()]].concat();
        let found = crate::text::redact_action(gate::action(String::new(), None, found)).effects;
        let decisions = crate::doors::gate::preview(guard, &found)?;

        let strictest =
            decisions.iter().max_by_key(|decision| (decision.reason_code, decision.action_type)).cloned();
        let decision = strictest.ok_or_else(gate::no_decision)?;
        let each = found.iter().zip(decisions).filter(|(effect, _)| !effect.words.is_empty());
        let commands = each
            .map(|(effect, decision)| CheckedCommand { command: quoted(&effect.words), decision })
            .collect();
        let effects = found.into_iter().filter(|effect| effect.action_type != ActionType::Terminal).collect();
        Ok(Self { decision, effects, commands })
    }
}

pub fn describe(checked: &Checked) -> String {
    let rows = checked.commands.iter().map(|CheckedCommand { command, decision }| {
        let (style, word) = verdict(decision.policy);
        let rule = format!("{} ({})", decision.reason, decision.reason_code);
        vec![
            cell(PLAIN, shorten(command, 60)),
            cell(PLAIN, decision.action_type),
            cell(style, word),
            cell(DIM, rule),
        ]
    });
    let (style, word) = verdict(checked.decision.policy);
    let end = format!(
        "{} {}",
        paint(BOLD, format!("In {} mode this line:", checked.decision.mode)),
        paint(style, word)
    );
    format!("{}{end}", table(&["COMMAND", "EFFECT", "RESULT", "WHY"], rows))
}
