//! Saves the atmosphere as JSON and CSS files, which the service reloads and other programs can watch.

use std::io;
use std::path::Path;

use serde_json::{Value, json};

use super::{Theme, ThemeState};
use crate::base::folder::Folder;
use crate::base::{disk, persisted};

/// Loads the saved atmosphere, or the default if its file is missing or damaged.
pub fn load(folder: &Folder) -> io::Result<ThemeState> {
    Ok(parse(&persisted::read(&folder.state("atmosphere.json"))?).unwrap_or_default())
}

fn parse(saved: &Value) -> Option<ThemeState> {
    Some(ThemeState {
        theme: Theme::of_pair((saved["name"].as_str()?.into(), saved["seed"].as_str()?.into()))?,
        is_light: saved["scheme"] == "light",
        is_held: saved["held"] == true,
        desktop_is_light: saved["desktop_is_light"] == true,
        chosen: serde_json::from_value(saved["chosen_scheme"].clone()).unwrap_or_default(),
    })
}

/// Writes the files. The JSON goes last, so that a failure leaves the old atmosphere in force.
pub fn save(folder: &Folder, state: &ThemeState) -> io::Result<()> {
    let colors = state.colors();
    let lines =
        |line: fn(&str, &str) -> String| colors.iter().map(|(role, hex)| line(role, hex)).collect::<String>();
    let properties = lines(|role, hex| format!("  --{}: {hex};\n", role.replace('_', "-")));
    write(
        &folder.state("atmosphere.css"),
        &format!(":root {{\n  color-scheme: {};\n{properties}}}\n", state.scheme()),
    )?;
    write(&folder.state("atmosphere.gtk.css"), &lines(|role, hex| format!("@define-color {role} {hex};\n")))?;
    let (name, seed) = state.theme.pair();
    let saved = json!({
        "name": name,
        "seed": seed,
        "scheme": state.scheme(),
        "held": state.is_held,
        "desktop_is_light": state.desktop_is_light,
        "chosen_scheme": state.chosen,
        "colors": colors,
    });
    write(&folder.state("atmosphere.json"), &format!("{saved:#}\n"))
}

/// Writes a file only if its content changes, because watchers reload on every write.
fn write(path: &Path, text: &str) -> io::Result<()> {
    if disk::read_text(path).ok().flatten().as_deref() == Some(text) {
        Ok(())
    } else {
        disk::replace(path, text)
    }
}
