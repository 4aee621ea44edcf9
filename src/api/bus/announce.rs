//! Turns the service's events into D-Bus signals, and keeps one exported object per agent.

use std::collections::BTreeSet;
use std::sync::Arc;

use tokio::sync::mpsc;
use zbus::Connection;
use zbus::object_server::{Interface, InterfaceRef, SignalEmitter};

use super::agent1::Agent1;
use super::atmosphere1::Atmosphere1;
use super::body1::Body1;
use super::consent1::Consent1;
use super::inbox1::Inbox1;
use super::memory1::Memory1;
use super::schedule1::Schedule1;
use super::service1::Service1;
use super::surfaces1::Surfaces1;
use super::trail1::Trail1;
use super::{Dict, ROOT, RemoteDevice, agent_object, agent_path, without_nul};
use crate::base::nervous::{Event, TurnEvent};
use crate::base::protocol::{AgentId, TurnId, wire_name};
use crate::service::Service;

pub struct Announcer {
    connection: Connection,
    service: Arc<Service>,
    remote_device: RemoteDevice,
    exported: BTreeSet<AgentId>,
}

impl Announcer {
    pub fn new(connection: Connection, service: Arc<Service>, remote_device: RemoteDevice) -> Self {
        Self { connection, service, remote_device, exported: BTreeSet::new() }
    }

    pub async fn run(mut self, mut events: mpsc::Receiver<Event>) {
        while let Some(event) = events.recv().await {
            if let Event::Stopping = event {
                return;
            }
            if let Err(error) = self.announce(event).await {
                tracing::debug!("a signal was not sent: {error}");
            }
        }
    }

    pub async fn export_agents(&mut self) -> zbus::Result<()> {
        let server = self.connection.object_server();
        let agents = self.service.agents.all();
        for agent in &agents {
            agent_object::export(server, &self.service, agent, &self.remote_device).await?;
        }
        let before =
            std::mem::replace(&mut self.exported, agents.iter().map(|agent| agent.id.clone()).collect());
        for gone in before.difference(&self.exported) {
            agent_object::withdraw(server, gone).await?;
        }
        Ok(())
    }

    async fn announce(&mut self, event: Event) -> zbus::Result<()> {
        match event {
            Event::Turn { agent, turn, sequence, event } => {
                announce_turn(&self.emitter(&agent)?, &turn, sequence, event).await
            }
            Event::Memory { agent, commit } => Memory1::committed(&self.emitter(&agent)?, &commit).await,
            Event::Received { agent, conversation } => {
                Agent1::synced(&self.emitter(&agent)?, &conversation).await
            }
            Event::Agent { agent } => {
                let object = self.object::<Agent1>(&agent_path(&agent)).await?;
                let agent = object.get().await;
                let emitter = object.signal_emitter();
                agent.name_changed(emitter).await?;
                agent.current_conversation_changed(emitter).await?;
                agent.turns_changed(emitter).await
            }
            Event::Agents => {
                self.export_agents().await?;
                let object = self.object::<Service1>(ROOT).await?;
                object.get().await.default_agent_changed(object.signal_emitter()).await
            }
            Event::Beliefs => {
                let object = self.object::<Body1>(ROOT).await?;
                object.get().await.beliefs_changed(object.signal_emitter()).await
            }
            Event::Concerns => {
                let object = self.object::<Body1>(ROOT).await?;
                object.get().await.concerns_changed(object.signal_emitter()).await
            }
            Event::Sources => {
                let object = self.object::<Body1>(ROOT).await?;
                object.get().await.sources_changed(object.signal_emitter()).await
            }
            Event::Atmosphere => {
                let object = self.object::<Atmosphere1>(ROOT).await?;
                let atmosphere = object.get().await;
                let emitter = object.signal_emitter();
                atmosphere.colors_changed(emitter).await?;
                atmosphere.scheme_changed(emitter).await?;
                atmosphere.held_changed(emitter).await?;
                atmosphere.presets_changed(emitter).await?;
                atmosphere.name_changed(emitter).await
            }
            Event::Surfaces => {
                let object = self.object::<Surfaces1>(ROOT).await?;
                object.get().await.manifests_changed(object.signal_emitter()).await
            }
            Event::Consent => {
                let object = self.object::<Consent1>(ROOT).await?;
                object.get().await.pending_changed(object.signal_emitter()).await
            }
            Event::Trail { action } => {
                Trail1::ended(&SignalEmitter::new(&self.connection, ROOT)?, &action).await
            }
            Event::Pass { agent, .. } => {
                let object = self.object::<Agent1>(&agent_path(&agent)).await?;
                object.get().await.pass_changed(object.signal_emitter()).await
            }
            Event::Surfaced { agent, conversation, thought } => {
                Inbox1::surfaced(&self.emitter(&agent)?, &conversation, Dict(thought)).await
            }
            Event::Opened { agent, conversation } => {
                Agent1::opened(&self.emitter(&agent)?, &conversation).await
            }
            Event::Schedules => {
                for agent in &self.exported {
                    Schedule1::changed(&self.emitter(agent)?).await?;
                }
                Ok(())
            }
            Event::Logged(line) => {
                Service1::logged(&SignalEmitter::new(&self.connection, ROOT)?, Dict(line)).await
            }
            Event::Settings => Service1::reloaded(&SignalEmitter::new(&self.connection, ROOT)?).await,
            Event::Backlog
            | Event::Baselines
            | Event::Damage
            | Event::Unindexed
            | Event::Due { .. }
            | Event::Stopping => Ok(()),
        }
    }

    fn emitter(&self, agent: &AgentId) -> zbus::Result<SignalEmitter<'static>> {
        SignalEmitter::new(&self.connection, agent_path(agent))
    }

    async fn object<I: Interface>(&self, path: &str) -> zbus::Result<InterfaceRef<I>> {
        self.connection.object_server().interface(path).await
    }
}

async fn announce_turn(
    emitter: &SignalEmitter<'_>,
    turn: &TurnId,
    sequence: u64,
    event: TurnEvent,
) -> zbus::Result<()> {
    match event {
        TurnEvent::Text(delta) => Agent1::text(emitter, turn, sequence, &delta).await,
        TurnEvent::Reasoning(delta) => Agent1::reasoning(emitter, turn, sequence, &delta).await,
        TurnEvent::Progress(progress) => {
            let stage = wire_name(progress.stage);
            let detail = without_nul(progress.detail);
            Agent1::progress(emitter, turn, sequence, &stage, &detail).await
        }
        TurnEvent::Recorded { conversation, entry } => {
            Agent1::recorded(emitter, turn, sequence, &conversation, Dict(*entry)).await
        }
        TurnEvent::Finished { outcome, detail } => {
            Agent1::finished(emitter, turn, &wire_name(outcome), &without_nul(detail)).await
        }
    }
}
