//! Sorts SQLite's errors by what they call for.

use crate::db::DbFault;
use crate::error::Error;
use rusqlite::ErrorCode;

pub fn explain(error: rusqlite::Error) -> Error {
    let message = match &error {
        // Its display repeats the whole statement.
        rusqlite::Error::SqlInputError { msg, .. } => msg.clone(),
        error => error.to_string(),
    };
    match error.sqlite_error_code() {
        Some(ErrorCode::ConstraintViolation) if message.starts_with("UNIQUE") => DbFault::Duplicate.error(message),
        Some(ErrorCode::ConstraintViolation | ErrorCode::TypeMismatch) => DbFault::Refused.error(message),
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked | ErrorCode::SchemaChanged) => {
            DbFault::Passing.error(message)
        }
        Some(ErrorCode::OperationInterrupted) => Error::stopped(),
        Some(ErrorCode::DiskFull) => DbFault::Full.error(message),
        Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen | ErrorCode::PermissionDenied) => {
            DbFault::Other.error(message).remedy("Check that its folder exists, and that this user may write to both.")
        }
        _ => DbFault::Other.error(message),
    }
}
