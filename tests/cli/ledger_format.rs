//! A ledger that a release wrote opens, whole, in every later one.
//!
//! `fixtures/ledgers/N/` has a dump of format N for each database. With `WRITE_LEDGER_FIXTURES=N` this test writes them.

use crate::support::*;
use std::process::Command;

on_every_database!(bucket: each_released_ledger_opens_whole);
on_every_database!(local: a_newer_ledger_is_refused);

const FORMATS: [u32; 1] = [1];

/// A part is known by its URL, so the files have to be where they were. Each database has its own folder.
fn place_files(w: &World) -> impl Fn(&str, &str) -> Ran {
    let store = store::Store::create(&setting("AWS_ENDPOINT_URL"), &format!("ledger-{}", w.engine.name()));
    let files = [
        ("2027-01-01/a.csv", "id,name,price,day\n1,a,1.50,13/01/2027\n2,b,2.25,\n3,ragged\n"),
        ("2027-01-02/a.csv", "id,name,price,day\n1,a,1.50,13/01/2027\n4,王,-3.75,01/02/2027\n"),
    ];
    for (key, text) in files {
        store.put(key, text.as_bytes());
    }
    store.put("2027-01-01/_SUCCESS", b"");
    let source = format!("s3://{}/{{date}}/", store.bucket);
    move |mode, rest| {
        let key = if mode == "upsert" { "--key id " } else { "" };
        let arguments = format!(
            "import {source} --table t_{mode} --mode {mode} --json --max-rejects 1 --ready marker:_SUCCESS {key}{rest}"
        );
        w.run(&arguments.split(' ').collect::<Vec<_>>())
    }
}

/// Leaves a published drop under each mode, a staged one under `replace`, and a paused job.
fn write_fixture(w: &World, path: &str) {
    let import = place_files(w);
    for mode in ["append", "replace"] {
        import(mode, "--date 2027-01-01").is("published");
    }
    import("replace", "--date 2027-01-02").is("incomplete");
    import("upsert", "--date 2027-01-02 --allow incomplete").is("published");
    w.run(&["pause", "t_append"]).exits(0);
    ["drops", "parts", "attempts"]
        .iter()
        .for_each(|table| w.sql(&format!("UPDATE bucketload_{table} SET worker = 'worker:1'")));
    let port = url::Url::parse(&w.admin_url).unwrap().port().unwrap_or(0);
    let postgres = format!(
        "pg_dump --inserts --no-owner --no-privileges {} | grep -v -E '^(--|$|SET|SELECT pg_catalog|\\\\)'",
        w.admin_url
    );
    let mysql = format!(
        "mariadb-dump --no-defaults -h127.0.0.1 -P{port} -uroot --compact --hex-blob --skip-extended-insert {} | grep -v '^/\\*'",
        w.name
    );
    let dump = Command::new("sh")
        .args(["-c", w.pick(&postgres, &mysql, "sqlite3 test.db .dump")])
        .current_dir(w.folder.path())
        .output()
        .unwrap();
    std::fs::write(path, dump.stdout).unwrap();
}

fn each_released_ledger_opens_whole(first: &World) {
    let path = |format| format!("{}/fixtures/ledgers/{format}/{}.sql", env!("CARGO_MANIFEST_DIR"), first.engine.name());
    if let format @ 1.. = number_from_environment("WRITE_LEDGER_FIXTURES", 0) as u32 {
        write_fixture(first, &path(format));
    }
    for format in FORMATS {
        let w = &World::bucket(first.engine);
        w.sql(&std::fs::read_to_string(path(format)).unwrap());
        // The dump's age must not make its staging look abandoned.
        w.sql(&format!("UPDATE bucketload_drops SET updated_at = {}", jiff::Timestamp::now().as_millisecond()));
        let import = place_files(w);
        import("append", "--date 2027-01-01").is("paused");
        w.run(&["resume", "t_append"]).exits(0);
        import("append", "--date 2027-01-01").is("unchanged").never_says("--reload");
        w.run(&["rejects", "t_append"]).exits(0).says(&["a.csv,4,,\"3,ragged\""]);
        import("replace", "--date 2027-01-02 --allow incomplete").publishes(&[
            ("unchanged", 1),
            ("added", 1),
            ("removed", 1),
        ]);
        assert_eq!(w.rows("SELECT * FROM t_replace WHERE id = 4"), ["4|王|-3.75|2027-02-01"]);
        assert_eq!(w.front().take_downloads().len(), 0);
        w.sql("UPDATE t_upsert SET name = 'newer'");
        import("upsert", "--date 2027-01-01").publishes(&[("added", 1), ("duplicate", 1), ("rejected", 1)]);
    }
}

fn a_newer_ledger_is_refused(w: &World) {
    w.load("append", DAY_1, &["id,name\n1,a\n"], &[]).is("published");
    w.sql("INSERT INTO bucketload_version VALUES (999)");
    w.load("append", DAY_2, &["id,name\n2,b\n"], &[]).is("failed").says(&["format 999", "Upgrade"]);
    w.run(&["status"]).exits(1).says(&["format 999"]);
    assert_eq!(w.count("t"), 1);
}
