//! Takes in what a door submits by itself: a gh or glab command, an errand, or the LFS objects of `git lfs push`.

use axum::body::Body;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};

use super::access::Access;
use super::command::ReceivedCommand;
use super::git::ReceivedPush;
use super::holding::reader_of;
use super::job::{Job, Work};
use super::lookup::is_a_repository_name;
use super::upstream::PATIENCE;
use crate::error::{Code, Context, Result};
use crate::wire::{Errand, LfsPush, MAX_BODY, Submission};

const MOST_COMMANDS: usize = 50;

/// A submission whose first line has been read.
pub struct SubmissionReader {
    pub submission: Submission,
    rest: Box<dyn AsyncBufRead + Send + Unpin>,
}

impl SubmissionReader {
    pub async fn start(body: Body) -> Result<Self> {
        let (mut rest, mut line) = (reader_of(body), Vec::new());
        let mut first = (&mut rest).take(MAX_BODY as u64);
        let read = tokio::time::timeout(PATIENCE, first.read_until(b'\n', &mut line)).await;
        read.or_code(Code::Invalid, "the submission stalled")?.or_code(Code::Invalid, "the submission")?;
        Ok(Self { submission: crate::wire::parse(&line)?, rest: Box::new(rest) })
    }

    /// The one forge that all of its commands are for.
    pub fn host(&self) -> Result<&str> {
        match self.submission.commands.as_slice() {
            [first, rest @ ..] if rest.iter().all(|other| other.host == first.host) => Ok(&first.host),
            _ => Err(Code::Invalid.because("commands: expected some, all for one forge")),
        }
    }

    /// `None` if the gateway can't run one of the commands.
    pub async fn into_job(mut self, access: Access) -> Result<Option<Job>> {
        let (holding, count) = (access.new_holding()?, self.submission.commands.len());
        if count > if self.submission.ahead { MOST_COMMANDS } else { 1 } {
            return Err(Code::Limit.because("commands: too many"));
        }
        let mut received = Vec::new();
        for (position, command) in self.submission.commands.into_iter().enumerate() {
            received
                .push(ReceivedCommand::take_in(&access, &holding, position, command, &mut self.rest).await?);
        }
        // A door that is answered before it has sent the end of its body would see a broken pipe instead.
        let mut end = self.rest.take(1);
        let after = tokio::time::timeout(PATIENCE, end.fill_buf()).await;
        if !after.is_ok_and(|after| after.is_ok_and(<[u8]>::is_empty)) {
            return Err(Code::Invalid.because("the submission doesn't end where its sizes say"));
        }
        let Some(mut received) = received.into_iter().collect::<Option<Vec<_>>>() else { return Ok(None) };
        let work = if self.submission.ahead {
            Some(Work::Steps(received))
        } else {
            received.pop().map(Work::Command)
        };
        Ok(work.map(|work| Job { access, work, holding }))
    }
}

impl Job {
    pub fn of_errands(access: Access, mut errands: Vec<Errand>, ahead: bool) -> Result<Self> {
        let work = match errands.len() {
            1..=MOST_COMMANDS if ahead => Work::Errands(errands),
            1 => Work::Errand(errands.remove(0)),
            _ => return Err(Code::Limit.because("errands: too many, or none")),
        };
        Ok(Self { holding: access.new_holding()?, access, work })
    }

    pub fn of_lfs_push(access: Access, push: &LfsPush) -> Result<Self> {
        let repository = access.upstream.repository_at(&push.url);
        let repository =
            repository.filter(|path| access.upstream.direct.is_some() || is_a_repository_name(path));
        let repository = repository.ok_or_else(|| Code::Invalid.because("url: it names no repository"))?;
        let holding = access.new_holding()?;
        let work =
            Work::Push(ReceivedPush::of_lfs_objects(&access, &holding, repository, push.since.into())?);
        Ok(Self { access, work, holding })
    }
}
