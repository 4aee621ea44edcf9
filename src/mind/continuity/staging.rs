//! Builds an imported agent in a staging folder, and then moves it into place. Every function blocks on disk
//! I/O.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;

use crate::base::folder::Folder;
use crate::base::identity::Seed;
use crate::base::protocol::{ConversationId, Error, ImportedAgent, Kind, Result};
use crate::base::text;
use crate::base::{Base, disk};
use crate::mind::agent::Profile;
use crate::store::memfs::{Author, RepoKind, Signer, Store};
use crate::store::record::Conversations;

/// A temporary data folder inside the real one. What an interrupted run left there is removed at the next
/// use.
pub struct StagingArea {
    pub base: Base,
    stage: Folder,
}

pub struct StagedAgent {
    pub profile: Profile,
    pub store: Store,
    pub report: ImportedAgent,
    staging: Arc<StagingArea>,
    conversations: Conversations,
    /// The files that `put` has written since the last commit.
    written: Vec<(RepoKind, PathBuf)>,
}

impl StagingArea {
    pub fn open(base: Base) -> Arc<Self> {
        let stage =
            Folder::new(base.folder.root().join("arriving"), Some(base.folder.server().join("arriving")));
        let staging = Self { base, stage };
        staging.clear();
        Arc::new(staging)
    }

    pub fn scratch(&self) -> PathBuf {
        self.stage.root().join("scratch")
    }

    /// Returns a profile for a new agent. The name is sanitised, since it may come from anywhere.
    pub fn profile(&self, name: &str) -> Result<Profile> {
        let name = text::headline(&name.replace(char::is_control, " "), 56);
        Profile::new(if name.is_empty() { "Agent" } else { &name }, self.base.clock.now().timestamp())
    }

    fn clear(&self) {
        for dir in [self.stage.root(), self.stage.server()] {
            let _ = fs::remove_dir_all(dir);
        }
    }
}

impl Drop for StagingArea {
    fn drop(&mut self) {
        self.clear();
    }
}

impl StagedAgent {
    /// Stages an empty agent. Its seed is made from `secret`, or generated if that is `None`.
    pub fn new(staging: &Arc<StagingArea>, profile: Profile, secret: Option<[u8; 32]>) -> Result<Self> {
        let StagingArea { base, stage } = &**staging;
        let id = &profile.id;
        if !id.is_valid() {
            return Err(Error::InvalidArgument(format!(
                "{:?} cannot be an agent's id",
                text::headline(id, 80)
            )));
        }
        let seed_dir = stage.seed(id);
        let seed =
            Arc::new(secret.map_or_else(|| Seed::create(&seed_dir), |secret| Seed::save(&seed_dir, secret))?);
        let signer = Signer { agent: id.clone(), seed, clock: base.clock.clone(), mask: base.mask.clone() };
        Ok(Self {
            store: Store::open(&RepoKind::ALL.map(|repo_kind| repo_kind.dir(stage, id)), &signer)?,
            conversations: Conversations::open(&stage.profile(id))?,
            report: ImportedAgent::default(),
            staging: staging.clone(),
            written: Vec::new(),
            profile,
        })
    }

    pub fn note(&mut self, note: impl Into<String>) {
        self.report.notes.push(note.into());
    }

    /// Imports a repository's history from `bundle`, and trusts the keys that signed it. Returns the names of
    /// the other devices among the signers.
    pub fn import_history(&mut self, repo_kind: RepoKind, bundle: &[u8]) -> Result<Vec<String>> {
        self.store.repo(repo_kind).import_history(bundle)?;
        let devices = self.store.repo(repo_kind).trust_history()?;
        for key in devices.iter().filter_map(|device| device.key()) {
            RepoKind::ALL.into_iter().try_for_each(|repo_kind| self.store.repo(repo_kind).trust(key))?;
        }
        Ok(devices.iter().map(ToString::to_string).collect())
    }

    /// Writes a memory file verbatim. Size limits do not apply, so nothing is cut.
    pub fn put(&mut self, path: &Path, content: &[u8]) -> Result<()> {
        let (repo_kind, inner) = RepoKind::of(path);
        let is_plain = |part: Component<'_>| matches!(part, Component::Normal(name) if !name.eq_ignore_ascii_case(".git"));
        if !inner.components().all(is_plain) || inner.as_os_str().is_empty() {
            return Err(Error::InvalidArgument(format!("{} is not a path in memory", path.display())));
        }
        let file = self.store.repo(repo_kind).dir().join(inner);
        if fs::read(&file).ok().as_deref() != Some(content) {
            disk::replace(&file, content)?;
        }
        self.written.push((repo_kind, inner.to_owned()));
        Ok(())
    }

    pub fn commit(&mut self, summary: &str) -> Result<()> {
        for repo_kind in RepoKind::ALL {
            // List the written files explicitly, so that an imported `.gitignore` cannot hide them.
            let written = self.written.extract_if(.., |(of, _)| *of == repo_kind).map(|(_, path)| path);
            let repo = self.store.repo(repo_kind);
            let paths: BTreeSet<_> = written.chain(repo.uncommitted()?).collect();
            repo.commit(&Vec::from_iter(paths), summary, &Author::Owner)?;
        }
        Ok(())
    }

    /// Adds a conversation, makes it the current one and returns its id.
    pub fn add_conversation(&mut self, entries: Vec<(Option<Timestamp>, Kind)>) -> Result<ConversationId> {
        let id = self.conversations.import(entries, self.now(), &self.staging.base.mask)?;
        self.conversations.make_current(&id)?;
        self.report.conversations += 1;
        Ok(id)
    }

    pub fn now(&self) -> Timestamp {
        self.staging.base.clock.now().timestamp()
    }

    pub fn profile_dir(&self) -> PathBuf {
        self.staging.stage.profile(&self.profile.id)
    }

    pub fn sync_dir(&self) -> PathBuf {
        self.staging.stage.sync(&self.profile.id)
    }

    pub fn schedules_dir(&self) -> PathBuf {
        self.staging.stage.schedules(&self.profile.id)
    }

    /// Moves the agent into the data folder. The profile goes last, so that a half-moved agent is never
    /// loaded.
    pub fn move_into_place(self, profile: &Profile) -> Result<ImportedAgent> {
        let id = profile.id.clone();
        let name = profile.name.clone();
        let data_folder = &self.staging.base.folder;
        let report = ImportedAgent { files: self.store.paths("")?.len(), id, name, ..self.report.clone() };
        profile.save(&self.profile_dir())?;
        data_folder.move_to_trash(&profile.id)?;
        for (from, to) in
            self.staging.stage.parts(&profile.id).iter().zip(&data_folder.parts(&profile.id)).rev()
        {
            disk::relocate(from, to)?;
        }
        Ok(report)
    }
}
