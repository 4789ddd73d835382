//! One command meets several doors on its way out, and needs only one approval for all of them.

use serde::{Deserialize, Serialize};

use super::Parts;

/// A way in. The order is the one in which a command can meet them, from the outermost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Door {
    /// A harness's hook, which has exited by the time the line runs.
    Harness,
    /// `exec`, for a whole line.
    Line,
    Typed,
    /// The shim of a tool that runs the command, as `npx` does.
    Runner,
    /// A runner that another one started.
    InnerRunner,
    #[default]
    Tool,
    /// The same shim again, reached through another wrapper on PATH.
    ToolAgain,
    Git,
    GitAgain,
    PrePush,
}

impl Door {
    pub fn is_runner(self) -> bool {
        matches!(self, Self::Runner | Self::InnerRunner)
    }

    /// Whether it runs a script, whose earlier steps may change the files that its later steps read.
    fn runs_a_script(self) -> bool {
        matches!(self, Self::Line | Self::Runner)
    }
}

/// One part of an action, by its key.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Grant {
    pub key: String,
    /// The last door that let it through.
    pub passed: Option<Door>,
}

impl Grant {
    fn can_reach(&self, door: Door) -> bool {
        self.passed.is_none_or(|last| last < door)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Grants(pub Vec<Grant>);

impl Grants {
    pub fn of(parts: &Parts) -> Self {
        Self(parts.keys().map(|key| Grant { key: key.into(), passed: None }).collect())
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|grant| grant.key.as_str())
    }

    pub fn any_passed(&self) -> bool {
        self.0.iter().any(|grant| grant.passed.is_some())
    }

    /// The grants once `parts` have passed `door`. `None` unless each part has a grant that has yet to reach it.
    pub fn after_passing(&self, parts: &Parts, door: Door) -> Option<Self> {
        let open = self.0.iter().enumerate().filter(|(_, grant)| grant.can_reach(door));
        let used = parts.paired_with(open.map(|(position, grant)| (position, grant.key.as_str())))?;
        let mut grants = self.clone();
        for position in used {
            grants.0.get_mut(position)?.passed = Some(door);
        }
        Some(grants)
    }

    /// What an approval still grants to the doors inside `door`, once that has spent it on `parts`.
    pub fn spent_at(&self, parts: &Parts, door: Door) -> Option<Self> {
        let mut grants = self.after_passing(parts, door)?;
        grants.0.retain(|grant| grant.passed.is_some());
        if door.runs_a_script() {
            let steps = parts.step_keys();
            for grant in &mut grants.0 {
                if let Some(&step) = steps.get(grant.key.as_str()) {
                    grant.key = step.into();
                }
            }
        }
        Some(grants)
    }

    /// What is left once the trusted side has carried `parts` out. `None` unless each part has a grant.
    pub fn without(&self, parts: &Parts) -> Option<Self> {
        let used = parts.paired_with(self.keys().enumerate())?;
        let left = self.0.iter().enumerate().filter(|(position, _)| !used.contains(position));
        Some(Self(left.map(|(_, grant)| grant.clone()).collect()))
    }

    /// As before the approval was spent.
    pub fn renew(&mut self) {
        for grant in &mut self.0 {
            grant.passed = None;
        }
    }
}
