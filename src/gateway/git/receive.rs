//! Receives a push into the mirror. Nothing goes on to the forge from here.

use std::fs::File;
use std::io::Seek;
use std::time::Duration;

use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use tokio::io::AsyncWriteExt;

use super::mirror::Mirror;
use super::protocol::{Commands, Report, advertisement};
use super::send::{Delivery, blocking};
use crate::authority::gateway::Call;
use crate::authority::gateway::upstream::PATIENCE;
use crate::error::{Code, Context, Result};
use crate::text::one_line;
use crate::wire::STAGE;

/// Git reads no answer until it has sent everything, so a push past the limit is read on for this long.
const DRAIN: Duration = Duration::from_secs(5);

fn reply(kind: &str, body: Vec<u8>) -> Response {
    (
        [
            (header::CONTENT_TYPE, format!("application/x-git-receive-pack-{kind}")),
            (header::CACHE_CONTROL, "no-cache".into()),
        ],
        body,
    )
        .into_response()
}

pub async fn advertise(call: Call, repository: String) -> Result<Response> {
    let mirror = call.authority.mirrors.of(&call.forge, &repository);
    let refs = blocking(move || mirror.sync(true).and_then(|_| mirror.advertise())).await?;
    Ok(reply("advertisement", advertisement(&refs)))
}

pub async fn receive(call: Call, repository: String, body: Body) -> Result<Response> {
    let limit = call.authority.config()?.settings.max_push_mib;
    let (mut request, is_whole) = spool(call.authority.mirrors.spool()?, body, limit << 20).await?;
    let commands = Commands::read(&mut request)?;
    // Before a large push, git tries an empty one.
    if commands.refs.is_empty() {
        return Ok(reply("result", Vec::new()));
    }
    // A task of its own, so that a push that has been decided is finished even if the agent hangs up.
    let answered = tokio::spawn(async move {
        let judged = match is_whole {
            true => {
                judge(&call, call.authority.mirrors.of(&call.forge, &repository), &commands, request).await
            }
            false => {
                Err(Code::Limit.because(format_args!("the push is past the gateway's limit of {limit} MiB")))
            }
        };
        let refusal = |why: crate::error::Error| {
            commands.refuse_all(format!("ceiling: {}\n", one_line(&why.message)), "nothing was sent")
        };
        commands.answer(&judged.unwrap_or_else(refusal))
    });
    Ok(reply("result", answered.await.context("the push failed")?))
}

/// The body in a file, and whether all of it is within the limit.
async fn spool(file: File, body: Body, limit: u64) -> Result<(File, bool)> {
    let (mut file, mut chunks, mut length) = (tokio::fs::File::from_std(file), body.into_data_stream(), 0);
    while length <= limit
        && let Some(chunk) =
            tokio::time::timeout(PATIENCE, chunks.next()).await.or_code(Code::Invalid, "the push stalled")?
    {
        let chunk = chunk.or_code(Code::Invalid, "the push was cut short")?;
        length += chunk.len() as u64;
        file.write_all(&chunk).await.or_code(Code::Unavailable, "can't store the push")?;
    }
    if length > limit {
        let _ = tokio::time::timeout(DRAIN, async { while let Some(Ok(_)) = chunks.next().await {} }).await;
    }
    file.flush().await.or_code(Code::Unavailable, "can't store the push")?;
    let mut file = file.into_std().await;
    file.rewind().or_code(Code::Unavailable, "can't store the push")?;
    Ok((file, length <= limit))
}

async fn judge(call: &Call, mirror: Mirror, commands: &Commands, pack: File) -> Result<Report> {
    let authority = &call.authority;
    let until = (authority.clock)() + authority.config()?.settings.expire_after;
    let sent: Vec<String> = commands.refs.iter().filter_map(|command| command.new.clone()).collect();
    let into = mirror.clone();
    blocking(move || {
        into.sync(false)?;
        if !sent.is_empty() {
            into.take_in(pack)?;
        }
        if !into.has_whole(&sent) {
            return Err(Code::Invalid.because("the push lacks objects that its commits need"));
        }
        into.keep(&sent, until)
    })
    .await?;
    if commands.refs.iter().all(|command| command.name.starts_with(STAGE)) {
        return Ok(Report::default());
    }
    Delivery { authority, agent: &call.agent, mirror }.deliver(commands).await
}
