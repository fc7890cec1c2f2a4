//! Writes cases so that they read back exactly, whatever characters they hold.

use std::fmt::Write;

use serde_json::Value;

use super::Case;
use crate::{
    Secrets,
    protocol::{elements, members},
};

/// One member a line, each value as JSON, which YAML reads as it is.
pub fn to_yaml(cases: &[Case], secrets: &Secrets) -> String {
    let document = |case: &Case| {
        let (case, mut text) = (serde_json::to_value(case).unwrap_or_default(), String::new());
        for (name, value) in members(&case).filter(|(name, _)| *name != "steps") {
            let _ = writeln!(text, "{name}: {}", flow(value, secrets));
        }
        text += "steps:\n";
        for step in elements(&case["steps"]) {
            for (index, (name, value)) in members(step).enumerate() {
                let _ = writeln!(text, "  {} {name}: {}", if index == 0 { '-' } else { ' ' }, flow(value, secrets));
            }
        }
        text
    };
    cases.iter().map(document).collect::<Vec<_>>().join("---\n")
}

fn flow(value: &Value, secrets: &Secrets) -> String {
    let text = |text: &str| quoted(&secrets.mask(text));
    match value {
        Value::String(own) => text(own),
        Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(|it| flow(it, secrets))).join(", ")),
        Value::Object(all) => {
            let member = |(name, value): (&String, &Value)| format!("{}: {}", key(text(name)), flow(value, secrets));
            format!("{{{}}}", Vec::from_iter(all.iter().map(member)).join(", "))
        }
        scalar => scalar.to_string(),
    }
}

/// YAML looks for the colon after a key only so far, unless the key is announced.
fn key(quoted: String) -> String {
    const MAX_UNANNOUNCED: usize = 1000;
    if quoted.len() > MAX_UNANNOUNCED { format!("? {quoted}") } else { quoted }
}

/// Also escapes what JSON allows raw, but YAML or a terminal does not.
fn quoted(text: &str) -> String {
    let mut quoted = String::new();
    for character in Value::from(text).to_string().chars() {
        match character {
            '\u{7f}'..='\u{a0}'
            | '\u{200b}'..='\u{200f}'
            | '\u{2028}'..='\u{202e}'
            | '\u{feff}'
            | '\u{fffe}'
            | '\u{ffff}' => {
                let _ = write!(quoted, "\\u{:04x}", u32::from(character));
            }
            _ => quoted.push(character),
        }
    }
    quoted
}
