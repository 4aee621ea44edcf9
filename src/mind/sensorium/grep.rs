//! The `grep` tool: finds the lines in files that match a regular expression.

use std::path::Path;

use futures_util::future::BoxFuture;
use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::sinks::Lossy;
use grep_searcher::{BinaryDetection, SearcherBuilder};

use super::files::{Found, Target, force_flag, spelling};
use super::{Arguments, Context, Output, Parameter, Tool, ToolInfo};
use crate::action::user_file;
use crate::base::text;

const MAX_LINE_LENGTH: usize = 240;
/// The limit on matches per file, which is more than any output has room for.
const MAX_PER_FILE: usize = 2000;

pub struct Grep;

impl Tool for Grep {
    fn info(&self) -> ToolInfo {
        ToolInfo {
            name: "grep",
            description: "I find lines in files by a regular expression.",
            detail: "Case matters only if the pattern has a capital. Binary files, and what git ignores, are left out.",
            parameters: vec![
                Parameter::text("pattern", "").required(),
                Parameter::text("path", "A file or a folder"),
                Parameter::text("glob", "Only files like *.rs").advanced(),
                force_flag(),
            ],
            example: r#"{"pattern": "kiln"}"#,
        }
    }

    fn run<'a>(&'a self, arguments: &'a Arguments, context: &'a Context) -> BoxFuture<'a, Output> {
        Box::pin(async move {
            let pattern = arguments.need("pattern")?;
            let exact = compile(pattern)
                .map_err(|error| format!("The pattern is wrong; put \\ before a literal ( or [. {error}"))?;
            let tolerant = tolerant(pattern).and_then(|pattern| compile(&pattern).ok());
            Target::run_walk(arguments.text("glob"), arguments, context, move |start, path_policy, room| {
                let mut if_none = String::new();
                for matcher in [exact].into_iter().chain(tolerant) {
                    let mut walk = start()?;
                    let search = |file: Found| search(&matcher, &file.real, &path_policy.shorten(&file.path));
                    let lines = text::fit_lines(
                        walk.by_ref().flat_map(search),
                        room,
                        "",
                        "give a narrower pattern or path",
                    );
                    if !lines.is_empty() {
                        return Ok(lines + &walk.remark());
                    }
                    if_none = walk.if_none("No line matches.") + &walk.remark();
                }
                Ok(if_none)
            })
            .await
        })
    }
}

fn compile(pattern: &str) -> Result<RegexMatcher, grep_regex::Error> {
    RegexMatcherBuilder::new()
        .case_smart(true)
        .multi_line(true)
        .crlf(true)
        .line_terminator(Some(b'\n'))
        .build(pattern)
}

/// Returns a pattern that also matches the look-alikes of the quotes, spaces and letters in `pattern`, if it has
/// any, and is simple enough to rewrite.
fn tolerant(pattern: &str) -> Option<String> {
    let widen = |c: char| match c {
        '\'' => "['‘’]".into(),
        '"' => "[\"“”„]".into(),
        ' ' => r"(?:[\t\p{Zs}]+)".into(),
        c if !c.is_ascii() => format!("(?:{c}|{})", regex::escape(&spelling::plain(&c.to_string()))),
        c => c.to_string(),
    };
    let widened: String = pattern.chars().map(widen).collect();
    (widened != pattern && !pattern.contains('[')).then_some(widened)
}

/// Returns the line, or of a long one the part around its first match.
fn excerpt(matcher: &RegexMatcher, line: &str) -> String {
    let line = line.trim();
    let found = matcher.find(line.as_bytes()).ok().flatten().filter(|found| found.end() > MAX_LINE_LENGTH);
    match found.map_or(0, |found| line.floor_char_boundary(found.start().saturating_sub(MAX_LINE_LENGTH / 3)))
    {
        0 => text::headline(line, MAX_LINE_LENGTH),
        start => format!("…{}", text::headline(&line[start..], MAX_LINE_LENGTH)),
    }
}

fn search(matcher: &RegexMatcher, path: &Path, name: &str) -> Vec<String> {
    let mut lines = Vec::new();
    let mut searcher =
        SearcherBuilder::new().binary_detection(BinaryDetection::quit(0)).heap_limit(Some(16 << 20)).build();
    let collect = Lossy(|number, line| {
        lines.push(format!("{name}:{number}: {}", excerpt(matcher, line)));
        Ok(lines.len() < MAX_PER_FILE)
    });
    let result = user_file::open(path).and_then(|file| {
        searcher.search_reader(matcher, file, collect).map_err(|error| format!("{name}: {error}"))
    });
    lines.extend(result.err().map(|why| format!("[Not searched: {why}]")));
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    fn search_for_x(text: &str) -> Vec<String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        let matcher = RegexMatcher::new_line_matcher("x").unwrap();
        search(&matcher, &file.path().canonicalize().unwrap(), "file")
    }

    #[test]
    fn a_line_ends_before_its_carriage_return() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "a x\r\nx a\r\n").unwrap();
        assert_eq!(
            search(&compile("x$").unwrap(), &file.path().canonicalize().unwrap(), "file"),
            ["file:1: a x"]
        );
    }

    #[test]
    fn a_file_gives_at_most_2000_matches() {
        assert_eq!([2000, 2001].map(|count| search_for_x(&"x\n".repeat(count)).len()), [2000, 2000]);
    }

    #[test]
    fn what_follows_a_line_of_over_16_mib_is_passed_over() {
        let after_a_line_of = |length: usize| search_for_x(&("y".repeat(length - 1) + "\nx\n")).concat();
        assert_eq!(after_a_line_of(16 << 20), "file:2: x");
        assert!(after_a_line_of((16 << 20) + 1).starts_with("[Not searched: "));
    }
}
