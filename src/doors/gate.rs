//! The one gate that all doors share: ask, then run, then record. Only a [`Permit`] runs a guarded command.

use std::process::ExitStatus;
use std::time::{Duration, Instant};

use super::{Gated, Guard};
use crate::client::{Client, Lease, segment};
use crate::error::{Code, Result};
use crate::policy::{Action, Effect, Pattern, Permissions};
use crate::process::{self, Launch};
use crate::secret::Secret;
use crate::text::{self, Span};
use crate::wire::{ActionId, Answer, Ask, Door, Evidence, Outcome, ProposedAction, Status, Stop};

/// The tickets of the running actions that a process is a part of.
const WITHIN_VAR: &str = "CEILING_WITHIN";
pub const WAIT_VAR: &str = "CEILING_WAIT";

/// Gathers what a person reads. It may reword the action's summaries with what it learns.
pub type Gather<'a> = &'a dyn Fn(&mut Action) -> Evidence;

#[derive(Clone, Copy)]
pub struct Gate<'a> {
    pub guard: &'a Guard,
    pub door: Door,
    /// This door stays until the command ends.
    pub attended: bool,
}

/// Leave to run one command.
#[must_use]
pub struct Permit(Option<Running>);

struct Running {
    id: ActionId,
    ticket: Secret,
    client: Client,
    /// While this stays open, the action covers the doors inside it.
    _lease: Lease,
}

impl Gate<'_> {
    pub fn pass(&self, action: Action, gather: Gather) -> Gated<Permit> {
        let permit = self.ask(action, false, gather)?;
        Ok(permit.ok_or_else(no_decision)?)
    }

    /// For a push that was worked out from local refs. `None` if it would be released on the remote's word.
    pub fn pass_provisionally(&self, action: Action, gather: Gather) -> Gated<Option<Permit>> {
        self.ask(action, true, gather)
    }

    /// Asks with what is known here, and only if a push would be released, again with `action(true)`, which has
    /// the remote's word. `None` if there turns out to be nothing to ask about.
    pub fn pass_in_two_steps(
        &self,
        action: &dyn Fn(bool) -> Result<Option<Action>>,
        gather: Gather,
    ) -> Gated<Option<Permit>> {
        let Some(first) = action(false)? else { return Ok(None) };
        let pushes =
            first.effects.iter().any(|effect| effect.push.as_ref().is_some_and(|push| !push.url.is_empty()));
        match self.ask(first, pushes, gather)? {
            None => action(true)?.map(|confirmed| self.pass(confirmed, gather)).transpose(),
            permit => Ok(permit),
        }
    }

    fn ask(&self, mut action: Action, provisional: bool, gather: Gather) -> Gated<Option<Permit>> {
        let restrictions = matching(self.guard.restrictions()?, &action.effects);
        self.guard.settings()?;
        let client = self.guard.client()?;
        let tickets =
            std::env::var(WITHIN_VAR).unwrap_or_default().split_whitespace().map(Secret::new).collect();
        let mut ask = Ask {
            door: self.door,
            restrictions,
            tickets,
            provisional,
            attended: self.attended,
            ..Ask::default()
        };
        ask.nonce = client.is_remote().then(|| Secret::generate('n')).transpose()?;
        loop {
            ask.action = text::redact_action(action.clone());
            let (answer, lease) = client.retrying(|client| client.lease("/api/agent/ask", &ask))?;
            return match answer {
                Answer::NeedsEvidence { stage } if ask.evidence.is_none() => {
                    super::git::stage(self.guard, &action, &stage);
                    ask.evidence = Some(gather(&mut action));
                    continue;
                }
                Answer::Run { id, ticket, notice } => {
                    notice.inspect(|notice| eprintln!("ceiling: {}", text::one_line(notice)));
                    Ok(Some(Permit(Some(Running { id, ticket, client: client.clone(), _lease: lease }))))
                }
                Answer::Pass => Ok(Some(Permit(None))),
                Answer::Confirm | Answer::NeedsEvidence { .. } => Ok(None),
                Answer::Held { action } => Err(Stop::Held(action)),
                Answer::Denied { action } => Err(Stop::Denied(action)),
            };
        }
    }
}

impl Permit {
    /// `None` if the command passed under another action, which has the record.
    pub fn id(&self) -> Option<&ActionId> {
        self.0.as_ref().map(|running| &running.id)
    }

    /// Lets the doors inside `launch` show that they are a part of this action.
    pub fn cover(&self, launch: Launch) -> Launch {
        let Some(running) = &self.0 else { return launch };
        launch.var(
            WITHIN_VAR,
            format!("{} {}", std::env::var(WITHIN_VAR).unwrap_or_default(), running.ticket.expose()),
        )
    }

    pub fn run(self, launch: Launch) -> ExitStatus {
        let status = self.cover(launch).run();
        self.finish(&outcome_of(status));
        status
    }

    pub fn finish(self, outcome: &Outcome) {
        if let Some(running) = self.0 {
            record(&running.client, &running.id, outcome);
        }
    }
}

pub fn no_decision() -> crate::error::Error {
    Code::Unavailable.because("the authority gave no decision")
}

pub fn outcome_of(status: ExitStatus) -> Outcome {
    Outcome { exit_status: Some(process::code_of(status).into()), ..Outcome::default() }
}

/// The command has run, so a failure here is told but doesn't change its status.
pub fn record(client: &Client, id: &ActionId, outcome: &Outcome) {
    if let Err(why) = client.retrying(|client| {
        client.post::<serde::de::IgnoredAny>(&format!("/api/agent/actions/{id}/outcome"), outcome)
    }) {
        eprintln!(
            "ceiling: the command ran, but its outcome was not recorded: {}",
            text::one_line(&why.message)
        );
    }
}

/// An action in the current directory.
pub fn action(command: String, repo: Option<&std::path::Path>, effects: Vec<Effect>) -> Action {
    let cwd = std::env::current_dir().unwrap_or_default().display().to_string();
    Action { command, cwd, repo: repo.map(|repo| repo.display().to_string()), effects }
}

pub fn no_evidence(_: &mut Action) -> Evidence {
    Evidence::default()
}

/// The patterns that bear on these effects.
pub fn matching(restrictions: &Permissions, effects: &[Effect]) -> Permissions {
    let hits = |patterns: &[Pattern]| {
        patterns
            .iter()
            .filter(|pattern| effects.iter().any(|effect| pattern.matches(effect)))
            .cloned()
            .collect()
    };
    Permissions { ask: hits(&restrictions.ask), deny: hits(&restrictions.deny), ..Permissions::default() }
}

/// How long `CEILING_WAIT` says to block for an answer.
pub fn patience() -> Result<Duration> {
    match std::env::var(WAIT_VAR).unwrap_or_default().trim() {
        "" => Ok(Duration::ZERO),
        text => text
            .parse::<Span>()
            .map(|span| span.0)
            .map_err(|why| Code::Invalid.because(format_args!("{WAIT_VAR}: {why}"))),
    }
}

/// Makes `attempt` again whenever a person answers in time. It gathers its facts afresh each time, so what
/// runs is what was approved, not what stood there before the wait.
pub fn patiently<T>(guard: &Guard, patience: Duration, mut attempt: impl FnMut() -> Gated<T>) -> Gated<T> {
    let deadline = Instant::now() + patience;
    loop {
        let held = match attempt() {
            Err(Stop::Held(held)) if Instant::now() < deadline => held,
            settled => return settled,
        };
        eprintln!("ceiling: waiting for approval: {} ({})", text::one_line(&held.prompt), held.id);
        if wait(guard.client()?, &held.id.0, Some(deadline))?.status == Status::Pending {
            return Err(Stop::Held(held));
        }
    }
}

/// The action, once it is no longer pending or the deadline has passed.
pub fn wait(client: &Client, id: &str, deadline: Option<Instant>) -> Result<ProposedAction> {
    const ONE_POLL: Duration = Duration::from_secs(5);
    /// Long enough for an authority that crashed to be started again.
    const RESTART: Duration = Duration::from_secs(3);
    let mut failing_since: Option<Instant> = None;
    loop {
        let left = deadline.map_or(ONE_POLL, |deadline| deadline.saturating_duration_since(Instant::now()));
        let path = format!("/api/agent/actions/{}?millis={}", segment(id), left.min(ONE_POLL).as_millis());
        match client.get::<ProposedAction>(&path) {
            Ok(action) if action.status != Status::Pending || left.is_zero() => return Ok(action),
            Ok(_) => failing_since = None,
            Err(why)
                if why.code == Code::Unavailable
                    && failing_since.get_or_insert_with(Instant::now).elapsed() < RESTART =>
            {
                std::thread::sleep(Duration::from_millis(50));
            }
            Err(why) => return Err(why),
        }
    }
}
