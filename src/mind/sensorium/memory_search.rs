//! The `memory` tool's search, and its reading of the conversation around a hit.

use super::{Arguments, Context, Lookup};
use crate::base::protocol::{Content, Error, Found, Quote, Result, SearchOptions};
use crate::store::recall;

const HITS: usize = 8;
const HITS_IN_A_PERIOD: usize = 20;
/// How much of a hit is shown: in a search, in a period's list, and in a conversation that was opened.
const HIT_BYTES: usize = 600;
const LISTED_BYTES: usize = 200;
const OPENED_BYTES: usize = 4000;

pub async fn search(query: String, arguments: &Arguments, context: &Context) -> Result<String> {
    let bound = |name| arguments.text(name).map(str::to_owned);
    let mut options = SearchOptions { limit: Some(HITS), since: bound("since"), until: bound("until") };
    let lists = recall::Query::new(&query, &options, &context.base.clock.now())?.lists_a_period();
    if lists {
        options.limit = Some(HITS_IN_A_PERIOD);
    }
    let (found, remark) = look_up(Lookup::Query(query.clone(), options), context).await?;
    let is_sample = lists && found.hits.len() == HITS_IN_A_PERIOD;
    let sample = is_sample.then(|| "This is a sample of that period; a shorter one shows more.".to_owned());
    let caveats: String =
        found.caveat.iter().chain(&sample).flat_map(|caveat| ["\n[", caveat, "]"]).collect();
    let if_none =
        if remark.is_empty() { "Nothing was found. Try other words." } else { "Nothing else was found." };
    let lines = lines(found, &query, if lists { LISTED_BYTES } else { HIT_BYTES }, context);
    Ok(context.include_lines(lines, if_none, "use rarer words, or a shorter period") + remark + &caveats)
}

pub async fn around(conversation: &str, entry: &str, context: &Context) -> Result<String> {
    let (found, remark) = look_up(Lookup::Around([conversation, entry].map(str::to_owned)), context).await?;
    if found.hits.is_empty() {
        return Err(Error::NotFound(format!(
            "there is no such message; search gives their addresses{remark}"
        )));
    }
    let share = (context.room / found.hits.len()).saturating_sub(80).clamp(40, OPENED_BYTES);
    Ok(context.include_lines(lines(found, "", share, context), "", "read the last one's address") + remark)
}

/// Also returns a remark for the model if something private was left out.
async fn look_up(lookup: Lookup, context: &Context) -> Result<(Found, &'static str)> {
    let mut found = context.turn.search(lookup.clone(), true).await?;
    let remark = context.filter_private(&mut found.hits, |hit| hit.provenance.is_private()).await;
    if !remark.is_empty() {
        // Search again, since the private hits displaced others and raised their neighbours' rank.
        found = context.turn.search(lookup, false).await?;
    }
    Ok((found, remark))
}

fn lines(found: Found, query: &str, max: usize, context: &Context) -> impl Iterator<Item = Content> {
    let now = context.base.clock.now();
    found.hits.into_iter().map(move |hit| {
        let quote = Quote::new(&hit, &recall::excerpt(&hit.text, query, max), now.time_zone());
        Content::new(quote.to_string(), hit.provenance)
    })
}
