//! Explains a belief and its evidence in a few plain sentences.

use jiff::Timestamp;

use super::Plexus;
use super::fuse::Witness;
use super::key::{self, Key};
use crate::base::protocol::{Belief, Trend};
use crate::base::text::{self, capitalized};

impl Plexus {
    pub fn explain(&self, key: Key, now: Timestamp) -> String {
        let belief = self.belief(key, now);
        let witnesses = self.witnesses(key, now);
        let mut sentences = vec![describe_belief(key, &belief)];
        sentences.extend(witnesses.iter().map(|witness| describe_witness(key, witness)));
        sentences.extend(witnesses.iter().enumerate().find_map(|(index, witness)| {
            let same_origin = witnesses[..index].iter().find(|other| other.origin == witness.origin)?;
            let names = format!("{} and {}", same_origin.source, witness.source);
            Some(format!("Since {names} both repeat {}, they count as one witness.", witness.origin))
        }));
        let is_dissent = |conflict: &&String| witnesses.iter().all(|it| it.doubt.as_ref() != Some(conflict));
        let (dissent, doubts): (Vec<_>, Vec<_>) = belief.conflicts.iter().partition(is_dissent);
        if !dissent.is_empty() {
            sentences.push("They disagree, which lowers the confidence.".into());
        }
        sentences.extend(doubts.iter().map(|doubt| format!("It is less sure because of this: {doubt}.")));
        if self.evidence_for(key).any(|(_, tracked)| tracked.is_lock() && tracked.is_lost()) {
            sentences.push(
                "The lock holds until an unlock is reported, as by Body1.Report with locked false.".into(),
            );
        }
        if belief.value.is_none() {
            sentences.push(what_it_needs(key).into());
        }
        sentences.join(" ")
    }
}

fn describe_belief(key: Key, belief: &Belief) -> String {
    let value = belief.value.as_ref().map_or_else(|| "unknown".into(), |value| key.describe(value));
    let trend = match belief.trend {
        Trend::Rising => " and rising",
        Trend::Falling => " and falling",
        Trend::Steady | Trend::Unknown => "",
    };
    let sure = belief.value.as_ref().map(|_| format!(", {:.0}% sure", belief.confidence * 100.0));
    let answer = if key.is_flag() { format!(" {}", capitalized(&value)) } else { format!(": {value}") };
    format!("{}{answer}{trend}{}.", capitalized(key.title), sure.unwrap_or_default())
}

fn describe_witness(key: Key, witness: &Witness) -> String {
    let value = key.describe(&witness.value);
    let basis = &witness.basis;
    let when = match witness.age.as_secs() {
        0 => "just now".into(),
        seconds => format!("{} ago", text::format_duration(seconds)),
    };
    match witness.source {
        "drain" => format!("The measured drain gives {value}: {basis}."),
        premise if Key::named(premise).is_ok() => format!("That follows from {premise} being {basis}."),
        source if witness.freshness <= 0.0 => {
            format!("The source {source} last reported {when}, too long ago to count.")
        }
        source => format!("The source {source} said \"{value}\" {when}, {basis}."),
    }
}

fn what_it_needs(key: Key) -> &'static str {
    match key {
        key::BATTERY_LEVEL | key::BATTERY_STATE => "No source reports a battery, so there may be none.",
        key::TIME_LEFT => "It needs a battery that is being drained.",
        key::LOCKED => {
            "Many lockers do not report a lock, so \"unlocked\" is believed only from a source that is known to see locks."
        }
        key::IDLE => {
            "It needs a compositor that has seen input, or a pause in it, since the service started."
        }
        key::PRESENCE | key::INTERRUPTIBLE => {
            "It needs a lock, or the compositor's report on input while no app is fullscreen or inhibits idling."
        }
        key::FOCUS => "No window has the focus, or no compositor reports it.",
        key::FOCUS_TITLE => "Titles are read only with `window_titles = true` under [body] in the config.",
        _ => "No source reports it now; `souveraine doctor` shows whether one is missing.",
    }
}
