//! One run of one pass: its material, its turn, and the bookkeeping after it.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::{Consciousness, archivist, review, transcript};
use crate::agent::{Account, Agent, Ended};
use crate::nervous::{self, Event};
use crate::protocol::{Error, Pass, Result, TurnOutcome, wire_name};
use crate::sync::Locked;
use crate::{inbox, text};

/// After so many runs that cost tokens and failed, their material is passed over.
const MOST_WASTED: u32 = 3;

pub struct Run<'a> {
    mind: &'a Consciousness,
    agent: &'a Arc<Agent>,
    pass: Pass,
    name: String,
    stop: CancellationToken,
    /// The turns that count as read once it has ended.
    read: Vec<Ended>,
    beat: Option<String>,
    /// What it did, other than through tools.
    did: Option<String>,
}

impl<'a> Run<'a> {
    pub async fn go(mind: &'a Consciousness, agent: &'a Arc<Agent>, pass: Pass) {
        let name =
            if pass == Pass::Subconscious { review::subconscious_name(agent).await } else { wire_name(pass) };
        let mut run = Self {
            mind,
            agent,
            pass,
            name,
            stop: CancellationToken::new(),
            read: Vec::new(),
            beat: None,
            did: None,
        };
        run.announce(None);
        let account = run.within_limits().await;
        run.conclude(&account).await;
        run.announce(Some(account.outcome));
    }

    fn announce(&self, outcome: Option<TurnOutcome>) {
        *self.mind.running.locked() = outcome.is_none().then(|| (self.agent.id.clone(), self.pass));
        self.mind.world.nerves.publish(&Event::Pass {
            agent: self.agent.id.clone(),
            pass: self.pass,
            outcome,
        });
    }

    /// The person's turn stops it at once, and so does its time limit.
    async fn within_limits(&mut self) -> Account {
        let (mind, stop, mut events) = (self.mind, self.stop.clone(), self.mind.world.nerves.listen());
        let limit = mind.world.settings().config.consciousness.timeout.0;
        let is_needed = async {
            while !mind.is_turn_running() {
                nervous::next(&mut events, |event| matches!(event, Event::Agent { .. })).await;
            }
        };
        let mut work = std::pin::pin!(self.work());
        let (result, ran_out) = tokio::select! {
            result = &mut work => (result, false),
            needed = tokio::time::timeout(limit, is_needed) => {
                stop.cancel();
                (work.await, needed.is_err())
            }
        };
        match result.unwrap_or_else(|error| Account::failed(error.to_string())) {
            account if ran_out && account.outcome == TurnOutcome::Stopped => {
                let detail = format!(
                    "it was ended at its time limit of {}",
                    text::span(limit.as_secs().cast_signed())
                );
                Account { outcome: TurnOutcome::Failed, detail, was_answered: true, ..account }
            }
            account => account,
        }
    }

    async fn work(&mut self) -> Result<Account> {
        let (agent, pass, now) = (self.agent, self.pass, self.mind.world.clock.now());
        let unread = agent.backlog.read(|backlog| backlog.unread_by(pass)).await;
        // Before the local model is started for nothing.
        if pass == Pass::Archivist
            && agent.memory.with(|store| archivist::gather(store, usize::MAX)).await?.is_none()
        {
            self.read = unread;
            return Ok(Account::of(TurnOutcome::Completed, String::new(), &[]));
        }
        let Some(room) = self.stop.run_until_cancelled(agent.room_for(pass)).await else {
            return Ok(Account::of(TurnOutcome::Stopped, String::new(), &[]));
        };
        let room = room.map_err(|error| Error::Failed(error.to_string()))?;
        let assignment = match pass {
            Pass::Archivist => return self.archive(unread, room).await,
            Pass::Heartbeat => {
                let (name, beat) = self
                    .mind
                    .next_beat(agent)
                    .await
                    .ok_or_else(|| Error::NotFound("it was cancelled".into()))?;
                self.name = format!("heartbeat {name}");
                beat.assignment(self.beat.insert(name), agent, room, &now).await?
            }
            Pass::Subconscious | Pass::Reflection => {
                let mut batch = transcript::batch(agent, &unread, room, &now).await?;
                self.read = std::mem::take(&mut batch.turns);
                match pass {
                    _ if batch.text.is_empty() => {
                        return Ok(Account::of(TurnOutcome::Completed, String::new(), &[]));
                    }
                    Pass::Reflection => review::reflection(agent, &self.name, batch),
                    _ => {
                        review::subconscious(
                            agent,
                            &self.name,
                            batch,
                            &self.mind.world.reach.schedules,
                            room,
                            now,
                        )
                        .await?
                    }
                }
            }
        };
        agent.work(assignment, &self.stop).await
    }

    /// It stays due while more is waiting than one run can take.
    async fn archive(&mut self, unread: Vec<Ended>, room: usize) -> Result<Account> {
        let (agent, today, author) =
            (self.agent, self.mind.world.clock.now().date(), inbox::service(&self.name));
        self.read = unread;
        let material =
            agent.memory.with(move |store| archivist::gather(store, room)).await?.unwrap_or_default();
        let account = agent.work(material.assignment(&agent.profile().name, &self.name), &self.stop).await?;
        if account.outcome != TurnOutcome::Completed {
            return Ok(account);
        }
        let (has_more, synthesis) = (material.has_more, account.said.clone().unwrap_or_default());
        match agent.memory.with(move |store| material.file(store, &synthesis, today, &author)).await {
            Ok(did) => self.did = Some(did),
            Err(error) => {
                return Ok(Account { outcome: TurnOutcome::Failed, detail: error.to_string(), ..account });
            }
        }
        self.read.retain(|_| !has_more);
        Ok(account)
    }

    async fn conclude(&self, account: &Account) {
        let (now, pass) = (self.mind.world.clock.now().timestamp(), self.pass);
        // A heartbeat that has acted is never repeated. A pass is: its tools refuse to say a thing twice.
        let has_acted = pass == Pass::Heartbeat && !account.done.is_empty();
        let is_over = self.mind.change(self.agent, |own| {
            let standing = own.passes.entry(pass).or_default();
            match account.outcome {
                TurnOutcome::Stopped | TurnOutcome::Failed if has_acted => {}
                TurnOutcome::Stopped => return false,
                TurnOutcome::Failed if standing.wasted + u32::from(account.was_answered) >= MOST_WASTED => {
                    standing.start_afresh(None);
                }
                TurnOutcome::Failed => {
                    standing.fail(&text::headline(&account.detail, 200), account.was_answered, now);
                    return false;
                }
                _ => standing.start_afresh(Some(now)),
            }
            self.beat
                .as_ref()
                .and_then(|name| own.beats.get_mut(name))
                .into_iter()
                .for_each(|beat| beat.mark_run(now));
            true
        });
        let is_over = is_over.await;
        if is_over {
            self.agent.backlog.change(|backlog| backlog.mark_read(pass, &self.read)).await;
        }
        // A model that is out of reach for a day would fill the audit. `status` tells of that.
        if account.was_answered {
            let (name, line) = (self.name.clone(), self.audit_line(account, is_over));
            if let Err(error) = self.agent.memory.with(move |store| inbox::audit(store, &name, line)).await {
                tracing::warn!("the audit cannot be written: {error}");
            }
        }
    }

    fn audit_line(&self, account: &Account, is_over: bool) -> String {
        let calls = account.done.iter().map(|call| {
            format!("\n{} {}", call.name, text::headline(&call.arguments.replace('\n', " "), 300))
        });
        let end = match account.outcome {
            TurnOutcome::Stopped => "was stopped".into(),
            TurnOutcome::Failed => format!(
                "{}: {}",
                if is_over { "gave up" } else { "failed" },
                text::headline(&account.detail, 200)
            ),
            _ if let Some(did) = &self.did => did.clone(),
            _ if account.done.is_empty() => "changed nothing".into(),
            _ => "did this:".into(),
        };
        let read = match self.read.iter().map(|ended| ended.messages).sum::<usize>() {
            count @ 1.. if self.pass != Pass::Archivist => format!("read {count} messages, and "),
            _ => String::new(),
        };
        let time = self.mind.world.clock.now().strftime("%Y-%m-%d %H:%M").to_string();
        format!("[{time}] {} {read}{end}{}", self.name, calls.collect::<String>())
    }
}
