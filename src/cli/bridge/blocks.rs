//! Splits Markdown into blocks that the shell lays out one by one, so that a growing reply changes only its last ones.

use pulldown_cmark::{Event, Options, Parser, Tag};
use serde::Serialize;

use super::rich_text;

/// A block of prose ends at the first paragraph break after this many bytes.
const SPLIT_AFTER: usize = 800;

/// A run of paragraphs, a table, or the contents of a fenced code block.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Block {
    /// Where it begins in the text, in UTF-16 units, as QML counts.
    start: usize,
    body: String,
    /// Empty for code.
    html: String,
    is_code: bool,
    language: String,
    /// The number of columns of a table, and otherwise 0.
    columns: usize,
}

pub fn render(text: &str, is_plain: bool) -> Vec<Block> {
    if is_plain {
        return vec![Block { body: text.into(), html: rich_text::render_plain(text), ..Block::default() }];
    }
    let mut blocks = split(text);
    for block in blocks.iter_mut().filter(|block| !block.is_code) {
        // Qt would show the last line break as a space.
        block.html = rich_text::render(&block.body).trim_end().into();
    }
    blocks
}

fn split(text: &str) -> Vec<Block> {
    let lines: Vec<_> = text.split('\n').collect();
    let (mut rest, mut start, mut blocks) = (&lines[..], 0, Vec::new());
    while let Some(first) = rest.first() {
        let taken = if first.trim().is_empty() {
            1
        } else {
            let (block, taken) = code(rest).or_else(|| table(rest)).unwrap_or_else(|| prose(rest));
            blocks.push(Block { start, ..block });
            taken
        };
        start += rest[..taken].iter().map(|line| line.encode_utf16().count() + 1).sum::<usize>();
        rest = &rest[taken..];
    }
    blocks
}

/// Returns the indentation, the marks and the language of a line that is a fence.
fn fence(line: &str) -> Option<(&str, &str, &str)> {
    let (indent, rest) = line.split_at(line.len() - line.trim_start().len());
    let mark = rest.chars().next().filter(|mark| ['`', '~'].contains(mark))?;
    let (marks, info) = rest.split_at(rest.len() - rest.trim_start_matches(mark).len());
    let language = info.split_whitespace().next().unwrap_or_default();
    (marks.len() >= 3 && !(mark == '`' && info.contains('`'))).then_some((indent, marks, language))
}

/// This, `table` and `prose` return the block at the start of `lines`, and the number of lines that it takes.
fn code(lines: &[&str]) -> Option<(Block, usize)> {
    let (indent, marks, language) = fence(lines[0])?;
    let is_end = |line: &str| {
        fence(line).is_some_and(|(_, end, language)| end.starts_with(marks) && language.is_empty())
    };
    let inner = lines[1..].iter().copied().take_while(|line| !is_end(line));
    let body: Vec<_> = inner.map(|line| line.strip_prefix(indent).unwrap_or(line)).collect();
    let block = Block { body: body.join("\n"), is_code: true, language: language.into(), ..Block::default() };
    Some((block, lines.len().min(body.len() + 2)))
}

fn table(lines: &[&str]) -> Option<(Block, usize)> {
    let rows = lines.iter().map(|line| line.trim()).take_while(|line| line.contains('|'));
    let head = rows.clone().take(2).collect::<Vec<_>>().join("\n");
    let Event::Start(Tag::Table(columns)) = Parser::new_ext(&head, Options::ENABLE_TABLES).next()? else {
        return None;
    };
    let rows: Vec<_> = rows.collect();
    Some((Block { body: rows.join("\n"), columns: columns.len(), ..Block::default() }, rows.len()))
}

fn prose(lines: &[&str]) -> (Block, usize) {
    let mut length = 0;
    let is_end = |&index: &usize| {
        length += lines[index - 1].len() + 1;
        let is_paragraph =
            lines[index - 1].is_empty() && lines[index].starts_with(|it: char| !it.is_whitespace());
        (is_paragraph && length > SPLIT_AFTER)
            || fence(lines[index]).is_some()
            || table(&lines[index..]).is_some()
    };
    let taken = (1..lines.len()).find(is_end).unwrap_or(lines.len());
    (Block { body: lines[..taken].join("\n"), ..Block::default() }, taken)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_and_tables_are_blocks_of_their_own() {
        let blocks =
            split("🔥\n| a | b |\n|-|-|\n| 1 | 2 |\n1. Then\n   ```sh\n   ls\n\n   ```\n\n~~~\nopen");
        let found: Vec<_> = blocks.iter().map(|it| (it.start, &*it.body, it.is_code, it.columns)).collect();
        let table = (3, "| a | b |\n|-|-|\n| 1 | 2 |", false, 2);
        assert_eq!(
            found,
            [
                (0, "🔥", false, 0),
                table,
                (29, "1. Then", false, 0),
                (37, "ls\n", true, 0),
                (61, "open", true, 0)
            ]
        );
    }
}

#[cfg(test)]
#[path = "../../testing/fuzz/shell_blocks.rs"]
mod fuzz;
