//! PostgreSQL reads a large table over several connections, which must come to the same as reading it over one.

use crate::support::*;
use bucketload::db::{Connection, Share, TableName};

const ROWS: u32 = 16_000;

fn with_large_table() -> World {
    let w = World::local(Engine::Postgres);
    w.sql(&format!("CREATE TABLE t AS SELECT id, repeat('x', 1000) AS name FROM generate_series(1, {ROWS}) AS id"));
    w
}

/// Leaves the connection in the transaction that the shares belong to.
fn divide(w: &World) -> (Connection, Vec<Share>) {
    let mut db = w.connect();
    block_on(async {
        db.begin().await.unwrap();
        db.query("SELECT 1 FROM t LIMIT 1").await.unwrap();
        let shares = db.divide(&TableName { schema: None, name: "t".into() }, 3).await.unwrap();
        assert_eq!(shares.len(), 3);
        (db, shares)
    })
}

#[test]
#[ignore = "needs servers"]
fn the_difference_is_the_same_whether_or_not_the_shares_can_be_read() {
    let w = with_large_table();
    w.deliver(DAY_1, &[&numbered(2..ROWS + 2, &"x".repeat(1000))]);
    w.import("replace", DAY_1, &["--parallel", "3"]).publishes(&[
        ("added", 1),
        ("removed", 1),
        ("unchanged", (ROWS - 1).into()),
    ]);
    for failpoints in ["", "after-share=1*return"] {
        w.sql("UPDATE t SET name = 'edited' WHERE id % 1000 = 0");
        Running::start(w.importing("replace", DAY_1, &["--reload", "-v"]).env("FAILPOINTS", failpoints))
            .finish()
            .publishes(&[("added", 16), ("removed", 16), ("unchanged", (ROWS - 16).into())])
            .says(if failpoints.is_empty() { &[] } else { &["over one connection"] });
        assert_eq!(w.rows("SELECT count(DISTINCT id), count(*), min(length(name)) FROM t"), ["16000|16000|1000"]);
    }
}

#[test]
#[ignore = "needs servers"]
fn the_shares_hold_each_row_once_as_it_was_when_the_table_was_divided() {
    let w = with_large_table();
    let (_db, shares) = divide(&w);
    let mut sum = 0;
    for share in &shares {
        let mut reader = w.connect();
        block_on(reader.begin_share(share)).unwrap();
        let ids = block_on(reader.number(&format!("SELECT sum(id) FROM t WHERE {}", share.condition))).unwrap();
        assert!(ids > 0);
        sum += ids;
        // This moves rows to the last share's pages.
        w.sql("UPDATE t SET id = id + 1 WHERE id % 7 = 0");
    }
    assert_eq!(sum, (1..=u64::from(ROWS)).sum::<u64>());
}

#[test]
#[ignore = "needs servers"]
fn a_share_does_not_queue_behind_a_change_of_the_table() {
    let w = with_large_table();
    let (mut db, shares) = divide(&w);
    std::thread::scope(|scope| {
        scope.spawn(|| w.sql("ALTER TABLE t ADD COLUMN more int"));
        eventually("the change waits", || w.count("pg_locks WHERE relation = 't'::regclass AND NOT granted") > 0);
        let refusal = block_on(w.connect().begin_share(&shares[0])).unwrap_err();
        assert!(refusal.message.contains("lock"), "{refusal}");
        block_on(db.rollback());
    });
}
