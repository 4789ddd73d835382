//! Notes on a door's calls, which last a short while: for a retry, and for asking what became of a command's requests.

use sqlx::Row;

use super::Tx;
use crate::error::Result;
use crate::policy::Time;
use crate::wire::ActionId;

impl Tx {
    pub async fn note_call(&mut self, call: &str, action: Option<&ActionId>, until: Time) -> Result<()> {
        let note = sqlx::query(
            "INSERT INTO calls (id, action, kept_until) VALUES ($1, $2, $3) ON CONFLICT (id) DO NOTHING",
        );
        note.bind(call).bind(action.map(|id| &id.0)).bind(until.timestamp()).execute(self.db()).await?;
        Ok(())
    }

    /// `None` if the call is new, and otherwise the action that answered it, if one did.
    pub async fn noted_call(&mut self, call: &str) -> Result<Option<Option<ActionId>>> {
        let noted = sqlx::query_scalar::<_, Option<String>>("SELECT action FROM calls WHERE id = $1");
        Ok(noted.bind(call).fetch_optional(self.db()).await?.map(|action| action.map(ActionId)))
    }

    /// The notes whose names start so, and go on in letters and digits: the rest of each name, with its action.
    pub async fn noted_calls(&mut self, start: &str) -> Result<Vec<(String, ActionId)>> {
        let select = sqlx::query(
            "SELECT id, action FROM calls WHERE id > $1 AND id < $2 AND action IS NOT NULL LIMIT 1000",
        );
        let rows =
            select.bind(start).bind(format!("{start}zzzzzzzzzzzzzzzzzzzz")).fetch_all(self.db()).await?;
        let mut notes = Vec::new();
        for row in rows {
            let rest = row.try_get::<String, _>("id")?.strip_prefix(start).unwrap_or_default().to_owned();
            notes.push((rest, ActionId(row.try_get("action")?)));
        }
        Ok(notes)
    }

    pub async fn expire_calls(&mut self) -> Result<()> {
        sqlx::query("DELETE FROM calls WHERE kept_until <= $1")
            .bind(self.now.timestamp())
            .execute(self.db())
            .await?;
        Ok(())
    }
}
