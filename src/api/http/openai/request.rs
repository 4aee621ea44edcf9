//! Parses a chat client's request.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::http::error::{ApiError, ApiResult};
use crate::api::http::input::{Pictures, refuse_fields, text_of};
use crate::base::protocol::{Attachment, ImportedMessage, Object};
use crate::base::text;
use crate::bifrost::{ToolSpec, is_name_character};
use crate::service::{AppResult, Resent};

const UNSUPPORTED: [&str; 6] = ["functions", "logprobs", "audio", "prediction", "stop", "web_search_options"];
const MAX_TOOLS: usize = 256;
const MAX_TOOL_NAME_LENGTH: usize = 64;

#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "Ask")]
pub struct ChatRequest {
    /// An agent's name or id.
    pub model: String,
    messages: Vec<ChatMessage>,
    stream: Option<bool>,
    /// The client's own functions. The agent may call them, and the client then runs the calls.
    tools: Option<Vec<Value>>,
    #[serde(flatten)]
    pub rest: Object,
}

#[derive(Deserialize, JsonSchema)]
struct ChatMessage {
    #[serde(default)]
    role: String,
    /// Text, or a list of parts of the types text and image_url.
    #[serde(default)]
    content: Value,
    /// For the role tool: the call that this is the result of.
    tool_call_id: Option<String>,
}

impl ChatRequest {
    pub fn is_streamed(&self) -> bool {
        self.stream == Some(true)
    }

    pub fn field(&self, name: &str) -> &Value {
        self.rest.get(name).unwrap_or(&Value::Null)
    }

    pub fn refuse_fields(&self) -> ApiResult<()> {
        refuse_fields(&self.rest, &UNSUPPORTED)?;
        if !self.field("n").is_null() && self.field("n") != 1 {
            return Err(ApiError::unsupported("more than one choice"));
        }
        Ok(())
    }

    /// Fails if the client asks for a reply in a format, which a turn cannot promise.
    pub fn refuse_format(&self) -> ApiResult<()> {
        if !self.field("response_format").is_null() && self.field("response_format")["type"] != "text" {
            return Err(ApiError::unsupported("response_format"));
        }
        Ok(())
    }

    /// What follows the assistant's last message is new, and what comes before it is history.
    pub fn parse(&self) -> ApiResult<Resent> {
        let first_new =
            self.messages.iter().rposition(|it| it.role == "assistant").map_or(0, |last| last + 1);
        let mut resent = Resent { tools: self.tools()?, ..Resent::default() };
        let mut instructions = Vec::new();
        let mut texts = Vec::new();
        let (mut old_pictures, mut new_pictures) = (Pictures::default(), Pictures::default());
        for (index, ChatMessage { role, content, tool_call_id }) in self.messages.iter().enumerate() {
            let before = old_pictures.len();
            let content = match role.as_str() {
                "system" | "developer" => text_of(content)?,
                _ if index >= first_new => new_pictures.take_from(content)?,
                _ => old_pictures.take_from(content)?,
            };
            match (role.as_str(), index >= first_new) {
                ("system" | "developer", _) => instructions.push(content),
                ("user", true) => texts.push(content),
                ("tool", true) => {
                    let call_id = tool_call_id
                        .clone()
                        .ok_or_else(|| ApiError::invalid("a tool message needs tool_call_id"))?;
                    resent.results.push(AppResult { call_id, output: content });
                }
                ("user" | "assistant", false)
                    if !content.trim().is_empty() || old_pictures.len() > before =>
                {
                    resent.history.push(ImportedMessage {
                        role: role.clone(),
                        content,
                        name: None,
                        time: None,
                    });
                }
                ("user" | "assistant" | "tool", _) => {}
                (other, _) => {
                    return Err(ApiError::unsupported(&format!("the role {:?}", text::headline(other, 40))));
                }
            }
        }
        instructions.extend(self.demand_for_call());
        resent.instructions = instructions.join("\n\n");
        resent.text = texts.join("\n\n");
        old_pictures.keep_last(Attachment::MAX.saturating_sub(new_pictures.len()));
        resent.earlier_attachments = old_pictures.into_attachments("the pictures of earlier messages");
        resent.attachments = new_pictures.into_attachments(Pictures::SOURCE);
        if resent.text.trim().is_empty() && resent.results.is_empty() && resent.attachments.is_empty() {
            return Err(ApiError::invalid("the last message must be the user's, and not empty"));
        }
        Ok(resent)
    }

    fn tools(&self) -> ApiResult<Vec<ToolSpec>> {
        let given = self.tools.as_deref().filter(|_| self.field("tool_choice") != "none").unwrap_or_default();
        if given.len() > MAX_TOOLS {
            return Err(ApiError::invalid(format!("tools: there may be at most {MAX_TOOLS}")));
        }
        let tools = given.iter().map(parse_tool).collect::<ApiResult<Vec<_>>>()?;
        let mut names = BTreeSet::new();
        match tools.iter().find(|tool| !names.insert(&tool.name)) {
            Some(second) => Err(ApiError::invalid(format!("tools: two are named {}", second.name))),
            None => Ok(tools.clone()),
        }
    }

    /// Puts `tool_choice` into words. Many models refuse to be forced, and the agent may need its own tools first.
    fn demand_for_call(&self) -> Option<String> {
        let choice = self.field("tool_choice");
        let name = choice["function"]["name"].as_str().map(|name| text::headline(name, MAX_TOOL_NAME_LENGTH));
        let wanted = name.or_else(|| (choice == "required").then(|| "one of this app's tools".into()))?;
        Some(format!("Answer by calling {wanted}."))
    }
}

fn parse_tool(tool: &Value) -> ApiResult<ToolSpec> {
    if tool.get("type").is_some_and(|kind| kind != "function") {
        return Err(ApiError::unsupported("a tool that is not a function"));
    }
    let function = &tool["function"];
    let name = function["name"].as_str().unwrap_or_default();
    if !(1..=MAX_TOOL_NAME_LENGTH).contains(&name.len()) || !name.chars().all(is_name_character) {
        return Err(ApiError::invalid(format!(
            "tools: a function's name must be 1 to {MAX_TOOL_NAME_LENGTH} letters, digits, _ or -, not {:?}",
            text::headline(name, 80)
        )));
    }
    // Clients leave these two out for a function without parameters, and providers insist on them.
    let mut parameters = function["parameters"].as_object().cloned().unwrap_or_default();
    parameters.entry("type").or_insert_with(|| json!("object"));
    parameters.entry("properties").or_insert_with(|| json!({}));
    Ok(ToolSpec {
        name: name.to_owned(),
        description: function["description"].as_str().unwrap_or_default().to_owned(),
        parameters: parameters.into(),
    })
}
