//! Why a cell does not fit its column.

/// Each variant carries the reason that the user sees.
#[derive(Debug, Clone, PartialEq, strum::Display)]
pub enum CastError {
    /// The cell is not a value of the column's type.
    #[strum(to_string = "{0}")]
    Invalid(String),
    /// The cell is a value of the right kind, which a wider column would take.
    #[strum(to_string = "{0}")]
    TooNarrow(String),
    /// The cell can be read in two ways. The reason names the setting that decides between them.
    #[strum(to_string = "{0}")]
    Ambiguous(&'static str),
}

pub(super) type CastResult<T = ()> = Result<T, CastError>;

pub(super) fn invalid<T>(reason: impl Into<String>) -> CastResult<T> {
    Err(CastError::Invalid(reason.into()))
}
