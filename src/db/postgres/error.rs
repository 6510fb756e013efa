//! Sorts PostgreSQL's errors by what they call for.

use crate::db::DbFault;
use crate::error::{Error, with_causes};
use std::{error::Error as _, io};
use tokio_postgres::error::DbError;

pub fn explain(error: tokio_postgres::Error) -> Error {
    if let Some(error) = error.as_db_error() {
        return of_server(error);
    }
    let message = with_causes(&error);
    // The driver tells its own faults apart only by their wording.
    match error.source().and_then(|cause| cause.downcast_ref::<io::Error>()) {
        Some(cause) if cause.kind() == io::ErrorKind::InvalidInput => DbFault::Other.error(message),
        Some(cause) => DbFault::of_network(cause),
        None if message.contains("TLS") => DbFault::of_tls(message),
        None if message.contains("authentication") || message.contains("password") => DbFault::Login.error(message),
        None => DbFault::Passing.error(message),
    }
}

fn of_server(error: &DbError) -> Error {
    let code = error.code().code();
    let fault = match (code.get(..2).unwrap_or_default(), code) {
        // A row that a row-level security policy turns down.
        (_, "42501") if error.routine() == Some("ExecWithCheckOptions") => DbFault::Refused,
        (_, "42501") => DbFault::Privilege,
        (_, "25006" | "57P03") if error.message().contains("read-only") => DbFault::ReadOnly,
        (_, "23505") => DbFault::Duplicate,
        (_, "53100") => DbFault::Full,
        (_, "53300") => DbFault::ConnectionLimit,
        ("28" | "3D", _) => DbFault::Login,
        ("08", _) if error.message().contains("authentication") => DbFault::Login,
        ("08" | "40" | "57", _) | (_, "55P03" | "25P03") => DbFault::Passing,
        ("22" | "23" | "27" | "44" | "P0", _) | (_, "54000") => DbFault::Refused,
        _ => DbFault::Other,
    };
    match (error.detail(), error.hint()) {
        (None, Some(hint)) if code == "55000" => fault.error(error.message()).remedy(hint),
        (Some(detail), _) => fault.error(format!("{}: {detail}", error.message())),
        (None, _) => fault.error(error.message()),
    }
}
