//! Opens a session, checks that its server is supported, and chooses the settings that each transaction pins.

use super::{config, error::explain, session::PostgresSession, wire::Wire};
use crate::db::{Session, field, server};
use crate::error::Result;
use std::collections::HashMap;

/// The settings that could change how a value is spelled, what a statement means or whether it finishes.
const PINNED: &[&str] = &[
    "DateStyle = 'ISO, MDY'",
    "IntervalStyle = postgres",
    "extra_float_digits = 3",
    "bytea_output = hex",
    "array_nulls = on",
    "xmloption = content",
    "standard_conforming_strings = on",
    "transform_null_equals = off",
    "quote_all_identifiers = off",
    "statement_timeout = 0",
    "client_min_messages = error",
    "jit = off",
];

pub async fn connect(url: &url::Url) -> Result<PostgresSession> {
    let (config, tls) = config::from_url(url)?;
    let (client, connection) = config.connect(tls.clone()).await.map_err(explain)?;
    let mut session = PostgresSession {
        client,
        wire: Wire::new(connection),
        tls,
        settings: String::new(),
        is_in_transaction: false,
        has_policies: HashMap::new(),
    };
    let about = session.records("SELECT version()").await?.pop().unwrap_or_default();
    let (about, mut settings) = (field(&about, 0), PINNED.to_vec());
    let version = server::check(&server::POSTGRES, about.trim_start_matches("PostgreSQL "))?;
    // The server then ends the statement of a client that was killed. On some other systems the setting is an error.
    if version >= [14, 0, 0] && about.contains("linux") {
        settings.push("client_connection_check_interval = 1000");
    }
    settings.extend((version >= [17, 0, 0]).then_some("transaction_timeout = 0"));
    session.settings = settings.iter().map(|setting| format!("SET LOCAL {setting}; ")).collect();
    Ok(session)
}
