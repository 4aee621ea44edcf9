//! The `Calendar1` D-Bus interface: the events of the user's calendars.

use std::sync::Arc;

use zbus::interface;

use super::{Dict, Error};
use crate::action::calendar::NOT_SET_UP;
use crate::action::schedule::{describe_period, parse_period};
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
    /// is empty, it is the day, week, month or year that from names, and if both are, the coming week.
    /// events (aa{sv}) has, in order: summary, start, end, calendar and id (s); all_day and busy (b); and
    /// perhaps location, description, organizer and as_of (s), attendees (x), declined and private (b).
    /// problems (as) says what is out of date or left out, and unread (as) names the calendars of which
    /// nothing is known. period (s) is the period in words.
    #[zbus(out_args("agenda"))]
    async fn agenda(&self, from: &str, to: &str) -> Result<Dict<Agenda>, Error> {
        if !self.service.calendars.is_set_up() {
            let why = format!("{NOT_SET_UP}. The config is {}", self.service.base.settings().file.display());
            return Err(protocol::Error::NotFound(why).into());
        }
        let [from, to] = [from, to].map(|typed| Some(typed).filter(|it| !it.trim().is_empty()));
        let now = self.service.base.clock.now();
        let period = parse_period(from, to, &now).map_err(protocol::Error::InvalidArgument)?;
        Ok(Dict(Agenda {
            period: describe_period(&period, &now),
            ..self.service.calendars.agenda(period).await
        }))
    }
}
