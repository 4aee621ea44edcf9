//! The ways in which the user ends a recording or an answer: a line of input, or the same command once more. With
//! the second, one key in the compositor both starts and ends it.

use std::io::{self, IsTerminal};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rustix::fs::FileType;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::base::config::Environment;
use crate::base::disk;

const TIME_TO_ANSWER: Duration = Duration::from_secs(2);

/// The default has no signals.
pub struct Controls {
    signals: mpsc::UnboundedReceiver<Signal>,
    /// Whether the words are not known yet. A second command then only ends this recording, and makes none itself.
    is_hearing: Arc<AtomicBool>,
    _readers: JoinSet<()>,
}

#[derive(PartialEq)]
enum Signal {
    Press,
    EndOfPipe,
}

impl Default for Controls {
    fn default() -> Self {
        Self { signals: mpsc::unbounded_channel().1, is_hearing: Arc::default(), _readers: JoinSet::new() }
    }
}

impl Controls {
    /// Interrupts a running `listen`. Returns `None` if that was still hearing.
    pub async fn take_over(environment: &Environment) -> io::Result<Option<Self>> {
        let (sender, signals) = mpsc::unbounded_channel();
        let is_hearing = Arc::new(AtomicBool::new(true));
        let mut readers = JoinSet::new();
        if let Some(dir) = environment.get("XDG_RUNTIME_DIR").map(Path::new).filter(|dir| dir.is_dir()) {
            let path = dir.join("souveraine-listen.sock");
            let ask = async { UnixStream::connect(&path).await?.read_u8().await };
            if let Ok(Ok(1)) = tokio::time::timeout(TIME_TO_ANSWER, ask).await {
                return Ok(None);
            }
            disk::optional(std::fs::remove_file(&path))?;
            readers.spawn(answer_others(UnixListener::bind(path)?, is_hearing.clone(), sender.clone()));
        }
        // A terminal is read with `Keys` instead.
        if !io::stdin().is_terminal() {
            readers.spawn(read_input(sender));
        }
        Ok(Some(Self { signals, is_hearing, _readers: readers }))
    }

    /// Waits until the user ends the recording. With `is_held`, the end of a pipe does that too.
    pub async fn end_of_recording(&mut self, is_held: bool) {
        self.next(|signal| *signal == Signal::Press || is_held).await;
    }

    /// Drops what was meant for the recording, and came just after a pause had ended it.
    pub fn begin_answer(&mut self) {
        self.is_hearing.store(false, Ordering::Relaxed);
        while self.signals.try_recv().is_ok() {}
    }

    pub async fn interruption(&mut self) {
        self.next(|signal| *signal == Signal::Press).await;
    }

    async fn next(&mut self, counts: impl Fn(&Signal) -> bool) {
        while let Some(signal) = self.signals.recv().await {
            if counts(&signal) {
                return;
            }
        }
        std::future::pending::<()>().await;
    }
}

async fn answer_others(
    socket: UnixListener,
    is_hearing: Arc<AtomicBool>,
    signals: mpsc::UnboundedSender<Signal>,
) {
    while let Ok((mut other, _)) = socket.accept().await {
        let _ = other.write_u8(is_hearing.load(Ordering::Relaxed).into()).await;
        let _ = signals.send(Signal::Press);
    }
}

async fn read_input(signals: mpsc::UnboundedSender<Signal>) {
    let mut lines = BufReader::new(tokio::io::stdin()).lines();
    while let Ok(Some(_)) = lines.next_line().await {
        let _ = signals.send(Signal::Press);
    }
    // A compositor starts its commands with /dev/null, whose end says nothing.
    let kind = rustix::fs::fstat(io::stdin()).map(|input| FileType::from_raw_mode(input.st_mode));
    if let Ok(FileType::Fifo | FileType::Socket) = kind {
        let _ = signals.send(Signal::EndOfPipe);
    }
}
