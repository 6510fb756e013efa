//! PostgreSQL's SQL.

use crate::db::{Dialect, Encoded, MADE_BY_US};
use crate::model::{Batch, Column, ColumnType};
use std::time::Duration;

pub struct Postgres;

impl Dialect for Postgres {
    fn text(&self, text: &str) -> String {
        // The E form reads the same whatever standard_conforming_strings is.
        format!("E'{}'", text.replace('\\', r"\\").replace('\'', "''").replace('\0', "\u{fffd}"))
    }

    fn type_name(&self, kind: &ColumnType, _is_key: bool) -> String {
        match kind {
            ColumnType::Float { .. } => "double precision".into(),
            ColumnType::Json { binary: true } => "jsonb".into(),
            ColumnType::Bytes => "bytea".into(),
            kind => kind.to_string(),
        }
    }

    fn encode(&self, columns: &[Column], rows: &Batch) -> Encoded {
        Encoded::new(super::write::encode(columns, rows), rows)
    }

    /// A publication of all tables forbids deletes from one that has no replica identity.
    fn create_table(&self, table: &str, definitions: &str, has_key: bool) -> String {
        let identity = if has_key { String::new() } else { format!("; ALTER TABLE {table} REPLICA IDENTITY FULL") };
        format!("CREATE TABLE {table} ({definitions}); COMMENT ON TABLE {table} IS '{MADE_BY_US}'{identity}")
    }

    fn begin_ddl(&self) -> &'static str {
        "SELECT pg_advisory_xact_lock(7094718403914345836); SET LOCAL lock_timeout = '1s'"
    }

    fn ledger_table_suffix(&self, table: &str, has_data: bool) -> String {
        if has_data { format!("; ALTER TABLE {table} ALTER COLUMN data SET STORAGE EXTERNAL") } else { String::new() }
    }

    fn sorted_text(&self) -> &'static str {
        "VARCHAR(16) COLLATE \"C\""
    }

    fn count_working(&self, session: &str) -> String {
        format!(
            "SELECT count(*) FROM pg_stat_activity WHERE pid = {session} AND state = 'active' AND wait_event IS DISTINCT FROM 'ClientRead'"
        )
    }

    /// A session in the middle of COPY is not idle. Ours are sent from memory, so one that waits this long has frozen.
    fn evict_frozen(&self, timeout: Duration) -> Option<String> {
        Some(format!(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
             WHERE application_name = 'bucketload' AND datname = current_database() AND usename = current_user
             AND state = 'active' AND wait_event = 'ClientRead' AND query_start < clock_timestamp() - interval '{} ms'",
            timeout.as_millis()
        ))
    }

    fn check_at_once(&self) -> Option<&'static str> {
        Some("SET CONSTRAINTS ALL IMMEDIATE")
    }

    fn filling_order(&self) -> (&'static str, Option<&'static str>) {
        ("ctid", None)
    }
}
