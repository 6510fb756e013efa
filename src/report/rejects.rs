//! A drop's rejected rows.

use crate::db::Connection;
use crate::error::Result;
use crate::ledger::{drops, parts};
use crate::model::Reject;
use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct FileReject {
    pub file: String,
    #[serde(flatten)]
    pub reject: Reject,
}

/// A drop's rejects, part by part. It reads no further part once it has `most`, so it may return more than that.
pub async fn of_drop(db: &mut Connection, drop_id: i64, most: usize) -> Result<Vec<FileReject>> {
    let mut owners: Vec<_> =
        parts::with_rejects(db, drop_id).await?.into_iter().map(|part| (part.id, part.name)).collect();
    // The drop itself owns the rows that were rejected during its publish. They have no file to name.
    let has_select =
        drops::find(db, drop_id).await?.is_some_and(|drop| drop.details.has_select || drop.details.extract.is_none());
    owners.push((drop_id, if has_select { "(select)" } else { "(drop)" }.into()));
    let mut all = Vec::new();
    for (owner, file) in owners {
        if all.len() < most {
            all.extend(
                parts::rejects(db, owner).await?.into_iter().map(|reject| FileReject { file: file.clone(), reject }),
            );
        }
    }
    Ok(all)
}

pub fn as_csv(rejects: &[FileReject]) -> String {
    let line = |FileReject { file, reject }: &FileReject| {
        [file, &reject.row.to_string(), &reject.column, &reject.value, &reject.reason].map(|text| field(text)).join(",")
            + "\n"
    };
    "file,row,column,value,reason\n".to_string() + &rejects.iter().map(line).collect::<String>()
}

/// Quotes a CSV field. One that a spreadsheet would run as a formula also gets an apostrophe in front.
fn field(text: &str) -> String {
    let is_number =
        text.strip_prefix('-').is_some_and(|digits| digits.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.'));
    let is_formula =
        text.trim_start_matches(' ').starts_with(['=', '+', '-', '@', '\t', '\r', '\n', '＝', '＋', '－', '＠'])
            && !is_number;
    let text = if is_formula { format!("'{text}") } else { text.to_string() };
    if text.contains([',', ';', '"', '\t', '\r', '\n']) { format!("\"{}\"", text.replace('"', "\"\"")) } else { text }
}
