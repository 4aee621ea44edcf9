//! Commands and subagents in the background.

use serde_json::{Value, json};

use crate::support::*;

/// Returns a call that runs until the test releases the server's reply.
fn waiting_for(rig: &Rig, before: &str) -> Value {
    let address = rig.model.url.trim_start_matches("http://");
    json!({"command": format!("{before}; echo begun; curl -so /dev/null {address}/v1/chat/completions -d 0"), "hosts": [address], "background": true})
}

async fn start(before: &str) -> (Rig, Server, Desktop, String) {
    start_in(Rig::in_project().await, before).await
}

async fn start_in(rig: Rig, before: &str) -> (Rig, Server, Desktop, String) {
    rig.configure("[policy]\nnetwork = \"allow\"");
    rig.write("project/shared", "old\n");
    let desktop = Desktop::start(&rig).await;
    let server = rig.start().await;
    rig.model.play(|request| if request.body == 0 { Reply::stream().hold() } else { Reply::text("ok") });
    assert_has(&rig.call("bash", waiting_for(&rig, before)).await.unwrap(), "It has started");
    // The turn has made two requests, and the command makes the third.
    rig.model.request(2).await;
    let id = rig.json(&["job"]).await[0]["id"].as_str().unwrap().to_owned();
    (rig, server, desktop, id)
}

#[tokio::test]
async fn a_background_command_is_listed_and_read_and_its_end_notifies_and_reaches_the_conversation() {
    let (rig, _server, mut desktop, id) = start("echo new >made").await;
    assert_lacks(&rig.model.requests()[0].body["tools"].to_string(), "\"job\"");
    assert_has(&rig.ok(&["job"]).await, "running");
    assert_eq!(rig.ok(&["job", "read", &id]).await, "begun\n");
    assert_has(&rig.call("job", json!({"command": "list"})).await.unwrap(), "(command, running)");
    assert_has(&rig.call("job", json!({"command": "read", "id": id})).await.unwrap(), "\nbegun");
    rig.model.release();
    assert_has(&desktop.next().await.text, "A background command has ended: echo new");
    assert_eq!(
        (rig.read("project/made"), &rig.json(&["job"]).await[0]["status"]),
        ("new\n".into(), &json!("done"))
    );
    rig.ok(&["ask", "And?"]).await;
    assert_has(rig.model.last_request().last(), "your background command");
    rig.ok(&["undo"]).await;
    assert!(!rig.path("project/made").exists());
}

#[tokio::test]
async fn a_stopped_command_changes_nothing() {
    let (rig, _server, _desktop, id) = start("rm shared").await;
    assert_eq!(rig.json(&["job", "stop", &id]).await["status"], "stopped");
    assert_eq!(rig.read("project/shared"), "old\n");
    assert_has(&rig.fails(&["job", "read", "123456"]).await, "does not name one job");
}

#[tokio::test]
async fn a_report_that_comes_during_a_reply_gets_no_reply_of_its_own() {
    let (rig, _server, _desktop, id) = start("true").await;
    let mut client = rig.client().await;
    rig.model.script([Reply::stream().say("Cone 6").hold().finish("stop")]);
    let ask = rig.ok(&["ask", "How hot?"]);
    let stop = async {
        client.text().await;
        rig.ok(&["job", "stop", &id]).await;
        while client.recorded().await["type"] != "notice" {}
        // The command's request may still be held too.
        (0..2).for_each(|_| rig.model.release());
    };
    assert_eq!(tokio::join!(ask, stop).0, "Cone 6\n");
    assert_eq!(rig.model.requests().len(), 4);
    rig.ok(&["ask", "And?"]).await;
    assert_has(rig.model.last_request().last(), "your background command");
}

#[tokio::test]
async fn a_file_that_the_user_saves_while_a_command_runs_is_not_overwritten_unasked() {
    let (rig, _server, _desktop, _) = start("echo theirs >shared; echo new >made").await;
    let mut client = rig.client().await;
    rig.write("project/shared", "own\n");
    rig.model.release();
    let request = rig.next_request(&mut client).await;
    assert_has(request["action"].as_str().unwrap(), "Overwrite shared");
    let changes = Changes::below(&rig.path("project"));
    rig.ok(&["consent", "deny", request["id"].as_str().unwrap()]).await;
    changes.reach(0).await;
    assert_eq!(rig.sh("cat shared made").await, "own\nnew");
}

#[tokio::test]
async fn the_agent_can_stop_a_background_subagent() {
    let (rig, _server, _) = Rig::running().await;
    let (begun, mut has_begun) = tokio::sync::mpsc::unbounded_channel();
    rig.model.play(move |request| match request.last() {
        task if task.contains("You are working alone") => {
            begun.send(()).map(|()| Reply::stream().hold()).unwrap()
        }
        _ => Reply::text("ok"),
    });
    rig.call("subagent", json!({"task": "Count the kilns", "background": true})).await.unwrap();
    soon("the subagent", has_begun.recv()).await;
    let job = rig.json(&["job"]).await[0].clone();
    assert_eq!([&job["kind"], &job["status"], &job["title"]], ["subagent", "running", "Count the kilns"]);
    assert_has(&rig.call("job", json!({"command": "stop", "id": job["id"]})).await.unwrap(), "stopping");
    assert_eq!(rig.json(&["job", "stop", job["id"].as_str().unwrap()]).await["status"], "stopped");
}

#[tokio::test]
async fn what_the_user_stages_while_a_command_refreshes_git_s_index_stays_staged() {
    let rig = Rig::in_project().await;
    rig.init_repository().await;
    let (rig, _server, mut desktop, _) = start_in(rig, "touch notes.txt; git status").await;
    rig.sh("git add shared").await;
    rig.model.release();
    assert_has(&desktop.next().await.text, "has ended");
    assert_eq!(rig.sh("git status --short").await, "A  shared");
}
