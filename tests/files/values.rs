//! Numbers and dates in their common spellings, and the doubtful ones.

use super::*;

/// Imports the values into a column of the given type, and returns what the table then holds.
fn column(kind: &str, values: &[&str], flags: &[&str]) -> Vec<String> {
    let rows: String = values.iter().zip(0..).map(|(value, id)| format!("{id},\"{value}\"\n")).collect();
    let w = World::local(Engine::Sqlite);
    w.sql(&format!("CREATE TABLE t (id int, v {kind})"));
    w.put("file", format!("id,v\n{rows}"));
    w.import_undated("file", flags).is("published");
    w.try_records("SELECT v FROM t ORDER BY id")
        .unwrap()
        .concat()
        .into_iter()
        .map(|value| value.unwrap_or("NULL".into()))
        .collect()
}

#[test]
fn numbers_are_read_in_their_common_spellings() {
    let by_point = [
        "1,234.50",
        "¥1,234",
        "12,34,567",
        "1'234.5",
        "(12.50)",
        "12.5-",
        "−3",
        "12.5%",
        "1.5E+3",
        ".5",
        "5 元",
        "n/a",
        " ",
    ];
    assert_eq!(
        column("decimal(12,3)", &by_point, &[]),
        ["1234.5", "1234", "1234567", "1234.5", "-12.5", "-12.5", "-3", "0.125", "1500", "0.5", "5", "NULL", "NULL"]
    );
    assert_eq!(
        column("decimal(12,3)", &["1.234", "1.234,5", "1\u{a0}000,25", "1,234"], &[]),
        ["1234", "1234.5", "1000.25", "1.234"]
    );
    assert_eq!(column("int", &["1,000", "TRUE", "007"], &[]), ["1000", "1", "7"]);
    assert_eq!(column("boolean", &["Y", "no", "1", "FALSE", "是", "NULL"], &[]), ["1", "0", "1", "0", "1", "NULL"]);
    assert_eq!(column("text", &["NA", "NULL", "-", ""], &[]), ["NA", "NULL", "-", "NULL"]);
    assert_eq!(column("text", &["NA", "-"], &["--nulls", "-,NA"]), ["NULL", "NULL"]);
}

#[test]
fn a_doubtful_mark_is_settled_by_other_values_or_asked_about() {
    refused("id;price\n1;1.234\n", &[], &["row 2", "price", "--decimal"]);
    refused("id,price\n1,\"1,234\"\n", &[], &["--decimal"]);
    assert_eq!(read("id;price\n1;1.234\n", &["--decimal", ","])[1], "1|1234");
    assert_eq!(read("id;price;rate\n1;1.234;0,5\n", &[])[1], "1|1234|0.5");
    assert_eq!(read("id,price\n1,1.234\n", &[])[1], "1|1.234");
}

#[test]
fn small_whole_numbers_beside_several_with_a_comma_show_a_thousands_mark() {
    let counts = "id,name\n1,12\n2,\"1,644\"\n3,\"23,500\"\n";
    assert_eq!(read(counts, &[]), ["id bigint, name bigint", "1|12", "2|1644", "3|23500"]);
    assert_eq!(column("decimal(12,3)", &["950", "1,644", "2,310"], &[]), ["950", "1644", "2310"]);
    refused(format!("{counts}4,1200\n"), &[], &["--decimal"]);
    refused("id,name\n1,12\n2,\"1,644\"\n", &[], &["--decimal"]);
    refused("id\tname\n1\t12\n2\t1,644\n3\t23,500\n", &[], &["--decimal"]);

    let w = &World::local(Engine::Sqlite);
    w.sql("CREATE TABLE t (id int, name decimal(12,3))");
    let parts = ["id,name\n1,12\n", "id,name\n2,\"1,644\"\n", "id,name\n3,\"23,500\"\n"];
    w.load("replace", DAY_1, &parts, &[]).is("published");
    assert_eq!(w.table(), ["1|12", "2|1644", "3|23500"]);
}

#[test]
fn dates_are_read_in_their_common_spellings() {
    let days = [
        "2027/1/5",
        "2027.01.05",
        "20270105",
        "2027年1月5日",
        "5 Jan 2027",
        "05-JAN-2027",
        "Tuesday, January 5th, 2027",
        "2027-01-05T00:00:00",
    ];
    assert_eq!(column("date", &days, &[]), ["2027-01-05"; 8]);
    let times = [
        "2027-01-05T13:04",
        "2027/1/5 1:04 PM",
        "2027年1月5日 下午1:04:00",
        "20270105130400",
        "2027-01-05 05:04:00 UTC",
        "Tue, 05 Jan 2027 06:04:00 +0100",
    ];
    assert_eq!(column("datetime", &times, &["--timezone", "Asia/Shanghai"]), ["2027-01-05 13:04:00"; 6]);
    assert_eq!(column("date", &["27-01-05", "2027-01-05"], &["--date-format", "%y-%m-%d"]), ["2027-01-05"; 2]);
    assert_eq!(column("timestamptz", &["1799107200"], &["--date-format", "%s"]), ["2027-01-05 00:00:00+00:00"]);
}

#[test]
fn day_and_month_are_never_swapped_by_a_guess() {
    assert_eq!(column("date", &["01/02/2027", "13/02/2027"], &[])[0], "2027-02-01");
    assert_eq!(column("date", &["01/02/2027", "2/13/2027"], &[])[0], "2027-01-02");
    assert_eq!(column("date", &["01.02.2027"], &["--date-format", "dmy"])[0], "2027-02-01");
    refused("id,day\n1,01/02/2027\n", &["--max-rejects", "100%"], &["row 2", "01/02/2027", "--date-format"]);
    refused("id,day\n1,01/02/2027\n2,13/02/2027\n3,02/13/2027\n", &[], &["--date-format"]);
    refused("id,day\n1,3/30/27\n", &[], &["two digits", "--date-format"]);

    // Another part decides, even one that was loaded in an earlier run.
    let w = &World::local(Engine::Sqlite);
    w.sql("CREATE TABLE t (id int, name date)");
    w.load("append", DAY_1, &["id,name\n1,13/02/2027\n"], &[]).is("published");
    w.load("append", DAY_1, &["id,name\n1,13/02/2027\n", "id,name\n2,01/02/2027\n"], &[]).is("published");
    assert_eq!(w.table(), ["1|2027-02-13", "2|2027-02-01"]);
}

#[test]
fn a_time_that_the_clocks_skipped_or_repeated_is_no_instant() {
    let flags = ["--timezone", "Europe/Berlin", "--columns", "at=:timestamptz"];
    refused("id,at\n1,2027-03-28 02:30\n2,2027-10-31 02:30\n", &flags, &["clocks changed", "2 rows rejected"]);
}

#[test]
fn what_only_looks_like_a_number_or_date_stays_text() {
    let rows = read(
        "phone,address,version,money,order_no\n+4915112345678,192.168.100.200,1.2.10,$5,20270105\n+4915112345679,192.168.100.201,1.3.11,€5,20270106\n",
        &[],
    );
    assert_eq!(rows[0], "phone text, address text, version text, money text, order_no bigint");
}

#[test]
fn a_zone_may_be_given_by_its_name() {
    let times = [
        "2027-01-05 17:00:00 PRC",
        "2027-01-05 17:00:00 Asia/Shanghai",
        "2027-01-05 01:00:00 PST",
        "2027-01-05T10:00:00+01:00[Europe/Paris]",
        "2027-01-05 17:00:00 +0800 CST",
        "Tue Jan  5 09:00:00 UTC 2027",
        "Tue Jan 05 2027 10:00:00 GMT+0100 (Central European Standard Time)",
        "05JAN2027:09:00:00.000000000000",
        "Jan 5, 2027 at 9:00 AM",
    ];
    assert_eq!(column("timestamptz", &times, &["--timezone", "UTC"]), ["2027-01-05 09:00:00+00:00"; 9]);
    for doubtful in ["2027-01-05 17:00 CST", "2027-10-31 02:30 Europe/Berlin", "2027-01-05 17:00:00.0000000001"] {
        refused(format!("id,at\n1,{doubtful}\n"), &["--columns", "at=:timestamptz"], &[doubtful]);
    }
}

#[test]
fn amounts_in_several_currencies_do_not_become_plain_numbers() {
    assert_eq!(column("decimal(9,2)", &["¥1", "2元", "￥3", "4"], &[]), ["1", "2", "3", "4"]);
    assert_eq!(column("decimal(9,2)", &["$1", "€2"], &["--round"]), ["1", "2"]);
    let (together, apart) = (["id,name\n1,$1.50\n2,€2.50\n"], ["id,name\n1,$1.50\n", "id,name\n2,€2.50\n"]);
    for mode in ["replace", "append"] {
        for (parts, flags) in [(&together[..], ["--max-rejects", "100%"]), (&apart[..], ["--decimal", "."])] {
            let w = &World::local(Engine::Sqlite);
            w.sql("CREATE TABLE t (id int, name decimal(9,2))");
            w.load(mode, DAY_1, parts, &flags).is("failed").says(&["currenc", "--round"]);
            assert!(mode == "append" || w.count("t") == 0);
            w.load(mode, DAY_1, parts, &["--round"]).is("published");
            assert_eq!(w.table(), ["1|1.5", "2|2.5"]);
        }
    }
}

#[test]
fn a_staged_date_keeps_its_day_and_month_when_its_column_is_widened() {
    let w = &World::local(Engine::Sqlite);
    let flags = ["--date-format", "%Y-%d-%m", "--parallel", "1"];
    w.load("replace", DAY_1, &["id,name\n1,2027-01-02\n"], &flags).is("published");
    w.load("replace", DAY_2, &["id,name\n1,2027-03-04\n", "id,name\n2,2027-05-06 10:00:00\n"], &flags).is("published");
    assert_eq!(w.table(), ["1|2027-04-03 00:00:00", "2|2027-06-05 10:00:00"]);
}

#[test]
fn a_time_in_utc_falls_on_its_day_in_the_jobs_zone() {
    let flags = ["--columns", "day={ type = 'date' }", "--timezone", "Asia/Shanghai"];
    assert_eq!(read("id,day\n1,2027-01-01T16:00:00Z\n", &flags)[1], "1|2027-01-02");
    let file = "id,day\n1,2027-01-01T20:00:00Z\n2,2027-01-01T00:00:00Z\n3,2027-01-01T20:00:00-05:00\n";
    refused(file, &flags, &["--round"]);
    assert_eq!(read(file, &[&flags[..], &["--round"]].concat())[1..], ["1|2027-01-02", "2|2027-01-01", "3|2027-01-01"]);
}
