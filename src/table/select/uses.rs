//! What a query does with a column of `{rows}`, as far as its tokens show.

use super::query::{Query, TokenClass};
use crate::db::BACKENDS;

impl Query {
    /// The text of the token at an index, or an empty text if the index is out of range.
    fn text_at(&self, place: usize) -> &str {
        self.tokens.get(place).map_or("", |token| &token.text)
    }

    fn is_at(&self, place: usize, words: &[&str]) -> bool {
        words.iter().any(|word| self.text_at(place).eq_ignore_ascii_case(word))
    }

    fn name_at(&self, place: usize) -> Option<&str> {
        let token =
            self.tokens.get(place).filter(|token| matches!(token.class, TokenClass::Word | TokenClass::QuotedName))?;
        Some(token.text.trim_matches(['"', '`', '[', ']']))
    }

    /// For each mention of a column, the indexes of the tokens just before and after it. A qualifier, such as `r.` in
    /// `r.id`, counts as part of the mention.
    fn mentions(&self, column: &str) -> impl Iterator<Item = (usize, usize)> {
        let column = column.to_lowercase();
        let is_column = move |place: &usize| self.name_at(*place).is_some_and(|name| name.to_lowercase() == column);
        let around = |place: usize| (place.wrapping_sub(if self.is_at(place - 1, &["."]) { 3 } else { 1 }), place + 1);
        (1..self.tokens.len()).filter(is_column).map(around)
    }

    /// Whether a column's name is anywhere in the query. If not, only `*` can reach the column, and leaves it as it is.
    pub fn names(&self, column: &str) -> bool {
        self.mentions(column).next().is_some()
    }

    /// The other names under which the query selects a column just as it is.
    pub fn aliases(&self, column: &str) -> Vec<&str> {
        let alias = |(before, after): (usize, usize)| {
            let place = after + usize::from(self.is_at(after, &["AS"]));
            let is_whole_item = self.is_at(before, &BEFORE_ITEM) && self.is_at(place + 1, &[",", "FROM"]);
            self.name_at(place).filter(|_| is_whole_item)
        };
        self.mentions(column).filter_map(alias).collect()
    }

    /// Whether the query asks if a column is more or less than a number.
    pub(super) fn compares_with_number(&self, column: &str) -> bool {
        let is_number = |place| self.text_at(place).starts_with(|c: char| c.is_ascii_digit());
        let is_arithmetic = |place| self.is_at(place, &["+", "-", "*", "/", "%"]);
        self.mentions(column).any(|(before, after)| {
            let operator = after + usize::from(self.is_at(after, &["NOT"]));
            let operand = (operator + 1..).find(|place| !self.is_at(*place, &["=", "-", "."])).unwrap_or_default();
            let is_left = self.is_at(operator, &["<", ">", "BETWEEN"]) && is_number(operand);
            let operator = before.wrapping_sub(usize::from(self.is_at(before, &["="])));
            let is_right = self.is_at(operator, &["<", ">"]) && is_number(operator.wrapping_sub(1));
            (is_left && !is_arithmetic(before)) || (is_right && !is_arithmetic(after))
        })
    }

    /// Whether the query may reach columns that it does not name: by `*`, a natural join, or a whole row as a value.
    fn reads_whole_rows(&self) -> bool {
        (0..self.tokens.len()).any(|place| match self.tokens[place].class {
            TokenClass::Rows => {
                let alias = self.name_at(place + 1 + usize::from(self.is_at(place + 1, &["AS"])));
                let is_value =
                    |(before, after)| self.is_at(before, &["(", ",", "SELECT"]) && !self.is_at(after, &["."]);
                alias.is_some_and(|alias| self.mentions(alias).any(is_value))
            }
            _ if self.is_at(place, &["*"]) => {
                self.is_at(place.wrapping_sub(1), &BEFORE_ITEM) || self.is_at(place + 1, &[",", "FROM"])
            }
            _ => self.is_at(place, &["NATURAL", "TABLE"]),
        })
    }

    /// Whether a query with this text may read a column, on any database.
    pub fn may_read(text: &str, column: &str) -> bool {
        BACKENDS.into_iter().any(|backend| {
            let query = Query::of(&text.replace("{date}", "0"), backend.syntax(), None).ok();
            query.is_none_or(|query| query.names(column) || query.reads_whole_rows())
        })
    }
}

/// What comes before an item of a select list.
const BEFORE_ITEM: [&str; 4] = ["SELECT", "DISTINCT", "ALL", ","];
