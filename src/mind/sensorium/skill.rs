//! The `skill` tool: lists the skills, or returns a skill's instructions or a tool's full documentation.

use futures_util::future::BoxFuture;

use super::{Arguments, Context, Field, Output, Parameter, Shortcut, Tool, ToolInfo, bandwidth, memory};
use crate::base::protocol::{Access, Content, Effect, Provenance};
use crate::base::sync::Locked;
use crate::base::text;
use crate::store::recall;

pub struct Skill;

impl Tool for Skill {
    fn info(&self) -> ToolInfo {
        ToolInfo {
            name: "skill",
            description: "I read the manual of a skill or a tool.",
            detail: "With no name, it lists my skills, and with other words it finds those that fit. My own are in memory, as skills/NAME/SKILL.md.",
            parameters: vec![Parameter::text("name", "")],
            example: r#"{"name": "remembering"}"#,
        }
    }

    fn shortcuts(&self) -> &'static [Shortcut] {
        const {
            &[Shortcut {
                name: "open_manual",
                summary: "read the manual of a skill, or open another tool",
                command: "",
                parameters: &[Field::new("name", "")],
            }]
        }
    }

    fn needs(&self, _: Effect) -> Access {
        Access::Chat
    }

    fn run<'a>(&'a self, arguments: &'a Arguments, context: &'a Context) -> BoxFuture<'a, Output> {
        Box::pin(async move {
            let name = arguments.text("name").unwrap_or_default().trim().to_lowercase();
            context.perform(Effect::Read, arguments, async { load(&name, context) }).await
        })
    }
}

fn load(name: &str, context: &Context) -> Output {
    if let Some(info) = context.tool_set().find(name).map(|tool| &tool.info) {
        context.looked_up_tools.locked().insert(info.name);
        if !context.skills.contains_key(name) {
            return Ok(bandwidth::documentation(info));
        }
    }
    let Some(skill) = context.skills.get(name) else { return list(name, context) };
    // Unlike other outside text, a skill is meant to be followed, so it is not wrapped as data.
    context.trace.locked().provenance.join(&provenance(name, skill));
    let place = skill
        .file
        .as_deref()
        .and_then(std::path::Path::parent)
        .map(|dir| format!("\n[This skill and its files are in {}.]", dir.display()));
    Ok(text::clip(skill.body.trim(), context.room).into_owned() + &place.unwrap_or_default())
}

/// Lists the skills that have some of `words`, the best first, or else all of them.
fn list(words: &str, context: &Context) -> Output {
    let mut skills: Vec<_> = context
        .skills
        .iter()
        .map(|(name, skill)| {
            (recall::shared_terms(words, &format!("{name} {}", skill.description)), name, skill)
        })
        .collect();
    skills.sort_by_key(|(shared, ..)| std::cmp::Reverse(*shared));
    let has_match = skills.first().is_some_and(|(shared, ..)| *shared > 0);
    let lines =
        skills.into_iter().filter(|(shared, ..)| *shared > 0 || !has_match).map(|(_, name, skill)| {
            Content::new(
                format!("{name}: {}", text::headline(&skill.description, 200)),
                provenance(name, skill),
            )
        });
    let list = context.include_lines(lines, "", "give a name, or words for what it should do");
    match words {
        "" => Ok(list),
        _ if has_match => Ok(format!("No skill has that name. These may fit:\n{list}")),
        _ => Err(format!("There is no skill {words:?}, only:\n{list}\n{}", memory::how_to_search(words))),
    }
}

fn provenance(name: &str, skill: &crate::store::skills::Skill) -> Provenance {
    if skill.is_foreign {
        Provenance::outside(&format!("the project's skill {name}"))
    } else {
        Provenance::default()
    }
}
