//! MCP in both directions. The server that the agent uses here is a second Souveraine, behind a wrapper.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::*;

fn call(tool: &str, args: &Value) -> Value {
    json!({"command": "call", "server": "other", "tool": tool, "args": args})
}

/// Configures an MCP server that logs a process id to `~/starts` each time it starts. That process ends only
/// if the server's whole process group is killed.
fn install_server(rig: &Rig, more: &str) {
    let run = format!("SOUVERAINE_DATA_DIR=$HOME/other {PROGRAM} mcp");
    rig.install("wrapper", &format!("sleep 600 >/dev/null & echo $! $GREETING $OUR_KEY >> $HOME/starts\n[ -e $HOME/hang ] && wait\n{run}"));
    let env = "GREETING = \"hello\", DBUS_SESSION_BUS_ADDRESS = \"unix:path=/none\", SOUVERAINE_BODY_OFF = \"udev,sysinfo\", DBUS_SYSTEM_BUS_ADDRESS = \"unix:path=/none\"";
    rig.configure(&format!("[mcp.other]\ncommand = \"wrapper\"\nenv = {{ {env} }}\n{more}"));
}

fn starts(rig: &Rig) -> Vec<u32> {
    rig.read("starts").lines().map(|line| line.strip_suffix(" hello").unwrap().parse().unwrap()).collect()
}

#[tokio::test]
async fn a_server_starts_when_first_needed_is_used_again_and_goes_with_its_whole_group() {
    let mut rig = Rig::new().await;
    rig.variables.push(("OUR_KEY", "not-for-others".into()));
    install_server(&rig, "[policy]\n\"mcp.other.memory\" = \"allow\"");
    let server = rig.start().await;
    rig.ask("hello").await;
    assert_has(rig.model.last_request().system(), "which the mcp tool reaches\nother");
    assert!(!rig.path("starts").exists());

    assert_has(
        &rig.call("mcp", json!({"command": "list", "server": "other"})).await.unwrap(),
        "search(query, limit): Search",
    );
    let read = call("memory", &json!({"command": "read", "path": "system/human"}));
    assert_has(&rig.call("mcp", read.clone()).await.unwrap(), "The person I live with");
    assert_has(rig.model.last_request().last(), "<outside source=\"the MCP server other\">");
    let (request, output) =
        rig.call_and_answer("mcp", call("search", &json!({"quarry": "a"})), &["allow"]).await;
    assert!(request["method"] == "mcp.other.search" && output.unwrap_err().contains("quarry"), "{request}");
    assert_eq!(starts(&rig).len(), 1);

    rig.client().await.call::<()>(ROOT, "Service1.Reload", &()).await.unwrap();
    ended(starts(&rig)[0]).await;
    rig.call("mcp", read).await.unwrap();
    server.end(Signal::TERM).await;
    ended(starts(&rig)[1]).await;
}

#[tokio::test]
async fn a_server_that_hangs_is_killed_and_one_that_is_missing_is_named() {
    let rig = Rig::new().await;
    install_server(
        &rig,
        "timeout = \"1s\"\n[mcp.gone]\ncommand = \"no-such-program\"\n[mcp.loud]\ncommand = \"sh\"\nargs = [\"-c\", \"echo no key >&2\"]",
    );
    rig.write("hang", "");
    let _server = rig.start().await;
    let list = |server| json!({"command": "list", "server": server});
    assert_has(&rig.call("mcp", list("other")).await.unwrap_err(), "did not answer in 1s");
    ended(starts(&rig)[0]).await;
    assert_has(&rig.call("mcp", list("gone")).await.unwrap_err(), "cannot run no-such-program");
    assert_has(&rig.call("mcp", list("third")).await.unwrap_err(), "one of: gone, loud, other");
    assert_has(&rig.call("mcp", list("loud")).await.unwrap_err(), "did not start as one: no key");
    assert_has(&rig.ok(&["doctor"]).await, "cannot run no-such-program");
}

#[tokio::test]
async fn a_server_that_ends_in_the_middle_of_a_call_is_quoted() {
    let rig = Rig::new().await;
    // It passes on the lines of the handshake, and ends at the first request.
    let until_request =
        r#"while read -r line; do case $line in *tools/list*) break;; esac; printf '%s\n' "$line"; done"#;
    let run = format!("SOUVERAINE_DATA_DIR=$HOME/other {PROGRAM} mcp");
    install_server(&rig, "");
    rig.install("wrapper", &format!("{until_request} | {run}\necho out of memory >&2"));
    let refusal = rig.call("mcp", json!({"command": "list", "server": "other"})).await.unwrap_err();
    assert_has(&refusal, "it ended before it answered. Its last message was: out of memory");

    rig.install("wrapper", &format!("echo about another call >&2\n{until_request} | {run}"));
    let refusal = rig.call("mcp", json!({"command": "list", "server": "other"})).await.unwrap_err();
    assert_has(&refusal, "it ended before it answered");
    assert_lacks(&refusal, "another call");
}

#[tokio::test]
async fn a_session_has_its_tokens_scopes_and_ends_with_it() {
    let (mut rig, _server, _) = Rig::running().await;
    let _dock = Dock::register(&rig).await.unwrap();
    let token = rig.api("surfaces").await.token;
    rig.variables.push(("SOUVERAINE_API_KEY", token));
    assert_has(&rig.fails(&["mcp", "--scope", "chat"]).await, "needs the scope chat");
    let mut session = Mcp::start(&rig, &[]).await;
    assert_eq!(session.request("tools/list", json!({})).await["tools"].as_array().unwrap().len(), 1);
    assert_has(
        &session.call("surface", json!({"method": "dock.pin", "args": {"app": "foot"}})).await.unwrap(),
        "done",
    );
    assert_has(&session.call("ask", json!({"text": "hello"})).await.unwrap_err(), "needs the scope chat");
    rig.ok(&["token", "revoke", "surfaces"]).await;
    assert!(session.is_ended().await);
}

#[tokio::test]
async fn a_session_runs_no_more_turns_at_once_than_a_token_may() {
    let rig = Rig::new().await;
    rig.configure("[server]\nmax_streams = 1");
    let _server = rig.start().await;
    let mut session = Mcp::start(&rig, &[]).await;
    rig.model.script([Reply::stream().say("Once").hold()]);
    session.begin("ask", json!({"text": "go"})).await;
    rig.model.request(0).await;
    assert_has(&session.call("ask", json!({"text": "more", "new": true})).await.unwrap_err(), "max_streams");
}

#[tokio::test]
async fn a_session_of_a_deleted_agent_does_not_keep_it_from_being_restored() {
    let (rig, _server, _) = Rig::running().await;
    rig.ok(&["agent", "create", "Second"]).await;
    let mut session = Mcp::start(&rig, &["--agent", "Second"]).await;
    rig.ok(&["agent", "delete", "Second", "--yes"]).await;
    assert_has(&session.call("ask", json!({"text": "hello"})).await.unwrap_err(), "has been deleted");
    rig.ok(&["agent", "restore", "Second"]).await;
    rig.ok(&["ask", "--agent", "Second", "hello"]).await;
}

#[tokio::test]
async fn a_write_that_waited_for_consent_does_not_bring_back_the_folder_of_a_deleted_agent() {
    let rig = Rig::new().await;
    rig.configure("[policy]\n\"memory.write\" = \"ask\"");
    let _server = rig.start().await;
    let mut client = rig.client().await;
    let id = rig.json(&["agent", "create", "Second"]).await["id"].as_str().unwrap().to_owned();
    let mut session = Mcp::start(&rig, &["--agent", "Second", "--scope", "memory_write"]).await;
    let write =
        session.call("memory", json!({"command": "write", "path": "notes/kiln", "content": "Cone 6"}));
    let owner = async {
        let request = rig.next_request(&mut client).await;
        rig.ok(&["agent", "delete", "Second", "--yes"]).await;
        rig.ok(&["consent", "allow", request["id"].as_str().unwrap()]).await;
    };
    assert_has(&tokio::join!(write, owner).0.unwrap_err(), "has been deleted");
    assert!(!rig.path(&format!(".souveraine/agents/{id}")).exists());
}
