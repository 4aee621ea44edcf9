//! Reads the text of a Word or OpenDocument file. Both are zip archives of XML. Whatever changes a meaning is kept
//! in a plain form: the numbers of lists, the columns of tables, struck-out text, exponents and links.

mod open_document;
mod plain;
mod word;

use std::borrow::Cow;
use std::io::Cursor;

use zip::ZipArchive;
use zip::result::ZipError;

use super::format;
use crate::base::disk;

const MAX_XML_BYTES: usize = 128 << 20;

type Archive<'a> = ZipArchive<Cursor<&'a [u8]>>;

pub fn text(file: &[u8]) -> Result<String, String> {
    let mut archive = ZipArchive::new(Cursor::new(file)).map_err(damaged)?;
    let has = |name: &str| archive.index_for_name(name).is_some();
    let text = if has("word/document.xml") {
        read_word(&mut archive)?
    } else if has("content.xml") && has("mimetype") {
        open_document::text(&part(&mut archive, "content.xml")?, &part(&mut archive, "styles.xml")?)
            .map_err(damaged)?
    } else {
        let others = [("xl/workbook.xml", "xlsx"), ("ppt/presentation.xml", "pptx")];
        return Err(format::refusal(Some(
            others.into_iter().find(|(name, _)| has(name)).map_or("zip", |it| it.1),
        )));
    };
    Ok(text.trim_end().to_owned() + "\n")
}

fn read_word(archive: &mut Archive<'_>) -> Result<String, String> {
    let is_margin = |name: &String| name.starts_with("word/header") || name.starts_with("word/footer");
    let mut margins: Vec<_> = archive.file_names().flatten().map(Cow::into_owned).filter(is_margin).collect();
    margins.sort();
    let mut read = |name: &str| part(archive, &format!("word/{name}"));
    let parts = word::Parts {
        document: read("document.xml")?,
        links: read("_rels/document.xml.rels")?,
        styles: read("styles.xml")?,
        numbering: read("numbering.xml")?,
        footnotes: read("footnotes.xml")?,
        endnotes: read("endnotes.xml")?,
        margins: margins.iter().map(|name| part(archive, name)).collect::<Result<_, _>>()?,
    };
    word::text(&parts).map_err(damaged)
}

/// A part that is missing is an empty element.
fn part(archive: &mut Archive<'_>, name: &str) -> Result<String, String> {
    let file = match archive.by_name(name) {
        Err(ZipError::FileNotFound) => return Ok("<none/>".into()),
        file => file.map_err(damaged)?,
    };
    let xml =
        disk::read_at_most(file, MAX_XML_BYTES).map_err(damaged)?.ok_or("it unpacks to more than 128 MiB")?;
    crate::base::text::decode(&xml).map_err(damaged)
}

fn damaged(why: impl std::fmt::Display) -> String {
    format!("the file is damaged, or locked with a password: {why}")
}

#[cfg(test)]
#[path = "../../../testing/fuzz/documents.rs"]
mod fuzz;
