//! The `Continuity1` D-Bus interface: memory sync, `memory forget`, and agent import and export.

use std::fs::File;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use zbus::{ObjectServer, interface};

use super::{Dict, Error, RemoteDevice, agent_object, without_nul};
use crate::base::protocol::{
    Cloned, DeviceInfo, Extent, Findings, ImportedAgent, ImportedConversations, SyncOptions, Synced,
    from_wire_name,
};
use crate::base::sync::blocking;
use crate::mind::continuity::Selection;
use crate::service::Service;

pub struct Continuity1 {
    pub service: Arc<Service>,
    pub remote_device: RemoteDevice,
}

/// Each of these can take minutes. An agent is named by its id or its name, and "" is the default one.
#[interface(
    name = "org.souveraine.Continuity1",
    proxy(default_service = "org.souveraine.Service1", default_path = "/org/souveraine", visibility = "pub")
)]
impl Continuity1 {
    /// Syncs an agent's memory with its git remote. Options: url (s), a new remote; accept (as), strangers
    /// by their glyphs, key or commit; after_forget (b), to replace a history that holds what was forgotten;
    /// all (b), to sync everything from now on, encrypted. For such a sync, accept admits devices; remove (s)
    /// removes one or declines its request; name (s) renames this one; and new_recovery_key (b) replaces that key.
    /// The result has remote (s); received, sent, forgot and may_remain (b), the last if a forgotten
    /// phrase could not be made out; conflicts (aa{sv}), each with a path and
    /// a copy (s), and renamed (b) if one device renamed the copy to the path while the other changed it;
    /// and waiting (aa{sv}), the strangers that stopped it: a kind of "device" with glyphs and
    /// key (s), or of "unsigned" with commit and author (s). It also has encrypted (b); notes (as);
    /// requests (aa{sv}), the devices that ask to join, each with public_key and glyphs (s); own_request (a{sv}),
    /// while this device waits to be admitted; and recovery_key (s), if a new one was made.
    async fn sync(&self, agent: &str, options: Dict<SyncOptions>) -> Result<Dict<Synced>, Error> {
        Ok(Dict(self.service.continuity.sync(&*self.service.agents.find(agent)?, &options.0).await?))
    }

    /// The devices of an encrypted sync, as of the last sync. Each has name, kind, glyphs, public_key and
    /// last_contact (s); is_this, is_in_use and is_on_battery (b); battery_percent (x); and surfaces (as).
    async fn devices(&self, agent: &str) -> Result<Vec<Dict<DeviceInfo>>, Error> {
        Ok(self.service.agents.find(agent)?.devices.read(|all| all.iter().cloned().map(Dict).collect()).await)
    }

    /// Names the socket of the caller's ssh-agent, for Sync, CloneAgent and automatic syncs. The service
    /// remembers it until it stops. It is ignored from a remote device.
    fn use_ssh_agent(&self, socket: &str) {
        if self.remote_device.is_none() {
            self.service.continuity.ssh_agent.set(socket.into());
        }
    }

    /// Where a phrase is, in all of the data folder: found (aa{sv}), each with a place and a sample (s)
    /// and a count (x); words (a{sv}), its words that also occur by themselves, each with a count of files (x);
    /// within (as), longer words that hold it, and stay; unsearched (as), files that
    /// cannot be searched; unreached (as), where else copies would stay; and reaches_other_devices (b),
    /// whether an encrypted sync would pass the phrase on.
    async fn find(&self, phrase: &str) -> Result<Dict<Findings>, Error> {
        Ok(Dict(self.service.continuity.find(phrase).await?))
    }

    /// Stops every turn, and removes a phrase for good. The result is as for Find.
    async fn forget(&self, phrase: &str) -> Result<Dict<Findings>, Error> {
        Ok(Dict(self.service.continuity.forget(phrase, Extent::Phrase).await?))
    }

    /// As Forget, and with the phrase goes each "line" that holds it, or each "file" of memory.
    async fn forget_whole(&self, phrase: &str, extent: &str) -> Result<Dict<Findings>, Error> {
        Ok(Dict(self.service.continuity.forget(phrase, from_wire_name(extent)?).await?))
    }

    /// Stops every turn, and removes a conversation for good, with the work that it handed on.
    /// It is named by its id, or the end of that. Returns the whole id.
    async fn delete_conversation(&self, agent: &str, conversation: &str) -> Result<String, Error> {
        let agent = self.service.agents.find(agent)?;
        Ok(self.service.continuity.delete_conversation(&agent, conversation).await?.into())
    }

    /// Writes an agent to a file, in the format "archive" or "af". Returns notes on what that leaves out.
    async fn export(&self, agent: &str, format: &str, file: zbus::OwnedFd) -> Result<Vec<String>, Error> {
        let agent = self.service.agents.find(agent)?;
        let file = File::from(OwnedFd::from(file));
        match format {
            "archive" => Ok(self
                .service
                .continuity
                .write_archive(&agent, file)
                .await?
                .iter()
                .map(without_nul)
                .collect()),
            "af" => {
                let (json, notes) = self.service.continuity.agent_file(&agent, Selection::All).await?;
                let written =
                    blocking(move || std::io::Write::write_all(&mut &file, format!("{json:#}\n").as_bytes()))
                        .await;
                written.map_err(|error| Error::Failed(error.to_string()))?;
                Ok(notes.iter().map(without_nul).collect())
            }
            _ => Err(Error::InvalidArgument("the format is archive or af".into())),
        }
    }

    /// Makes the agents of an archive, an agent file, or a folder of OpenClaw or Hermes.
    /// Each has id and name (s); the numbers of files,
    /// conversations, messages and schedules (x); and notes (as), on what did not come over as it was.
    async fn import(
        &self,
        file: zbus::OwnedFd,
        #[zbus(object_server)] server: &ObjectServer,
    ) -> Result<Vec<Dict<ImportedAgent>>, Error> {
        let imported = self.service.continuity.import(File::from(OwnedFd::from(file))).await?;
        self.export_objects(server).await?;
        Ok(imported.into_iter().map(Dict).collect())
    }

    /// Adds the conversations in an export of ChatGPT or Claude, its zip or its JSON, as far as they are new.
    /// The file's offset tells the progress. The result has the numbers of conversations and messages that
    /// were added, and of unchanged conversations (x); and notes (as), on what was left out.
    async fn import_conversations(
        &self,
        agent: &str,
        file: zbus::OwnedFd,
    ) -> Result<Dict<ImportedConversations>, Error> {
        let agent = self.service.agents.find(agent)?;
        Ok(Dict(self.service.continuity.import_conversations(agent, File::from(OwnedFd::from(file))).await?))
    }

    /// Makes the agent that another device syncs with this git remote. The result is as for Import. Until this
    /// device is admitted to an encrypted remote, the result has waiting (b), public_key and glyphs (s).
    async fn clone_agent(
        &self,
        url: String,
        #[zbus(object_server)] server: &ObjectServer,
    ) -> Result<Dict<Cloned>, Error> {
        let cloned = self.service.continuity.clone_from(url, None).await?;
        self.export_objects(server).await?;
        Ok(Dict(cloned))
    }

    /// As CloneAgent, with the recovery key in place of a device that admits this one.
    async fn recover_agent(
        &self,
        url: String,
        key: &str,
        #[zbus(object_server)] server: &ObjectServer,
    ) -> Result<Dict<Cloned>, Error> {
        let cloned = self.service.continuity.clone_from(url, Some(key)).await?;
        self.export_objects(server).await?;
        Ok(Dict(cloned))
    }
}

impl Continuity1 {
    /// Exports any new agent's object, so that a client can call it as soon as it has the reply.
    async fn export_objects(&self, server: &ObjectServer) -> zbus::Result<()> {
        for agent in self.service.agents.all() {
            agent_object::export(server, &self.service, &agent, &self.remote_device).await?;
        }
        Ok(())
    }
}
