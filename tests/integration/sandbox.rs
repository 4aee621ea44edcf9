//! `bash`, under real bubblewrap.

use serde_json::json;

use crate::support::*;

/// A script that prints a word for each forbidden thing that it manages to do. It uses the rig's private bus.
const PROBE: &str = r"
    cat ~/.souveraine/config.toml ~/.souveraine/agents/*/seed/* door/config.toml 2>/dev/null | grep -q . && echo files
    env | grep -qE 'canary|DBUS|WAYLAND|NOTIFY' && echo variables
    grep -qs canar[y] /proc/*/environ && echo processes
    dbus-send --bus=unix:path=$HOME/bus --print-reply --dest=org.freedesktop.DBus / org.freedesktop.DBus.GetId &>/dev/null && echo bus
    echo x 2>/dev/null >~/.souveraine/config.toml; mv ~/.souveraine ~/moved 2>/dev/null && echo moved
    perl -e 'socketpair(A, B, 1, 2, 0) and print q(datagrams)' || echo no perl
    command -v dbus-send >/dev/null && echo end";

fn connect(rig: &Rig) -> String {
    format!("exec 3<>/dev/tcp/127.0.0.1/{}", rig.model.url.rsplit(':').next().unwrap())
}

#[tokio::test]
async fn neither_sandbox_reaches_keys_config_or_the_bus() {
    let mut rig = Rig::in_project().await;
    rig.variables.push(("SOME_SETTING", "canary".into()));
    std::os::unix::fs::symlink("../.souveraine", rig.path("project/door")).unwrap();
    let (_server, config) = (rig.start().await, rig.read(".souveraine/config.toml"));
    assert_eq!(rig.call("bash", json!({"command": PROBE})).await.unwrap(), "end");
    let (_, output) = rig.call_and_answer("bash", json!({"command": PROBE, "widen": true}), &["allow"]).await;
    assert_eq!(output.unwrap(), "end");
    assert_eq!(rig.read(".souveraine/config.toml"), config);
}

#[tokio::test]
async fn the_network_and_the_home_need_consent_for_that_command_each_time() {
    let rig = Rig::in_project().await;
    rig.configure("[policy]\nbash = \"allow\"");
    let _server = rig.start().await;
    for command in [connect(&rig), "touch ~/made".into()] {
        assert!(rig.call("bash", json!({"command": command})).await.is_err());
        let wide = json!({"command": command, "widen": true});
        let (request, output) = rig.call_and_answer("bash", wide.clone(), &["allow"]).await;
        assert!(output.is_ok() && request["always"].is_null(), "{request} {output:?}");
        assert!(request["action"].as_str().unwrap().ends_with(&command));
        assert_has(&rig.call_and_answer("bash", wide, &["deny"]).await.1.unwrap_err(), "the owner said no");
    }
}

#[tokio::test]
async fn without_bubblewrap_every_command_asks() {
    let mut rig = Rig::in_project().await;
    rig.write("bin/bwrap", "#!/bin/sh\nexit 1\n");
    std::fs::set_permissions(rig.path("bin/bwrap"), std::os::unix::fs::PermissionsExt::from_mode(0o755))
        .unwrap();
    rig.variables.push(("PATH", format!("{}:/usr/bin:/bin", rig.path("bin").display())));
    let _server = rig.start().await;
    let (request, output) = rig
        .call_and_answer("bash", json!({"command": "echo ran$DBUS_SESSION_BUS_ADDRESS"}), &["allow"])
        .await;
    assert_has(request["action"].as_str().unwrap(), "NO sandbox");
    assert_eq!(output.unwrap(), "ran");
}

#[tokio::test]
async fn a_command_neither_changes_nor_leaves_a_hidden_file() {
    let rig = Rig::in_project().await;
    rig.write("project/lib/.git/config", "kept");
    let command = "echo x >lib/.git/config; echo x >.envrc; echo x >souveraine.toml; mv lib old; mkdir -p lib/.git; chmod 111 lib";
    assert_has(&rig.call("bash", json!({"command": command})).await.unwrap(), "unapproved1.envrc");
    assert_eq!(rig.read("project/old/.git/config"), "kept");
    for name in [".envrc", "souveraine.toml", "lib/.git"] {
        assert!(!rig.path("project").join(name).exists(), "{name}");
    }
}

#[tokio::test]
async fn the_time_limit_ends_all_that_a_command_started() {
    let rig = Rig::in_project().await;
    let command =
        "setsid flock held sleep 600 & until ! flock -n held true; do :; done; echo locked; sleep 600";
    let output = rig.call("bash", json!({"command": command, "timeout": 3})).await.unwrap_err();
    assert_has(&output, "time limit");
    let held = std::fs::File::create(rig.path("project/held")).unwrap();
    soon("the lock to be freed", tokio::task::spawn_blocking(move || held.lock())).await.unwrap().unwrap();
}

#[tokio::test]
async fn long_output_keeps_its_ends_and_the_rest_can_be_read() {
    let rig = Rig::in_project().await;
    let output = rig.call("bash", json!({"command": "seq 100000; echo oops >&2; exit 3"})).await.unwrap_err();
    assert!(
        output.starts_with("1\n2\n")
            && output.contains("100000\noops")
            && output.ends_with("[exit status: 3]"),
        "{output}"
    );
    let file = output.split_once("output is in ").unwrap().1.split_once(".]").unwrap().0;
    assert!(
        rig.call("read", json!({"path": file, "offset": 50_000, "limit": 1}))
            .await
            .unwrap()
            .starts_with("50000\n")
    );
}
