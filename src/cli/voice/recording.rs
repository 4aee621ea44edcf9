//! Records from the microphone or decodes a file, and finds the speech in it. The sound stays in memory.

use std::ops::Range;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use earshot::Detector;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStdout, Command};

use crate::action::convert;
use crate::base::config::Environment;
use crate::base::disk::{self, At};
use crate::base::text;
use crate::bifrost::hearing::SAMPLES_PER_SECOND;

/// The detector judges this many samples at a time.
const FRAME: usize = 256;
/// A steady tone or a rumble scores up to this, and a vowel over 0.9.
const VOICE_SCORE: f32 = 0.8;
/// Speech has at least this much voice in a row. A click or a knock has less.
const MIN_SYLLABLE: usize = frames(80);
const PAUSE: usize = frames(1000);
/// What is kept around the speech, since the detector misses soft starts and ends.
const MARGIN: usize = frames(400);
const MAX_WAIT_FOR_SPEECH: usize = frames(8000);
const MAX_RECORDING: usize = frames(300_000);
/// A microphone that is there sends silence too.
const MAX_STALL: Duration = Duration::from_secs(10);

const fn frames(milliseconds: usize) -> usize {
    milliseconds * SAMPLES_PER_SECOND / 1000 / FRAME
}

pub struct Recording {
    samples: Vec<i16>,
    detector: Box<Detector>,
    /// How many of the last frames had a voice.
    run: usize,
    /// From the first frame of speech to the last.
    speech: Option<Range<usize>>,
}

impl Recording {
    pub fn new() -> Self {
        Self { samples: Vec::new(), detector: Detector::default_boxed(), run: 0, speech: None }
    }

    pub async fn of_file(path: &Path, environment: &Environment) -> Result<Self> {
        let file =
            disk::read_at_most(std::fs::File::open(path).at(path)?, convert::MAX_FILE_BYTES).at(path)?;
        let refuse = |why: &str| anyhow!("{} cannot be heard: {why}", path.display());
        let file = file.ok_or_else(|| refuse(convert::TOO_LARGE))?;
        let sound =
            convert::sound(&file, SAMPLES_PER_SECOND, environment).await.map_err(|why| refuse(&why))?;
        let mut recording = Self::new();
        sound.as_chunks().0.iter().for_each(|frame| recording.push(frame));
        Ok(recording)
    }

    pub fn push(&mut self, frame: &[u8; 2 * FRAME]) {
        let start = self.samples.len();
        self.samples.extend(frame.as_chunks().0.iter().map(|bytes| i16::from_le_bytes(*bytes)));
        let has_voice = self.detector.predict_i16(&self.samples[start..]) >= VOICE_SCORE;
        self.run = if has_voice { self.run + 1 } else { 0 };
        if self.run >= MIN_SYLLABLE {
            let end = self.frames();
            self.speech.get_or_insert(end - self.run..end).end = end;
        }
    }

    fn frames(&self) -> usize {
        self.samples.len() / FRAME
    }

    /// Whether the recording should end by itself. While a key is held, only the limit ends it.
    pub fn is_complete(&self, is_held: bool) -> bool {
        let end = self.speech.as_ref().map_or(MAX_WAIT_FOR_SPEECH, |speech| speech.end + PAUSE);
        self.frames() >= MAX_RECORDING || (!is_held && self.run == 0 && self.frames() >= end)
    }

    /// Returns the loudness of the last tenth of a second, from 0 to 1, once in each such time.
    pub fn level(&self) -> Option<f64> {
        const SPAN: usize = frames(100);
        const RANGE_IN_DECIBELS: f64 = 55.0;
        let last =
            self.samples.rchunks_exact(SPAN * FRAME).next().filter(|_| self.frames().is_multiple_of(SPAN))?;
        let power =
            last.iter().map(|sample| (f64::from(*sample) / 32768.0).powi(2)).sum::<f64>() / last.len() as f64;
        Some((1.0 + 10.0 * power.log10() / RANGE_IN_DECIBELS).clamp(0.0, 1.0))
    }

    /// Returns the part with speech in it, if there is any.
    pub fn speech(&self) -> Option<&[i16]> {
        let Range { start, end } = self.speech.as_ref()?;
        Some(&self.samples[start.saturating_sub(MARGIN) * FRAME..(end + MARGIN).min(self.frames()) * FRAME])
    }
}

/// The default input of PipeWire or PulseAudio. It is open until this is dropped.
pub struct Microphone {
    process: Child,
    sound: ChildStdout,
}

impl Microphone {
    pub fn open(environment: &Environment) -> Result<Self> {
        let program =
            environment.find_program("parec").context("recording needs parec; install pulseaudio-utils")?;
        let mut command = Command::new(program);
        command.args(["--raw", "--format=s16le", "--channels=1", &format!("--rate={SAMPLES_PER_SECOND}")]);
        command.args(["--latency-msec=30", "--client-name=Souveraine"]).kill_on_drop(true);
        let mut process =
            command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let sound = process.stdout.take().context("parec has no output")?;
        Ok(Self { process, sound })
    }

    pub async fn next_frame(&mut self) -> Result<[u8; 2 * FRAME]> {
        let mut frame = [0; 2 * FRAME];
        let read = tokio::time::timeout(MAX_STALL, self.sound.read_exact(&mut frame)).await;
        ensure!(read.is_ok(), "the microphone sends no sound");
        if let Ok(Err(_)) = read {
            let mut why = String::new();
            self.process.stderr.take().context("parec has ended")?.read_to_string(&mut why).await?;
            bail!("the microphone cannot be used: {}", text::headline(&why, 200));
        }
        Ok(frame)
    }
}
