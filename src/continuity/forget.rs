//! Takes a phrase out of the whole data folder. Every step can be repeated, so a kill costs only time.

use std::path::PathBuf;
use std::sync::Arc;

use futures_util::future::join_all;

use super::sweep::{self, Inventory};
use super::{Continuity, migrate, remote};
use crate::agent::{Agent, Silence};
use crate::memfs::{Realm, Repo};
use crate::protocol::{Finding, Findings, Result};
use crate::scrub::Scrub;
use crate::sync::blocking;

const BEYOND_REACH: &str = "exports, backups, files that the agent wrote elsewhere, your shell's history, \
    windows that are open, and whatever your model's provider keeps";

/// Blocks on the disk.
fn longer_words(found: &[Finding], scrub: &Scrub) -> Vec<String> {
    let texts = found.iter().filter_map(|it| std::fs::read_to_string(&it.place).ok());
    // In JSON, a line end would seem to begin the next word.
    let words = texts.flat_map(|text| scrub.longer_words(&text.replace("\\n", " ")));
    words.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

impl Continuity {
    /// What `forget` would change.
    pub async fn find(&self, phrase: &str) -> Result<Findings> {
        let (scrub, _busy) = (Scrub::of(phrase)?, self.busy.lock().await);
        self.survey(&scrub).await
    }

    pub async fn forget(&self, phrase: &str) -> Result<Findings> {
        let (scrub, _busy) = (Scrub::of(phrase)?, self.busy.lock().await);
        let agents = self.roster.all();
        let _silence = hush(&agents).await;
        let mut findings = self.survey(&scrub).await?;
        self.erase(&scrub, &[]).await?;
        let left = self.survey(&scrub).await?.found.into_iter().map(|finding| finding.place);
        findings.unreached.splice(..0, left);
        tracing::info!("forgot a phrase in {} places", findings.found.len());
        Ok(findings)
    }

    async fn survey(&self, scrub: &Scrub) -> Result<Findings> {
        let (settings, wanted) = (self.world.settings(), scrub.clone());
        let (mut findings, repositories) = blocking(move || {
            let (ours, theirs) = Inventory::take(&settings)?;
            let find = |file: &PathBuf| sweep::find(file, &wanted).transpose();
            let found: Vec<_> = ours.files.iter().filter_map(find).collect::<std::io::Result<_>>()?;
            let within = longer_words(&found, &wanted);
            let own = theirs
                .iter()
                .filter_map(find)
                .flatten()
                .map(|it| format!("{}, which is yours to edit", it.place));
            let old = migrate::old_folders(&settings.environment)
                .into_iter()
                .map(|dir| format!("the old folder {}", dir.display()));
            Result::Ok((Findings { found, within, unreached: own.chain(old).collect() }, ours.repositories))
        })
        .await?;
        for dir in repositories {
            let wanted = scrub.clone();
            let (samples, url) =
                self.with_repository(&dir, move |repo| Ok((repo.find(&wanted)?, repo.remote()))).await?;
            let (place, count) = (dir.join(".git").display().to_string(), samples.len());
            findings.found.extend(samples.into_iter().next().map(|sample| Finding { place, count, sample }));
            findings.unreached.extend(url.map(|url| {
                format!("{} and your other devices, until `memory sync --after-forget`; a server may keep old objects after that", remote::public(&url))
            }));
        }
        findings.unreached.push(BEYOND_REACH.into());
        Ok(findings)
    }

    /// Leaves the work trees in `spared` as they are. The caller has hushed every agent.
    pub(super) async fn erase(&self, scrub: &Scrub, spared: &[PathBuf]) -> Result<()> {
        let settings = self.world.settings();
        let (ours, _) = blocking(move || Inventory::take(&settings)).await?;
        for dir in ours.repositories.iter().filter(|dir| !spared.contains(dir)) {
            let scrub = scrub.clone();
            self.with_repository(dir, move |repo| repo.forget(&scrub)).await?;
        }
        self.erase_outside_git(scrub, spared).await
    }

    pub(super) async fn erase_outside_git(&self, scrub: &Scrub, spared: &[PathBuf]) -> Result<()> {
        // First what is in memory, or its next save would put the phrase back.
        self.world.reach.notices.scrub(scrub).await?;
        self.consciousness.scrub(scrub).await?;
        for agent in self.roster.all() {
            agent.scrub(scrub).await?;
        }
        let (world, scrub, spared) = (self.world.clone(), scrub.clone(), spared.to_vec());
        blocking(move || {
            let settings = world.settings();
            let files = Inventory::take(&settings)?.0.files;
            let mut files = files.iter().filter(|file| spared.iter().all(|dir| !file.starts_with(dir)));
            world
                .reach
                .gate
                .with_trail_closed(|| files.try_for_each(|file| sweep::erase(file, &scrub, &settings)))?;
            // Last, since a search would fill it again from the files.
            Ok(world.recall.clear()?)
        })
        .await
    }

    /// An agent's own goes through its store. Any other, as in the trash, has no one else using it.
    async fn with_repository<T: Send + 'static>(
        &self,
        dir: &PathBuf,
        work: impl FnOnce(&mut Repo) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        for agent in self.roster.all() {
            if let Some(realm) =
                Realm::ALL.into_iter().find(|realm| realm.dir(&self.world.folder, &agent.id) == *dir)
            {
                return agent.memory.with(move |store| work(store.repo(realm))).await;
            }
        }
        let (dir, signer) = (dir.clone(), self.roster.default_agent().memory.signer().clone());
        blocking(move || work(&mut Repo::open(&dir, signer)?)).await
    }
}

pub async fn hush(agents: &[Arc<Agent>]) -> Vec<Silence<'_>> {
    join_all(agents.iter().map(|agent| agent.hush())).await
}
