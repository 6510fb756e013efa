//! JSON Lines and JSON documents.

use crate::files::limits::import_capped;
use crate::files::{import, read, refused};
use crate::support::*;

on_every_database!(local:
    json_works_in_every_mode,
    a_key_may_first_appear_in_the_last_row,
    a_broken_line_is_a_reject_with_its_number,
    nested_values_fill_a_json_column,
);

const LINES: &str = "{\"id\":1,\"name\":\"王\",\"tags\":[\"é\",1.50]}\n{\"id\":2,\"name\":\"\",\"tags\":null}\n";

/// More lines than are held back to learn the keys from.
fn many_lines() -> String {
    (0..1500).map(|id| format!("{{\"id\": {id}, \"name\": \"{}\"}}\n", "x".repeat(1000))).collect()
}

fn json_works_in_every_mode(w: &World) {
    let (first, second) =
        (r#"[{"id":1,"name":"a"},{"id":2,"name":null}]"#, "{\"name\":\"\",\"id\":2}\n{\"id\":1,\"name\":\"a\"}");
    w.load("replace", DAY_1, &[first], &["--key", "id"]).publishes(&[("added", 2)]);
    w.load("upsert", DAY_2, &[second], &["--key", "id"]).publishes(&[("updated", 1), ("unchanged", 1)]);
    w.load("append", DAY_3, &[r#"{"id":3,"name":"NULL"}"#], &[]).publishes(&[("added", 1)]);
    assert_eq!(w.rows("SELECT id, name FROM t WHERE name IS NOT NULL"), ["1|a", "2|", "3|NULL"]);
}

fn a_key_may_first_appear_in_the_last_row(w: &World) {
    let file = many_lines() + r#"{"id": -1, "late": 7}"#;
    // The key is first that of a new table, then that of an existing column, and then that of a new column.
    w.load("append", DAY_1, &[&file], &[]).publishes(&[("added", 1501)]);
    w.load("append", DAY_2, &[&file.replace(": 7", ": 8")], &[]).publishes(&[("added", 1501)]);
    w.load("append", DAY_3, &[&file.replace("late", "later")], &[]).publishes(&[("added", 1501)]);
    assert_eq!(w.rows("SELECT count(*), count(name), sum(late), sum(later) FROM t"), ["4503|4500|15|7"]);
}

fn a_broken_line_is_a_reject_with_its_number(w: &World) {
    let broken: [&[u8]; 6] = [
        b"{\"id\":2,\"odd\":",
        b"oops",
        b"[1]",
        b"{\"id\":5} x",
        b"{\"id\":6,\"id\":7}",
        b"{\"id\":8,\"name\":\"\xff\"}",
    ];
    let good = b"{\"id\":1,\"name\":\"a\"}\n\n";
    w.put("in/a.jsonl", broken.iter().flat_map(|line| [line, &b"\n"[..], good]).collect::<Vec<_>>().concat());
    w.import_undated("in/a.jsonl", &["--mode", "replace"]).is("failed").says(&["row 1,", "not valid JSON"]);
    w.import_undated("in/a.jsonl", &["--mode", "replace", "--max-rejects", "6"])
        .publishes(&[("added", 6), ("rejected", 6)]);
    assert_eq!(w.columns("t"), ["id bigint", "name text"]);
    let reasons = ["ends in the middle", "not a JSON object", "trailing characters", "is repeated", "--encoding"];
    w.run(&["rejects", "t"]).exits(0).says(&reasons);
}

fn nested_values_fill_a_json_column(w: &World) {
    w.load("replace", DAY_1, &[LINES], &[]).publishes(&[("added", 2)]);
    assert_eq!(w.columns("t"), ["id bigint", "name text", "tags json"]);
    let next = LINES.replace("null", "\"word\"");
    w.load("replace", DAY_2, &[&next], &[]).publishes(&[("unchanged", 1), ("added", 1), ("removed", 1)]);
    assert_eq!(w.rows("SELECT tags FROM t WHERE id = 2"), ["\"word\""]);
}

#[test]
fn json_as_people_save_it_gives_the_clean_result() {
    let clean = ["id bigint, name text, tags json", "1|王|[\"é\",1.50]", "2||NULL"];
    let (one, two) = LINES.trim().split_once('\n').unwrap();
    let pretty = |text: &str| text.replace(',', ",\r\n\t").replace(':', " : ").replace('{', "{\r\n");
    let page = |row: &str| format!(r#"{{"code":0,"message":"ok","data":{{"total":2,"list":[{row}]}}}}"#);
    let utf16: Vec<_> = format!("\u{feff}{LINES}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        LINES.into(),
        format!("\u{feff}\r\n{one}\r\n\r\n \r\n\u{feff}{two}"),
        format!("{one}{two}"),
        format!("\x1e{one}\n\x1e{two}\n"),
        LINES.replace('王', "\\u738b").replace('é', "\\u00e9"),
        pretty(LINES),
        format!("[{one},{two}]"),
        format!("[\n{one}\n]\n[]\n[\n{two}\n]"),
        pretty(&format!("[{one},{two}]")),
        format!(r#"{{"exported by":"me","orders":[{one},{two}],"ids":[1,2]}}"#),
        page(&format!("{one},{two}")),
        [page(""), page(one), pretty(&page(two))].join("\n"),
    ];
    for file in texts.into_iter().map(String::into_bytes).chain([utf16, gzip(LINES), zip(&[("a", LINES.as_bytes())])]) {
        assert_eq!(read(&file, &[]), clean, "{}", String::from_utf8_lossy(&file));
    }
    let gbk = encoding_rs::GBK.encode(LINES).0;
    refused(&gbk, &[], &["--encoding"]);
    assert_eq!(read(&gbk, &["--encoding", "gbk"]), clean);
}

#[test]
fn numbers_keep_every_digit_and_strings_stay_strings() {
    let row = r#"{"a":9007199254740993,"b":123456789012345678901234567890,"c":0.12345678901234567890123,"d":"007","e":"12","f":"2027-01-05","g":1e3}"#;
    let rows = read(format!("{row}\n{row}"), &[]);
    assert_eq!(
        rows[1],
        "9007199254740993|123456789012345678901234567890|0.12345678901234567890123|007|12|2027-01-05|1000"
    );
    assert!(rows[0].starts_with("a bigint, b decimal(38,0), c decimal(38,23), d text, e text, f date"), "{}", rows[0]);
}

#[test]
fn a_dotted_path_picks_a_field() {
    let file =
        "{\"id\":1,\"buyer\":{\"address\":{\"zip\":\"007\"}},\"items\":[{\"sku\":5}]}\n{\"id\":2,\"buyer\":null}";
    let flags = ["--columns", "buyer.address.zip=zip", "--columns", "items.0.sku=sku"];
    let (w, ran) = import(file, &flags);
    ran.is("published");
    assert_eq!(w.rows("SELECT id, zip, sku, items FROM t"), ["1|007|5|[{\"sku\":5}]", "2|NULL|NULL|NULL"]);
    refused(file, &["--columns", "buyer.zip=zip"], &["buyer.zip", "no file has it"]);

    let w = World::local(Engine::Sqlite);
    w.sql("CREATE TABLE t (id int, zip text, sku int)");
    w.load("append", DAY_1, &[file], &flags).publishes(&[("added", 2)]);
    assert_eq!(w.rows("SELECT * FROM t"), ["1|007|5", "2|NULL|NULL"]);
}

#[test]
fn a_document_that_can_be_read_in_two_ways_or_none_is_refused() {
    let two = r#"{"orders":[{"id":1}],"refunds":[{"id":2}]}"#;
    refused(two, &[], &["orders, refunds", "--records orders"]);
    refused(two, &["--records", "order"], &["no list at order", "orders, refunds"]);
    assert_eq!(read(two, &["--records", "refunds"]), ["id bigint", "2"]);
    refused(r#"{"data":[{"id":1}],"data":[{"id":2}]}"#, &["--records", "data"], &["\"data\" is repeated"]);
    refused(r#"[{"id":1,"a":{"b":1,"b":2}}]"#, &[], &["\"b\" is repeated"]);
    refused("[\n{\"id\":1},\n{\"id\":2}", &[], &["line 3", "cut short"]);
    refused("[\n{\"id\":1},\n{'id':2}]", &["--max-rejects", "5"], &["line 3", "not valid JSON"]);
    refused(r#"{"id":{"0":1},"name":{"0":"a"}}"#, &[], &["no list of objects", "--records ."]);

    let row = r#"{"id":1,"items":[{"sku":5}]}"#;
    assert_eq!(read(row, &["--records", "."]), ["id bigint, items json", "1|[{\"sku\":5}]"]);
    assert_eq!(read([row, row].join("\n"), &[]).len(), 3);
    assert_eq!(read(r#"{"id":1,"message":"hello"}"#, &[]), ["id bigint, message text", "1|hello"]);
}

#[test]
fn an_apis_error_reply_never_replaces_the_table() {
    let w = World::local(Engine::Sqlite);
    let rows = r#"{"code":0,"data":[{"id":1,"name":"a","code":7,"message":"x","day":null}]}"#;
    w.load("replace", DAY_1, &[rows], &[]).publishes(&[("added", 1)]);
    for reply in [
        r#"{"code":500,"message":"no luck","data":null}"#,
        r#"{"code":40001,"message":"no luck"}"#,
        r#"{"success":false,"msg":"no luck","data":[]}"#,
        r#"{"error":"no luck"}"#,
        r#"{"errors":[{"message":"x"}],"data":null,"detail":"no luck"}"#,
    ] {
        refused(reply, &[], &["no luck", "API's"]);
        refused(reply, &["--records", "data"], &["no luck", "API's"]);
        w.load("replace", DAY_2, &[reply], &[]).is("failed").says(&["no luck"]);
    }
    assert_eq!(w.table(), ["1|a"]);
}

#[test]
fn records_are_read_wherever_the_window_ends() {
    let mut random = fastrand::Rng::with_seed(1);
    let rows: Vec<_> = (0..6000)
        .map(|id| format!(r#"{{"id":{id},"name":"{}\ud83d\ude00","x":-1.5e2}}"#, "é".repeat(random.usize(..300))))
        .collect();
    for file in [rows.join("\n"), format!(r#"{{"rows":[{}],"total":6000}}"#, rows.join(" , "))] {
        let (w, ran) = import(file, &[]);
        ran.publishes(&[("added", 6000)]);
        assert_eq!(w.rows("SELECT sum(id), sum(x) FROM t WHERE name LIKE '%😀'"), ["17997000|-900000"]);
    }
}

#[test]
fn json_past_a_limit_is_refused() {
    let gigabyte = gzip(vec![b'x'; 1 << 20]).repeat(1024);
    for start in ["{\"a\":\"", "{\"a\":1}\n{\"a\":\"", "[{\"a\":\""] {
        import_capped("a.gz", [gzip(start), gigabyte.clone()].concat()).1.is("failed").says(&["16 MiB"]);
    }
    let nested = |levels| format!("{{\"a\":1}}\n{{\"b\":{}{}}}", "[".repeat(levels), "]".repeat(levels));
    import_capped("a", nested(64)).1.publishes(&[("added", 2)]);
    for file in [nested(65), "{\"a\":".repeat(100_000), format!("[{}", "{\"a\":".repeat(100_000))] {
        import_capped("a", file).1.is("failed").says(&["64 levels"]);
    }
    let keys: String = (0..17_000).map(|key| format!("{{\"k{key}\":1}}\n")).collect();
    import_capped("a", keys).1.is("failed").says(&["16384 columns"]);
}

#[test]
fn keys_that_differ_only_in_case_are_refused() {
    for file in ["{\"Name\":\"a\",\"name\":\"b\"}\n", "{\"Name\":\"a\"}\n{\"name\":\"b\"}\n"] {
        refused(file, &[], &["\"Name\" and \"name\"", "letter case"]);
    }
}

#[test]
fn a_field_cannot_be_skipped_inside_a_value_that_is_loaded_whole() {
    let file = "{\"id\":1,\"b\":{\"name\":\"a\",\"pw\":\"secret\"}}\n";
    refused(file, &["--columns", "b.pw=-"], &["b.pw cannot be skipped", "--columns b=-"]);
    assert_eq!(read(file, &["--columns", "b=-", "--columns", "b.name=name"]), ["id bigint, name text", "1|a"]);
}
