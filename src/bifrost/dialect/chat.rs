//! OpenAI's Chat Completions, with the additions of the many servers that speak it.

use serde_json::{Value, json};

use super::Target;
use crate::base::config::{OutputLimitField, Replay};
use crate::base::protocol::{Call, Object, Progress, Reasoning, Stage, Usage};
use crate::bifrost::event::{CallPart, Event, cost_of, count_of, items_of, text_of};
use crate::bifrost::quirks::Quirk;
use crate::bifrost::request::{Message, Picture, Request};

/// The fields of a message that are not sent back as unknown ones.
const MESSAGE_FIELDS: [&str; 9] = [
    "role",
    "content",
    "tool_calls",
    "reasoning",
    "reasoning_content",
    "reasoning_details",
    "refusal",
    "annotations",
    "token_id",
];
const CALL_FIELDS: [&str; 4] = ["index", "id", "type", "function"];
/// What Google documents as the signature for a call that another model made.
const FOREIGN_SIGNATURE: &str = "skip_thought_signature_validator";

pub fn encode(request: &Request, history: &[Message], target: &Target<'_>) -> Value {
    let mut body = json!({"messages": [], "stream_options": {"include_usage": true}});
    // `json!` would copy them.
    body["messages"] = messages(&request.system, history, target).into();
    // Local servers ignore a `tool_choice` of "none", so the tools themselves are left out.
    if request.allows_calls() {
        body["tools"] =
            request.tools.iter().map(|tool| json!({"type": "function", "function": tool})).collect();
    }
    if let Some(schema) = &request.schema {
        body["response_format"] =
            json!({"type": "json_schema", "json_schema": {"name": "step", "schema": schema}});
    }
    if let Some(limit) = target.provider.max_output_tokens {
        let is_renamed = target.provider.output_limit_field == OutputLimitField::MaxCompletionTokens
            || target.quirks.has(Quirk::MaxCompletionTokens);
        body[if is_renamed { "max_completion_tokens" } else { "max_tokens" }] = limit.get().into();
    }
    let must_not_reason = request.allows_calls() && target.quirks.has(Quirk::NoReasoningWithTools);
    match target.provider.reasoning_effort.as_deref().or(must_not_reason.then_some("none")) {
        Some(effort) if target.quirks.has(Quirk::NestedEffort) => {
            body["reasoning"] = json!({"effort": effort});
        }
        Some(effort) => body["reasoning_effort"] = effort.into(),
        None => {}
    }
    if let Some(key) = request.origin.cache_key.as_deref().filter(|_| target.quirks.has(Quirk::CacheKey)) {
        body["prompt_cache_key"] = key.into();
    }
    body
}

fn messages(system: &str, history: &[Message], target: &Target<'_>) -> Vec<Value> {
    let mut messages = vec![json!({"role": "system", "content": system})];
    for message in history {
        let follows_result = messages.last().is_some_and(|last| last["role"] == "tool");
        match message {
            Message::User { text, pictures } => {
                if follows_result && target.quirks.has(Quirk::NoUserAfterTool) {
                    // The message in between may not be empty, and must put no words into the model's mouth.
                    messages.push(json!({"role": "assistant", "content": "…"}));
                }
                messages.push(json!({"role": "user", "content": user_content(text, pictures)}));
            }
            Message::Tool { call_id, output } => {
                messages.push(json!({"role": "tool", "tool_call_id": call_id, "content": output}));
            }
            Message::Assistant { text, reasoning, calls } => {
                let reasoning =
                    reasoning.as_ref().filter(|_| target.provider.replay_reasoning != Replay::None);
                messages.push(assistant(text, calls, reasoning.unwrap_or(&Reasoning::default()), target));
            }
        }
    }
    // Gateways pass these marks on to Anthropic, which caches nothing without them.
    let model = target.model.to_lowercase();
    if (model.contains("claude") || model.contains("anthropic")) && target.quirks.allows("cache_control") {
        mark_for_cache(&mut messages);
    }
    messages
}

/// Text alone stays a string, since some servers know no list of parts.
fn user_content(text: &str, pictures: &[Picture]) -> Value {
    if pictures.is_empty() {
        return text.into();
    }
    let pictures =
        pictures.iter().map(|it| json!({"type": "image_url", "image_url": {"url": it.data_url()}}));
    pictures.chain([json!({"type": "text", "text": text})]).collect()
}

fn assistant(text: &str, calls: &[Call], reasoning: &Reasoning, target: &Target<'_>) -> Value {
    let mut message = json!(reasoning.message_fields);
    message["role"] = "assistant".into();
    message["content"] = Some(text).filter(|text| calls.is_empty() || !text.trim().is_empty()).into();
    if !calls.is_empty() {
        let encode = |(index, call)| encode_call(call, reasoning.call_fields.get(index), target);
        message["tool_calls"] = calls.iter().enumerate().map(encode).collect();
        let first = &mut message["tool_calls"][0];
        if target.quirks.has(Quirk::SignedCalls) && first.get("extra_content").is_none() {
            first["extra_content"] = json!({"google": {"thought_signature": FOREIGN_SIGNATURE}});
        }
    }
    add_reasoning(&mut message, text, reasoning, target);
    without_refused_fields(message, target)
}

fn encode_call(call: &Call, unknown_fields: Option<&Object>, target: &Target<'_>) -> Value {
    let mut encoded = json!(unknown_fields);
    encoded["id"] = call.call_id.clone().into();
    encoded["type"] = "function".into();
    encoded["function"] = json!({"name": call.name, "arguments": call.arguments});
    without_refused_fields(encoded, target)
}

fn without_refused_fields(mut object: Value, target: &Target<'_>) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|name, _| target.quirks.allows(name));
    }
    object
}

fn add_reasoning(message: &mut Value, text: &str, reasoning: &Reasoning, target: &Target<'_>) {
    let field = match target.provider.replay_reasoning {
        Replay::None => None,
        Replay::Auto if target.quirks.has(Quirk::ReasoningOnEveryReply) => Some("reasoning_content"),
        Replay::Auto => reasoning.field.as_deref(),
        Replay::ReasoningContent => Some("reasoning_content"),
        Replay::Reasoning => Some("reasoning"),
    };
    let text_part = |text: &str| json!({"type": "text", "text": text});
    match field {
        // Mistral has its reasoning as a part of the content.
        Some("content") => {
            let thinking = json!({"type": "thinking", "thinking": [text_part(&reasoning.text)]});
            let speech = (!text.trim().is_empty()).then(|| text_part(text));
            message["content"] = [thinking].into_iter().chain(speech).collect();
        }
        Some(field) => message[field] = reasoning.text.clone().into(),
        None => {}
    }
    if !reasoning.details.is_empty() {
        message["reasoning_details"] = reasoning.details.clone().into();
    }
}

/// Marks the system prompt, the end of this request, and the end of the request before it.
fn mark_for_cache(messages: &mut [Value]) {
    let last_reply = messages.iter().rposition(|message| message["role"] == "assistant");
    for place in [0, last_reply.map_or(0, |place| place - 1), messages.len() - 1] {
        let content = &mut messages[place]["content"];
        if content.as_str().is_some_and(|text| !text.trim().is_empty()) {
            *content = json!([{"type": "text", "text": content, "cache_control": {"type": "ephemeral"}}]);
        }
    }
}

pub fn decode(chunk: &Value) -> Vec<Event> {
    if chunk.get("choices").is_none() && chunk.get("message").is_some() {
        return vec![Event::Failure(chunk.to_string())];
    }
    let choice = &chunk["choices"][0];
    // A server that ignores `stream` sends one whole `message`.
    let delta = choice.get("delta").unwrap_or(&choice["message"]);
    let mut events = decode_reasoning(delta);
    match &delta["content"] {
        Value::Array(parts) => events.extend(parts.iter().flat_map(decode_part)),
        content => events.push(Event::Text(text_of(content) + &text_of(&delta["refusal"]))),
    }
    events.extend(items_of(&delta["tool_calls"]).iter().map(|call| Event::Call(decode_call(call))));
    events.push(Event::Fields(unknown_fields(delta, &MESSAGE_FIELDS)));
    let finish_reason = choice["finish_reason"].as_str().filter(|reason| !reason.is_empty());
    events.extend(finish_reason.map(|reason| Event::Finish(reason.to_lowercase())));
    events.extend(chunk["usage"].is_object().then(|| Event::Usage(decode_usage(&chunk["usage"]))));
    events.extend(prompt_progress(&chunk["prompt_progress"]).map(Event::Progress));
    events
}

/// Reads the reasoning from whichever fields have it, and shows one copy.
fn decode_reasoning(delta: &Value) -> Vec<Event> {
    let details = items_of(&delta["reasoning_details"]);
    let mut events: Vec<_> = details.iter().cloned().map(Event::Detail).collect();
    let fields = ["reasoning_content", "reasoning"].map(|field| Some((field, delta[field].as_str()?)));
    let mut copies = fields.into_iter().flatten();
    // The field's name counts even if it is empty, since DeepSeek requires it to be sent back.
    events.extend(copies.clone().next().map(|(field, _)| Event::ReasoningField(field)));
    events.push(Event::Reasoning(match copies.find(|(_, text)| !text.is_empty()) {
        Some((_, text)) => text.to_owned(),
        None => details.iter().filter_map(|detail| detail["text"].as_str()).collect(),
    }));
    events
}

fn decode_part(part: &Value) -> Vec<Event> {
    if part["type"] != "thinking" {
        return vec![Event::Text(text_of(&part["text"]))];
    }
    let text = items_of(&part["thinking"]).iter().map(|piece| text_of(&piece["text"])).collect();
    vec![Event::ReasoningField("content"), Event::Reasoning(text)]
}

fn decode_call(call: &Value) -> CallPart {
    CallPart {
        index: call["index"].as_u64(),
        id: text_of(&call["id"]),
        name: text_of(&call["function"]["name"]),
        arguments: call["function"]["arguments"].clone(),
        fields: unknown_fields(call, &CALL_FIELDS),
    }
}

fn unknown_fields(object: &Value, known: &[&str]) -> Object {
    let fields = object.as_object().into_iter().flatten();
    let unknown = fields.filter(|(name, value)| !value.is_null() && !known.contains(&name.as_str()));
    unknown.map(|(name, value)| (name.clone(), value.clone())).collect()
}

fn decode_usage(usage: &Value) -> Usage {
    let prompt_tokens = count_of(&usage["prompt_tokens"]);
    let details = &usage["prompt_tokens_details"];
    // Gemini counts its reasoning only in the total.
    let beyond_prompt = count_of(&usage["total_tokens"]).saturating_sub(prompt_tokens);
    Usage {
        prompt_tokens,
        completion_tokens: count_of(&usage["completion_tokens"]).max(beyond_prompt),
        cached_tokens: count_of(&details["cached_tokens"]).max(count_of(&usage["prompt_cache_hit_tokens"])),
        cache_write_tokens: count_of(&details["cache_write_tokens"]),
        cost: cost_of(usage),
    }
}

/// Parses llama-server's report of how much of the prompt it has processed.
fn prompt_progress(progress: &Value) -> Option<Progress> {
    let read = progress["processed"].as_u64()?;
    let total = progress["total"].as_u64()?;
    let percent = read.saturating_mul(100).checked_div(total)?;
    Some(Progress { stage: Stage::Reading, detail: format!("Reading the conversation: {percent}%") })
}
