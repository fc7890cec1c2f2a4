//! What rules of several areas ask of a text.

use serde_json::Value;

use crate::is_secret_name;

/// In how many places two ids differ.
pub fn differing_bytes(a: &str, b: &str) -> usize {
    a.bytes().zip(b.bytes()).filter(|(a, b)| a != b).count() + a.len().abs_diff(b.len())
}

/// Whether a property seems to hold a secret or payment data.
pub fn is_sensitive(name: &str, schema: &Value) -> bool {
    let bare = name.replace(['_', '-'], "").to_ascii_lowercase();
    let is_payment = ["cardnumber", "creditcard", "cvv", "cvc", "pin", "ssn"].contains(&bare.as_str());
    schema["type"] != "boolean"
        && ((is_secret_name(name) && name != "key") || is_payment || schema["format"] == "password")
}

/// Lenient, since ISO 8601 has many forms: a plausible date, then only the characters of a time.
pub fn is_iso_8601(text: &str) -> bool {
    let (date, time) = text.split_once(['T', 't', ' ']).unwrap_or((text, ""));
    let digits = date.replace(['-', 'W'], "");
    let is_plausible = match (digits.len(), digits.parse::<u32>()) {
        (8, Ok(number)) => (1..=12).contains(&(number / 100 % 100)) && (1..=31).contains(&(number % 100)),
        (4 | 6 | 7, Ok(_)) => true,
        _ => false,
    };
    let starts_with_year = date.get(..4).is_some_and(|year| year.parse::<u16>().is_ok());
    is_plausible && starts_with_year && time.chars().all(|it| it.is_ascii_digit() || ":.,+-Zz".contains(it))
}
