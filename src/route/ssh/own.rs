//! Becomes the ssh that git would have chosen if the stand-in weren't there.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use super::arguments::Arguments;
use super::wrap::PERSONS_COMMAND_VAR;
use crate::classify::git::{Globals, split_globals};
use crate::environment::{Environment, PARAMETERS_VAR, unset};
use crate::error::{Code, Result};
use crate::process::{Launch, Process};
use crate::repo::{Git, GitConfig, repository_at};

enum Ssh {
    ShellCommand(OsString),
    Program(OsString),
}

/// Returns only if it can't be started.
pub fn become_own_ssh(git: Git, args: &[OsString]) -> Result<u8> {
    let (environment, arguments) = (Environment::of_this_process(), Arguments::read(args));
    let config = GitConfig::read(&as_its_caller(git, arguments.as_ref())).unwrap_or_default();
    let command = environment.get(PERSONS_COMMAND_VAR).or(config.get("core.sshcommand").map(OsStr::new));
    let ssh = match command {
        Some(command) => Ssh::ShellCommand(command.into()),
        None => Ssh::Program(environment.get("GIT_SSH").unwrap_or("ssh".as_ref()).into()),
    };
    // Git has written the arguments for the variant that it was told of, or else for OpenSSH.
    let variant = environment.text("GIT_SSH_VARIANT").or(config.get("ssh.variant"));
    let args = match arguments {
        Some(arguments) if variant.is_none_or(|variant| variant == "auto") => {
            ssh.respelled(args, arguments)?
        }
        _ => args.to_vec(),
    };
    Ok(ssh.launch(&args).exec())
}

impl Ssh {
    fn launch(&self, args: &[OsString]) -> Launch {
        let launch = match self {
            Self::Program(program) => Launch::new(program, args),
            Self::ShellCommand(command) => {
                let script = [command, OsStr::new("\"$@\"")].join(OsStr::new(" "));
                Launch::new("/bin/sh", &[&["-c".into(), script, command.clone()], args].concat())
            }
        };
        // A wrapper that leads back to the stand-in must not be run again.
        launch.vars([unset(PERSONS_COMMAND_VAR)])
    }

    fn name(&self) -> String {
        let program = match self {
            Self::Program(program) => program.to_string_lossy().into_owned(),
            Self::ShellCommand(command) => {
                let words = shell_words::split(&command.to_string_lossy()).unwrap_or_default();
                words.into_iter().next().unwrap_or_default()
            }
        };
        program.rsplit('/').next().unwrap_or_default().to_lowercase().trim_end_matches(".exe").into()
    }

    /// Git's own test of a program whose name it doesn't know.
    fn takes_openssh_options(&self, args: &[OsString]) -> bool {
        let without_the_command = args.split_last().map_or(args, |(_, before)| before);
        let mut probe = self.launch(&[&["-G".into()], without_the_command].concat());
        let probe = probe.command().stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        probe.status().is_ok_and(|status| status.success())
    }

    /// OpenSSH's arguments, as git would have written them for this program.
    fn respelled(&self, args: &[OsString], arguments: Arguments) -> Result<Vec<OsString>> {
        let name = self.name();
        let mut options = match &*name {
            "ssh" => return Ok(args.to_vec()),
            "plink" => vec![],
            "tortoiseplink" => vec!["-batch".to_owned()],
            _ if self.takes_openssh_options(args) => return Ok(args.to_vec()),
            _ if arguments.port.is_some() => {
                return Err(
                    Code::Invalid.because(format_args!("the ssh command {name} can't be given a port"))
                );
            }
            _ => vec![],
        };
        options.extend(arguments.port.iter().flat_map(|port| ["-P".into(), port.to_string()]));
        options.extend([arguments.destination, arguments.command]);
        Ok(options.into_iter().map(OsString::from).collect())
    }
}

/// A git that sees the config of the git that started this process. That one took its repository and its `-c`
/// options out of the environment, so they are read from its own process.
fn as_its_caller(mut git: Git, arguments: Option<&Arguments>) -> Git {
    let is_git = |process: &Process| process.program().is_some_and(|name| name.starts_with("git"));
    let Some(caller) = Process::ancestors().take(2).find(is_git) else { return git };
    let environment = Environment::of_process(caller.pid).unwrap_or_default();
    let taken_out = ["GIT_DIR", "GIT_CONFIG_COUNT", PARAMETERS_VAR];
    git.vars.extend(taken_out.map(|name| (name.into(), environment.get(name).map(OsString::from))));

    let args = caller.args.get(1..).unwrap_or_default();
    let Globals::Before(count) = split_globals(args) else { return git };
    let (globals, command) = args.split_at(count.min(args.len()));
    let mut globals = globals.iter();
    while let Some(word) = globals.next() {
        // This process is in that directory already.
        if word == "-C" {
            globals.next();
        } else {
            git.globals.push(word.clone());
        }
    }
    if let Some((subcommand, words)) = command.split_first()
        && subcommand == "clone"
        && let Some(clone) = new_clone(words, arguments)
    {
        git.globals.extend(["--git-dir".into(), clone.into()]);
    }
    git
}

/// The repository that `git clone` has just made: one that it was given, or one that is named after the remote.
fn new_clone(words: &[OsString], arguments: Option<&Arguments>) -> Option<PathBuf> {
    let remote_path = arguments.and_then(|arguments| shell_words::split(&arguments.command).ok()?.pop());
    let remote_path = remote_path.unwrap_or_default();
    let name =
        remote_path.trim_end_matches('/').trim_end_matches(".git").trim_end_matches('/').rsplit('/').next();
    let candidates = words.iter().rev().map(Path::new).chain(name.map(Path::new));
    let mut repositories = candidates.filter_map(repository_at).map(|(git_dir, _)| git_dir);
    // Another argument may name a repository too, as `--reference` does. Only the new one has no refs yet.
    repositories.find(|git_dir| !git_dir.join("logs").exists() && !git_dir.join("packed-refs").exists())
}
