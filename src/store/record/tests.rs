use std::fs;
use std::io::Write;

use super::*;

struct Fixture {
    _dir: tempfile::TempDir,
    path: PathBuf,
}

impl Fixture {
    fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        Self { path: dir.path().join("conv.jsonl"), _dir: dir }
    }

    async fn open(&self) -> Record {
        Record::open(self.path.clone(), Clock::stopped(), Mask::default()).await.unwrap()
    }

    fn add_bytes(&self, bytes: &str) {
        let mut file = fs::OpenOptions::new().create(true).append(true).open(&self.path).unwrap();
        file.write_all(bytes.as_bytes()).unwrap();
    }
}

fn user(text: &str) -> Kind {
    Kind::User { text: text.into(), name: None }
}

fn finished() -> Kind {
    Kind::Finished { outcome: TurnOutcome::Completed, detail: String::new() }
}

fn call(id: &str) -> Call {
    Call { call_id: id.into(), name: "body".into(), arguments: "{}".into() }
}

async fn kinds(record: &Record, window: Option<u32>) -> Vec<Kind> {
    record.tail(window).await.unwrap().entries.into_iter().map(|entry| entry.kind).collect()
}

#[tokio::test]
async fn a_kill_between_a_call_and_its_result_closes_the_call() {
    let fixture = Fixture::new();
    let before = vec![
        user("hi"),
        Kind::ToolCall(call("a")),
        Kind::ToolCall(call("b")),
        Kind::ToolResult(call("a").answer(Ok("fine".into()))),
    ];
    fixture.open().await.append(&"t".into(), before.clone(), &Provenance::default()).await.unwrap();
    fixture.add_bytes("{\"id\":\"half a li");

    let after = kinds(&fixture.open().await, None).await;
    assert_eq!(after[..4], before);
    assert_eq!(after[4], Kind::ToolResult(call("b").answer(Err(OUTCOME_UNKNOWN.into()))));
    assert!(matches!(after[5..], [Kind::Finished { outcome: TurnOutcome::Failed, .. }]));
    assert_eq!(
        fs::read_to_string(fixture.path.with_added_extension("torn")).unwrap(),
        "{\"id\":\"half a li\n"
    );
    assert_eq!(kinds(&fixture.open().await, None).await, after, "closing happens once");
}

#[tokio::test]
async fn types_and_fields_of_a_later_release_are_kept() {
    let fixture = Fixture::new();
    let stamp = r#""time":"2026-01-01T00:00:00Z","turn":"t""#;
    fixture.add_bytes(&format!(
        "{{\"id\":\"1\",{stamp},\"type\":\"finished\",\"outcome\":\"completed\",\"mood\":7}}\n\
         not json\n\
         {{\"id\":\"2\",{stamp},\"type\":\"dream\",\"of\":\"sheep\"}}"
    ));
    let record = fixture.open().await;
    let page = paging::Pager::default().page(&fixture.path, None, 10).unwrap();
    assert_eq!((page.len(), &page[0]["mood"], &page[2]["of"]), (3, &7.into(), &"sheep".into()));
    assert!(
        page[1]["text"]
            .as_str()
            .unwrap()
            .starts_with("A damaged entry is left out here. It is at byte 101 of")
    );
    assert!(matches!(kinds(&record, None).await[..], [Kind::Finished { .. }, Kind::Unknown(_)]));
}

#[tokio::test]
async fn pages_walk_back_through_lines_longer_than_a_read() {
    let fixture = Fixture::new();
    let record = fixture.open().await;
    let texts = ["a".repeat(200_000), "b".into(), "é".repeat(40_000)];
    let written = record
        .append(&"t".into(), texts.iter().map(|text| user(text)).collect(), &Provenance::default())
        .await
        .unwrap();

    let pager = paging::Pager::default();
    let page = pager.page(&fixture.path, Some(&written[2].id), 5).unwrap();
    assert_eq!(page.iter().map(|line| line["text"].as_str().unwrap()).collect::<Vec<_>>(), texts[..2]);
    let mut before = None;
    for entry in written.iter().rev() {
        assert_eq!(pager.page(&fixture.path, before, 1).unwrap()[0]["id"], entry.id);
        before = Some(&entry.id);
    }
    assert!(pager.page(&fixture.path, before, 1).unwrap().is_empty());
}

#[tokio::test]
async fn a_view_binds_only_windows_no_larger_than_its_own() {
    let fixture = Fixture::new();
    let record = fixture.open().await;
    record.append(&"1".into(), vec![user("old"), finished()], &Provenance::default()).await.unwrap();
    let kept = record.append(&"2".into(), vec![user("new")], &Provenance::default()).await.unwrap();
    let view = crate::base::protocol::View {
        from: kept[0].id.clone(),
        window: 4096,
        carryover: Carryover::default(),
    };
    record.append(&"2".into(), vec![Kind::View(view)], &Provenance::default()).await.unwrap();

    assert_eq!(kinds(&record, Some(4096)).await[0], user("new"));
    assert_eq!(kinds(&record, None).await[0], user("new"));
    assert_eq!(kinds(&record, Some(8192)).await[0], user("old"));
}

#[path = "../../testing/fuzz/records.rs"]
mod fuzz;
