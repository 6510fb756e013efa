//! Which column each header fills, and what the job's `columns` do to its values.

mod folders;
mod members;
mod similar_headers;

use crate::support::*;

/// The flags that load the column `id` as a table's rows, in each mode and through `select`.
const EVERY_WAY: [(&str, &[&str]); 4] = [
    ("append", &[]),
    ("replace", &[]),
    ("upsert", &["--key", "id"]),
    ("replace", &["--select", "SELECT * FROM {rows}"]),
];

/// Runs a case in each of those ways, with a database of its own.
fn in_every_way(w: &World, case: impl Fn(&World, &str, &[&str])) {
    EVERY_WAY.iter().for_each(|(mode, flags)| case(&World::local(w.engine), mode, flags));
}

on_every_database!(local:
    a_map_replaces_values_and_rejects_those_it_lacks,
    a_skipped_column_is_neither_made_nor_compared,
    the_config_file_has_map_and_skip_too,
);
on_every_server!(a_header_matches_the_one_column_with_that_comment);

const STATUS: &str = r#"订单状态={ name = "status", map = { "待付款" = 0, "已付款" = 1, "-" = "" } }"#;

fn a_map_replaces_values_and_rejects_those_it_lacks(w: &World) {
    in_every_way(w, |w, mode, flags| {
        let flags = [flags, &["--columns", STATUS]].concat();
        w.deliver(DAY_1, &["id,订单状态\n1,待付款\n2, 已付款 \n3,\n4,-\n5,1\n"]);
        w.import(mode, DAY_1, &flags).is("failed").says(&["row 6", "status", "map"]);
        w.import(mode, DAY_1, &[&flags[..], &["--max-rejects", "1"]].concat())
            .publishes(&[("added", 4), ("rejected", 1)]);
        assert_eq!(w.rows("SELECT id, status FROM t"), ["1|0", "2|1", "3|NULL", "4|NULL"]);
        assert_eq!(w.columns("t")[1], "status bigint");
    });
}

fn a_skipped_column_is_neither_made_nor_compared(w: &World) {
    in_every_way(w, |w, mode, flags| {
        let flags = [flags, &["--columns", "export_time=-"]].concat();
        w.load(mode, DAY_1, &["id,Export Time,name\n1,01/02/2027,a\n"], &flags).publishes(&[("added", 1)]);
        let outcome = if mode == "append" { "added" } else { "unchanged" };
        w.load(mode, DAY_2, &["id,name,Export Time\n1,a,03/04/2027\n"], &flags).publishes(&[(outcome, 1)]);
        assert!(w.columns("t").iter().all(|column| !column.contains("export")));
    });
}

fn the_config_file_has_map_and_skip_too(w: &World) {
    w.sql("CREATE TABLE t (id int, rate decimal(4,3), note varchar(9))");
    let job = format!(
        "[jobs.j]\nsource = '{}'\ntable = 't'\ndecimal = ','\ncolumns.note.skip = true\ncolumns.at = '-'\n\
         [jobs.j.columns.Tax]\nname = 'rate'\nmap = {{ 'a=\"{{b' = 0.125, 'c,d' = '0,5' }}",
        w.source("in.csv")
    );
    std::fs::write(w.folder.path().join("bucketload.toml"), job).unwrap();
    w.put("in.csv", "id;Tax;note;at\n1;\"a=\"\"{b\";x;y\n2;c,d;x;y\n");
    w.run(&["import", "--job", "j", "--json"]).publishes(&[("added", 2)]);
    assert_eq!(w.rows("SELECT id FROM t WHERE rate = id * id * 0.125 AND note IS NULL"), ["1", "2"]);
}

fn a_header_matches_the_one_column_with_that_comment(w: &World) {
    let comments = [
        ("id", "编号"),
        ("name", "city"),
        ("city", "城市"),
        ("margin", "Margin %"),
        ("usd", "Margin $"),
        ("a", "x"),
        ("b", "x"),
    ];
    let define = |(name, comment): (&str, &str)| match w.engine {
        Engine::Postgres => format!("ALTER TABLE t ADD {name} varchar(9); COMMENT ON COLUMN t.{name} IS '{comment}'"),
        _ => format!("ALTER TABLE t ADD {name} varchar(9) COMMENT '{comment}'"),
    };
    w.sql(&format!("CREATE TABLE t (other int); {}", comments.map(define).join("; ")));
    w.load("append", DAY_1, &["订单,,,\n编号,city,Margin $,Margin %\n1,Oslo,70,5\n"], &[]).is("published");
    w.load("upsert", DAY_2, &["Margin $,编号\n80,2\n"], &["--key", "id"]).is("published");
    assert_eq!(w.rows("SELECT id, name, city, margin, usd FROM t"), ["1|NULL|Oslo|5|70", "2|NULL|NULL|NULL|80"]);
    w.load("append", DAY_3, &["编号,x\n3,v\n"], &[]).is("failed").says(&["no column x"]);
}
