//! The types of the settings' values, and how each is parsed. A parser's error says what it expected.

mod columns;
mod drops;
mod files;
mod layout;
mod parse;
mod table;
mod time;

pub use columns::*;
pub use drops::*;
pub use files::*;
pub use layout::*;
pub use parse::*;
pub use table::*;
pub use time::*;
