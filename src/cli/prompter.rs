//! Asks questions at the terminal. Without a terminal, each question gets its default answer.

use std::io::{self, IsTerminal, Write};

use anyhow::{Result, ensure};
use rustix::termios::{LocalModes, OptionalActions, tcgetattr, tcsetattr};

use super::output::{self, inert};

/// The most options to list. The others can still be chosen by name.
const MAX_LISTED: usize = 20;

pub struct Prompter {
    is_interactive: bool,
}

impl Prompter {
    pub fn new(take_defaults: bool) -> Self {
        Self { is_interactive: !take_defaults && io::stdin().is_terminal() && io::stderr().is_terminal() }
    }

    pub fn is_interactive(&self) -> bool {
        self.is_interactive
    }

    /// Asks for a line of text. An empty answer stands for the default.
    pub fn text(&self, question: &str) -> Result<String> {
        let mut answer = String::new();
        if self.is_interactive {
            write!(io::stderr(), "{} ", inert(question))?;
            ensure!(io::stdin().read_line(&mut answer)? > 0, "no answer was given");
        }
        Ok(answer.trim().to_owned())
    }

    pub fn secret(&self, question: &str) -> Result<String> {
        if !self.is_interactive {
            return Ok(String::new());
        }
        // Turn echo off before showing the question, or a key that is pasted at once would be visible.
        let original = tcgetattr(io::stdin())?;
        let mut hidden = original.clone();
        hidden.local_modes = (original.local_modes - LocalModes::ECHO) | LocalModes::ECHONL;
        tcsetattr(io::stdin(), OptionalActions::Now, &hidden)?;
        let answer = self.text(question);
        tcsetattr(io::stdin(), OptionalActions::Now, &original)?;
        answer
    }

    pub fn confirm(&self, question: &str, default: bool) -> Result<bool> {
        let choices = if default { "[Y/n]" } else { "[y/N]" };
        loop {
            let answer = self.text(&format!("{question} {choices}"))?;
            match answer.to_lowercase().as_str() {
                "" => return Ok(default),
                "y" | "yes" => return Ok(true),
                "n" | "no" => return Ok(false),
                _ => {}
            }
        }
    }

    /// Returns the index of the option that the user chooses, by its number or its text.
    pub fn choose(&self, question: &str, options: &[String], default: usize) -> Result<usize> {
        if !self.is_interactive || options.len() == 1 {
            return Ok(default);
        }
        output::note(&format!("\n{question}"));
        for (number, option) in (1..).zip(options).take(MAX_LISTED) {
            output::note(&format!("  {number}. {option}"));
        }
        if options.len() > MAX_LISTED {
            output::note(&format!("  and {} more, which you can type by name", options.len() - MAX_LISTED));
        }
        loop {
            let answer = self.text(&format!("Choose [{}]:", default + 1))?;
            let by_number = answer
                .parse::<usize>()
                .ok()
                .and_then(|number| number.checked_sub(1))
                .filter(|index| *index < options.len());
            match by_number.or_else(|| options.iter().position(|option| option.eq_ignore_ascii_case(&answer)))
            {
                Some(index) => return Ok(index),
                None if answer.is_empty() => return Ok(default),
                None => output::note(&format!(
                    "Type a number from 1 to {}, or press Ctrl-C to leave.",
                    options.len()
                )),
            }
        }
    }
}
