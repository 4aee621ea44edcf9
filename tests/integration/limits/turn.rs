//! A turn.

use super::*;

#[tokio::test]
async fn system_files() {
    let rig = Rig::new().await;
    for name in ["human", "persona", "subconscious"] {
        rig.ok(&["memory", "delete", &format!("system/{name}")]).await;
    }
    holds(64 * KIB, DONE, "system/ is too large", async |n| {
        rig.pipe(&x(n), &["memory", "write", "system/big"]).await;
        run(&rig, &["ask", "--new", "hello"]).await
    })
    .await;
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
