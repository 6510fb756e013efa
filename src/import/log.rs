//! What an import tells the user along the way: lines in the log, and notes in its summary.

use std::collections::HashSet;
use std::sync::Mutex;

const MOST_NOTES: usize = 20;

/// Several passes may say the same thing, and the user is told only once.
pub struct RunLog {
    job: String,
    date: Option<String>,
    notes: Mutex<Vec<String>>,
    lines: Mutex<HashSet<String>>,
}

impl RunLog {
    pub fn new(job: String, date: Option<String>) -> Self {
        RunLog { job, date, notes: Mutex::default(), lines: Mutex::default() }
    }

    pub fn note(&self, note: impl Into<String>) {
        let (note, mut notes) = (note.into(), self.notes.lock().expect("nothing panics under this lock"));
        if !notes.contains(&note) && notes.len() < MOST_NOTES {
            notes.push(note);
        }
    }

    pub fn notes(&self) -> Vec<String> {
        self.notes.lock().expect("nothing panics under this lock").clone()
    }

    pub fn info(&self, line: String) {
        if self.lines.lock().expect("nothing panics under this lock").insert(line.clone()) {
            tracing::info!(job = self.job, date = self.date, "{line}");
        }
    }

    /// Unlike other lines, this one is logged every time.
    pub fn retrying(&self, cause: &str) {
        tracing::warn!(job = self.job, date = self.date, "trying again after: {cause}");
    }
}
