//! Takes the statements with a syntax error out of a config's text, so that the rest can be read.

use std::ops::Range;

use toml::de::{DeTable, Error};

use super::fault::MAX_FAULTS;

/// A value that goes on for more lines than this is not told from one that never ends.
const MAX_VALUE_LINES: usize = 200;

/// A table's header, or a key with its value.
struct Statement {
    bytes: Range<usize>,
    /// The whole key as it was written, with its table's name.
    key: Vec<String>,
    is_header: bool,
    is_valid: bool,
}

/// A statement that was taken out. A header takes its whole table with it.
pub struct Removed {
    pub key: Vec<String>,
    pub is_header: bool,
    pub error: Error,
}

/// Returns the text with spaces in place of those statements, so that each offset keeps its line. `is_table` tells a
/// header that has lost its bracket from other words. It fails if there are too many errors.
pub fn repair(text: &str, is_table: impl Fn(&str) -> bool) -> Result<(String, Vec<Removed>), Error> {
    let mut statements = split(text, is_table);
    let (mut text, mut removed) = (text.to_owned(), Vec::new());
    while let Some(error) = DeTable::parse(&text).err() {
        let offset = error.span().map_or(0, |span| span.start);
        let before = &statements[..statements.partition_point(|it| it.bytes.start <= offset)];
        // An array that never closes shows only in a later line. Without any invalid statement, one is there twice.
        let index = before.iter().rposition(|it| !it.is_valid).or(before.len().checked_sub(1));
        let Some(index) = index.filter(|_| removed.len() < MAX_FAULTS) else { return Err(error) };
        let is_header = statements[index].is_header;
        let members = statements[index + 1..].iter().take_while(|it| is_header && !it.is_header).count();
        let key = std::mem::take(&mut statements[index].key);
        for Statement { bytes, .. } in statements.drain(index..=index + members) {
            let blank = text[bytes.clone()].bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' });
            let blank: String = blank.collect();
            text.replace_range(bytes, &blank);
        }
        removed.push(Removed { key, is_header, error });
    }
    Ok((text, removed))
}

fn split(text: &str, is_table: impl Fn(&str) -> bool) -> Vec<Statement> {
    let (mut statements, mut table) = (Vec::<Statement>::new(), Vec::new());
    let (mut start, mut invalid) = (0, 0);
    while let Some(line) = text[start..].split_inclusive('\n').next().filter(|_| invalid <= MAX_FAULTS) {
        let length = valid_length(&text[start..], line);
        let (is_valid, has_value) = (length.is_some(), line.contains('='));
        let bytes = start..start + length.unwrap_or(line.len());
        start = bytes.end;
        let key = written_key(line);
        if is_valid && key.is_empty() {
            continue;
        }
        let is_bare_name =
            !has_value && !line.contains(['"', ':']) && key.first().is_some_and(|it| is_table(it));
        let is_header = line.trim_start().starts_with('[') || is_bare_name;
        match statements.last_mut() {
            // The other lines of an array that has an error.
            Some(last)
                if !(last.is_valid || last.is_header || is_valid || is_header || has_value)
                    && is_item(line) =>
            {
                last.bytes.end = bytes.end;
            }
            _ => {
                invalid += usize::from(!is_valid);
                if is_header {
                    table.clone_from(&key);
                }
                let key = if is_header { key } else { [table.clone(), key].concat() };
                statements.push(Statement { bytes, key, is_header, is_valid });
            }
        }
    }
    statements
}

fn is_item(line: &str) -> bool {
    line.trim_start().starts_with(['"', '\'', ']', '}'])
}

/// Returns the length of the statement that begins with `line`, the first in `text`, if it is valid by itself.
fn valid_length(text: &str, line: &str) -> Option<usize> {
    let may_go_on =
        line.contains('=') && ["[", "{", "\"\"\"", "'''"].iter().any(|start| line.contains(start));
    let lines = text.split_inclusive('\n').take(if may_go_on { MAX_VALUE_LINES } else { 1 });
    let mut ends = lines.scan(0, |end, line| {
        *end += line.len();
        Some(*end)
    });
    ends.find(|end| DeTable::parse(&text[..*end]).is_ok())
}

/// Returns the parts of the dotted name at the start of a line, however that goes on.
fn written_key(line: &str) -> Vec<String> {
    let name =
        line.trim_start().trim_start_matches('[').split(['=', ':', ']', '#']).next().unwrap_or_default();
    let word = |part: &str| {
        let mut words = part.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c));
        words.find(|word| !word.is_empty()).map(str::to_owned)
    };
    name.split('.').filter_map(word).collect()
}
