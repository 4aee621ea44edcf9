//! Draws a streaming reply by redrawing the terminal's last few rows. The rows above them are final, so
//! scrollback works as usual.

use std::fmt::{Display, Write as _};
use std::io::{self, Write};

use console::{Term, measure_text_width, style, truncate_str};

use super::markdown;
use crate::cli::output::inert;

/// How many of the last rows are redrawn, since unclosed Markdown can still change how they look.
const REDRAWN_ROWS: usize = 6;
const MAX_WIDTH: usize = 110;

#[derive(Default)]
pub struct Screen {
    /// The line below the reply that says what the agent is doing.
    pub activity: String,
    /// The last row, which shows a hint or what the user is typing.
    pub footer: String,
    reply: String,
    /// How many rows of `reply` are final.
    final_rows: usize,
    /// Final rows that are not printed yet.
    pending: Vec<String>,
    /// The number of terminal rows that the next draw erases.
    drawn_rows: usize,
}

impl Screen {
    pub fn push_reply(&mut self, text: &str) {
        self.reply.push_str(&inert(text));
    }

    pub fn end_reply(&mut self) {
        let rows = self.rows();
        self.pending.extend(rows);
        self.reply.clear();
        self.final_rows = 0;
    }

    pub fn line(&mut self, line: impl Display) {
        self.pending.push(line.to_string());
    }

    pub fn draw(&mut self) -> io::Result<()> {
        let columns = columns();
        let mut redrawn = self.rows();
        let newly_final = redrawn.len().saturating_sub(REDRAWN_ROWS);
        self.pending.extend(redrawn.drain(..newly_final));
        self.final_rows += newly_final;
        let below = [style(inert(&self.activity)).dim().to_string(), self.footer.clone()];
        redrawn.extend(
            below
                .iter()
                .filter(|row| measure_text_width(row) > 0)
                .map(|row| truncate_str(row, columns - 1, "…").into()),
        );

        let mut out = String::new();
        if self.drawn_rows > 0 {
            let _ = write!(out, "\x1b[{}F\x1b[J", self.drawn_rows);
        }
        for row in self.pending.drain(..).chain(redrawn.iter().cloned()) {
            out.push_str(&row);
            out.push('\n');
        }
        self.drawn_rows = redrawn.iter().map(|row| measure_text_width(row).div_ceil(columns).max(1)).sum();
        let mut stdout = io::stdout().lock();
        stdout.write_all(out.as_bytes()).and_then(|()| stdout.flush())
    }

    /// Renders the reply, and returns the rows that are not yet final.
    fn rows(&self) -> Vec<String> {
        markdown::render(&self.reply, (columns() - 1).min(MAX_WIDTH))
            .into_iter()
            .skip(self.final_rows)
            .collect()
    }
}

pub fn columns() -> usize {
    usize::from(Term::stdout().size().1).max(20)
}
