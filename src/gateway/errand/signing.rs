//! Signs a commit or a tag with the person's configured key, and nothing else.

use std::process::Stdio;
use std::time::Duration;

use crate::deadline::run_within;
use crate::error::{Code, Context, Result};
use crate::repo::GitConfig;
use crate::seal::Person;
use crate::seal::git::PersonsGit;
use crate::text::is_an_object_id;
use crate::wire::Site;

/// A key may want a touch, or its agent a passphrase.
const PATIENCE: Duration = Duration::from_secs(60);

/// A text that git would take for a commit or a tag, in the person's own name.
pub struct Signable {
    text: Vec<u8>,
    /// Each header but for the time, and the message.
    pub headers: Vec<(String, String)>,
    pub message: String,
    pub is_a_tag: bool,
    person: Person,
    settings: GitConfig,
}

fn refused(why: impl std::fmt::Display) -> crate::error::Error {
    Code::Forbidden.because(format_args!("this is not signed: {why}"))
}

impl Signable {
    pub fn read(text: &[u8], person: Person, site: &Site) -> Result<Self> {
        let whole = String::from_utf8_lossy(text);
        let (head, message) = whole
            .split_once("\n\n")
            .filter(|_| !text.contains(&0))
            .ok_or_else(|| refused("it is no commit or tag"))?;
        // A line that starts with a space goes on with the header above it, as in a `mergetag`.
        let headers: Vec<(&str, &str)> = head
            .split('\n')
            .filter_map(|line| line.split_once(' '))
            .filter(|(name, _)| !name.is_empty())
            .collect();
        let names: Vec<&str> =
            headers.iter().map(|(name, _)| *name).filter(|name| *name != "parent").collect();
        let (is_a_tag, signer) = match names.as_slice() {
            ["tree", "author", "committer", rest @ ..]
                if rest.iter().all(|name| matches!(*name, "encoding" | "mergetag")) =>
            {
                (false, "committer")
            }
            ["object", "type", "tag", "tagger"] => (true, "tagger"),
            _ => return Err(refused("it is no commit or tag")),
        };
        let first = head.split('\n').next().and_then(|line| line.split_once(' ')).unwrap_or_default();
        if !matches!(first, ("tree" | "object", id) if id.len() >= 40 && is_an_object_id(id)) {
            return Err(refused("it is no commit or tag"));
        }

        let git = PersonsGit::read(&person, site)?;
        if !git.signs() {
            return Err(refused("the person's git config has no `user.signingKey`"));
        }
        let settings = git.config;
        let without_the_time = |value: &str| value.split_inclusive('>').next().unwrap_or_default().to_owned();
        let headers: Vec<_> =
            headers.into_iter().map(|(name, value)| (name.to_owned(), without_the_time(value))).collect();
        let identity = identity(&person, &settings);
        if !headers.contains(&(signer.into(), identity.clone())) {
            return Err(refused(format_args!(
                "its {signer} is not {identity}; `--no-gpg-sign` does without"
            )));
        }
        Ok(Self { text: text.into(), headers, message: message.into(), is_a_tag, person, settings })
    }

    pub fn header(&self, wanted: &str) -> &str {
        self.headers.iter().find(|(name, _)| name == wanted).map_or("", |(_, value)| value)
    }

    /// The signature, and the program's status lines, which git reads.
    pub fn sign(&self) -> Result<(String, String)> {
        let (person, settings) = (&self.person, &self.settings);
        let key = settings.get("user.signingkey").map_or_else(|| identity(person, settings), String::from);
        let format = settings.get("gpg.format").unwrap_or("openpgp");
        let configured = settings.get(&format!("gpg.{format}.program"));
        let scratch = tempfile::tempdir_in(person.ceiling.private()).context("can't sign")?;
        let text = scratch.path().join("text");
        std::fs::write(&text, &self.text).context("can't sign")?;

        let mut command = match format {
            "ssh" => person.command(configured.unwrap_or("ssh-keygen"))?,
            "x509" => person.command(configured.unwrap_or("gpgsm"))?,
            _ => person.command(configured.or(settings.get("gpg.program")).unwrap_or("gpg"))?,
        };
        if format == "ssh" {
            command.args(["-Y", "sign", "-n", "git", "-f"]).stdin(Stdio::null());
            match key.strip_prefix("key::").or(key.starts_with("ssh-").then_some(&key)) {
                Some(literal) => {
                    std::fs::write(scratch.path().join("key"), literal).context("can't sign")?;
                    command.arg(scratch.path().join("key")).arg("-U")
                }
                None => command.arg(person.in_home(key.as_ref())),
            };
            command.arg(&text).env("SSH_ASKPASS_REQUIRE", "never");
        } else {
            command
                .args(["--status-fd=2", "-bsau", &key])
                .stdin(std::fs::File::open(&text).context("can't sign")?);
            // The agent's program has that terminal.
            command.env_remove("GPG_TTY");
        }
        let ended = run_within(&mut command, PATIENCE).context("can't sign")?;
        let said = String::from_utf8_lossy(&ended.stderr).into_owned();
        if !ended.status.success() {
            let cause = said.lines().rfind(|line| !line.starts_with("[GNUPG:]")).unwrap_or_default();
            return Err(Code::Failed
                .because(format_args!("can't sign: {cause}"))
                .hint("Nobody can answer a prompt here, so a person unlocks the key first."));
        }
        let signature = std::fs::read(scratch.path().join("text.sig")).unwrap_or(ended.stdout);
        Ok((String::from_utf8_lossy(&signature).into_owned(), said))
    }
}

fn identity(person: &Person, settings: &GitConfig) -> String {
    let part = |variable: &str, name: &str| {
        let of_settings =
            || settings.get(&format!("committer.{name}")).or(settings.get(&format!("user.{name}")));
        // Git drops these from both ends.
        person
            .environment
            .text(variable)
            .or_else(of_settings)
            .unwrap_or_default()
            .trim_matches([' ', ',', ':', ';', '"', '\''])
            .to_owned()
    };
    format!("{} <{}>", part("GIT_COMMITTER_NAME", "name"), part("GIT_COMMITTER_EMAIL", "email"))
}
