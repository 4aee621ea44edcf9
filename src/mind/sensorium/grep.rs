//! The `grep` tool: finds the lines in files that match a regular expression.

use std::path::Path;

use futures_util::future::BoxFuture;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::sinks::Lossy;
use grep_searcher::{BinaryDetection, SearcherBuilder};

use super::files::{Target, Walk, force_flag};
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
            detail: "Case matters only if the pattern has a capital. Binary files, and what .gitignore names, are left out.",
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
            let matcher = RegexMatcherBuilder::new()
                .case_smart(true)
                .line_terminator(Some(b'\n'))
                .build(arguments.need("pattern")?);
            let matcher = matcher
                .map_err(|error| format!("The pattern is wrong; put \\ before a literal ( or [. {error}"))?;
            let glob = arguments.text("glob").map(str::to_owned);
            Target::run_read(arguments, context, move |target, path_policy, room| {
                let mut walk = Walk::new(target, path_policy, glob.as_deref())?;
                let lines =
                    walk.by_ref().flat_map(|file| search(&matcher, &file, &path_policy.shorten(&file)));
                Ok(text::fit_lines(lines, room, "No line matches.", "give a narrower pattern or path")
                    + &walk.remark())
            })
            .await
        })
    }
}

fn search(matcher: &RegexMatcher, path: &Path, name: &str) -> Vec<String> {
    let mut lines = Vec::new();
    let mut searcher =
        SearcherBuilder::new().binary_detection(BinaryDetection::quit(0)).heap_limit(Some(16 << 20)).build();
    let collect = Lossy(|number, line| {
        lines.push(format!("{name}:{number}: {}", text::headline(line, MAX_LINE_LENGTH)));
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
