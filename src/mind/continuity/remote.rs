//! Accesses a git remote with the `git` command, which, unlike libgit2, uses the user's SSH config, keys and
//! credential helpers.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use git2::Oid;
use tokio::sync::watch;

use crate::base::config::Environment;
use crate::base::protocol::{Error, Result};
use crate::base::text;
use crate::store::memfs::RepoKind;

pub const MAIN: &str = "main";
pub const SUBCONSCIOUS: &str = "subconscious";
/// The repositories of a plain sync, each with its remote branch. `private/` is not among them.
pub const SHARED: [(RepoKind, &str); 2] = [(RepoKind::Main, MAIN), (RepoKind::Subconscious, SUBCONSCIOUS)];
const HEADS: &str = "refs/heads/";
const LIST_TIMEOUT: Duration = Duration::from_mins(1);
const TRANSFER_TIMEOUT: Duration = Duration::from_mins(30);
const SETTINGS: [&str; 5] = [
    "core.hooksPath=/dev/null",
    "core.fsync=all",
    "gc.auto=0",
    "maintenance.auto=false",
    "protocol.ext.allow=never",
];

/// A remote's commits, by the name of their branch.
pub type Branches = BTreeMap<String, Oid>;

#[derive(Clone)]
pub struct Remote {
    pub url: String,
    pub ssh_agent: Option<PathBuf>,
    pub environment: Environment,
    /// The number of operations that must not wait for the network. While there are any, git is stopped.
    pub urgent: watch::Receiver<usize>,
}

/// Returns the tip of each branch in `SHARED`.
pub fn tips(branches: &Branches) -> [Option<Oid>; 2] {
    SHARED.map(|(_, branch)| branches.get(branch).copied())
}

impl Remote {
    pub async fn branches(&self, dir: &Path) -> Result<Branches> {
        let listed = self.git(dir, &["ls-remote", "--heads"], &[], LIST_TIMEOUT).await?;
        let branch = |line: &str| {
            let (commit, name) = line.split_once('\t')?;
            Some((name.strip_prefix(HEADS)?.to_owned(), commit.parse().ok()?))
        };
        Ok(listed.lines().filter_map(branch).collect())
    }

    /// Fetches a commit's history without moving any reference.
    pub async fn fetch(&self, dir: &Path, commit: Oid) -> Result<()> {
        let fetch = ["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"];
        self.git(dir, &fetch, &[&commit.to_string()], TRANSFER_TIMEOUT).await.map(drop)
    }

    /// Pushes `commit` to `branch`. With `replaces`, force-pushes, but only if the branch is still at that
    /// commit.
    pub async fn push(&self, dir: &Path, commit: Oid, branch: &str, replaces: Option<Oid>) -> Result<()> {
        let lease = replaces.map(|old| format!("--force-with-lease={HEADS}{branch}:{old}"));
        let push: Vec<_> =
            ["push", "--quiet", "--no-follow-tags"].into_iter().chain(lease.as_deref()).collect();
        self.git(dir, &push, &[&format!("{commit}:{HEADS}{branch}")], TRANSFER_TIMEOUT).await.map(drop)
    }

    /// Moves or deletes several branches, or none. It fails unless each is still as in `expected`.
    pub async fn push_together(
        &self,
        dir: &Path,
        updates: &BTreeMap<String, Option<Oid>>,
        expected: &Branches,
    ) -> Result<()> {
        let text = |commit: Option<&Oid>| commit.map(Oid::to_string).unwrap_or_default();
        let arguments = |(branch, new): (&String, &Option<Oid>)| {
            let lease = format!("--force-with-lease={HEADS}{branch}:{}", text(expected.get(branch)));
            (lease, format!("{}:{HEADS}{branch}", text(new.as_ref())))
        };
        let (leases, refspecs): (Vec<_>, Vec<_>) = updates.iter().map(arguments).unzip();
        // What is pushed is encrypted, so git would look for deltas in vain.
        let push = ["-c", "pack.window=0", "push", "--quiet", "--atomic", "--no-follow-tags", "--no-signed"];
        let push: Vec<_> = push.into_iter().chain(leases.iter().map(String::as_str)).collect();
        let refspecs: Vec<_> = refspecs.iter().map(String::as_str).collect();
        self.git(dir, &push, &refspecs, TRANSFER_TIMEOUT).await.map(drop)
    }

    async fn git(&self, dir: &Path, command: &[&str], operands: &[&str], limit: Duration) -> Result<String> {
        let mut git = self.environment.command("git");
        git.args(SETTINGS.iter().flat_map(|setting| ["-c", setting]))
            .arg("--git-dir=.git")
            .args(command)
            .args(["--", &self.url])
            .args(operands);
        git.current_dir(dir).env("GIT_TERMINAL_PROMPT", "0").stdin(Stdio::null()).kill_on_drop(true);
        git.envs(self.ssh_agent.iter().map(|socket| ("SSH_AUTH_SOCK", socket)));
        let failed = |why: &str| {
            Error::Failed(format!(
                "{}: {}",
                without_credentials(&self.url),
                why.replace(&self.url, &without_credentials(&self.url))
            ))
        };
        let mut urgent = self.urgent.clone();
        let output = tokio::select! {
            output = tokio::time::timeout(limit, git.output()) => output,
            true = async { urgent.wait_for(|count| *count > 0).await.is_ok() } => {
                return Err(failed("the sync was stopped, since something is being erased or the network was lost"));
            }
        };
        let output = output.map_err(|_| {
            failed(&format!("no answer in {}", text::format_duration(limit.as_secs().cast_signed())))
        })?;
        let output = output.map_err(|error| failed(&format!("git cannot be run: {error}")))?;
        if !output.status.success() {
            let message = String::from_utf8_lossy(&output.stderr);
            let lines: Vec<_> = message
                .lines()
                .map(|line| line.trim().trim_start_matches("fatal: "))
                .filter(|line| !line.is_empty())
                .take(2)
                .collect();
            return Err(failed(&text::headline(&lines.join("; "), 400)));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}

/// Returns `url` without the password or token that an HTTP URL may contain.
pub fn without_credentials(url: &str) -> String {
    match reqwest::Url::parse(url) {
        Ok(mut url) if url.scheme().starts_with("http") => {
            let _ = url.set_password(None).and(url.set_username(""));
            url.into()
        }
        _ => url.to_owned(),
    }
}

#[cfg(test)]
#[tokio::test(start_paused = true)]
async fn a_remote_has_a_minute_to_answer_and_half_an_hour_to_transfer() {
    use crate::testing::timeouts::{Silent, timed};
    let server = Silent::after_connecting();
    let dir = tempfile::tempdir().unwrap();
    let commit = git2::Repository::init(&dir).unwrap().blob(b"").unwrap();
    let remote = Remote {
        url: format!("git://{}/agent", server.address),
        ssh_agent: None,
        environment: Environment::of_process(),
        urgent: watch::channel(0).1,
    };
    let ends = [
        timed(async { remote.branches(dir.path()).await.map(drop) }).await,
        timed(remote.push(dir.path(), commit, SHARED[0].1, None)).await,
        timed(remote.fetch(dir.path(), "1".repeat(40).parse().unwrap())).await,
    ];
    assert!(
        ends.iter().all(|(end, _)| end.as_ref().is_err_and(|error| error.to_string().contains("no answer")))
    );
    assert_eq!(ends.map(|(_, seconds)| seconds), [60, 1800, 1800]);
}
