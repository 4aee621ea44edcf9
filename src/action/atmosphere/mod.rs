//! Atmosphere: the shell's colour theme, which the agent or the owner can change.

mod files;
mod palette;
mod presets;

use std::collections::BTreeMap;
use std::io;
use std::sync::Mutex;

pub use presets::Theme;
use serde_json::json;

use crate::action::authority::ActionSpec;
use crate::action::inverse::{Inverse, overtaken};
use crate::action::operation::{Action, Attempt, Operation};
use crate::base::Base;
use crate::base::config::Scheme;
use crate::base::nervous::Event;
use crate::base::protocol::{Access, ActionOutcome, Caller, CallerRole, Effect, Refusal, RefusalCode};
use crate::base::sync::{Locked, blocking};

/// The method name of an atmosphere change in the policy, the trail and rules.
pub const SET: &str = "atmosphere.set";

pub struct Atmosphere {
    current: Mutex<ThemeState>,
    /// This lock is held for a whole change, so that the files and `current` agree. Its value is whether the
    /// saved state has been loaded.
    changing: tokio::sync::Mutex<bool>,
    base: Base,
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

    fn with_scheme(self, scheme: Scheme) -> Self {
        Self {
            is_light: scheme == Scheme::Light || (scheme == Scheme::Auto && self.desktop_is_light),
            ..self
        }
    }
}

impl Atmosphere {
    /// Blocks on disk I/O.
    pub fn load(base: Base) -> Self {
        let settings = base.settings();
        let saved = files::load(&settings.folder);
        let changing = tokio::sync::Mutex::new(saved.is_ok());
        let state = saved.unwrap_or_default().with_scheme(settings.config.atmosphere.scheme);
        Self { current: Mutex::new(state), changing, base }
    }

    pub fn current(&self) -> ThemeState {
        self.current.locked().clone()
    }

    pub fn presets(&self) -> Vec<String> {
        presets::all(&self.base.settings().config.atmosphere).into_iter().map(|theme| theme.name).collect()
    }

    pub(super) fn theme(&self, name: &str) -> Result<Theme, Refusal> {
        Theme::named(name, &self.base.settings().config.atmosphere)
            .map_err(|fault| RefusalCode::InvalidArgument.because(fault))
    }

    pub(super) fn validate_set(&self, caller: &Caller, name: &str) -> Action<'_> {
        let overrides_hold = *caller == Caller::Owner;
        let change =
            self.theme(name).map(|theme| Change { atmosphere: self, theme, left: None, overrides_hold });
        Action::new(SET, json!({"name": name}), change.map(Change::into_operation))
    }

    /// The arguments are the fields of `Inverse::Atmosphere`.
    pub(super) fn validate_undo(
        &self,
        caller: &Caller,
        before: (String, String),
        left: (String, String),
        was_held: bool,
    ) -> Action<'_> {
        let arguments = json!({"name": before.0});
        let overrides_hold = match caller {
            Caller::Owner => true,
            Caller::Delegated(delegate) => was_held && delegate.role == CallerRole::Rule,
        };
        let change = Theme::of_pair(before)
            .zip(Theme::of_pair(left))
            .map(|(theme, left)| Change { atmosphere: self, theme, left: Some(left), overrides_hold })
            .ok_or_else(|| RefusalCode::InvalidArgument.because("the colour stored in the trail is damaged"));
        Action::new(SET, arguments, change.map(Change::into_operation))
    }

    pub async fn hold(&self, is_held: bool) -> io::Result<()> {
        let (_changing, state) = self.begin_change().await?;
        self.apply(ThemeState { is_held, ..state }).await
    }

    /// Applies the config and, if given, the desktop's colour scheme, and updates the files.
    pub async fn refresh(&self, desktop_is_light: Option<bool>) {
        let refresh = async {
            let (_changing, state) = self.begin_change().await?;
            self.apply(ThemeState {
                desktop_is_light: desktop_is_light.unwrap_or(state.desktop_is_light),
                ..state
            })
            .await
        };
        if let Err(error) = refresh.await {
            tracing::warn!("the atmosphere cannot be saved: {error}");
        }
    }

    /// Takes the lock. Fails while the saved state is unreadable, so that it is not overwritten.
    async fn begin_change(&self) -> io::Result<(tokio::sync::MutexGuard<'_, bool>, ThemeState)> {
        let mut is_loaded = self.changing.lock().await;
        if !*is_loaded {
            let settings = self.base.settings();
            self.apply(blocking(move || files::load(&settings.folder)).await?).await?;
            *is_loaded = true;
        }
        Ok((is_loaded, self.current()))
    }

    /// Saves `state` and makes it the current one. Call it with the `changing` lock held.
    async fn apply(&self, state: ThemeState) -> io::Result<()> {
        let settings = self.base.settings();
        let state = state.with_scheme(settings.config.atmosphere.scheme);
        let state = blocking(move || files::save(&settings.folder, &state).map(|()| state)).await?;
        if std::mem::replace(&mut *self.current.locked(), state.clone()) != state {
            self.base.event_bus.publish(&Event::Atmosphere);
        }
        Ok(())
    }
}

struct Change<'a> {
    atmosphere: &'a Atmosphere,
    overrides_hold: bool,
    theme: Theme,
    /// For an undo, the theme that the original action set. It must still be the current one.
    left: Option<Theme>,
}

impl<'a> Change<'a> {
    fn into_operation(self) -> Operation<'a> {
        let spec =
            ActionSpec::new(Effect::Reversible, format!("Change the atmosphere to {}", self.theme.name));
        Operation::new(
            ActionSpec { suits_background: true, ..spec.needing(Access::Surfaces) },
            self.attempt(),
        )
    }

    async fn attempt(self) -> Attempt {
        let Self { atmosphere, overrides_hold, theme, left } = self;
        let (_changing, before) = match atmosphere.begin_change().await {
            Ok(begun) => begun,
            Err(error) => return ActionOutcome::failed(error.to_string()).into(),
        };
        if before.is_held && !overrides_hold {
            let refusal = RefusalCode::RefusedByState.because("the owner holds the atmosphere still");
            return ActionOutcome::from(refusal).into();
        }
        if left.is_some_and(|left| left != before.theme) {
            let refusal = overtaken(&format!("it is {} now", before.theme.name));
            return ActionOutcome::from(refusal).into();
        }
        let inverse = (theme != before.theme).then(|| Inverse::Atmosphere {
            before: before.theme.pair(),
            left: theme.pair(),
            was_held: before.is_held,
        });
        let outcome = ActionOutcome::done(Some(json!({"name": theme.name})));
        match atmosphere.apply(ThemeState { theme, ..before }).await {
            Ok(()) => Attempt { outcome, inverse },
            Err(error) => ActionOutcome::failed(error.to_string()).into(),
        }
    }
}
