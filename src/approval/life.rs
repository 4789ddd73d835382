//! An action's life. Every change of status comes through [`Life::after`].
//!
//! Its laws, each tested over every state and step:
//!
//! 1. **Only an approval starts.** What waited runs only after a person approved it.
//! 2. **Once.** An action starts again only after a run that is known to have changed nothing.
//! 3. **A claim moves no fact.** A door's word neither starts nor ends what the gateway carries out.
//! 4. **An approval ends.** Nothing is approved, started or resumed once the action has expired.
//! 5. **It can be taken back** until it is carried out, and a door's until the door has reported.
//! 6. **The end is the end.** No step leads out of `Executed`, `Failed`, `Denied` or `Expired`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::policy::Time;

/// Whose word an action rests on. It is all one or all the other.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Basis {
    /// A door on the agent's side said it. An approval lets that door run the command.
    #[default]
    Claims,
    /// The trusted side worked it out, and carries it out.
    Facts,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Pending,
    Approved,
    /// `approved` is false if the mode released it.
    Running {
        approved: bool,
    },
    /// Whoever ran it went away, so it may or may not have happened.
    Interrupted {
        approved: bool,
    },
    /// Denied while its door was running it.
    TakenBack,
    Executed,
    Failed,
    Denied,
    Expired,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Approve,
    Deny,
    /// Its time is up, a newer request replaced it, or what it bound has changed.
    Expire,
    /// A door spends the approval (`Claims`), or the trusted side does (`Facts`).
    Start(Basis),
    /// A door reports how it ended (`Claims`), or the trusted side saw that (`Facts`).
    Finish(Basis, Ending),
    Interrupt,
    /// A door asks again, since it never heard that it may run.
    Resume,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Succeeded,
    Failed,
    /// It failed, and the world is known to be as it was.
    ChangedNothing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Life {
    pub basis: Basis,
    pub stage: Stage,
    pub expires_at: Time,
}

/// Leave to carry out one action of facts. The gateway sends no write without one.
#[derive(Debug)]
#[must_use]
pub struct Permit {
    approved: bool,
}

impl Permit {
    /// Whether a person saw the action.
    pub fn is_approved(&self) -> bool {
        self.approved
    }
}

impl Life {
    /// `None` if the step is not open to this action now.
    pub fn after(self, step: Step, now: Time) -> Option<Self> {
        use Stage::*;

        let in_time = now < self.expires_at;
        let run_by_a_door = self.basis == Basis::Claims;
        let stage = match (self.stage, step) {
            (_, Step::Start(by) | Step::Finish(by, _)) if by != self.basis => return None,

            (Pending, Step::Approve) if in_time => Approved,
            (Pending | Approved, Step::Deny) => Denied,
            (Pending | Approved, Step::Expire) => Expired,
            (Approved, Step::Start(_)) if in_time => Running { approved: true },

            (Running { approved: true } | Interrupted { approved: true }, Step::Deny) if run_by_a_door => {
                TakenBack
            }
            (Running { approved }, Step::Interrupt) => Interrupted { approved },
            (Running { approved } | Interrupted { approved }, Step::Resume) if run_by_a_door && in_time => {
                Running { approved }
            }

            (Running { approved: true }, Step::Finish(_, Ending::ChangedNothing)) if in_time => Approved,
            (Running { .. } | Interrupted { .. } | TakenBack, Step::Finish(_, Ending::Succeeded)) => Executed,
            (Running { .. } | Interrupted { .. }, Step::Finish(..)) => Failed,
            (TakenBack, Step::Finish(..)) => Denied,

            _ => return None,
        };
        Some(Self { stage, ..self })
    }

    /// Only an action of facts that is running has one.
    pub fn permit(self) -> Option<Permit> {
        match (self.basis, self.stage) {
            (Basis::Facts, Stage::Running { approved }) => Some(Permit { approved }),
            _ => None,
        }
    }
}

/// A stage as people and programs see it.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::IntoStaticStr,
    strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    Pending,
    Approved,
    AutoApproved,
    Consumed,
    Executed,
    Failed,
    Denied,
    Expired,
}

impl Stage {
    pub fn status(self) -> Status {
        match self {
            Self::Pending => Status::Pending,
            Self::Approved => Status::Approved,
            Self::Running { approved: true } => Status::Consumed,
            Self::Running { approved: false } => Status::AutoApproved,
            Self::Executed => Status::Executed,
            Self::Interrupted { .. } | Self::Failed => Status::Failed,
            Self::TakenBack | Self::Denied => Status::Denied,
            Self::Expired => Status::Expired,
        }
    }
}
