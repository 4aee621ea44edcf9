//! Turns the cron jobs of OpenClaw and Hermes into schedules that are held until the owner allows them.

use std::path::Path;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::{Value, json};

use super::copier::{self, Copier};
use crate::action::schedule::{HELD, Job};
use crate::base::protocol::Result;
use crate::base::{disk, text};
use crate::mind::continuity::foreign::{self, items, plain};

/// Returns the jobs in a `jobs.json`.
pub fn in_file(copier: &mut Copier, file: &Path) -> Vec<Value> {
    let Some(source) = copier::read_text(file) else { return Vec::new() };
    copier.mark_handled(file);
    match jsonc_parser::parse_to_serde_value::<Value>(&source, &jsonc_parser::ParseOptions::default()) {
        Ok(all) => items(all.get("jobs").unwrap_or(&all)).cloned().collect(),
        Err(error) => {
            copier.staged.note(format!(
                "The schedules were left behind, since {} is not JSON: {error}.",
                file.display()
            ));
            Vec::new()
        }
    }
}

/// Adds the jobs that can be expressed here, and names the rest. `zone` is that of a cron line that has none.
pub fn add(copier: &mut Copier, jobs: &[Value], zone: Option<&str>, device_zone: &TimeZone) -> Result<()> {
    for job in jobs {
        let name = text::headline(&plain(first_of([&job["name"], &job["id"], &job["jobId"]])), 60);
        let zone = job["schedule"]["tz"].as_str().or(zone).filter(|zone| !zone.is_empty());
        if let Err(why) = write(copier, job, &name, zone, device_zone)? {
            copier.staged.note(format!("The schedule {name:?} was left behind: {why}."));
            continue;
        }
        copier.staged.report.schedules += 1;
        if job["enabled"] == false {
            copier.staged.note(format!("The schedule {name:?} was switched off."));
        }
        if let Some(times) = job["repeat"]["times"].as_u64().filter(|_| job["schedule"]["kind"] != "once") {
            copier
                .staged
                .note(format!("The schedule {name:?} was to end after {times} runs, and now has no end."));
        }
    }
    if copier.staged.report.schedules > 0 {
        copier
            .staged
            .note("Its schedules are held. `schedule list` shows them, and `schedule allow` lets them run.");
    }
    Ok(())
}

/// The inner error says why the job cannot come over.
fn write(
    copier: &Copier,
    job: &Value,
    name: &str,
    zone: Option<&str>,
    device_zone: &TimeZone,
) -> Result<std::result::Result<(), String>> {
    let staged = &copier.staged;
    let source = when(&job["schedule"], zone, device_zone, staged.now()).and_then(|when| {
        let (kind, text) = task(job)?;
        Ok(format!("---\nkind: {kind}\nwhen: {}\n---\n{}\n", json!(when), copier.mask.apply(&text)))
    });
    let Ok(source) = source else { return Ok(source.map(drop)) };
    let file = staged.schedules_dir().join(HELD).join(format!("{}.md", text::slug(name)));
    disk::replace(&file, source)?;
    let checked = Job::read(&staged.profile.id, &file, device_zone).map(drop);
    if checked.is_err() {
        disk::remove(&file)?;
    }
    Ok(checked)
}

/// Returns the kind of schedule, and its text.
fn task(job: &Value) -> std::result::Result<(&'static str, String), String> {
    let payload = job.get("payload").unwrap_or(job);
    let kind = plain(&payload["kind"]).to_lowercase();
    if ["command", "script"].contains(&&*kind)
        || !plain(&job["script"]).is_empty()
        || !job["trigger"].is_null()
    {
        return Err("it runs a script".into());
    }
    if kind == "heartbeat" || plain(&payload["text"]).starts_with("__openclaw") {
        return Err("it is part of that program's own upkeep".into());
    }
    let mut text = plain(first_of([&payload["message"], &payload["prompt"], &payload["text"]]));
    let skills: Vec<_> = items(&job["skills"]).filter_map(Value::as_str).collect();
    for skill in if skills.is_empty() { Vec::from_iter(job["skill"].as_str()) } else { skills } {
        text = format!("{text}\nUse the skill {skill}.");
    }
    Ok((if kind == "systemevent" { "reminder" } else { "heartbeat" }, text))
}

fn when(
    schedule: &Value,
    zone: Option<&str>,
    device_zone: &TimeZone,
    now: Timestamp,
) -> std::result::Result<String, String> {
    let seconds = schedule["everyMs"].as_u64().map(|milliseconds| milliseconds / 1000);
    if let Some(seconds) = seconds.or(schedule["minutes"].as_u64().map(|minutes| minutes.saturating_mul(60)))
    {
        let units = [(3600, "hours"), (60, "minutes")].into_iter().find(|(length, _)| seconds % length == 0);
        let (length, unit) = units.unwrap_or((1, "seconds"));
        return Ok(format!("every {} {unit}", seconds / length));
    }
    let line = cron_line(schedule);
    if !line.is_empty() {
        let fields: Vec<_> = line.split_whitespace().collect();
        // Of six fields, OpenClaw's first is the seconds.
        let fields = fields.strip_prefix(&["0"]).filter(|rest| rest.len() == 5).unwrap_or(&fields);
        // In the device's own zone, it should go on following the device.
        let zone = zone.filter(|zone| Some(*zone) != device_zone.iana_name());
        return Ok(fields.iter().copied().chain(zone).collect::<Vec<_>>().join(" "));
    }
    let in_utc = foreign::time(first_of([&schedule["at"], &schedule["atMs"]]), &TimeZone::UTC);
    match in_utc.or_else(|| foreign::time(&schedule["run_at"], device_zone)) {
        Some(time) if time > now => Ok(format!("{time:.0}")),
        Some(_) => Err("its time is past".into()),
        None => Err(format!("there is no schedule of the kind {:?} here", plain(&schedule["kind"]))),
    }
}

fn cron_line(schedule: &Value) -> &str {
    [&schedule["expr"], &schedule["cron"], schedule].into_iter().find_map(Value::as_str).unwrap_or_default()
}

fn first_of<const N: usize>(values: [&Value; N]) -> &Value {
    values.into_iter().find(|value| !plain(value).is_empty()).unwrap_or(&Value::Null)
}
