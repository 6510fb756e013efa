//! `inspect` ends as `import` does, and changes nothing.

use crate::support::*;

on_every_database!(local: inspect_gives_the_verdict_of_import, a_printed_job_keeps_the_settings_of_the_config_file);

/// The table's columns or none, the parts, the mode, other flags, and the exit code of both commands.
type Case = (&'static str, &'static [&'static str], &'static str, &'static [&'static str], i32);

const GOOD: &str = "id,name\n1,ann\n2,bob\n";
const BAD_ID: &str = "id,name\n1,ann\nx,bob\n3,cy\n";
const OWN: &str = "id int, name varchar(5)";

#[rustfmt::skip]
const CASES: &[Case] = &[
    ("", &[GOOD], "append", &[], 0),
    (OWN, &[GOOD, GOOD], "replace", &[], 0),
    (OWN, &[BAD_ID], "append", &[], 1),
    (OWN, &[GOOD, BAD_ID], "replace", &[], 1),
    (OWN, &[GOOD, BAD_ID], "replace", &["--max-rejects", "25%"], 0),
    (OWN, &[GOOD, BAD_ID], "append", &["--max-rejects", "25%"], 1),
    (OWN, &["id,name,city\n1,ann,Oslo\n"], "append", &[], 1),
    (OWN, &["id,name,city\n1,ann,Oslo\n"], "append", &["--new-columns", "ignore"], 0),
    ("", &["id,name\n1,ann\n2,bob,extra\n3,cy\n"], "append", &[], 1),
    ("", &["id,day\n1,01/02/2027\n"], "replace", &[], 1),
    ("", &["id,day\n1,01/02/2027\n"], "replace", &["--date-format", "dmy"], 0),
    ("", &[BAD_ID], "append", &["--columns", "id=:integer"], 1),
    ("", &[GOOD], "append", &["--columns", "nome=name2"], 1),
    ("", &[GOOD, "sku,price,stock\na,1,2\n"], "append", &[], 1),
    ("", &[GOOD], "upsert", &[], 2),
    (OWN, &[GOOD], "upsert", &[], 2),
    ("", &[GOOD], "upsert", &["--key", "id"], 0),
    ("", &["id,name\n1,ann\n,bob\n"], "upsert", &["--key", "id"], 1),
    ("", &["id,name,city\n1,ann,Oslo\n", GOOD], "upsert", &["--key", "id"], 1),
    ("", &["id,name,city\n1,ann,Oslo\n", GOOD], "replace", &[], 4),
    (OWN, &["id,name\n"], "replace", &[], 4),
    ("", &[GOOD], "replace", &["--ready", "parts:2"], 3),
    ("", &[GOOD], "replace", &["--select", "SELECT id * 2 AS twice FROM {rows}"], 0),
    (OWN, &["id,who\n1,ann\n"], "replace", &["--select", "SELECT id, who AS name FROM {rows}"], 0),
    (OWN, &[GOOD], "replace", &["--select", "SELECT name AS id FROM {rows}"], 1),
    (OWN, &[GOOD], "replace", &["--select", "SELECT id AS number FROM {rows}"], 2),
];

fn inspect_gives_the_verdict_of_import(w: &World) {
    for (number, (columns, parts, mode, flags, code)) in CASES.iter().enumerate() {
        let table = format!("t{number}");
        if !columns.is_empty() {
            w.sql(&format!("CREATE TABLE {table} ({columns})"));
        }
        w.deliver(&table, parts);
        let source = w.source(&format!("{table}/"));
        let run = |command: &str| w.run(&[&[command, &source, "--table", &table, "--mode", mode], *flags].concat());
        let before = w.try_records(&format!("SELECT * FROM {table}")).ok();
        println!("case {number}");
        run("inspect").exits(*code);
        assert_eq!(w.try_records(&format!("SELECT * FROM {table}")).ok(), before);
        assert_eq!(w.try_records("SELECT * FROM bucketload_version").is_ok(), number > 0);
        run("import").exits(*code);
    }

    // A table that bucketload made takes new columns and wider values.
    w.deliver("next", &["id,name,city\n1.5,ann,Oslo\n"]);
    for command in ["inspect", "import"] {
        w.run(&[command, &w.source("next/"), "--table", "t0"]).exits(0);
    }
}

fn a_printed_job_keeps_the_settings_of_the_config_file(w: &World) {
    w.deliver("in", &["id;Who\n1;ann\n2;bob\n"]);
    let config = w.folder.path().join("bucketload.toml");
    let job = format!(
        "[jobs.people]\nsource = {:?}\ntable = 't'\nmode = 'replace'\nnotify = 'http://127.0.0.1:9/hunter2'\n\
         select = 'SELECT * FROM {{rows}} WHERE id > 1'\ncolumns = {{ Who = {{ name = 'name' }} }}\n",
        w.source("in/")
    );
    std::fs::write(&config, job).unwrap();
    let ran = w.run(&["inspect", "--job", "people", "--key", "id"]).exits(0).never_says("hunter2");
    let printed = ran.says(&["select gives: id", "An import would take these files."]).stdout;
    std::fs::write(&config, &printed[printed.find("[jobs.").unwrap()..]).unwrap();
    w.run(&["import", "--job", "people"]).exits(0);
    assert_eq!(w.rows("SELECT name FROM t"), ["bob"]);
}
