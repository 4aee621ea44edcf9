//! Helpers for calling other programs over D-Bus. Few members are needed, so there are no generated proxies.

use std::collections::HashMap;

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::mpsc;
use zbus::connection::Builder;
use zbus::fdo::DBusProxy;
use zbus::names::OwnedUniqueName;
use zbus::{Connection, DBusError, Message, MessageStream, OwnedObjectPath, OwnedVariant, Type};

use super::SourceError;
use crate::base::protocol::Health;

const PROPERTIES: &str = "org.freedesktop.DBus.Properties";

pub const LOGIND: Object<'static> = Object {
    service: "org.freedesktop.login1",
    path: "/org/freedesktop/login1",
    interface: "org.freedesktop.login1.Manager",
};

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

/// power-profiles-daemon, under its name since 0.20 and the one before.
const POWER_PROFILES: [Object<'static>; 2] = [
    Object {
        service: "org.freedesktop.UPower.PowerProfiles",
        path: "/org/freedesktop/UPower/PowerProfiles",
        interface: "org.freedesktop.UPower.PowerProfiles",
    },
    Object {
        service: "net.hadess.PowerProfiles",
        path: "/net/hadess/PowerProfiles",
        interface: "net.hadess.PowerProfiles",
    },
];

#[derive(Clone, Copy)]
pub struct Object<'a> {
    pub service: &'a str,
    pub path: &'a str,
    pub interface: &'a str,
}

#[derive(Default)]
pub struct Properties(HashMap<String, OwnedVariant>);

/// A logind session of the user on this device.
pub struct Session {
    path: OwnedObjectPath,
    pub properties: Properties,
}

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

/// Returns the object of power-profiles-daemon, and its active profile.
pub async fn power_profiles(bus: &Connection) -> Result<(Object<'static>, String), SourceError> {
    let [new, old] = POWER_PROFILES;
    let (daemon, properties) = match new.properties(bus).await {
        Ok(properties) => (new, properties),
        Err(_) => (old, old.properties(bus).await?),
    };
    Ok((daemon, properties.text("ActiveProfile").to_owned()))
}

/// Has logind wait before sleep, for as long as the returned descriptor is open and at most some seconds.
pub async fn delay_sleep(system_bus: &Connection, why: &str) -> Option<zbus::OwnedFd> {
    super::in_time(LOGIND.call(system_bus, "Inhibit", &("sleep", "Souveraine", why, "delay"))).await.ok()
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

impl Session {
    /// Returns the user's local sessions, with the active graphical one last. A user service runs outside
    /// every session, so they are found by user id and not by process.
    pub async fn all(bus: &Connection) -> Result<Vec<Self>, SourceError> {
        let all: Vec<(String, u32, String, String, OwnedObjectPath)> =
            LOGIND.call(bus, "ListSessions", &()).await?;
        let own = all.into_iter().filter(|(_, user, ..)| *user == rustix::process::getuid().as_raw());
        let sessions = join_all(own.map(async |(.., path)| {
            let session = Self { path, properties: Properties::default() };
            Some(Self { properties: session.object().properties(bus).await.ok()?, ..session })
        }));
        let local = sessions.await.into_iter().flatten().filter(|Self { properties, .. }| {
            !properties.is("Remote")
                && properties.text("State") != "closing"
                && !["manager", "manager-early", "background"].contains(&properties.text("Class"))
        });
        let mut local: Vec<_> = local.collect();
        local.sort_by_key(|it| (it.is_graphical(), it.properties.is("Active")));
        Ok(local)
    }

    /// Returns the graphical session with this id, or else the active one. A shell that is restarted from a
    /// console has the console's id.
    pub async fn own(bus: &Connection, id: Option<&str>) -> Result<Self, SourceError> {
        let all = Self::all(bus).await?.into_iter();
        let own =
            all.max_by_key(|session| session.is_graphical() && Some(session.properties.text("Id")) == id);
        own.ok_or_else(|| SourceError::absent("you are not logged in at this device"))
    }

    fn is_graphical(&self) -> bool {
        ["wayland", "x11"].contains(&self.properties.text("Type"))
    }

    pub fn object(&self) -> Object<'_> {
        Object { path: self.path.as_str(), interface: "org.freedesktop.login1.Session", ..LOGIND }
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
