//! `ceiling wait`

use std::time::Instant;

use super::{Output, action_path, people};
use crate::doors::{Gated, Guard, gate, tagged};
use crate::error::{Code, DENIED, HELD};
use crate::process::code_of;
use crate::text::{HIDDEN, Span, one_line};
use crate::wire::{Basis, ProposedAction, Status, Stop};

/// Wait for a person's answer: exits 0 if approved, 77 if denied, 75 if there is none; what the gateway carried
/// out gives its own output and status
#[derive(clap::Args)]
pub struct Args {
    /// An action's id, or the start of it
    id: String,
    /// Give up after this long [default: when the request expires]
    #[arg(long, visible_alias = "for", alias = "wait", value_name = "D", env = gate::WAIT_VAR)]
    timeout: Option<Span>,
    /// Once it is approved, run the command that was held
    #[arg(long)]
    run: bool,
}

impl Args {
    pub fn run(self, out: Output) -> Gated<u8> {
        let guard = match Guard::find()? {
            Some(guard) => guard,
            None => {
                Guard::current(Some(&people()?.get::<ProposedAction>(&action_path(&self.id, ""))?.agent))?
            }
        };
        let (client, deadline) = (guard.client()?, self.timeout.map(|span| Instant::now() + span.0));
        let mut action = gate::wait(client, &self.id, deadline)?;
        let is_the_gateways = action.basis == Basis::Facts;
        if self.run && is_the_gateways && action.status == Status::Approved {
            client.carrying_out().post::<()>(&format!("/api/agent/actions/{}/run", action.id), &())?;
            action = gate::wait(client, &self.id, deadline)?;
        }
        match action.status {
            Status::Executed | Status::Failed if is_the_gateways && out.json => {
                out.show(&action, super::approve::describe).map(|_| action.exit_status())
            }
            Status::Executed | Status::Failed if is_the_gateways => {
                eprintln!("ceiling: {} {}: {}", action.status, action.id, one_line(&action.prompt));
                Ok(code_of(tagged::replay(&action)))
            }
            // The time was up while it was being carried out.
            Status::Consumed if is_the_gateways => out.show(&action, super::approve::describe).map(|_| HELD),
            Status::Approved if self.run && !is_the_gateways => repeat(&action),
            Status::Pending if !out.json => Err(Stop::Held(action.into())),
            Status::Denied if !out.json => Err(Stop::Denied(action.into())),
            Status::Pending | Status::Expired => out.show(&action, super::approve::describe).map(|_| HELD),
            Status::Denied => out.show(&action, super::approve::describe).map(|_| DENIED),
            _ => out.show(&action, super::approve::describe),
        }
    }
}

/// The command goes through its door again, which spends the approval only if nothing has changed.
fn repeat(ProposedAction { action, agent, .. }: &ProposedAction) -> Gated<u8> {
    if action.command.is_empty()
        || action.command.contains(HIDDEN)
        || action.command.contains(char::REPLACEMENT_CHARACTER)
    {
        let why = Code::Failed.because("it is approved, but its command was not stored whole");
        return Err(why.hint("Run the same command again yourself.").into());
    }
    std::env::set_current_dir(&action.cwd)
        .map_err(|why| Code::Failed.because(format_args!("{}: {why}", action.cwd)))?;
    let exec = ["exec", "-c", &action.command].map(std::ffi::OsString::from);
    match Guard::find()? {
        Some(_) => super::exec::Args::of_line(&action.command).run(Output { json: false }),
        None => super::As { agent: Some(agent.clone()) }.in_a_guard(exec),
    }
}
