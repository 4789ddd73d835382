//! The branches on which a person has approved a merge that the forge may make later.

use sqlx::Row;

use super::Tx;
use crate::approval::Basis;
use crate::error::Result;
use crate::policy::{ActionType, Effect, PullRequestId, RepoId};

pub struct Armed {
    /// The repository that holds the branch.
    pub repository: RepoId,
    /// The ref, in full.
    pub name: String,
    /// The commit that the person approved.
    pub head: String,
    pub pull_request: Option<PullRequestId>,
}

impl Armed {
    /// What these effects arm, once a person has approved them.
    pub fn by(effects: &[Effect]) -> Vec<Self> {
        let mut all = Vec::new();
        for merge in effects.iter().filter(|effect| effect.action_type == ActionType::GitMerge) {
            if let Some(armed) = merge.pull_request.as_ref().filter(|pull_request| pull_request.auto_merge) {
                all.extend(armed.urls.iter().map(|url| Self {
                    repository: RepoId::of_url(url),
                    name: format!("refs/heads/{}", armed.branch),
                    head: armed.head.clone(),
                    pull_request: armed.id.clone(),
                }));
            }
            if let Some(push) = &merge.push {
                all.extend(push.updates.iter().map(|update| Self {
                    repository: RepoId::of_url(&push.url),
                    name: update.name.clone(),
                    head: update.new.clone().unwrap_or_default(),
                    pull_request: None,
                }));
            }
        }
        all
    }

    /// Only the gateway ever asks a forge what became of a pull request, so a door's word on one isn't kept.
    fn pull_request_column(&self, basis: Basis) -> String {
        match (&self.pull_request, basis) {
            (Some(PullRequestId { repository, number }), Basis::Facts) => format!("{repository}#{number}"),
            _ => String::new(),
        }
    }
}

impl Tx {
    pub async fn arm(&mut self, basis: Basis, all: &[Armed]) -> Result<()> {
        for armed in all {
            sqlx::query(
                "INSERT INTO armed_branches (basis, repository, name, head, pull_request) VALUES ($1, $2, $3, $4, $5)
                 ON CONFLICT (name, repository, basis, pull_request) DO UPDATE SET head = $4",
            )
            .bind(<&str>::from(basis))
            .bind(armed.repository.to_string())
            .bind(&armed.name)
            .bind(&armed.head)
            .bind(armed.pull_request_column(basis))
            .execute(self.db())
            .await?;
        }
        Ok(())
    }

    pub async fn disarm(&mut self, basis: Basis, armed: &Armed) -> Result<()> {
        sqlx::query("DELETE FROM armed_branches WHERE basis = $1 AND repository = $2 AND name = $3 AND pull_request = $4")
            .bind(<&str>::from(basis))
            .bind(armed.repository.to_string())
            .bind(&armed.name)
            .bind(armed.pull_request_column(basis))
            .execute(self.db())
            .await?;
        Ok(())
    }

    /// For a branch that has been made anew. Nobody can ask what became of a pull request that has no number.
    pub(super) async fn disarm_unnumbered(&mut self, basis: Basis, url: &str, name: &str) -> Result<()> {
        let armed = Armed {
            repository: RepoId::of_url(url),
            name: name.into(),
            head: String::new(),
            pull_request: None,
        };
        self.disarm(basis, &armed).await
    }

    /// What the gateway has armed on the forge with this host name.
    pub async fn armed_at(&mut self, host: &str) -> Result<Vec<Armed>> {
        let select = sqlx::query("SELECT * FROM armed_branches WHERE basis = 'facts' AND repository LIKE $1");
        let mut all = Vec::new();
        for row in select.bind(format!("{host}/%")).fetch_all(self.db()).await? {
            let (repository, column): (String, String) =
                (row.try_get("repository")?, row.try_get("pull_request")?);
            let pull_request = column.split_once('#').and_then(|(repository, number)| {
                Some(PullRequestId { repository: repository.into(), number: number.parse().ok()? })
            });
            all.push(Armed {
                repository: RepoId::of_url(&format!("https://{repository}")),
                name: row.try_get("name")?,
                head: row.try_get("head")?,
                pull_request,
            });
        }
        Ok(all)
    }
}
