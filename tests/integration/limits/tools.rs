//! Tools.

use std::fs;
use std::os::unix::fs::symlink;

use super::*;

#[tokio::test]
async fn file_tools() {
    let rig = Rig::in_project().await;
    let edit = json!({"path": "f", "old": "a", "content": "b"});
    for (tool, arguments, start, limit, within, beyond) in [
        ("edit", edit, &b""[..], 16 * MIB, "not in the file", "over 16 MiB"),
        ("read", json!({"path": "f"}), b"\xff\xfe", 8 * MIB, "Ok(", "over 8 MiB"),
        ("grep", json!({"path": "f", "pattern": "x"}), b"", 240, "f:1: x", "…"),
    ] {
        holds(limit, within, beyond, async |n| {
            rig.write("project/f", [start, x(n - start.len()).as_bytes()].concat());
            call(&rig, tool, arguments.clone()).await
        })
        .await;
    }

    rig.write("project/link0", "The end");
    for number in 1..=41 {
        symlink(format!("link{}", number - 1), rig.path(&format!("project/link{number}"))).unwrap();
    }
    holds(40, "The end", "Err(", async |n| call(&rig, "read", json!({"path": format!("link{n}")})).await)
        .await;
}

#[tokio::test]
async fn bash() {
    let rig = Rig::in_project().await;
    for number in 0..20 {
        rig.write(&format!(".souveraine/state/outputs/output-{number:08}"), "");
    }
    holds(4 * MIB, "y\ny", CLIPPED, async |n| {
        rig.call("bash", json!({"command": format!("yes | head -c {n}")})).await.unwrap();
        let kept = rig.path(".souveraine/state/outputs").read_dir().unwrap();
        let kept: Vec<_> = kept.map(|entry| entry.unwrap().path()).collect();
        assert_eq!(kept.len(), 20);
        fs::read_to_string(kept.iter().max().unwrap()).unwrap()
    })
    .await;
    holds(200, "Ok(", "over 200 deep", async |n| {
        call(&rig, "bash", json!({"command": format!("mkdir -p {}", "d/".repeat(n))})).await
    })
    .await;
    holds(16, "Ok(", "up to 16", async |n| {
        call(&rig, "bash", json!({"command": "true", "hosts": vec!["kiln.invalid"; n]})).await
    })
    .await;
}

#[tokio::test]
async fn outputs_from_a_clock_that_was_ahead_are_the_first_to_go() {
    let rig = Rig::in_project().await;
    (0..20).for_each(|number| rig.write(&format!(".souveraine/state/outputs/output-f{number:02}"), ""));
    let long = |count| ("bash", json!({"command": format!("seq {count}")}));
    for output in rig.call_all(&[long(20_000), long(30_000)]).await {
        let file = output.as_ref().unwrap().rsplit_once(" is in ").unwrap().1.trim_end_matches(".]");
        assert!(fs::exists(file).unwrap(), "{file}");
    }
}
