//! Every row once, however often and by whatever name a drop is imported.

use crate::support::*;

on_every_database!(local:
    a_second_import_does_nothing_and_equal_rows_stay,
    a_part_is_known_by_its_url_and_not_by_its_job,
    the_same_bytes_written_again_change_nothing,
    a_late_upload_with_an_older_time_loads,
    a_corrected_part_loads_with_fresh_attempts,
    parts_map_by_header_name,
    an_emptied_or_dropped_table_loads_again,
    changed_settings_are_noticed_and_reload_never_doubles,
    many_small_parts_load_in_groups_around_a_bad_one,
    processes_that_start_at_once_share_one_ledger_and_table,
);
on_every_database!(bucket: a_retry_fetches_only_the_part_that_failed, junk_among_the_parts_is_ignored, a_killed_run_is_taken_up_at_once);

fn a_second_import_does_nothing_and_equal_rows_stay(w: &World) {
    w.sql("CREATE TABLE t (id int, name text)");
    for (mode, date, expected) in [("append", DAY_1, 2), ("replace", DAY_2, 2)] {
        w.load(mode, date, &["id,name\n1,a\n1,a\n"], &[]).is("published");
        w.import(mode, date, &[]).is("unchanged");
        assert_eq!(w.count("t"), expected);
    }
}

fn a_part_is_known_by_its_url_and_not_by_its_job(w: &World) {
    w.load("append", DAY_1, &["id,name\n1,a\n"], &[]).publishes(&[("added", 1)]);
    w.import_undated(DAY_1, &[]).is("unchanged");
    w.import_undated("2027-01-01/../2027-01-01/part-0.csv", &[]).is("unchanged");
    w.load("replace", DAY_2, &["id,name\n2,b\n"], &[]).is("published");
    w.import("append", DAY_2, &[]).is("unchanged").says(&["--reload"]);
    assert_eq!(w.table(), ["2|b"]);
}

fn the_same_bytes_written_again_change_nothing(w: &World) {
    for (expected, flags) in [("published", &[][..]), ("unchanged", &[]), ("unchanged", &["--on-change", "add"])] {
        w.put("in/a.csv", "id,name\n1,a\n");
        w.import_undated("in", flags).is(expected);
    }
    assert_eq!(w.table(), ["1|a"]);
    w.load("replace", DAY_1, &["id,name\n2,b\n"], &[]).is("published");
    w.load("replace", DAY_1, &["id,name\n2,b\n"], &[]).is("unchanged");
}

fn a_late_upload_with_an_older_time_loads(w: &World) {
    w.load("append", DAY_1, &["id,name\n1,a\n"], &[]).is("published");
    w.put("2027-01-01/a-slow-one.csv", "id,name\n2,b\n");
    w.age("2027-01-01/a-slow-one.csv", 5);
    w.import("append", DAY_1, &[]).publishes(&[("added", 1)]);
    assert_eq!(w.table(), ["1|a", "2|b"]);
}

fn a_corrected_part_loads_with_fresh_attempts(w: &World) {
    w.sql("CREATE TABLE t (id int, name text)");
    w.deliver(DAY_1, &["id,name\n1,a\nx7,b\n", "id,name\n3,c\n"]);
    for _ in 0..2 {
        w.import("append", DAY_1, &[]).is("failed").says(&[
            "part-0.csv",
            "row 3",
            "column id",
            "\"x7\"",
            "--max-rejects",
        ]);
    }
    assert_eq!(w.table(), ["3|c"]);
    assert_eq!(w.status()["drops"][0]["parts"][0]["attempts"], 2);
    w.put("2027-01-01/part-0.csv", "id,name\n1,a\n2,b\n");
    w.import("append", DAY_1, &[]).publishes(&[("added", 2)]);
    let part = &w.status()["drops"][0]["parts"][0];
    assert_eq!((&part["attempts"], &part["error"]), (&1.into(), &serde_json::Value::Null));
}

fn parts_map_by_header_name(w: &World) {
    w.sql("CREATE TABLE t (id int, name text)");
    w.load("append", DAY_1, &["id,name\n1,a\n", " NAME ,Id\nb,2\n"], &[]).is("published");
    w.load("replace", DAY_2, &["name,id\na,1\n", "id,name\n2,b\n", "id\n3\n"], &["--allow", "columns"])
        .publishes(&[("unchanged", 2), ("added", 1)]);
    assert_eq!(w.table(), ["1|a", "2|b", "3|NULL"]);
}

fn an_emptied_or_dropped_table_loads_again(w: &World) {
    w.deliver(DAY_1, &["id,name\n1,a\n"]);
    w.deliver(DAY_2, &["id,name\n2,b\n"]);
    for (mode, flags, expected) in [
        ("append", &["--reload"][..], &["1|a", "2|b"][..]),
        ("upsert", &["--key", "id"], &["1|a", "2|b"]),
        ("replace", &[], &["2|b"]),
    ] {
        for loss in ["DELETE FROM t", "DROP TABLE t"] {
            w.import(mode, "2027-01-01..2027-01-02", flags).exits(0);
            assert_eq!(w.table(), expected, "{mode}");
            w.sql(loss);
        }
    }
    w.import("replace", DAY_2, &[]).publishes(&[("added", 1)]).says(&["missing or empty"]);
}

fn changed_settings_are_noticed_and_reload_never_doubles(w: &World) {
    for (mode, date) in [("append", DAY_1), ("replace", DAY_2)] {
        w.load(mode, date, &["id,name\n1,NA\n2,b\n"], &[]).is("published");
        w.import(mode, date, &["--nulls", "NA"]).is("unchanged").says(&["--reload"]);
        w.import(mode, date, &["--nulls", "NA", "--reload"]).is("published");
        w.import(mode, date, &["--nulls", "NA"]).is("unchanged").never_says("--reload");
        assert_eq!(w.table(), ["1|NULL", "2|b"]);
    }
}

fn many_small_parts_load_in_groups_around_a_bad_one(w: &World) {
    w.sql("CREATE TABLE t (id int PRIMARY KEY, name text)");
    let mut parts: Vec<_> = (0..100).map(|part| numbered(part * 10..part * 10 + 10, "a")).collect();
    (parts[17], parts[60]) = (format!("{}x,bad\n", parts[17]), format!("{}600,twice\n", parts[60]));
    let ran = w.load("append", DAY_1, &parts.iter().map(String::as_str).collect::<Vec<_>>(), &[]).is("failed");
    assert_eq!(ran.says(&["part-17.csv", "part-60.csv", "row 12"]).json()["drops"][0]["parts"]["loaded"], 98);
    assert_eq!(w.count("t"), 980);
}

fn processes_that_start_at_once_share_one_ledger_and_table(w: &World) {
    w.deliver(DAY_1, &[&numbered(0..500, "a"), &numbered(500..1000, "a"), &numbered(1000..1500, "a")]);
    let running: Vec<_> = (0..4).map(|_| Running::start(&mut w.importing("append", DAY_1, &[]))).collect();
    let added: u64 =
        running.into_iter().map(|running| running.finish().exits(0).json()["rows"]["added"].as_u64().unwrap()).sum();
    assert_eq!((added, w.rows("SELECT count(*), count(DISTINCT id) FROM t")), (1500, vec!["1500|1500".into()]));
}

fn a_retry_fetches_only_the_part_that_failed(w: &World) {
    w.load("replace", DAY_1, &["id,name\n1,old\n2,same\n"], &[]).is("published");
    w.front().fail("2027-01-02/part-1.csv", Fault::Refuse(500, "InternalError"), usize::MAX);
    w.load("replace", DAY_2, &["id,name\n1,new\n", "id,name\n2,same\n", "id,name\n3,new\n"], &["--retries", "2"])
        .is("failed")
        .says(&["part-1.csv", "500"]);
    assert_eq!(
        (w.table(), w.front().requests("2027-01-02/part-1.csv").len()),
        (vec!["1|old".into(), "2|same".into()], 2)
    );

    w.front().heal();
    w.front().take_downloads();
    w.import("replace", DAY_2, &[]).publishes(&[("added", 2), ("removed", 1), ("unchanged", 1)]);
    assert_eq!(w.front().take_downloads(), ["part-1.csv"]);
    w.import("replace", DAY_2, &[]).is("unchanged");
    assert_eq!((w.front().take_downloads().len(), w.count("bucketload_staging")), (0, 0));
}

fn junk_among_the_parts_is_ignored(w: &World) {
    for junk in [
        ".part-0.csv.crc",
        "_temporary/0/part-0.csv",
        "~$book.xlsx",
        "sub_$folder$",
        "part-9.csv.tmp",
        "../2027-01-01-old/part-0.csv",
    ] {
        w.put(&format!("{DAY_1}/{junk}").replace("2027-01-01/../", ""), "id,name\n9,junk\n");
    }
    w.put("2027-01-01/folder/", "");
    w.deliver(DAY_1, &["id,name\n1,a\n"]);
    w.run(&["import", &w.source("{date}"), "--date", DAY_1, "--table", "t", "--mode", "replace"]).exits(0);
    assert_eq!((w.table(), w.front().take_downloads()), (vec!["1|a".into()], vec!["part-0.csv".into()]));
}

fn a_killed_run_is_taken_up_at_once(w: &World) {
    w.sql("CREATE TABLE t (id int, name text)");
    w.deliver(DAY_1, &[&numbered(0..150_000, "a-longer-name"), "id,name\n-1,b\n"]);
    w.front().fail("part-0.csv", Fault::Stall(2_500_000), 1);
    let running = Running::start(&mut w.importing("append", DAY_1, &[]));
    eventually("the other part is in", || w.count("t") == 1 && !w.front().requests("part-0.csv").is_empty());
    drop(running);
    w.front().take_downloads();
    w.import("append", DAY_1, &["--timeout", "1h"]).publishes(&[("added", 150_000)]);
    assert_eq!((w.count("t"), w.front().take_downloads()), (150_001, vec!["part-0.csv".into()]));
}
