//! A fetch over SSH. Git holds one conversation with `git-upload-pack`, which is passed on as it is.

use std::process::Stdio;

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::sync::Semaphore;

use crate::error::{Code, Context, Result};
use crate::gateway::borrowed::complaint;
use crate::gateway::upstream::{PATIENCE, Upstream};

/// Each is a process of the person's.
static AT_ONCE: Semaphore = Semaphore::const_new(64);
const BUFFER: usize = 256 << 10;

/// Switches protocols once the far end has spoken, so that ssh's complaint can be the answer instead.
pub async fn tunnel(upstream: &Upstream, is_version_2: bool, near: OnUpgrade) -> Result<Response> {
    let direct =
        upstream.direct.as_ref().ok_or_else(|| Code::Invalid.because("this repository is on the web"))?;
    let seat = AT_ONCE.try_acquire().or_code(Code::Limit, "too many fetches at once")?;
    let mut command = tokio::process::Command::from(direct.upload_pack(is_version_2)?);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let mut ssh = command.spawn().context("can't run ssh")?;
    let (Some(mut to_far), Some(from_far), Some(mut said)) =
        (ssh.stdin.take(), ssh.stdout.take(), ssh.stderr.take())
    else {
        return Err(Code::Failed.because("can't run ssh"));
    };
    let mut from_far = BufReader::with_capacity(BUFFER, from_far);
    let first = tokio::time::timeout(PATIENCE, from_far.fill_buf())
        .await
        .or_code(Code::Unavailable, "ssh gave no answer")?;
    if first.context("ssh")?.is_empty() {
        let mut stderr = Vec::new();
        let _ = tokio::time::timeout(PATIENCE, (&mut said).take(4096).read_to_end(&mut stderr)).await;
        return Err(complaint(&stderr));
    }

    tokio::spawn(async move {
        let Ok(near) = near.await else { return };
        let (mut from_near, mut to_near) = tokio::io::split(TokioIo::new(near));
        let mut nowhere = tokio::io::sink();
        let besides = async {
            let sent = async move { tokio::io::copy(&mut from_near, &mut to_far).await };
            let _ = tokio::join!(sent, tokio::io::copy(&mut said, &mut nowhere));
            std::future::pending::<()>().await;
        };
        tokio::select! {
            _ = tokio::io::copy_buf(&mut from_far, &mut to_near) => {}
            () = besides => {}
        }
        drop((ssh, seat));
    });
    Ok((StatusCode::SWITCHING_PROTOCOLS, [(header::CONNECTION, "upgrade"), (header::UPGRADE, "git")])
        .into_response())
}
