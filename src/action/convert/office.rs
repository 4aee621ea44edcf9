//! Reads the text of a Word or OpenDocument file. Both are zip archives of XML.

use std::io::{BufRead, BufReader, Cursor, Read};

use quick_xml::Reader;
use quick_xml::escape::resolve_predefined_entity;
use quick_xml::events::{BytesStart, Event};
use zip::ZipArchive;
use zip::result::ZipError;

use super::format;

const WORD_PARTS: [&str; 3] = ["word/document.xml", "word/footnotes.xml", "word/endnotes.xml"];
const MAX_XML_BYTES: u64 = 512 << 20;
/// A spreadsheet pads each row and sheet with thousands of repeats of an empty one.
const MAX_REPEATS: usize = 1024;
/// The elements whose text is not part of what the document says: deletions, field codes, comments and second
/// copies for older programs.
const SKIPPED: [&str; 11] = [
    "del",
    "moveFrom",
    "instrText",
    "Fallback",
    "tabs",
    "rt",
    "tracked-changes",
    "annotation",
    "automatic-styles",
    "binary-data",
    "posOffset",
];

/// It stops soon after `max` bytes of text.
pub fn text(file: &[u8], max: usize) -> Result<String, String> {
    let mut archive =
        ZipArchive::new(Cursor::new(file)).map_err(|error| format!("the file is damaged: {error}"))?;
    let has = |name: &str| archive.index_for_name(name).is_some();
    let is_word = has(WORD_PARTS[0]);
    let parts = match () {
        () if is_word => &WORD_PARTS[..],
        () if has("content.xml") && has("mimetype") => &["content.xml"],
        () if has("xl/workbook.xml") => return Err(format::refusal(Some("xlsx"))),
        () if has("ppt/presentation.xml") => return Err(format::refusal(Some("pptx"))),
        () if has("encrypted-package") => return Err("the document is locked with a password".into()),
        () => return Err(format::refusal(Some("zip"))),
    };
    let mut writer = Writer { is_word, ..Writer::default() };
    for part in parts {
        let read = match archive.by_name(part) {
            Ok(xml) => {
                writer.read(BufReader::new(xml.take(MAX_XML_BYTES)), max).map_err(|error| error.to_string())
            }
            Err(ZipError::FileNotFound) => Ok(()),
            Err(error) => Err(error.to_string()),
        };
        read.map_err(|why| format!("the document is damaged, or locked with a password: {why}"))?;
    }
    Ok(writer.text.trim_end().to_owned() + "\n")
}

/// Writes a paragraph as a line, and a table's row as a line with `|` between its cells.
#[derive(Default)]
struct Writer {
    is_word: bool,
    text: String,
    /// The open cells and rows: where each began in `text`, and how often it repeats.
    open: Vec<(usize, usize)>,
    /// How many elements that hold text are open. White space outside them only lays the XML out.
    text_depth: usize,
}

impl Writer {
    fn read(&mut self, xml: impl BufRead, max: usize) -> quick_xml::Result<()> {
        let mut reader = Reader::from_reader(xml);
        reader.config_mut().expand_empty_elements = true;
        let (mut buffer, mut skipped) = (Vec::new(), Vec::new());
        while self.text.len() <= max {
            match reader.read_event_into(&mut buffer)? {
                Event::Start(tag)
                    if SKIPPED.iter().any(|name| tag.local_name().as_ref() == name.as_bytes()) =>
                {
                    reader.read_to_end_into(tag.name(), &mut skipped)?;
                }
                Event::Start(tag) => self.start(&tag),
                Event::End(tag) => self.end(tag.local_name().as_ref()),
                Event::Text(text) if self.text_depth > 0 => self.text += &text.decode()?,
                Event::GeneralRef(entity) if self.text_depth > 0 => match entity.resolve_char_ref()? {
                    Some(character) => self.text.push(character),
                    None => self.text += resolve_predefined_entity(&entity.decode()?).unwrap_or_default(),
                },
                Event::Eof => break,
                _ => {}
            }
            buffer.clear();
        }
        Ok(())
    }

    fn holds_text(&self, name: &[u8]) -> bool {
        if self.is_word { name == b"t" } else { matches!(name, b"p" | b"h") }
    }

    fn start(&mut self, tag: &BytesStart<'_>) {
        let count = |name| attribute(tag, name).and_then(|it| it.parse().ok()).unwrap_or(1).min(MAX_REPEATS);
        let name = tag.local_name();
        self.text_depth += usize::from(self.holds_text(name.as_ref()));
        match name.as_ref() {
            b"tab" => self.text.push('\t'),
            b"br" | b"cr" | b"line-break" => self.end_line(),
            b"noBreakHyphen" => self.text.push('-'),
            b"s" if !self.is_word => self.text += &" ".repeat(count("c")),
            b"numPr" | b"list-item" => self.text += "- ",
            b"note-citation" => self.text += " [note ",
            b"footnoteReference" | b"endnoteReference" | b"footnote" | b"endnote"
                if attribute(tag, "type").is_none() =>
            {
                self.text.extend(["[note ", &attribute(tag, "id").unwrap_or_default(), "]"]);
            }
            b"table" | b"page" => self.text.extend(attribute(tag, "name").map(|name| format!("[{name}]\n"))),
            b"tr" | b"table-row" => self.open.push((self.text.len(), count("number-rows-repeated"))),
            b"tc" | b"table-cell" | b"covered-table-cell" => {
                self.open.push((self.text.len(), count("number-columns-repeated")));
            }
            _ => {}
        }
    }

    fn end(&mut self, name: &[u8]) {
        self.text_depth -= usize::from(self.holds_text(name) && self.text_depth > 0);
        match name {
            // A paragraph inside another is a note, which stays in its line.
            b"p" | b"h" if self.text_depth == 0 => self.end_line(),
            b"note-citation" => self.text += ": ",
            b"note" => self.text += "]",
            b"tc" | b"table-cell" | b"covered-table-cell" => self.close(|cell| format!("{} | ", cell.trim())),
            b"tr" | b"table-row" => self.close(|row| match row.trim_end_matches(['|', ' ']) {
                "" => String::new(),
                row => format!("| {row} |\n"),
            }),
            _ => {}
        }
    }

    fn end_line(&mut self) {
        if !self.text.ends_with("\n\n") {
            self.text.push(if self.open.is_empty() { '\n' } else { ' ' });
        }
    }

    /// Replaces the text of the innermost cell or row with its final form.
    fn close(&mut self, format: impl Fn(&str) -> String) {
        if let Some((start, repeats)) = self.open.pop() {
            let content = format(&self.text.split_off(start));
            self.text += &content.repeat(repeats);
        }
    }
}

fn attribute(tag: &BytesStart<'_>, name: &str) -> Option<String> {
    let found = tag.attributes().flatten().find(|it| it.key.local_name().as_ref() == name.as_bytes())?;
    Some(String::from_utf8_lossy(&found.value).into_owned())
}
