//! A column's type, followed through domains, arrays, ranges and composites down to the values that it holds.

use crate::db::{Record, field};
use crate::model::{Capacity, ColumnType, TextLimits};

/// A query that lists each column's type and then, depth first, the types within it. `table` is an expression for the
/// table's oid.
pub fn query(table: &str) -> String {
    format!(
        "WITH RECURSIVE tree (path, type, modifier) AS (
             SELECT ARRAY[attnum::int], atttypid, atttypmod FROM pg_attribute WHERE attrelid = {table} AND attnum > 0 AND NOT attisdropped
             UNION ALL SELECT path || within.place, within.type, within.modifier FROM tree, LATERAL (SELECT w.* FROM pg_type t, LATERAL (
                 SELECT 0, typbasetype, greatest(typtypmod, modifier) WHERE typtype = 'd'
                 UNION ALL SELECT 0, typelem, modifier WHERE typtype = 'b' AND typcategory = 'A'
                 UNION ALL SELECT 0, rngsubtype, -1 FROM pg_range r WHERE CASE typtype WHEN 'r' THEN rngtypid = t.oid
                     WHEN 'm' THEN to_jsonb(r) ->> 'rngmultitypid' = t.oid::text END
                 UNION ALL SELECT attnum::int, atttypid, atttypmod FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0 AND NOT attisdropped
             ) AS w (place, type, modifier) WHERE t.oid = tree.type OFFSET 0) AS within)
         SELECT 'type', cardinality(path), CASE WHEN typtype = 'b' AND typcategory = 'A' THEN 'a' ELSE typtype::text END,
                format_type(type, modifier), format_type(type, -1), typnotnull,
                CASE typtype WHEN 'e' THEN (SELECT json_agg(enumlabel) FROM pg_enum WHERE enumtypid = type) END,
                CASE typname WHEN 'money' THEN 1::money::text END, CASE typname WHEN 'money' THEN scale(1::money::numeric) END
         FROM tree, LATERAL (SELECT * FROM pg_type WHERE oid = type OFFSET 0) AS t ORDER BY path"
    )
}

/// The record that `query` gives for a type, followed by those of the types within it.
#[derive(Clone, Copy)]
pub struct TypeTree<'a>(&'a [Record]);

impl<'a> TypeTree<'a> {
    /// The outermost types among the records.
    pub fn each(records: &'a [Record]) -> impl Iterator<Item = TypeTree<'a>> {
        records.chunk_by(|_, next| field(next, 1) != field(&records[0], 1)).map(TypeTree)
    }

    fn field(self, index: usize) -> &'a str {
        field(&self.0[0], index)
    }

    fn within(self) -> impl Iterator<Item = TypeTree<'a>> {
        TypeTree::each(&self.0[1..])
    }

    /// A domain is read and written as its base type.
    fn base(self) -> Self {
        self.within().next().filter(|_| self.field(2) == "d").map_or(self, TypeTree::base)
    }

    pub fn name(self) -> &'a str {
        self.base().field(3)
    }

    pub fn is_not_null(self) -> bool {
        self.0.iter().take_while(|record| field(record, 2) == "d").any(|domain| field(domain, 5) == "t")
    }

    pub fn kind(self) -> ColumnType {
        serde_json::from_str(self.base().field(6)).map_or_else(|_| kind(self.name()), ColumnType::Enum)
    }

    /// The limits of a type whose values the server reads from text.
    pub fn capacity(self) -> Option<Capacity> {
        let (base, name) = (self.base(), self.name());
        let items = |separators| base.within().next()?.capacity().map(|item| (separators, item));
        let wrap = |(separators, item)| Capacity::Items { separators, item: Box::new(item) };
        let round_trip = |item: Option<Capacity>| {
            Some(Capacity::RoundTrip { unconstrained: base.field(4).into(), first: item.map(Box::new) })
        };
        match base.field(2) {
            "a" => {
                return match items("{},")? {
                    (separators, Capacity::RoundTrip { first, .. }) => {
                        round_trip(first.map(|item| wrap((separators, *item))))
                    }
                    items => Some(wrap(items)),
                };
            }
            "r" | "m" => return items("{}[](),").map(wrap),
            "c" => return Some(Capacity::Fields(base.within().map(TypeTree::capacity).collect())),
            _ => {}
        }
        let (words, sizes) = ColumnType::split_declared(name);
        let (has_modifier, decimals) = (name != base.field(4), sizes.first().map_or(6, |decimals| *decimals as u8));
        match (words.as_str(), kind(name)) {
            ("numeric", _) => name.split([',', ')']).nth(1)?.parse().ok().map(Capacity::Scale),
            ("money", _) => {
                let point = base.field(7).chars().skip_while(|character| *character != '1').nth(1);
                Some(Capacity::Money { scale: base.field(8).parse().ok()?, point: point.unwrap_or('.') })
            }
            ("real", _) => Some(Capacity::Float { single: true, scale: None }),
            ("name", _) => Some(Capacity::Bytes { least: 0, most: 63 }),
            ("\"char\"", _) => Some(Capacity::Bytes { least: 0, most: 1 }),
            // It needs an offset, as an instant does.
            ("time with time zone", _) => Some(Capacity::Moment(ColumnType::Instant { decimals, until_2038: false })),
            (
                _,
                kind @ (ColumnType::Date
                | ColumnType::Time { .. }
                | ColumnType::Timestamp { .. }
                | ColumnType::Instant { .. }),
            ) => Some(Capacity::Moment(kind)),
            (words, _) if words.starts_with("interval") => {
                let seconds = Some(Capacity::Moment(ColumnType::Time { decimals, beyond_day: true }));
                if has_modifier { round_trip(seconds) } else { seconds }
            }
            // PostGIS's modifier adds its SRID to a value, and takes nothing away.
            (words, _) if words.ends_with("geometry") || words.ends_with("geography") => None,
            (_, ColumnType::Other) if has_modifier => round_trip(None),
            _ => None,
        }
    }
}

fn kind(declared: &str) -> ColumnType {
    let (name, sizes) = ColumnType::split_declared(declared);
    let decimals = sizes.first().map_or(6, |decimals| *decimals as u8);
    match (name.as_str(), &sizes[..]) {
        ("boolean", _) => ColumnType::Bool,
        ("smallint", _) => ColumnType::int(16),
        ("integer", _) => ColumnType::int(32),
        ("bigint", _) => ColumnType::BIGINT,
        ("real", _) => ColumnType::Float { single: true, finite: false },
        ("double precision", _) => ColumnType::DOUBLE,
        ("numeric", []) => ColumnType::Decimal { digits: None, as_float: false },
        ("numeric", &[precision, scale]) => ColumnType::decimal(precision as u16, scale as u16),
        ("text" | "citext" | "character varying", _) => ColumnType::varchar(sizes.first().copied()),
        ("name", _) => ColumnType::Text(TextLimits { bytes: Some(63), ..TextLimits::default() }),
        ("character" | "bpchar", _) => {
            ColumnType::Text(TextLimits { characters: sizes.first().copied(), padded: true, ..TextLimits::default() })
        }
        ("date", _) => ColumnType::Date,
        ("time without time zone", _) => ColumnType::Time { decimals, beyond_day: false },
        ("timestamp without time zone", _) => ColumnType::Timestamp { decimals },
        ("timestamp with time zone", _) => ColumnType::Instant { decimals, until_2038: false },
        ("uuid", _) => ColumnType::Uuid,
        ("json" | "jsonb", _) => ColumnType::Json { binary: name == "jsonb" },
        ("bytea", _) => ColumnType::Bytes,
        _ => ColumnType::Other,
    }
}
