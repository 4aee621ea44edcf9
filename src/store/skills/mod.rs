//! Skills: folders with a `SKILL.md`, in the Agent Skills format.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};

use crate::base::config::Project;
use crate::base::{disk, text};
use crate::store::memfs::Document;

/// The School: the skills built into the binary.
static SCHOOL: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/src/store/skills/school");

const FILE: &str = "SKILL.md";
const MAX_BYTES: usize = 256 * 1024;

#[derive(Debug, Clone)]
pub struct Skill {
    pub description: String,
    pub body: String,
    /// The folder with the skill's other files. A bundled skill has none.
    pub dir: Option<PathBuf>,
    /// Whether the skill comes from a project, which may be an untrusted source.
    pub is_foreign: bool,
    pub is_bundled: bool,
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
    let mut skills: Skills = SCHOOL
        .dirs()
        .filter_map(|dir| Some(parse(dir.path(), dir.get_file(dir.path().join(FILE))?.contents_utf8()?)))
        .collect();
    let in_memory = memory_dir.join("skills");
    // Each folder of skills, with the folder that its symlinks must stay inside.
    let mut locations = vec![(user_dir, None), (in_memory.as_path(), Some(memory_dir))];
    locations.extend(project.skills.iter().map(|dir| (dir.as_path(), Some(project.root.as_path()))));
    for (location, root) in locations {
        let root = root.map(|root| root.canonicalize().unwrap_or_else(|_| root.to_owned()));
        let dirs =
            disk::children(location).inspect_err(|error| tracing::warn!("skills cannot be read: {error}"));
        for dir in dirs.unwrap_or_default().into_iter().filter(|dir| dir.is_dir()) {
            // Only the user's own skills may be symlinks to elsewhere, and no skill may link to a secret.
            let is_allowed =
                |file: &Path| root.as_ref().is_none_or(|root| file.starts_with(root)) && may_read(file);
            let source = match read_if_allowed(&dir, is_allowed) {
                Ok(Some(source)) => source,
                Ok(None) => continue,
                Err(error) => format!("This skill cannot be read: {error}"),
            };
            let (name, skill) = parse(&dir, &source);
            let is_foreign = location != user_dir && location != in_memory;
            skills.insert(name, Skill { dir: Some(dir), is_foreign, is_bundled: false, ..skill });
        }
    }
    skills
}

/// Reads the `SKILL.md` in `dir`. Returns `None` if there is none, or if its real path is not allowed.
fn read_if_allowed(dir: &Path, is_allowed: impl Fn(&Path) -> bool) -> io::Result<Option<String>> {
    match skill_file(dir)? {
        Some(file) if is_allowed(&file) => read(&file).map(Some),
        _ => Ok(None),
    }
}

fn skill_file(dir: &Path) -> io::Result<Option<PathBuf>> {
    let mut files = disk::children(dir)?.into_iter();
    let file = files.find(|file| file.file_name().is_some_and(|name| name.eq_ignore_ascii_case(FILE)));
    Ok(file.and_then(|file| file.canonicalize().ok()).filter(|file| file.is_file()))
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
    (
        text::headline(&name, 64).to_lowercase(),
        Skill { description, body: document.body, dir: None, is_foreign: false, is_bundled: true },
    )
}
