//! Fuzzes the notes of an old data folder.

use super::*;
use crate::testing::fuzz;

#[test]
fn old_notes() {
    let seeds = [
        "---\nkind: cron\nschedule: \"0 0 21 * * 2-6\"\nenabled: true\n---\nLook back",
        "---\nkind: interval\nschedule: 3600\n---\nLook back",
        "---\nkind: once\nschedule: 2026-08-01T09:05:00Z\n---\nLook back",
        "---\ntext: fix sync: retry\nnature: desire\nstatus: in_progress\n---\n",
        "---\ndescription: x\n---\n- id: 7b1e0c52\n  created_at: 2026-08-01T09:05:00Z\n  content: 'A: b'\n",
    ];
    fuzz::run_on_text(1000, &seeds, |source| {
        assert!(thoughts(source).lines().all(|line| line.starts_with(['-', ' '])));
        assert!(todo(source).starts_with("---\n") || todo(source) == source);
        assert!(schedule(source, Timestamp::UNIX_EPOCH).0.starts_with("---\n"));
    });
}
