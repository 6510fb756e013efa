//! Decides where a JSON file's rows are: in its top-level objects, or in a list within them.
//!
//! `{"id": 1, "items": [{"sku": "A"}]}` may be one row, or a wrapper around a list of rows. The job's `records` settles
//! that. Without it, the evidence is the table's columns, the file's name, whether other values follow, and whether the
//! object's keys are those with which APIs wrap their replies.

use super::document::{DocumentOutline, DocumentWalker, WalkEnd};
use super::value::{self, FaultCause, JsonFault};
use super::window::JsonWindow;
use crate::error::{Error, Kind, Result};
use crate::format::ReadOptions;
use crate::format::names::loose;
use crate::model::text::listed;
use std::collections::HashSet;
use std::fmt;

/// The value of `records` that makes each top-level object a row.
const TOP_LEVEL: &str = ".";
/// Keys under which APIs put their rows. All of these lists are spelled as [`loose`] leaves them.
const DATA_KEYS: &str = "data list records rows items result results value values content entries hits payload body";
/// Keys that have a value only if a request has failed.
const ERROR_KEYS: &str =
    "error errors errcode errno errmsg errorcode errormsg errormessage errordescription exception fault";
/// Keys that say how a request went.
const STATUS_KEYS: &str = "code status statuscode success ok message msg detail details reason";
/// Other keys of a wrapper. So is any that speaks of pages.
const WRAPPER_KEYS: &str = "count size limit offset hasmore previous prev links meta metadata object kind type title \
    version timestamp path requestid traceid took warnings documentationurl";

pub enum JsonShape {
    /// Each line is a row.
    Lines,
    /// Each top-level object is a row, and may take several lines.
    Records,
    /// Each top-level value has a list of rows.
    Documents(ListPlace),
}

pub struct ListPlace {
    /// It is empty if the document itself is the list.
    pub path: String,
    /// The job's `records` gave the path.
    is_stated: bool,
    /// The first value was taken for a document only because it seemed to be the only one.
    presumes_one: bool,
}

impl fmt::Display for JsonShape {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            JsonShape::Lines => out.write_str("JSON Lines"),
            JsonShape::Documents(place) if !place.path.is_empty() => write!(out, "JSON, records at {}", place.path),
            _ => out.write_str("JSON"),
        }
    }
}

/// Whether the name says JSON Lines. Spark names its files of that kind like `part-00000-ID-c000.json`.
pub fn is_named_as_lines(name: &str) -> bool {
    let name = name.to_lowercase();
    [".jsonl", ".ndjson", ".jsonlines", "c000.json"].iter().any(|end| name.ends_with(end))
}

pub fn choose(window: &mut JsonWindow, options: &ReadOptions) -> Result<JsonShape> {
    let documents = |path: &str, is_stated, presumes_one| {
        Ok(JsonShape::Documents(ListPlace { path: path.into(), is_stated, presumes_one }))
    };
    let records = options.format.records.as_deref();
    match (window.next_value()?, records) {
        (None, _) => return Ok(JsonShape::Lines),
        (_, Some(path)) if path != TOP_LEVEL => return documents(path, true, false),
        (Some(b'['), _) if !window.look_ahead(has_records_on_later_lines)? => return documents("", true, false),
        _ => {}
    }
    let (first_line, mut is_one_line) = (window.line(), false);
    let first = window.look_ahead(|window| match DocumentWalker::outline(window) {
        Ok(outline) => {
            is_one_line = window.line() == first_line;
            let is_alone = outline.is_partial || window.next_value()?.is_none();
            Ok(Ok((outline, is_alone)))
        }
        Err(WalkEnd::Fault(fault @ JsonFault { cause: FaultCause::Syntax(_), .. })) => Ok(Err(window.explain(fault))),
        Err(end) => Err(end.explain(window)),
    });
    let (outline, is_alone) = match first? {
        Ok(first) => first,
        Err(_) if window.look_ahead(has_records_on_later_lines)? => return Ok(JsonShape::Lines),
        Err(error) => return Err(error),
    };
    let first = FirstValue { outline: &outline, is_alone, options };
    match if records.is_some() { None } else { first.list()? } {
        Some(path) => documents(path, false, is_alone && !first.is_wrapper()),
        None if is_one_line => Ok(JsonShape::Lines),
        None => Ok(JsonShape::Records),
    }
}

/// Whether the lines after the first are mostly whole objects, which shows JSON Lines although the first is no record.
/// The items of a list are not, since commas follow them, or a bracket follows the only one.
fn has_records_on_later_lines(window: &mut JsonWindow) -> Result<bool> {
    // Parsing nothing at the window's end makes it read on, if it has been given little so far.
    window.parse(|bytes| Ok((bytes.len().min(64 << 10), ())))?.ok();
    let lines = window.rest().split(|byte| *byte == b'\n').skip(1).filter(|line| !line.trim_ascii().is_empty());
    let (mut records, mut others) = (0, 0);
    for line in lines.take(10) {
        let mut json = value::parser(line);
        match line[0] {
            b'{' if json.next_skip().and_then(|()| json.finish()).is_ok() => records += 1,
            b']' => return Ok(false),
            _ if line.trim_ascii_end().ends_with(b"},") => return Ok(false),
            _ => others += 1,
        }
    }
    Ok(records > 0 && records >= others)
}

impl ListPlace {
    /// Checks a document whose rows have been read.
    pub fn check(&self, outline: &DocumentOutline, is_last: bool) -> Result<()> {
        let others = || outline.lists.iter().map(|(path, _)| path.as_str());
        match outline.rows {
            None | Some(0) if reports_failure(outline) => Err(failed_reply(outline)),
            None if self.path.is_empty() => {
                Err(Kind::Data.error("something other than a list follows the list of rows"))
            }
            None if outline.fields.is_empty() => Err(Kind::Data
                .error(format!("the document has no list at {}, since it has no keys at its top", self.path))
                .remedy("If it is itself the list of rows, leave --records out.")),
            None => {
                let error =
                    Kind::Data.error(format!("the document has no list at {}: {}", self.path, outline.sketch()));
                Err(match outline.lists.is_empty() {
                    true => error.remedy("If it is an API's reply to a failed request, export it again."),
                    false => error.remedy(format!("Pass --records with one of its lists: {}.", listed(others()))),
                })
            }
            _ if self.is_stated => Ok(()),
            _ if !outline.lists.is_empty() => Err(several_lists([self.path.as_str()].into_iter().chain(others()))),
            _ if reports_failure(outline) => Err(failed_reply(outline)),
            _ if self.presumes_one && !is_last => Err(row_or_wrapper(&self.path)),
            _ => Ok(()),
        }
    }
}

/// A file's first value, which is an object.
struct FirstValue<'a> {
    outline: &'a DocumentOutline,
    is_alone: bool,
    options: &'a ReadOptions<'a>,
}

impl<'a> FirstValue<'a> {
    /// The path of the list that has the rows, unless the object is itself a row.
    fn list(&self) -> Result<Option<&'a str>> {
        let DocumentOutline { fields, lists, empty_lists, .. } = self.outline;
        let ReadOptions { columns, format, file, .. } = self.options;
        let rules =
            format.columns.iter().filter(|_| !columns.is_empty()).flat_map(|rule| rule.header.split('.').next());
        let names: HashSet<_> = columns.iter().map(|column| column.name.as_str()).chain(rules).map(loose).collect();
        // How many of the table's columns are among the object's own keys, and among those of a list's first item.
        let own = fields.iter().filter(|(key, _)| names.contains(&loose(key))).count();
        let known = |keys: &[String]| keys.iter().filter(|key| names.contains(&loose(key))).count();
        let inner = lists.iter().map(|(_, keys)| known(keys)).max().unwrap_or(0);

        if own == fields.len() && own > inner && own * 2 >= columns.len() {
            return Ok(None);
        }
        if self.is_alone && reports_failure(self.outline) {
            return Err(failed_reply(self.outline));
        }
        let paths = || lists.iter().map(|(path, _)| path.as_str()).chain(empty_lists.iter().map(String::as_str));
        let is_surely_wrapper = self.is_wrapper() && paths().any(|path| is_data_path(path) || fields.len() == 1);
        let has_rows_inside = match self.is_alone {
            _ if inner > 0 && own == 0 => true,
            _ if is_named_as_lines(&file.name.replace(".gz", "").replace(".zst", "")) => false,
            true => own <= inner || self.is_wrapper(),
            false => is_surely_wrapper && (own <= inner || own < fields.len() - 1),
        };
        let empty_data = empty_lists.iter().find(|path| is_data_path(path));
        match (&lists[..], &empty_lists[..]) {
            _ if !has_rows_inside => Ok(None),
            ([(path, _)], _) if empty_data.is_some() && !is_data_path(path) && inner == 0 => {
                Err(several_lists(paths()))
            }
            ([(path, _)], _) if own > 0 && own == inner && !self.is_wrapper() => Err(row_or_wrapper(path)),
            ([(path, _)], _) => Ok(Some(path)),
            ([_, _, ..], _) => Err(several_lists(lists.iter().map(|(path, _)| path.as_str()))),
            ([], [path, ..]) if self.is_wrapper() || !columns.is_empty() => Ok(Some(empty_data.unwrap_or(path))),
            ([], [path, ..]) => Err(row_or_wrapper(path)),
            ([], []) => {
                let is_nested = |(_, value): &(String, String)| value.starts_with(['{', '[']);
                let has_status = fields.iter().any(|(key, _)| is_among(STATUS_KEYS, key) || is_among(DATA_KEYS, key));
                let is_no_row = fields.iter().all(is_nested) || (has_status && is_mostly_wrapper(self.outline));
                if is_no_row || (own == 0 && !columns.is_empty()) { Err(no_list(self.outline)) } else { Ok(None) }
            }
        }
    }

    /// Whether all that the object has beside its lists is usual in an API's reply.
    fn is_wrapper(&self) -> bool {
        self.outline.fields.iter().all(|(key, _)| is_wrapper_key(self.outline, key))
    }
}

fn is_among(words: &str, key: &str) -> bool {
    let key = loose(key);
    words.split_whitespace().any(|word| word == key)
}

fn is_data_path(path: &str) -> bool {
    path.rsplit('.').next().is_some_and(|key| is_among(DATA_KEYS, key))
}

fn is_wrapper_key(outline: &DocumentOutline, key: &str) -> bool {
    let mut paths = outline.lists.iter().map(|(path, _)| path).chain(&outline.empty_lists);
    [DATA_KEYS, ERROR_KEYS, STATUS_KEYS, WRAPPER_KEYS].iter().any(|words| is_among(words, key))
        || ["page", "total", "next", "cursor"].iter().any(|word| loose(key).contains(word))
        || key.starts_with('@')
        || paths.any(|path| crate::format::nested::path_after(path, key).is_some())
}

fn is_mostly_wrapper(outline: &DocumentOutline) -> bool {
    2 * outline.fields.iter().filter(|(key, _)| is_wrapper_key(outline, key)).count() > outline.fields.len()
}

/// Whether the object is a reply that says that its request has failed.
fn reports_failure(outline: &DocumentOutline) -> bool {
    let says_so = |(key, value): &(String, String)| {
        let value = value.trim_matches('"').to_lowercase();
        let is_bad_status = ["false", "error", "fail", "failed", "failure"].contains(&value.as_str())
            || value.parse().is_ok_and(|code: u16| (400..600).contains(&code));
        let is_no_error = ["null", "false", "0", "", "[]", "{}", "ok", "success"].contains(&value.as_str());
        (is_among(STATUS_KEYS, key) && is_bad_status) || (is_among(ERROR_KEYS, key) && !is_no_error)
    };
    outline.fields.iter().any(says_so) && is_mostly_wrapper(outline)
}

fn failed_reply(outline: &DocumentOutline) -> Error {
    Kind::Data
        .error(format!("the document is an API's error reply, and not a list of rows: {}", outline.sketch()))
        .remedy(format!("Export it again. If it really is one row, pass --records {TOP_LEVEL}"))
}

fn no_list(outline: &DocumentOutline) -> Error {
    Kind::Data.error(format!("the document has no list of objects: {}", outline.sketch())).remedy(format!(
        "If it is an API's error reply, export it again. If it is itself one row, pass --records {TOP_LEVEL}"
    ))
}

fn several_lists<'a>(paths: impl Iterator<Item = &'a str>) -> Error {
    let paths: Vec<_> = paths.collect();
    if let Some(pair) = paths.windows(2).find(|pair| pair[0] == pair[1]) {
        return Kind::Data.error(format!("the key {:?} is repeated in one object", pair[0]));
    }
    Kind::Data.error(format!("the document has several lists that could be the rows: {}", listed(&paths))).remedy(
        format!("Say which, as with --records {}, or pass --records {TOP_LEVEL} if it is itself one row.", paths[0]),
    )
}

fn row_or_wrapper(path: &str) -> Error {
    Kind::Data
        .error(format!("the rows may be the file's objects, or the items of their list {path}"))
        .remedy(format!("Pass --records {TOP_LEVEL} for the objects, or --records {path} for the items."))
}
