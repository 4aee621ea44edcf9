//! Decides when a pass is due and when it must wait. The time and the conditions are passed in, so it does no
//! I/O.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use serde::{Deserialize, Serialize};

use crate::base::backoff::Backoff;
use crate::base::protocol::Pass;
use crate::base::text;
use crate::bifrost::Location;
use crate::mind::agent::{FinishedTurn, RunSummary};

const REFLECT_AFTER: usize = 25;
const ARCHIVE_AFTER: usize = 100;
/// The delay after a turn. A script's next message arrives within this time, and would only cancel the pass.
const DELAY_AFTER_TURN: SignedDuration = SignedDuration::from_secs(1);
/// The longest that reflection or the archivist waits for better device conditions.
const MAX_DEFERRAL: SignedDuration = SignedDuration::from_hours(24);
const RETRY: Backoff = Backoff::new(Duration::from_mins(1), MAX_RETRY_DELAY.unsigned_abs());
const MAX_RETRY_DELAY: SignedDuration = SignedDuration::from_hours(1);
/// After this many failed runs that cost tokens, their input is skipped.
const MAX_WASTED: u32 = 3;
/// How many failures pass before a rejected request counts towards `MAX_WASTED`. A rejection costs nothing,
/// and may be due to a config that is about to be fixed.
const FREE_REJECTIONS: u32 = 6;

#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub struct Conditions {
    pub now: ZonedDateTime,
    pub is_turn_running: bool,
    pub is_over_cap: bool,
    pub is_near_daily_limit: bool,
    pub is_on_battery: bool,
    pub wakes_on_battery: bool,
    pub is_hot: bool,
    pub is_metered: bool,
    pub is_offline: bool,
}

/// Why a pass must wait, and when the wait ends by itself.
#[derive(Debug, PartialEq)]
pub struct Delay {
    pub reason: String,
    pub until: Option<Timestamp>,
}

/// The recent successes and failures of one pass of one agent.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PassHistory {
    pub last_success: Option<Timestamp>,
    /// The number of consecutive failures.
    pub failures: u32,
    /// How many of those failures count towards `MAX_WASTED`, normally because they cost tokens.
    wasted: u32,
    retry: Option<(Timestamp, String)>,
}

impl PassHistory {
    /// Records a failure, and returns whether to give up on the input. An unreachable model is never a reason
    /// to.
    pub fn fail(&mut self, summary: &RunSummary, now: Timestamp) -> bool {
        let wait = RETRY.delay(self.failures);
        self.retry = now.checked_add(wait).ok().map(|time| (time, text::headline(&summary.detail, 200)));
        self.wasted +=
            u32::from(summary.was_answered || (summary.was_rejected && self.failures >= FREE_REJECTIONS));
        self.failures = self.failures.saturating_add(1);
        let gives_up = self.wasted >= MAX_WASTED;
        if gives_up {
            self.reset(None);
        }
        gives_up
    }

    pub fn reset(&mut self, succeeded_at: Option<Timestamp>) {
        *self = Self { last_success: succeeded_at.or(self.last_success), ..Self::default() };
    }
}

/// Returns the time of the turn that made `pass` due, if it is due. Small talk waits for some other turn to do
/// that, and is then read with it.
pub fn due_since<'a>(pass: Pass, unread: impl IntoIterator<Item = &'a FinishedTurn>) -> Option<Timestamp> {
    let mut messages = 0;
    let makes_due = |turn: &&FinishedTurn| {
        messages += turn.messages;
        match pass {
            Pass::Reflection => messages >= REFLECT_AFTER,
            Pass::Archivist => messages >= ARCHIVE_AFTER || turn.reached_pressure,
            Pass::Subconscious | Pass::Heartbeat => turn.has_reply,
        }
    };
    let counts =
        |turn: &&FinishedTurn| !turn.is_small_talk || (pass == Pass::Archivist && turn.reached_pressure);
    unread.into_iter().filter(counts).find(makes_due).map(|turn| turn.time)
}

/// Whether `pass` would wait on battery, for either of the reasons that `Conditions::delay_for` gives.
pub fn waits_for_mains(pass: Pass, model: Location, wakes_on_battery: bool) -> bool {
    is_heavy(pass) || stays_unloaded(model, wakes_on_battery)
}

fn is_heavy(pass: Pass) -> bool {
    matches!(pass, Pass::Reflection | Pass::Archivist)
}

fn stays_unloaded(model: Location, wakes_on_battery: bool) -> bool {
    !wakes_on_battery && model == (Location::Own { is_loaded: false })
}

impl Conditions {
    /// Returns why a pass that is due must wait, or `None` if it may run now.
    pub fn delay_for(
        &self,
        pass: Pass,
        model: Location,
        due_since: Timestamp,
        last_message: Option<Timestamp>,
        history: &PassHistory,
    ) -> Option<Delay> {
        let now = self.now.timestamp();
        let delay = |reason: &str, until: Option<Timestamp>| Some(Delay { reason: reason.to_owned(), until });
        // Ignore a time too far in the future, which dates from before the clock was set back.
        let is_within =
            |time: Timestamp, limit: SignedDuration| time > now && time.duration_since(now) <= limit;
        let pending_end = |start: Timestamp, wait: SignedDuration| {
            start.checked_add(wait).ok().filter(|end| is_within(*end, wait))
        };

        let quiet_at = last_message.and_then(|time| pending_end(time, DELAY_AFTER_TURN));
        if self.is_turn_running || quiet_at.is_some() {
            return delay("your turn goes first", quiet_at);
        }
        let midnight = || Some(self.now.tomorrow().ok()?.start_of_day().ok()?.timestamp());
        if self.is_over_cap {
            return delay("today's tokens are used up", midnight());
        }
        if self.is_near_daily_limit {
            return delay("today's cost is near the daily limit", midnight());
        }
        if self.is_on_battery && stays_unloaded(model, self.wakes_on_battery) {
            return delay("the local model is not woken on battery", None);
        }
        if self.is_offline && model == Location::Remote {
            return delay("there is no network", None);
        }
        if let Some((time, why)) = &history.retry
            && is_within(*time, MAX_RETRY_DELAY)
        {
            return delay(&format!("it failed, and will be tried again: {why}"), Some(*time));
        }

        // Only the heavy passes wait for better conditions, and only until a deadline.
        if !is_heavy(pass) {
            return None;
        }
        let deadline = pending_end(due_since, MAX_DEFERRAL)?;
        if self.is_on_battery {
            return delay("the device is on battery", Some(deadline));
        }
        if self.is_hot {
            return delay("the device is hot", Some(deadline));
        }
        if self.is_metered && !matches!(model, Location::Own { .. }) {
            return delay("the network is metered", Some(deadline));
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::clock::Clock;

    fn calm() -> Conditions {
        let [is_turn_running, is_over_cap, is_on_battery, wakes_on_battery, is_hot, is_metered, is_offline] =
            [false; 7];
        Conditions {
            now: Clock::stopped().now(),
            is_turn_running,
            is_over_cap,
            is_near_daily_limit: false,
            is_on_battery,
            wakes_on_battery,
            is_hot,
            is_metered,
            is_offline,
        }
    }

    fn reason(conditions: &Conditions, pass: Pass, model: Location, hours_due: i64) -> String {
        let since = conditions.now.timestamp() - SignedDuration::from_hours(hours_due);
        conditions
            .delay_for(pass, model, since, None, &PassHistory::default())
            .map(|delay| delay.reason)
            .unwrap_or_default()
    }

    #[test]
    fn a_heavy_pass_waits_for_a_good_moment_but_only_for_a_day() {
        for (conditions, word) in [
            (Conditions { is_on_battery: true, ..calm() }, "battery"),
            (Conditions { is_hot: true, ..calm() }, "hot"),
            (Conditions { is_metered: true, ..calm() }, "metered"),
        ] {
            assert!(reason(&conditions, Pass::Reflection, Location::Remote, 23).contains(word));
            assert_eq!(reason(&conditions, Pass::Archivist, Location::Remote, 24), "");
            assert_eq!(reason(&conditions, Pass::Subconscious, Location::Remote, 0), "");
        }
        let no_network = Conditions { is_metered: true, is_offline: true, ..calm() };
        assert_eq!(reason(&no_network, Pass::Reflection, Location::Own { is_loaded: false }, 0), "");
        assert_eq!(reason(&no_network, Pass::Heartbeat, Location::Remote, 99), "there is no network");
    }

    #[test]
    fn on_battery_only_the_owner_lets_the_local_model_be_woken() {
        let battery = Conditions { is_on_battery: true, ..calm() };
        let asleep = Location::Own { is_loaded: false };
        assert!(Pass::ALL.iter().all(|pass| reason(&battery, *pass, asleep, 999).contains("not woken")));
        assert_eq!(reason(&battery, Pass::Subconscious, Location::Own { is_loaded: true }, 0), "");
        assert_eq!(
            reason(&Conditions { wakes_on_battery: true, ..battery }, Pass::Subconscious, asleep, 0),
            ""
        );
    }
}
