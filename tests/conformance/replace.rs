//! `replace` writes only the difference, and shows it all at once.

use crate::support::*;

on_every_database!(local:
    unchanged_rows_keep_their_ids_and_outside_edits_are_undone,
    equal_rows_are_counted_one_by_one,
    with_a_key_changed_rows_are_updated_in_place,
    a_row_whose_new_version_is_rejected_stays,
    scope_confines_it_and_dates_stand_alone,
    changes_are_logged_with_and_without_a_key,
    a_failed_publish_leaves_the_table_and_can_be_run_again,
    two_instants_never_become_one_key,
    columns_that_always_differ_are_named,
    a_reader_sees_the_old_rows_or_the_new,
    of_two_dates_at_once_the_newer_ends_up_live,
);

fn unchanged_rows_keep_their_ids_and_outside_edits_are_undone(w: &World) {
    let serial = w.pick(
        "bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
        "bigint AUTO_INCREMENT PRIMARY KEY",
        "INTEGER PRIMARY KEY AUTOINCREMENT",
    );
    w.sql(&format!("CREATE TABLE t (n {serial}, id int, name varchar(20), loud varchar(20) GENERATED ALWAYS AS (upper(name)) STORED, seen int DEFAULT 7)"));
    w.load("replace", DAY_1, &["id,name\n1,smith\n2,b\n3,c\n"], &[]).publishes(&[("added", 3)]);
    w.sql("UPDATE t SET name = 'Smith ' WHERE id = 1; UPDATE t SET seen = 8 WHERE id = 2; INSERT INTO t (id, name) VALUES (9, 'theirs')");
    w.load("replace", DAY_2, &["id,name,loud\n1,smith,x\n2,b,x\n4,d,x\n"], &[]).publishes(&[
        ("added", 2),
        ("removed", 3),
        ("unchanged", 1),
    ]);
    assert_eq!(w.rows("SELECT id, loud, seen FROM t"), ["1|SMITH|7", "2|B|8", "4|D|7"]);
    assert_eq!(w.rows("SELECT id FROM t WHERE n <= 3"), ["2"]);
}

fn equal_rows_are_counted_one_by_one(w: &World) {
    w.sql("CREATE TABLE t (id int, name text, day int DEFAULT 1)");
    w.load("replace", DAY_1, &["id,name\n1,a\n1,a\n1,a\n1,A\n2,\n2,\n3,c\n"], &[]).is("published");
    w.sql("UPDATE t SET day = 0");
    w.load("replace", DAY_2, &["id,name\n1,a\n1,A\n2,\n3,c\n3,c\n"], &[]).publishes(&[
        ("added", 1),
        ("removed", 3),
        ("unchanged", 4),
    ]);
    assert_eq!(w.rows("SELECT * FROM t"), ["1|A|0", "1|a|0", "2|NULL|0", "3|c|0", "3|c|1"]);
    w.load("replace", DAY_3, &["id,name\n1,a\n3,c\n3,c\n"], &[]).publishes(&[("removed", 2), ("unchanged", 3)]);
    assert_eq!(w.table(), ["1|a", "3|c", "3|c"]);
}

fn with_a_key_changed_rows_are_updated_in_place(w: &World) {
    w.sql("CREATE TABLE t (id int, name text, mine int); INSERT INTO t VALUES (1, 'a', 1), (2, 'b', 2), (3, 'c', 3), (3, 'c2', 3), (4, 'd', 4), (4, 'd2', 4), (NULL, 'n', 0), (6, 'f', 6)");
    let counts = [("unchanged", 2), ("updated", 2), ("added", 1), ("removed", 4), ("duplicate", 1)];
    w.load("replace", DAY_1, &["id,name\n1,first\n2,B\n3,C\n4,d\n5,e\n1,a\n"], &["--key", "ID"]).publishes(&counts);
    assert_eq!(w.rows("SELECT * FROM t"), ["1|a|1", "2|B|2", "3|C|3", "4|d|4", "5|e|NULL"]);
}

fn a_row_whose_new_version_is_rejected_stays(w: &World) {
    w.sql("CREATE TABLE t (id int PRIMARY KEY, name varchar(3)); INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')");
    w.load("replace", DAY_1, &["id,name\n1,too long\n2,B\n4,d\n"], &["--max-rejects", "1"]).publishes(&[
        ("rejected", 1),
        ("updated", 1),
        ("added", 1),
        ("removed", 1),
    ]);
    assert_eq!(w.table(), ["1|a", "2|B", "4|d"]);
}

fn scope_confines_it_and_dates_stand_alone(w: &World) {
    let scope = ["--scope", "dt={date}", "--scope", "origin=o'hare", "--key", "id"];
    w.load("replace", DAY_2, &["id,name\n1,b\n"], &scope).is("published");
    w.sql("INSERT INTO t (id, name, dt, origin) VALUES (1, 'theirs', '2027-01-01', 'crm')");
    w.load("replace", DAY_1, &["id,name\n1,a\n2,a\n"], &scope).publishes(&[("added", 2)]);
    w.load("replace", DAY_1, &["id,name,dt\n1,a,2027-01-02\n"], &scope).is("failed").says(&["column dt", "scope"]);
    w.load("replace", DAY_1, &["id,name,dt\n1,z,2027/1/1\n"], &scope).publishes(&[("updated", 1), ("removed", 1)]);
    assert_eq!(
        w.rows("SELECT dt, origin, name FROM t"),
        ["2027-01-01|crm|theirs", "2027-01-01|o'hare|z", "2027-01-02|o'hare|b"]
    );
}

fn changes_are_logged_with_and_without_a_key(w: &World) {
    w.load("replace", DAY_1, &["id,name\n1,a\n2,b\n"], &["--changes"]).is("published");
    w.load("replace", DAY_2, &["id,name\n1,a\n2,B\n"], &["--changes"]).is("published");
    w.load("replace", DAY_3, &["id,name,more\n2,b,x\n3,c,y\n"], &["--changes", "--key", "id"]).is("published");
    w.load("replace", "2027-01-04", &["id,name,more\n4,d,z\n"], &["--changes"]).is("published");
    let expected = [
        "2027-01-01|added|1|a|NULL",
        "2027-01-01|added|2|b|NULL",
        "2027-01-02|added|2|B|NULL",
        "2027-01-02|removed|2|b|NULL",
        "2027-01-03|added|3|c|y",
        "2027-01-03|removed|1|a|NULL",
        "2027-01-03|updated|2|b|x",
        "2027-01-04|added|4|d|z",
        "2027-01-04|removed|2|b|x",
        "2027-01-04|removed|3|c|y",
    ];
    assert_eq!(
        w.rows("SELECT _drop, _change, id, name, more FROM t_changes WHERE _published_at > '2020-01-01'"),
        expected
    );
}

fn a_failed_publish_leaves_the_table_and_can_be_run_again(w: &World) {
    w.sql("CREATE TABLE t (id int, name varchar(9)); CREATE UNIQUE INDEX one_name ON t (name); INSERT INTO t VALUES (1, 'a'), (2, 'b')");
    w.load("replace", DAY_1, &["id,name\n1,a\n3,twice\n4,twice\n"], &[]).is("failed").says(&[w.pick(
        "(name)=(twice)",
        "'twice'",
        "t.name",
    )]);
    assert_eq!(
        (w.table(), w.status()["drops"][0]["state"].as_str()),
        (vec!["1|a".into(), "2|b".into()], Some("failed"))
    );
    w.sql(w.pick("DROP INDEX one_name", "DROP INDEX one_name ON t", "DROP INDEX one_name"));
    let ran = w.import("replace", DAY_1, &[]).publishes(&[("added", 2), ("removed", 1), ("unchanged", 1)]);
    assert_eq!(ran.json()["drops"][0]["parts"]["loaded"], 0);
}

fn columns_that_always_differ_are_named(w: &World) {
    let export = |stamp: &str, ids: std::ops::Range<u32>| {
        "id,name,exported_at\n".to_string() + &ids.map(|id| format!("{id},n{id},{stamp}\n")).collect::<String>()
    };
    w.load("replace", DAY_1, &[&export("2027-01-01 03:00:00", 0..50)], &[]).is("published");
    w.load("replace", DAY_2, &[&export("2027-01-02 03:00:00", 1..51)], &[])
        .is("published")
        .says(&["in exported_at"])
        .never_says("rebuild");
    w.load("replace", DAY_3, &[&export("2027-01-03 03:00:00", 100..150)], &[]).is("published").says(&["rebuild"]);
}

fn a_reader_sees_the_old_rows_or_the_new(w: &World) {
    w.load("replace", DAY_1, &[&numbered(0..30_000, "old")], &[]).is("published");
    w.deliver(DAY_2, &[&numbered(0..20_000, "old"), &numbered(20_000..40_000, "new")]);
    // A reader that had to wait for a lock would fail.
    let mut reader = w.connect();
    block_on(reader.execute(w.pick(
        "SET lock_timeout = 1",
        "SET lock_wait_timeout = 1, innodb_lock_wait_timeout = 1",
        "PRAGMA busy_timeout = 0",
    )))
    .unwrap();
    let mut look = || {
        block_on(reader.query("SELECT count(*), count(DISTINCT id), count(DISTINCT name) FROM t"))
            .unwrap()
            .concat()
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(" ")
    };
    let (mut seen, mut running) = (vec![look()], Running::start(&mut w.importing("replace", DAY_2, &[])));
    while !running.has_ended() {
        seen.push(look());
    }
    seen.push(look());
    running.finish().is("published");
    seen.dedup();
    assert_eq!(seen, ["30000 30000 1", "40000 40000 2"]);
}

fn of_two_dates_at_once_the_newer_ends_up_live(w: &World) {
    w.sql("CREATE TABLE t (id int, name text)");
    for round in 1..4 {
        let dates = [format!("2027-0{round}-01"), format!("2027-0{round}-02")];
        dates.iter().for_each(|date| w.deliver(date, &[&numbered(0..2000, date), &numbered(2000..4000, date)]));
        let running = [&dates[round % 2], &dates[1 - round % 2]]
            .map(|date| Running::start(&mut w.importing("replace", date, &[])));
        running.into_iter().for_each(|running| drop(running.finish().exits(0)));
        assert_eq!(
            w.rows("SELECT name, count(*), count(DISTINCT id) FROM t GROUP BY name"),
            [format!("{}|4000|4000", dates[1])]
        );
        assert_eq!(w.count("bucketload_staging"), 0);
    }
}

fn two_instants_never_become_one_key(w: &World) {
    w.sql(&format!("CREATE TABLE t (at {} PRIMARY KEY, id int)", w.pick("timestamp", "datetime", "datetime")));
    let file = "at,id\n2026-11-01T01:30:00-04:00,1\n2026-11-01T01:30:00-05:00,2\n";
    w.load("replace", DAY_1, &[file], &["--timezone", "America/New_York"])
        .is("failed")
        .says(&["row 3", "clocks went back"]);
    w.import("replace", DAY_1, &["--timezone", "UTC"]).publishes(&[("added", 2)]);
}

#[test]
#[ignore = "needs servers"]
fn a_row_with_an_empty_enum_can_be_removed() {
    for engine in [Engine::MySql, Engine::MariaDb] {
        let w = &World::local(engine);
        w.sql("CREATE TABLE t (id int, name enum('a')); INSERT IGNORE INTO t VALUES (1, 'other'), (2, 'a')");
        w.load("replace", DAY_1, &["id,name\n1,a\n2,a\n"], &[]).publishes(&[
            ("added", 1),
            ("removed", 1),
            ("unchanged", 1),
        ]);
        assert_eq!(w.table(), ["1|a", "2|a"]);
    }
}
