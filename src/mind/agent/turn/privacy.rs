//! Decides which parts of a conversation a model server may read. Every request is built from
//! `Turn::readable`.

use std::borrow::Cow;
use std::io;
use std::sync::atomic::Ordering;

use super::Turn;
use crate::action::authority::Gate;
use crate::action::{Dispatcher, Request};
use crate::base::config::Verdict;
use crate::base::protocol::{Call, CallResult, Caller, CallerRole, Entry, Kind, Provenance};
use crate::base::sync::Locked;
use crate::bifrost::Model;
use crate::store::record::Tail;

const WITHHELD: &str = "[This is private, and is left out.]";

/// The model and server that a turn's requests go to.
#[derive(Clone)]
pub struct Recipient {
    /// The name of the model there.
    model: String,
    server: String,
    private_memory: Verdict,
}

impl Default for Recipient {
    fn default() -> Self {
        Self { model: String::new(), server: String::new(), private_memory: Verdict::Deny }
    }
}

impl Turn {
    /// Makes `model` the recipient of the next request.
    pub(super) fn set_recipient(&self, model: &Model) {
        let endpoint = &model.endpoint;
        *self.recipient.locked() = Recipient {
            model: model.name.clone(),
            server: endpoint.to_string(),
            private_memory: endpoint.private_memory(),
        };
    }

    /// Whether this turn has saved something private that the recipient may not read. The user's message, which
    /// dictated it, is then private too.
    pub(super) async fn has_withheld_write(&self, gate: &Gate) -> bool {
        let is_withheld_write = |entry: &Entry| {
            matches!(&entry.kind, Kind::ToolResult(result) if result.acted)
                && self.withholds(&entry.provenance, gate)
        };
        self.log.lock().await.split_at(&self.id).1.iter().any(is_withheld_write)
    }

    /// Returns the entries that say what is left out for the recipient. If it is not yet allowed to read the
    /// window's private content, this asks the owner, once per conversation. For a fallback nobody is asked.
    pub(super) async fn withhold_private(
        &self,
        is_fallback: bool,
        window: Option<u32>,
        gate: &Gate,
        dispatcher: &Dispatcher,
    ) -> io::Result<Vec<Kind>> {
        let server = self.server();
        if is_fallback {
            self.has_asked_for_private.store(true, Ordering::Relaxed);
        }
        // A fallback's note has a source of its own, so that it does not count as the owner's refusal later.
        let withheld_note = Kind::context(
            if is_fallback { "fallback" } else { "privacy" },
            format!("The private turns of this conversation are not sent to {server}."),
        );
        // There is nothing to ask if nothing is withheld, or if the owner has already refused.
        let is_decided = {
            let mut log = self.log.lock().await;
            let tail = log.load_tail(window).await?;
            !self.withholds(&tail.provenance(), gate)
                || tail.entries.iter().any(|entry| entry.kind == withheld_note)
        };
        if is_decided || *self.role() != CallerRole::Agent || self.may_send_private(gate, dispatcher).await {
            return Ok(Vec::new());
        }
        let text = format!("The turns that used private memory are left out of what {server} is sent.");
        Ok(vec![withheld_note, Kind::Notice { text }])
    }

    /// Whether the server may read private memory. Asks the owner if necessary, and a refusal holds for the
    /// rest of the turn.
    pub(super) async fn may_send_private(&self, gate: &Gate, dispatcher: &Dispatcher) -> bool {
        if self.verdict(gate) == Verdict::Ask && !self.has_asked_for_private.swap(true, Ordering::Relaxed) {
            let caller = Caller::Delegated(self.origin.delegate.clone());
            dispatcher.dispatch(&caller, Request::SharePrivateMemory { server: &self.server() }).await;
        }
        self.is_trusted(gate)
    }

    /// Whether the server may read private memory, without anyone being asked.
    pub(super) fn is_trusted(&self, gate: &Gate) -> bool {
        self.verdict(gate) == Verdict::Allow
    }

    pub(super) fn model(&self) -> String {
        self.recipient.locked().model.clone()
    }

    pub(super) fn server(&self) -> String {
        self.recipient.locked().server.clone()
    }

    /// Returns `tail` without the entries that the server may not read.
    pub(super) fn readable<'a>(&self, tail: &'a Tail, gate: &Gate) -> Cow<'a, Tail> {
        if !self.withholds(&tail.provenance(), gate) {
            return Cow::Borrowed(tail);
        }
        let is_withheld =
            |entry: &Entry| entry.kind.is_in_window() && self.withholds(&entry.provenance, gate);
        let is_cut_marker = |entry: &&Entry| matches!(entry.kind, Kind::View(_) | Kind::Compaction(_));
        let carryover =
            tail.carryover.clone().filter(|_| !tail.entries.iter().filter(is_cut_marker).any(is_withheld));
        // An earlier turn is dropped whole, since the user's messages in it are about the same private
        // matter.
        let holds_private =
            |turn: &[Entry]| turn.iter().any(|entry| !is_cut_marker(&entry) && is_withheld(entry));
        let turns = tail.entries.chunk_by(|a, b| a.turn == b.turn);
        let kept = turns.filter(|turn| turn[0].turn == self.id || !holds_private(turn));
        let steps = kept.flat_map(|turn| turn.chunk_by(|_, next| !matches!(next.kind, Kind::Step(_))));
        let entries = steps.flat_map(|step| {
            let has_private_result =
                step.iter().any(|it| matches!(it.kind, Kind::ToolResult(_)) && is_withheld(it));
            step.iter().filter_map(move |entry| match entry {
                _ if is_withheld(entry) => placeholder(entry),
                _ if has_private_result => without_words(entry),
                _ => Some(entry.clone()),
            })
        });
        Cow::Owned(Tail { carryover, entries: entries.collect() })
    }

    fn withholds(&self, provenance: &Provenance, gate: &Gate) -> bool {
        match self.role() {
            CallerRole::Agent => {
                provenance.is_private_from(&self.server()) && self.verdict(gate) != Verdict::Allow
            }
            // The reply goes to an app or a script, so withhold private content even from an allowed server.
            _ => provenance.is_private(),
        }
    }

    fn verdict(&self, gate: &Gate) -> Verdict {
        let Recipient { server, private_memory, .. } = self.recipient.locked().clone();
        if *self.role() == CallerRole::Agent {
            gate.server_verdict(&server, private_memory)
        } else {
            Verdict::Deny
        }
    }
}

/// Removes what the model wrote on its way to a private result, such as the file's name.
fn without_words(entry: &Entry) -> Option<Entry> {
    match &entry.kind {
        Kind::Reasoning(_) | Kind::Assistant { .. } => None,
        Kind::ToolCall(call) => Some(Entry {
            kind: Kind::ToolCall(Call { arguments: "{}".into(), ..call.clone() }),
            ..entry.clone()
        }),
        _ => Some(entry.clone()),
    }
}

fn placeholder(entry: &Entry) -> Option<Entry> {
    let kind = match &entry.kind {
        Kind::ToolResult(result) => {
            let output = WITHHELD.into();
            Kind::ToolResult(CallResult { output, outside: None, media: Vec::new(), ..result.clone() })
        }
        input if input.is_input() => Kind::context("privacy", WITHHELD),
        _ => return None,
    };
    Some(Entry { kind, provenance: Provenance::default(), ..entry.clone() })
}
