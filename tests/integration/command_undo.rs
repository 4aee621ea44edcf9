//! `undo` for what the agent's commands have changed.

use std::os::unix::fs::MetadataExt;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use rustix::process::Signal;
use serde_json::json;

use crate::support::*;

const SEED_TREE: &str = r"
    mkdir -p a/b c/.d; echo 1 >a/b/e; echo 2 >a/.d; echo 3 >b; echo 4 >e; echo 5 >'c/f g'; printf '\0\377' >$'\377'
    ln -s a/b .d; ln -s nowhere c/a; chmod 750 a; chmod 600 e; chmod 755 b";

fn any_path() -> impl Strategy<Value = String> {
    let name = prop::sample::select(&["a", "b", "c", ".d", "e", "'f g'", r"$'\377'"][..]);
    prop::collection::vec(name, 1..=2).prop_map(|names| names.join("/"))
}

/// A command that may well fail, which changes nothing about what its undo must do.
fn any_command() -> impl Strategy<Value = String> {
    #[rustfmt::skip]
    let forms = prop::sample::select(&[
        "echo new >A", "echo more >>A", "truncate -s 1 A", "sed -i s/./x/ A", "rm A", "rm -rf A", "mkdir -p A/B",
        "rm -rf A; mkdir A", "mv A B", "mv A B", "mv A x; mv B A; mv x B", "cp -a A B", "ln -sfn B A", "chmod 711 A",
        "chmod 755 A", "mkfifo x; mv x p", "touch A", "perl -e 'rename shift, shift' A B", "cp -p A x; rm A",
    ][..]);
    (forms, any_path(), any_path()).prop_map(|(form, a, b)| form.replace('A', &a).replace('B', &b))
}

async fn undoes_random_commands(rig: &Rig, cases: usize) {
    let _server = rig.start().await;
    let workspace = rig.path(rig.folder);
    let turns = prop::collection::vec(prop::collection::vec(any_command(), 1..8), 1..4);
    let mut runner = TestRunner::deterministic();
    for _ in 0..cases {
        let scripts: Vec<_> =
            turns.new_tree(&mut runner).unwrap().current().iter().map(|all| all.join("; ")).collect();
        rig.sh(&format!("find . -mindepth 1 -delete; {SEED_TREE}; rm -rf ~/plain; cp -a . ~/plain")).await;
        let before = tree(&workspace);
        rig.sh(&format!("cd ~/plain; set +e; {}; true", scripts.join("; "))).await;
        let calls: Vec<_> = scripts
            .iter()
            .enumerate()
            .map(|(number, it)| bash(&format!("{it}; echo {number} >last")))
            .collect();
        rig.write("plain/last", format!("{}\n", scripts.len() - 1));

        assert!(rig.call_all(&calls).await.iter().all(Result::is_ok), "{scripts:?}");
        assert_eq!(tree(&workspace), tree(&rig.path("plain")), "{scripts:?}");
        assert_lacks(&rig.ok(&["undo", "--turn"]).await, "changed since");
        assert_eq!(tree(&workspace), before, "{scripts:?}");
        rig.ok(&["undo", "--redo"]).await;
        assert_eq!(tree(&workspace), tree(&rig.path("plain")), "{scripts:?}");
    }
}

#[tokio::test]
async fn random_commands_do_what_they_would_outside_and_their_undo_restores_every_byte() {
    undoes_random_commands(&Rig::in_project().await, 24).await;
}

#[tokio::test]
async fn that_holds_for_a_workspace_on_another_file_system() {
    let workspace = tempfile::tempdir_in("/dev/shm").unwrap();
    let mut rig = Rig::new().await;
    assert_ne!(workspace.path().metadata().unwrap().dev(), rig.path("").metadata().unwrap().dev());
    rig.folder = workspace.path().display().to_string().leak();
    undoes_random_commands(&rig, 6).await;
}

#[tokio::test]
async fn a_moved_file_is_the_same_file_and_links_attributes_and_read_only_folders_come_back() {
    let rig = Rig::in_project().await;
    rig.sh("mkdir locked; echo 1 >locked/a; echo 2 >b; ln b twin; echo 3 >c; chmod 555 locked").await;
    xattr::set(rig.path("project/c"), "user.origin", b"kiln").unwrap();
    let inode = |name: &str| rig.path("project").join(name).metadata().unwrap().ino();
    let (before, original) = (tree(&rig.path("project")), inode("b"));
    let script =
        "mv b moved; echo 4 >>c; chmod u+w locked; rm locked/a; echo 5 >locked/new; chmod u-w locked";
    rig.bash(script).await.unwrap();
    assert_eq!(inode("moved"), original);
    assert_eq!(xattr::list(rig.path("project/c")).unwrap().collect::<Vec<_>>(), ["user.origin"]);
    assert_eq!(rig.sh("ls locked; stat -c %a locked").await, "new\n555");
    rig.ok(&["undo"]).await;
    assert_eq!((tree(&rig.path("project")), inode("b"), inode("twin")), (before, original, original));
    rig.sh("chmod u+w locked").await;
}

#[tokio::test]
async fn what_the_user_has_changed_since_stays_and_is_named() {
    let rig = Rig::in_project().await;
    rig.sh("for name in edited moved deleted plain; do echo old >$name; done").await;
    rig.bash("echo new >edited; mkdir sorted; mv moved sorted/; rm deleted plain").await.unwrap();
    rig.sh("echo own >edited; echo own >sorted/moved; echo own >deleted; echo own >sorted/added").await;
    let said = rig.ok(&["undo"]).await;
    assert!(["edited", "sorted/moved", "deleted"].iter().all(|name| said.contains(name)), "{said}");
    let earlier = said.trim_end().rsplit(' ').next().unwrap();
    assert_eq!(rig.sh(&format!("cat {earlier}/*-edited {earlier}/*-deleted")).await, "old\nold");
    assert_eq!(rig.sh("cat edited sorted/moved deleted sorted/added plain").await, "own\nown\nown\nown\nold");

    rig.bash("echo new >plain").await.unwrap();
    rig.sh("echo own >plain").await;
    assert_has(&rig.run(&["undo"]).await.out, "nothing was undone");
    assert_eq!(rig.read("project/plain"), "own\n");
}

#[tokio::test]
async fn a_commit_is_undone_unless_the_repository_has_moved_on() {
    let rig = Rig::in_project().await;
    rig.init_repository().await;
    let commit = "git switch -qc topic && git rm -q notes.txt && git commit -qm Second";
    let before = tree(&rig.path("project"));
    rig.bash(commit).await.unwrap();
    rig.sh("git status").await;
    rig.ok(&["undo"]).await;
    assert_eq!(tree(&rig.path("project")), before);

    rig.bash(commit).await.unwrap();
    rig.sh("git tag mine").await;
    assert_has(&rig.ok(&["undo"]).await, ".git");
    assert_eq!(rig.sh("git fsck 2>&1; git log -1 --format=%s mine; cat notes.txt").await, "Second\none");
}

#[tokio::test]
async fn a_kill_while_changes_are_applied_leaves_the_workspace_as_before_or_as_after() {
    let rig = Rig::in_project().await;
    let script = "rmdir z; mkdir sorted; mv 1* sorted; rm 2*; for name in 3*; do echo new >$name; done";
    rig.sh(&format!(
        "mkdir z; for name in $(seq 400); do echo $name >$name; done; cp -a . ~/before; cp -a . ~/after; cd ~/after; {script}"
    ))
    .await;
    let (before, after) = (tree(&rig.path("project")), tree(&rig.path("after")));
    let mut interrupted = 0;
    // On a busy machine, all changes may be applied before the kill arrives, so it may take several rounds.
    for (round, count) in [0, 1, 30, 100].into_iter().cycle().take(40).enumerate() {
        if round >= 4 && interrupted > 0 {
            break;
        }
        let server = rig.start().await;
        let changes = Changes::below(&rig.path("project"));
        rig.model.script([Reply::calls(&[bash(script)])]);
        let mut ask =
            rig.command(PROGRAM).args(["ask", "go"]).stdin(std::process::Stdio::null()).spawn().unwrap();
        changes.reach(count).await;
        server.end(Signal::KILL).await;
        ask.kill().await.unwrap();
        interrupted += usize::from(![&before, &after].contains(&&tree(&rig.path("project"))));
        rig.ok(&["trail"]).await;
        if tree(&rig.path("project")) == after {
            rig.sh("find . -mindepth 1 -delete; cp -a ~/before/. .").await;
        }
        assert_eq!(tree(&rig.path("project")), before, "killed at change {count}");
    }
    assert!(interrupted > 0);
}

#[tokio::test]
async fn a_command_that_runs_out_of_time_changes_nothing() {
    let rig = Rig::in_project().await;
    rig.write("project/kept", "old");
    let output = rig.call("bash", json!({"command": "rm kept; echo gone; sleep 600", "timeout": 2})).await;
    assert_has(&output.unwrap_err(), "None of its changes was applied");
    assert_eq!(rig.read("project/kept"), "old");
}

#[tokio::test]
async fn a_loss_that_is_too_large_to_keep_asks_first() {
    let rig = Rig::in_project().await;
    let _server = rig.start().await;
    rig.sh("truncate -s 2G fits; truncate -s 2147483649 large").await;
    rig.bash("rm fits").await.unwrap();
    let (requests, output) = rig.answering(&["deny"], rig.bash("rm large; touch other")).await;
    assert_has(requests[0]["action"].as_str().unwrap(), "CANNOT be undone");
    assert_has(&output.unwrap_err(), "too large to undo");
    assert_eq!(rig.sh("ls").await, "large");
    rig.answering(&["allow"], rig.bash("rm large")).await.1.unwrap();
    rig.ok(&["undo"]).await;
    assert_eq!(rig.sh("ls").await, "fits");
}

#[tokio::test]
async fn without_an_overlay_doctor_says_so_and_each_command_asks() {
    let rig = Rig::in_project().await;
    let real = rig.sh("command -v bwrap").await;
    rig.install(
        "bwrap",
        &format!("case \"$*\" in *--overlay*) echo 'Unknown option' >&2; exit 1;; esac; exec {real} \"$@\""),
    );
    let _server = rig.start().await;
    assert_has(&rig.run(&["doctor"]).await.out, "commands get no overlay");
    let (requests, output) = rig.answering(&["allow"], rig.bash("touch made")).await;
    assert_has(requests[0]["action"].as_str().unwrap(), "NO undo");
    assert!(output.is_ok() && rig.path("project/made").exists(), "{output:?}");
    rig.sh("git init -q").await;
    assert_has(
        &rig.answering(&["allow"], rig.bash("touch .git/hooks/pre-commit")).await.1.unwrap_err(),
        "Read-only",
    );
}

#[tokio::test]
async fn a_file_that_a_move_overwrote_is_set_aside_if_the_move_cannot_be_undone() {
    let rig = Rig::in_project().await;
    rig.sh("echo draft >draft; echo old >report").await;
    rig.bash("mv draft report; touch other").await.unwrap();
    rig.sh("echo own >draft").await;
    let said = rig.ok(&["undo"]).await;
    let earlier = said.trim_end().rsplit(' ').next().unwrap();
    assert_eq!(rig.sh(&format!("cat * {earlier}/*-report")).await, "own\ndraft\nold");
}
