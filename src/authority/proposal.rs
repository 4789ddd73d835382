//! Makes the record of a decision, and words what the agent can do about it.

use super::store::{AgentRow, Record, State, Tx};
use crate::approval::{Basis, Stage, title};
use crate::config::Config;
use crate::error::Result;
use crate::policy::{Action, ActionType, Decision, Effect, Mode, Policy, ReasonCode, Verdict, fact};
use crate::secret;
use crate::text::shorten;
use crate::wire::{ActionId, ProposedAction};

/// An action that no person will be asked about is stored whole only up to this size.
const LARGEST_UNREAD: usize = 256 << 10;

/// In the stage that the decision starts it in, and with nothing granted yet.
pub fn new_record(
    tx: &Tx,
    agent: &AgentRow,
    config: &Config,
    basis: Basis,
    action: Action,
    decision: &Decision,
) -> Result<Record> {
    let stage = match decision.policy {
        Verdict::AutoApprove => Stage::Running { approved: false },
        Verdict::RequireApproval => Stage::Pending,
        Verdict::Deny => Stage::Denied,
    };
    let public = ProposedAction {
        id: ActionId(secret::random(10)?),
        seq: 0,
        agent: agent.name.clone(),
        agent_id: agent.id.clone(),
        action_type: decision.action_type,
        prompt: title(&action),
        action: if stage == Stage::Pending { action } else { abridged(action) },
        basis,
        credential: None,
        status: stage.status(),
        reason_code: decision.reason_code,
        reason: shorten(&decision.reason, 1000).into(),
        mode: decision.mode,
        elevation: decision.elevation,
        created_at: tx.now,
        expires_at: tx.now + config.settings.expire_after,
        decided_by: None,
        decided_at: None,
        denial_reason: None,
        replaced_by: None,
        outcome: None,
        input: None,
        grant: None,
        output: None,
        advice: None,
    };
    let (fingerprint, subject) = Default::default();
    Ok(Record { public, fingerprint, subject, state: State::default(), lease_until: None, holding: None })
}

/// A huge action keeps only its effects' types and summaries, so that an agent can't fill the store with them.
pub fn abridged(action: Action) -> Action {
    if serde_json::to_vec(&action).is_ok_and(|json| json.len() <= LARGEST_UNREAD) {
        return action;
    }
    let short = |text: &str| shorten(text, 1000).into_owned();
    let effects =
        action.effects.iter().take(100).map(|effect| Effect::new(effect.action_type, short(&effect.summary)));
    Action {
        command: short(&action.command),
        cwd: short(&action.cwd),
        repo: None,
        effects: effects.collect(),
    }
}

/// The ways that are open to an agent whose action is held. None of them is a way round.
pub fn advice(effects: &[Effect], decision: &Decision, policy: &Policy) -> Option<String> {
    let into_a_topic = |effect: &Effect| {
        effect.target_branch.is_none()
            && effect
                .binds
                .get(fact::INTO)
                .is_some_and(|branch| !policy.protects(branch) && !branch.contains(' '))
    };
    let advice = match (decision.action_type, decision.reason_code) {
        (ActionType::GitPush | ActionType::PrOpen, ReasonCode::HeldByMode) => {
            "You may also ask for auto mode for a time: `ceiling request-elevation auto --for 30m --reason \"…\"`."
        }
        (ActionType::GitMerge, ReasonCode::Ceiling)
            if decision.mode == Mode::Auto && effects.iter().all(into_a_topic) =>
        {
            r#"In auto mode a typed merge into a topic branch runs: `ceiling propose git_merge --payload '{"sourceBranch": "…"}'`."#
        }
        _ => return None,
    };
    Some(advice.into())
}
