//! People's tokens for forges.

use serde::{Deserialize, Serialize};
use sqlx::Row;
use sqlx::any::AnyRow;

use super::{PersonRow, Tx, from_json, to_json};
use crate::error::Result;
use crate::secret::Secret;
use crate::wire::{Forge, PersonId};

#[derive(Clone, Debug)]
pub struct TokenRow {
    pub forge: Forge,
    pub token: Secret,
    /// Names this very token, and tells nothing of it.
    pub id: String,
    pub person: PersonRow,
    pub shared: bool,
}

#[derive(Serialize, Deserialize)]
struct Body {
    public: Forge,
    token: Secret,
}

impl TokenRow {
    fn read(row: &AnyRow) -> Result<Self> {
        let Body { public, token } = from_json(row, "body")?;
        Ok(Self {
            forge: public,
            token,
            id: row.try_get("id")?,
            person: PersonRow { id: PersonId(row.try_get("person")?), name: row.try_get("name")? },
            shared: row.try_get::<i64, _>("shared")? != 0,
        })
    }
}

impl Tx {
    /// By host, and for each host from the person who has been here longest.
    pub async fn tokens(&mut self) -> Result<Vec<TokenRow>> {
        let sql = "SELECT tokens.*, people.name FROM tokens JOIN people ON people.id = person ORDER BY host, created_at, name";
        sqlx::query(sql).fetch_all(self.db()).await?.iter().map(TokenRow::read).collect()
    }

    pub async fn put_token(&mut self, row: &TokenRow) -> Result<()> {
        sqlx::query(
            "INSERT INTO tokens (host, person, id, shared, body) VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT (host, person) DO UPDATE SET id = $3, shared = $4, body = $5",
        )
        .bind(row.forge.host())
        .bind(&row.person.id.0)
        .bind(&row.id)
        .bind(i64::from(row.shared))
        .bind(to_json(&Body { public: row.forge.clone(), token: row.token.clone() })?)
        .execute(self.db())
        .await?;
        Ok(())
    }

    pub async fn delete_token(&mut self, row: &TokenRow) -> Result<()> {
        let delete = sqlx::query("DELETE FROM tokens WHERE host = $1 AND person = $2");
        delete.bind(row.forge.host()).bind(&row.person.id.0).execute(self.db()).await?;
        Ok(())
    }
}
