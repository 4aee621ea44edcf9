//! The limits on new jobs, which mostly keep heartbeats from running up a bill.

use jiff::{SignedDuration, ZonedDateTime};

use super::job::{Job, SUBCONSCIOUS_HEARTBEAT, Task};
use crate::base::protocol::{Caller, Refusal, RefusalCode, ScheduleKind};
use crate::base::text;

const MAX_JOBS: usize = 200;
/// Each run is a paid turn, so only the owner may set a heartbeat that comes more often.
const MIN_AGENT_HEARTBEAT_INTERVAL: SignedDuration = SignedDuration::from_mins(15);
/// This and the next two constants limit the heartbeats that the subconscious creates.
const MAX_HEARTBEATS: usize = 3;
const MIN_HEARTBEAT_INTERVAL: SignedDuration = SignedDuration::from_hours(1);
pub const MAX_HEARTBEAT_LIFETIME: SignedDuration = SignedDuration::from_hours(7 * 24);

pub fn check(caller: &Caller, job: &Job, others: &[Job], now: &ZonedDateTime) -> Result<(), Refusal> {
    if others.len() >= MAX_JOBS {
        return Err(RefusalCode::RefusedByState
            .because(format!("there are {MAX_JOBS} schedules already; cancel some")));
    }
    if let Some(other) =
        others.iter().find(|it| job.task == Task::Brief && it.task == job.task && it.when == job.when)
    {
        return Err(RefusalCode::RefusedByState
            .because(format!("{} is a brief at that time already; cancel it first", other.name)));
    }
    if job.task == SUBCONSCIOUS_HEARTBEAT {
        return check_own(job, others, now).map_err(|why| RefusalCode::NotPermitted.because(why));
    }
    if job.task.kind() == ScheduleKind::Heartbeat
        && *caller != Caller::Owner
        && has_gap_under(MIN_AGENT_HEARTBEAT_INTERVAL, job, now)
    {
        return Err(RefusalCode::NotPermitted.because(
            "a heartbeat may come at most every 15 minutes, unless the user sets it with `souveraine schedule heartbeat`",
        ));
    }
    Ok(())
}

/// Whether two of the job's next runs are closer than `interval`.
fn has_gap_under(interval: SignedDuration, job: &Job, now: &ZonedDateTime) -> bool {
    let times: Vec<_> = job.when.following(job.saved, now).take(50).collect();
    times.array_windows().any(|[first, second]| second.duration_since(*first) < interval)
}

fn check_own(job: &Job, others: &[Job], now: &ZonedDateTime) -> Result<(), String> {
    let own: Vec<_> = others.iter().filter(|other| other.task == SUBCONSCIOUS_HEARTBEAT).collect();
    let is_too_often = job.when.is_event() || has_gap_under(MIN_HEARTBEAT_INTERVAL, job, now);
    if own.iter().any(|other| text::comparable(&other.text) == text::comparable(&job.text)) {
        Err("that heartbeat is set already".into())
    } else if own.len() >= MAX_HEARTBEATS {
        Err(format!("the subconscious may have {MAX_HEARTBEATS} heartbeats; cancel one first"))
    } else if job.when.repeats() && is_too_often {
        Err("a heartbeat set by the subconscious may repeat only by the clock, and at most once an hour"
            .into())
    } else if job.when.next(job.saved, now).is_some_and(|first| Some(first) >= job.expires) {
        Err("a heartbeat set by the subconscious must come within a week".into())
    } else {
        Ok(())
    }
}
