//! A fake dock surface on the bus, which can be told to misbehave.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tokio::sync::Notify;
use zbus::{Connection, ObjectPath};

use super::{NAME, ROOT, Rig, soon};

#[derive(Clone, Copy, Default)]
pub enum Behaviour {
    #[default]
    Honest,
    /// Says "ok" and does nothing.
    Idle,
    Refusing,
    Garbled,
    Hanging,
}

#[derive(Default)]
struct State {
    pinned: Mutex<Vec<String>>,
    behaviour: Mutex<Behaviour>,
    invoked: Notify,
}

pub struct Dock {
    pub connection: Connection,
    state: Arc<State>,
}

struct Provider(Arc<State>);

#[zbus::interface(name = "org.souveraine.Surface1")]
impl Provider {
    async fn invoke(&self, method: &str, arguments: &str) -> String {
        self.0.invoked.notify_one();
        let (behaviour, arguments) =
            (*self.0.behaviour.lock().unwrap(), serde_json::from_str::<Value>(arguments).unwrap());
        match (behaviour, method) {
            (Behaviour::Honest, "pin" | "unpin") => {
                let (mut pinned, app) = (self.0.pinned.lock().unwrap(), arguments["app"].as_str().unwrap());
                pinned.retain(|pinned| pinned != app);
                pinned.extend((method == "pin").then(|| app.to_owned()));
            }
            (Behaviour::Honest, "clear") => self.0.pinned.lock().unwrap().clear(),
            (Behaviour::Refusing, _) => {
                return json!({"ok": false, "reason": "drag-in-progress"}).to_string();
            }
            (Behaviour::Garbled, _) => return "<html>".into(),
            (Behaviour::Hanging, _) => std::future::pending().await,
            _ => {}
        }
        json!({"ok": true, "result": {"count": self.0.pinned.lock().unwrap().len()}}).to_string()
    }

    fn state(&self) -> String {
        json!({"pinned": *self.0.pinned.lock().unwrap()}).to_string()
    }
}

impl Dock {
    pub fn manifest() -> Value {
        json!({"surface": "dock", "methods": {
            "pin": {
                "parameters": [{"name": "app", "type": "app"}],
                "effect": "reversible",
                "expect": {"at": "/pinned", "contains": "$app"},
                "undo": {"method": "unpin", "arguments": {"app": "$app"}},
            },
            "unpin": {
                "parameters": [{"name": "app", "type": "app"}],
                "effect": "reversible",
                "expect": {"at": "/pinned", "lacks": "$app"},
            },
            "count": {"effect": "read"},
            "clear": {"effect": "disruptive", "expect": {"at": "/pinned", "equals": []}},
        }})
    }

    pub async fn register(rig: &Rig) -> zbus::Result<Self> {
        let dock = Self { connection: rig.connect().await, state: Arc::default() };
        dock.connection.object_server().at("/dock", Provider(dock.state.clone())).await?;
        dock.offer().await.map(|()| dock)
    }

    /// Registers the surface. A provider must do this after each start of the service.
    pub async fn offer(&self) -> zbus::Result<()> {
        let body = (ObjectPath::try_from("/dock")?, Self::manifest().to_string());
        self.connection
            .call_method(Some(NAME), ROOT, Some("org.souveraine.Surfaces1"), "Register", &body)
            .await
            .map(drop)
    }

    pub fn behave(&self, behaviour: Behaviour) {
        *self.state.behaviour.lock().unwrap() = behaviour;
    }

    pub fn pinned(&self) -> Vec<String> {
        self.state.pinned.lock().unwrap().clone()
    }

    pub async fn invoked(&self) {
        soon("a call to the dock", self.state.invoked.notified()).await;
    }
}
