//! The table stays the user's, whatever they have built on it.

use crate::support::*;

on_every_database!(local:
    views_grants_indexes_and_triggers_survive,
    a_referenced_table_needs_a_key,
    two_rows_may_swap_a_unique_value,
    partitions_keep_their_own_rows,
    odd_names_work,
    a_table_that_we_made_grows_and_another_does_not,
    a_widened_column_keeps_all_that_the_user_gave_it,
    a_wide_table_loads,
    a_large_change_refreshes_the_statistics,
);

fn views_grants_indexes_and_triggers_survive(w: &World) {
    w.sql("CREATE TABLE t (id int, name varchar(9)); CREATE TABLE written (id int); CREATE VIEW v AS SELECT name FROM t; CREATE INDEX two ON t (id, name)");
    for (event, row) in [("INSERT", "NEW"), ("DELETE", "OLD")] {
        let (trigger, body) = (
            format!("CREATE TRIGGER on_{event} AFTER {event} ON t FOR EACH ROW"),
            format!("INSERT INTO written VALUES ({row}.id)"),
        );
        let function = format!(
            "CREATE FUNCTION f_{event}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {body}; RETURN NULL; END $$; {trigger} EXECUTE FUNCTION f_{event}()"
        );
        w.sql(w.pick(&function, &format!("{trigger} {body}"), &format!("{trigger} BEGIN {body}; END")));
    }
    w.sql(w.pick("GRANT SELECT ON t TO PUBLIC", "GRANT REFERENCES ON t TO importer@'127.0.0.1'", ""));
    let structure = || {
        w.rows(w.pick(
            "SELECT oid, relname, relacl FROM pg_class WHERE relname IN ('t', 'v', 'two')",
            "SELECT index_name, column_name FROM information_schema.statistics WHERE table_schema = DATABASE() AND table_name = 't'
             UNION ALL SELECT grantee, privilege_type FROM information_schema.table_privileges WHERE table_schema = DATABASE()",
            "SELECT rootpage, sql FROM sqlite_schema WHERE tbl_name IN ('t', 'v')",
        ))
    };
    let before = structure();
    w.load("replace", DAY_1, &["id,name\n1,a\n2,b\n"], &[]).is("published");
    w.load("replace", DAY_2, &["id,name\n1,a\n3,c\n"], &[]).is("published");
    w.load("replace", DAY_3, &["id,name\n3,c\n1,a\n"], &[]).publishes(&[("unchanged", 2)]);
    assert_eq!((structure(), w.rows("SELECT * FROM v")), (before, vec!["a".into(), "c".into()]));
    assert_eq!(w.rows("SELECT * FROM written"), ["1", "2", "2", "3"]);
}

fn a_referenced_table_needs_a_key(w: &World) {
    w.sql("CREATE TABLE t (id int NOT NULL UNIQUE, name text); CREATE TABLE child (id int, FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE)");
    w.sql("INSERT INTO t VALUES (1, 'a'), (2, 'b'); INSERT INTO child VALUES (1)");
    w.load("replace", DAY_1, &["id,name\n1,A\n3,c\n"], &[]).exits(2).says(&["child", "--key"]);
    w.import("replace", DAY_1, &["--key", "id"]).publishes(&[("updated", 1), ("added", 1), ("removed", 1)]);
    w.load("replace", DAY_2, &["id,name\n1,A\n3,c\n"], &["--key", "id"]).publishes(&[("unchanged", 2)]);
    assert_eq!(w.rows("SELECT * FROM child"), ["1"]);
}

fn two_rows_may_swap_a_unique_value(w: &World) {
    w.sql("CREATE TABLE t (id int PRIMARY KEY, name varchar(9) UNIQUE, mine int); INSERT INTO t VALUES (1, 'a', 10), (2, 'b', 20), (3, 'c', 30)");
    w.load("replace", DAY_1, &["id,name\n1,b\n2,a\n4,c\n"], &[]).publishes(&[
        ("updated", 2),
        ("added", 1),
        ("removed", 1),
    ]);
    assert_eq!(w.rows("SELECT * FROM t"), ["1|b|10", "2|a|20", "4|c|NULL"]);
    w.load("replace", DAY_2, &["id,name\n1,b\n2,a\n4,c\n"], &[]).publishes(&[("unchanged", 3)]);
}

fn partitions_keep_their_own_rows(w: &World) {
    w.sql(w.pick(
        "CREATE TABLE t (id int, name text) PARTITION BY RANGE (id);
         CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10); CREATE TABLE high PARTITION OF t FOR VALUES FROM (10) TO (20)",
        "CREATE TABLE t (id int, name text) PARTITION BY RANGE (id) (PARTITION low VALUES LESS THAN (10), PARTITION high VALUES LESS THAN (20))",
        "CREATE TABLE t (id int, name text, part int DEFAULT 1, PRIMARY KEY (part, id)) WITHOUT ROWID",
    ));
    w.load("replace", DAY_1, &["id,name\n1,a\n2,b\n11,k\n12,l\n"], &[]).is("published");
    w.load("replace", DAY_2, &["id,name\n2,b\n11,k\n12,L\n"], &[]).publishes(&[
        ("unchanged", 2),
        ("added", 1),
        ("removed", 2),
    ]);
    w.load("replace", DAY_3, &["id,name\n2,b\n11,k\n12,L\n"], &[]).publishes(&[("unchanged", 3)]);
    assert_eq!(w.table(), ["11|k", "12|L", "2|b"]);
}

fn odd_names_work(w: &World) {
    w.sql(w.pick("CREATE SCHEMA \"Sales\" AUTHORIZATION importer", "DO 0", ""));
    let (table, quote) = (format!("{}.订单 Of'Day", w.pick("Sales", &w.name, "main")), w.pick("\"", "`", "\""));
    let text = "'); DROP TABLE t; -- \\' ? $1 %s";
    w.put("a.csv", format!("编号,Select,\"a \"\"b`\",xmin\n1,{text},x,y\n2,b,x,y\n"));
    w.run(&["import", &w.source("a.csv"), "--table", &table, "--mode", "replace"]).exits(0);
    w.put("a.csv", format!("编号,Select,\"a \"\"b`\",xmin\n1,{text},z,y\n3,c,x,y\n"));
    let flags = ["--mode", "replace", "--key", "编号", "--changes", "--json"];
    w.run(&[&["import", &w.source("a.csv"), "--table", &table.replace("Of", "of")], &flags[..]].concat()).publishes(&[
        ("updated", 1),
        ("added", 1),
        ("removed", 1),
    ]);
    let from = format!("{}{quote}订单 Of'Day{quote}", w.pick("\"Sales\".", "", ""));
    assert_eq!(
        w.rows(&format!("SELECT 编号, {quote}select{quote}, a_b, xmin_ FROM {from}")),
        [format!("1|{text}|z|y"), "3|c|x|y".into()]
    );
}

fn a_table_that_we_made_grows_and_another_does_not(w: &World) {
    let flags = ["--changes", "--allow", "shrink"];
    w.load("replace", DAY_1, &["id,qty,price,day,zip\n1,2,1.5,2027-01-01,12345\n"], &flags).is("published");
    let wider = "id,qty,price,day,zip,extra\n1,2,1.5,2027-01-01,12345,\n2,2.5,0.125,2027-01-02 10:30,01234,x\n";
    w.load("replace", DAY_2, &[wider], &flags)
        .publishes(&[("unchanged", 1), ("added", 1)])
        .says(&["widened", "added the column extra"]);
    assert_eq!(
        w.columns("t"),
        ["id bigint", "qty decimal(15,1)", "price decimal(15,3)", "day timestamp", "zip text", "extra text"]
    );
    assert_eq!(
        w.rows("SELECT zip, day FROM t WHERE qty < 10 AND price < 10").iter().map(|row| &row[..25]).collect::<Vec<_>>(),
        ["01234|2027-01-02 10:30:00", "12345|2027-01-01 00:00:00"]
    );
    w.load("replace", DAY_3, &["id,qty,price,day,zip,extra\nn/k,2,1,2027-01-03,1,\n"], &flags)
        .is("failed")
        .says(&["column id", "not a number"]);

    let w = &World::local(w.engine);
    w.sql("CREATE TABLE t (id int, name varchar(3))");
    w.load("append", "2027-02-01", &["id,name,extra\n1,a,x\n"], &[])
        .is("failed")
        .says(&["no column extra", "--new-columns"]);
    w.import("append", "2027-02-01", &["--new-columns", "ignore"]).publishes(&[("added", 1)]);
    w.load("append", "2027-02-02", &["Nr,name\n2,long\n"], &["--columns", "Nr=id"])
        .is("failed")
        .says(&["longer than 3"]);
}

fn a_widened_column_keeps_all_that_the_user_gave_it(w: &World) {
    w.load("append", DAY_1, &["id,name\n1,a\n"], &[]).is("published");
    let comment = w.pick("", " COMMENT 'it''s, mine'", " /* (it's, mine */");
    w.sql(&format!(
        "ALTER TABLE t ADD COLUMN zip bigint DEFAULT 7{comment}; ALTER TABLE t ADD shipped  date DEFAULT '2020-02-02'{comment};
         CREATE UNIQUE INDEX by_id ON t (id); CREATE INDEX by_day ON t (shipped); CREATE VIEW v AS SELECT name FROM t;
         CREATE TABLE child (id bigint, FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE); INSERT INTO child VALUES (1)"
    ));
    w.sql(w.pick(
        "COMMENT ON COLUMN t.shipped IS 'it''s, mine'",
        "DO 0",
        "CREATE TRIGGER kept BEFORE UPDATE ON t BEGIN SELECT RAISE(ABORT, 'a trigger fired'); END",
    ));
    let built_on_it = || {
        w.rows(w.pick(
            "SELECT indexname FROM pg_indexes WHERE tablename = 't' UNION ALL SELECT col_description('t'::regclass, 5)",
            "SELECT column_name, column_comment, column_key FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = 't'",
            "SELECT sql FROM sqlite_schema WHERE tbl_name IN ('t', 'v', 'child') AND name <> 't'",
        ))
    };
    let before = built_on_it();
    w.load("append", DAY_2, &["id,name,zip,shipped\n2,b,01234,2027-01-02 10:30\n"], &[]).publishes(&[("added", 1)]);
    w.load("append", DAY_3, &["id,name,zip,shipped\n3,c,1,2027-01-03 10:30\n"], &[])
        .is("published")
        .never_says("widened");
    w.sql("INSERT INTO t (id) VALUES (4)");
    assert_eq!(w.columns("t")[3..], ["zip text", "shipped timestamp"]);
    let rows = w.rows("SELECT id, zip, shipped FROM t");
    let rows: Vec<_> = rows.iter().map(|row| row.trim_end_matches(".000000")).collect();
    let by_default = w.pick("4|7|2020-02-02 00:00:00", "4|7|2020-02-02 00:00:00", "4|7|2020-02-02");
    assert_eq!(rows, ["1|7|2020-02-02 00:00:00", "2|01234|2027-01-02 10:30:00", "3|1|2027-01-03 10:30:00", by_default]);
    assert_eq!((built_on_it(), w.count("child"), w.count("v")), (before, 1, 4));
}

fn a_wide_table_loads(w: &World) {
    let row = |word: &str| (0..210).map(|index| format!("{word}{index}")).collect::<Vec<_>>().join(",");
    w.deliver(DAY_1, &[&format!("id,{}\n1,{}\n", row("name"), row("a"))]);
    if w.engine == Engine::MySql {
        w.import("replace", DAY_1, &["--key", "id"]).is("failed").says(&["SESSION_VARIABLES_ADMIN"]);
    }
    let url = if w.engine == Engine::MySql { w.user("", "SESSION_VARIABLES_ADMIN") } else { w.url.clone() };
    let flags = ["--key", "id", "--changes", "--to", &url];
    w.import("replace", DAY_1, &flags).publishes(&[("added", 1)]);
    w.load("replace", DAY_2, &[&format!("id,{}\n1,{}\n", row("name"), row("b"))], &flags).publishes(&[("updated", 1)]);
    assert_eq!(w.rows("SELECT name0, name209 FROM t"), ["b0|b209"]);
}

#[test]
#[ignore = "needs servers"]
fn row_level_security_decides_which_rows_go_in() {
    let w = World::local(Engine::Postgres);
    w.sql("CREATE TABLE t (id int, name text); ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY low ON t USING (id < 10)");
    w.sql("INSERT INTO t VALUES (20, 'theirs')");
    w.load("append", DAY_1, &["id,name\n1,a\n11,b\n2,c\n"], &[]).is("failed").says(&["row 3", "row-level security"]);
    w.import("append", DAY_1, &["--max-rejects", "1"]).publishes(&[("added", 2), ("rejected", 1)]);
    w.load("replace", DAY_2, &["id,name\n1,a\n3,d\n"], &[]).publishes(&[
        ("unchanged", 1),
        ("added", 1),
        ("removed", 1),
    ]);
    assert_eq!(w.table(), ["1|a", "20|theirs", "3|d"]);
}

#[test]
#[ignore = "needs servers"]
fn the_files_may_supply_an_identity_that_is_not_the_key() {
    let w = World::local(Engine::Postgres);
    w.sql("CREATE TABLE t (code text PRIMARY KEY, id int GENERATED ALWAYS AS IDENTITY, name text); ALTER TABLE t OWNER TO importer");
    w.load("replace", DAY_1, &["code,id,name\nx,1,a\ny,2,b\n"], &[]).publishes(&[("added", 2)]);
    w.load("replace", DAY_2, &["code,id,name\nx,1,A\ny,2,b\n"], &[]).publishes(&[("updated", 1), ("unchanged", 1)]);
    w.load("upsert", DAY_3, &["code,id,name\ny,3,b\n"], &[]).publishes(&[("updated", 1)]);
    assert_eq!(w.table(), ["1|A", "3|b"]);
}

#[test]
#[ignore = "needs servers"]
fn a_keyless_table_that_we_made_can_be_in_a_publication() {
    let w = World::local(Engine::Postgres);
    w.sql("CREATE PUBLICATION everything FOR ALL TABLES");
    w.load("replace", DAY_1, &["id,name\n1,a\n2,b\n"], &["--changes"]).is("published");
    w.load("replace", DAY_2, &["id,name\n1,a\n3,c\n"], &["--changes"]).is("published");
    assert_eq!(w.table(), ["1|a", "3|c"]);
}

fn a_large_change_refreshes_the_statistics(w: &World) {
    w.load("replace", DAY_1, &[&numbered(0..3000, "a")], &["--key", "id"]).is("published");
    let estimate = w.pick(
        "SELECT count(*) FROM pg_stats WHERE tablename = 't'",
        "SELECT count(*) * 2 FROM mysql.innodb_table_stats WHERE database_name = DATABASE() AND table_name = 't' AND n_rows > 2000",
        "SELECT count(*) * 2 FROM sqlite_stat1 WHERE tbl = 't'",
    );
    assert_eq!(w.rows(estimate), ["2"]);
}

#[test]
#[ignore = "needs servers"]
fn rebuild_keeps_what_is_built_on_the_table() {
    let w = &World::local(Engine::Postgres);
    w.sql(
        "CREATE TABLE t (id int PRIMARY KEY, name text UNIQUE); CREATE INDEX part ON t (name DESC) WITH (fillfactor = 70) WHERE id > 0;
         CREATE INDEX noted ON t (id, name); COMMENT ON INDEX noted IS 'mine'; CREATE VIEW v AS SELECT name FROM t GROUP BY id;
         GRANT SELECT ON t TO PUBLIC; INSERT INTO t VALUES (1, 'a'), (2, 'b'); ALTER TABLE t OWNER TO importer",
    );
    let structure = || {
        w.rows("SELECT pg_get_indexdef(indexrelid), obj_description(indexrelid), relacl FROM pg_index JOIN pg_class c ON c.oid = indrelid WHERE relname = 't'")
    };
    let (before, rebuild) = (structure(), ["--publish", "rebuild"]);
    w.load("replace", DAY_1, &["id,name\n3,c\n4,c\n"], &rebuild).is("failed").says(&["(name)=(c)"]);
    assert_eq!(w.table(), ["1|a", "2|b"]);
    w.load("replace", DAY_1, &["id,name\n3,x\n4,d\n3,c\n"], &rebuild).publishes(&[
        ("added", 2),
        ("removed", 2),
        ("duplicate", 1),
    ]);
    assert_eq!((structure(), w.rows("TABLE v")), (before, vec!["c".into(), "d".into()]));
}
