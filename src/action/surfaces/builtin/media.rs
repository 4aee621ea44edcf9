//! The `media` surface: controls the media players on the session bus, through MPRIS.

use std::collections::BTreeMap;
use std::sync::Mutex;

use futures_util::future::{BoxFuture, join_all};
use serde_json::{Value, json};
use zbus::Connection;
use zbus::fdo::DBusProxy;

use super::{BuiltIn, text};
use crate::action::surfaces::provider::{Admission, Provider, ProviderError, Reply};
use crate::base::sync::Locked;
use crate::base::text::{capitalized, headline, list};
use crate::device::body::wire::bus::{self, Object, Properties};
use crate::device::body::wire::{SourceError, in_time};

pub const SURFACE: BuiltIn = BuiltIn { manifest: MANIFEST, provider: |_| Box::<Media>::default() };

const MANIFEST: &str = r#"
surface = "media"
summary = "The music or video that is playing"
# Whoever published a track chose its title.
outside_text = true

[methods.current]
summary = "The artist and the title"
effect = "read"

[methods.play]
summary = "Start or go on playing"
phrases = ["(play|resume) [music|the music|the video]"]
parameters = [{ name = "player", type = "string", default = "" }]
effect = "reversible"
when_locked = "allow"
expect = { at = "/players/$player", equals = "Playing", within = 2 }
undo = { method = "pause", arguments = { player = "$player" } }

[methods.pause]
summary = "Pause"
phrases = ["pause [music|the music|the video]", "stop [the] music"]
parameters = [{ name = "player", type = "string", default = "" }]
effect = "reversible"
when_locked = "allow"
expect = { at = "/players/$player", equals = "Paused", within = 2 }
undo = { method = "play", arguments = { player = "$player" } }

[methods.next]
summary = "Skip to the next track"
phrases = ["(next|skip|skip this|play the next) (track|song)"]
effect = "reversible"
when_locked = "allow"

[methods.previous]
summary = "Go back a track"
phrases = ["previous (track|song)"]
effect = "reversible"
when_locked = "allow"
"#;

const BUS_NAME_PREFIX: &str = "org.mpris.MediaPlayer2.";
/// It only mirrors another player.
const MIRROR: &str = "playerctld";
const MAX_TRACK_LENGTH: usize = 300;

#[derive(Default)]
struct Media {
    /// The player that was controlled last, so that "play" resumes the one that "pause" has paused.
    last_used: Mutex<String>,
}

struct Player {
    bus_name: String,
    properties: Properties,
}

impl Player {
    /// Returns the players that answer, in the order of their names.
    async fn all(bus: &Connection) -> Result<Vec<Self>, SourceError> {
        let names =
            in_time(async { Ok(DBusProxy::new(bus).await?.list_names().await.map_err(zbus::Error::from)?) });
        let mut names: Vec<_> = names.await?.iter().map(ToString::to_string).collect();
        names.retain(|name| name.strip_prefix(BUS_NAME_PREFIX).is_some_and(|player| player != MIRROR));
        names.sort();
        let read = async |bus_name: String| {
            let properties = in_time(object(&bus_name).properties(bus)).await.ok()?;
            Some(Self { bus_name, properties })
        };
        Ok(join_all(names.into_iter().map(read)).await.into_iter().flatten().collect())
    }

    fn name(&self) -> &str {
        self.bus_name.strip_prefix(BUS_NAME_PREFIX).unwrap_or_default()
    }

    /// A name may leave out the instance, as "firefox" does for "firefox.instance_1_23".
    fn is_named(&self, name: &str) -> bool {
        let program = self.name().split('.').next().unwrap_or_default();
        [self.name(), program].iter().any(|own| own.eq_ignore_ascii_case(name))
    }

    fn status(&self) -> &str {
        self.properties.text("PlaybackStatus")
    }

    fn track(self) -> String {
        let metadata = self.properties.dictionary("Metadata");
        let title = metadata.text("xesam:title").to_owned();
        let parts = [metadata.list::<String>("xesam:artist").join(", "), title];
        let parts: Vec<_> = parts.into_iter().filter(|part| !part.is_empty()).collect();
        headline(&parts.join(": "), MAX_TRACK_LENGTH)
    }
}

fn object(bus_name: &str) -> Object<'_> {
    Object { service: bus_name, path: "/org/mpris/MediaPlayer2", interface: "org.mpris.MediaPlayer2.Player" }
}

async fn players() -> Result<(Connection, Vec<Player>), ProviderError> {
    let read = async {
        let bus = bus::session().await?;
        Player::all(&bus).await.map(|players| (bus, players))
    };
    read.await.map_err(|error| ProviderError::of("the session bus", error))
}

impl Media {
    /// Chooses the player that plays, or else the one that was used last, or else a paused one. If `wanted` is not
    /// empty, only players of that name count.
    fn choose(&self, players: Vec<Player>, wanted: &str) -> Result<Player, ProviderError> {
        let missing = match &players[..] {
            [] => "no media player is running".to_owned(),
            all => format!("there is no such player; these run: {}", list(all.iter().map(Player::name))),
        };
        let last_used = self.last_used.locked().clone();
        let rank = |it: &Player| (it.status() != "Playing", it.name() != last_used, it.status() != "Paused");
        let named = players.into_iter().filter(|player| wanted.is_empty() || player.is_named(wanted));
        named.min_by_key(rank).ok_or_else(|| ProviderError::unavailable(missing))
    }
}

impl Provider for Media {
    /// Fills in the player, so that the check of the effect and the undo concern that one. A missing player is
    /// refused only in `invoke`, since a rule is checked long before it runs.
    fn check_arguments<'a>(&'a self, _: &'a str, arguments: &'a mut Value) -> BoxFuture<'a, Admission> {
        Box::pin(async {
            if let Some(Value::String(wanted)) = arguments.get_mut("player")
                && let Ok(player) = players().await.and_then(|(_, all)| self.choose(all, wanted))
            {
                player.name().clone_into(wanted);
            }
            Ok(None)
        })
    }

    fn invoke<'a>(&'a self, method: &'a str, arguments: &'a Value) -> BoxFuture<'a, Reply> {
        Box::pin(async move {
            let (bus, all) = players().await?;
            let player = self.choose(all, text(arguments, "player"))?;
            if method == "current" {
                return Ok(Some(player.track().into()));
            }
            player.name().clone_into(&mut self.last_used.locked());
            let called = object(&player.bus_name).call::<()>(&bus, &capitalized(method), &()).await;
            called.map(|()| None).map_err(|error| ProviderError::of(player.name(), error))
        })
    }

    fn state(&self) -> BoxFuture<'_, Result<Value, ProviderError>> {
        Box::pin(async {
            let (_, all) = players().await?;
            let statuses = json!(all.iter().map(|it| (it.name(), it.status())).collect::<BTreeMap<_, _>>());
            Ok(json!({"status": self.choose(all, "")?.status(), "players": statuses}))
        })
    }
}
