//! The `migrate` command. It runs the service in this process, since the data folder may still have the old
//! layout.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use super::continuity::describe_imported;
use super::output::{Output, Reported, inert};
use crate::base::clock::Clock;
use crate::base::config::{Environment, Settings};
use crate::base::folder::{self, Folder, Holder};
use crate::base::protocol::ImportedAgent;
use crate::mind::continuity::migrate::{self, OldAgent};
use crate::service::Service;

#[derive(clap::Args)]
pub struct Options {
    /// The old data folder, if it is not in a default location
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
    let existing =
        if migrate::is_old(&root) { None } else { Some(Settings::load(environment.clone())?.folder) };
    let temp_dir = dry_run.then(tempfile::tempdir).transpose()?;
    if let Some(temp_dir) = &temp_dir {
        for (variable, subfolder) in
            [("SOUVERAINE_DATA_DIR", ""), ("SOUVERAINE_CONFIG_DIR", ""), ("SOUVERAINE_SERVER_DATA", "server")]
        {
            environment.set(variable, &temp_dir.path().join(subfolder).to_string_lossy());
        }
    } else if folders.first() == Some(&root) {
        folders[0] = migrate::move_aside(&root)?;
    }
    let mut report = MigrationReport { dry_run, folders, ..MigrationReport::default() };
    if !report.folders.is_empty() {
        Box::pin(migrate_agents(environment, existing, &mut report)).await?;
    }
    output.show(&report, describe)?;
    if report.failed.is_empty() { Ok(()) } else { Err(Reported(1).into()) }
}

/// Migrates the agents of each old folder. `existing` is the current data folder, unless its layout is old.
async fn migrate_agents(
    environment: Environment,
    existing: Option<Folder>,
    report: &mut MigrationReport,
) -> Result<()> {
    let folder = Folder::new(environment.data_dir()?, None);
    folder.prepare()?;
    let lock = folder.try_lock(Holder::Command)?.context(
        "the service is running; stop it with `systemctl --user stop souveraine`, and run this again",
    )?;
    let mut pending = Vec::new();
    for dir in &report.folders {
        let (models, notes) = migrate::migrate_config(dir, &environment)?;
        report.notes.extend(notes);
        pending.extend(OldAgent::all_in(dir)?.into_iter().map(|old| (old, models.clone())));
    }
    let bar = ProgressBar::new(pending.iter().map(|(old, _)| old.steps() as u64).sum());
    bar.set_style(ProgressStyle::with_template("{bar:30} {percent}% {wide_msg}")?);
    let service = Service::start(Settings::load(environment)?, lock, Clock::System).await?;
    for (old, models) in pending {
        let id = old.id.clone();
        let end = bar.position() + old.steps() as u64;
        let step_bar = bar.clone();
        let progress = Arc::new(move |step: &str| {
            step_bar.set_message(inert(step));
            step_bar.inc(1);
        });
        if existing.iter().chain([&service.base.folder]).any(|folder| old.is_in(folder)) {
            if service.agents.find(&id).is_ok() {
                service.continuity.replace_unused(&id).await?;
            }
            report.already_here.push(id.into());
        } else {
            match service.continuity.migrate(old, models, progress).await {
                Ok(imported) => report.agents.push(imported),
                Err(error) => report.failed.push(format!("{id}: {error}")),
            }
        }
        bar.set_position(end);
    }
    bar.finish_and_clear();
    service.shut_down().await;
    Ok(())
}

fn describe(report: &MigrationReport) -> String {
    if report.folders.is_empty() {
        return "There is no old folder in the usual places. --from names another.".into();
    }
    let mut parts: Vec<_> = report.agents.iter().map(describe_imported).collect();
    let skipped = report.already_here.iter().map(|id| format!("{id} is here already."));
    let failed = report.failed.iter().map(|why| format!("Not migrated: {why}"));
    let remarks = skipped.chain(failed).chain(report.notes.clone()).collect::<Vec<_>>().join("\n");
    if !remarks.is_empty() {
        parts.push(remarks);
    }
    let folders = crate::base::text::list(report.folders.iter().map(|dir| dir.display().to_string()));
    parts.push(if report.dry_run {
        format!("That would be migrated from {folders}. Nothing was changed.")
    } else if report.failed.is_empty() {
        format!("The old data is intact in {folders}. You can remove it once you have checked the result.")
    } else {
        format!("The old data is intact in {folders}. Keep it, fix the errors above, and run this again.")
    });
    parts.join("\n\n")
}
