//! Totals for Prometheus. They name no agent, person or repository, so they need no credential.

use std::fmt::Write;

use super::Authority;
use crate::error::Result;
use crate::threads::lock;

impl Authority {
    pub(super) fn count_answer(&self, answer: &'static str) {
        *lock(&self.answers).entry(answer).or_default() += 1;
    }

    /// Fails if effects can't be decided now.
    pub async fn health(&self) -> Result<()> {
        self.begin().await?.newest_seq().await?;
        self.config().map(drop).map_err(|why| why.code.because("a config file can't be read"))
    }

    pub async fn metrics(&self) -> Result<String> {
        let (pending, oldest) = self.begin().await?.queue().await?;
        let waited = oldest.map_or(0, |oldest| ((self.clock)() - oldest).num_seconds().max(0));
        let mut text = String::from(
            "# HELP ceiling_answers_total Answers that this authority gave the gate.\n# TYPE ceiling_answers_total counter\n",
        );
        for (answer, count) in lock(&self.answers).iter() {
            let _ = writeln!(text, "ceiling_answers_total{{answer=\"{answer}\"}} {count}");
        }
        for (name, help, value) in [
            ("pending_actions", "Actions that wait for a person.", pending),
            ("oldest_pending_seconds", "How long the oldest of them has waited.", waited),
            ("config_ok", "1 if the config files could be read.", self.config().is_ok().into()),
        ] {
            let _ = write!(
                text,
                "# HELP ceiling_{name} {help}\n# TYPE ceiling_{name} gauge\nceiling_{name} {value}\n"
            );
        }
        Ok(text)
    }
}
