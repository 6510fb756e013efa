//! Turns the config file, flags and environment into checked jobs.
//!
//! To add a setting, give `Settings` a field, which makes it both a flag and a key in the file. Fill in its default in
//! `Job::new`, or in `Format::new` if it is about reading files. If it changes the rows that a file gives, add it to
//! `Job::settings_hash` too.

mod file;
mod format;
mod job;
mod options;
mod secrets;
mod settings;
mod source;
mod template;
mod url;

pub use self::url::DatabaseUrl;
pub use file::{ConfigFile, WatchSettings};
pub use format::Format;
pub use job::Job;
pub use options::*;
pub use secrets::{parse_arguments, without_credentials};
pub use settings::Settings;
pub use source::{Location, SourceUrl, Store};
pub use template::Template;
