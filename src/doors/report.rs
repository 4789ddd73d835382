//! How an inner door tells an outer one what it did, past whatever a shell or git makes of its exit status.
//!
//! A report decides nothing. It only gives the outer door its exit status and the ids to report an outcome for.

use std::fs::File;
use std::io::{Read, Write};

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::memory_file;
use crate::policy::Push;
use crate::process::Launch;
use crate::wire::{ActionId, Stop};

const REPORT_VAR: &str = "CEILING_REPORT";
const FILE_NAME: &str = "ceiling-report";

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Note {
    Stopped(Stop),
    /// The gateway carried this out.
    Ran(ActionId),
    /// The hook let git send this. With an id, the action is the hook's own, and nobody has its outcome yet.
    Sending {
        id: Option<ActionId>,
        push: Push,
    },
}

impl Note {
    pub fn first_stop(notes: &[Self]) -> Option<&Stop> {
        notes.iter().find_map(|note| if let Self::Stopped(stop) = note { Some(stop) } else { None })
    }
}

pub struct Report(File);

impl Report {
    pub fn new() -> Result<Self> {
        memory_file::named(FILE_NAME).map(Self)
    }

    /// Inner doors open the file by this process's descriptor, so nothing is left on disk or inherited.
    pub fn offer(&self, launch: Launch) -> Launch {
        launch.var(REPORT_VAR, memory_file::path_of(&self.0))
    }

    /// The notes so far. Stops are passed on to the next door out.
    pub fn read(mut self) -> Vec<Note> {
        let mut text = String::new();
        let _ = self.0.read_to_string(&mut text);
        let notes: Vec<Note> = text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        notes.iter().filter(|note| matches!(note, Note::Stopped(_))).for_each(note);
        notes
    }
}

pub fn note(note: &Note) {
    let Some(path) = std::env::var_os(REPORT_VAR) else { return };
    // The outer door may be long gone, and its process id someone else's.
    let is_a_report = std::fs::read_link(&path)
        .is_ok_and(|file| file.to_string_lossy().starts_with(&format!("/memfd:{FILE_NAME} ")));
    if let (true, Ok(line)) = (is_a_report, serde_json::to_string(note)) {
        let _ = File::options()
            .append(true)
            .open(path)
            .and_then(|mut file| file.write_all((line + "\n").as_bytes()));
    }
}

/// Tells the agent, and any door that this one runs under. Returns the exit status.
pub fn tell(stop: Stop) -> u8 {
    eprintln!("{stop}");
    let status = stop.exit_status();
    note(&Note::Stopped(stop));
    status
}
