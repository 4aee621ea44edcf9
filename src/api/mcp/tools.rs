//! The tools offered to MCP clients. The doc comments on their arguments become the schemas' descriptions.

use rmcp::model::Tool;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::Session;
use crate::action::Call;
use crate::base::nervous::TurnEvent;
use crate::base::protocol::{Access, Error, Kind, Object, Result, SearchOptions, TurnOutcome};
use crate::service::AppMessage;
use crate::store::memfs::Edit;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Ask {
    text: String,
    /// Begin a new conversation, and go on in that from now on.
    #[serde(default)]
    new: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Memory {
    command: MemoryCommand,
    /// A file such as reference/kiln.md, or for ls a folder.
    #[serde(default)]
    path: String,
    /// For write and append.
    content: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
enum MemoryCommand {
    Ls,
    Read,
    Write,
    Append,
    Delete,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Search {
    query: String,
    limit: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Body {}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Surface {
    /// Such as dock.pin. Leave it out to list all methods.
    method: Option<String>,
    #[serde(default)]
    args: Object,
    /// When to put the change back, such as "noon".
    until: Option<String>,
}

fn tool<T: JsonSchema + 'static>(name: &'static str, description: &'static str) -> Tool {
    Tool::new(name, description, Object::new()).with_input_schema::<T>()
}

fn parse<T: DeserializeOwned>(arguments: Object) -> Result<T> {
    serde_path_to_error::deserialize(serde_json::Value::from(arguments))
        .map_err(|error| Error::InvalidArgument(error.to_string()))
}

impl Session {
    pub(super) fn tools(&self) -> Vec<Tool> {
        let all = [
            (&[Access::Chat][..], tool::<Ask>("ask", "Say something to the companion, and get its reply.")),
            (
                &[Access::MemoryRead, Access::MemoryWrite],
                tool::<Memory>("memory", "The companion's memory, a folder of Markdown files."),
            ),
            (
                &[Access::MemoryRead],
                tool::<Search>("search", "Search the companion's memory and conversations."),
            ),
            (
                &[Access::Body],
                tool::<Body>("body", "What is believed about the device: battery, lock, presence and more."),
            ),
            (&[Access::Surfaces], tool::<Surface>("surface", "List or call the methods of the desktop.")),
        ];
        all.into_iter()
            .filter(|(scopes, _)| scopes.iter().any(|scope| self.app.has(*scope)))
            .map(|(_, tool)| tool)
            .collect()
    }

    pub(super) async fn call(&self, name: &str, arguments: Object) -> Result<String> {
        // A session outlives its agent, and a new conversation would take the folder that `agent restore` needs.
        if self.agent.turns.is_retired() {
            return Err(Error::NotFound("that agent has been deleted".into()));
        }
        match name {
            "ask" => self.ask(parse(arguments)?).await,
            "memory" => self.memory(parse(arguments)?).await,
            "search" => {
                let Search { query, limit } = parse(arguments)?;
                let options = SearchOptions { limit, ..SearchOptions::default() };
                let hits = self.app.search(&self.agent, &query, &options).await?;
                Ok(json!(hits).to_string())
            }
            "body" => {
                let Body {} = parse(arguments)?;
                let mut known = self.app.beliefs().await?;
                known.retain(|_, belief| belief.value.is_some());
                Ok(json!(known).to_string())
            }
            "surface" => self.surface(parse(arguments)?).await,
            _ => Err(Error::NotFound(format!("there is no tool {name:?}"))),
        }
    }

    async fn ask(&self, Ask { text, new }: Ask) -> Result<String> {
        self.app.require(Access::Chat)?;
        let busy =
            |_| Error::Conflict("this session has as many turns running as server.max_streams allows".into());
        let _permit = self.turns.try_acquire().map_err(busy)?;
        let conversation = self.app.default_conversation(&self.agent, new).await?;
        let mut subscription = self
            .app
            .start_turn(&self.agent, &conversation, AppMessage { text, ..AppMessage::default() })
            .await?;
        subscription.stops_when_dropped = true;
        let mut replies = Vec::new();
        while let Some(event) = subscription.next().await {
            match event {
                TurnEvent::Recorded { entry, .. }
                    if let Kind::Assistant { text, .. } = entry.kind.clone() =>
                {
                    replies.push(text);
                }
                TurnEvent::Finished { outcome: TurnOutcome::Failed, detail } => {
                    return Err(Error::Failed(detail));
                }
                TurnEvent::Finished { outcome: TurnOutcome::Stopped, .. } => {
                    return Err(Error::Failed("the person stopped the turn".into()));
                }
                TurnEvent::Finished { detail, .. } if !detail.is_empty() => {
                    replies.push(format!("[{detail}]"));
                }
                _ => {}
            }
        }
        Ok(replies.join("\n\n"))
    }

    async fn memory(&self, Memory { command, path, content }: Memory) -> Result<String> {
        let content = || content.ok_or_else(|| Error::InvalidArgument("content is missing".into()));
        let edit = match command {
            MemoryCommand::Ls => {
                return Ok(json!(self.app.list_files(&self.agent, &path).await?).to_string());
            }
            MemoryCommand::Read => return self.app.read_file(&self.agent, &path).await,
            MemoryCommand::Write => Edit::Write(content()?),
            MemoryCommand::Append => Edit::Append(content()?),
            MemoryCommand::Delete => Edit::Delete,
        };
        Ok(json!({"commit": self.app.edit_file(&self.agent, &path, edit).await?}).to_string())
    }

    async fn surface(&self, Surface { method, args, until }: Surface) -> Result<String> {
        self.app.require(Access::Surfaces)?;
        let Some(method) = method else {
            let manifests = self.app.surfaces().await?;
            let usage: Vec<_> = manifests.iter().flat_map(crate::action::surfaces::Manifest::usage).collect();
            return Ok(usage.join("\n"));
        };
        let outcome = self.app.call(&Call { method, arguments: args.into() }, until.as_deref()).await;
        let json = json!(outcome).to_string();
        if outcome.went_ahead() { Ok(json) } else { Err(Error::Failed(json)) }
    }
}
