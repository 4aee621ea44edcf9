//! Builds an agent out of sight, and then moves it into place. Every function blocks on the disk.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;

use crate::base::disk;
use crate::base::folder::Folder;
use crate::base::identity::Seed;
use crate::base::protocol::{Arrived, Error, Kind, Result};
use crate::base::text;
use crate::mind::agent::{Profile, World};
use crate::store::memfs::{Author, Realm, Signer, Store};
use crate::store::record::Conversations;

/// A data folder within the data folder. Whatever a kill left there goes at the next use.
pub struct Nursery {
    pub world: Arc<World>,
    stage: Folder,
}

pub struct Cradle {
    pub profile: Profile,
    pub store: Store,
    pub account: Arrived,
    nursery: Arc<Nursery>,
    conversations: Conversations,
    /// What `put` has written since the last commit.
    written: Vec<(Realm, PathBuf)>,
}

impl Nursery {
    pub fn open(world: Arc<World>) -> Arc<Self> {
        let stage =
            Folder::new(world.folder.root().join("arriving"), Some(world.folder.server().join("arriving")));
        let nursery = Self { world, stage };
        nursery.clear();
        Arc::new(nursery)
    }

    pub fn scratch(&self) -> PathBuf {
        self.stage.root().join("scratch")
    }

    /// A new agent's, with a name that may come from anywhere.
    pub fn profile(&self, name: &str) -> Result<Profile> {
        let name = text::headline(&name.replace(char::is_control, " "), 56);
        Profile::new(if name.is_empty() { "Agent" } else { &name }, self.world.clock.now().timestamp())
    }

    fn clear(&self) {
        for dir in [self.stage.root(), self.stage.server()] {
            let _ = fs::remove_dir_all(dir);
        }
    }
}

impl Drop for Nursery {
    fn drop(&mut self) {
        self.clear();
    }
}

impl Cradle {
    /// Without a `secret`, it gets a new seed.
    pub fn new(nursery: &Arc<Nursery>, profile: Profile, secret: Option<[u8; 32]>) -> Result<Self> {
        let (Nursery { world, stage }, id) = (&**nursery, &profile.id);
        if !is_valid_id(id) {
            return Err(Error::InvalidArgument(format!(
                "{:?} cannot be an agent's id",
                text::headline(id, 80)
            )));
        }
        let seed_dir = stage.agent(id).join("seed");
        let seed =
            Arc::new(secret.map_or_else(|| Seed::create(&seed_dir), |secret| Seed::save(&seed_dir, secret))?);
        let signer =
            Signer { agent: id.clone(), seed, clock: world.clock.clone(), mask: world.reach.mask.clone() };
        Ok(Self {
            store: Store::open(&Realm::ALL.map(|realm| realm.dir(stage, id)), &signer)?,
            conversations: Conversations::open(&stage.profiles().join(id))?,
            account: Arrived::default(),
            nursery: nursery.clone(),
            written: Vec::new(),
            profile,
        })
    }

    pub fn note(&mut self, note: impl Into<String>) {
        self.account.notes.push(note.into());
    }

    /// Gives a repository its history, and trusts the keys that signed it. Names those that are another device's.
    pub fn plant(&mut self, realm: Realm, bundle: &[u8]) -> Result<Vec<String>> {
        self.store.repo(realm).plant(bundle)?;
        let devices = self.store.repo(realm).trust_history()?;
        for key in devices.iter().filter_map(|device| device.key()) {
            Realm::ALL.into_iter().try_for_each(|realm| self.store.repo(realm).trust(key))?;
        }
        Ok(devices.iter().map(ToString::to_string).collect())
    }

    /// Writes a file of memory as it is. No rule on limits applies, so nothing is cut.
    pub fn put(&mut self, path: &Path, content: &[u8]) -> Result<()> {
        let (realm, inner) = Realm::of(path);
        let is_plain = |part: Component<'_>| matches!(part, Component::Normal(name) if !name.eq_ignore_ascii_case(".git"));
        if !inner.components().all(is_plain) || inner.as_os_str().is_empty() {
            return Err(Error::InvalidArgument(format!("{} is not a path in memory", path.display())));
        }
        let file = self.store.repo(realm).dir().join(inner);
        if fs::read(&file).ok().as_deref() != Some(content) {
            disk::replace(&file, content)?;
        }
        self.written.push((realm, inner.to_owned()));
        Ok(())
    }

    pub fn commit(&mut self, summary: &str) -> Result<()> {
        for realm in Realm::ALL {
            // Named, since a `.gitignore` that came along must not hide them.
            let written = self.written.extract_if(.., |(of, _)| *of == realm).map(|(_, path)| path);
            let repo = self.store.repo(realm);
            let paths: BTreeSet<_> = written.chain(repo.uncommitted()?).collect();
            repo.commit(&Vec::from_iter(paths), summary, &Author::Owner)?;
        }
        Ok(())
    }

    /// The last one that is added becomes the current one. Gives its id.
    pub fn add_conversation(&mut self, said: Vec<(Option<Timestamp>, Kind)>) -> Result<String> {
        let id = self.conversations.import(said, self.now(), &self.nursery.world.reach.mask)?;
        self.conversations.make_current(&id)?;
        self.account.conversations += 1;
        Ok(id)
    }

    pub fn now(&self) -> Timestamp {
        self.nursery.world.clock.now().timestamp()
    }

    pub fn profile_dir(&self) -> PathBuf {
        self.nursery.stage.profiles().join(&self.profile.id)
    }

    pub fn schedules_dir(&self) -> PathBuf {
        self.nursery.stage.schedules(&self.profile.id)
    }

    /// The profile's folder goes last, so that half an agent is no agent.
    pub fn settle(self, profile: &Profile) -> Result<Arrived> {
        let (id, name, home) = (profile.id.clone(), profile.name.clone(), &self.nursery.world.folder);
        let account = Arrived { files: self.store.paths("")?.len(), id, name, ..self.account.clone() };
        profile.save(&self.profile_dir())?;
        home.move_to_trash(&profile.id)?;
        for (from, to) in self.nursery.stage.parts(&profile.id).iter().zip(&home.parts(&profile.id)).rev() {
            disk::relocate(from, to)?;
        }
        Ok(account)
    }
}

/// It becomes the name of folders and of an object on the bus.
pub fn is_valid_id(id: &str) -> bool {
    (1..=80).contains(&id.len())
        && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}
