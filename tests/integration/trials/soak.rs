//! Runs one service through many turns. Its memory, threads and descriptors must not grow.

use super::operations::{self, AckLog, Operation};
use super::setting;
use crate::support::*;

const MAX_OPEN_PACKS: usize = 64;

#[derive(Debug, Clone, Copy)]
struct ResourceUsage {
    heap_kib: usize,
    threads: usize,
    descriptors: usize,
    /// These are counted apart. A sync adds one, and libgit2 keeps the last `MAX_OPEN_PACKS` open.
    open_packs: usize,
}

impl ResourceUsage {
    /// Measures after tokio's blocking threads have exited, 10 s after their last task. It polls, because no
    /// event signals that.
    async fn at_rest(pid: u32) -> Self {
        let is_worker = |thread: std::io::Result<std::fs::DirEntry>| {
            std::fs::read_to_string(thread.unwrap().path().join("comm"))
                .is_ok_and(|it| it.starts_with("tokio"))
        };
        let rest = async {
            while std::fs::read_dir(format!("/proc/{pid}/task")).unwrap().any(is_worker) {
                tokio::time::sleep(std::time::Duration::from_millis(100)).await;
            }
        };
        soon("the service to rest", rest).await;
        let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
        let field = |name: &str| {
            let line = status.lines().find_map(|line| line.strip_prefix(name)).unwrap();
            line.split_whitespace().next().unwrap().parse().unwrap()
        };
        let is_pack = |fd: &std::fs::DirEntry| {
            fd.path().read_link().is_ok_and(|file| file.to_string_lossy().contains("/objects/pack/"))
        };
        let (packs, others): (Vec<_>, Vec<_>) =
            std::fs::read_dir(format!("/proc/{pid}/fd")).unwrap().flatten().partition(is_pack);
        let (descriptors, open_packs) = (others.len(), packs.len());
        Self { heap_kib: field("RssAnon:"), threads: field("Threads:"), descriptors, open_packs }
    }
}

#[tokio::test]
async fn memory_threads_and_descriptors_stay_flat() {
    let (rig, turns) = (Rig::new().await, setting("TURNS", 100));
    rig.configure("context_window = 8192\n[consciousness]\ndaily_tokens = 1_000_000_000");
    rig.model.play(|request| {
        let said = request.last().rsplit("say ").next().unwrap();
        let note = serde_json::json!({"command": "write", "path": "notes", "content": said});
        match request.roles().last() {
            Some(&"user") if request.last().ends_with('0') => Reply::calls(&[("memory", note)]),
            _ => Reply::text("Some words, as a model would say them."),
        }
    });
    let (server, api) = (rig.start().await, rig.api("all").await);
    let mut stretches = Vec::new();
    for stretch in (0..turns).collect::<Vec<_>>().chunks((turns as usize / 2).min(1000)) {
        for turn in stretch {
            let (mut client, text) = (rig.client().await, format!("say {turn}"));
            match turn % 50 {
                1 => drop(rig.ok(&["ask", "--new", &text]).await),
                2 => drop(rig.ok(&["search", "words"]).await),
                3 => AckLog::default().attempt(&mut client, operations::WRITES[1]).await.unwrap(),
                _ => {}
            }
            if turn % 5 == 4 {
                api.ok("POST @/messages", serde_json::json!({"input": text})).await;
            } else if turn % 50 != 1 {
                let own = client.send(&text).await;
                while client.signal::<(String, String, String)>("Finished").await.0 != own {}
            }
            client.connection.close().await.unwrap();
            rig.model.forget_requests();
        }
        let held = stretches.push_mut(ResourceUsage::at_rest(server.pid()).await);
        println!("after turn {}: {held:?}", stretch[stretch.len() - 1] + 1);
    }
    assert_flat(&stretches);
}

#[tokio::test]
async fn they_stay_flat_with_commands_pictures_vectors_and_encrypted_sync() {
    let (rig, rounds) = (Rig::new().await, setting("TURNS", 100) / 25);
    rig.configure(&format!("context_window = 8192\n{}", operations::WITH_EMBEDDINGS));
    operations::script_model(&rig.model);
    let phone = rig.admit(&rig.publish_all().await).await;
    let (server, mut acks, mut stretches) = (rig.start().await, AckLog::with_workspace(&rig), Vec::new());
    for round in 1..=rounds {
        let mut client = rig.client().await;
        for operation in [Operation::Command, Operation::Undo, Operation::Picture, Operation::Embed] {
            acks.attempt(&mut client, operation).await.unwrap();
        }
        client.connection.close().await.unwrap();
        rig.model.forget_requests();
        phone.append("journal/phone", &format!("Round {round}")).await;
        phone.sync_all().await;
        rig.sync_all().await;
        if round % (rounds / 2).min(50) == 0 {
            println!(
                "after round {round}: {:?}",
                stretches.push_mut(ResourceUsage::at_rest(server.pid()).await)
            );
        }
    }
    assert_flat(&stretches);
}

fn assert_flat(stretches: &[ResourceUsage]) {
    let (warm, last) = (stretches[0], stretches[stretches.len() - 1]);
    assert!(last.heap_kib <= warm.heap_kib + 2048, "{stretches:#?}");
    assert!(last.threads <= warm.threads && last.descriptors <= warm.descriptors + 1, "{stretches:#?}");
    assert!(last.open_packs <= MAX_OPEN_PACKS, "{stretches:#?}");
}
