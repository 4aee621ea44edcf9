//! Tracks the signers whose commits this device accepts, in the file that `git verify-commit` reads.

use std::collections::BTreeSet;
use std::path::PathBuf;

use git2::Oid;

use super::repo::Repo;
use super::signing::GIT_SIGNATURES;
use crate::base::protocol::{Result, UnknownSigner};
use crate::base::{disk, identity};

impl Repo {
    /// Returns the trusted public keys in OpenSSH format.
    pub fn trusted_keys(&self) -> Result<BTreeSet<String>> {
        let lines = disk::read_text(&self.signers_file())?.unwrap_or_default();
        Ok(lines.lines().filter_map(|line| Some(line.split_once(' ')?.1.to_owned())).collect())
    }

    pub fn trust(&self, key: &str) -> Result<()> {
        let known = disk::read_text(&self.signers_file())?.unwrap_or_default();
        let line = format!("{} {key}\n", self.signer.email());
        if !known.contains(&line) {
            disk::replace(&self.signers_file(), format!("{}\n{line}", known.trim_end()).trim_start())?;
        }
        Ok(())
    }

    pub(super) fn signers_file(&self) -> PathBuf {
        self.git.path().join("allowed_signers")
    }

    /// Returns the untrusted signers of the commits that `theirs` has and we lack. A signed commit vouches
    /// for the unsigned commits before it.
    pub fn unknown_signers(&self, theirs: Oid) -> Result<Vec<UnknownSigner>> {
        let known = self.trusted_keys()?;
        let mut unknown: Vec<_> = self.new_keys(theirs, self.tip()?, &known)?.collect();
        if self.signing_key(theirs).is_none() && !self.contains(theirs) {
            let commit = self.git.find_commit(theirs)?;
            let author = String::from_utf8_lossy(commit.author().name_bytes()).into_owned();
            unknown.push(UnknownSigner::Unsigned { commit: theirs.to_string(), author });
        }
        Ok(unknown)
    }

    /// Trusts every signer in the history, for one that the owner imported whole. Returns the new signers.
    pub fn trust_history(&self) -> Result<Vec<UnknownSigner>> {
        let Some(tip) = self.tip()? else { return Ok(Vec::new()) };
        let new: Vec<_> = self.new_keys(tip, None, &self.trusted_keys()?)?.collect();
        new.iter().filter_map(UnknownSigner::key).try_for_each(|key| self.trust(key))?;
        Ok(new)
    }

    /// Adds a signed commit on top of the owner's unsigned `git commit`, so that other devices accept it.
    pub fn vouch(&mut self) -> Result<()> {
        let Some((tip, tree)) = self.head()?.map(|head| (head.id(), head.tree_id())) else { return Ok(()) };
        if self.signing_key(tip).is_some() {
            return Ok(());
        }
        let signed = self.sign_as_owner("Vouch for the commits made with git", tree, &[tip])?;
        self.advance(signed, super::advance::OldHistory::Kept)
    }

    fn new_keys(
        &self,
        tip: Oid,
        seen: Option<Oid>,
        known: &BTreeSet<String>,
    ) -> Result<impl Iterator<Item = UnknownSigner> + use<>> {
        let commits = super::rewrite::oldest_first(&self.git, tip, seen)?;
        let keys: BTreeSet<_> = commits
            .into_iter()
            .filter_map(|id| self.signing_key(id))
            .filter(|key| !known.contains(key))
            .collect();
        Ok(keys
            .into_iter()
            .map(|key| UnknownSigner::Device { glyphs: identity::glyphs_of(&key).unwrap_or_default(), key }))
    }

    /// Returns the key that signed a commit, if the signature is valid.
    pub(super) fn signing_key(&self, commit: Oid) -> Option<String> {
        let (signature, content) = self.git.extract_signature(&commit, None).ok()?;
        identity::signer_of(GIT_SIGNATURES, &content, &signature)
    }
}
