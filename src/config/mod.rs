//! Turns the file, flags and environment into checked jobs.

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
