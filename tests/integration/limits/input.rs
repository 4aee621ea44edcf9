//! Limits on what the user types and configures.

use super::*;

#[tokio::test]
async fn what_is_typed() {
    let rig = Rig::new().await;
    for (command, limit, cause) in [
        (&["agent", "create"][..], 64, "1 to 64 characters"),
        (&["token", "create"], 40, "1 to 40 letters"),
        (&["memory", "forget", "--yes"], 500, "3 to 500 characters"),
        (&["todo", "add"], 300, "1 to 300 characters"),
        (&["remind", "in 1 hour"], 4 * KIB, "over 4 KiB"),
    ] {
        holds(limit, DONE, cause, async |n| run(&rig, &[command, &[&"q".repeat(n)]].concat()).await).await;
    }
    for (command, least, too_little, cause) in [
        (["memory", "forget", "--yes"], "zzz", "zz", "3 to 500 characters"),
        (["agent", "set", "--context-window"], "1024", "1023", "at least 1024"),
    ] {
        rig.ok(&[&command[..], &[least]].concat()).await;
        assert_has(&rig.fails(&[&command[..], &[too_little]].concat()).await, cause);
    }
}

#[tokio::test]
async fn settings() {
    let rig = Rig::in_project().await;
    let load = async |line: String| {
        rig.configure(&line);
        run(&rig, &["agent", "list"]).await
    };
    holds(365 * 86_400, DONE, "under a year", async |n| load(format!("stall_timeout = {n}")).await).await;
    holds(64 * KIB, DONE, "at most 64 KiB", async |n| {
        rig.write("project/souveraine.toml", padded("", n));
        load(String::new()).await
    })
    .await;
}

#[tokio::test]
async fn what_the_model_is_sent() {
    let mut rig = Rig::new().await;
    rig.variables.extend([("SHORT_KEY", "1a2b3c4".into()), ("LONG_KEY", "5d6e7f8g".into())]);
    rig.ok(&["ask", "1a2b3c4 5d6e7f8g"]).await;
    assert_has(&rig.model.last_request().text(), "1a2b3c4 [secret]");
    holds(256 * KIB, "xxx", CLIPPED, async |n| {
        rig.pipe(&x(n), &["ask", "--new", "hello"]).await;
        rig.model.last_request().text()
    })
    .await;
}

#[tokio::test]
async fn a_remotes_token() {
    let rig = Rig::new().await;
    holds(4 * KIB, "404", "over 4 KiB", async |n| {
        format!("{:?}", rig.pipe(&x(n), &["remote", "add", &n.to_string(), &rig.model.url]).await)
    })
    .await;
}

#[tokio::test]
async fn a_skill() {
    let rig = Rig::in_project().await;
    holds(256 * KIB, "xEND", "xEN\\n", async |n| {
        rig.write(".souveraine/skills/big/SKILL.md", format!("Big\n{}END", x(n - 7)));
        call(&rig, "skill", json!({"name": "big"})).await
    })
    .await;
}

#[tokio::test]
async fn the_history_of_chat() {
    let (rig, file) = (Rig::new().await, ".souveraine/state/chat-history");
    holds(1000, "\nline 1\n", "#V2\nline 2\n", async |n| {
        let earlier: Vec<_> = (1..n).map(|number| format!("line {number}\n")).collect();
        rig.write(file, format!("#V2\n{}", earlier.concat()));
        let mut chat = Terminal::run(&rig, &["chat"]);
        chat.prompts("›").await;
        chat.press("/quit\r");
        assert_eq!(chat.exit_code().await, Some(0));
        rig.read(file)
    })
    .await;
}
