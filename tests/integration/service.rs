//! The service's life cycle: starting, sharing a data folder, reloading, stopping and being killed.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn the_first_start_makes_a_private_folder_and_an_agent() {
    let (rig, mut server, _) = Rig::running().await;
    let agent = rig.json(&["agent", "show"]).await;
    assert_has(&server.logs("ready").await, agent["glyphs"].as_str().unwrap());
    assert_eq!(agent["glyphs"].as_str().unwrap().chars().count(), 4);
    assert_eq!(rig.read(".souveraine/format"), "1\n");

    let key = rig.path(&format!(".souveraine/agents/{}/seed/private.key", agent["id"].as_str().unwrap()));
    let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(rig.path(".souveraine")), mode(key.clone())), (0o700, 0o600));
    assert_eq!(fs::read(key).unwrap().len(), 32);
}

#[tokio::test]
async fn a_second_copy_says_so_and_exits() {
    let (mut rig, _server, _) = Rig::running().await;
    let same_bus = rig.run(&["server"]).await;
    assert_eq!(same_bus.code, 73);
    assert_has(&same_bus.err, "already running: it owns the bus name");

    rig.variables.push(("DBUS_SESSION_BUS_ADDRESS", format!("unix:path={}", rig.path("no-bus").display())));
    let same_folder = rig.run(&["server"]).await;
    assert_eq!(same_folder.code, 73);
    assert_has(&same_folder.err, "already running: it holds");
    assert_has(&rig.fails(&["status"]).await, "is not on this session bus");
}

#[tokio::test]
async fn a_command_never_talks_to_the_service_of_another_folder() {
    let (mut rig, _server, _) = Rig::running().await;
    let theirs = rig.json(&["status"]).await;
    rig.variables.push(("SOUVERAINE_DATA_DIR", "~/other".into()));
    let ours = rig.json(&["status"]).await;
    assert_eq!((&theirs["running"], &ours["running"]), (&json!(true), &json!(false)));
    assert_ne!(theirs["agent"]["id"], ours["agent"]["id"]);
}

#[tokio::test]
async fn a_service_waits_for_a_command_that_has_the_folder() {
    let rig = Rig::new().await;
    rig.model.script([Reply::stream().hold().say("done").finish("stop")]);
    let service = async {
        rig.model.request(0).await;
        let server = rig.spawn_server();
        server.notifies("STATUS=waiting").await;
        rig.model.release();
        server.notifies("READY=1").await;
        server
    };
    let (said, _server) = tokio::join!(rig.ok(&["ask", "hello"]), service);
    assert_eq!(said, "done\n");
    assert_eq!(rig.entries("assistant").await[0]["text"], "done");
}

#[tokio::test]
async fn a_folder_that_is_not_ours_is_left_untouched() {
    for (file, content, message) in
        [("agents/3f0c/memory/a.md", "x", "another program made"), ("format", "2\n", "format 2, newer")]
    {
        let rig = Rig::new().await;
        rig.write(&format!(".souveraine/{file}"), content);
        rig.write(".souveraine/config.toml", "[server]\nbind = \"127.0.0.1\"\n");
        let listing = async || {
            rig.command("find").args([".souveraine", "-printf", "%p %m %T@\n"]).output().await.unwrap().stdout
        };
        let before = listing().await;
        for command in [&["server"][..], &["status"], &["init"], &["model", "install", "x.gguf"]] {
            let run = rig.run(command).await;
            assert_eq!(run.code, 78, "{run:?}");
            assert_has(&run.err, message);
        }
        assert_eq!(listing().await, before);
    }
}

#[tokio::test]
async fn a_config_that_hides_the_data_folder_exits_with_a_status_that_systemd_does_not_retry() {
    let rig = Rig::new().await;
    rig.configure("[server]\ndata_dir = 7");
    let run = rig.run(&["server"]).await;
    assert_has(&run.err, "config.toml:5: server.data_dir: ");
    let unit = include_str!("../../systemd/souveraine.service");
    let not_retried = unit.lines().find_map(|line| line.strip_prefix("RestartPreventExitStatus=")).unwrap();
    assert!(not_retried.split(' ').any(|code| code == run.code.to_string()), "{run:?}");
}

#[tokio::test]
async fn a_child_inherits_the_users_setting_for_malloc_and_not_the_units() {
    let unit = include_str!("../../systemd/souveraine.service");
    let units = unit.lines().find_map(|line| line.strip_prefix("Environment=GLIBC_TUNABLES=")).unwrap();
    for (set, inherited) in [(units, ""), ("glibc.malloc.perturb=0", "glibc.malloc.perturb=0")] {
        let mut rig = Rig::new().await;
        rig.variables.push(("GLIBC_TUNABLES", set.into()));
        rig.install("git", "echo $GLIBC_TUNABLES > $HOME/inherited; exit 1");
        rig.fails(&["memory", "sync", rig.path("remote.git").to_str().unwrap()]).await;
        assert_eq!(rig.read("inherited").trim(), inherited);
    }
}

#[tokio::test]
async fn sighup_reloads_and_a_bad_reload_keeps_the_old_config() {
    let (rig, mut server, _) = Rig::running().await;
    rig.configure("temperature = 0.5\ntemprature = 1");
    signal(server.pid(), Signal::HUP);
    assert_has(&server.logs("unknown key").await, "did you mean bifrost.temperature?");

    rig.configure("temperature = warm");
    signal(server.pid(), Signal::HUP);
    assert_has(&server.logs("not reloaded").await, "config.toml:4: temperature");
    let mut client = rig.client().await;
    client.send("hello").await;
    assert_eq!(client.outcome().await, "completed");
    assert_eq!(rig.model.last_request().body["temperature"], 0.5);
}

#[tokio::test]
async fn the_watchdog_is_fed_again_and_again() {
    let mut rig = Rig::new().await;
    rig.variables.push(("WATCHDOG_USEC", "100000".into()));
    let server = rig.start().await;
    for _ in 0..3 {
        server.notifies("WATCHDOG=1").await;
    }
}

#[tokio::test]
async fn sigterm_ends_a_turn_and_keeps_what_was_said() {
    let (rig, server, mut client) = Rig::running().await;
    rig.model.script([Reply::stream().say("Half a").hold()]);
    client.send("a private question").await;
    client.text().await;
    assert_eq!(server.end(Signal::TERM).await, Some(0));
    assert_eq!(client.outcome().await, "stopped");

    let said = &rig.entries("assistant").await[0];
    assert_eq!((&said["text"], &said["partial"]), (&json!("Half a"), &json!(true)));
    let log = rig.read(".souveraine/logs/souveraine.log");
    assert_has(&log, "stopped");
    assert!(!log.contains("private") && !log.contains("Half"), "{log}");
}

#[tokio::test]
async fn a_kill_during_a_call_loses_nothing_and_repeats_nothing() {
    let (rig, server, client) = Rig::running().await;
    let dock = Dock::register(&rig).await.unwrap();
    dock.behave(Behaviour::Hanging);
    rig.model.script([Reply::calls(&[
        ("memory", json!({"command": "write", "path": "kiln", "content": "Fridays"})),
        ("surface", json!({"command": "call", "method": "dock.pin", "args": {"app": "foot"}})),
    ])]);
    client.send("do both").await;
    dock.invoked().await;
    server.end(Signal::KILL).await;

    let _server = rig.start().await;
    let dock = Dock::register(&rig).await.unwrap();
    assert_eq!(rig.ok(&["ask", "and?"]).await, "ok\n");
    let request = rig.model.last_request();
    assert_eq!(request.roles(), ["system", "user", "assistant", "tool", "tool", "user"]);
    assert_eq!(request.messages()[3]["content"], "Saved kiln.md.");
    assert_has(request.messages()[4]["content"].as_str().unwrap(), "Outcome unknown");
    assert_eq!(dock.pinned(), [""; 0]);
}

#[tokio::test]
async fn ask_says_so_when_the_service_dies_under_it() {
    let (rig, server, _) = Rig::running().await;
    rig.model.script([Reply::stream().hold()]);
    let kill = async {
        rig.model.request(0).await;
        server.end(Signal::KILL).await
    };
    assert_has(&tokio::join!(rig.fails(&["ask", "hello"]), kill).0, "service");
}

/// A fake service for this data folder. It releases its bus name while it answers a call.
struct VanishingService(String);

#[zbus::interface(name = "org.souveraine.Service1")]
impl VanishingService {
    #[zbus(property)]
    fn data_dir(&self) -> String {
        self.0.clone()
    }

    async fn list_events(
        &self,
        limit: u32,
        #[zbus(connection)] connection: &zbus::Connection,
    ) -> Vec<std::collections::HashMap<String, zbus::OwnedVariant>> {
        assert_eq!(limit, 5);
        connection.release_name(NAME).await.unwrap();
        Vec::new()
    }
}

#[tokio::test]
async fn following_ends_though_the_service_stops_just_as_it_begins() {
    let rig = Rig::new().await;
    rig.ok(&["agent", "list"]).await;
    let (service, folder) = (rig.connect().await, rig.path(".souveraine").display().to_string());
    service.object_server().at(ROOT, VanishingService(folder)).await.unwrap();
    service.request_name(NAME).await.unwrap();
    assert_has(&rig.fails(&["events", "-f", "-n", "5"]).await, "service went away");
}
