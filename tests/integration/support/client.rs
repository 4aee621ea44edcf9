//! A D-Bus client that knows only the documented names, as another program would.

use std::collections::HashMap;

use futures_util::StreamExt;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::mpsc;
use zbus::{Connection, Message, MessageStream, OwnedObjectPath, OwnedVariant, Type, Variant};

use super::soon;

pub const NAME: &str = "org.souveraine.Service1";
pub const ROOT: &str = "/org/souveraine";

pub fn options() -> HashMap<&'static str, Variant<'static>> {
    HashMap::new()
}

pub struct Client {
    pub connection: Connection,
    /// The default agent's object.
    pub agent: String,
    signals: mpsc::UnboundedReceiver<Message>,
}

impl Client {
    pub async fn new(connection: Connection) -> Self {
        let rule = format!("type='signal',path_namespace='{ROOT}'");
        let mut stream = MessageStream::for_match_rule(rule.as_str(), &connection, None).await.unwrap();
        let (sender, signals) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            while stream.next().await.is_some_and(|signal| signal.is_ok_and(|it| sender.send(it).is_ok())) {}
        });
        let mut client = Self { connection, agent: String::new(), signals };
        client.agent = client.property::<OwnedObjectPath>(ROOT, "Service1", "DefaultAgent").await.to_string();
        client
    }

    /// `member` is `Interface.Method`, without the prefix.
    pub async fn call<R: DeserializeOwned + Type>(
        &self,
        path: &str,
        member: &str,
        body: &(impl Serialize + Type),
    ) -> zbus::Result<R> {
        let (interface, method) = member.split_once('.').unwrap();
        let interface = format!("org.souveraine.{interface}");
        self.connection
            .call_method(Some(NAME), path, Some(interface.as_str()), method, body)
            .await?
            .body()
            .deserialize()
    }

    pub async fn property<T: TryFrom<OwnedVariant, Error: std::fmt::Debug>>(
        &self,
        path: &str,
        interface: &str,
        name: &str,
    ) -> T {
        let body = (format!("org.souveraine.{interface}"), name);
        let reply = self.connection.call_method(
            Some(NAME),
            path,
            Some("org.freedesktop.DBus.Properties"),
            "Get",
            &body,
        );
        reply.await.unwrap().body().deserialize::<OwnedVariant>().unwrap().try_into().unwrap()
    }

    /// Sends a message to the current conversation, and returns the turn's id.
    pub async fn send(&self, text: &str) -> String {
        self.call::<(String, String)>(&self.agent, "Agent1.Send", &("", text, options())).await.unwrap().1
    }

    /// Calls `RaiseHand` or `Stop`.
    pub async fn tell(&self, method: &str, turn: &str) {
        self.call::<()>(&self.agent, &format!("Agent1.{method}"), &turn).await.unwrap();
    }

    /// The body of the next signal with this name.
    pub async fn signal<T: DeserializeOwned + Type>(&mut self, name: &str) -> T {
        loop {
            let signal = soon(name, self.signals.recv()).await.unwrap();
            if signal.header().member().is_some_and(|member| member == name) {
                return signal.body().deserialize().unwrap();
            }
        }
    }

    pub async fn text(&mut self) -> String {
        self.signal::<(String, u64, String)>("Text").await.2
    }

    /// The next entry that a turn records.
    pub async fn recorded(&mut self) -> Value {
        to_object(self.signal::<(String, u64, String, HashMap<String, OwnedVariant>)>("Recorded").await.3)
    }

    /// The outcome of the next turn to end.
    pub async fn outcome(&mut self) -> String {
        self.signal::<(String, String, String)>("Finished").await.1
    }

    /// Reports one value to the body, as a shell would.
    pub async fn report(&self, key: &str, value: impl Into<Variant<'_>>) -> zbus::Result<()> {
        self.call(ROOT, "Body1.Report", &HashMap::from([(key, value.into())])).await
    }

    /// Waits until a signal says that `key` has this value.
    pub async fn believes(&mut self, key: &str, value: impl Into<Value>) -> Value {
        let value = value.into();
        loop {
            let belief = to_json(&self.changed("Beliefs").await.into())[key].take();
            if belief["value"] == value {
                return belief;
            }
        }
    }

    /// Waits until a signal says that `source` has this health.
    pub async fn source_is(&mut self, source: &str, health: &str) {
        let fits = |it: &Value| it["name"] == source && it["health"] == health;
        while !to_json(&self.changed("Sources").await.into()).as_array().unwrap().iter().any(fits) {}
    }

    /// Waits until a pass ends, and returns its outcome.
    pub async fn pass_ends(&mut self, pass: &str) -> Value {
        self.logs(|event| event["pass"] == pass && event["outcome"] != "begun").await["outcome"].take()
    }

    pub async fn schedule_runs(&mut self, kind: &str) {
        self.logs(|event| event["type"] == "schedule" && event["kind"] == kind).await;
    }

    async fn logs(&mut self, fits: impl Fn(&Value) -> bool) -> Value {
        loop {
            let event = to_object(self.signal("Logged").await);
            if fits(&event) {
                return event;
            }
        }
    }

    /// Waits until a change of this property is signalled.
    pub async fn changed(&mut self, property: &str) -> OwnedVariant {
        loop {
            let (_, mut changes, _): (String, HashMap<String, OwnedVariant>, Vec<String>) =
                self.signal("PropertiesChanged").await;
            if let Some(value) = changes.remove(property) {
                return value;
            }
        }
    }
}

fn to_json(variant: &Variant<'_>) -> Value {
    match variant {
        Variant::Bool(flag) => (*flag).into(),
        Variant::I64(number) => (*number).into(),
        Variant::F64(number) => (*number).into(),
        Variant::Str(text) => text.as_str().into(),
        Variant::Variant(inner) => to_json(inner),
        Variant::Array(items) => items.iter().map(to_json).collect(),
        Variant::Dict(pairs) => pairs
            .iter()
            .map(|(key, value)| (<&str>::try_from(key).unwrap().to_owned(), to_json(value)))
            .collect(),
        other => panic!("the service sends no {other:?}"),
    }
}

fn to_object(fields: HashMap<String, OwnedVariant>) -> Value {
    fields.into_iter().map(|(name, value)| (name, to_json(&value))).collect()
}
