//! `memory forget` and `conversation delete` on several devices.

use super::{Remote, pair, sync_all};
use crate::support::{Reply, Rig, assert_has, assert_lacks, files_below};

const PHRASE: &str = "Doctor Voss";

impl Rig {
    fn holds(&self, text: &str) -> bool {
        files_below(&self.path(".souveraine"))
            .values()
            .any(|file| String::from_utf8_lossy(file).contains(text))
    }
}

/// Returns a device with all that the remote holds.
async fn recovered(remote: &Remote) -> Rig {
    let rig = Rig::new().await;
    let run = rig.pipe(&remote.recovery_key, &["agent", "clone", "--recover", &remote.url]).await;
    assert_eq!(run.code, 0, "{run:?}");
    rig
}

#[tokio::test]
async fn a_phrase_leaves_every_device_and_the_remote_even_where_only_another_had_it() {
    let (laptop, phone, remote) = pair().await;
    let tablet = laptop.admit(&remote).await;
    laptop.append("private/health", "Doctor Voss is kind").await;
    laptop.say("I saw Doctor Voss").await;
    laptop.ok(&["remind", "in 3 hours", "Doctor Voss at five"]).await;
    sync_all(&[&laptop, &phone, &tablet]).await;
    let old_tip = laptop.on_remote(&remote.url, &["rev-parse", "encrypted"]).await;
    tablet.append("reference/bills", "Doctor Voss wants 40").await;
    tablet.say("Pay Doctor Voss").await;
    tablet.ok(&["remind", "in 4 hours", "Pay Doctor Voss"]).await;
    tablet.sync_all().await;
    phone.append("journal/day", "Met doctor voss at noon").await;
    phone.say("Who is Doctor Voss?").await;

    assert_has(&laptop.ok(&["memory", "forget", PHRASE, "--yes"]).await, "until they next sync");
    laptop.assert_forgotten().await;
    laptop.sync_all().await;
    assert_eq!(phone.sync_all().await["forgot"], true);
    sync_all(&[&tablet, &laptop, &phone]).await;

    let newcomer = recovered(&remote).await;
    for device in [&laptop, &phone, &tablet, &newcomer] {
        device.assert_forgotten().await;
        assert_eq!(device.said().await, ["I saw [forgotten]", "Pay [forgotten]", "Who is [forgotten]?"]);
        assert_eq!(
            device.schedules().await.into_keys().collect::<Vec<_>>(),
            ["Pay [forgotten]", "[forgotten] at five"]
        );
        assert_eq!(device.memory().await, laptop.memory().await);
    }
    let memory = laptop.memory().await;
    assert_has(&memory["journal/day.md"], "Met [forgotten] at noon");
    assert_has(&memory["reference/bills.md"], "[forgotten] wants 40");
    assert!(memory.keys().all(|path| !path.contains("conflicts/")), "{memory:?}");
    assert_lacks(&laptop.on_remote(&remote.url, &["rev-list", "--all"]).await, &old_tip);
    assert_eq!(
        laptop.on_remote(&remote.url, &["branch", "--format=%(refname:short)"]).await,
        "encrypted\nmain"
    );
}

#[tokio::test]
async fn a_phrase_leaves_the_state_that_a_killed_sync_was_saving() {
    let (laptop, phone, _remote) = pair().await;
    sync_all(&[&laptop, &phone]).await;
    laptop.ok(&["remind", "in 3 hours", "Doctor Voss at five"]).await;
    for device in [&laptop, &phone] {
        let state = device.memory_dir().await.with_file_name("sync/state.json");
        device.kill_before_replacing(&state, &["memory", "sync"]).await;
    }
    laptop.ok(&["memory", "forget", PHRASE, "--yes"]).await;
    laptop.assert_forgotten().await;
    sync_all(&[&laptop, &phone]).await;
    phone.assert_forgotten().await;
}

#[tokio::test]
async fn a_phrase_that_only_another_device_holds_is_not_reported_as_absent() {
    let (laptop, phone, _remote) = pair().await;
    phone.say("I saw Doctor Voss").await;
    let preview = laptop.run(&["memory", "forget", PHRASE]).await;
    assert_has(&preview.out, "your other devices and the remote may hold it");
    assert_has(&preview.err, "add --yes");
    laptop.ok(&["memory", "forget", PHRASE, "--yes"]).await;
    sync_all(&[&laptop, &phone]).await;
    phone.assert_forgotten().await;
}

#[tokio::test]
async fn a_deleted_conversation_takes_along_the_batch_that_a_killed_sync_was_sending() {
    let (laptop, _phone, _remote) = pair().await;
    laptop.say("The locksmith Quennell keeps the spare kiln key").await;
    let conversation = laptop.conversations().await.into_keys().next().unwrap();
    let pushed = laptop.memory_dir().await.with_file_name("sync/pushed.json");
    laptop.kill_before_replacing(&pushed, &["memory", "sync"]).await;
    let scratch = laptop.path(".souveraine/state/sync-scratch");
    assert!(scratch.exists());
    laptop.ok(&["conversation", "delete", &conversation, "--yes"]).await;
    assert!(!scratch.exists());
}

#[tokio::test]
async fn two_devices_forget_whole_files_and_lines_apart_and_may_say_the_phrase_again() {
    let (laptop, phone, _remote) = pair().await;
    laptop.append("reference/clinic", "Doctor Voss\nRoom 4").await;
    laptop.append("reference/people", "Ingrid owes me\nThe baker is kind").await;
    sync_all(&[&laptop, &phone]).await;
    laptop.ok(&["memory", "forget", PHRASE, "--files", "--yes"]).await;
    phone.ok(&["memory", "forget", "Ingrid", "--lines", "--yes"]).await;
    sync_all(&[&laptop, &phone]).await;
    for device in [&laptop, &phone] {
        device.assert_forgotten().await;
        let history = device.git(&["log", "--all", "--patch"]).await;
        assert!(
            !history.contains("Room 4") && !history.contains("owes me") && history.contains("baker"),
            "{history}"
        );
    }

    phone.say("Ingrid is back").await;
    sync_all(&[&phone, &laptop]).await;
    assert_eq!(laptop.said().await, ["Ingrid is back"]);
}

#[tokio::test]
async fn an_agent_that_was_in_the_trash_meanwhile_does_not_get_the_phrase_back() {
    let (laptop, phone, _remote) = pair().await;
    laptop.append("reference/people", "Doctor Voss is kind").await;
    sync_all(&[&laptop, &phone]).await;
    laptop.ok(&["agent", "create", "Other"]).await;
    laptop.ok(&["agent", "delete", "Souveraine", "--yes"]).await;
    laptop.ok(&["memory", "forget", PHRASE, "--yes"]).await;
    laptop.ok(&["agent", "restore", "Souveraine"]).await;
    laptop.ok(&["agent", "default", "Souveraine"]).await;
    sync_all(&[&laptop, &phone]).await;
    laptop.assert_forgotten().await;
    phone.assert_forgotten().await;
}

#[tokio::test]
async fn a_deleted_conversation_goes_everywhere_with_what_others_recalled_of_it() {
    let (laptop, phone, remote) = pair().await;
    laptop.say("The locksmith Quennell keeps the spare kiln key").await;
    let conversation = laptop.conversations().await.into_keys().next().unwrap();
    sync_all(&[&laptop, &phone]).await;
    phone.say("More of the locksmith Quennell").await;
    phone.model.script([Reply::text("Somebody.")]);
    phone.ok(&["ask", "--new", "Which locksmith keeps the spare kiln key?"]).await;
    assert_has(&phone.model.last_request().text(), "Quennell");
    phone.sync_all().await;

    laptop.ok(&["conversation", "delete", &conversation, "--yes"]).await;
    sync_all(&[&laptop, &phone]).await;
    for device in [&laptop, &phone, &recovered(&remote).await] {
        assert!(!device.holds("Quennell"));
        assert_eq!(device.conversations().await.len(), 1);
    }
}

#[tokio::test]
async fn forget_does_not_wait_for_a_silent_remote() {
    let (rig, _server, _) = Rig::running().await;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("git://{}/agent", listener.local_addr().unwrap());
    let forget = async {
        let connection = listener.accept().await.unwrap();
        rig.ok(&["memory", "forget", PHRASE, "--yes"]).await;
        connection
    };
    let sync = ["memory", "sync", "--all", &url];
    assert_has(&tokio::join!(rig.fails(&sync), forget).0, "the sync was stopped");
}

#[tokio::test]
async fn a_phrase_that_comes_through_two_agents_is_erased_once() {
    let (laptop, phone, _remote) = pair().await;
    let url = laptop.bare_repository("second.git").await;
    laptop.ok(&["agent", "create", "Second"]).await;
    laptop.ok(&["--agent", "Second", "memory", "sync", "--all", &url]).await;
    let key = phone.json(&["agent", "clone", &url]).await["public_key"].clone();
    laptop.ok(&["--agent", "Second", "memory", "sync", "--accept", key.as_str().unwrap()]).await;
    phone.ok(&["agent", "clone", &url]).await;
    assert_eq!(phone.json(&["agent", "list"]).await.as_array().unwrap().len(), 2);

    laptop.ok(&["memory", "forget", "Ingrid", "--yes"]).await;
    laptop.say("Ingrid is back").await;
    for device in [&laptop, &phone] {
        device.sync_all().await;
        device.ok(&["--agent", "Second", "memory", "sync"]).await;
    }
    assert_eq!(phone.said().await, ["Ingrid is back"]);
}

#[tokio::test]
async fn a_sync_finishes_a_forget_that_was_interrupted_before_it_passes_it_on() {
    let (laptop, phone, _remote) = pair().await;
    laptop.append("reference/people", "Doctor Voss is kind").await;
    laptop.say("I saw Doctor Voss").await;
    sync_all(&[&laptop, &phone]).await;
    // It stops at a state file that it cannot read, before it has come to the conversations.
    let unreadable = laptop.path(".souveraine/state/failures.json");
    std::fs::create_dir(&unreadable).unwrap();
    laptop.fails(&["memory", "forget", PHRASE, "--yes"]).await;
    std::fs::remove_dir(unreadable).unwrap();
    assert_eq!(laptop.said().await, ["I saw Doctor Voss"]);
    sync_all(&[&laptop, &phone]).await;
    laptop.assert_forgotten().await;
    phone.assert_forgotten().await;
}
