//! A command in a real pseudo-terminal, and what a person would see there.

use std::fs::File;
use std::io::Write;

use rustix::pty::{self, OpenptFlags};
use rustix::termios::{Winsize, tcsetwinsize};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;
use tokio::process::Child;

use super::{PROGRAM, Rig, soon};

const ROWS: u16 = 60;
const COLUMNS: u16 = 80;

pub struct Terminal {
    child: Child,
    keyboard: File,
    display: Receiver,
    emulator: vt100::Parser,
}

impl Terminal {
    pub fn run(rig: &Rig, arguments: &[&str]) -> Self {
        Self::run_program(rig, PROGRAM, arguments)
    }

    pub fn run_program(rig: &Rig, program: &str, arguments: &[&str]) -> Self {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let keyboard = File::from(pty::openpt(flags).unwrap());
        pty::unlockpt(&keyboard).unwrap();
        tcsetwinsize(&keyboard, Winsize { ws_row: ROWS, ws_col: COLUMNS, ws_xpixel: 0, ws_ypixel: 0 })
            .unwrap();
        let side = || pty::ioctl_tiocgptpeer(&keyboard, flags).unwrap();
        let mut command = rig.command("setsid");
        command
            .arg("--ctty")
            .arg(program)
            .args(arguments)
            .env("TERM", "xterm-256color")
            .env("LANG", "C.UTF-8");
        let child = command.stdin(side()).stdout(side()).stderr(side()).spawn().unwrap();
        rustix::fs::fcntl_setfl(&keyboard, rustix::fs::OFlags::NONBLOCK).unwrap();
        let display = Receiver::from_file_unchecked(keyboard.try_clone().unwrap()).unwrap();
        Self {
            child,
            keyboard,
            display,
            emulator: vt100::Parser::new(ROWS.try_into().unwrap(), COLUMNS.try_into().unwrap(), 0),
        }
    }

    pub fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    pub fn screen(&self) -> &vt100::Screen {
        self.emulator.screen()
    }

    pub async fn shows(&mut self, text: &str) {
        self.until(|screen| screen.contains(text)).await;
    }

    /// Waits until the last thing on the screen is this.
    pub async fn prompts(&mut self, prompt: &str) {
        self.until(|screen| screen.trim_end().ends_with(prompt)).await;
    }

    async fn until(&mut self, holds: impl Fn(&str) -> bool) {
        let mut buffer = [0; 4096];
        while !holds(&self.screen().contents()) {
            let seen = self.screen().contents();
            let count = soon(&format!("more than:\n{seen}"), self.display.read(&mut buffer)).await;
            let count = count.unwrap_or_else(|_| panic!("the command ended with:\n{seen}"));
            self.emulator.process(&buffer[..count]);
        }
    }

    pub async fn exit_code(mut self) -> Option<i32> {
        soon("the command to end", self.child.wait()).await.unwrap().code()
    }
}
