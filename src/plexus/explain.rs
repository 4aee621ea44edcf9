//! A belief and its grounds, in a few plain sentences.

use jiff::Timestamp;

use super::Plexus;
use super::fuse::Witness;
use super::key::{self, Key};
use crate::protocol::{Belief, Trend};
use crate::text;

impl Plexus {
    pub fn explain(&self, key: Key, now: Timestamp) -> String {
        let (belief, witnesses) = (self.belief(key, now), self.witnesses(key, now));
        let mut sentences = vec![verdict(key, &belief)];
        sentences.extend(witnesses.iter().map(|witness| testimony(key, witness)));
        sentences.extend(witnesses.iter().enumerate().find_map(|(index, witness)| {
            let twin = witnesses[..index].iter().find(|other| other.origin == witness.origin)?;
            let names = format!("{} and {}", twin.source, witness.source);
            Some(format!("Since {names} both repeat {}, they count as one witness.", witness.origin))
        }));
        let is_dissent = |conflict: &&String| witnesses.iter().all(|it| it.doubt.as_ref() != Some(conflict));
        let (dissent, doubts): (Vec<_>, Vec<_>) = belief.conflicts.iter().partition(is_dissent);
        if !dissent.is_empty() {
            sentences.push("They disagree, which lowers the confidence.".into());
        }
        sentences.extend(doubts.iter().map(|doubt| format!("There is doubt: {doubt}.")));
        if belief.value.is_none() {
            sentences.push(what_it_needs(key).into());
        }
        sentences.join(" ")
    }
}

fn verdict(key: Key, belief: &Belief) -> String {
    let title = key.title[..1].to_uppercase() + &key.title[1..];
    let Some(value) = &belief.value else { return format!("{title}: unknown.") };
    let trend = match belief.trend {
        Trend::Rising => " and rising",
        Trend::Falling => " and falling",
        Trend::Steady | Trend::Unknown => "",
    };
    format!("{title}: {}{trend}, {:.0}% sure.", key.describe(value), belief.confidence * 100.0)
}

fn testimony(key: Key, witness: &Witness) -> String {
    let (value, age) = (key.describe(&witness.value), text::span(witness.age.as_secs()));
    match witness.source {
        "drain" => format!("The measured drain gives {value}: {}.", witness.basis),
        premise if Key::named(premise).is_ok() => format!("It follows from {premise}: {}.", witness.basis),
        source if witness.freshness <= 0.0 => {
            format!("The source {source} last spoke {age} ago, too long ago to count.")
        }
        source => format!("The source {source} says {value}, as of {age} ago ({}).", witness.basis),
    }
}

fn what_it_needs(key: Key) -> &'static str {
    match key {
        key::TIME_LEFT => "It needs a battery that is being drained.",
        key::LOCKED => {
            "Many lockers tell nobody, so \"unlocked\" is believed only from a source that is known to see locks."
        }
        key::PRESENCE | key::INTERRUPTIBLE => {
            "It needs a lock, or the compositor's word on input with no fullscreen app or inhibitor to cloud it."
        }
        key::FOCUS_TITLE => "Titles are read only with `window_titles = true` under [body] in the config.",
        _ => "No source speaks of it now; `souveraine doctor` shows which are missing.",
    }
}
