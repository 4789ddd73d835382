//! Shows a command, and runs exactly that.

use std::fs;
use std::io::Read;
use std::sync::Arc;

use super::checkout::Checkout;
use super::inputs::{self, STANDARD_INPUT, StoredInput};
use super::sealed::{Program, Run};
use crate::approval::Permit;
use crate::classify::forge::Cli;
use crate::classify::forge::scope::Needs;
use crate::error::{Code, Result};
use crate::gateway::access::Access;
use crate::gateway::changed::Changed;
use crate::gateway::done::{Done, Kept};
use crate::gateway::git::PushPlan;
use crate::gateway::holding::Holding;
use crate::gateway::leave::Leave;
use crate::gateway::mirrors::Mirror;
use crate::policy::Effect;
use crate::repo::{self, Range};
use crate::text::{quoted, redact_tokens};
use crate::threads::blocking;
use crate::wire::{ActionId, Evidence, Outcome};

/// How much of each file a person is shown.
const MOST_SHOWN: u64 = 256 << 10;

pub struct CommandPlan {
    pub effects: Vec<Effect>,
    pub changed: Option<Changed>,
    /// Sent before the command runs.
    pub push: Option<PushPlan>,
    /// As the agent typed it.
    pub(super) argv: Vec<String>,
    pub(super) cli: Cli,
    /// What runs, with a merge pinned.
    pub(super) args: Vec<String>,
    pub(super) needs: Needs,
    /// Those that it may write to.
    pub(super) repositories: Vec<String>,
    pub(super) checkout: Checkout,
    pub(super) inputs: Vec<StoredInput>,
}

impl CommandPlan {
    pub fn line(&self) -> String {
        quoted(&self.argv)
    }

    /// The text of its files, and the commits that it pushes, proposes or merges.
    pub async fn evidence(&self, access: &Access, holding: &Arc<Holding>) -> Result<Evidence> {
        let mut evidence = Evidence::default();
        if !self.needs.takes_a_secret {
            self.inputs.iter().for_each(|input| evidence.extend(text_of(input, holding)));
        }
        evidence.extend(match &self.push {
            Some(push) => push.evidence().await?,
            None => self.commits_of_its_pull_request(access).await?,
        });
        Ok(evidence)
    }

    /// The base's tip comes from the repository that would take it. The head's id says what it holds, so its
    /// objects may come from any.
    async fn commits_of_its_pull_request(&self, access: &Access) -> Result<Evidence> {
        let pull_request = self.effects.iter().find_map(|effect| effect.pull_request.clone());
        let (Some(pull_request), Some(repository)) = (pull_request, &self.checkout.repository) else {
            return Ok(Evidence::default());
        };
        let forge = &access.upstream.forge;
        let forks = pull_request.urls.iter().filter_map(|url| forge.repository_at(url));
        let forks = forks.filter(|fork| fork.path() != repository && forge.serves(fork.path()));
        let forks: Vec<Mirror> = forks.map(|fork| access.mirror(fork.path())).collect();
        let mirror = access.mirror(repository);
        blocking(move || {
            let unseen = || Evidence::of_text("The gateway could not fetch the commits, so none is shown.\n");
            let Ok(refs) = mirror.sync(true) else { return Ok(unseen()) };
            let others = forks.iter().filter(|fork| fork.sync(true).is_ok()).map(Mirror::objects);
            let git = mirror.git.with_var(
                "GIT_ALTERNATE_OBJECT_DIRECTORIES",
                std::env::join_paths(others).unwrap_or_default(),
            );
            if git.object_id(&format!("{}^{{commit}}", pull_request.head)).is_none() {
                return Ok(unseen());
            }
            let base = pull_request.base.or(refs.default_branch()).unwrap_or_default();
            let known = Vec::from_iter(refs.tips.get(&format!("refs/heads/{base}")).cloned());
            Ok(repo::evidence(
                &git,
                vec![Range { old: None, new: Some(pull_request.head), drops: false }],
                &known,
            ))
        })
        .await
    }

    pub async fn run(self, access: &Access, holding: &Arc<Holding>, id: &ActionId, permit: Permit) -> Done {
        let mut pushed = String::new();
        if let Some(push) = &self.push {
            let done = push.send(access, holding, &permit).await;
            if done.outcome.exit_status != Some(0) {
                return done;
            }
            pushed = done.kept.streams().1;
        }
        let has_pushed = self.push.is_some();
        let (access, holding, id) = (access.clone(), holding.clone(), id.clone());
        match blocking(move || self.run_in_a_seal(&access, &holding, id, permit, pushed)).await {
            Ok(done) => done,
            Err(why) if has_pushed => {
                Done::new(false, format!("the push was sent, but {why}"), Kept::Nothing)
            }
            Err(why) => Done::not_sent(why),
        }
    }

    /// An error means that the program never started. `said` goes before what it writes to standard error.
    fn run_in_a_seal(
        self,
        access: &Access,
        holding: &Holding,
        id: ActionId,
        permit: Permit,
        said: String,
    ) -> Result<Done> {
        let name = self.cli.name();
        let program = Program::find(self.cli, access)
            .ok_or_else(|| Code::Failed.because(format_args!("{name} is not installed")))?;
        let (_root, mut walls) = program.walls(access, holding, self.checkout.cwd.clone())?;
        self.checkout.make(access, &mut walls, self.needs.reads_history.then_some(&self.args))?;
        inputs::copy_in(&self.inputs, holding, &walls)?;

        let leave = access.gateway.leaves.give(Leave {
            action: id,
            agent: access.agent.clone(),
            upstream: access.upstream.clone(),
            permit,
            scope: self.needs.scope,
            repositories: self.repositories,
            shown: self.effects,
        })?;
        let run = Run {
            walls,
            forge: access.upstream.forge.clone(),
            key: leave.key.clone(),
            program: name.into(),
            args: self.args,
            repository: self.checkout.repository,
            has_input: self.inputs.iter().any(|input| input.name == STANDARD_INPUT),
        };
        let output = match run.to_its_end() {
            Ok(output) => output,
            Err(why) => return Ok(Done::unanswered(why)),
        };
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let status = crate::process::code_of(output.status);
        Ok(Done {
            outcome: Outcome { exit_status: Some(status.into()), ..Outcome::default() },
            kept: Kept::Streams { stdout: text(&output.stdout), stderr: said + &text(&output.stderr) },
        })
    }
}

fn text_of(input: &StoredInput, holding: &Holding) -> Evidence {
    let mut start = Vec::new();
    let _ = fs::File::open(holding.path(&input.file))
        .and_then(|file| file.take(MOST_SHOWN).read_to_end(&mut start));
    let heading = format!("--- {}, {} bytes\n", crate::policy::fact::of_input(&input.name), input.size);
    if start.contains(&0) {
        return Evidence::of_text(&heading);
    }
    let mut evidence =
        Evidence::of_text(&format!("{heading}{}\n", redact_tokens(&String::from_utf8_lossy(&start))));
    evidence.diff_cut |= input.size > MOST_SHOWN;
    evidence
}
