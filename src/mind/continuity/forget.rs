//! `memory forget`: removes a phrase from the whole data folder. Every step can be repeated, so an
//! interrupted run costs only time.

use std::path::{Path, PathBuf};

use futures_util::future::try_join;

use super::encrypted::{self, Forgotten};
use super::sweep::{self, Inventory, Survey};
use super::{Continuity, leftovers, migrate, quiesce, remote};
use crate::base::config::Settings;
use crate::base::protocol::{Extent, Finding, Findings, Result};
use crate::base::scrub::Scrub;
use crate::base::sync::blocking;
use crate::store::memfs::{self, InHistory, Repo, RepoKind};
use crate::store::recall::NoteFolder;

const BEYOND_REACH: &str = "pictures and recordings, exports, backups, files that the agent wrote elsewhere, your shell's history, \
    windows that are open, and whatever your model's provider keeps";

const DELIVERED_PUSHES: &str = "pushes that were delivered, on the ntfy server and on your phone";

const NOT_TEXT: &str = "it is not text, or its encoding is unknown";

impl Continuity {
    /// Returns what `forget` would change.
    pub async fn find(&self, phrase: &str) -> Result<Findings> {
        let scrub = Scrub::of(phrase)?;
        let _busy = self.take_over().await;
        // Drafts are not searched, and `forget` may not be run if nothing is found.
        let folder = self.base.folder.clone();
        blocking(move || leftovers::remove_drafts(&folder)).await?;
        self.survey(&scrub).await
    }

    pub async fn forget(&self, phrase: &str, extent: Extent) -> Result<Findings> {
        let scrub = Scrub::of(phrase)?.with(extent);
        let _busy = self.take_over().await;
        let agents = self.registry.all();
        let _quiesced = quiesce(&agents).await;
        let mut findings = self.survey(&scrub).await?;
        for forgotten in Forgotten::all_of(&scrub) {
            self.erase_for_all_devices(forgotten, None).await?;
        }
        let after = self.survey(&scrub).await?;
        let remaining =
            after.found.into_iter().map(|finding| format!("{}, which still holds it", finding.place));
        findings.unsearched = remaining.chain(after.unsearched).collect();
        findings.unreached = after.unreached;
        findings.words = after.words;
        tracing::info!("forgot a phrase in {} places", findings.found.len());
        Ok(findings)
    }

    /// Erases a phrase for a sync, which holds `busy`. `source` is the folder of the sync that has brought it.
    pub(super) async fn forget_everywhere(
        &self,
        forgotten: Forgotten,
        source: Option<PathBuf>,
    ) -> Result<()> {
        let agents = self.registry.all();
        let _quiesced = quiesce(&agents).await;
        self.erase_for_all_devices(forgotten, source).await
    }

    async fn erase_for_all_devices(&self, forgotten: Forgotten, source: Option<PathBuf>) -> Result<()> {
        self.queue_for_sync(vec![forgotten.clone()], source).await?;
        self.erase(&forgotten.scrub()?, &[]).await?;
        self.note_erased(vec![forgotten]).await
    }

    pub(super) async fn note_erased(&self, all: Vec<Forgotten>) -> Result<()> {
        let folder = self.base.folder.clone();
        Ok(blocking(move || encrypted::note_erased(&folder, &all)).await?)
    }

    /// This must come before the erasing, or an encrypted sync would bring the phrases back.
    pub(super) async fn queue_for_sync(&self, all: Vec<Forgotten>, source: Option<PathBuf>) -> Result<()> {
        let folder = self.base.folder.clone();
        blocking(move || encrypted::queue_forgotten(&folder, &all, source.as_deref())).await
    }

    /// Searches the plain files and the histories at the same time, since each takes about as long.
    async fn survey(&self, scrub: &Scrub) -> Result<Findings> {
        let settings = self.base.settings();
        let (inventory, owner_files) = blocking(move || Inventory::take(&settings)).await?;
        let repositories = inventory.repositories.clone();
        let (settings, wanted) = (self.base.settings(), scrub.clone());
        let in_files = blocking(move || survey_files(&settings, &inventory, owner_files, &wanted));
        let (mut findings, histories) =
            try_join(in_files, self.survey_histories(&repositories, scrub)).await?;
        for (dir, (history, remote)) in repositories.iter().zip(histories) {
            add_history(&mut findings, dir, history);
            findings.unreached.extend(remote.map(|url| unreached_remote(dir, &url)));
        }
        findings.unreached.extend(self.beyond_reach(scrub));
        findings.reaches_other_devices = self.registry.all().iter().any(|agent| self.syncs_encrypted(agent));
        Ok(findings)
    }

    /// Returns what each repository's history holds, and the URL of its remote.
    async fn survey_histories(
        &self,
        repositories: &[PathBuf],
        scrub: &Scrub,
    ) -> Result<Vec<(InHistory, Option<String>)>> {
        let mut histories = Vec::new();
        for dir in repositories {
            let wanted = scrub.clone();
            histories
                .push(self.with_repository(dir, move |repo| Ok((repo.find(&wanted)?, repo.remote()))).await?);
        }
        Ok(histories)
    }

    /// Names the places that `forget` never changes.
    fn beyond_reach(&self, scrub: &Scrub) -> Vec<String> {
        let names = self.registry.all().into_iter().map(|agent| agent.profile().name);
        let names = names.filter(|name| scrub.finds(name.as_bytes())).map(|name| {
            format!(
                "the name of the agent {name}, until you rename it with `agent set --rename` and forget again"
            )
        });
        let pushes = self.base.settings().config.push.show_text.then(|| DELIVERED_PUSHES.into());
        names.chain(pushes).chain([BEYOND_REACH.into()]).collect()
    }

    /// Erases the phrases everywhere except in the work trees in `excluded`. The caller must have quiesced
    /// every agent.
    pub(super) async fn erase(&self, scrub: &Scrub, excluded: &[PathBuf]) -> Result<()> {
        let settings = self.base.settings();
        let (inventory, _) = blocking(move || Inventory::take(&settings)).await?;
        for dir in inventory.repositories.iter().filter(|dir| !excluded.contains(dir)) {
            let scrub = scrub.clone();
            self.with_repository(dir, move |repo| repo.forget(&scrub)).await?;
        }
        self.erase_outside_git(scrub, excluded).await
    }

    pub(super) async fn erase_outside_git(&self, scrub: &Scrub, excluded: &[PathBuf]) -> Result<()> {
        // Scrub in-process state first, or its next save would write the phrase back.
        self.notices.scrub(scrub).await?;
        self.consciousness.scrub(scrub).await?;
        for agent in self.registry.all() {
            agent.scrub(scrub).await?;
        }
        let settings = self.base.settings();
        let trail = self.trail.clone();
        let recall = self.recall.clone();
        let erased = scrub.clone();
        let excluded = excluded.to_vec();
        blocking(move || {
            leftovers::remove_drafts(&settings.folder)?;
            // The files are listed under the lock, since a full trail moves to a new one.
            trail.with_lock(|| {
                let files = Inventory::take(&settings)?.0.files;
                let mut files = files.iter().filter(|file| excluded.iter().all(|dir| !file.starts_with(dir)));
                files.try_for_each(|file| sweep::erase(file, &erased, &settings))
            })?;
            // Clear the index last, since a search would refill it from the files.
            Result::Ok(recall.clear()?)
        })
        .await?;
        // A reminder does not wait for `forget`, so one may have fired meanwhile with its old text.
        self.schedules.reread().await;
        self.notices.scrub(scrub).await?;
        for agent in self.registry.all() {
            agent.records.prune_vectors().await?;
        }
        Ok(())
    }

    /// Runs `work` on the repository at `dir`. A live agent's repository is accessed through its store. Any
    /// other, such as one in the trash, is not in use and is opened directly.
    async fn with_repository<T: Send + 'static>(
        &self,
        dir: &PathBuf,
        mut work: impl FnMut(&mut Repo) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        for agent in self.registry.all() {
            if let Some(repo_kind) = RepoKind::ALL
                .into_iter()
                .find(|repo_kind| repo_kind.dir(&self.base.folder, &agent.id) == *dir)
            {
                return agent.memory.with(move |store| work(store.repo(repo_kind))).await;
            }
        }
        let dir = dir.clone();
        let signer = self.registry.default_agent().memory.signer().clone();
        blocking(move || work(&mut Repo::open(&dir, signer)?)).await
    }
}

fn add_history(findings: &mut Findings, dir: &Path, history: InHistory) {
    for finding in &mut findings.found {
        let inner = Path::new(&finding.place).strip_prefix(dir).ok();
        if let Some(path) = inner.filter(|path| memfs::may_be_forgotten_whole(path)) {
            finding.note = Some(path.display().to_string());
        }
    }
    let place = dir.join(".git").display().to_string();
    let count = history.samples.len();
    if let Some(sample) = history.samples.into_iter().next() {
        findings.found.push(Finding { place, count, sample, note: None });
    }
    let documents = history.unsearched.iter().filter(|name| !sweep::is_media(name.as_ref()));
    findings.unsearched.extend(documents.map(|name| format!("{name}, in {}: {NOT_TEXT}", dir.display())));
    let damaged = history.damaged.map(|dir| format!("{}: it is damaged; delete it", dir.display()));
    findings.unsearched.extend(damaged);
}

fn unreached_remote(dir: &Path, url: &str) -> String {
    let url = remote::without_credentials(url);
    let is_encrypted = dir.with_file_name("sync").is_dir();
    let until = if is_encrypted { "they next sync" } else { "`memory sync --after-forget`" };
    format!("{url} and your other devices, until {until}; a server may keep old objects after that")
}

/// Searches the plain files. Blocks on disk I/O.
fn survey_files(
    settings: &Settings,
    inventory: &Inventory,
    mut owner_files: Vec<PathBuf>,
    scrub: &Scrub,
) -> Result<Findings> {
    owner_files.extend(
        NoteFolder::all(settings).iter().flat_map(|folder| folder.list().notes).map(|(path, _)| path),
    );
    let Survey { found, words, within, mut unsearched, too_large } = sweep::survey(&inventory.files, scrub)?;
    let media =
        unsearched.extract_if(.., |file| sweep::is_media(file)).map(|file| file.display().to_string());
    let mut unreached: Vec<_> = media.collect();
    // A file in a work tree is reported when its repository's history is searched.
    unsearched.retain(|file| inventory.repositories.iter().all(|dir| !file.starts_with(dir)));
    let too_large = too_large.iter().map(|file| format!("{}: it is too large for memory", file.display()));
    let unsearched = unsearched.iter().map(|file| format!("{}: {NOT_TEXT}", file.display()));
    let unsearched = unsearched.chain(too_large).collect();
    let in_owner_files = owner_files
        .chunks(1)
        .filter_map(|file| sweep::survey(file, scrub).ok())
        .flat_map(|survey| survey.found);
    unreached.extend(
        in_owner_files.map(|finding| format!("{}, which holds it and is yours to edit", finding.place)),
    );
    unreached.extend(
        inventory
            .clones
            .iter()
            .map(|dir| format!("the history of your own repository {}, and its remotes", dir.display())),
    );
    let old = migrate::old_folders(&settings.environment);
    unreached.extend(old.iter().map(|dir| format!("the old folder {}", dir.display())));
    let within = within.into_iter().collect();
    Ok(Findings { found, words, within, unsearched, unreached, reaches_other_devices: false })
}
