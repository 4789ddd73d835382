//! The one error type: a code that programs match, a message, and a hint for people.

use std::fmt::Display;
use std::io::Write;

use axum::http::StatusCode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The exit status of a command that waits for a person.
pub const HELD: u8 = 75;
/// The exit status of a command that was denied.
pub const DENIED: u8 = 77;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    /// A wrong argument, field or body.
    Invalid,
    Unauthorized,
    Forbidden,
    NotFound,
    Conflict,
    ElevationConflict,
    /// Past one of the stated limits.
    Limit,
    BadConfig,
    /// The authority can't be reached, or can't record anything.
    Unavailable,
    Failed,
}

impl Code {
    pub fn exit_status(self) -> u8 {
        match self {
            Self::Invalid => 2,
            Self::Unauthorized | Self::Forbidden => DENIED,
            Self::Unavailable => 69,
            Self::BadConfig => 78,
            Self::NotFound | Self::Conflict | Self::ElevationConflict | Self::Limit | Self::Failed => 1,
        }
    }

    pub fn http_status(self) -> StatusCode {
        match self {
            Self::Invalid => StatusCode::BAD_REQUEST,
            Self::Unauthorized => StatusCode::UNAUTHORIZED,
            Self::Forbidden => StatusCode::FORBIDDEN,
            Self::NotFound => StatusCode::NOT_FOUND,
            Self::Conflict | Self::ElevationConflict | Self::Failed => StatusCode::CONFLICT,
            Self::Limit => StatusCode::PAYLOAD_TOO_LARGE,
            Self::BadConfig | Self::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        }
    }

    pub fn because(self, message: impl Display) -> Error {
        Error { code: self, message: message.to_string(), hint: None }
    }
}

#[derive(Clone, Debug, thiserror::Error, Serialize, Deserialize, JsonSchema)]
#[error("{message}")]
pub struct Error {
    #[serde(rename = "error")]
    pub code: Code,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

impl Error {
    pub fn hint(self, hint: impl Display) -> Self {
        Self { hint: Some(hint.to_string()), ..self }
    }
}

/// Says what was being done when a library call failed.
pub trait Context<T>: Sized {
    fn or_code(self, code: Code, doing: impl Display) -> Result<T>;

    fn context(self, doing: impl Display) -> Result<T> {
        self.or_code(Code::Failed, doing)
    }
}

impl<T, E: Display> Context<T> for Result<T, E> {
    fn or_code(self, code: Code, doing: impl Display) -> Result<T> {
        self.map_err(|cause| code.because(format_args!("{doing}: {cause}")))
    }
}

impl axum::response::IntoResponse for Error {
    fn into_response(self) -> axum::response::Response {
        (self.code.http_status(), axum::Json(self)).into_response()
    }
}

/// Tells the authority's log. Unlike `eprintln!`, it doesn't panic when the log's disk is full.
pub fn log(message: impl Display) {
    let _ = writeln!(std::io::stderr(), "ceiling: {message}");
}
