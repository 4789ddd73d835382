//! Hands gh and glab commands to the gateway, with copies of what they read, for it to run.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{Read, Seek};
use std::path::Path;

use super::served::Served;
use crate::binding;
use crate::classify::forge::{Call, NestedPush};
use crate::doors::{Gated, Scene, gate, tagged, tracking};
use crate::error::{Code, Context, Result};
use crate::policy::{Effect, PushRequest};
use crate::process::Launch;
use crate::repo::Destination;
use crate::route::Routes;
use crate::wire::{CallTag, ForgeCommand, Input, ProposedAction, PushFirst, Submission};

/// A command with the bytes that go along.
pub struct Packed {
    command: ForgeCommand,
    effects: Vec<Effect>,
    bytes: Vec<std::io::Take<File>>,
}

impl Packed {
    /// `None` if something that the command reads can't be copied: a terminal, or too large a file.
    pub fn new(scene: &Scene, served: &Served, call: &Call) -> Option<Self> {
        let mut packed = Self {
            command: served.command.clone(),
            effects: call.reading.worded_effects(),
            bytes: Vec::new(),
        };
        let named = served.command.argv.iter().skip(2).flat_map(|arg| binding::paths_in(arg));
        let mut names: BTreeSet<String> = named.flat_map(|name| files_named(scene, name)).collect();
        names.extend(call.reading.inputs.iter().cloned());
        for name in names {
            let size = packed.add(scene.open(&name)?).ok()?;
            if size > scene.guard.settings().ok()?.max_push_mib << 20 {
                return None;
            }
            packed.command.inputs.push(Input { name, size });
        }
        Some(packed)
    }

    pub fn host(&self) -> &str {
        &self.command.host
    }

    fn add(&mut self, mut file: File) -> std::io::Result<u64> {
        let size = file.rewind().and_then(|()| file.metadata())?.len();
        self.bytes.push(file.take(size));
        Ok(size)
    }

    /// Adds the commits at `source`, for the gateway to push before the command runs.
    pub fn push_first(&mut self, scene: &Scene, push: &Outgoing) -> Result<()> {
        let git = scene.git(&[]);
        // A dry run starts the repository's own hook, and so uploads LFS objects, which wait for the push.
        let refspec = format!("{}:refs/heads/{}", push.source, push.branch);
        let dry_run = ["push", "--quiet", "--dry-run", "--", &push.remote, &refspec].map(Into::into);
        if !Launch::new(scene.guard.shim_path("git"), &dry_run).run().success() {
            return Err(Code::Failed.because(format_args!("git would not push {}", push.branch)));
        }

        let head =
            git.object_id(&push.source).ok_or_else(|| Code::Failed.because("there is no commit to push"))?;
        let known = git.text(&[
            "for-each-ref",
            "--format=^%(objectname)",
            &format!("refs/remotes/{}/", push.remote),
        ])?;
        let pack = tempfile::tempfile().context("can't pack the commits")?;
        let mut packing = git.command(&["pack-objects", "--quiet", "--revs", "--stdout"]);
        packing.stdin(crate::memory_file::holding(format!("{head}\n{known}\n").as_bytes())?);
        let packed = pack.try_clone().and_then(|pack| packing.stdout(pack).status());
        if !packed.context("can't pack the commits")?.success() {
            return Err(Code::Failed.because("git could not pack the commits"));
        }
        let size = self.add(pack).context("can't pack the commits")?;
        self.command.push = Some(PushFirst { branch: push.branch.clone(), head, size });
        Ok(())
    }
}

/// The regular files that a word names. Both tools expand a pattern in a release's assets by themselves.
fn files_named(scene: &Scene, word: &str) -> Vec<String> {
    if binding::descriptor_named(word).is_some() {
        return Vec::new();
    }
    let (dir, pattern) = word.split_at(word.rfind('/').map_or(0, |slash| slash + 1));
    let mut names = vec![word.to_owned()];
    if pattern.contains(['*', '?']) && pattern.len() > 1 || !dir.is_empty() && pattern == "*" {
        let pattern = wildmatch::WildMatch::new(pattern);
        let entries = std::fs::read_dir(scene.path(Path::new(".").join(dir))).into_iter().flatten().flatten();
        let matching = entries
            .filter_map(|entry| entry.file_name().into_string().ok())
            .filter(|name| pattern.matches(name));
        names.extend(matching.map(|name| format!("{dir}{name}")));
    }
    names.retain(|name| scene.path(name).is_file());
    names
}

/// A push that a command starts with.
pub struct Outgoing {
    pub remote: String,
    /// A revision of the checkout's.
    pub source: String,
    pub branch: String,
}

impl Outgoing {
    /// `None` unless it goes to just the repository that the gateway would push to.
    pub fn of(
        scene: &Scene,
        routes: &Routes,
        served: &Served,
        nested: &NestedPush,
        source: &str,
    ) -> Option<Self> {
        let (config, here) = (scene.config(&[]), scene.git(&[]).current_branch());
        let request = PushRequest { remote: nested.remote.clone(), ..PushRequest::default() };
        let [to] = Destination::all(&request, &config, here.as_deref()).try_into().ok()?;
        let path = served.forge.repository_at(&routes.unaliased(&to.url))?.path().to_owned();
        let is_the_source =
            served.command.fork == Some(path) && routes.carries_push(&to.url, &to.remote, &config);
        let branch = nested.branch.clone().or(here)?;
        is_the_source.then(|| Self { remote: to.remote, source: source.into(), branch })
    }

    /// Leaves the checkout as `git push --set-upstream` would have.
    pub fn track(&self, scene: &Scene, sent: &ProposedAction) {
        tracking::catch_up(scene, sent);
        let upstream = format!("--set-upstream-to=refs/remotes/{}/{}", self.remote, self.branch);
        let _ = scene.git(&[]).bytes(&["branch", &upstream, "--", &self.branch]);
    }
}

/// With `ahead` a person answers once for them all, and none runs yet. `None` if the door is to go on by itself.
pub fn submit(
    scene: &Scene,
    all: Vec<Packed>,
    ahead: bool,
    tag: Option<&CallTag>,
) -> Gated<Option<ProposedAction>> {
    let effects: Vec<Effect> = all.iter().flat_map(|packed| packed.effects.clone()).collect();
    let mut submission = Submission {
        commands: Vec::new(),
        ahead,
        restrictions: gate::matching(scene.guard.restrictions()?, &effects),
        call: tag.map(|tag| tag.id.clone()),
    };
    let mut bytes: Box<dyn Read> = Box::new(std::io::empty());
    for packed in all {
        submission.commands.push(packed.command);
        bytes = packed.bytes.into_iter().fold(bytes, |bytes, file| Box::new(bytes.chain(file)));
    }
    tagged::heed(scene.guard.client()?.carrying_out().upload("/api/agent/commands", &submission, bytes)?)
}
