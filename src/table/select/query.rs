//! The text of a job's `select`, cut into tokens so that its placeholders can be told from its strings and comments.

use crate::config::DatabaseUrl;
use crate::db::ops::ROWS_TABLE;
use crate::db::{SqlSyntax, backend_of};
use crate::error::{Kind, Result};
use crate::model::{DropDate, Grain};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum TokenClass {
    /// White space and comments.
    Blank,
    Word,
    QuotedName,
    Text,
    /// The placeholder `{rows}`.
    Rows,
    /// The placeholder `{date}`.
    Date,
    Symbol,
}

#[derive(Clone)]
pub(super) struct SqlToken {
    pub class: TokenClass,
    pub text: String,
    /// How many brackets are open around it.
    depth: i32,
}

#[derive(Clone)]
pub struct Query {
    /// The text, with its placeholders filled in.
    pub(super) sql: String,
    /// The tokens of `sql`, without white space and comments.
    pub(super) tokens: Vec<SqlToken>,
}

impl Query {
    pub fn parse(text: &str, database: &DatabaseUrl, date: Option<DropDate>) -> Result<Query> {
        Query::of(text, backend_of(database).syntax(), date)
    }

    pub(super) fn of(mut rest: &str, syntax: SqlSyntax, date: Option<DropDate>) -> Result<Query> {
        let mut query = Query { sql: String::new(), tokens: Vec::new() };
        let (spelled_date, mut depth) = (date.map(|date| date.to_string()).unwrap_or_default(), 0);
        while !rest.is_empty() {
            let (class, length) = next_token(rest, syntax);
            let text;
            (text, rest) = rest.split_at(length);
            let text = match class {
                TokenClass::Rows => ROWS_TABLE.into(),
                TokenClass::Date => date_literal(date, syntax)?,
                TokenClass::Text | TokenClass::QuotedName => text.replace("{date}", &spelled_date),
                _ => text.into(),
            };
            query.sql += &text;
            depth += i32::from(text == "(") - i32::from(text == ")");
            query.tokens.extend((class != TokenClass::Blank).then_some(SqlToken { class, text, depth }));
        }
        match query.tokens.iter().any(|token| token.class == TokenClass::Rows) {
            true => Ok(query),
            false => Err(Kind::Usage.error("select has {rows} only in a string or a comment, and must read from it")),
        }
    }

    /// Whether one of the keywords occurs outside all brackets.
    fn has_keyword(&self, keywords: &[&str]) -> bool {
        let is_keyword = |token: &SqlToken| keywords.iter().any(|keyword| token.text.eq_ignore_ascii_case(keyword));
        // After a dot, a keyword is a column's name.
        self.tokens.windows(2).any(|pair| pair[1].depth == 0 && is_keyword(&pair[1]) && pair[0].text != ".")
    }

    /// The query with `position` as its last sort key. That is the hidden column which has the order of `{rows}`.
    /// None unless each row of the result comes from one row of `{rows}`, in the outermost FROM.
    pub(super) fn in_order_of(&self, position: &str) -> Option<String> {
        const MERGING: [&str; 7] = ["DISTINCT", "DISTINCTROW", "GROUP", "HAVING", "UNION", "INTERSECT", "EXCEPT"];
        const AFTER_ORDER: [&str; 4] = ["LIMIT", "OFFSET", "FETCH", "FOR"];
        const AFTER_TABLE: [&str; 13] = [
            "WHERE",
            "JOIN",
            "INNER",
            "LEFT",
            "RIGHT",
            "FULL",
            "CROSS",
            "NATURAL",
            "STRAIGHT_JOIN",
            "ON",
            "USING",
            "WINDOW",
            "ORDER",
        ];
        let mut places = self.tokens.iter().enumerate().filter(|(_, token)| token.class == TokenClass::Rows);
        let (place, rows) = places.find(|(_, token)| token.depth == 0)?;
        if self.has_keyword(&MERGING) || self.has_keyword(&AFTER_ORDER) || places.any(|(_, token)| token.depth == 0) {
            return None;
        }
        // The grammar is: table [[AS] alias].
        let alias =
            self.tokens[place + 1..].iter().find(|token| !token.text.eq_ignore_ascii_case("AS")).filter(|token| {
                matches!(token.class, TokenClass::Word | TokenClass::QuotedName)
                    && !AFTER_TABLE.iter().any(|keyword| token.text.eq_ignore_ascii_case(keyword))
            });
        let clause = if self.has_keyword(&["ORDER"]) { "," } else { "ORDER BY" };
        Some(format!("{}\n{clause} {}.{position}", self.sql, alias.unwrap_or(rows).text))
    }
}

fn date_literal(date: Option<DropDate>, syntax: SqlSyntax) -> Result<String> {
    let date = date.ok_or_else(|| Kind::Usage.error("select has {date}, and the job's drops have no date"))?;
    let (kind, form) = if date.grain == Grain::Hour { ("TIMESTAMP", "%F %T") } else { ("DATE", "%F") };
    let text = date.start.strftime(form);
    Ok(if syntax.plain_dates { format!("'{text}'") } else { format!("{kind} '{text}'") })
}

/// The class and length of the token at the start. One that is never closed takes the rest, for the database to refuse.
fn next_token(text: &str, syntax: SqlSyntax) -> (TokenClass, usize) {
    let is_word = |c: char| c.is_alphanumeric() || c == '_' || c == '$';
    let run_of = |belongs: &dyn Fn(char) -> bool| text.find(|c| !belongs(c)).unwrap_or(text.len());
    let through = |from: usize, end: &str| text[from..].find(end).map_or(text.len(), |at| from + at + end.len());
    match text.as_bytes() {
        _ if text.starts_with("{rows}") => (TokenClass::Rows, 6),
        _ if text.starts_with("\"{rows}\"") || text.starts_with("`{rows}`") => (TokenClass::Rows, 8),
        _ if text.starts_with("{date}") => (TokenClass::Date, 6),
        [b'-', b'-', next, ..] if syntax.dashes_need_space && !next.is_ascii_whitespace() => (TokenClass::Symbol, 1),
        [b'-', b'-', ..] => (TokenClass::Blank, through(2, "\n")),
        [b'#', ..] if syntax.hash_comments => (TokenClass::Blank, through(1, "\n")),
        [b'/', b'*', ..] => (TokenClass::Blank, comment_length(text, syntax.nested_comments)),
        [b'\'', ..] => (TokenClass::Text, quoted_length(text, syntax.backslash_escapes)),
        [b'e' | b'E', b'\'', ..] if syntax.escape_strings => (TokenClass::Text, 1 + quoted_length(&text[1..], true)),
        [b'"', ..] => (TokenClass::QuotedName, quoted_length(text, syntax.backslash_escapes)),
        [b'`', ..] if syntax.backtick_names => (TokenClass::QuotedName, quoted_length(text, false)),
        [b'[', ..] if syntax.bracket_names => (TokenClass::QuotedName, through(1, "]")),
        [b'$', ..]
            if syntax.dollar_strings
                && let Some(end) = text[1..].find('$').filter(|end| text[1..=*end].chars().all(is_word)) =>
        {
            (TokenClass::Text, through(end + 2, &text[..end + 2]))
        }
        _ if text.starts_with(char::is_whitespace) => (TokenClass::Blank, run_of(&char::is_whitespace)),
        _ if text.starts_with(is_word) => (TokenClass::Word, run_of(&is_word)),
        _ => (TokenClass::Symbol, text.chars().next().map_or(0, char::len_utf8)),
    }
}

fn quoted_length(text: &str, has_backslash_escapes: bool) -> usize {
    let (bytes, mut at) = (text.as_bytes(), 1);
    while at < bytes.len() {
        at += match bytes[at..] {
            [b'\\', ..] if has_backslash_escapes => 2,
            [one, other, ..] if one == bytes[0] && other == one => 2,
            [one, ..] if one == bytes[0] => return at + 1,
            _ => 1,
        };
    }
    text.len()
}

fn comment_length(text: &str, nests: bool) -> usize {
    let (bytes, mut at, mut depth) = (text.as_bytes(), 2, 1);
    while at < bytes.len() && depth > 0 {
        (at, depth) = match bytes[at..] {
            [b'*', b'/', ..] => (at + 2, depth - 1),
            [b'/', b'*', ..] if nests => (at + 2, depth + 1),
            _ => (at + 1, depth),
        };
    }
    at
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::db::{BACKENDS, Backend};

    const POSTGRES: &dyn Backend = BACKENDS[0];
    const MYSQL: &dyn Backend = BACKENDS[1];
    const SQLITE: &dyn Backend = BACKENDS[2];

    fn parsed(text: &str, backend: &dyn Backend) -> Query {
        Query::of(text, backend.syntax(), "2027-01-05".parse().ok()).unwrap()
    }

    #[test]
    fn placeholders_are_told_from_strings_and_comments() {
        let sql = |text, backend| parsed(text, backend).sql.replace(ROWS_TABLE, "R");
        assert_eq!(
            sql(
                r"{date}, 'it''s {date}', '\', {date}, E'\'{rows}', $a$'{date}$a$ /* ' /* */ {date} */ {rows} -- {date}",
                POSTGRES
            ),
            r"DATE '2027-01-05', 'it''s 2027-01-05', '\', DATE '2027-01-05', E'\'{rows}', $a$'2027-01-05$a$ /* ' /* */ {date} */ R -- {date}"
        );
        assert_eq!(
            sql("'\\'{date}', \"{date}\", 1--{date} # it's\n `{rows}`", MYSQL),
            "'\\'2027-01-05', \"2027-01-05\", 1--DATE '2027-01-05' # it's\n R"
        );
        assert_eq!(sql("[it's], {date} {rows} '北", SQLITE), "[it's], '2027-01-05' R '北");
    }

    #[test]
    fn only_a_query_that_keeps_rows_apart_is_put_in_order() {
        let ending = |text: &str| {
            let ordered = parsed(text, POSTGRES).in_order_of("p")?;
            Some(ordered.rsplit('\n').next()?.replace(ROWS_TABLE, "R"))
        };
        assert_eq!(ending("SELECT * FROM {rows} WHERE a IN (SELECT DISTINCT a FROM b)").unwrap(), "ORDER BY R.p");
        assert_eq!(ending("SELECT * FROM s JOIN {rows} /* x */ AS \"My r\" USING (a)").unwrap(), "ORDER BY \"My r\".p");
        assert_eq!(ending("SELECT r.group FROM {rows} r ORDER BY a -- last").unwrap(), ", r.p");
        assert_eq!(ending("SELECT * FROM {rows}, s").unwrap(), "ORDER BY R.p");
        assert_eq!(ending("WITH x AS (SELECT * FROM {rows} r) SELECT * FROM x r"), None);
        assert_eq!(ending("SELECT a, b FROM {rows} GROUP BY a, b"), None);
        assert_eq!(ending("SELECT * FROM {rows} a JOIN {rows} b USING (id)"), None);
    }
}
