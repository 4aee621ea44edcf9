//! Reads a reply from a response, and gives up on a server that stalls.

use std::time::Duration;

use reqwest::Response;
use reqwest::header::CONTENT_TYPE;
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use super::endpoint::{Endpoint, timeout_error};
use super::error::Error;
use super::reply::{Delta, Ending, Reply};
use super::sse::{Decoder, Event};

const STALL_TIMEOUT: Duration = Duration::from_mins(1);
/// How long to wait for the usage after the finish reason, since some servers never close the stream.
const AFTER_FINISH: Duration = Duration::from_secs(2);

pub struct Stream<'a, F> {
    pub endpoint: &'a Endpoint,
    pub reply: &'a mut Reply,
    pub on: F,
    /// Whether the server may send nothing while the model writes a tool call.
    pub buffers_calls: bool,
    /// When the model must have made more progress.
    pub deadline: Instant,
}

impl<F: FnMut(Delta)> Stream<'_, F> {
    pub async fn read(mut self, mut response: Response) -> Result<Ending, Error> {
        let kind = response.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
        if kind.is_some_and(|kind| kind.starts_with("application/json")) {
            let whole = timeout_at(self.deadline, self.endpoint.json(response)).await;
            self.absorb(&whole.map_err(|_| timeout_error(self.patience()))??).await?;
            return self.reply.end(true, &mut self.on);
        }
        let mut decoder = Decoder::default();
        loop {
            let (events, is_last) = match timeout_at(self.deadline, response.chunk()).await {
                Ok(Ok(Some(bytes))) => (decoder.feed(&bytes)?, false),
                Ok(Ok(None)) => (decoder.end_line().into_iter().collect(), true),
                _ if self.reply.has_finished() => return self.reply.end(false, &mut self.on),
                Ok(Err(error)) => return Err(self.endpoint.connection_error(error)),
                Err(_) => return Err(timeout_error(self.patience())),
            };
            for event in events {
                let is_runaway = match event {
                    Event::Done => return self.reply.end(true, &mut self.on),
                    Event::Error(body) => return Err(self.endpoint.stream_error(body).await),
                    Event::Data(chunk) => self.absorb(&chunk).await?,
                };
                if is_runaway {
                    return self.reply.end(false, &mut self.on);
                }
            }
            if is_last {
                return self.reply.end(false, &mut self.on);
            }
        }
    }

    /// Adds a chunk to the reply, and returns whether the reply had to be cut.
    async fn absorb(&mut self, chunk: &Value) -> Result<bool, Error> {
        let had_finished = self.reply.has_finished();
        let has_advanced = match self.reply.absorb(chunk, &mut self.on) {
            Ok(has_advanced) => has_advanced,
            Err(failure) => return Err(self.endpoint.stream_error(failure.body).await),
        };
        // Only content extends the deadline, since comments and empty chunks can keep coming forever.
        if !had_finished && (has_advanced || self.reply.has_finished()) {
            self.deadline = Instant::now() + self.patience();
        }
        Ok(self.reply.cut_if_runaway(self.endpoint.provider.max_output_tokens.map(u32::from)))
    }

    /// Returns how long the server may stay silent at this point of the reply.
    fn patience(&self) -> Duration {
        let provider = &self.endpoint.provider;
        let is_thinking = self.reply.text.is_empty() && self.reply.calls.is_empty();
        match provider.stall_timeout {
            _ if self.reply.has_finished() => AFTER_FINISH,
            Some(chosen) if self.reply.size() > 0 => chosen.0,
            _ if is_thinking || self.buffers_calls => provider.first_token_timeout.0,
            _ => STALL_TIMEOUT,
        }
    }
}
