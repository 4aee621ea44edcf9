//! What clients can ask about models: which there are, whether one works, and what they cost and were sent.

use jiff::ToSpan;

use super::Service;
use crate::base::config::Provider;
use crate::base::protocol::{Error, Purpose, Result, SentRequest, UsageReport, UsageRow};
use crate::bifrost::Trial;
use crate::mind::sensorium;

const MAX_USAGE_DAYS: u32 = 3660;

impl Service {
    /// Returns the names of the installed models, and of those whose servers answer.
    pub async fn models(&self) -> Vec<String> {
        self.bifrost.offered().await.0
    }

    /// Tests a model with a whole tool round. With `provider`, the model is on that server.
    pub async fn try_model(&self, name: &str, provider: Option<&Provider>) -> Result<Trial> {
        let trial = self.bifrost.try_model(name, provider, sensorium::specs_for_window).await;
        trial.map_err(|error| Error::Failed(error.to_string()))
    }

    /// Returns what all agents have used in the last `days` days, counting today.
    pub async fn usage(&self, days: u32) -> Result<UsageReport> {
        if !(1..=MAX_USAGE_DAYS).contains(&days) {
            return Err(Error::InvalidArgument(format!("days must be from 1 to {MAX_USAGE_DAYS}")));
        }
        let since = self.base.clock.now().date().saturating_sub((i64::from(days) - 1).days());
        let rows = self.bifrost.meter().rows_since(since).await?;
        let daily_limit = self.base.settings().config.spending.daily_limit.map(|limit| limit.0);
        Ok(UsageReport { total: UsageRow::sum(&rows), since, daily_limit, rows })
    }

    /// Returns the last request to a model, or the last one with this purpose.
    pub async fn last_request(&self, purpose: Option<Purpose>) -> Result<SentRequest> {
        let last = self.bifrost.sent().last(purpose).await?;
        last.ok_or_else(|| Error::NotFound("no such request has been kept".into()))
    }
}
