//! What one check found.

use std::fmt::Display;

use serde::Serialize;

use crate::error::{Code, Result};

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    Ok,
    Warning,
    Failed,
}

#[derive(Serialize)]
pub struct Finding {
    pub name: &'static str,
    pub status: Health,
    pub detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
}

pub fn holds(detail: impl Display) -> Result<Finding> {
    Ok(Finding { name: "", status: Health::Ok, detail: detail.to_string(), fix: None })
}

pub fn warns(detail: impl Display, fix: &str) -> Result<Finding> {
    Ok(Finding { status: Health::Warning, fix: Some(fix.into()), ..holds(detail)? })
}

pub fn fails(detail: impl Display, fix: impl Display) -> Result<Finding> {
    Err(Code::Failed.because(detail).hint(fix))
}

pub fn named(name: &'static str, found: Result<Finding>) -> Finding {
    match found {
        Ok(finding) => Finding { name, ..finding },
        Err(why) => Finding { name, status: Health::Failed, detail: why.message, fix: why.hint },
    }
}
