//! A day's work on a project, with real git, pip, npm and cargo. The registries and the far end of ssh are local.

use serde_json::json;

use crate::support::*;

/// Packs the package `kiln` for each registry, in `~/packages`.
const PACK: &str = r#"
    mkdir -p ~/packages/{package,kiln-1.0.0/src,wheel/kiln-1.0.dist-info}; cd ~/packages
    echo '{"name": "kiln", "version": "1.0.0"}' >package/package.json; echo 'exports.heat = 900' >package/index.js
    printf '[package]\nname = "kiln"\nversion = "1.0.0"\n' >kiln-1.0.0/Cargo.toml
    echo 'pub const HEAT: u32 = 900;' >kiln-1.0.0/src/lib.rs
    tar czf kiln.tgz package; tar czf kiln.crate kiln-1.0.0
    cd wheel; echo 'HEAT = 900' >kiln.py; cd *-info; touch RECORD
    printf 'Metadata-Version: 2.1\nName: kiln\nVersion: 1.0\n' >METADATA
    printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >WHEEL
    cd ..; python3 -m zipfile -c ../kiln.whl *
    sha256sum <../kiln.crate | cut -c -64"#;

async fn start_registries(rig: &Rig) -> [Model; 3] {
    let checksum = rig.sh(PACK).await;
    let file = |name: &str| Reply::http(200, "", std::fs::read(rig.path("packages").join(name)).unwrap());
    let [pip, npm, cargo] = [Model::start().await, Model::start().await, Model::start().await];
    let wheel = "/kiln-1.0-py3-none-any.whl";
    pip.always(
        "/kiln/",
        Reply::http(200, "Content-Type: text/html\r\n", format!("<a href=\"{wheel}\">kiln</a>")),
    );
    pip.always(wheel, file("kiln.whl"));
    let version =
        json!({"name": "kiln", "version": "1.0.0", "dist": {"tarball": format!("{}/kiln.tgz", npm.url)}});
    npm.always("/kiln", Reply::json(200, &json!({"name": "kiln", "versions": {"1.0.0": version}})));
    npm.always("/kiln.tgz", file("kiln.tgz"));
    cargo.always("/config.json", Reply::json(200, &json!({"dl": format!("{}/{{crate}}.crate", cargo.url)})));
    let entry = json!({"name": "kiln", "vers": "1.0.0", "deps": [], "features": {}, "cksum": checksum});
    cargo.always("/ki/ln/kiln", Reply::json(200, &entry));
    cargo.always("/kiln.crate", file("kiln.crate"));
    [pip, npm, cargo]
}

async fn make_project(rig: &Rig, [pip, npm, cargo]: &[Model; 3]) {
    let sources = format!(
        "[source.crates-io]\nreplace-with = 'own'\n[source.own]\nregistry = 'sparse+{}/'\n",
        cargo.url
    );
    for (path, content) in [
        ("requirements.txt", format!("--index-url {}\nkiln\n", pip.url)),
        (".npmrc", format!("registry={}\naudit=false\nupdate-notifier=false\n", npm.url)),
        ("package.json", json!({"dependencies": {"kiln": "1.0.0"}}).to_string()),
        (".cargo/config.toml", sources),
        ("Cargo.toml", "[package]\nname = 'studio'\nedition = '2021'\n[dependencies]\nkiln = '1'\n".into()),
        ("src/main.rs", "fn main() {}\n#[test]\nfn is_hot() { assert_eq!(kiln::HEAT, 900); }\n".into()),
        (".gitignore", ".venv\nnode_modules\ntarget\n".into()),
    ] {
        rig.write(&format!("project/{path}"), content);
    }
    rig.write(".cargo/config.toml", "");
    rig.init_repository().await;
    rig.install("ssh", "for last; do :; done; test -e ~/.ssh/key && cd && exec sh -c \"$last\"");
    rig.write(".ssh/key", "");
    rig.sh("git clone -q --bare . ~/studio.git; git remote add origin git@forge.invalid:studio.git").await;
}

#[tokio::test]
async fn pull_branch_install_edit_test_commit_and_push_ask_twice_and_then_never() {
    let mut rig = Rig::in_project().await;
    let toolchain = std::path::Path::new(env!("CARGO")).parent().unwrap().display();
    let path = format!("{}:{toolchain}:{}", rig.path("bin").display(), std::env::var("PATH").unwrap());
    rig.variables.push(("PATH", path));
    let registries = start_registries(&rig).await;
    make_project(&rig, &registries).await;
    let _server = rig.start().await;
    for (branch, questions) in [("first", &["network", "push"][..]), ("second", &[])] {
        let mut asked = Vec::new();
        for script in [
            "git pull -q origin main",
            &format!("git switch -qc {branch}"),
            "test -d .venv || python3 -m venv .venv; .venv/bin/pip install -q --disable-pip-version-check --force-reinstall -r requirements.txt",
            "rm -rf node_modules; npm install",
            &format!("echo {branch} >>notes.txt"),
            "cargo test -q && .venv/bin/python -c 'import kiln' && node -e 'require(\"kiln\")'",
            "git add -A && git commit -qm Work",
            &format!("git push -qu origin {branch}"),
        ] {
            let (requests, output) = rig.answering(&["allow", "--always"], rig.bash(script)).await;
            assert!(output.is_ok(), "{script}: {output:?}");
            asked.extend(requests.into_iter().map(|request| request["method"].clone()));
        }
        assert_eq!(asked, questions);
        assert_has(&rig.sh(&format!("git -C ~/studio.git show {branch}:notes.txt")).await, branch);
    }
    assert_eq!(registries[2].requests_at("/kiln.crate").len(), 1);
    assert_eq!(
        rig.sh("find ~/.cargo ~/.cache -type f -printf %f; ls -d ~/.npm 2>/dev/null || true").await,
        "config.toml"
    );
}
