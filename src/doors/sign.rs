//! Stands in for git's signing program in a seal. The trusted side signs with the person's key. A key of the agent's
//! own, and all that is no signing, go to the real program.

use std::ffi::OsString;
use std::io::{Read, Write};
use std::path::Path;
use std::process::Stdio;

use super::real::Real;
use super::{Gated, Guard, gate};
use crate::error::{Context, Result};
use crate::process::{Launch, could_not_start};
use crate::wire::{Errand, Signed, Stop};

/// The directory of a guard that has the stand-ins. It is not on PATH.
pub const DIR: &str = "sign";
/// Each of git's settings, with the program that it names by default.
pub const PROGRAMS: [(&str, &str); 3] =
    [("gpg.program", "gpg"), ("gpg.ssh.program", "ssh-keygen"), ("gpg.x509.program", "gpgsm")];

pub fn stand_in(guard: &Guard, name: &str, args: &[OsString]) -> Gated<u8> {
    let real = Real::first(name);
    let words = crate::text::lossy(args);
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    match (words.as_slice(), args.last()) {
        (["-Y", "sign", "-n", "git", "-f", key, ..], Some(file)) if !has_the_ssh_key(key) => {
            let (signature, _) = signed(guard, std::fs::read(file).context("the text to sign")?)?;
            let mut beside = file.clone();
            beside.push(".sig");
            std::fs::write(beside, signature).context("can't write the signature")?;
        }
        (["--status-fd=2", "-bsau", key], _)
            if !real.as_ref().is_some_and(|real| has_the_key(&real.path, key)) =>
        {
            let mut text = Vec::new();
            std::io::stdin().read_to_end(&mut text).context("the text to sign")?;
            let (signature, status) = signed(guard, text)?;
            write(std::io::stderr(), &status).and_then(|()| write(std::io::stdout(), &signature))?;
        }
        _ => {
            let missing = || could_not_start(name.as_ref(), &std::io::ErrorKind::NotFound.into());
            return Ok(real.map_or_else(missing, |real| real.launch(args).exec()));
        }
    }
    Ok(0)
}

fn write(mut to: impl Write, text: &str) -> Result<()> {
    to.write_all(text.as_bytes()).and_then(|()| to.flush()).context("can't write the signature")
}

fn has_the_ssh_key(file: &str) -> bool {
    let private = crate::route::text_or_nothing(file.trim_end_matches(".pub").as_ref());
    private.contains("PRIVATE KEY")
        || std::env::var_os("SSH_AUTH_SOCK").is_some_and(|socket| Path::new(&socket).starts_with("/tmp"))
}

fn has_the_key(gpg: &Path, key: &str) -> bool {
    let home = std::env::var_os("GNUPGHOME")
        .map_or_else(|| std::env::home_dir().unwrap_or_default().join(".gnupg"), Into::into);
    let mut listing = Launch::new(gpg, &["--list-secret-keys".into(), "--".into(), key.into()]);
    let listing = listing.command().stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    crate::files::entries(&home.join("private-keys-v1.d")).next().is_some()
        && listing.status().is_ok_and(|status| status.success())
}

fn signed(guard: &Guard, text: Vec<u8>) -> Gated<(String, String)> {
    let errand = Errand::Signature(text);
    gate::patiently(guard, gate::patience()?, || {
        match guard.client()?.carrying_out().post("/api/agent/signatures", &errand)? {
            Signed::Signature { stdout, stderr } => Ok((stdout, stderr)),
            Signed::Stopped(action) if action.status == crate::wire::Status::Denied => {
                Err(Stop::Denied(action))
            }
            Signed::Stopped(action) => Err(Stop::Held(action)),
        }
    })
}
