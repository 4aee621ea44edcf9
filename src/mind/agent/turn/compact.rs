//! Compaction: at the agent's request, less of its conversation is sent to the model. The record keeps
//! everything.

use std::collections::HashSet;

use super::pressure::Pressure;
use super::{Turn, fit, spending};
use crate::base::protocol::{Carryover, Compaction, Entry, Kind};
use crate::base::sync::Locked;
use crate::base::text;
use crate::bifrost::{Message, Reply, Request};
use crate::mind::agent::{Agent, carryover, view};
use crate::mind::sensorium::{Output, Strategy};
use crate::store::record::Tail;

/// The limit on compactions in one turn. More would not help.
const MAX_COMPACTIONS: usize = 3;

/// Compacts the conversation because the user has asked for that.
pub async fn on_request(agent: &Agent, turn: &Turn) -> Output {
    let mut settings = agent.settings_for(None);
    settings.switch_to(turn.origin.model.as_deref());
    let model = agent
        .services
        .bifrost
        .model(settings.model.as_deref(), |_| {})
        .await
        .map_err(|error| error.to_string())?;
    turn.set_recipient(&model);
    let window = model.window(settings.context_window);
    let mut log = turn.log.lock().await;
    let tail = log.load_tail(window).await.map_err(|error| error.to_string())?;
    *turn.pressure.locked() = Pressure::measure(0, window, tail);
    drop(log);
    match shrink(agent, turn, Strategy::Summary).await? {
        Some(percent) => Ok(format!(
            "The conversation now takes {percent}% less of the model's window. Its record is whole."
        )),
        None => Ok("The conversation is too short to compact.".into()),
    }
}

pub async fn compact(agent: &Agent, turn: &Turn, strategy: Strategy) -> Output {
    let mut log = turn.log.lock().await;
    log.compactions += 1;
    if log.compactions > MAX_COMPACTIONS {
        return Err("Not compacted: three tries in one turn are enough. Finish with what is here, and say what is left undone.".into());
    }
    drop(log);
    let Some(percent) = shrink(agent, turn, strategy).await? else {
        let other = if strategy == Strategy::Results { "summary" } else { "results" };
        return Err(format!("Not compacted: that would free nothing. The strategy {other} may."));
    };
    Ok(format!(
        "Compacted: the conversation now takes {percent}% less of my window. The record keeps all of it."
    ))
}

/// Returns by how many percent the conversation has shrunk, or `None` if compaction would free nothing.
async fn shrink(agent: &Agent, turn: &Turn, strategy: Strategy) -> Result<Option<usize>, String> {
    let before = turn.log.lock().await.tail.clone().unwrap_or_default();
    let size = view::size(&before);
    let drop_count =
        if strategy == Strategy::Results { 0 } else { view::turns_to_drop(&before.entries, size / 4) };
    let (dropped, kept) = before.entries.split_at(drop_count);
    let mut carryover = before.carryover.clone().unwrap_or_default();
    if drop_count > 0 {
        carryover = carryover::extend(carryover, dropped, size);
    }
    if strategy == Strategy::Summary && drop_count > 0 {
        let mut old = turn.readable(&before, &agent.services.gate).into_owned();
        let kept: HashSet<_> = kept.iter().map(|entry| &entry.id).collect();
        old.entries.retain(|entry| !kept.contains(&entry.id));
        carryover.summary = Some(
            summarise(agent, turn, &old)
                .await
                .map_err(|why| format!("Not compacted, and nothing changed: {why}"))?,
        );
    }
    let Some(first) = kept.first() else { return Ok(None) };
    let compaction = Compaction {
        from: first.id.clone(),
        drops_results: strategy == Strategy::Results,
        carryover: Carryover { warned: 0, ..carryover },
    };

    let trial = Entry { kind: Kind::Compaction(compaction.clone()), ..first.clone() };
    let after = view::size(&Tail {
        carryover: Some(compaction.carryover.clone()),
        entries: [kept, &[trial]].concat(),
    });
    if after >= size {
        return Ok(None);
    }
    turn.append_from(&before.provenance(), vec![Kind::Compaction(compaction)])
        .await
        .map_err(|error| error.to_string())?;
    Ok(Some(100 - after * 100 / size))
}

async fn summarise(agent: &Agent, turn: &Turn, old: &Tail) -> Output {
    let model =
        agent.services.bifrost.model(Some(&turn.model()), |_| {}).await.map_err(|error| error.to_string())?;
    // The config may have been reloaded since the last step.
    if model.endpoint.to_string() != turn.server() {
        return Err("the model has changed; try again in the next turn.".into());
    }
    if !model.is_free()
        && turn.pass().is_none()
        && let Some(why) = spending::refusal(turn, &agent.services).await
    {
        return Err(why);
    }
    let room = turn.pressure().window.map_or(usize::MAX, |window| fit::guess_bytes(window) / 4 * 3);
    let lines = view::messages(old, "", room).0.into_iter().map(|message| match message {
        Message::User { text, .. } => format!("Person: {text}"),
        Message::Tool { output, .. } => format!("Result: {output}"),
        Message::Assistant { text, calls, .. } => {
            format!(
                "Assistant: {text}{}",
                text::list(calls.iter().map(|call| format!(" [calls {} {}]", call.name, call.arguments)))
            )
        }
    });
    let transcript = text::clip(&lines.collect::<Vec<_>>().join("\n"), room).into_owned();
    let request =
        Request::single(include_str!("../prompts/summary.md"), transcript, turn.request_origin().purpose);
    let mut reply = Reply::default();
    model.ask(&request, &mut reply, |_| {}).await.map_err(|error| error.to_string())?;
    match reply.text.trim() {
        "" => Err("the summary was empty.".into()),
        summary => Ok(text::clip(summary, (room / 6).min(8192)).into_owned()),
    }
}
