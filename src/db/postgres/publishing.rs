//! The statements of a publish, for PostgreSQL.

use super::Postgres;
use crate::db::{Dialect, Publishing, Rebuild, Table, TableName, among_located};
use crate::model::{Column, ColumnType};
use std::time::Duration;

/// The first half of the key of the advisory lock under which loaders move a sequence one at a time.
const SEQUENCE_LOCKS: i32 = 1_651_860_331;
/// How many ids are drawn from a sequence one by one: where `setval` is allowed, and where it is not.
const FEW_DRAWN_IDS: u32 = 10_000;
const MOST_DRAWN_IDS: u32 = 50_000_000;

impl Publishing for Postgres {
    fn create_temporary(&self, name: &str, definitions: &str, _indexed: &[Column]) -> String {
        format!("CREATE TEMPORARY TABLE {name} ({definitions}) ON COMMIT DROP")
    }

    fn analyze_temporary(&self, name: &str) -> Option<String> {
        Some(format!("SET LOCAL default_statistics_target = 5; ANALYZE {name}"))
    }

    /// Any update gives a row another ctid, so a primary key serves better. It is unique only within one table of a family.
    fn locator(&self, table: &Table) -> Vec<Column> {
        let key = table.columns.iter().filter(|column| table.primary_key.contains(&column.name));
        let hidden = table.locator.iter().filter(|column| table.primary_key.is_empty() || column.name != "ctid");
        key.chain(hidden).cloned().collect()
    }

    /// An open cursor holds a snapshot, which keeps vacuum from giving a deleted row's ctid to another row.
    fn pin_locators(&self) -> Option<&'static str> {
        Some("DECLARE bucketload_pin CURSOR FOR SELECT 1")
    }

    fn sort_key(&self, column: &Column) -> String {
        self.quote(&column.name)
    }

    fn referrers(&self, table: &TableName) -> String {
        format!(
            "SELECT conrelid::regclass::text, max((confdeltype NOT IN ('a', 'r'))::int) FROM pg_constraint
             WHERE contype = 'f' AND confrelid IN ({}) GROUP BY 1",
            family_of(table)
        )
    }

    fn references(&self, table: &TableName) -> String {
        format!(
            "SELECT k.oid, own.attname, nspname, relname, theirs.attname
             FROM pg_constraint k CROSS JOIN unnest(conkey, confkey) AS pair (own_number, their_number)
             JOIN pg_class c ON c.oid = confrelid JOIN pg_namespace n ON n.oid = relnamespace
             JOIN pg_attribute own ON own.attrelid = conrelid AND own.attnum = own_number
             JOIN pg_attribute theirs ON theirs.attrelid = confrelid AND theirs.attnum = their_number
             WHERE contype = 'f' AND conrelid = {} ORDER BY 1",
            oid_of(table)
        )
    }

    /// The columns in an index's expressions and predicate are among its dependencies.
    fn unique_columns(&self, table: &TableName) -> String {
        format!(
            "SELECT indexrelid, attname FROM pg_index JOIN pg_attribute ON attrelid = indrelid
             WHERE indrelid IN ({}) AND indisunique AND (attnum = ANY (indkey) OR attnum IN (SELECT refobjsubid FROM pg_depend
                 WHERE classid = 'pg_class'::regclass AND objid = indexrelid AND refobjid = indrelid))
             ORDER BY 1, array_position(indkey::int2[], attnum)",
            family_of(table)
        )
    }

    fn count_hooks(&self, table: &TableName) -> Option<String> {
        Some(format!(
            "SELECT count(*) FROM pg_class c WHERE oid IN ({}) AND (relhasrules OR row_security_active(oid)
                 OR (relhassubclass AND relkind = 'r') OR EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal))",
            family_of(table)
        ))
    }

    fn row_security(&self, table: &TableName) -> Option<String> {
        Some(format!(
            "SELECT EXISTS (SELECT FROM pg_policy, unnest(polroles) AS role WHERE polrelid = {0} AND polpermissive AND polcmd IN ('r', '*')
                 AND polqual IS NOT NULL AND CASE WHEN role = 0 THEN true ELSE pg_has_role(role, 'USAGE') END)::int
             WHERE row_security_active({0})",
            oid_of(table)
        ))
    }

    /// 19 marks the triggers that run before each row's update. One that always returns NEW skips nothing.
    fn skips_only_redundant_updates(&self, table: &TableName) -> Option<String> {
        Some(format!(
            r"SELECT (bool_or(prosrc = 'suppress_redundant_updates_trigger') AND bool_and(NOT relhasrules AND NOT row_security_active(c.oid)
                 AND (prosrc = 'suppress_redundant_updates_trigger' OR lanname = 'plpgsql' AND prosrc !~* '\mreturn\M(?!\s+new\s*;)')))::int
             FROM pg_class c JOIN pg_trigger ON tgrelid = c.oid AND tgtype & 19 = 19
             JOIN pg_proc p ON p.oid = tgfoid JOIN pg_language l ON l.oid = prolang WHERE c.oid IN ({})",
            family_of(table)
        ))
    }

    fn comparable(&self, value: &str, kind: &ColumnType) -> String {
        match kind {
            ColumnType::Json { binary: false } | ColumnType::Other => format!("{value}::text"),
            _ => value.into(),
        }
    }

    fn located(&self, table: &str, locator: &[Column], located: &str) -> String {
        let mut conditions = Vec::new();
        // The array makes it fetch the rows one by one, where a join might read the whole table.
        let is_fetched =
            locator[0].name == "ctid" || matches!(locator[0].kind, ColumnType::Int { .. }) && locator.len() == 1;
        if is_fetched {
            conditions.push(format!("t.{} = ANY (ARRAY(SELECT l0 FROM {located}))", self.quote(&locator[0].name)));
        }
        if !is_fetched || locator.len() > 1 {
            conditions.push(among_located(self, locator, located));
        }
        format!("FROM {table} AS t WHERE {}", conditions.join(" AND "))
    }

    /// `currtid2` gives the ctid of a row's latest version. A row that is updated all the time is caught in a tight loop.
    fn follow_moved(&self, table: &str, locator: &[Column], located: &str) -> Option<String> {
        if locator[0].name != "ctid" {
            return None;
        }
        let (relation, in_relation) = match locator.len() {
            1 => (self.text(table), ""),
            _ => ("g.l1::regclass::text".into(), "AND t.tableoid = moved.relation::regclass"),
        };
        let program = format!(
            "#variable_conflict use_variable
             DECLARE moved record; here tid; further tid;
             BEGIN
                 PERFORM {} FOR UPDATE OF t;
                 FOR moved IN SELECT g.ctid AS entry, g.l0, {relation}::text AS relation FROM {located} AS g
                     WHERE currtid2({relation}, g.l0) <> g.l0
                 LOOP
                     here := moved.l0;
                     LOOP
                         further := currtid2(moved.relation, here);
                         EXIT WHEN further = here;
                         here := further;
                         PERFORM FROM {table} AS t WHERE t.ctid = here {in_relation} FOR UPDATE;
                     END LOOP;
                     UPDATE {located} AS g SET l0 = here WHERE g.ctid = moved.entry;
                 END LOOP;
             END",
            self.located(table, locator, located)
        );
        Some(format!("DO {}", self.text(&program)))
    }

    fn locking(&self) -> &'static str {
        "FOR UPDATE OF t"
    }

    fn insert_into(&self, table: &str, columns: &str) -> String {
        format!("INSERT INTO {table} ({columns}) OVERRIDING SYSTEM VALUE")
    }

    /// A DELETE would visit and log every page, and leave them all for vacuum. The query runs again under the lock.
    fn truncate_unless(&self, table: &str, query: &str) -> Option<String> {
        Some(format!(
            "DO $$ DECLARE own_limit text := current_setting('lock_timeout'); BEGIN
                 IF EXISTS ({query}) THEN RETURN; END IF;
                 SET LOCAL lock_timeout = '10ms'; LOCK TABLE {table};
                 IF NOT EXISTS ({query}) THEN TRUNCATE {table}; END IF;
                 PERFORM set_config('lock_timeout', own_limit, true);
             EXCEPTION WHEN lock_not_available OR insufficient_privilege THEN NULL; END $$"
        ))
    }

    fn rebuild(&self, table: &str) -> Option<Rebuild> {
        let empty = format!(
            "SET LOCAL lock_timeout = '1s'; TRUNCATE {table};
             SELECT set_config('maintenance_work_mem', greatest(setting::bigint, 262144)::text, true) FROM pg_settings WHERE name = 'maintenance_work_mem'"
        );
        let name = self.text(table);
        let indexes = format!(
            "SELECT CASE WHEN k.oid IS NULL THEN format('DROP INDEX %s', indexrelid::regclass)
                         ELSE format('ALTER TABLE %s DROP CONSTRAINT %I', indrelid::regclass, conname) END,
                    CASE WHEN k.oid IS NULL THEN pg_get_indexdef(indexrelid)
                         ELSE format('ALTER TABLE %s ADD CONSTRAINT %I %s', indrelid::regclass, conname, pg_get_constraintdef(k.oid)) END
             FROM pg_index JOIN pg_class i ON i.oid = indexrelid LEFT JOIN pg_constraint k ON conindid = indexrelid AND conrelid = indrelid
             WHERE indrelid = to_regclass({name}) AND i.relkind = 'i' AND NOT i.relispartition AND i.reltablespace = 0
             AND pg_has_role(i.relowner, 'USAGE') AND has_schema_privilege(i.relnamespace, 'CREATE')
             AND indisvalid AND NOT indisreplident AND NOT indisclustered AND indexprs IS NULL AND (k.oid IS NULL OR i.reloptions IS NULL)
             AND NOT EXISTS (SELECT FROM pg_description WHERE objoid IN (indexrelid, k.oid))
             AND NOT EXISTS (SELECT FROM pg_depend WHERE refobjid IN (indexrelid, k.oid) AND deptype = 'n')"
        );
        Some(Rebuild { empty, indexes })
    }

    fn sequences(&self, table: &TableName) -> Option<String> {
        let table = self.text(&(self as &dyn Dialect).table(table));
        Some(format!(
            "SELECT attname, objid FROM pg_attribute
             JOIN pg_depend ON classid = 'pg_class'::regclass AND refclassid = classid AND refobjid = attrelid AND refobjsubid = attnum
             WHERE attrelid = to_regclass({table}) AND attidentity <> '' AND deptype = 'i'
             UNION ALL SELECT attname, seqrelid FROM pg_attribute JOIN pg_attrdef d ON adrelid = attrelid AND adnum = attnum
             JOIN pg_depend ON classid = 'pg_attrdef'::regclass AND objid = d.oid JOIN pg_sequence ON seqrelid = refobjid
             WHERE attrelid = to_regclass({table}) AND pg_get_expr(adbin, adrelid) LIKE 'nextval(%::regclass)' ORDER BY 2"
        ))
    }

    /// `setval` could take back ids that others draw at that moment, so a short way is gone by `nextval`. A user who may
    /// not even read the sequence is stopped only if this transaction wrote the column's furthest value.
    fn advance_sequence(&self, table: &str, column: &str, sequence: &str) -> Option<String> {
        let program = format!(
            "#variable_conflict use_variable
             DECLARE sequence regclass := {sequence}; s pg_sequence; furthest numeric; xid_age int; upcoming numeric; steps numeric;
             BEGIN
                 SELECT * INTO s FROM pg_sequence WHERE seqrelid = sequence;
                 IF s.seqincrement > 0 THEN
                     SELECT t.{column}, age(t.xmin) INTO furthest, xid_age FROM {table} AS t
                     WHERE t.{column} BETWEEN s.seqmin AND s.seqmax ORDER BY t.{column} DESC LIMIT 1;
                 ELSE
                     SELECT t.{column}, age(t.xmin) INTO furthest, xid_age FROM {table} AS t
                     WHERE t.{column} BETWEEN s.seqmin AND s.seqmax ORDER BY t.{column} LIMIT 1;
                 END IF;
                 IF furthest IS NULL THEN RETURN; END IF;
                 PERFORM pg_advisory_xact_lock({SEQUENCE_LOCKS}, sequence::oid::int);

                 IF has_sequence_privilege(sequence, 'SELECT') THEN
                     EXECUTE format('SELECT last_value::numeric + is_called::int * $1 FROM %s', sequence) INTO upcoming USING s.seqincrement;
                 ELSIF has_sequence_privilege(sequence, 'USAGE, UPDATE') THEN
                     IF has_sequence_privilege(sequence, 'USAGE') THEN upcoming := pg_sequence_last_value(sequence); END IF;
                     upcoming := coalesce(upcoming, nextval(sequence)) + s.seqincrement;
                 ELSIF xid_age NOT BETWEEN -{MOST_DRAWN_IDS} AND 0 THEN RETURN;
                 ELSIF txid_status(txid_current() - xid_age) = 'in progress' THEN upcoming := s.seqstart;
                 ELSE RETURN;
                 END IF;

                 steps := floor((furthest - upcoming) / s.seqincrement) + 1;
                 IF steps <= 0 THEN RETURN;
                 ELSIF steps > {FEW_DRAWN_IDS} AND has_sequence_privilege(sequence, 'UPDATE') THEN
                     PERFORM setval(sequence, (upcoming + (steps - 1) * s.seqincrement)::bigint);
                 ELSIF steps <= {MOST_DRAWN_IDS} AND has_sequence_privilege(sequence, 'USAGE, UPDATE') THEN
                     WHILE (furthest - nextval(sequence)) / s.seqincrement >= 1 LOOP END LOOP;
                 ELSE
                     RAISE insufficient_privilege USING MESSAGE = format(
                         'ids up to %s would collide with those that the sequence gives out next, and moving it needs: GRANT USAGE, UPDATE ON SEQUENCE %s TO %I',
                         furthest, sequence, current_user);
                 END IF;
             END"
        );
        Some(format!("DO {}", self.text(&program)))
    }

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
}

fn oid_of(table: &TableName) -> String {
    format!("to_regclass({})", Postgres.text(&(&Postgres as &dyn Dialect).table(table)))
}

/// Lists the table, its partitions and the tables that inherit from it.
fn family_of(table: &TableName) -> String {
    format!(
        "WITH RECURSIVE family (member) AS (SELECT {}::oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = member)
         SELECT member FROM family",
        oid_of(table)
    )
}
