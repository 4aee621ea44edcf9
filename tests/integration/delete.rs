//! `conversation delete`, and the media that goes with a conversation.

use serde_json::json;

use crate::support::*;

fn holders(rig: &Rig, word: &str) -> Vec<std::path::PathBuf> {
    let files = files_below(&rig.path(".souveraine")).into_iter();
    files
        .filter(|(_, content)| String::from_utf8_lossy(content).contains(word))
        .map(|(path, _)| path)
        .collect()
}

async fn current(rig: &Rig) -> String {
    rig.json(&["conversation", "list"]).await[0]["id"].as_str().unwrap().to_owned()
}

#[tokio::test]
async fn a_deleted_conversation_leaves_no_word_and_the_others_stay() {
    let rig = Rig::in_project().await;
    let _server = rig.start().await;
    rig.ok(&["ask", "The kiln is hot"]).await;
    rig.model.script([
        Reply::calls(&[bash("echo lithium"), ("subagent", json!({"task": "Read of lithium"}))]),
        Reply::text("Of lithium"),
    ]);
    rig.ok(&["ask", "--new", "--notify", "I take lithium"]).await;
    assert_has(&rig.ok(&["search", "lithium"]).await, "I take");
    rig.write(".souveraine/state/chat-history", "#V2\nThe kiln is hot\nI take lithium\n");
    let id = current(&rig).await;
    rig.ok(&["ask", "--new", "Hello"]).await;
    assert_has(&rig.call_all(&[search("take")]).await.remove(0).unwrap(), "lithium");

    rig.ok(&["conversation", "delete", &id, "--yes"]).await;
    assert_eq!(holders(&rig, "lithium"), [""; 0].map(std::path::PathBuf::from));
    assert_has(&rig.ok(&["search", "kiln"]).await, "is hot");
    assert_has(&rig.read(".souveraine/state/chat-history"), "is hot");
    rig.ok(&["ask", "Hello"]).await;
    assert_has(&rig.fails(&["conversation", "delete", &id, "--yes"]).await, "no conversation");
}

#[tokio::test]
async fn a_picture_is_stored_once_moves_with_an_archive_and_goes_with_its_conversation() {
    let rig = Rig::new().await;
    rig.write("photo", base64(&png(8, 4)));
    rig.install(
        "camera",
        r#"while read -r line; do
    id=$(echo "$line" | grep -o '"id":[0-9]*') || continue
    case $line in
    *initialize*) result='"protocolVersion":"2025-06-18","capabilities":{},"serverInfo":{"name":"c","version":"1"}' ;;
    *) result='"content":[{"type":"image","mimeType":"image/png","data":"'$(cat ~/photo)'"}]' ;;
    esac
    echo "{\"jsonrpc\":\"2.0\",$id,\"result\":{$result}}"
done"#,
    );
    rig.configure("[mcp.camera]\ncommand = \"camera\"\n[policy]\n\"mcp.*\" = \"allow\"");
    for _ in 0..2 {
        let output = rig.call("mcp", json!({"command": "call", "server": "camera", "tool": "shoot"})).await;
        assert_has(&output.unwrap(), "A picture");
    }
    assert_eq!(picture_sizes(&rig.model.last_request().body), [(8, 4), (8, 4)]);
    assert_eq!(holders(&rig, "IHDR").len(), 1);

    rig.ok(&["agent", "export", "all.tar.gz"]).await;
    let other = Rig::new().await;
    other.ok(&["agent", "import", &rig.path("all.tar.gz").to_string_lossy()]).await;
    assert_eq!(holders(&other, "IHDR").len(), 1);
    other.ok(&["conversation", "delete", &current(&other).await, "--yes"]).await;
    assert_eq!(holders(&other, "IHDR").len(), 0);
}
