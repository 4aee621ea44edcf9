//! The `memory forget` command, which shows where a phrase occurs and removes it after confirmation.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::client::Client;
use super::output;
use super::prompter::Prompter;
use crate::api::bus::Continuity1Proxy;
use crate::base::protocol::{ConversationId, Extent, Findings, wire_name};
use crate::base::text;

const MAX_WORDS_SHOWN: usize = 20;

#[derive(clap::Args)]
pub struct Forget {
    /// The phrase to remove; it matches whole words only
    #[arg(required = true)]
    phrase: Vec<String>,
    /// Remove each whole line that contains the phrase
    #[arg(long)]
    lines: bool,
    /// Remove each memory file whose text or name contains the phrase, and each matching line elsewhere
    #[arg(long, conflicts_with = "lines")]
    files: bool,
    /// Do not ask for confirmation
    #[arg(long, short)]
    yes: bool,
}

pub async fn run(client: &Client, Forget { phrase, lines, files, yes }: Forget) -> Result<()> {
    let phrase = phrase.join(" ");
    let continuity = client.root::<Continuity1Proxy<'_>>().await?;
    let mut extent = if lines {
        Some(Extent::Line)
    } else if files {
        Some(Extent::File)
    } else {
        None
    };
    if !yes {
        let findings = continuity.find(&phrase).await?.0;
        if !findings.found.is_empty() {
            client.output.show(&findings, |findings| places(client, findings))?;
        } else if findings.reaches_other_devices {
            client.output.show(&findings, maybe_elsewhere)?;
        } else {
            client.output.show(&findings, not_found)?;
            return ensure_all_searched(&findings);
        }
        extent = Some(confirm(client, extent, &findings)?);
    }
    let extent = extent.unwrap_or_default();
    let findings = match extent {
        Extent::Phrase => continuity.forget(&phrase).await?.0,
        wider => continuity.forget_whole(&phrase, &wire_name(wider)).await?.0,
    };
    client.output.show(&findings, |findings| {
        if findings.found.is_empty() {
            not_found(findings)
        } else if yes {
            describe_removal(client, findings, extent)
        } else {
            format!("It is forgotten.{}\n{}", lone_words(findings), unreached(findings))
        }
    })?;
    ensure_all_searched(&findings)
}

/// Lists what was removed, for a user who gave `--yes` and so saw no preview.
fn describe_removal(client: &Client, findings: &Findings, extent: Extent) -> String {
    let places = places(client, findings);
    let deleted = deleted_files(findings, extent)
        .map(|paths| format!(" These files were deleted whole: {paths}"))
        .unwrap_or_default();
    format!("{places}\n\nIt is forgotten there.{deleted}\n{}", unreached(findings))
}

fn confirm(client: &Client, chosen: Option<Extent>, findings: &Findings) -> Result<Extent> {
    let prompter = Prompter::new(client.output.json);
    let extent = match chosen {
        Some(extent) => extent,
        None if prompter.is_interactive() => choose_extent(&prompter)?,
        None => bail!(
            "nothing was removed; add --yes to forget it for good, and --lines or --files to drop each line or file that holds it"
        ),
    };
    if !client.output.json
        && let Some(paths) = deleted_files(findings, extent)
    {
        output::print(&format!("\nThese files would be deleted, with all else that they hold: {paths}\n"))?;
    }
    ensure!(prompter.is_interactive(), "nothing was removed; add --yes to forget it for good");
    ensure!(prompter.confirm("Forget it for good? This cannot be undone.", false)?, "nothing was removed");
    Ok(extent)
}

fn choose_extent(prompter: &Prompter) -> Result<Extent> {
    let options = [
        "Only these words",
        "Each line that holds them",
        "Each memory file that holds them, and elsewhere each line",
        "Nothing",
    ];
    let choice = prompter.choose("What should be removed?", &options.map(String::from), 0)?;
    [Extent::Phrase, Extent::Line, Extent::File].get(choice).copied().context("nothing was removed")
}

fn deleted_files(findings: &Findings, extent: Extent) -> Option<String> {
    let paths = text::list(findings.found.iter().filter_map(|finding| finding.note.as_ref()));
    (extent == Extent::File && !paths.is_empty()).then_some(paths)
}

fn ensure_all_searched(findings: &Findings) -> Result<()> {
    ensure!(
        findings.unsearched.is_empty(),
        "it may still be in:\n- {}\n`memory forget NAME --files` removes a file of memory with its history",
        findings.unsearched.join("\n- ")
    );
    Ok(())
}

fn not_found(findings: &Findings) -> String {
    format!(
        "It is not in any text that could be searched.{}{}\n{}",
        lone_words(findings),
        longer_words(findings),
        unreached(findings)
    )
}

fn maybe_elsewhere(findings: &Findings) -> String {
    format!(
        "It is not in any text that could be searched here, but your other devices and the remote may hold it.{}{}",
        lone_words(findings),
        longer_words(findings)
    )
}

fn places(client: &Client, findings: &Findings) -> String {
    let lines = findings.found.iter().map(|finding| {
        format!("{} ({}×)\n  {}", name_of(client, Path::new(&finding.place)), finding.count, finding.sample)
    });
    lines.collect::<Vec<_>>().join("\n") + &lone_words(findings) + &longer_words(findings)
}

fn name_of(client: &Client, place: &Path) -> String {
    let is_record = place.parent().is_some_and(|dir| dir.ends_with("conversations"));
    match place.file_name().and_then(|name| name.to_str()?.strip_suffix(".jsonl")) {
        Some(id) if is_record => match ConversationId::from(id).as_subtask() {
            Some(name) => format!("the background record {name}"),
            None => format!("the conversation {}", output::short_id(id)),
        },
        _ => place.strip_prefix(client.folder.root()).unwrap_or(place).display().to_string(),
    }
}

fn lone_words(Findings { words, .. }: &Findings) -> String {
    let words = text::list(
        words.iter().map(|(word, files)| format!("{word} (in {})", text::counted(*files, "file"))),
    );
    if words.is_empty() {
        return String::new();
    }
    format!("\n\nWords of it also occur by themselves, and stay unless you forget them too: {words}")
}

fn longer_words(Findings { within, .. }: &Findings) -> String {
    let words = text::list(within.iter().take(MAX_WORDS_SHOWN));
    if words.is_empty() {
        return String::new();
    }
    let more = if within.len() > MAX_WORDS_SHOWN { ", and more" } else { "" };
    format!("\n\nThese longer words stay, unless you forget them too: {words}{more}")
}

fn unreached(findings: &Findings) -> String {
    format!("Copies may be left in:\n- {}", findings.unreached.join("\n- "))
}
