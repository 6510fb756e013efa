//! Finds the table's column for each of a file's headers, whatever their order.

use super::spellings::{HeaderColumn, both_fit};
use super::{Growth, Target, find_column};
use crate::error::Result;
use crate::format::names::{contradict, distinct_name, loose, snake_case, with_hash};
use crate::model::{Column, PART_ID, lineage};
use std::collections::{HashMap, HashSet};

/// One of a file's columns that is to be loaded.
pub struct FileField<'a> {
    header: &'a str,
    lower: String,
    /// The header as a SQL name, which is unique in its file.
    name: &'a str,
    /// The column that a rule gives it.
    renamed: Option<&'a str>,
    /// The name that it has to take if a similar header has the usual one.
    name_apart: Option<String>,
}

impl<'a> FileField<'a> {
    pub fn new(header: &'a str, name: &'a str, renamed: Option<&'a str>, target: &Target) -> Self {
        let lower = header.to_lowercase();
        FileField { name_apart: target.spellings.name_apart(&lower), header, lower, name, renamed }
    }
}

/// Returns the table's column for each field, or the name that a new column would get. Also returns which of those
/// follow from a header's spelling alone.
pub fn resolve(fields: &[Option<FileField>], target: &Target) -> Result<(Vec<Option<String>>, Vec<HeaderColumn>)> {
    let columns = ColumnIndex::new(target);
    let mut claims = Claims { fields, names: vec![None; fields.len()], taken: HashSet::new() };
    // Surer matches go first, so that a vague one never takes their column.
    claims.assign(|field| {
        field.renamed.map(|name| find_column(&target.columns, name).map_or(name, |column| &column.name).into())
    });
    claims.assign(|field| {
        let known = target.spellings.column_of(&field.lower).cloned();
        known.filter(|name| target.columns.is_empty() || columns.named(name).is_some())
    });
    claims.assign(|field| {
        (snake_case(field.header) != field.lower).then(|| columns.named(&distinct_name(field.header)))?
    });
    if target.growth != Growth::None {
        // Any of several headers may have given its name to a column that bucketload made and has no record of.
        claims.refuse_shared(|field| {
            columns.named(&snake_case(field.header)).filter(|name| !target.spellings.has_column(name))
        })?;
    }
    claims.assign(|field| columns.spelled(field, field.header, |name| name == field.header));
    claims.assign(|field| columns.spelled(field, field.header, |name| name.to_lowercase() == field.lower));
    claims.assign(|field| columns.alike(field, field.name, |name| name == field.name));
    claims.assign(|field| columns.alike(field, field.name, |name| name.to_lowercase() == field.name));
    let loosely = |field: &FileField| {
        let alike = |text| columns.alike(field, text, |name| !loose(name).is_empty());
        alike(field.name).or_else(|| alike(field.header))
    };
    let before_comments = claims.names.clone();
    claims.assign(|field| {
        // A comment also decides between headers that are too alike for their names to tell.
        let has_no_name = loosely(field).is_none() || field.name != snake_case(field.header);
        has_no_name.then(|| columns.commented(field.header))?
    });
    let by_comment: Vec<_> = claims.names.iter().zip(before_comments).map(|(now, before)| *now != before).collect();
    claims.refuse_shared(loosely)?;
    claims.assign(loosely);
    claims.assign(|field| match &field.name_apart {
        Some(name) => Some(name.clone()),
        None if columns.is_another_headers(field) => Some(distinct_name(field.header)),
        None => Some(field.name.into()),
    });
    claims.assign(|field| Some(with_hash(field.name, field.header)));

    let ruled: HashSet<_> = target.format.columns.iter().filter_map(|rule| rule.name.as_deref().map(loose)).collect();
    let mut seen = HashSet::new();
    let spellings = fields.iter().zip(&claims.names).zip(by_comment).filter_map(|((field, name), by_comment)| {
        let field = field.as_ref().filter(|field| !field.header.is_empty() && seen.insert(&field.lower))?;
        let is_stated = by_comment || field.renamed.is_some() || ruled.contains(&loose(field.header));
        name.clone().filter(|_| !is_stated).map(|name| (field.lower.clone(), name))
    });
    let spellings = spellings.collect();
    Ok((claims.names, spellings))
}

/// The columns that the fields have been given so far.
struct Claims<'a> {
    fields: &'a [Option<FileField<'a>>],
    names: Vec<Option<String>>,
    taken: HashSet<String>,
}

impl Claims<'_> {
    /// Gives each field that has no column the one that `find` returns, if that is free.
    fn assign(&mut self, find: impl Fn(&FileField) -> Option<String>) {
        for (field, name) in self.fields.iter().zip(&mut self.names) {
            if let (Some(field), None) = (field, &name) {
                *name = find(field).filter(|found| self.taken.insert(found.clone()));
            }
        }
    }

    /// Fails if `find` returns one free column for two different headers, since only their order could decide.
    fn refuse_shared(&self, find: impl Fn(&FileField) -> Option<String>) -> Result<()> {
        let mut first = HashMap::new();
        let open = self.fields.iter().zip(&self.names).filter(|(_, name)| name.is_none());
        for field in open.filter_map(|(field, _)| field.as_ref()) {
            if let Some(column) = find(field).filter(|column| !self.taken.contains(column)) {
                let other = *first.entry(column.clone()).or_insert(field);
                if other.lower != field.lower {
                    return Err(both_fit(other.header, field.header, &column));
                }
            }
        }
        Ok(())
    }
}

/// The columns that a header may fill, by their loose names.
struct ColumnIndex<'a>(HashMap<String, Vec<&'a Column>>);

impl<'a> ColumnIndex<'a> {
    fn new(target: &'a Target) -> Self {
        let is_reserved = |name: &str| name == PART_ID || (target.format.lineage && lineage::is_column(name));
        let mut index = HashMap::<_, Vec<_>>::new();
        for column in target.columns.iter().filter(|column| !is_reserved(&column.name)) {
            index.entry(loose(&column.name)).or_default().push(column);
        }
        ColumnIndex(index)
    }

    /// The only column that is loosely called `text` and passes the test.
    fn only(&self, text: &str, test: impl Fn(&Column) -> bool) -> Option<String> {
        only_name(self.0.get(&loose(text))?.iter().copied().filter(|column| test(column)))
    }

    fn named(&self, name: &str) -> Option<String> {
        self.only(name, |column| column.name == name)
    }

    /// A column whose name has the header's own punctuation.
    fn spelled(&self, field: &FileField, text: &str, test: impl Fn(&str) -> bool) -> Option<String> {
        let is_free = |name: &str| field.name_apart.is_none() || name != snake_case(field.header);
        self.only(text, |column| test(&column.name) && is_free(&column.name))
    }

    /// A column whose name lacks the header's punctuation, or has other punctuation that means nothing else.
    fn alike(&self, field: &FileField, text: &str, test: impl Fn(&str) -> bool) -> Option<String> {
        field.name_apart.is_none().then(|| self.only(text, |column| test(&column.name) && !excludes(column, field)))?
    }

    fn is_another_headers(&self, field: &FileField) -> bool {
        self.only(field.name, |column| column.name == field.name && excludes(column, field)).is_some()
    }

    fn commented(&self, header: &str) -> Option<String> {
        let header = Some(header.trim()).filter(|header| !header.is_empty())?;
        let columns = self.0.values().flatten().copied();
        only_name(columns.filter(|column| column.comment.trim() == header))
    }
}

/// Whether the column's name or comment shows that it is for a similar header, and not for this one.
fn excludes(column: &Column, field: &FileField) -> bool {
    contradict(&column.name, field.header) || contradict(&column.comment, field.header)
}

fn only_name<'a>(mut columns: impl Iterator<Item = &'a Column>) -> Option<String> {
    columns.next().filter(|_| columns.next().is_none()).map(|column| column.name.clone())
}
