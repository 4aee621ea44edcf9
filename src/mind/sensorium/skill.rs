//! The `skill` tool: lists the skills, or returns a skill's instructions or a tool's full documentation.

use futures_util::future::BoxFuture;

use super::{Arguments, Context, Field, Output, Parameter, Shortcut, Tool, ToolInfo, bandwidth, memory};
use crate::base::protocol::{Access, Content, Effect, Provenance};
use crate::base::sync::Locked;
use crate::base::text;

pub struct Skill;

impl Tool for Skill {
    fn info(&self) -> ToolInfo {
        ToolInfo {
            name: "skill",
            description: "I read the manual of a skill or a tool.",
            detail: "With no name, it lists my skills. My own are in memory, as skills/NAME/SKILL.md.",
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
    let Some(skill) = context.skills.get(name) else {
        let lines = context.skills.iter().map(|(name, skill)| {
            Content::new(
                format!("{name}: {}", text::headline(&skill.description, 200)),
                provenance(name, skill),
            )
        });
        let all = context.include_lines(lines, "", "ask for one by name");
        return if name.is_empty() {
            Ok(all)
        } else {
            Err(format!("There is no skill {name:?}, only:\n{all}\n{}", memory::how_to_search(name)))
        };
    };
    // Unlike other outside text, a skill is meant to be followed, so it is not wrapped as data.
    context.trace.locked().provenance.join(&provenance(name, skill));
    let place =
        skill.dir.as_ref().map(|dir| format!("\n[This skill and its files are in {}.]", dir.display()));
    Ok(text::clip(skill.body.trim(), context.room).into_owned() + &place.unwrap_or_default())
}

fn provenance(name: &str, skill: &crate::store::skills::Skill) -> Provenance {
    if skill.is_foreign {
        Provenance::outside(&format!("the project's skill {name}"))
    } else {
        Provenance::default()
    }
}
