//! The errors of the D-Bus API, whose names are stable.

use super::without_nul;
use crate::base::protocol::{self, HOW_TO_START};

#[derive(Debug, zbus::DBusError)]
#[zbus(prefix = "org.souveraine.Error")]
pub enum Error {
    #[zbus(error)]
    Bus(zbus::Error),
    NotFound(String),
    InvalidArgument(String),
    NotPermitted(String),
    Conflict(String),
    Failed(String),
}

impl Error {
    /// Returns the message for the user, without the D-Bus error name.
    pub fn message(&self) -> String {
        match self {
            Self::Bus(zbus::Error::FDO(error)) if matches!(**error, zbus::fdo::Error::ServiceUnknown(_)) => {
                format!("the service has stopped. {HOW_TO_START}")
            }
            Self::Bus(zbus::Error::FDO(error)) if matches!(**error, zbus::fdo::Error::UnknownObject(_)) => {
                "that agent has been deleted".into()
            }
            Self::Bus(error) => format!("the service did not answer: {error}"),
            Self::NotFound(text)
            | Self::InvalidArgument(text)
            | Self::NotPermitted(text)
            | Self::Conflict(text)
            | Self::Failed(text) => text.clone(),
        }
    }
}

impl From<protocol::Error> for Error {
    fn from(error: protocol::Error) -> Self {
        match error {
            protocol::Error::NotFound(text) => Self::NotFound(without_nul(text)),
            protocol::Error::InvalidArgument(text) => Self::InvalidArgument(without_nul(text)),
            protocol::Error::NotPermitted(text) => Self::NotPermitted(without_nul(text)),
            protocol::Error::Conflict(text) => Self::Conflict(without_nul(text)),
            protocol::Error::Failed(text) | protocol::Error::Repository(text) => {
                Self::Failed(without_nul(text))
            }
        }
    }
}
