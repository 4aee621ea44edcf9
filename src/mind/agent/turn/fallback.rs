//! Decides what follows a failed request: a retry, the next of `fallback_models`, or the turn's end.

use std::collections::VecDeque;
use std::time::Duration;

use super::Turn;
use crate::base::config::Provider;
use crate::bifrost::{Bifrost, Error, Retries};

/// The retry limit for failures that occur before the model, and so its own limit, is known.
const RETRIES_WITHOUT_MODEL: u32 = 2;
/// While a fallback waits, a model gets one retry, and only if that begins within this time.
const PATIENCE_BEFORE_FALLBACK: Duration = Duration::from_secs(10);

/// The fallback models that this turn has not tried yet.
pub struct Fallbacks {
    for_outages: VecDeque<String>,
    pub for_pictures: Option<String>,
}

/// The failures of one model at one step.
#[derive(Default)]
pub struct Failures {
    pub count: u32,
    pub retries: Option<Retries>,
    /// The name of the model, once it has been found.
    pub model: Option<String>,
}

pub enum Next {
    RetryAfter(Duration),
    FallBackTo(String),
    GiveUp,
}

impl Fallbacks {
    /// Background work has none, since it can wait, and nobody is there to be told. Nor has a turn for which the
    /// user named the model.
    pub fn of(turn: &Turn, config: &Provider) -> Self {
        let applies = turn.pass().is_none() && turn.origin.model.is_none();
        let for_outages = config.fallback_models.iter().filter(|name| applies && !name.trim().is_empty());
        Self {
            for_outages: for_outages.cloned().collect(),
            for_pictures: config.vision_model.clone().filter(|_| applies),
        }
    }

    /// Drops the models that one error in the config keeps from working, if `error` is that one.
    pub fn drop_those_with(&mut self, error: &Error, bifrost: &Bifrost) {
        self.for_outages.retain(|name| bifrost.config_error(name).as_ref() != Some(error));
    }

    pub fn is_last_model(&self) -> bool {
        self.for_outages.is_empty()
    }

    /// `elapsed` is how long the failed attempt took.
    pub fn after(&mut self, error: &Error, elapsed: Duration, failures: &mut Failures) -> Next {
        failures.count += 1;
        self.for_outages.retain(|name| Some(name) != failures.model.as_ref());
        let wait = failures.retries.get_or_insert_with(|| Retries::new(RETRIES_WITHOUT_MODEL)).after(error);
        let is_worth_waiting =
            failures.count == 1 && wait.is_some_and(|wait| elapsed + wait <= PATIENCE_BEFORE_FALLBACK);
        if error.is_outage()
            && !is_worth_waiting
            && let Some(name) = self.for_outages.pop_front()
        {
            return Next::FallBackTo(name);
        }
        wait.map_or(Next::GiveUp, Next::RetryAfter)
    }
}
