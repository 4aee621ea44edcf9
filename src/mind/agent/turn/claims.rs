//! Notices a reply that claims an effect which its turn did not have, such as "Noted" with nothing saved.
//!
//! It knows the usual English wordings. In other languages, only the subconscious catches such a claim.

use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder, RegexSet, RegexSetBuilder};

use crate::base::protocol::{CallResult, Entry, Kind};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Claim {
    /// A reminder was set or cancelled.
    Reminder,
    /// Something was saved to memory.
    Memory,
    /// Something was done to the desktop or beyond it, such as sending a mail.
    Action,
    /// Anything else was changed.
    Change,
}

/// "I", "I've", "I have just" or, since the turn is over, "I'll".
const I: &str = r"\bi(?:'ve| have|'ll| will)?(?: (?:just|now|also|successfully|gone ahead and|be sure to|make sure to))* ";
const WAS: &str = r" (?:has been|have been|is now|are now)(?: successfully)? ";
/// These verbs also describe work on a text, so they count only with one of `THINGS`.
const EDITED: &str = "(?:add|added|removed?|changed?|set|updated?|created?|marked|written|wrote|replaced|put|moved|switched|taken|cancell?ed)";
const THINGS: &str = r"\b(?:to-?dos?|(?:your|task|shopping|to the|on the) list|dock|atmosphere|colou?rs|calendar|volume|brightness|workspace|[\w-]+\.(?:txt|md))\b";
const ACTED: &str =
    "(?:pinned|unpinned|sent|emailed|booked|ordered|installed|launched|muted|paused|turned (?:on|off))";
const REMINDER: &str = r"\b(?:reminder|alarm|timer)s?\b";
const SCHEDULED: &str = "(?:set|scheduled?|created?|add|added|cancel|cancell?ed|removed|deleted)";
/// What follows one of these is an offer, a condition or a denial.
const HEDGE: &str =
    r"\b(?:if|once|would|could|should|shall|can|let me know|tell me|(?:no|any) (?:reminder|alarm|timer)s?)\b";
/// A sentence with one of these speaks of another turn.
const PAST: [&str; 4] = ["earlier", "yesterday", "previously", "last time"];

/// The wordings of each claim. The first one that matches a sentence counts.
fn wordings() -> Vec<(Claim, String)> {
    use Claim::{Action, Change, Memory, Reminder};
    vec![
        (Reminder, format!(r"{I}(?:remind|ping|alert|notify|wake) you\b")),
        (Reminder, format!("{I}{SCHEDULED} .*{REMINDER}")),
        (Reminder, format!("{REMINDER}(?:.*(?:{WAS}| is | are )| ){SCHEDULED}(?: |$)")),
        (Memory, r"^(?:(?:got it|ok|okay|sure|duly)\W+)?(?:noted|saved|remembered)(?:$|[,:;]| -| —)".into()),
        (
            Memory,
            format!(
                r"{I}(?:noted|saved?|stored|recorded|memori[sz]ed|ma[dk]e a note|updated my (?:memory|notes))\b"
            ),
        ),
        (
            Memory,
            r"\bi(?:'ll| will)(?: be sure to| make sure to)? (?:remember|note|keep \w+ in mind)\b".into(),
        ),
        (
            Memory,
            r"\bi won't forget\b|\b(?:saved|added|stored) (?:\w+ )?(?:to|in) (?:my |your )?memory\b".into(),
        ),
        (Action, format!(r"{I}{ACTED}\b|{WAS}(?:un)?pinned\b")),
        (Change, r"^(?:all |it's )?done(?:$|[,:;]| -| —)".into()),
        (Change, format!(r"{I}(?:deleted|ticked)\b")),
        (Change, format!("(?:{I}|{WAS}){EDITED} .*{THINGS}|^(?:added|removed|updated|created) .*{THINGS}")),
        (Change, format!(r"{THINGS}.*{WAS}(?:{EDITED}|deleted)\b")),
    ]
}

struct Matcher {
    claims: Vec<Claim>,
    wordings: RegexSet,
    hedge: Regex,
}

static MATCHER: LazyLock<Option<Matcher>> = LazyLock::new(|| {
    let (claims, patterns): (Vec<_>, Vec<_>) = wordings().into_iter().unzip();
    // ASCII classes keep the compiled patterns small.
    let wordings = RegexSetBuilder::new(patterns).unicode(false).build().ok()?;
    Some(Matcher { claims, wordings, hedge: RegexBuilder::new(HEDGE).unicode(false).build().ok()? })
});

impl Matcher {
    fn claim_in(&self, sentence: &str) -> Option<Claim> {
        if PAST.iter().any(|word| sentence.contains(word)) {
            return None;
        }
        // Of a question, only what comes before its last clause can be a statement.
        let statement = if sentence.ends_with('?') { sentence.rsplit_once(',')?.0 } else { sentence };
        let statement = statement.trim().trim_end_matches(['.', '!']).as_bytes();
        let end = self.hedge.find(statement).map_or(statement.len(), |hedge| hedge.start());
        Some(self.claims[self.wordings.matches(&statement[..end]).into_iter().next()?])
    }
}

/// Returns what a reply claims. Code and quotations are not the agent's own words, and are skipped.
pub fn made_in(reply: &str) -> Vec<Claim> {
    let reply = reply.to_lowercase().replace('’', "'").replace('*', "");
    let prose =
        reply.split("```").step_by(2).flat_map(str::lines).filter(|line| !line.starts_with(['>', '"', '“']));
    let sentences = prose.flat_map(|line| line.split(". ")).flat_map(|part| part.split_inclusive(['!', '?']));
    sentences.filter_map(|sentence| MATCHER.as_ref()?.claim_in(sentence)).collect()
}

/// Returns what the user must be told if the last reply in `entries` claims something that no tool result there,
/// or in `earlier`, bears out. It is true even if the reply was misread.
pub fn correction(entries: &[Entry], earlier: &[Entry]) -> Option<&'static str> {
    let last_step = entries.rsplit(|entry| matches!(entry.kind, Kind::Step(_))).next()?;
    let reply = last_step.iter().find_map(|entry| match &entry.kind {
        Kind::Assistant { text, .. } => Some(text),
        _ => None,
    })?;
    let mut results = entries.iter().chain(earlier).filter_map(|entry| match &entry.kind {
        Kind::ToolResult(result) => Some(result),
        _ => None,
    });
    let claim =
        made_in(reply).into_iter().find(|claim| !results.clone().any(|it| claim.is_borne_out_by(it)))?;
    // These may change much before they fail.
    let has_failed_halfway =
        |it: &CallResult| it.is_error && it.status.is_none() && is_of(it, &["bash", "mcp", "subagent"]);
    Some(match claim {
        _ if results.any(has_failed_halfway) => {
            "A call failed in this turn, and no other did what the reply says."
        }
        Claim::Reminder => "No reminder was set or cancelled in this turn.",
        Claim::Memory => "Nothing was saved to memory in this turn.",
        Claim::Action => "No app or setting was changed in this turn, and nothing was sent.",
        Claim::Change => "Nothing was changed in this turn.",
    })
}

impl Claim {
    fn is_borne_out_by(self, result: &CallResult) -> bool {
        // These tools have one kind of effect. The others, such as `bash` or an app's, could have any.
        let cannot: &[&str] = match self {
            Self::Reminder => &["memory", "todo", "atmosphere", "write", "edit"],
            Self::Memory => &["atmosphere"],
            Self::Action => &["memory", "todo", "schedule", "write", "edit"],
            Self::Change => &[],
        };
        // After a look at the schedules, "I'll remind you at nine" may report one that exists. A subtask's
        // effects are in its own conversation.
        let may_know =
            (self == Self::Reminder && is_of(result, &["schedule"])) || is_of(result, &["subagent", "agent"]);
        !result.is_error && !is_of(result, cannot) && (result.acted || may_know)
    }
}

fn is_of(result: &CallResult, tools: &[&str]) -> bool {
    tools.iter().any(|tool| tool.eq_ignore_ascii_case(result.name.trim()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_wordings_of_a_claim_are_known() {
        for (claim, replies) in [
            (
                Claim::Memory,
                &[
                    "Noted.",
                    "Got it, noted!",
                    "I've saved that, so I can bring it up later.",
                    "**Noted:** your sister is Ana.",
                    "I’ve saved that you are allergic to peanuts.",
                    "Okay. I'll remember that.",
                    "I have made a note of it. Anything else?",
                    "That is now stored in my memory.",
                ][..],
            ),
            (
                Claim::Reminder,
                &[
                    "Sure, I'll remind you at 9.",
                    "Reminder set for 9:00.",
                    "Your reminder is set for 9:00.",
                    "Got it, I'll set a reminder for 9.",
                    "I've set a reminder for 9, let me know if you need more.",
                    "I've set a reminder for tomorrow.",
                    "Your reminder about the bins has been cancelled.",
                ],
            ),
            (
                Claim::Action,
                &["I have pinned it.", "Firefox is now pinned.", "I've sent the mail, anything else?"],
            ),
            (
                Claim::Change,
                &[
                    "Done.",
                    "All done!",
                    "I've added milk to the list.",
                    "Added milk to your todo list.",
                    "I've updated packing.txt.",
                    "The atmosphere has been set to ocean.",
                ],
            ),
        ] {
            for reply in replies {
                assert_eq!(made_in(reply), [claim], "{reply}");
            }
        }
    }

    #[test]
    fn an_offer_a_denial_a_quotation_and_work_on_a_text_are_no_claims() {
        for reply in [
            "Shall I set a reminder?",
            "If you tell me when, I'll remind you.",
            "I haven't saved that.",
            "I have not set a reminder.",
            "Noted astronomers disagree.",
            "Well done!",
            "You have no reminders set.",
            "Add the eggs to your shopping list.",
            "I've added a paragraph about glazes, and changed the ending.",
            "I saved that earlier.",
            "Write this:\n> I've sent the report.\n```\ndone\n```",
            "The capital has been moved twice.",
        ] {
            assert_eq!(made_in(reply), [], "{reply}");
        }
    }
}
