//! An app's view of the service, limited by its token. HTTP and MCP both go through it, so the rules on
//! scopes and on `private/` are in one place.

mod app_tools;
mod manage;
mod resent;
mod talk;

use std::collections::BTreeSet;
use std::sync::Arc;

pub use app_tools::{AppResult, app_call_id};
pub use resent::Resent;
use serde_json::{Value, json};
pub use talk::{AppMessage, TurnSubscription};

use super::Service;
use crate::action::Call;
use crate::action::authority::Credential;
use crate::action::surfaces::Manifest;
use crate::base::protocol::{
    Access, ActionOutcome, Caller, CallerRole, DelegatedCaller, Error, Hit, MemoryFile, Result,
    SearchOptions, wire_name,
};
use crate::base::text;
use crate::device::plexus::Beliefs;
use crate::mind::agent::Agent;
use crate::mind::continuity::Selection;
use crate::store::memfs::{self, Author, Edit, MemPath, PRIVATE, Store};

#[derive(Clone)]
pub struct AppSession {
    pub service: Arc<Service>,
    pub credential: Credential,
}

impl Service {
    pub async fn authenticate(self: &Arc<Self>, token: &str) -> Option<AppSession> {
        Some(AppSession { credential: self.gate.tokens.check(token).await?, service: self.clone() })
    }

    /// Creates an owner session, for an API that only the owner's programs can reach. Its name contains a
    /// space, so it cannot clash with a token's name.
    pub fn owner_session(self: &Arc<Self>, api_name: &str) -> AppSession {
        let credential = Credential {
            id: format!("{api_name} client"),
            name: format!("{api_name} client"),
            role: None,
            revoked: tokio_util::sync::CancellationToken::new(),
        };
        AppSession { service: self.clone(), credential }
    }
}

impl AppSession {
    pub fn is_owner(&self) -> bool {
        self.credential.role.is_none()
    }

    pub fn has(&self, scope: Access) -> bool {
        self.credential.role.as_ref().is_none_or(|role| role.covers(scope))
    }

    pub fn require(&self, scope: Access) -> Result<()> {
        if self.has(scope) {
            return Ok(());
        }
        Err(Error::NotPermitted(format!("that needs the scope {}", wire_name(scope))))
    }

    pub fn require_owner(&self) -> Result<()> {
        if self.is_owner() {
            return Ok(());
        }
        Err(Error::NotPermitted("that needs the scope owner".into()))
    }

    /// Narrows the session to `scopes`, and fails if it lacks any. The id changes too, so that sessions with
    /// different scopes do not share conversations.
    pub fn restrict_to(mut self, scopes: &[Access]) -> Result<Self> {
        scopes.iter().try_for_each(|scope| self.require(*scope))?;
        let names: BTreeSet<_> = scopes.iter().map(wire_name).collect();
        self.credential.id = format!("{} with {}", self.credential.id, text::list(names));
        self.credential.role = Some(CallerRole::App(scopes.to_vec()));
        Ok(self)
    }

    /// Runs `work` on the store, if the scope and the policy allow a read.
    pub async fn read_memory<T: Send + 'static>(
        &self,
        agent: &Agent,
        target: &str,
        work: impl FnMut(&mut Store) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.read("memory.read", json!({"target": target}), Access::MemoryRead, agent.memory.with(work)).await
    }

    pub async fn list_files(&self, agent: &Agent, folder: &str) -> Result<Vec<MemoryFile>> {
        let wanted = memfs::folder(folder)?;
        let files = self.read_memory(agent, folder, move |store| store.list(&wanted)).await?;
        Ok(files.into_iter().filter(|file| self.path(&file.path).is_ok()).collect())
    }

    pub async fn read_file(&self, agent: &Agent, path: &str) -> Result<String> {
        let file = self.path(path)?;
        self.read_memory(agent, path, move |store| store.read(&file)).await
    }

    /// Edits a memory file, and returns the commit unless nothing changed.
    pub async fn edit_file(&self, agent: &Agent, path: &str, edit: Edit) -> Result<Option<String>> {
        let file = self.path(path)?;
        let method = edit.method();
        let caller = self.caller();
        let author = match &caller {
            Caller::Owner => Author::Owner,
            Caller::Delegated(app) => crate::store::inbox::pass_author(&app.title),
        };
        let change = move |store: &mut Store| store.edit(&file, &edit, &author).map(|commit| ((), commit));
        let ((), commit) =
            self.service.dispatcher.change_memory(&caller, &agent.memory, method, path, change).await?;
        Ok(commit)
    }

    pub async fn search(&self, agent: &Arc<Agent>, query: &str, options: &SearchOptions) -> Result<Vec<Hit>> {
        let app = self.delegate();
        self.read("memory.search", json!({"query": query}), Access::MemoryRead, async {
            Ok(agent.search(query, options, app.as_ref()).await?.hits)
        })
        .await
    }

    /// Exports the agent as an agent file, which contains nothing from `private/`.
    pub async fn export(&self, agent: &Agent, selection: Selection) -> Result<Value> {
        self.require(Access::Chat)?;
        let file = async { Ok(self.service.continuity.agent_file(agent, selection).await?.0) };
        self.read("memory.export", json!({"agent": agent.id}), Access::MemoryRead, file).await
    }

    pub async fn beliefs(&self) -> Result<Beliefs> {
        let body = &self.service.body;
        self.read("body", json!({}), Access::Body, async {
            body.refresh().await;
            Ok(body.beliefs())
        })
        .await
    }

    pub async fn surfaces(&self) -> Result<Vec<Manifest>> {
        let list = async { Ok(self.service.surfaces.list(None).await.manifests) };
        self.read("surface.list", json!({}), Access::Surfaces, list).await
    }

    pub async fn call(&self, call: &Call, until: Option<&str>) -> ActionOutcome {
        self.service.call(&self.caller(), call, until).await
    }

    fn path(&self, typed: &str) -> Result<MemPath> {
        let path = MemPath::parse(typed)?;
        if path.is_in(PRIVATE) && !self.is_owner() {
            return Err(Error::NotPermitted("no app may use private/".into()));
        }
        Ok(path)
    }

    fn delegate(&self) -> Option<DelegatedCaller> {
        let Credential { name, role, .. } = self.credential.clone();
        Some(DelegatedCaller {
            id: format!("app:{name}"),
            title: format!("the app {name}"),
            role: role?,
            ..DelegatedCaller::default()
        })
    }

    fn caller(&self) -> Caller {
        self.delegate().map_or(Caller::Owner, Caller::Delegated)
    }

    async fn read<T: Send>(
        &self,
        method: &str,
        arguments: Value,
        scope: Access,
        work: impl Future<Output = Result<T>> + Send,
    ) -> Result<T> {
        self.service.dispatcher.read(&self.caller(), method, arguments, scope, work).await
    }
}
