//! Legal strings and numbers that programs tend to mishandle. None is an exploit.

use serde_json::Value;

use super::{
    edit,
    form::{Form, Kind, MAX_SAFE_INTEGER, Range, Text, number},
    guess::{self, with_length},
    pattern::Fixed,
    reserved,
    role::Role,
};

/// The most telling first.
pub(super) const TEXTS: &[&str] = &[
    "",
    "a\0b",
    "😀",
    "(",
    " ",
    "a\nb",
    "constructor",
    r#"{"a":1}"#,
    "%",
    "a\u{2028}b\u{2029}c",
    "a\\",
    "\"",
    "é漢字",
    "123",
    "[a-",
    "*",
    "it's",
    "__proto__",
    "[1]",
    "null",
    "a,b;c/d:e.f|g=h",
    "%s {0} $1 $& ${a} {{a}}",
    "a\r\n\r\nb\r",
    " a\t b  c ",
    "İßǅ",
    "\u{85}\u{1b}\u{7f}",
    "0",
    "true",
    "\u{feff}a",
    "e\u{301}\u{200d}\u{202e}",
    "<a>&",
    "-1",
    "A",
    "!?#@~^`+",
    "{{",
    "a//b/../c/",
    ",",
    ".",
    ")",
    "%41%zz",
    "1.5",
    "NaN",
    "\n",
    "\u{ffff}\u{10ffff}",
    "٣",
    "a\u{a0}\u{200b}",
    "007",
    "1e999",
    "99999999999999999999",
    "undefined",
    "toString",
    "a a",
    "{",
    "a:",
];
/// These go before the long texts.
const FOREMOST_TEXTS: usize = 8;
/// Names of members that collide with what a language or a path syntax gives meaning to.
pub(super) const NAMES: &[&str] = &["__proto__", "a.b", "length", "toJSON", "hasOwnProperty", "$ref"];
const LENGTHS: [usize; 7] = [1025, 66_000, 1, 256, 8193, 64, 255];
const WIDE_LENGTH: usize = 1025;
/// What is repeated to give many words, lines, fields or levels.
pub(super) const UNITS: [&str; 7] = ["a ", "a\n", "a,", "(", "a/", "9", " "];
const REPEATS: usize = 300;
const MAX_QUOTED_BYTES: usize = 40;
const MAX_VARIATIONS: usize = 8;

const DATES: [&str; 10] = [
    "2024-02-29",
    "1969-12-31",
    "9999-12-31",
    "1970-01-01",
    "0001-01-01",
    "2023-01-31",
    "2038-01-20",
    "2024-03-31",
    "2021-01-03",
    "2000-02-29",
];
const TIMES: [&str; 4] = ["00:00:00Z", "23:59:59.999999999Z", "12:00:00+14:00", "00:00:00-00:30"];

/// These go before the neighbours of the limits.
const FOREMOST_NUMBERS: usize = 6;
const NUMBERS: [f64; 28] = [
    0.0,
    -1.0,
    1.0,
    0.5,
    MAX_SAFE_INTEGER,
    2_147_483_648.0,
    100.0,
    0.1,
    1000.0,
    -0.5,
    256.0,
    65_536.0,
    1e21,
    1e-7,
    2_147_483_647.0,
    -2_147_483_649.0,
    4_294_967_296.0,
    -MAX_SAFE_INTEGER,
    10.0,
    255.0,
    128.0,
    1024.0,
    65_535.0,
    32_768.0,
    1e6,
    1.005,
    60.0,
    360.0,
];

/// The odd values that a scalar form admits, most telling first.
pub(super) fn values(form: &Form) -> Vec<Value> {
    let candidates = match &form.kind {
        Kind::Listed(values) => return values.clone(),
        Kind::Text(text) => texts(form, text).into_iter().map(Value::from).collect(),
        Kind::Number(range) => numbers(form.role, *range),
        Kind::Array(_) | Kind::Object(_) => Vec::new(),
    };
    let mut distinct = Vec::new();
    for value in candidates.iter().filter_map(|candidate| guess::harmless(form, candidate)) {
        if !distinct.contains(&value) {
            distinct.push(value);
        }
    }
    distinct
}

/// Whether the fuzzer must leave the value much as it is: it would only wait, or try other ports.
pub(super) fn is_pinned(role: Role) -> bool {
    matches!(role, Role::Wait { .. } | Role::Port)
}

/// `text` where it cannot change the host of an address; `None` if it has no such place.
pub(super) fn embedded(role: Role, text: &str) -> Option<String> {
    match role {
        Role::Url => Some(reserved::URL.to_owned() + text),
        // Not where it could end the mailbox and so make another.
        Role::Email
            if !text.contains(|it: char| it.is_control() || it.is_whitespace() || ",;:<>()@!%\"".contains(it)) =>
        {
            Some(format!("{text}{}", reserved::EMAIL))
        }
        _ if role.is_address() || is_pinned(role) => None,
        _ => Some(text.to_owned()),
    }
}

fn texts(form: &Form, text: &Text) -> Vec<String> {
    let usual = guess::guessed(form);
    let usual = usual.as_ref().and_then(Value::as_str).unwrap_or_default();
    let mut all = well_formed(form.role);
    if is_pinned(form.role) || text.has_format && form.role != Role::Free {
        return all;
    }
    let limits = [text.length.min, text.length.max];
    all.extend(limits.iter().filter_map(|&length| with_length(form.role, usual, length)));
    let fitted = |odd: &str| {
        let odd = embedded(form.role, odd)?;
        with_length(form.role, &odd, text.length.nearest(odd.chars().count()))
    };
    // Limits count characters, so these are longer than they look in bytes or UTF-16 units.
    let wide = text.length.max.min(WIDE_LENGTH);
    let wide =
        ["😀".repeat(wide), format!("a{}", "é".repeat(wide.saturating_sub(1))), format!("a{}", "😀".repeat(wide))];
    let long = LENGTHS.iter().filter_map(|&length| with_length(form.role, usual, length));
    let repeated = UNITS.iter().filter_map(|unit| fitted(&unit.repeat(REPEATS)));
    let long = edit::in_turns([long.collect(), wide.iter().filter_map(|it| fitted(it)).collect(), repeated.collect()]);
    let is_free = form.role == Role::Free;
    let mut own: Vec<_> = quoted_in(&form.description).filter(|_| is_free).map(str::to_owned).collect();
    if is_free || matches!(form.role, Role::Like(_) | Role::Id | Role::Moment(..)) {
        let samples = form.samples.iter().filter_map(Value::as_str);
        own.extend(samples.chain([usual]).take(2).flat_map(variations));
    }
    let (foremost, rest) = TEXTS.split_at(FOREMOST_TEXTS);
    all.extend(foremost.iter().filter_map(|odd| fitted(odd)));
    all.extend(edit::in_turns([long.collect(), rest.iter().filter_map(|odd| fitted(odd)).collect(), own]));
    for pattern in &text.patterns {
        let choices = (0..8).flat_map(|pick| [0, 3, 300].map(|n| Fixed { pick, extra_repeats: n }));
        all.extend(choices.filter_map(|mut choices| pattern.sample(&mut choices)));
    }
    all
}

/// What a description puts in quotes, which is often a word with a meaning of its own.
fn quoted_in(description: &str) -> impl Iterator<Item = &str> {
    let quoted = ['"', '`', '\''].into_iter().flat_map(|quote| description.split(quote).skip(1).step_by(2));
    // A command-line option could make the tool do anything.
    quoted.filter(|text| text.len() <= MAX_QUOTED_BYTES && !text.starts_with('-')).take(MAX_VARIATIONS)
}

/// A text with a syntax, cut at each of its separators, with one doubled, or with another number in it.
fn variations(usual: &str) -> Vec<String> {
    let mut all = vec![usual.to_uppercase(), format!(" {usual} ")];
    for (at, separator) in usual.match_indices(|it: char| !it.is_alphanumeric()).take(MAX_VARIATIONS) {
        let (before, after) = (&usual[..at], &usual[at + separator.len()..]);
        let (cut, swapped) = (format!("{before}{separator}"), format!("{after}{separator}{before}"));
        all.extend([format!("{cut}{separator}{after}"), cut, before.to_owned(), swapped]);
    }
    let is_digit = |it: char| it.is_ascii_digit();
    let starts = usual.match_indices(is_digit).map(|(at, _)| at).filter(|at| !usual[..*at].ends_with(is_digit));
    for at in starts.take(MAX_VARIATIONS) {
        let (before, after) = (&usual[..at], usual[at..].trim_start_matches(is_digit));
        all.extend(["0", "99", "99999999999"].map(|number| format!("{before}{number}{after}")));
    }
    all.retain(|text| !text.starts_with('-'));
    all
}

/// Odd values that keep to the syntax of the role.
fn well_formed(role: Role) -> Vec<String> {
    let all = |list: &[&str]| list.iter().map(|&each| each.to_owned()).collect();
    match role {
        Role::Moment(usual, _) => match usual.split_at_checked(10) {
            Some((_, clock)) if clock.starts_with('T') => {
                let times = TIMES.iter().cycle();
                DATES.iter().zip(times).map(|(date, time)| format!("{date}T{time}")).collect()
            }
            Some((_, clock)) => DATES.iter().map(|date| format!("{date}{clock}")).collect(),
            None if usual.ends_with('Z') => all(&TIMES),
            None => vec!["00:00:00"[..usual.len()].to_owned(), "23:59:59"[..usual.len()].to_owned()],
        },
        Role::Url => all(&[
            "http://example.invalid",
            "https://example.invalid:8443/a%20b/%C3%A9?q=1&q=2#f",
            "https://[2001:db8::1]/",
            "data:,",
        ]),
        Role::Like(usual) if usual == super::role::USUAL_UUID => {
            all(&["00000000-0000-0000-0000-000000000000", "FFFFFFFF-FFFF-4FFF-BFFF-FFFFFFFFFFFF"])
        }
        Role::Email => all(&["a@b.invalid", "First.Last+tag@a.b.example.invalid"]),
        Role::Host => all(&["a.invalid", "xn--9ca.invalid", "A-1.b.example.invalid"]),
        Role::Ipv4 => all(&["192.0.2.0", "192.0.2.255"]),
        Role::Ipv6 => all(&["2001:db8::", "2001:0DB8:ffff:ffff:ffff:ffff:ffff:ffff"]),
        Role::Sql => all(&["SELECT NULL", "SELECT 1 WHERE 1 = 0", "SELECT 1e308 * 10", "SELECT 1, 1"]),
        _ => Vec::new(),
    }
}

fn numbers(role: Role, range: Range) -> Vec<Value> {
    if is_pinned(role) {
        return vec![number(0.0), number(-1.0)];
    }
    let limits = [range.low, range.high].into_iter().filter(|limit| limit.abs() < f64::MAX);
    let inside = [range.low + 1.0, range.high - 1.0].into_iter().filter(|n| n.abs() < f64::MAX);
    let (foremost, rest) = NUMBERS.split_at(FOREMOST_NUMBERS);
    let wanted = limits.chain(foremost.iter().copied()).chain(inside).chain(rest.iter().copied());
    let ordinary = wanted.filter_map(|wanted| range.nearest(wanted));
    let mut all: Vec<_> = ordinary.map(number).collect();
    // These have no exact `f64`, or are integers written as a float.
    all.extend([(1_i64 << 53) + 1, i64::MAX, i64::MIN].map(Value::from));
    all.extend(range.nearest(2.0).map(Value::from));
    if !range.is_integer {
        all.extend([1e308, -1e308, 5e-324, -0.0].map(Value::from));
    }
    all
}
