//! Prints results on standard output, and notes, warnings and errors on standard error.

use std::io::{self, IsTerminal, Write};

use anyhow::Result;
use console::{Alignment, measure_text_width, pad_str, style};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use jiff::Timestamp;
use serde::Serialize;

pub use crate::base::protocol::short_id;

/// An error that has already been shown to the user, and only carries the exit status.
#[derive(Debug, thiserror::Error)]
#[error("exit status {0}")]
pub struct Reported(pub u8);

#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    /// Prints `value` as one line of JSON with `--json`, and otherwise as the text from `for_people`.
    pub fn show<T: Serialize>(self, value: &T, for_people: impl FnOnce(&T) -> String) -> Result<()> {
        let text = if self.json { serde_json::to_string(value)? } else { for_people(value) };
        let end = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
        Ok(print(&format!("{text}{end}"))?)
    }
}

/// Prints text unchanged to a pipe, and without control characters to a terminal.
pub fn print(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    if stdout.is_terminal() {
        stdout.write_all(inert(text).as_bytes())?;
    } else {
        stdout.write_all(text.as_bytes())?;
    }
    stdout.flush()
}

/// Removes control characters other than newlines and tabs.
pub fn inert(text: &str) -> String {
    text.chars().filter(|c| !c.is_control() || ['\n', '\t'].contains(c)).collect()
}

pub fn note(text: &str) {
    let _ = writeln!(io::stderr(), "{}", inert(text));
}

pub fn warn(text: &str) {
    let _ = writeln!(io::stderr(), "{} {}", style("warning:").for_stderr().yellow().bold(), inert(text));
}

pub fn warn_each<'a>(texts: impl IntoIterator<Item = &'a String>) {
    texts.into_iter().for_each(|text| warn(text));
}

pub fn error(text: &str) {
    let _ = writeln!(io::stderr(), "{} {}", style("error:").for_stderr().red().bold(), inert(text));
}

/// Wraps prose to the terminal's width.
pub fn wrapped(text: &str) -> String {
    let width = console::Term::stdout().size_checked().map(|(_, columns)| usize::from(columns).min(100));
    width.map_or_else(|| text.to_owned(), |width| textwrap::fill(text, width))
}

pub fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    table_of(&rows.into_iter().map(Vec::from).collect::<Vec<_>>()).join("\n")
}

/// Formats rows with their columns aligned.
pub fn table_of(rows: &[Vec<String>]) -> Vec<String> {
    let width = |column| {
        rows.iter().filter_map(|row| row.get(column)).map(|cell: &String| measure_text_width(cell)).max()
    };
    let widths: Vec<_> = (0..).map_while(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).map(|(cell, width)| pad_str(cell, *width, Alignment::Left, None));
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}

pub fn local_time(time: Timestamp) -> String {
    time.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%Y-%m-%d %H:%M").to_string()
}

/// Returns a progress bar on standard error, which shows only at a terminal. `amounts` is a template of indicatif.
pub fn progress_bar(label: &'static str, amounts: &str, total: u64) -> ProgressBar {
    let style = ProgressStyle::with_template(&format!("{{msg}} {{wide_bar}} {amounts}, {{eta}} left"));
    let bar = ProgressBar::new(total).with_message(label).with_finish(ProgressFinish::AndClear);
    bar.with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
}

pub fn bytes_bar(label: &'static str, bytes: u64) -> ProgressBar {
    progress_bar(label, "{bytes}/{total_bytes}", bytes)
}
