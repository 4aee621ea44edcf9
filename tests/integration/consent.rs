use serde_json::{Value, json};

use crate::support::*;

fn write(path: &str) -> Value {
    json!({"path": path, "content": "the text"})
}

#[tokio::test]
async fn once_covers_one_call_and_always_a_shown_scope_until_it_is_revoked() {
    let rig = Rig::in_project().await;
    let server = rig.start().await;
    let (request, output) = rig.call_and_answer("write", write("~/notes/a"), &["allow"]).await;
    assert_eq!(request["asker"], "Souveraine");
    assert!(
        request["action"].as_str().unwrap().ends_with("/notes/a: make it hold only\nthe text")
            && output.is_ok(),
        "{request}"
    );

    let (request, _) = rig.call_and_answer("write", write("~/notes/a"), &["allow", "--always"]).await;
    assert_has(request["always"].as_str().unwrap(), "/notes, except to hidden files");
    server.end(rustix::process::Signal::TERM).await;
    let _server = rig.start().await;
    rig.call("write", write("~/notes/deep/b")).await.unwrap();
    for uncovered in ["~/notes/.git/config", "~/notes-too/a", "~/a"] {
        assert!(rig.call_and_answer("write", write(uncovered), &["deny"]).await.1.is_err());
        assert!(!rig.path(&uncovered[2..]).exists());
    }

    let grants = rig.json(&["consent", "grants"]).await;
    rig.ok(&["consent", "revoke", grants[0]["id"].as_str().unwrap()]).await;
    assert!(rig.call_and_answer("write", write("~/notes/c"), &["deny"]).await.1.is_err());
}

#[tokio::test]
async fn no_answer_means_no_and_a_stop_withdraws_the_request() {
    let (rig, _server, mut client) = Rig::running().await;
    rig.model.script([Reply::calls(&[("write", write("~/a"))])]);
    let turn = client.send("go").await;
    let id = rig.next_request(&mut client).await["id"].clone();
    client.tell("Stop", &turn).await;
    client.outcome().await;
    assert_has(&rig.fails(&["consent", "allow", id.as_str().unwrap()]).await, "is waiting");
    assert_has(rig.entries("tool_result").await[0]["output"].as_str().unwrap(), "stopped before the owner");

    rig.configure("[consent]\ntimeout = \"10ms\"");
    client.call::<()>(ROOT, "Service1.Reload", &()).await.unwrap();
    assert_has(&rig.call("write", write("~/a")).await.unwrap_err(), "did not answer");
    assert!(!rig.path("a").exists());
}

#[tokio::test]
async fn the_policy_covers_every_tool() {
    let rig = Rig::in_project().await;
    rig.configure("[policy]\n\"*\" = \"deny\"");
    rig.ok(&["ask", "hello"]).await;
    let offered = rig.model.last_request().body["tools"].take();
    let names: Vec<_> =
        offered.as_array().unwrap().iter().map(|tool| tool["function"]["name"].as_str().unwrap()).collect();
    // The error for a malformed call includes a valid example call.
    let hints = rig.call_all(&names.iter().map(|name| (*name, json!([]))).collect::<Vec<_>>()).await;
    let example = |hint: Result<_, String>| {
        hint.unwrap_err().split_once("like this: ").unwrap().1.replace("NAME", "foot").parse().unwrap()
    };
    let calls: Vec<_> = names.into_iter().zip(hints.into_iter().map(example)).collect();
    let (_server, _dock) = (rig.start().await, Dock::register(&rig).await.unwrap());
    for result in rig.call_all(&calls).await {
        assert_has(&result.unwrap_err(), "not_permitted");
    }
}

#[tokio::test]
async fn a_misspelt_rule_is_reported_and_one_for_an_absent_surface_is_not() {
    let rig = Rig::new().await;
    rig.configure("[policy]\nbsah = \"deny\"\n\"dock.*\" = \"allow\"\n\"rea*\" = \"ask\"\nedit = \"ask\"");
    let warnings = rig.json(&["status"]).await["warnings"].take();
    assert_eq!(warnings, json!(["the policy's rule \"bsah\" covers nothing; did you mean bash?"]));
    rig.configure("[policy]\n\"memory.delet\" = \"deny\"\n\"web.fech\" = \"deny\"\n\"quiet.set\" = \"ask\"");
    let status = rig.ok(&["status"]).await;
    assert!(["mean memory.delete?", "mean web.fetch?"].iter().all(|it| status.contains(it)), "{status}");
    assert_eq!(status.matches("warning").count(), 2);
    rig.configure(
        "[policy]\nshell = \"deny\"\n\"git push\" = \"ask\"\nmcp = \"deny\"\n\"lamp.dim\" = \"deny\"",
    );
    let warnings = rig.json(&["status"]).await["warnings"].take();
    assert_eq!(warnings.as_array().unwrap().len(), 2, "{warnings}");
    assert_has(warnings[1].as_str().unwrap(), "\"shell\" covers nothing");
}
