//! Surfaces made from TOML files. `tests/desktop` runs the bundled ones against their real programs.

use serde_json::json;

use crate::support::*;

fn manifest(rig: &Rig, name: &str, rest: &str) {
    rig.write(&format!(".souveraine/surfaces/{name}.toml"), format!("surface = \"{name}\"\n{rest}"));
}

fn method(name: &str, run: &str) -> String {
    format!(
        "[methods.{name}]\neffect = \"read\"\nparameters = [{{ name = \"x\", type = \"string\", default = \"\" }}]\nrun = {run}\n"
    )
}

#[tokio::test]
async fn an_argument_stays_one_word_and_is_never_an_option() {
    let rig = Rig::new().await;
    rig.install("words", "printf '<%s>' \"$@\"");
    manifest(
        &rig,
        "say",
        &(method("bare", r#"["words", "$x", "--as=${x}"]"#) + &method("safe", r#"["words", "--", "$x"]"#)),
    );
    let nasty = "a b; $(touch pwned) ${x} *\n'";
    assert_eq!(
        rig.surface("say.bare", json!({"x": nasty})).await["result"],
        format!("<{nasty}><--as={nasty}>")
    );
    assert_eq!(rig.surface("say.bare", json!({"x": "--force"})).await["code"], "invalid_argument");
    assert_eq!(rig.surface("say.safe", json!({"x": "--force"})).await["result"], "<--><--force>");
}

#[tokio::test]
async fn a_command_that_fails_hangs_or_floods_fails_one_call() {
    let rig = Rig::new().await;
    let methods = [
        method("fails", r#"["sh", "-c", "echo broken >&2; exit 3"]"#),
        method("hangs", r#"["sleep", "100"]"#) + "timeout = 1\n",
        method("floods", r#"["yes"]"#),
        method("garbles", r#"["echo", "<html>"]"#),
        method("absent", r#"["echo", "No lamp here"]"#),
        method("refuses", r#"["echo", '{"ok": false, "reason": "too hot", "code": "declined"}']"#),
    ];
    manifest(&rig, "lamp", &format!("output = \"json\"\nunavailable = [\"No lamp\"]\n{}", methods.concat()));
    for (name, verdict, reason) in [
        ("fails", "failed", "sh failed (exit status: 3) broken"),
        ("hangs", "failed", "did not answer in 1s"),
        ("floods", "failed", "over 1 MiB"),
        ("garbles", "failed", "no JSON, but: <html>"),
        ("absent", "unavailable", "No lamp here"),
        ("refuses", "refused_by_state", "too hot"),
    ] {
        let outcome = rig.surface(&format!("lamp.{name}"), json!({})).await;
        assert_eq!(outcome.get("code").unwrap_or(&outcome["status"]), verdict);
        assert_has(outcome["reason"].as_str().unwrap(), reason);
    }
}

#[tokio::test]
async fn a_bad_file_is_refused_with_the_place_and_the_cause() {
    let rig = Rig::new().await;
    for (rest, fault) in [
        (
            "[methods.m]\neffect = \"harmless\"".into(),
            "bad.toml:3: methods.m.effect: unknown variant `harmless`",
        ),
        ("[methods.m".into(), "bad.toml:2: "),
        ("[methods.m]\neffect = \"read\"".into(), "bad.toml: methods.m: run is missing"),
        (method("m", r#"["echo", "$y"]"#), "methods.m: run: $y is not a parameter"),
        (
            method("m", r#"["bash", "-euo", "pipefail", "-c", "echo ${x}"]"#),
            "would be run as a shell's script",
        ),
        (method("m", r#"["echo", "--name=$x"]"#), "write ${x} for $x"),
        (method("m", r#"["$x"]"#), "the program cannot come from an argument"),
        (method("m", r#"["env", "/bin/sh", "-ec", "echo ${x}"]"#), "would be run as a shell's script"),
        (method("m", r#"["true"]"#) + "expect = { equals = 1 }", "need a [[state]]"),
        (method("m", r#"["true"]"#) + "[[state]]\nrun = [\"true\"]\npattern = \"(\"", "state: pattern: "),
        (method("m", r#"["no-such-program"]"#), "no-such-program is not installed"),
    ] {
        manifest(&rig, "bad", &rest);
        let run = rig.run(&["surface", "list"]).await;
        assert!(run.code == 0 && !run.out.contains("bad.m"), "{run:?}");
        assert_has(&run.err, fault);
        assert_has(rig.surface("bad.m", json!({})).await["reason"].as_str().unwrap(), fault);
    }
    manifest(&rig, "bash", &method("m", r#"["true"]"#));
    assert_has(&rig.ok(&["status"]).await, "the name bash is taken");
}

#[tokio::test]
async fn a_bundled_surface_needs_its_program_and_gives_way_to_a_file_and_a_registration() {
    let mut rig = Rig::new().await;
    // The machine's own programs must not be found.
    let _server = {
        rig.variables.push(("PATH", rig.path("bin").display().to_string()));
        rig.start().await
    };
    let methods = async || rig.ok(&["surface", "list"]).await;
    assert!(!methods().await.contains("dock."));
    rig.install("qs", "echo 'No running instances for it'; exit 255");
    assert_has(&methods().await, "dock.rename_stack(stack, name)");
    assert_eq!(rig.surface("dock.pin", json!({"app": "foot"})).await["code"], "unavailable");
    rig.ok(&["shell", "--install"]).await;
    assert!(!methods().await.contains("dock."), "our own shell has none of the stock shell's targets");

    std::fs::remove_dir_all(rig.path(".config")).unwrap();
    for rest in ["[methods.pin", &method("mine", r#"["qs"]"#)] {
        manifest(&rig, "Dock", rest);
        assert!(!methods().await.contains("dock.pin"), "case does not count");
    }
    std::fs::remove_file(rig.path(".souveraine/surfaces/Dock.toml")).unwrap();
    manifest(&rig, "dock", "[methods.pin");
    assert!(!methods().await.contains("dock."), "a broken file may have been meant to be stricter");
    manifest(&rig, "dock", &method("mine", r#"["qs"]"#));
    assert_has(&methods().await, "dock.mine");
    let _dock = Dock::register(&rig).await.unwrap();
    assert!(methods().await.contains("dock.count") && !methods().await.contains("dock.mine"));
}

/// Installs the manual's example manifest, and a program for it that runs `after_set` after setting the
/// level.
fn lamp(rig: &Rig, level: &str, after_set: &str) {
    let script = format!(
        r#"case $1 in set) echo "$2" >~/level; {after_set} ;; *) test ! -e ~/mute && echo "level: $(cat ~/level)" ;; esac"#
    );
    rig.install("lampctl", &script);
    rig.write("level", level);
    let example = include_str!("../../docs/surfaces.md")
        .split("```toml\n")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    rig.write(
        ".souveraine/surfaces/lamp.toml",
        format!("\u{feff}{}timeout = 2", example.replace('\n', "\r\n")),
    );
}

#[tokio::test]
async fn the_file_in_the_manual_works_and_undo_may_leave_the_range() {
    let rig = Rig::new().await;
    lamp(&rig, "0120%", "true");
    assert_eq!(rig.surface("lamp.dim", json!({"level": 40})).await, json!({"status": "done"}));
    rig.ok(&["undo"]).await;
    assert_eq!(rig.read("level"), "120%\n");
}

#[tokio::test]
async fn a_call_that_changed_something_and_then_failed_can_be_undone() {
    let rig = Rig::new().await;
    lamp(&rig, "10%", "test $2 = 10%");
    assert_eq!(rig.surface("lamp.dim", json!({"level": 40})).await["status"], "failed");
    rig.ok(&["undo"]).await;
    assert_eq!(rig.read("level"), "10%\n");
}

#[tokio::test]
async fn undo_does_not_overwrite_a_state_that_could_not_be_read() {
    let rig = Rig::new().await;
    lamp(&rig, "10%", "touch ~/mute");
    assert_eq!(rig.surface("lamp.dim", json!({"level": 40})).await["status"], "unconfirmed");
    std::fs::remove_file(rig.path("mute")).unwrap();
    rig.write("level", "88%");
    assert_has(&rig.run(&["undo"]).await.out, "has moved on");
    assert_eq!(rig.read("level"), "88%");
}

#[tokio::test]
async fn a_secret_reaches_neither_the_trail_nor_an_undo() {
    let mut rig = Rig::new().await;
    rig.variables.push(("MY_TOKEN", "abcdefgh12345".into()));
    let state = "[[state]]\nrun = [\"echo\", '{\"url\": \"a?k=abcdefgh12345\"}']\n";
    let rest = "expect = { at = \"/url\", equals = \"$x\", within = 0 }\nundo = { method = \"m\", arguments = { x = \"$before/url\" } }";
    let feed = format!("{state}{}{rest}", method("m", r#"["true"]"#).replace("read", "reversible"));
    manifest(&rig, "feed", &feed);
    assert_eq!(rig.surface("feed.m", json!({"x": "b"})).await["status"], "unconfirmed");
    assert_has(&rig.fails(&["undo"]).await, "nothing to undo");
    let trail = rig.read(".souveraine/state/trail.jsonl");
    assert!(!trail.contains("abcdefgh"), "{trail}");
}

#[tokio::test]
async fn a_private_argument_stays_out_of_the_trail_also_when_it_is_refused() {
    let rig = Rig::new().await;
    let safe = format!("private_state = true\n{}", method("m", r#"["true"]"#).replace("read", "reversible"));
    let blabs = method("blabs", r#"["sh", "-c", 'echo "$1" >&2; exit 1', "sh", "$x"]"#);
    manifest(&rig, "safe", &format!("{safe}{}", blabs.replace("read", "reversible")));
    for (name, arguments, status) in [
        ("safe.m", json!({"x": "hunter2"}), "unconfirmed"),
        ("safe.m", json!({"y": "hunter2"}), "refused"),
        ("safe.m", json!({"x": ["hunter2"]}), "refused"),
        ("safe.blabs", json!({"x": "hunter2"}), "failed"),
        ("safe.blabs", json!({"x": "--hunter2"}), "refused"),
        ("safe.n", json!({"x": "hunter2"}), "refused"),
        ("gone.m", json!({"x": "hunter2"}), "refused"),
    ] {
        assert_eq!(rig.surface(name, arguments).await["status"], status);
    }
    let trail = rig.read(".souveraine/state/trail.jsonl");
    assert!(trail.contains("safe.n") && !trail.contains("hunter2"), "{trail}");

    manifest(&rig, "safe", &format!("{safe}undo = {{ method = \"m\" }}"));
    assert_has(&rig.run(&["surface", "list"]).await.err, "undo: with private_state there can be none");
}
