//! Fuzzes the lines of a file for `import`.

use super::*;
use crate::testing::fuzz;

#[test]
fn lines() {
    let seeds = [
        r#"{"role": "user", "content": "Hello", "name": "Potter", "time": "2026-03-06 09:30"}"#,
        r#"{"Role": "AI", "content": [{"text": "a"}, "b"], "timestamp": 1750000000}"#,
        r#"{"role": "tool", "content": "", "time": "Fri, 6 Mar 2026 09:30:00 +0100"}"#,
    ];
    fuzz::run_on_text(2000, &seeds, |line| {
        let Ok(read) = message(line) else { return };
        let again = message(&serde_json::to_string(&read).unwrap()).unwrap();
        assert_eq!((again.role, again.content, again.time), (read.role, read.content, read.time));
    });
}
