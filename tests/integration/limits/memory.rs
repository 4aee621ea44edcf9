//! Memory, search and imports.

use std::fs::File;

use super::*;

#[tokio::test]
async fn memory() {
    let rig = Rig::new().await;
    let write =
        async |path: &str, text: &str| format!("{:?}", rig.pipe(text, &["memory", "write", path]).await);
    holds(240, DONE, "too long", async |n| write(&(x(n - 3) + ".md"), "Text").await).await;
    holds(237, DONE, "too long", async |n| write(&"y".repeat(n), "Text").await).await;
    holds(32, "Text", "[]", async |n| {
        let words: Vec<_> = (1..n).map(|number| format!("q{number}q")).collect();
        rig.json(&["search", &words.join(" "), "text"]).await.to_string()
    })
    .await;

    let head = "---\ndescription: d\n---\n";
    holds(MIB, DONE, "over the 1 MiB", async |n| {
        write("big", &format!("{head}{}\n", x(n - head.len() - 1))).await
    })
    .await;
    assert_has(&rig.pipe("x", &["memory", "append", "big"]).await.err, "over the 1 MiB");
}

/// These files are invalid, so that one within the size limit fails quickly with a different error.
#[tokio::test]
async fn imports() {
    let rig = Rig::new().await;
    let sparse = |name: &str, size: usize| {
        rig.write(name, b"\xff");
        File::options().write(true).open(rig.path(name)).unwrap().set_len(size as u64).unwrap();
    };
    holds(32 * MIB, "UTF-8", "over 32 MiB", async |n| {
        sparse("talk.jsonl", n);
        run(&rig, &["conversation", "import", "talk.jsonl"]).await
    })
    .await;
    sparse("agent.af", 256 * MIB + 1);
    assert_has(&rig.fails(&["agent", "import", "agent.af"]).await, "over 256 MiB");
    holds(64, "the block gone", "1 to 64 agents", async |n| {
        rig.write("agent.af", json!({"agents": vec![json!({"block_ids": ["gone"]}); n]}).to_string());
        run(&rig, &["agent", "import", "agent.af"]).await
    })
    .await;
    holds(1 << 30, "code: 1", "over 1 GiB", async |n| {
        let file = File::create(rig.path("agent.tar.gz")).unwrap();
        let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(file, flate2::Compression::fast()));
        let mut header = tar::Header::new_gnu();
        header.set_size(n as u64);
        archive.append_data(&mut header, "format", std::io::empty()).unwrap();
        archive.into_inner().unwrap().finish().unwrap();
        run(&rig, &["agent", "import", "agent.tar.gz"]).await
    })
    .await;
}

#[tokio::test]
async fn a_sync_that_is_overtaken() {
    let rig = Rig::new().await;
    let remote = rig.publish().await;
    // This hook advances the remote's branch by only one commit during each push. So a sync needs one attempt
    // per commit, and one more to find that both sides are equal.
    rig.install("update", "git update-ref $1 $(git rev-list --reverse $2..$3 | head -1)");
    rig.git(&["--git-dir", &remote, "config", "core.hooksPath", rig.path("bin").to_str().unwrap()]).await;
    holds(5, DONE, "code: 1", async |tries| {
        for number in 1..tries {
            rig.append("notes", &format!("{number} of {tries}")).await;
        }
        run(&rig, &["memory", "sync"]).await
    })
    .await;
}
