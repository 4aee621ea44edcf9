//! The `edit` tool: replaces an exact piece of text in a file.

use futures_util::future::BoxFuture;
use memchr::memmem;

use super::files::{SNIFF_BYTES, Target, force_flag};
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
                    let before =
                        blocking(move || user_file::read_all(user_file::open(&path)?, user_file::MAX_BYTES))
                            .await?;
                    target.patch(&before, replace(&before, old, new, all)?, context).await
                }))
            });
            context.perform_with(arguments, operation).await
        })
    }
}

/// Replaces `old` with `new` in the raw bytes, so that the rest of the file keeps its encoding and line
/// endings.
fn replace(file: &[u8], old: &str, new: &str, all: bool) -> Result<Vec<u8>, String> {
    if old.is_empty() || file.iter().take(SNIFF_BYTES).any(|byte| *byte == 0) {
        return Err("old is empty, or the file is binary. Nothing was changed.".into());
    }
    let is_crlf = memchr::memchr(b'\n', file).is_some_and(|end| file[..end].ends_with(b"\r"));
    let [old, new] = [old, new]
        .map(|text| if is_crlf { text.replace("\r\n", "\n").replace('\n', "\r\n") } else { text.to_owned() });
    let offsets: Vec<_> = memmem::find_iter(file, &old).collect();
    let count = offsets.len();
    if count == 0 {
        return Err("old is not in the file. Read it again, and copy the text exactly.".into());
    }
    if count > 1 && !all {
        return Err(format!(
            "old is in the file {count} times. Give more of the text around it, or set all."
        ));
    }
    let new_size = count.saturating_mul(new.len()).saturating_add(file.len() - count * old.len());
    if new_size > user_file::MAX_BYTES {
        return Err(format!(
            "The file would be over {} MiB. Nothing was changed.",
            user_file::MAX_BYTES >> 20
        ));
    }
    let starts = std::iter::once(0).chain(offsets.iter().map(|offset| offset + old.len()));
    let kept: Vec<_> = starts
        .zip(offsets.iter().copied().chain([file.len()]))
        .map(|(start, end)| &file[start..end])
        .collect();
    Ok(kept.join(new.as_bytes()))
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
