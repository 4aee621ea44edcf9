//! Turns speech into text with whisper.cpp. It runs once for each recording, which it reads from a pipe.

use std::path::PathBuf;
use std::process::Stdio;

use regex::Regex;
use tokio::io::AsyncWriteExt;

use super::Error;
use crate::base::config::{Environment, Settings};
use crate::base::text;

/// Whisper hears one channel of 16-bit samples, at this rate.
pub const SAMPLES_PER_SECOND: usize = 16_000;
const HOW_TO_INSTALL: &str = "Run `souveraine model install --for hearing`.";
/// Whisper pads any sound to 30 seconds, which are 1,500 positions. Fewer take less time, but it starts to repeat
/// itself when the padding is very short.
const POSITIONS_PER_SECOND: usize = 50;
const MAX_POSITIONS: usize = 1500;
const MIN_POSITIONS: usize = 320;
const SPARE_POSITIONS: usize = 192;

pub struct Recognizer {
    program: PathBuf,
    model: PathBuf,
    language: String,
}

pub fn find_program(settings: &Settings) -> Option<PathBuf> {
    let own = settings.folder.hearing_models().join("runtime/bin/whisper-cli");
    settings.environment.find_program("whisper-cli").or(Some(own).filter(|own| own.is_file()))
}

pub fn model_file(settings: &Settings, name: &str) -> PathBuf {
    settings.folder.hearing_models().join(format!("{name}.bin"))
}

impl Recognizer {
    pub fn configured(settings: &Settings) -> Result<Self, Error> {
        let name = settings.config.hearing.model.as_deref();
        Self::new(
            settings,
            name.ok_or_else(|| Error::NotSetUp(format!("Hearing is not set up. {HOW_TO_INSTALL}")))?,
        )
    }

    pub fn new(settings: &Settings, name: &str) -> Result<Self, Error> {
        let missing = |what: &str| Error::NotSetUp(format!("{what} is not installed. {HOW_TO_INSTALL}"));
        let language = settings.config.hearing.language.as_deref().unwrap_or(settings.environment.language());
        Ok(Self {
            model: Some(model_file(settings, name))
                .filter(|file| file.is_file())
                .ok_or_else(|| missing(name))?,
            program: find_program(settings).ok_or_else(|| missing("whisper-cli"))?,
            // Locales have two codes for Norwegian, and Whisper has a third.
            language: if language == "nb" { "no".into() } else { language.to_lowercase() },
        })
    }

    /// Returns the words, which may be none.
    pub async fn transcribe(&self, samples: &[i16]) -> Result<String, Error> {
        let failed = |why: &str| Error::Rejected(format!("whisper-cli failed: {why}"));
        let positions = samples.len() * POSITIONS_PER_SECOND / SAMPLES_PER_SECOND + SPARE_POSITIONS;
        let positions = if self.language == "auto" {
            MAX_POSITIONS
        } else {
            positions.clamp(MIN_POSITIONS, MAX_POSITIONS)
        };
        let mut command = Environment::of_process().command(&self.program);
        command.arg("--model").arg(&self.model).args(["--language", &self.language]);
        command.args(["--audio-ctx", &positions.to_string(), "--beam-size", "1", "--best-of", "1"]);
        command.args(["--no-timestamps", "--no-prints", "--output-txt", "--file", "-"]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        let mut child = command.spawn().map_err(|error| failed(&error.to_string()))?;
        let input = child.stdin.take();
        // If the program ends early, its own message says more than the broken pipe.
        let write = async move { input?.write_all(&wav(samples)).await.ok() };
        let (written, output) = tokio::join!(write, child.wait_with_output());
        let output = output.map_err(|error| failed(&error.to_string()))?;
        let errors = String::from_utf8_lossy(&output.stderr);
        // It exits with 0 after an unknown language.
        let error = errors.lines().find_map(|line| line.strip_prefix("error: "));
        if written.is_none() || !output.status.success() || error.is_some() {
            return Err(failed(&text::headline(error.unwrap_or(&output.status.to_string()), 200)));
        }
        Ok(words_in(&String::from_utf8_lossy(&output.stdout)))
    }
}

fn wav(samples: &[i16]) -> Vec<u8> {
    let rate = SAMPLES_PER_SECOND as u32;
    let size = 2 * samples.len() as u32;
    let (pcm_in_mono, two_bytes_of_16_bits) = ([1, 0, 1, 0], [2, 0, 16, 0]);
    let header = [
        *b"RIFF",
        (36 + size).to_le_bytes(),
        *b"WAVE",
        *b"fmt ",
        16u32.to_le_bytes(),
        pcm_in_mono,
        rate.to_le_bytes(),
        (2 * rate).to_le_bytes(),
        two_bytes_of_16_bits,
        *b"data",
        size.to_le_bytes(),
    ];
    header.into_iter().flatten().chain(samples.iter().flat_map(|sample| sample.to_le_bytes())).collect()
}

/// Removes what Whisper writes for other sounds, such as `[BLANK_AUDIO]` and `(door closes)`.
fn words_in(transcript: &str) -> String {
    let sounds = Regex::new(r"\[[^\]]*\]|\([^)\d]*\)|\*[^*\d]*\*|♪[^♪]*♪");
    let speech = sounds.map_or(transcript.into(), |sounds| sounds.replace_all(transcript, ""));
    if speech.chars().any(char::is_alphanumeric) {
        speech.split_whitespace().collect::<Vec<_>>().join(" ")
    } else {
        String::new()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_sound_is_no_word() {
        let heard = [" [BLANK_AUDIO]\n", "(wind) ♪ la ♪ *cough*.", "\n Hello [noise]\n there.\n"]
            .map(super::words_in);
        assert_eq!(heard, ["", "", "Hello there."]);
        assert_eq!(super::words_in("Call (555) 12 about 5 * 3"), "Call (555) 12 about 5 * 3");
    }
}
