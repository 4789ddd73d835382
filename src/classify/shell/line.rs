//! Starts a walk, from a line or from a list of arguments.

use super::limits::MAX_LINE;
use super::parse::Errors;
use super::survey::{Stage, Survey};
use super::walk::Walker;
use super::word::Field;
use crate::error::{Code, Result};

/// A syntax error is [`Code::Invalid`], and says where it is.
pub fn survey_line(line: &str, stage: &dyn Stage) -> Result<Survey> {
    if line.len() > MAX_LINE {
        return Err(Code::Limit
            .because("the line is past the limit of 1 MiB")
            .hint("Nothing ran. Put long text in a file."));
    }
    Walker::new(stage).finish(|walker, state| walker.source(line, Errors::Refuse, state).map(drop))
}

/// For a command that no shell reads. `argv` starts with the program.
pub fn survey_argv(argv: Vec<String>, stage: &dyn Stage) -> Result<Survey> {
    Walker::new(stage).finish(|walker, state| walker.program(Field::all_exact(argv), state).map(drop))
}
