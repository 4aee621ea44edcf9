//! Skills: folders with a `SKILL.md`, in the Agent Skills format.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use include_dir::{Dir, include_dir};

use crate::base::config::Project;
use crate::base::{disk, text};
use crate::store::memfs::Document;

/// The School: the skills built into the binary.
static SCHOOL: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/src/store/skills/school");
static BUNDLED: LazyLock<Skills> = LazyLock::new(|| {
    let skill =
        |dir: &Dir<'_>| Some(parse(dir.path(), dir.get_file(dir.path().join(FILE))?.contents_utf8()?));
    SCHOOL.dirs().filter_map(skill).collect()
});

const FILE: &str = "SKILL.md";
/// The frontmatter key that keeps a skill from the model until the user names it.
pub const ON_REQUEST: &str = "disable-model-invocation";
const MAX_BYTES: usize = 256 * 1024;
/// What the skills of other programs write for their own folder.
const DIR_PLACEHOLDERS: [&str; 3] = ["{baseDir}", "${HERMES_SKILL_DIR}", "${CLAUDE_SKILL_DIR}"];
/// How many folders of categories may lie above a skill.
const MAX_DEPTH: usize = 5;
/// The limit on the folders that are looked at in one location.
const MAX_FOLDERS: usize = 5000;

#[derive(Debug, Clone)]
pub struct Skill {
    pub description: String,
    pub body: String,
    /// Its `SKILL.md`, beside which its other files lie. A bundled skill has none.
    pub file: Option<PathBuf>,
    /// Whether the skill comes from a project, which may be an untrusted source.
    pub is_foreign: bool,
    pub is_bundled: bool,
    /// Whether the agent may use it only when the user names it, as `disable-model-invocation` asks.
    pub is_on_request: bool,
}

pub type Skills = BTreeMap<String, Skill>;

/// Loads the School's, the user's, the agent's and the project's skills. A later one overrides an earlier one
/// of the same name. Blocks on disk I/O.
pub fn find(
    user_dir: &Path,
    memory_dir: &Path,
    project: &Project,
    may_read: impl Fn(&Path) -> bool,
) -> Skills {
    let mut skills = BUNDLED.clone();
    // Only the user's own skills may be symlinks to elsewhere, and no skill may link to a secret.
    let load_inside = |location: &Path, root: &Path| {
        let root = disk::resolve(root);
        load(location, |file| file.starts_with(&root) && may_read(file))
    };
    skills.extend(load(user_dir, &may_read));
    skills.extend(load_inside(&memory_dir.join("skills"), memory_dir));
    let foreign = project.skills.iter().flat_map(|dir| load_inside(dir, &project.root));
    skills.extend(foreign.map(|(name, skill)| (name, Skill { is_foreign: true, ..skill })));
    skills
}

/// Loads the skills in the user's folder, unless their `SKILL.md` is a link to a file of another name.
/// Blocks on disk I/O.
pub fn of_user(dir: &Path) -> Skills {
    load(dir, |file| file.file_name().is_some_and(|name| name.eq_ignore_ascii_case(FILE)))
}

/// Returns each skill's folder in `location`, with the real path of its `SKILL.md`. Skills may be sorted into
/// folders of categories. Blocks on disk I/O.
pub fn folders(location: &Path) -> Vec<(PathBuf, io::Result<PathBuf>)> {
    let mut found = Vec::new();
    let mut seen = HashSet::new();
    let mut pending = VecDeque::from([(location.to_owned(), 0)]);
    for _ in 0..MAX_FOLDERS {
        let Some((dir, depth)) = pending.pop_front() else { break };
        if !seen.insert(disk::resolve(&dir)) {
            continue;
        }
        match disk::children(&dir) {
            Ok(files) if let Some(file) = skill_file(&files).filter(|_| depth > 0) => {
                found.push((dir, Ok(file)));
            }
            Ok(_) if depth > MAX_DEPTH => {}
            Ok(files) => {
                pending.extend(files.into_iter().filter(|it| may_hold_skills(it)).map(|it| (it, depth + 1)));
            }
            Err(error) if depth > 0 => found.push((dir, Err(error))),
            Err(error) => tracing::warn!("skills cannot be read: {error}"),
        }
    }
    found
}

fn may_hold_skills(dir: &Path) -> bool {
    let name = dir.file_name().unwrap_or_default();
    !name.as_encoded_bytes().starts_with(b".") && name != "node_modules" && dir.is_dir()
}

fn load(location: &Path, is_allowed: impl Fn(&Path) -> bool) -> Skills {
    let allowed = folders(location).into_iter().filter(|(_, file)| file.as_deref().map_or(true, &is_allowed));
    let load = |(dir, file): (PathBuf, io::Result<PathBuf>)| {
        let source = file.and_then(|file| read(&file));
        let (name, skill) =
            parse(&dir, &source.unwrap_or_else(|error| format!("This skill cannot be read: {error}")));
        let body =
            DIR_PLACEHOLDERS.iter().fold(skill.body, |body, it| body.replace(it, &dir.to_string_lossy()));
        (name, Skill { body, file: Some(dir.join(FILE)), is_bundled: false, ..skill })
    };
    let mut skills = Skills::new();
    for (name, skill) in allowed.map(load) {
        // Two categories may each have a skill of one name. The later is then named with its category.
        let category = skill
            .file
            .iter()
            .find_map(|file| file.parent()?.parent().filter(|it| *it != location)?.file_name());
        let name = match category.filter(|_| skills.contains_key(&name)) {
            Some(category) => format!("{}/{name}", category.to_string_lossy().to_lowercase()),
            None => name,
        };
        skills.insert(name, skill);
    }
    skills
}

fn skill_file(files: &[PathBuf]) -> Option<PathBuf> {
    let file = files.iter().find(|file| file.file_name().is_some_and(|name| name.eq_ignore_ascii_case(FILE)));
    file?.canonicalize().ok().filter(|file| file.is_file())
}

fn read(file: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    std::fs::File::open(file)?.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    let note = if bytes.len() > MAX_BYTES {
        "\n[This skill is over 256 KiB, and the rest is not read.]\n"
    } else {
        ""
    };
    bytes.truncate(MAX_BYTES);
    Ok(text::decode_lossy(&bytes).into_owned() + note)
}

/// Parses a skill. The name defaults to the folder's name, and the description to the first line.
fn parse(dir: &Path, source: &str) -> (String, Skill) {
    let document = Document::parse(source);
    let name = document
        .text("name")
        .unwrap_or_else(|| dir.file_name().unwrap_or_default().to_string_lossy().into_owned());
    let description = document.text("description").unwrap_or_else(|| document.description());
    let description = description.split_whitespace().collect::<Vec<_>>().join(" ");
    let is_on_request = document.is_set(ON_REQUEST);
    (
        text::headline(&name, 64).to_lowercase(),
        Skill {
            description,
            body: document.body,
            file: None,
            is_foreign: false,
            is_bundled: true,
            is_on_request,
        },
    )
}
