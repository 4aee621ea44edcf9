//! Fuzzes desktop entries.

use super::*;
use crate::testing::fuzz;

#[test]
fn an_app_has_a_name_and_a_command_has_a_program() {
    let seed = "[Desktop Entry]\nType=Application\nName=Kiln\nName[de]=Ofen\\s2\nKeywords=clay;fire;\nIcon=kiln\n\
        OnlyShowIn=sway;\nExec=sh -c \"kiln --title %c \\\\\"%k\\\\\" %U\" %i --file=%f 100%%\n[Desktop Action a]\nExec=b\n";
    let dir = tempfile::tempdir().unwrap();
    let file = dir.path().join("kiln.desktop");
    let environment = [("LANG", "de_DE.UTF-8"), ("XDG_CURRENT_DESKTOP", "sway")].into_iter().collect();
    fuzz::run(1000, &[seed], |entry| {
        std::fs::write(&file, entry).unwrap();
        let Some(app) = App::read("kiln", &file, &environment) else { return };
        assert!(!app.untranslated_name.is_empty() && app.command().is_none_or(|words| !words.is_empty()));
    });
}
