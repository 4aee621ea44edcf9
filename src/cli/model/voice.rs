//! Sets up hearing and speech: a model, the program that runs it, and the programs for sound.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use tokio::io::AsyncWriteExt;

use super::hub::{Hub, WEIGHTS};
use super::{install, runtime, whisper};
use crate::base::config::{self, Settings};
use crate::base::disk::{self, At};
use crate::bifrost::hearing::{self, Recognizer};
use crate::bifrost::library;
use crate::bifrost::speech::{self, Voice};
use crate::cli::output;

/// `tiny` mishears short commands, and `small` takes three times as long.
const DEFAULT_WHISPER: &str = "base";
const VOICES: &str = "rhasspy/piper-voices";
/// By language. The first serves for any other.
const DEFAULT_VOICES: [&str; 4] =
    ["en_US-ljspeech-medium", "de_DE-thorsten-medium", "fr_FR-siwis-medium", "es_ES-davefx-medium"];

/// Installs a Whisper model and turns it on. Returns its name and its file.
pub async fn install_hearing(
    settings: &Settings,
    source: Option<&str>,
    sha256: Option<&str>,
) -> Result<(String, PathBuf)> {
    let source = match source.unwrap_or(DEFAULT_WHISPER) {
        source if source.contains('/') || install::is_local(source) => source.to_owned(),
        size => format!("openai/whisper-{}", size.trim_start_matches("whisper-")),
    };
    let name = Path::new(source.trim_end_matches(".bin"))
        .file_name()
        .context("name a model")?
        .to_string_lossy()
        .into_owned();
    let (dir, file) = (settings.folder.hearing_models(), hearing::model_file(settings, &name));
    disk::create_dirs(&dir)?;
    if !file.is_file() || install::is_local(&source) || sha256.is_some() {
        disk::replace(&file, get_whisper(settings, &source, sha256).await?)?;
    }
    ensure!(
        hearing::find_program(settings).is_some()
            || runtime::run("get-whisper", dir.join("runtime"), settings)?,
        "whisper.cpp could not be installed. Install it yourself, so that whisper-cli is on PATH, and run this again"
    );
    need("parec", "record", settings)?;
    need("ffmpeg", "read a sound file", settings)?;
    turn_on_hearing(settings, &name).await.map(|()| (name, file))
}

async fn get_whisper(settings: &Settings, source: &str, sha256: Option<&str>) -> Result<Vec<u8>> {
    let hub = Hub::new(&settings.environment)?;
    let (path, dir) = (Path::new(source), settings.folder.hearing_models());
    let read = |file: &Path| std::fs::read(file).at(file);
    let is_local = install::is_local(source);
    if !path.is_dir() && (is_local || path.extension().is_some_and(|end| end == "bin")) {
        let model =
            if is_local { read(path)? } else { install::fetch(&hub, &hub.file(source).await?, &dir).await? };
        ensure!(model.starts_with(whisper::MAGIC), "{source} is not a model for whisper.cpp");
        return install::check(source, &model, sha256).map(|()| model);
    }
    let mut files: [Vec<u8>; 3] = Default::default();
    for (file, name) in files.iter_mut().zip(whisper::DESCRIPTION_FILES) {
        *file = if is_local {
            read(&path.join(name))?
        } else {
            hub.read(source, name).await.with_context(|| source.to_owned())?
        };
    }
    let header = whisper::header(&files)?;
    let weights = if is_local {
        read(&path.join(WEIGHTS))?
    } else {
        install::fetch(&hub, &hub.file(&format!("{source}/{WEIGHTS}")).await?, &dir).await?
    };
    install::check(WEIGHTS, &weights, sha256)?;
    output::note(&format!("Converting {source} for whisper.cpp."));
    whisper::convert(header, &weights)
}

/// Makes a model the one for hearing, once it has run.
pub async fn turn_on_hearing(settings: &Settings, name: &str) -> Result<()> {
    Recognizer::new(settings, name)?.transcribe(&vec![0; hearing::SAMPLES_PER_SECOND]).await?;
    Ok(config::set(&settings.file, "hearing", &[("model", Some(name))])?)
}

/// Installs a Piper voice and turns it on. Returns its name and its file.
pub async fn install_speech(
    settings: &Settings,
    source: Option<&str>,
    sha256: Option<&str>,
) -> Result<(String, PathBuf)> {
    let language = format!("{}_", settings.environment.language());
    let source = source
        .or(DEFAULT_VOICES.into_iter().find(|name| name.starts_with(&language)))
        .unwrap_or(DEFAULT_VOICES[0]);
    let name = if install::is_local(source) { library::name(source.as_ref()) } else { source.to_owned() };
    let (dir, file) = (settings.folder.voices(), speech::model_file(settings, &name));
    disk::create_dirs(&dir)?;
    if !file.is_file() || install::is_local(source) || sha256.is_some() {
        let (description, model) = get_voice(settings, source).await?;
        install::check(source, &model, sha256)?;
        disk::replace(&file.with_added_extension("json"), description)?;
        disk::replace(&file, model)?;
    }
    ensure!(
        speech::find_program(settings).is_some() || runtime::run("get-piper", dir.join("runtime"), settings)?,
        "Piper could not be installed. Install it yourself, so that piper-tts is on PATH, and run this again"
    );
    need("parec", "speak", settings)?;
    turn_on_speech(settings, &name).await.map(|()| (name, file))
}

/// Returns a voice's settings and its model.
async fn get_voice(settings: &Settings, source: &str) -> Result<(Vec<u8>, Vec<u8>)> {
    if install::is_local(source) {
        let read = |file: &Path| std::fs::read(file).at(file);
        return Ok((read(format!("{source}.json").as_ref())?, read(source.as_ref())?));
    }
    let language = source.split_once('_').filter(|_| source.split('-').count() == 3 && !source.contains('/'));
    let (language, _) = language.with_context(|| {
        format!("{source} is neither a file here nor a voice's name, such as {}", DEFAULT_VOICES[0])
    })?;
    let path = format!("{language}/{}/{source}.onnx", source.replace('-', "/"));
    let hub = Hub::new(&settings.environment)?;
    let description = hub.read(VOICES, &format!("{path}.json")).await?;
    let model = hub.file(&format!("{VOICES}/{path}")).await?;
    Ok((description, install::fetch(&hub, &model, &settings.folder.voices()).await?))
}

/// Makes a voice the one that speaks, once it has made a sound.
pub async fn turn_on_speech(settings: &Settings, name: &str) -> Result<()> {
    let mut command = Voice::new(settings, name)?.command();
    let mut piper = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let _ = piper.stdin.take().context("Piper has no input")?.write_all(b"1\n").await;
    let spoken = piper.wait_with_output().await?;
    let errors = String::from_utf8_lossy(&spoken.stderr);
    ensure!(
        !spoken.stdout.is_empty(),
        "{name} made no sound: {}",
        errors.lines().next_back().unwrap_or_default()
    );
    Ok(config::set(&settings.file, "speech", &[("voice", Some(name))])?)
}

fn need(program: &str, purpose: &str, settings: &Settings) -> Result<()> {
    if settings.environment.find_program(program).is_none() && !runtime::run("need", program, settings)? {
        output::warn(&format!("{program} could not be installed, and `listen` needs it to {purpose}"));
    }
    Ok(())
}
