//! Converts pictures, documents and recordings to what a model takes. The parsers run in another process, in the
//! sandbox, so that a hostile file reaches nothing and a large one leaves no memory behind.

mod format;
mod office;
mod parser;
mod pdf;
mod picture;

use std::io::{self, Write};

pub use format::{Format, SNIFF_BYTES};
pub use pdf::end_of_scans;
pub use picture::Picture;

use crate::base::config::Environment;
use crate::base::disk;

pub const MAX_FILE_BYTES: usize = 128 << 20;
pub const TOO_LARGE: &str = "it is over 128 MiB";
/// That is well over a thousand pages.
const MAX_TEXT_BYTES: usize = 4 << 20;
const MORE_PAGES: &str = "[This is only the first page of the file. As a PDF, all of it can be read.]";
/// The limit on the scanned pages in one tool result.
pub const SCANS_PER_RESULT: usize = 4;

/// What the `convert` command can read.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Parser {
    Picture,
    Office,
}

/// The content of a file that is not plain text.
pub struct Document {
    pub text: String,
    pictures: Pictures,
}

enum Pictures {
    None,
    One(Picture),
    /// The scanned pages of this PDF, which are drawn only when they are shown.
    Scans(Vec<u8>),
}

impl Document {
    /// Fails with the name of the format, unless it is one that we read.
    pub async fn read(format: Format, bytes: Vec<u8>, environment: &Environment) -> Result<Self, String> {
        let (mut text, pictures) = match format {
            Format::Picture => (
                if picture::has_more_pages(&bytes) { MORE_PAGES } else { "" }.into(),
                Pictures::One(Picture::from_file(&bytes, environment).await?),
            ),
            Format::Pdf => (pdf::text(&bytes, environment).await?, Pictures::Scans(bytes)),
            Format::Zip => {
                let text = parser::run_own("office", &bytes, environment).await?;
                (String::from_utf8_lossy(&text).into_owned(), Pictures::None)
            }
            Format::Unreadable(name) => return Err(format::refusal(name)),
        };
        if text.len() > MAX_TEXT_BYTES {
            text.truncate(text.floor_char_boundary(MAX_TEXT_BYTES));
            text += "\n[The rest is past the limit of 4 MiB of text.]\n";
        }
        Ok(Self { text, pictures })
    }

    /// Returns the pictures that belong to `shown`, a part of the text.
    pub async fn pictures_in(&self, shown: &str, environment: &Environment) -> Result<Vec<Picture>, String> {
        match &self.pictures {
            Pictures::None => Ok(Vec::new()),
            Pictures::One(picture) => Ok(vec![picture.clone()]),
            Pictures::Scans(pdf) => pdf::scans_in(shown, pdf, environment).await,
        }
    }

    /// Replaces the marks of all but the first `max` scanned pages, and returns how many it replaced.
    pub fn limit_scans(&mut self, max: usize) -> usize {
        if matches!(self.pictures, Pictures::Scans(_)) { pdf::limit_scans(&mut self.text, max) } else { 0 }
    }
}

/// Decodes a file to one channel of 16-bit samples.
pub async fn sound(
    file: &[u8],
    samples_per_second: usize,
    environment: &Environment,
) -> Result<Vec<u8>, String> {
    const MAX_SECONDS: usize = 3600;
    let (rate, seconds) = (samples_per_second.to_string(), (MAX_SECONDS + 1).to_string());
    let input = ["-nostdin", "-v", "error", "-threads", "1", "-i", parser::INPUT, "-vn", "-t", &seconds];
    let arguments = [&input[..], &["-ac", "1", "-ar", &rate, "-f", "s16le", "-"]].concat();
    match parser::run("ffmpeg", "ffmpeg", &arguments, file, environment).await {
        Ok(sound) if sound.len() > 2 * samples_per_second * MAX_SECONDS => {
            Err("it is over an hour long".into())
        }
        Err(why) if why.contains("Invalid") => Err("it is not a sound file, or it is damaged".into()),
        other => other,
    }
}

/// The `convert` command: converts standard input to standard output.
pub fn run(parser: Parser) -> io::Result<()> {
    let input =
        disk::read_at_most(io::stdin(), MAX_FILE_BYTES)?.ok_or_else(|| io::Error::other(TOO_LARGE))?;
    let output = match parser {
        Parser::Picture => picture::normalize(&input).map_err(io::Error::other)?,
        Parser::Office => {
            let mut text = office::text(&input).map_err(io::Error::other)?.into_bytes();
            // This is a little over the limit, so that the reader sees that there was more.
            text.truncate(MAX_TEXT_BYTES + 1);
            text
        }
    };
    io::stdout().write_all(&output)
}
