//! Runs one command from start to end: its mounts, its process, its questions and its changes.

use std::collections::BTreeSet;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::net::UnixStream;
use tokio::sync::mpsc;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::broker::{Broker, Permits, Question, places};
use super::cache::Cache;
use super::commit::{Committed, Staging};
use super::isolation::Isolation;
use super::mounts::{self, Access, Mounts};
use super::process::{End, OutputBuffer, Process, receive_listeners};
use super::rights::Rights;
use super::wire::{HELPERS, INIT, MAX_PORTS, SETUP_VARIABLE, Setup};
use super::{Sandbox, variables};
use crate::action::Dispatcher;
use crate::action::authority::PathPolicy;
use crate::action::changes::ChangeSet;
use crate::action::programs::{ISOLATED, Programs, own_program};
use crate::base::config::Environment;
use crate::base::disk;
use crate::base::folder::Folder;
use crate::base::host;
use crate::base::protocol::Caller;
use crate::base::sync::{Locked, blocking};

#[derive(Clone)]
pub struct Command {
    pub script: String,
    pub isolation: Isolation,
    /// Whether it gets the network and a writable home, but still not the service's files or D-Bus.
    pub is_wide: bool,
    /// The workspace, and then the other folders that it wants to change.
    pub folders: Vec<PathBuf>,
    /// The one of `folders` that holds the workspace's repository, and so needs no consent.
    pub git_dir: Option<PathBuf>,
    /// The hosts that it is expected to need.
    pub hosts: Vec<String>,
    /// The time in which it waits for the owner does not count.
    pub limit: Duration,
    pub path_policy: Arc<PathPolicy>,
    pub environment: Environment,
    pub data: Folder,
    pub output: OutputBuffer,
    pub stop: CancellationToken,
}

pub struct Ran {
    pub end: End,
    pub changes: Committed,
    /// What the model should know, apart from the output.
    pub remarks: Vec<String>,
}

struct Prepared {
    programs: Programs,
    mounts: Mounts,
    staging: Option<Staging>,
    cache: Option<Cache>,
    registries: BTreeSet<String>,
}

impl Sandbox {
    /// The gate must have allowed the command itself. This asks it about whatever else the command needs.
    pub async fn run(&self, command: &Command, dispatcher: &Dispatcher, caller: &Caller) -> io::Result<Ran> {
        let mut rights =
            Rights::new(dispatcher, caller, &command.script, &command.path_policy.workspace, &command.stop);
        for folder in command.folders[1..].iter().filter(|folder| Some(*folder) != command.git_dir.as_ref()) {
            rights.write_to(folder).await.map_err(io::Error::other)?;
        }
        let opened = match caller {
            Caller::Delegated(delegate) => dispatcher.opened_to(&delegate.role),
            Caller::Owner => Vec::new(),
        };
        let copy = command.clone();
        let mut prepared = blocking(move || copy.prepare(&opened)).await?;
        rights.named = command.hosts.iter().filter_map(|host| host::name_in(host)).collect();
        rights.registries = std::mem::take(&mut prepared.registries);
        let (permits, questions) = Permits::new();
        let end = command.execute(&prepared, &mut rights, &permits, questions).await;
        // Bubblewrap may have been removed or blocked since it was tested.
        let end = end.inspect_err(|_| self.tested_folders.locked().clear())?;
        drop(prepared.cache);
        let mut remarks = permits.take_remarks();
        if prepared.mounts.hides_home && command.isolation != Isolation::None {
            remarks.push("The home folder is too large to check for secrets, so commands see only the workspace of it.".into());
        }
        let changes = match prepared.staging.filter(|_| matches!(end, End::Exited(_))) {
            Some(staging) => staging
                .commit(&rights, prepared.programs, command.path_policy.clone())
                .await
                .unwrap_or_else(|error| Committed {
                    refusals: vec![format!("None of its changes was applied: {error}")],
                    ..Committed::default()
                }),
            None => Committed::default(),
        };
        Ok(Ran { end, changes, remarks })
    }
}

impl Command {
    /// Blocks on disk I/O.
    fn prepare(&self, opened: &[PathBuf]) -> io::Result<Prepared> {
        self.folders.iter().try_for_each(|folder| disk::create_dirs(folder))?;
        let policy = self.path_policy.with_toolchains_of(&self.environment);
        let has_overlays = self.isolation == Isolation::Overlay;
        let staging =
            has_overlays.then(|| Staging::new(ChangeSet::create(&self.data)?, &self.folders)).transpose()?;
        let cache = (self.isolation != Isolation::None)
            .then(|| Cache::open(&self.data, &policy, &self.environment, has_overlays && !self.is_wide))
            .transpose()?;
        let layers = staging.as_ref().map_or(&[][..], |staging| &staging.layers);
        let access = Access {
            folders: &self.folders,
            layers,
            may_change_home: self.is_wide,
            opened,
            cache: cache.as_ref(),
        };
        Ok(Prepared {
            programs: Programs::new(&self.environment, &self.folders),
            mounts: mounts::plan(&policy, &access)?,
            registries: places::registries(&policy, &self.environment),
            staging,
            cache,
        })
    }

    async fn execute(
        &self,
        prepared: &Prepared,
        rights: &mut Rights<'_>,
        permits: &Permits,
        questions: mpsc::Receiver<Question>,
    ) -> io::Result<End> {
        let programs = &prepared.programs;
        if self.isolation == Isolation::None {
            let mut bash = programs.bare_command("bash");
            bash.args(["-c", &self.script])
                .envs(variables::inherited(&self.environment, true))
                .current_dir(&self.folders[0]);
            return self
                .wait(Process::spawn(bash.into(), self.output.clone())?, rights, programs, permits, questions)
                .await;
        }
        let local_ports =
            rights.registries.union(&rights.named).filter_map(|place| places::local_port(place));
        let ports = local_ports.filter(|_| !self.is_wide).take(MAX_PORTS).collect();
        let layers = prepared.staging.iter().flat_map(|staging| &staging.layers);
        // JSON cannot hold a path that is not UTF-8.
        let overlays = layers.filter_map(|layer| Some(layer.lower.to_str()?.into())).collect();
        let setup = Setup {
            token: uuid::Uuid::new_v4().simple().to_string(),
            has_network: self.is_wide,
            ports,
            overlays,
        };
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        let mut bubblewrap = self.bubblewrap(prepared, &setup)?;
        bubblewrap.stdin(OwnedFd::from(theirs));
        let process = Process::spawn(bubblewrap.into(), self.output.clone())?;
        ours.set_nonblocking(true)?;
        let listeners = receive_listeners(UnixStream::from_std(ours)?).await?;
        if listeners.is_empty() {
            process.finish().await;
            return Err(io::Error::other(self.output.text().trim().to_owned()));
        }
        let broker = Broker::new(
            setup.token,
            permits.clone(),
            self.path_policy.clone(),
            self.environment.clone(),
            programs.clone(),
        );
        let _serving = broker.serve(listeners, !self.is_wide)?;
        self.wait(process, rights, programs, permits, questions).await
    }

    fn bubblewrap(&self, prepared: &Prepared, setup: &Setup) -> io::Result<std::process::Command> {
        let init = Path::new(HELPERS).join(INIT);
        let mut variables = variables::inherited(&self.environment, self.is_wide);
        let mut command = prepared.programs.bare_command("bwrap");
        command.args(ISOLATED).args(self.is_wide.then_some("--share-net")).args(&prepared.mounts.arguments);
        // In bubblewrap's own environment, this `PATH` would decide which `bwrap` runs.
        command.args(["--setenv", "PATH", &variables.remove("PATH").unwrap_or_default()]).envs(variables);
        command.envs(prepared.cache.iter().flat_map(|cache| cache.variables.clone()));
        command.arg("--ro-bind").arg(own_program()?).arg(&init);
        command.env(SETUP_VARIABLE, serde_json::to_string(setup)?).arg("--").arg(init).arg(&self.script);
        Ok(command)
    }

    /// Waits for the process, and decides on its questions meanwhile. A question stays open even if the process
    /// gives up on it, so that the owner's "always" holds for the next try.
    async fn wait(
        &self,
        mut process: Process,
        rights: &mut Rights<'_>,
        programs: &Programs,
        permits: &Permits,
        mut questions: mpsc::Receiver<Question>,
    ) -> io::Result<End> {
        let mut deadline = Instant::now() + self.limit;
        let end = loop {
            let (need, reply) = tokio::select! {
                biased;
                status = process.child.wait() => break End::Exited(status?),
                () = self.stop.cancelled() => break End::Stopped,
                () = tokio::time::sleep_until(deadline) => break End::TimedOut,
                Some(question) = questions.recv() => question,
            };
            let asked = Instant::now();
            let decision = rights.decide(need, programs).await;
            deadline += asked.elapsed();
            if let Err(why) = &decision {
                permits.remark(why.clone());
            }
            if reply.send(decision.clone()).is_err() && decision.is_ok() {
                permits.remark(
                    "The person allowed the network only after a program had given up. Try again.".into(),
                );
            }
        };
        process.finish().await;
        Ok(end)
    }
}
