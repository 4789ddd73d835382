//! `ceiling decide`

use std::collections::BTreeMap;
use std::io::{BufRead, Read};

use serde::{Deserialize, Serialize};

use super::Output;
use super::output::print_json;
use crate::doors::{Gated, Guard, Scene, line};
use crate::error::{Code, Context, Result};
use crate::policy::{
    ActionType, Agent, Decision, Effect, Elevation, Mode, Permissions, RuleTarget, Time, Verdict, decide,
};
use crate::wire::{self, MAX_BODY};

/// Run decide() over JSON Lines on standard input; needs no authority
#[derive(clap::Args)]
pub struct Args {}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Question {
    action: Asked,
    #[serde(default)]
    agent: AskedAgent,
    #[serde(default)]
    permissions: Permissions,
    now: Option<Time>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Asked {
    action_type: ActionType,
    command: Option<String>,
    target_branch: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct AskedAgent {
    mode: Option<Mode>,
    rules: Option<BTreeMap<RuleTarget, Verdict>>,
    elevation: Option<Elevation>,
}

#[derive(Serialize)]
struct Answer {
    #[serde(flatten)]
    decision: Decision,
    effects: Vec<Effect>,
}

impl Args {
    pub fn run(self, _: Output) -> Gated<u8> {
        let guard = Guard::current(None)?;
        let (scene, mut input) = (Scene::here(&guard), std::io::stdin().lock());
        loop {
            let mut line = Vec::new();
            let length = input
                .by_ref()
                .take(MAX_BODY as u64)
                .read_until(b'\n', &mut line)
                .context("can't read the input")?;
            let answered = match length {
                0 => return Ok(0),
                MAX_BODY if !line.ends_with(b"\n") => {
                    input.skip_until(b'\n').context("can't read the input")?;
                    Err(Code::Limit.because("the line is past the limit of 4 MiB"))
                }
                _ => wire::parse(encoding_rs::UTF_8.decode(&line).0.as_bytes())
                    .and_then(|question| answer(&scene, question)),
            };
            answered.map_or_else(|error| print_json(&error), |answer| print_json(&answer));
        }
    }
}

fn answer(scene: &Scene, Question { action, agent, permissions, now }: Question) -> Result<Answer> {
    let mut effects = match (action.action_type, action.command) {
        (ActionType::Terminal, Some(command)) => line::foresee(scene, &command)?,
        (action_type, command) => {
            let words = command
                .map(|command| shell_words::split(&command))
                .transpose()
                .or_code(Code::Invalid, "action.command")?;
            vec![Effect {
                action_type,
                target_branch: action.target_branch,
                ..Effect::ordinary(words.unwrap_or_default())
            }]
        }
    };
    let policy = &scene.guard.settings()?.policy;
    let decision =
        decide(&effects, &agent.resolve()?, &permissions, policy, now.unwrap_or_else(chrono::Utc::now));
    effects.retain(|effect| effect.action_type != ActionType::Terminal);
    let effects = effects
        .into_iter()
        .map(|effect| Effect { action_type: effect.action_type, ..Effect::default() })
        .collect();
    Ok(Answer { decision, effects })
}

impl AskedAgent {
    fn resolve(self) -> Result<Agent> {
        let mut agent = Agent { mode: self.mode.unwrap_or_default(), ..Agent::default() };
        if let Some(rules) = self.rules {
            agent.rules.clear();
            rules.into_iter().for_each(|(target, verdict)| agent.set_rule(target, Some(verdict)));
        }
        match self.mode {
            Some(mode) if mode != agent.mode => Err(Code::Invalid.because(format_args!(
                "agent: the mode is {mode}, but the rule for * makes it {}",
                agent.mode
            ))),
            _ => Ok(Agent { elevation: self.elevation, ..agent }),
        }
    }
}
