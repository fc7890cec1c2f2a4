//! Strings and numbers that a real tool is likely to accept.

use serde_json::Value;

use super::{
    Hints,
    form::{Count, Form, Kind, Range, Text, number},
    pattern::Fixed,
    reserved,
    role::{Role, is_in, words},
};

const FREE_TEXT: &str = "test";
const MAX_EXAMPLE_BYTES: usize = 100;
pub(super) const MAX_TEXT_CHARS: usize = 70_000;
/// The discard service: the least likely to mind a connection.
const PORT: f64 = 9.0;
const EXAMPLE_MARKERS: [&str; 7] = ["e.g.", "eg.", "example", "such as", "one of", "for instance", "defaults to"];

/// A value for a prompt argument or a variable of a URI template.
pub fn guess_text(name: &str, description: &str, hints: &Hints) -> String {
    let form = Form {
        kind: Kind::Text(Text { length: Count::default(), patterns: Vec::new(), has_format: false }),
        name: name.to_owned(),
        description: description.into(),
        role: Role::of_text(name, description, None),
        samples: Vec::new(),
    };
    match hinted(&form, hints).into_iter().next().or_else(|| guessed(&form)) {
        Some(Value::String(text)) => text,
        _ => FREE_TEXT.into(),
    }
}

/// The schema's own examples and default, as far as they are valid and harmless.
pub(super) fn sampled(form: &Form) -> Vec<Value> {
    match form.role {
        Role::Wait { .. } if matches!(form.kind, Kind::Number(_)) => Vec::new(),
        _ => form.samples.iter().filter_map(|sample| harmless(form, sample)).collect(),
    }
}

/// What the server has shown under this name.
pub(super) fn hinted(form: &Form, hints: &Hints) -> Vec<Value> {
    hints_for(form, hints).into_iter().filter_map(|hint| fitted(form, hint)).collect()
}

/// The same as the server showed them, whether or not they fit.
pub(super) fn hints_for<'a>(form: &Form, hints: &'a Hints) -> Vec<&'a Value> {
    match form.role {
        Role::Wait { .. } | Role::Timeout { .. } | Role::Quantity(_) | Role::Port | Role::Sql => Vec::new(),
        _ => hints.for_name(&form.name),
    }
}

/// A value from a result in the type that the form wants, if it is valid and harmless there.
pub(super) fn fitted(form: &Form, shown: &Value) -> Option<Value> {
    match (&form.kind, shown) {
        (Kind::Text(text), _) if text.has_format && !shown.as_str().is_some_and(|it| keeps_format(form.role, it)) => {
            None
        }
        (Kind::Text(_), Value::Number(number)) => harmless(form, &number.to_string().into()),
        (Kind::Number(_), Value::String(text)) => harmless(form, &text.parse::<i64>().ok()?.into()),
        _ => harmless(form, shown),
    }
}

/// Our validator asserts no `format`, but a server's does. This goes by the look of the usual value.
fn keeps_format(role: Role, text: &str) -> bool {
    let layout = |text: &str| text.replace(|it: char| it.is_ascii_hexdigit(), "0");
    match role {
        Role::Moment(usual, _) if usual.ends_with('Z') => {
            let has_zone = text.ends_with('Z')
                || text.len().checked_sub(6).and_then(|at| text.get(at..=at)).is_some_and(|it| "+-".contains(it));
            has_zone && layout(text).starts_with(layout(usual).trim_end_matches('Z'))
        }
        Role::Moment(usual, _) | Role::Like(usual) => layout(text) == layout(usual),
        Role::Url => text.contains(':') && !text.contains(' '),
        Role::Email => text.contains('@'),
        _ => true,
    }
}

pub(super) fn guessed(form: &Form) -> Option<Value> {
    match &form.kind {
        Kind::Text(text) => guessed_text(form, text),
        Kind::Number(range) => range.ordinary(ordinary_number(form, *range)).map(number),
        _ => None,
    }
}

/// `value` with reserved names for real ones, if the form admits that.
pub(super) fn harmless(form: &Form, value: &Value) -> Option<Value> {
    let value = match (&form.kind, value) {
        (Kind::Listed(_), _) => value.clone(),
        (_, Value::String(text)) => reserved::text_for(form.role, text)?.into(),
        _ => reserved::value(value),
    };
    form.admits(&value).then_some(value)
}

/// Whether a scalar or sample would keep the server waiting, or send it to a real host.
pub(super) fn is_risky(form: &Form, value: &Value) -> bool {
    match (value, form.role) {
        (Value::Number(wait), Role::Wait { .. }) => {
            guessed(form).is_some_and(|shortest| wait.as_f64() > shortest.as_f64())
        }
        (Value::String(text), role) => !text.is_empty() && reserved::text_for(role, text).as_ref() != Some(text),
        _ => reserved::value(value) != *value,
    }
}

fn ordinary_number(form: &Form, range: Range) -> f64 {
    match form.role {
        Role::Wait { in_millis: true } | Role::Id => 1.0,
        Role::Wait { .. } if range.is_integer => 0.0,
        Role::Wait { .. } => 0.01_f64.max(range.low),
        Role::Timeout { in_millis: true } => 2000.0,
        Role::Quantity(usual) => usual.into(),
        Role::Port => PORT,
        _ => 2.0,
    }
}

fn ordinary_text(form: &Form) -> &'static str {
    let is_end = || words(&form.name).iter().any(|word| is_in("end to until before max", word));
    match form.role {
        Role::Like(usual) => usual,
        Role::Moment(_, later) if is_end() => later,
        Role::Moment(earlier, _) => earlier,
        Role::Id => "1",
        Role::Path => ".",
        Role::Sql => "SELECT 1",
        Role::Wait { .. } => "1ms",
        Role::Url => reserved::URL,
        Role::Host => reserved::HOST,
        Role::Email => reserved::EMAIL,
        Role::Ipv4 => reserved::IPV4,
        Role::Ipv6 => reserved::IPV6,
        _ => FREE_TEXT,
    }
}

fn guessed_text(form: &Form, text: &Text) -> Option<Value> {
    let usual = ordinary_text(form);
    // The paths, tables and waits of a description are made up or slow; ours always work.
    let is_surer =
        text.has_format || matches!(form.role, Role::Path | Role::Sql | Role::Wait { .. } | Role::Like("UTC"));
    let quoted = example_in(&form.description).map(str::to_owned);
    let plain = if is_surer { [Some(usual.into()), quoted] } else { [quoted, Some(usual.into())] };
    let resized = with_length(form.role, usual, text.length.nearest(usual.chars().count()));
    let matches = text.patterns.iter().flat_map(|pattern| {
        let repeats = [1, 0, text.length.min / 2, text.length.min.saturating_sub(1), text.length.min];
        let choices = (0..3).flat_map(move |pick| repeats.map(|n| Fixed { pick, extra_repeats: n }));
        choices.filter_map(|mut choices| pattern.sample(&mut choices))
    });
    // For patterns that demand one character of each kind by looking ahead.
    let mixed = with_length(form.role, "Aa1!Bb2@Cc3#", text.length.nearest(12));
    let mut candidates = plain.into_iter().flatten().chain(resized).chain(matches).chain(mixed);
    candidates.find_map(|candidate| harmless(form, &candidate.into()))
}

/// `text` cut or padded to `length` characters. An address keeps its reserved host.
pub(super) fn with_length(role: Role, text: &str, length: usize) -> Option<String> {
    if length > MAX_TEXT_CHARS {
        return None;
    }
    let padding = "x".repeat(length.saturating_sub(text.chars().count()));
    match role {
        Role::Url => Some(format!("{text}{padding}")),
        Role::Host | Role::Email => Some(format!("{padding}{text}")),
        Role::Ipv4 | Role::Ipv6 => None,
        _ => Some(text.chars().take(length).chain(padding.chars()).collect()),
    }
}

/// The first example that a description gives, as in `a city (e.g., 'Paris')`.
pub(super) fn example_in(description: &str) -> Option<&str> {
    let lower = description.to_ascii_lowercase();
    let after = |marker: &str| Some(&description[lower.find(marker)? + marker.len()..]);
    EXAMPLE_MARKERS.into_iter().filter_map(after).find_map(|rest| {
        let rest = rest.strip_prefix("s:").unwrap_or(rest);
        let rest = rest.trim_start_matches([',', ':', ' ', '\n']);
        let example = match rest.chars().next()? {
            quote @ ('\'' | '"' | '`') => rest[1..].split_once(quote)?.0,
            // Without quotes, only a single word is sure to be the example and not more prose.
            _ => Some(rest.split([',', ')', ';', '\n']).next()?.split(" or ").next()?)
                .map(|word| word.trim_end_matches('.'))
                .filter(|word| !word.contains(' '))?,
        };
        // A command-line option could make the tool do anything.
        let is_usable = (1..=MAX_EXAMPLE_BYTES).contains(&example.len()) && !example.starts_with('-');
        is_usable.then_some(example)
    })
}
