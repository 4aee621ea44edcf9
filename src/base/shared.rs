//! The handles that every part of the service may hold. None of them can change anything outside the service.

use std::sync::Arc;

use tokio::sync::watch;

use crate::base::clock::Clock;
use crate::base::config::Settings;
use crate::base::folder::Folder;
use crate::base::mask::Mask;
use crate::base::nervous::EventBus;

#[derive(Clone)]
pub struct Base {
    /// The data folder as it was at startup. A reload does not move it.
    pub folder: Folder,
    pub clock: Clock,
    pub mask: Mask,
    pub event_bus: EventBus,
    settings: watch::Receiver<Arc<Settings>>,
}

impl Base {
    pub fn new(settings: watch::Receiver<Arc<Settings>>, clock: Clock) -> Self {
        let first = settings.borrow().clone();
        Self {
            folder: first.folder.clone(),
            clock,
            mask: first.environment.mask().clone(),
            event_bus: EventBus::default(),
            settings,
        }
    }

    /// Returns the settings that are in effect now.
    pub fn settings(&self) -> Arc<Settings> {
        self.settings.borrow().clone()
    }
}
