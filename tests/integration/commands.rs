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
        ("fails", "failed", "exit status: 3: broken"),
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
        (method("m", r#"["$x"]"#), "the program cannot come from an argument"),
        (method("m", r#"["env", "/bin/sh", "-ec", "echo ${x}"]"#), "would be run as a shell's script"),
        (method("m", r#"["true"]"#) + "expect = { equals = 1 }", "expect needs a [[state]]"),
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

    manifest(&rig, "dock", &method("mine", r#"["qs"]"#));
    assert_has(&methods().await, "dock.mine");
    let _dock = Dock::register(&rig).await.unwrap();
    assert!(methods().await.contains("dock.count") && !methods().await.contains("dock.mine"));
}

#[tokio::test]
async fn the_file_in_the_manual_works() {
    let rig = Rig::new().await;
    rig.install(
        "lampctl",
        r#"case $1 in set) echo "$2" >~/level ;; status) echo "level: $(cat ~/level)" ;; esac"#,
    );
    rig.write("level", "10%");
    let example = include_str!("../../docs/surfaces.md")
        .split("```toml\n")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    rig.write(".souveraine/surfaces/lamp.toml", format!("\u{feff}{}", example.replace('\n', "\r\n")));
    assert_eq!(rig.surface("lamp.dim", json!({"level": 40})).await, json!({"status": "done"}));
    rig.ok(&["undo"]).await;
    assert_eq!(rig.read("level"), "10%\n");
}
