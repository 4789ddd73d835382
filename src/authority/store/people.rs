//! People, and the hashes of their tokens.

use sqlx::Row;
use sqlx::any::AnyRow;

use super::Tx;
use crate::error::Result;
use crate::wire::{Person, PersonId};

/// The id and name of the person who has the people's socket.
const OWNER: &str = "owner";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PersonRow {
    pub id: PersonId,
    pub name: String,
}

impl PersonRow {
    pub fn owner() -> Self {
        Self { id: PersonId(OWNER.into()), name: OWNER.into() }
    }

    pub fn is_owner(&self) -> bool {
        self.id.0 == OWNER
    }

    /// The person whose agents alone this one may see. The local owner sees everyone's.
    pub fn confined_to(&self) -> Option<&PersonId> {
        if self.is_owner() { None } else { Some(&self.id) }
    }

    fn read(row: &AnyRow) -> Result<Self> {
        Ok(Self { id: PersonId(row.try_get("id")?), name: row.try_get("name")? })
    }
}

impl Tx {
    pub(super) async fn person_by(&mut self, sql: &'static str, value: &str) -> Result<Option<PersonRow>> {
        sqlx::query(sql)
            .bind(value)
            .fetch_optional(self.db())
            .await?
            .as_ref()
            .map(PersonRow::read)
            .transpose()
    }

    pub async fn person_with_token(&mut self, hash: &str) -> Result<Option<PersonRow>> {
        self.person_by("SELECT id, name FROM people WHERE token_hash = $1", hash).await
    }

    pub async fn person_named(&mut self, name_or_id: &str) -> Result<Option<PersonRow>> {
        self.person_by("SELECT id, name FROM people WHERE $1 IN (id, name)", &name_or_id.to_lowercase()).await
    }

    pub async fn people(&mut self) -> Result<Vec<Person>> {
        let rows =
            sqlx::query("SELECT id, name FROM people ORDER BY created_at, name").fetch_all(self.db()).await?;
        rows.iter()
            .map(|row| PersonRow::read(row).map(|PersonRow { id, name }| Person { id, name }))
            .collect()
    }

    /// False if the name is taken.
    pub async fn insert_person(&mut self, person: &PersonRow) -> Result<bool> {
        let insert = sqlx::query(
            "INSERT INTO people (id, name, created_at) VALUES ($1, $2, $3) ON CONFLICT (name) DO NOTHING",
        );
        Ok(insert
            .bind(&person.id.0)
            .bind(&person.name)
            .bind(self.now.timestamp())
            .execute(self.db())
            .await?
            .rows_affected()
            == 1)
    }

    pub async fn set_token(&mut self, person: &PersonId, hash: &str) -> Result<()> {
        sqlx::query("UPDATE people SET token_hash = $2 WHERE id = $1")
            .bind(&person.0)
            .bind(hash)
            .execute(self.db())
            .await?;
        Ok(())
    }

    pub async fn delete_person(&mut self, person: &PersonId) -> Result<()> {
        for sql in ["UPDATE agents SET owner = 'owner' WHERE owner = $1", "DELETE FROM people WHERE id = $1"]
        {
            sqlx::query(sql).bind(&person.0).execute(self.db()).await?;
        }
        Ok(())
    }
}
