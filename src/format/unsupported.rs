//! Names the formats that no reader takes, so that they are refused and not misread as CSV.

use crate::error::{Error, Kind};

/// The first bytes of each format, and its name.
const MAGIC_BYTES: [(&[u8], &str); 12] = [
    (b"PAR1\x15", "Parquet"),
    (b"ORC\x0a", "ORC"),
    (b"Obj\x01", "Avro"),
    (b"ARROW1\0", "Arrow"),
    (b"SQLite format 3\0", "a SQLite database"),
    (b"%PDF-", "PDF"),
    (b"BZh91AY&SY", "bzip2"),
    (b"\xfd7zXZ\0", "xz"),
    (b"7z\xbc\xaf\x27\x1c", "7z"),
    (b"Rar!\x1a", "RAR"),
    (b"\x04\x22\x4d\x18", "LZ4"),
    (b"\xff\x06\0\0sNaPpY", "Snappy"),
];

/// The name of a file's format, if its first bytes or its extension show that it is not CSV.
pub fn format_of(start: &[u8], name: &str) -> Option<&'static str> {
    let text = start.strip_prefix(b"\xef\xbb\xbf").unwrap_or(start).trim_ascii_start().to_ascii_lowercase();
    let compact: Vec<u8> = text.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).take(3).collect();
    let extension = name.rsplit_once('.').map(|(_, extension)| extension.to_lowercase()).unwrap_or_default();
    MAGIC_BYTES.iter().find(|(magic, _)| start.starts_with(magic)).map(|(_, format)| *format).or(
        match extension.as_str() {
            _ if start.get(257..262) == Some(b"ustar") => Some("a tar archive"),
            _ if [&b"<?xml"[..], b"<!doctype", b"<html", b"<table"].iter().any(|tag| text.starts_with(tag)) => {
                Some("HTML or XML")
            }
            _ if compact.starts_with(b"{\"") || compact.starts_with(b"[{\"") => Some("JSON"),
            "json" | "jsonl" | "ndjson" => Some("JSON"),
            "parquet" => Some("Parquet"),
            "orc" => Some("ORC"),
            "snappy" => Some("Snappy"),
            _ => None,
        },
    )
}

pub fn error(start: &[u8], name: &str) -> Error {
    let format = format_of(start, name).unwrap_or("in an unknown format");
    Kind::Data
        .error(format!("the file is {format}, which bucketload does not read"))
        .remedy("Export it as CSV or XLSX, or leave it out with --files.")
}
