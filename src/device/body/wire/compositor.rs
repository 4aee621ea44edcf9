//! A Wayland client that tracks idleness, the open windows and the lock. It never sees keystrokes.

use std::io;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::io::Interest;
use wayland_client::backend::WaylandError;
use wayland_client::protocol::wl_callback::{self, WlCallback};
use wayland_client::protocol::wl_registry::{self, WlRegistry};
use wayland_client::protocol::wl_seat::WlSeat;
use wayland_client::{
    Connection, Dispatch, EventQueue, Proxy, QueueHandle, delegate_noop, event_created_child,
};
use wayland_protocols::ext::idle_notify::v1::client::ext_idle_notification_v1::{
    self as idle, ExtIdleNotificationV1,
};
use wayland_protocols::ext::idle_notify::v1::client::ext_idle_notifier_v1::ExtIdleNotifierV1;
use wayland_protocols_hyprland::lock_notify::v1::client::hyprland_lock_notification_v1::{
    self as lock, HyprlandLockNotificationV1,
};
use wayland_protocols_hyprland::lock_notify::v1::client::hyprland_lock_notifier_v1::HyprlandLockNotifierV1;
use wayland_protocols_wlr::foreign_toplevel::v1::client::zwlr_foreign_toplevel_handle_v1::{
    self as toplevel, ZwlrForeignToplevelHandleV1,
};
use wayland_protocols_wlr::foreign_toplevel::v1::client::zwlr_foreign_toplevel_manager_v1::{
    self as manager, ZwlrForeignToplevelManagerV1,
};

use super::{SourceError, in_time};
use crate::base::config::Environment;
use crate::base::text;

/// The prefix of the names of Wayland sockets in the runtime folder.
pub const SOCKET: &str = "wayland-";

pub struct Compositor {
    pub desktop: Desktop,
    connection: Connection,
    queue: EventQueue<Desktop>,
    /// A duplicate of the connection's socket, for tokio to wait on.
    readiness: tokio::net::UnixStream,
}

#[derive(Default)]
pub struct Desktop {
    pub windows: Vec<Window>,
    /// This is `None` until input has been seen or the idle timeout has expired.
    pub is_idle: Option<bool>,
    /// Whether idleness has come even by the rule that lets a window hold it off.
    is_idle_despite_windows: bool,
    /// Only Hyprland reports it.
    pub is_locked: Option<bool>,
    /// The names of the compositor's global interfaces.
    pub protocols: Vec<String>,
    seat: Option<WlSeat>,
    notifier: Option<ExtIdleNotifierV1>,
    manager: Option<ZwlrForeignToplevelManagerV1>,
    is_synced: bool,
}

pub struct Window {
    pub app: String,
    pub title: String,
    pub is_focused: bool,
    pub is_fullscreen: bool,
    handle: ZwlrForeignToplevelHandleV1,
}

#[derive(PartialEq)]
enum Timer {
    Idle,
    /// A window can hold this timer off, where it cannot hold off `Idle`.
    Inhibitable,
    /// This timer expires at once, so that the compositor reports the first input.
    FirstInput,
}

/// Returns the sockets to try. If the service started before the compositor, `WAYLAND_DISPLAY` is unset or
/// stale.
fn sockets(environment: &Environment) -> Vec<PathBuf> {
    let dir = Path::new(environment.get("XDG_RUNTIME_DIR").unwrap_or("/nonexistent"));
    let is_numbered =
        |name: &str| name.strip_prefix(SOCKET).is_some_and(|number| number.parse::<u32>().is_ok());
    let files = std::fs::read_dir(dir).into_iter().flatten().flatten();
    let mut found: Vec<_> = files
        .filter(|file| file.file_name().to_str().is_some_and(is_numbered))
        .map(|file| file.path())
        .collect();
    found.sort();
    environment.get("WAYLAND_DISPLAY").map(|name| dir.join(name)).into_iter().chain(found).collect()
}

/// Returns the socket path of the running compositor, and a connection to it.
pub async fn find(environment: &Environment) -> Result<(PathBuf, UnixStream), SourceError> {
    for path in sockets(environment) {
        if let Ok(stream) = tokio::net::UnixStream::connect(&path).await {
            return Ok((path, stream.into_std()?));
        }
    }
    Err(SourceError::absent("no compositor runs"))
}

impl Compositor {
    /// Connects, and loads the list of open windows.
    pub async fn connect(environment: &Environment) -> Result<Self, SourceError> {
        let (_, stream) = find(environment).await?;
        let readiness = tokio::net::UnixStream::from_std(stream.try_clone()?)?;
        let connection = Connection::from_socket(stream).map_err(|_| connection_closed())?;
        let queue = connection.new_event_queue();
        connection.display().get_registry(&queue.handle(), ());
        let mut compositor = Self { desktop: Desktop::default(), connection, queue, readiness };
        // The first round trip brings the globals, and the second brings their initial events.
        compositor.catch_up().await?;
        compositor.catch_up().await?;
        Ok(compositor)
    }

    /// Does a round trip: sends the pending requests, and waits until the compositor has handled them.
    pub async fn catch_up(&mut self) -> Result<(), SourceError> {
        self.desktop.is_synced = false;
        self.connection.display().sync(&self.queue.handle(), ());
        in_time(async {
            while !self.desktop.is_synced {
                self.listen().await?;
            }
            Ok(())
        })
        .await
    }

    /// Waits for events, and applies them to `desktop`. It is cancel-safe.
    pub async fn listen(&mut self) -> Result<(), SourceError> {
        while self.queue.dispatch_pending(&mut self.desktop).map_err(|_| connection_closed())? == 0 {
            self.connection.flush().map_err(|_| connection_closed())?;
            let read =
                || match self.connection.prepare_read().map(wayland_client::backend::ReadEventsGuard::read) {
                    Some(Err(WaylandError::Io(error))) => Err(error),
                    Some(Err(error)) => Err(io::Error::other(error)),
                    Some(Ok(_)) | None => Ok(()),
                };
            self.readiness.async_io(Interest::READABLE, read).await.map_err(|_| connection_closed())?;
        }
        Ok(())
    }

    /// Starts keeping `desktop.is_idle` up to date, if the compositor supports idle notifications.
    pub fn track_idleness(&self, idle_after: Duration) {
        let (Some(notifier), Some(seat)) = (&self.desktop.notifier, &self.desktop.seat) else { return };
        let milliseconds =
            u32::try_from(idle_after.as_millis()).unwrap_or(u32::MAX).min(i32::MAX.cast_unsigned());
        for (timeout, timer) in [(milliseconds, Timer::Idle), (1, Timer::FirstInput)] {
            if self.desktop.counts_input_alone() {
                notifier.get_input_idle_notification(timeout, seat, &self.queue.handle(), timer);
            } else {
                notifier.get_idle_notification(timeout, seat, &self.queue.handle(), timer);
            }
        }
        notifier.get_idle_notification(milliseconds, seat, &self.queue.handle(), Timer::Inhibitable);
    }
}

impl Desktop {
    pub fn reports_idleness(&self) -> bool {
        self.notifier.is_some()
    }

    pub fn reports_windows(&self) -> bool {
        self.manager.is_some()
    }

    pub fn focus(&self, window: &Window) {
        if let Some(seat) = &self.seat {
            window.handle.activate(seat);
        }
    }

    /// Whether input has stopped, but a window holds idleness off, as for a film or a long text.
    pub fn is_kept_awake(&self) -> bool {
        self.is_idle == Some(true) && !self.is_idle_despite_windows
    }

    /// Whether idleness depends on input alone. Before version 2 of the protocol, any window can inhibit it.
    pub fn counts_input_alone(&self) -> bool {
        self.notifier.as_ref().is_some_and(|notifier| notifier.version() >= 2)
    }
}

impl Window {
    /// Asks the window to close. The app may ask the user first, or decline.
    pub fn close(&self) {
        self.handle.close();
    }
}

fn connection_closed() -> SourceError {
    SourceError::absent("the compositor closed the connection")
}

impl Dispatch<WlRegistry, ()> for Desktop {
    fn event(
        desktop: &mut Self,
        registry: &WlRegistry,
        event: wl_registry::Event,
        (): &(),
        _: &Connection,
        queue: &QueueHandle<Self>,
    ) {
        let wl_registry::Event::Global { name, interface, version } = event else { return };
        match interface.as_str() {
            "wl_seat" if desktop.seat.is_none() => desktop.seat = Some(registry.bind(name, 1, queue, ())),
            "ext_idle_notifier_v1" => desktop.notifier = Some(registry.bind(name, version.min(2), queue, ())),
            "zwlr_foreign_toplevel_manager_v1" => {
                desktop.manager = Some(registry.bind(name, version.min(2), queue, ()));
            }
            "hyprland_lock_notifier_v1" => {
                // A lock that is already there is reported at once.
                registry
                    .bind::<HyprlandLockNotifierV1, _, _>(name, 1, queue, ())
                    .get_lock_notification(queue, ());
                desktop.is_locked = Some(false);
            }
            _ => {}
        }
        desktop.protocols.push(interface);
    }
}

impl Dispatch<HyprlandLockNotificationV1, ()> for Desktop {
    fn event(
        desktop: &mut Self,
        _: &HyprlandLockNotificationV1,
        event: lock::Event,
        (): &(),
        _: &Connection,
        _: &QueueHandle<Self>,
    ) {
        desktop.is_locked = Some(matches!(event, lock::Event::Locked));
    }
}

impl Dispatch<WlCallback, ()> for Desktop {
    fn event(
        desktop: &mut Self,
        _: &WlCallback,
        _: wl_callback::Event,
        (): &(),
        _: &Connection,
        _: &QueueHandle<Self>,
    ) {
        desktop.is_synced = true;
    }
}

impl Dispatch<ExtIdleNotificationV1, Timer> for Desktop {
    fn event(
        desktop: &mut Self,
        notification: &ExtIdleNotificationV1,
        event: idle::Event,
        timer: &Timer,
        _: &Connection,
        _: &QueueHandle<Self>,
    ) {
        match event {
            _ if *timer == Timer::Inhibitable => {
                desktop.is_idle_despite_windows = matches!(event, idle::Event::Idled);
            }
            idle::Event::Idled if *timer == Timer::Idle => desktop.is_idle = Some(true),
            idle::Event::Resumed => {
                desktop.is_idle = Some(false);
                if *timer == Timer::FirstInput {
                    notification.destroy();
                }
            }
            _ => {}
        }
    }
}

impl Dispatch<ZwlrForeignToplevelManagerV1, ()> for Desktop {
    fn event(
        desktop: &mut Self,
        _: &ZwlrForeignToplevelManagerV1,
        event: manager::Event,
        (): &(),
        _: &Connection,
        _: &QueueHandle<Self>,
    ) {
        if let manager::Event::Toplevel { toplevel: handle } = event {
            let app = String::new();
            let title = String::new();
            desktop.windows.push(Window { app, title, is_focused: false, is_fullscreen: false, handle });
        }
    }

    event_created_child!(Self, ZwlrForeignToplevelManagerV1, [manager::EVT_TOPLEVEL_OPCODE => (ZwlrForeignToplevelHandleV1, ())]);
}

impl Dispatch<ZwlrForeignToplevelHandleV1, ()> for Desktop {
    fn event(
        desktop: &mut Self,
        handle: &ZwlrForeignToplevelHandleV1,
        event: toplevel::Event,
        (): &(),
        _: &Connection,
        _: &QueueHandle<Self>,
    ) {
        let Some(window) = desktop.windows.iter_mut().find(|window| window.handle == *handle) else { return };
        match event {
            toplevel::Event::AppId { app_id } => window.app = text::headline(&app_id, 120),
            toplevel::Event::Title { title } => window.title = text::headline(&title, 120),
            toplevel::Event::State { state } => {
                let has =
                    |wanted: toplevel::State| state.as_chunks().0.contains(&u32::from(wanted).to_ne_bytes());
                window.is_focused = has(toplevel::State::Activated);
                window.is_fullscreen = has(toplevel::State::Fullscreen);
            }
            toplevel::Event::Closed => {
                desktop.windows.retain(|window| window.handle != *handle);
                handle.destroy();
            }
            _ => {}
        }
    }
}

delegate_noop!(Desktop: ignore WlSeat);
delegate_noop!(Desktop: ignore ExtIdleNotifierV1);
delegate_noop!(Desktop: ignore HyprlandLockNotifierV1);
