use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn agents_have_their_own_settings_and_work_side_by_side() {
    let (rig, _server, mut client) = Rig::running().await;
    let mira = rig.json(&["agent", "create", "Mira", "--model", "other", "--context-window", "4096"]).await;
    assert_eq!((&mira["context_window"], &mira["max_tool_rounds"]), (&json!(4096), &json!(30)));
    assert_ne!(mira["public_key"], rig.json(&["agent", "show"]).await["public_key"]);

    rig.model.script([Reply::stream().say("Slow").hold().finish("stop")]);
    client.send("take your time").await;
    client.text().await;
    assert_eq!(rig.ok(&["ask", "--agent", "mira", "hello"]).await, "ok\n");
    let request = rig.model.last_request();
    assert_eq!((&request.body["model"], request.roles().len()), (&json!("other"), 2));
    assert_has(request.system(), "You are Mira");
}

#[tokio::test]
async fn the_default_is_kept_and_a_deleted_agent_goes_to_the_trash() {
    let rig = Rig::new().await;
    assert_has(&rig.fails(&["agent", "delete", "Souveraine"]).await, "the only agent");
    rig.ok(&["agent", "create", "Mira"]).await;
    rig.ok(&["agent", "default", "Mira"]).await;

    let _server = rig.start().await;
    let mut client = rig.client().await;
    assert_eq!(client.property::<String>(&client.agent, "Agent1", "Name").await, "Mira");
    rig.model.script([Reply::stream().say("Last words").hold()]);
    client.send("hello").await;
    client.text().await;
    let trash = rig.json(&["agent", "delete", "mira"]).await;
    assert_eq!(client.outcome().await, "stopped");
    client.signal::<(zbus::OwnedObjectPath, Vec<String>)>("InterfacesRemoved").await;

    assert!(std::path::Path::new(trash["trash"].as_str().unwrap()).join("memory/system/persona.md").exists());
    let left = rig.json(&["agent", "list"]).await;
    assert_eq!((left.as_array().unwrap().len(), &left[0]["is_default"]), (1, &json!(true)));
    assert!(
        client
            .call::<(String, String)>(&client.agent, "Agent1.Send", &("", "hello", options()))
            .await
            .is_err()
    );
}

#[tokio::test]
async fn a_deleted_agent_comes_back_whole() {
    let (rig, _server, _) = Rig::running().await;
    rig.ok(&["memory", "append", "kiln", "It", "fires", "on", "Fridays"]).await;
    rig.ok(&["ask", "Remember the glaze"]).await;
    let before = rig.json(&["agent", "show"]).await;
    rig.ok(&["agent", "create", "Mira"]).await;
    assert_has(&rig.ok(&["agent", "delete", "Souveraine"]).await, "Mira is the default agent now");
    assert_has(&rig.fails(&["agent", "restore", "Mira"]).await, "only Souveraine");

    rig.ok(&["agent", "restore", "souveraine"]).await;
    assert_eq!(rig.json(&["agent", "default", "Souveraine"]).await, before);
    assert_has(&rig.ok(&["search", "glaze"]).await, "Remember the glaze");
    assert_has(&rig.ok(&["memory", "diff"]).await, "+It fires on Fridays");

    std::fs::remove_dir_all(rig.json(&["agent", "delete", "Mira"]).await["trash"].as_str().unwrap()).unwrap();
    assert_has(&rig.fails(&["agent", "restore", "Mira"]).await, "No such file");
    assert_eq!(rig.path(".souveraine/server/agents").read_dir().unwrap().count(), 1);
}

#[tokio::test]
async fn bad_input_names_its_cause() {
    let rig = Rig::new().await;
    for (command, cause) in [
        (&["agent", "create", "souveraine"][..], "already an agent named"),
        (&["agent", "create", " "], "1 to 64 characters"),
        (&["agent", "set", "--context-window", "8"], "at least 1024"),
        (&["ask", "--agent", "nobody", "hi"], "no agent \"nobody\", only Souveraine"),
        (&["agent", "delete", ""], "a value is required"),
        (&["ask", "--new", " "], "the message is empty"),
        (&["ask", "--conversation", "../agent", "hi"], "no conversation"),
    ] {
        assert_has(&rig.fails(command).await, cause);
    }
}

#[tokio::test]
async fn an_agent_that_is_damaged_beyond_repair_is_named_and_neither_stops_others_nor_is_replaced() {
    let rig = Rig::new().await;
    let damage = async |name: &str| {
        let id = rig.json(&["agent", "show", name]).await["id"].as_str().unwrap().to_owned();
        rig.write(&format!(".souveraine/server/agents/{id}/agent.json"), "{");
        rig.write(&format!(".souveraine/server/agents/{id}/agent.backup.json"), "{");
    };
    rig.ok(&["agent", "create", "Mira"]).await;
    damage("Mira").await;
    assert_has(&rig.ok(&["status"]).await, "agent.json: EOF");
    rig.ok(&["agent", "create", "Understudy"]).await;
    damage("Souveraine").await;
    assert_has(&rig.fails(&["agent", "list"]).await, "agent.json: EOF");
}

#[tokio::test]
async fn conversations_are_listed_shown_and_resumed() {
    let rig = Rig::new().await;
    rig.ok(&["ask", "About the kiln"]).await;
    rig.ok(&["ask", "--new", "About tea"]).await;
    let list = rig.ok(&["conversation", "list"]).await;
    let lines: Vec<_> = list.lines().collect();
    assert!(lines[0].starts_with('*') && lines[0].ends_with("About tea"), "{list}");

    let short_id = lines[1].split_whitespace().next().unwrap();
    rig.ok(&["ask", "--conversation", short_id, "More"]).await;
    let shown = rig.ok(&["conversation", "show"]).await;
    assert!(shown.contains("About the kiln") && shown.contains("More") && !shown.contains("tea"), "{shown}");
}

#[tokio::test]
async fn agent_metadata_from_an_app_is_bounded_and_can_be_imported_again() {
    let (rig, _server, _) = Rig::running().await;
    let api = rig.api("all").await;
    for (more, status) in [(0, 200), (1, 422)] {
        let text = |around: usize| "x".repeat(64 * 1024 - around + more);
        let nested = (0..32 + more).fold(json!(1), |inner, _| json!({"k": inner}));
        for change in [
            json!({"description": text(2)}),
            json!({"tags": [text(4)]}),
            json!({"metadata": {"k": text(8)}}),
            json!({"metadata": nested}),
        ] {
            assert_eq!(api.send("PATCH @", change).await.0, status);
        }
    }
    assert_has(&rig.fails(&["agent", "export", "absent/deep.af"]).await, "there is no folder");
    rig.ok(&["agent", "export", "deep.af"]).await;
    rig.ok(&["agent", "import", "deep.af"]).await;
}
