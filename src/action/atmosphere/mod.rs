//! Atmosphere: the shell's colour theme, which the agent or the owner can change.

mod files;
mod palette;
mod presets;

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex};

pub use presets::Theme;
use serde_json::json;

use crate::action::authority::{Action, ActionSpec, Attempt, Gate, Inverse, Request, moved_on};
use crate::base::config::Scheme;
use crate::base::nervous::{Event, EventBus};
use crate::base::protocol::{Access, ActionOutcome, Caller, CallerRole, Effect, RefusalCode};
use crate::base::sync::{Locked, blocking};

/// The method name of an atmosphere change in the policy, the trail and rules.
pub const SET: &str = "atmosphere.set";

pub struct Atmosphere {
    current: Mutex<ThemeState>,
    /// This lock is held for a whole change, so that the files and `current` agree. Its value is whether the
    /// saved state has been loaded.
    changing: tokio::sync::Mutex<bool>,
    gate: Arc<Gate>,
    event_bus: EventBus,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct ThemeState {
    pub theme: Theme,
    pub is_light: bool,
    /// Whether the owner has put the atmosphere on hold, so that nobody else may change it.
    pub is_held: bool,
    desktop_is_light: bool,
}

impl ThemeState {
    /// Returns the palette, as a map from Material role name to `#rrggbb`.
    pub fn colors(&self) -> BTreeMap<String, String> {
        palette::colors(self.theme.seed, self.is_light)
    }

    pub fn scheme(&self) -> &'static str {
        if self.is_light { "light" } else { "dark" }
    }

    fn under(self, scheme: Scheme) -> Self {
        Self {
            is_light: scheme == Scheme::Light || (scheme == Scheme::Auto && self.desktop_is_light),
            ..self
        }
    }
}

impl Atmosphere {
    /// Blocks on disk I/O.
    pub fn load(gate: Arc<Gate>, event_bus: EventBus) -> Self {
        let settings = gate.settings();
        let saved = files::load(&settings.folder);
        let changing = tokio::sync::Mutex::new(saved.is_ok());
        let look = saved.unwrap_or_default().under(settings.config.atmosphere.scheme);
        Self { current: Mutex::new(look), changing, gate, event_bus }
    }

    pub fn current(&self) -> ThemeState {
        self.current.locked().clone()
    }

    pub fn presets(&self) -> Vec<String> {
        presets::all(&self.gate.settings().config.atmosphere).into_iter().map(|theme| theme.name).collect()
    }

    pub async fn set(&self, caller: &Caller, name: &str) -> ActionOutcome {
        let theme = Theme::named(name, &self.gate.settings().config.atmosphere);
        let set = theme.map(|theme| Set {
            atmosphere: self,
            theme,
            left: None,
            passes_hold: *caller == Caller::Owner,
        });
        let set = set.map_err(|fault| RefusalCode::InvalidArgument.because(fault));
        self.gate.pass(Request::new(caller, SET, &json!({"name": name})), set).await
    }

    pub async fn undo(
        &self,
        caller: &Caller,
        action: &str,
        before: (String, String),
        left: (String, String),
        was_held: bool,
    ) -> ActionOutcome {
        let arguments = json!({"name": before.0});
        let set = Theme::of_pair(before).zip(Theme::of_pair(left));
        let passes_hold = match caller {
            Caller::Owner => true,
            Caller::Delegated(delegate) => was_held && delegate.role == CallerRole::Rule,
        };
        let set = set.map(|(theme, left)| Set { atmosphere: self, theme, left: Some(left), passes_hold });
        let set = set.ok_or_else(|| RefusalCode::InvalidArgument.because("the trail's colour is damaged"));
        self.gate.pass(Request::new(caller, SET, &arguments).undoing(action), set).await
    }

    pub async fn hold(&self, is_held: bool) -> io::Result<()> {
        let (_changing, look) = self.begin_change().await?;
        self.show(ThemeState { is_held, ..look }).await
    }

    /// Applies the config and, if given, the desktop's colour scheme, and updates the files.
    pub async fn refresh(&self, desktop_is_light: Option<bool>) {
        let refresh = async {
            let (_changing, look) = self.begin_change().await?;
            self.show(ThemeState {
                desktop_is_light: desktop_is_light.unwrap_or(look.desktop_is_light),
                ..look
            })
            .await
        };
        if let Err(error) = refresh.await {
            tracing::warn!("the atmosphere cannot be saved: {error}");
        }
    }

    /// Takes the lock. Fails while the saved state is unreadable, so that it is not overwritten.
    async fn begin_change(&self) -> io::Result<(tokio::sync::MutexGuard<'_, bool>, ThemeState)> {
        let mut is_read = self.changing.lock().await;
        if !*is_read {
            let settings = self.gate.settings();
            self.show(blocking(move || files::load(&settings.folder)).await?).await?;
            *is_read = true;
        }
        Ok((is_read, self.current()))
    }

    async fn show(&self, look: ThemeState) -> io::Result<()> {
        let settings = self.gate.settings();
        let look = look.under(settings.config.atmosphere.scheme);
        let look = blocking(move || files::save(&settings.folder, &look).map(|()| look)).await?;
        if std::mem::replace(&mut *self.current.locked(), look.clone()) != look {
            self.event_bus.publish(&Event::Atmosphere);
        }
        Ok(())
    }
}

struct Set<'a> {
    atmosphere: &'a Atmosphere,
    passes_hold: bool,
    theme: Theme,
    /// For an undo, the theme that the original action set. It must still be the current one.
    left: Option<Theme>,
}

impl Action for Set<'_> {
    fn spec(&self) -> ActionSpec {
        let spec =
            ActionSpec::new(Effect::Reversible, format!("Change the atmosphere to {}", self.theme.name));
        ActionSpec { suits_background: true, ..spec.needing(Access::Surfaces) }
    }

    async fn attempt(self) -> Attempt {
        let Self { atmosphere, passes_hold, theme, left } = self;
        let (_changing, before) = match atmosphere.begin_change().await {
            Ok(begun) => begun,
            Err(error) => return ActionOutcome::failed(error.to_string()).into(),
        };
        let refusal = if before.is_held && !passes_hold {
            Some(RefusalCode::RefusedByState.because("the owner holds the atmosphere still"))
        } else {
            left.filter(|left| *left != before.theme)
                .map(|_| moved_on(&format!("it is {} now", before.theme.name)))
        };
        if let Some(refusal) = refusal {
            return ActionOutcome::from(refusal).into();
        }
        let inverse = (theme != before.theme).then(|| Inverse::Atmosphere {
            before: before.theme.pair(),
            left: theme.pair(),
            was_held: before.is_held,
        });
        let outcome = ActionOutcome::done(Some(json!({"name": theme.name})));
        match atmosphere.show(ThemeState { theme, ..before }).await {
            Ok(()) => Attempt { outcome, inverse },
            Err(error) => ActionOutcome::failed(error.to_string()).into(),
        }
    }
}
