//! The error type of requests to the service.

pub type Result<T> = std::result::Result<T, Error>;

/// Why a request failed, classified by what the caller can do about it. A user or a model reads the text.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The request names something that does not exist.
    #[error("{0}")]
    NotFound(String),
    /// The request is invalid, and must be corrected.
    #[error("{0}")]
    InvalidArgument(String),
    /// A rule forbids it; asking again will not help.
    #[error("{0}")]
    NotPermitted(String),
    /// The request conflicts with the current state; check that state before retrying.
    #[error("{0}")]
    Conflict(String),
    /// Something outside the request broke, such as the disk.
    #[error("{0}")]
    Failed(String),
    /// One of memory's repositories cannot be read, and may be damaged. `MemFs::with` repairs it, and makes a
    /// `Failed` of this.
    #[error("{0}")]
    Repository(String),
}

impl Error {
    #[must_use]
    pub fn into_failed(self) -> Self {
        if let Self::Repository(text) = self { Self::Failed(text) } else { self }
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}
