//! Exports all the D-Bus interfaces of one agent.

use std::sync::Arc;

use zbus::ObjectServer;

use super::agent1::Agent1;
use super::inbox1::Inbox1;
use super::index1::Index1;
use super::jobs1::Jobs1;
use super::memory1::Memory1;
use super::schedule1::Schedule1;
use super::todo1::Todo1;
use super::{RemoteDevice, agent_path};
use crate::base::protocol::AgentId;
use crate::mind::agent::Agent;
use crate::service::Service;

/// Exports the agent's object, unless it is already exported.
pub async fn export(
    server: &ObjectServer,
    service: &Arc<Service>,
    agent: &Arc<Agent>,
    remote_device: &RemoteDevice,
) -> zbus::Result<()> {
    let path = agent_path(&agent.id);
    if server.interface::<_, Agent1>(&path).await.is_ok() {
        return Ok(());
    }
    let memory = || agent.memory.clone();
    let dispatcher = || service.dispatcher.clone();
    let schedules = service.schedules.clone();
    let clock = service.base.clock.clone();
    server.at(&path, Memory1 { memory: memory(), dispatcher: dispatcher() }).await?;
    server
        .at(
            &path,
            Schedule1 {
                schedules,
                dispatcher: dispatcher(),
                agents: service.agents.clone(),
                consciousness: service.consciousness.clone(),
                agent: agent.id.clone(),
            },
        )
        .await?;
    server.at(&path, Inbox1 { memory: memory() }).await?;
    server
        .at(
            &path,
            Jobs1 { agent: agent.id.clone(), jobs: service.jobs.clone(), mask: service.base.mask.clone() },
        )
        .await?;
    server.at(&path, Index1 { agent: agent.clone() }).await?;
    server.at(&path, Todo1 { memory: memory(), dispatcher: dispatcher(), clock }).await?;
    let agent =
        Agent1 { service: service.clone(), agent: agent.clone(), remote_device: remote_device.clone() };
    server.at(&path, agent).await.map(drop)
}

/// Removes the object of an agent that was deleted.
pub async fn withdraw(server: &ObjectServer, agent: &AgentId) -> zbus::Result<()> {
    let path = agent_path(agent);
    server.remove::<Memory1, _>(&path).await?;
    server.remove::<Schedule1, _>(&path).await?;
    server.remove::<Inbox1, _>(&path).await?;
    server.remove::<Jobs1, _>(&path).await?;
    server.remove::<Index1, _>(&path).await?;
    server.remove::<Todo1, _>(&path).await?;
    server.remove::<Agent1, _>(&path).await.map(drop)
}
