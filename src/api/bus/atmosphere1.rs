//! The `Atmosphere1` D-Bus interface: reads and sets the shell's colour theme.

use std::collections::HashMap;
use std::sync::Arc;

use zbus::interface;

use super::surfaces1::Outcome;
use super::{CallOptions, Dict, Error, without_nul};
use crate::action::Call;
use crate::service::Service;

pub struct Atmosphere1 {
    pub service: Arc<Service>,
}

#[interface(
    name = "org.souveraine.Atmosphere1",
    proxy(default_service = "org.souveraine.Service1", default_path = "/org/souveraine", visibility = "pub")
)]
impl Atmosphere1 {
    /// Changes to a preset, or to a palette made from "#RRGGBB". The options and the outcome are
    /// those of Surfaces1.Call.
    #[zbus(out_args("outcome"))]
    async fn set(&self, name: &str, options: Dict<CallOptions>) -> Dict<Outcome> {
        options.0.execute(&Call::atmosphere(name), &self.service).await
    }

    /// While it is held, only the owner can change it.
    async fn hold(&self, held: bool) -> Result<(), Error> {
        self.service.atmosphere.hold(held).await.map_err(|error| Error::Failed(error.to_string()))
    }

    /// The preset's name, or the colour that the palette was made from.
    #[zbus(property)]
    fn name(&self) -> String {
        without_nul(self.service.atmosphere.current().theme.name)
    }

    /// "#rrggbb" by Material role: primary, on_primary, surface, on_surface and so on.
    #[zbus(property)]
    fn colors(&self) -> HashMap<String, String> {
        self.service.atmosphere.current().colors().into_iter().collect()
    }

    /// "light" or "dark".
    #[zbus(property)]
    fn scheme(&self) -> String {
        self.service.atmosphere.current().scheme().into()
    }

    /// Whether the owner holds it still.
    #[zbus(property)]
    fn held(&self) -> bool {
        self.service.atmosphere.current().is_held
    }

    /// The names of the presets, the owner's own last.
    #[zbus(property)]
    fn presets(&self) -> Vec<String> {
        self.service.atmosphere.presets().iter().map(without_nul).collect()
    }
}
