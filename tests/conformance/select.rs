//! `select` filters, converts and looks up while publishing.

use crate::support::*;

on_every_database!(local:
    the_guides_hourly_job_runs_over_a_range,
    its_result_is_not_rounded_silently,
    it_makes_a_missing_table_and_keeps_instants,
);

fn the_guides_hourly_job_runs_over_a_range(w: &World) {
    let guide = include_str!("../../docs/select.md")
        .split("```toml")
        .find(|block| block.contains("select ="))
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    std::fs::write(w.folder.path().join("bucketload.toml"), guide.replace("oss://bi-exports/", &w.source(""))).unwrap();
    w.sql(
        "CREATE TABLE shops (id int PRIMARY KEY, name varchar(20)); INSERT INTO shops VALUES (1, '北京'), (2, 'Köln')",
    );
    w.sql("CREATE TABLE sales (sale_id bigint PRIMARY KEY, shop varchar(20), amount decimal(12,2), status varchar(9))");
    let header = "sale_id,shop_id,cents,state\n";
    w.deliver("sales/2027/01/01/00", &[&format!("{header}1,1,1999,1\n0,1,5,1\n-3,2,5,0\n2,2,50,0\n2,1,51,0\n")]);
    w.deliver("sales/2027/01/15/07", &[header]);
    w.deliver("sales/2027/01/20/12", &[&format!("{header}3,,,1\n")]);
    w.deliver("sales/2027/01/31/23", &[&format!("{header}1,1,1999,0\n")]);
    let ran = w.run(&["import", "--job", "sales", "--date", "2027-01"]).exits(3);
    assert_eq!(ran.stdout.lines().filter(|line| line.contains("published in")).count(), 4);
    ran.says(&[
        "sales 2027-01-01T00 published",
        "2 added, 1 duplicate, 2 filtered",
        "744 drops: 4 published, 740 absent",
    ]);
    assert_eq!(w.rows("SELECT * FROM sales"), ["1|北京|19.99|open", "2|北京|0.51|open", "3|NULL|NULL|paid"]);
    w.run(&["import", "--job", "sales", "--mode", "append"]).exits(2).says(&["select", "append adds each part"]);
}

fn its_result_is_not_rounded_silently(w: &World) {
    w.sql("CREATE TABLE t (id int PRIMARY KEY, name decimal(5,2)); INSERT INTO t VALUES (2, 7.77)");
    let select = ["--select", "SELECT id, n / 1000.0 AS name FROM {rows}"];
    w.load("replace", DAY_1, &["id,n\n1,1230\n2,1239\n"], &select).is("failed").says(&[
        "select",
        "column name",
        "1.239",
        "--round",
    ]);
    w.import("replace", DAY_1, &[&select[..], &["--max-rejects", "1"]].concat())
        .publishes(&[("added", 1), ("rejected", 1)]);
    assert_eq!(w.table(), ["1|1.23", "2|7.77"]);
    w.run(&["rejects", "t"]).says(&["(select),2,name,1.239"]);
    w.load("replace", DAY_2, &["id,n\n1,1\n"], &["--select", "SELECT nothing_such FROM {rows}"])
        .is("failed")
        .says(&["nothing_such", "Correct the job's select"]);
}

fn it_makes_a_missing_table_and_keeps_instants(w: &World) {
    let flags = [
        "--select",
        "SELECT *, '' AS blank FROM {rows} WHERE id < 3;",
        "--scope",
        "dt={date}",
        "--timezone",
        "Asia/Shanghai",
    ];
    let part = "id,name,seen_at\n1,007,2027-01-01T08:00:00+08:00\n3,x,\n";
    w.load("replace", DAY_1, &[part], &flags).publishes(&[("added", 1), ("filtered", 1)]);
    assert_eq!(w.columns("t"), ["id bigint", "name text", "seen_at timestamptz", "blank text", "dt date"]);
    assert!(w.rows("SELECT name, blank, dt, seen_at FROM t")[0].starts_with("007||2027-01-01|2027-01-01 00:00:00"));
    w.import("replace", DAY_1, &[&flags[..], &["--reload"]].concat()).publishes(&[("unchanged", 1), ("filtered", 1)]);
}
