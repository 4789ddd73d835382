//! A query with optional filters. Its text is only ever made of constants; values are bound.

use sqlx::any::{AnyArguments, AnyRow};
use sqlx::{Any, Arguments, AssertSqlSafe, Encode, Type};

use super::Tx;
use crate::error::{Code, Context, Result};
use crate::wire::MAX_PAGE;

pub struct Select {
    sql: String,
    arguments: AnyArguments,
}

impl Select {
    pub fn new(start: &'static str) -> Self {
        Self { sql: format!("{start} WHERE TRUE"), arguments: AnyArguments::default() }
    }

    /// Adds `condition` if there is a value, which takes the place of each `?` in it.
    pub fn filter<'v>(
        mut self,
        condition: &'static str,
        value: Option<impl Encode<'v, Any> + Type<Any>>,
    ) -> Result<Self> {
        if let Some(value) = value {
            self.arguments.add(value).context("can't bind a value")?;
            self.sql += &format!(" AND {}", condition.replace('?', &format!("${}", self.arguments.len())));
        }
        Ok(self)
    }

    pub async fn fetch(self, tx: &mut Tx, order: &'static str, limit: u32) -> Result<Vec<AnyRow>> {
        let sql = AssertSqlSafe(format!("{} ORDER BY {order} LIMIT {limit}", self.sql));
        Ok(sqlx::query_with(sql, self.arguments).fetch_all(tx.db()).await?)
    }
}

pub fn page_size(limit: Option<u32>) -> Result<u32> {
    match limit.unwrap_or(100) {
        limit @ 1..=MAX_PAGE => Ok(limit),
        limit => {
            Err(Code::Invalid.because(format_args!("limit: a page holds 1 to {MAX_PAGE} rows, not {limit}")))
        }
    }
}
