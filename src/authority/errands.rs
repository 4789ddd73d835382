//! A sealed agent's ways to the trusted side that are no forge's: errands, signatures, and fetches over SSH.

use std::sync::Arc;

use axum::extract::Request;
use axum::response::Response;

use super::Authority;
use super::facts::{FromTheDoor, Ruling};
use super::visits::submitted_of;
use crate::error::{Code, Result};
use crate::gateway::{self, Job, Place, Signable};
use crate::secret::Secret;
use crate::threads::{blocking, to_the_end};
use crate::wire::{CallTag, Errand, Errands, Event, Signed, Submitted, direct_url};

impl Authority {
    pub(super) async fn submit_errands(self: Arc<Self>, key: &Secret, asked: Errands) -> Result<Submitted> {
        let Some(access) = self.borrowed_access(key, Place::Machine).await? else {
            return Ok(Submitted::GoOn);
        };
        let door = FromTheDoor {
            tag: asked.call.map(|id| CallTag { id, asks: None }),
            restrictions: asked.restrictions,
        };
        let job = Job::of_errands(access, asked.errands, asked.ahead)?;
        to_the_end(async move { self.submit(job, door).await }).await.map(submitted_of)
    }

    /// A commit is signed at once, and logged. A tag waits.
    pub(super) async fn sign(self: Arc<Self>, key: &Secret, errand: Errand) -> Result<Signed> {
        let nobodys = || Code::Forbidden.because("this authority has no key of the person's to sign with");
        let access = self.borrowed_access(key, Place::Machine).await?.ok_or_else(nobodys)?;
        let (Errand::Signature(text), guard) = (errand.clone(), access.sealed_guard()?) else {
            return Err(Code::Invalid.because("expected a text to sign"));
        };
        let signable = blocking(move || Signable::read(&text, guard.person()?, &guard.site)).await?;
        if signable.is_a_tag {
            let job = Job::of_errands(access, vec![errand], false)?;
            return match to_the_end(async move { self.submit(job, FromTheDoor::default()).await }).await? {
                Ruling::Stopped(action) => Ok(Signed::Stopped(action)),
                Ruling::Ran(ran) if ran.action.exit_status() == 0 => {
                    let (stdout, stderr) = ran.kept.streams();
                    Ok(Signed::Signature { stdout, stderr })
                }
                Ruling::Ran(ran) => {
                    Err(Code::Failed.because(ran.action.outcome.unwrap_or_default().summary()))
                }
                Ruling::Nothing => Err(nobodys()),
            };
        }

        let (mut tx, agent) = self.begin_as(key).await?;
        let subject = crate::text::redact_tokens(signable.message.lines().next().unwrap_or_default());
        let reason = format!(
            "a commit of the tree {}: {}",
            signable.header("tree"),
            crate::text::shorten(&subject, 200)
        );
        tx.log(Event::Signed, &agent.name, Some(&agent), reason)?;
        tx.commit().await?;
        blocking(move || signable.sign()).await.map(|(stdout, stderr)| Signed::Signature { stdout, stderr })
    }

    pub(super) async fn fetch_directly(
        &self,
        key: &Secret,
        name: &str,
        request: Request,
    ) -> Result<Response> {
        let url = direct_url(name).ok_or_else(|| Code::NotFound.because("no such route"))?;
        let access = self.access(key, Place::Direct(url)).await?;
        let is_version_2 =
            request.headers().get("git-protocol").is_some_and(|version| version == "version=2");
        gateway::tunnel(&access.upstream, is_version_2, hyper::upgrade::on(request)).await
    }
}
