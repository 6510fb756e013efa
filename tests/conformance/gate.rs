//! Only a complete drop is published.

use crate::support::*;
use serde_json::json;

on_every_database!(local:
    a_drop_waits_for_its_marker_if_the_last_had_one,
    a_marker_older_than_a_part_does_not_count,
    a_part_count_or_a_quiet_time_can_be_the_gate,
    append_waits_only_if_told_to,
    wait_outlasts_an_absent_drop,
    dates_in_file_names_share_a_folder,
    a_file_that_symbolic_links_give_several_names_loads_once,
);
on_every_database!(bucket: a_redshift_manifest_is_checked_entry_by_entry, cost_reports_and_plain_lists_name_their_parts);

fn a_drop_waits_for_its_marker_if_the_last_had_one(w: &World) {
    w.load("replace", DAY_1, &["id,name\n1,a\n"], &[]).is("published");
    w.put("2027-01-02/part-0.csv", "id,name\n2,b\n");
    w.age("2027-01-02/part-0.csv", 1);
    w.import("replace", DAY_2, &[]).is("incomplete").says(&["_SUCCESS", "--allow incomplete"]);
    assert_eq!((w.table(), &w.status()["drops"][0]["parts"][0]["state"]), (vec!["1|a".into()], &json!("staged")));
    w.put("2027-01-02/_SUCCESS", "");
    w.import("replace", DAY_2, &[]).publishes(&[("added", 1), ("removed", 1)]);

    w.put("2027-01-03/part-0.csv", "id,name\n3,c\n");
    w.import("replace", DAY_3, &["--allow", "incomplete"]).is("published");
}

fn a_marker_older_than_a_part_does_not_count(w: &World) {
    w.deliver(DAY_1, &["id,name\n1,a\n"]);
    w.put("2027-01-01/READY", "");
    w.age("2027-01-01/READY", 1);
    w.import("replace", DAY_1, &["--ready", "marker:READY"]).is("incomplete").says(&["part-0.csv is newer"]);
    w.put("2027-01-01/READY", "");
    w.import("replace", DAY_1, &["--ready", "marker:READY"]).publishes(&[("added", 1)]);
}

fn a_part_count_or_a_quiet_time_can_be_the_gate(w: &World) {
    w.put("2027-01-01/a.csv", "id,name\n1,a\n");
    w.import("replace", DAY_1, &["--ready", "parts:2"]).is("incomplete").says(&["1 part of 2"]);
    w.import("replace", DAY_1, &["--ready", "quiet:10m"]).is("incomplete").says(&["10m"]);
    w.put("2027-01-01/b.csv", "id,name\n2,b\n");
    w.import("replace", DAY_1, &["--ready", "parts:2"]).publishes(&[("added", 2)]);

    w.put("2027-01-02/a.csv", "id,name\n1,a\n2,b\n");
    let mut waiting = Running::start(&mut w.importing("replace", DAY_2, &[]));
    eventually("it says that it waits", || waiting.log().contains("not changed for 1m"));
    assert!(!waiting.has_ended());
    drop(waiting);
    // A copy that keeps its original's time is as new as any other.
    w.age("2027-01-02/a.csv", 1);
    w.import("replace", DAY_2, &["--ready", "quiet:10m"]).is("incomplete");
    w.import("replace", DAY_2, &["--ready", "quiet:1s"]).publishes(&[("unchanged", 2)]);
}

fn append_waits_only_if_told_to(w: &World) {
    w.put("2027-01-01/a.csv", "id,name\n1,a\n");
    w.import("append", DAY_1, &["--ready", "marker:_SUCCESS"]).is("incomplete");
    assert_eq!(w.count("t"), 0);
    w.import("append", DAY_1, &[]).publishes(&[("added", 1)]);
}

fn wait_outlasts_an_absent_drop(w: &World) {
    w.deliver(DAY_1, &["id,name\n1,a\n"]);
    w.deliver("2027-01-09", &["id,name\n1,a\n"]);
    w.import("replace", DAY_2, &["--wait", "300ms"]).is("absent").says(&["2027-01-01 and 2027-01-09"]);
    let waiting = Running::start(&mut w.importing("replace", DAY_2, &["--wait", "2m"]));
    eventually("it says that it waits", || waiting.log().contains("waiting"));
    w.deliver(DAY_2, &["id,name\n2,b\n"]);
    waiting.finish().publishes(&[("added", 1)]);
}

fn dates_in_file_names_share_a_folder(w: &World) {
    for (name, id) in [
        ("orders_20270101_a.csv", 1),
        ("orders_20270101_b.csv", 2),
        ("orders_20270102_a.csv", 3),
        ("other_20270101_a.csv", 4),
    ] {
        w.put(&format!("in/{name}"), numbered(id..id + 1, "a"));
    }
    w.put("in/_SUCCESS", "");
    let import = |date| w.import_undated("in/orders_{date:%Y%m%d}_*.csv", &["--mode", "replace", "--date", date]);
    import(DAY_1).publishes(&[("added", 2)]);
    import(DAY_3).is("absent").says(&[DAY_2]);
    assert_eq!(w.table(), ["1|a", "2|a"]);
}

fn a_file_that_symbolic_links_give_several_names_loads_once(w: &World) {
    w.put("in/v2/a.csv", "id,name\n1,a\n");
    w.put("in/v2/b.csv", "id,name\n2,b\n");
    w.put("elsewhere/c.csv", "id,name\n3,c\n");
    for (link, target) in
        [("latest", "v2"), ("newest.csv", "v2/b.csv"), ("c.csv", "../elsewhere/c.csv"), ("v2/up", "..")]
    {
        std::os::unix::fs::symlink(target, w.path(&format!("in/{link}"))).unwrap();
    }
    w.import_undated("in", &[]).publishes(&[("added", 3)]);
    let parts = w.run(&["inspect", "drops/in", "--json"]).exits(0).json()["parts"].take();
    let names: Vec<_> = parts.as_array().unwrap().iter().map(|part| part["name"].as_str().unwrap()).collect();
    assert_eq!(names, ["c.csv", "v2/a.csv", "v2/b.csv"]);
    w.import_undated("in", &["--files", "latest/*"]).is("unchanged");
    assert_eq!(w.table(), ["1|a", "2|b", "3|c"]);
}

fn a_redshift_manifest_is_checked_entry_by_entry(w: &World) {
    w.sql("CREATE TABLE t (id int, name text)");
    let manifest = |second_size: u64, second_rows: u64| {
        let entry = |name: &str, size, rows| json!({"url": w.source(&format!("{DAY_1}/{name}")), "meta": {"content_length": size, "record_count": rows}});
        w.put(
            "2027-01-01/manifest",
            json!({"entries": [entry("0000_part_00", 4, 1), entry("0001_part_00", second_size, second_rows)]})
                .to_string(),
        );
        w.import("replace", DAY_1, &["--header", "none"])
    };
    w.put("2027-01-01/0000_part_00", "1|a\n");
    w.put("2027-01-01/left-over", "9|z\n");
    manifest(8, 2).is("incomplete").says(&["0001_part_00 is missing"]);
    w.put("2027-01-01/0001_part_00", "2|b\n3|c\n");
    manifest(9, 2).is("incomplete").says(&["8 bytes, not 9"]);
    manifest(8, 3).is("failed").says(&["0001_part_00", "2 rows", "manifest says 3"]);
    manifest(8, 2).publishes(&[("added", 3)]);

    // Redshift unloads to the start of a name.
    w.put("unload/t_0000_part_00", "4|d\n5|e\n");
    w.put("unload/t_manifest", json!({"entries": [{"url": w.source("unload/t_0000_part_00")}]}).to_string());
    for (source, counts) in
        [("unload/t_", &[("added", 2), ("removed", 3)][..]), ("unload/t_manifest", &[("unchanged", 2)])]
    {
        w.import_undated(source, &["--mode", "replace", "--header", "none"]).publishes(counts);
    }
}

fn cost_reports_and_plain_lists_name_their_parts(w: &World) {
    w.put("data/2027-01/new/1.csv.gz", gzip("id,name\n1,a\n"));
    w.put("data/2027-01/old/1.csv.gz", gzip("id,name\n9,z\n"));
    let import = |source: &str, month| w.import_undated(source, &["--mode", "replace", "--date", month]);
    w.put(
        "metadata/2027-01/cur-Manifest.json",
        json!({"dataFiles": [w.source("data/2027-01/new/1.csv.gz")]}).to_string(),
    );
    import("metadata/{date:%Y-%m}/", "2027-01").publishes(&[("added", 1)]);

    w.put("data/2027-02/v1/1.csv.zip", zip(&[("1.csv", b"id,name\n8,y\n")]));
    w.put("data/2027-02/v2/1.csv.zip", zip(&[("1.csv", b"id,name\n2,b\n")]));
    for (key, version) in [("cur-Manifest.json", "v2"), ("v1/cur-Manifest.json", "v1")] {
        w.put(
            &format!("data/2027-02/{key}"),
            json!({"reportKeys": [format!("data/2027-02/{version}/1.csv.zip")]}).to_string(),
        );
    }
    import("data/{date:%Y-%m}/", "2027-02").is("published");
    assert_eq!(w.table(), ["2|b"]);

    w.put("data/2027-03/a.csv", "id,name\n3,c\n");
    w.put("data/2027-03/cargo_manifest.csv", "id,name\n4,d\n");
    w.put("data/2027-03/files.txt", "a.csv\r\ndata/2027-03/cargo_manifest.csv\r\n");
    w.import_undated(
        "data/{date:%Y-%m}/",
        &["--mode", "replace", "--date", "2027-03", "--ready", "manifest:files.txt"],
    )
    .is("published");
    assert_eq!(w.table(), ["3|c", "4|d"]);
}
