//! Matches a file's columns with a table's.

use super::matching::{self, RuleMatches, Treatment};
use super::resolve::{FileField, resolve};
use super::{HeaderColumn, Target, folder_values};
use crate::error::{Kind, Result};
use crate::format::names::{self, loose};
use crate::format::{FileSchema, MOST_COLUMNS, Row};
use crate::model::text::{counted, listed};
use crate::model::{Column, PART_ID, lineage};
use std::collections::BTreeSet;

/// A file's columns, each with the table's column that it fills.
pub struct ColumnMapping {
    pub schema: FileSchema,
    /// For each of the file's columns, its name in the table, or the name that a new column would get. A column that is
    /// skipped has none.
    pub names: Vec<Option<String>>,
    pub treatments: Vec<Treatment>,
    /// The columns that the file's folders supply, and that it lacks itself.
    pub folders: Vec<FolderColumn>,
    /// Those of the headers in the job's `columns` that the file or its folders have.
    pub ruled_headers: BTreeSet<String>,
    pub spellings: Vec<HeaderColumn>,
}

/// A `key=value` folder, with the column that it fills.
pub struct FolderColumn {
    pub key: String,
    pub value: String,
    pub name: String,
    pub treatment: Treatment,
}

/// The columns that some headers fill, before the rules for those columns are applied.
struct HeaderMatch<'a> {
    headers: &'a [String],
    rules: RuleMatches<'a>,
    names: Vec<Option<String>>,
    spellings: Vec<HeaderColumn>,
}

impl<'a> HeaderMatch<'a> {
    fn new(headers: &'a [String], names: &[Option<String>], target: &'a Target) -> Result<Self> {
        let rules = RuleMatches::new(&target.format, headers, names);
        let field = |index: usize| {
            let name = names[index].as_deref().filter(|_| !rules.skips(index))?;
            Some(FileField::new(&headers[index], name, rules.renamed(index), target))
        };
        let (names, spellings) = resolve(&(0..names.len()).map(field).collect::<Vec<_>>(), target)?;
        Ok(HeaderMatch { headers, rules, names, spellings })
    }

    /// Returns each header's column, unless it is skipped, and its treatment. Adds the rules that are met to `ruled`.
    fn apply_rules(self, ruled: &mut BTreeSet<String>) -> (Vec<Option<String>>, Vec<Treatment>) {
        ruled.extend(self.rules.met(&self.names, self.headers));
        let treat = |(index, name): (usize, Option<String>)| {
            let treatment = self.rules.treatment(index, &self.headers[index], name.as_deref());
            (name.filter(|_| !treatment.is_skipped), treatment)
        };
        self.names.into_iter().enumerate().map(treat).unzip()
    }
}

fn folder_columns(part_name: &str, target: &Target, ruled: &mut BTreeSet<String>) -> Result<Vec<FolderColumn>> {
    let (keys, values): (Vec<_>, Vec<_>) = folder_values(part_name).into_iter().unzip();
    if keys.is_empty() {
        return Ok(Vec::new());
    }
    let (names, treatments) = HeaderMatch::new(&keys, &names::of_headers(&keys), target)?.apply_rules(ruled);
    let column = |(((key, value), name), treatment): (((_, _), Option<_>), _)| {
        Some(FolderColumn { key, value, name: name?, treatment })
    };
    Ok(keys.into_iter().zip(values).zip(names).zip(treatments).filter_map(column).collect())
}

impl ColumnMapping {
    /// `part_name` is the file's path below the source.
    pub fn new(mut schema: FileSchema, part_name: &str, target: &Target) -> Result<Self> {
        // A column with no header is named, as in `column_7`, only if the table or a rule uses that name.
        let is_in_table = |name: &String| target.columns.iter().any(|column| column.name == *name);
        let numbered =
            target.columns.iter().filter_map(|column| column.name.strip_prefix("column_")?.parse::<usize>().ok());
        let width = numbered
            .filter(|number| schema.widths.is_none() && *number <= MOST_COLUMNS)
            .map(|number| number + schema.first_column)
            .max();
        let width = width.unwrap_or(0).max(schema.names.len());
        schema.headers.resize(width, String::new());
        schema.names.resize(width, None);
        for index in 0..width {
            let file_column = Some((index, ""));
            let is_meant = |name: &String| {
                is_in_table(name)
                    || target.format.columns.iter().any(|rule| matching::means(&rule.header, name, file_column))
            };
            schema.names[index] = schema.names[index].take().or(Some(schema.unnamed(index)).filter(is_meant));
        }
        let mut ruled_headers = BTreeSet::new();
        let mut folders = folder_columns(part_name, target, &mut ruled_headers)?;
        let mut matched = HeaderMatch::new(&schema.headers, &schema.names, target)?;
        if schema.is_nameless && !target.columns.is_empty() && !matched.names.iter().flatten().any(is_in_table) {
            matched.names = by_position(&matched.names, &folders, target)?;
        }
        let spellings = std::mem::take(&mut matched.spellings);
        let (names, treatments) = matched.apply_rules(&mut ruled_headers);
        folders.retain(|folder| {
            let is_key = |header: &String| loose(header) == loose(&folder.key);
            !names.iter().flatten().any(|name| *name == folder.name) && !schema.headers.iter().any(is_key)
        });
        Ok(ColumnMapping { schema, names, treatments, folders, ruled_headers, spellings })
    }

    pub fn is_skipped(&self, index: usize) -> bool {
        self.treatments.get(index).is_some_and(|treatment| treatment.is_skipped)
    }

    pub fn width(&self) -> usize {
        self.names.len()
    }

    pub fn is_named(&self, index: usize) -> bool {
        self.names.get(index).is_some_and(Option::is_some)
    }

    pub fn name(&self, index: usize) -> String {
        self.names.get(index).cloned().flatten().unwrap_or_else(|| self.schema.unnamed(index))
    }

    /// The reason to reject a row that its reader could not parse, or that has too few or too many fields.
    #[inline]
    pub fn raggedness(&self, row: Row) -> Option<String> {
        if let Some(reason) = row.fault() {
            return Some(reason.into());
        }
        let (least, most) = self.schema.widths?;
        let fits = (least..=most).contains(&row.width())
            && (self.width()..row.width()).all(|index| row.cell(index).is_blank());
        (!fits).then(|| {
            format!(
                "the row has {} where {least} are expected. Check its quotes, --delimiter, --escape and --footer",
                counted(row.width(), "field")
            )
        })
    }
}

/// A file with no header supplies the table's columns in order: all of them, or all that have no default. It may lack
/// those that its folders supply.
fn by_position(names: &[Option<String>], folders: &[FolderColumn], target: &Target) -> Result<Vec<Option<String>>> {
    let is_filled_in = |column: &Column| {
        column.generated
            || column.name == PART_ID
            || (target.format.lineage && lineage::is_column(&column.name))
            || target.constants.iter().any(|(name, _)| *name == column.name)
    };
    let writable: Vec<_> = target.columns.iter().filter(|column| !is_filled_in(column)).collect();
    let width = names.iter().flatten().count();
    let fitting = |has_folders: bool| {
        let is_in_file = |column: &&Column| has_folders || folders.iter().all(|folder| folder.name != column.name);
        let all: Vec<_> = writable.iter().copied().filter(is_in_file).collect();
        let needed: Vec<_> = all.iter().copied().filter(|column| !column.has_default).collect();
        [all, needed].into_iter().find(|columns| columns.len() == width)
    };
    let (with_folders, without) = (fitting(true), fitting(false));
    if let Some((one, other)) = with_folders.as_ref().zip(without.as_ref()).filter(|(one, other)| one != other) {
        let [one, other] = [one, other].map(|columns| listed(columns.iter().map(|column| &column.name)));
        return Err(Kind::Data
            .error(format!("the file has no header, and its columns could be ({one}) or ({other})"))
            .remedy("Say which is which, as in --columns 1=id --columns 2=name."));
    }
    let Some(columns) = with_folders.or(without) else {
        return Err(Kind::Data
            .error(format!(
                "the file has {} and no header, and the table has {}",
                counted(width, "column"),
                writable.len()
            ))
            .remedy("Say which is which, as in --columns 1=id --columns 2=name."));
    };
    let mut columns = columns.iter();
    Ok(names.iter().map(|name| name.as_ref().and_then(|_| Some(columns.next()?.name.clone()))).collect())
}
