//! `_file` and `_row` say where a row came from, and never make it count as changed.

use crate::support::*;

on_every_database!(local:
    an_unchanged_row_keeps_the_file_that_brought_it,
    equal_rows_without_a_key_keep_theirs,
    appended_rows_name_their_member,
    a_users_table_needs_the_columns,
    a_select_has_to_return_them,
    they_are_compared_where_they_are_the_key,
);

/// Each row's `id` and `name`, its file below the source, and its number there.
fn origins(w: &World) -> Vec<String> {
    let shorten = |row: &String| {
        let (values, url) = row.rsplit_once('|').unwrap();
        format!("{values}|{}", url.split_once("/drops/").map_or(url, |(_, name)| name))
    };
    w.rows("SELECT id, name, _row, _file FROM t").iter().map(shorten).collect()
}

fn an_unchanged_row_keeps_the_file_that_brought_it(w: &World) {
    let select = "SELECT _row, _file, id, name FROM {rows}";
    let ways: [(&str, &[&str]); 6] = [
        ("replace", &[]),
        ("replace", &["--key", "id", "--changes"]),
        ("upsert", &["--key", "id"]),
        ("replace", &["--select", select]),
        ("upsert", &["--key", "id", "--select", select]),
        ("replace", &["--key", "id", "--select", "SELECT * FROM {rows}", "--scope", "region=eu"]),
    ];
    for (mode, flags) in ways {
        let (w, flags) = (&World::local(w.engine), [flags, &["--lineage"]].concat());
        w.load(mode, DAY_1, &["id,name\n1,a\n2,b\n"], &flags).publishes(&[("added", 2)]);
        let counts: &[_] = match flags.contains(&"--key") {
            true => &[("added", 1), ("updated", 1), ("unchanged", 1)],
            false => &[("added", 2), ("removed", 1), ("unchanged", 1)],
        };
        w.load(mode, DAY_2, &["id,name\n2,B\n1,a\n", "id,name\n3,c\n"], &flags).publishes(counts);
        let expected = ["1|a|2|2027-01-01/part-0.csv", "2|B|2|2027-01-02/part-0.csv", "3|c|2|2027-01-02/part-1.csv"];
        assert_eq!(origins(w), expected, "{flags:?}");
    }
}

fn equal_rows_without_a_key_keep_theirs(w: &World) {
    w.sql("CREATE TABLE t (_row int, id int, _file text, name varchar(9))");
    w.load("replace", DAY_1, &["id,name\n1,a\n1,a\n1,a\n2,b\n"], &["--lineage"]).is("published");
    w.load("replace", DAY_2, &["id,name\n2,b\n1,a\n1,a\n"], &["--lineage"])
        .publishes(&[("unchanged", 3), ("removed", 1)]);
    assert!(origins(w).iter().all(|row| row.ends_with("2027-01-01/part-0.csv")));
    assert_eq!(w.rows("SELECT count(*), count(DISTINCT _row) FROM t"), ["3|3"]);
}

fn appended_rows_name_their_member(w: &World) {
    w.load("append", DAY_1, &["id,name,File,row\n1,a,x,7\n"], &[]).is("published");
    w.put(
        &format!("{DAY_2}/z.zip"),
        zip(&[("a.csv", b"id,name,File,row\n2,b,y,8\n"), ("b.csv", b"id,name,File,row\n\n3,c,z,9\n")]),
    );
    w.load("append", DAY_2, &[], &["--lineage"]).is("published");
    assert_eq!(origins(w), ["1|a|NULL|NULL", "2|b|2|2027-01-02/z.zip#a.csv", "3|c|3|2027-01-02/z.zip#b.csv"]);
    assert_eq!(w.rows("SELECT t.file, t.row FROM t"), ["x|7", "y|8", "z|9"]);
}

fn a_users_table_needs_the_columns(w: &World) {
    w.sql("CREATE TABLE t (id int, name varchar(9))");
    w.load("replace", DAY_1, &["id,name\n1,a\n"], &["--lineage"]).is("failed").says(&["_file", "--new-columns add"]);
    w.sql("ALTER TABLE t ADD _file text; ALTER TABLE t ADD _row bigint");
    w.load("replace", DAY_2, &["1,a\n"], &["--lineage", "--header", "none"]).is("published");
    assert_eq!(origins(w), ["1|a|1|2027-01-02/part-0.csv"]);
}

fn a_select_has_to_return_them(w: &World) {
    let flags = ["--lineage", "--select", "SELECT id FROM {rows}"];
    w.load("replace", DAY_1, &["id,name\n1,a\n"], &flags).exits(2).says(&["_file and _row"]);
}

fn they_are_compared_where_they_are_the_key(w: &World) {
    let flags = ["--lineage", "--key", "_row"];
    w.load("replace", DAY_1, &["id,name\n1,a\n2,b\n"], &flags).is("published");
    w.load("replace", DAY_2, &["id,name\n2,b\n1,a\n"], &flags).publishes(&[("updated", 2)]);
}
