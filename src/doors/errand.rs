//! Hands the trusted side what can't be done in a seal, and gives the agent the result as if it had run here.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io::Read;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::process::ExitStatus;
use std::time::Duration;

use super::sealed::Sealed;
use super::{Gated, Guard, Scene, gate, tagged};
use crate::binding::{self, feeds_stdin};
use crate::classify::Reading;
use crate::classify::shell::Found;
use crate::error::{Code, Context, Result};
use crate::policy::{ActionType, Effect};
use crate::process::Launch;
use crate::route::Routes;
use crate::seal::needs_a_login;
use crate::seal::rules::{RULES, is_handed_over};
use crate::wire::{Errand, Errands, OutsideCommand, ProposedAction};

const MOST_INPUT: u64 = 1 << 20;
/// A harness may leave standard input open, and never write to it.
const INPUT_STARTS_WITHIN: Duration = Duration::from_millis(200);

fn sealed(guard: &Guard) -> Option<&Sealed> {
    guard.sealed().filter(|sealed| sealed.takes_errands)
}

/// Whether a command needs what the seal hides. The trusted side has the last word.
pub fn is_wanted(guard: &Guard, argv: &[String], reading: &Reading) -> bool {
    let is_hidden = |sealed: &Sealed| argv.first().is_some_and(|name| sealed.hidden_tools.contains(name));
    let acts = || !reading.effects.is_empty() || needs_a_login(argv);
    let always = reading.has(ActionType::Sudo) || reading.has(ActionType::Deploy);
    guard.manifest.is_sealed
        && (always || acts())
        && sealed(guard).is_some_and(|sealed| always || is_hidden(sealed))
}

/// `None` if the command is to run here after all.
pub fn run(
    scene: &Scene,
    argv: &[OsString],
    reading: &Reading,
    is_any_command: bool,
    patience: Duration,
) -> Gated<Option<ExitStatus>> {
    let Some(sealed) = sealed(scene.guard) else { return Ok(None) };
    let argv: Option<Vec<String>> = argv.iter().map(|arg| arg.to_str().map(String::from)).collect();
    let argv = argv.ok_or_else(|| {
        Code::Invalid.because("a command that runs outside the seal takes only UTF-8 arguments")
    })?;
    let input = input(scene, &argv, reading, is_any_command)?;
    let command = OutsideCommand { input, is_any_command, ..described(scene, sealed, argv, reading)? };
    let mut effects = reading.worded_effects();
    effects.push(Effect::ordinary(reading.words.clone()));
    let asking = || submit(scene.guard, vec![Errand::Command(command.clone())], false, &effects);
    Ok(gate::patiently(scene.guard, patience, asking)?.map(|ran| tagged::replay(&ran)))
}

/// For a plain `git remote add` or `set-url` in the workspace. `None` for anything else.
pub fn set_remote(
    scene: &Scene,
    common_dir: &Path,
    words: &[String],
    git: Launch,
) -> Gated<Option<ExitStatus>> {
    let is_the_workspaces = sealed(scene.guard).is_some_and(|sealed| sealed.common_dir == [common_dir]);
    let [_, remote, verb, name, url] = words else { return Ok(None) };
    if !is_the_workspaces || remote != "remote" {
        return Ok(None);
    }
    // Git itself says best that a remote exists already, or doesn't.
    let present = scene.config(&[]).get(&format!("remote.{name}.url")).map(String::from);
    if present.as_ref().is_some_and(|present| verb == "add" && present != url)
        || present.is_none() && verb != "add"
    {
        return Ok(None);
    }
    let errand = Errand::Remote { name: name.clone(), url: url.clone() };
    let asking = || submit(scene.guard, vec![errand.clone()], false, &[Effect::ordinary(words.into())]);
    Ok(gate::patiently(scene.guard, gate::patience()?, asking)?.map(|ran| match ran.decided_by {
        Some(_) => tagged::replay(&ran),
        // What a mode has released holds in the seal alone.
        None => git.run(),
    }))
}

/// Has a person answer once for these steps of a line, before it starts. Returns false if they aren't for outside.
pub fn ask_ahead(scene: &Scene, commands: &[Found], steps: &BTreeSet<usize>) -> Gated<bool> {
    let Some(sealed) = sealed(scene.guard) else { return Ok(false) };
    let outermost = steps.iter().filter_map(|&position| commands.get(position));
    let outermost = outermost.filter(|found| !found.outer.is_some_and(|outer| steps.contains(&outer)));
    let (mut errands, mut effects) = (Vec::new(), Vec::new());
    for found in outermost {
        let argv = [std::slice::from_ref(&found.name), &found.args].concat();
        errands.push(Errand::Command(described(&scene.at(&found.place), sealed, argv, &found.reading)?));
        effects.extend(found.reading.worded_effects());
    }
    if errands.len() > 1 {
        submit(scene.guard, errands, true, &effects)?;
    }
    Ok(true)
}

fn submit(
    guard: &Guard,
    errands: Vec<Errand>,
    ahead: bool,
    effects: &[Effect],
) -> Gated<Option<ProposedAction>> {
    let routes = Routes::of_this_process();
    let call = routes
        .as_ref()
        .map(|routes| tagged::Tagged::new(guard, routes))
        .transpose()?
        .map(|tagged| tagged.tag.id);
    let asked =
        Errands { errands, ahead, restrictions: gate::matching(guard.restrictions()?, effects), call };
    tagged::heed(guard.client()?.carrying_out().post("/api/agent/errands", &asked)?)
}

/// A command that is about no directory runs in the workspace, if this one isn't there outside.
fn described(scene: &Scene, sealed: &Sealed, argv: Vec<String>, reading: &Reading) -> Result<OutsideCommand> {
    let (sight, here, home) = (&sealed.sight, scene.directory(), std::env::home_dir().unwrap_or_default());
    let is_own = |path: &Path| {
        let is_a_tools = path.strip_prefix(&home).is_ok_and(|rest| rest.to_string_lossy().starts_with('.'));
        !sight.is_shared(path) && (path.starts_with(&home) && !is_a_tools || path.starts_with(&here))
    };
    let named = argv.iter().skip(1).flat_map(|arg| binding::paths_in(arg));
    let own_file = named
        .filter_map(|name| here.join(name).canonicalize().ok())
        .find(|path| path.is_file() && is_own(path));
    let is_a_deploy = reading.has(ActionType::Deploy);
    if let Some(file) = own_file.filter(|_| !is_a_deploy) {
        return Err(Code::Invalid
            .because(format_args!(
                "{} is in the seal's own files, which a command outside doesn't see",
                file.display()
            ))
            .hint("Put it in the workspace."));
    }
    let cwd = if sight.is_shared(&here) || is_a_deploy { &here } else { &sight.workspace };

    let now =
        std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let mut variables: BTreeMap<String, String> =
        now.chain(scene.vars.iter().map(|(name, value)| (name.clone(), value.clone()))).collect();
    variables.retain(|name, value| {
        sealed.variables.get(name) != Some(value) && value != crate::secret::STAND_IN && is_handed_over(name)
    });
    Ok(OutsideCommand { argv, cwd: cwd.display().to_string(), variables, ..OutsideCommand::default() })
}

/// Only where the command reads it, so that a loop round `sudo` keeps its own input.
fn input(scene: &Scene, argv: &[String], reading: &Reading, is_any_command: bool) -> Result<Vec<u8>> {
    let is_named = reading.inputs.iter().any(|name| name == "-")
        || feeds_stdin(reading)
        || argv.iter().any(|arg| arg == "-");
    let may_read =
        |word: &String| RULES.system.may_read_input.contains(&word.rsplit('/').next().unwrap_or_default());
    let is_passed_on = argv.iter().any(may_read)
        && !argv.iter().any(|arg| arg == "-n" && argv.first().is_some_and(|name| name == "ssh"))
        || reading.setting.container
            && argv.iter().any(|arg| matches!(&**arg, "-i" | "-it" | "-T" | "--interactive"));
    let kind = std::fs::metadata("/proc/self/fd/0").map(|about| about.file_type());
    let is_there = || {
        kind.as_ref().is_ok_and(|kind| kind.is_file() || kind.is_fifo())
            && crate::deadline::ready(&std::io::stdin(), INPUT_STARTS_WITHIN).is_ok()
    };
    let is_read = is_named || (is_passed_on || is_any_command) && is_there();
    let mut input = Vec::new();
    if let Some(file) = is_read.then(|| scene.open("-")).flatten() {
        file.take(MOST_INPUT + 1).read_to_end(&mut input).context("can't read standard input")?;
    }
    if input.len() as u64 > MOST_INPUT {
        return Err(Code::Limit
            .because("a command outside the seal takes at most 1 MiB of input")
            .hint("Name a file in the workspace."));
    }
    Ok(input)
}
