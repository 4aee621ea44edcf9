//! The `machine` surface: shows processes, units, the journal and disks, and changes nothing.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::process::Stdio;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use regex::Regex;
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use zbus::OwnedObjectPath;

use super::{BuiltIn, text};
use crate::action::surfaces::provider::{Provider, ProviderError, Reply};
use crate::base::sync::blocking;
use crate::base::text::headline;
use crate::base::{Base, clock};
use crate::device::body::wire::bus::{self, SYSTEMD};
use crate::device::body::wire::processes::{self, TICKS_PER_SECOND};
use crate::device::body::wire::{disks, in_time};

pub const SURFACE: BuiltIn =
    BuiltIn { manifest: MANIFEST, provider: |device| Box::new(Machine(device.base)) };

const MANIFEST: &str = r#"
surface = "machine"
summary = "What runs on this machine, what has failed, and why"
outside_text = true

[methods.processes]
summary = "The processes that use the most; 100% is one core"
parameters = [{ name = "by", type = "choice", options = ["cpu", "memory"], default = "cpu" }]
effect = "read"

[methods.process]
summary = "A process's command line, parent and start"
parameters = [{ name = "pid", type = "integer", min = 1 }]
effect = "disruptive"
only_reads = true

[methods.units]
summary = "The systemd units that have failed, or all whose names hold a word"
parameters = [{ name = "name", type = "string", default = "" }]
effect = "read"

[methods.journal]
summary = "A unit's log, or else the warnings since boot; the newest line first"
parameters = [{ name = "unit", type = "string", default = "" }, { name = "lines", type = "integer", min = 1, max = 500, default = 40 }]
effect = "disruptive"
only_reads = true
timeout = 20

[methods.disks]
summary = "How full each local disk is"
effect = "read"
"#;

const SAMPLE: Duration = Duration::from_millis(500);
const MAX_PROCESSES: usize = 12;
const MAX_JOURNAL_BYTES: u64 = 1 << 20;
const MAX_LINE: usize = 500;
/// What comes before a password that is known by its place and not by its shape: `--password x`, `TOKEN=x`,
/// `-u name:x` or MySQL's `-px`.
const BEFORE_A_PASSWORD: [&str; 4] = [
    r"(?i) --?[\w-]*(?:pass|pwd|token|secret|key|auth)[\w-]*[ =]",
    r#"(?i)(?:pass(?:word|wd|phrase)?|pwd|token|secret|key|authorization)["']?(?:=|: *)(?:basic |bearer )?"#,
    r" (?:-u ?|--user[ =])[^\s:]+:",
    r"\b(?:mysql|mariadb|sshpass)\S*(?: \S+)*? -p ?",
];

struct Machine(Base);

impl Provider for Machine {
    fn invoke<'a>(&'a self, method: &'a str, arguments: &'a Value) -> BoxFuture<'a, Reply> {
        Box::pin(async move {
            Ok(Some(match method {
                "processes" => busiest(text(arguments, "by") == "memory").await,
                "process" => self.process(arguments["pid"].as_i64().unwrap_or_default()).await?,
                "units" => units(&text(arguments, "name").to_lowercase()).await?,
                "journal" => self.journal(text(arguments, "unit").trim(), &arguments["lines"]).await?,
                _ => blocking(local_disks).await,
            }))
        })
    }
}

impl Machine {
    async fn process(&self, id: i64) -> Result<Value, ProviderError> {
        let read = move || {
            Some((processes::read(id.try_into().ok()?)?, fs::read(format!("/proc/{id}/cmdline")).ok()?))
        };
        let (process, command) = blocking(read)
            .await
            .ok_or_else(|| ProviderError::Failed(format!("no process {id} is running")))?;
        let command = String::from_utf8_lossy(&command).replace('\n', " ");
        // The quotes keep a password with spaces in one piece.
        let words = command.split_terminator('\0').map(|word| match word.split_once('=') {
            _ if !word.contains(' ') => word.to_owned(),
            Some((option, value)) if !option.contains(' ') => format!("{option}='{value}'"),
            _ => format!("'{word}'"),
        });
        let command = self.masked(&words.collect::<Vec<_>>().join(" "))?;
        let started = jiff::Timestamp::from_second(process.started)
            .map(|time| clock::format_time(time, &self.0.clock.now()));
        Ok(
            json!({"name": process.name, "command": headline(&command, 2 * MAX_LINE), "parent": process.parent, "started": started.ok()}),
        )
    }

    async fn journal(&self, unit: &str, lines: &Value) -> Result<Value, ProviderError> {
        let program = self.0.settings().environment.find_program("journalctl");
        let mut command = tokio::process::Command::new(
            program.ok_or_else(|| ProviderError::unavailable("journalctl is not installed"))?,
        );
        command.args([
            "--no-pager",
            "--quiet",
            "--no-hostname",
            "--reverse",
            "--output=short-iso",
            &format!("--lines={lines}"),
        ]);
        if unit.is_empty() {
            command.args(["--boot", "--priority=warning"]);
        } else {
            command.args([format!("--unit={unit}"), format!("--user-unit={unit}")]);
        }
        let failed = |error| ProviderError::Failed(format!("journalctl: {error}"));
        let mut child = command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .kill_on_drop(true)
            .spawn()
            .map_err(failed)?;
        let mut output = Vec::new();
        if let Some(pipe) = child.stdout.take() {
            pipe.take(MAX_JOURNAL_BYTES).read_to_end(&mut output).await.map_err(failed)?;
        }
        let lines: Vec<_> = self
            .masked(&String::from_utf8_lossy(&output))?
            .lines()
            .map(|line| headline(line, MAX_LINE))
            .collect();
        if lines.is_empty() {
            return Ok(
                json!({"results": [], "note": "There is no such line that this user may read. The system's log needs the group systemd-journal."}),
            );
        }
        Ok(json!({"results": lines}))
    }

    fn masked(&self, text: &str) -> Result<String, ProviderError> {
        BEFORE_A_PASSWORD.iter().try_fold(self.0.mask.apply(text), |text, before| {
            let password = Regex::new(&format!(r#"({before})(?:"[^"\n]*"|'[^'\n]*'|\S+)"#));
            let password = password.map_err(|error| ProviderError::Failed(error.to_string()))?;
            Ok(password.replace_all(&text, "${1}[secret]").into_owned())
        })
    }
}

async fn busiest(by_memory: bool) -> Value {
    let before: HashMap<_, _> = blocking(|| processes::all().map(|it| (it.id, it.ticks)).collect()).await;
    let began = Instant::now();
    tokio::time::sleep(SAMPLE).await;
    let mut all: Vec<_> = blocking(|| processes::all().collect()).await;
    let ticks_passed = began.elapsed().as_secs_f64() * TICKS_PER_SECOND as f64;
    for process in &mut all {
        process.ticks -= before.get(&process.id).unwrap_or(&0);
    }
    all.sort_by_key(|it| if by_memory { (-it.resident_bytes, 0) } else { (-it.ticks, -it.resident_bytes) });
    let results = all.iter().take(MAX_PROCESSES).map(|it| {
        let cpu = (100.0 * it.ticks as f64 / ticks_passed).round() as i64;
        json!({"pid": it.id, "name": it.name, "cpu_percent": cpu, "memory_mib": it.resident_bytes >> 20})
    });
    json!({"results": results.collect::<Vec<_>>()})
}

/// A row of systemd's `ListUnits`, which starts with the name, the description, and the load, active and sub state.
type UnitRow =
    (String, String, String, String, String, String, OwnedObjectPath, u32, String, OwnedObjectPath);

async fn units(word: &str) -> Result<Value, ProviderError> {
    let (mut results, mut unseen) = (Vec::new(), Vec::new());
    for (manager, bus) in [("user", bus::session().await), ("system", bus::system().await)] {
        let rows = in_time(async { SYSTEMD.call::<Vec<UnitRow>>(&bus?, "ListUnits", &()).await }).await;
        let rows =
            rows.inspect_err(|error| unseen.push(format!("the {manager}'s systemd: {}", error.detail)));
        // The description is left out, since that of a transient unit is its command line.
        for (name, _, _, state, detail, ..) in rows.unwrap_or_default() {
            if if word.is_empty() { state == "failed" } else { name.to_lowercase().contains(word) } {
                results.push(json!({"unit": name, "of": manager, "state": format!("{state} ({detail})")}));
            }
        }
    }
    if let [user, system] = &unseen[..] {
        return Err(ProviderError::unavailable(format!("{user}; {system}")));
    }
    Ok(json!({"results": results, "not_seen": unseen.pop()}))
}

/// Leaves out network mounts, since a dead one would hang. Blocks on disk I/O.
fn local_disks() -> Value {
    let mounts = fs::read("/proc/self/mounts").unwrap_or_default();
    let mounts = String::from_utf8_lossy(&mounts);
    let mut devices = BTreeSet::new();
    let results = mounts.lines().filter_map(|line| {
        let [device, folder, kind, ..] = line.split(' ').collect::<Vec<_>>()[..] else { return None };
        let is_local = folder == "/" || kind == "zfs" || (device.starts_with("/dev/") && kind != "squashfs");
        let folder = Some(folder.replace("\\040", " ")).filter(|_| is_local && devices.insert(device))?;
        let usage = disks::usage(folder.as_ref()).ok()?;
        Some(json!({"folder": folder, "percent_full": usage.percent, "free_mib": usage.free_bytes >> 20}))
    });
    json!({"results": results.collect::<Vec<_>>()})
}
