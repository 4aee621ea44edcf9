//! Proves a model with a whole tool round. Many servers list their models for any key, and fail only when a
//! request has tools, or brings a tool's result back.

use serde_json::json;

use super::error::Error;
use super::model::Model;
use super::reply::{Delta, Ending, Reply};
use super::request::{Action, Message, Request, ToolSpec};
use crate::base::protocol::Purpose;

const SYSTEM: &str = "This is a test of the connection. You answer by calling tools.";
const QUESTION: &str = "Call the tool body, to read this device's battery. After its result, say: ready";
const RESULT: &str = "The call has arrived. This is only a test, so nothing was read.";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trial {
    CallsTools,
    OnlyAnswers,
}

/// `tools` are the agent's own, so that a server which refuses one of their schemas fails here too. None is run.
pub async fn run(model: &Model, mut tools: Vec<ToolSpec>, mut on: impl FnMut(Delta)) -> Result<Trial, Error> {
    // The server may have changed since we learned what it needs.
    model.remember(None).await;
    // The user's own hardware may need minutes to read every tool.
    if model.info.is_self_hosted() {
        tools.clear();
    }
    if tools.iter().all(|tool| tool.name != "body") {
        tools.push(ToolSpec {
            name: "body".into(),
            description: "Reads this device's battery.".into(),
            parameters: json!({"type": "object", "properties": {}}),
        });
    }
    let mut request = Request { tools, ..Request::single(SYSTEM, QUESTION.into(), Purpose::Trial) };
    if model.needs_constraints() {
        request.actions = request.tools.drain(..).map(Action::from).collect();
    }
    let mut reply = Reply::default();
    if model.ask(&request, &mut reply, &mut on).await? == Ending::Truncated || reply.calls.is_empty() {
        return Ok(Trial::OnlyAnswers);
    }
    let results =
        reply.calls.iter().map(|it| Message::Tool { call_id: it.call_id.clone(), output: RESULT.into() });
    let results: Vec<_> = results.collect();
    let reasoning = reply.kept_reasoning();
    request.messages.push(Message::Assistant { text: reply.text, reasoning, calls: reply.calls });
    request.messages.extend(results);
    let mut closing = Reply::default();
    closing.may_be_empty = true;
    model.ask(&request, &mut closing, on).await?;
    Ok(Trial::CallsTools)
}
