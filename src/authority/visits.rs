//! The agents' ways into the gateway: a tool's own request, and what a door submits.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;

use super::facts::{FromTheDoor, Ruling};
use super::repeats::Ran;
use super::{Authority, auto_merge};
use crate::error::{Code, Result};
use crate::gateway::{
    self, Access, Done, Job, Leave, Place, Received, Scheme, SubmissionReader, Visit, WriteResult,
};
use crate::secret::Secret;
use crate::threads::to_the_end;
use crate::wire::{CallTag, Event, LfsPush, RepeatedPush, Submitted};

impl Authority {
    /// `key` is an agent's, or that of the leave of a command which the gateway is running.
    pub(super) async fn visit(self: Arc<Self>, key: &Secret, request: Request) -> Result<Response> {
        let (head, body) = request.into_parts();
        let (host, path) = gateway::host_asked_for(&head.uri)?;
        let leave = self.gateway.leaves.with_key(key);
        let access = match &leave {
            Some(leave) => self.access_under(leave, &host)?,
            None => self.access(key, Place::of_a_request(host, path)?).await?,
        };
        let visit = Visit::new(access, &head)?;
        let door = FromTheDoor { tag: visit.tag.clone(), ..FromTheDoor::default() };
        let (job, client) = match gateway::receive(visit, body).await {
            Received::Answered(response) => return Ok(response),
            Received::Write(write) => *write,
        };
        let result = to_the_end(async move {
            match leave {
                Some(leave) => self.write_under(&leave, job).await,
                None => self.submit(job, door).await.map(result_of),
            }
        });
        Ok(result.await.map_or_else(|why| client.failure(&why), |result| client.answer(result)))
    }

    fn access_under(&self, leave: &Leave, host: &String) -> Result<Access> {
        if !leave.upstream.forge.hosts().contains(host) {
            return Err(Code::Forbidden.because(format_args!("{} is not for {host}", leave.action)));
        }
        self.access_through(leave.agent.clone(), leave.upstream.clone())
    }

    /// Each write of a command is a row in the log, with the forge's answer.
    async fn write_under(&self, leave: &Leave, job: Job) -> Result<WriteResult> {
        let facts = self.examine(&job, false).await?;
        let action = facts.action();
        if action.effects.is_empty() {
            return Ok(WriteResult::Nothing);
        }
        let before_sending = async {
            let mut tx = self.begin().await?;
            auto_merge::arm(&mut tx, &leave.action, &action.effects).await?;
            tx.commit().await
        };
        let sent = leave.send(&facts, before_sending).await;

        let answer =
            sent.as_ref().map_or_else(|why| format!("not sent: {why}"), |done| done.outcome.summary());
        let mut tx = self.begin().await?;
        if let Some((agent, record)) = tx.lock_action(&leave.action).await? {
            let reason = format!("{}: {answer}", crate::approval::title(&action));
            tx.log_action(Event::Written, &agent.name, &agent, &record.public, reason)?;
        }
        tx.commit().await?;
        sent.map(|Done { outcome, kept }| WriteResult::Ran { outcome, kept, notice: None })
    }

    /// A gh or glab command, for the gateway to run.
    pub(super) async fn submit_command(self: Arc<Self>, key: &Secret, body: Body) -> Result<Submitted> {
        drop(self.begin_as(key).await?);
        let reader = SubmissionReader::start(body).await?;
        let host = reader.host()?.to_lowercase();
        let access = self.access(key, Place::Host(host, Scheme::Api)).await?;
        let tag = reader.submission.call.clone().map(|id| CallTag { id, asks: None });
        let door = FromTheDoor { tag, restrictions: reader.submission.restrictions.clone() };
        let Some(job) = reader.into_job(access).await? else { return Ok(Submitted::GoOn) };
        match to_the_end(async move { self.submit(job, door).await }).await {
            // The tool itself says best that there is no such pull request.
            Err(why) if why.code == Code::NotFound => Ok(Submitted::GoOn),
            ruling => ruling.map(submitted_of),
        }
    }

    pub(super) async fn submit_lfs_push(self: Arc<Self>, key: &Secret, push: LfsPush) -> Result<Submitted> {
        let access = self.access_to(key, &push.url).await?;
        let job = Job::of_lfs_push(access, &push)?;
        let door = FromTheDoor { tag: None, restrictions: push.restrictions };
        to_the_end(async move { self.submit(job, door).await }).await.map(submitted_of)
    }

    /// Git sends nothing for a push that the forge has already, so the door asks whether it is a repeat.
    pub(super) async fn repeated_push(&self, key: &Secret, push: RepeatedPush) -> Result<Submitted> {
        let access = self.access_to(key, &push.url).await?;
        let url =
            access.upstream.repository_at(&push.url).map(|repository| access.upstream.url_of(&repository));
        let key = url.map(|url| gateway::push_repeat_key(&url, push.refs, &push.options));
        let tag = push.call.map(|id| CallTag { id, asks: None });
        Ok(self.earlier_run(&access.agent, key, tag.as_ref()).await?.map_or(Submitted::GoOn, Submitted::from))
    }
}

fn result_of(ruling: Ruling) -> WriteResult {
    match ruling {
        Ruling::Nothing => WriteResult::Nothing,
        Ruling::Stopped(action) => WriteResult::Stopped(action),
        Ruling::Ran(ran) => {
            let Ran { action, kept, notice, .. } = *ran;
            WriteResult::Ran { outcome: action.outcome.unwrap_or_default(), kept, notice }
        }
    }
}

pub(super) fn submitted_of(ruling: Ruling) -> Submitted {
    match ruling {
        Ruling::Nothing => Submitted::GoOn,
        Ruling::Stopped(action) => Submitted::stopped(action),
        Ruling::Ran(ran) => (*ran).into(),
    }
}
