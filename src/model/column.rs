//! Columns and their types, as any of the databases may have them.

use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr};

/// The ledger stores a column's name and type as JSON. The other fields come from the database's catalog.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    pub kind: ColumnType,
    /// The type as the database spells it, with its collation. Empty for a column that does not exist yet.
    #[serde(skip)]
    pub declared: String,
    /// The column's COMMENT, which a header may match. It is empty if there is none.
    #[serde(skip)]
    pub comment: String,
    #[serde(skip)]
    pub not_null: bool,
    /// The database gives it a value when an INSERT does not.
    #[serde(skip)]
    pub has_default: bool,
    /// The database computes it, and it cannot be written.
    #[serde(skip)]
    pub generated: bool,
    /// It is an identity column that is GENERATED ALWAYS, so an INSERT can give it a value but an UPDATE cannot.
    #[serde(skip)]
    pub is_insert_only: bool,
    #[serde(skip)]
    pub equality: Equality,
    #[serde(skip)]
    pub capacity: Option<Capacity>,
}

impl Column {
    pub fn new(name: impl Into<String>, kind: ColumnType) -> Self {
        Column {
            name: name.into(),
            kind,
            declared: String::new(),
            comment: String::new(),
            not_null: false,
            has_default: false,
            generated: false,
            is_insert_only: false,
            equality: Equality::Bytes,
            capacity: None,
        }
    }

    pub fn renamed(&self, name: impl Into<String>) -> Self {
        Column { name: name.into(), ..self.clone() }
    }
}

/// A limit on a column's values that its `ColumnType` does not express. The database would silently round or cut a
/// value beyond it, so such values are rejected first.
#[derive(Debug, Clone, PartialEq)]
pub enum Capacity {
    /// MySQL's BOOLEAN is a TINYINT, and holds that type's other numbers too.
    AlsoIntegers(std::ops::RangeInclusive<i64>),
    /// It keeps this many decimals. A negative scale rounds to tens, hundreds and so on.
    Scale(i32),
    /// PostgreSQL's `money`, which the server parses with the decimal point of its own locale.
    Money { scale: u16, point: char },
    /// A binary float, which MySQL may also round to a scale.
    Float { single: bool, scale: Option<u16> },
    /// A date, time or interval that is sent as text for the server to parse, and must fit this type.
    Moment(ColumnType),
    /// A length in bytes that lies between these.
    Bytes { least: u32, most: u32 },
    /// The labels of a MySQL SET. The server would take a number for a bit mask of them.
    Labels(Vec<String>),
    /// SQLite turns text that looks like a number into that number.
    NumericAffinity,
    /// An array or a range, each of whose items has this limit.
    Items { separators: &'static str, item: Box<Capacity> },
    /// A composite type, with the limit of each field that has one.
    Fields(Vec<Option<Capacity>>),
    /// Only the server can tell whether a value fits. It casts the value both to the column's type and to the
    /// `unconstrained` one, and the results must be equal. `first` is a limit to check before that.
    RoundTrip { unconstrained: String, first: Option<Box<Capacity>> },
}

/// Which values of a column the database considers equal. For text this depends on the collation.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Equality {
    /// Only values with the same bytes are equal.
    #[default]
    Bytes,
    /// Values in printable ASCII can be equal only if they differ in no more than letter case and trailing spaces.
    /// Nothing is known about other text.
    CaseInsensitive,
    /// Only the database can tell.
    Unknown,
}

/// The ledger stores this as JSON, so the names of variants and fields must not change.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ColumnType {
    Bool,
    Int {
        min: i64,
        max: i64,
    },
    /// `single` is set for 32 bits. `finite` is set if the database keeps no NaN, infinity or negative zero.
    Float {
        single: bool,
        finite: bool,
    },
    /// `digits` is the precision and scale. `as_float` is set for SQLite, which keeps a decimal as a double, exact to
    /// 15 digits.
    Decimal {
        digits: Option<(u16, u16)>,
        as_float: bool,
    },
    Text(TextLimits),
    Date,
    /// `beyond_day` is set for MySQL's TIME, which also holds durations.
    Time {
        decimals: u8,
        beyond_day: bool,
    },
    Timestamp {
        decimals: u8,
    },
    /// A timestamp with a time zone. `until_2038` is set for MySQL's TIMESTAMP, whose range ends then.
    Instant {
        decimals: u8,
        until_2038: bool,
    },
    Uuid,
    /// `binary` is set if the database parses the document, and so may give it back with other spacing or order of
    /// keys.
    Json {
        binary: bool,
    },
    Enum(Vec<String>),
    Bytes,
    /// Any other type, such as an interval, an array or an address. Its values are sent as text for the database to
    /// parse.
    Other,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct TextLimits {
    pub characters: Option<u32>,
    pub bytes: Option<u32>,
    /// Set for CHAR(n), where trailing spaces mean nothing.
    pub padded: bool,
    pub charset: Charset,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Charset {
    #[default]
    Unicode,
    /// MySQL's utf8mb3, which has no emoji.
    ThreeBytes,
    Latin1,
    Ascii,
}

impl ColumnType {
    pub const TEXT: Self =
        Self::Text(TextLimits { characters: None, bytes: None, padded: false, charset: Charset::Unicode });
    pub const BIGINT: Self = Self::int(64);
    pub const DOUBLE: Self = Self::Float { single: false, finite: false };
    pub const TIME: Self = Self::Time { decimals: 6, beyond_day: false };
    pub const TIMESTAMP: Self = Self::Timestamp { decimals: 6 };
    pub const INSTANT: Self = Self::Instant { decimals: 6, until_2038: false };

    pub const fn int(bits: u32) -> Self {
        Self::Int { min: i64::MIN >> (64 - bits), max: i64::MAX >> (64 - bits) }
    }

    pub const fn decimal(precision: u16, scale: u16) -> Self {
        Self::Decimal { digits: Some((precision, scale)), as_float: false }
    }

    pub fn varchar(characters: Option<u32>) -> Self {
        Self::Text(TextLimits { characters, ..TextLimits::default() })
    }

    pub fn is_text(&self) -> bool {
        matches!(self, Self::Text(_))
    }

    pub fn is_number(&self) -> bool {
        matches!(self, Self::Int { .. } | Self::Float { .. } | Self::Decimal { .. })
    }

    /// Whether a value may come back from the database in another spelling.
    pub fn is_respelled(&self) -> bool {
        matches!(self, Self::Json { binary: true } | Self::Other)
    }

    /// Splits a declared type into its name and sizes: `numeric(12,2)` gives `("numeric", [12, 2])`.
    pub fn split_declared(declared: &str) -> (String, Vec<u32>) {
        let declared = declared.to_lowercase();
        let (before, rest) = declared.split_once('(').unwrap_or((&declared, ""));
        let (sizes, after) = rest.split_once(')').unwrap_or((rest, ""));
        let sizes = sizes.split(',').filter_map(|size| size.trim().parse().ok()).collect();
        (format!("{} {}", before.trim(), after.trim()).trim().to_string(), sizes)
    }
}

impl FromStr for ColumnType {
    type Err = String;

    fn from_str(declared: &str) -> Result<Self, String> {
        let (name, sizes) = Self::split_declared(declared);
        Ok(match (name.as_str(), &sizes[..]) {
            ("bool" | "boolean", []) => Self::Bool,
            ("int" | "integer", []) => Self::int(32),
            ("bigint", []) => Self::BIGINT,
            ("float" | "double" | "double precision" | "real", []) => Self::DOUBLE,
            ("decimal" | "numeric", &[precision @ 1..=65]) => Self::decimal(precision as u16, 0),
            ("decimal" | "numeric", &[precision @ 1..=65, scale]) if scale <= precision => {
                Self::decimal(precision as u16, scale as u16)
            }
            ("text" | "varchar", [] | [_]) => Self::varchar(sizes.first().copied()),
            ("date", []) => Self::Date,
            ("time", []) => Self::TIME,
            ("timestamp" | "datetime", []) => Self::TIMESTAMP,
            ("timestamptz" | "timestamp with time zone", []) => Self::INSTANT,
            ("uuid", []) => Self::Uuid,
            ("json" | "jsonb", []) => Self::Json { binary: name == "jsonb" },
            _ => {
                return Err(format!(
                    "{declared:?} is not one of: text, varchar(N), integer, bigint, decimal(P,S), double, boolean, \
                     date, time, timestamp, timestamptz, uuid, json, jsonb"
                ));
            }
        })
    }
}

impl fmt::Display for ColumnType {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Decimal { digits: Some((precision, scale)), .. } => {
                return write!(out, "decimal({precision},{scale})");
            }
            Self::Text(TextLimits { characters: Some(most), .. }) => return write!(out, "varchar({most})"),
            Self::Bool => "boolean",
            Self::Int { max, .. } if *max > i32::MAX.into() => "bigint",
            Self::Int { .. } => "integer",
            Self::Float { .. } => "double",
            Self::Decimal { .. } => "decimal",
            Self::Text(_) | Self::Other => "text",
            Self::Date => "date",
            Self::Time { .. } => "time",
            Self::Timestamp { .. } => "timestamp",
            Self::Instant { .. } => "timestamptz",
            Self::Uuid => "uuid",
            Self::Json { .. } => "json",
            Self::Enum(_) => "enum",
            Self::Bytes => "bytes",
        })
    }
}
