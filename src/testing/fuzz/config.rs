//! Fuzzes `config.toml`.

use crate::testing::fuzz;

#[test]
fn an_error_names_its_line() {
    let manual = include_str!("../../../docs/configuration.md").split("```toml\n").skip(1);
    let seeds: Vec<_> = manual.filter_map(|rest| rest.split("```").next()).collect();
    let dir = tempfile::tempdir().unwrap();
    fuzz::run_on_text(500, &seeds, |source| {
        std::fs::write(dir.path().join("config.toml"), source).unwrap();
        if let Err(error) = super::file::read(&dir.path().join("config.toml")) {
            let place = error.to_string().split_once("config.toml:").map(|(_, rest)| rest.to_owned());
            assert!(place.is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit())), "{error}");
        }
    });
}
