//! The same commands in process, on the session bus and against a remote.

use rustix::process::Signal;
use serde_json::json;

use crate::bridge::Bridge;
use crate::support::*;

/// A second home, whose commands go to the service of `host`.
async fn laptop_of(host: &Rig) -> Rig {
    let (laptop, api) = (Rig::new().await, host.api("owner").await);
    let wrong = ["remote", "add", "home", &api.url, "--api-key", "sv_wrong"];
    assert_has(&laptop.fails(&wrong).await, "needs a valid token");
    let added = laptop.pipe(&format!("{}\n", api.token), &["remote", "add", "home", &api.url]).await;
    assert!(added.code == 0 && added.err.is_empty(), "{added:?}");
    laptop.ok(&["remote", "use", "home"]).await;
    laptop
}

/// `model` is the scripted model of the machine where the agent runs.
async fn use_every_command(rig: &Rig, model: &Model) {
    let remember = json!({"command": "append", "path": "kiln", "content": "It fires on Fridays."});
    model.script([
        Reply::calls(&[("memory", remember)]),
        Reply::stream().say("No").say("ted.").finish("stop"),
    ]);
    assert_eq!(rig.pipe("attached", &["ask", "remember"]).await.out, "Noted.\n");
    assert_has(model.request(0).await.last(), "attached");
    model.script([Reply::http(400, "", "out of order")]);
    assert_has(&rig.fails(&["ask", "again"]).await, "out of order");
    assert_eq!(rig.pipe("one\ntwo\n", &["chat"]).await.out, "ok\nok\n");
    assert_eq!(rig.pipe("Cone 6.", &["memory", "append", "kiln"]).await.code, 0);
    for (command, shown) in [
        ("memory read kiln", "It fires on Fridays.\nCone 6."),
        ("memory log", "Append to kiln.md"),
        ("search fridays", "kiln.md"),
        ("conversation show", "Noted."),
        ("undo", "Undone: memory.append"),
        ("trail", "[undone]"),
        ("atmosphere set forest", "forest_greens"),
        ("surface call quiet.set", "done"),
        ("surface state quiet", "true"),
        ("body", "user.do_not_disturb"),
        ("remind tomorrow Bread", "is set"),
        ("schedule list", "Bread"),
        ("todo add Sweep", "Sweep"),
        ("inbox", "empty"),
        ("events -n 200", "turn"),
        ("token create reader", "sv_"),
        ("token list", "reader"),
        ("consent list --json", "[]"),
        ("agent create Mira", "Mira"),
        ("ask --agent Mira hello", "ok"),
        ("agent delete Mira --yes", "trash"),
        ("status", "subconscious"),
    ] {
        assert_has(&rig.ok(&command.split(' ').collect::<Vec<_>>()).await, shown);
    }
    assert_has(&rig.fails(&["memory", "read", "klin"]).await, "the nearest is kiln.md");

    model.script([Reply::calls(&[("write", json!({"path": "~/note", "content": "hello"}))])]);
    let mut ask = Terminal::run(rig, &["ask", "write it"]);
    ask.prompts("no:").await;
    ask.press("once\r");
    ask.shows("✓").await;
    assert_eq!(ask.exit_code().await, Some(0));

    let mut session = Mcp::start(rig, &[]).await;
    assert_eq!(session.call("ask", json!({"text": "hello"})).await, Ok("ok".into()));
    assert_has(
        &session.call("memory", json!({"command": "delete", "path": "kiln"})).await.unwrap_err(),
        "scope memory_write",
    );
    assert_eq!(session.end().await, Some(0));
}

#[tokio::test]
async fn every_command_in_process() {
    let rig = Rig::new().await;
    use_every_command(&rig, &rig.model).await;
}

#[tokio::test]
async fn every_command_on_the_bus() {
    let (rig, _server, _) = Rig::running().await;
    use_every_command(&rig, &rig.model).await;
}

#[tokio::test]
async fn every_command_against_a_remote() {
    let (host, _server, client) = Rig::running().await;
    let laptop = laptop_of(&host).await;
    // The host's screen is locked, as it would be with the user away.
    client.report("locked", true).await.unwrap();
    use_every_command(&laptop, &host.model).await;
    assert!(
        host.path("note").exists()
            && !laptop.path(".souveraine/agents").exists()
            && laptop.model.requests().is_empty()
    );
    assert_has(&laptop.run(&["ask", "hello"]).await.err, "/Souveraine on the other machine");
    laptop.ok(&["ask", "--remote", "local", "hello"]).await;
    assert_eq!(laptop.model.requests().len(), 1);
}

#[tokio::test]
async fn a_remote_shell_offers_its_dock_to_its_own_turns_alone() {
    let (host, server, _) = Rig::running().await;
    let (hosts_dock, laptop) = (Dock::register(&host).await.unwrap(), laptop_of(&host).await);
    let mut shell = Bridge::start(&laptop);
    shell.next("online").await;
    shell.provide_dock().await;
    let pin = |app| ("surface", json!({"command": "call", "method": "dock.pin", "args": {"app": app}}));
    host.call_all(&[pin("foot")]).await[0].as_ref().unwrap();

    // This app is installed only on the laptop.
    host.model.script([Reply::calls(&[pin("maps")])]);
    let (events, pinned) = tokio::join!(laptop.ask("pin maps"), shell.be_a_dock(&[]));
    assert_has(&json!(events).to_string(), r#"\"status\":\"done\""#);
    assert_eq!((&pinned[..], &hosts_dock.pinned()[..]), (&["maps".to_owned()][..], &["foot".to_owned()][..]));
    let (_, pinned) = tokio::join!(host.ok(&["undo"]), shell.be_a_dock(&pinned));
    assert!(pinned.is_empty() && hosts_dock.pinned() == ["foot"]);

    host.ok(&["token", "revoke", "owner"]).await;
    shell.next("offline").await;
    assert_has(&laptop.fails(&["status"]).await, "401 Unauthorized");
    server.end(Signal::TERM).await;
    assert_has(&laptop.fails(&["status"]).await, "cannot reach http://127.0.0.1");
}

#[tokio::test]
async fn a_token_never_leaves_over_plain_http_unless_the_network_is_trusted() {
    let mut rig = Rig::new().await;
    let add = ["remote", "add", "far", "http://far.example.test:8283", "--api-key", "sv_key"];
    assert_has(&rig.fails(&add).await, "would travel in the clear");
    rig.write(
        ".souveraine/remotes.toml",
        "\u{feff}[remote.far]\r\nurl = \"http://far.example.test\"\r\napi_key = \"sv_key\"\r\n",
    );
    assert_has(&rig.fails(&["status", "--remote", "far"]).await, "would travel in the clear");
    assert_has(&rig.fails(&["status", "--remote", "near"]).await, "only local, far");
    rig.ok(&["remote", "use", "far"]).await;
    assert_eq!(
        rig.ok(&["remote", "list"]).await,
        "  local  this machine\n* far    http://far.example.test\n"
    );
    rig.ok(&["remote", "remove", "far"]).await;
    rig.ok(&["status"]).await;

    let (host, _server, _) = Rig::running().await;
    let api = host.api("all").await;
    rig.variables.extend([("SOUVERAINE_REMOTE_URL", api.url), ("SOUVERAINE_API_KEY", api.token)]);
    assert_has(&rig.fails(&["status"]).await, "needs the scope owner");
}
