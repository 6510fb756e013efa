//! `upsert` ends the same in whatever order rows and drops arrive.

use crate::support::*;

on_every_database!(local:
    the_last_row_of_a_key_wins,
    latest_by_decides_within_and_across_drops,
    a_late_older_drop_yields_to_newer_ones_key_by_key,
    no_row_changes_through_another_unique_index,
    a_null_key_is_a_reject,
    a_small_drop_finds_its_rows_in_a_large_table,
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
