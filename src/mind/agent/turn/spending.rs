//! Holds a turn to the daily limits before each of its requests.

use serde_json::json;

use super::Turn;
use crate::action::authority::{ActionSpec, Always};
use crate::action::{Action, Request};
use crate::base::protocol::{Access, Caller, Effect};
use crate::base::text;
use crate::mind::agent::TurnServices;
use crate::mind::agent::budget::Overrun;

/// Returns why a conversation may not make a request that costs money. At the limit it asks the owner.
pub async fn refusal(turn: &Turn, services: &TurnServices) -> Option<String> {
    let overrun = services.budget.overrun().await?;
    // Asking would write to the trail, which an incognito turn must not do.
    if !turn.is_incognito() {
        let caller = Caller::Delegated(turn.origin.delegate.clone());
        let request = Request::Validated(exceed(&overrun));
        if services.tools.dispatcher.dispatch(&caller, request).await.went_ahead() {
            services.budget.extend(&overrun).await;
            return None;
        }
    }
    Some(format!("{overrun} No request was sent. The limit is spending.daily_limit in the config."))
}

/// Returns an action that changes nothing itself, and only asks the owner.
fn exceed(overrun: &Overrun) -> Action<'static> {
    let summary = format!("{overrun}\nSpend up to {} more today.", text::format_money(overrun.limit));
    let spec = ActionSpec {
        always: Always::Never,
        ..ActionSpec::new(Effect::Disruptive, summary).needing(Access::Chat)
    };
    Action::question("spending", json!({"cost": overrun.cost, "limit": overrun.limit}), spec)
}
