use std::future::ready;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio::io::Interest;

use super::*;

fn with_many_loose_objects() -> (Fixture, MemFs) {
    let mut memory = Fixture::new();
    for number in 0..1500 {
        fs::write(memory.file(&format!("{number}.md")), number.to_string()).unwrap();
    }
    memory.git("add .");
    memory.git("-c user.name=Owner -c user.email=owner@example.org commit --quiet --message Notes");
    memory.reopen();
    let tended = Fixture::memfs(memory.home.path(), &memory.signer);
    (memory, tended)
}

#[tokio::test]
async fn memory_is_packed_only_once_the_machine_is_idle() {
    let (mut memory, tended) = with_many_loose_objects();
    let asked = AtomicUsize::new(0);
    let is_idle = || {
        assert!(memory.git("count-objects -v").contains("packs: 0"));
        asked.fetch_add(1, Ordering::Relaxed) == 2
    };
    tended.pack_when_idle(Duration::ZERO, || ready(is_idle())).await;
    assert_eq!(memory.git("count-objects"), "0 objects, 0 kilobytes");
    memory.write("after", "still works");
    tended.catch_up().await;
    memory.assert_sound();
}

#[tokio::test]
async fn packing_that_is_stopped_leaves_no_process_behind() {
    let (memory, tended) = with_many_loose_objects();
    // Only `git pack-objects`, which `git repack` starts, reads this file.
    let attributes = memory.file(".git/info/attributes");
    rustix::fs::mkfifoat(rustix::fs::CWD, &attributes, rustix::fs::Mode::RWXU).unwrap();
    let (opened, pipe) = tokio::sync::oneshot::channel();
    std::thread::spawn(|| opened.send(fs::File::create(attributes).unwrap()));
    let pipe = tokio::select! {
        () = tended.pack_when_idle(Duration::ZERO, || ready(true)) => panic!("git has not read the attributes"),
        pipe = pipe => tokio::net::unix::pipe::Sender::from_file(pipe.unwrap()).unwrap(),
    };
    let has_no_reader = pipe.ready(Interest::ERROR);
    tokio::time::timeout(Duration::from_mins(1), has_no_reader).await.unwrap().unwrap();
}
