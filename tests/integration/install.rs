//! `make install`, and the files that `init` puts into a home.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;

use crate::support::{PROGRAM, Rig, assert_has, files_below};

const SHARED: [&str; 5] = [
    "dbus-1/interfaces/org.souveraine.Agent1.xml",
    "bash-completion/completions/souveraine",
    "fish/vendor_completions.d/souveraine.fish",
    "man/man1/souveraine-memory-forget.1",
    "souveraine/apparmor/souveraine",
];

impl Rig {
    async fn in_checkout(&self, program: &str, arguments: &[&str]) -> String {
        let output = self
            .command(program)
            .current_dir(env!("CARGO_MANIFEST_DIR"))
            .args(arguments)
            .output()
            .await
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    async fn make(&self, target: &str, places: &[String]) {
        let program = format!("PROGRAM={PROGRAM}");
        let arguments: Vec<_> =
            [target, &program].into_iter().chain(places.iter().map(String::as_str)).collect();
        self.in_checkout("make", &arguments).await;
    }
}

#[tokio::test]
async fn make_install_stages_every_file_for_all_users_and_uninstall_takes_them_back() {
    let rig = Rig::new().await;
    let places = ["PREFIX=/opt/a b".to_owned(), format!("DESTDIR={}", rig.path("stage").display())];
    rig.make("install", &places).await;
    let read = |path: &str| rig.read(&format!("stage/opt/a b/{path}"));
    for path in [
        "lib/systemd/user/souveraine.service",
        "share/dbus-1/services/org.souveraine.Service1.service",
        "lib/qt6/qml/Souveraine/Bridge.qml",
        "share/souveraine/shell/Souveraine/Bridge.qml",
    ] {
        assert_has(&read(path), "\"/opt/a b/bin/souveraine\"");
    }
    assert!(SHARED.iter().all(|path| read(&format!("share/{path}")).contains("souveraine")));
    let files = files_below(&rig.path("stage"));
    assert!(
        files.keys().flat_map(|file| file.ancestors().take(3)).all(|path| path
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o044
            == 0o044)
    );
    assert!(!rig.path("xdg").exists());

    rig.make("uninstall", &places).await;
    assert_eq!(files_below(&rig.path("stage")).into_keys().next(), None);
}

#[tokio::test]
async fn the_systems_shell_is_linked_unless_another_has_its_name() {
    let rig = Rig::new().await;
    let places = [format!("PREFIX={}", rig.path("prefix").display())];
    rig.make("install", &places).await;
    assert_has(&rig.read("xdg/quickshell/souveraine/shell.qml"), "Quickshell");
    rig.make("uninstall", &places).await;
    assert!(!rig.path("xdg/quickshell/souveraine").is_symlink());

    rig.write("xdg/quickshell/souveraine/shell.qml", "theirs");
    rig.make("install", &places).await;
    rig.ok(&["install"]).await;
    rig.make("uninstall", &places).await;
    assert_eq!(rig.read("xdg/quickshell/souveraine/shell.qml"), "theirs");
    assert!(!rig.path(".config/quickshell/souveraine").exists(), "it would hide theirs");
}

#[tokio::test]
async fn init_fills_the_home_and_uninstall_leaves_only_the_data() {
    let rig = Rig::new().await;
    rig.append("system/human", "A potter").await;
    let files = || files_below(&rig.path(".souveraine")).into_keys().collect::<BTreeSet<_>>();
    let before = files();
    rig.ok(&["init", "--yes", "--no-service"]).await;
    assert!(
        SHARED
            .iter()
            .chain(&["souveraine/qml/Souveraine/qmldir"])
            .all(|path| rig.path(".local/share").join(path).is_file())
    );
    let completed = "source .local/share/bash-completion/completions/souveraine; COMP_WORDS=(souveraine memory fo) COMP_CWORD=2; \
        _souveraine souveraine fo memory; echo $COMPREPLY";
    assert_eq!(rig.command("bash").args(["-c", completed]).output().await.unwrap().stdout, b"forget\n");

    rig.ok(&["uninstall"]).await;
    assert!([".local", ".config"].iter().all(|dir| files_below(&rig.path(dir)).is_empty()));
    assert!(!rig.path(".config/quickshell/souveraine").exists(), "an empty one would pass for another's");
    assert_eq!(files(), before);
}
