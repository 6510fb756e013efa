//! The kinds of error that all the databases have in common, each with its remedy.

use crate::error::{Error, Kind};
use std::{fmt::Display, io};

pub enum DbFault {
    /// A constraint, a trigger or a column's type refused a row.
    Refused,
    /// A unique index refused a row.
    Duplicate,
    /// A lost connection, a deadlock or the like, after which a retry may succeed.
    Passing,
    /// The server, or the user, has as many connections as it may.
    ConnectionLimit,
    Login,
    Privilege,
    ReadOnly,
    /// The database's disk is full.
    Full,
    Other,
}

impl DbFault {
    pub fn error(self, message: impl Display) -> Error {
        let lasting = |remedy| Kind::Unavailable.error(format!("the database said: {message}")).remedy(remedy);
        match self {
            DbFault::Refused => Kind::Refused.error(message),
            DbFault::Duplicate => Kind::Duplicate.error(message),
            DbFault::Passing => Kind::Transient.error(format!("database: {message}")),
            DbFault::ConnectionLimit => Kind::Busy
                .error(format!("database: {message}"))
                .remedy("Allow the user more connections: an import needs at least 3."),
            DbFault::Login => lasting("Check the user, password and name in the database URL."),
            DbFault::Privilege => lasting("Grant the user that privilege; docs/databases.md lists those it needs."),
            DbFault::ReadOnly => lasting("It is read-only: point --to at the primary."),
            DbFault::Full => lasting("Free some space on its disk, then run the import again."),
            DbFault::Other => Kind::Unavailable.error(format!("the database said: {message}")),
        }
    }

    pub fn of_tls(error: impl Display) -> Error {
        Kind::Unavailable
            .error(format!("TLS to the database failed: {error}"))
            .remedy("Check the URL's TLS settings and root certificate.")
    }

    /// Sorts an error of the connection to the server.
    pub fn of_network(error: &io::Error) -> Error {
        match error.kind() {
            io::ErrorKind::InvalidData => DbFault::of_tls(error),
            _ => DbFault::Passing
                .error(error)
                .remedy("Check the database's address and that it runs, then run the import again."),
        }
    }
}
