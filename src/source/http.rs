//! Reads the HTTP headers that S3 and links have in common.

use jiff::Timestamp;

/// A file's version: its ETag if it has one, or else its size and time. The ETag is normalised, because OSS spells it
/// in upper case and servers quote it in some answers only.
pub fn version_of(etag: Option<&str>, size: u64, modified: Timestamp) -> String {
    match etag {
        Some(etag) => etag.trim_start_matches("W/").trim_matches('"').to_lowercase(),
        None => format!("{size}-{}", modified.as_second()),
    }
}

/// Parses a `Content-Range` such as `bytes 5-9/10` into its first byte and the file's size.
pub fn content_range(header: &str) -> Option<(u64, u64)> {
    let (start, rest) = header.strip_prefix("bytes ")?.split_once('-')?;
    Some((start.parse().ok()?, rest.split_once('/')?.1.parse().ok()?))
}

/// The value of a Range header, unless the whole file is wanted. `end` is the first byte that is not.
pub fn range_header(offset: u64, end: Option<u64>) -> Option<String> {
    match end {
        Some(end) => Some(format!("bytes={offset}-{}", end - 1)),
        None => (offset > 0).then(|| format!("bytes={offset}-")),
    }
}
