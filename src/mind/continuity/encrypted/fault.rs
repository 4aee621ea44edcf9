//! Why a round of an encrypted sync has stopped, by what the sync does next.

use crate::base::protocol::Error;

pub type Attempt<T> = Result<T, Fault>;

#[derive(Debug)]
pub enum Fault {
    /// The log is not encrypted to this device.
    NotForUs,
    /// The log is damaged or forged, or lacks what this device has seen. The owner may replace it.
    Invalid(String),
    /// The log was begun by this key, which nothing vouches for.
    UnknownSigner(String),
    /// This device has lost what new batches build on, so it must read the whole log.
    Gap,
    /// More would be transferred than a metered link is given.
    TooLarge,
    /// The round has changed what it began from, and must be run again.
    Again,
    Other(Error),
}

impl Fault {
    pub fn invalid(why: impl std::fmt::Display) -> Self {
        Self::Invalid(why.to_string())
    }
}

impl<E: Into<Error>> From<E> for Fault {
    fn from(error: E) -> Self {
        Self::Other(error.into())
    }
}
