//! A gh or glab command behind the gateway. One that is released runs here, and the gateway judges each request.
//! Any other is handed over, so that one approval carries all of it out.

use std::ffi::OsString;
use std::process::ExitStatus;

use super::served::Served;
use super::submit::{Outgoing, Packed, submit};
use crate::classify::forge::Call;
use crate::doors::gate::{self, Gate};
use crate::doors::report::{Note, Report};
use crate::doors::tagged::{self, Tagged};
use crate::doors::{Gated, Scene};
use crate::policy::{Push, ReasonCode};
use crate::process::{Launch, exited};
use crate::route::Routes;
use crate::wire::{Door, ProposedAction, Stop};

pub struct Routed<'a> {
    scene: &'a Scene<'a>,
    routes: &'a Routes,
    call: &'a Call,
    pub served: Served,
    /// The gateway can be told every argument as it is.
    is_text: bool,
}

impl<'a> Routed<'a> {
    pub fn find(scene: &'a Scene<'a>, routes: &'a Routes, call: &'a Call, args: &[OsString]) -> Option<Self> {
        let served = Served::find(scene, routes, call, args)?;
        Some(Self { scene, routes, call, served, is_text: args.iter().all(|arg| arg.to_str().is_some()) })
    }

    /// Whether the gateway will release its requests one by one. It sees no words, so a pattern doesn't count.
    fn is_released(&self) -> Gated<bool> {
        let mut effects = self.call.reading.worded_effects();
        // The command's own `git push` meets the git shim.
        effects.retain(|effect| self.call.pushes_with_git.is_none() || effect.push != Some(Push::default()));
        let by_mode = [ReasonCode::AllowedByMode, ReasonCode::AllowRule, ReasonCode::AutomaticMode];
        Ok(gate::preview(self.scene.guard, &effects)?
            .iter()
            .all(|decision| by_mode.contains(&decision.reason_code)))
    }

    pub fn packed(&self) -> Option<Packed> {
        let needs = &self.served.needs;
        let can_go = self.is_text && !needs.is_a_request && !needs.works_here;
        can_go.then(|| Packed::new(self.scene, &self.served, self.call))?
    }

    /// Has the gateway run the command, after `push`. `None` if it is to run here.
    pub fn hand_over(&self, push: Option<&Outgoing>) -> Gated<Option<ProposedAction>> {
        if self.served.needs.is_a_request || self.is_released()? {
            return Ok(None);
        }
        let Some(mut packed) = self.packed() else { return Ok(None) };
        if let Some(push) = push {
            packed.push_first(self.scene, push)?;
        }
        let tagged = Tagged::new(self.scene.guard, self.routes)?;
        let ran = submit(self.scene, vec![packed], false, Some(&tagged.tag))?;
        if let Some((push, ran)) = push.zip(ran.as_ref().filter(|ran| ran.exit_status() == 0)) {
            push.track(self.scene, ran);
        }
        Ok(ran)
    }

    pub fn run(&self, launch: impl Fn() -> Launch) -> Gated<ExitStatus> {
        let (scene, guard) = (self.scene, self.scene.guard);
        let action = gate::action(
            crate::text::quoted(&self.served.command.argv),
            None,
            self.call.reading.worded_effects(),
        );
        let nested = self.call.pushes_with_git.as_ref();
        let push = nested.and_then(|nested| Outgoing::of(scene, self.routes, &self.served, nested, "HEAD"));
        gate::patiently(guard, gate::patience()?, || {
            let tagged =
                Tagged::restricted(Gate { guard, door: Door::Tool, attended: false }, self.routes, &action)?;
            if nested.is_some() == push.is_some()
                && let Some(ran) = self.hand_over(push.as_ref())?
            {
                return Ok(tagged::replay(&ran));
            }
            // Standard input is now a copy, which a second try reads from its start.
            let keeps_input =
                self.call.reading.inputs.iter().any(|name| name == "-") && scene.open("-").is_some();
            let report = Report::new()?;
            let status = tagged.mark(report.offer(launch())).run();
            if keeps_input {
                let _ = rustix::fs::seek(std::io::stdin(), rustix::fs::SeekFrom::Start(0));
            }
            // The tool turns whatever stopped its own `git push` into status 1.
            let inside = Note::first_stop(&report.read()).map(Stop::exit_status);
            tagged.settle(inside.filter(|_| !status.success()).map_or(status, exited))
        })
    }
}
