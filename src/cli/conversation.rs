//! The `conversation` command, which lists, prints, imports and deletes conversations.

use anyhow::{Context, Result, ensure};

use super::client::Client;
use super::continuity;
use super::output::{inert, local_time, short_id, table};
use super::prompter::Prompter;
use super::talk::{call_line, ending_line, reflex_lines, result_line, thought_lines};
use crate::api::bus::{Agent1Proxy, Continuity1Proxy, Dict, HistoryOptions};
use crate::base::protocol::{Entry, Kind, Object, is_named};
use crate::base::text::counted;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Delete a conversation permanently; the agent's notes about it stay in memory
    Delete {
        /// Its id, or the end of it
        id: String,
        /// Do not ask for confirmation
        #[arg(long, short)]
        yes: bool,
    },
    /// Import an export of ChatGPT or Claude (its zip or conversations.json), or one conversation as JSON
    /// lines, each {role, content, name?, time?}
    Import { file: std::path::PathBuf },
    /// List conversations, the latest first
    List,
    /// Print a conversation; with --json, every entry of its record
    Show {
        /// Its id, or the end of it; the default is the current one, or else the latest
        id: Option<String>,
        /// Print only the turns around this message, by the id that `search` shows
        #[arg(long, value_name = "MESSAGE")]
        around: Option<String>,
    },
}

pub async fn run(client: &Client, command: Command) -> Result<()> {
    let agent = client.agent(None).await?;
    match command {
        Command::Delete { id, yes } => delete(client, &id, yes).await,
        Command::Import { file } if super::import::is_export(&file)? => {
            continuity::import_conversations(client, &file).await
        }
        Command::Import { file } => {
            let messages: Vec<_> = super::import::read(&file)?.into_iter().map(Dict).collect();
            let count = messages.len();
            let id = agent.import_conversation(messages).await?;
            client.output.show(&serde_json::json!({"id": id, "messages": count}), |_| {
                format!("Imported {} as the conversation {}.", counted(count, "message"), short_id(&id))
            })
        }
        Command::List => {
            let all: Vec<_> = agent.list_conversations().await?.into_iter().map(|info| info.0).collect();
            client.output.show(&all, |all| {
                table(all.iter().map(|info| {
                    let id = short_id(&info.id);
                    [
                        format!("{} {id}", if info.is_current { "*" } else { " " }),
                        local_time(info.updated),
                        info.title.clone(),
                    ]
                }))
            })
        }
        Command::Show { id, around } => {
            let name = agent.name().await?;
            // Only scripts may have spoken so far.
            let id = match id {
                None if agent.current_conversation().await?.is_empty() => {
                    agent.list_conversations().await?.first().map(|latest| latest.0.id.to_string())
                }
                id => id,
            };
            let lines = full_history(&agent, id.unwrap_or_default()).await?;
            let shown = around.map_or(Ok(&lines[..]), |message| turns_around(&lines, &message))?;
            client.output.show(&shown, |lines| {
                let entries =
                    lines.iter().filter_map(|line| serde_json::from_value(line.clone().into()).ok());
                entries
                    .filter_map(|entry| describe(&entry, &name))
                    .collect::<Vec<_>>()
                    .join("\n")
                    .trim_start()
                    .to_owned()
            })
        }
    }
}

async fn delete(client: &Client, wanted: &str, yes: bool) -> Result<()> {
    if !yes {
        let prompter = Prompter::new(client.output.json);
        ensure!(prompter.is_interactive(), "nothing was removed; add --yes to delete it for good");
        let all = client.agent(None).await?.list_conversations().await?;
        let title = all.iter().find(|info| is_named(&info.0.id, wanted)).map_or(wanted, |info| &info.0.title);
        let question = format!("Delete \"{}\" for good? This cannot be undone.", inert(title));
        ensure!(prompter.confirm(&question, false)?, "nothing was removed");
    }
    let id = client.root::<Continuity1Proxy<'_>>().await?.delete_conversation(&client.agent, wanted).await?;
    client.output.show(&serde_json::json!({"id": id}), |_| {
        format!(
            "Deleted {}. Notes and other conversations that mention it are kept; `search` finds them.",
            short_id(&id)
        )
    })
}

async fn full_history(agent: &Agent1Proxy<'_>, mut conversation: String) -> Result<Vec<Object>> {
    let mut pages = Vec::new();
    let mut before = None;
    loop {
        let (page, state) =
            agent.history(&conversation, Dict(HistoryOptions { limit: None, before })).await?;
        before = page.first().and_then(|first| Some(first.0.get("id")?.as_str()?.to_owned()));
        conversation = state.0.conversation.into();
        pages.push(page);
        if before.is_none() {
            return Ok(pages.into_iter().rev().flatten().map(|line| line.0).collect());
        }
    }
}

/// Returns the turn of a message, with the two turns before it and after it.
fn turns_around<'a>(lines: &'a [Object], message: &str) -> Result<&'a [Object]> {
    let turns: Vec<_> = lines.chunk_by(|a, b| a.get("turn") == b.get("turn")).collect();
    let is_wanted =
        |line: &Object| line.get("id").and_then(|id| id.as_str()).is_some_and(|id| is_named(id, message));
    let found = turns.iter().position(|turn| turn.iter().any(is_wanted));
    let found = found.with_context(|| format!("that conversation has no message {message:?}"))?;
    let start_of = |turn: usize| turns.iter().take(turn).map(|turn| turn.len()).sum::<usize>();
    Ok(&lines[start_of(found.saturating_sub(2))..start_of(found + 3)])
}

fn describe(entry: &Entry, agent: &str) -> Option<String> {
    Some(match &entry.kind {
        Kind::User { text, name } => {
            format!("\n{}, {}:\n{text}\n", name.as_deref().unwrap_or("You"), local_time(entry.time))
        }
        Kind::Assistant { text, name, .. } => {
            format!("{}:\n{}", name.as_deref().unwrap_or(agent), text.trim())
        }
        Kind::Outside { source, text, .. } => {
            let counts = [(text.lines().count(), "line"), (entry.kind.pictures().count(), "picture")];
            let parts =
                counts.into_iter().filter(|(count, _)| *count > 0).map(|(count, noun)| counted(count, noun));
            format!("\n[{} attached from {source}]", parts.collect::<Vec<_>>().join(" and "))
        }
        Kind::Recalled { quotes } => {
            quotes.iter().fold("Recalled:".to_owned(), |all, quote| format!("{all}\n  {quote}")) + "\n"
        }
        Kind::Title { text } => text.clone(),
        Kind::Notice { text } => format!("[{text}]"),
        Kind::Thought { source, text, .. } => thought_lines(source, text),
        Kind::Prompt { text } => {
            format!("[Another program's system prompt, of {} lines]", text.lines().count())
        }
        Kind::Reflex(run) => reflex_lines(run),
        Kind::RaisedHand => "[You raised a hand]".into(),
        Kind::ToolCall(call) => call_line(call),
        Kind::ToolResult(result) => result_line(result),
        Kind::Finished { outcome, detail } => format!("[{}]", ending_line(*outcome, detail)?),
        _ => return None,
    })
}
