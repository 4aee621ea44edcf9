//! Draws a streaming reply by redrawing the terminal's last few rows. The rows above them are final, so
//! scrollback works as usual.

use std::fmt::{Display, Write as _};
use std::io::{self, Write};

use console::{Term, measure_text_width, style, truncate_str};

use super::markdown;
use crate::cli::output::inert;

/// How many of the last rows are redrawn, since unclosed Markdown can still change how they look.
const LIVE_ROWS: usize = 6;
const WIDEST: usize = 110;

#[derive(Default)]
pub struct Screen {
    /// The line below the reply that says what the agent is doing.
    pub activity: String,
    /// The last row, which shows a hint or what the user is typing.
    pub footer: String,
    speech: String,
    /// How many rows of `speech` are final.
    settled: usize,
    /// Final rows that are not printed yet.
    pending: Vec<String>,
    /// The number of terminal rows that the next draw erases.
    drawn: usize,
}

impl Screen {
    pub fn speak(&mut self, text: &str) {
        self.speech.push_str(&inert(text));
    }

    pub fn end_speech(&mut self) {
        let rows = self.rows();
        self.pending.extend(rows);
        (self.speech, self.settled) = (String::new(), 0);
    }

    pub fn line(&mut self, line: impl Display) {
        self.pending.push(line.to_string());
    }

    pub fn draw(&mut self) -> io::Result<()> {
        let columns = columns();
        let mut live = self.rows();
        let settled = live.len().saturating_sub(LIVE_ROWS);
        self.pending.extend(live.drain(..settled));
        self.settled += settled;
        let below = [style(inert(&self.activity)).dim().to_string(), self.footer.clone()];
        live.extend(
            below
                .iter()
                .filter(|row| measure_text_width(row) > 0)
                .map(|row| truncate_str(row, columns - 1, "…").into()),
        );

        let mut out = String::new();
        if self.drawn > 0 {
            let _ = write!(out, "\x1b[{}F\x1b[J", self.drawn);
        }
        for row in self.pending.drain(..).chain(live.iter().cloned()) {
            out.push_str(&row);
            out.push('\n');
        }
        self.drawn = live.iter().map(|row| measure_text_width(row).div_ceil(columns).max(1)).sum();
        let mut stdout = io::stdout().lock();
        stdout.write_all(out.as_bytes()).and_then(|()| stdout.flush())
    }

    /// Renders the reply, and returns the rows that are not yet final.
    fn rows(&self) -> Vec<String> {
        markdown::render(&self.speech, (columns() - 1).min(WIDEST)).into_iter().skip(self.settled).collect()
    }
}

pub fn columns() -> usize {
    usize::from(Term::stdout().size().1).max(20)
}
