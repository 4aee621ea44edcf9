//! The `read` tool: reads a text file or a document in parts, or shows a picture.

use std::fmt::Write;
use std::io::{BufRead, BufReader, Cursor, Read as _};
use std::path::Path;

use futures_util::future::BoxFuture;
use textwrap::WrapAlgorithm::FirstFit;

use super::files::{Target, force_flag};
use super::read_set::Page;
use super::{Arguments, Context, Field, Output, Parameter, Shortcut, Tool, ToolInfo};
use crate::action::convert::{self, Document, Format, SNIFF_BYTES};
use crate::action::user_file;
use crate::base::sync::blocking;
use crate::base::text;
use crate::store::memfs::{MemPath, PRIVATE};

const MAX_LINE_LENGTH: usize = 2000;
/// A line of this many columns fits in the smallest part, in any script.
const WRAP_AT: usize = 240;
const MAX_UTF16_BYTES: usize = 8 << 20;

pub struct Read;

impl Tool for Read {
    fn info(&self) -> ToolInfo {
        ToolInfo {
            name: "read",
            description: "I read a file or picture.",
            detail: "A relative path starts in my workspace. A long file comes in parts. PDF and Word files work too.",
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
        let count = arguments.number("limit").filter(|count| *count > 0).unwrap_or(usize::MAX);
        Box::pin(async move {
            let read_set = context.read_set.clone();
            let mask = context.base.mask.clone();
            let open = move |target: &Target, _: &_, room| match open(&target.path)? {
                Opened::Text(lines) => {
                    let (text, shown) = page(lines, first, count, room).map_err(|error| error.to_string())?;
                    target.note_as_seen(&read_set, &shown, &mask);
                    Ok(Opened::Text(text))
                }
                Opened::Other(format, bytes) => Ok(Opened::Other(format, bytes)),
            };
            let read = Target::run_read_then(arguments, context, open, |opened| async move {
                match opened {
                    Opened::Text(text) => Ok(text),
                    Opened::Other(format, bytes) => {
                        Box::pin(read_document(format, bytes, first, count, context)).await
                    }
                }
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

enum Opened<T> {
    Text(T),
    Other(Format, Vec<u8>),
}

fn open(path: &Path) -> Result<Opened<Box<dyn BufRead>>, String> {
    let mut file = BufReader::with_capacity(SNIFF_BYTES, user_file::open(path)?);
    let start = file.fill_buf().map_err(|error| error.to_string())?;
    Ok(match Format::of(start) {
        None if text::has_utf16_mark(start) => {
            let text = text::decode_lossy(&user_file::read_all(file, MAX_UTF16_BYTES)?).into_owned();
            Opened::Text(Box::new(Cursor::new(text)))
        }
        None => Opened::Text(Box::new(file)),
        Some(format @ Format::Unreadable(_)) => Opened::Other(format, Vec::new()),
        Some(format) => Opened::Other(format, user_file::read_all(file, convert::MAX_FILE_BYTES)?),
    })
}

async fn read_document(
    format: Format,
    bytes: Vec<u8>,
    first: usize,
    count: usize,
    context: &Context,
) -> Output {
    let environment = &context.base.settings().environment;
    let document = Document::read(format, bytes, environment).await.map_err(|why| text::capitalized(&why))?;
    let text = if format == Format::Picture {
        format!("[A picture.]{}", document.text)
    } else {
        // A document's paragraph is one line, and `bash` could not cut out the rest of a long one.
        let text = document.text.clone();
        let whole =
            blocking(move || textwrap::fill(&text, textwrap::Options::new(WRAP_AT).wrap_algorithm(FirstFit)))
                .await;
        let rest: String = whole.split_inclusive('\n').skip(first - 1).collect();
        let count =
            count.min(rest[..convert::end_of_scans(&rest, convert::SCANS_PER_RESULT)].lines().count());
        page(Box::new(Cursor::new(whole)), first, count, context.room).map_err(|error| error.to_string())?.0
    };
    context.include_pictures(document.pictures_in(&text, environment).await?).await?;
    Ok(text)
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
