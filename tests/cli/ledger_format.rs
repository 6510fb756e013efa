//! A ledger that a release wrote opens, whole, in every later one.
//!
//! `fixtures/ledgers/N/` has dumps of format N for each database. With `WRITE_LEDGER_FIXTURES=N` this test writes those
//! that are missing, through the binary at `RELEASED_BINARY` if that is set.

use crate::support::*;
use std::process::Command;

on_every_database!(bucket: each_released_ledger_opens_whole, each_released_ledgers_unfinished_work_goes_on);
on_every_database!(local: a_new_ledger_has_the_tables_of_each_released_one, a_newer_ledger_is_refused);
on_every_database!(local: an_unreadable_part_is_not_counted_as_zero);

const FORMATS: [u32; 1] = [1];

fn run(w: &World, is_writing: bool, arguments: &str) -> Ran {
    let binary = std::env::var("RELEASED_BINARY").ok().filter(|_| is_writing);
    let binary = Command::new(binary.unwrap_or(env!("CARGO_BIN_EXE_bucketload").into()));
    Running::start(&mut w.prepare(binary, &arguments.split(' ').collect::<Vec<_>>())).finish()
}

/// A part is known by its URL, so the files have to be where they were. Each database has its own bucket.
fn place_files(w: &World, is_writing: bool) -> impl Fn(&str, &str) -> Ran {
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
        run(w, is_writing, &arguments)
    }
}

/// Leaves a published drop under each mode, a staged one under `replace`, and a paused job.
fn write_published(w: &World) {
    let import = place_files(w, true);
    for mode in ["append", "replace"] {
        import(mode, "--date 2027-01-01").is("published");
    }
    import("replace", "--date 2027-01-02").is("incomplete");
    import("upsert", "--date 2027-01-02 --allow incomplete").is("published");
    run(w, true, "pause t_append").exits(0);
}

fn dump(w: &World, path: &str) {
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

fn fixture_path(format: u32, name: &str, engine: Engine) -> String {
    format!("{}/fixtures/ledgers/{format}/{name}{}.sql", env!("CARGO_MANIFEST_DIR"), engine.name())
}

/// A database for each format, with that format's dump of this name restored.
fn restored(first: &World, name: &str, write: fn(&World)) -> Vec<World> {
    let path = |format| fixture_path(format, name, first.engine);
    if let format @ 1.. = number_from_environment("WRITE_LEDGER_FIXTURES", 0) as u32
        && !std::fs::exists(path(format)).unwrap()
    {
        write(first);
        dump(first, &path(format));
    }
    let restore = |format| {
        let w = World::bucket(first.engine);
        w.sql(&std::fs::read_to_string(path(format)).unwrap());
        // The dump's age must not make its staging look abandoned.
        w.sql(&format!("UPDATE bucketload_drops SET updated_at = {}", jiff::Timestamp::now().as_millisecond()));
        w
    };
    FORMATS.map(restore).into()
}

fn each_released_ledger_opens_whole(first: &World) {
    for w in &restored(first, "", write_published) {
        let import = place_files(w, false);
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

fn place_unfinished(w: &World, is_writing: bool) -> impl Fn(&str, &str) -> Ran {
    let store = store::Store::create(&setting("AWS_ENDPOINT_URL"), &format!("unfinished-{}", w.engine.name()));
    for (key, text) in [
        ("2027-01-01/a.csv", numbered(0..3, "old")),
        ("2027-01-02/a.csv", numbered(1..2, "new")),
        ("2027-01-03/a.csv", numbered(0..2, "a")),
        ("2027-01-03/b.csv", numbered(2..400, &"b".repeat(2000))),
    ] {
        store.put(key, text.as_bytes());
    }
    move |table, rest| {
        let flags = "--json --ready parts:1 --retries 1 --checkpoint 256KiB";
        run(w, is_writing, &format!("import s3://{}/{{date}}/ --table {table} {flags} {rest}", store.bucket))
    }
}

const HALF_DONE: [(&str, &str); 3] = [
    ("half_append", "--date 2027-01-03 --mode append --scope origin=bi"),
    ("half_replace", "--date 2027-01-03 --mode replace"),
    ("half_upsert", "--date 2027-01-03 --mode upsert --key id"),
];

/// Leaves under each mode a drop with one part finished and one cut off after a checkpoint, the keys of an upsert, and a drop that was undone.
fn write_unfinished(w: &World) {
    let import = place_unfinished(w, true);
    w.sql("CREATE TABLE half_append (id int, name text, origin text, _part_id bigint)");
    for (table, flags) in HALF_DONE {
        w.sql(&format!("CREATE TABLE IF NOT EXISTS {table} (id int, name text)"));
        w.front().fail("b.csv", Fault::Cut(700_000), 1);
        import(table, flags).is("failed");
    }
    import("keyed", "--date 2027-01-02 --mode upsert --key id").is("published");
    import("undone", "--date 2027-01-02 --mode replace").is("published");
    import("undone", "--date 2027-01-01 --mode replace --allow older").is("published");
}

fn each_released_ledgers_unfinished_work_goes_on(first: &World) {
    for w in &restored(first, "unfinished-", write_unfinished) {
        let import = place_unfinished(w, false);
        for (table, flags) in HALF_DONE {
            import(table, flags).is("published");
            assert_eq!(w.rows(&format!("SELECT count(*), count(DISTINCT id) FROM {table}")), ["400|400"]);
            assert_eq!(w.front().requests("range: bytes=").len(), usize::from(table != "half_append"), "{table}");
            assert_eq!(w.front().take_downloads(), ["b.csv"], "{table}");
        }
        import("undone", "--date 2027-01-02 --mode replace").is("withdrawn");
        w.sql("ALTER TABLE half_append RENAME TO renamed");
        import("renamed", HALF_DONE[0].1).exits(0);
        assert_eq!((w.count("renamed"), w.front().take_downloads().len()), (400, 0));

        w.sql("INSERT INTO keyed VALUES (2, 'theirs')");
        import("keyed", "--date 2027-01-01 --mode upsert --key id").publishes(&[
            ("added", 1),
            ("updated", 1),
            ("duplicate", 1),
        ]);
        assert_eq!(w.rows("SELECT * FROM keyed"), ["0|old", "1|new", "2|old"]);
    }
}

/// What the catalog says of the columns and indexes of the ledger's tables, once the ledger is opened.
fn opened_schema(w: &World) -> Vec<String> {
    let mut db = w.connect();
    block_on(bucketload::ledger::open(&mut db)).unwrap();
    let postgres = "
        SELECT concat_ws(' ', relname, attnum, attname, format_type(atttypid, atttypmod), attnotnull, atthasdef,
                         attcollation::regcollation, attstorage)
        FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
        WHERE relname LIKE 'bucketload%' AND relkind = 'r' AND attnum > 0
        UNION ALL SELECT indexdef FROM pg_indexes WHERE tablename LIKE 'bucketload%'";
    let mysql = "
        SELECT concat_ws(' ', table_name, ordinal_position, column_name, column_type, is_nullable, collation_name)
        FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name LIKE 'bucketload%'
        UNION ALL SELECT concat_ws(' ', table_name, index_name, seq_in_index, column_name, non_unique)
        FROM information_schema.statistics WHERE table_schema = DATABASE() AND table_name LIKE 'bucketload%'";
    let sqlite = "SELECT sql FROM sqlite_master WHERE name LIKE 'bucketload%'";
    let rows = w.rows(w.pick(postgres, mysql, sqlite));
    rows.iter().map(|row| row.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

/// The tables are made from the ledger's records, so this fails if a field is added, removed, renamed or retyped.
fn a_new_ledger_has_the_tables_of_each_released_one(new: &World) {
    let schema = opened_schema(new);
    assert!(schema.iter().any(|line| line.contains("published_fingerprint")));
    for format in FORMATS {
        let released = World::local(new.engine);
        released.sql(&std::fs::read_to_string(fixture_path(format, "", new.engine)).unwrap());
        assert_eq!(schema, opened_schema(&released), "format {format} has changed: see src/ledger/migrate.rs");
    }
    // No dump has the table that format 2 added.
    let details = bucketload::db::TableName { schema: None, name: "bucketload_details".into() };
    let mut db = new.connect();
    let details = block_on(db.resolve(&details)).unwrap();
    let details = block_on(db.describe(&details)).unwrap().unwrap();
    let columns: Vec<_> = details.columns.iter().map(|column| format!("{} {}", column.name, column.kind)).collect();
    assert_eq!((columns.join(", "), details.primary_key.join(", ")), ("id bigint, details text".into(), "id".into()));
}

fn a_newer_ledger_is_refused(w: &World) {
    w.load("append", DAY_1, &["id,name\n1,a\n"], &[]).is("published");
    w.sql("INSERT INTO bucketload_version VALUES (999)");
    w.load("append", DAY_2, &["id,name\n2,b\n"], &[]).is("failed").says(&["format 999", "Upgrade"]);
    w.run(&["status"]).exits(1).says(&["format 999"]);
    assert_eq!(w.count("t"), 1);
}

fn an_unreadable_part_is_not_counted_as_zero(w: &World) {
    w.load("append", DAY_1, &["id,name\n1,a\n"], &[]).is("published");
    let drop_id = w.rows("SELECT id FROM bucketload_drops")[0].parse().unwrap();
    let mut db = w.connect();
    assert_eq!(block_on(bucketload::ledger::parts::totals(&mut db, drop_id)).unwrap().read, 1);
    w.sql("UPDATE bucketload_parts SET rows_read = -1");
    let error = block_on(bucketload::ledger::parts::totals(&mut db, drop_id)).unwrap_err();
    assert_eq!(error.message, "a row of bucketload_parts cannot be read");
}
