//! The requests of git's smart HTTP protocol. Nothing that writes goes on to the forge from here.

use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};

use super::protocol::{Commands, advertisement};
use super::push::ReceivedPush;
use crate::error::{Code, Context, Error, Result};
use crate::gateway::access::Access;
use crate::gateway::borrowed::Direct;
use crate::gateway::done::Report;
use crate::gateway::holding::{Holding, reader_of};
use crate::gateway::token::Scheme;
use crate::gateway::visit::Visit;
use crate::threads::blocking;

/// Git reads no answer until it has sent everything, so a push that is refused is read on for this long.
const DRAIN: Duration = Duration::from_secs(5);
/// For asking a forge why it gave no refs.
const SECOND_TRY: Duration = Duration::from_secs(5);
const BODY_FILE: &str = "push";

fn reply(kind: &str, body: Vec<u8>) -> Response {
    let kind = format!("application/x-git-receive-pack-{kind}");
    ([(header::CONTENT_TYPE, kind.as_str()), (header::CACHE_CONTROL, "no-cache")], body).into_response()
}

pub fn result(commands: &Commands, report: &Report) -> Response {
    reply("result", commands.answer(report))
}

/// Git prints a refusal's text as `remote: …`, but for a 401 it would ask for a password.
pub fn refusal(why: &Error) -> Response {
    let status = if why.code == Code::Unauthorized { StatusCode::FORBIDDEN } else { why.code.http_status() };
    (status, format!("ceiling: {}\n", crate::text::one_line(&why.message))).into_response()
}

pub async fn fetch(visit: &Visit, body: Body) -> Result<Response> {
    if visit.access.upstream.direct.is_some() {
        // git-lfs takes this to mean that the server has no locks.
        return Err(Code::NotFound.because("over SSH, the gateway carries no LFS locks"));
    }
    let body = if visit.method == Method::GET { Body::empty() } else { body };
    let reply = visit.read(Some(Scheme::Git), body).await?;
    if reply.status() == StatusCode::UNAUTHORIZED {
        return Err(visit.access.upstream.refusal());
    }
    let kind = reply.headers().get(header::CONTENT_TYPE);
    let is_a_pack = kind.is_some_and(|kind| kind == "application/x-git-upload-pack-result");
    Ok(visit.stream(reply, is_a_pack))
}

/// With the forge away, the refs are those that it last had, so that a push can still be held.
pub async fn advertise(visit: &Visit, repository: &str) -> Result<Response> {
    let (mirror, upstream) = (visit.access.mirror(repository), &visit.access.upstream);
    let syncing = mirror.clone();
    if let Err(why) = blocking(move || syncing.sync(true)).await {
        if upstream.direct.is_none() {
            let request = upstream.request(Method::GET, visit.url.clone(), Scheme::Git)?;
            match upstream.send(request, SECOND_TRY).await {
                // The repository was renamed. Git follows, and pushes to its new name.
                Ok(reply) if upstream.moved_to(&reply).is_some() => return Ok(visit.stream(reply, false)),
                Ok(reply) if reply.status() == StatusCode::UNAUTHORIZED => return Err(upstream.refusal()),
                Ok(reply) if !reply.status().is_server_error() => return Err(why),
                _ => {}
            }
        } else if !Direct::is_away(&why.message) {
            return Err(why);
        }
        let mirror = mirror.clone();
        blocking(move || mirror.last_known()).await?;
    }
    // What is public can be read with no credential, so git's own first question has to be put.
    if upstream.direct.is_none() && upstream.lacks_a_credential() {
        let request = upstream.request(Method::GET, visit.url.clone(), Scheme::Git)?;
        if upstream
            .send(request, SECOND_TRY)
            .await
            .is_ok_and(|reply| reply.status() == StatusCode::UNAUTHORIZED)
        {
            return Err(upstream.refusal());
        }
    }
    Ok(reply("advertisement", advertisement(&blocking(move || mirror.advertise()).await?)))
}

/// The outer error is for a request that can't be read. The inner one is told to git for each ref.
pub async fn receive(
    access: &Access,
    holding: &Arc<Holding>,
    repository: String,
    body: Body,
) -> Result<(Commands, Result<ReceivedPush>)> {
    let limit = access.config.settings.max_push_mib;
    let mut bytes = reader_of(body);
    let spooled = match holding.spool(BODY_FILE, &mut bytes, limit << 20).await {
        Ok(spooled) if spooled.size > limit << 20 => {
            Err(Code::Limit.because(format_args!("the push is past the gateway's limit of {limit} MiB")))
        }
        spooled => spooled,
    };
    if spooled.is_err() {
        let _ = tokio::time::timeout(DRAIN, tokio::io::copy_buf(&mut bytes, &mut tokio::io::sink())).await;
    }
    let mut request = match (File::open(holding.path(BODY_FILE)), &spooled) {
        (Err(_), Err(why)) => return Err(why.clone()),
        (opened, _) => opened.context("can't read the push")?,
    };
    std::fs::remove_file(holding.path(BODY_FILE)).context("can't store the push")?;
    let commands = Commands::read(&mut request)?;
    let push = match spooled {
        Ok(_) => {
            let (refs, options) = (commands.refs.clone(), commands.options.clone());
            ReceivedPush::take_in(access, holding, repository, refs, options, request).await
        }
        Err(why) => Err(why),
    };
    Ok((commands, push))
}
