//! `init`, `model` and the files that go into the home.

use serde_json::json;
use sha2::{Digest, Sha256};

use crate::support::*;

async fn fresh() -> Rig {
    let rig = Rig::new().await;
    rig.write(".souveraine/config.toml", "# mine\n[logging]\nlevel = \"warn\"\n");
    let models = json!({"data": [{"id": "nomic-embed-text"}, {"id": "large"}, {"id": "small"}]});
    rig.model.always("/v1/models", Reply::json(200, &models));
    rig
}

#[tokio::test]
async fn with_no_terminal_init_takes_the_server_that_it_finds() {
    let mut rig = fresh().await;
    let other = Model::start().await;
    rig.variables.push(("SOUVERAINE_PROBE", format!("{},{}", other.url, rig.model.url)));
    let _server = rig.start().await;
    let run = rig.run(&["init", "--json"]).await;
    assert_has(&run.out, r#""local":false"#);
    assert_has(&run.err, "called no tool");
    assert_has(&rig.read(".souveraine/config.toml"), "# mine");

    assert_eq!(rig.ok(&["ask", "hello"]).await, "ok\n", "the running service has the new config");
    assert_eq!(rig.model.last_request().body["model"], "large");
}

#[tokio::test]
async fn init_asks_for_a_url_a_key_and_two_models() {
    let rig = fresh().await;
    rig.model.script_at("/v1/models", [Reply::http(401, "", "who are you?")]);
    rig.model.script([Reply::calls(&[("body", json!({}))])]);
    let mut init = Terminal::run(&rig, &["init"]);
    for (question, answer) in [
        (
            "  9. Ollama\n  10. LM Studio\n  11. On another server: I have its URL and a key\nChoose [1]:",
            "11",
        ),
        ("URL:", "nonsense"),
        ("v1\"\nURL:", &rig.model.url),
        ("needs a key:", "sk-typed"),
        ("2. small\nChoose [1]:", ""),
        ("will do.\n  1. large\n  2. small\nChoose [1]:", "small"),
    ] {
        init.prompts(question).await;
        init.press(&format!("{answer}\r"));
    }
    init.shows("It works.").await;
    assert!(!init.screen().contents().contains("sk-typed"));
    init.prompts("llama.cpp if it is missing. [y/N]").await;
    init.press("\r");
    for (question, answer) in
        [("Search API. [y/N]", "y"), ("Brave\nChoose [1]:", "2"), ("The key:", "brave-typed")]
    {
        init.prompts(question).await;
        init.press(&format!("{answer}\r"));
    }
    init.shows("souveraine model install --for recall").await;
    assert_eq!(rig.read(".souveraine/keys/brave"), "brave-typed");
    assert_has(
        &rig.read(".souveraine/config.toml"),
        "provider = \"brave\"\napi_key = \"${FILE:keys/brave}\"",
    );

    let config = rig.read(".souveraine/config.toml");
    assert_has(
        &config,
        "api_key = \"${FILE:keys/bifrost}\"\nprimary_model = \"large\"\nsubconscious_model = \"small\"",
    );
    rig.ok(&["ask", "hello"]).await;
    assert_eq!(rig.model.last_request().headers["authorization"], "Bearer sk-typed");
}

#[tokio::test]
async fn init_saves_nothing_for_a_model_that_fails_and_falls_back_to_local() {
    let rig = fresh().await;
    let before = rig.read(".souveraine/config.toml");
    rig.model.script([Reply::http(404, "", "no such model")]);
    assert_has(&rig.fails(&["init", "--url", &rig.model.url, "--model", "typo"]).await, "nothing was saved");
    assert_eq!(
        rig.json(&["init"]).await,
        json!({"local": true, "needs_model": true, "service_enabled": false})
    );
    assert_eq!(rig.read(".souveraine/config.toml"), before);
}

#[tokio::test]
async fn model_use_checks_the_name() {
    let rig = fresh().await;
    rig.configure("");
    assert_has(&rig.fails(&["model", "use", "smal"]).await, "the nearest is small");
    rig.ok(&["model", "use", "small"]).await;
    assert_eq!(rig.json(&["model", "list"]).await[2], json!({"name": "small", "is_primary": true}));
}

#[tokio::test]
async fn a_quickshell_config_that_we_did_not_write_stays() {
    let rig = Rig::new().await;
    rig.write(".config/quickshell/souveraine/shell.qml", "theirs");
    let installed = rig.json(&["shell", "--install"]).await;
    assert_eq!(rig.read(".config/quickshell/souveraine/shell.qml"), "theirs");
    assert_has(&rig.read(&format!("{}/Souveraine/Bridge.qml", installed["path"].as_str().unwrap())), PROGRAM);
}

const WEIGHTS: &[u8] = b"GGUF and then some weights";
const FILE: &str = "/maker/tiny/resolve/main/tiny-Q4_K_M.gguf";

async fn with_hub() -> Rig {
    let mut rig = fresh().await;
    let sha256 =
        Sha256::digest(WEIGHTS).iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().concat();
    let file = |path| json!({"path": path, "lfs": {"oid": sha256, "size": WEIGHTS.len()}});
    let tree = json!([{"path": "README.md"}, file("tiny-F16.gguf"), file("tiny-Q4_K_M.gguf"), file("tiny-00001-of-00002.gguf")]);
    rig.model.always("/api/models/maker/tiny/tree/main", Reply::json(200, &tree));
    rig.variables.push(("HF_ENDPOINT", rig.model.url.clone()));
    rig
}

#[tokio::test]
async fn a_broken_download_resumes_whether_or_not_the_server_can() {
    for rest in [Reply::http(206, "", &WEIGHTS[10..]), Reply::http(200, "", WEIGHTS)] {
        let rig = with_hub().await;
        rig.model.always(FILE, Reply::http(302, "location: /cdn\r\n", ""));
        rig.model.script_at("/cdn", [Reply::http(200, "", &WEIGHTS[..10]), rest]);
        assert_has(&rig.fails(&["model", "install", "maker/tiny"]).await, "run this again to resume");
        assert_eq!(rig.json(&["model", "list"]).await, json!([]));

        assert_eq!(rig.json(&["model", "install", "maker/tiny"]).await["name"], "local:tiny-Q4_K_M");
        assert_eq!(rig.model.requests_at("/cdn")[1].headers["range"], "bytes=10-");
        assert_eq!(rig.read(".souveraine/models/tiny-Q4_K_M.gguf").as_bytes(), WEIGHTS);
    }
}

#[tokio::test]
async fn a_wrong_file_is_not_installed() {
    let rig = with_hub().await;
    rig.model.always(FILE, Reply::http(200, "", WEIGHTS.to_ascii_uppercase()));
    rig.write("notes.gguf", "not a model");
    rig.write("good.gguf", WEIGHTS);
    for (arguments, cause) in [
        (&["maker/tiny"][..], "its checksum"),
        (&["maker/tiny/huge.gguf"], "name one of its files: tiny-F16.gguf"),
        (&["maker/tiny/tiny-00001-of-00002.gguf"], "one part of a split model"),
        (&["maker/other"], "404"),
        (&["missing.gguf"], "neither a file here"),
        (&["notes.gguf"], "not a GGUF file"),
        (&["good.gguf", "--sha256", "00"], "its checksum"),
    ] {
        assert_has(&rig.fails(&[&["model", "install"], arguments].concat()).await, cause);
    }
    assert_eq!(std::fs::read_dir(rig.path(".souveraine/models")).unwrap().count(), 0);
}

#[tokio::test]
async fn installing_the_shell_removes_what_an_earlier_release_left_and_nothing_else() {
    let (rig, at) = (Rig::new().await, |name: &str| format!(".config/quickshell/souveraine/{name}"));
    rig.ok(&["shell", "--install"]).await;
    let files = std::fs::read_dir(rig.path(&at("")))
        .unwrap()
        .map(|file| file.unwrap().file_name().into_string().unwrap());
    let mark = at(&files.into_iter().find(|name| name.starts_with('.')).unwrap());
    rig.write(&mark, rig.read(&mark) + "Old.qml\n");
    for name in ["Old.qml", "Mine.qml"] {
        rig.write(&at(name), "");
    }
    rig.ok(&["shell", "--install"]).await;
    assert_eq!(
        ["Old.qml", "Mine.qml", "shell.qml"].map(|name| rig.path(&at(name)).exists()),
        [false, true, true]
    );
}

#[tokio::test]
async fn a_server_that_is_down_is_not_said_to_have_no_models() {
    let rig = Rig::new().await;
    rig.model.always("/v1/models", Reply::http(503, "", "Back soon"));
    let run = rig.run(&["model", "list"]).await;
    assert!(run.code == 1 && run.out.is_empty() && run.err.contains("Back soon"), "{run:?}");
}

#[tokio::test]
async fn a_second_init_with_the_same_server_keeps_the_background_model() {
    let rig = fresh().await;
    let init = ["init", "--yes", "--no-service", "--url", &rig.model.url, "--model", "large"];
    rig.ok(&[&init[..], &["--background-model", "small"]].concat()).await;
    rig.ok(&init).await;
    assert_has(&rig.read(".souveraine/config.toml"), "subconscious_model = \"small\"");
}
