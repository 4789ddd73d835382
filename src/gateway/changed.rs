//! The pull request that a job reopens, readies or points at another base. That can change what a merge does.

use crate::classify::forge::pull_request::PullRequestFacts;
use crate::policy::{ActionType, Effect, fact};

#[derive(Clone, Debug)]
pub enum Changed {
    This(Box<PullRequestFacts>),
    /// It may be any on the forge.
    Unknown,
}

impl Changed {
    /// Names it in the effects that change it.
    pub(super) fn bound_to(effects: &mut [Effect], found: Option<PullRequestFacts>) -> Self {
        let Some(found) = found else { return Self::Unknown };
        for effect in effects.iter_mut().filter(|effect| effect.action_type == ActionType::PrOpen) {
            effect.bind(fact::PULL_REQUEST, &found.url);
        }
        Self::This(found.into())
    }
}
