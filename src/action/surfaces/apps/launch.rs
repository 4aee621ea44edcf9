//! Starts an installed app: over D-Bus if it asks for that, in a terminal if it needs one, or else directly.

use std::collections::HashMap;

use super::entry::App;
use crate::action::surfaces::provider::ProviderError;
use crate::action::surfaces::session::{self, Parent};
use crate::base::config::Environment;
use crate::base::protocol::Health;
use crate::device::body::wire::bus::{self, Object};
use crate::device::body::wire::{self, SourceError};

/// Terminals in the order in which they are tried, each with the words that come before the command.
const TERMINALS: [&[&str]; 9] = [
    &["xdg-terminal-exec"],
    &["x-terminal-emulator", "-e"],
    &["foot"],
    &["kitty"],
    &["alacritty", "-e"],
    &["kgx", "-e"],
    &["gnome-terminal", "--"],
    &["konsole", "-e"],
    &["xterm", "-e"],
];

impl App {
    /// Returns the name of the app's systemd scope, if it gets one.
    pub async fn launch(
        &self,
        parent: Parent,
        environment: &Environment,
    ) -> Result<Option<String>, ProviderError> {
        // An app that is slow to answer has been started all the same.
        if self.keys.is("DBusActivatable")
            && self.activate().await.err().is_none_or(|error| error.health == Health::Silent)
        {
            return Ok(None);
        }
        let no_command =
            || ProviderError::unavailable(format!("the entry of {} has no usable Exec line", self.id));
        let command = self.command().ok_or_else(no_command)?;
        let terminal = if self.keys.is("Terminal") { terminal(environment)? } else { Vec::new() };
        session::launch(&self.id, &[terminal, command].concat(), self.folder(), parent, environment).await
    }

    async fn activate(&self) -> Result<(), SourceError> {
        let path = format!("/{}", self.id.replace('.', "/").replace('-', "_"));
        let app = Object { service: &self.id, path: &path, interface: "org.freedesktop.Application" };
        let platform_data = HashMap::<&str, zbus::Variant>::new();
        wire::in_time(app.call(&bus::session().await?, "Activate", &(platform_data,))).await
    }
}

fn terminal(environment: &Environment) -> Result<Vec<String>, ProviderError> {
    let chosen = environment.get("TERMINAL").map(|program| vec![program, "-e"]);
    let mut all = chosen.into_iter().chain(TERMINALS.map(<[_]>::to_vec));
    let found = all.find(|words| environment.find_program(words[0]).is_some());
    let found =
        found.ok_or_else(|| ProviderError::unavailable("it needs a terminal; set TERMINAL to yours"))?;
    Ok(found.into_iter().map(str::to_owned).collect())
}
