//! Opens a session, checks that its server is supported, and pins the settings that could change a result.

use super::{MySql, error::explain, session::MySqlSession};
use crate::db::{Dialect, Session, field, server};
use crate::error::Result;
use sqlx::ConnectOptions;
use sqlx::mysql::{MySqlConnectOptions, MySqlSslMode};
use url::Url;

/// Under this sql_mode the server neither cuts a value nor reads a literal differently. It does not affect triggers,
/// which keep the mode that they were created in.
const PINNED: &str = "NAMES utf8mb4, sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION',
    autocommit = 1, completion_type = 'NO_CHAIN', foreign_key_checks = 1, unique_checks = 1,
    sql_safe_updates = 0, sql_auto_is_null = 0, sql_quote_show_create = 1,
    sql_select_limit = 18446744073709551615, max_join_size = 18446744073709551615, sql_big_selects = 1,
    max_sort_length = CAST(GREATEST(@@max_sort_length, 1024) AS UNSIGNED), group_concat_max_len = 1073741824,
    default_storage_engine = InnoDB";
const PINNED_IN_MYSQL: &str = "max_execution_time = 0";
const PINNED_IN_MARIADB: &str = "max_statement_time = 0, check_constraint_checks = 1, max_recursive_iterations = GREATEST(@@max_recursive_iterations, 1000000)";

fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(given, _)| given == name).map(|(_, value)| value.into())
}

fn options(url: &Url) -> Result<MySqlConnectOptions> {
    let mut options = MySqlConnectOptions::from_url(url).map_err(explain)?;
    // Whoever names a root certificate wants it checked.
    let is_unchecked = parameter(url, "ssl-mode").is_none_or(|mode| mode.eq_ignore_ascii_case("required"));
    if is_unchecked && parameter(url, "ssl-ca").is_some() {
        options = options.ssl_mode(MySqlSslMode::VerifyCa);
    }
    let options = options.charset("utf8mb4").set_names(false).timezone(None);
    Ok(options.pipes_as_concat(false).no_engine_substitution(false).disable_statement_logging())
}

pub async fn connect(url: &Url) -> Result<MySqlSession> {
    let connection = options(url)?.connect().await.map_err(explain)?;
    let mut session =
        MySqlSession { connection, url: url.clone(), id: String::new(), requires_key: false, last_repeat: None };
    let about =
        session.records("SELECT CONCAT(VERSION(), ' ', @@version_comment) LIMIT 1").await?.pop().unwrap_or_default();
    let is_mariadb = field(&about, 0).contains("MariaDB");
    let version = server::check(if is_mariadb { &server::MARIADB } else { &server::MYSQL }, field(&about, 0))?;
    let (pinned, requires_key) = match is_mariadb {
        true => (PINNED_IN_MARIADB, "@@innodb_force_primary_key"),
        false if version < [8, 0, 30] => (PINNED_IN_MYSQL, "@@sql_require_primary_key"),
        false => (PINNED_IN_MYSQL, "@@sql_require_primary_key OR @@sql_generate_invisible_primary_key"),
    };
    // In a URL's query, the + of an offset such as +08:00 is decoded as a space.
    let zone = parameter(url, "timezone").map_or("@@time_zone".into(), |zone| MySql.text(&zone.replace(' ', "+")));
    let settings = format!(
        "SET {PINNED}, {pinned}, @bucketload_zone = {zone}; {}; SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED;
         SELECT CONNECTION_ID(), {requires_key}",
        super::instants::IN_OWN_ZONE
    );
    let found = session.records(&settings).await?.pop().unwrap_or_default();
    (session.id, session.requires_key) = (field(&found, 0).into(), field(&found, 1) == "1");
    Ok(session)
}
