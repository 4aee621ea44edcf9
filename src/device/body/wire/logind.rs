//! The client of logind.

use futures_util::future::join_all;
use zbus::{Connection, OwnedObjectPath};

use super::SourceError;
use super::bus::{Object, Properties};

pub const LOGIND: Object<'static> = Object {
    service: "org.freedesktop.login1",
    path: "/org/freedesktop/login1",
    interface: "org.freedesktop.login1.Manager",
};

/// A logind session of the user on this device.
pub struct Session {
    path: OwnedObjectPath,
    pub properties: Properties,
}

/// Has logind wait before sleep, for as long as the returned descriptor is open and at most some seconds.
pub async fn delay_sleep(system_bus: &Connection, why: &str) -> Option<zbus::OwnedFd> {
    super::in_time(LOGIND.call(system_bus, "Inhibit", &("sleep", "Souveraine", why, "delay"))).await.ok()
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
