//! Lays an earlier reply out as blocks, for the two dialects that have them. The blocks that the server sent
//! give the order and the unknown fields. The record gives the text and the calls, which may have been clipped.

use serde_json::Value;

use crate::base::protocol::{Call, Reasoning};

/// How a dialect writes text and calls.
pub struct Shapes {
    pub text_type: &'static str,
    pub call_type: &'static str,
    pub read_text: fn(&Value) -> String,
    /// Each of these two fills in a block, which may be empty.
    pub write_text: fn(&mut Value, &str),
    pub write_call: fn(&mut Value, &Call),
}

impl Shapes {
    pub fn lay_out(&self, text: &str, calls: &[Call], reasoning: Option<&Reasoning>) -> Vec<Value> {
        let mut blocks = reasoning.map(|reasoning| reasoning.details.clone()).unwrap_or_default();
        // A signature covers the reply as it was sent, so it is worthless once the calls differ.
        if blocks.iter().filter(|block| block["type"] == self.call_type).count() != calls.len() {
            blocks.clear();
        }
        self.set_text(&mut blocks, text);
        let mut calls = calls.iter();
        let call_blocks = blocks.iter_mut().filter(|block| block["type"] == self.call_type);
        for (block, call) in call_blocks.zip(calls.by_ref()) {
            (self.write_call)(block, call);
        }
        for call in calls {
            let mut block = Value::Null;
            (self.write_call)(&mut block, call);
            blocks.push(block);
        }
        blocks
    }

    fn set_text(&self, blocks: &mut Vec<Value>, text: &str) {
        let is_text = |block: &Value| block["type"] == self.text_type;
        // Anthropic refuses a blank block, even its own.
        blocks.retain(|block| !is_text(block) || !(self.read_text)(block).trim().is_empty());
        let sent: String = blocks.iter().filter(|block| is_text(block)).map(self.read_text).collect();
        if without_spaces(&sent).eq(without_spaces(text)) {
            return;
        }
        let place = blocks.iter().position(|block| is_text(block) || block["type"] == self.call_type);
        let place = place.unwrap_or(blocks.len());
        let mut block = blocks.iter().find(|block| is_text(block)).cloned().unwrap_or_default();
        blocks.retain(|block| !is_text(block));
        if !text.trim().is_empty() {
            (self.write_text)(&mut block, text);
            blocks.insert(place, block);
        }
    }
}

fn without_spaces(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter(|c| !c.is_whitespace())
}
