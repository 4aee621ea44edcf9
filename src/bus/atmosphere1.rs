use std::collections::HashMap;
use std::sync::Arc;

use zbus::interface;

use super::surfaces1::Outcome;
use super::{Dict, NoOptions};
use crate::atmosphere::PRESETS;
use crate::protocol::Caller;
use crate::service::Service;

pub struct Atmosphere1(pub Arc<Service>);

#[interface(
    name = "org.souveraine.Atmosphere1",
    proxy(default_service = "org.souveraine.Service1", default_path = "/org/souveraine", visibility = "pub")
)]
impl Atmosphere1 {
    /// Changes to a preset, or to a palette made from "#RRGGBB". There are no options yet.
    /// The outcome is as for Surfaces1.Call.
    #[zbus(out_args("outcome"))]
    async fn set(&self, name: &str, options: Dict<NoOptions>) -> Dict<Outcome> {
        let Dict(NoOptions {}) = options;
        Dict(self.0.reach().atmosphere.set(&Caller::Owner, name).await.into())
    }

    /// The preset's name, or the colour that the palette was made from.
    #[zbus(property)]
    fn name(&self) -> String {
        self.0.reach().atmosphere.current().name
    }

    /// "#rrggbb" by Material role: primary, on_primary, surface, on_surface and so on.
    #[zbus(property)]
    fn colors(&self) -> HashMap<String, String> {
        self.0.reach().atmosphere.current().colors().into_iter().collect()
    }

    /// The names of the presets.
    #[zbus(property(emits_changed_signal = "const"))]
    #[expect(clippy::unused_self)]
    fn presets(&self) -> Vec<String> {
        PRESETS.iter().map(|(name, _)| (*name).to_owned()).collect()
    }
}
