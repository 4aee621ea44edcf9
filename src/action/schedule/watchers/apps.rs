//! Watches the compositor for an app's first window to open, or its last to close.

use super::{Fact, Failure, Watcher};
use crate::action::schedule::times::is_app;
use crate::device::body::wire::SourceError;
use crate::device::body::wire::compositor::Compositor;

pub async fn watch(watcher: &Watcher, name: &str, opens: bool) -> Failure {
    let describe =
        |why: &str| format!("windows cannot be seen, since {why}; try \"when I switch to {name}\"");
    let failed = |error: SourceError| describe(&error.detail);
    let mut compositor =
        Compositor::connect(&watcher.sources.base.settings().environment).await.map_err(failed)?;
    if !compositor.desktop.reports_windows() {
        return Err(describe("this compositor does not report them"));
    }
    let mut was_open = None;
    loop {
        let is_open = compositor.desktop.windows.iter().any(|window| is_app(&window.app, name));
        if was_open.replace(is_open) != Some(is_open) {
            let text = format!("{name} is {}", if opens { "open" } else { "closed" });
            watcher.report((is_open == opens).then(|| Fact::new("holds", None, text)));
        }
        compositor.listen().await.map_err(failed)?;
    }
}
