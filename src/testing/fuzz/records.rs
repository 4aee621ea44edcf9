//! Fuzzes a damaged record.

use super::*;
use crate::testing::fuzz;

#[test]
fn a_damaged_record_loses_no_byte_and_takes_more() {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let fixture = Fixture::new();
    let answered = Kind::ToolResult(call("a").answer(Ok("fine".into())));
    let turn = vec![user("hi"), Kind::ToolCall(call("a")), answered, finished(), Kind::ToolCall(call("b"))];
    runtime.block_on(async {
        fixture.open().await.append(&"t".into(), turn, &Provenance::default()).await.unwrap()
    });
    let aside = fixture.path.with_added_extension("torn");
    fuzz::run(200, &[fs::read(&fixture.path).unwrap()], |damaged| {
        fs::write(&fixture.path, damaged).and(fs::write(&aside, "")).unwrap();
        runtime.block_on(async {
            let record = fixture.open().await;
            record.append(&"next".into(), vec![user("more")], &Provenance::default()).await.unwrap();
            assert_eq!(kinds(&record, Some(4096)).await.last(), Some(&user("more")));
        });
        let kept = fs::read(&fixture.path).unwrap();
        let cut = fs::read(&aside).unwrap();
        assert!(kept.starts_with(damaged.strip_suffix(cut.strip_suffix(b"\n").unwrap_or_default()).unwrap()));
    });
}
