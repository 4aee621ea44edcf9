//! Remotes that were plain, that move, and that lie.

use tokio::io::AsyncReadExt;

use super::{pair, sync_all};
use crate::lock::{MANAGER, Manager};
use crate::support::{Rig, assert_has, soon};

#[tokio::test]
async fn a_plain_sync_moves_over_says_what_was_seen_and_the_other_device_follows() {
    let laptop = Rig::new().await;
    laptop.append("reference/people", "Doctor Voss is kind").await;
    let url = laptop.publish().await;
    let phone = Rig::cloned(&url).await;
    phone.append("reference/kiln", "Cone 6").await;
    phone.sync().await;
    laptop.sync().await;
    phone.append("journal/day", "Met Doctor Voss").await;
    phone.say("Only on the phone").await;
    laptop.append("reference/new", "Unpublished thoughts").await;

    assert_has(&laptop.ok(&["memory", "sync", "--all"]).await, "the remote could read memory");
    assert_eq!(laptop.on_remote(&url, &["branch", "--format=%(refname:short)"]).await, "encrypted\nmain");
    assert_eq!(laptop.on_remote(&url, &["ls-tree", "main"]).await, "");
    laptop.ok(&["memory", "forget", "Doctor Voss", "--yes"]).await;
    assert_has(&phone.run(&["memory", "sync"]).await.out, "has asked to join");
    let key = phone.json(&["agent", "show"]).await["public_key"].as_str().unwrap().to_owned();
    laptop.ok(&["memory", "sync", "--accept", &key]).await;
    sync_all(&[&phone, &laptop]).await;

    assert_eq!(phone.memory().await, laptop.memory().await);
    assert_has(&laptop.memory().await["journal/day.md"], "Met [forgotten]");
    assert_eq!(laptop.said().await, ["Only on the phone"]);
    phone.assert_forgotten().await;
    assert!(!laptop.all_of_remote(&url).await.contains("unpublished"));
}

#[tokio::test]
async fn a_new_remote_gets_everything_and_an_emptied_one_only_at_the_owners_word() {
    let (laptop, phone, _remote) = pair().await;
    laptop.append("reference/glazebook", "Celadon").await;
    phone.ok(&["remind", "in 3 hours", "Sent to the old remote"]).await;
    phone.sync_all().await;
    let new = laptop.bare_repository("new.git").await;
    laptop.ok(&["memory", "sync", &new]).await;
    assert!(!laptop.all_of_remote(&new).await.contains("glazebook"));

    phone.ok(&["memory", "sync", &new]).await;
    sync_all(&[&laptop, &phone]).await;
    assert_eq!(laptop.schedules().await.len(), 1);
    assert_has(&phone.memory().await["reference/glazebook.md"], "Celadon");
    for branch in ["encrypted", "main"] {
        laptop.on_remote(&new, &["update-ref", "-d", &format!("refs/heads/{branch}")]).await;
    }
    assert_has(&laptop.fails(&["memory", "sync"]).await, "has lost what was synced");
    laptop.ok(&["memory", "sync", "--replace"]).await;
    assert!(!laptop.all_of_remote(&new).await.contains("glazebook"));
    let plain = Rig::new().await;
    assert_has(&laptop.fails(&["memory", "sync", &plain.publish().await]).await, "holds something else");
}

#[tokio::test]
async fn a_history_that_is_taken_back_replayed_or_changed_is_refused_until_the_owner_replaces_it() {
    let (laptop, phone, remote) = pair().await;
    let git = async |arguments: &[&str]| {
        let person = ["-c", "user.name=Souveraine", "-c", "user.email=sync@souveraine.local"];
        let mut git = laptop.command("git");
        git.args(["--git-dir", &remote.url]).args(person).args(arguments);
        git.envs(["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"].map(|name| (name, "1000000000 +0000")));
        let output = git.output().await.unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    };
    let append = async |tree: &str, parent: &str| {
        let batch = git(&["commit-tree", tree, "-p", parent, "-m", "Sync"]).await;
        git(&["commit-tree", &format!("{parent}^{{tree}}"), "-p", &batch, "-m", "Sync"]).await
    };
    laptop.say("First").await;
    sync_all(&[&laptop, &phone]).await;
    let seen = git(&["rev-parse", "encrypted"]).await;
    laptop.say("Second").await;
    laptop.sync_all().await;
    let latest = git(&["rev-parse", "encrypted"]).await;

    // The latest header, with the part of the batch before it.
    let index = laptop.path("index").display().to_string();
    let mut mixed = laptop.command("sh");
    let script = format!(
        "git read-tree {latest}^ && git update-index --cacheinfo 100644,$(git rev-parse {seen}^:1),1 && git write-tree"
    );
    let mixed = mixed.args(["-c", &script]).envs([("GIT_DIR", &remote.url), ("GIT_INDEX_FILE", &index)]);
    let mixed = String::from_utf8(mixed.output().await.unwrap().stdout).unwrap();
    for (tip, cause) in [
        (format!("{seen}~2"), "older than what this device has seen"),
        (append(&format!("{seen}^^{{tree}}"), &seen).await, "missing or out of order"),
        (append(mixed.trim(), &seen).await, "not the one that was signed"),
        (format!("{latest}^"), "a commit that Souveraine did not make"),
    ] {
        git(&["update-ref", "refs/heads/encrypted", &tip]).await;
        assert_has(&phone.fails(&["memory", "sync"]).await, cause);
        assert_eq!(phone.said().await, ["First"]);
    }

    laptop.ok(&["memory", "sync", "--replace"]).await;
    phone.sync_all().await;
    assert_eq!(phone.said().await, ["First", "Second"]);
}

/// The fixture was made by the first release, with its remote beside the data folder. Never regenerate it.
#[tokio::test]
async fn an_agent_that_the_first_release_synced_goes_on_plain_and_then_moves_over() {
    let (laptop, fixture) = (Rig::new().await, include_bytes!("../../fixtures/format-1-synced.tar.gz"));
    tar::Archive::new(flate2::read::GzDecoder::new(&fixture[..])).unpack(laptop.path("")).unwrap();
    let url = laptop.path("remote.git").display().to_string();
    laptop.append("reference/kiln", "Cone 7").await;
    assert_eq!(laptop.json(&["memory", "sync", &url]).await["received"], true);
    let (memory, conversations) = (laptop.memory().await, laptop.conversations().await);
    assert_has(&memory["journal/day.md"], "Written on the phone");

    let moved = laptop.json(&["memory", "sync", "--all"]).await;
    assert_has(moved["notes"][0].as_str().unwrap(), "the remote could read memory");
    let phone = Rig::new().await;
    laptop.admit_device(&phone, &url).await;
    assert_eq!(phone.memory().await, memory);
    assert_has(&memory["private/diary.md"], "A private line");
    assert_eq!(
        phone.conversations().await.keys().collect::<Vec<_>>(),
        conversations.keys().collect::<Vec<_>>()
    );
    assert_eq!(phone.said().await, ["How hot is the kiln?"]);
    assert_eq!(phone.schedules().await, [("Water the fern".into(), false)].into());
    assert_has(&phone.ok(&["todo"]).await, "Order clay");
    assert_eq!(phone.git(&["log"]).await, laptop.git(&["log"]).await);
}

#[tokio::test]
async fn sleep_waits_until_the_last_turn_is_on_the_remote() {
    let (laptop, phone, _remote) = pair().await;
    let (inhibit, mut inhibitors) = tokio::sync::mpsc::unbounded_channel();
    let logind = laptop.connect().await;
    logind.object_server().at(MANAGER, Manager(inhibit)).await.unwrap();
    logind.request_name("org.freedesktop.login1").await.unwrap();
    let _server = laptop.start().await;
    let mut inhibitor = soon("an inhibitor", inhibitors.recv()).await.unwrap();

    laptop.say("Good night").await;
    logind
        .emit_signal(None::<&str>, MANAGER, "org.freedesktop.login1.Manager", "PrepareForSleep", &true)
        .await
        .unwrap();
    assert_eq!(soon("its release", inhibitor.read(&mut [0])).await.unwrap(), 0);
    phone.sync_all().await;
    assert_eq!(phone.said().await, ["Good night"]);
}

#[tokio::test]
async fn a_move_that_the_remote_refuses_leaves_the_plain_sync_working() {
    let laptop = Rig::new().await;
    let url = laptop.publish().await;
    laptop.on_remote(&url, &["config", "receive.denyNonFastForwards", "true"]).await;
    assert_has(&laptop.fails(&["memory", "sync", "--all"]).await, "non-fast-forward");
    laptop.append("reference/kiln", "Cone 6").await;
    assert_eq!(laptop.sync().await["encrypted"], false);
}

#[tokio::test]
async fn a_recovery_key_whose_push_seemed_to_fail_is_replaced_by_one_that_is_shown() {
    let laptop = Rig::new().await;
    let url = laptop.bare_repository("remote.git").await;
    let git = laptop.sh("command -v git").await;
    laptop.install(
        "git",
        &format!("{git} \"$@\" || exit; case \"$*\" in *--atomic*) rm \"$0\"; exit 1;; esac"),
    );
    let key = laptop.json(&["memory", "sync", "--all", &url]).await["recovery_key"].clone();
    let recovered =
        Rig::new().await.pipe(key.as_str().unwrap(), &["agent", "clone", "--recover", &url]).await;
    assert_eq!(recovered.code, 0, "{recovered:?}");
}

#[tokio::test]
async fn devices_that_each_forgot_on_a_restored_remote_meet_again() {
    let (laptop, phone, remote) = pair().await;
    laptop.append("reference/people", "Doctor Voss and Ingrid").await;
    sync_all(&[&laptop, &phone]).await;
    laptop.sh("cp -a remote.git backup.git").await;
    laptop.ok(&["memory", "forget", "Doctor Voss", "--yes"]).await;
    laptop.sync_all().await;
    laptop.sh("rm -r remote.git && mv backup.git remote.git").await;
    phone.ok(&["memory", "forget", "Ingrid", "--yes"]).await;
    phone.sync_all().await;

    for _ in 0..2 {
        for device in [&laptop, &phone] {
            device.ok(&["memory", "sync", "--replace", &remote.url]).await;
        }
    }
    sync_all(&[&laptop, &phone]).await;
    for device in [&laptop, &phone] {
        assert_has(&device.memory().await["reference/people.md"], "[forgotten] and [forgotten]");
    }
}

#[tokio::test]
async fn a_device_that_is_restored_from_a_backup_takes_nothing_back() {
    let (laptop, phone, _remote) = pair().await;
    laptop.ok(&["remind", "in 3 hours", "Cancelled later"]).await;
    laptop.ok(&["remind", "in 3 hours", "Feed the zebrafish"]).await;
    sync_all(&[&laptop, &phone]).await;
    laptop.sh("cp -a .souveraine backup").await;
    phone.ok(&["memory", "forget", "zebrafish", "--yes"]).await;
    sync_all(&[&phone, &laptop]).await;
    laptop.ok(&["schedule", "cancel", "cancelled"]).await;
    laptop.ok(&["remind", "in 3 hours", "Dentist"]).await;
    laptop.ok(&["agent", "set", "--rename", "Mira"]).await;
    laptop.sync_all().await;

    laptop.sh("rm -rf .souveraine && mv backup .souveraine").await;
    assert_eq!(laptop.sync_all().await["may_remain"], true);
    sync_all(&[&laptop, &phone]).await;
    for device in [&laptop, &phone] {
        assert_eq!(
            device.schedules().await,
            [("Dentist".into(), false), ("Feed the [forgotten]".into(), false)].into()
        );
        assert_eq!(device.json(&["agent", "show"]).await["name"], "Mira");
    }
}

#[tokio::test]
async fn a_remote_that_holds_no_agent_is_refused_left_whole_and_not_saved() {
    let rig = Rig::new().await;
    rig.append("reference/pay", "I earn 50000").await;
    let url = rig.bare_repository("remote.git").await;
    rig.write("project/README.md", "Hello\n");
    let project = rig.path("project").display().to_string();
    for command in [
        &["init", "--quiet"][..],
        &["add", "."],
        &["-c", "user.name=Someone", "-c", "user.email=a@b", "commit", "--quiet", "--message=Begin"],
        &["push", "--quiet", &url, "HEAD:refs/heads/main"],
    ] {
        rig.git(&[&["-C", &project], command].concat()).await;
    }
    let refs = rig.on_remote(&url, &["show-ref"]).await;

    for more in [&[][..], &["--accept", &refs[..12]]] {
        let complaint = rig.fails(&[&["memory", "sync", "--all", &url], more].concat()).await;
        assert_has(&complaint, "name an empty repository");
    }
    assert_has(&rig.fails(&["memory", "sync", "--accept", &refs[..12]]).await, "no remote yet");
    assert_eq!(rig.on_remote(&url, &["show-ref"]).await, refs);
}
