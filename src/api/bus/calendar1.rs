//! The `Calendar1` D-Bus interface: the events of the user's calendars.

use std::sync::Arc;

use zbus::interface;

use super::{Dict, Error};
use crate::action::calendar::NOT_SET_UP;
use crate::action::schedule::parse_period;
use crate::base::protocol::{self, Agenda};
use crate::service::Service;

pub struct Calendar1 {
    pub service: Arc<Service>,
}

#[interface(
    name = "org.souveraine.Calendar1",
    proxy(default_service = "org.souveraine.Service1", default_path = "/org/souveraine", visibility = "pub")
)]
impl Calendar1 {
    /// The events from one day or time to another, as people type them; a last day is included. If to
    /// is empty, it is one day, and if both are, the coming week. events (aa{sv}) has, in order: summary,
    /// start, end, calendar and id (s); all_day and busy (b); and perhaps location, description, organizer
    /// and as_of (s), attendees (x), declined and private (b). problems (as) says what is out of date or
    /// left out, and unread (as) names the calendars of which nothing is known.
    #[zbus(out_args("agenda"))]
    async fn agenda(&self, from: &str, to: &str) -> Result<Dict<Agenda>, Error> {
        if !self.service.calendars.is_set_up() {
            return Err(protocol::Error::NotFound(NOT_SET_UP.into()).into());
        }
        let [from, to] = [from, to].map(|typed| Some(typed).filter(|it| !it.trim().is_empty()));
        let period = parse_period(from, to, &self.service.base.clock.now());
        Ok(Dict(self.service.calendars.agenda(period.map_err(protocol::Error::InvalidArgument)?).await))
    }
}
