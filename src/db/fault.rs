//! The faults that all the databases have, each with its remedy.

use crate::error::{Error, Kind};
use std::{fmt::Display, io};

pub enum Fault {
    Refused,
    Duplicate,
    Passing,
    /// The server, or the user, has as many connections as it may.
    ConnectionLimit,
    Login,
    Privilege,
    ReadOnly,
    Full,
    Other,
}

impl Fault {
    pub fn error(self, message: impl Display) -> Error {
        let lasting = |remedy| Kind::Unavailable.error(format!("the database said: {message}")).remedy(remedy);
        match self {
            Fault::Refused => Kind::Refused.error(message),
            Fault::Duplicate => Kind::Duplicate.error(message),
            Fault::Passing => Kind::Passing.error(format!("database: {message}")),
            Fault::ConnectionLimit => Kind::Busy
                .error(format!("database: {message}"))
                .remedy("Allow the user more connections: an import needs at least 3."),
            Fault::Login => lasting("Check the user, password and name in the database URL."),
            Fault::Privilege => lasting("Grant the user that privilege; docs/databases.md lists those it needs."),
            Fault::ReadOnly => lasting("It is read-only: point --to at the primary."),
            Fault::Full => lasting("Free some space on its disk, then run the import again."),
            Fault::Other => Kind::Unavailable.error(format!("the database said: {message}")),
        }
    }

    pub fn of_tls(error: impl Display) -> Error {
        Kind::Unavailable
            .error(format!("TLS to the database failed: {error}"))
            .remedy("Check the URL's TLS settings and root certificate.")
    }

    /// For a fault on the way to the server.
    pub fn of_network(error: &io::Error) -> Error {
        match error.kind() {
            io::ErrorKind::InvalidData => Fault::of_tls(error),
            _ => Fault::Passing
                .error(error)
                .remedy("Check the database's address and that it runs, then run the import again."),
        }
    }
}
