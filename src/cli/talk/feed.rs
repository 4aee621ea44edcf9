//! An agent's signals, in order, and the news that the service has gone.

use anyhow::Result;
use futures_util::{StreamExt, stream};
use serde::de::DeserializeOwned;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;
use zbus::Message;

use crate::bus::{Agent1Proxy, Dict};
use crate::protocol::{Entry, Kind, Progress, TurnOutcome};

#[derive(Debug)]
pub enum Update {
    Text(String),
    Reasoning(String),
    Progress(Progress),
    Recorded(Kind),
    Finished { outcome: TurnOutcome, detail: String },
}

enum News {
    Signal { turn: String, sequence: u64, update: Update },
    ServiceLeft,
}

pub struct Feed {
    news: mpsc::UnboundedReceiver<News>,
    /// A signal stream that nobody reads would stall the connection.
    _drain: AbortOnDropHandle<()>,
}

impl Feed {
    pub async fn subscribe(agent: &Agent1Proxy<'static>) -> Result<Self> {
        let proxy = agent.inner();
        let mut signals = proxy.receive_all_signals().await?;
        let owners =
            if proxy.connection().is_bus() { Some(proxy.receive_owner_changed().await?) } else { None };
        let mut departures =
            stream::iter(owners).flatten().filter(|owner| std::future::ready(owner.is_none()));
        let (sender, news) = mpsc::unbounded_channel();
        let drain = tokio::spawn(async move {
            loop {
                let news = tokio::select! {
                    biased;
                    signal = signals.next() => match signal {
                        Some(signal) => parse(&signal),
                        None => return,
                    },
                    Some(_) = departures.next() => Some(News::ServiceLeft),
                };
                if let Some(news) = news {
                    let _ = sender.send(news);
                }
            }
        });
        Ok(Self { news, _drain: AbortOnDropHandle::new(drain) })
    }

    /// The next update of `turn` whose sequence is above `after`.
    pub async fn next(&mut self, turn: &str, after: u64) -> Update {
        loop {
            match self.news.recv().await {
                Some(News::Signal { turn: of, sequence, update }) if of == turn && sequence > after => {
                    return update;
                }
                Some(News::Signal { .. }) => {}
                Some(News::ServiceLeft) | None => {
                    let detail = "The service went away. What had finished is in the record.".into();
                    return Update::Finished { outcome: TurnOutcome::Failed, detail };
                }
            }
        }
    }
}

fn parse(signal: &Message) -> Option<News> {
    let body = signal.body();
    let (turn, sequence, update) = match signal.header().member()?.as_str() {
        "Text" => {
            body.deserialize().map(|(turn, sequence, delta)| (turn, sequence, Update::Text(delta))).ok()?
        }
        "Reasoning" => body
            .deserialize()
            .map(|(turn, sequence, delta)| (turn, sequence, Update::Reasoning(delta)))
            .ok()?,
        "Progress" => {
            let (turn, sequence, stage, detail) = body.deserialize().ok()?;
            (turn, sequence, Update::Progress(Progress { stage: variant(stage)?, detail }))
        }
        "Recorded" => {
            let (turn, sequence, _, Dict(entry)): (_, _, &str, Dict<Entry>) = body.deserialize().ok()?;
            (turn, sequence, Update::Recorded(entry.kind))
        }
        "Finished" => {
            let (turn, outcome, detail) = body.deserialize().ok()?;
            (
                turn,
                u64::MAX,
                Update::Finished { outcome: variant(outcome).unwrap_or(TurnOutcome::Failed), detail },
            )
        }
        _ => return None,
    };
    Some(News::Signal { turn, sequence, update })
}

fn variant<T: DeserializeOwned>(name: String) -> Option<T> {
    serde_json::from_value(name.into()).ok()
}
