//! The brief: gathers the facts of the day, and sees to it that the user gets them, with or without a model.

use jiff::{SignedDuration, Timestamp, ZonedDateTime};

use super::Consciousness;
use crate::action::schedule::parse_period;
use crate::base::protocol::{
    Content, Provenance, Result, ScheduleInfo, ScheduleKind, Thought, Urgency, new_id, short_id,
};
use crate::base::text;
use crate::mind::agent::Agent;
use crate::mind::sensorium::describe_event;
use crate::store::{inbox, todos};

/// How long a brief waits for a model that may not run now, as on battery. It is then sent as it is.
const MODEL_TIMEOUT: SignedDuration = SignedDuration::from_mins(1);
const MAX_EVENTS: usize = 20;
const MAX_ITEMS: usize = 6;
const MAX_ITEM_CHARACTERS: usize = 160;
const MAX_BYTES: usize = 4000;

impl Consciousness {
    /// Returns the facts as text that a person can read too. It has nothing private, and nothing that the policy
    /// keeps from the agent.
    pub(super) async fn gather_brief(&self, agent: &Agent) -> Result<Content> {
        let now = self.base.clock.now();
        let mut sections = Vec::new();
        if self.calendars.is_set_up() && agent.may_read_unasked("calendar.agenda", None).await {
            sections.push(self.events_today(&now).await);
        }
        if agent.may_read_unasked("schedule.list", None).await {
            sections.extend(reminders(
                &self.schedules.list(&agent.id).await.0,
                &self.notices.reminders_of(&agent.id).await,
                &now,
            ));
        }
        let today = now.clone();
        let (open, thoughts) =
            agent.memory.with(move |store| Ok((todos::open(store, &today)?, inbox::all(store)?))).await?;
        if agent.may_read_unasked("todo.list", None).await {
            sections.extend(section(
                "Todos",
                MAX_ITEMS,
                open.into_iter().map(|it| Content::new(it.text, it.provenance)),
            ));
        }
        let is_news = |it: &Thought| {
            it.waiting
                || (now.timestamp().duration_since(it.time).as_hours() < 24
                    && !it.source.starts_with("heartbeat "))
        };
        let noticed = thoughts.into_iter().filter(is_news).map(|it| {
            Content::new(
                it.text,
                if it.is_outside { Provenance::outside("an earlier thought") } else { Provenance::default() },
            )
        });
        sections.extend(section("Noticed", MAX_ITEMS, noticed));
        if sections.is_empty() {
            sections.push(Content::new(
                "Nothing is planned for today, and nothing waits.",
                Provenance::default(),
            ));
        }
        Ok(sections.into_iter().collect())
    }

    async fn events_today(&self, now: &ZonedDateTime) -> Content {
        let today = parse_period(Some("today"), None, now).unwrap_or(now.timestamp()..now.timestamp());
        let agenda = self.calendars.agenda(today).await;
        let day = now.strftime("%a %Y-%m-%d ").to_string();
        let events = agenda.events.iter().filter(|event| !event.declined).map(|event| {
            match describe_event(event, false, now) {
                line if event.end.duration_since(event.start).as_hours() <= 24 => {
                    line.trim_start_matches(&day).to_owned()
                }
                line => line,
            }
        });
        let lines = agenda
            .problems
            .iter()
            .cloned()
            .chain(events)
            .map(|line| Content::new(line, Provenance::outside("the calendar")));
        section("Today", MAX_EVENTS, lines)
            .unwrap_or_else(|| Content::new("The calendar has no event today.", Provenance::default()))
    }

    /// Posts a brief's text as an urgent thought. Without one, the facts themselves are posted.
    pub(super) async fn post_brief(
        &self,
        agent: &Agent,
        source: &str,
        written: Option<Content>,
    ) -> Result<()> {
        let content = match written {
            Some(written) => written,
            None => self.gather_brief(agent).await?,
        };
        let thought = Thought {
            id: short_id(&new_id("thought")).to_owned(),
            time: self.base.clock.now().timestamp(),
            source: source.to_owned(),
            urgency: Urgency::High,
            text: text::clip(&self.base.mask.apply(&content.to_text()), MAX_BYTES).replace('\0', ""),
            waiting: true,
            is_outside: content.provenance.is_outside(),
        };
        agent
            .memory
            .with(move |store| inbox::post(store, &thought, &inbox::pass_author(&thought.source)))
            .await
    }

    /// Sends the briefs that have waited too long for a model. Returns when the next one will have.
    pub(super) async fn send_overdue_briefs(&self) -> Option<Timestamp> {
        let now = self.base.clock.now().timestamp();
        let mut deadlines = Vec::new();
        for agent in
            self.registry.all().iter().filter(|agent| agent.turns.is_empty() && !agent.turns.is_retired())
        {
            let queued = self.progress.read(|all| Some(all.get(&agent.id)?.beats.clone())).await;
            for (name, brief) in queued.into_iter().flatten().filter(|(_, it)| it.is_brief) {
                let Some(deadline) = brief.due.and_then(|due| due.checked_add(MODEL_TIMEOUT).ok()) else {
                    continue;
                };
                if deadline > now {
                    deadlines.push(deadline);
                    continue;
                }
                let _guard = agent.work_guards.acquire().await;
                if let Err(error) = self.post_brief(agent, &format!("heartbeat {name}"), None).await {
                    tracing::warn!("a brief cannot be posted: {error}");
                }
                self.change(agent, |state| {
                    state.beats.get_mut(&name).map(|it| it.mark_tried(brief.due, now, true))
                })
                .await;
                brief.remove_if_over().await;
            }
        }
        deadlines.into_iter().min()
    }
}

/// `missed` are the reminders that have fired, and are not done.
fn reminders(jobs: &[ScheduleInfo], missed: &[ScheduleInfo], now: &ZonedDateTime) -> Vec<Content> {
    let content = |job: &ScheduleInfo, prefix: &str| {
        if job.provenance.is_private() {
            Content::new(format!("{prefix}(private)"), Provenance::default())
        } else {
            Content::new(format!("{prefix}{}", job.text), job.provenance.clone())
        }
    };
    let coming = jobs.iter().filter(|job| job.kind == ScheduleKind::Reminder && !job.file.is_empty());
    let today = coming.filter_map(|job| {
        let next = now.time_zone().to_datetime(job.next?);
        (next.date() == now.date()).then(|| content(job, &next.strftime("%H:%M ").to_string()))
    });
    let missed = missed.iter().map(|job| content(job, ""));
    [section("Reminders", MAX_ITEMS, today), section("Missed", MAX_ITEMS, missed)]
        .into_iter()
        .flatten()
        .collect()
}

/// Returns a heading and up to `max` items, or `None` if there are no items.
fn section(heading: &str, max: usize, items: impl Iterator<Item = Content>) -> Option<Content> {
    let mut items: Vec<_> = items.collect();
    let more = items.split_off(max.min(items.len())).len();
    let line = |item: &Content| {
        format!("• {}", text::headline(&item.to_text().replace('\n', " "), MAX_ITEM_CHARACTERS))
    };
    let lines = items.iter().map(line).chain((more > 0).then(|| format!("and {more} more")));
    let provenance = items.iter().map(|item| &item.provenance).collect();
    (!items.is_empty())
        .then(|| Content::new(format!("{heading}:\n{}", lines.collect::<Vec<_>>().join("\n")), provenance))
}
