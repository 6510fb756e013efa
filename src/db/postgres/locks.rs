//! Lock timeouts and other sessions in PostgreSQL.

use super::Postgres;
use crate::db::backend::Locks;
use std::time::Duration;

impl Locks for Postgres {
    fn limit_lock_waits(&self, limit: Duration) -> Option<String> {
        Some(format!(
            "SELECT pg_backend_pid(), set_config('lock_timeout',
                 least(nullif(extract(epoch FROM current_setting('lock_timeout')::interval), 0) * 1000, {})::int::text, true)",
            limit.as_millis().clamp(1, i32::MAX as u128)
        ))
    }

    fn unlimit_lock_waits(&self) -> Option<&'static str> {
        Some("SET LOCAL lock_timeout TO DEFAULT")
    }

    /// The blocker's statement is left out, because it may hold secrets.
    fn blockers(&self, session: u64) -> Vec<String> {
        vec![format!(
            "SELECT format('process %s (%s)', pid, concat_ws(', ', 'user ' || usename, nullif(application_name, ''), state))
             FROM pg_stat_activity WHERE pid = ANY (pg_blocking_pids({session}))"
        )]
    }

    fn count_working(&self, session: &str) -> String {
        format!(
            "SELECT count(*) FROM pg_stat_activity WHERE pid = {session} AND state = 'active' AND wait_event IS DISTINCT FROM 'ClientRead'"
        )
    }

    /// The server's idle timeout misses a session in the middle of COPY. We send each COPY from memory, so one that
    /// waits this long for its client belongs to a frozen process.
    fn evict_frozen(&self, timeout: Duration) -> Option<String> {
        Some(format!(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
             WHERE application_name = 'bucketload' AND datname = current_database() AND usename = current_user
             AND state = 'active' AND wait_event = 'ClientRead' AND query_start < clock_timestamp() - interval '{} ms'",
            timeout.as_millis()
        ))
    }
}
