//! `ceiling person`

use super::output::{BOLD, DIM, cell, table};
use super::{Output, people};
use crate::client::segment;
use crate::doors::Gated;
use crate::wire::{Named, Person, PersonWithToken};

/// Add, list and remove the people who may use the HTTP API
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Add a person, and show their token once
    Add { name: String },
    #[command(alias = "ls")]
    /// List the people
    List,
    /// Replace a person's token; `rotate owner` makes your own
    Rotate { name: String },
    /// Remove a person; their agents become yours
    #[command(alias = "rm")]
    Remove { name: String },
}

impl Args {
    pub fn run(self, out: Output) -> Gated<u8> {
        let path = |name: &str, rest: &str| format!("/api/people/{}{rest}", segment(name));
        let with_token = |issued: &PersonWithToken| {
            format!(
                "The token of {} (shown only now):\n{BOLD}{}{BOLD:#}",
                issued.person.name,
                issued.token.expose()
            )
        };
        match self.action {
            Action::Add { name } => out.show(&people()?.post("/api/people", &Named { name })?, with_token),
            Action::Rotate { name } => out.show(&people()?.post(&path(&name, "/rotate"), &())?, with_token),
            Action::Remove { name } => out.show(&people()?.delete(&path(&name, ""))?, |gone: &Person| {
                format!("Removed {}.", gone.name)
            }),
            Action::List => out.show(&people()?.get("/api/people")?, |all: &Vec<Person>| {
                table(
                    &["NAME", "ID"],
                    all.iter().map(|person| vec![cell(BOLD, &person.name), cell(DIM, &person.id)]),
                )
            }),
        }
    }
}
