//! Decides on a push from the mirror's own copy, and sends on exactly what was decided.

use std::sync::Arc;

use super::mirror::Mirror;
use super::protocol::{Command, Commands, Report};
use crate::authority::Authority;
use crate::classify::git::effects_of;
use crate::error::{Code, Context, Result};
use crate::policy::{Action, Change, Push, RefUpdate};
use crate::repo::{self, Ancestry, Range, RemoteRefs};
use crate::text::one_line;
use crate::wire::{AgentId, Answer, Evidence, Outcome, ProposedAction};

pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.context("the gateway failed")?
}

pub struct Delivery<'a> {
    pub authority: &'a Arc<Authority>,
    pub agent: &'a AgentId,
    pub mirror: Mirror,
}

impl Delivery<'_> {
    pub async fn deliver(&self, commands: &Commands) -> Result<Report> {
        let (mirror, refs, options) = (self.mirror.clone(), commands.refs.clone(), commands.options.clone());
        let push = blocking(move || mirror.push_of(&refs, options, &mirror.sync(false)?)).await?;
        if push.updates.is_empty() {
            return Ok(Report::default());
        }
        let effects = effects_of(
            std::slice::from_ref(&push),
            &["git".into(), "push".into()],
            &self.authority.config()?.settings.triggers,
        );
        let mut action = Action { effects, ..Action::default() };
        let mut asked = self.authority.ask_at_the_gateway(self.agent, action.clone(), None).await?;
        if let Answer::NeedsEvidence { .. } = asked.0 {
            let (mirror, push) = (self.mirror.clone(), push.clone());
            let evidence = blocking(move || Ok(mirror.evidence(&push.updates, &mirror.sync(false)?))).await?;
            let evidence = evidence.counted_in(&mut action);
            asked = self.authority.ask_at_the_gateway(self.agent, action.clone(), Some(evidence)).await?;
        }
        let (id, notice) = match &asked.0 {
            Answer::Run { id, notice, .. } => (Some(id), notice.as_ref()),
            Answer::Pass => (None, None),
            Answer::Held { action } => {
                return Ok(
                    commands.refuse_all(action.told() + "\n", &format!("held for approval: {}", action.id))
                );
            }
            Answer::Denied { action } => return Ok(commands.refuse_all(action.told() + "\n", "denied")),
            Answer::Confirm | Answer::NeedsEvidence { .. } => {
                return Err(Code::Failed.because("the authority gave no decision"));
            }
        };

        let (mirror, sending) = (self.mirror.clone(), push.clone());
        let (mut report, changed_nothing) = blocking(move || mirror.send(&sending)).await?;
        report.said.extend(notice.map(|notice| format!("ceiling: {notice}\n")));
        if changed_nothing {
            self.authority.take_back(self.agent, &crate::text::redact_action(action).effects).await?;
        }
        if let Some(id) = id {
            let outcome = Outcome {
                exit_status: Some((!report.refused.is_empty()).into()),
                changed_nothing,
                detail: report.refused.values().next().cloned(),
            };
            if let Err(why) = self.authority.conclude(self.agent, id, outcome).await {
                report.said +=
                    &format!("ceiling: the outcome was not recorded: {}\n", one_line(&why.message));
            }
        }
        Ok(report)
    }

    /// Sends an approved push that its agent is not there to repeat.
    pub async fn deliver_approved(&self, push: &Push, action: &ProposedAction) -> Result<()> {
        let mirror = self.mirror.clone();
        let forge = blocking(move || mirror.sync(true)).await?;
        let mut commands = Commands::default();
        commands.options.clone_from(&push.options);
        let command = |update: &RefUpdate| Command {
            name: update.name.clone(),
            old: forge.tips.get(&update.name).cloned(),
            new: update.new.clone(),
        };
        commands.refs = push.updates.iter().map(command).collect();
        let report = self.deliver(&commands).await?;
        match report.refused.iter().next() {
            None => Ok(()),
            Some((name, why)) => Err(Code::Failed
                .because(format_args!("{} is approved, but {name} was not sent: {why}", action.id))),
        }
    }
}

impl Mirror {
    /// What these commands really do. The agent's word on a ref's tip is checked, since it decides whose it is.
    fn push_of(&self, commands: &[Command], options: Vec<String>, forge: &RemoteRefs) -> Result<Push> {
        if let Some(odd) =
            commands.iter().find(|command| !command.is_sound() || command.name.starts_with("refs/ceiling/"))
        {
            return Err(Code::Invalid.because(format_args!("{} can't be pushed to", odd.name)));
        }
        if let Some(stale) =
            commands.iter().find(|command| forge.tips.get(&command.name) != command.old.as_ref())
        {
            return Err(Code::Conflict
                .because(format_args!("{} has moved on the forge; fetch, and push again", stale.name)));
        }
        let moving = || commands.iter().filter(|command| command.old != command.new);
        let ancestries = self.git.ancestries(
            moving().filter_map(|command| command.old.as_deref().zip(command.new.as_deref())).collect(),
        );
        let update = |Command { name, old, new }: &Command| {
            let is_forward = old
                .as_deref()
                .zip(new.as_deref())
                .is_some_and(|pair| ancestries.get(&pair) == Some(&Ancestry::Forward));
            RefUpdate::between(name, old.clone(), new.clone(), is_forward)
        };
        let mut push = Push {
            url: self.url.clone(),
            updates: moving().map(update).collect(),
            options,
            ..Push::default()
        };
        forge.inform(&mut push);
        Ok(push)
    }

    /// Each ref is shown against the forge's own tip, whatever the update says that it is.
    pub fn evidence(&self, updates: &[RefUpdate], forge: &RemoteRefs) -> Evidence {
        let range = |update: &RefUpdate| Range {
            old: forge.tips.get(&update.name).cloned(),
            new: update.new.clone(),
            drops: true,
        };
        // A new branch is read against the default one: a topic that an agent pushed is no more known for that.
        let default = forge.symrefs.get("HEAD").and_then(|head| forge.tips.get(head));
        repo::evidence(&self.git, updates.iter().map(range).collect(), &Vec::from_iter(default.cloned()))
    }

    /// Pushes these ids, all or none, and each only over the tip that was judged. Also says if the forge is
    /// known to be unchanged.
    fn send(&self, push: &Push) -> Result<(Report, bool)> {
        let mut args: Vec<String> = ["push", "--porcelain", "--no-verify"].map(String::from).into();
        args.extend((push.updates.len() > 1).then(|| "--atomic".into()));
        args.extend(push.options.iter().map(|option| format!("--push-option={option}")));
        args.extend(push.updates.iter().map(|update| {
            format!("--force-with-lease={}:{}", update.name, update.old.as_deref().unwrap_or_default())
        }));
        args.extend(["--".into(), self.url.clone()]);
        args.extend(
            push.updates
                .iter()
                .map(|update| format!("{}:{}", update.new.as_deref().unwrap_or_default(), update.name)),
        );
        let output = self.git.start(&args).output()?;
        self.forget_last_look();

        let (statuses, complaints) = (self.scrubber.text(&output.stdout), self.scrubber.text(&output.stderr));
        let said = complaints
            .lines()
            .filter_map(|line| line.strip_prefix("remote: ").or(line.strip_prefix("fatal: ")));
        let mut report =
            Report { said: said.map(|line| format!("{}\n", line.trim_end())).collect(), ..Report::default() };
        // A line is `FLAG<tab>FROM:TO<tab>[SUMMARY] (REASON)`.
        let lines = statuses.lines().filter_map(|line| match *line.splitn(3, '\t').collect::<Vec<_>>() {
            [flag, refspec, summary] => Some((refspec.rsplit(':').next()?, (flag, summary))),
            _ => None,
        });
        let lines: std::collections::HashMap<&str, (&str, &str)> = lines.collect();
        for update in &push.updates {
            let why = match lines.get(&*update.name) {
                Some(("!", summary)) => summary
                    .split_once('(')
                    .map_or(*summary, |(_, reason)| reason.strip_suffix(')').unwrap_or(reason)),
                // Someone else made the branch in the meantime, so it is not this agent's.
                Some(("=", _)) if update.change == Change::Create => "already exists",
                Some(_) => continue,
                None => "the forge gave no answer",
            };
            report.refused.insert(update.name.clone(), why.into());
        }
        let all_refused = report.refused.len() == push.updates.len();
        let was_answered = push.updates.iter().all(|update| {
            lines.get(&*update.name).is_some_and(|(_, summary)| !summary.contains("remote failure"))
        });
        let stands_as_it_was =
            || RemoteRefs::fetch(&self.git, &self.url).is_ok_and(|forge| forge.is_untouched_by(push));
        Ok((report, all_refused && (was_answered || stands_as_it_was())))
    }
}
