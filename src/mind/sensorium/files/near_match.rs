//! Makes an edit whose old text differs from the file's only in spaces, quotes or the forms of letters.
//! Whatever the edit does not change keeps the file's own spelling.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffOp};
use unicode_normalization::char::is_combining_mark;

use super::spelling;
use crate::base::text;

const MAX_FILE_BYTES: usize = 2 << 20;
const MAX_SHOWN: usize = 2000;
const DIFF_TIMEOUT: Duration = Duration::from_millis(500);
const NOT_FOUND: &str = "old is not in the file. Read it again, and copy the text exactly.";

/// Returns the range of `file` to replace, and its replacement.
pub fn replacement(file: &str, old: &str, new: &str) -> Result<(Range<usize>, String), String> {
    if file.len() > MAX_FILE_BYTES || old.trim().is_empty() {
        return Err(NOT_FOUND.into());
    }
    let in_file = tokens(file);
    let typed = tokens(old.trim());
    let certain = find(&in_file, &typed, spelling::plain);
    if let [start] = certain[..] {
        let range = byte_range(&in_file, start, typed.len());
        let line = &file[file[..range.start].rfind('\n').map_or(0, |end| end + 1)..range.start];
        if has_same_edges(old, &file[..range.start], &file[range.end..])
            && let Some(new) = respell(old, new, &in_file[start..start + typed.len()], line)
        {
            return Ok((range, new));
        }
    }
    let Some(start) = find(&in_file, &typed, spelling::loose).first().copied() else {
        return Err(NOT_FOUND.into());
    };
    let range = byte_range(&in_file, start, typed.len());
    let line_start = file[..range.start].rfind('\n').map_or(0, |end| end + 1);
    let real = serde_json::json!(text::clip(&file[line_start..range.end], MAX_SHOWN));
    let number = file[..line_start].matches('\n').count() + 1;
    Err(format!(
        "old is not in the file as it was typed, so nothing was changed. Line {number} has this, as JSON: {real}"
    ))
}

/// Whether the file has white space where `old` begins or ends with it, and a line's end where `old` has one.
/// Otherwise "x = 1\n" would match the start of "x = 1.5".
fn has_same_edges(old: &str, before: &str, after: &str) -> bool {
    let fits = |typed: &str, real: &str, is_at_edge: bool| {
        typed.is_empty() || is_at_edge || (!real.is_empty() && (real.contains('\n') || !typed.contains('\n')))
    };
    fits(leading_space(old), trailing_space(before), before.trim().is_empty())
        && fits(trailing_space(old), leading_space(after), after.trim().is_empty())
}

fn leading_space(text: &str) -> &str {
    &text[..text.len() - text.trim_start().len()]
}

fn trailing_space(text: &str) -> &str {
    &text[text.trim_end().len()..]
}

/// Splits text into words, runs of white space, and single signs.
fn tokens(text: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let continues = |c: char| {
            spelling::is_invisible(c)
                || is_combining_mark(c)
                || (first.is_whitespace() && c.is_whitespace())
                || [first, c].iter().all(|it| it.is_alphanumeric() || *it == '_')
        };
        let length =
            rest.char_indices().skip(1).find(|(_, c)| !continues(*c)).map_or(rest.len(), |(at, _)| at);
        tokens.push(&rest[..length]);
        rest = &rest[length..];
    }
    tokens
}

/// Returns where `wanted` begins in `all`, for its first two matches. White space matches by its line ends.
fn find(all: &[&str], wanted: &[&str], key: fn(&str) -> String) -> Vec<usize> {
    let hash = |token: &&str| {
        let mut hasher = DefaultHasher::new();
        if token.starts_with(char::is_whitespace) {
            token.matches('\n').count().hash(&mut hasher);
        } else {
            key(token).hash(&mut hasher);
        }
        hasher.finish().to_ne_bytes()
    };
    let [all, wanted] = [all, wanted].map(|tokens| tokens.iter().flat_map(hash).collect::<Vec<_>>());
    let width = size_of::<u64>();
    memchr::memmem::find_iter(&all, &wanted)
        .filter(|at| at % width == 0)
        .map(|at| at / width)
        .take(2)
        .collect()
}

fn byte_range(tokens: &[&str], start: usize, count: usize) -> Range<usize> {
    let length = |tokens: &[&str]| tokens.iter().map(|token| token.len()).sum();
    length(&tokens[..start])..length(&tokens[..start + count])
}

/// Returns `new` in the spelling of `real`, the file's tokens for `old`, or `None` if that is not certain.
/// `line` is what stands before them on their line.
fn respell(old: &str, new: &str, real: &[&str], line: &str) -> Option<String> {
    let before = leading_space(old);
    let new = new.strip_prefix(before)?.strip_suffix(trailing_space(old))?;
    let [old, new] = [old.trim(), new].map(tokens);
    let mut indents: HashMap<_, _> =
        old.iter().zip(real).filter_map(|(typed, real)| indent(typed).zip(indent(real))).collect();
    if line.trim().is_empty() && !before.is_empty() {
        indents.entry(indent(before).unwrap_or(before)).or_insert(line);
    }
    let has_other_indents = indents.iter().any(|(typed, real)| typed != real);
    let mut result = String::new();
    for step in similar::capture_diff_slices_deadline(
        Algorithm::Myers,
        &old,
        &new,
        Some(Instant::now() + DIFF_TIMEOUT),
    ) {
        if let DiffOp::Equal { .. } = step {
            result.extend(real[step.old_range()].iter().copied());
            continue;
        }
        for token in &new[step.new_range()] {
            match indent(token).filter(|typed| has_other_indents && !typed.is_empty()) {
                Some(typed) => result.extend([&token[..token.len() - typed.len()], indents.get(typed)?]),
                None => result.push_str(token),
            }
        }
    }
    Some(result)
}

/// Returns what follows the last line end in a run of white space.
fn indent(token: &str) -> Option<&str> {
    Some(token.rsplit_once('\n')?.1)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edit(file: &str, old: &str, new: &str) -> Result<String, String> {
        replacement(file, old, new)
            .map(|(range, new)| [&file[..range.start], &new, &file[range.end..]].concat())
    }

    #[test]
    fn what_the_edit_does_not_change_keeps_its_spelling() {
        for (file, old, new, expected) in [
            ("She said “it’s hot”.", "\"it's hot\"", "\"it's cold\"", "She said “it’s cold”."),
            ("all:\n\tcc a.c\n", "    cc a.c\n", "    cc a.c\n    strip a\n", "all:\n\tcc a.c\n\tstrip a\n"),
            ("cafe\u{301} 5\u{a0}€", "café 5 €", "café 6 €", "cafe\u{301} 6\u{a0}€"),
            ("a  \nb", "a\nb", "a\nc", "a  \nc"),
        ] {
            assert_eq!(edit(file, old, new).as_deref(), Ok(expected));
        }
    }

    #[test]
    fn an_uncertain_match_is_shown_and_not_used() {
        for (file, old, new, shown) in [
            ("it’s, it‘s", "it's", "it is", "\"it’s\""),
            ("x\nCafé", "cafe", "bar", "Line 2 has this, as JSON: \"Café\""),
            ("if a:\n\tb", "if a:\n    b", "if a:\n    if c:\n        b", r#""if a:\n\tb""#),
            ("x = 1.5\n", "x = 1\n", "x = 3\n", "\"x = 1\""),
            ("\treturn x + y\n", "    return x\n", "    return 0\n", r#""\treturn x""#),
            ("max_x = ‘a’", "x = 'a'", "x = 'b'", NOT_FOUND),
            ("kiln", "glaze", "", NOT_FOUND),
        ] {
            let error = edit(file, old, new).unwrap_err();
            assert!(error.ends_with(shown), "{error}");
        }
    }
}

#[cfg(test)]
#[path = "../../../testing/fuzz/near_matches.rs"]
mod fuzz;
