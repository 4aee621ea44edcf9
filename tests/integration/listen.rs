//! `listen`, with scripts in place of the sound server and the two models. The desktop tests have the real ones.

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::support::*;

/// Two seconds of speech by espeak-ng, as 16-bit samples at 16 kHz.
const SPEECH: &[u8] = include_bytes!("../fixtures/speech.raw");

async fn with_voice(words: &str, sound: &[u8]) -> Rig {
    let rig = Rig::new().await;
    rig.configure(&format!("{PRIVATE_IS_OPEN}\n[hearing]\nmodel = \"base\"\n[speech]\nvoice = \"v\""));
    rig.write(".souveraine/models/hearing/base.bin", "");
    rig.write(".souveraine/models/speech/v.onnx", "");
    rig.write(".souveraine/models/speech/v.onnx.json", r#"{"audio": {"sample_rate": 22050}}"#);
    rig.write("words", words);
    rig.write("sound", sound);
    rig.install("parec", "cat ~/sound; exec cat /dev/zero");
    rig.install("whisper-cli", "wc -c > ~/heard; cat ~/words");
    rig.install("piper-tts", "exec cat");
    rig.install("pacat", "exec cat > ~/spoken");
    rig
}

#[tokio::test]
async fn a_pause_ends_the_recording_and_the_answer_is_spoken_without_its_code() {
    let rig = with_voice("How do I list files?", SPEECH).await;
    rig.model.script([Reply::text("Use **this**:\n```sh\nls -l\n```\nThat is all.")]);
    assert_has(&rig.ok(&["listen"]).await, "ls -l");
    assert!(rig.model.last_request().last().ends_with("How do I list files?"));
    assert_eq!(rig.read("spoken"), "Use this:\nThat is all.\n");
    assert!(rig.read("heard").trim().parse::<usize>().unwrap() < SPEECH.len() + 32_000);
}

#[tokio::test]
async fn silence_noise_and_sounds_without_words_send_nothing() {
    let noise: Vec<_> =
        (0u32..96_000).map(|index| crc32fast::hash(&index.to_le_bytes()).to_le_bytes()[0]).collect();
    for (words, sound) in [("Thank you.", &[][..]), ("Thank you.", &noise), ("[MUSIC]", SPEECH)] {
        let rig = with_voice(words, sound).await;
        assert_has(&rig.fails(&["listen"]).await, "no speech was heard, so nothing was sent");
        assert!(rig.model.all_requests().is_empty());
    }
}

#[tokio::test]
async fn a_private_answer_is_spoken_only_when_that_was_asked_for() {
    let rig = with_voice("What do I have?", SPEECH).await;
    rig.append("private/health", "Has porphyria").await;
    rig.model.script([Reply::calls(&[memory_read("private/health")]), Reply::text("Porphyria.")]);
    for (words, spoken) in [
        ("What do I have?", "This is private, so it is only on the screen.\n"),
        ("Again?", "This is private, so it is only on the screen.\n"),
        ("Say it aloud.", "ok\n"),
    ] {
        rig.write("words", words);
        rig.ok(&["listen"]).await;
        assert_eq!(rig.read("spoken"), spoken, "{words}");
    }
}

#[tokio::test]
async fn the_body_knows_of_the_open_microphone_and_speech_starts_before_the_reply_ends() {
    let rig = with_voice("Tell me a story", SPEECH).await;
    rig.install("parec", "cat ~/sound; exec sleep 60");
    let (_server, mut client) = (rig.start().await, rig.client().await);
    rig.model.script([Reply::stream().say("Once upon a time. There").hold().say(" was.").finish("stop")]);
    let mut listen = rig.command(PROGRAM).args(["listen", "--json", "--levels", "--hold"]).spawn().unwrap();
    let mut lines = BufReader::new(listen.stdout.take().unwrap()).lines();
    let mut until = async |kind: &str| {
        while serde_json::from_str::<Value>(&soon(kind, lines.next_line()).await.unwrap().unwrap()).unwrap()["type"]
            != kind
        {}
    };
    for _ in 0..15 {
        until("level").await;
    }
    client.believes("device.microphone", true).await;
    assert_eq!(rig.ok(&["listen"]).await, "");
    until("speaking").await;
    client.believes("device.microphone", false).await;

    listen.stdin.as_mut().unwrap().write_all(b"\n").await.unwrap();
    rig.model.release();
    until("finished").await;
    assert!(soon("the end", listen.wait()).await.unwrap().success());
}

#[tokio::test]
async fn what_is_missing_is_named() {
    assert_has(&Rig::new().await.fails(&["listen"]).await, "model install --for hearing");
    let rig = with_voice("", &[]).await;
    rig.install("parec", "echo 'Connection failure: Connection refused' >&2; exit 1");
    assert_has(&rig.fails(&["listen"]).await, "the microphone cannot be used: Connection failure");
}
