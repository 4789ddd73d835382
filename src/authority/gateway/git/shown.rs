//! A push to a gateway's forge that another door asks about. That door runs on the agent's side, so what a person
//! sees of the push is made here, from the mirror.

use std::sync::Arc;

use super::mirror::Mirror;
use super::protocol::Command;
use super::repository_named;
use super::send::{Delivery, blocking};
use crate::authority::store::ForgeRow;
use crate::authority::{Authority, PersonRow};
use crate::classify::git::summary_of;
use crate::error::{Code, Result};
use crate::policy::{ActionType, Change, Push, RepoId};
use crate::wire::{Approve, Ask, Evidence, ProposedAction};

/// How an LFS pointer starts, as a diff shows it.
const LFS_POINTER: &str = "version https://git-lfs.github.com/spec/";

/// Whether a URL may be on one of these forges, by any protocol or port.
pub fn may_be_on(forges: &[ForgeRow], url: &str) -> bool {
    let host = |url: &str| RepoId::of_url(url).to_string().split('/').next().map(String::from);
    forges.iter().any(|forge| host(&forge.public.url) == host(url))
}

impl Authority {
    /// The mirror of the repository at this URL. HTTP names a forge by host and port, SSH by its host alone.
    fn mirror_at(&self, forges: &[ForgeRow], url: &str) -> Option<Mirror> {
        let http_host = url
            .strip_prefix("http://")
            .or(url.strip_prefix("https://"))
            .and_then(|rest| rest.split('/').next());
        let is_it = |forge: &&ForgeRow| {
            http_host.map_or_else(
                || may_be_on(std::slice::from_ref(forge), url),
                |host| host.eq_ignore_ascii_case(forge.public.host()),
            )
        };
        let repository = repository_named(RepoId::of_url(url).to_string().split_once('/')?.1)?;
        Some(
            self.mirrors
                .of(forges.iter().find(is_it).filter(|forge| forge.public.serves(&repository))?, &repository),
        )
    }

    /// Gives each such push the URL by which the gateway knows it, and returns those URLs.
    pub(in crate::authority) fn name_as_the_gateway_does(
        &self,
        forges: &[ForgeRow],
        ask: &mut Ask,
    ) -> Vec<String> {
        let mut urls = Vec::new();
        for effect in &mut ask.action.effects {
            let Some(push) = effect.push.as_mut() else { continue };
            if let Some(mirror) = self.mirror_at(forges, &push.url) {
                push.url = mirror.url;
                if effect.action_type == ActionType::GitPush {
                    effect.summary = summary_of(push);
                    urls.push(push.url.clone());
                }
            }
        }
        urls
    }

    /// Puts the mirror's own account in place of the door's evidence.
    pub(in crate::authority) async fn show_from_the_mirror(
        &self,
        forges: &[ForgeRow],
        ask: &mut Ask,
    ) -> Result<()> {
        let mut shown: Option<Evidence> = None;
        for effect in ask.action.effects.iter_mut().filter(|effect| effect.action_type == ActionType::GitPush)
        {
            let Some((push, mirror)) = effect
                .push
                .as_mut()
                .and_then(|push| self.mirror_at(forges, &push.url).map(|mirror| (push, mirror)))
            else {
                continue;
            };
            let asked = push.clone();
            let (evidence, default) = blocking(move || {
                let forge = mirror.sync(false).ok().filter(|_| mirror.holds(&asked));
                Ok(forge
                    .map(|forge| (mirror.evidence(&asked.updates, &forge), forge.default_branch()))
                    .unzip())
            })
            .await?;
            push.default_branch = default.flatten().or(push.default_branch.take());
            if evidence.is_none() {
                effect.summary += ", whose commits the authority has not seen";
            }
            shown.get_or_insert_default().extend(evidence.unwrap_or_default());
        }
        if let Some(shown) = shown {
            ask.evidence = Some(shown.counted_in(&mut ask.action));
        }
        Ok(())
    }

    /// Approves a push and sends it from the mirror. If it could not be sent from there, nothing is approved.
    pub async fn approve_and_send(
        self: &Arc<Self>,
        person: &PersonRow,
        id: &str,
        how: Approve,
    ) -> Result<ProposedAction> {
        let detail = self.show(person, id).await?;
        let (mirror, push) = self.sendable(&detail.action, &detail.evidence).await?;
        let approved = self.approve(person, &detail.action.id.0, how).await?;
        let (authority, sent) = (self.clone(), approved.clone());
        let sending = tokio::spawn(async move {
            Delivery { authority: &authority, agent: &sent.agent_id, mirror }
                .deliver_approved(&push, &sent)
                .await
        });
        sending.await.map_err(|why| Code::Failed.because(why))??;
        Ok(self.show(person, &approved.id.0).await?.action)
    }

    /// The one push that an action consists of, if the mirror has all that it needs.
    pub(in crate::authority) async fn sendable(
        &self,
        action: &ProposedAction,
        evidence: &Evidence,
    ) -> Result<(Mirror, Push)> {
        let cannot = |why: &str| {
            Code::Failed
                .because(format_args!("send: {why}; nothing was approved"))
                .hint("Approve it, and the agent repeats its command.")
        };
        let effects = &action.action.effects;
        let first = effects
            .first()
            .and_then(|effect| effect.push.as_ref())
            .filter(|push| push.doubt.is_none() && !push.updates.is_empty());
        let push = first.filter(|push| {
            effects.iter().all(|effect| {
                effect.binds.is_empty() && effect.push.as_ref().is_some_and(|same| same.url == push.url)
            })
        });
        let push = push.ok_or_else(|| cannot("this action is not one push and nothing else"))?.clone();
        let forges = self.begin().await?.forges().await?;
        let mirror = self
            .mirror_at(&forges, &push.url)
            .ok_or_else(|| cannot("the gateway doesn't serve this repository"))?;
        if evidence.diff.contains(LFS_POINTER) {
            return Err(cannot("the push has LFS objects, which only the agent's git can upload"));
        }
        let held = blocking(move || Ok(mirror.holds(&push).then_some((mirror, push)))).await?;
        held.ok_or_else(|| cannot("this authority doesn't have the commits"))
    }
}

impl Mirror {
    fn holds(&self, push: &Push) -> bool {
        let is_exact = |update: &crate::policy::RefUpdate| {
            Command { name: update.name.clone(), old: None, new: update.new.clone() }.is_sound()
                && update.new.is_some() != (update.change == Change::Delete)
        };
        push.updates.iter().all(is_exact)
            && self.has_whole(push.updates.iter().filter_map(|update| update.new.as_ref()))
    }
}
