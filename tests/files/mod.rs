//! Files as people and BI tools really export them. These need no server.

mod cells;
mod columns;
mod csv;
mod layout;
mod limits;
mod typed;
mod values;
pub mod workbooks;

use crate::support::*;

/// Imports a file into a new table.
fn import(bytes: impl AsRef<[u8]>, flags: &[&str]) -> (World, Ran) {
    let w = World::local(Engine::Sqlite);
    w.put("file", bytes);
    let ran = w.import_undated("file", &[&["--mode", "replace"], flags].concat());
    (w, ran)
}

/// The new table's columns, then its rows.
#[track_caller]
fn read(bytes: impl AsRef<[u8]>, flags: &[&str]) -> Vec<String> {
    let (w, ran) = import(bytes, flags);
    ran.is("published");
    [vec![w.columns("t").join(", ")], w.rows("SELECT * FROM t")].concat()
}

#[track_caller]
fn refused(bytes: impl AsRef<[u8]>, flags: &[&str], words: &[&str]) {
    let (w, ran) = import(bytes, flags);
    ran.is("failed").says(words);
    assert_eq!(w.count("t"), 0);
}
