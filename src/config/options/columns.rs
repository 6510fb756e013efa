//! The entries of the `columns` setting.

use crate::model::{ColumnType, text::nearest};
use serde::Serialize;
use std::{collections::BTreeMap, str::FromStr, sync::Arc};
use toml::{Table, Value};

const KEYS: [&str; 4] = ["name", "type", "map", "skip"];

/// One entry of `columns`. It is written `HEADER=NAME`, `HEADER=NAME:TYPE`, `HEADER=:TYPE`, `HEADER=-`, or with the
/// config file's inline table after the `=`. Its JSON is part of a job's settings hash, which leaves out what is unset.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct ColumnRule {
    pub header: String,
    pub name: Option<String>,
    pub kind: Option<ColumnType>,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "serialize_map")]
    pub map: Option<Arc<ValueMap>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub skip: bool,
}

/// Each value that a column may have in the files, with the value that is cast in its place.
pub type ValueMap = BTreeMap<String, Replacement>;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Replacement {
    pub text: String,
    /// It was written as a number or a boolean, so the files' decimal mark does not apply to it.
    pub is_plain: bool,
}

fn serialize_map<S: serde::Serializer>(map: &Option<Arc<ValueMap>>, out: S) -> Result<S::Ok, S::Error> {
    map.as_deref().serialize(out)
}

impl FromStr for ColumnRule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let opens_table = |place: &usize| text[place + 1..].trim_start().starts_with('{');
        if let Some(place) = text.match_indices('=').map(|(place, _)| place).find(opens_table) {
            let table = text[place + 1..].trim().parse::<Value>().map_err(|error| {
                format!(
                    "{}: expected HEADER={{ name = \"NAME\", map = {{ \"OLD\" = \"NEW\" }} }}",
                    error.message().trim()
                )
            })?;
            return ColumnRule::from_table(&text[..place], table.as_table().unwrap_or(&Table::new()));
        }
        let (header, rule) =
            text.rsplit_once('=').ok_or("expected HEADER=NAME, HEADER=NAME:TYPE, HEADER=:TYPE or HEADER=-")?;
        let (name, kind) = match rule.split_once(':') {
            Some(both) => both,
            None if rule == "-" => return Ok(ColumnRule { header: header.into(), skip: true, ..Self::default() }),
            None if rule.contains('(') => ("", rule),
            None if rule.parse::<ColumnType>().is_ok() => {
                return Err(format!(
                    "{rule} could be a type or a name: write :{rule} for the type, {rule}: for the name"
                ));
            }
            None => (rule, ""),
        };
        ColumnRule::new(header, name, kind)
    }
}

impl ColumnRule {
    fn new(header: &str, name: &str, kind: &str) -> Result<Self, String> {
        Ok(ColumnRule {
            header: header.into(),
            name: (!name.is_empty()).then(|| name.into()),
            kind: (!kind.is_empty()).then(|| kind.parse()).transpose()?,
            ..Self::default()
        })
    }

    fn from_table(header: &str, table: &Table) -> Result<Self, String> {
        if let Some(key) = table.keys().find(|key| !KEYS.contains(&key.as_str())) {
            let hint = nearest(&key.to_lowercase(), KEYS).map(|near| format!(": did you mean {near}?"));
            return Err(format!("unknown key columns.{header}.{key}{}", hint.unwrap_or_default()));
        }
        let text = |key| table.get(key).map_or(Ok(""), |value| value.as_str().ok_or(format!("{key} must be a string")));
        let skip = table.get("skip").map_or(Ok(false), |skip| skip.as_bool().ok_or("skip must be true or false"))?;
        if skip && table.len() > 1 {
            return Err("a column that is skipped can have no name, type or map".into());
        }
        let map = table.get("map").map(value_map).transpose()?.map(Arc::new);
        Ok(ColumnRule { map, skip, ..ColumnRule::new(header, text("name")?, text("type")?)? })
    }
}

fn value_map(map: &Value) -> Result<ValueMap, String> {
    let entry = |(old, new): (&String, &Value)| {
        let (text, is_plain) = match new {
            Value::String(text) => (text.clone(), false),
            Value::Integer(number) => (number.to_string(), true),
            Value::Float(number) => (number.to_string(), true),
            Value::Boolean(flag) => (flag.to_string(), true),
            Value::Datetime(moment) => (moment.to_string(), false),
            Value::Array(_) | Value::Table(_) => {
                return Err(format!("map must give {old:?} one value. A key with a dot in it needs quotes"));
            }
        };
        Ok((old.clone(), Replacement { text, is_plain }))
    };
    let pairs = map.as_table().filter(|pairs| !pairs.is_empty());
    pairs.ok_or("map must list the values to replace, as in { \"yes\" = 1, \"no\" = 0 }")?.iter().map(entry).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_without_map_or_skip_keeps_the_json_that_the_ledger_hashed() {
        let rule: ColumnRule = "Nr=id".parse().unwrap();
        assert_eq!(serde_json::to_string(&rule).unwrap(), r#"{"header":"Nr","name":"id","kind":null}"#);
    }

    #[test]
    fn an_inline_table_says_what_the_short_forms_do() {
        for (short, long) in [("a=b=c:date", "a=b={ name = 'c', type = 'date' }"), ("a=-", "a={skip=true}")] {
            assert_eq!(short.parse::<ColumnRule>().unwrap(), long.parse().unwrap());
        }
        for (text, problem) in [
            ("a={ mapp = {} }", "did you mean map?"),
            ("a={ map = {} }", "must list"),
            ("a={ map = { 1.5 = 2 } }", "needs quotes"),
            ("a={ skip = true, name = 'b' }", "skipped"),
            ("a={ name = b }", "expected HEADER="),
        ] {
            assert!(text.parse::<ColumnRule>().unwrap_err().contains(problem), "{text}");
        }
    }
}
