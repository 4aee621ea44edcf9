//! Todos, stored as memory files under `tasks/`. The service only counts them, and the agent interprets the
//! counts. Every function blocks on disk I/O.

use std::path::Path;

use jiff::{Timestamp, ZonedDateTime};
use serde_json::json;

use crate::base::protocol::{Energy, Error, Heat, Result, Todo, TodoStatus, wire_name};
use crate::base::{disk, lookup, text};
use crate::store::memfs::{Author, Document, Edit, MemPath, Store, TASKS};

const BALANCE: &str = "system/dynamic/energy-balance.md";
const MAX_TEXT_LENGTH: usize = 300;

/// Returns all todos, most recently touched first.
pub fn list(store: &Store, now: &ZonedDateTime) -> Result<Vec<Todo>> {
    Ok(read_all(store, &store.paths(TASKS)?, now))
}

pub fn open(store: &Store, now: &ZonedDateTime) -> Result<Vec<Todo>> {
    let mut open = read_all(store, &open_paths(store)?, now);
    open.retain(|todo| todo.status == TodoStatus::Open);
    Ok(open)
}

/// Finished todos pile up over the years, so each is read only when it has changed.
pub fn open_paths(store: &Store) -> Result<Vec<MemPath>> {
    let is_closed = |path: &MemPath| {
        read(store, path, &ZonedDateTime::default()).is_ok_and(|todo| todo.status != TodoStatus::Open)
    };
    store.select(TASKS, |path| !is_closed(path))
}

fn read_all(store: &Store, paths: &[MemPath], now: &ZonedDateTime) -> Vec<Todo> {
    let mut all: Vec<_> = paths.iter().filter_map(|path| read(store, path, now).ok()).collect();
    all.sort_by_key(|todo| std::cmp::Reverse(todo.touched));
    all
}

pub enum Change {
    Add {
        text: String,
        energy: Energy,
    },
    /// Sets a todo's status. Marking an open todo as open counts as touching it, which makes it hot again.
    Mark {
        name: String,
        status: TodoStatus,
    },
}

/// Applies a change, and returns the updated todo and the commit.
pub fn change(
    store: &mut Store,
    change: &Change,
    now: &ZonedDateTime,
    author: &Author,
) -> Result<(Todo, Option<String>)> {
    let (path, fields, status) = match *change {
        Change::Add { ref text, energy } => {
            let path = path_of(&text::slug(text))?;
            let description = validate_text(text)?;
            let fields = format!("description: {}\nenergy: {}\n", json!(description), wire_name(energy));
            (path, fields, TodoStatus::Open)
        }
        Change::Mark { ref name, status } => {
            let named = path_of(name).and_then(|path| read(store, &path, now));
            let todo = match named.or_else(|_| find(&open(store, now)?, name, false)) {
                Err(Error::NotFound(_)) if status == TodoStatus::Open => {
                    find(&list(store, now)?, name, true)?
                }
                found => found?,
            };
            let path = path_of(&todo.name)?;
            let document = Document::parse(&store.read(&path)?);
            let description = document.text("description").unwrap_or_else(|| document.description());
            (path, format!("description: {}\n", json!(description)), status)
        }
    };
    let header =
        format!("---\n{fields}status: {}\ntouched: {:.0}\n---\n", wire_name(status), now.timestamp());
    let commit = store.edit(&path, &Edit::Append(header), author)?;
    recount(store, now)?;
    Ok((read(store, &path, now)?, commit))
}

/// Updates the energy balance file, and returns the open todos.
pub fn recount(store: &Store, now: &ZonedDateTime) -> Result<Vec<Todo>> {
    let file = store.dir().join(BALANCE);
    let open = open(store, now)?;
    let count = |is_match: &dyn Fn(&Todo) -> bool| open.iter().filter(|todo| is_match(todo)).count();
    let [generative, consumptive] =
        [Energy::Generative, Energy::Consumptive].map(|it| count(&|todo| todo.energy == it));
    let [hot, warm, cold] = [Heat::Hot, Heat::Warm, Heat::Cold].map(|it| count(&|todo| todo.heat == it));
    let line = format!("open todos: {generative} generative, {consumptive} consumptive\n");
    let text = format!(
        "---\ndescription: The count of open todos\ngenerative: {generative}\nconsumptive: {consumptive}\n\
         hot: {hot}\nwarm: {warm}\ncold: {cold}\n---\n{}",
        if open.is_empty() { "" } else { &line }
    );
    if disk::optional(std::fs::read(&file))?.map_or(!open.is_empty(), |old| old != text.as_bytes()) {
        disk::replace(&file, text)?;
    }
    Ok(open)
}

/// Returns the one-line summary from the energy balance file, if any todo is open.
pub fn balance(memory_dir: &Path) -> Option<String> {
    let body = Document::parse(&disk::read_text(&memory_dir.join(BALANCE)).ok()??).body;
    Some(text::headline(&body, 80)).filter(|line| !line.is_empty())
}

pub fn line(todo: &Todo) -> String {
    format!("{} ({}, {}): {}", todo.name, wire_name(todo.energy), wire_name(todo.heat), todo.text)
}

fn path_of(name: &str) -> Result<MemPath> {
    MemPath::parse(&format!("tasks/{name}.md"))
}

fn validate_text(text: &str) -> Result<String> {
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ").replace('\0', "");
    if !(1..=MAX_TEXT_LENGTH).contains(&text.chars().count()) {
        return Err(Error::InvalidArgument(format!("a todo must have 1 to {MAX_TEXT_LENGTH} characters")));
    }
    Ok(text)
}

/// Finds a todo by name, or by words that match only one. Open todos take precedence over closed ones.
fn find(all: &[Todo], wanted: &str, may_be_closed: bool) -> Result<Todo> {
    if let Some(todo) = all.iter().find(|todo| todo.name == wanted) {
        return Ok(todo.clone());
    }
    let is_match = |todo: &&Todo| lookup::fits(&todo.name, &todo.text, wanted);
    let (open, closed): (Vec<_>, _) =
        all.iter().filter(is_match).partition(|todo| todo.status == TodoStatus::Open);
    let candidates = if open.is_empty() && may_be_closed { closed } else { open };
    let wanted = text::headline(wanted, 60);
    match &candidates[..] {
        [todo] => Ok((*todo).clone()),
        [] => {
            let open = all.iter().filter(|todo| todo.status == TodoStatus::Open);
            let advice = lookup::advice(open.map(|todo| (&*todo.name, &*todo.text)), &wanted);
            let advice = advice.as_deref().unwrap_or("list shows their names");
            Err(Error::NotFound(format!("there is no open todo {wanted:?}; {advice}")))
        }
        many => {
            let names = text::list(many.iter().take(5).map(|todo| &todo.name));
            Err(Error::InvalidArgument(format!("{wanted:?} fits several todos: {names}")))
        }
    }
}

/// Reads a todo. An invalid field gets its default, and a note about it is appended to the todo's text.
fn read(store: &Store, path: &MemPath, now: &ZonedDateTime) -> Result<Todo> {
    let document = Document::parse(&store.read(path)?);
    let mut text = document
        .text("description")
        .map_or_else(|| document.description(), |it| text::headline(&it, MAX_TEXT_LENGTH));
    if text.contains('\u{fffd}') {
        text.push_str(" [its file is not UTF-8]");
    }
    let mut note_invalid = |key: &str, expected: &str| text.extend([" [", key, ": expected ", expected, "]"]);
    let word = |key| document.text(key).unwrap_or_default().trim().to_lowercase();
    let energy = match word("energy").as_str() {
        "generative" => Energy::Generative,
        "consumptive" | "" => Energy::Consumptive,
        _ => {
            note_invalid("energy", "generative or consumptive");
            Energy::Consumptive
        }
    };
    let status = match word("status").as_str() {
        "done" | "completed" => TodoStatus::Done,
        "dropped" | "cancelled" | "canceled" => TodoStatus::Dropped,
        "open" | "" => TodoStatus::Open,
        _ => {
            note_invalid("status", "open, done or dropped");
            TodoStatus::Open
        }
    };
    let written = document.text("touched").map(|time| crate::base::clock::parse(&time, now.time_zone()));
    if written == Some(None) {
        note_invalid("touched", "a date like 2026-03-06");
    }
    let touched = written.flatten().or(store.modified(path)).unwrap_or_default();
    let name = path.as_str()["tasks/".len()..path.as_str().len() - ".md".len()].to_owned();
    Ok(Todo {
        name,
        text,
        energy,
        status,
        heat: heat(energy, touched, now.timestamp()),
        touched,
        provenance: store.provenance(path)?,
    })
}

/// Rates how recently a todo was touched. Generative todos cool more slowly than consumptive ones.
fn heat(energy: Energy, touched: Timestamp, now: Timestamp) -> Heat {
    let (hot, warm) = if energy == Energy::Generative { (48, 168) } else { (24, 72) };
    match now.duration_since(touched).as_hours() {
        hours if hours < hot => Heat::Hot,
        hours if hours < warm => Heat::Warm,
        _ => Heat::Cold,
    }
}
