//! Reads JSON Lines and JSON documents as a stream.
//!
//! `shape` decides where a file's rows are. `document` walks to them if they lie in a list, `record` turns one into
//! cells, and `rows` gathers those into blocks.

mod document;
mod record;
mod rows;
mod shape;
mod value;
mod window;

use super::{FileBytes, ReadOptions, ReadOutput, Reader, Signature};
use crate::error::Result;
use document::DocumentWalker;
use rows::{Framing, JsonRows};
use shape::JsonShape;
use window::JsonWindow;

pub struct JsonReader;

impl Reader for JsonReader {
    fn recognizes(&self, signature: Signature) -> bool {
        let Signature::Start { bytes, name } = signature else { return false };
        let (text, ..) = encoding_rs::UTF_8.decode(bytes);
        let mut marks = text.chars().filter(|c| !c.is_ascii_whitespace() && !['\u{feff}', '\u{1e}'].contains(c));
        match (marks.next(), marks.next(), marks.next()) {
            (Some('{'), Some('"'), _) | (Some('['), Some('{'), Some('"' | '}')) => true,
            (Some('{'), Some('}'), None | Some('{')) | (Some('['), Some(']'), None | Some('[')) => true,
            // A file with such a name may begin with a broken line, and is no CSV file for that.
            _ => shape::is_named_as_lines(name) || name.to_lowercase().ends_with(".json"),
        }
    }

    fn read(&self, bytes: FileBytes, options: &ReadOptions, output: &mut ReadOutput) -> Result<()> {
        let mut window = JsonWindow::new(bytes.into_stream(), options.format.encoding)?;
        let shape = shape::choose(&mut window, options)?;
        output.describe(format!("{shape}, {}", window.encoding().name()));
        let mut rows = JsonRows::new(options, output);
        while window.next_value()?.is_some() {
            match &shape {
                JsonShape::Lines => rows.read(&mut window, Framing::Line)?,
                JsonShape::Records => rows.read(&mut window, Framing::Value)?,
                JsonShape::Documents(place) => {
                    let outline = DocumentWalker::read(&mut window, &place.path, &mut rows)?;
                    place.check(&outline, window.next_value()?.is_none())?;
                }
            }
        }
        rows.finish()
    }
}
