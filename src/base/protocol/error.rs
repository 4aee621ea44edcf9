pub type Result<T> = std::result::Result<T, Error>;

/// Why a request failed, by what the caller can do about it. The text is for a person or a model.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Name something that exists.
    #[error("{0}")]
    NotFound(String),
    /// Correct the request.
    #[error("{0}")]
    InvalidArgument(String),
    /// A rule forbids it; asking again will not help.
    #[error("{0}")]
    NotPermitted(String),
    /// It clashes with the present state; look again first.
    #[error("{0}")]
    Conflict(String),
    /// Something outside the request broke, such as the disk.
    #[error("{0}")]
    Failed(String),
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}
