//! `ceiling status`

use std::path::PathBuf;

use super::{As, Output};
use crate::doors::Gated;
use crate::doors::sealed::Sight;
use crate::text::{one_line, timestamp};
use crate::wire::Standing;

/// Show where this agent stands
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    who: As,
}

impl Args {
    pub fn run(self, out: Output) -> Gated<u8> {
        let guard = self.who.guard()?;
        let status = Status {
            standing: guard.client()?.get("/api/agent/status")?,
            seal: guard.sealed().map(|sealed| &sealed.sight),
        };
        out.show(&status, |status| {
            describe(&status.standing) + &status.seal.map(describe_seal).unwrap_or_default()
        })
    }
}

#[derive(serde::Serialize)]
struct Status<'a> {
    #[serde(flatten)]
    standing: Standing,
    #[serde(skip_serializing_if = "Option::is_none")]
    seal: Option<&'a Sight>,
}

pub fn describe_seal(sight: &Sight) -> String {
    let paths =
        |paths: &[PathBuf]| Vec::from_iter(paths.iter().map(|path| path.display().to_string())).join(", ");
    let lists = [
        ("It can write ", paths(&sight.writable), ", and a home and /tmp of its own."),
        ("It can also read ", paths(&sight.readable), "."),
        ("The gateway reaches ", sight.served.join(", "), "."),
        ("It is lent ", sight.lent.join(", "), ", which only the shims guard."),
        (
            "These logins are hidden, so a command that needs one waits for a person: ",
            sight.hidden_logins.join(", "),
            ".",
        ),
    ];
    let lines = lists
        .iter()
        .filter(|(_, list, _)| !list.is_empty())
        .map(|(start, list, end)| format!("{start}{}{end}\n", one_line(list)));
    format!(
        "\nIt is in a seal: it can read the system and the person's toolchains, and has none of their credentials.\n{}\
         `ceiling exec --outside -- CMD` asks a person to run a command outside. They can also start the guard with \
         `--read DIR`, `--write DIR`, `--lend NAME` or `--remote URL`.",
        lines.collect::<String>()
    )
}

pub fn describe(now: &Standing) -> String {
    let mut lines =
        vec![format!("{} is in {} mode. {}", now.agent, now.mode, super::mode::meaning(now.mode))];
    lines.extend(now.elevation.iter().map(|left| {
        let until = timestamp(left.until);
        format!(
            "This mode is temporary: it ends at {until}, in {} min, and {} follows.",
            left.minutes_left, left.from
        )
    }));
    lines.extend(
        Some(super::agent::rules(&now.rules))
            .filter(|rules| !rules.is_empty())
            .map(|rules| format!("Rules: {rules}.")),
    );
    lines.extend(
        now.latest_request.iter().map(|request| {
            format!("The latest request for elevation, {}, is {}.", request.id, request.status)
        }),
    );
    if !now.requestable_modes.is_empty() {
        let modes: Vec<&str> = now.requestable_modes.iter().map(|&mode| mode.into()).collect();
        lines.push(format!("It may ask a person for a time in {}.", modes.join(" or ")));
    }
    lines.join("\n")
}
