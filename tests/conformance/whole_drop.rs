//! What belongs to a whole drop is decided once for it.

use crate::support::*;
use fastrand::Rng;
use serde_json::json;

on_every_database!(local:
    a_part_that_lacks_a_column_blanks_nothing,
    several_tables_files_do_not_make_one_table,
    a_staged_drop_has_one_decimal_mark,
    appended_rows_that_a_later_part_contradicts_stop_the_drop,
    how_rows_are_split_never_changes_the_table,
    a_rule_for_a_header_that_no_file_has_is_an_error,
    an_unload_loses_no_row_to_a_header,
    an_unloads_schema_names_its_fields_and_a_row_of_nulls_counts,
    an_empty_column_takes_its_type_from_its_first_values,
    a_first_table_fits_the_whole_drop_however_it_arrives,
    a_rename_is_met_by_a_header_that_has_the_new_name,
    the_advice_on_doubtful_appended_rows_works_without_a_part_id,
    a_failed_first_import_does_not_block_the_corrected_one,
    an_unused_table_keeps_what_its_user_built_on_it,
);
on_every_database!(bucket: a_clean_drop_is_fetched_once);

const MODES: [&str; 3] = ["append", "replace", "upsert"];

fn a_part_that_lacks_a_column_blanks_nothing(w: &World) {
    w.sql("CREATE TABLE t (id int PRIMARY KEY, name text, price int); INSERT INTO t VALUES (1, 'a', 10), (2, 'b', 20)");
    let (whole, narrow) = ("id,name,price\n1,A,11\n", "id,name\n2,B\n");
    for (date, parts, lacking) in
        [(DAY_1, [whole, narrow], "part-1.csv lacks"), (DAY_2, [narrow, whole], "part-0.csv lacks")]
    {
        w.load("upsert", date, &parts, &["--allow", "columns"]).is("failed").says(&[lacking, "price", "--files"]);
        w.import("replace", date, &[]).is("held").says(&[lacking, "NULL", "price"]);
        w.import("upsert", date, &["--select", "SELECT * FROM {rows}"]).is("failed").says(&[lacking]);
    }
    assert_eq!(w.rows("SELECT * FROM t"), ["1|a|10", "2|b|20"]);
    w.import("upsert", DAY_1, &["--files", "part-1.csv"]).publishes(&[("updated", 1)]);
    assert_eq!(w.rows("SELECT * FROM t"), ["1|a|10", "2|B|20"]);
    // Appended rows are new, so they have no value to lose.
    w.load("append", DAY_3, &["id,name,price\n3,c,30\n", "id,name\n4,d\n"], &[]).publishes(&[("added", 2)]);
}

fn several_tables_files_do_not_make_one_table(w: &World) {
    let parts = ["id,name,city\n1,a,x\n", "id,price,qty\n1,2,3\n", "id,name,city\n2,b,y\n"];
    for mode in ["append", "replace"] {
        w.load(mode, DAY_1, &parts, &[]).is("failed").says(&[
            "part-0.csv and 1 more (city, id, name)",
            "part-1.csv (id, price, qty)",
            "--files",
        ]);
        assert!(w.try_records("SELECT * FROM t").is_err());
    }
    // Nor do they when they arrive one by one. An export that gains a column is still one table.
    w.load("append", DAY_2, &parts[..1], &[]).is("published");
    w.load("append", DAY_2, &parts[..2], &[]).is("failed").says(&["part-1.csv", "little in common"]);
    w.load("append", DAY_2, &[parts[0], "id,name,city,zip\n3,c,z,9\n"], &[]).is("published");
    assert_eq!(w.rows("SELECT id, name, city, zip FROM t"), ["1|a|x|NULL", "3|c|z|9"]);
    assert_eq!(w.columns("t").len(), 5);
}

const PRESUMED: &str = "id,price\n1,1.234\n";
const BY_COMMA: &str = "id,price\n2,\"2.345,50\"\n3,1.234\n";

/// Each row's price in thousandths.
fn prices(w: &World) -> Vec<String> {
    w.rows(&format!("SELECT id, CAST(round(price * 1000) AS {}) FROM t", w.pick("bigint", "signed", "int")))
}

fn a_staged_drop_has_one_decimal_mark(w: &World) {
    w.sql("CREATE TABLE t (id int PRIMARY KEY, price decimal(12,3))");
    let by_comma = ["1|1234000", "2|2345500", "3|1234000"];
    w.load("replace", DAY_1, &[PRESUMED, BY_COMMA], &["--parallel", "1"]).publishes(&[("added", 3)]);
    assert_eq!(prices(w), by_comma);

    // The shard that publishes reads the other's part again.
    w.load("upsert", DAY_2, &[PRESUMED, BY_COMMA], &["--shard", "0/2"]).is("loaded");
    w.import("upsert", DAY_2, &["--shard", "1/2"]).publishes(&[("unchanged", 3)]);

    // A corrected part takes back what it had shown.
    w.put(&format!("{DAY_3}/part-0.csv"), PRESUMED);
    w.put(&format!("{DAY_3}/part-1.csv"), BY_COMMA);
    w.import("upsert", DAY_3, &["--ready", "parts:3"]).is("incomplete");
    w.put(&format!("{DAY_3}/part-1.csv"), "id,price\n2,2.5\n");
    w.import("upsert", DAY_3, &["--ready", "parts:2"]).publishes(&[("updated", 2)]);
    assert_eq!(prices(w), ["1|1234", "2|2500", "3|1234000"]);
}

fn appended_rows_that_a_later_part_contradicts_stop_the_drop(w: &World) {
    w.sql("CREATE TABLE t (id int, price decimal(12,3), _part_id bigint)");
    w.load("append", DAY_1, &[PRESUMED], &[]).is("published");
    w.put(&format!("{DAY_1}/part-1.csv"), BY_COMMA);
    for flags in [&[][..], &[], &["--decimal", ","]] {
        w.import("append", DAY_1, flags).is("failed").says(&["part-0.csv", "price", "--decimal", "--reload"]);
        assert_eq!(prices(w), ["1|1234"]);
    }
    w.import("append", DAY_1, &["--decimal", ",", "--reload"]).is("published");
    assert_eq!(prices(w), ["1|1234000", "2|2345500", "3|1234000"]);

    // Neither of these needs a survey, so both are in before either can be checked against the other.
    w.load("append", DAY_2, &[PRESUMED, "id;price\n2;2,5\n"], &[]).is("failed").says(&["part-0.csv", "--reload"]);
    w.import("append", DAY_2, &[]).is("failed");
}

fn how_rows_are_split_never_changes_the_table(w: &World) {
    let mut random = Rng::with_seed(number_from_environment("SEED", 7));
    let rounds = number_from_environment("ROUNDS", if w.engine == Engine::Sqlite { 45 } else { 6 });
    let mut published = 0;
    for round in 0..rounds {
        let (mode, delimiter) = (MODES[round as usize % 3], random.choice([",", ",", ";"]).unwrap());
        let mut pool = |doubtful: &'static str, clear: [&'static str; 4]| {
            [
                doubtful,
                "",
                random.choice(clear).unwrap(),
                random.choice(clear).filter(|_| random.u8(..6) == 0).unwrap_or(""),
            ]
        };
        let pools = [
            pool("1.234", ["12.5", "2.345,50", "0,5", "7"]),
            pool("5.678", ["1,234.5", "3,25", "9,876", "7"]),
            pool("01/02/2027", ["13/02/2027", "02/14/2027", "25/12/2027", "2027-03-04"]),
        ];
        let mut row = |id: usize| {
            let cells = pools.map(|pool| format!("{delimiter}\"{}\"", random.choice(pool).unwrap()));
            format!("{id}{}\n", cells.concat())
        };
        let rows: Vec<_> = (0..6).map(&mut row).collect();
        let header = ["id", "price", "rate", "day\n"].join(delimiter);
        let mut parts = vec![header.clone(); 3];
        rows.iter().for_each(|row| parts[random.usize(..3)].push_str(row));

        let columns = "(id int PRIMARY KEY, price decimal(12,3), rate double precision, day date)";
        w.sql(&format!("CREATE TABLE whole{round} {columns}; CREATE TABLE split{round} {columns}"));
        let import = |name: &str, flags: &[&str]| {
            let (table, source) = (format!("{name}{round}"), w.source(&format!("{name}{round}/")));
            let ran = w.run(&[&["import", &source, "--table", &table, "--mode", mode, "--json"], flags].concat());
            (ran.code == Some(0)).then(|| w.rows(&format!("SELECT * FROM {table}")))
        };
        w.put(&format!("whole{round}/all.csv"), header + &rows.concat());
        let whole = import("whole", &["--ready", "parts:1"]);

        let gate = if mode == "append" { &[][..] } else { &["--ready", "parts:3"] };
        let (arrival, mut order) = (random.u8(..3), [0, 1, 2]);
        random.shuffle(&mut order);
        for index in order {
            w.put(&format!("split{round}/{index}.csv"), &parts[index]);
            if arrival == 0 {
                import("split", gate);
            }
        }
        for index in order.iter().filter(|_| arrival == 1) {
            import("split", &[gate, &["--shard", &format!("{index}/3")]].concat());
        }
        let split = import("split", gate);
        // Appended rows cannot be read again, so there a split may turn a table into a refusal.
        assert!(split == whole || (mode == "append" && split.is_none()), "{mode} {parts:?}: {split:?}, not {whole:?}");
        published += u64::from(split.is_some());
    }
    assert!(published > 0 && (published < rounds || rounds < 20), "{published} of {rounds} were published");
}

fn a_clean_drop_is_fetched_once(w: &World) {
    w.sql("CREATE TABLE t (id int PRIMARY KEY, price decimal(12,3), day date)");
    let parts = ["id,price,day\n1,1.234,2027-01-02\n", "id,price,day\n2,12.5,13/02/2027\n"];
    w.load("replace", DAY_1, &parts, &[]).publishes(&[("added", 2)]);
    assert_eq!(w.front().take_downloads().len(), 2);
}

fn a_rule_for_a_header_that_no_file_has_is_an_error(w: &World) {
    w.sql("CREATE TABLE t (id int PRIMARY KEY, name text)");
    let rules = |rules: &[&'static str]| -> Vec<&str> {
        ["--new-columns", "ignore"].into_iter().chain(rules.iter().flat_map(|rule| ["--columns", rule])).collect()
    };
    w.deliver(DAY_1, &["id,Customer\n1,a\n"]);
    for mode in MODES {
        w.import(mode, DAY_1, &rules(&["Custmer=name"])).is("failed").says(&["\"Custmer\"", "mean \"Customer\""]);
    }
    w.import("append", DAY_1, &rules(&["Customer=name", "zip=:text"])).is("failed").says(&["\"zip\""]);
    assert_eq!(w.count("t"), 0);
    w.import("append", DAY_1, &rules(&["Client=name", "Customer=name"])).publishes(&[("added", 1)]);

    // One part that has the header is enough, even if it is another shard's or was loaded earlier.
    let mut parts = vec!["id\n2\n", "id,Customer\n3,c\n"];
    w.load("append", DAY_2, &parts, &[&rules(&["Customer=name"])[..], &["--shard", "0/2"]].concat()).is("loaded");
    w.import("append", DAY_2, &rules(&["Customer=name"])).is("published");
    parts.push("id\n4\n");
    w.load("append", DAY_2, &parts, &rules(&["Customer=name"])).publishes(&[("added", 1)]);
    assert_eq!(w.table(), ["1|a", "2|NULL", "3|c", "4|NULL"]);
}

fn an_unload_loses_no_row_to_a_header(w: &World) {
    let unload = |date: &str, text: &str, records: Option<u64>, has_schema: bool| {
        let entry = json!({"url": "0000_part_00", "meta": {"record_count": records}});
        let schema = has_schema.then(|| json!({"elements": [{"name": "id"}, {"name": "name"}]}));
        let manifest = json!({"entries": [entry], "schema": schema, "author": {"name": "Amazon Redshift"}});
        w.put(&format!("{date}/0000_part_00"), text);
        w.put(&format!("{date}/manifest"), manifest.to_string());
    };
    let rows = "ab|one\ncd|two\nef|three\n";
    for (records, mode) in [(Some(3), "append"), (Some(3), "replace"), (None, "replace")] {
        unload(DAY_1, rows, records, false);
        w.import(mode, DAY_1, &[]).is("failed").says(&["first row", "--header none"]);
    }
    unload(DAY_1, rows, Some(4), true);
    w.import("replace", DAY_1, &[]).is("failed").says(&["3 rows", "manifest says 4"]);
    unload(DAY_1, rows, Some(3), true);
    w.import("replace", DAY_1, &[]).publishes(&[("added", 3)]);
    assert_eq!(w.table(), ["ab|one", "cd|two", "ef|three"]);
    for (date, has_schema) in [(DAY_2, true), (DAY_3, false)] {
        unload(date, &format!("id|name\n{rows}"), Some(4), has_schema);
        w.import("replace", date, &[]).publishes(&[("unchanged", 3)]);
    }
}

fn a_failed_first_import_does_not_block_the_corrected_one(w: &World) {
    // The ragged last row fails every import after the table has been made, until the footer is set.
    w.put("in.csv", "id;name;qty\nno;text;pieces\n1;a;2\n1;b;300\n2;c, and, more\n");
    let right = ["--header", "1..2", "--footer", "1", "--mode", "replace", "--key", "name"];
    let wrongs: [&[&str]; 7] = [
        &["--header", "1", "--delimiter", ","],
        &["--header", "none"],
        &["--header", "1", "--mode", "upsert", "--key", "id"],
        &["--header", "1..2", "--mode", "replace", "--key", "qty", "--scope", "region=eu"],
        &["--header", "1..2", "--columns", "qty=:decimal(3,1)", "--columns", "id=number"],
        &[
            "--header",
            "1..2",
            "--footer",
            "1",
            "--mode",
            "replace",
            "--key",
            "number",
            "--select",
            "SELECT nullif(id, 1) AS number FROM {rows}",
        ],
        &["--header", "1..2"],
    ];
    let import =
        |table: &str, flags: &[&str]| w.run(&[&["import", &w.source("in.csv"), "--table", table], flags].concat());
    import("fresh", &right).exits(0);
    for (index, wrong) in wrongs.iter().enumerate() {
        let (table, select) = (format!("t{index}"), ["--select", "SELECT * FROM {rows}"]);
        import(&table, wrong).exits(1).says(&["created the table"]);
        import(&table, &[&right[..], &select[..index % 2 * 2]].concat()).exits(0);
        assert_eq!(w.columns(&table), w.columns("fresh"), "{wrong:?}");
        assert_eq!(w.rows(&format!("SELECT * FROM {table}")), ["1|a|2", "1|b|300"]);
        assert!(w.try_records(&format!("INSERT INTO {table} VALUES (5, 'a', 5)")).is_err(), "name is not the key");
    }
}

fn an_unused_table_keeps_what_its_user_built_on_it(w: &World) {
    w.load("upsert", DAY_1, &["code,qty,extra,junk\n1,2,3,4\n5,6,7,8,9\n2,2,3,4\n"], &["--key", "code"]).is("failed");
    w.sql("CREATE VIEW v AS SELECT code, qty FROM t; CREATE INDEX by_extra ON t (extra)");
    w.load("append", DAY_1, &["id,qty\n1,5\n1,6\n"], &[]).publishes(&[("added", 2)]);
    assert_eq!(w.rows("SELECT * FROM v"), ["NULL|5", "NULL|6"]);
    assert!(w.columns("t").iter().all(|column| !column.starts_with("junk")));
    w.sql(w.pick("DROP INDEX by_extra", "DROP INDEX by_extra ON t", "DROP INDEX by_extra"));

    // A table that its user has altered is theirs to keep.
    w.put("in.csv", "id,name\n1,a\n2,b,c\n3,c\n");
    let import = || w.run(&["import", &w.source("in.csv"), "--table", "u"]);
    import().exits(1);
    w.sql("ALTER TABLE u ADD COLUMN mine int");
    w.put("in.csv", "id,name\n1,a\n");
    import().exits(0);
    assert_eq!(w.rows("SELECT id, mine FROM u"), ["1|NULL"]);
}

fn an_unloads_schema_names_its_fields_and_a_row_of_nulls_counts(w: &World) {
    w.sql("CREATE TABLE t (id text, name text)");
    let entry = json!({"url": "0000_part_00", "meta": {"record_count": 5}});
    let manifest = json!({"entries": [entry], "schema": {"elements": [{"name": "name"}, {"name": "id"}]}});
    for (date, flags) in [(DAY_1, &["--header", "none"][..]), (DAY_2, &[])] {
        w.put(&format!("{date}/0000_part_00"), "|\nal|1\nbo|2\ncy|3\n|\n");
        w.put(&format!("{date}/manifest"), manifest.to_string());
        w.import("replace", date, flags).is("published");
        assert_eq!((w.count("t WHERE id IS NULL"), w.count("t WHERE id = '1' AND name = 'al'")), (2, 1));
    }
}

fn an_empty_column_takes_its_type_from_its_first_values(w: &World) {
    for mode in MODES {
        let flags = if mode == "append" { &[][..] } else { &["--key", "id", "--changes"] };
        let table = format!("t_{mode}");
        let days =
            ["id,price,note\n1,,\n", "id,price,note,day\n2,\"1.234,5\",x,\n", "id,price,note,day\n3,9,7,2027-01-05\n"];
        for (date, part) in [DAY_1, DAY_2, DAY_3].into_iter().zip(days) {
            w.deliver(&format!("{mode}/{date}"), &[part]);
            let source = w.source(&format!("{mode}/{{date}}/"));
            w.run(&[&["import", &source, "--table", &table, "--mode", mode, "--date", date], flags].concat()).exits(0);
            assert_eq!(w.count(&format!("{table} WHERE id = 2 AND price <> 1234.5")), 0);
        }
        let mut columns = w.columns(&table);
        columns.retain(|column| !column.starts_with("_part_id"));
        assert_eq!(columns, ["id bigint", "price decimal(15,1)", "note text", "day date"]);
    }
}

fn a_first_table_fits_the_whole_drop_however_it_arrives(w: &World) {
    let flags = ["--key", "id", "--latest-by", "version", "--ready", "marker:_SUCCESS"];
    for (index, rows) in ["", "1,old,9,2027-01-01\n", "1,new,10,2027-01-01T10:00:00+02:00\n"].iter().enumerate() {
        w.put(&format!("{DAY_1}/{index}.csv"), format!("id,name,version,seen\n{rows}"));
        w.import("upsert", DAY_1, &flags).is("incomplete");
    }
    w.put(&format!("{DAY_1}/_SUCCESS"), "");
    w.import("upsert", DAY_1, &flags).is("published");
    assert_eq!(w.columns("t"), ["id bigint", "name text", "version bigint", "seen timestamptz"]);
    assert_eq!(w.table(), ["1|new"]);
}

fn a_rename_is_met_by_a_header_that_has_the_new_name(w: &World) {
    w.load("append", DAY_1, &["id,Client\n1,a\n"], &["--columns", "Client=name"]).is("published");
    w.load("append", DAY_2, &["id,name\n2,b\n"], &["--columns", "Client=name"]).is("published");
    assert_eq!(w.table(), ["1|a", "2|b"]);
}

fn the_advice_on_doubtful_appended_rows_works_without_a_part_id(w: &World) {
    w.sql("CREATE TABLE t (id int, price decimal(12,3))");
    for date in [DAY_1, DAY_2] {
        w.load("append", date, &[PRESUMED], &[]).is("published");
        w.put(&format!("{date}/part-1.csv"), "id,price\n2,\"2,345\"\n");
        let advice = ["is right, pass --decimal '.'", "empty the table first, and then pass --decimal ',' --reload"];
        w.import("append", date, &[]).is("failed").says(&advice);
    }
    w.import("append", DAY_1, &["--decimal", "."]).publishes(&[("added", 1)]);
    w.sql("DELETE FROM t");
    w.import("append", DAY_2, &["--decimal", ",", "--reload"]).is("published");
    assert_eq!(prices(w), ["1|1234000", "2|2345"]);
}
