//! `memory sync --all`: syncs a whole agent through a git remote that can neither read nor forge it.
//!
//! The remote holds one log of batches. A device appends only after it has merged all of it, and git refuses a
//! push that another has overtaken. So all devices see the same changes in the same order. `docs/storage.md`
//! describes the format.

mod batch;
mod branches;
mod devices;
mod erasing;
mod fault;
mod forgetting;
mod handover;
mod items;
mod join;
mod keys;
mod log;
mod members;
mod receive;
mod schedules;
mod scratch;
mod send;
mod settings;
mod shared;
mod state;
mod transfer;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

pub use branches::LOG;
use fault::{Attempt, Fault};
pub use forgetting::{Forgotten, note_erased, queue as queue_forgotten};
use keys::Keys;
use schedules::ScheduleFolder;
use state::State;
use transfer::Transfer;

use super::Continuity;
use super::remote::{self, Branches, Remote};
use crate::base::identity;
use crate::base::protocol::{Error, Result, SyncOptions, Synced, UnknownSigner};
use crate::base::sync::blocking;
use crate::mind::agent::Agent;
use crate::store::memfs::{RepoKind, Store};

/// A round is repeated when another device pushes between our fetch and our push.
const MAX_ROUNDS: usize = 10;
const WAS_PLAIN: &str = "Until now, the remote could read memory, the ledgers and the inbox, with all their history. \
    It never had conversations, schedules, settings or private/. The readable branches are replaced, but a server \
    or its backups may keep them. Run `memory sync` on each other device, which then asks to join.";
const NOT_A_MEMBER: &str = "this device cannot read that remote: it was removed from the agent's devices, \
    or the remote holds another agent. If neither is so, `memory sync --all` asks to be admitted again";
const NO_LOG: &str = "the remote has lost what was synced to it. \
    To fill it again, run `memory sync --replace` on the device that synced last";
const NOT_BEGUN: &str = "the move to an encrypted sync was not finished; run `memory sync --all` again";
const TOO_LARGE: &str = "there is too much to transfer over a metered link, so it waits for another, \
    or for `memory sync`";

struct EncryptedSync<'a> {
    continuity: &'a Continuity,
    agent: &'a Agent,
    remote: Remote,
    options: &'a SyncOptions,
    dir: PathBuf,
    keys: Arc<Keys>,
    /// The recovery key, if that is to admit this device.
    recovery: Option<Arc<Keys>>,
    /// The whole log, if `agent clone` has just fetched it.
    fetched: Option<Transfer>,
    /// Whether the owner has named another remote than the saved one.
    is_moving: bool,
    report: Synced,
}

impl Continuity {
    pub(super) async fn sync_encrypted(
        &self,
        agent: &Agent,
        remote: Remote,
        branches: Branches,
        options: &SyncOptions,
    ) -> Result<Synced> {
        let dir = self.base.folder.sync(&agent.id);
        let had_key = self.syncs_encrypted(agent);
        let has_joined = load_state(&dir).await?.position.is_some();
        let main = branches.get(remote::MAIN).copied();
        let holds_other = main.is_some() && main != Some(scratch::notice(&agent.id)?);
        let mut report = Synced::default();
        match (branches.contains_key(LOG), has_joined) {
            (true, false) if holds_other => {
                return Err(Error::Conflict(
                    "that remote holds another agent; `agent clone` brings it here".into(),
                ));
            }
            (false, true) if holds_other => {
                return Err(Error::Conflict("that remote holds something else; name an empty one".into()));
            }
            // Beginning a log makes the recovery key, which somebody must see.
            (false, false) if options.is_automatic => return Err(Error::Conflict(NOT_BEGUN.into())),
            (false, false) if holds_other => {
                report = self.receive_plain(agent, remote.clone(), &branches, options).await?;
                if !report.waiting.is_empty() {
                    return Ok(report);
                }
                report.notes.push(WAS_PLAIN.into());
            }
            _ => {}
        }
        let mut sync = EncryptedSync::open(self, agent, remote.clone(), options).await?;
        sync.report = Synced { remote: sync.report.remote, encrypted: true, ..report };
        let is_asking = !had_key || branches.contains_key(&branches::of_request(sync.keys.public_key()));
        if branches.contains_key(LOG) && !has_joined && is_asking {
            return sync.ask_to_join(&branches).await;
        }
        let result = sync.run(branches).await;
        // A first attempt that has left the remote as it was leaves the agent so too.
        let has_no_log =
            async || remote.branches(agent.memory.dir()).await.is_ok_and(|now| !now.contains_key(LOG));
        if result.is_err() && !had_key && has_no_log().await {
            blocking(move || scratch::remove(&dir)).await?;
        }
        result
    }
}

impl<'a> EncryptedSync<'a> {
    async fn open(
        continuity: &'a Continuity,
        agent: &'a Agent,
        remote: Remote,
        options: &'a SyncOptions,
    ) -> Result<Self> {
        let dir = continuity.base.folder.sync(&agent.id);
        let (key_dir, seed) = (dir.clone(), agent.memory.signer().seed.clone());
        let keys = Arc::new(blocking(move || Keys::open(&key_dir, seed)).await?);
        let report =
            Synced { remote: remote::without_credentials(&remote.url), encrypted: true, ..Synced::default() };
        let is_moving = continuity.remote_of(agent).await?.is_some_and(|saved| saved != remote.url);
        Ok(Self {
            continuity,
            agent,
            remote,
            options,
            dir,
            keys,
            recovery: None,
            fetched: None,
            is_moving,
            report,
        })
    }

    async fn run(mut self, mut branches: Branches) -> Result<Synced> {
        self.finish_forgetting().await?;
        let mut reads_whole = false;
        for _ in 0..MAX_ROUNDS {
            match self.round(&branches, reads_whole).await {
                Ok(()) => return self.save_remote().await.map(|()| self.report),
                Err(Fault::Gap) => reads_whole = true,
                Err(Fault::Again) => {}
                Err(Fault::Other(error)) => {
                    let now = self.remote.branches(self.agent.memory.dir()).await?;
                    if std::mem::replace(&mut branches, now) == branches {
                        return Err(error);
                    }
                }
                Err(Fault::NotForUs) if self.may_ask_again(&branches).await? => {
                    return self.ask_to_join(&branches).await;
                }
                Err(Fault::UnknownSigner(key)) => {
                    let glyphs = identity::long_glyphs_of(&key).unwrap_or_default();
                    return Ok(Synced {
                        waiting: vec![UnknownSigner::Device { glyphs, key }],
                        ..self.report
                    });
                }
                Err(fault) => return Err(explain(fault)),
            }
        }
        Err(Error::Failed("the remote changed during each attempt; sync again".into()))
    }

    /// Merges what the remote has, and then sends what it lacks.
    async fn round(&mut self, branches: &Branches, reads_whole: bool) -> Attempt<()> {
        let mut state = load_state(&self.dir).await?;
        let received = match branches.get(LOG) {
            // This device's list of members may be old, and a removed device could have emptied the remote.
            None if state.position.is_some() && !self.options.replaces && !self.is_moving => {
                return Err(Error::Conflict(NO_LOG.into()).into());
            }
            None => None,
            Some(tip) => match self.receive(&mut state, *tip, branches, reads_whole).await {
                Err(Fault::Invalid(_)) if self.options.replaces && state.position.is_some() => None,
                received => Some(received?),
            },
        };
        self.follow(&state).await?;
        self.send(&mut state, received, branches).await?;
        Ok(self.follow(&state).await?)
    }

    /// Brings what the rest of the service knows up to date with the shared state.
    async fn follow(&self, state: &State) -> Result<()> {
        let devices = devices::describe(&state.shared, &self.keys.device_id());
        let known = self.device_keys().await;
        // A removed device's key is among them, since `git verify-commit` should accept its old commits.
        let signers = state.shared.members.values().filter(|member| !member.is_recovery);
        let keys: Vec<_> = signers.map(|member| member.key.clone()).collect();
        if devices.iter().any(|device| !known.contains(&device.public_key)) {
            let trust = move |store: &mut Store| {
                RepoKind::ALL
                    .into_iter()
                    .try_for_each(|kind| keys.iter().try_for_each(|key| store.repo(kind).trust(key)))
            };
            self.agent.memory.with(trust).await?;
        }
        self.agent.devices.try_change(|all| *all = devices).await.1?;
        self.take_turns(&state.shared).await
    }

    async fn device_keys(&self) -> BTreeSet<String> {
        self.agent.devices.read(|all| all.iter().map(|device| device.public_key.clone()).collect()).await
    }

    /// A request that was declined is repeated only at the owner's word, and never on another agent's remote.
    async fn may_ask_again(&self, branches: &Branches) -> Result<bool> {
        let has_joined = load_state(&self.dir).await?.position.is_some();
        let is_ours = branches.get(remote::MAIN) == Some(&scratch::notice(&self.agent.id)?);
        Ok(is_ours && !self.options.is_automatic && (self.options.all || !has_joined))
    }

    async fn ask_to_join(self, branches: &Branches) -> Result<Synced> {
        let request =
            join::leave_request(&self.continuity.base.folder, &self.remote, branches, &self.keys).await?;
        self.save_remote().await?;
        // Only a member can read whose keys the log has.
        let note = format!(
            "A device that imported the agent from a member's archive has that member's key, and cannot be admitted. {}",
            self.how_to_start_again()
        );
        Ok(Synced { own_request: Some(request), notes: vec![note], ..self.report })
    }

    async fn save_remote(&self) -> Result<()> {
        let url = self.remote.url.clone();
        self.agent.memory.with(move |store| store.repo(RepoKind::Main).set_remote(&url)).await
    }

    async fn save(&self, state: &State) -> Result<()> {
        let (dir, state) = (self.dir.clone(), state.clone());
        Ok(blocking(move || state.save(&dir)).await?)
    }

    fn schedules(&self) -> ScheduleFolder {
        let base = &self.continuity.base;
        ScheduleFolder {
            dir: base.folder.schedules(&self.agent.id),
            agent: self.agent.id.clone(),
            device: self.keys.device_id(),
            zone: base.clock.now().time_zone().clone(),
        }
    }

    fn now(&self) -> jiff::Timestamp {
        self.continuity.base.clock.now().timestamp()
    }
}

async fn load_state(dir: &std::path::Path) -> Result<State> {
    let dir = dir.to_owned();
    Ok(blocking(move || State::load(&dir)).await?)
}

fn explain(fault: Fault) -> Error {
    match fault {
        Fault::Other(error) => error,
        Fault::Invalid(why) => Error::Conflict(format!(
            "nothing was merged, since the remote's history cannot be trusted: {why}. \
             If the server was restored, run `memory sync --replace` here"
        )),
        Fault::TooLarge => Error::NotPermitted(TOO_LARGE.into()),
        Fault::NotForUs | Fault::UnknownSigner(_) => Error::Conflict(NOT_A_MEMBER.into()),
        Fault::Gap | Fault::Again => Error::Failed("the sync could not finish; run it again".into()),
    }
}
