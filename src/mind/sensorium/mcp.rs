//! The `mcp` tool. One tool covers all MCP servers, so that their documentation takes no room in the context
//! window until the agent asks for it.

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::future::BoxFuture;
use rmcp::model::CallToolResult;
use serde_json::{Value, json};

use super::{Arguments, Context, Output, Parameter, Tool, ToolInfo, commands};
use crate::action::authority::{ActionSpec, Sink};
use crate::action::convert::Picture;
use crate::base::protocol::{Blob, Content, Effect, Part};
use crate::base::sync::blocking;
use crate::base::text;

pub const NAME: &str = "mcp";
const MAX_MEDIA_BYTES: usize = 32 << 20;

pub struct Mcp;

impl Tool for Mcp {
    fn info(&self) -> ToolInfo {
        ToolInfo {
            name: NAME,
            description: "The tools of the person's MCP servers. list names a server's tools, and with a tool gives its arguments; call runs one.",
            detail: "",
            parameters: vec![
                commands(&["list", "call"]),
                Parameter::text("server", ""),
                Parameter::text("tool", ""),
                Parameter::object("args", "The tool's arguments").aliases(&["arguments"]),
            ],
            example: r#"{"command": "call", "server": "SERVER", "tool": "TOOL", "args": {}}"#,
        }
    }

    fn run<'a>(&'a self, arguments: &'a Arguments, context: &'a Context) -> BoxFuture<'a, Output> {
        Box::pin(async move {
            let servers: Vec<_> =
                context.base.settings().config.mcp_servers().map(|(name, _)| name.clone()).collect();
            let Some(server) = arguments.text("server").filter(|name| servers.iter().any(|it| it == name))
            else {
                return Err(format!("server must be one of: {}.", text::list(&servers)));
            };
            if arguments.need("command")? == "list" {
                return context
                    .perform(Effect::Read, arguments, list(server, arguments.text("tool"), context))
                    .await;
            }
            // Every call counts as disruptive, since a server's claim that a tool is harmless is not trusted.
            let tool = arguments.need("tool")?;
            let args = arguments.object("args");
            let spec = ActionSpec::new(
                Effect::Disruptive,
                format!("Call {tool} of the MCP server {server} with {args}"),
            );
            let spec = ActionSpec { sink: Some(Sink::Network), ..spec };
            context
                .perform_named(
                    &format!("{NAME}.{server}.{tool}"),
                    args.clone(),
                    Ok((spec, Box::pin(call(server, tool, &args, context)))),
                )
                .await
        })
    }
}

async fn list(server: &str, wanted: Option<&str>, context: &Context) -> Output {
    context.mark_outside(&format!("the MCP server {server}"));
    let tools = context.services.mcp.tools(server, &context.base.settings()).await?;
    if let Some(tool) = tools.iter().find(|tool| Some(tool.name.as_ref()) == wanted) {
        return Ok(json!({"name": tool.name, "description": tool.description, "args": tool.input_schema})
            .to_string());
    }
    let line = |tool: &rmcp::model::Tool| {
        let parameters = tool
            .input_schema
            .get("properties")
            .and_then(Value::as_object)
            .into_iter()
            .flat_map(|all| all.keys());
        format!(
            "{}({}): {}",
            tool.name,
            text::list(parameters),
            text::headline(tool.description.as_deref().unwrap_or_default(), 120)
        )
    };
    Ok(text::fit_lines(tools.iter().map(line), context.room, "It has no tools.", "name one as tool"))
}

async fn call(server: &str, tool: &str, args: &Value, context: &Context) -> Output {
    let args = args.as_object().cloned().unwrap_or_default();
    let settings = context.base.settings();
    context.mark_outside(&format!("the MCP server {server}"));
    let CallToolResult { content, structured_content, is_error, .. } =
        context.services.mcp.call(server, &settings, tool, args).await?;
    let mut parts = Vec::new();
    for part in &content {
        parts.push(convert_part(&json!(part), context).await?);
    }
    if content.is_empty()
        && let Some(structured) = structured_content
    {
        parts.push(Part::Text { text: structured.to_string() });
    }
    let text = context.include_content(Content { parts, ..Content::default() });
    if is_error == Some(true) { Err(text) } else { Ok(text) }
}

/// Converts one part of a result. An image or audio part is saved in the conversation's blob store.
async fn convert_part(part: &Value, context: &Context) -> Result<Part, String> {
    let resource = &part["resource"];
    let is_picture = part["type"] == "image"
        || resource["mimeType"].as_str().is_some_and(|kind| kind.starts_with("image/"));
    let data = part["data"].as_str().or(resource["blob"].as_str());
    let Some(data) = data.filter(|_| is_picture || part["type"] == "audio") else {
        let text = [&part["text"], &resource["text"], &part["uri"]].into_iter().find_map(Value::as_str);
        let unread = || format!("[content of the type {}, which I cannot read]", part["type"]);
        return Ok(Part::Text { text: text.map_or_else(unread, str::to_owned) });
    };
    if data.len() / 4 * 3 > MAX_MEDIA_BYTES {
        return Ok(Part::Text {
            text: "[An image or a recording of over 32 MiB, which is not kept.]".into(),
        });
    }
    if is_picture {
        return match Picture::from_base64(data, &context.base.settings().environment).await {
            Ok(picture) => picture.store(context.blobs.clone()).await.map_err(|error| error.to_string()),
            Err(why) => Ok(Part::Text { text: format!("[A picture is left out: {why}.]") }),
        };
    }
    let bytes = BASE64_STANDARD
        .decode(data)
        .map_err(|error| format!("The server's {} is not base64: {error}", part["type"]))?;
    let blobs = context.blobs.clone();
    let sha256 = blocking(move || blobs.put(&bytes)).await.map_err(|error| error.to_string())?;
    Ok(Part::Audio(Blob {
        sha256,
        media_type: text::headline(part["mimeType"].as_str().unwrap_or_default(), 100),
        width: 0,
        height: 0,
    }))
}
