//! `select` filters, converts and looks up while publishing.

use crate::support::*;
use fastrand::Rng;

on_every_database!(local:
    the_guides_hourly_job_runs_over_a_range,
    its_result_is_not_rounded_silently,
    it_makes_a_missing_table_and_keeps_instants,
    selecting_everything_equals_no_select,
    text_stays_text_and_types_last_from_day_to_day,
    parts_that_arrive_apart_get_one_type,
    the_date_is_a_date,
    a_column_that_was_empty_at_first_is_compared_as_numbers,
    text_is_never_silently_compared_with_a_number,
    a_renamed_column_keeps_its_text,
    two_result_columns_of_one_name_are_refused,
    a_part_may_lack_a_column_that_the_query_does_not_use,
    a_computed_column_widens,
    the_last_row_wins_or_the_drop_is_refused,
    a_failure_names_the_row_or_the_header,
);
on_every_server!(expressions_see_the_sessions_zone_and_instants_stay_exact);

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

const EVERYTHING: [&str; 2] = ["--select", "SELECT * FROM {rows}"];

fn selecting_everything_equals_no_select(w: &World) {
    let instant = w.pick("timestamptz", "timestamp(6) NULL", "timestamptz");
    let timestamp = w.pick("timestamp", "datetime(6)", "timestamp");
    let pools: [(&[&str], &[&str]); 9] = [
        (&["text", "varchar(4)"], &["1.1", "1.10", "5%", "NA", "12"]),
        (&["text", "int"], &["7", "12", "007", "NULL"]),
        (&["decimal(12,3)", "double precision", "text"], &["1.234", "12.5", "3", "$1,000.25"]),
        (&["decimal(12,3)", "int"], &["1.234", "2,5", "4"]),
        (&["decimal(6,2)", "int"], &["1", "2.5", "0.125", "oops"]),
        (&["date", timestamp, "text"], &["2027-01-05", "13/02/2027", "01/02/2027", "2027-01-05 10:30"]),
        (&[instant, timestamp], &["2027-01-05T10:30:00+02:00", "2027-06-05 10:30:00.25"]),
        (&["boolean", "text"], &["true", "FALSE", "Y", "0"]),
        (&["date", "bigint"], &["20270105", "20270230"]),
    ];
    let mut random = Rng::with_seed(number_from_environment("SEED", 11));
    let rounds = number_from_environment("ROUNDS", if w.engine == Engine::Sqlite { 40 } else { 8 });
    let mut published = 0;
    for round in 0..rounds {
        let chosen = [(); 2].map(|()| *random.choice(&pools).unwrap());
        let kinds = chosen.map(|(kinds, _)| *random.choice(kinds).unwrap());
        let (exists, mode) = (round % 2 == 0, random.choice(["replace", "upsert"]).unwrap());
        for table in ["plain", "selected"].iter().filter(|_| exists) {
            w.sql(&format!("CREATE TABLE {table}{round} (id int PRIMARY KEY, a {}, b {})", kinds[0], kinds[1]));
        }
        let limit = random.choice(["0", "100%"]).unwrap();
        for date in [DAY_1, DAY_2] {
            let values = chosen.map(|(_, values)| [(); 2].map(|()| *random.choice(values).unwrap()));
            let mut row = |id: u32| {
                let cells = values.map(|values| if random.u8(..8) == 0 { "" } else { random.choice(values).unwrap() });
                format!("{},\"{}\",\"{}\"\n", id.min(3), cells[0], cells[1])
            };
            let part = "id,a,b\n".to_string() + &(1..5).map(&mut row).collect::<String>();
            w.put(&format!("{round}/{date}.csv"), &part);
            let import = |name: &str, flags: &[&str]| {
                let (table, source) = (format!("{name}{round}"), w.source(&format!("{round}/{{date}}.csv")));
                let command = ["import", &source, "--table", &table, "--date", date, "--mode", mode, "--key", "id"];
                let settings = ["--max-rejects", limit, "--timezone", "Asia/Shanghai", "--allow", "shrink,empty"];
                let ran = w.run(&[&command[..], &settings, flags].concat());
                let rows =
                    (ran.code == Some(0)).then(|| (w.columns(&table), w.rows(&format!("SELECT * FROM {table}"))));
                (rows, ran)
            };
            let ((plain, _), (selected, ran)) = (import("plain", &[]), import("selected", &EVERYTHING));
            assert_eq!(selected, plain, "round {round}, {date}, {kinds:?}, {limit}:\n{part}{ran:?}");
            if plain.is_none() {
                break;
            }
            published += 1;
        }
    }
    assert!(published >= rounds / 2, "only {published} drops were published");
}

fn text_stays_text_and_types_last_from_day_to_day(w: &World) {
    w.sql("CREATE TABLE t (id int PRIMARY KEY, name text)");
    w.load("replace", DAY_1, &["id,name\n1,1.1\n2,1.10\n3,5%\n4,NA\n"], &EVERYTHING).is("published");
    assert_eq!(w.table(), ["1|1.1", "2|1.10", "3|5%", "4|NA"]);

    w.sql("DROP TABLE t");
    let flags = ["--select", "SELECT id, trim(code) AS name FROM {rows} WHERE qty > 9", "--key", "id"];
    w.load("upsert", DAY_2, &["id,code,qty\n1, 1.10 ,10\n2,A2,9\n"], &flags).is("published");
    w.load("upsert", DAY_3, &["id,code,qty\n2,12,100\n3,13,\n"], &flags).is("published");
    w.load("upsert", "2027-01-04", &["id,code,qty\n3,,10.5\n"], &flags).is("published");
    assert_eq!(
        (w.table(), &w.columns("t")[1]),
        (["1|1.10", "2|12", "3|NULL"].map(String::from).to_vec(), &"name text".into())
    );
    w.load("upsert", "2027-01-05", &["id,code,qty\n4,x,10\n5,y,many\n"], &flags).is("failed").says(&[
        "part-0.csv",
        "row 3",
        "qty",
        "many",
    ]);
}

fn parts_that_arrive_apart_get_one_type(w: &World) {
    let flags = ["--select", "SELECT id, code AS name FROM {rows} WHERE qty > 9", "--ready", "parts:3"];
    for (index, rows) in ["1,1.10,\n2,1.5,", "3,+2.5,10", "4,x,10.5\n5,y,8.5"].iter().enumerate() {
        w.put(&format!("{DAY_1}/{index}.csv"), format!("id,code,qty\n{rows}\n"));
        w.import("replace", DAY_1, &flags).is(if index < 2 { "incomplete" } else { "published" });
    }
    assert_eq!(w.table(), ["3|+2.5", "4|x"]);
}

fn the_date_is_a_date(w: &World) {
    let select =
        "SELECT id, {date} AS dt, '{date}' AS name, 'of {date}' AS note -- it's {rows}\nFROM {rows} WHERE day = {date}";
    w.load("replace", DAY_2, &["id,day\n1,2027-01-01\n2,2027-01-02\n"], &["--select", select])
        .publishes(&[("added", 1), ("filtered", 1)]);
    assert_eq!(w.rows("SELECT * FROM t"), ["2|2027-01-02|2027-01-02|of 2027-01-02"]);
    assert_eq!(w.columns("t")[1], "dt date");

    w.put("hours/2027/01/02/05/a.csv", "id,seen\n1,2027-01-02 04:59\n2,2027-01-02 05:00\n");
    let source = w.source("hours/{date:%Y/%m/%d/%H}/a.csv");
    let select = "SELECT id FROM {rows} WHERE seen >= {date}";
    w.run(&["import", &source, "--table", "h", "--mode", "replace", "--date", "2027-01-02T05", "--select", select])
        .exits(0);
    assert_eq!(w.rows("SELECT * FROM h"), ["2"]);
}

fn the_last_row_wins_or_the_drop_is_refused(w: &World) {
    w.sql("CREATE TABLE t (id int PRIMARY KEY, name varchar(9), version int)");
    w.sql("CREATE TABLE shops (shop int, city varchar(9)); INSERT INTO shops VALUES (1, 'x'), (2, 'y'), (3, 'p'), (3, 'q')");
    let through_cte = ["--select", "WITH kept AS (SELECT * FROM {rows} r) SELECT id, name, version FROM kept r"];
    w.load("upsert", DAY_1, &["id,name,version\n1,a,1\n1,a,1\n2,b,1\n"], &through_cte)
        .publishes(&[("added", 2), ("duplicate", 1)]);
    w.load("upsert", DAY_2, &["id,name,version\n1,new,3\n2,b,1\n1,old,2\n"], &through_cte)
        .is("failed")
        .says(&["id=1", "latest_by"]);
    w.import("upsert", DAY_2, &[&through_cte[..], &["--latest-by", "version"]].concat()).is("published");
    assert_eq!(w.table(), ["1|new", "2|b"]);

    let joined = [
        "--select",
        "SELECT id, city AS name FROM shops JOIN {rows} /* drop */ AS r ON r.shop = shops.shop ORDER BY id",
    ];
    w.load("upsert", DAY_3, &["id,shop\n1,2\n2,1\n1,1\n2,2\n"], &joined).is("published");
    assert_eq!(w.table(), ["1|x", "2|y"]);
    w.load("upsert", "2027-01-04", &["id,shop\n1,3\n"], &joined).is("failed").says(&["id=1"]);
}

fn a_failure_names_the_row_or_the_header(w: &World) {
    w.sql("CREATE TABLE t (id int PRIMARY KEY, name varchar(3))");
    let select = format!("SELECT id, upper({0}label{0}) AS name FROM {{rows}}", w.pick("\"", "`", "\""));
    let flags = ["--select", &select];
    w.load("upsert", DAY_1, &["id,label\n1,a\n"], &flags).is("published");
    w.load("upsert", DAY_2, &["id,label\n1,b\n4711,long\n"], &flags).is("failed").says(&["id=4711, name=LONG"]);
    w.run(&["rejects", "t", "--date", DAY_2]).exits(0).says(&["(select)", "id=4711"]);
    w.load("upsert", DAY_3, &["id,title\n1,c\n"], &flags).is("failed").says(&["had label", "--columns title=label"]);
    assert_eq!(w.table(), ["1|A"]);
    w.import("upsert", DAY_3, &[&flags[..], &["--columns", "title=label"]].concat()).publishes(&[("updated", 1)]);
}

fn expressions_see_the_sessions_zone_and_instants_stay_exact(w: &World) {
    let url = w.url.clone() + w.pick("?options=-cTimeZone%3DAsia/Shanghai", "?timezone=%2B08:00", "");
    let select = "SELECT *, CAST(seen AS date) AS day FROM {rows}";
    let flags = ["--to", &url, "--key", "id", "--timezone", "America/Lima", "--select", select];
    let part = "id,seen,born\n1,2027-01-01T01:00:00Z,\n1,2027-01-04T16:30:00.25Z,1850-01-01T00:00:00Z\n";
    w.load("replace", DAY_1, &[part], &flags).publishes(&[("added", 1), ("duplicate", 1)]);
    assert_eq!(w.columns("t"), ["id bigint", "seen timestamptz", "born timestamptz", "day date"]);
    let exact = "t WHERE seen = '2027-01-04 16:30:00.25' AND born = '1850-01-01 00:00:00' AND day = '2027-01-05'";
    assert_eq!(w.count(exact), 1, "{:?}", w.rows("SELECT * FROM t"));
    let ran = w.load("replace", DAY_2, &["id,seen,born\n1,9999-01-01T00:00:00Z,\n"], &flags);
    if w.engine.is_mysql() {
        ran.is("failed").says(&["2038", "--columns seen=:timestamp"]);
    } else {
        ran.publishes(&[("updated", 1)]);
    }
}

fn a_column_that_was_empty_at_first_is_compared_as_numbers(w: &World) {
    let flags = ["--select", "SELECT id, qty, qty AS copy FROM {rows} WHERE qty IS NULL OR qty > '50'"];
    w.load("replace", DAY_1, &["id,qty\n1,\n"], &flags).is("published");
    w.load("replace", DAY_2, &["id,qty\n1,9\n2,100\n"], &flags).is("published");
    assert_eq!(w.rows("SELECT * FROM t"), ["2|100|100"]);
    assert_eq!(w.columns("t"), ["id bigint", "qty bigint", "copy bigint"]);
}

fn text_is_never_silently_compared_with_a_number(w: &World) {
    w.sql("CREATE TABLE t (id int, name text)");
    let select = ["--select", "SELECT * FROM {rows} r WHERE r.name >= 50"];
    let ran = w.load("replace", DAY_1, &["id,name\n1,9\n2,100\n"], &select);
    if !w.engine.is_mysql() {
        ran.is("failed").says(&["--columns"]);
        w.import("replace", DAY_1, &[&select[..], &["--columns", "name=:bigint"]].concat()).is("published");
    }
    assert_eq!(w.table(), ["2|100"]);
}

fn a_renamed_column_keeps_its_text(w: &World) {
    w.sql("CREATE TABLE t (id int, name text)");
    let flags = ["--select", "SELECT id, r.ref_no AS name FROM {rows} r"];
    w.load("replace", DAY_1, &["id,Ref No\n1,1.10\n2,1.1\n3,1.125\n"], &flags).is("published");
    assert_eq!(w.table(), ["1|1.10", "2|1.1", "3|1.125"]);
}

fn two_result_columns_of_one_name_are_refused(w: &World) {
    w.sql("CREATE TABLE t (id int, name text)");
    let flags = ["--select", "SELECT *, upper(name) AS name FROM {rows}"];
    w.load("replace", DAY_1, &["id,name\n1,a\n"], &flags)
        .is("failed")
        .says(&[w.pick("two columns", "Duplicate column", "two columns"), "name"]);
    assert_eq!(w.count("t"), 0);
}

fn a_part_may_lack_a_column_that_the_query_does_not_use(w: &World) {
    let flags = |select| ["--key", "id", "--select", select];
    w.deliver(DAY_1, &["id,name,extra\n1,a,b\n", "id,name\n2,c\n"]);
    w.import("upsert", DAY_1, &flags("SELECT r.* FROM {rows} r")).is("failed").says(&["lacks", "extra"]);
    w.import("upsert", DAY_1, &flags("SELECT id * 1 AS id, name FROM {rows}")).publishes(&[("added", 2)]);
}

fn a_computed_column_widens(w: &World) {
    let flags = ["--select", "SELECT id, cents / 100.0 AS amount FROM {rows}"];
    w.load("replace", DAY_1, &["id,cents\n1,100\n"], &flags).is("published");
    w.load("replace", DAY_2, &["id,cents\n1,1500000001\n"], &flags).is("published");
    assert_eq!(w.count("t WHERE amount + 0 = 15000000.01"), 1);
}
