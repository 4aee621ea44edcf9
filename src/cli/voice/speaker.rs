//! Speaks sentences on the default output of PipeWire or PulseAudio.

use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

use crate::base::config::Environment;
use crate::base::text;
use crate::bifrost::speech::Voice;

/// A voice whose output is piped to the speakers. Dropping it ends the sound at once.
pub struct Speaker {
    voice: Child,
    player: Child,
}

impl Speaker {
    /// The voice needs a second or two to load, so start it before there is anything to say.
    pub fn start(voice: &Voice, environment: &Environment) -> Result<Self> {
        let program =
            environment.find_program("pacat").context("it needs pacat; install pulseaudio-utils")?;
        let mut player = Command::new(program);
        player.args([
            "--raw",
            "--format=s16le",
            "--channels=1",
            &format!("--rate={}", voice.samples_per_second),
        ]);
        player.args(["--latency-msec=100", "--client-name=Souveraine"]).kill_on_drop(true);
        let mut voice =
            voice.command().stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let sound: Stdio = voice.stdout.take().context("the voice has no output")?.try_into()?;
        let player = player.stdin(sound).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
        Ok(Self { voice, player })
    }

    /// A failure shows in `finish`.
    pub async fn say(&mut self, sentence: &str) {
        if let Some(input) = &mut self.voice.stdin {
            let _ = input.write_all(format!("{sentence}\n").as_bytes()).await;
        }
    }

    /// Waits until everything has been heard.
    pub async fn finish(mut self) -> Result<()> {
        drop(self.voice.stdin.take());
        let played = self.player.wait_with_output().await?;
        ensure!(played.status.success(), text::headline(&String::from_utf8_lossy(&played.stderr), 200));
        let status = self.voice.wait().await?;
        ensure!(status.success(), "Piper failed ({status})");
        Ok(())
    }
}
