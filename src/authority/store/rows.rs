//! Values to columns, and back.

use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::Row;
use sqlx::any::AnyRow;

use crate::error::{Code, Context, Error, Result};
use crate::policy::Time;

impl From<sqlx::Error> for Error {
    fn from(cause: sqlx::Error) -> Self {
        Code::Unavailable
            .because(format_args!("the authority's store failed: {cause}"))
            .hint("No effect runs until it works again. Check that its disk has room and its file is whole.")
    }
}

const DAMAGED: &str = "the authority's store is damaged";

pub fn to_json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).context("can't write a record")
}

pub fn from_json<T: DeserializeOwned>(row: &AnyRow, column: &str) -> Result<T> {
    serde_json::from_str(&row.try_get::<String, _>(column)?).or_code(Code::Unavailable, DAMAGED)
}

pub fn parsed<T: std::str::FromStr<Err: std::fmt::Display>>(row: &AnyRow, column: &str) -> Result<T> {
    row.try_get::<String, _>(column)?.parse().or_code(Code::Unavailable, DAMAGED)
}

pub fn time(row: &AnyRow, column: &str) -> Result<Option<Time>> {
    Ok(row.try_get::<Option<i64>, _>(column)?.and_then(Time::from_timestamp_secs))
}

pub fn seconds(time: Option<Time>) -> Option<i64> {
    time.map(|time| time.timestamp())
}
