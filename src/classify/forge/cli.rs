//! The forges' own command-line tools.

use crate::policy::ForgeKind;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Cli {
    #[default]
    Gh,
    Glab,
}

impl Cli {
    pub fn named(program: &str) -> Option<Self> {
        [Self::Gh, Self::Glab].into_iter().find(|cli| cli.name() == program)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Gh => "gh",
            Self::Glab => "glab",
        }
    }

    pub fn forge_kind(self) -> ForgeKind {
        match self {
            Self::Gh => ForgeKind::GitHub,
            Self::Glab => ForgeKind::GitLab,
        }
    }

    pub(super) fn repository_variable(self) -> &'static str {
        match self {
            Self::Gh => "GH_REPO",
            Self::Glab => "GITLAB_REPO",
        }
    }
}
