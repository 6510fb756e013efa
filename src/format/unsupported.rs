//! Names the formats that no reader takes, so that they are refused and not misread as CSV.

use crate::error::{Error, Kind};

/// The first bytes of each format, and its name.
const MAGIC_BYTES: [(&[u8], &str); 11] = [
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

/// How each format of text begins, in lower case, and its name.
const OPENINGS: [(&str, &str); 13] = [
    ("mime-version:", "MHTML or another MIME message"),
    ("content-type:", "MHTML or another MIME message"),
    ("from: <saved by", "MHTML or another MIME message"),
    ("{\\rtf", "RTF"),
    ("id;pwxl", "SYLK"),
    ("id;pcalc", "SYLK"),
    ("table\r\n0,1\r\n", "DIF"),
    ("table\n0,1\n", "DIF"),
    ("-- mysql dump", "a SQL dump"),
    ("--\n-- postgresql database dump", "a SQL dump"),
    ("ofxheader:", "OFX"),
    ("begin:vcard", "vCard"),
    ("begin:vcalendar", "iCalendar"),
];

/// Whether text in lower case begins with a tag. A header such as `<id>,<name>` or `<18` does not count.
fn is_markup(text: &[u8]) -> bool {
    const TAGS: [&str; 10] = ["html", "head", "body", "table", "meta", "style", "script", "div", "br", "tr"];
    let Some(rest) = text.strip_prefix(b"<") else { return false };
    let (name, rest) = rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_alphanumeric()).count());
    let has = |mark: &str| memchr::memmem::find(rest, mark.as_bytes()).is_some();
    match name.first() {
        None => rest.starts_with(b"?") || rest.starts_with(b"!"),
        Some(first) => {
            TAGS.iter().any(|tag| tag.as_bytes() == name)
                || (first.is_ascii_alphabetic() && ["</", "/>", "=\"", "='"].into_iter().any(has))
        }
    }
}

/// The name of a file's format, if its first bytes or its extension show that it is not CSV.
pub fn format_of(start: &[u8], name: &str) -> Option<&'static str> {
    let text = start.strip_prefix(b"\xef\xbb\xbf").unwrap_or(start).trim_ascii_start().to_ascii_lowercase();
    let compact: Vec<u8> = text.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).take(3).collect();
    let extension = name.rsplit_once('.').map(|(_, extension)| extension.to_lowercase()).unwrap_or_default();
    MAGIC_BYTES.iter().find(|(magic, _)| start.starts_with(magic)).map(|(_, format)| *format).or(
        match extension.as_str() {
            _ if start.get(257..262) == Some(b"ustar") => Some("a tar archive"),
            _ if is_markup(&text) => Some("HTML or XML"),
            _ if let Some((_, format)) = OPENINGS.iter().find(|(opening, _)| text.starts_with(opening.as_bytes())) => {
                Some(format)
            }
            _ if compact.starts_with(b"{\"") || compact.starts_with(b"[{\"") => {
                Some("JSON in another encoding than UTF-8")
            }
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
