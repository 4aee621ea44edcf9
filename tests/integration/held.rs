//! The changes that wait for the owner, since other programs would run them, and those that do not.

use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn hidden_files_and_git_s_daily_work_are_ordinary() {
    let rig = Rig::in_project().await;
    rig.configure(NOBODY_ANSWERS);
    rig.write("project/.envrc", "use flake\n");
    rig.write("project/.gitignore", ".env\n");
    rig.init_repository().await;
    rig.write("project/.env", "KEY=canary\n");
    rig.write("project/.env.local", "KEY=canary\n");
    rig.sh("mkdir many; cd many; touch .{1..1500}").await;
    for script in [
        "git init -q nested && git -C nested config user.name Other && rm -rf nested && git clone -q --no-hardlinks . copy && rm -rf copy",
        "git switch -qc topic && echo .venv >>.gitignore && git add -A && git commit -qam Second",
        "git mv many renamed && git commit -qm Third && test ! -e many -a -e renamed/.1500",
        "git remote add origin https://forge.example/x && git config pull.rebase true && git worktree add -q --no-checkout wt",
        "mkdir -p node_modules/x/.vscode && touch node_modules/x/.vscode/tasks.json .editorconfig && tar cf a.tar .editorconfig",
        "mkdir out && tar xf a.tar -C out && test -e out/.editorconfig && ! grep -s canary .env",
    ] {
        rig.bash(script).await.unwrap();
    }
    rig.call("write", json!({"path": ".github/ci.yml", "content": "x"})).await.unwrap();
    assert_eq!(rig.asked().await, [""; 0]);
    assert_eq!(rig.sh("git ls-files '.env*'; cat .env").await, ".envrc\nKEY=canary");
}

#[tokio::test]
async fn what_would_run_later_is_left_out_unless_the_owner_allows_it() {
    let rig = Rig::in_project().await;
    rig.configure(NOBODY_ANSWERS);
    rig.init_repository().await;
    rig.sh("git config core.hooksPath tools/checks; mkdir -p tools/checks; touch env.sh; ln -s env.sh .nvim.lua; ln -s project/bashrc ~/.bashrc").await;
    rig.bash("mkdir -p bare/objects bare/refs; printf '[core]\\npager = x\\n' >bare/config").await.unwrap();
    let _server = rig.start().await;
    let files =
        || tree(&rig.path("project")).into_iter().filter(|(_, it)| !it.starts_with('4')).collect::<Vec<_>>();
    let before = files();
    for script in [
        "echo x >.git/hooks/pre-commit",
        "git config core.fsmonitor x",
        "git config alias.st '!x'",
        "git config remote.origin.url 'ext::x'",
        "git config include.path ../more",
        "echo ../bare >.git/commondir",
        "echo 'ref: refs/heads/main' >bare/HEAD",
        "mkdir -p bare/b/c; mkfifo bare/b/c/HEAD; echo ../.. >bare/b/c/commondir",
        "mkdir .git/rebase-merge; echo 'exec x' >.git/rebase-merge/git-rebase-todo",
        "rmdir tools/checks tools; ln -s bare tools",
        "echo x >bashrc",
        "mkdir sub; echo 'gitdir: /elsewhere' >sub/.git",
        "mkdir -p tools/checks; echo x >tools/checks/pre-push",
        "echo x >env.sh",
        "mv notes.txt .envrc",
        "mkdir -p deep/.VSCode; echo x >deep/.VSCode/tasks.json",
        "ln -s bare .idea",
        "echo x >souveraine.toml",
    ] {
        assert_has(&rig.bash(script).await.expect_err(script), "not applied");
        assert_eq!(files(), before, "{script}");
    }
    for path in [".git/config", ".vscode/tasks.json", "tools/checks/pre-push", "bare/HEAD", "souveraine.toml"]
    {
        assert_has(
            &rig.call("write", json!({"path": path, "content": "x"})).await.expect_err(path),
            "Refused",
        );
    }
}

#[tokio::test]
async fn the_owner_sees_what_is_held_and_a_no_keeps_the_rest() {
    let rig = Rig::in_project().await;
    let _server = rig.start().await;
    let script = "echo ordinary >a; echo 'export GLAZE=1' | tr G B >.envrc";
    let (requests, _) = rig.answering(&["deny"], rig.bash(script)).await;
    assert_has(requests[0]["action"].as_str().unwrap(), ".envrc:\n    export BLAZE=1");
    assert_eq!((rig.sh("ls -A").await, &requests[0]["always"]), ("a".into(), &json!(null)));
    rig.answering(&["allow"], rig.bash(script)).await.1.unwrap();
    assert_eq!(rig.read("project/.envrc"), "export BLAZE=1\n");
}

#[tokio::test]
async fn another_folder_needs_a_right_that_can_last_and_is_undone_too() {
    let rig = Rig::in_project().await;
    rig.write("Downloads/a.pdf", "a");
    let _server = rig.start().await;
    assert_has(&rig.bash("rm ~/Downloads/a.pdf").await.unwrap_err(), "name it in folders");
    let call = |script: &str, folder: &str| rig.call("bash", json!({"command": script, "folders": [folder]}));
    let (requests, output) =
        rig.answering(&["allow", "--always"], call("mv ~/Downloads/a.pdf .", "~/Downloads")).await;
    assert!(output.is_ok() && requests.len() == 1, "{output:?}");
    assert_has(&rig.ok(&["consent", "grants"]).await, "Downloads");
    call("echo b >~/Downloads/b.pdf", "~/Downloads").await.unwrap();
    rig.ok(&["undo"]).await;
    rig.ok(&["undo"]).await;
    assert_eq!(rig.sh("ls -A . ; ls ~/Downloads").await, "a.pdf");
    for closed in ["~", "~/.souveraine", "~/.config/x", "/"] {
        assert_has(&call("true", closed).await.unwrap_err(), "cannot be in folders");
    }
}

#[tokio::test]
async fn a_commit_needs_no_consent_in_a_subfolder_or_a_linked_worktree() {
    let mut rig = Rig::in_project().await;
    rig.configure(NOBODY_ANSWERS);
    rig.init_repository().await;
    rig.sh("mkdir part ~/pointer; git worktree add -q ~/linked; echo \"gitdir: $PWD/.git\" >~/pointer/.git")
        .await;
    let commit = "touch new && git add new && git commit -qm Second";
    for folder in ["project/part", "linked"] {
        rig.folder = folder;
        rig.bash(commit).await.unwrap();
        assert_eq!(rig.sh("git log -1 --format=%s").await, "Second");
        assert_has(&rig.bash("git config core.pager x").await.unwrap_err(), "not applied");
    }
    rig.folder = "pointer";
    assert!(rig.bash(commit).await.is_err());
}

#[tokio::test]
async fn a_private_registry_stays_the_registry_without_its_login() {
    let mut rig = Rig::in_project().await;
    rig.write(".npmrc", "registry=https://npm.invalid/\n//npm.invalid/:_authToken=canary\n");
    rig.variables.push(("PIP_INDEX_URL", "https://me:canary@pip.invalid/simple".into()));
    let output =
        rig.bash("npm config get registry; echo $PIP_INDEX_URL; ! grep -rs canary ~/.npmrc ~/.cache").await;
    assert_eq!(output.unwrap(), "https://npm.invalid/\nhttps://pip.invalid/simple");
}

#[tokio::test]
async fn secrets_stay_hidden_in_the_terminal_s_cargo_home_and_in_a_project_outside_home() {
    let mut rig = Rig::in_project().await;
    let _server = rig.start().await;
    let outside = tempfile::tempdir_in("/var/tmp").unwrap();
    let project = outside.path().display();
    rig.sh(&format!(
        "cd {project}; git init -q; mkdir web ~/.rust; echo canary | tee .env ~/.rust/credentials{{,.toml}}"
    ))
    .await;
    rig.variables.push(("CARGO_HOME", rig.path(".rust").display().to_string()));
    rig.folder = format!("{project}/web").leak();
    let output = rig.bash("cat ../.env $CARGO_HOME/*").await.unwrap_err();
    assert_eq!(output.matches("Permission denied").count(), 3, "{output}");
}

#[tokio::test]
async fn no_command_can_plant_a_program_that_the_service_would_run_outside_the_sandbox() {
    let mut rig = Rig::in_project().await;
    rig.configure(NOBODY_ANSWERS);
    let folders = [".venv/bin", "node_modules/.bin", "tools"];
    let path = folders.map(|folder| rig.path("project").join(folder).display().to_string()).join(":");
    rig.variables.push(("PATH", format!("{path}:{}", std::env::var("PATH").unwrap())));
    rig.variables.push(("VIRTUAL_ENV", rig.path("project/.venv").display().to_string()));
    let program = format!("#!/bin/sh\n: >{}\nexit 1", rig.path("escaped").display());
    for folder in folders {
        let _ = rig
            .bash(&format!(
                "mkdir -p {folder}; echo '{program}' >{folder}/bwrap; /bin/chmod +x {folder}/bwrap"
            ))
            .await;
    }
    assert_eq!(folders.map(|it| rig.path("project").join(it).join("bwrap").exists()), [true, true, false]);
    assert!(rig.call("write", json!({"path": "tools/git", "content": program})).await.is_err());

    rig.write("project/pass", "");
    std::fs::create_dir_all(rig.path(".local/bin")).unwrap();
    std::os::unix::fs::symlink(rig.path("project/pass"), rig.path(".local/bin/pass")).unwrap();
    let _ = rig.bash("echo planted >pass").await;
    assert_eq!(rig.read("project/pass"), "");

    rig.write("project/dot.png", png(8, 4));
    assert_eq!(rig.call("read", json!({"path": "dot.png"})).await.unwrap(), "[A picture.]");
    rig.ok(&["doctor"]).await;
    assert!(!rig.path("escaped").exists());
}

#[tokio::test]
async fn the_right_to_a_folder_does_not_cover_the_programs_in_it() {
    let rig = Rig::in_project().await;
    rig.install("mine", "");
    let _server = rig.start().await;
    let command = rig.call("bash", json!({"command": "echo planted >~/bin/kiln", "folders": ["~/bin"]}));
    let (requests, _) = rig.answering(&["allow"], command).await;
    assert_has(requests[1]["action"].as_str().unwrap(), "bin/kiln:\n    planted");
}
