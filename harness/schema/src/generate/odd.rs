//! Legal strings and numbers that programs tend to mishandle. None is an exploit.

use serde_json::Value;

use super::{
    form::{Form, Kind, MAX_SAFE_INTEGER, Range, Text, number},
    guess::{self, with_length},
    pattern::Fixed,
    reserved,
    role::Role,
};

pub(super) const TEXTS: &[&str] = &[
    "",
    "a\0b",
    "😀",
    "a\u{2028}b\u{2029}c",
    "a\nb",
    r#"{"a":1}"#,
    "[1]",
    "null",
    "(",
    "[a-",
    "a\\",
    "it's",
    "\"",
    " ",
    "123",
    "true",
    "é漢字",
    "*",
    "%",
    "%s {0} $1",
    "a\r\n\r\nb\r",
    "\u{85}\u{1b}\u{7f}",
    " a\t",
    "\u{feff}a",
    "e\u{301}\u{200d}\u{202e}",
    "İßǅ",
    "\u{ffff}\u{10ffff}",
    "<a>&",
    "a,b;c/d:e",
    "-1",
    "1.5",
    "NaN",
    "٣",
    "constructor",
];
const LENGTHS: [usize; 5] = [1, 256, 1025, 8193, 66_000];

const DATES: [&str; 5] = ["2024-02-29", "1970-01-01", "1969-12-31", "0001-01-01", "9999-12-31"];
const TIMES: [&str; 4] = ["00:00:00Z", "23:59:59.999999999Z", "12:00:00+14:00", "00:00:00-00:30"];

const NUMBERS: [f64; 18] = [
    0.0,
    -1.0,
    1.0,
    0.5,
    -0.5,
    0.1,
    100.0,
    256.0,
    1000.0,
    65_536.0,
    2_147_483_647.0,
    2_147_483_648.0,
    -2_147_483_649.0,
    4_294_967_296.0,
    MAX_SAFE_INTEGER,
    -MAX_SAFE_INTEGER,
    1e-7,
    1e21,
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
    for odd in TEXTS.iter().filter_map(|odd| embedded(form.role, odd)) {
        all.extend(with_length(form.role, &odd, text.length.nearest(odd.chars().count())));
    }
    all.extend(LENGTHS.iter().filter_map(|&length| with_length(form.role, usual, length)));
    // Limits count characters, so these are longer than they look in bytes or UTF-16 units.
    let wide = text.length.max.min(LENGTHS[2]);
    let wide = ["😀".repeat(wide), format!("a{}", "é".repeat(wide.saturating_sub(1)))];
    all.extend(wide.iter().filter_map(|wide| embedded(form.role, wide)));
    for pattern in &text.patterns {
        let choices = (0..8).flat_map(|pick| [0, 3, 300].map(|n| Fixed { pick, extra_repeats: n }));
        all.extend(choices.filter_map(|mut choices| pattern.sample(&mut choices)));
    }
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
    let ordinary = limits.chain(NUMBERS).chain(inside).filter_map(|wanted| range.nearest(wanted));
    let mut all: Vec<_> = ordinary.map(number).collect();
    // These have no exact `f64`, or are integers written as a float.
    all.extend([(1_i64 << 53) + 1, i64::MAX, i64::MIN].map(Value::from));
    all.extend(range.nearest(2.0).map(Value::from));
    if !range.is_integer {
        all.extend([1e308, -1e308, 5e-324, -0.0].map(Value::from));
    }
    all
}
