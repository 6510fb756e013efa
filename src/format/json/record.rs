//! Turns one JSON object into a row of cells, and learns the file's keys as it goes.
//!
//! Most records repeat the keys and the spacing of the one before. So the bytes that led from each value to the next
//! are remembered and compared, and a key is parsed and looked up only where they differ.

use super::value::{self, JsonFault, NOT_UTF8, ValueWriter, kind_of_string};
use crate::cast::CellKind;
use crate::format::limits::too_many_columns;
use crate::format::{Block, MOST_COLUMNS, ReadOptions, nested};
use jiter::JsonErrorType;
use std::collections::HashMap;

/// The most bytes in a key.
const MOST_KEY_BYTES: usize = 1024;

pub struct RecordParser<'a> {
    options: &'a ReadOptions<'a>,
    /// The keys that are columns, in the order in which they were first seen.
    pub headers: Vec<String>,
    keys: Vec<RecordKey<'a>>,
    by_name: HashMap<String, usize>,
    /// What came first in the last record, and then what followed each of the keys.
    leads: Vec<KeyLead>,
    /// Counts the calls of `parse`.
    serial: u64,
    writer: ValueWriter,
    scratch: Vec<u8>,
}

struct RecordKey<'a> {
    name: String,
    /// It has none if it only serves to pick fields from.
    column: Option<usize>,
    /// The header and the path of each field that is picked from it.
    picks: Vec<(&'a str, &'a str)>,
    /// Its column is of the type JSON, in which a string keeps its quotes.
    as_json: bool,
    /// It has a column, and none of the above applies to it.
    is_usual: bool,
    /// The serial of the last record that had it.
    seen_in: u64,
}

/// The bytes from the end of one value to the start of the next, such as `, "name": `, and the key among them.
#[derive(Default, Clone)]
struct KeyLead {
    bytes: Vec<u8>,
    key: usize,
}

impl<'a> RecordParser<'a> {
    pub fn new(options: &'a ReadOptions<'a>) -> Self {
        RecordParser {
            options,
            headers: Vec::new(),
            keys: Vec::new(),
            by_name: HashMap::new(),
            leads: vec![KeyLead::default()],
            serial: 0,
            writer: ValueWriter::default(),
            scratch: Vec::new(),
        }
    }

    pub fn key_count(&self) -> usize {
        self.keys.len()
    }

    /// Forgets all but the first `count` keys. Those of a rejected record make no columns.
    pub fn forget_keys(&mut self, count: usize) {
        if count < self.keys.len() {
            for key in self.keys.drain(count..) {
                self.by_name.remove(&key.name);
                self.headers.truncate(key.column.unwrap_or(usize::MAX));
            }
            self.leads = vec![KeyLead::default(); count + 1];
        }
    }

    /// Says which columns are of the type JSON.
    pub fn set_json_columns(&mut self, is_json: impl Fn(usize) -> bool) {
        for key in &mut self.keys {
            key.as_json = key.column.is_some_and(&is_json);
            key.is_usual &= !key.as_json;
        }
    }

    /// Makes the value that `bytes` start with the block's open row. Returns its length, and the reason to reject it if
    /// it is valid JSON but no row.
    #[inline]
    pub fn parse(&mut self, bytes: &[u8], block: &mut Block) -> Result<(usize, Option<String>), JsonFault> {
        block.begin_record(self.headers.len());
        (self.serial, self.writer.repeated) = (self.serial + 1, None);
        if bytes.first() != Some(&b'{') {
            self.scratch.clear();
            let (length, _) = self.writer.write(bytes, false, &mut self.scratch)?;
            return Ok((length, Some("it is not a JSON object".into())));
        }
        let (mut at, mut lead) = (0, 0);
        loop {
            let KeyLead { bytes: expected, key } = &self.leads[lead];
            let key = if lead > 0 && bytes.get(at) == Some(&b'}') {
                at += 1;
                break;
            } else if starts_with(&bytes[at..], expected) {
                at += expected.len();
                *key
            } else {
                let (length, key) = self.next_key(&bytes[at..], lead).map_err(|fault| fault.after(at))?;
                at += length;
                let Some(key) = key else { break };
                key
            };
            at += self.put_value(key, &bytes[at..], block).map_err(|fault| fault.after(at))?;
            lead = key + 1;
        }
        if simdutf8::basic::from_utf8(&bytes[..at]).is_err() {
            return Ok((at, Some(NOT_UTF8.into())));
        }
        Ok((at, self.writer.repeated.take().map(|key| format!("the key {key:?} is repeated in one object"))))
    }

    /// Reads up to the next value or past the object's end, and returns the length of that and the value's key.
    #[cold]
    fn next_key(&mut self, bytes: &[u8], lead: usize) -> Result<(usize, Option<usize>), JsonFault> {
        let mut json = value::parser(bytes);
        let Some(name) = (if lead == 0 { json.next_object()? } else { json.next_key()? }) else {
            return Ok((json.current_index(), None));
        };
        let key = self.key_named(name)?;
        json.peek()?;
        let (length, lead) = (json.current_index(), &mut self.leads[lead]);
        lead.bytes.clear();
        lead.bytes.extend_from_slice(&bytes[..if length > MOST_KEY_BYTES { 0 } else { length }]);
        lead.key = key;
        Ok((length, Some(key)))
    }

    fn key_named(&mut self, name: &str) -> Result<usize, JsonFault> {
        if let Some(key) = self.by_name.get(name) {
            return Ok(*key);
        }
        if self.keys.len() == MOST_COLUMNS {
            return Err(JsonFault::limit(0, too_many_columns()));
        }
        if name.len() > MOST_KEY_BYTES {
            let cause = format!("a key is longer than the limit of {MOST_KEY_BYTES} bytes");
            return Err(JsonFault::limit(0, crate::error::Kind::Data.error(cause)));
        }
        let picks = nested::picks(self.options, name).map_err(|error| JsonFault::limit(0, error))?;
        let column = (picks.is_empty() || nested::is_wanted_whole(self.options, name)).then_some(self.headers.len());
        self.headers.extend(column.map(|_| name.to_string()));
        self.by_name.insert(name.into(), self.keys.len());
        let is_usual = picks.is_empty();
        self.keys.push(RecordKey { name: name.into(), column, picks, as_json: false, is_usual, seen_in: 0 });
        self.leads.push(KeyLead::default());
        Ok(self.keys.len() - 1)
    }

    /// Puts the value that `bytes` start with into its key's column, and returns its length.
    #[inline(always)]
    fn put_value(&mut self, index: usize, bytes: &[u8], block: &mut Block) -> Result<usize, JsonFault> {
        let key = &mut self.keys[index];
        if key.is_usual
            && key.seen_in != self.serial
            && let (Some(column), Some((length, text, kind))) = (key.column, simple_value(bytes))
        {
            key.seen_in = self.serial;
            block.put(column, kind, |out| out.extend_from_slice(text));
            return Ok(length);
        }
        let length = self.put_any_value(index, bytes, block)?;
        for pick in 0..self.keys[index].picks.len() {
            let (header, path) = self.keys[index].picks[pick];
            if let Some(found) = value::find(&bytes[..length], path) {
                let key = self.key_named(header)?;
                self.put_any_value(key, found, block)?;
            }
        }
        Ok(length)
    }

    fn put_any_value(&mut self, index: usize, bytes: &[u8], block: &mut Block) -> Result<usize, JsonFault> {
        let key = &mut self.keys[index];
        self.scratch.clear();
        let (length, kind) = self.writer.write(bytes, key.as_json, &mut self.scratch)?;
        if std::mem::replace(&mut key.seen_in, self.serial) == self.serial {
            self.writer.repeated = Some(key.name.clone());
        } else if let Some(column) = key.column {
            block.put(column, kind, |out| out.extend_from_slice(&self.scratch));
        }
        Ok(length)
    }
}

/// Checks that no more than another record follows a record of `length` on its line.
#[inline]
pub fn check_line_end(bytes: &[u8], length: usize) -> Result<(), JsonFault> {
    match bytes[length..].iter().position(|byte| !matches!(byte, b' ' | b'\t' | b',')).map(|gap| length + gap) {
        Some(next) if !matches!(bytes[next], b'\n' | b'\r' | b'{' | 0x1e | 0x1a | 0xef) => {
            Err(JsonFault::syntax(next, JsonErrorType::TrailingCharacters))
        }
        _ => Ok(()),
    }
}

/// Whether `bytes` start with a lead, which an empty one never does. A short one is compared as two words.
#[inline(always)]
fn starts_with(bytes: &[u8], lead: &[u8]) -> bool {
    let Some(start) = bytes.get(..lead.len()) else { return false };
    match lead.len() {
        0 => false,
        8..=16 => start.first_chunk::<8>() == lead.first_chunk() && start.last_chunk::<8>() == lead.last_chunk(),
        17..=32 => start.first_chunk::<16>() == lead.first_chunk() && start.last_chunk::<16>() == lead.last_chunk(),
        _ => start == lead,
    }
}

/// The length, text and kind of a value that needs no parser: a word, a number with no exponent, or a string with no
/// escape.
#[inline(always)]
fn simple_value(bytes: &[u8]) -> Option<(usize, &[u8], CellKind)> {
    let plain = |length: usize| Some((length, &bytes[..length], CellKind::Plain));
    match bytes {
        [b'"', rest @ ..] => {
            let text = &rest[..string_end(rest)?];
            Some((text.len() + 2, text, kind_of_string(text)))
        }
        [b'n', b'u', b'l', b'l', ..] => Some((4, b"", CellKind::Null)),
        [b't', b'r', b'u', b'e', ..] => plain(4),
        [b'f', b'a', b'l', b's', b'e', ..] => plain(5),
        _ => {
            let digits_end = |start: usize| {
                let count = bytes[start..].iter().position(|byte| !byte.is_ascii_digit())?;
                (count > 0).then_some(start + count)
            };
            let start = usize::from(*bytes.first()? == b'-');
            let whole = digits_end(start).filter(|end| bytes[start] != b'0' || *end == start + 1)?;
            let end = if bytes[whole] == b'.' { digits_end(whole + 1)? } else { whole };
            plain(end).filter(|_| !matches!(bytes[end], b'e' | b'E'))
        }
    }
}

/// Where a string's closing quote is, if no backslash or control character comes before it.
#[inline(always)]
fn string_end(bytes: &[u8]) -> Option<usize> {
    const ONES: u64 = u64::MAX / 255;
    // The top bit is set in the first byte that is less than `limit`, and in none before it.
    let below = |word: u64, limit: u64| word.wrapping_sub(ONES * limit) & !word & (ONES << 7);
    for (index, word) in bytes.as_chunks().0.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        let found =
            below(word ^ (ONES * u64::from(b'"')), 1) | below(word ^ (ONES * u64::from(b'\\')), 1) | below(word, 0x20);
        if found != 0 {
            let end = index * 8 + found.trailing_zeros() as usize / 8;
            return (bytes[end] == b'"').then_some(end);
        }
    }
    None
}
