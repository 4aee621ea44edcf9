//! What a server needs beyond its dialect. Some of that is known by its address, and the rest is learned from
//! its refusals and remembered.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde::{Deserialize, Serialize};

use super::error::ErrorResponse;
use super::request::Request;
use crate::base::protocol::{Dialect, Reasoning};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Quirk {
    /// Each earlier reply needs `reasoning_content`, even an empty one, whichever model wrote it.
    ReasoningOnEveryReply,
    /// The first call of each earlier reply needs a thought signature.
    SignedCalls,
    /// A user message may not come straight after a tool result.
    NoUserAfterTool,
    /// A call's id must be nine letters and digits.
    ShortCallIds,
    /// In `chat`, tools are accepted only with a reasoning effort of "none".
    NoReasoningWithTools,
    /// The limit on a reply is named `max_completion_tokens`.
    MaxCompletionTokens,
    /// Thinking is given as a number of tokens, not as an effort.
    ThinkingBudget,
    /// The reasoning effort is given as `reasoning.effort`.
    NestedEffort,
    /// In `chat`, `prompt_cache_key` is understood.
    CacheKey,
}

/// The phrases by which a refusal reveals a quirk.
const SIGNS: [(Quirk, &[&str]); 7] = [
    (Quirk::ReasoningOnEveryReply, &["reasoning_content"]),
    (Quirk::SignedCalls, &["missing a thought_signature", "missing a `thought_signature`"]),
    (Quirk::NoUserAfterTool, &["'user' after role 'tool'", "roles must alternate"]),
    (Quirk::ShortCallIds, &["with a length of 9", "with length 9"]),
    (Quirk::NoReasoningWithTools, &["tools with reasoning_effort are not supported"]),
    (Quirk::MaxCompletionTokens, &["use 'max_completion_tokens'"]),
    (Quirk::ThinkingBudget, &["adaptive thinking is not supported", "not support the effort parameter"]),
];
/// The phrases by which a server refuses a field that it does not know.
const UNKNOWN_FIELD: &[&str] =
    &["unsupported", "not supported", "not permitted", "not allowed", "unknown", "unrecognized", "forbidden"];
/// The fields that we add unasked, and that a request can do without.
const OPTIONAL_FIELDS: [&str; 8] = [
    "stream_options",
    "prompt_cache_key",
    "return_progress",
    "cache_control",
    "include",
    "reasoning_content",
    "reasoning_details",
    "reasoning",
];
/// The phrases by which a server refuses reasoning that it signed. That happens when the prompt before it has
/// changed, or when the key belongs to another account.
const STALE_REASONING: &[&str] = &[
    "invalid `signature`",
    "invalid signature",
    "cannot be modified",
    "thought signature is not valid",
    "corrupted thought signature",
    "invalid_encrypted_content",
    "items are not persisted",
    "was provided without its required",
];
/// Forgetting a rejected reasoning costs one more refused request, so only the latest are remembered.
const MAX_REJECTED: usize = 500;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Quirks {
    /// The dialect that worked after another was refused.
    pub dialect: Option<Dialect>,
    needs: BTreeSet<Quirk>,
    refused_fields: BTreeSet<String>,
    max_output_tokens: Option<u32>,
    /// The hashes of reasoning that the server no longer accepts.
    rejected_reasoning: Vec<u64>,
}

impl Quirks {
    #[must_use]
    pub fn with(mut self, quirks: &[Quirk]) -> Self {
        self.needs.extend(quirks);
        self
    }

    pub fn has(&self, quirk: Quirk) -> bool {
        self.needs.contains(&quirk)
    }

    pub fn allows(&self, field: &str) -> bool {
        !self.refused_fields.contains(field)
    }

    pub fn max_output_tokens(&self) -> Option<u32> {
        self.max_output_tokens
    }

    pub fn has_rejected(&self, reasoning: &Reasoning) -> bool {
        !self.rejected_reasoning.is_empty()
            && hash(reasoning).is_some_and(|it| self.rejected_reasoning.contains(&it))
    }

    /// Learns from the refusal of `request`.
    pub fn learn(&mut self, refusal: &ErrorResponse, request: &Request) {
        if refusal.mentions(STALE_REASONING) {
            return self.reject_reasoning(request);
        }
        if refusal.mentions(UNKNOWN_FIELD) {
            self.refuse_fields(refusal, request);
        }
        let revealed = SIGNS.iter().filter(|(_, phrases)| refusal.mentions(phrases));
        self.needs.extend(revealed.map(|(quirk, _)| *quirk));
        if refusal.mentions(&["maximum allowed number of output tokens"]) {
            self.max_output_tokens = refusal.number_after(&[" >"]);
        }
    }

    /// Rejects all of a request's reasoning. Anthropic accepts a history with its start missing, but no gaps.
    fn reject_reasoning(&mut self, request: &Request) {
        let hashes: Vec<_> = request.reasonings().filter_map(hash).collect();
        self.rejected_reasoning.retain(|known| !hashes.contains(known));
        self.rejected_reasoning.drain(..self.rejected_reasoning.len().saturating_sub(MAX_REJECTED));
        self.rejected_reasoning.extend(hashes);
    }

    fn refuse_fields(&mut self, refusal: &ErrorResponse, request: &Request) {
        // In these, "reasoning" is the user's setting and not the field of a message.
        let body = refusal.body.replace("reasoning.", "reasoning_");
        let words: BTreeSet<_> = body.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
        let objects = request.reasonings().flat_map(|it| it.call_fields.iter().chain([&it.message_fields]));
        let sent_back = objects.flat_map(|fields| fields.keys().map(String::as_str));
        let is_quoted = |field: &&str| {
            words.contains(field) && (field.contains('_') || !body.contains(&format!(" {field} ")))
        };
        self.refused_fields
            .extend(OPTIONAL_FIELDS.into_iter().chain(sent_back).filter(is_quoted).map(str::to_owned));
    }
}

/// Returns `None` for plain text, which has no signature. The hash may differ between releases, which costs no
/// more than a forgotten one.
fn hash(Reasoning { details, message_fields, call_fields, .. }: &Reasoning) -> Option<u64> {
    let mut hasher = DefaultHasher::new();
    (details, message_fields, call_fields).hash(&mut hasher);
    (!details.is_empty() || !message_fields.is_empty() || !call_fields.is_empty()).then(|| hasher.finish())
}

/// Whether a refusal says that the server lacks the route, as opposed to the model.
pub fn lacks_route(refusal: &ErrorResponse) -> bool {
    matches!(refusal.status, Some(404 | 405 | 501)) && !refusal.mentions(&["model"])
}

/// Returns the dialects that are worth trying after a refusal, the likeliest first.
pub fn dialects_after(refusal: &ErrorResponse) -> Vec<Dialect> {
    let named = [
        (Dialect::Responses, &["/responses", "responses api"][..]),
        (Dialect::Messages, &["v1/messages", "x-api-key", "anthropic-version"]),
        (Dialect::Chat, &["/chat/completions"]),
    ];
    let named = named.into_iter().filter(|(_, signs)| refusal.mentions(signs)).map(|(dialect, _)| dialect);
    let others = [Dialect::Chat, Dialect::Messages, Dialect::Responses].into_iter();
    named.chain(others.filter(|_| lacks_route(refusal))).collect()
}
