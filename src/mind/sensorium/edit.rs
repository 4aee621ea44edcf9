//! The `edit` tool: replaces an exact piece of text in a file.

use futures_util::future::BoxFuture;

use super::files::{Target, TextFile, force_flag, near_match};
use super::{Arguments, Context, Field, Output, Parameter, Shortcut, Tool, ToolInfo};
use crate::action::user_file;
use crate::base::sync::blocking;

pub struct Edit;

impl Tool for Edit {
    fn info(&self) -> ToolInfo {
        ToolInfo {
            name: "edit",
            description: "I replace the text old in a file with content.",
            detail: "old must match exactly, and only once unless all is set.",
            parameters: vec![
                Parameter::text("path", "").required(),
                Parameter::text("old", "").aliases(&["old_string", "old_text"]).required(),
                Parameter::text("content", "").aliases(&["new", "new_string", "new_text"]).required(),
                Parameter::flag("all", "Replace every match").aliases(&["replace_all"]).advanced(),
                force_flag(),
            ],
            example: r#"{"path": "notes.txt", "old": "Monday", "content": "Friday"}"#,
        }
    }

    fn shortcuts(&self) -> &'static [Shortcut] {
        const {
            &[Shortcut {
                name: "replace_in_file",
                summary: "change some text in an existing file",
                command: "",
                parameters: &[Field::FILE, Field::new("old", ""), Field::new("new", "")],
            }]
        }
    }

    fn run<'a>(&'a self, arguments: &'a Arguments, context: &'a Context) -> BoxFuture<'a, Output> {
        Box::pin(async move {
            let old = arguments.need("old")?;
            let new = arguments.need("content")?;
            let all = arguments.flag("all");
            let operation = Target::of(arguments, context).await.and_then(|target| {
                let change = format!("replace{}\n{old}\nwith\n{new}", if all { " every" } else { "" });
                Ok((target.spec_to_change(&context.path_policy, &change)?, async move {
                    let path = target.path.clone();
                    let [old, new] = [old, new].map(str::to_owned);
                    let edit = move || {
                        let before = user_file::read_all(user_file::open(&path)?, user_file::MAX_BYTES)?;
                        replace(&before, &old, &new, all).map(|after| (before, after))
                    };
                    let (before, after) = blocking(edit).await.map_err(|why| target.with_suggestion(why))?;
                    target.patch(&before, after, context).await
                }))
            });
            context.perform_with(arguments, operation).await
        })
    }
}

/// Replaces `old` with `new`. The file keeps its encoding and its line ends.
fn replace(bytes: &[u8], old: &str, new: &str, all: bool) -> Result<Vec<u8>, String> {
    let file = TextFile::decode(bytes).filter(|_| !old.is_empty());
    let file = file.ok_or("old is empty, or the file is binary. Nothing was changed.")?;
    let [old, new] = [old, new].map(|typed| file.with_line_ends(typed.trim_start_matches('\u{feff}')));
    let count = file.text.matches(&old).count();
    if count == 0 {
        file.check_letters(&format!("{old}{new}"), "")?;
        let (range, new) = near_match::replacement(&file.text, &old, &new)?;
        return Ok(file.encode(&[&file.text[..range.start], &new, &file.text[range.end..]].concat()));
    }
    if count > 1 && !all {
        return Err(format!(
            "old is in the file {count} times. Give more of the text around it, or set all."
        ));
    }
    file.check_letters(&new, &old)?;
    let too_large =
        || format!("The file would be over {} MiB. Nothing was changed.", user_file::MAX_BYTES >> 20);
    if count.saturating_mul(new.len()) > user_file::MAX_BYTES {
        return Err(too_large());
    }
    Some(file.encode(&file.text.replace(&old, &new)))
        .filter(|new| new.len() <= user_file::MAX_BYTES)
        .ok_or_else(too_large)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_edit_makes_a_file_too_large_to_undo() {
        let file = [b'a'; 4096];
        let fits = "b".repeat(user_file::MAX_BYTES / 4096);
        assert_eq!(replace(&file, "a", &fits, true).unwrap().len(), user_file::MAX_BYTES);
        assert!(replace(&file, "a", &(fits + "b"), true).is_err());
    }
}
