//! Chooses the credential for an agent's request: a token that a person added, or else the person's own.

use std::sync::Arc;

use super::Authority;
use super::forges::tokens_for;
use super::store::{Record, TokenRow};
use crate::endpoint::SshUrl;
use crate::error::{Code, Result};
use crate::gateway::{Access, Place, Scheme, SealedGuard, Upstream};
use crate::policy::RepoId;
use crate::secret::Secret;
use crate::threads::{blocking, lock};
use crate::wire::{AgentId, Approver, Forge};

impl Authority {
    /// The way to `place`, for the agent whose key this is.
    pub(super) async fn access(&self, key: &Secret, place: Place) -> Result<Access> {
        let (mut tx, agent) = self.begin_as(key).await?;
        let mut tokens = tokens_for(&mut tx, &agent).await?;
        drop(tx);
        // A person's own token for `github.com` goes before one that is shared for `api.github.com`.
        tokens.sort_by_key(|token| token.person != agent.owner);
        let is_wanted = |forge: &Forge| match &place {
            Place::Host(host, _) => forge.hosts().contains(host),
            Place::Direct(_) | Place::Machine => false,
        };
        if let Some(token) = tokens.iter().find(|token| is_wanted(&token.forge)) {
            return self.access_by(agent.id, token.clone());
        }
        let Some(guard) = self.sealed_guard(key) else {
            return Err(Code::Forbidden
                .because(format_args!(
                    "the gateway serves no forge there: {} has no token for it, and none is shared",
                    agent.owner.name
                ))
                .hint("A person adds theirs with `ceiling forge add`."));
        };
        let ssh_host =
            if let Place::Direct(url) = &place { SshUrl::of(url).map(|ssh| ssh.host().name) } else { None };
        if let Some(host) = ssh_host.filter(|host| tokens.iter().any(|token| token.forge.host_name() == host))
        {
            return Err(
                Code::Forbidden.because(format_args!("{host} is served with a token, and not over SSH"))
            );
        }
        let access = self.borrow(agent.id, guard, place).await?;
        let repository = RepoId::of_url(access.upstream.direct.as_ref().map_or("", |direct| &direct.url));
        let is_kept_out = |token: &TokenRow| {
            token.forge.host_name() == repository.host() && !token.forge.serves(repository.path())
        };
        if tokens.iter().any(is_kept_out) {
            return Err(
                Code::Forbidden.because(format_args!("the gateway doesn't serve {}", repository.path()))
            );
        }
        Ok(access)
    }

    /// The way by which a push to `url` goes, as a door spells that.
    pub(super) async fn access_to(&self, key: &Secret, url: &str) -> Result<Access> {
        let added = self.forges_for(key).await?.into_iter().find(|forge| forge.repository_at(url).is_some());
        let web = url::Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let host = added.map(|forge| forge.host().to_owned()).or(web.map(|url| url.authority().to_owned()));
        self.access(
            key,
            host.map_or_else(|| Place::Direct(url.into()), |host| Place::Host(host, Scheme::Git)),
        )
        .await
    }

    /// `None` unless the key is that of a sealed guard on this machine.
    pub(super) async fn borrowed_access(&self, key: &Secret, place: Place) -> Result<Option<Access>> {
        let (_, agent) = self.begin_as(key).await?;
        match self.sealed_guard(key) {
            Some(guard) => self.borrow(agent.id, guard, place).await.map(Some),
            None => Ok(None),
        }
    }

    /// The forge that knows of a job's pull requests. Over SSH that takes another credential, and with none, every
    /// question goes unanswered.
    pub(super) async fn forge_of(&self, access: &Access) -> Upstream {
        let (Some(_), Some((guard, _))) = (&access.upstream.direct, &access.borrowed) else {
            return access.upstream.clone();
        };
        let host = access.upstream.host_name();
        let api = self.borrow(access.agent.clone(), guard.clone(), Place::Host(host, Scheme::Api)).await;
        api.map_or_else(|_| access.upstream.clone(), |api| api.upstream)
    }

    fn sealed_guard(&self, key: &Secret) -> Option<Arc<SealedGuard>> {
        lock(&self.sealed_guards).get(&key.hash()).cloned()
    }

    async fn borrow(&self, agent: AgentId, guard: Arc<SealedGuard>, place: Place) -> Result<Access> {
        let (finder, wanted) = (guard.clone(), place.clone());
        let upstream = match guard.known(&place) {
            Some(upstream) => upstream,
            None => blocking(move || finder.find(&wanted)).await?,
        };
        Ok(Access { borrowed: Some((guard, place)), ..self.access_through(agent, upstream)? })
    }

    /// `None` if the token that the action would use has been replaced or removed. The person's own credential is
    /// found again with the variables of its guard, or if that has ended, with the approver's or the authority's.
    pub(super) async fn access_for(
        &self,
        record: &Record,
        approver: Option<&Approver>,
    ) -> Result<Option<Access>> {
        let (agent, credential) = (&record.public.agent_id, record.public.credential.as_ref());
        let mut tx = self.begin().await?;
        let Some(agent) = tx.lock_agent(agent).await? else { return Ok(None) };
        let Some(origin) = &record.state.origin else {
            let mut tokens = tokens_for(&mut tx, &agent).await?.into_iter();
            let token = tokens.find(|token| Some(&token.credential()) == credential);
            return token.map(|token| self.access_by(agent.id, token)).transpose();
        };
        drop(tx);
        let running = lock(&self.sealed_guards).values().find(|guard| guard.site == origin.site).cloned();
        let variables = approver.map(|approver| &approver.variables);
        let guard =
            running.unwrap_or_else(|| SealedGuard::new(&self.gateway.home, origin.site.clone(), variables));
        let access = self.borrow(agent.id, guard, origin.place.clone()).await?;
        match (credential, &access.upstream.credential) {
            (Some(shown), found) if shown != found => Err(Code::Forbidden.because(format_args!(
                "it would use {} ({}), but what is found now is {} ({})",
                shown.source, shown.account, found.source, found.account
            ))),
            _ => Ok(Some(Access { terminal: approver.map(|approver| approver.socket.clone()), ..access })),
        }
    }

    fn access_by(&self, agent: AgentId, token: TokenRow) -> Result<Access> {
        self.access_through(agent, Upstream::new(token.forge.clone(), token.credential(), token.token))
    }

    pub(super) fn access_through(&self, agent: AgentId, upstream: Upstream) -> Result<Access> {
        Ok(Access {
            gateway: self.gateway.clone(),
            agent,
            upstream,
            config: self.config()?,
            borrowed: None,
            terminal: None,
        })
    }
}
