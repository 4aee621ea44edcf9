//! Shows consent requests to the user who is following a turn, and sends their answers.

use std::collections::HashSet;

use anyhow::Result;
use console::style;
use futures_util::StreamExt;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::render::Renderer;
use crate::api::bus::Consent1Proxy;
use crate::base::protocol::ConsentRequest;
use crate::cli::client::Client;
use crate::cli::consent::describe;
use crate::cli::output::{self, inert, short_id};

const ENDED: &str = "That request has ended. Unless you allowed it elsewhere, it was not allowed.";

pub struct ConsentPrompt {
    consent: Consent1Proxy<'static>,
    /// Whether the service runs in this process, so that no other terminal can answer a request.
    is_in_process: bool,
    changes: watch::Receiver<()>,
    _drain: AbortOnDropHandle<()>,
    shown: HashSet<String>,
    /// The request that the next typed line answers.
    current: Option<ConsentRequest>,
}

impl ConsentPrompt {
    pub async fn subscribe(client: &Client) -> Result<Self> {
        let consent: Consent1Proxy<'static> = client.root().await?;
        let properties = zbus::fdo::PropertiesProxy::builder(consent.inner().connection())
            .destination(crate::api::bus::NAME)
            .path(crate::api::bus::ROOT)
            .build()
            .await?;
        let mut signals =
            properties.receive_properties_changed_with_args(&[(0, "org.souveraine.Consent1")]).await?;
        let (sender, mut changes) = watch::channel(());
        changes.mark_changed();
        let drain =
            tokio::spawn(async move { while signals.next().await.is_some() && sender.send(()).is_ok() {} });
        Ok(Self {
            consent,
            is_in_process: client.is_in_process(),
            changes,
            _drain: AbortOnDropHandle::new(drain),
            shown: HashSet::new(),
            current: None,
        })
    }

    pub async fn changed(&mut self) {
        if self.changes.changed().await.is_err() {
            std::future::pending::<()>().await;
        }
    }

    /// Shows the next request of `turn` if there is a new one, and returns whether it now awaits a typed
    /// answer.
    pub async fn refresh(&mut self, turn: &str, can_answer: bool, renderer: &mut Renderer) -> bool {
        let pending = self.consent.pending().await.unwrap_or_default();
        let mut requests =
            pending.into_iter().map(|request| request.0).filter(|request| &*request.turn == turn);
        if !can_answer {
            for request in requests.filter(|request| self.shown.insert(request.id.clone())) {
                output::note(&describe(&request));
                if self.is_in_process {
                    output::note(
                        "Declined: there is no terminal to ask at, and no service to answer through.",
                    );
                    let _ = self.consent.answer(&request.id, "no").await;
                } else {
                    output::note(&format!(
                        "Waiting for: souveraine consent allow|deny {}",
                        short_id(&request.id)
                    ));
                }
            }
            return false;
        }
        let unanswered = std::mem::replace(&mut self.current, requests.next());
        if unanswered.is_some_and(|old| self.current.as_ref().is_none_or(|new| new.id != old.id)) {
            renderer.print_line(&style(ENDED).yellow().to_string());
        }
        let Some(request) = &self.current else { return false };
        if !self.shown.insert(request.id.clone()) {
            return false;
        }
        renderer.print_line(&style(describe(request)).yellow().to_string());
        let _ = self.consent.shown(&request.id).await;
        true
    }

    pub fn prompt(&self) -> Option<&'static str> {
        self.current.as_ref().map(|request| match request {
            ConsentRequest { lasting: true, .. } => "Allow? always or no: ",
            ConsentRequest { always: Some(_), .. } => "Allow? once, always or no: ",
            _ => "Allow? once or no: ",
        })
    }

    /// Treats a typed line as the answer to the open request, and returns whether it was one.
    pub async fn answer(&mut self, line: &str, renderer: &mut Renderer) -> bool {
        if line.contains('?') {
            return false;
        }
        let answer = match (crate::base::text::comparable(line).as_str(), &self.current) {
            ("once" | "o" | "yes" | "y" | "yesplease" | "ok" | "okay", _) => "once",
            ("always" | "a", Some(ConsentRequest { always: Some(_), .. })) => "always",
            ("no" | "n" | "nothanks", _) => "no",
            _ => return false,
        };
        let Some(request) = self.current.take() else { return false };
        match self.consent.answer(&request.id, answer).await {
            // `NotFound` means that the request has just expired, which the tool call's result will say.
            Ok(()) | Err(crate::api::bus::Error::NotFound(_)) => {}
            Err(error) => {
                renderer.print_line(
                    &style(inert(&format!("Not answered: {}", error.message()))).red().to_string(),
                );
                self.current = Some(request);
            }
        }
        true
    }
}
