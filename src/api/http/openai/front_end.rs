//! Recognises the requests that a chat front end makes for itself, such as for a conversation's title. They
//! come by the same route as the user's messages, and must not become turns.

use axum::http::HeaderMap;

use super::request::ChatRequest;
use crate::service::Resent;

/// A front end whose prompts were changed can mark its own requests with any value in this header.
const TASK_HEADER: &str = "x-task";
/// How the default prompts of Open WebUI, LibreChat, Chatbox, Jan and LobeChat begin.
const OPENINGS: [&str; 11] = [
    "### Task:\nGenerate a concise",
    "### Task:\nGenerate 1-3 broad tags",
    "### Task:\nSuggest 3-5 relevant follow-up",
    "### Task:\nYou are an autocompletion system",
    "### Task:\nAnalyze the chat history",
    "Create a concise, 3-5 word title with an emoji",
    "Your task is to reflect the speaker's likely facial expression",
    "Provide a concise, 5-word-or-less title for the conversation",
    "Based on the chat history, give this conversation a name",
    "Summarize in a 10-word Title",
    "You are a professional conversation summarizer",
];

pub fn is_own_request(headers: &HeaderMap, request: &ChatRequest, resent: &Resent) -> bool {
    let is_marked = headers.get(TASK_HEADER).is_some_and(|task| !task.is_empty())
        || request.field("metadata")["task"].as_str().is_some_and(|task| !task.is_empty());
    is_marked
        || (resent.results.is_empty()
            && [&resent.text, &resent.instructions].into_iter().any(|it| is_task(it)))
}

fn is_task(prompt: &str) -> bool {
    let prompt = prompt.trim_start().replace("\r\n", "\n");
    // The user's own question opens with "### Task:" too, once Open WebUI has added documents to it.
    let quotes_chat = prompt.starts_with("### Task:")
        && prompt.contains("<chat_history>")
        && !prompt.contains("Respond to the user query");
    // Open WebUI's older way of choosing a tool.
    let chooses_tool = prompt.starts_with("Available Tools: ") && prompt.contains("\"tool_calls\"");
    quotes_chat || chooses_tool || OPENINGS.iter().any(|opening| prompt.starts_with(opening))
}

/// Returns the request's messages as one text.
pub fn text(resent: &Resent) -> String {
    let earlier = resent.history.iter().map(|message| format!("{}: {}", message.role, message.content));
    earlier.chain([resent.text.clone()]).collect::<Vec<_>>().join("\n\n")
}
