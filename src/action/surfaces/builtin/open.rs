//! The `open` surface: opens a file or link in the user's default app.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use futures_util::future::BoxFuture;
use serde_json::Value;

use super::{BuiltIn, Device, address, text};
use crate::action::authority::{PathPolicy, Place, Scope};
use crate::action::surfaces::provider::{Admission, Provider, Reply};
use crate::action::surfaces::session;
use crate::base::config::Settings;
use crate::base::protocol::{Refusal, RefusalCode};
use crate::base::sync::blocking;

pub const SURFACE: BuiltIn = BuiltIn { manifest: MANIFEST, provider: |device| Box::new(Open(device)) };

const MANIFEST: &str = r#"
surface = "open"
summary = "Shows the person a file or a link, in their own app for it"

[methods.file]
summary = "Open a document or a folder, never a program"
parameters = [{ name = "path", type = "string", summary = "absolute, or from ~" }]
effect = "disruptive"

[methods.link]
summary = "Open a web, mail, phone or map link"
parameters = [{ name = "url", type = "string" }]
effect = "disruptive"
"#;

/// The allowed URL schemes. Any other would start whichever program has registered it.
const SCHEMES: &[&str] = &["https", "http", "mailto", "tel", "geo"];
/// Extensions of files that their default app runs or installs, even without the execute permission.
const PROGRAM_EXTENSIONS: &str = "apk appimage bat cmd com deb desktop exe flatpak flatpakref flatpakrepo jar jnlp kdelnk lnk msi rpm run snap";
const PROGRAM_SIGNATURES: [&[u8]; 3] = [b"\x7fELF", b"#!", b"MZ"];

struct Open(Device);

impl Provider for Open {
    fn check_arguments<'a>(&'a self, method: &'a str, arguments: &'a mut Value) -> BoxFuture<'a, Admission> {
        Box::pin(async move {
            if method == "link" {
                let url = address::parse(text(arguments, "url"), SCHEMES)?;
                arguments["url"] = url.as_str().into();
                return Ok(Some(address::scope("open.link", &url)));
            }
            let path = self.document(text(arguments, "path")).await?;
            let place = Path::new(&path).parent().unwrap_or(Path::new("/")).display().to_string();
            arguments["path"] = path.into();
            Ok(Some(Scope::Place { method: "open.file".into(), place }))
        })
    }

    fn invoke<'a>(&'a self, method: &'a str, arguments: &'a Value) -> BoxFuture<'a, Reply> {
        Box::pin(async move {
            let url = text(arguments, "url");
            let path = text(arguments, "path");
            // The file may have been swapped while the owner was being asked.
            if method == "file" && self.document(path).await? != path {
                return Err(RefusalCode::RefusedByState.because("the path leads elsewhere now").into());
            }
            let words = ["xdg-open", if method == "file" { path } else { url }].map(String::from);
            session::launch(
                "open",
                &words,
                None,
                session::Parent::Manager,
                &self.0.base.settings().environment,
            )
            .await
            .map(|_| None)
        })
    }
}

impl Open {
    async fn document(&self, typed: &str) -> Result<String, Refusal> {
        let settings = self.0.base.settings();
        let typed = typed.to_owned();
        blocking(move || document(&typed, &settings)).await
    }
}

/// Resolves a path, and refuses it unless it is a document or folder that is safe to open.
fn document(typed: &str, settings: &Settings) -> Result<String, Refusal> {
    let invalid = |why: &dyn std::fmt::Display| {
        RefusalCode::InvalidArgument.because(format!("{}: {why}", crate::base::text::headline(typed, 200)))
    };
    let path = settings.environment.expand(typed.as_ref(), "".as_ref()).map_err(|error| invalid(&error))?;
    if !path.is_absolute() {
        return Err(invalid(&"give an absolute path"));
    }
    let path = path.canonicalize().map_err(|error| invalid(&error))?;
    if matches!(
        PathPolicy::for_no_agent(settings).place(&path),
        Place::Closed | Place::Secret | Place::Memory(_)
    ) {
        return Err(RefusalCode::NotPermitted
            .because("that path belongs to the service, or is where secrets are kept"));
    }
    if !path.is_dir() && could_run(&path).map_err(|error| invalid(&error))? {
        return Err(RefusalCode::NotPermitted
            .because("that could be run as a program, and open does not run programs"));
    }
    path.to_str().map(str::to_owned).ok_or_else(|| invalid(&"its real name is not UTF-8"))
}

fn could_run(path: &Path) -> std::io::Result<bool> {
    let metadata = path.metadata()?;
    let mut start = Vec::new();
    if !metadata.is_file() {
        return Err(std::io::Error::other("it is not a plain file"));
    }
    File::open(path)?.take(4096).read_to_end(&mut start)?;
    let extension = path.extension().unwrap_or_default();
    Ok(metadata.permissions().mode() & 0o111 != 0
        || PROGRAM_EXTENSIONS.split(' ').any(|program| extension.eq_ignore_ascii_case(program))
        || PROGRAM_SIGNATURES.iter().any(|program| start.starts_with(program))
        || start.split(|byte| *byte == b'\n').any(|line| line.trim_ascii().ends_with(b"Desktop Entry]")))
}
