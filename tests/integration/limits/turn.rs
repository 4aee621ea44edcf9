//! A turn.

use super::*;

#[tokio::test]
async fn system_files() {
    let rig = Rig::new().await;
    for name in ["human", "persona", "subconscious"] {
        rig.ok(&["memory", "delete", &format!("system/{name}")]).await;
    }
    // A token counts as 3.2 bytes.
    for (window, limit) in [("", 64 * KIB), ("context_window = 20000", 64_000 / 4)] {
        rig.configure(window);
        holds(limit, DONE, "system/ is too large", async |n| {
            rig.pipe(&x(n), &["memory", "write", "system/big"]).await;
            run(&rig, &["ask", "--new", "hello"]).await
        })
        .await;
    }
}

#[tokio::test]
async fn what_the_model_sends() {
    let rig = Rig::new().await;
    let answer = async |reply| {
        rig.model.script([reply]);
        run(&rig, &["ask", "--new", "go"]).await
    };
    holds(MIB, DONE, "output limit", async |n| answer(Reply::text(&x(n))).await).await;
    let whole = json!({"choices": [{"message": {"content": "ok"}, "finish_reason": "stop"}]}).to_string();
    holds(16 * MIB, DONE, "over 16 MiB", async |n| {
        answer(Reply::http(200, "content-type: application/json\r\n", padded(&whole, n))).await
    })
    .await;
    assert_has(&answer(Reply::http(429, "retry-after: 301\r\n", "later")).await, "429: later");
    for (count, made) in [(64, 64), (65, 0)] {
        let list = |number| ("memory", json!({"command": "ls", "path": format!("p{number}")}));
        rig.model.script([Reply::calls(&(0..count).map(list).collect::<Vec<_>>())]);
        assert_eq!(rig.ask("go").await.iter().filter(|event| event["is_error"] == false).count(), made);
    }
}

#[tokio::test]
async fn a_tools_result() {
    let rig = Rig::in_project().await;
    rig.write("project/f", "x\n".repeat(20_000));
    for (window, room) in [(1024, KIB), (15_000, 48_000 / 6), (1_000_000, 32 * KIB)] {
        rig.configure(&format!("context_window = {window}"));
        let next_line = room / "x\n".len() + 1;
        assert_has(
            &call(&rig, "read", json!({"path": "f"})).await,
            &format!("Read on with offset {next_line}."),
        );
    }
}

#[tokio::test]
async fn a_summary() {
    let rig = Rig::new().await;
    holds(8 * KIB, "xxx", CLIPPED, async |n| {
        rig.ok(&["ask", "--new", &"Some talk. ".repeat(3000)]).await;
        let compact = Reply::calls(&[("memory", json!({"command": "compact", "strategy": "summary"}))]);
        rig.model.script([compact, Reply::text(&x(n))]);
        rig.ok(&["ask", "make room"]).await;
        rig.entries("compaction").await[0].to_string()
    })
    .await;
}

#[tokio::test]
async fn sources_of_outside_text() {
    let rig = Rig::in_project().await;
    holds(8, "project/8\"", "\"more\"", async |n| {
        let mut calls = Vec::new();
        for number in 1..=n {
            rig.write(&format!("project/{number}"), "Text");
            calls.push(("read", json!({"path": number.to_string()})));
        }
        calls.push(("memory", json!({"command": "append", "path": "notes", "content": format!("Read {n}")})));
        rig.call_all(&calls).await;
        rig.json(&["memory", "log"]).await[0]["outside"].to_string()
    })
    .await;
}
