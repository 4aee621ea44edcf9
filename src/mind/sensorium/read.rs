//! The `read` tool: reads a text file, one page at a time.

use std::fmt::Write;
use std::io::{BufRead, BufReader, Cursor, Read as _};

use futures_util::future::BoxFuture;

use super::files::{SNIFF_BYTES, Target, force_flag};
use super::read_set::Page;
use super::{Arguments, Context, Field, Output, Parameter, Shortcut, Tool, ToolInfo};
use crate::action::user_file;
use crate::base::text;
use crate::store::memfs::{MemPath, PRIVATE};

const MAX_LINE_LENGTH: usize = 2000;
const MAX_UTF16_BYTES: usize = 8 << 20;

pub struct Read;

impl Tool for Read {
    fn info(&self) -> ToolInfo {
        ToolInfo {
            name: "read",
            description: "I read a text file.",
            detail: "A relative path starts in my workspace. A long file comes in parts.",
            parameters: vec![
                Parameter::text("path", "").required(),
                Parameter::number("offset", "The first line, from 1"),
                Parameter::number("limit", "How many lines").advanced(),
                force_flag(),
            ],
            example: r#"{"path": "notes.txt"}"#,
        }
    }

    fn shortcuts(&self) -> &'static [Shortcut] {
        const {
            &[Shortcut {
                name: "read_file",
                summary: "see what a file that they name says",
                command: "",
                parameters: &[Field::FILE],
            }]
        }
    }

    fn run<'a>(&'a self, arguments: &'a Arguments, context: &'a Context) -> BoxFuture<'a, Output> {
        let first = arguments.number("offset").unwrap_or(1).max(1);
        let count = arguments.number("limit").filter(|count| *count > 0);
        Box::pin(async move {
            let read_set = context.read_set.clone();
            let mask = context.base.mask.clone();
            let read = Target::run_read(arguments, context, move |target, _, room| {
                let lines = as_text(user_file::open(&target.path)?)?;
                let (text, shown) = page(lines, first, count.unwrap_or(usize::MAX), room)
                    .map_err(|error| error.to_string())?;
                target.note_as_seen(&read_set, &shown, &mask);
                Ok(text)
            });
            match read.await {
                Err(why) if is_in_memory(arguments.need("path")?, context).await => {
                    Err(format!("{why}. My memory has that file: call memory, with the command read."))
                }
                read => read,
            }
        })
    }
}

/// Whether `path` names a memory file. The prompt lists those by paths that look like workspace paths.
async fn is_in_memory(path: &str, context: &Context) -> bool {
    let Some(path) = MemPath::existing(path).filter(|path| !path.is_in(PRIVATE)) else { return false };
    context.memory.with(move |store| Ok(store.modified(&path).is_some())).await.unwrap_or(false)
}

fn as_text(file: std::fs::File) -> Result<Box<dyn BufRead>, String> {
    let size = file.metadata().map_or(0, |file| file.len());
    let mut file = BufReader::with_capacity(SNIFF_BYTES, file);
    let start = file.fill_buf().map_err(|error| error.to_string())?;
    if text::has_utf16_mark(start) {
        let text = text::decode_lossy(&user_file::read_all(file, MAX_UTF16_BYTES)?).into_owned();
        return Ok(Box::new(Cursor::new(text)));
    }
    if start.contains(&0) {
        return Err(format!("It is a binary file of {size} bytes. `file` or `xxd` in bash say more."));
    }
    Ok(Box::new(file))
}

/// Reads up to `count` lines from line `first` on, without ever buffering more of the file than it shows.
fn page(
    mut file: Box<dyn BufRead>,
    first: usize,
    count: usize,
    room: usize,
) -> std::io::Result<(String, Page)> {
    let mut shown = Page { first, count: 0, reaches_end: false };
    let mut is_intact = true;
    let mut text = String::new();
    let mut is_lossy = false;
    let longest = MAX_LINE_LENGTH.min(room / 2);
    for lines in 0..first - 1 {
        if file.skip_until(b'\n')? == 0 {
            return Ok((format!("[The file has only {lines} lines.]"), shown));
        }
    }
    for number in first.. {
        let mut line = Vec::new();
        if file.by_ref().take(longest as u64).read_until(b'\n', &mut line)? == 0 {
            shown.reaches_end = is_intact;
            break;
        }
        if number - first >= count || text.len() + line.len() > room {
            let _ = write!(text, "[Cut here. Read on with offset {number}.]");
            break;
        }
        let rest = if line.ends_with(b"\n") { 0 } else { file.skip_until(b'\n')? };
        is_lossy |= str::from_utf8(&line).is_err_and(|error| error.error_len().is_some() || rest == 0);
        text.push_str(&String::from_utf8_lossy(&line));
        is_intact &= rest == 0 && !is_lossy;
        shown.count += usize::from(is_intact);
        if rest > 0 {
            let _ = writeln!(text, "[Line {number} has {rest} more bytes; bash can cut them out.]");
        }
    }
    if is_lossy {
        text.push_str("\n[This is not UTF-8: \u{fffd} stands for other bytes.]");
    }
    Ok((if text.is_empty() { "[Nothing there.]".into() } else { text }, shown))
}
