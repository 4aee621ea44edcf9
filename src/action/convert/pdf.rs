//! Reads a PDF with Poppler: its text, with a mark before each page, and its scanned pages as pictures.

use std::collections::HashSet;
use std::fmt::Write;

use super::parser::{self, INPUT};
use super::picture::{MAX_EDGE, Picture};
use crate::base::config::Environment;

const PACKAGE: &str = "poppler-utils";
/// A page with less text counts as scanned.
const MIN_LETTERS: usize = 40;
/// The same for a page with a large picture, since scanners and signing services stamp some lines on a scan.
const MAX_STAMP_LETTERS: usize = 400;
const LARGE_PICTURE_PIXELS: u64 = 400_000;
const SCAN_MARK: &str = ", as a picture]";

pub async fn text(pdf: &[u8], environment: &Environment) -> Result<String, String> {
    // Without `-layout`, a table comes out column by column, and its rows are lost.
    let output =
        parser::run("pdftotext", PACKAGE, &["-layout", "-enc", "UTF-8", INPUT, "-"], pdf, environment).await;
    let output = output.map_err(|why| match why {
        why if why.contains("password") => "the PDF is locked with a password".into(),
        why => format!("the PDF cannot be read: {why}"),
    })?;
    let mut text = String::new();
    let with_large_picture = pages_with_large_picture(pdf, environment).await;
    for (number, page) in (1..).zip(String::from_utf8_lossy(&output).split_terminator('\x0c')) {
        let letters = page.chars().filter(|c| c.is_alphanumeric()).count();
        let is_scan =
            letters < if with_large_picture.contains(&number) { MAX_STAMP_LETTERS } else { MIN_LETTERS };
        let _ = writeln!(text, "[Page {number}{}", if is_scan { SCAN_MARK } else { "]" });
        let indent = |line: &str| line.len() - line.trim_start_matches(' ').len();
        let margin = page.lines().filter(|line| !line.trim().is_empty()).map(indent).min().unwrap_or(0);
        for line in page.lines().map(|line| line.get(margin..).unwrap_or_default().trim_end()) {
            if !line.is_empty() || !text.ends_with("\n\n") {
                // A page that quotes a mark must not have another page drawn.
                text.extend([&line.replace(SCAN_MARK, ", as a picture)"), "\n"]);
            }
        }
    }
    Ok(text)
}

async fn pages_with_large_picture(pdf: &[u8], environment: &Environment) -> HashSet<u64> {
    let list =
        parser::run("pdfimages", PACKAGE, &["-list", INPUT], pdf, environment).await.unwrap_or_default();
    let page = |line: &str| match line
        .split_whitespace()
        .map(|word| word.parse::<u64>().ok())
        .collect::<Vec<_>>()[..]
    {
        [page, _, _, Some(width), Some(height), ..]
            if width.saturating_mul(height) >= LARGE_PICTURE_PIXELS =>
        {
            page
        }
        _ => None,
    };
    String::from_utf8_lossy(&list).lines().filter_map(page).collect()
}

/// Returns the offset and the number of each scanned page's mark.
fn scan_marks(text: &str) -> impl Iterator<Item = (usize, u32)> {
    text.match_indices("[Page ").filter_map(|(start, opening)| {
        let rest = &text[start + opening.len()..];
        let (number, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
        Some((start, number.parse().ok().filter(|_| rest.starts_with(SCAN_MARK))?))
    })
}

/// Returns the length of the longest start of `text` that has no more than `max` scanned pages.
pub fn end_of_scans(text: &str, max: usize) -> usize {
    scan_marks(text).nth(max).map_or(text.len(), |(start, _)| start)
}

pub fn limit_scans(text: &mut String, max: usize) -> usize {
    let rest = text.split_off(end_of_scans(text, max));
    text.push_str(&rest.replace(SCAN_MARK, ", a picture that is left out]"));
    scan_marks(&rest).count()
}

pub async fn scans_in(shown: &str, pdf: &[u8], environment: &Environment) -> Result<Vec<Picture>, String> {
    let edge = MAX_EDGE.to_string();
    let mut pictures = Vec::new();
    for number in scan_marks(shown).map(|(_, number)| number.to_string()).collect::<Vec<_>>() {
        let arguments =
            ["-jpeg", "-jpegopt", "quality=95", "-scale-to", &edge, "-f", &number, "-l", &number, INPUT];
        let page = parser::run("pdftoppm", PACKAGE, &arguments, pdf, environment).await;
        let page = page.map_err(|why| format!("page {number} cannot be drawn: {why}"))?;
        pictures.push(Picture::from_file(&page, environment).await?);
    }
    Ok(pictures)
}
