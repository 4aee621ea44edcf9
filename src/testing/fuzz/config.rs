//! Fuzzes `config.toml`.

use crate::testing::fuzz;

#[test]
fn an_error_names_its_line() {
    let manual = include_str!("../../../docs/configuration.md").split("```toml\n").skip(1);
    let seeds: Vec<_> = manual.filter_map(|rest| rest.split("```").next()).collect();
    let dir = tempfile::tempdir().unwrap();
    fuzz::run_on_text(500, &seeds, |source| {
        std::fs::write(dir.path().join("config.toml"), source).unwrap();
        let errors = match super::file::read(&dir.path().join("config.toml")) {
            Ok(parsed) => parsed.faults.iter().map(ToString::to_string).collect(),
            Err(error) => vec![error.to_string()],
        };
        for error in errors {
            let place = error.split_once("config.toml:").map(|(_, rest)| rest);
            assert!(place.is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit())), "{error}");
        }
    });
}
