//! The MCP server. It serves one app's session over any byte stream.

mod tools;

use std::sync::Arc;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::Semaphore;

use crate::base::protocol::{Access, CallerRole, Error, Result};
use crate::mind::agent::Agent;
use crate::service::AppSession;

/// The scopes of a session that requests none and has no app token.
const DEFAULT_SCOPES: [Access; 3] = [Access::Chat, Access::MemoryRead, Access::Body];

pub struct Session {
    app: AppSession,
    agent: Arc<Agent>,
    /// A permit for each turn that may run at once.
    turns: Semaphore,
}

impl Session {
    /// Creates a session, which always has an app's rights, even for the owner. `scopes` is a comma-separated
    /// list, and may be empty.
    pub fn new(session: AppSession, agent: &str, scopes: &str) -> Result<Self> {
        let session = match format!("app:{scopes}").parse().map_err(Error::InvalidArgument)? {
            CallerRole::App(scopes) if !scopes.is_empty() => session.restrict_to(&scopes)?,
            _ if session.is_owner() => session.restrict_to(&DEFAULT_SCOPES)?,
            _ => session,
        };
        let max_turns = session.service.base.settings().config.server.max_streams;
        let turns = Semaphore::new(max_turns.min(Semaphore::MAX_PERMITS));
        Ok(Self { agent: session.service.agents.find(agent)?, app: session, turns })
    }

    /// Serves the session until the client disconnects or its token is revoked.
    pub async fn run(self, stream: impl AsyncRead + AsyncWrite + Send + 'static) {
        let ended = self.app.credential.revoked.child_token();
        match Box::pin(self.serve_with_ct(tokio::io::split(stream), ended)).await {
            Ok(running) => drop(running.waiting().await),
            Err(error) => tracing::debug!("an MCP session did not begin: {error}"),
        }
    }
}

impl ServerHandler for Session {
    fn get_info(&self) -> ServerConfig {
        let instructions = format!(
            "{} is the person's companion. It remembers them across conversations, and senses their device.",
            self.agent.profile().name
        );
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("souveraine", env!("CARGO_PKG_VERSION")))
            .with_instructions(instructions)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> std::result::Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.tools()))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> std::result::Result<CallToolResponse, ErrorData> {
        let result = context
            .ct
            .run_until_cancelled(Box::pin(self.call(&call.name, call.arguments.unwrap_or_default())))
            .await;
        Ok(match result.unwrap_or_else(|| Err(Error::Failed("it was cancelled".into()))) {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
            Err(error) => CallToolResult::error(vec![ContentBlock::text(error.to_string())]),
        }
        .into())
    }
}
