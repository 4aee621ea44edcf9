//! Gives this machine a copy of a reminder that is set on a remote, since this is where the user is.

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use serde_json::Value;

use super::client::{Client, schedules_if_running};
use crate::action::schedule::RemoteCopy;
use crate::api::bus::{Dict, RemindOptions};
use crate::base::protocol::{ActionOutcome, ScheduleInfo};

/// Copies the reminder in a remote's `receipt`, and adds notes to that on where it shows.
pub async fn copy(client: &Client, remote: &str, typed: &str, receipt: &mut Value) {
    let notes = |receipt: &Value| -> Vec<String> {
        serde_json::from_value(receipt["notes"].clone()).unwrap_or_default()
    };
    let there = notes(receipt);
    let (summary, here) = match Box::pin(add(client, remote, typed, receipt)).await {
        Ok(own) => {
            (format!("It shows here too: {}.", own["first"].as_str().unwrap_or_default()), notes(&own))
        }
        Err(why) => (format!("It shows only on {remote}: {why}."), Vec::new()),
    };
    let of_remote = there
        .iter()
        .map(|note| if here.contains(note) { note.clone() } else { format!("On {remote}: {note}") });
    let of_here = here.iter().filter(|note| !there.contains(note)).map(|note| format!("Here: {note}"));
    receipt["notes"] = [summary].into_iter().chain(of_remote).chain(of_here).collect();
}

/// Returns the copy's receipt.
async fn add(client: &Client, remote: &str, typed: &str, receipt: &Value) -> Result<Value> {
    let job: ScheduleInfo = serde_json::from_value(receipt.clone())?;
    let schedules =
        schedules_if_running(&client.folder).await.context("no service is running on this machine")?;
    let name = RemoteCopy { original: job.name, remote: remote.into() }.name();
    let set = async |when: String| -> Result<ActionOutcome> {
        let options = RemindOptions { until_done: job.until_done, copy_of: Some(name.clone()) };
        Ok(schedules.remind(when, job.text.clone(), Dict(options)).await?.0.into())
    };
    // A single time is taken as the remote understood it, so that both machines mean the same moment.
    let time = job.next.filter(|_| !job.repeats);
    let mut outcome = set(time.map_or(typed.to_owned(), |time| time.to_string())).await?;
    if outcome.result.is_none() && time.is_some_and(|time| time <= Timestamp::now()) {
        outcome = set("now".into()).await?;
    }
    let Some(own) = outcome.result else { bail!(outcome.reason.unwrap_or_default()) };
    Ok(own)
}

/// Cancels the copy of a remote's reminder, if there is one. The service would too, but only while it reaches the remote.
pub async fn cancel(client: &Client, remote: &str, name: &str) -> Result<()> {
    let Some(schedules) = schedules_if_running(&client.folder).await else { return Ok(()) };
    let name = RemoteCopy { original: name.into(), remote: remote.into() }.name();
    if schedules.list().await?.0.iter().any(|job| job.0.name == name) {
        schedules.cancel(&name).await?;
    }
    Ok(())
}
