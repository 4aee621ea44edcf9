//! `agent clone` of an encrypted remote: it asks to be admitted, and once it is, brings the agent.

use std::path::Path;
use std::sync::Arc;

use super::fault::Fault;
use super::keys::Keys;
use super::log::Log;
use super::members::Member;
use super::scratch::{self, Scratch};
use super::state::State;
use super::transfer::Transfer;
use super::{EncryptedSync, branches, explain, settings};
use crate::base::disk::{self, At};
use crate::base::folder::Folder;
use crate::base::folder::SYNC_KEY_FILE;
use crate::base::identity::{self, Seed};
use crate::base::protocol::{Cloned, Error, ImportedAgent, JoinRequest, Result, SyncOptions};
use crate::base::sync::blocking;
use crate::mind::agent::Agent;
use crate::mind::continuity::Continuity;
use crate::mind::continuity::remote::{self, Branches, Remote};
use crate::mind::continuity::staging::StagedAgent;
use crate::store::memfs::RepoKind;

const RECOVERED: &str = "`device list` still has the devices that were lost; `device remove` locks each out. \
    Their heartbeats are held until `schedule allow`.";

impl Continuity {
    pub(in crate::mind::continuity) async fn clone_encrypted(
        &self,
        remote: Remote,
        branches: Branches,
        recovery_key: Option<&str>,
    ) -> Result<Cloned> {
        let folder = &self.base.folder;
        let recovery = recovery_key.map(Keys::parse_recovery).transpose()?.map(Arc::new);
        let dir = folder.joining().join(&disk::sha256_hex(remote.url.as_bytes())[..16]);
        let is_new = !dir.join(SYNC_KEY_FILE).exists();
        let here = self.registry.all().into_iter().find(|agent| {
            scratch::notice(&agent.id).is_ok_and(|notice| branches.get(remote::MAIN) == Some(&notice))
        });
        if let Some(agent) = here.filter(|_| is_new) {
            return Err(is_here_already(&agent));
        }
        let key_dir = dir.clone();
        let keys = Arc::new(blocking(move || open_keys(&key_dir)).await?);
        let ask = async || {
            Ok(Cloned::Waiting {
                waiting: true,
                request: leave_request(folder, &remote, &branches, &keys).await?,
            })
        };
        if recovery.is_none() && (is_new || branches.contains_key(&branches::of_request(keys.public_key()))) {
            return ask().await;
        }

        let tip = branches[branches::LOG];
        let transfer = Transfer::begin(folder, None).await?;
        transfer.fetch(&remote, tip, None).await.map_err(explain)?;
        let reader = recovery.clone().unwrap_or_else(|| keys.clone());
        let read =
            move |scratch: &Scratch| Log::read(scratch, tip, None, &State::default(), &reader.identity, "");
        let log = match transfer.with(read).await {
            Err(Fault::NotForUs) if recovery.is_some() => {
                return Err(Error::InvalidArgument(
                    "that is not this agent's recovery key, or it was replaced".into(),
                ));
            }
            Err(Fault::NotForUs) => {
                drop(transfer);
                return ask().await;
            }
            log => log.map_err(explain)?,
        };
        let agent = self.register_empty(&log, &dir, &keys, &remote).await?;
        let note = if recovery.is_some() { RECOVERED.into() } else { describe_sponsor(&log, &keys) };
        let options = SyncOptions {
            accept: log.founder().map(str::to_owned).into_iter().collect(),
            ..SyncOptions::default()
        };
        let sync = EncryptedSync::open(self, &agent, remote, &options).await?;
        EncryptedSync { recovery, fetched: Some(transfer), ..sync }.run(branches).await?;
        self.replace_unused(&agent.id).await?;
        blocking(move || scratch::remove(&dir)).await?;
        Ok(Cloned::Arrived(self.describe_arrival(&agent, note).await?))
    }

    /// Adds the log's agent with no content, which its first sync brings. If that is interrupted, any later sync
    /// completes it.
    async fn register_empty(
        &self,
        log: &Log,
        dir: &Path,
        keys: &Arc<Keys>,
        remote: &Remote,
    ) -> Result<Arc<Agent>> {
        let id = log.batches.first().map(|snapshot| snapshot.header.agent.clone()).unwrap_or_default();
        if let Some(agent) = self.registry.all().into_iter().find(|agent| agent.id == id) {
            let is_ours = agent.memory.signer().seed.openssh_public_key() == keys.public_key();
            return if is_ours { Ok(agent) } else { Err(is_here_already(&agent)) };
        }
        let profile = settings::to_profile(&id, &log.shared.settings)?;
        let staging = self.staging().await;
        let (dir, keys, url) = (dir.to_owned(), keys.clone(), remote.url.clone());
        let staged = blocking(move || {
            let mut staged = StagedAgent::new(&staging, profile, Some(Seed::read_secret(&dir)?))?;
            keys.save(&staged.sync_dir())?;
            staged.store.repo(RepoKind::Main).set_remote(&url).map(|()| staged)
        });
        let (staged, unused) = (staged.await?, self.registry.unused().await);
        self.registry
            .register(staged.profile.clone(), unused.as_ref(), |it| staged.move_into_place(it))
            .await?;
        self.registry.find(&id)
    }

    async fn describe_arrival(&self, agent: &Agent, note: String) -> Result<ImportedAgent> {
        let dir = self.base.folder.schedules(&agent.id);
        let count_schedules = move || {
            let files =
                [disk::children(&dir)?, disk::children(&dir.join(crate::action::schedule::HELD))?].concat();
            std::io::Result::Ok(files.iter().filter(|file| disk::is_visible_with(file, "md")).count())
        };
        Ok(ImportedAgent {
            id: agent.id.clone(),
            name: agent.profile().name,
            files: agent.memory.with(|store| Ok(store.paths("")?.len())).await?,
            conversations: agent.records.ids().await?.len(),
            schedules: blocking(count_schedules).await?,
            notes: vec![note],
            ..ImportedAgent::default()
        })
    }
}

/// Pushes this device's public keys, unless they are there.
pub async fn leave_request(
    folder: &Folder,
    remote: &Remote,
    branches: &Branches,
    keys: &Keys,
) -> Result<JoinRequest> {
    let branch = branches::of_request(keys.public_key());
    if !branches.contains_key(&branch) {
        let request = serde_json::to_vec(&Member::request(keys)?).map_err(std::io::Error::from)?;
        let transfer = Transfer::begin(folder, None).await?;
        let commit = transfer.with(move |scratch| scratch.commit(&[scratch.blob(&request)?], None)).await?;
        remote.push_together(&transfer.dir, &[(branch, Some(commit))].into(), branches).await?;
    }
    Ok(branches::describe(keys.public_key()))
}

/// Blocks on disk I/O.
fn open_keys(dir: &Path) -> Result<Keys> {
    let has_keys = dir.join(SYNC_KEY_FILE).try_exists().at(dir)?;
    Keys::open(dir, Arc::new(if has_keys { Seed::load(dir) } else { Seed::create(dir) }?))
}

/// Anyone can encrypt to a request's key, so only the user can tell that the agent is theirs.
fn describe_sponsor(log: &Log, keys: &Keys) -> String {
    let sponsor = log.shared.members.get(&keys.device_id()).and_then(Member::sponsor);
    format!(
        "It was admitted by {}. If `device list` on your other device does not show those glyphs, delete this agent.",
        sponsor.and_then(|key| identity::long_glyphs_of(&key)).unwrap_or_else(|| "nobody".into())
    )
}

fn is_here_already(agent: &Agent) -> Error {
    Error::Conflict(format!("{} is on this device already; `memory sync URL` syncs it", agent.profile().name))
}
