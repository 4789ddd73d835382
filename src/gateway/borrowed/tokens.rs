//! Finds the person's token for a forge, and how their tools get there.

use std::process::{Command, Stdio};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::percent_decode_str;
use url::Url;

use super::sign_ins::{Keeps, sign_ins};
use crate::deadline::run_within;
use crate::error::{Code, Context, Result};
use crate::gateway::network::Network;
use crate::gateway::token::{Scheme, Token};
use crate::repo::Git;
use crate::seal::Person;
use crate::secret::{Secret, sha256};
use crate::wire::{Credential, Forge};

/// A helper that takes longer is waiting for someone to answer it.
const PATIENCE: Duration = Duration::from_secs(10);
/// Names that go with any token, and so say nothing of whose it is.
const NOBODY: [&str; 7] =
    ["", "git", "oauth2", "token", "x-access-token", "x-token-auth", "PersonalAccessToken"];

pub struct Finder<'a> {
    pub person: &'a Person,
    /// With the person's settings.
    pub git: &'a Git,
    pub forge: &'a Forge,
    /// A recorded remote there, or else the forge's own URL. It may name the user, or hold the password.
    pub url: Url,
}

type Found = Result<Option<(Token, Credential)>>;

fn found(source: &str, forge: &Forge, user: Option<&str>, secret: &str) -> Option<(Token, Credential)> {
    let secret = Secret::new(secret);
    let account = match user.filter(|user| !NOBODY.contains(user)) {
        Some(user) => user.to_owned(),
        None => format!("the token with the digest {}", sha256(secret.expose()).get(..8)?),
    };
    let credential = Credential { source: format!("{source}, for {}", forge.host()), account };
    let is_one = !secret.expose().is_empty() && !secret.expose().contains(char::is_control);
    is_one
        .then(|| (Token { user: user.filter(|user| !user.is_empty()).map(String::from), secret }, credential))
}

fn answer_of(mut command: Command, input: &str, who: &str) -> Result<String> {
    let answer = run_within(command.stdin(crate::memory_file::holding(input.as_bytes())?), PATIENCE);
    let answer = answer.map_err(|why| match why.kind() {
        std::io::ErrorKind::TimedOut => {
            Code::Forbidden.because(format_args!("{who} waits for a prompt that nobody can answer"))
        }
        _ => Code::Failed.because(format_args!("can't run {who}: {why}")),
    })?;
    Ok(if answer.status.success() {
        String::from_utf8_lossy(&answer.stdout).into_owned()
    } else {
        String::new()
    })
}

impl Finder<'_> {
    /// Git's own sources come first for git, and the forge's tools for its API. The error says why there is none.
    pub fn token(&self, scheme: Scheme) -> Result<(Token, Credential)> {
        let mut sources: [fn(&Self) -> Found; 2] = [Self::of_git, Self::of_a_sign_in];
        if scheme == Scheme::Api {
            sources.reverse();
        }
        let mut why = Code::Forbidden.because("git would have to ask for a password, and nobody can answer");
        for source in sources {
            match source(self) {
                Ok(Some(found)) => return Ok(found),
                Ok(None) => {}
                Err(failure) => why = failure,
            }
        }
        Err(why)
    }

    fn of_git(&self) -> Found {
        if let Some(found) = self.in_the_url().or_else(|| self.in_a_header()).or_else(|| self.in_netrc()) {
            return Ok(Some(found));
        }
        let mut fill = self.git.command(&["credential", "fill"]);
        fill.stdout(Stdio::null());
        let answer = answer_of(fill, &format!("url={}\n\n", self.url), "git's credential helper")?;
        let field = |name: &str| answer.lines().find_map(|line| line.strip_prefix(name));
        Ok(field("password=")
            .and_then(|password| found("git's credential helper", self.forge, field("username="), password)))
    }

    fn in_the_url(&self) -> Option<(Token, Credential)> {
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy();
        let user = decoded(self.url.username());
        match self.url.password().map(decoded).filter(|password| password != "x-oauth-basic") {
            Some(password) => found("the remote's URL", self.forge, Some(&user), &password),
            None if user.len() >= 20 => found("the remote's URL", self.forge, None, &user),
            None => None,
        }
    }

    fn http_setting(&self, name: &str) -> Option<String> {
        let url = crate::text::without_credentials(self.url.as_str());
        self.git.text(&["config", "--get-urlmatch", &format!("http.{name}"), &url]).ok()
    }

    fn in_a_header(&self) -> Option<(Token, Credential)> {
        let header = self.http_setting("extraheader")?;
        let (_, value) =
            header.split_once(':').filter(|(name, _)| name.eq_ignore_ascii_case("authorization"))?;
        let (scheme, secret) = value.trim().split_once(' ')?;
        if !scheme.eq_ignore_ascii_case("basic") {
            return found("git's http.extraHeader", self.forge, None, secret);
        }
        let pair = String::from_utf8(BASE64_STANDARD.decode(secret).ok()?).ok()?;
        pair.split_once(':')
            .and_then(|(user, password)| found("git's http.extraHeader", self.forge, Some(user), password))
    }

    fn in_netrc(&self) -> Option<(Token, Credential)> {
        let file = Some(self.person.home.join(".netrc")).filter(|file| !self.person.written.taints(file))?;
        let text = crate::route::text_or_nothing(&file);
        let words: Vec<&str> = text.split_whitespace().collect();
        let mut entries = words.split(|&word| word == "machine" || word == "default");
        let entry = entries.find(|entry| entry.first() == Some(&self.forge.host_name()))?;
        let field = |name: &str| entry.windows(2).find(|pair| pair.first() == Some(&name))?.last().copied();
        found("~/.netrc", self.forge, field("login"), field("password")?)
    }

    fn of_a_sign_in(&self) -> Found {
        let (forge, host) = (self.forge, self.forge.host());
        let ask = |tool: &str, args: &[&str]| -> Result<String> {
            let mut command = self.person.command(tool)?;
            command.args(args).env("GH_NO_UPDATE_NOTIFIER", "1").env("GLAB_CHECK_UPDATE", "false");
            command.env("GH_TELEMETRY", "false").env("GLAB_SEND_TELEMETRY", "false");
            answer_of(command, "", tool)
        };
        let is_here =
            |url: &str| Url::parse(url).is_ok_and(|url| url.origin().ascii_serialization() == forge.url);
        for sign_in in sign_ins(self.person).into_iter().filter(|sign_in| is_here(&sign_in.url)) {
            let token = match sign_in.keeps {
                Keeps::Variable(name) => found(
                    &format!("${name}"),
                    forge,
                    None,
                    self.person.environment.text(name).unwrap_or_default(),
                ),
                Keeps::Gh(user) => found(
                    "gh's sign-in",
                    forge,
                    user.as_deref(),
                    &ask("gh", &["auth", "token", "--hostname", host])?,
                ),
                Keeps::Glab(user) => found(
                    "glab's sign-in",
                    forge,
                    user.as_deref(),
                    &ask("glab", &["config", "get", "token", "--host", host])?,
                ),
                Keeps::Tea { user, token } => found("tea's sign-in", forge, user.as_deref(), &token),
            };
            if token.is_some() {
                return Ok(token);
            }
        }
        Ok(None)
    }

    pub fn network(&self) -> Result<Network> {
        let (person, variables) = (self.person, &self.person.environment);
        let of_git = variables
            .path("GIT_SSL_CAINFO")
            .or_else(|| Some(person.in_home(self.http_setting("sslcainfo")?.as_ref())));
        let roots = of_git.or(variables.path("SSL_CERT_FILE")).filter(|file| !person.written.taints(file));
        let uri = self.forge.url.parse().context("the forge's URL")?;
        let proxy = self.http_setting("proxy").or_else(|| crate::route::persons_proxy_for(variables, &uri));
        let is_off = |value: String| matches!(&*value.to_lowercase(), "false" | "no" | "off" | "0");
        let takes_any_certificate = variables.get("GIT_SSL_NO_VERIFY").is_some()
            || self.http_setting("sslverify").is_some_and(is_off);
        Ok(Network { roots, proxy: proxy.filter(|proxy| !proxy.is_empty()), takes_any_certificate })
    }
}
