//! Every common type goes in exactly, and comes back as the same value.

use crate::support::*;

on_every_database!(local: each_type_loads_and_a_second_replace_writes_nothing, a_new_table_fits_every_row_and_loses_nothing, what_a_column_would_round_or_cut_is_rejected);

/// A column's type in PostgreSQL, MySQL and SQLite; a cell; and how the three then spell it. An empty type is left out.
const COLUMNS: &[([&str; 3], &str, [&str; 3])] = &[
    (["smallint"; 3], "-32768", ["-32768"; 3]),
    (["bigint"; 3], "9223372036854775807", ["9223372036854775807"; 3]),
    (["", "bigint unsigned", ""], "18446744073709551615", ["18446744073709551615"; 3]),
    (["", "int(5) zerofill", ""], "42", ["00042"; 3]),
    (["int"; 3], "\"1,200.0\"", ["1200"; 3]),
    (["decimal(12,2)"; 3], "\"$-1,234.5\"", ["-1234.50", "-1234.50", "-1234.5"]),
    (["decimal(12,2)"; 3], "-0.00", ["0.00", "0.00", "0"]),
    (["decimal(9,8)"; 3], "0.00001%", ["0.00000010", "0.00000010", "0.0000001"]),
    (
        ["numeric", "decimal(40,10)", "decimal_text(40,10)"],
        "123456789012345678901234567890.0123456789",
        ["123456789012345678901234567890.0123456789"; 3],
    ),
    (["numeric", "", "numeric"], "10000.50", ["10000.50", "", "10000.5"]),
    (["double precision"; 3], "0.30000000000000004", ["0.30000000000000004"; 3]),
    (["double precision"; 3], "-0", ["-0", "0", "0"]),
    (["double precision", "", ""], "NaN", ["NaN"; 3]),
    (["real", "float", "real"], "1.1", ["1.1"; 3]),
    (["boolean"; 3], "Yes", ["t", "1", "1"]),
    (["", "tinyint(1)", ""], "2", ["2"; 3]),
    (["", "bit(1)", ""], "true", ["\u{1}"; 3]),
    (["char(5)"; 3], "ab", ["ab   ", "ab", "ab"]),
    (["varchar(7)"; 3], "0450001", ["0450001"; 3]),
    (["text"; 3], "\" 😀\\N\t\"\"x\"\"\r\n\"", [" 😀\\N\t\"x\"\r\n"; 3]),
    (["text"; 3], "NULL", ["NULL"; 3]),
    (["varchar(9) NOT NULL"; 3], "", [""; 3]),
    (["date"; 3], "2027年1月5日", ["2027-01-05"; 3]),
    (["date"; 3], "19691231", ["1969-12-31"; 3]),
    (["date"; 3], "0099-01-02", ["0099-01-02"; 3]),
    (["date"; 3], "1000-01-01", ["1000-01-01"; 3]),
    (["timestamp", "datetime", "datetime"], "1000-01-01 00:00:00", ["1000-01-01 00:00:00"; 3]),
    (["timestamp", "datetime", "datetime"], "9999-12-31 23:59:59", ["9999-12-31 23:59:59"; 3]),
    (
        ["timestamptz", "timestamp NULL", ""],
        "2027-01-05 08:30:00",
        ["2027-01-05 00:30:00+00", "2027-01-05 00:30:00", ""],
    ),
    (["time(3)"; 3], "1:02:03.5 PM", ["13:02:03.5", "13:02:03.500", "13:02:03.500"]),
    (["", "time", ""], "-100:30:00", ["-100:30:00"; 3]),
    (["timestamp", "datetime", "datetime"], "2027-01-05T00:30:00Z", ["2027-01-05 08:30:00"; 3]),
    (
        ["timestamptz", "timestamp(6) NULL", "timestamptz"],
        "2027/1/5 8:30:00.000001",
        ["2027-01-05 00:30:00.000001+00", "2027-01-05 00:30:00.000001", "2027-01-05 00:30:00.000001+00:00"],
    ),
    (["uuid", "", "uuid"], "A0EEBC999C0B4EF8BB6D6BB9BD380A11", ["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"; 3]),
    (["json"; 3], "\"{\"\"a\"\": [1, null]}\"", ["{\"a\": [1, null]}"; 3]),
    (["mood", "enum('it''s','Sad')", ""], "sad", ["Sad"; 3]),
    (["positive", "", ""], "1.5", ["1.50"; 3]),
    (["bytea", "blob", "blob"], "\\x6869", ["\\x6869", "hi", "\\x6869"]),
];

/// These go through the database to be respelled, and in PostgreSQL make COPY use its text format.
const RESPELLED: &[([&str; 3], &str, [&str; 3])] = &[
    (["jsonb", "", ""], "\"{\"\"b\"\":1,  \"\"a\"\":2}\"", ["{\"a\": 2, \"b\": 1}"; 3]),
    (["interval", "", ""], "36 hours", ["36:00:00"; 3]),
    (["int[]", "set('a','b')", ""], "\"b,a\"", ["{1,2}", "a,b", ""]),
    (["timetz", "", ""], "10:00+08", ["10:00:00+08"; 3]),
];

fn each_type_loads_and_a_second_replace_writes_nothing(w: &World) {
    let engine: usize = w.pick("0", "1", "2").parse().unwrap();
    let other = World::local(w.engine);
    for (w, columns) in [(w, COLUMNS.to_vec()), (&other, [COLUMNS, RESPELLED].concat())] {
        w.sql(w.pick(
            "CREATE TYPE mood AS ENUM ('it''s', 'Sad'); CREATE DOMAIN positive AS numeric(5,2) CHECK (VALUE > 0)",
            "DO 0",
            "",
        ));
        let columns: Vec<_> = columns.into_iter().filter(|(kinds, ..)| !kinds[engine].is_empty()).zip(0..).collect();
        let each = |spell: &dyn Fn(usize, &str, &str, &str) -> String, separator: &str| {
            columns
                .iter()
                .map(|((kinds, cell, stored), index)| spell(*index, kinds[engine], cell, stored[engine]))
                .collect::<Vec<_>>()
                .join(separator)
        };
        w.sql(&format!("CREATE TABLE t (id int, {})", each(&|index, kind, _, _| format!("c{index} {kind}"), ", ")));
        let header = each(&|index, _, _, _| format!("c{index}"), ",");
        let cells = each(&|_, kind, cell, _| if kind == "int[]" { "\"{1, 2}\"" } else { cell }.into(), ",");
        let drop = |ids: &[u32]| {
            format!("id,{header}\n") + &ids.iter().map(|id| format!("{id},{cells}\n")).collect::<String>()
        };
        let flags = ["--timezone", "Asia/Shanghai"];
        w.load("append", DAY_1, &[&drop(&[1, 2])], &flags).publishes(&[("added", 2)]);
        w.load("replace", DAY_2, &[&drop(&[1, 3])], &flags).publishes(&[
            ("unchanged", 1),
            ("added", 1),
            ("removed", 1),
        ]);
        let stored = each(&|_, _, _, stored| stored.into(), "|");
        assert_eq!(w.rows("SELECT * FROM t"), [format!("1|{stored}"), format!("3|{stored}")]);
    }
}

fn a_new_table_fits_every_row_and_loses_nothing(w: &World) {
    let header = "Order ID,zip,card,price,ratio,ok,day,dt,at,seen,clock,late,blank,hex,score\n";
    let usual = (0..30_000).map(|id| {
        format!("{id},12345,1,5,0.5,TRUE,2027-01-05,20270105,2027-01-05,2027-01-05 10:00Z,10:30,{id},,123,NA\n")
    });
    let last = "-1,0450001,12345678901234567890,\"$1,234.56\",1.23456789e-5,false,5 Jan 2027,20270106,2027-01-05 10:00:00.25,2027-01-05 10:00,9:05:01,x,,1e5,7\n";
    w.load("append", DAY_1, &[&(header.to_string() + &usual.collect::<String>()), &format!("{header}{last}")], &[])
        .publishes(&[("added", 30_001)]);
    let expected = "order_id bigint, zip text, card text, price decimal(15,2), ratio double, ok boolean, day date, dt date, at timestamp, \
                    seen timestamptz, clock time, late text, blank text, hex text, score bigint, _part_id bigint";
    assert_eq!(w.columns("t").join(", "), expected);
    assert_eq!(
        w.rows("SELECT zip, card, price, day, dt, hex FROM t WHERE order_id = -1"),
        ["0450001|12345678901234567890|1234.56|2027-01-05|2027-01-06|1e5"]
    );
}

/// A type in PostgreSQL, MySQL and SQLite; a value that it keeps; and one that it would change without an error.
const NARROW: &[([&str; 3], &str, &str)] = &[
    (["money", "", ""], "$1,234.50", "1.239"),
    (["money[]", "", ""], "{1.5}", "{1.239}"),
    (["numeric(6,2)[]", "", ""], "{{1.50,NULL},{1e-2,3}}", "{1.5,\"1.239\"}"),
    (["nested", "", ""], "1.25", "1.239"),
    (["nested[]", "", ""], "[0:0]={1.25}", "{125e-3}"),
    (["pair", "", ""], "(\"a,b\",1.25)", "(a,1.239)"),
    (["pair[]", "", ""], "{\"(1.239,1.25)\"}", "{\"(a,1.239)\"}"),
    (["name", "", ""], "short", "a name that is longer than the sixty-three bytes which this type has"),
    (["\"char\"", "", ""], "a", "ab"),
    (["timetz(0)", "", ""], "10:00:01+08", "10:00:01.5+08"),
    (["timetz", "", ""], "10:00-05", "10:00"),
    (["interval", "", ""], "1.0000004 days 1.000004 seconds", "1.0000004 seconds"),
    (["interval", "", ""], "1.5 ms", "PT1.0000004S"),
    (["interval(0)", "", ""], "1.5 hours", "00:00:01.5"),
    (["timestamp(0)[]", "", ""], "{2027-01-05 10:00:01}", "{2027-01-05 10:00:01.5}"),
    (["daterange", "", ""], "[2027-01-01,2027-02-01)", "[2027-01-01,2027-02-01 10:00)"),
    (["tsrange", "", ""], "[2027-01-01 10:00,)", "[2027-01-01 10:00+08,)"),
    (["tstzrange", "", ""], "[2027-01-01 10:00Z,infinity)", "[2027-01-01 10:00,)"),
    (["real[]", "", ""], "{16777216,0.1}", "{16777217}"),
    (["real", "float", ""], "16777216", "16777217"),
    (["real", "float", ""], "0.123456789", "16777217.0"),
    (["double precision"; 3], "9007199254740992", "9007199254740993.0"),
    (["", "float(10,2)", ""], "1234.56", "99999999.91"),
    (["", "tinyint(1)", ""], "-128", "128"),
    (["", "set('a','b')", ""], "b,a", "3"),
    (["", "binary(2)", ""], "ab", "a"),
    (["", "varbinary(2)", ""], "a", "abc"),
    (["", "bit(64)", ""], "18446744073709551615", "1.5"),
    (["", "year", ""], "2027", "27"),
    (["", "", "string"], "12", "007"),
];

fn what_a_column_would_round_or_cut_is_rejected(w: &World) {
    let engine: usize = w.pick("0", "1", "2").parse().unwrap();
    let mut cases: Vec<_> = NARROW.iter().map(|(kinds, fits, not)| (kinds[engine], *fits, *not)).collect();
    cases.retain(|(kind, ..)| !kind.is_empty());
    if w.engine == Engine::Postgres {
        w.sql("CREATE DOMAIN price AS numeric(6,2); CREATE DOMAIN nested AS price; CREATE TYPE pair AS (a text, b nested)");
        let has_negative_scales = w.try_records("SELECT 1::numeric(6,-2)").is_ok();
        cases.extend(has_negative_scales.then_some(("numeric(6,-2)", "1200", "1250")));
    }
    let each = |spell: &dyn Fn(usize) -> String| (0..cases.len()).map(spell).collect::<Vec<_>>().join(",");
    w.sql(&format!("CREATE TABLE t ({})", each(&|index| format!("c{index} {}", cases[index].0))));
    // Row N has its cast_error in column N, and the last row has none.
    let cell = |row, index: usize| if row == index { cases[index].2 } else { cases[index].1 }.replace('"', "\"\"");
    let rows: String = (0..=cases.len()).map(|row| each(&|index| format!("\"{}\"", cell(row, index))) + "\n").collect();
    let (file, rejected) = (each(&|index| format!("c{index}")) + "\n" + &rows, cases.len() as u64);
    for (mode, date, outcome) in [("append", DAY_1, "added"), ("replace", DAY_2, "unchanged")] {
        w.load(mode, date, &[&file], &["--max-rejects", "99"]).publishes(&[(outcome, 1), ("rejected", rejected)]);
        let rejects = w.run(&["rejects", "t", "--date", date]).exits(0).stdout;
        for (index, (kind, ..)) in cases.iter().enumerate() {
            assert!(rejects.contains(&format!("part-0.csv,{},c{index},", index + 2)), "{kind}: {rejects}");
        }
    }
}

#[test]
#[ignore = "needs servers"]
fn a_modifier_that_only_the_server_understands_is_checked_there() {
    let w = World::local(Engine::Postgres);
    w.sql("CREATE TABLE t (id int, name interval year)");
    let file = "id,name\n1,2 years\n2,14 months\n";
    w.load("replace", DAY_1, &[file], &[]).is("failed").says(&["would keep \"1 year 2 mons\" as \"1 year\""]);
    w.load("append", DAY_2, &[file], &["--max-rejects", "1"]).publishes(&[("added", 1), ("rejected", 1)]);
    assert_eq!(w.table(), ["1|2 years"]);
}
