//! People give the authority their tokens for forges, and each agent gets the one that is its owner's to use.

use super::store::{AgentRow, TokenRow, Tx};
use super::{Authority, PersonRow};
use crate::error::{Code, Result};
use crate::policy::ForgeKind;
use crate::secret::Secret;
use crate::wire::{Credential, Event, Forge, ForgeSummary, NewForge};
use crate::{net, secret};

impl TokenRow {
    fn summary(&self) -> ForgeSummary {
        ForgeSummary { forge: self.forge.clone(), person: self.person.name.clone(), shared: self.shared }
    }

    pub(super) fn credential(&self) -> Credential {
        Credential {
            source: format!("token {} for {}", self.id, self.forge.host()),
            account: self.person.name.clone(),
        }
    }
}

/// For each forge, the token of the agent's owner, or else one that is shared.
pub(super) async fn tokens_for(tx: &mut Tx, agent: &AgentRow) -> Result<Vec<TokenRow>> {
    let mut tokens = tx.tokens().await?;
    tokens.retain(|token| token.person == agent.owner || token.shared);
    tokens.sort_by_key(|token| (token.forge.host().to_owned(), token.person != agent.owner));
    tokens.dedup_by(|one, other| one.forge.host() == other.forge.host());
    Ok(tokens)
}

impl Authority {
    /// A person's own tokens and the shared ones. The local owner sees everyone's.
    pub async fn forges(&self, person: &PersonRow) -> Result<Vec<ForgeSummary>> {
        let mut tokens = self.begin().await?.tokens().await?;
        tokens.retain(|token| token.person == *person || token.shared || person.is_owner());
        Ok(tokens.iter().map(TokenRow::summary).collect())
    }

    /// A guard asks this, to know which hosts to route.
    pub async fn forges_for(&self, key: &Secret) -> Result<Vec<Forge>> {
        let (mut tx, agent) = self.begin_as(key).await?;
        Ok(tokens_for(&mut tx, &agent).await?.into_iter().map(|token| token.forge).collect())
    }

    /// Adding a host again replaces this person's token and limits for it.
    pub async fn add_forge(&self, person: &PersonRow, new: NewForge) -> Result<ForgeSummary> {
        let url = net::url_for_secrets(&new.url)?;
        if url.path() != "/" {
            return Err(Code::Invalid
                .because("url: give the forge's address alone, with no path")
                .hint("Name repositories with --repo."));
        }
        let token = new.token.expose();
        if token.len() < 8 || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Code::Invalid.because("token: expected one token of 8 or more printable characters"));
        }
        let forge = Forge {
            url: url.origin().ascii_serialization(),
            kind: new.kind.or_else(|| ForgeKind::hinted_by(url.host_str()?)),
            repositories: new
                .repositories
                .iter()
                .map(|name| repository_pattern(name))
                .collect::<Result<_>>()?,
        };

        let mut tx = self.begin().await?;
        let is_the_same =
            |row: &TokenRow| row.person == *person && row.forge.url == forge.url && row.token == new.token;
        let id = match tx.tokens().await?.into_iter().find(is_the_same) {
            Some(same) => same.id,
            None => secret::random(8)?,
        };
        let row = TokenRow { forge, token: new.token, id, person: person.clone(), shared: new.shared };
        tx.put_token(&row).await?;
        let shared = row.shared.then(|| "(shared)".to_owned());
        let words: Vec<String> =
            [row.forge.url.clone()].into_iter().chain(row.forge.repositories.clone()).chain(shared).collect();
        tx.log(Event::ForgeAdded, &person.name, None, words.join(" "))?;
        self.publish(tx).await?;
        Ok(row.summary())
    }

    /// Removes this person's own token. The local owner, with none of their own there, removes a shared one.
    pub async fn remove_forge(&self, person: &PersonRow, url_or_host: &str) -> Result<ForgeSummary> {
        let mut tx = self.begin().await?;
        let wanted = url_or_host.trim_end_matches('/').to_lowercase();
        let mut tokens = tx.tokens().await?;
        tokens.retain(|token| token.forge.url == wanted || token.forge.host() == wanted);
        let own = tokens.iter().find(|token| token.person == *person);
        let row = match (own, tokens.iter().find(|token| token.shared)) {
            (Some(own), _) => own,
            (None, Some(shared)) if person.is_owner() => shared,
            (None, Some(shared)) => {
                return Err(Code::Forbidden
                    .because(format_args!("the token for {url_or_host} is {}'s", shared.person.name)));
            }
            (None, None) => {
                return Err(Code::NotFound
                    .because(format_args!("you have no token for {url_or_host}"))
                    .hint("`ceiling forge list` shows them all."));
            }
        };
        tx.delete_token(row).await?;
        tx.log(Event::ForgeRemoved, &person.name, None, &row.forge.url)?;
        self.publish(tx).await?;
        Ok(row.summary())
    }
}

fn repository_pattern(name: &str) -> Result<String> {
    let pattern = name.trim().trim_matches('/').trim_end_matches(".git").to_lowercase();
    if pattern.contains('/')
        && pattern.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-/*".contains(&byte))
    {
        return Ok(pattern);
    }
    Err(Code::Invalid.because(format_args!("repositories: `{name}` is not of the form OWNER/NAME")))
}
