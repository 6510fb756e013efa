//! Turns numbers as people write them into plain digits, such as `-1234.50`. Parsing never goes through a float.

use super::currency::{CurrencySigns, SIGNS};
use crate::config::DecimalMark;
use std::borrow::Cow;

/// What a number's spelling had that its plain digits lack.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Spelling {
    /// It is more likely a code than an amount: it has a leading zero, or looks like a phone number, an IP address or
    /// hexadecimal.
    pub code_like: bool,
    pub currency: CurrencySigns,
    pub exponent: bool,
}

const GROUP_MARKS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];

/// The digits before and after the point, if the text is a plain number: an optional minus, digits with no leading
/// zero, and optional decimals.
#[inline(always)]
pub fn split_plain(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    let mut point = digits.len();
    for (index, byte) in digits.iter().enumerate() {
        if *byte == b'.' && point == digits.len() && index + 1 < digits.len() {
            point = index;
        } else if !byte.is_ascii_digit() {
            return None;
        }
    }
    let (whole, decimals) = (&digits[..point], digits.get(point + 1..).unwrap_or_default());
    matches!(whole, [_] | [b'1'..=b'9', ..]).then_some((whole, decimals))
}

/// Whether the point of a plain number could also be a thousands mark, as in 1.234.
#[inline]
pub fn could_be_grouped(whole: &[u8], decimals: &[u8]) -> bool {
    decimals.len() == 3 && whole.len() <= 3 && whole != b"0"
}

/// Turns full-width digits and punctuation, as Chinese and Japanese keyboards type them, into ASCII.
pub fn to_half_width(text: &str) -> Cow<'_, str> {
    let narrow = |c: char| match c {
        '！'..='～' => char::from_u32(c as u32 - 0xfee0).unwrap_or(c),
        '−' | '–' => '-',
        '￥' => '¥',
        _ => c,
    };
    if text.is_ascii() { text.into() } else { text.chars().map(narrow).collect::<String>().into() }
}

/// Reads a number that has the given decimal mark, and replaces the contents of `out` with its plain digits.
pub fn parse(text: &str, mark: DecimalMark, out: &mut Vec<u8>) -> Option<Spelling> {
    let text = to_half_width(text);
    let (mut rest, mut spelling) = (text.trim(), Spelling::default());
    let (mut sign, mut shift) = (None, 0);
    // Signs, brackets and symbols come in any order: -$5, $-5, ($5), 5- €.
    while !(rest.starts_with(|c: char| c.is_ascii_digit() || c == '.' || c == ',')
        && rest.ends_with(|c: char| c.is_ascii_digit() || c == '.'))
    {
        let around = |symbol: &str| rest.strip_prefix(symbol).or_else(|| rest.strip_suffix(symbol));
        let bracketed = rest.strip_prefix('(').and_then(|inside| inside.strip_suffix(')'));
        rest = if let (None, Some(inside)) = (sign, bracketed.or_else(|| around("-"))) {
            sign = Some(b'-');
            inside
        } else if let (None, Some(inside)) = (sign, rest.strip_prefix('+')) {
            sign = Some(b'+');
            inside
        } else if let (0, Some(inside)) = (shift, rest.strip_suffix('%')) {
            shift = -2;
            inside
        } else {
            let shares_an_end = |symbol: &str| {
                symbol.as_bytes().first() == rest.as_bytes().first()
                    || symbol.as_bytes().last() == rest.as_bytes().last()
            };
            let mut signs = (0..).zip(SIGNS).filter(|(_, (symbol, _))| shares_an_end(symbol));
            let (bit, inside) = signs.find_map(|(bit, (symbol, _))| Some((bit, around(symbol)?)))?;
            std::mem::replace(&mut spelling.currency, CurrencySigns(1 << bit)).is_empty().then_some(inside)?
        }
        .trim();
    }
    if let Some((mantissa, exponent)) = rest.split_once(['e', 'E']) {
        shift += exponent.parse::<i32>().ok().filter(|exponent| (-400..=400).contains(exponent))?;
        spelling.exponent = true;
        spelling.code_like = rest.bytes().all(|byte| byte.is_ascii_alphanumeric());
        rest = mantissa;
    }

    let (point, other_mark) = if mark == DecimalMark::Point { ('.', ',') } else { (',', '.') };
    let (whole, decimals) = rest.split_once(point).unwrap_or((rest, ""));
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    if !is_digits(decimals) || whole.len() + decimals.len() == 0 {
        return None;
    }
    if let Some(group_mark) = whole.chars().find(|c| !c.is_ascii_digit()) {
        let groups = || whole.split(group_mark);
        let (first, count) = (groups().next()?, groups().count());
        // Indian numbers have groups of two above the thousands, as in 12,34,567.
        let fits = |(index, group): (usize, &str)| {
            group.len() == 3 || (group.len() == 2 && group_mark == ',' && index + 1 < count)
        };
        let is_grouped = (group_mark == other_mark || GROUP_MARKS.contains(&group_mark))
            && (1..=3).contains(&first.len())
            && !first.starts_with('0')
            && groups().all(is_digits)
            && groups().enumerate().skip(1).all(fits);
        if !is_grouped {
            return None;
        }
        spelling.code_like |=
            group_mark == '.' && count == 4 && decimals.is_empty() && groups().all(|group| group.parse::<u8>().is_ok());
    }
    spelling.code_like |= (whole.len() > 1 && whole.starts_with('0')) || (sign == Some(b'+') && whole.len() > 6);

    out.clear();
    out.extend(whole.bytes().filter(u8::is_ascii_digit));
    out.push(b'.');
    out.extend_from_slice(decimals.as_bytes());
    shift_point(out, shift);
    if sign == Some(b'-') {
        out.insert(0, b'-');
    }
    Some(spelling)
}

/// Multiplies unsigned digits by a power of ten, and leaves them plain.
pub fn shift_point(digits: &mut Vec<u8>, places: i32) {
    let point = digits.iter().position(|byte| *byte == b'.').unwrap_or(digits.len());
    digits.retain(|byte| *byte != b'.');
    let point = point as i64 + i64::from(places);
    let padding = (1 - point).max(0) as usize;
    digits.splice(..0, std::iter::repeat_n(b'0', padding));
    let point = point.max(1) as usize;
    if point < digits.len() {
        digits.insert(point, b'.');
    } else {
        digits.resize(point, b'0');
    }
    let leading_zeros = digits[..point - 1].iter().take_while(|byte| **byte == b'0').count();
    digits.drain(..leading_zeros);
}

#[inline]
pub fn without_trailing_zeros(decimals: &[u8]) -> &[u8] {
    &decimals[..decimals.iter().rposition(|digit| *digit != b'0').map_or(0, |last| last + 1)]
}

pub fn significant_digits(whole: &[u8], decimals: &[u8]) -> usize {
    whole.iter().chain(without_trailing_zeros(decimals)).skip_while(|digit| **digit == b'0').count()
}

/// Cuts or pads plain digits to `scale` decimals, rounding half away from zero.
pub fn rescale(plain: &mut Vec<u8>, scale: usize) {
    let point = plain.iter().position(|byte| *byte == b'.').unwrap_or_else(|| {
        plain.push(b'.');
        plain.len() - 1
    });
    let mut carry = plain.get(point + 1 + scale).is_some_and(|digit| *digit >= b'5');
    plain.resize(if scale == 0 { point } else { point + 1 + scale }, b'0');
    for digit in plain.iter_mut().rev().filter(|byte| byte.is_ascii_digit()) {
        if !carry {
            break;
        }
        carry = *digit == b'9';
        *digit = if carry { b'0' } else { *digit + 1 };
    }
    if carry {
        plain.insert(usize::from(plain[0] == b'-'), b'1');
    }
    if plain[0] == b'-' && !plain.iter().any(|digit| (b'1'..=b'9').contains(digit)) {
        plain.remove(0);
    }
}

/// Writes a double as plain digits, without the noise that arithmetic leaves: 0.1 + 0.2 is written as 0.3.
#[inline]
pub fn write_plain_float(number: f64, out: &mut Vec<u8>) {
    if number.fract() == 0.0 && number.abs() < 1e16 {
        return out.extend_from_slice(itoa::Buffer::new().format(number as i64).as_bytes());
    }
    let mut buffer = ryu::Buffer::new();
    let shortest = buffer.format(number);
    if shortest.len() < 17 && !shortest.contains('e') {
        return out.extend_from_slice(shortest.as_bytes());
    }
    // Noise is a run of zeros or nines that reaches the fifteenth digit.
    let (fifteen, twelve) = (format!("{number:.14e}").parse(), format!("{number:.11e}").parse());
    let meant: f64 = if fifteen == twelve { twelve.unwrap_or(number) } else { number };
    out.extend_from_slice(meant.to_string().as_bytes());
}
