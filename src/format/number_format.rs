//! A workbook's display formats, as far as they decide what a number means and how it looks as text.

use crate::cast::parse::number::shift_point;
use crate::model::text::group_digits;
use std::borrow::Cow;

/// What a number in a workbook stands for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum NumberMeaning {
    Number,
    /// A date, a time of day, or both.
    Moment,
    Duration,
}

impl NumberMeaning {
    /// Only a cell's format tells a date from a number.
    pub fn of(code: &str) -> Self {
        let code = code.to_ascii_lowercase().replace("general", "");
        let (mut characters, mut bare) = (code.chars(), String::new());
        while let Some(character) = characters.next() {
            match character {
                ';' => break,
                '\\' | '_' | '*' => _ = characters.next(),
                '"' => _ = characters.find(|next| *next == '"'),
                '[' => {
                    let inside: String = characters.by_ref().take_while(|next| *next != ']').collect();
                    if !inside.is_empty() && ['h', 'm', 's'].iter().any(|unit| inside.trim_matches(*unit).is_empty()) {
                        return NumberMeaning::Duration;
                    }
                }
                _ => bare.push(character),
            }
        }
        // `b`, `e` and `g` are years and eras of other calendars, and `aaa` is a weekday.
        let Some(first) = bare.find(['y', 'm', 'd', 'h', 's', 'b', 'e', 'g', 'a']) else {
            return NumberMeaning::Number;
        };
        let (before, letters) = bare.split_at(first);
        // Some programs leave a currency's or a unit's name out of quotes.
        let is_word = letters.starts_with('a') && !["aaa", "am/pm", "a/p"].iter().any(|part| letters.starts_with(part));
        let has_digits = before.contains('0') || bare.contains('#') || (bare.contains("0.0") && !bare.contains(':'));
        if is_word || has_digits { NumberMeaning::Number } else { NumberMeaning::Moment }
    }
}

/// A format code, as the sections between its semicolons.
#[derive(Debug, Default)]
pub struct NumberFormat {
    /// A number takes the first whose condition it meets.
    cases: Vec<FormatCase>,
}

#[derive(Debug)]
struct FormatCase {
    condition: Option<FormatCondition>,
    meaning: NumberMeaning,
    section: Option<FormatSection>,
}

/// A test such as `[<=9999]`.
#[derive(Debug)]
struct FormatCondition {
    /// Whether it holds for numbers below, at and above the bound.
    holds: [bool; 3],
    bound: f64,
}

/// How one section of a format code shows a number.
#[derive(Debug, Default)]
struct FormatSection {
    /// What comes before the point: placeholders for digits, and the text around and between them.
    whole: Vec<FormatToken>,
    least_decimals: usize,
    suffix: String,
    grouped: bool,
    percent: bool,
}

#[derive(Debug, PartialEq)]
enum FormatToken {
    Digit { padded: bool },
    Literal(char),
}

impl NumberFormat {
    pub fn parse(code: &str) -> Self {
        let case = |code: &str| FormatCase {
            condition: FormatCondition::parse(code),
            meaning: NumberMeaning::of(code),
            section: FormatSection::parse(code),
        };
        // A fourth section, or an earlier one with `@`, is for text.
        let sections =
            split_sections(code).take(3).enumerate().filter(|(index, code)| *index == 0 || !code.ends_with('@'));
        let mut cases: Vec<_> = sections.map(|(_, code)| case(code)).collect();
        let has_conditions = cases.iter().any(|case| case.condition.is_some());
        match &mut cases[..] {
            [first, second, ..] if !has_conditions => {
                (first.condition, second.meaning) = (FormatCondition::parse("[>=0]"), first.meaning);
                // The section for zero is often a dash, which would hide the value.
                cases.truncate(2);
            }
            [_, second, _] if second.condition.is_none() => second.condition = FormatCondition::parse("[<0]"),
            _ => {}
        }
        NumberFormat { cases }
    }

    fn case_for(&self, number: f64) -> Option<&FormatCase> {
        self.cases.iter().find(|case| case.condition.as_ref().is_none_or(|condition| condition.holds_for(number)))
    }

    /// Whether it shows any number as a date, a time or a duration.
    pub fn has_moments(&self) -> bool {
        self.cases.iter().any(|case| case.meaning != NumberMeaning::Number)
    }

    pub fn meaning(&self, number: f64) -> NumberMeaning {
        self.case_for(number).map_or(NumberMeaning::Number, |case| case.meaning)
    }

    /// Whether it pads with zeros, as for postcodes and ids.
    pub fn is_for_codes(&self) -> bool {
        let zeros = |section: &FormatSection| {
            section.whole.iter().filter(|token| **token == FormatToken::Digit { padded: true }).count()
        };
        let mut sections = self.cases.iter().filter_map(|case| case.section.as_ref());
        sections.any(|section| zeros(section) > 1 && section.least_decimals == 0 && !section.grouped)
    }

    /// Formats plain digits. Unlike a spreadsheet, it rounds nothing away.
    pub fn show<'a>(&self, plain: &'a str) -> Cow<'a, str> {
        let section_for = |number| self.case_for(number)?.section.as_ref();
        let is_simple = matches!(self.cases[..], [FormatCase { condition: None, .. }]);
        let number = if is_simple { 0.0 } else { plain.parse().unwrap_or(0.0) };
        let Some(digits) = plain.strip_prefix('-') else {
            return section_for(number).map_or(plain.into(), |section| section.show(plain).into());
        };
        match (section_for(number), section_for(number.abs())) {
            // A section that only colours negative numbers, or that is for positive ones too, would lose the sign.
            (Some(section), positive)
                if section.shows_sign() && !positive.is_some_and(|other| std::ptr::eq(section, other)) =>
            {
                section.show(digits).into()
            }
            (_, Some(positive)) => format!("-{}", positive.show(digits)).into(),
            _ => plain.into(),
        }
    }
}

/// Splits a code at the semicolons that are not quoted or escaped.
fn split_sections(code: &str) -> impl Iterator<Item = &str> {
    let (mut is_quoted, mut is_escaped) = (false, false);
    code.split(move |character| {
        let is_literal = std::mem::take(&mut is_escaped);
        is_quoted ^= character == '"' && !is_literal;
        is_escaped = matches!(character, '\\' | '_' | '*') && !is_literal && !is_quoted;
        character == ';' && !is_literal && !is_quoted
    })
}

impl FormatCondition {
    fn parse(section: &str) -> Option<Self> {
        let mut brackets = section.split('[').skip(1).filter_map(|rest| Some(rest.split_once(']')?.0));
        let test = brackets.find(|inside| inside.starts_with(['<', '=', '>']))?;
        let bound = test.trim_start_matches(['<', '=', '>']).trim().parse().ok()?;
        Some(FormatCondition { holds: ['<', '=', '>'].map(|sign| test.contains(sign)), bound })
    }

    fn holds_for(&self, number: f64) -> bool {
        number.partial_cmp(&self.bound).is_some_and(|order| self.holds[(order as isize + 1) as usize])
    }
}

impl FormatSection {
    /// Returns `None` for General, and for formats that hide digits: exponents, fractions and scaling by thousands.
    fn parse(code: &str) -> Option<FormatSection> {
        let mut section = FormatSection::default();
        let (mut past_point, mut after_comma) = (false, false);
        let mut characters = code.chars();
        while let Some(character) = characters.next() {
            let literal: String = match character {
                '0' | '#' | '?' => {
                    section.grouped |= std::mem::take(&mut after_comma);
                    if past_point {
                        section.least_decimals += usize::from(character == '0');
                    } else {
                        section.whole.extend(section.suffix.drain(..).map(FormatToken::Literal));
                        section.whole.push(FormatToken::Digit { padded: character == '0' });
                    }
                    continue;
                }
                '.' | ',' => {
                    *if character == '.' { &mut past_point } else { &mut after_comma } = true;
                    continue;
                }
                '"' => characters.by_ref().take_while(|next| *next != '"').collect(),
                '\\' => characters.next().into_iter().collect(),
                '_' | '*' => characters.next().map(|_| String::new())?,
                '[' => {
                    let inside: String = characters.by_ref().take_while(|next| *next != ']').collect();
                    inside.strip_prefix('$').and_then(|currency| currency.split('-').next()).unwrap_or_default().into()
                }
                '/' | '@' | 'A'..='Z' | 'a'..='z' => return None,
                other => other.into(),
            };
            section.percent |= character == '%';
            section.suffix += &literal;
        }
        (!after_comma && !section.whole.is_empty()).then_some(section)
    }

    fn shows_sign(&self) -> bool {
        self.whole.iter().any(|token| matches!(token, FormatToken::Literal('-' | '('))) || self.suffix.contains('-')
    }

    fn show(&self, digits: &str) -> String {
        let mut digits = digits.as_bytes().to_vec();
        if self.percent {
            shift_point(&mut digits, 2);
        }
        let digits = String::from_utf8_lossy(&digits);
        let (whole, decimals) = digits.split_once('.').unwrap_or((&digits, ""));
        let mut whole = if self.grouped { group_digits(whole) } else { whole.into() };
        let first_place = self.whole.iter().position(|token| matches!(token, FormatToken::Digit { .. }));
        let mut reversed = String::new();
        for (index, token) in self.whole.iter().enumerate().rev() {
            match token {
                FormatToken::Literal(character) => reversed.push(*character),
                FormatToken::Digit { padded } => reversed.extend(whole.pop().or(padded.then_some('0'))),
            }
            if Some(index) == first_place {
                reversed.extend(whole.drain(..).rev());
            }
        }
        let point = if decimals.is_empty() && self.least_decimals == 0 { "" } else { "." };
        let whole: String = reversed.chars().rev().collect();
        format!("{whole}{point}{decimals:0<least$}{}", self.suffix, least = self.least_decimals.min(30)).trim().into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_letters_that_stand_for_parts_of_a_date_make_one() {
        let meanings = |codes: &[&str]| codes.iter().map(|code| NumberMeaning::of(code)).collect::<Vec<_>>();
        let numbers = ["General", "0.00E+00", "0 \"days\"", r"0\m", "[Red]0_s", "[$USD] 0", "0;dd", "[DBNum1]General"];
        assert_eq!(meanings(&numbers), [NumberMeaning::Number; 8]);
        let moments = ["YYYY\"年\"m\"月\"", "[$-409]h:mm AM/PM", "[$-411]ggge", "aaaa", "mm:ss.0"];
        assert_eq!(meanings(&moments), [NumberMeaning::Moment; 5]);
        assert_eq!(meanings(&["#,##0.00 CAD", "AED 0", "0 acres", "USD 0.00"]), [NumberMeaning::Number; 4]);
        assert_eq!(meanings(&["yyyy-mm-dd 00:00:00.000", "AM/PM h:mm"]), [NumberMeaning::Moment; 2]);
        assert_eq!(meanings(&["[h]:mm", "[Red][mm]:ss"]), [NumberMeaning::Duration; 2]);
        let format = NumberFormat::parse("[=0]\"-\";yyyy-mm-dd");
        assert_eq!(
            [0.0, 46_392.0].map(|number| format.meaning(number)),
            [NumberMeaning::Number, NumberMeaning::Moment]
        );
    }

    #[test]
    fn a_number_is_shown_as_the_person_saw_it_with_no_digit_lost() {
        for (code, plain, shown) in [
            ("General", "123456789012345", "123456789012345"),
            ("00000", "123", "00123"),
            ("000\\-0000", "450001", "045-0001"),
            ("0.00", "1.5", "1.50"),
            ("0.00", "1.239", "1.239"),
            ("0%", "0.125", "12.5%"),
            ("#,##0.00", "-1234567", "-1,234,567.00"),
            ("\"$\"#,##0_);\\(\"$\"#,##0\\)", "-1200", "($1,200)"),
            ("0;[Red]0", "-5", "-5"),
            ("#,##0.00\\ [$€-407]", "5", "5.00 €"),
            ("[<=99999]00000;00000-0000", "2134", "02134"),
            ("[<=99999]00000;00000-0000", "21341234", "02134-1234"),
            ("[<=9999999]###-####;(###) ###-####", "2125550100", "(212) 555-0100"),
            ("[Red][<10]000;[<100]0000;0", "50", "0050"),
            ("[<10]000;0", "-5", "-005"),
            ("[>=1000]0.0,\"K\";0", "1234", "1234"),
            ("0\";\"", "7", "7;"),
            ("0;-0;\"-\"??;@", "0", "0"),
            ("0.00E+00", "120000", "120000"),
        ] {
            assert_eq!(NumberFormat::parse(code).show(plain), shown, "{code}");
        }
    }
}
