//! Helpers for calling other programs over D-Bus. Few members are needed, so there are no generated proxies.

use std::collections::HashMap;

use futures_util::{StreamExt, stream};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::mpsc;
use zbus::connection::Builder;
use zbus::fdo::DBusProxy;
use zbus::names::OwnedUniqueName;
use zbus::{Connection, DBusError, Message, MessageStream, OwnedVariant, Type};

use super::SourceError;
use crate::base::protocol::Health;

const PROPERTIES: &str = "org.freedesktop.DBus.Properties";

pub const SYSTEMD: Object<'static> = Object {
    service: "org.freedesktop.systemd1",
    path: "/org/freedesktop/systemd1",
    interface: "org.freedesktop.systemd1.Manager",
};

pub const NETWORK_MANAGER: Object<'static> = Object {
    service: "org.freedesktop.NetworkManager",
    path: "/org/freedesktop/NetworkManager",
    interface: "org.freedesktop.NetworkManager",
};

pub const NOTIFICATIONS: Object<'static> = Object {
    service: "org.freedesktop.Notifications",
    path: "/org/freedesktop/Notifications",
    interface: "org.freedesktop.Notifications",
};

/// Returns one of the desktop portal's interfaces.
pub const fn portal(interface: &'static str) -> Object<'static> {
    Object { service: "org.freedesktop.portal.Desktop", path: "/org/freedesktop/portal/desktop", interface }
}

#[derive(Clone, Copy)]
pub struct Object<'a> {
    pub service: &'a str,
    pub path: &'a str,
    pub interface: &'a str,
}

#[derive(Default)]
pub struct Properties(HashMap<String, OwnedVariant>);

pub async fn system() -> Result<Connection, SourceError> {
    super::in_time(async {
        Builder::system().build().await.map_err(|_| SourceError::absent("there is no system bus"))
    })
    .await
}

pub async fn session() -> Result<Connection, SourceError> {
    super::in_time(async {
        Builder::session().build().await.map_err(|_| SourceError::absent("there is no session bus"))
    })
    .await
}

/// Returns the current owner of a bus name, without starting its service.
pub async fn owner(bus: &Connection, name: &str) -> Option<OwnedUniqueName> {
    DBusProxy::new(bus).await.ok()?.get_name_owner(name.try_into().ok()?).await.ok()
}

/// Subscribes to the owner changes of `name`, and to its signals that match `filter`, a match rule fragment.
pub async fn listen(
    bus: &Connection,
    name: &str,
    filter: &str,
) -> zbus::Result<mpsc::UnboundedReceiver<Message>> {
    let subscribe = async |rule: String| MessageStream::for_match_rule(rule.as_str(), bus, None).await;
    let signals = stream::select(
        subscribe(format!(
            "type='signal',sender='org.freedesktop.DBus',member='NameOwnerChanged',arg0='{name}'"
        ))
        .await?,
        subscribe(format!("type='signal',sender='{name}',{filter}")).await?,
    );
    Ok(drain(signals))
}

/// Forwards signals to a channel from a task, since an unread stream stalls the whole connection.
pub fn drain(
    mut signals: impl futures_util::Stream<Item = zbus::Result<Message>> + Unpin + Send + 'static,
) -> mpsc::UnboundedReceiver<Message> {
    let (sender, receiver) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        let drain = async {
            while let Some(Ok(signal)) = signals.next().await {
                let _ = sender.send(signal);
            }
        };
        tokio::select! {
            () = drain => {}
            () = sender.closed() => {}
        }
    });
    receiver
}

impl Object<'_> {
    pub async fn call<R: DeserializeOwned + Type>(
        self,
        bus: &Connection,
        method: &str,
        arguments: &(impl Serialize + Type),
    ) -> Result<R, SourceError> {
        let reply = bus.call_method(Some(self.service), self.path, Some(self.interface), method, arguments);
        Ok(reply.await?.body().deserialize()?)
    }

    pub async fn properties(self, bus: &Connection) -> Result<Properties, SourceError> {
        Self { interface: PROPERTIES, ..self }.call(bus, "GetAll", &self.interface).await.map(Properties)
    }

    pub async fn set(self, bus: &Connection, property: &str, value: &str) -> Result<(), SourceError> {
        let arguments = (self.interface, property, zbus::Variant::from(value));
        Self { interface: PROPERTIES, ..self }.call(bus, "Set", &arguments).await
    }
}

impl Properties {
    /// Returns the new values in a `PropertiesChanged` signal, and `None` for any other signal.
    pub fn changed_in(signal: &Message) -> Option<Self> {
        let (_, changed, _): (String, _, Vec<String>) = signal.body().deserialize().ok()?;
        Some(Self(changed))
    }

    /// Takes an array property, which is empty if there is none.
    pub fn list<T>(mut self, name: &str) -> Vec<T>
    where
        Vec<T>: TryFrom<OwnedVariant>,
    {
        self.0.remove(name).and_then(|value| value.try_into().ok()).unwrap_or_default()
    }

    /// Takes an `a{sv}` property, which is empty if there is none.
    pub fn dictionary(mut self, name: &str) -> Self {
        Self(self.0.remove(name).and_then(|value| value.try_into().ok()).unwrap_or_default())
    }

    pub fn get<T: for<'a> TryFrom<&'a OwnedVariant>>(&self, name: &str) -> Option<T> {
        self.0.get(name)?.try_into().ok()
    }

    /// Returns a string property, or `""` if there is none.
    pub fn text(&self, name: &str) -> &str {
        self.0.get(name).and_then(|value| <&str>::try_from(value).ok()).unwrap_or_default()
    }

    pub fn is(&self, name: &str) -> bool {
        self.get(name) == Some(true)
    }
}

impl From<zbus::Error> for SourceError {
    fn from(error: zbus::Error) -> Self {
        let (name, detail) = match &error {
            zbus::Error::MethodError(name, detail, _) => (name.to_string(), detail.as_deref()),
            zbus::Error::FDO(error) => (error.name().to_string(), error.description()),
            other => return Self::absent(other.to_string()),
        };
        let detail = crate::base::text::headline(detail.unwrap_or(&name), 200);
        match name.rsplit('.').next().unwrap_or_default() {
            "ServiceUnknown" | "NameHasNoOwner" | "NoReply" => Self::absent("not running"),
            _ if name.contains(".Spawn.") => Self::absent("not running, and the bus cannot start it"),
            "AccessDenied" | "InteractiveAuthorizationRequired" | "NotAuthorized" => {
                Self { health: Health::Refused, detail }
            }
            _ => Self::absent(detail),
        }
    }
}
