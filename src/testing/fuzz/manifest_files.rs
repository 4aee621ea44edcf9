//! Fuzzes the manifest files in `surfaces/`.

use super::*;
use crate::testing::fuzz;

#[test]
fn manifest_files() {
    let dir = tempfile::tempdir().unwrap();
    let seeds = BUNDLED.files().map(include_dir::File::contents).collect::<Vec<_>>();
    fuzz::run(500, &seeds, |source| {
        std::fs::write(dir.path().join("own.toml"), source).unwrap();
        let Ok(manifest) = read(&dir.path().join("own.toml")) else { return };
        crate::action::surfaces::fuzz::exercise(&manifest);
        for method in manifest.methods.values() {
            let arguments = method.parameters.iter().map(|it| (it.name.clone(), "a; b")).collect();
            let filled = words::fill(&method.run, &arguments).unwrap();
            assert_eq!((filled.len(), &filled[0]), (method.run.len(), &method.run[0]));
        }
    });
}
