//! The ways in: a file, or a remote that another device syncs with.

use std::io::{BufRead, BufReader, Read};
use std::sync::Arc;

use super::agent_file::Welcome;
use super::cradle::{Cradle, Nursery};
use super::remote::{self, Remote, SHARED};
use super::{Continuity, agent_file, archive};
use crate::base::protocol::{Arrived, Error, Result};
use crate::base::sync::blocking;
use crate::mind::agent::Label;
use crate::store::memfs::{self, Manifest, Realm};

const GZIP: [u8; 2] = [0x1f, 0x8b];

impl Continuity {
    /// An archive of ours, or an agent file.
    pub async fn import(&self, file: impl Read + Send + 'static) -> Result<Vec<Arrived>> {
        let (is_archive, file) = blocking(move || {
            let mut file = BufReader::new(file);
            Result::Ok((file.fill_buf()?.starts_with(&GZIP), file))
        })
        .await?;
        if !is_archive {
            return self.import_agent_file(file, Welcome::default()).await;
        }
        let (_busy, nursery) = (self.busy.lock().await, self.nursery().await);
        let taken: Vec<_> = self.roster.all().iter().map(|agent| agent.id.clone()).collect();
        let cradle = blocking(move || archive::read(&nursery, file, &taken)).await?;
        Ok(vec![self.take_over(cradle).await?])
    }

    pub async fn import_agent_file(
        &self,
        file: impl Read + Send + 'static,
        welcome: Welcome,
    ) -> Result<Vec<Arrived>> {
        let (_busy, nursery, app) = (self.busy.lock().await, self.nursery().await, welcome.app.clone());
        let mut all = Vec::new();
        for cradle in blocking(move || agent_file::read(&nursery, file, &welcome)).await? {
            let arrived =
                self.roster.welcome(cradle.profile.clone(), None, |profile| cradle.settle(profile)).await?;
            let agent = self.roster.find(&arrived.id)?;
            for (id, app) in agent.conversation_ids().await?.into_iter().zip(app.iter().cycle()) {
                let label = Label {
                    app: app.clone(),
                    is_usual: agent.current_conversation().as_ref() == Some(&id),
                    ..Label::default()
                };
                agent.labels.try_change(|all| all.insert(id, label)).await.1?;
            }
            all.push(arrived);
        }
        Ok(all)
    }

    /// The agent keeps its id and its name, and gets a seed of this device's own.
    pub async fn clone_from(&self, url: String) -> Result<Arrived> {
        let (_busy, nursery, remote) = (self.busy.lock().await, self.nursery().await, Remote { url });
        let (scratch, dir) = (nursery.scratch(), nursery.scratch());
        blocking(move || memfs::init_scratch(&dir)).await?;
        let tips = remote.tips(&scratch).await?;
        for tip in tips.into_iter().flatten() {
            remote.fetch(&scratch, tip).await?;
        }
        let cradle = blocking(move || {
            let manifest = tips[0].and_then(|tip| Manifest::at(&scratch, tip)).ok_or_else(|| {
                Error::NotFound(format!(
                    "{} holds no agent; first run `memory sync URL` on the device that has it",
                    remote::public(&remote.url)
                ))
            })?;
            let mut profile = nursery.profile(&manifest.name)?;
            profile.id = manifest.id;
            let mut cradle = Cradle::new(&nursery, profile, None)?;
            for ((realm, _), tip) in SHARED.into_iter().zip(tips).filter(|(_, tip)| tip.is_some()) {
                for device in cradle.plant(realm, &memfs::bundle(&scratch, tip)?.unwrap_or_default())? {
                    cradle.note(format!("Commits from {device} are trusted, since it signed this history."));
                }
            }
            cradle.store.repo(Realm::Main).set_remote(&remote.url)?;
            cradle.note("Conversations, schedules and private/ stay on the device that has them.");
            Result::Ok(cradle)
        });
        self.take_over(cradle.await?).await
    }

    pub(super) async fn nursery(&self) -> Arc<Nursery> {
        let world = self.world.clone();
        blocking(move || Nursery::open(world)).await
    }

    /// On a new device, the agent that arrives takes the place of the one that nobody has used.
    pub(super) async fn take_over(&self, cradle: Cradle) -> Result<Arrived> {
        let unused = self.roster.unused().await;
        let arrived = self
            .roster
            .welcome(cradle.profile.clone(), unused.as_deref(), |profile| cradle.settle(profile))
            .await?;
        self.replace_unused(&arrived.id).await.map(|()| arrived)
    }

    /// The last step of an arrival, which a kill may have left undone.
    pub async fn replace_unused(&self, arrived: &str) -> Result<()> {
        if let Some(unused) = self.roster.unused().await.filter(|unused| unused != arrived) {
            self.roster.make_default(arrived).await?;
            self.roster.delete(&unused).await?;
        }
        Ok(())
    }
}
