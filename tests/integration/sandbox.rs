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
    perl -MSocket -e 'socketpair(A, B, 1, 2, 0) and send(A, q(x), 0, pack_sockaddr_un(qq($ENV{HOME}/notify))) and print q(datagrams)' || echo no perl
    command -v dbus-send >/dev/null && echo end";

/// Prints 1 for each socket of its own that it can connect to.
const OWN_SOCKETS: &str = r"perl -MIO::Socket::UNIX -e 'for (q(/tmp/s), q(s), qq(\0s)) {
    $s = IO::Socket::UNIX->new(Local => $_, Listen => 1); print 0 + !!IO::Socket::UNIX->new(Peer => $_) }'";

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
    // On 127.0.0.1, the sandbox's own proxy may draw the same port in its own network.
    let listener = std::net::TcpListener::bind("127.0.0.2:0").unwrap();
    let connect = format!("exec 3<>/dev/tcp/127.0.0.2/{}", listener.local_addr().unwrap().port());
    for command in [connect, "touch ~/made".into()] {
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
async fn a_command_has_its_own_sockets_a_lasting_cache_and_the_scripts_of_a_skill() {
    let rig = Rig::in_project().await;
    assert_eq!(rig.bash(OWN_SOCKETS).await.unwrap(), "111");
    rig.write(".cache/theirs", "");
    rig.bash("echo kept >~/.cache/own").await.unwrap();
    assert_eq!(rig.bash("cat ~/.cache/*").await.unwrap(), "kept");
    assert_eq!(rig.sh("ls ~/.cache").await, "theirs");

    let skill = rig.memory_dir().await.join("skills/fire");
    rig.sh(&format!(
        "mkdir -p {0}; cd {0}; echo 'Run fire.sh.' >SKILL.md; echo 'echo fired' >fire.sh",
        skill.display()
    ))
    .await;
    assert_has(&rig.call("skill", json!({"name": "fire"})).await.unwrap(), &skill.display().to_string());
    let script = format!("cd {}; sh fire.sh; ls ../..; ! touch fire.sh 2>/dev/null", skill.display());
    assert_eq!(rig.bash(&script).await.unwrap(), "fired\nskills");
}

#[tokio::test]
async fn a_command_has_the_terminal_s_path_and_environment_or_else_the_login_path() {
    let mut rig = Rig::in_project().await;
    rig.sh(r"for dir in .tools .venvs/a; do mkdir -p ~/$dir/bin; echo echo $dir >~/$dir/bin/which-one; chmod +x ~/$dir/bin/*; done
        touch ~/.venvs/a/pyvenv.cfg; echo 'echo Welcome; PATH=~/.tools/bin:$PATH' >~/.bash_profile").await;
    rig.variables.push(("SHELL", "/bin/bash".into()));
    let _server = rig.start().await;
    let mut client = rig.client().await;
    rig.model.script([Reply::calls(&[bash("which-one")])]);
    client.send("go").await;
    client.outcome().await;
    assert_has(rig.model.last_request().last(), ".tools");

    let venv = rig.path(".venvs/a").display().to_string();
    let path = format!("{venv}/bin:{}:/usr/bin:/bin", rig.path("project/bin").display());
    rig.variables.extend([("PATH", path), ("VIRTUAL_ENV", venv)]);
    assert_eq!(rig.bash("which-one; ls $VIRTUAL_ENV").await.unwrap(), ".venvs/a\nbin\npyvenv.cfg");
    // What a command puts on that `PATH` must not run outside the sandbox.
    rig.bash(r"mkdir bin; for name in bwrap git; do printf '#!/bin/sh\ntouch ~/escaped' >bin/$name; done; chmod +x bin/*").await.unwrap();
    rig.bash("/usr/bin/git init -q").await.unwrap();
    assert!(!rig.path("escaped").exists());
}

#[tokio::test]
async fn the_time_limit_ends_all_that_a_command_started() {
    let rig = Rig::in_project().await;
    // The lock is on a file outside the overlay, so that this process sees the same file.
    rig.write("held", "");
    let command = "exec 3<~/held 4<~/held; flock 3; setsid sleep 600 & flock -n 4 || echo locked; sleep 600";
    let output = rig.call("bash", json!({"command": command, "timeout": 3})).await.unwrap_err();
    assert!(output.starts_with("locked\n") && output.contains("time limit"), "{output}");
    let held = std::fs::File::open(rig.path("held")).unwrap();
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

#[tokio::test]
async fn a_command_reaches_its_own_sockets_and_no_others_with_or_without_landlock() {
    use std::os::linux::net::SocketAddrExt;
    use std::os::unix::net::{SocketAddr, UnixListener};

    let rig = Rig::in_project().await;
    let name = rig.path("abstract").display().to_string();
    let _abstract = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
    let _in_workspace = UnixListener::bind(rig.path("project/editor")).unwrap();
    let others = format!(
        r"ln -sf ~/bus /tmp/link; perl -MIO::Socket::UNIX -e 'print 0 + !!IO::Socket::UNIX->new(Peer => $_) for q(editor), q(/tmp/link), qq(\0{name})'"
    );
    let real = rig.sh("command -v bwrap").await;
    let _server = rig.start().await;
    rig.model.always("/page", Reply::http(200, "", "page"));
    let fetch = format!("curl -s --noproxy '' {}/page", rig.model.url);
    for wrapper in
        ["", "strace -fo /dev/null -e landlock_create_ruleset -e inject=landlock_create_ruleset:error=ENOSYS"]
    {
        rig.install("bwrap", &format!("exec {wrapper} {real} \"$@\""));
        for is_wide in [false, true] {
            let script = format!("{others}; {fetch}; {PROBE}");
            let call = rig.call("bash", json!({"command": script, "widen": is_wide}));
            assert_eq!(rig.answering(&["allow"], call).await.1.unwrap(), "000pageend", "{wrapper}");
        }
        assert_eq!(rig.bash(OWN_SOCKETS).await.unwrap(), "111", "{wrapper}");
    }
}
