//! The folders of memory that have rules of their own.

/// Private memory, a separate repository that is never synced.
pub const PRIVATE: &str = "private";
/// This folder and `INBOX` are stored in the subconscious's repository.
pub const LEDGER: &str = "ledger";
pub const INBOX: &str = "subconscious";
/// The journal, whose files are append-only.
pub const JOURNAL: &str = "journal";
/// Where a merge puts the other device's version of a file.
/// It is outside `system/`, so no prompt includes it.
pub const CONFLICTS: &str = "conflicts";
/// The folder of the todos.
pub const TASKS: &str = "tasks";
