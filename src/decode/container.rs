//! Tells what a file is by its first bytes, and unpacks it.

use super::{body::Body, csv, workbook};
use crate::error::{Error, Kind, Result};
use std::fs::File;
use std::io::{BufRead, BufReader, Cursor, Read, Seek, Write};

/// A gzip inside a zip is as deep as real exports go.
const DEEPEST: usize = 3;

/// Each part that is loading may hold a window of 2 to this power bytes.
const ZSTD_WINDOW_LOG: u32 = 27;

const UNREAD_FORMATS: [(&[u8], &str); 12] = [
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

pub fn read(input: &mut dyn BufRead, name: &str, body: &mut Body, depth: usize) -> Result<()> {
    if body.resumes_in_the_middle() {
        return csv::read(input, body, true);
    }
    if depth > DEEPEST {
        return Err(Kind::Data.error(format!("the file is packed more than {DEEPEST} times over")));
    }
    let mut start = Vec::new();
    input.take(512).read_to_end(&mut start).map_err(Error::from_reader)?;
    let mut whole = Cursor::new(&start).chain(input);
    let unpacked_name = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    match start[..] {
        [0x1f, 0x8b, ..] => {
            read(&mut buffered(flate2::bufread::MultiGzDecoder::new(whole)), unpacked_name, body, depth + 1)
        }
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            let mut unpacker = zstd::Decoder::with_buffer(whole).map_err(Error::from_reader)?;
            unpacker.window_log_max(ZSTD_WINDOW_LOG).map_err(Error::from_reader)?;
            read(&mut buffered(Zstd(unpacker)), unpacked_name, body, depth + 1)
        }
        [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => read_zip(to_disk(&mut whole)?, body, depth),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => workbook::read_xls(to_disk(&mut whole)?, body),
        _ => match unread_format(&start, name) {
            Some(format) => Err(Kind::Data
                .error(format!("the file is {format}, which bucketload does not read"))
                .remedy("Export it as CSV or XLSX, or leave it out with --files.")),
            None => csv::read(&mut whole, body, depth == 0),
        },
    }
}

/// Tells a window that is over the limit from damage.
struct Zstd<R>(R);

impl<R: Read> Read for Zstd<R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.0.read(buffer).map_err(|error| {
            if !error.to_string().contains("requires too much memory") {
                return error;
            }
            let most = 1 << (ZSTD_WINDOW_LOG - 20);
            Kind::Data
                .error(format!("the file's zstd window is larger than the limit of {most} MiB"))
                .remedy(format!("Compress it with --long={ZSTD_WINDOW_LOG} at most."))
                .into()
        })
    }
}

fn buffered<R: Read>(reader: R) -> BufReader<R> {
    BufReader::with_capacity(128 << 10, reader)
}

fn unread_format(start: &[u8], name: &str) -> Option<&'static str> {
    let text = start.strip_prefix(b"\xef\xbb\xbf").unwrap_or(start).trim_ascii_start().to_ascii_lowercase();
    let compact: Vec<u8> = text.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).take(3).collect();
    let extension = name.rsplit_once('.').map(|(_, extension)| extension.to_lowercase()).unwrap_or_default();
    UNREAD_FORMATS.iter().find(|(magic, _)| start.starts_with(magic)).map(|(_, format)| *format).or(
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

/// A zip is read from its end, so it has to be whole first.
fn to_disk(input: &mut dyn BufRead) -> Result<File> {
    let mut file = tempfile::tempfile().map_err(Error::temporary_disk)?;
    while let bytes @ [_, ..] = input.fill_buf().map_err(Error::from_reader)? {
        file.write_all(bytes).map_err(Error::temporary_disk)?;
        let length = bytes.len();
        input.consume(length);
    }
    file.rewind().map(|()| file).map_err(Error::temporary_disk)
}

pub fn damaged_zip(error: zip::result::ZipError) -> Error {
    Kind::Data.error(format!("the zip or workbook is damaged, cut short or encrypted: {error}"))
}

fn read_zip(file: File, body: &mut Body, depth: usize) -> Result<()> {
    let mut archive = zip::ZipArchive::new(buffered(file)).map_err(damaged_zip)?;
    let mut names = Vec::new();
    for index in 0..archive.len() {
        let member = archive.by_index_raw(index).map_err(damaged_zip)?;
        names.push((String::from_utf8_lossy(member.name_raw()).into_owned(), index));
    }
    if let Some(flavor) = workbook::Flavor::of_zip(names.iter().map(|(name, _)| name.as_str())) {
        return workbook::read_zipped(flavor, archive, body);
    }
    names.retain(|(name, _)| !name.ends_with('/') && !name.split('/').any(|segment| segment.starts_with(['.', '_'])));
    names.sort();
    for (name, index) in &names {
        body.enter((names.len() > 1).then(|| name.clone()));
        let mut member = buffered(archive.by_index(*index).map_err(damaged_zip)?);
        read(&mut member, name, body, depth + 1)?;
    }
    Ok(())
}
