//! Walks through a JSON document of any size, to outline it and to read the rows of one of its lists.

use super::rows::{Framing, JsonRows};
use super::value::{self, JsonFault};
use super::window::JsonWindow;
use crate::error::{Error, Kind, Result};
use crate::format::limits::nested_too_deeply;
use crate::format::{MOST_COLUMNS, MOST_NESTING};
use crate::model::text::shorten;
use jiter::JsonErrorType;

/// A first value that goes on for this long with a list of objects in it is not outlined to its end.
const ENOUGH_BYTES: usize = 2 << 20;
/// No more lists of each kind are noted than this.
const MOST_LISTS: usize = 20;

/// What a document has, apart from the rows.
#[derive(Default)]
pub struct DocumentOutline {
    /// The top-level keys, each with the start of its value. A list or an object shows only whether it is empty.
    pub fields: Vec<(String, String)>,
    /// The dotted paths of the lists of objects that are not within a list, each with its first object's keys.
    pub lists: Vec<(String, Vec<String>)>,
    pub empty_lists: Vec<String>,
    /// How many rows were read, if the list that should have them was found.
    pub rows: Option<u64>,
    /// The outline stops short of the document's end.
    pub is_partial: bool,
}

/// Why a walk ended early.
pub enum WalkEnd {
    SeenEnough,
    /// The fault lies from the window's next byte on.
    Fault(JsonFault),
    Failed(Error),
}

impl From<Error> for WalkEnd {
    fn from(error: Error) -> Self {
        WalkEnd::Failed(error)
    }
}

impl WalkEnd {
    pub fn explain(self, window: &mut JsonWindow) -> Error {
        match self {
            WalkEnd::SeenEnough => Kind::Bug.error("a JSON document was not read to its end"),
            WalkEnd::Fault(fault) => window.explain(fault),
            WalkEnd::Failed(error) => error,
        }
    }
}

type ReadRow<'a> = dyn FnMut(&mut JsonWindow) -> Result<()> + 'a;

pub struct DocumentWalker<'a, 'b> {
    window: &'a mut JsonWindow<'b>,
    /// The path of the list that has the rows, and what reads one. There is none while a document is only outlined.
    wanted: Option<(&'a str, &'a mut ReadRow<'a>)>,
    outline: DocumentOutline,
}

impl DocumentWalker<'_, '_> {
    pub fn outline(window: &mut JsonWindow) -> Result<DocumentOutline, WalkEnd> {
        let mut walker = DocumentWalker { window, wanted: None, outline: DocumentOutline::default() };
        match walker.value(Some(""), 0) {
            Ok(_) => Ok(walker.outline),
            Err(WalkEnd::SeenEnough) => Ok(DocumentOutline { is_partial: true, ..walker.outline }),
            Err(end) => Err(end),
        }
    }

    /// Reads the document at the window's next byte, and gives `rows` the items of its list at `path`.
    pub fn read(window: &mut JsonWindow, path: &str, rows: &mut JsonRows) -> Result<DocumentOutline> {
        let mut read_row = |window: &mut JsonWindow| rows.read(window, Framing::Value);
        let mut walker =
            DocumentWalker { window, wanted: Some((path, &mut read_row)), outline: DocumentOutline::default() };
        walker.value(Some(""), 0).map_err(|end| end.explain(walker.window))?;
        Ok(walker.outline)
    }

    /// Passes a value, and returns a sketch of it. A value within a list has no path.
    fn value(&mut self, path: Option<&str>, depth: usize) -> Result<String, WalkEnd> {
        if self.window.looked_ahead() > ENOUGH_BYTES && !self.outline.lists.is_empty() {
            return Err(WalkEnd::SeenEnough);
        }
        match self.window.peek()? {
            Some(b'{' | b'[') if depth > MOST_NESTING => Err(self.window.at_line(nested_too_deeply()).into()),
            Some(b'{') => Ok(if self.object(path, depth)?.is_empty() { "{}" } else { "{...}" }.into()),
            Some(b'[') => Ok(if self.list(path, depth)? == 0 { "[]" } else { "[...]" }.into()),
            _ => self.token(|json| {
                json.next_skip()?;
                let text = json.slice_to_current(0);
                Ok(if depth == 1 { shorten(&String::from_utf8_lossy(text), 200) } else { String::new() })
            }),
        }
    }

    /// Passes an object, and returns its keys.
    fn object(&mut self, path: Option<&str>, depth: usize) -> Result<Vec<String>, WalkEnd> {
        let mut keys = Vec::new();
        let mut next = self.token(|json| Ok(json.next_object()?.map(String::from)))?;
        while let Some(key) = next {
            let is_noted = keys.len() < MOST_COLUMNS;
            keys.extend(is_noted.then(|| shorten(&key, 300)));
            if depth == 0 && is_noted {
                self.outline.fields.push((shorten(&key, 300), "[...]".into()));
            }
            let inner = path.map(|path| if depth == 0 { key } else { format!("{path}.{key}") });
            let sketch = self.value(inner.as_deref(), depth + 1)?;
            if let (0, true, Some(field)) = (depth, is_noted, self.outline.fields.last_mut()) {
                field.1 = sketch;
            }
            next = self.token(|json| Ok(json.next_key()?.map(String::from)))?;
        }
        Ok(keys)
    }

    /// Passes a list, and returns its length.
    fn list(&mut self, path: Option<&str>, depth: usize) -> Result<u64, WalkEnd> {
        let has_rows = path.is_some() && path == self.wanted.as_ref().map(|(path, _)| *path);
        if has_rows && self.outline.rows.is_some() {
            let error = Kind::Data.error(format!("the key {:?} is repeated in one object", path.unwrap_or_default()));
            return Err(self.window.at_line(error).into());
        }
        self.window.advance(1);
        let mut length = 0;
        loop {
            match (self.window.peek()?, length) {
                (Some(b']'), _) => break,
                (_, 0) => {}
                (Some(b','), _) => self.window.advance(1),
                _ => return Err(WalkEnd::Fault(JsonFault::syntax(0, JsonErrorType::ExpectedListCommaOrEnd))),
            }
            match (self.window.peek()?, &mut self.wanted, path) {
                (Some(b']'), ..) => return Err(WalkEnd::Fault(JsonFault::syntax(0, JsonErrorType::TrailingComma))),
                (_, Some((_, read_row)), _) if has_rows => read_row(self.window)?,
                (Some(b'{'), _, Some(path)) if self.outline.lacks(path) => {
                    let keys = self.object(None, depth + 1)?;
                    self.outline.lists.push((path.into(), keys));
                }
                _ => _ = self.value(None, depth + 1)?,
            }
            length += 1;
        }
        self.window.advance(1);
        match path {
            _ if has_rows => self.outline.rows = Some(length),
            Some(path) if length == 0 && self.outline.empty_lists.len() < MOST_LISTS => {
                self.outline.empty_lists.push(path.into())
            }
            _ => {}
        }
        Ok(length)
    }

    /// Reads something short with jiter, and moves past it.
    fn token<T>(&mut self, read: impl Fn(&mut jiter::Jiter) -> Result<T, JsonFault>) -> Result<T, WalkEnd> {
        let parsed = self.window.parse(|bytes| {
            let mut json = value::parser(bytes);
            read(&mut json).map(|token| (json.current_index(), token))
        });
        let (length, token) = parsed?.map_err(WalkEnd::Fault)?;
        self.window.advance(length);
        Ok(token)
    }
}

impl DocumentOutline {
    /// Whether the list of objects at `path` is still to be noted.
    fn lacks(&self, path: &str) -> bool {
        self.lists.len() < MOST_LISTS && self.lists.last().is_none_or(|(last, _)| last != path)
    }

    /// The top level of the document, for a message.
    pub fn sketch(&self) -> String {
        let fields: Vec<_> = self.fields.iter().take(20).map(|(key, value)| format!("{key:?}: {value}")).collect();
        shorten(&format!("{{{}}}", fields.join(", ")), 400)
    }
}
