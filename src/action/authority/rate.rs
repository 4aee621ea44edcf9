//! Rate limits that keep a looping caller from flickering the desktop or flooding the owner with requests.

use std::collections::HashMap;
use std::sync::Mutex;

use jiff::{SignedDuration, Timestamp};

use super::AccessRequest;
use crate::base::protocol::{Caller, Refusal, RefusalCode};
use crate::base::sync::Locked;

const MINUTE: SignedDuration = SignedDuration::from_mins(1);
/// The multiplier for the owner's limit, since dragging a slider makes many calls.
const OWNERS_FACTOR: usize = 20;

/// The calls of the last minute, by caller and surface.
#[derive(Default)]
pub struct Rates(Mutex<HashMap<(String, String), Vec<Timestamp>>>);

impl Rates {
    pub fn check(
        &self,
        request: &AccessRequest<'_>,
        per_minute: usize,
        now: Timestamp,
    ) -> Result<(), Refusal> {
        let limit = if *request.caller == Caller::Owner {
            per_minute.saturating_mul(OWNERS_FACTOR)
        } else {
            per_minute
        };
        let surface = request.method.split('.').next().unwrap_or_default();
        let mut all = self.0.locked();
        all.retain(|_, times| {
            times.retain(|time| (SignedDuration::ZERO..MINUTE).contains(&now.duration_since(*time)));
            !times.is_empty()
        });
        let times = all.entry((request.caller.id().to_owned(), surface.to_owned())).or_default();
        if times.len() >= limit
            && let Some(oldest) = times.first()
        {
            let wait = (MINUTE - now.duration_since(*oldest)).as_secs_f64().ceil();
            return Err(RefusalCode::RefusedByState.because(format!(
                "over the rate limit of {limit} calls to {surface} a minute; wait {wait} s"
            )));
        }
        times.push(now);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::protocol::CallerRole;

    #[test]
    fn each_caller_has_its_own_minute_for_each_surface() {
        let rates = Rates::default();
        let agent = Caller::acting_as(Some(CallerRole::Agent));
        let call = |caller, method, second| {
            let now = Timestamp::from_second(second).unwrap();
            rates
                .check(&AccessRequest { caller, method, is_undo: false }, 2, now)
                .map_err(|refusal| refusal.reason)
        };
        assert_eq!((call(&agent, "dock.pin", 100), call(&agent, "dock.unpin", 110)), (Ok(()), Ok(())));
        assert!(call(&agent, "dock.pin", 120).unwrap_err().ends_with("2 calls to dock a minute; wait 40 s"));
        assert!(call(&agent, "media.play", 120).and(call(&Caller::Owner, "dock.pin", 120)).is_ok());
        assert!(call(&agent, "dock.pin", 160).is_ok());
        assert!(call(&agent, "dock.pin", 0).is_ok(), "the clock was set back");
        let far = 1 << 31;
        assert!(call(&agent, "dock.pin", far).and(call(&agent, "dock.pin", far)).is_ok());
        assert!(call(&agent, "dock.pin", 200).is_ok(), "it was years ahead, and is put right");
    }
}
