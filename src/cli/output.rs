//! Prints for a person or for a program. Colour goes to a terminal only, and an agent's text is never obeyed.

use std::fmt::Display;
use std::io::Write;

use anstyle::{AnsiColor, Style};
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use crate::doors::Gated;
use crate::policy::{Time, Verdict};
use crate::text;
use crate::wire::Status;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();

#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    /// Prints `value` as JSON, or else as `for_people` words it.
    pub fn show<T: Serialize>(self, value: &T, for_people: impl FnOnce(&T) -> String) -> Gated<u8> {
        if self.json {
            print_json(value)
        } else {
            print(&for_people(value))
        }
        Ok(0)
    }
}

pub fn print(text: &str) {
    let _ = writeln!(anstream::stdout(), "{}", text.trim_end_matches('\n'));
}

pub fn print_json(value: &impl Serialize) {
    let _ = writeln!(std::io::stdout(), "{}", serde_json::to_string(value).unwrap_or_default());
}

/// One line of anyone's text, made safe and styled.
pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{}{style:#}", text::one_line(&text.to_string()))
}

pub struct Cell(Style, String);

pub fn cell(style: Style, text: impl Display) -> Cell {
    Cell(style, text::one_line(&text.to_string()))
}

/// Aligned columns, under a header unless it is empty.
pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<Cell>>) -> String {
    let header: Vec<Cell> = header.iter().map(|name| cell(DIM, name)).collect();
    let rows: Vec<Vec<Cell>> = [header].into_iter().chain(rows).filter(|row| !row.is_empty()).collect();
    let width = |column: usize| {
        rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.1.width()).max().unwrap_or(0)
    };
    let widths: Vec<usize> = (0..rows.iter().map(Vec::len).max().unwrap_or(0)).map(width).collect();
    let line = |row: &Vec<Cell>| {
        let padded = row.iter().zip(&widths).map(|(Cell(style, text), width)| {
            format!("{style}{text}{style:#}{}", " ".repeat(width - text.width() + 2))
        });
        format!("{}\n", padded.collect::<String>().trim_end())
    };
    rows.iter().map(line).collect()
}

pub fn when(time: Time) -> String {
    text::relative(time, chrono::Utc::now())
}

pub fn status_style(status: Status) -> Style {
    match status {
        Status::Pending => YELLOW,
        Status::Approved | Status::AutoApproved | Status::Consumed | Status::Executed => GREEN,
        Status::Denied | Status::Failed => RED,
        Status::Expired => DIM,
    }
}

pub fn verdict(verdict: Verdict) -> (Style, &'static str) {
    match verdict {
        Verdict::AutoApprove => (GREEN, "runs"),
        Verdict::RequireApproval => (YELLOW, "waits"),
        Verdict::Deny => (RED, "denied"),
    }
}
