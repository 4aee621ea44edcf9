//! The line editor of `chat`, which completes commands and the names of files.

use rustyline::completion::{Completer, FilenameCompleter, Pair};
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::history::FileHistory;
use rustyline::validate::Validator;
use rustyline::{Cmd, CompletionType, Context, Helper, KeyCode, KeyEvent, Modifiers};

use super::commands::COMMANDS;

const MAX_HISTORY: usize = 1000;

pub struct Completion(FilenameCompleter);

pub fn editor() -> rustyline::Result<rustyline::Editor<Completion, FileHistory>> {
    let config =
        rustyline::Config::builder().max_history_size(MAX_HISTORY)?.completion_type(CompletionType::List);
    let mut editor = rustyline::Editor::with_config(config.build())?;
    editor.set_helper(Some(Completion(FilenameCompleter::new())));
    editor.bind_sequence(KeyEvent(KeyCode::Enter, Modifiers::ALT), Cmd::Newline);
    Ok(editor)
}

impl Completer for Completion {
    type Candidate = Pair;

    fn complete(
        &self,
        line: &str,
        position: usize,
        _: &Context<'_>,
    ) -> rustyline::Result<(usize, Vec<Pair>)> {
        let typed = &line[..position];
        let names = COMMANDS
            .iter()
            .map(|(name, _)| *name)
            .filter(|name| !typed.is_empty() && name.starts_with(typed));
        let commands: Vec<_> =
            names.map(|name| Pair { display: name.into(), replacement: name.into() }).collect();
        if !commands.is_empty() {
            return Ok((0, commands));
        }
        // A message is prose, in which an apostrophe opens no quotation.
        self.0.complete_path(&typed.replace(['\'', '"'], " "), position)
    }
}

impl Hinter for Completion {
    type Hint = String;
}

impl Highlighter for Completion {}
impl Validator for Completion {}
impl Helper for Completion {}
