//! Nesting.

use super::*;

fn nested(levels: usize) -> String {
    "[".repeat(levels) + &"]".repeat(levels)
}

#[tokio::test]
async fn json() {
    let (rig, _server, _) = Rig::running().await;
    let api = rig.api("all").await;
    holds(127, "200 OK", "recursion limit", async |n| {
        let request = api.bare("PATCH @").bearer_auth(&api.token).header("content-type", "application/json");
        let request = request.body(format!("{{\"k\": {}}}", nested(n - 1)));
        let response = soon("an answer", request.send()).await.unwrap();
        format!("{} {}", response.status(), response.text().await.unwrap())
    })
    .await;
}

#[tokio::test]
async fn toml() {
    let rig = Rig::new().await;
    holds(80, DONE, "recursion depth", async |n| {
        rig.configure(&format!("k = {}", nested(n)));
        run(&rig, &["agent", "list"]).await
    })
    .await;
}

#[tokio::test]
async fn yaml() {
    let rig = Rig::new().await;
    // The alias is resolved only if the frontmatter was parsed as YAML.
    holds(64, "\"one\"", "*first", async |n| {
        let text = format!("---\na: &first one\ndescription: *first\nk: {}\n---\nText", nested(n - 1));
        rig.pipe(&text, &["memory", "write", "deep"]).await;
        assert_eq!(rig.ok(&["memory", "read", "deep"]).await.trim_end(), text);
        rig.ok(&["--json", "memory", "ls"]).await
    })
    .await;
}

#[tokio::test]
async fn a_value_that_the_service_sends() {
    let rig = Rig::new().await;
    rig.ok(&["agent", "list"]).await;
    holds(8, "\"k\":[", "\"k\":\"[", async |n| {
        let value = nested(n).replace("[]", "[1]");
        let line = format!("{{\"time\": \"2999-01-01T00:00:00Z\", \"type\": \"x\", \"k\": {value}}}\n");
        rig.write(&newest_event_log(), line);
        rig.ok(&["events", "--json"]).await
    })
    .await;
}

#[tokio::test]
async fn a_pattern_of_grep() {
    let rig = Rig::in_project().await;
    rig.write("project/f", "x");
    holds(249, "Ok(", "nested", async |n| {
        call(&rig, "grep", json!({"path": "f", "pattern": format!("{}x{}", "(".repeat(n), ")".repeat(n))}))
            .await
    })
    .await;
}

#[tokio::test]
async fn a_pattern_of_a_manifest() {
    let (rig, _server, _) = Rig::running().await;
    let pattern = |n: usize| format!("[[state]]\npattern = '(?<a>{}x{}'", "(".repeat(n - 1), ")".repeat(n));
    holds(50, "lamp", "too much nesting", async |n| {
        rig.write(".souveraine/surfaces/lamp.toml", LAMP.replace("[[state]]", &pattern(n)));
        run(&rig, &["surface", "list"]).await
    })
    .await;
}
