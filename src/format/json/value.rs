//! Reads single JSON values with jiter: as a cell, as compact text, or to find a field in them.

use crate::cast::CellKind;
use crate::error::{Error, Kind};
use crate::format::MOST_NESTING;
use crate::format::limits::nested_too_deeply;
use crate::format::nested::{path_after, split_index, write_string};
use crate::model::text::shorten;
use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, Peek};

pub const NOT_UTF8: &str = "the bytes are not UTF-8. Name the file's encoding, for example with --encoding gb18030";

/// Why some bytes could not be parsed.
pub struct JsonFault {
    /// How far the parser had come.
    pub index: usize,
    pub cause: FaultCause,
}

pub enum FaultCause {
    Syntax(JsonErrorType),
    /// This ends the file's reading even where a broken line would not.
    Limit(Box<Error>),
}

impl JsonFault {
    pub fn syntax(index: usize, cause: JsonErrorType) -> Self {
        JsonFault { index, cause: FaultCause::Syntax(cause) }
    }

    pub fn limit(index: usize, error: Error) -> Self {
        JsonFault { index, cause: FaultCause::Limit(error.into()) }
    }

    /// The same fault, in bytes that start `length` earlier.
    pub fn after(self, length: usize) -> Self {
        JsonFault { index: self.index + length, ..self }
    }

    /// `rest` is the file from the fault on.
    pub fn into_error(self, rest: &[u8]) -> Error {
        let near = String::from_utf8_lossy(&rest[..rest.len().min(200)]);
        match self.cause {
            FaultCause::Limit(error) => *error,
            FaultCause::Syntax(JsonErrorType::InvalidUnicodeCodePoint) => Kind::Data.error(NOT_UTF8).remedy(""),
            FaultCause::Syntax(_) if rest.is_empty() => Kind::Data.error("the JSON is cut short"),
            FaultCause::Syntax(cause) => {
                Kind::Data.error(format!("not valid JSON: {cause}, at {:?}", shorten(&near, 40)))
            }
        }
    }
}

impl From<JiterError> for JsonFault {
    fn from(error: JiterError) -> Self {
        match error.error_type {
            JiterErrorType::JsonError(JsonErrorType::RecursionLimitExceeded) => {
                JsonFault::limit(error.index, nested_too_deeply())
            }
            JiterErrorType::JsonError(cause) => JsonFault::syntax(error.index, cause),
            JiterErrorType::WrongType { .. } => JsonFault::syntax(error.index, JsonErrorType::ExpectedSomeValue),
        }
    }
}

/// Python writes NaN and Infinity unless it is told not to, so they are read.
pub fn parser(bytes: &[u8]) -> Jiter<'_> {
    Jiter::new(bytes).with_allow_inf_nan()
}

/// JSON has no dates, so a string that starts like an ISO date is left for inference to type.
#[inline(always)]
pub fn kind_of_string(text: &[u8]) -> CellKind {
    match text {
        [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, _]
        | [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, _, b'T' | b' ', .., b'0'..=b'9' | b'Z'] => CellKind::Text,
        _ => CellKind::String,
    }
}

/// Writes values as the text of cells.
#[derive(Default)]
pub struct ValueWriter {
    /// A key that some object has twice.
    pub repeated: Option<String>,
    /// Where the keys of the objects that are open lie in the output.
    keys: Vec<(usize, usize)>,
    /// jiter's buffer for strings that have escapes.
    tape: Vec<u8>,
}

impl ValueWriter {
    /// Writes the value that `bytes` start with, and returns its length there and its kind. With `as_json`, a string
    /// keeps its quotes.
    pub fn write(&mut self, bytes: &[u8], as_json: bool, out: &mut Vec<u8>) -> Result<(usize, CellKind), JsonFault> {
        let mut json = Jiter::with_tape(bytes, std::mem::take(&mut self.tape)).with_allow_inf_nan();
        let kind = match json.peek()? {
            Peek::Null => json.known_null().map(|()| CellKind::Null)?,
            Peek::String if !as_json => {
                let text = json.known_str()?.as_bytes();
                out.extend_from_slice(text);
                kind_of_string(text)
            }
            peek if peek.is_num() && !as_json => {
                out.extend_from_slice(json.known_number_bytes(peek)?);
                CellKind::Plain
            }
            peek => {
                self.keys.clear();
                self.write_compact(&mut json, peek, 0, out)?;
                if as_json || matches!(peek, Peek::Array | Peek::Object) { CellKind::Json } else { CellKind::Plain }
            }
        };
        let length = json.current_index();
        self.tape = json.into_tape();
        Ok((length, kind))
    }

    /// Writes a value in one spelling, whatever its spacing and escapes were. Numbers keep their digits.
    fn write_compact(
        &mut self,
        json: &mut Jiter,
        peek: Peek,
        depth: usize,
        out: &mut Vec<u8>,
    ) -> Result<(), JsonFault> {
        match peek {
            Peek::Array | Peek::Object if depth == MOST_NESTING => {
                return Err(JsonFault::limit(json.current_index(), nested_too_deeply()));
            }
            Peek::Array => {
                out.push(b'[');
                let mut item = json.known_array()?;
                while let Some(peek) = item {
                    self.write_compact(json, peek, depth + 1, out)?;
                    item = json.array_step()?;
                    out.extend(item.map(|_| b','));
                }
                out.push(b']');
            }
            Peek::Object => {
                out.push(b'{');
                let first = self.keys.len();
                while let Some(key) = if self.keys.len() == first { json.known_object()? } else { json.next_key()? } {
                    out.extend((self.keys.len() > first).then_some(b','));
                    let start = out.len();
                    write_string(key, out);
                    self.keys.push((start, out.len()));
                    out.push(b':');
                    let peek = json.peek()?;
                    self.write_compact(json, peek, depth + 1, out)?;
                }
                out.push(b'}');
                let (keys, text) = (&mut self.keys[first..], |(start, end): (usize, usize)| &out[start + 1..end - 1]);
                keys.sort_unstable_by_key(|key| text(*key));
                if let Some(pair) = keys.windows(2).find(|pair| text(pair[0]) == text(pair[1])) {
                    self.repeated = Some(String::from_utf8_lossy(text(pair[0])).into());
                }
                self.keys.truncate(first);
            }
            Peek::String => write_string(json.known_str()?, out),
            _ => {
                let start = json.current_index();
                json.known_skip(peek)?;
                match json.slice_to_current(start) {
                    // No database takes these in JSON.
                    word @ (b"NaN" | b"Infinity" | b"-Infinity") => out.extend([b"\"", word, b"\""].concat()),
                    text => out.extend_from_slice(text),
                }
            }
        }
        Ok(())
    }
}

/// The bytes from the value at a dotted path on, within a value that is known to be valid.
pub fn find<'a>(bytes: &'a [u8], path: &str) -> Option<&'a [u8]> {
    let mut json = parser(bytes);
    match json.peek().ok()? {
        _ if path.is_empty() => Some(bytes),
        Peek::Object => {
            let mut rest = path_after(path, json.known_object().ok()??);
            loop {
                if let Some(found) = rest.and_then(|rest| find(&bytes[json.current_index()..], rest)) {
                    return Some(found);
                }
                json.next_skip().ok()?;
                rest = path_after(path, json.next_key().ok()??);
            }
        }
        Peek::Array => {
            let ((index, rest), mut peek) = (split_index(path)?, json.known_array().ok()??);
            for _ in 0..index {
                json.known_skip(peek).ok()?;
                peek = json.array_step().ok()??;
            }
            find(&bytes[json.current_index()..], rest)
        }
        _ => None,
    }
}
