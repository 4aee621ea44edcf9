//! Builds a request that fits the context window, and records notices about what had to be cut.

use std::collections::BTreeSet;
use std::io;

use super::fit::{self, Fit};
use super::pictures::PictureLimit;
use super::pressure::{self, Pressure};
use super::{Log, Turn};
use crate::action::authority::Gate;
use crate::action::surfaces::Manifest;
use crate::base::clock::Clock;
use crate::base::mask::Mask;
use crate::base::protocol::{Attachment, Bandwidth, Carryover, Entry, Kind, Provenance, View};
use crate::base::sync::Locked;
use crate::base::text;
use crate::bifrost::{Action, Request, ToolSpec};
use crate::mind::agent::prompt::PromptInputs;
use crate::mind::agent::{carryover, view};
use crate::mind::sensorium;
use crate::store::record::Tail;

/// The byte limit for `system/` in any window, since those files cost tokens on every request.
const MAX_SYSTEM_BYTES: usize = 64 * 1024;

pub struct Composer {
    pub request: Request,
    pub fit: Fit,
    /// The tools that the agent has looked up with `skill`, or `None` in a turn without tools.
    pub tools: Option<BTreeSet<&'static str>>,
    pub forbids_calls: bool,
    /// It is 0 for a model that cannot see.
    pub max_pictures: usize,
    pub bandwidth: Option<Bandwidth>,
    /// The surfaces, if the model gets actions in place of tools.
    pub action_surfaces: Option<Vec<Manifest>>,
    pub prompt_inputs: PromptInputs,
    mask: Mask,
    clock: Clock,
}

impl Composer {
    pub fn new(prompt_inputs: PromptInputs, mask: Mask, clock: Clock) -> Self {
        Self {
            request: Request::default(),
            fit: Fit::default(),
            tools: None,
            forbids_calls: false,
            max_pictures: Attachment::MAX,
            bandwidth: None,
            action_surfaces: None,
            prompt_inputs,
            mask,
            clock,
        }
    }

    /// Returns the window's estimated size in bytes, divided by `parts`.
    pub fn share_of_window(&self, parts: usize) -> usize {
        self.fit.window.map_or(usize::MAX, |window| fit::guess_bytes(window) / parts)
    }

    /// Fills `request`, and returns the inputs that no earlier request has included.
    pub async fn compose(&mut self, turn: &Turn, model: &str, gate: &Gate) -> io::Result<Vec<Kind>> {
        let log = &mut *turn.log.lock().await;
        log.load_tail(self.fit.window).await?;
        let system_notice = self.set_prompt_and_tools(turn);
        self.narrow_actions(turn, log).await?;
        let fixed_bytes = self.request.bytes();
        let room = self.fit.bytes(&log.tail().entries).saturating_sub(fixed_bytes);
        let picture_limit = PictureLimit { max: self.max_pictures, room: room / 4 * 3 };
        let mut whole = view::whole(&picture_limit.apply(turn.readable(log.tail(), gate)), model);
        if view::bytes(&whole) > room
            && let Some(view) = self.view_after_overflow(log.tail(), room)
        {
            let provenance = log.tail().provenance();
            turn.append_to(log, &provenance, vec![Kind::View(view)]).await?;
            self.prompt_inputs.read_set.forget_tool_reads();
            whole = view::whole(&picture_limit.apply(turn.readable(log.tail(), gate)), model);
        }
        let estimate = fit::tokens(fixed_bytes + view::bytes(&whole), &log.tail().entries);
        let pressure = Pressure::measure(estimate, self.fit.window, log.tail());
        *turn.pressure.locked() = pressure;
        let warning = pressure.warning(log.tail()).filter(|_| turn.pass().is_none());
        let is_ready = warning.is_none() && view::bytes(&whole) <= room;
        if let Some(warning) = warning {
            turn.append_to(log, &Provenance::default(), vec![warning]).await?;
        }

        let readable = picture_limit.apply(turn.readable(log.tail(), gate));
        let mut provenance = readable.provenance();
        provenance.join(&self.prompt_inputs.provenance());
        *turn.window_provenance.locked() = provenance;
        let (messages, clip) =
            if is_ready { (whole, usize::MAX) } else { view::messages(&readable, model, room) };
        self.request.messages = messages;
        if clip < usize::MAX {
            self.prompt_inputs.read_set.forget_tool_reads();
        }
        let (earlier, own) = log.split_at(&turn.id);
        // The user hears of `system/` once, and of what is missing from a message each time.
        let notices = [
            system_notice.filter(|text| is_new(text, earlier)),
            clipped_notice(&log.unread, clip),
            picture_limit.notice(own),
        ];
        let notices = notices.into_iter().flatten().filter(|text| is_new(text, own));
        let notices: Vec<_> = notices.map(|text| Kind::Notice { text }).collect();
        if !notices.is_empty() {
            turn.append_to(log, &Provenance::default(), notices).await?;
        }
        Ok(std::mem::take(&mut log.unread))
    }

    /// Helps a small model to choose. The suggestion is recorded, so that later requests begin as this one does.
    async fn narrow_actions(&mut self, turn: &Turn, log: &mut Log) -> io::Result<()> {
        let own = log.split_at(&turn.id).1;
        sensorium::narrow_actions(&mut self.request.actions, own, &self.clock.now());
        let suggestion =
            match own.iter().map(|entry| &entry.kind).rfind(|kind| !matches!(kind, Kind::Recalled { .. })) {
                Some(Kind::User { text, .. }) if !self.request.actions.is_empty() => {
                    sensorium::suggest_actions(&self.request.actions, text)
                }
                _ => None,
            };
        let Some(suggestion) = suggestion else { return Ok(()) };
        turn.append_to(log, &Provenance::default(), vec![suggestion]).await
    }

    /// Sets the system prompt and the tools. Returns a notice if `system/` had to be clipped.
    fn set_prompt_and_tools(&mut self, turn: &Turn) -> Option<String> {
        let class = self.bandwidth.unwrap_or(Bandwidth::of_window(self.fit.window));
        let room = self.share_of_window(4).min(MAX_SYSTEM_BYTES);
        // Only the turn's first request is sure to show the files' current content.
        if self.request.system.is_empty() {
            self.prompt_inputs.mark_system_files_read(room);
        }
        let (system, left_out) = self.prompt_inputs.render(class, room, self.action_surfaces.is_some());
        self.request = Request {
            system: self.mask.apply(&system),
            forbids_calls: self.forbids_calls,
            origin: turn.request_origin(),
            ..Request::default()
        };
        self.set_tools(class, &turn.origin.app_tools);
        (!left_out.is_empty()).then(|| {
            format!("system/ is too large for this model. The agent does not see {}.", text::list(left_out))
        })
    }

    /// An app's tool hides one of ours that has the same name.
    fn set_tools(&mut self, class: Bandwidth, app_tools: &[ToolSpec]) {
        let Some(looked_up) = &self.tools else { return };
        let tool_set = self.prompt_inputs.tool_set;
        let is_visible = |name: &str| app_tools.iter().all(|theirs| theirs.name != name);
        if let Some(surfaces) = &self.action_surfaces {
            let ours = sensorium::actions(tool_set, class, surfaces, looked_up).into_iter();
            let ours = ours.filter(|action| is_visible(&action.tool) && is_visible(&action.spec.name));
            self.request.actions = app_tools.iter().cloned().map(Action::from).chain(ours).collect();
        } else {
            let ours = sensorium::specs(tool_set, class, looked_up).into_iter();
            self.request.tools =
                ours.filter(|tool| is_visible(&tool.name)).chain(app_tools.to_vec()).collect();
        }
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

impl Turn {
    /// Records those of these notices that the window does not have yet.
    pub(super) async fn tell_once(&self, mut notices: Vec<String>) -> io::Result<()> {
        let log = &mut *self.log.lock().await;
        notices.retain(|text| is_new(text, &log.tail().entries));
        if notices.is_empty() {
            return Ok(());
        }
        self.append_to(
            log,
            &Provenance::default(),
            notices.into_iter().map(|text| Kind::Notice { text }).collect(),
        )
        .await
    }
}

fn clipped_notice(unread: &[Kind], clip: usize) -> Option<String> {
    let is_clipped = |kind: &Kind| matches!(kind, Kind::User { text, .. } | Kind::Outside { text, .. } if text.len() > clip);
    unread.iter().any(is_clipped).then(|| {
        format!(
            "That is too long for the model's window, so the agent reads only its first and last {} bytes.",
            clip / 2
        )
    })
}

fn is_new(notice: &str, entries: &[Entry]) -> bool {
    !entries.iter().any(|entry| matches!(&entry.kind, Kind::Notice { text } if text == notice))
}
