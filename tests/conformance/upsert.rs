//! `upsert` ends the same in whatever order rows and drops arrive.

use crate::support::*;

on_every_database!(local:
    the_last_row_of_a_key_wins,
    latest_by_decides_within_and_across_drops,
    a_late_older_drop_yields_to_newer_ones_key_by_key,
    no_row_changes_through_another_unique_index,
    a_null_key_is_a_reject,
    a_small_drop_finds_its_rows_in_a_large_table,
    an_older_drop_writes_the_columns_that_newer_ones_did_not,
    newer_drops_protect_their_rows_by_their_own_key,
    a_widened_key_still_protects_only_its_rows,
    two_jobs_may_share_a_latest_by,
);

fn the_last_row_of_a_key_wins(w: &World) {
    let slow_first = numbered(2..20_000, "x") + "1,a\n1,b\n0,a\n";
    w.load("upsert", DAY_1, &[&slow_first, "id,name\n0,b\n"], &["--key", "id"])
        .publishes(&[("added", 20_000), ("duplicate", 2)]);
    assert_eq!(w.rows("SELECT id, name FROM t WHERE id < 2"), ["0|b", "1|b"]);
    w.load("upsert", DAY_2, &["id,name\n1,c\n1,b\n0,b\n0,c\n"], &[]).publishes(&[
        ("unchanged", 1),
        ("updated", 1),
        ("duplicate", 2),
    ]);
    assert_eq!(w.rows("SELECT id, name FROM t WHERE id < 2"), ["0|c", "1|b"]);
}

fn latest_by_decides_within_and_across_drops(w: &World) {
    let flags = ["--key", "id", "--latest-by", "version"];
    w.load("upsert", DAY_2, &["id,name,version\n1,new,10\n1,old,9\n1,none,\n2,b,5\n3,c,5\n"], &flags)
        .publishes(&[("added", 3), ("duplicate", 2)]);
    w.load("upsert", DAY_3, &["id,name,version\n1,stale,8\n2,tie,5\n"], &flags)
        .publishes(&[("updated", 1), ("duplicate", 1)]);
    w.load("upsert", DAY_1, &["id,name,version\n2,early tie,5\n3,later,6\n"], &flags)
        .publishes(&[("updated", 1), ("duplicate", 1)]);
    assert_eq!(w.table(), ["1|new", "2|tie", "3|later"]);
}

fn a_late_older_drop_yields_to_newer_ones_key_by_key(w: &World) {
    w.load("upsert", DAY_1, &["id,name\n1,one\n2,one\n3,one\n"], &["--key", "id"]).is("published");
    w.load("upsert", DAY_3, &["id,name\n1,three\n3,one\n"], &[]).is("published");
    w.load("upsert", DAY_2, &["id,name\n1,two\n2,two\n3,two\n4,two\n"], &[]).publishes(&[
        ("updated", 1),
        ("added", 1),
        ("duplicate", 2),
    ]);
    assert_eq!(w.table(), ["1|three", "2|two", "3|one", "4|two"]);

    // Once the newer drops' keys are pruned, an older one only adds.
    w.sql("UPDATE bucketload_drops SET updated_at = 1000");
    w.load("upsert", "2027-01-04", &["id,name\n5,four\n"], &[]).is("published");
    w.load("upsert", "2026-12-31", &["id,name\n1,zero\n6,zero\n"], &[]).publishes(&[("added", 1), ("duplicate", 1)]);
}

fn no_row_changes_through_another_unique_index(w: &World) {
    w.sql("CREATE TABLE t (id int PRIMARY KEY, name varchar(9) UNIQUE); INSERT INTO t VALUES (1, 'a'), (2, 'b')");
    for (date, row) in [(DAY_1, "3,a"), (DAY_2, "2,a")] {
        w.load("upsert", date, &[&format!("id,name\n{row}\n")], &[]).is("failed");
        assert_eq!(w.table(), ["1|a", "2|b"]);
    }
}

fn a_null_key_is_a_reject(w: &World) {
    w.sql("CREATE TABLE t (id varchar(9), name text)");
    w.load("upsert", DAY_1, &["id,name\nk,a\n,b\n"], &[]).exits(2).says(&["--key"]);
    w.import("upsert", DAY_1, &["--key", "id"]).is("failed").says(&["row 3", "column id"]);
    w.import("upsert", DAY_1, &["--key", "id", "--max-rejects", "50%"]).publishes(&[("added", 1), ("rejected", 1)]);
}

fn a_small_drop_finds_its_rows_in_a_large_table(w: &World) {
    w.load("upsert", DAY_1, &[&numbered(0..500, "a")], &["--key", "id,name"]).is("published");
    w.load("upsert", DAY_2, &["id,name,more\n1,a,\n2,a,x\n2,b,y\n"], &[]).publishes(&[
        ("unchanged", 1),
        ("updated", 1),
        ("added", 1),
    ]);
    assert_eq!(w.rows("SELECT id, name, more FROM t WHERE more IS NOT NULL"), ["2|a|x", "2|b|y"]);
}

/// Upserts one job's drop, from a folder of its own.
fn upsert(w: &World, job: &str, date: &str, rows: &str, flags: &[&str]) -> Ran {
    w.put(&format!("{job}/{date}.csv"), rows);
    let source = w.source(&format!("{job}/{{date}}.csv"));
    w.run(&[&["import", &source, "--table", "t", "--json", "--mode", "upsert", "--date", date], flags].concat())
}

fn an_older_drop_writes_the_columns_that_newer_ones_did_not(w: &World) {
    w.sql("CREATE TABLE t (id int PRIMARY KEY, stock int, price int, note text)");
    upsert(w, "stock", DAY_3, "id,stock\n1,10\n2,20\n", &[]).publishes(&[("added", 2)]);
    upsert(w, "price", DAY_2, "id,price\n1,5\n", &[]).publishes(&[("updated", 1)]);
    upsert(w, "notes", DAY_3, "id,note\n2,new\n3,new\n", &[]).publishes(&[("updated", 1), ("added", 1)]);
    upsert(w, "all", DAY_1, "id,stock,price,note\n1,0,0,old\n2,0,0,old\n3,0,0,old\n4,0,0,old\n", &[])
        .publishes(&[("updated", 3), ("added", 1)]);
    assert_eq!(w.rows("SELECT * FROM t"), ["1|10|5|old", "2|20|0|new", "3|0|0|new", "4|0|0|old"]);

    // Several newer drops between them supply all of a row. The ledger is as format 1 left it.
    w.sql("DELETE FROM bucketload_details");
    upsert(w, "all", "2026-12-31", "id,stock,price,note\n1,9,9,oldest\n5,9,9,oldest\n", &[])
        .publishes(&[("duplicate", 1), ("added", 1)]);
    upsert(w, "both", "2027-01-02", "id,stock,note\n1,8,old\n4,8,old\n", &["--changes"])
        .publishes(&[("duplicate", 1), ("updated", 1)]);
    assert_eq!(w.rows("SELECT id, stock, price FROM t WHERE id IN (1, 4)"), ["1|10|5", "4|8|0"]);
    assert_eq!(w.rows("SELECT id FROM t_changes"), ["4"]);
}

fn newer_drops_protect_their_rows_by_their_own_key(w: &World) {
    w.sql("CREATE TABLE t (id int DEFAULT 0 PRIMARY KEY, sku varchar(9), name text, price int); INSERT INTO t VALUES (1, 'x', 'a', 0), (2, 'y', 'b', 0)");
    upsert(w, "names", DAY_3, "sku,name\nx,newer\n", &["--key", "sku"]).publishes(&[("updated", 1)]);
    upsert(w, "items", DAY_1, "id,name,price\n1,older,5\n2,older,6\n", &[]).publishes(&[("updated", 2)]);
    assert_eq!(w.rows("SELECT name, price FROM t"), ["newer|5", "older|6"]);
    w.sql("DELETE FROM bucketload_details");
    upsert(w, "items", DAY_2, "id,name,price\n1,old,7\n2,old,8\n", &[]).publishes(&[("updated", 2)]);
    assert_eq!(w.rows("SELECT name, price FROM t"), ["newer|7", "old|8"]);
}

fn a_widened_key_still_protects_only_its_rows(w: &World) {
    let key = ["--key", "id"];
    w.load("upsert", DAY_1, &["id,name\n1,one\n2,one\n3,one\n"], &key).is("published");
    w.load("upsert", "2027-01-04", &["id,name\n1,four\n"], &key).is("published");
    w.load("upsert", DAY_2, &["id,name\n1,two\n2,two\n07,two\n"], &key)
        .publishes(&[("duplicate", 1), ("updated", 1), ("added", 1)])
        .says(&["widened"]);
    w.sql("DELETE FROM bucketload_details");
    w.load("upsert", DAY_3, &["id,name\n1,three\n3,three\n"], &key).publishes(&[("duplicate", 1), ("updated", 1)]);
    assert_eq!(w.table(), ["07|two", "1|four", "2|two", "3|three"]);
}

fn two_jobs_may_share_a_latest_by(w: &World) {
    w.sql("CREATE TABLE t (id int PRIMARY KEY, stock int, price int, version int)");
    let flags = ["--latest-by", "version"];
    upsert(w, "stock", DAY_2, "id,stock,version\n1,10,20\n2,10,20\n3,10,20\n", &flags).publishes(&[("added", 3)]);
    w.sql("UPDATE t SET price = 99, version = 30 WHERE id = 3");
    upsert(w, "price", DAY_1, "id,price,version\n1,5,15\n2,5,15\n3,5,15\n", &flags)
        .publishes(&[("updated", 2), ("duplicate", 1)]);
    upsert(w, "price", DAY_3, "id,price,version\n1,4,14\n2,6,16\n", &flags)
        .publishes(&[("updated", 1), ("duplicate", 1)]);
    assert_eq!(w.rows("SELECT * FROM t"), ["1|10|5|20", "2|10|6|20", "3|10|99|30"]);

    upsert(w, "price", "2027-01-04", "id,price,version\n1,7,25\n2,7,25\n", &flags).publishes(&[("updated", 2)]);
    upsert(w, "stock", DAY_3, "id,stock,version\n1,9,19\n2,11,21\n", &flags)
        .publishes(&[("updated", 1), ("duplicate", 1)]);
    assert_eq!(w.rows("SELECT * FROM t WHERE id < 3"), ["1|10|7|25", "2|11|7|25"]);
}
