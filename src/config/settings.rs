//! Every job setting, defined once: each field is a flag, and a key in bucketload.toml.

use super::options::*;
use crate::model::{Hold, Mode};
use jiff::tz::TimeZone;
use std::{num::NonZero, time::Duration};

#[derive(Debug, Clone, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Settings {
    /// s3://bucket/prefix, oss://bucket/prefix, a folder or a file; may hold {date} or {date:%Y%m%d}
    pub source: Option<String>,

    /// The table to keep equal to the files, as NAME or SCHEMA.NAME
    #[arg(long, help_heading = "Table")]
    pub table: Option<String>,
    /// append, replace or upsert [required with {date}, else append]
    #[arg(long, value_parser = parse_word::<Mode>, help_heading = "Table")]
    pub mode: Option<Mode>,
    /// Columns that identify a row [default: the primary key, if the files supply it]
    #[arg(long, value_name = "COLUMN,...", value_delimiter = ',', help_heading = "Table")]
    pub key: Vec<String>,
    /// Of several rows with one key, the greatest in this column wins [default: the last]
    #[arg(long, value_name = "COLUMN", help_heading = "Table")]
    pub latest_by: Option<String>,
    /// A constant column that is filled in, and that confines replace; may be repeated
    #[arg(long, value_name = "COLUMN=VALUE", help_heading = "Table")]
    pub scope: Vec<ScopeRule>,
    /// A query over {rows} whose result is published
    #[arg(long, value_name = "SQL", help_heading = "Table")]
    pub select: Option<String>,
    /// Also write added, updated and removed rows to <table>_changes
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", help_heading = "Table")]
    pub changes: Option<bool>,
    /// diff, or rebuild: PostgreSQL rewrites the table while readers wait [default: diff]
    #[arg(long, value_name = "HOW", value_parser = parse_word::<Publish>, help_heading = "Table")]
    pub publish: Option<Publish>,
    /// A header's column and type: HEADER=NAME, HEADER=NAME:TYPE or HEADER=:TYPE. HEADER=- leaves it out, and
    /// HEADER={ map = { OLD = "NEW" } } replaces its values; may be repeated
    #[arg(long, value_name = "RULE", help_heading = "Table")]
    pub columns: Vec<ColumnRule>,
    /// add, fail or ignore [default: add to a table that bucketload made, else fail]
    #[arg(long, value_name = "WHAT", value_parser = parse_word::<NewColumns>, help_heading = "Table")]
    pub new_columns: Option<NewColumns>,

    /// Which files are parts [default: all but hidden files, markers and manifests]
    #[arg(long, value_name = "GLOB", help_heading = "Drops")]
    pub files: Option<String>,
    /// When a drop is complete: auto, marker:NAME, manifest:NAME, parts:N or quiet:10m [default: auto]
    #[arg(long, value_name = "GATE", help_heading = "Drops")]
    pub ready: Option<Ready>,
    /// replace, add or hold, when appended files are rewritten
    #[arg(long, value_name = "WHAT", value_parser = parse_word::<OnChange>, help_heading = "Drops")]
    pub on_change: Option<OnChange>,
    /// Holds to lift: incomplete, empty, shrink, parts, columns, older, emptied, withdrawn, moved, copies, table, ledger, job
    #[arg(long, value_name = "REASON,...", value_delimiter = ',', value_parser = parse_word::<Hold>, help_heading = "Drops")]
    pub allow: Vec<Hold>,
    /// How far replace may shrink the rows in scope [default: 50%]
    #[arg(long, value_name = "LIMIT", help_heading = "Drops")]
    pub max_shrink: Option<Limit>,
    /// Rows, or a percentage, that may be rejected: of a drop, or of a part under append [default: 0]
    #[arg(long, value_name = "LIMIT", help_heading = "Drops")]
    pub max_rejects: Option<Limit>,

    /// A WHATWG label such as gb18030; a BOM wins [default: utf-8]
    #[arg(long, value_name = "LABEL", value_parser = parse_encoding, help_heading = "Files")]
    pub encoding: Option<&'static encoding_rs::Encoding>,
    /// The character between fields, or tab
    #[arg(long, value_name = "CHARACTER", value_parser = parse_delimiter, help_heading = "Files")]
    pub delimiter: Option<Delimiter>,
    /// What a backslash escapes: none, quoted (Spark) or backslash (Redshift, MySQL)
    #[arg(long, value_name = "STYLE", help_heading = "Files")]
    pub escape: Option<Escape>,
    /// false where a double quote is an ordinary character [default: true]
    #[arg(long, value_name = "BOOL", help_heading = "Files")]
    pub quotes: Option<bool>,
    /// The header's row number, a range such as 1..2 to skip a row under it, or none
    #[arg(long, value_name = "ROW", help_heading = "Files")]
    pub header: Option<HeaderRow>,
    /// How many rows at the end are not data
    #[arg(long, value_name = "ROWS", value_parser = clap::value_parser!(u16).range(..=1000), help_heading = "Files")]
    pub footer: Option<u16>,
    /// What to do with totals and notes among the rows: skip or load [default: fail]
    #[arg(long, value_name = "ACTION", value_parser = parse_word::<Totals>, help_heading = "Files")]
    pub totals: Option<Totals>,
    /// A sheet's name, its number from 1, or *
    #[arg(long, help_heading = "Files")]
    pub sheet: Option<String>,
    /// Which files in a zip are read [default: all]
    #[arg(long, value_name = "GLOB", value_parser = parse_member, help_heading = "Files")]
    pub member: Option<String>,
    /// The dotted path to the rows in a JSON document, such as data.list
    #[arg(long, value_name = "PATH", help_heading = "Files")]
    pub records: Option<String>,
    /// Fill the columns _file and _row with where each row came from
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", help_heading = "Files")]
    pub lineage: Option<bool>,
    /// The decimal mark: . or ,
    #[arg(long, value_name = "MARK", value_parser = parse_word::<DecimalMark>, help_heading = "Files")]
    pub decimal: Option<DecimalMark>,
    /// dmy, mdy or a strftime format such as %d/%m/%y
    #[arg(long, value_name = "FORMAT", value_parser = parse_date_format, help_heading = "Files")]
    pub date_format: Option<String>,
    /// Words that mean NULL in every column
    #[arg(long, value_name = "WORD,...", value_delimiter = ',', allow_hyphen_values = true, help_heading = "Files")]
    pub nulls: Vec<String>,
    /// Round values that have more decimals than their column keeps
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", help_heading = "Files")]
    pub round: Option<bool>,
    /// For today, schedules and times without an offset [default: the machine's]
    #[arg(long, value_name = "ZONE", value_parser = TimeZone::get, help_heading = "Files")]
    pub timezone: Option<TimeZone>,

    /// The most parts loading, and connections writing or reading the table, at once [default: from the cores]
    #[arg(long, value_name = "N", help_heading = "Loading")]
    pub parallel: Option<NonZero<u16>>,
    /// Rows a second, to spare a busy database
    #[arg(long, value_name = "ROWS", help_heading = "Loading")]
    pub max_rate: Option<NonZero<u64>>,
    /// A larger staged CSV part resumes in its middle [default: 256MiB]
    #[arg(long, value_name = "SIZE", value_parser = parse_size, help_heading = "Loading")]
    pub checkpoint: Option<u64>,
    /// Attempts for a passing fault [default: 5]
    #[arg(long, value_name = "N", help_heading = "Loading")]
    pub retries: Option<u32>,
    /// How long a silent server is waited for, and a frozen worker keeps its parts [default: 1m]
    #[arg(long, value_name = "TIME", value_parser = parse_duration, help_heading = "Loading")]
    pub timeout: Option<Duration>,

    /// The bucket's endpoint [default: AWS_ENDPOINT_URL]
    #[arg(long, value_name = "URL", value_parser = parse_endpoint, help_heading = "Bucket")]
    pub endpoint: Option<String>,
    /// The bucket's region [default: AWS_REGION]
    #[arg(long, help_heading = "Bucket")]
    pub region: Option<String>,
    /// An AWS profile [default: AWS_PROFILE]
    #[arg(long, help_heading = "Bucket")]
    pub profile: Option<String>,
    /// Put the bucket in the path, not the host [default: for a custom endpoint, unless its store is known to refuse that]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", help_heading = "Bucket")]
    pub path_style: Option<bool>,

    /// A cron line or interval at which watch lists the source [default: 1m]
    #[arg(long, value_name = "WHEN", help_heading = "Watching")]
    pub schedule: Option<Schedule>,
    /// The first date that watch imports [default: the day that it first ran the job]
    #[arg(long, value_name = "DATE", help_heading = "Watching")]
    pub start: Option<DateRange>,
    /// How many finished drops watch rechecks [default: 3]
    #[arg(long, value_name = "N", help_heading = "Watching")]
    pub lookback: Option<usize>,
    /// The time by which a drop is late: 09:00, or 1d9h for the day after
    #[arg(long, value_name = "TIME", help_heading = "Watching")]
    pub due: Option<Due>,
    /// A URL that is told of published, failed, held and late drops
    #[arg(long, value_name = "URL", help_heading = "Watching")]
    pub notify: Option<String>,
    /// Hosts that file links given over HTTP may point to
    #[arg(long, value_name = "HOST,...", value_delimiter = ',', help_heading = "Watching")]
    pub link_hosts: Vec<String>,
}
