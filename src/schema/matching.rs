//! Matches names with a table's columns, and a file's headers with the rules in the job's `columns`.

use crate::cast::{Cell, CellKind};
use crate::config::{ColumnRule, Format, Replacement, ValueMap};
use crate::format::Row;
use crate::format::names::{contradict, loose};
use crate::model::{Column, ColumnType, PART_ID, lineage};
use std::sync::Arc;

/// The column with this name, or else the only one whose name differs just in case, spacing or punctuation.
pub fn find_column<'a>(columns: &'a [Column], name: &str) -> Option<&'a Column> {
    let only = |spell: &dyn Fn(&str) -> String| {
        let wanted = Some(spell(name)).filter(|wanted| !wanted.is_empty())?;
        let mut alike = columns.iter().filter(|column| column.name != PART_ID && spell(&column.name) == wanted);
        alike.next().filter(|_| alike.next().is_none())
    };
    // `file` is not another spelling of `_file`.
    let is_same_thing = |column: &&Column| {
        lineage::is_column(&column.name) == lineage::is_column(name) && !contradict(&column.name, name)
    };
    let exact = columns.iter().find(|column| column.name == name && name != PART_ID);
    exact.or_else(|| only(&str::to_lowercase)).or_else(|| only(&loose).filter(is_same_thing))
}

/// The index and the header of a file's column, where these are known.
type FileColumn<'a> = Option<(usize, &'a str)>;

/// How a word in the job's `columns` refers to a column, from the surest way to the vaguest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reference {
    /// It is the header, or the number of a column that has none.
    Header,
    Name,
    /// It differs from the name in case, spacing or punctuation.
    LooseName,
    /// It is the header, which an earlier column has too.
    RepeatedHeader,
}

fn reference(word: &str, name: &str, file_column: FileColumn) -> Option<Reference> {
    let header = file_column.map_or(name, |(_, header)| header);
    let is_file_column = |(index, header): (usize, &str)| {
        word.eq_ignore_ascii_case(header) || (header.is_empty() && word.parse() == Ok(index + 1))
    };
    if file_column.is_some_and(is_file_column) {
        Some(Reference::Header)
    } else if word == name {
        Some(Reference::Name)
    } else {
        let is_alike = !loose(word).is_empty() && loose(word) == loose(name) && !contradict(word, header);
        is_alike.then_some(Reference::LooseName)
    }
}

/// Whether a word in the job's `columns` refers to a column: by its name, by its header, or by its number if it has no
/// header.
pub fn means(word: &str, name: &str, file_column: FileColumn) -> bool {
    reference(word, name, file_column).is_some()
}

/// The type that the job's settings give a column, where its header is not known.
pub fn stated_kind<'a>(format: &'a Format, name: &str, file_column: FileColumn) -> Option<&'a ColumnType> {
    if let Some((_, kind)) = lineage::COLUMNS.iter().find(|(own, _)| format.lineage && *own == name) {
        return Some(kind);
    }
    let mut rules =
        format.columns.iter().filter(|rule| means(rule.name.as_ref().unwrap_or(&rule.header), name, file_column));
    rules.find_map(|rule| rule.kind.as_ref())
}

/// The first rule whose header no file has. A rule does not count if another one fills its column, as when a header has
/// been renamed and both spellings have a rule.
pub fn unmet_rule(format: &Format, has_header: impl Fn(&str) -> bool) -> Option<&ColumnRule> {
    let fills = |one: &ColumnRule, other: &ColumnRule| {
        let [column, other_column] = [one, other].map(|rule| rule.name.as_ref().unwrap_or(&rule.header));
        has_header(&other.header) && (one.header == other.header || means(column, other_column, None))
    };
    format.columns.iter().find(|rule| !format.columns.iter().any(|other| fills(rule, other)))
}

/// What the job's `columns` say about one of a file's columns, besides its name.
#[derive(Debug, Clone, Default)]
pub struct Treatment {
    pub is_skipped: bool,
    pub kind: Option<ColumnType>,
    pub map: Option<Arc<ValueMap>>,
}

/// Each rule of the job's `columns`, with the indexes of the file's columns that it names.
pub struct RuleMatches<'a>(Vec<(&'a ColumnRule, Vec<usize>)>);

impl<'a> RuleMatches<'a> {
    /// A rule names a column only if neither of them has a surer match, so the rule for `Margin %` leaves `Margin` alone.
    pub fn new(format: &'a Format, headers: &[String], names: &[Option<String>]) -> Self {
        let references_of = |rule: &ColumnRule| -> Vec<_> {
            let refer = |(index, (header, name)): (usize, (&String, &Option<String>))| {
                let is_repeated = || !header.is_empty() && headers[..index].contains(header);
                match reference(&rule.header, name.as_ref()?, Some((index, header)))? {
                    Reference::Header if is_repeated() => Some((index, Reference::RepeatedHeader)),
                    found => Some((index, found)),
                }
            };
            let mut found: Vec<_> = headers.iter().zip(names).enumerate().filter_map(refer).collect();
            let surest = found.iter().map(|(_, reference)| *reference).min();
            found.retain(|(_, reference)| Some(*reference) == surest || *reference == Reference::RepeatedHeader);
            found
        };
        let all: Vec<_> = format.columns.iter().map(references_of).collect();
        // Several rules may name one column in different words, each to say another thing about it.
        let is_outdone = |rule: &ColumnRule, (index, reference): (usize, Reference)| {
            let mut others = format.columns.iter().zip(&all).filter(|(other, _)| overrides(other, rule));
            others.any(|(_, found)| found.iter().any(|other| other.0 == index && other.1 < reference))
        };
        let named = |(rule, found): (&'a ColumnRule, &Vec<_>)| {
            (rule, found.iter().filter(|found| !is_outdone(rule, **found)).map(|(index, _)| *index).collect())
        };
        RuleMatches(format.columns.iter().zip(&all).map(named).collect())
    }

    fn naming(&self, index: usize) -> impl Iterator<Item = &'a ColumnRule> + Clone {
        self.0.iter().filter(move |(_, indexes)| indexes.contains(&index)).map(|(rule, _)| *rule)
    }

    pub fn renamed(&self, index: usize) -> Option<&'a str> {
        self.naming(index).find_map(|rule| rule.name.as_deref())
    }

    pub fn skips(&self, index: usize) -> bool {
        self.naming(index).any(|rule| rule.skip)
    }

    /// `column` is the one that the file's column fills. A rule that names no header may name that instead.
    pub fn treatment(&self, index: usize, header: &str, column: Option<&str>) -> Treatment {
        let is_column =
            |word: &str| column.is_some_and(|column| means(word, column, None) && !contradict(word, header));
        let by_column = self.0.iter().filter(|(rule, indexes)| indexes.is_empty() && rule.name.is_none());
        let rules = self.naming(index).chain(by_column.map(|(rule, _)| *rule).filter(|rule| is_column(&rule.header)));
        // A type belongs to the column, so it also holds when another header fills that.
        let typing = self.0.iter().map(|(rule, _)| *rule).filter(|rule| rule.name.as_deref().is_some_and(is_column));
        let is_about_column = |rule: &&ColumnRule| rule.name.as_deref().is_none_or(is_column);
        Treatment {
            is_skipped: rules.clone().any(|rule| rule.skip),
            map: rules.clone().find_map(|rule| rule.map.clone()),
            kind: rules.filter(is_about_column).chain(typing).find_map(|rule| rule.kind.clone()),
        }
    }

    /// The headers of the rules that the file meets. One that already has the column that a rule would fill has no need
    /// of that rule.
    pub fn met(&self, columns: &[Option<String>], headers: &[String]) -> impl Iterator<Item = String> {
        let has_column = move |word: &str| {
            let mut filled = columns.iter().zip(headers).filter_map(|(name, header)| Some((name.as_ref()?, header)));
            filled.any(|(name, header)| means(word, name, None) && !contradict(word, header))
        };
        let is_met = move |(rule, indexes): &&(&ColumnRule, Vec<usize>)| {
            !indexes.is_empty() || has_column(rule.name.as_ref().unwrap_or(&rule.header))
        };
        self.0.iter().filter(is_met).map(|(rule, _)| rule.header.clone())
    }
}

/// Whether two rules cannot both apply to one column.
fn overrides(one: &ColumnRule, other: &ColumnRule) -> bool {
    one.skip || other.skip || (one.name.is_some() && other.name.is_some())
}

/// The cell that is cast for a value of a map.
pub fn replacement_cell(new: &Replacement) -> Cell<'_> {
    Cell { bytes: new.text.as_bytes(), kind: if new.is_plain { CellKind::Plain } else { CellKind::Text } }
}

/// The cell that a map puts in the place of this one, or `None` if the map lacks its value. A NULL needs no entry.
pub fn mapped<'a>(map: &'a ValueMap, row: Row<'a>, cell: Cell<'a>, format: &Format) -> Option<Cell<'a>> {
    let is_value = !matches!(cell.kind, CellKind::Error | CellKind::Uncalculated);
    let find = || map.get(cell.text()).or_else(|| map.get(cell.text().trim())).or_else(|| map.get(&*row.shown(cell)));
    match is_value.then(find).flatten() {
        Some(new) => Some(replacement_cell(new)),
        None => (cell.is_blank() || cell.is_missing(format)).then_some(cell),
    }
}
