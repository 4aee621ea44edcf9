//! Sets up search by meaning: an embedding model, and the server that runs it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::bert::{DESCRIPTION_FILES, Description};
use super::hub::{Hub, WEIGHTS};
use super::{install, runtime};
use crate::base::clock::Clock;
use crate::base::config::{self, Settings};
use crate::base::disk::{self, At};
use crate::bifrost::{self, Bifrost, LOCAL, library};
use crate::cli::client::reload_service;
use crate::cli::output;

/// It knows twelve languages, has the Apache licence, and is small enough to embed a query in a few milliseconds.
const DEFAULT: &str = "ibm-granite/granite-embedding-107m-multilingual";

/// Installs a model and turns it on. Returns its name and its file.
pub async fn install(
    settings: &Settings,
    source: Option<&str>,
    sha256: Option<String>,
) -> Result<(String, PathBuf)> {
    let dir = settings.folder.recall_models();
    disk::create_dirs(&dir)?;
    let file = get_model(settings, source.unwrap_or(DEFAULT), sha256, &dir).await?;
    if settings.config.local.server.is_none() && bifrost::find_server(settings).is_err() {
        install_server(settings)?;
    }
    let name = format!("{LOCAL}:{}", library::name(&file));
    turn_on(settings, &name).await?;
    Ok((name, file))
}

/// Makes a model the one for recall, once it has made a vector.
pub async fn turn_on(settings: &Settings, name: &str) -> Result<()> {
    let bifrost = Bifrost::load(settings.clone().into(), Clock::System);
    let tried = bifrost.embedder(name).embed(&["A test.".into()]).await;
    bifrost.stop_local().await;
    tried.with_context(|| format!("{name} made no vector, so recall stays as it was"))?;
    config::set(&settings.file, "recall", &[("model", Some(name))])?;
    reload_service(&settings.folder).await
}

async fn get_model(settings: &Settings, source: &str, sha256: Option<String>, dir: &Path) -> Result<PathBuf> {
    let name = Path::new(source).file_name().context("name a model")?.to_string_lossy();
    let target = dir.join(format!("{name}.gguf"));
    let hub = Hub::new(&settings.environment)?;
    let mut files: [Vec<u8>; 3] = Default::default();
    let (description, weights) = if Path::new(source).is_dir() {
        let read = |name: &str| std::fs::read(Path::new(source).join(name)).at(&Path::new(source).join(name));
        for (file, name) in files.iter_mut().zip(DESCRIPTION_FILES) {
            *file = read(name)?;
        }
        (Description::parse(&files)?, read(WEIGHTS)?)
    } else if install::is_local(source) {
        return Ok(install::gguf(settings, source, sha256, dir).await?.0);
    } else if target.is_file() && sha256.is_none() {
        return Ok(target);
    } else if let Some(remote) = hub.weights(source).await? {
        for (file, name) in files.iter_mut().zip(DESCRIPTION_FILES) {
            *file = hub.read(source, name).await?;
        }
        (Description::parse(&files)?, install::fetch(&hub, &remote, dir).await?)
    } else {
        return Ok(install::gguf(settings, source, sha256, dir).await?.0);
    };
    install::check(WEIGHTS, &weights, sha256.as_deref())?;
    output::note(&format!("Converting {name} for llama.cpp."));
    disk::replace(&target, description.convert(&weights)?)?;
    Ok(target)
}

fn install_server(settings: &Settings) -> Result<()> {
    ensure!(
        runtime::run("get-llama", settings.folder.models().join("runtime"), settings)?,
        "llama.cpp could not be installed. Install it yourself, so that llama-server is on PATH, and run this again"
    );
    Ok(())
}
