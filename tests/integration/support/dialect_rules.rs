//! The rules of order and pairing by which each provider refuses a request, as its documentation states them.

use std::collections::HashSet;

use serde_json::Value;

type Verdict = Result<(), String>;

fn require(holds: bool, fault: &str) -> Verdict {
    if holds { Ok(()) } else { Err(fault.to_owned()) }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn is_name(name: &str, max: usize) -> bool {
    (1..=max).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
}

fn is_json_object(arguments: &Value) -> bool {
    serde_json::from_str::<Value>(text(arguments)).is_ok_and(|it| it.is_object())
}

/// Each call must get one result before anything else is said.
#[derive(Default)]
struct Calls<'a> {
    seen: HashSet<&'a str>,
    open: HashSet<&'a str>,
}

impl<'a> Calls<'a> {
    fn open(&mut self, id: &'a Value, name: &Value) -> Verdict {
        require(is_name(text(name), 64), "a call's name is invalid")?;
        require((1..=40).contains(&text(id).len()), "a call's id is empty or too long")?;
        require(self.seen.insert(text(id)) && self.open.insert(text(id)), "two calls have one id")
    }

    fn answer(&mut self, id: &Value) -> Verdict {
        require(self.open.remove(text(id)), "a result has no call")
    }

    fn all_answered(&self) -> Verdict {
        require(self.open.is_empty(), "a call has no result straight after it")
    }
}

pub fn chat(body: &Value) -> Verdict {
    let mut calls = Calls::default();
    let mut last_role = "";
    for message in items(&body["messages"]) {
        let role = text(&message["role"]);
        require((role == "system") == last_role.is_empty(), "the system message must come first, and alone")?;
        require(last_role != "system" || role == "user", "the user must speak first")?;
        require(role == "tool" || role != last_role, "roles must alternate")?;
        if role == "tool" {
            calls.answer(&message["tool_call_id"])?;
        } else {
            calls.all_answered()?;
        }
        let made = items(&message["tool_calls"]);
        let is_empty = message["content"].is_null() || message["content"] == "";
        require(role != "assistant" || !is_empty || !made.is_empty(), "a reply is empty")?;
        for call in made {
            calls.open(&call["id"], &call["function"]["name"])?;
            require(is_json_object(&call["function"]["arguments"]), "arguments must be a JSON object")?;
        }
        last_role = role;
    }
    calls.all_answered()
}

pub fn mistral(body: &Value) -> Verdict {
    let messages = items(&body["messages"]);
    for call in messages.iter().flat_map(|message| items(&message["tool_calls"])) {
        let id = text(&call["id"]);
        let fault = format!("Tool call id was {id} but must be a-z, A-Z, 0-9, with a length of 9.");
        require(id.len() == 9 && id.chars().all(|c| c.is_ascii_alphanumeric()), &fault)?;
    }
    let has_user_after_tool =
        messages.windows(2).any(|pair| pair[0]["role"] == "tool" && pair[1]["role"] == "user");
    require(!has_user_after_tool, "Unexpected role 'user' after role 'tool'")?;
    chat(body)
}

pub fn gemini(body: &Value) -> Verdict {
    for call in items(&body["messages"]).iter().filter_map(|message| message["tool_calls"].get(0)) {
        let is_signed = call["extra_content"]["google"]["thought_signature"].is_string();
        require(is_signed, "Function call is missing a thought_signature in functionCall parts.")?;
    }
    chat(body)
}

pub fn deepseek(body: &Value) -> Verdict {
    let mut replies = items(&body["messages"]).iter().filter(|message| message["role"] == "assistant");
    require(
        body["tools"].is_null() || replies.all(|reply| reply["reasoning_content"].is_string()),
        "The `reasoning_content` in the thinking mode must be passed back to the API.",
    )?;
    chat(body)
}

pub fn responses(body: &Value) -> Verdict {
    require(body["store"] == false, "nothing may be stored")?;
    require(items(&body["tools"]).iter().all(|tool| tool["strict"] == false), "a tool would be made strict")?;
    let input = items(&body["input"]);
    let mut calls = Calls::default();
    let mut has_reasoning = false;
    for (index, item) in input.iter().enumerate() {
        let is_input = |item: &Value| item["role"] == "user" || item["type"] == "function_call_output";
        has_reasoning = !is_input(item) && (has_reasoning || item["type"] == "reasoning");
        match text(&item["type"]) {
            "message" if item["role"] == "user" => calls.all_answered()?,
            "message" => {
                require(items(&item["content"]).iter().all(|it| it["type"] == "output_text"), "wrong part")?;
            }
            "function_call" => {
                calls.open(&item["call_id"], &item["name"])?;
                require(is_json_object(&item["arguments"]), "arguments must be a JSON object")?;
            }
            "function_call_output" => calls.answer(&item["call_id"])?,
            "reasoning" => {
                require(
                    item["encrypted_content"].is_string(),
                    "Items are not persisted when `store` is false.",
                )?;
                let is_followed = input.get(index + 1).is_some_and(|next| !is_input(next));
                require(is_followed, "reasoning lacks its following item")?;
            }
            _ => return Err("an item has an unknown type".into()),
        }
        let mut reply = input[index..].iter().take_while(|item| !is_input(item));
        let is_paired = has_reasoning || reply.any(|item| item["type"] == "reasoning");
        require(item["id"].is_null() || is_paired, "an item has an id, but not its reasoning")?;
    }
    calls.all_answered()
}

pub fn messages(body: &Value) -> Verdict {
    require(body["max_tokens"].is_u64(), "max_tokens: Field required")?;
    let all = items(&body["messages"]);
    let blocks = all.iter().flat_map(|message| items(&message["content"]));
    let blocks: Vec<_> = blocks.chain(items(&body["system"])).chain(items(&body["tools"])).collect();
    let marks = blocks.iter().filter(|block| block["cache_control"].is_object()).count();
    require(marks <= 4, "there may be at most 4 cache marks")?;
    let mut calls = Calls::default();
    for (index, message) in all.iter().enumerate() {
        let is_user = index % 2 == 0;
        require(message["role"] == if is_user { "user" } else { "assistant" }, "roles must alternate")?;
        let last = items(&message["content"]).last().ok_or("a message is empty")?;
        require(!text(&last["type"]).ends_with("thinking"), "a message ends in thinking")?;
        for block in items(&message["content"]) {
            message_block(block, is_user, &mut calls)?;
        }
        if is_user {
            calls.all_answered()?;
        }
    }
    calls.all_answered()
}

fn message_block<'a>(block: &'a Value, is_user: bool, calls: &mut Calls<'a>) -> Verdict {
    match (text(&block["type"]), is_user) {
        ("text", _) => {
            require(!text(&block["text"]).trim().is_empty(), "text content blocks must be non-empty")?;
            if is_user { calls.all_answered() } else { Ok(()) }
        }
        ("image", true) => {
            require(block["source"]["type"] == "base64", "an image has no source")?;
            calls.all_answered()
        }
        ("tool_result", true) => calls.answer(&block["tool_use_id"]),
        ("tool_use", false) => {
            require(is_name(text(&block["id"]), 64) && block["input"].is_object(), "a tool_use is invalid")?;
            calls.open(&block["id"], &block["name"])
        }
        ("thinking", false) => require(block["signature"].is_string(), "thinking lacks its signature"),
        ("redacted_thinking", false) => Ok(()),
        _ => Err("a block has an unknown type".into()),
    }
}
