//! Finds, locks and deletes rows in PostgreSQL, and moves its sequences.

use super::Postgres;
use crate::db::backend::{Dml, Located, Projection, Sequence};
use crate::db::{Connection, Dialect, TableName};
use crate::error::Result;
use crate::model::ColumnType;

/// The first half of the key of the advisory lock under which loaders move a sequence one at a time.
const SEQUENCE_LOCKS: i32 = 1_651_860_331;
/// The most ids that are drawn from a sequence one by one, if the user may call `setval` instead.
const FEW_DRAWN_IDS: u32 = 10_000;
/// The most that are drawn if the user may not.
const MOST_DRAWN_IDS: u32 = 50_000_000;

#[async_trait::async_trait]
impl Dml for Postgres {
    fn locking(&self, query: String, alias: &str) -> String {
        format!("{query} FOR UPDATE OF {alias}")
    }

    /// An open cursor holds a snapshot, which keeps vacuum from giving a deleted row's ctid to another row.
    async fn pin_locators(&self, db: &mut Connection) -> Result<()> {
        db.execute("DECLARE bucketload_pin CURSOR FOR SELECT 1").await.map(drop)
    }

    fn select_located(&self, rows: &Located, projection: Projection) -> String {
        format!("SELECT {} {}", projection.select_list(self, "t"), from_located(rows))
    }

    fn delete_located(&self, rows: &Located) -> String {
        format!("DELETE {}", from_located(rows))
    }

    /// `currtid2` gives the ctid of a row's latest version. The inner loop chases a row until it is locked, however
    /// often others update it.
    fn follow_moved(&self, rows: &Located) -> Option<String> {
        let Located { table, list, .. } = *rows;
        if rows.locator[0].name != "ctid" {
            return None;
        }
        let tid = self.quote(&rows.listed[0].name);
        // A second column is the oid of the row's partition or child table.
        let (relation, in_relation) = match rows.listed.get(1) {
            None => (self.text(table), ""),
            Some(oid) => {
                (format!("{}::regclass::text", self.column_of("g", oid)), "AND t.tableoid = moved.relation::regclass")
            }
        };
        let program = format!(
            "#variable_conflict use_variable
             DECLARE moved record; here tid; further tid;
             BEGIN
                 PERFORM {} FOR UPDATE OF t;
                 FOR moved IN SELECT g.ctid AS entry, g.{tid} AS tid, {relation}::text AS relation FROM {list} AS g
                     WHERE currtid2({relation}, g.{tid}) <> g.{tid}
                 LOOP
                     here := moved.tid;
                     LOOP
                         further := currtid2(moved.relation, here);
                         EXIT WHEN further = here;
                         here := further;
                         PERFORM FROM {table} AS t WHERE t.ctid = here {in_relation} FOR UPDATE;
                     END LOOP;
                     UPDATE {list} AS g SET {tid} = here WHERE g.ctid = moved.entry;
                 END LOOP;
             END",
            from_located(rows)
        );
        Some(format!("DO {}", self.text(&program)))
    }

    /// `setval` could move the sequence back past ids that others draw at that moment, so a short distance is covered
    /// by calling `nextval`. A user who may not read the sequence gets an error only if this transaction wrote the
    /// column's furthest value.
    async fn advance_sequence(&self, db: &mut Connection, table: &TableName, sequence: &Sequence) -> Result<()> {
        let (table, column, sequence) = (self.table(table), self.quote(&sequence.column), &sequence.id);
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
        db.execute(&format!("DO {}", self.text(&program))).await.map(drop)
    }
}

/// The FROM and WHERE that give the located rows as `t`.
fn from_located(rows: &Located) -> String {
    let (first, is_single) = (&rows.locator[0], rows.locator.len() == 1);
    let mut conditions = Vec::new();
    // The array makes the server fetch the rows one by one, where a join might read the whole table.
    let is_fetched = first.name == "ctid" || matches!(first.kind, ColumnType::Int { .. }) && is_single;
    if is_fetched {
        let (column, listed) = (Postgres.column_of("t", first), Postgres.quote(&rows.listed[0].name));
        conditions.push(format!("{column} = ANY (ARRAY(SELECT {listed} FROM {}))", rows.list));
    }
    if !is_fetched || !is_single {
        conditions.push(rows.is_listed(&Postgres, "t"));
    }
    format!("FROM {} AS t WHERE {} AND {}", rows.table, conditions.join(" AND "), (rows.filter)("t"))
}
