//! The reflexes that the user has added, and the counts that lead to an offer. It does no I/O.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::action::call::Call;
use crate::base::disk;
use crate::base::protocol::{Error, ReflexInfo, Result};

const TIMES_BEFORE_OFFER: u32 = 3;
const MAX_COUNTED: usize = 500;
const MAX_REFLEXES: usize = 1000;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Learned {
    /// By their words.
    pub reflexes: BTreeMap<String, Call>,
    /// The last offer, until it is taken up or the talk goes on.
    pub offer: Option<(String, Call)>,
    /// The latest last.
    counts: Vec<Count>,
}

/// It holds hashes, so that deleting a conversation leaves none of its words here.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Count {
    words: String,
    call: String,
    times: u32,
}

impl Learned {
    /// Counts that `words` have led to `call`, and returns whether an offer is due. That is so only once.
    pub fn count(&mut self, words: &str, call: Option<&Call>) -> bool {
        let words = hash(words);
        let earlier = self.counts.extract_if(.., |count| count.words == words).next();
        let Some(Call { method, arguments }) = call else { return false };
        let mut arguments = arguments.clone();
        arguments.sort_all_objects();
        let call = hash(&format!("{method} {arguments}"));
        let times =
            earlier.filter(|count| count.call == call).map_or(0, |count| count.times).saturating_add(1);
        self.counts.push(Count { words, call, times });
        self.counts.drain(..self.counts.len().saturating_sub(MAX_COUNTED));
        times == TIMES_BEFORE_OFFER
    }

    pub fn add(&mut self, words: String, call: Call) -> Result<()> {
        if self.reflexes.len() >= MAX_REFLEXES && !self.reflexes.contains_key(&words) {
            return Err(Error::Conflict(format!("you have {MAX_REFLEXES} reflexes, which is the limit")));
        }
        self.offer.take_if(|(offered, _)| *offered == words);
        self.reflexes.insert(words, call);
        Ok(())
    }
}

pub fn info(words: &str, call: &Call) -> ReflexInfo {
    ReflexInfo {
        phrase: words.to_owned(),
        method: call.method.clone(),
        arguments: call.arguments.to_string(),
        is_own: true,
    }
}

fn hash(text: &str) -> String {
    disk::sha256_hex(text.as_bytes())[..16].to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_offer_takes_three_equal_calls_in_a_row_and_comes_once() {
        let mut learned = Learned::default();
        let names = ["a", "a", "b", "b", "", "b", "b", "b", "b"];
        let offers = names
            .map(|name| learned.count("cosy", (!name.is_empty()).then(|| Call::atmosphere(name)).as_ref()));
        assert_eq!(offers, [false, false, false, false, false, false, false, true, false]);
    }
}
