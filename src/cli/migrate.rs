//! The `migrate` command. It runs the service in this process, since the data folder may still have the old
//! layout.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use super::continuity::describe_arrival;
use super::output::{Output, Reported, inert};
use crate::base::clock::Clock;
use crate::base::config::{Environment, Settings};
use crate::base::folder::{self, Folder, Holder};
use crate::base::protocol::ImportedAgent;
use crate::mind::continuity::migrate::{self, OldAgent};
use crate::service::Service;

#[derive(clap::Args)]
pub struct Options {
    /// An old folder that is not in one of the usual places
    #[arg(long, value_name = "FOLDER")]
    from: Option<PathBuf>,
    /// Try it in a temporary folder, and change nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(Default, Serialize)]
struct MigrationReport {
    dry_run: bool,
    folders: Vec<PathBuf>,
    agents: Vec<ImportedAgent>,
    /// The ids of the agents that had already been migrated.
    already_here: Vec<String>,
    failed: Vec<String>,
    notes: Vec<String>,
}

pub async fn run(
    mut environment: Environment,
    Options { from, dry_run }: Options,
    output: Output,
) -> Result<()> {
    let root = environment.data_dir()?;
    let mut folders = migrate::old_folders(&environment);
    if let Some(from) = from.filter(|from| !Folder::new(root.clone(), None).is(from)) {
        if let Err(folder::Error::Io(error)) = Folder::new(from.clone(), None).check() {
            return Err(error.into());
        }
        ensure!(migrate::is_old(&from), "{} holds no agents of an older layout", from.display());
        ensure!(
            !migrate::is_old(&root),
            "{} is an old folder too; first run this without --from",
            root.display()
        );
        folders = vec![from];
    }
    let present = Some(&environment)
        .filter(|_| !migrate::is_old(&root))
        .map(|it| Settings::load(it.clone()))
        .transpose()?;
    let trial = dry_run.then(tempfile::tempdir).transpose()?;
    if let Some(trial) = &trial {
        for (variable, below) in
            [("SOUVERAINE_DATA_DIR", ""), ("SOUVERAINE_CONFIG_DIR", ""), ("SOUVERAINE_SERVER_DATA", "server")]
        {
            environment.set(variable, &trial.path().join(below).to_string_lossy());
        }
    } else if folders.first() == Some(&root) {
        folders[0] = migrate::move_aside(&root)?;
    }
    let mut account = MigrationReport { dry_run, folders, ..MigrationReport::default() };
    if !account.folders.is_empty() {
        Box::pin(bring_over(environment, present.map(|it| it.folder), &mut account)).await?;
    }
    output.show(&account, describe)?;
    if account.failed.is_empty() { Ok(()) } else { Err(Reported(1).into()) }
}

/// Migrates the agents of each old folder. `present` is the existing data folder, unless its layout is old.
async fn bring_over(
    environment: Environment,
    present: Option<Folder>,
    account: &mut MigrationReport,
) -> Result<()> {
    let folder = Folder::new(environment.data_dir()?, None);
    folder.prepare()?;
    let lock = folder.try_lock(Holder::Command)?.context(
        "the service is running; stop it with `systemctl --user stop souveraine`, and run this again",
    )?;
    let mut waiting = Vec::new();
    for dir in &account.folders {
        let (models, notes) = migrate::carry_config(dir, &environment)?;
        account.notes.extend(notes);
        waiting.extend(OldAgent::all_in(dir)?.into_iter().map(|old| (old, models.clone())));
    }
    let bar = ProgressBar::new(waiting.iter().map(|(old, _)| old.steps() as u64).sum());
    bar.set_style(ProgressStyle::with_template("{bar:30} {percent}% {wide_msg}")?);
    let service = Service::start(Settings::load(environment)?, lock, Clock::System).await?;
    for (old, models) in waiting {
        let id = old.id.clone();
        let end = bar.position() + old.steps() as u64;
        let shown = bar.clone();
        let progress = Arc::new(move |step: &str| {
            shown.set_message(inert(step));
            shown.inc(1);
        });
        if present.iter().chain([&service.base.folder]).any(|folder| old.is_in(folder)) {
            if service.agents.find(&id).is_ok() {
                service.continuity.replace_unused(&id).await?;
            }
            account.already_here.push(id.into());
        } else {
            match service.continuity.migrate(old, models, progress).await {
                Ok(arrived) => account.agents.push(arrived),
                Err(error) => account.failed.push(format!("{id}: {error}")),
            }
        }
        bar.set_position(end);
    }
    bar.finish_and_clear();
    service.shut_down().await;
    Ok(())
}

fn describe(account: &MigrationReport) -> String {
    if account.folders.is_empty() {
        return "There is no old folder in the usual places. --from names another.".into();
    }
    let mut parts: Vec<_> = account.agents.iter().map(describe_arrival).collect();
    let here = account.already_here.iter().map(|id| format!("{id} is here already."));
    let failed = account.failed.iter().map(|why| format!("Did not come over: {why}"));
    parts.extend(
        Some(here.chain(failed).chain(account.notes.clone()).collect::<Vec<_>>().join("\n"))
            .filter(|it| !it.is_empty()),
    );
    let folders = crate::base::text::list(account.folders.iter().map(|dir| dir.display().to_string()));
    parts.push(if account.dry_run {
        format!("That is what would come from {folders}. Nothing was changed.")
    } else if account.failed.is_empty() {
        format!("The old data is whole in {folders}. Remove that when you are content.")
    } else {
        format!("The old data is whole in {folders}. Keep it, and run this again when the cause is gone.")
    });
    parts.join("\n\n")
}
