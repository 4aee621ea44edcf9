//! Applies a finished command's changes to the real files. Those that could do harm wait for the owner.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::rights::Rights;
use crate::action::Inverse;
use crate::action::authority::PathPolicy;
use crate::action::changes::{
    self, ChangeSet, GitIndexes, Guard, Layer, MAX_BYTES_PER_COMMAND, Plan, Receipt, Scan,
};
use crate::action::programs::Programs;
use crate::base::protocol::Effect;
use crate::base::sync::blocking;
use crate::base::text;

const MAX_PATHS_SHOWN: usize = 20;

/// A command's overlays, and the change set that holds them.
pub struct Staging {
    set: Option<ChangeSet>,
    pub layers: Vec<Layer>,
    indexes: GitIndexes,
}

#[derive(Default)]
pub struct Committed {
    pub inverse: Option<Inverse>,
    /// What was not applied, and why.
    pub refusals: Vec<String>,
}

/// The changes of a command, before any is applied.
struct Review {
    plan: Plan,
    /// The paths that would run something later, each with what it would hold.
    held: Vec<(PathBuf, String)>,
    conflicts: Vec<PathBuf>,
}

impl Staging {
    /// Blocks on disk I/O.
    pub fn new(set: ChangeSet, folders: &[PathBuf]) -> io::Result<Self> {
        Ok(Self { layers: set.add_layers(folders)?, set: Some(set), indexes: GitIndexes::open(folders) })
    }

    pub async fn commit(
        self,
        rights: &Rights<'_>,
        programs: Programs,
        policy: Arc<PathPolicy>,
    ) -> io::Result<Committed> {
        let workspace = policy.workspace.clone();
        let (review, staging) = blocking(move || (self.review(&programs, &policy), self)).await;
        let Review { mut plan, held, conflicts } = review?;
        let is_ordinary = held.is_empty()
            && plan.paths().all(|path| path.starts_with(&workspace) || changes::git_dir(path).is_some());
        let mut refusals = Vec::new();
        for questions in [about_held(&held, &workspace), about_conflicts(&conflicts, &workspace)] {
            if let Err((paths, why)) = ask_in_turn(questions, &workspace, rights).await {
                plan.leave_out(&paths);
                refusals
                    .push(format!("The changes to {} were not applied: {why}.", names(&paths, &workspace)));
            }
        }
        if plan.displaced_bytes() > MAX_BYTES_PER_COMMAND
            && let Err(why) = confirm_loss(&plan, &workspace, rights).await
        {
            refusals
                .push(format!("None of its changes was applied, since they are too large to undo: {why}."));
            plan = Plan::default();
        }
        let effect = if is_ordinary { Effect::Reversible } else { Effect::Disruptive };
        let receipt = blocking(move || staging.apply(plan)).await?;
        Ok(Committed { inverse: receipt.map(|receipt| Inverse::Command { receipt, effect }), refusals })
    }

    fn review(&self, programs: &Programs, policy: &PathPolicy) -> io::Result<Review> {
        let set = self.set.as_ref().ok_or(io::ErrorKind::NotFound)?;
        let Scan { mut plan, mut conflicts } = changes::scan(set, &self.layers)?;
        self.indexes.settle(&mut plan, &mut conflicts, set);
        let roots: Vec<_> = self.layers.iter().map(|layer| layer.lower.clone()).collect();
        let held = if plan.is_empty() {
            Vec::new()
        } else {
            Guard::new(&roots, policy.guarded_paths(), programs, set, &plan).held()
        };
        Ok(Review { plan, held, conflicts })
    }

    /// Returns `None` if there is nothing to undo, or if that cannot be kept.
    fn apply(mut self, mut plan: Plan) -> io::Result<Option<Receipt>> {
        let Some(set) = self.set.take().filter(|_| !plan.is_empty()) else { return Ok(None) };
        self.indexes.accept_refreshed(&mut plan);
        let is_kept =
            plan.displaced_bytes() <= MAX_BYTES_PER_COMMAND && !GitIndexes::is_only_refreshed(&plan, &set);
        let receipt = set.apply(&plan)?;
        if is_kept { Ok(Some(receipt)) } else { set.discard().map(|()| None) }
    }
}

/// A stopped command may leave many files, and removing them must not hold up the async thread.
impl Drop for Staging {
    fn drop(&mut self) {
        if let Some((set, runtime)) = self.set.take().zip(tokio::runtime::Handle::try_current().ok()) {
            runtime.spawn_blocking(move || drop(set));
        }
    }
}

/// The text of a question, and the paths that a no leaves out.
type Question = (String, Vec<PathBuf>);

/// Each question names every path that it would allow.
fn about_held(held: &[(PathBuf, String)], workspace: &Path) -> Vec<Question> {
    let show = |(path, content): &(PathBuf, String)| {
        format!("\n{}:\n{}", shorten(path, workspace), textwrap::indent(content.trim_end(), "    "))
    };
    let question = |group: &[(PathBuf, String)]| {
        let files: String = group.iter().map(show).collect();
        let text = format!(
            "Apply these changes in {}? Other programs act on these files, outside the sandbox.{files}",
            workspace.display()
        );
        (text, group.iter().map(|(path, _)| path.clone()).collect())
    };
    held.chunks(MAX_PATHS_SHOWN).map(question).collect()
}

fn about_conflicts(conflicts: &[PathBuf], workspace: &Path) -> Vec<Question> {
    let text = format!(
        "Overwrite {} in {}? Something else changed that while a command ran.",
        names(conflicts, workspace),
        workspace.display()
    );
    // Half of a change to a repository would damage it.
    let mut paths: Vec<_> =
        conflicts.iter().map(|path| changes::git_dir(path).unwrap_or(path).to_owned()).collect();
    paths.dedup();
    if paths.is_empty() { Vec::new() } else { vec![(text, paths)] }
}

/// Asks until the first no. Returns the paths of that question and of the rest, with the reason.
async fn ask_in_turn(
    questions: Vec<Question>,
    workspace: &Path,
    rights: &Rights<'_>,
) -> Result<(), (Vec<PathBuf>, String)> {
    for (index, (text, paths)) in questions.iter().enumerate() {
        if let Err(why) = rights.apply(text, &names(paths, workspace)).await {
            return Err((questions[index..].iter().flat_map(|(_, paths)| paths.clone()).collect(), why));
        }
    }
    Ok(())
}

async fn confirm_loss(plan: &Plan, workspace: &Path, rights: &Rights<'_>) -> Result<(), String> {
    let names = names(&plan.paths().map(Path::to_owned).collect::<Vec<_>>(), workspace);
    let gibibytes = plan.displaced_bytes() as f64 / f64::from(1 << 30);
    let question = format!(
        "Delete or overwrite {gibibytes:.1} GiB in {}? That is too much to keep, so it CANNOT be undone: {names}",
        workspace.display()
    );
    rights.apply(&question, &names).await
}

fn names(paths: &[PathBuf], workspace: &Path) -> String {
    text::list_some(paths.iter().map(|path| shorten(path, workspace)), MAX_PATHS_SHOWN)
}

fn shorten(path: &Path, workspace: &Path) -> String {
    path.strip_prefix(workspace).unwrap_or(path).display().to_string()
}
