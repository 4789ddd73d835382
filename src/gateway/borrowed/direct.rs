//! A repository that git reaches with no HTTP: over the person's ssh, or by a path on this machine.

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde::Deserialize;

use super::ssh_config::{self, web_name};
use crate::config::create_private_dir;
use crate::deadline::run_within;
use crate::endpoint::SshUrl;
use crate::error::{Code, Context, Result};
use crate::repo::Git;
use crate::seal::Person;
use crate::seal::git::PersonsGit;
use crate::secret::sha256;
use crate::text::quoted;
use crate::wire::{Credential, Reach};

const PATIENCE: Duration = Duration::from_secs(30);
/// Nothing prompts, nothing is forwarded, and nothing runs but git's own command.
#[rustfmt::skip]
const OPTIONS: [&str; 10] = [
    "BatchMode=yes", "ForwardAgent=no", "ForwardX11=no", "ClearAllForwardings=yes", "Tunnel=no",
    "GSSAPIDelegateCredentials=no", "PermitLocalCommand=no", "RemoteCommand=none", "RequestTTY=no", "ConnectTimeout=15",
];
/// ssh adds 17 characters to the name while it makes the socket.
const LONGEST_CONTROL_PATH: usize = 90;

pub struct Direct {
    /// What a person sees, and what names the repository: with the host's real name.
    pub url: String,
    /// What git is given.
    pub remote: String,
    pub credential: Credential,
    /// The person's, for their ssh or for the repository's own hooks.
    variables: Vec<(OsString, OsString)>,
    /// A line for a shell, to which ssh's arguments are added.
    ssh: Option<String>,
    /// Says which repositories of other users' the person's git trusts.
    safe_directories: Option<std::path::PathBuf>,
}

/// Where a forge serves LFS for a repository that is reached over SSH.
#[derive(Deserialize)]
pub struct LfsEndpoint {
    pub href: String,
    #[serde(default)]
    pub header: HashMap<String, String>,
}

impl Direct {
    /// `None` if the gateway doesn't serve `url`.
    pub(super) fn find(person: &Person, git: &PersonsGit, reach: &Reach, url: &str) -> Result<Option<Self>> {
        let is_gits_own = |name: &OsString| name.as_encoded_bytes().starts_with(b"GIT_");
        let mut direct = Self {
            url: url.into(),
            remote: url.into(),
            credential: Credential { source: "the person's own files".into(), account: person.name() },
            variables: person.trusted_variables().filter(|(name, _)| !is_gits_own(name)).collect(),
            ssh: None,
            safe_directories: None,
        };
        match SshUrl::of(url) {
            Some(ssh) if reach.serves_ssh(&ssh) => direct.go_by_ssh(person, git, &ssh)?,
            None if reach.paths.iter().any(|path| path == url) => direct.trust_as_the_person(person, git)?,
            _ => return Ok(None),
        }
        Ok(Some(direct))
    }

    fn trust_as_the_person(&mut self, person: &Person, git: &PersonsGit) -> Result<()> {
        let safe: Vec<_> =
            git.config.list("safe.directory").into_iter().map(|dir| ("directory", dir)).collect();
        if !safe.is_empty() {
            let file = person.ceiling.private().join("safe-directories");
            crate::files::replace(&file, crate::repo::config_section("safe", None, &safe).as_bytes(), 0o600)?;
            self.safe_directories = Some(file);
        }
        Ok(())
    }

    fn go_by_ssh(&mut self, person: &Person, git: &PersonsGit, ssh: &SshUrl) -> Result<()> {
        ssh_config::check(person)?;
        let variable =
            |name| person.environment.text(name).filter(|value| !person.written.is_named_in(value));
        let theirs = variable("GIT_SSH_COMMAND").or(git.config.get("core.sshcommand")).map(String::from);
        let theirs = match theirs {
            Some(line) => line,
            None => quoted(&[person.program(variable("GIT_SSH").unwrap_or("ssh"))?.to_string_lossy()]),
        };

        // A push takes several of git's commands, which then share one connection.
        let dir = person.ceiling.private().join("ssh");
        create_private_dir(&dir)?;
        let connection =
            sha256(format!("{theirs} {:?} {:?}", ssh.host(), person.environment.get("SSH_AUTH_SOCK")));
        let path = dir.join(connection.get(..12).unwrap_or_default()).display().to_string();
        let can_share = path.len() <= LONGEST_CONTROL_PATH && quoted(&[&path]) == path && !path.contains('%');
        let sharing = format!("ControlPath={}", if can_share { &path } else { "none" });
        let options = OPTIONS.into_iter().chain(["ControlMaster=auto", "ControlPersist=20", &sharing]);
        self.ssh = Some(options.fold(theirs, |line, option| format!("{line} -o {option}")));

        // A wrapper may not know `-G`, and then the name stands.
        let settings =
            run_within(self.ssh_command(ssh, &["-G"]).stdin(Stdio::null()), PATIENCE).context("ssh")?.stdout;
        let settings = String::from_utf8_lossy(&settings);
        let setting = |name: &str| settings.lines().find_map(|line| line.strip_prefix(name));
        let name = web_name(setting("hostname ").unwrap_or(ssh.name));
        self.url = SshUrl { name, ..*ssh }.to_string();
        let account = format!("{}@{name}", setting("user ").or(ssh.user).unwrap_or_default());
        self.credential = Credential { source: format!("ssh, for {}", ssh.name), account };
        Ok(())
    }

    fn ssh_command(&self, ssh: &SshUrl, options: &[&str]) -> Command {
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", &format!("{} \"$@\"", self.ssh.as_deref().unwrap_or("false")), "ssh"])
            .args(options);
        command.args(ssh.port.iter().flat_map(|port| ["-p".into(), port.to_string()]));
        command.arg(ssh.user.map_or(ssh.name.into(), |user| format!("{user}@{}", ssh.name)));
        command.env_clear().envs(self.variables.iter().cloned()).current_dir("/");
        command
    }

    fn service(&self, options: &[&str], name: &str, more: &str) -> Result<Command> {
        let ssh = SshUrl::of(&self.remote)
            .ok_or_else(|| Code::Invalid.because("this repository is not reached over SSH"))?;
        let mut command = self.ssh_command(&ssh, options);
        command.arg(format!("{name} '{}'{more}", ssh.path));
        Ok(command)
    }

    /// Whatever it is sent, it changes nothing.
    pub fn upload_pack(&self, is_version_2: bool) -> Result<Command> {
        let mut command = self.service(&["-o", "SendEnv=GIT_PROTOCOL"], "git-upload-pack", "")?;
        command.envs(is_version_2.then_some(("GIT_PROTOCOL", "version=2"))).process_group(0);
        Ok(command)
    }

    /// `operation` is `download` or `upload`.
    pub fn lfs_endpoint(&self, operation: &str) -> Result<LfsEndpoint> {
        let mut command = self.service(&[], "git-lfs-authenticate", &format!(" {operation}"))?;
        let answer = run_within(command.stdin(Stdio::null()), PATIENCE).context("ssh")?;
        serde_json::from_slice(&answer.stdout).map_err(|_| complaint(&answer.stderr))
    }

    pub fn for_git(&self, mut git: Git) -> Git {
        git.vars.extend(self.variables.iter().map(|(name, value)| (name.clone(), Some(value.clone()))));
        git.vars
            .extend(self.safe_directories.iter().map(|file| ("GIT_CONFIG_GLOBAL".into(), Some(file.into()))));
        match &self.ssh {
            Some(ssh) => git
                .with_var("GIT_ALLOW_PROTOCOL", "ssh")
                .with_var("GIT_SSH_COMMAND", ssh)
                .with_var("GIT_SSH_VARIANT", "ssh"),
            None => git.with_var("GIT_ALLOW_PROTOCOL", "file"),
        }
    }

    /// Whether git's complaint says that the host is away, and not that it refused.
    pub fn is_away(complaint: &str) -> bool {
        complaint.contains("ssh: connect to host") || complaint.contains("Could not resolve hostname")
    }

    /// What ssh said, and what to do if it would have prompted.
    pub fn explained(said: &str) -> String {
        let would_prompt =
            ["Permission denied (", "Host key verification failed"].iter().any(|sign| said.contains(sign));
        let advice = " Nobody can answer a prompt of ssh's here: a person adds the key with `ssh-add`, or connects once.";
        format!("{}{}", said.trim(), if would_prompt { advice } else { "" })
    }
}

pub fn complaint(stderr: &[u8]) -> crate::error::Error {
    Code::Forbidden.because(Direct::explained(&crate::text::shorten(&String::from_utf8_lossy(stderr), 1000)))
}
