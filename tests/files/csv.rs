//! Dialects, encodings, headers and footers.

use super::*;
use std::process::Stdio;

const CLEAN: &str = "id,first_name,price\n1,Zoë,1.50\n2,\"Lee, Sam\",20.25\n";

#[test]
fn an_untidy_file_loads_as_its_clean_twin() {
    let twins: [&str; 17] = [
        "id;first_name;price\r\n1;Zoë;1,50\r\n2;Lee, Sam;20,25\r\n",
        "id\tfirst_name\tprice\r1\tZoë\t1.50\r2\tLee, Sam\t20.25",
        "id|first_name|price\n1|Zoë|1.50\r\n2|Lee, Sam|20.25\n",
        "sep=;\r\nid;first_name;price\n1;Zoë;1.50\n2;Lee, Sam;20.25\n",
        "\u{feff}\"id\",\"first_name\",\"price\"\n\"1\",\"Zoë\",\"1.50\"\n\"2\",\"Lee, Sam\",\"20.25\"\n",
        " ID ,First Name,PRICE ($)\n1,Zoë,$1.50\n2,\"Lee, Sam\",$20.25\n",
        "id, first_name, price\n1, Zoë, 1.50\n2, \"Lee, Sam\", 20.25\n",
        "id,first_name,price,\n1,Zoë,1.50,\n2,\"Lee, Sam\",20.25,\n",
        "id,first_name,price\n1,Zoë,1.50,\n2,\"Lee, Sam\",20.25,\n",
        "id,first_name,price,\n1,Zoë,1.50\n2,\"Lee, Sam\",20.25\n",
        "\n\nid,first_name,price\n\n1,Zoë,1.50\n  \n,,\n2,\"Lee, Sam\",20.25\n,,\n\n",
        "Orders of 2027\n\nid,first_name,price\n1,Zoë,1.50\n2,\"Lee, Sam\",20.25\n",
        "Orders,,\nExported:,2027-01-05,\nBy,Sam,\n,,\nid,first_name,price\n1,Zoë,1.50\n2,\"Lee, Sam\",20.25\n",
        "Who,,Money\nid,first_name,price\n1,Zoë,1.50\n2,\"Lee, Sam\",20.25\n",
        ",,,\n,id,first_name,price\n,1,Zoë,1.50\n,2,\"Lee, Sam\",20.25\n",
        "id,first_name,price\n1,Zoë,1.50\nid,first_name,price\n2,\"Lee, Sam\",20.25\n",
        "id,first_name,price\n１,Zoë,+1.5\n2,\"Lee, Sam\", 2.025E+1 \n",
    ];
    let clean = read(CLEAN, &[]);
    assert_eq!(clean, ["id bigint, first_name text, price decimal(15,2)", "1|Zoë|1.5", "2|Lee, Sam|20.25"]);
    twins.iter().for_each(|twin| assert_eq!(read(twin, &[]), clean, "{twin:?}"));

    let with_mark = twins[4].as_bytes();
    let utf16: Vec<_> = twins[4].encode_utf16().flat_map(u16::to_be_bytes).collect();
    let (first, second) = CLEAN.split_at(CLEAN.find("2,").unwrap());
    let halves = zip(&[
        ("a.csv", first.as_bytes()),
        ("__MACOSX/._a.csv", b"\0\x05"),
        ("b.csv.gz", &gzip(format!("id,first_name,price\n{second}"))),
    ]);
    for packed in
        [gzip(with_mark), [gzip(first), gzip(second)].concat(), zstd::encode_all(with_mark, 1).unwrap(), halves, utf16]
    {
        assert_eq!(read(packed, &["--encoding", "utf-8"]), clean);
    }
    assert_eq!(read(with_mark, &["--encoding", "gb18030"]), clean);
}

#[test]
fn a_delimiter_inside_a_gbk_character_is_no_delimiter() {
    let bytes = b"id|name\n1|a\n2|\x96\x7c\xce\xf7\n";
    assert_eq!(read(bytes, &["--encoding", "gbk"])[2], "2|東西");
    refused(bytes, &[], &["row 3", "UTF-8", "--encoding gb18030"]);
    refused(b"id|name\n1|\x96\n", &["--encoding", "gbk"], &["row 2", "GBK"]);
    refused(b"i\0d\0\n\0", &[], &["--encoding utf-16le"]);
}

#[test]
fn backslash_escapes_are_found_even_late() {
    assert_eq!(read("id,name\n1,\"say \\\"hi\\\", C:\\\\x\"\n", &[])[1], "1|say \"hi\", C:\\x");
    assert_eq!(read("id,name\n1,\"C:\\dir\\\"\n2,5\" pipe\n", &[])[1..], ["1|C:\\dir\\", "2|5\" pipe"]);
    let late = numbered(1..100_000, "a") + "0,\"a \\\"b\\\"\"\n";
    assert_eq!(read(late, &[])[1], "0|a \"b\"");
    assert_eq!(
        read("1|a\\|b\\\nc\\\\\n", &["--escape", "\\", "--header", "none"]),
        ["column_1 bigint, column_2 text", "1|a|b\nc\\"]
    );
}

#[test]
fn a_ragged_row_or_a_stray_quote_never_shifts_or_swallows_rows() {
    refused("id,name,note\n1,a,\n2,Lee, Sam,\n3,c,\n", &[], &["row 3", "4 fields where 3"]);
    refused("id,name\n\n1,\"two\nlines\"\r\n2\n", &[], &["row 4", "1 field where 2"]);
    refused("id,name\n1,a\n2,\"open\n3,c\n", &[], &["row 3", "never closes"]);
    refused("id,name\n1,\"open\n2,b\n3,\"c\"\n", &[], &["row 2", "not closed"]);
    assert_eq!(read("id\tname\n1\t\"Big\" Joe\n", &["--quotes", "false"])[1], "1|\"Big\" Joe");
    refused(&gzip(numbered(0..5000, "a"))[..3000], &[], &["cut short"]);
}

#[test]
fn a_doubtful_header_is_asked_about() {
    refused("1|a|2027-01-05\n2|b|2027-01-06\n", &[], &["row 1 looks like data", "--header none"]);
    assert_eq!(
        read("1|a\n", &["--header", "none", "--columns", "1=id:integer", "--columns", "column_2=name"]),
        ["id bigint, name text", "1|a"]
    );
    assert_eq!(read("x,y\n1,2\n3,4\n", &["--header", "2"])[1..], ["3|4"]);
    assert_eq!(read("country,2025,2026\nPeru,1,2\n", &[])[0], "country text, 2025 bigint, 2026 bigint");
    let units = "id,weight,price\n,kg,$\n1,2,3\n4,5,6\n";
    refused(units, &[], &["row 2", "--header 1..2"]);
    assert_eq!(read(units, &["--header", "1..2"]), ["id bigint, weight bigint, price bigint", "1|2|3", "4|5|6"]);
    assert_eq!(read(",name\n0,a\n1,b\n", &[])[0], "column_1 bigint, name text");
}

#[test]
fn a_total_at_the_end_is_never_loaded_unnoticed() {
    let rows = "name,city,qty\na,x,1\nb,y,2\nc,z,3\n";
    refused(format!("{rows}Total,,6\n"), &[], &["row 5", "--footer 1"]);
    refused(format!("{rows},,6\n"), &[], &["row 5", "--footer 1"]);
    refused(format!("{rows}合计：,,6\n\nMade by BI,,\n"), &[], &["row 5", "--footer 2"]);
    assert_eq!(read(format!("{rows}Total,,6\n\n"), &["--footer", "1"]).len(), 4);
    assert_eq!(read(format!("{rows}Total,,6\n"), &["--footer", "0"]).len(), 5);
    assert_eq!(read(format!("{rows}Total,Paris,6\n"), &[]).len(), 5);
}

#[test]
fn odd_headers_get_stable_names() {
    let long = "很长".repeat(20);
    let names = |header: String| {
        read(format!("{header}\n{}\n", ["x"; 8].join(",")), &["--header", "1"]).remove(0).replace(" text", "")
    };
    let one = names(format!("a,A,,订单 编号,Price ($),Price (€),{long}甲,{long}乙"));
    let other = names(format!("a,A,,订单 编号,Price (€),Price ($),{long}乙,{long}甲"));
    let (one, other): (Vec<_>, Vec<_>) = (one.split(", ").collect(), other.split(", ").collect());
    assert_eq!(one[..4], ["a", "a_2", "column_3", "订单_编号"]);
    assert_eq!([one[4], one[5], one[6], one[7]], [other[5], other[4], other[7], other[6]]);
    assert!(one[4] != one[5] && one[6] != one[7] && one[6].len() <= 63);
}

#[test]
fn empty_parts_are_fine_and_a_stranger_among_them_is_not() {
    let w = &World::local(Engine::Sqlite);
    w.load("replace", DAY_1, &["", "id,name\n", "id,name\n1,a\n", "\u{feff}\n"], &[]).publishes(&[("added", 1)]);
    w.put("2027-01-02/readme.txt", "About this export\nIt comes daily.\n");
    w.load("replace", DAY_2, &["id,name\n1,a\n"], &[]).is("failed").says(&["readme.txt", "--files"]);
    w.import("replace", DAY_2, &["--files", "*.CSV"]).publishes(&[("unchanged", 1)]);
}

#[test]
fn other_formats_are_refused_by_name() {
    for (bytes, format) in [(&b"<html><table>"[..], "HTML"), (&gzip(b"Obj\x01"), "Avro")] {
        refused(bytes, &[], &[format, "does not read"]);
    }
}

#[test]
fn no_byte_order_mark_reaches_a_cell() {
    let marked = encoding_rs::GB18030.encode("\u{feff}1001,a\n1002,b\n").0;
    assert_eq!(read(marked, &["--encoding", "gb18030", "--header", "none"])[1..], ["1001|a", "1002|b"]);
    let joined = "\u{feff}\u{feff}name,city\na,b\n\u{feff}name,city\nc,d\n";
    assert_eq!(read(joined, &[]), ["name text, city text", "a|b", "c|d"]);
}

/// The most memory that an import had, in MiB.
fn peak_memory(w: &World, flags: &[&str]) -> i64 {
    let mut command = w.importing("append", DAY_1, flags);
    let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap().id();
    // SAFETY: both are plain data that wait4 fills in, and the child is ours and has not been reaped.
    let (status, usage) = unsafe {
        let (mut status, mut usage) = (0, std::mem::zeroed::<libc::rusage>());
        libc::wait4(child as i32, &mut status, 0, &mut usage);
        (status, usage)
    };
    assert_eq!(status, 0);
    usage.ru_maxrss >> if cfg!(target_os = "macos") { 20 } else { 10 }
}

#[test]
fn the_longest_records_load_in_bounded_memory() {
    let w = &World::local(Engine::Sqlite);
    w.sql("CREATE TABLE t (id int, name text)");
    let record = [gzip("1,"), gzip(vec![b'x'; 1 << 20]).repeat(15), gzip("\n")].concat();
    for (name, records) in [("a", 9), ("b", 1), ("c", 1), ("d", 1)] {
        w.put(&format!("{DAY_1}/{name}.csv.gz"), [gzip("id,name\n"), record.repeat(records)].concat());
    }
    let peak = peak_memory(w, &["--parallel", "4"]);
    assert!(peak < 256, "{peak} MiB");
    assert_eq!(w.rows("SELECT count(*), min(length(name)) FROM t"), [format!("12|{}", 15 << 20)]);
}
