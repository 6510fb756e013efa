//! Appended files that are corrected, rewritten, or replaced by a rerun.

use crate::support::*;

on_every_database!(local:
    a_corrected_file_takes_the_place_of_its_rows,
    a_rewrite_with_no_date_waits_for_on_change,
    a_rewrite_with_no_part_id_column_is_held,
    a_rerun_under_new_names_waits_for_on_change,
    files_that_age_out_of_a_growing_folder_keep_their_rows,
    max_rate_spreads_the_rows_out,
);

fn a_corrected_file_takes_the_place_of_its_rows(w: &World) {
    w.load("append", DAY_1, &["id,name\n1,a\n2,a\n", "id,name\n3,c\n"], &[]).is("published");
    w.load("append", DAY_1, &["id,name\n1,b\nbad,row,here\n"], &[]).is("failed");
    assert_eq!(w.table(), ["1|a", "2|a", "3|c"]);
    w.load("append", DAY_1, &["id,name\n1,b\n"], &[]).publishes(&[("added", 1), ("removed", 2)]);
    assert_eq!(w.table(), ["1|b", "3|c"]);
}

fn a_rewrite_with_no_date_waits_for_on_change(w: &World) {
    let rewrite = |id: u32, flags: &[&str]| {
        w.put("latest.csv", numbered(id..id + 1, "a"));
        w.import_undated("latest.csv", flags)
    };
    rewrite(1, &[]).is("published");
    rewrite(2, &[]).is("held").says(&["latest.csv", "--on-change"]);
    rewrite(2, &["--on-change", "replace"]).publishes(&[("added", 1), ("removed", 1)]);
    rewrite(3, &["--on-change", "add"]).publishes(&[("added", 1)]);
    rewrite(3, &["--reload"]).publishes(&[("added", 1), ("removed", 1)]);
    assert_eq!(w.table(), ["2|a", "3|a"]);
}

fn a_rewrite_with_no_part_id_column_is_held(w: &World) {
    w.sql("CREATE TABLE t (id int, name text)");
    w.load("append", DAY_1, &["id,name\n1,a\n"], &[]).is("published");
    w.import("append", DAY_1, &["--reload"]).is("held").says(&["_part_id"]);
    w.load("append", DAY_1, &["id,name\n2,b\n"], &["--on-change", "replace"]).is("held").says(&["_part_id"]);
    w.import("append", DAY_1, &["--on-change", "add"]).publishes(&[("added", 1)]);
    assert_eq!(w.table(), ["1|a", "2|b"]);
}

fn a_rerun_under_new_names_waits_for_on_change(w: &World) {
    w.load("append", DAY_1, &["id,name\n1,a\n", "id,name\n2,a\n"], &[]).is("published");
    (0..2).for_each(|part| w.remove(&format!("{DAY_1}/part-{part}.csv")));
    w.import("append", DAY_1, &[]).is("unchanged");
    w.put("2027-01-01/rerun-0.csv", "id,name\n1,b\n");
    w.put("2027-01-01/rerun-1.csv", "id,name\n2,b,ragged\n");
    w.import("append", DAY_1, &[]).is("held").says(&["part-0.csv", "rerun-0.csv", "--on-change"]);
    w.import("append", DAY_1, &["--on-change", "replace"]).is("failed");
    assert_eq!(w.table(), ["1|a", "2|a"]);
    w.put("2027-01-01/rerun-1.csv", "id,name\n2,b\n");
    w.import("append", DAY_1, &["--on-change", "replace"]).publishes(&[("added", 2), ("removed", 2)]);
    assert_eq!(w.table(), ["1|b", "2|b"]);
}

fn files_that_age_out_of_a_growing_folder_keep_their_rows(w: &World) {
    w.put("in/old.csv", "id,name\n1,a\n");
    w.age("in/old.csv", 24 * 30);
    w.put("in/recent.csv", "id,name\n2,b\n");
    w.import_undated("in", &[]).is("published");
    w.remove("in/old.csv");
    w.put("in/today.csv", "id,name\n3,c\n");
    w.import_undated("in", &["--on-change", "replace"]).publishes(&[("added", 1)]);
    assert_eq!(w.count("t"), 3);
}

/// Only that it is no faster: how close it comes is for the benchmark.
fn max_rate_spreads_the_rows_out(w: &World) {
    let ran = w
        .load("append", DAY_1, &[&numbered(0..600, "a"), &numbered(600..1200, "a")], &["--max-rate", "1000"])
        .publishes(&[("added", 1200)]);
    assert!(ran.json()["drops"][0]["seconds"].as_f64().unwrap() > 1.08);
}
