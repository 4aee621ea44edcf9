//! The routes of the Letta-compatible API.

mod agents;
mod blocks;
mod conversations;
mod messages;
mod page;
mod transfer;
mod turns;

use axum::Json;
use axum::http::Method;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::route::Needs::{AnyToken, Nothing, Scope};
use super::route::Route;
use crate::base::protocol::Access::{All, Chat, MemoryRead, MemoryWrite};

const AGENT: &str = "/v1/agents/{agent_id}";
const BLOCK: &str = "/v1/agents/{agent_id}/core-memory/blocks/{label}";
const PAGING: &str = "limit before after order";

#[rustfmt::skip]
pub fn routes() -> Vec<Route> {
    let (get, post, patch) = (|| Method::GET, || Method::POST, || Method::PATCH);
    vec![
        Route::new(get(), "/v1/health/", Nothing, health, "Whether the service runs"),
        Route::new(get(), "/v1/models/", AnyToken, agents::models, "The models that an agent can have"),
        Route::new(get(), "/v1/agents/", AnyToken, agents::list, "List agents")
            .query("limit before after order name tags match_all_tags query_text"),
        Route::new(post(), "/v1/agents/", Scope(All), agents::create, "Create an agent").takes::<agents::Fields>(),
        Route::new(get(), AGENT, AnyToken, agents::retrieve, "An agent's state"),
        Route::new(patch(), AGENT, Scope(All), agents::update, "Change an agent").takes::<agents::Fields>(),
        Route::new(Method::DELETE, AGENT, Scope(All), agents::delete, "Move an agent to the trash folder"),
        Route::new(get(), "/v1/agents/{agent_id}/export", Scope(MemoryRead), transfer::export, "An agent as an agent file")
            .query("conversation_id scrub_messages"),
        Route::new(post(), "/v1/agents/import", Scope(All), transfer::import, "Create agents from the agent file in a form's field `file`"),
        Route::new(get(), "/v1/agents/{agent_id}/tools", AnyToken, agents::tools, "List tools").query(PAGING),
        Route::new(get(), "/v1/agents/{agent_id}/core-memory/blocks", Scope(MemoryRead), blocks::list, "List the files of system/")
            .query(PAGING),
        Route::new(get(), BLOCK, Scope(MemoryRead), blocks::retrieve, "Read a file of system/"),
        Route::new(patch(), BLOCK, Scope(MemoryWrite), blocks::update, "Change a file of system/").takes::<blocks::Fields>(),
        Route::new(get(), "/v1/agents/{agent_id}/messages", Scope(Chat), messages::of_agent, "An agent's messages")
            .query("limit before after order conversation_id include_return_message_types"),
        Route::new(post(), "/v1/agents/{agent_id}/messages", Scope(Chat), turns::send, "Send a message in the token's default conversation")
            .takes::<turns::MessageRequest>(),
        Route::new(post(), "/v1/agents/{agent_id}/messages/stream", Scope(Chat), turns::stream, "Send a message, and stream the reply")
            .takes::<turns::MessageRequest>(),
        Route::new(post(), "/v1/agents/{agent_id}/messages/cancel", Scope(Chat), turns::cancel, "Stop the token's turns")
            .takes::<turns::Cancel>(),
        Route::new(patch(), "/v1/agents/{agent_id}/reset-messages", Scope(Chat), agents::reset, "Start a new default conversation"),
        Route::new(get(), "/v1/conversations/", Scope(Chat), conversations::list, "List conversations")
            .query("agent_id limit before after order summary_search"),
        Route::new(post(), "/v1/conversations/", Scope(Chat), conversations::create, "Create a conversation")
            .query("agent_id").takes::<conversations::Fields>(),
        Route::new(get(), "/v1/conversations/{id}", Scope(Chat), conversations::retrieve, "A conversation"),
        Route::new(patch(), "/v1/conversations/{id}", Scope(Chat), conversations::update, "Change a conversation's summary")
            .takes::<conversations::Fields>(),
        Route::new(get(), "/v1/conversations/{id}/messages", Scope(Chat), messages::of_conversation, "A conversation's messages")
            .query("limit before after order agent_id include_return_message_types"),
        Route::new(post(), "/v1/conversations/{id}/messages", Scope(Chat), turns::send_in, "Send a message in a conversation; streamed by default")
            .takes::<turns::MessageRequest>(),
        Route::new(post(), "/v1/conversations/{id}/cancel", Scope(Chat), turns::cancel_in, "Stop a conversation's turn"),
    ]
}

async fn health() -> Json<Value> {
    Json(json!({"status": "ok", "version": env!("CARGO_PKG_VERSION")}))
}

/// Derives an id for something that has none of its own. Paging terminates only if ids stay the same.
fn stable_id(kind: &str, name: &str) -> String {
    let mut bytes = [0; 16];
    bytes.copy_from_slice(&Sha256::digest(name)[..16]);
    format!("{kind}-{}", uuid::Builder::from_random_bytes(bytes).into_uuid())
}
