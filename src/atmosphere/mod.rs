//! Atmosphere: the colours of the shell, which the agent plays like an instrument.

mod palette;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

pub use palette::{PRESETS, Palette};
use serde_json::{Value, json};

use crate::authority::{Action, Gate, Request, Terms};
use crate::disk;
use crate::nervous::{Event, Nerves};
use crate::protocol::{ActionOutcome, Caller, Effect, RefusalCode};
use crate::sync::{Locked, blocking};

pub struct Atmosphere {
    current: Mutex<Palette>,
    /// Held while saving, so that the file and `current` agree.
    file: tokio::sync::Mutex<PathBuf>,
    gate: Arc<Gate>,
    nerves: Nerves,
}

impl Atmosphere {
    pub fn load(file: PathBuf, gate: Arc<Gate>, nerves: Nerves) -> Self {
        let saved = disk::read_text(&file).ok().flatten().and_then(|text| {
            let saved: Value = serde_json::from_str(&text).ok()?;
            Palette::named(saved["name"].as_str()?).ok()
        });
        Self { current: Mutex::new(saved.unwrap_or_default()), file: file.into(), gate, nerves }
    }

    pub fn current(&self) -> Palette {
        self.current.locked().clone()
    }

    pub async fn set(&self, caller: &Caller, name: &str) -> ActionOutcome {
        let palette = Palette::named(name).map_err(|fault| RefusalCode::InvalidArgument.because(fault));
        let request = Request { caller, method: "atmosphere.set", arguments: &json!({"name": name}) };
        self.gate.pass(request, palette.map(|palette| Set { atmosphere: self, palette })).await
    }
}

struct Set<'a> {
    atmosphere: &'a Atmosphere,
    palette: Palette,
}

impl Action for Set<'_> {
    fn terms(&self) -> Terms {
        Terms::new(Effect::Reversible, format!("Change the atmosphere to {}", self.palette.name))
    }

    async fn attempt(self) -> ActionOutcome {
        let Self { atmosphere, palette } = self;
        let file = atmosphere.file.lock().await;
        let (path, saved) = (file.clone(), json!({"name": palette.name, "colors": palette.colors()}));
        if let Err(error) = blocking(move || disk::replace(&path, format!("{saved:#}\n"))).await {
            return ActionOutcome::failed(error.to_string());
        }
        let result = json!({"name": palette.name});
        *atmosphere.current.locked() = palette;
        atmosphere.nerves.publish(&Event::Atmosphere);
        ActionOutcome::done(Some(result))
    }
}
