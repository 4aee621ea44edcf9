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
use crate::base::protocol::{
    Access, ActionOutcome, Caller, CallerRole, Effect, Refusal, RefusalCode, from_wire_name, wire_name,
};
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
    /// The scheme that was last asked for. Unless it is `Auto`, it overrides the config.
    chosen: Scheme,
}

impl ThemeState {
    /// Returns the palette, as a map from Material role name to `#rrggbb`.
    pub fn colors(&self) -> BTreeMap<String, String> {
        palette::colors(self.theme.seed, self.is_light)
    }

    pub fn scheme(&self) -> &'static str {
        if self.is_light { "light" } else { "dark" }
    }

    fn with_scheme(self, configured: Scheme) -> Self {
        let scheme = if self.chosen == Scheme::Auto { configured } else { self.chosen };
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

    /// Resolves a name to a theme, or else to a scheme.
    pub(super) fn resolve(&self, name: &str) -> Result<Wanted, Refusal> {
        let scheme = from_wire_name(&name.trim().to_lowercase()).ok();
        match Theme::named(name, &self.base.settings().config.atmosphere) {
            Ok(theme) => Ok(Wanted { theme: Some(theme), scheme: None }),
            Err(_) if scheme.is_some() => Ok(Wanted { theme: None, scheme }),
            Err(fault) => Err(RefusalCode::InvalidArgument.because(fault)),
        }
    }

    pub(super) fn validate_set(&self, caller: &Caller, name: &str) -> Action<'_> {
        let overrides_hold = *caller == Caller::Owner;
        let change =
            self.resolve(name).map(|wanted| Change { atmosphere: self, wanted, left: None, overrides_hold });
        Action::new(SET, json!({"name": name}), change.map(Change::into_operation))
    }

    /// The arguments are the fields of `Inverse::Atmosphere`.
    pub(super) fn validate_undo(
        &self,
        caller: &Caller,
        before: (String, String),
        left: (String, String),
        was_held: bool,
        scheme: Option<Scheme>,
    ) -> Action<'_> {
        let arguments = json!({"name": before.0});
        let overrides_hold = match caller {
            Caller::Owner => true,
            Caller::Delegated(delegate) => was_held && delegate.role == CallerRole::Rule,
        };
        let change = Theme::of_pair(before)
            .zip(Theme::of_pair(left))
            .map(|(theme, left)| Change {
                atmosphere: self,
                wanted: Wanted { theme: Some(theme), scheme },
                left: Some(left),
                overrides_hold,
            })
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
            let desktop_is_light = desktop_is_light.unwrap_or(state.desktop_is_light);
            // A change of the desktop's scheme is the user's later word.
            let chosen = if desktop_is_light == state.desktop_is_light { state.chosen } else { Scheme::Auto };
            self.apply(ThemeState { desktop_is_light, chosen, ..state }).await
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

/// What a change sets. The rest stays.
pub(super) struct Wanted {
    theme: Option<Theme>,
    scheme: Option<Scheme>,
}

impl Wanted {
    fn name(&self) -> String {
        self.theme.as_ref().map_or_else(|| wire_name(self.scheme), |theme| theme.name.clone())
    }
}

struct Change<'a> {
    atmosphere: &'a Atmosphere,
    overrides_hold: bool,
    wanted: Wanted,
    /// For an undo, the theme that the original action set. It must still be the current one.
    left: Option<Theme>,
}

impl<'a> Change<'a> {
    fn into_operation(self) -> Operation<'a> {
        let spec =
            ActionSpec::new(Effect::Reversible, format!("Change the atmosphere to {}", self.wanted.name()));
        Operation::new(
            ActionSpec { suits_background: true, ..spec.needing(Access::Surfaces) },
            self.attempt(),
        )
    }

    async fn attempt(self) -> Attempt {
        let Self { atmosphere, overrides_hold, wanted, left } = self;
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
        let outcome = ActionOutcome::done(Some(json!({"name": wanted.name()})));
        let theme = wanted.theme.unwrap_or_else(|| before.theme.clone());
        let chosen = wanted.scheme.unwrap_or(before.chosen);
        let inverse = (theme != before.theme || chosen != before.chosen).then(|| Inverse::Atmosphere {
            before: before.theme.pair(),
            left: theme.pair(),
            was_held: before.is_held,
            scheme: Some(before.chosen).filter(|earlier| *earlier != chosen),
        });
        match atmosphere.apply(ThemeState { theme, chosen, ..before }).await {
            Ok(()) => Attempt { outcome, inverse },
            Err(error) => ActionOutcome::failed(error.to_string()).into(),
        }
    }
}
