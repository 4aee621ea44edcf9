//! Runs one service through many turns. Its memory, threads and descriptors must not grow.

use super::operations::{self, AckLog};
use super::setting;
use crate::support::*;

#[derive(Debug, Clone, Copy)]
struct ResourceUsage {
    heap_kib: usize,
    threads: usize,
    descriptors: usize,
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
        let descriptors = std::fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count();
        Self { heap_kib: field("RssAnon:"), threads: field("Threads:"), descriptors }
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
    let (warm, last) = (stretches[0], stretches[stretches.len() - 1]);
    assert!(last.heap_kib <= warm.heap_kib + 2048, "{stretches:#?}");
    assert!(last.threads <= warm.threads && last.descriptors <= warm.descriptors + 1, "{stretches:#?}");
}
