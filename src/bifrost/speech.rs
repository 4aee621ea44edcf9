//! Turns text into speech with Piper, which reads lines and writes the samples of each as soon as it has them.

use std::path::PathBuf;

use serde_json::Value;
use tokio::process::Command;

use super::Error;
use crate::base::config::{Environment, Settings};

const HOW_TO_INSTALL: &str = "Run `souveraine model install --for speech`.";

pub struct Voice {
    program: PathBuf,
    model: PathBuf,
    pub samples_per_second: u64,
}

/// `PATH` is not searched for `piper`, which on most systems is a program for gaming mice.
pub fn find_program(settings: &Settings) -> Option<PathBuf> {
    let own = settings.folder.voices().join("runtime/bin/piper");
    Some(own).filter(|own| own.is_file()).or_else(|| settings.environment.find_program("piper-tts"))
}

/// Returns the voice's model. Its settings are in a file of the same name plus `.json`.
pub fn model_file(settings: &Settings, name: &str) -> PathBuf {
    settings.folder.voices().join(format!("{name}.onnx"))
}

impl Voice {
    /// Blocks on disk I/O.
    pub fn new(settings: &Settings, name: &str) -> Result<Self, Error> {
        let missing = |what: &str| Error::NotSetUp(format!("{what} is not installed. {HOW_TO_INSTALL}"));
        let model = model_file(settings, name);
        let described = std::fs::read(model.with_added_extension("json")).ok().filter(|_| model.is_file());
        let rate = described
            .and_then(|json| serde_json::from_slice::<Value>(&json).ok()?["audio"]["sample_rate"].as_u64());
        Ok(Self {
            samples_per_second: rate.ok_or_else(|| missing(&format!("The voice {name}")))?,
            program: find_program(settings).ok_or_else(|| missing("Piper"))?,
            model,
        })
    }

    /// Returns a command that writes one channel of 16-bit samples.
    pub fn command(&self) -> Command {
        let mut command = Environment::of_process().command(&self.program);
        command
            .arg("--model")
            .arg(&self.model)
            .arg("--output-raw")
            .env("PYTHONIOENCODING", "utf-8")
            .kill_on_drop(true);
        command
    }
}
