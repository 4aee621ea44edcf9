use std::time::{Duration, SystemTime};

use super::change_set::prune;
use crate::base::disk;

#[test]
fn the_oldest_sets_go_when_the_store_is_full_or_they_are_30_days_old() {
    let store = tempfile::tempdir().unwrap();
    for name in ["a.pending", "b.30", "c.40", "d.50"] {
        std::fs::create_dir(store.path().join(name)).unwrap();
    }
    let left_after = |max_bytes, days: u64| {
        prune(store.path(), max_bytes, SystemTime::now() + Duration::from_hours(24 * days + 1)).unwrap();
        disk::children(store.path()).unwrap().len()
    };
    assert_eq!(
        [left_after(120, 29), left_after(119, 0), left_after(50, 0), left_after(120, 30)],
        [4, 3, 2, 1]
    );
    assert!(store.path().join("a.pending").exists());
}
