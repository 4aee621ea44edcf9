//! The prompt's list of skills. Descriptions are shortened to make room, and names are not.

use super::view;
use crate::base::text;
use crate::store::skills::Skills;

const MAX_DESCRIPTION_BYTES: usize = 200;
/// A shorter description says no more than the name.
const MIN_DESCRIPTION_BYTES: usize = 24;

#[derive(Default)]
pub struct SkillList(Vec<Listed>);

struct Listed {
    name: String,
    description: String,
    is_foreign: bool,
}

impl SkillList {
    pub fn of(skills: &Skills) -> Self {
        let mut skills: Vec<_> = skills.iter().collect();
        // The School goes first, in case even the names do not all fit.
        skills.sort_by_key(|(_, skill)| (skill.is_foreign, !skill.is_bundled));
        let listed = skills.into_iter().map(|(name, skill)| Listed {
            name: name.clone(),
            description: skill.description.clone(),
            is_foreign: skill.is_foreign,
        });
        Self(listed.collect())
    }

    /// Fits the list in `room` bytes. If only the names fit, they may take up to `room_for_names`.
    pub fn render(&self, room: usize, room_for_names: usize) -> String {
        let names: usize = self.0.iter().map(|skill| skill.name.len() + ": \n".len()).sum();
        let sizes = self.0.iter().map(|skill| skill.description.len().min(MAX_DESCRIPTION_BYTES));
        let share = text::fair_share(sizes, room.saturating_sub(names)).min(MAX_DESCRIPTION_BYTES);
        let has_descriptions = share >= MIN_DESCRIPTION_BYTES;
        let mut size = 0;
        let shown = self.0.iter().take_while(|skill| {
            size += skill.name.len() + ", ".len();
            size <= room.max(room_for_names)
        });
        let shown = &self.0[..shown.count()];
        let group = |skills: &[Listed]| {
            let list = if has_descriptions {
                skills.iter().map(|skill| skill.line(share)).collect::<Vec<_>>().join("\n")
            } else {
                text::list(skills.iter().map(|skill| &skill.name))
            };
            if skills[0].is_foreign { view::wrap("outside", "project", &list) } else { list }
        };
        let mut lines: Vec<_> = shown.chunk_by(|a, b| a.is_foreign == b.is_foreign).map(group).collect();
        if shown.len() < self.0.len() {
            lines.push(format!(
                "[{} more follow; skill finds them by their words.]",
                self.0.len() - shown.len()
            ));
        }
        lines.join("\n")
    }
}

impl Listed {
    fn line(&self, max: usize) -> String {
        let Self { name, description, .. } = self;
        if description.len() <= max {
            return format!("{name}: {description}");
        }
        let start = &description[..description.floor_char_boundary(max - '…'.len_utf8())];
        format!("{name}: {}…", start.rsplit_once(' ').map_or(start, |(words, _)| words))
    }
}

#[cfg(test)]
#[test]
fn descriptions_give_way_before_names_do() {
    let skill = |number| Listed {
        name: format!("skill-{number:02}"),
        description: "word ".repeat(60),
        is_foreign: false,
    };
    let list = SkillList((0..30).map(skill).collect());
    let [full, short, names, cut] =
        [(9000, 0), (2048, 0), (768, 0), (100, 200)].map(|(room, more)| list.render(room, more));
    assert!(full.lines().all(|line| line.len() > 200) && full.contains("skill-29: word"));
    assert!(short.len() <= 2048 && short.contains("skill-29: word"));
    assert!(names.ends_with("skill-28, skill-29"));
    assert!(cut.contains("skill-19\n[10 more follow"));
}
