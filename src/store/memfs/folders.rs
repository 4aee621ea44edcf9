//! The folders of memory that have rules of their own.

/// A repository of its own, which is never synced.
pub const PRIVATE: &str = "private";
/// This folder and the next are the subconscious's repository.
pub const LEDGER: &str = "ledger";
pub const INBOX: &str = "subconscious";
/// Append-only.
pub const JOURNAL: &str = "journal";
/// Where a merge puts the other device's version of a file.
pub const CONFLICTS: &str = "conflicts";
