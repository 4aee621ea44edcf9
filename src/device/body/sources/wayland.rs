//! Reads idleness, the focused app and the lock from the Wayland compositor.

use jiff::SignedDuration;

use super::{FollowResult, Source};
use crate::base::config;
use crate::device::body::link::Link;
use crate::device::body::wire::compositor::{self, Compositor, Desktop};
use crate::device::plexus::{COMPOSITOR, Evidence, key};

pub const SOURCE: Source = Source {
    name: "wayland",
    fix: "Log in to a Wayland session. The service finds the compositor by itself.",
    socket: Some(compositor::SOCKET),
    follow: |link| Box::pin(follow(link)),
};

/// The half-life of "not idle" when the cause could be an idle inhibitor instead of input.
const ACTIVITY_HALF_LIFE: SignedDuration = SignedDuration::from_mins(30);

async fn follow(link: &mut Link) -> FollowResult {
    loop {
        let config = link.settings().config.body.clone();
        tokio::select! {
            () = link.until(|now| now.body != config) => {}
            Err(error) = listen(link, &config) => return Err(error),
        }
    }
}

async fn listen(link: &mut Link, config: &config::Body) -> FollowResult {
    let mut compositor = Compositor::connect(&link.settings().environment).await?;
    compositor.track_idleness(config.idle_after.0);
    let mut reported = Vec::new();
    let mut since = link.body.now();
    let mut must_report = true;
    loop {
        let current = evidence(&compositor.desktop, config.window_titles);
        // Report only real changes, since a window title may change many times a second.
        if current != reported {
            reported = current;
            since = link.body.now();
            must_report = true;
        }
        if must_report {
            link.report(
                detail(&compositor.desktop),
                reported.iter().map(|it| it.clone().taken(since)).collect(),
            );
        }
        must_report = tokio::select! {
            result = compositor.listen() => result.map(|()| false)?,
            () = link.refresh_requested() => compositor.catch_up().await.map(|()| true)?,
        };
    }
}

fn evidence(desktop: &Desktop, with_title: bool) -> Vec<Evidence> {
    let idle = desktop.is_idle.map(|is_idle| {
        if is_idle || desktop.counts_input_alone() {
            Evidence::new(key::IDLE, is_idle, 0.95)
        } else {
            Evidence::new(key::IDLE, false, 0.8).fading(ACTIVITY_HALF_LIFE)
        }
    });
    let focused = desktop.windows.iter().find(|window| window.is_focused);
    let is_fullscreen = focused.is_some_and(|window| window.is_fullscreen);
    let evidence = [
        idle.map(|idle| idle.repeating(COMPOSITOR)),
        desktop.counts_input_alone().then(|| Evidence::new(key::KEPT_AWAKE, desktop.is_kept_awake(), 0.95)),
        desktop.is_locked.map(|is_locked| Evidence::new(key::LOCKED, is_locked, 0.95)),
        focused.filter(|it| !it.app.is_empty()).map(|it| Evidence::new(key::FOCUS, it.app.as_str(), 0.95)),
        focused.filter(|_| with_title).map(|it| Evidence::new(key::FOCUS_TITLE, it.title.as_str(), 0.95)),
        desktop.reports_windows().then(|| Evidence::new(key::FULLSCREEN, is_fullscreen, 0.95)),
    ];
    evidence.into_iter().flatten().collect()
}

fn detail(desktop: &Desktop) -> &'static str {
    match (desktop.reports_idleness(), desktop.reports_windows()) {
        (true, true) => "connected",
        (true, false) => "connected; this compositor does not report its windows",
        (false, true) => "connected; this compositor does not report idleness",
        (false, false) => "connected; this compositor reports neither idleness nor its windows",
    }
}
