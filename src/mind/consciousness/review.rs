//! Builds the input of the two passes that review conversations: the subconscious (N+1) and reflection
//! (N+25).

use jiff::ZonedDateTime;

use super::transcript::Batch;
use crate::action::schedule::Schedules;
use crate::base::protocol::{Kind, Pass, Result, ScheduleKind};
use crate::base::text;
use crate::mind::agent::{Agent, PassInput};
use crate::mind::sensorium::PassRun;
use crate::store::memfs::{Author, Document, Edit, LEDGER, LEDGERS, MemFs, MemPath, Store};
use crate::store::{inbox, todos};

const DEFAULT_NAME: &str = "souveraine-subconscious";
const RECENT_THOUGHTS: usize = 3;

/// Returns the subconscious's name. The agent or the owner can set it as `name` in the frontmatter of
/// `system/subconscious.md`.
pub async fn subconscious_name(memory: &MemFs) -> String {
    let text = memory.with(|store| store.read(&MemPath::parse("system/subconscious.md")?)).await;
    let name = text.ok().and_then(|text| Document::parse(&text).text("name"));
    name.map_or_else(|| DEFAULT_NAME.into(), |name| text::headline(&name, 64))
}

pub async fn subconscious(
    agent: &Agent,
    name: &str,
    batch: Batch,
    schedules: &Schedules,
    room: usize,
    now: ZonedDateTime,
) -> Result<PassInput> {
    let author = inbox::pass_author(name);
    let mut notes = agent
        .memory
        .with(move |store| {
            create_missing_ledgers(store, &author).and_then(|()| known_context(store, room / 4, &now))
        })
        .await?;
    let (jobs, _) = schedules.list(&agent.id).await;
    let jobs = jobs.into_iter().filter(|job| job.kind != ScheduleKind::Undo && !job.provenance.is_private());
    let jobs = jobs.map(|job| format!("{} ({}): {}", job.name, job.when, text::headline(&job.text, 80)));
    notes.push(("schedules", text::fit_lines(jobs, room / 8, "", "schedule lists them")));
    let notes = notes
        .into_iter()
        .filter(|(_, text)| !text.is_empty())
        .map(|(source, text)| Kind::context(source, text));
    let prompt = include_str!("prompts/subconscious.md").replace("{name}", name);
    Ok(pass_input(agent, PassRun::new(Pass::Subconscious, name.to_owned(), prompt), notes.collect(), batch))
}

pub fn reflection(agent: &Agent, name: &str, batch: Batch) -> PassInput {
    pass_input(
        agent,
        PassRun::new(Pass::Reflection, name.to_owned(), include_str!("prompts/reflection.md").into()),
        Vec::new(),
        batch,
    )
}

fn pass_input(
    agent: &Agent,
    mut pass_run: PassRun,
    mut inputs: Vec<Kind>,
    Batch { text, messages, provenance, .. }: Batch,
) -> PassInput {
    pass_run.prompt = pass_run.prompt.replace("{agent}", &agent.profile().name);
    pass_run.messages = messages;
    inputs.push(Kind::context("exchange", text));
    PassInput { pass_run, inputs, provenance }
}

fn create_missing_ledgers(store: &mut Store, author: &Author) -> Result<()> {
    for (name, description) in LEDGERS {
        let path = MemPath::parse(&format!("{LEDGER}/{name}"))?;
        if store.read_if_there(&path)?.is_none() {
            store.edit(
                &path,
                &Edit::Write(format!("---\ndescription: {description}\ntags: [ledger]\n---\n")),
                author,
            )?;
        }
    }
    Ok(())
}

/// Returns the context that keeps the subconscious from repeating itself. Each part fits in `room` bytes.
fn known_context(store: &Store, room: usize, now: &ZonedDateTime) -> Result<Vec<(&'static str, String)>> {
    let last_lines = |name: &str, room| {
        let body = Document::parse(&store.read(&MemPath::parse(&format!("{LEDGER}/{name}"))?)?).body;
        let start = body.ceil_char_boundary(body.len().saturating_sub(room));
        let whole = if start == 0 { &body } else { body[start..].split_once('\n').unwrap_or_default().1 };
        Result::Ok(whole.trim().to_owned())
    };
    let thoughts =
        inbox::all(store)?.into_iter().take(RECENT_THOUGHTS).map(|it| text::headline(&it.text, 200));
    let open = todos::recount(store, now)?;
    let todos = todos::balance(store.dir()).into_iter().chain(open.iter().map(todos::line));
    Ok(vec![
        ("end of ledger/commitments.md", last_lines("commitments", room.min(1500))?),
        ("end of ledger/patterns.md", last_lines("patterns", room.min(1000) / 2)?),
        ("already surfaced", text::fit_lines(thoughts, room / 2, "", "they are older")),
        ("todos", text::fit_lines(todos, room.min(2000) / 2, "", "they are colder")),
    ])
}
