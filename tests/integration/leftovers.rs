//! `memory forget` and `conversation delete` after a crash, which has left copies of what they erase.

use std::fs;
use std::path::Path;

use crate::support::{PROGRAM, Rig, assert_has, files_below};

const PHRASE: &str = "Doctor Voss";

impl Rig {
    /// Kills a command at the moment when it would rename a draft to `file`.
    pub async fn kill_before_replacing(&self, file: &Path, arguments: &[&str]) {
        let mut strace = self.command("strace");
        strace.args(["--follow-forks", "-o", "/dev/null", "--trace-path"]).arg(file);
        strace.args(["-e", "inject=/^rename:error=EIO:signal=KILL", PROGRAM]).args(arguments);
        let output = strace.output().await.unwrap();
        assert_eq!(output.status.code(), None, "{output:?}");
    }
}

#[tokio::test]
async fn no_folder_keeps_a_draft_through_a_forget_or_a_search_that_finds_nothing() {
    for confirmation in [&["--yes"][..], &[]] {
        let rig = Rig::new().await;
        rig.ok(&["ask", "Hello"]).await;
        let files = files_below(&rig.path(".souveraine")).into_keys();
        let is_service_folder = |dir: &Path| {
            !dir.ends_with(".souveraine")
                && !["server", "logs", "events"].iter().any(|name| dir.ends_with(name))
                && !dir.to_str().unwrap().contains(".git/objects")
        };
        for file in files.filter(|file| is_service_folder(file.parent().unwrap())) {
            // A draft may end anywhere, even inside the phrase.
            fs::write(file.with_file_name(".souveraine-draft-a1B2c3"), r#"{"text":"Voss, Doctor Vo"#)
                .unwrap();
        }
        rig.ok(&[&["memory", "forget", PHRASE], confirmation].concat()).await;
        rig.assert_forgotten().await;
    }
}

#[tokio::test]
async fn an_unfinished_git_object_goes_even_if_the_history_lacks_the_phrase() {
    let rig = Rig::new().await;
    let objects = rig.memory_dir().await.join(".git/objects");
    let pack = format!("pack/pack-{}.pack", "a".repeat(40));
    for name in
        ["ab/tmp_obj_a1", "tmp_object_git2_a1", "pack/pack_git2_a1", "pack/.tmp-7-pack-a1.pack", &pack]
    {
        let file = objects.join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, "text that compression has made unsearchable").unwrap();
        assert_has(&rig.run(&["memory", "forget", PHRASE]).await.out, "an unfinished write");
        rig.ok(&["memory", "forget", PHRASE, "--yes"]).await;
        assert!(!file.exists(), "{name}");
        assert_has(&rig.ok(&["memory", "forget", PHRASE]).await, "It is not in any text");
    }
}

#[tokio::test]
async fn a_deleted_conversation_takes_along_the_copy_that_a_killed_forget_was_writing() {
    let rig = Rig::new().await;
    rig.ok(&["ask", "Ingrid sent me to Doctor Voss"]).await;
    let mut files = files_below(&rig.path(".souveraine/server/agents")).into_keys();
    let record = files.find(|file| file.extension().is_some_and(|it| it == "jsonl")).unwrap();
    rig.kill_before_replacing(&record, &["memory", "forget", "Ingrid", "--yes"]).await;
    let id = record.file_stem().unwrap().to_str().unwrap();
    rig.ok(&["conversation", "delete", id, "--yes"]).await;
    rig.assert_forgotten().await;
}
