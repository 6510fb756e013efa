//! A suspect drop is held, an older one is superseded, and staging outlives neither.

use crate::support::*;

on_every_database!(local:
    each_hold_prints_the_command_that_lifts_it,
    parts_in_doubt_are_held,
    files_that_expire_never_delete_rows,
    an_older_drop_is_superseded_until_it_is_allowed,
    staging_and_history_are_cleaned_up_in_time,
    a_large_drop_clears_its_own_staging_and_no_other,
);

/// Runs the printed command as a shell would.
pub fn lift(w: &World, held: Ran) -> Ran {
    let command = held.json()["drops"][0]["command"].as_str().unwrap().replacen(
        "bucketload",
        env!("CARGO_BIN_EXE_bucketload"),
        1,
    );
    Running::start(&mut w.prepare(std::process::Command::new("sh"), &["-c", &format!("{command} --json")])).finish()
}

fn each_hold_prints_the_command_that_lifts_it(w: &World) {
    w.load("replace", DAY_1, &[&numbered(0..10, "a")], &[]).is("published");
    let held = w
        .load("replace", DAY_2, &[&numbered(0..4, "a")], &["--to", &w.url])
        .is("held")
        .says(&["from 10 rows to 4", "--allow shrink"]);
    w.run(&["status", "--check"]).exits(1).says(&["2027-01-02 is held"]).never_says("importer-password");
    assert_eq!(w.count("t"), 10);
    lift(w, held.never_says("importer-password")).publishes(&[("unchanged", 4), ("removed", 6)]);
    w.run(&["status", "--check"]).exits(0);

    let held = w.load("replace", DAY_3, &["id\n1\n"], &[]).is("held").says(&[
        "lacks 1 column",
        "name",
        "--allow shrink,columns",
    ]);
    lift(w, held).publishes(&[("unchanged", 1), ("removed", 3)]);
    for (date, parts) in [("2027-01-04", &["id,name\n"][..]), ("2027-01-05", &[""]), ("2027-01-06", &[])] {
        w.load("replace", date, parts, &[]).is("held").says(&["--allow empty"]);
    }
    w.import("replace", "2027-01-06", &["--allow", "empty"]).publishes(&[("removed", 1)]);
    w.import("replace", "2027-01-06", &[]).is("unchanged");
}

fn parts_in_doubt_are_held(w: &World) {
    let unmarked = |date: &str, numbers: &[u32]| {
        for number in numbers {
            w.put(&format!("{date}/part-{number}.csv"), numbered(number * 10..number * 10 + 10, "a"));
        }
        w.import("replace", date, &["--ready", "quiet:0s"])
    };
    unmarked(DAY_1, &[0, 1, 3]).is("held").says(&["skip 2", "--allow parts"]);
    unmarked(DAY_1, &[2]).publishes(&[("added", 40)]);
    let held = unmarked(DAY_2, &[0, 1, 2]).is("held").says(&["3 parts with 30 rows", "4 parts with 40"]);
    lift(w, held).publishes(&[("unchanged", 30), ("removed", 10)]);
}

fn files_that_expire_never_delete_rows(w: &World) {
    w.load("replace", DAY_1, &[&numbered(0..9, "a"), "id,name\n9,b\n"], &[]).is("published");
    w.remove("2027-01-01/part-1.csv");
    w.import("replace", DAY_1, &[]).is("held").says(&["part-1.csv", "--allow parts"]);
    w.remove("2027-01-01/part-0.csv");
    w.import("replace", DAY_1, &[]).is("held");
    w.remove("2027-01-01/_SUCCESS");
    w.import("replace", DAY_1, &[]).is("unchanged");
    w.run(&["status", "--check"]).exits(0);
    assert_eq!(w.count("t"), 10);
}

fn an_older_drop_is_superseded_until_it_is_allowed(w: &World) {
    w.load("replace", DAY_2, &["id,name\n2,b\n"], &[]).is("published");
    w.load("replace", DAY_1, &["\"never read"], &[]).is("superseded");
    let superseded = w.load("replace", DAY_1, &["id,name\n1,a\n"], &[]).is("superseded");
    lift(w, superseded).publishes(&[("added", 1), ("removed", 1)]);
    assert_eq!(w.table(), ["1|a"]);
    w.import("replace", DAY_2, &["--allow", "withdrawn"]).is("published");
    w.load("replace", DAY_2, &["id,name\n2,b\n", "id,name\n3,late\n"], &[])
        .publishes(&[("added", 1), ("unchanged", 1)]);
}

fn staging_and_history_are_cleaned_up_in_time(w: &World) {
    let scoped = ["--scope", "dt={date}", "--ready", "marker:_SUCCESS", "--max-rejects", "1"];
    w.load("replace", "2026-01-01", &["id,name\n1,a\n2,b,ragged\n"], &scoped).is("published");
    for date in [DAY_1, DAY_2] {
        w.put(&format!("{date}/part-0.csv"), "id,name\n1,a\n");
        w.import("replace", date, &scoped).is("incomplete");
    }
    assert_eq!(w.count("bucketload_staging"), 2);
    w.remove("2027-01-02/part-0.csv");
    w.import("replace", DAY_2, &scoped).is("absent");
    assert_eq!((w.count("bucketload_staging"), w.count("bucketload_rejects")), (1, 1));

    w.sql("UPDATE bucketload_drops SET updated_at = 1000");
    w.load("replace", DAY_3, &["id,name\n3,c\n"], &scoped).is("published");
    assert_eq!((w.count("bucketload_staging"), w.count("bucketload_rejects")), (0, 0));
    w.import("replace", "2026-01-01", &scoped).is("unchanged");
    w.load("replace", DAY_1, &[], &scoped).publishes(&[("added", 1)]);

    w.put("2027-02-01/part-0.csv", "id,name\n1,a\n");
    w.import("replace", "2027-02-01", &[]).is("incomplete");
    w.load("replace", "2027-02-02", &[&numbered(0..3, "a")], &["--allow", "columns"]).is("published");
    assert_eq!((w.count("bucketload_staging"), w.status()["drops"][1]["state"].as_str()), (0, Some("superseded")));
}

/// PostgreSQL truncates staging where it can.
fn a_large_drop_clears_its_own_staging_and_no_other(w: &World) {
    let parts = vec!["id,name\n1,a\n"; 40];
    w.put(&format!("{DAY_3}/part-0.csv"), "id,name\n3,c\n");
    w.import("replace", DAY_3, &["--ready", "parts:2"]).is("incomplete");
    w.load("replace", DAY_1, &parts, &[]).publishes(&[("added", 40)]);
    assert_eq!(w.count("bucketload_staging"), 1);
    w.import("replace", DAY_3, &["--ready", "parts:1", "--allow", "shrink,parts"]).is("published");
    assert_eq!(w.table(), ["3|c"]);

    // Nor does it wait for someone who is reading staging, such as a backup.
    let mut reader = w.connect();
    block_on(async { reader.begin_reading().await.and(reader.query("SELECT 1 FROM bucketload_staging").await) })
        .unwrap();
    w.load("replace", "2027-01-04", &parts, &[]).is("published");
    block_on(reader.rollback());
    assert_eq!(w.count("bucketload_staging"), 0);
    w.load("replace", "2027-01-05", &parts, &[]).publishes(&[("unchanged", 40)]);
    assert_eq!(w.count("bucketload_staging"), 0);
}
