//! Reads the keyboard while a turn runs: Esc, and lines typed ahead. Ctrl-C still raises SIGINT.

use std::fs::OpenOptions;
use std::io;
use std::os::unix::fs::OpenOptionsExt;

use rustix::fs::OFlags;
use rustix::termios::{self, LocalModes, OptionalActions, Termios};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;

pub enum Key {
    Escape,
    /// The user typed this text and pressed Enter.
    Line(String),
    Edited,
}

/// Turns off the terminal's line buffering and echo until it is dropped.
pub struct Keys {
    terminal: Receiver,
    saved: Termios,
    typed: Vec<u8>,
}

impl Keys {
    pub fn grab() -> io::Result<Self> {
        // Open a separate descriptor, so that standard input stays blocking.
        let file = OpenOptions::new()
            .read(true)
            .custom_flags(OFlags::NONBLOCK.bits().cast_signed())
            .open("/dev/tty")?;
        if termios::tcgetpgrp(&file)? != rustix::process::getpgrp() {
            return Err(io::Error::other("a job in the background has no keyboard"));
        }
        let saved = termios::tcgetattr(&file)?;
        let keys =
            Self { terminal: Receiver::from_file_unchecked(file)?, saved: saved.clone(), typed: Vec::new() };
        let mut modes = saved;
        modes.local_modes.remove(LocalModes::ICANON | LocalModes::ECHO);
        termios::tcsetattr(&keys.terminal, OptionalActions::Now, &modes)?;
        Ok(keys)
    }

    /// Returns the text that has been typed and not yet sent.
    pub fn typed(&self) -> String {
        String::from_utf8_lossy(&self.typed).into_owned()
    }

    pub fn take(&mut self) -> String {
        String::from_utf8_lossy(&std::mem::take(&mut self.typed)).into_owned()
    }

    pub async fn next(&mut self) -> io::Result<Key> {
        const ESCAPE: u8 = 0x1b;
        let mut buffer = [0; 4096];
        let count = self.terminal.read(&mut buffer).await?;
        match &buffer[..count] {
            [] => Err(io::ErrorKind::UnexpectedEof.into()),
            [ESCAPE] => Ok(Key::Escape),
            // Other escape sequences are arrow or function keys, which are ignored.
            [ESCAPE, ..] => Ok(Key::Edited),
            bytes => {
                for byte in bytes {
                    self.press(*byte);
                }
                if !self.typed.ends_with(b"\n") {
                    return Ok(Key::Edited);
                }
                let line = self.take().trim().to_owned();
                Ok(if line.is_empty() { Key::Edited } else { Key::Line(line) })
            }
        }
    }

    fn press(&mut self, byte: u8) {
        const CTRL_U: u8 = 0x15;
        match byte {
            // Backspace removes a whole character, including its UTF-8 continuation bytes.
            0x7f | 0x08 => while self.typed.pop().is_some_and(|last| last & 0xc0 == 0x80) {},
            CTRL_U => self.typed.clear(),
            b'\n' | b' '.. => self.typed.push(byte),
            _ => {}
        }
    }
}

impl Drop for Keys {
    fn drop(&mut self) {
        let _ = termios::tcsetattr(&self.terminal, OptionalActions::Now, &self.saved);
    }
}
