//! The `apps` surface: finds, launches, focuses and closes applications.

use std::collections::BTreeMap;

use futures_util::future::BoxFuture;
use serde_json::{Value, json};

use super::{BuiltIn, Device, text};
use crate::action::surfaces::apps::Apps;
use crate::action::surfaces::provider::{Provider, ProviderError, Reply};
use crate::action::surfaces::session::Parent;
use crate::base::config::Environment;
use crate::base::protocol::RefusalCode;
use crate::device::body::wire::compositor::{Compositor, Window};

pub const SURFACE: BuiltIn = BuiltIn { manifest: MANIFEST, provider: |device| Box::new(Launcher(device)) };

const MANIFEST: &str = r#"
surface = "apps"
summary = "The installed apps, and their windows"

[methods.find]
summary = "Search the installed apps by name or purpose"
parameters = [{ name = "query", type = "string" }]
effect = "read"

[methods.launch]
summary = "Start an app"
phrases = ["(open|open up|launch|start) [the] $app"]
parameters = [{ name = "app", type = "app" }]
effect = "reversible"
expect = { at = "/running", contains = "$app", within = 8 }
# Closing the app would also close windows that the person has opened since, so the undo is refused then.
undo = { method = "close", arguments = { app = "$app" }, unless_changed = ["/running/$app"] }

[methods.focus]
summary = "Bring a running app to the front"
phrases = ["(switch to|focus) $app"]
parameters = [{ name = "app", type = "app" }]
effect = "reversible"
expect = { at = "/focused", equals = "$app" }
undo = { method = "focus", arguments = { app = "$before/focused" } }

[methods.close]
summary = "Ask all of an app's windows to close"
parameters = [{ name = "app", type = "app" }]
effect = "disruptive"
expect = { at = "/running", lacks = "$app", within = 3 }
"#;

struct Launcher(Device);

impl Provider for Launcher {
    fn invoke<'a>(&'a self, method: &'a str, arguments: &'a Value) -> BoxFuture<'a, Reply> {
        Box::pin(async move {
            let environment = &self.0.base.settings().environment;
            let id = text(arguments, "app");
            let apps = Apps::read(environment).await;
            match method {
                "find" => Ok(Some(apps.search(text(arguments, "query")))),
                "launch" => {
                    let scope = apps.get(id)?.launch(Parent::Manager, environment).await?;
                    Ok(scope.map(|scope| json!({"scope": scope})))
                }
                _ => {
                    let mut compositor = connect(environment).await?;
                    let desktop = &compositor.desktop;
                    let windows: Vec<_> =
                        desktop.windows.iter().filter(|it| apps.of_window(&it.app) == id).collect();
                    let newest = windows
                        .last()
                        .ok_or_else(|| RefusalCode::RefusedByState.because(format!("{id} has no window")))?;
                    if method == "focus" {
                        desktop.focus(newest);
                    } else {
                        windows.into_iter().for_each(Window::close);
                    }
                    compositor
                        .catch_up()
                        .await
                        .map(|()| None)
                        .map_err(|error| ProviderError::of("wayland", error))
                }
            }
        })
    }

    /// In the state, `running` maps each app to its number of windows.
    fn state(&self) -> BoxFuture<'_, Result<Value, ProviderError>> {
        Box::pin(async {
            let environment = &self.0.base.settings().environment;
            let (apps, compositor) = tokio::join!(Apps::read(environment), connect(environment));
            let windows = compositor?.desktop.windows;
            let mut running = BTreeMap::<_, u32>::new();
            for window in &windows {
                *running.entry(apps.of_window(&window.app)).or_default() += 1;
            }
            let focused =
                windows.iter().find(|window| window.is_focused).map(|window| apps.of_window(&window.app));
            Ok(json!({"running": running, "focused": focused}))
        })
    }
}

async fn connect(environment: &Environment) -> Result<Compositor, ProviderError> {
    match Compositor::connect(environment).await {
        Ok(compositor) if compositor.desktop.reports_windows() => Ok(compositor),
        Ok(_) => Err(ProviderError::unavailable("this compositor does not report its windows")),
        Err(error) => Err(ProviderError::of("wayland", error)),
    }
}
