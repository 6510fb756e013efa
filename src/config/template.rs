//! Text with `{date}` or `{date:FORMAT}` in it.

use crate::model::{DropDate, Grain};
use jiff::{civil, fmt::strtime};
use std::{fmt, str::FromStr};

#[derive(Debug, Clone, PartialEq)]
pub struct Template {
    text: String,
    /// The whole text as one strftime format.
    format: String,
    /// The strftime format of the first date alone.
    first_date: String,
    /// The length of the text before the first date.
    fixed: usize,
    grain: Option<Grain>,
}

impl Template {
    /// The shortest period that the text tells apart from the next. None if the text has no date in it.
    pub fn grain(&self) -> Option<Grain> {
        self.grain
    }

    /// The text before the first date.
    pub fn fixed_prefix(&self) -> &str {
        &self.text[..self.fixed]
    }

    /// The text with the date filled in, or as it was written if there is no date.
    pub fn fill(&self, date: Option<DropDate>) -> String {
        date.and_then(|date| strtime::format(&self.format, date.start).ok()).unwrap_or_else(|| self.text.clone())
    }

    /// Whether a file's name contains a date in this template's format, but does not contain `date`.
    pub fn spells_other_date(&self, name: &str, date: DropDate) -> bool {
        let Ok(spelled) = strtime::format(&self.first_date, date.start) else { return false };
        let is_date = |word: &[u8]| {
            word.first().is_some_and(u8::is_ascii_alphanumeric) && strtime::parse(&self.first_date, word).is_ok()
        };
        !name.contains(&spelled) && name.as_bytes().windows(spelled.len()).any(is_date)
    }

    /// The date of the drop that a path belongs to. The path's start must match the template as far as its first
    /// wildcard.
    pub fn date_of(&self, path: &str) -> Option<DropDate> {
        let grain = self.grain?;
        let literal = self.format.split(['*', '?']).next()?;
        let (time, _) = strtime::BrokenDownTime::parse_prefix(literal, path).ok()?;
        let day = time.to_date().or_else(|_| {
            civil::Date::new(time.year().unwrap_or(i16::MAX), time.month().unwrap_or(1), time.day().unwrap_or(1))
        });
        Some(DropDate::containing(day.ok()?.at(time.hour().unwrap_or(0), 0, 0, 0), grain))
    }
}

impl FromStr for Template {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut pieces = text.split('{');
        let fixed = pieces.next().unwrap_or_default();
        let mut format = fixed.replace('%', "%%");
        let mut first_date = None;
        for piece in pieces {
            let (name, after) = piece.split_once('}').ok_or("a { has no closing }")?;
            let form = match name.strip_prefix("date:") {
                Some(form) => form,
                None if name == "date" => "%Y-%m-%d",
                None => return Err(format!("{{{name}}} is not known: write {{date}} or {{date:%Y%m%d}}")),
            };
            first_date.get_or_insert(form);
            format += form;
            format += &after.replace('%', "%%");
        }
        let spell = |year, month, day, hour, minute| {
            strtime::format(&format, civil::datetime(year, month, day, hour, minute, minute, 0))
                .map_err(|error| format!("the date's format is wrong: {error}"))
        };
        let base = spell(2001, 1, 1, 0, 0)?;
        if base != spell(2001, 1, 1, 0, 1)? {
            return Err("a drop is at least an hour long: write * in place of minutes and seconds".into());
        }
        // The grain is the smallest step of time that changes the text.
        let steps = [
            (2001, 1, 1, 1, Grain::Hour),
            (2001, 1, 2, 0, Grain::Day),
            (2001, 2, 1, 0, Grain::Month),
            (2002, 1, 1, 0, Grain::Year),
        ];
        let changes =
            |(year, month, day, hour, _): &(_, _, _, _, _)| spell(*year, *month, *day, *hour, 0).as_ref() != Ok(&base);
        let grain = steps.into_iter().find(changes).map(|step| step.4);
        if grain.is_none() && fixed.len() < text.len() {
            return Err("the date's format holds no date: write it like {date:%Y%m%d}".into());
        }
        let first_date = first_date.unwrap_or_default().into();
        Ok(Template { text: text.into(), format, first_date, fixed: fixed.len(), grain })
    }
}

impl fmt::Display for Template {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.text)
    }
}
