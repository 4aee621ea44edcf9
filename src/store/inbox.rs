//! The subconscious's inbox and audit log, stored as Markdown lists that the user can read and edit. Every
//! function blocks on disk I/O.

use jiff::Timestamp;

use crate::base::protocol::{Error, Result, Thought, Urgency, from_wire_name, is_named, wire_name};
use crate::base::{disk, text};
use crate::store::memfs::{Author, Document, Edit, MemPath, Store};

/// The number of items that a log keeps. Older ones remain in the file's git history.
const MAX_LOGGED: usize = 200;
/// The label suffix of a thought whose pass had read outside text.
const OUTSIDE: &str = ", after outside text";

struct List {
    path: &'static str,
    description: &'static str,
}

const PENDING: List = List { path: "subconscious/pending.md", description: "Thoughts for the next turn" };
const INTRUSIVE: List = List { path: "subconscious/intrusive.md", description: "Thoughts for now" };
const SENT: List = List { path: "subconscious/sent.md", description: "Thoughts that have surfaced" };
const AUDIT: List = List { path: "subconscious/audit.md", description: "What each pass did" };

/// Returns the waiting thoughts of this urgency, oldest first.
pub fn waiting(store: &Store, urgency: Urgency) -> Result<Vec<Thought>> {
    let all = List::of(urgency).thoughts(store)?;
    // A merge can bring back a thought that has already surfaced on another device.
    let sent = if all.is_empty() { Vec::new() } else { SENT.thoughts(store)? };
    let all = all.into_iter().filter(|thought| sent.iter().all(|it| it.id != thought.id));
    Ok(all.map(|thought| Thought { urgency, waiting: true, ..thought }).collect())
}

/// Returns all waiting and surfaced thoughts, newest first.
pub fn all(store: &Store) -> Result<Vec<Thought>> {
    let mut all =
        [SENT.thoughts(store)?, waiting(store, Urgency::Low)?, waiting(store, Urgency::High)?].concat();
    all.sort_by_key(|thought| thought.time);
    all.reverse();
    Ok(all)
}

pub fn post(store: &mut Store, thought: &Thought, author: &Author) -> Result<()> {
    let all = [waiting(store, thought.urgency)?, vec![thought.clone()]].concat();
    List::of(thought.urgency).write(store, &all.iter().map(render).collect::<Vec<_>>(), author).map(drop)
}

/// Moves a thought to the sent list. It is idempotent, because a crash can come between its two commits.
pub fn mark_sent(store: &mut Store, thought: &Thought) -> Result<()> {
    let author = pass_author(&thought.source);
    let mut logged = Ok(());
    if SENT.thoughts(store)?.iter().all(|sent| sent.id != thought.id) {
        logged = SENT.log(store, render(thought), &author);
    }
    remove(store, thought, &author).and(logged)
}

/// Removes the waiting thought with this full or short id, and returns the commit.
pub fn dismiss(store: &mut Store, id: &str) -> Result<Option<String>> {
    let found: Vec<_> = all(store)?.into_iter().filter(|it| it.waiting && is_named(&it.id, id)).collect();
    match &found[..] {
        [thought] => remove(store, thought, &Author::Owner),
        _ => Err(Error::NotFound(format!("no thought {:?} is waiting", text::headline(id, 40)))),
    }
}

pub fn audit(store: &mut Store, name: &str, line: &str) -> Result<()> {
    AUDIT.log(store, line.to_owned(), &pass_author(name))
}

fn remove(store: &mut Store, thought: &Thought, author: &Author) -> Result<Option<String>> {
    let rest = waiting(store, thought.urgency)?.into_iter().filter(|other| other.id != thought.id);
    List::of(thought.urgency).write(store, &rest.map(|it| render(&it)).collect::<Vec<_>>(), author)
}

/// Returns the commit author for changes that the service makes in the name of a pass.
pub fn pass_author(name: &str) -> Author {
    Author::Agent { name: name.to_owned(), turn: None, outside: Vec::new() }
}

impl List {
    fn of(urgency: Urgency) -> Self {
        if urgency == Urgency::High { INTRUSIVE } else { PENDING }
    }

    fn items(&self, store: &Store) -> Result<Vec<String>> {
        let text = store.read_if_there(&MemPath::parse(self.path)?)?.unwrap_or_default();
        Ok(list_items(&Document::parse(&text).body))
    }

    fn thoughts(&self, store: &Store) -> Result<Vec<Thought>> {
        let modified = store.modified(&MemPath::parse(self.path)?).unwrap_or_default();
        Ok(self
            .items(store)?
            .iter()
            .map(|item| parse(item).unwrap_or_else(|| from_unlabelled(item, modified)))
            .collect())
    }

    fn log(&self, store: &mut Store, item: String, author: &Author) -> Result<()> {
        let items = [self.items(store)?, vec![item]].concat();
        self.write(store, &items[items.len().saturating_sub(MAX_LOGGED)..], author).map(drop)
    }

    fn write(&self, store: &mut Store, items: &[String], author: &Author) -> Result<Option<String>> {
        let body: Vec<_> = items.iter().map(|item| list_item(item)).collect();
        let text = format!("---\ndescription: {}\n---\n{}", self.description, body.concat());
        store.edit(&MemPath::parse(self.path)?, &Edit::Write(text), author)
    }
}

/// Splits a Markdown list into items.
/// Each starts at an unindented bullet; its other lines are indented by two.
pub fn list_items(list: &str) -> Vec<String> {
    let mut items = vec![String::new()];
    for line in textwrap::dedent(list).lines() {
        let unindented = line.strip_prefix(char::is_whitespace).unwrap_or(line);
        let after_bullet = unindented.strip_prefix(['-', '*', '+', '•']).filter(|_| !line.starts_with('\t'));
        if let Some(start) = after_bullet.filter(|rest| rest.chars().next().is_none_or(char::is_whitespace)) {
            items.push(start.trim().to_owned());
        } else if let Some(item) = items.last_mut() {
            item.extend([
                "\n",
                unindented.strip_prefix(char::is_whitespace).unwrap_or(unindented).trim_end(),
            ]);
        }
    }
    items.iter().map(|item| item.trim().to_owned()).filter(|item| !item.is_empty()).collect()
}

pub fn list_item(text: &str) -> String {
    format!("- {}\n", text.replace('\n', "\n  "))
}

pub fn render(Thought { id, time, source, urgency, text, is_outside, .. }: &Thought) -> String {
    let origin = if *is_outside { OUTSIDE } else { "" };
    format!("[{time:.0} {id} {} {}{origin}] {text}", wire_name(urgency), source.replace([']', '\n'], " "))
}

fn parse(item: &str) -> Option<Thought> {
    let (label, text) = item.strip_prefix('[')?.split_once(']')?;
    let mut fields = label.trim_end_matches(OUTSIDE).split_whitespace();
    Some(Thought {
        time: fields.next()?.parse().ok()?,
        id: fields.next()?.to_owned(),
        urgency: from_wire_name(&fields.next()?.to_lowercase()).ok()?,
        source: fields.collect::<Vec<_>>().join(" "),
        text: text.trim().to_owned(),
        waiting: false,
        is_outside: label.ends_with(OUTSIDE),
    })
}

/// Makes a thought from an item without a label, such as one that the user typed into the file.
fn from_unlabelled(text: &str, modified: Timestamp) -> Thought {
    Thought {
        id: disk::sha256_hex(format!("{modified}{text}").as_bytes())[..8].to_owned(),
        time: modified,
        source: "a note in the inbox".into(),
        urgency: Urgency::Low,
        text: text.to_owned(),
        waiting: false,
        is_outside: false,
    }
}
