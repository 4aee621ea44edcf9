//! Builds a request that fits the context window, and records notices about what had to be cut.

use std::collections::BTreeSet;
use std::io;

use super::Turn;
use super::fit::{self, Fit};
use super::pressure::{self, Pressure};
use crate::action::authority::Gate;
use crate::base::mask::Mask;
use crate::base::protocol::{Bandwidth, Carryover, Kind, Provenance, View};
use crate::base::sync::Locked;
use crate::base::text;
use crate::bifrost::Request;
use crate::mind::agent::prompt::PromptInputs;
use crate::mind::agent::{carryover, view};
use crate::mind::sensorium;
use crate::store::record::Tail;

/// The byte limit for `system/` in any window, since those files cost tokens on every request.
const MAX_SYSTEM_BYTES: usize = 64 * 1024;

pub struct Composer {
    pub request: Request,
    pub fit: Fit,
    pub tools: Option<BTreeSet<&'static str>>,
    prompt_inputs: PromptInputs,
    bandwidth: Option<Bandwidth>,
    mask: Mask,
}

impl Composer {
    pub fn new(prompt_inputs: PromptInputs, bandwidth: Option<Bandwidth>, mask: Mask) -> Self {
        Self { request: Request::default(), fit: Fit::default(), tools: None, prompt_inputs, bandwidth, mask }
    }

    /// Returns the window's estimated size in bytes, divided by `parts`.
    pub fn share_of_window(&self, parts: usize) -> usize {
        self.fit.window.map_or(usize::MAX, |window| fit::guess_bytes(window) / parts)
    }

    /// Fills `request`, and returns the inputs that no earlier request has included.
    pub async fn compose(&mut self, turn: &Turn, model: &str, gate: &Gate) -> io::Result<Vec<Kind>> {
        let log = &mut *turn.log.lock().await;
        log.load_tail(self.fit.window).await?;
        let mut notices = Vec::from_iter(self.set_prompt_and_tools());
        let fixed_bytes = self.request.bytes();
        let room = self.fit.bytes(&log.tail().entries).saturating_sub(fixed_bytes);
        let mut whole = view::whole(&turn.readable(log.tail(), gate), model);
        if view::bytes(&whole) > room
            && let Some(view) = self.view_after_overflow(log.tail(), room)
        {
            let provenance = log.tail().provenance();
            turn.append_to(log, &provenance, vec![Kind::View(view)]).await?;
            self.prompt_inputs.read_set.forget_tool_reads();
            whole = view::whole(&turn.readable(log.tail(), gate), model);
        }
        let estimate = fit::tokens(fixed_bytes + view::bytes(&whole), &log.tail().entries);
        let pressure = Pressure::measure(estimate, self.fit.window, log.tail());
        *turn.pressure.locked() = pressure;
        let warning = pressure.warning(log.tail()).filter(|_| turn.pass().is_none());
        let is_ready = warning.is_none() && view::bytes(&whole) <= room;
        if let Some(warning) = warning {
            turn.append_to(log, &Provenance::default(), vec![warning]).await?;
        }

        let readable = turn.readable(log.tail(), gate);
        *turn.window_provenance.locked() = readable.provenance();
        let (messages, clip) =
            if is_ready { (whole, usize::MAX) } else { view::messages(&readable, model, room) };
        self.request.messages = messages;
        if clip < usize::MAX {
            self.prompt_inputs.read_set.forget_tool_reads();
        }
        let is_input_clipped = log.unread.iter().any(|kind| match kind {
            Kind::User { text, .. } | Kind::Outside { text, .. } => text.len() > clip,
            _ => false,
        });
        if is_input_clipped {
            notices.push(format!("That is too long for the model's window, so the agent reads only its first and last {} bytes.", clip / 2));
        }
        for notice in notices.into_iter().map(|text| Kind::Notice { text }) {
            if log.tail().entries.iter().all(|entry| entry.kind != notice) {
                turn.append_to(log, &Provenance::default(), vec![notice]).await?;
            }
        }
        Ok(std::mem::take(&mut log.unread))
    }

    /// Sets the system prompt and the tools. Returns a notice if `system/` had to be clipped.
    fn set_prompt_and_tools(&mut self) -> Option<String> {
        let class = self.bandwidth.unwrap_or(Bandwidth::of_window(self.fit.window));
        let room = self.share_of_window(4).min(MAX_SYSTEM_BYTES);
        // Only the turn's first request is sure to show the files' current content.
        if self.request.system.is_empty() {
            self.prompt_inputs.mark_system_files_read(room);
        }
        let (system, left_out) = self.prompt_inputs.render(class, room);
        let tools = self
            .tools
            .as_ref()
            .map(|looked_up| sensorium::specs(self.prompt_inputs.tool_set, class, looked_up))
            .unwrap_or_default();
        self.request = Request { system: self.mask.apply(&system), tools, messages: Vec::new() };
        (!left_out.is_empty()).then(|| {
            format!("system/ is too large for this model. The agent does not see {}.", text::list(left_out))
        })
    }

    /// Drops old turns until half of `room` is free, so that the request's start then stays unchanged, and
    /// cached by the server, for a while.
    fn view_after_overflow(&self, tail: &Tail, room: usize) -> Option<View> {
        let (dropped, kept) = tail.entries.split_at(view::turns_to_drop(&tail.entries, room / 2));
        if dropped.is_empty() {
            return None;
        }
        let first = kept.first()?;
        let mut carryover = carryover::extend(tail.carryover.clone().unwrap_or_default(), dropped, room);
        if kept.iter().filter(|entry| matches!(entry.kind, Kind::User { .. })).count() < 2 {
            carryover.exchange = carryover::last_exchange(dropped, room);
        }
        Some(View {
            from: first.id.clone(),
            window: self.fit.view_window(),
            carryover: Carryover { warned: pressure::warned(tail), ..carryover },
        })
    }
}
