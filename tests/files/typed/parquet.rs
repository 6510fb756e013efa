//! Parquet. `fixtures/parquet/make.py` shows what its two files have.

use crate::files::limits::import_capped;
use crate::files::{import, read, refused};
use crate::support::*;
use arrow_array::{
    ArrayRef, Date32Array, Float32Array, Int64Array, RecordBatch, StringArray, TimestampNanosecondArray,
};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::metadata::{ParquetMetaDataReader, ParquetMetaDataWriter};
use parquet::file::properties::WriterProperties;
use std::sync::Arc;

on_every_database!(local: parquet_types_carry_over, parquet_works_in_every_mode, a_partly_read_file_is_not_appended_twice);
on_every_database!(bucket: only_the_columns_that_are_used_are_downloaded);

const TYPES: &[u8] = include_bytes!("../../../fixtures/parquet/types.parquet");
const SPARK: &[u8] = include_bytes!("../../../fixtures/parquet/spark.parquet");

fn written(columns: Vec<(&str, ArrayRef)>, codec: Compression) -> Vec<u8> {
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let properties = WriterProperties::builder().set_compression(codec).set_max_row_group_row_count(Some(100)).build();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

fn named(names: &[&str]) -> Vec<(&'static str, ArrayRef)> {
    let ids = Int64Array::from_iter_values(1..=names.len() as i64);
    vec![("id", Arc::new(ids)), ("name", Arc::new(StringArray::from(names.to_vec())))]
}

/// Three row groups, nearly all of whose bytes are in a column between the two that the table has.
fn with_bulk(middle_name: &str) -> Vec<u8> {
    let mut columns = named(&[["a", middle_name, "z"]; 100].concat());
    let bulk = (0..300).map(|row| format!("{row:04}").repeat(1000));
    columns.insert(1, ("bulk", Arc::new(StringArray::from_iter_values(bulk))));
    written(columns, Compression::UNCOMPRESSED)
}

fn parquet_types_carry_over(w: &World) {
    for (date, count) in [(DAY_1, "added"), (DAY_2, "unchanged")] {
        w.put(&format!("{date}/a"), TYPES);
        w.put(&format!("{date}/_SUCCESS"), "");
        w.import("replace", date, &[]).publishes(&[(count, 2)]);
    }
    let columns = w.columns("t").join(", ");
    for column in
        ["unsigned decimal(20,0)", "long bigint", "price decimal(9,2)", "raw bytes", "instant timestamptz", "tags json"]
    {
        assert!(columns.contains(column), "{columns}");
    }
    assert_eq!(
        w.rows("SELECT t.unsigned, t.long, single, price, wide, note, day, wall, token FROM t"),
        [
            "18446744073709551615|-9223372036854775808|1.5|-0.05|1234567890123456789012345678901234567890.12345||2027-01-05|\
             2027-01-05 09:30:00.123456|00000000-0000-0000-0000-000000000abc",
            &["NULL"; 9].join("|"),
        ]
    );
}

fn parquet_works_in_every_mode(w: &World) {
    let load = |mode, date, columns, flags: &[&str]| {
        w.put(&format!("{date}/part-0.parquet"), written(columns, Compression::SNAPPY));
        w.put(&format!("{date}/_SUCCESS"), "");
        w.import(mode, date, flags)
    };
    let short = ["--columns", "name=:varchar(3)"];
    load("append", DAY_1, named(&["a", "too long"]), &short).is("failed").says(&["row 2, column name"]);
    w.import("append", DAY_1, &[&short[..], &["--max-rejects", "1"]].concat())
        .publishes(&[("added", 1), ("rejected", 1)]);
    load("upsert", DAY_2, named(&["b", ""]), &["--key", "id"]).publishes(&[("added", 1), ("updated", 1)]);
    assert_eq!(w.table(), ["1|b", "2|"]);
    let wider = [named(&["b"]), vec![("share", Arc::new(Float32Array::from(vec![0.5])) as ArrayRef)]].concat();
    load("replace", DAY_3, wider, &["--allow", "shrink"]).is("published");
    assert_eq!(w.rows("SELECT id, name, share FROM t"), ["1|b|0.5"]);
}

fn only_the_columns_that_are_used_are_downloaded(w: &World) {
    let file = with_bulk("m");
    w.sql("CREATE TABLE t (id int, name text)");
    w.put("in/a.parquet", &file);
    w.front().fail("range: bytes=4-", Fault::Cut(100), 1);
    w.import_undated("in", &["--mode", "append", "--new-columns", "ignore"]).publishes(&[("added", 300)]);
    let length = |head: &String| {
        let (start, end) = head.split_once("range: bytes=")?.1.lines().next()?.split_once('-')?;
        Some(end.parse::<usize>().ok()? + 1 - start.parse::<usize>().ok()?)
    };
    let asked: Option<usize> = w.front().requests("/in/a.parquet").iter().map(length).sum();
    assert!(asked.is_some_and(|asked| asked < file.len() / 10), "{asked:?} of {}", file.len());

    w.put("in/b.parquet", with_bulk("n"));
    w.front().fail("b.parquet", Fault::IgnoreRange, 100);
    // The front cannot take a header out of a signed request.
    w.store().make_public();
    let mut unsigned = w.command(&["import", &w.source("in"), "--table", "t", "--json", "--mode", "append"]);
    unsigned.args(["--new-columns", "ignore"]).env_remove("AWS_ACCESS_KEY_ID").env_remove("AWS_SECRET_ACCESS_KEY");
    Running::start(&mut unsigned).finish().is("published");
    assert_eq!(w.rows("SELECT name, count(*) FROM t GROUP BY name"), ["a|200", "m|100", "n|100", "z|200"]);
}

fn a_partly_read_file_is_not_appended_twice(w: &World) {
    let import = || w.import("append", DAY_1, &["--new-columns", "ignore"]);
    w.sql("CREATE TABLE t (id int, name text, _part_id bigint)");
    w.put(&format!("{DAY_1}/a.parquet"), with_bulk("m"));
    w.put(&format!("{DAY_1}/_SUCCESS"), "");
    import().publishes(&[("added", 300)]);
    assert!(w.rows("SELECT digest FROM bucketload_parts")[0].ends_with("/5"));

    w.remove(&format!("{DAY_1}/a.parquet"));
    for _ in ["moved", "uploaded again"] {
        w.put(&format!("{DAY_1}/b.parquet"), with_bulk("m"));
        w.put(&format!("{DAY_1}/_SUCCESS"), "");
        import().exits(0);
        assert_eq!(w.rows("SELECT attempts, (SELECT count(*) FROM t) FROM bucketload_parts"), ["1|300"]);
    }
    // This correction changes neither the file's size nor its footer.
    w.put(&format!("{DAY_1}/b.parquet"), with_bulk("n"));
    w.put(&format!("{DAY_1}/_SUCCESS"), "");
    import().is("published");
    assert_eq!(w.rows("SELECT name, count(*) FROM t GROUP BY name"), ["a|100", "n|100", "z|100"]);
}

#[test]
fn every_codec_and_packing_is_read() {
    let codecs = ["uncompressed", "snappy", "gzip(1)", "brotli(1)", "lz4", "lz4_raw", "zstd(1)"];
    let files = codecs.map(|codec| written(named(&["a", ""]), codec.parse().unwrap()));
    for file in [gzip(&files[0]), zip(&[("a", &files[1])])].into_iter().chain(files) {
        assert_eq!(read(file, &[]), ["id bigint, name text", "1|a", "2|"]);
    }
}

#[test]
fn nested_values_become_json_and_a_path_picks_a_field() {
    let flags = ["--columns", "buyer.address.zip=zip", "--columns", "tags.0=tag", "--columns", "counts.1=one"];
    let (w, ran) = import(TYPES, &flags);
    ran.is("published");
    let first = r#"["a\"b",null]|{"name":"王","address":{"zip":"007"}}|{"1":2.50}|007|a"b|2.5"#;
    assert_eq!(w.rows("SELECT tags, buyer, counts, zip, tag, one FROM t"), [&["NULL"; 6].join("|"), first]);
}

#[test]
fn int96_covers_the_whole_calendar_and_unmarked_strings_fill_a_text_column() {
    let w = World::local(Engine::Sqlite);
    w.sql("CREATE TABLE t (id int, name text, at timestamp)");
    w.put("a", SPARK);
    w.import_undated("a", &["--mode", "append"]).publishes(&[("added", 3)]);
    let rows = ["1|a|0001-01-01 00:00:00", "2|b|2027-01-05 09:30:00.123456", "3|c|9999-12-31 23:59:59.999999"];
    assert_eq!(w.rows("SELECT * FROM t"), rows);
}

#[test]
fn a_value_that_its_column_would_change_is_a_reject() {
    let nanos = written(vec![("at", Arc::new(TimestampNanosecondArray::from(vec![1_999])))], Compression::SNAPPY);
    refused(&nanos, &[], &["00:00:00.000001999", "--round"]);
    assert_eq!(read(&nanos, &["--round"]), ["at timestamp", "1970-01-01 00:00:00.000002"]);
    let far = written(vec![("day", Arc::new(Date32Array::from(vec![0, 5_000_000])))], Compression::SNAPPY);
    refused(far, &["--columns", "day=:date"], &["row 2", "outside the years"]);
    let single = written(vec![("price", Arc::new(Float32Array::from(vec![1.1])))], Compression::SNAPPY);
    assert_eq!(read(single, &["--columns", "price=:decimal(5,2)"])[1], "1.1");
}

#[test]
fn a_damaged_file_is_a_clear_error() {
    refused(&SPARK[..SPARK.len() - 1], &[], &["cut short"]);
    refused([&SPARK[..SPARK.len() - 4], b"PARE"].concat(), &[], &["encrypted"]);
    let mut garbled = SPARK.to_vec();
    garbled[8..60].fill(0xff);
    import(garbled, &[]).1.is("failed").says(&["row group 1", "damaged"]).never_says("panicked");
    assert_eq!(read("PAR1,PAR2\n1,2\n", &[]), ["par1 bigint, par2 bigint", "1|2"]);
}

#[test]
fn parquet_past_a_limit_is_refused() {
    let long = written(named(&[&"x".repeat(17 << 20)]), Compression::SNAPPY);
    import_capped("a", long).1.is("failed").says(&["row 1", "16 MiB"]);

    let mut file = written(named(&["a"]), Compression::SNAPPY);
    let mut metadata =
        ParquetMetaDataReader::new().parse_and_finish(&bytes::Bytes::from(file.clone())).unwrap().into_builder();
    let mut group = metadata.take_row_groups().remove(0);
    let huge = group.column(1).clone().into_builder().set_total_uncompressed_size(3 << 30).build().unwrap();
    group.columns_mut()[1] = huge;
    ParquetMetaDataWriter::new(&mut file, &metadata.add_row_group(group).build()).finish().unwrap();
    import_capped("a", file).1.is("failed").says(&["row group 1", "2 GiB"]);

    // A footer with a schema of 100,000 groups, each named "a" and the only child of the one before.
    let groups = b"\x35\x00\x18\x01a\x15\x02\x00".repeat(99_999);
    let footer = [b"\x15\x02\x19\xfc\xa0\x8d\x06", &groups[..], b"\x15\x02\x25\x00\x18\x01a\x00\x00"].concat();
    let deep = [b"PAR1", &footer[..], &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat();
    import_capped("a", deep).1.is("failed").says(&["64 levels"]);
}
