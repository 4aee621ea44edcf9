//! What is left of a config that has an error.

use super::*;

const GATEWAY: &str = "[bifrost]\nbase_url = 'http://gateway/v1'\nprimary_model = 'big'\n";

fn damaged(source: &str) -> Settings {
    let settings = load_with(source, &[]).unwrap();
    assert!(settings.first_error().is_some(), "{source}");
    settings
}

#[test]
fn an_error_costs_only_its_own_key() {
    let around = |line: &str| format!("{GATEWAY}{line}\nmax_retries = 9\n[policy]\nbash = 'ask'\n");
    let sound = load(&around("")).unwrap().config;
    for line in [
        "temperature = warm",
        "temperature = 'warm'",
        "temperature: 0.5",
        "temperature 0.5",
        "temperature =",
        "temperature = “0.5”",
        "reasoning_effort = \"low",
        "fallback_models = ['a'",
        "fallback_models = [1]",
        "fallback_models = [\n  'a'\n  'b',\n]",
        "max_retries = 9",
        "temperature = warm\nstall_timeout = 0",
    ] {
        let settings = damaged(&around(line));
        assert_eq!(settings.config, sound, "{line}");
        assert!(settings.require_model(None).is_ok() && settings.require(&["policy"]).is_ok(), "{line}");
    }
}

#[test]
fn any_typo_in_the_policy_denies_everything() {
    for policy in [
        "[policy]\nbash = 'dney'",
        "[policy]\nbash = deny",
        "[policy]\n'dock.*' = 'allow'\ndock.pin = 'deny'",
        "[policy]\nbash = 'allow'\nbash = 'deny'",
        "[policy]\nsecrets = 'allow'\n[policy]\nbash = 'deny'",
        "[policy\nbash = 'deny'",
        "policy]\nbash = 'deny'",
        "Policy\nbash = 'deny'",
        "[polcy]\nbash = 'deny'",
        "[[policy]]\nbash = 'deny'",
        "# [policy]\nbash = 'deny'",
    ] {
        let settings = damaged(&format!("{GATEWAY}{policy}\n"));
        assert_eq!(settings.config.policy, Policy::denying_all(), "{policy}");
        assert!(settings.require(&["policy"]).is_err() && settings.require_model(None).is_ok(), "{policy}");
    }
}

#[test]
fn a_typo_in_a_limit_leaves_it_strict() {
    type IsStrict = fn(&Settings) -> bool;
    let cases: [(&[&str], IsStrict); 8] = [
        (
            &[
                "private_memory = 'dney'",
                "private_memory = deny",
                "privat_memory = 'deny'",
                "[local]\nprivate_memory = 'deny'",
            ],
            |it| it.config.bifrost.private_memory == Verdict::Deny && it.require_model(None).is_ok(),
        ),
        (&["[providers.a]\nbase_url = 'http://a'\nprivate_memory = 0"], |it| {
            it.config.providers["a"].private_memory == Verdict::Deny
        }),
        (
            &[
                "[server]\nenabled = no",
                "[server]\nenabeld = false",
                "[server\nenabled = false",
                "[server]\nbind = '1'",
            ],
            |it| !it.config.server.enabled,
        ),
        (
            &[
                "[spending]\ndaily_limit = 2,50",
                "[spending]\ndaily_limt = 2",
                "daily_limit = 2",
                "[spending]\ndaily_limit = 2\n[prices.big]\ninput = '$3'\noutput = 9",
            ],
            |it| it.require_model(None).is_err() && it.require_model(Some("local:")).is_ok(),
        ),
        (&["[recall]\nautomatic = 'no'", "[recall]\nautomatc = false"], |it| !it.config.recall.automatic),
        (&["[body]\nlearn = False"], |it| !it.config.body.learn),
        (&["[reflexes]\nenabled = off"], |it| !it.config.reflexes.enabled),
        (
            &[
                "[mcp.a]\ncommand = 'a'\ndisabled = yes",
                "[mcp.a]\ncommand = 'a'\ndisable = true",
                "[mcp.a]\ncommand = 'a'\nargs = '--read-only'",
            ],
            |it| it.config.mcp_servers().next().is_none(),
        ),
    ];
    for (sources, is_strict) in cases {
        for source in sources {
            assert!(is_strict(&damaged(&format!("{GATEWAY}{source}\n"))), "{source}");
        }
    }
}

#[test]
fn a_model_whose_server_has_an_error_is_refused_and_not_sought_elsewhere() {
    for provider in ["[providers.home]\nbase_url = 'home:1'", "[providers.home\nbase_url = 'http://home'"] {
        let settings = damaged(&format!("{GATEWAY}{provider}\n"));
        assert!(settings.require_model(Some("home:small")).is_err(), "{provider}");
        assert!(settings.require_model(Some("llama:8b")).is_ok() && settings.faults.len() == 1, "{provider}");
    }
    assert!(damaged("[bifrost]\nbase_url = http://gateway").require_model(Some("big")).is_err());
}

#[test]
fn a_command_goes_to_no_other_machine_or_folder_than_was_meant() {
    let source = "[client]\ndefault_remote = home";
    assert!(damaged(source).remote().is_err());
    assert!(load_with(source, &[(DEFAULT_REMOTE, "local")]).unwrap().remote().unwrap().is_none());
    for source in
        ["[server]\ndata_dir = ~/a", "[server]\ndata_dri = '~/a'", "[server\ndata_dir = '~/a'", "[what\n"]
    {
        assert!(load_with(source, &[]).is_err(), "{source}");
    }
}

#[test]
fn a_config_may_have_20_errors() {
    for value in ["wrong", "'wrong'"] {
        let policy =
            |count| (0..count).fold("[policy]\n".to_owned(), |all, it| format!("{all}a{it} = {value}\n"));
        assert_eq!(damaged(&policy(20)).faults.len(), 20);
        assert!(load_with(&policy(21), &[]).is_err());
    }
}

#[test]
fn on_a_reload_a_table_with_an_error_keeps_its_values_unless_it_is_a_limit() {
    let dir = tempfile::tempdir().unwrap();
    let write = |source: &str| fs::write(dir.path().join("config.toml"), source).unwrap();
    write(&format!("{GATEWAY}api_key = 'old'\n[policy]\nbash = 'allow'\n"));
    let environment = [("HOME", "/home/someone"), ("SOUVERAINE_CONFIG_DIR", dir.path().to_str().unwrap())];
    let old = Settings::load(environment.into_iter().collect()).unwrap();

    write(
        "[bifrost]\nbase_url = 'http://other'\napi_key = new\n[policy]\nbash = 'dney'\n[body]\nlearn = false",
    );
    let new = old.load_again().unwrap().load_again().unwrap();
    assert_eq!(new.config.bifrost, old.config.bifrost, "the old key must not go to the new server");
    assert!(new.require_model(None).is_ok() && !new.config.body.learn);
    assert_eq!(new.config.policy, Policy::denying_all());
    assert!(
        new.warnings.iter().any(|it| it.starts_with("[bifrost] was not reloaded: ")),
        "{:?}",
        new.warnings
    );
}
