//! Sorts MySQL's errors by what they call for.

use crate::db::DbFault;
use crate::error::{Error, Kind};
use sqlx::mysql::MySqlDatabaseError;

pub fn of_server(error: &sqlx::Error) -> Option<&MySqlDatabaseError> {
    error.as_database_error()?.try_downcast_ref()
}

pub fn explain(error: sqlx::Error) -> Error {
    let Some(error) = of_server(&error) else {
        return match error {
            sqlx::Error::Tls(error) => DbFault::of_tls(error),
            sqlx::Error::Io(error) => DbFault::of_network(&error),
            sqlx::Error::Protocol(_) => DbFault::Passing.error(error),
            sqlx::Error::Configuration(_) => {
                Kind::Usage.error("the database URL has a parameter whose value cannot be read")
            }
            _ => DbFault::Other.error(error),
        };
    };
    let class = error.code().and_then(|state| state.get(..2)).unwrap_or_default();
    match (error.number(), class) {
        (1153, _) => return DbFault::Other.error(error.message()).remedy("Raise the server's max_allowed_packet."),
        (1040 | 1203, _) => DbFault::ConnectionLimit,
        (1226, _) if error.message().contains("max_user_connections") => DbFault::ConnectionLimit,
        (1045 | 1049 | 1698, _) => DbFault::Login,
        (1044 | 1142 | 1143 | 1227, _) => DbFault::Privilege,
        (1290 | 1792 | 1836, _) => DbFault::ReadOnly,
        (1062, _) => DbFault::Duplicate,
        (3 | 1021 | 1114, _) => DbFault::Full,
        (1053 | 1205 | 1317 | 1412 | 1927 | 4031, _) | (_, "08" | "40") => DbFault::Passing,
        (1265 | 1364 | 1366 | 1526 | 1644 | 3819, _) | (_, "22" | "23" | "45") => DbFault::Refused,
        _ => DbFault::Other,
    }
    .error(error.message())
}
