use std::fs;
use std::path::Path;
use std::time::Duration;

use super::*;

fn load_with(source: &str, variables: &[(&str, &str)]) -> Result<Settings, String> {
    let dir = tempfile::tempdir().unwrap();
    let dir = dir.path().to_str().unwrap();
    fs::write(format!("{dir}/config.toml"), source).unwrap();
    let base = [("HOME", "/home/someone"), ("SOUVERAINE_CONFIG_DIR", dir)];
    let settings = Settings::load(base.iter().chain(variables).copied().collect());
    let short = |text: &str| text.replace(&format!("{dir}/"), "");
    let mut settings = settings.map_err(|error| short(&error.0))?;
    settings.warnings = settings.warnings.iter().map(|warning| short(warning)).collect();
    Ok(settings)
}

/// Fails at any error, even one that leaves the rest usable.
fn load(source: &str) -> Result<Settings, String> {
    let settings = load_with(source, &[])?;
    if settings.faults.is_empty() { Ok(settings) } else { Err(settings.warnings[0].clone()) }
}

#[test]
fn every_example_in_the_manual_loads_without_a_warning() {
    let manual = [
        include_str!("../../../docs/configuration.md"),
        include_str!("../../../docs/search.md"),
        include_str!("../../../docs/security.md"),
        include_str!("../../../docs/http.md"),
        include_str!("../../../docs/commands.md"),
        include_str!("../../../tests/fixtures/released-manual.md"),
    ]
    .concat();
    let examples: Vec<_> =
        manual.split("```toml\n").skip(1).filter_map(|rest| rest.split("```").next()).collect();
    assert!(!examples.is_empty());
    for example in examples {
        assert_eq!(load(example).unwrap().warnings, [""; 0], "{example}");
    }
}

#[test]
fn an_error_names_the_file_the_line_and_the_key() {
    for (source, start) in [
        ("[server]\n\nenabled = \"yes\"", "config.toml:3: server.enabled: invalid type"),
        ("[server]\nbind = \"8283\"", "config.toml:2: server.bind: \"8283\" is not an address"),
        ("[logging]\nmax_size = \"big\"", "config.toml:2: logging.max_size: expected a size"),
        ("[logging]\nlevel = \"loud\"", "config.toml:2: logging.level: \"loud\" is not one of"),
        (
            "[bifrost]\nbase_url = \"localhost:1\"",
            "config.toml:2: bifrost.base_url: \"localhost:1\" is not a URL",
        ),
        ("[bifrost]\napi_key = \"${VAULT:x}\"", "config.toml:2: bifrost.api_key: expected ${KEYRING"),
        ("[bifrost]\nstall_timeout = 0", "config.toml:2: bifrost.stall_timeout: expected a time"),
        ("[policy]\n\"dock.*\" = \"maybe\"", "config.toml:2: policy.dock.*: unknown variant `maybe`"),
        ("\n[providers.home]\n", "config.toml:2: providers.home: base_url is missing"),
    ] {
        let error = load(source).unwrap_err();
        assert!(error.starts_with(start), "{error}");
    }
}

#[test]
fn a_syntax_error_does_not_quote_the_secret_on_its_line() {
    let error = load("[bifrost]\napi_key = sk-very-secret\n").unwrap_err();
    assert!(error.starts_with("config.toml:2: api_key: "), "{error}");
    assert!(!error.contains("very-secret"), "{error}");
    let error = load("[bifrost]\napi_key: \"very-secret==\"\n").unwrap_err();
    assert!(error.starts_with("config.toml:2: ") && !error.contains("very-secret"), "{error}");
}

#[test]
fn an_unknown_key_gets_the_nearest_known_one() {
    let source = "base_url = \"x\"\n[bifrost]\nprimary_modle = \"m\"\n[loging]\n";
    let mut warnings = load(source).unwrap().warnings;
    warnings.sort();
    assert_eq!(
        warnings,
        [
            "config.toml:1: unknown key base_url; did you mean bifrost.base_url?",
            "config.toml:3: unknown key bifrost.primary_modle; did you mean bifrost.primary_model?",
            "config.toml:4: unknown key loging; did you mean logging?",
        ]
    );
}

#[test]
fn an_unknown_key_is_not_sent_to_a_table_about_something_else() {
    for (source, advice, right) in [
        ("[bifrost]\nmodel = \"m\"", "did you mean", "bifrost.primary_model"),
        ("[server]\nport = 80", "the keys there are", "bind"),
        ("[consciousness]\nenabled = false", "did you mean", "consciousness.n1_enabled"),
    ] {
        let warning = load(source).unwrap().warnings.concat();
        assert!(warning.contains(advice) && warning.contains(right), "{warning}");
    }
}

#[test]
fn a_variable_beats_the_file() {
    let source = "[logging]\nlevel = \"warn\"\n[server]\nbind = \"127.0.0.1:1\"\ndata_dir = \"~/a\"";
    assert_eq!(load(source).unwrap().folder.profiles(), Path::new("/home/someone/a/agents"));

    let variables = [
        ("SOUVERAINE_LOG_LEVEL", "DEBUG"),
        ("SOUVERAINE_SERVER_BIND", "localhost:2"),
        ("SOUVERAINE_SERVER_DATA", "/b"),
        ("SOUVERAINE_PROBE", "none"),
    ];
    let Settings { config, folder, .. } = load_with(source, &variables).unwrap();
    assert_eq!(config.logging.level.0, tracing::Level::DEBUG);
    assert_eq!(config.server.bind.0.port(), 2);
    assert_eq!(folder.profiles(), Path::new("/b/agents"));
    assert_eq!(config.init.probe, []);

    let error = load_with("", &[("SOUVERAINE_SERVER_BIND", "x")]).unwrap_err();
    assert!(error.starts_with("SOUVERAINE_SERVER_BIND: "), "{error}");
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let source = "[server]\nstock_shell = \"\"\n[local]\nidle_timeout = \"2m\"\n";
    let plain = load(source).unwrap().config;
    assert_eq!(
        (plain.server.stock_shell, plain.local.idle_timeout.0),
        (StockShell::Off, Duration::from_mins(2))
    );
    assert_eq!(load(&format!("\u{feff}{}", source.replace('\n', "\r\n"))).unwrap().config, plain);
}

#[test]
fn a_blank_path_is_not_set_and_a_blank_level_is_refused() {
    let blank =
        "[server]\ndata_dir = \"\"\n[logging]\npath = \" \"\n[local]\nserver = \"\"\nchat_template = \"\"";
    assert_eq!(load(blank).unwrap().config, Config::default());
    assert!(load("[logging]\nlevel = \"\"").unwrap_err().contains("is not one of"));
}

#[test]
fn a_base_url_is_read_as_people_paste_it() {
    for pasted in ["http://h:1", "http://h:1/v1/", " http://h:1/v1/chat/completions"] {
        let url = BaseUrl::try_from(pasted.to_owned()).unwrap();
        assert_eq!(url.join("/models").as_str(), "http://h:1/v1/models");
        assert_eq!(url.beside("/props").as_str(), "http://h:1/props");
    }
    let private = BaseUrl::try_from("https://me:secret@h/v1?key=secret".to_owned()).unwrap();
    assert_eq!(private.to_string(), "https://h/v1");
}

#[tokio::test]
async fn secrets_come_from_a_variable_a_file_or_a_command() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("key"), "from-file\r\n").unwrap();
    let environment: Environment =
        [("KEY", "from-env"), ("SOUVERAINE_CONFIG_DIR", dir.path().to_str().unwrap())].into_iter().collect();
    let resolve =
        async |text: &str| SecretRef::try_from(text.to_owned()).unwrap().resolve(&environment).await;

    for (reference, key) in [
        ("${ENV:KEY}", "from-env"),
        ("${FILE:key}", "from-file"),
        ("${CMD:printf 'from-command\\nnotes'}", "from-command"),
        ("itself", "itself"),
    ] {
        assert_eq!(resolve(reference).await.unwrap().unwrap().expose(), key);
    }
    assert_eq!(resolve("").await, Ok(None));
    assert_eq!(
        resolve("${ENV:GONE}").await.unwrap_err(),
        "the secret ${ENV:GONE} is missing: GONE is not set in this command's environment"
    );
    for endless in ["${FILE:/dev/zero}", "${CMD:yes}"] {
        assert!(resolve(endless).await.unwrap_err().ends_with("over 1 MiB"), "{endless}");
    }
}

#[test]
fn a_config_is_bounded() {
    assert!(load(&"#".repeat(small_file::MAX_BYTES)).is_ok());
    assert_eq!(load(&"#".repeat(small_file::MAX_BYTES + 1)).unwrap_err(), "config.toml: it is over 1 MiB");
}

#[test]
fn an_edit_keeps_comments_and_links() {
    let dir = tempfile::tempdir().unwrap();
    let link = dir.path().join("config.toml");
    let target = dir.path().join("dotfile");
    fs::write(&target, "[bifrost]\n# mine\nprimary_model = \"a\"\napi_key = \"k\"\n").unwrap();
    std::os::unix::fs::symlink(&target, &link).unwrap();

    set(&link, "bifrost", &[("primary_model", Some("b\"c")), ("api_key", None)]).unwrap();
    assert!(link.is_symlink());
    assert_eq!(fs::read_to_string(target).unwrap(), "[bifrost]\n# mine\nprimary_model = 'b\"c'\n");
}

#[test]
fn a_source_is_turned_off_in_any_case_and_a_misspelt_one_turns_off_all_but_the_essential() {
    let check = |settings: Result<Settings, String>| {
        settings.unwrap().check_sources(&["udev", "upower", "shell"], &["shell"])
    };
    let off = |settings: &Settings| ["udev", "upower", "shell"].map(|name| settings.config.body.is_off(name));
    assert_eq!(off(&check(load("[body]\noff = [\" Udev\"]")).unwrap()), [true, false, false]);
    let misspelt = check(load("[body]\noff = [\"udve\"]")).unwrap();
    assert!(misspelt.warnings[0].contains(": body.off: expected one of udev, upower, shell, not \"udve\""));
    assert_eq!(off(&misspelt), [true, true, false]);
    assert_eq!(off(&check(load_with("[body]\noff = udev", &[])).unwrap()), [true, true, false]);
    assert_eq!(
        check(load_with("", &[(BODY_OFF, "udev, shel")])).unwrap_err().0,
        "SOUVERAINE_BODY_OFF: expected one of udev, upower, shell, not \" shel\""
    );
}

#[tokio::test(start_paused = true)]
async fn a_key_is_missing_after_10_seconds() {
    let stuck = SecretRef::Command("exec tail -f /dev/null".into());
    let began = tokio::time::Instant::now();
    let why = stuck.resolve(&Environment::default()).await.unwrap_err();
    assert!(why.contains("did not answer in time"), "{why}");
    assert_eq!(began.elapsed().as_secs(), 10);
}

#[test]
fn the_stock_shells_port_is_used_only_where_that_shell_is_installed() {
    let dir = tempfile::tempdir().unwrap();
    let settings = load_with("", &[("XDG_CONFIG_DIRS", dir.path().to_str().unwrap())]).unwrap();
    let port_with = |file: &str| {
        crate::base::disk::replace(&dir.path().join("quickshell").join(file), "").unwrap();
        settings.stock_shell_address().map(|address| address.port())
    };
    let files = ["other/shell.qml", "souveraine/shell.qml", "souveraine/Souveraine/Bridge.qml"];
    assert_eq!(files.map(port_with), [None, Some(8484), None]);
}

mod faults;
#[path = "../../testing/fuzz/config.rs"]
mod fuzz;
