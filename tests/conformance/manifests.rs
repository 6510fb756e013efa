//! Which files a drop has, and which manifest speaks for them.

use crate::support::*;
use serde_json::json;

on_every_database!(local:
    every_manifest_in_a_folder_counts,
    a_subfolder_waits_for_its_own_manifest,
    a_glob_takes_only_its_own_files_from_manifests,
    another_exports_manifest_changes_nothing,
    a_manifest_never_adds_another_dates_files,
    a_stale_manifest_neither_adds_nor_hides_a_file,
    versions_of_an_unknown_export_are_not_added_up,
    a_manifest_speaks_only_for_files_like_its_own,
    a_local_manifest_says_that_it_stays_in_its_folder,
    a_link_neither_hides_nor_doubles_rows,
);
on_every_database!(bucket:
    a_glob_may_name_the_manifests_themselves,
    a_manifest_never_adds_another_dates_keys,
    only_the_current_version_of_a_data_export_loads,
    a_reports_versions_are_known_whatever_their_names,
    each_month_of_a_cost_report_has_its_own_current_version,
);

fn put_row(w: &World, key: &str, id: u32) {
    w.put(key, numbered(id..id + 1, "a"));
}

/// A manifest in Redshift's form.
fn put_manifest(w: &World, key: &str, files: &[&str]) {
    let entries: Vec<_> = files.iter().map(|file| json!({"url": w.source(file)})).collect();
    w.put(key, json!({"entries": entries}).to_string());
}

fn ids(w: &World) -> Vec<String> {
    w.rows("SELECT id FROM t")
}

fn every_manifest_in_a_folder_counts(w: &World) {
    put_row(w, "2027-01-01/eu_0.csv", 1);
    put_row(w, "2027-01-01/us_0.csv", 2);
    w.put("2027-01-01/readme.txt", "Exported every night.");
    w.put("2027-01-01/eu_manifest", "eu_0.csv");
    w.import("replace", DAY_1, &[]).is("incomplete").says(&["us_0.csv has no manifest yet"]);
    w.put("2027-01-01/us_manifest", "us_0.csv\nus_1.csv");
    w.import("replace", DAY_1, &[]).is("incomplete").says(&["us_manifest: us_1.csv is missing"]);
    put_row(w, "2027-01-01/us_1.csv", 3);
    w.age("2027-01-01/us_1.csv", 1);
    w.import("replace", DAY_1, &[]).publishes(&[("added", 3)]);

    // A file that two manifests list is one part.
    put_row(w, "2027-01-01/late.csv", 4);
    w.put("2027-01-01/more_manifest", "us_1.csv\nlate.csv");
    w.import("replace", DAY_1, &[]).publishes(&[("added", 1), ("unchanged", 3)]);
    w.import_undated("2027-01-01/", &["--mode", "replace", "--ready", "manifest:us_manifest"]).is("published");
    assert_eq!(ids(w), ["2", "3"]);
}

fn a_subfolder_waits_for_its_own_manifest(w: &World) {
    for (folder, id) in [("", 1), ("eu/", 2), ("us/west/", 3)] {
        put_row(w, &format!("2027-01-01/{folder}0.csv"), id);
    }
    w.put("2027-01-01/eu/manifest", "0.csv");
    w.import("upsert", DAY_1, &["--key", "id"]).is("incomplete").says(&["us/west/0.csv has no manifest yet"]);
    w.put("2027-01-01/us/west/manifest", "0.csv");
    w.put("2027-01-01/manifest", "0.csv");
    w.import("upsert", DAY_1, &["--key", "id"]).publishes(&[("added", 3)]);
}

fn a_glob_takes_only_its_own_files_from_manifests(w: &World) {
    for (date, id) in [(DAY_1, 1), (DAY_2, 2)] {
        put_row(w, &format!("in/eu_{date}.csv"), id);
        w.put(&format!("in/{date}_manifest"), format!("eu_{date}.csv"));
    }
    w.put("in/2027-01-03_manifest.json", "{ broken");
    let import = |date| w.import_undated("in/*_{date}.csv", &["--mode", "append", "--date", date]);
    import(DAY_1).publishes(&[("added", 1)]);
    assert_eq!(ids(w), ["1"]);
    import(DAY_3).is("failed").says(&["2027-01-03_manifest.json", "not JSON"]);
    import("2027-01-04").is("absent");

    // One manifest may also list every date's files.
    w.remove("in/2027-01-02_manifest");
    w.put("in/manifest", "eu_2027-01-01.csv\neu_2027-01-02.csv\neu_2027-01-05.csv");
    import(DAY_2).publishes(&[("added", 1)]);
    import("2027-01-05").is("incomplete").says(&["eu_2027-01-05.csv is missing"]);
    assert_eq!(ids(w), ["1", "2"]);
}

fn another_exports_manifest_changes_nothing(w: &World) {
    put_row(w, "in/eu_orders.csv", 1);
    put_row(w, "in/eu_customers.csv", 9);
    w.put("in/customers_manifest", "eu_customers.csv\nus_customers.csv");
    w.put("in/returns_manifest", "");
    w.put("in/_SUCCESS", "");
    w.import_undated("in/*_orders.csv", &["--mode", "replace"]).publishes(&[("added", 1)]);
    put_row(w, "in/us_orders.csv", 2);
    w.put("in/_SUCCESS", "");
    let gated_by = |gate| w.import_undated("in/*_orders.csv", &["--mode", "replace", "--ready", gate]).is("incomplete");
    gated_by("manifest:customers_manifest").says(&["customers_manifest lists none"]);
    gated_by("manifest:orders_manifest").says(&["no orders_manifest yet"]);
    assert_eq!(ids(w), ["1"]);
}

fn a_manifest_never_adds_another_dates_files(w: &World) {
    put_row(w, "2027-01-01/a.csv", 1);
    put_manifest(w, "2027-01-01/manifest", &["2027-01-01/a.csv"]);
    w.import("replace", DAY_1, &[]).publishes(&[("added", 1)]);
    put_row(w, "2027-01-02/b.csv", 2);
    put_manifest(w, "2027-01-02/manifest", &["2027-01-01/a.csv"]);
    w.import("replace", DAY_2, &[]).is("incomplete");
    put_manifest(w, "2027-01-02/manifest", &["2027-01-01/a.csv", "2027-01-02/b.csv"]);
    w.import("replace", DAY_2, &[]).publishes(&[("added", 1), ("removed", 1)]);
}

fn a_manifest_never_adds_another_dates_keys(w: &World) {
    a_manifest_never_adds_another_dates_files(w);
}

fn a_stale_manifest_neither_adds_nor_hides_a_file(w: &World) {
    put_row(w, "2027-01-01/1.csv", 9);
    w.put("2027-01-01/first_manifest", "0.csv\n1.csv");
    ["1.csv", "first_manifest"].iter().for_each(|name| w.age(&format!("2027-01-01/{name}"), 2));
    put_row(w, "2027-01-01/0.csv", 1);
    w.put("2027-01-01/second_manifest", "0.csv");
    w.import("replace", DAY_1, &[]).is("failed").says(&["only first_manifest lists 1.csv", "manifest:second_manifest"]);
    w.remove("2027-01-01/1.csv");
    w.import("replace", DAY_1, &[]).publishes(&[("added", 1)]);

    put_row(w, "2027-01-02/0.csv", 2);
    w.put("2027-01-02/manifest", "0.csv");
    w.age("2027-01-02/manifest", 1);
    put_row(w, "2027-01-02/1.csv", 3);
    w.import("replace", DAY_2, &[]).is("incomplete").says(&["1.csv is newer than the manifest"]);
    w.import("replace", DAY_2, &["--ready", "manifest:manifest"]).is("published");
    assert_eq!(ids(w), ["2"]);
}

fn versions_of_an_unknown_export_are_not_added_up(w: &World) {
    for (version, id) in [("v1", 1), ("v2", 2)] {
        put_row(w, &format!("2027-01-01/{version}/0.csv"), id);
        w.put(&format!("2027-01-01/{version}/manifest"), "0.csv");
    }
    w.put("2027-01-01/manifest", "v2/0.csv");
    w.import("replace", DAY_1, &[]).is("failed").says(&["v1/0.csv", "--ready manifest:manifest"]);
    w.import("replace", DAY_1, &["--ready", "manifest:manifest"]).is("published");
    assert_eq!(ids(w), ["2"]);
}

fn a_glob_may_name_the_manifests_themselves(w: &World) {
    for (region, id) in [("eu", 1), ("us", 2)] {
        put_row(w, &format!("files/{region}.csv"), id);
        put_manifest(w, &format!("lists/{region}/manifest.json"), &[&format!("files/{region}.csv")]);
    }
    w.import_undated("lists/*/manifest.json", &["--mode", "replace"]).publishes(&[("added", 2)]);
}

fn only_the_current_version_of_a_data_export_loads(w: &World) {
    let import = |source: &str| w.import_undated(source, &["--mode", "replace", "--date", "2027-01"]);
    let mut current = String::new();
    for (version, id) in [("2027-01-05T03:00:00.000Z-one", 1), ("2027-01-06T03:00:00.000Z-two", 2)] {
        let file = format!("cur/data/BILLING_PERIOD=2027-01/{version}/cur-00001.csv.gz");
        w.put(&file, gzip(numbered(id..id + 1, "a")));
        current = json!({"dataFiles": [w.source(&file)]}).to_string();
        w.put(&format!("cur/metadata/BILLING_PERIOD=2027-01/{version}/cur-Manifest.json"), &current);
    }
    let advised = "cur/metadata/BILLING_PERIOD={date:%Y-%m}/";
    import("cur/data/BILLING_PERIOD={date:%Y-%m}/").is("failed").says(&["two versions", &w.source(advised)]);
    assert_eq!(w.count("t"), 0);
    import(advised).publishes(&[("added", 1)]);
    w.put("cur/metadata/BILLING_PERIOD=2027-01/cur-Manifest.json", &current);
    import(advised).is("unchanged");
    assert_eq!(ids(w), ["2"]);
}

fn each_month_of_a_cost_report_has_its_own_current_version(w: &World) {
    for (month, id) in [("cur/20270101-20270201", 10), ("cur/20270201-20270301", 20)] {
        for (version, id) in [("20270301T010000Z", id), ("20270302T010000Z", id + 1)] {
            let file = format!("{month}/{version}/cur-1.csv");
            put_row(w, &file, id);
            put_manifest(w, &format!("{month}/{version}/cur-RedshiftManifest.json"), &[&file]);
            for folder in [format!("{month}/{version}"), month.into()] {
                w.put(&format!("{folder}/cur-Manifest.json"), json!({"reportKeys": [file]}).to_string());
            }
        }
    }
    w.import_undated("cur/*/*/*.csv", &["--mode", "replace"]).is("failed").says(&["two versions"]);
    w.import_undated("cur/", &["--mode", "replace"]).is("published");
    assert_eq!(ids(w), ["11", "21"]);
    let of_one_month = "cur/{date:%Y%m}01-*/cur-Manifest.json";
    w.import_undated(of_one_month, &["--mode", "replace", "--date", "2027-02"]).is("published");
    assert_eq!(ids(w), ["21"]);
}

fn a_reports_versions_are_known_whatever_their_names(w: &World) {
    let month = "cur/20270101-20270201";
    for (version, id) in [("v1", 1), ("v2", 2)] {
        let file = format!("{month}/{version}/cur-1.csv");
        put_row(w, &file, id);
        for folder in [format!("{month}/{version}"), month.into()] {
            w.put(&format!("{folder}/cur-Manifest.json"), json!({"reportKeys": [file]}).to_string());
        }
    }
    for source in ["cur/*/*/*.csv", "cur/"] {
        w.import_undated(source, &["--mode", "replace", "--ready", "quiet:0s"]).is("failed").says(&["two versions"]);
    }
    w.import_undated(&format!("{month}/*/cur-Manifest.json"), &["--mode", "replace"]).is("published");
    assert_eq!(ids(w), ["2"]);
}

fn a_manifest_speaks_only_for_files_like_its_own(w: &World) {
    for (name, id) in [("orders_0", 1), ("orders_1", 2), ("orders_eu_0", 3)] {
        put_row(w, &format!("2027-01-01/{name}.csv"), id);
    }
    w.put("2027-01-01/orders_manifest", "orders_0.csv");
    w.import("replace", DAY_1, &[]).is("incomplete").says(&["orders_eu_0.csv has no manifest yet"]);
    w.put("2027-01-01/orders_eu_manifest", "orders_eu_0.csv");
    w.import("replace", DAY_1, &[]).is("published").says(&["no manifest lists: orders_1.csv"]);
    assert_eq!(ids(w), ["1", "3"]);
    w.run(&["inspect", &w.source("2027-01-01/")]).says(&["no manifest lists: orders_1.csv"]);
}

fn a_local_manifest_says_that_it_stays_in_its_folder(w: &World) {
    put_row(w, "other/1.csv", 1);
    w.put("2027-01-01/manifest", w.source("other/1.csv"));
    w.import("replace", DAY_1, &[]).is("incomplete").says(&["1.csv is not in the manifest's folder"]);
}

fn a_link_neither_hides_nor_doubles_rows(w: &World) {
    for date in [DAY_1, DAY_2] {
        w.put(&format!("{date}/_SUCCESS"), "");
    }
    put_row(w, "2027-01-01/a.csv", 1);
    for link in ["2027-01-01/latest.csv", "2027-01-02/a.csv"] {
        std::fs::hard_link(w.path("2027-01-01/a.csv"), w.path(link)).unwrap();
    }
    std::os::unix::fs::symlink("../gone/b.csv", w.path("2027-01-01/b.csv")).unwrap();
    w.import("append", DAY_1, &[]).is("failed").says(&["b.csv is a symbolic link"]);
    put_row(w, "gone/b.csv", 2);
    w.import("append", DAY_1, &[]).publishes(&[("added", 2)]);
    w.import("append", DAY_2, &[]).publishes(&[("added", 1)]);
}
