//! Smaller versions of a value.

use serde_json::Value;

use super::{
    edit,
    form::{Kind, number},
    model::ROOT,
    reserved,
};
use crate::UserSchema;

const MAX_CANDIDATES: usize = 256;
/// In longer strings and arrays, removing single elements would crowd out everything else.
const MAX_LENGTH_TO_PICK_AT: usize = 16;

/// Values one step simpler than `value`, the boldest step first. Each is strictly simpler, so
/// shrinking ends. They keep the JSON type of `value`, but need not be valid for any schema.
pub fn simpler(value: &Value) -> Vec<Value> {
    let mut distinct = Vec::new();
    for candidate in candidates(value) {
        if candidate != *value && !distinct.contains(&candidate) {
            distinct.push(candidate);
        }
        if distinct.len() == MAX_CANDIDATES {
            break;
        }
    }
    distinct
}

impl UserSchema {
    /// Those of [`simpler`] that bring back no long wait or real host by default, and are valid if
    /// `value` is. Text that has a `format` stays as it is.
    pub fn simpler(&self, value: &Value) -> Vec<Value> {
        let Some(model) = self.model() else { return Vec::new() };
        let is_risky = |value: &Value| model.form_of(ROOT, value).is_some_and(|form| model.is_risky(form, value));
        let (was_risky, was_valid) = (is_risky(value), self.accepts(value));
        let formatted = |value: &Value| {
            let sites = edit::sites(model, value.clone());
            let own = sites.iter().filter(|site| matches!(&site.form.kind, Kind::Text(text) if text.has_format));
            Vec::from_iter(own.map(|site| site.value().clone()))
        };
        let (known, mut candidates) = (formatted(value), simpler(value));
        let keeps_formats = |each: &Value| known.is_empty() || formatted(each).iter().all(|it| known.contains(it));
        candidates
            .retain(|each| (!was_valid || self.accepts(each)) && (was_risky || !is_risky(each)) && keeps_formats(each));
        candidates
    }
}

fn candidates(value: &Value) -> Box<dyn Iterator<Item = Value> + '_> {
    match value {
        Value::Null => Box::new(std::iter::empty()),
        Value::Bool(_) => Box::new(std::iter::once(false.into())),
        Value::Number(old) => Box::new(numbers(old.as_f64().unwrap_or_default()).map(number)),
        Value::String(text) => Box::new(texts(text).into_iter().map(Value::from)),
        Value::Array(items) => {
            let inner = items.iter().filter(|item| item.is_array()).cloned();
            let edited = items.iter().enumerate().flat_map(move |(index, item)| {
                candidates(item).map(move |item| {
                    let mut value = value.clone();
                    value[index] = item;
                    value
                })
            });
            Box::new(shorter(items).into_iter().map(Value::from).chain(inner).chain(edited))
        }
        Value::Object(members) => {
            let entries: Vec<_> = members.clone().into_iter().collect();
            let fewer = shorter(&entries).into_iter().map(Value::from_iter);
            let edited = members.iter().flat_map(move |(name, member)| {
                let hoisted = member.get(name).cloned();
                hoisted.into_iter().chain(candidates(member)).map(move |member| {
                    let mut value = value.clone();
                    value[name] = member;
                    value
                })
            });
            Box::new(fewer.chain(edited))
        }
    }
}

/// Nothing, each half, and then all but ever smaller pieces.
fn shorter<T: Clone>(all: &[T]) -> Vec<Vec<T>> {
    let without = |start: usize, length: usize| [&all[..start], &all[start + length..]].concat();
    let mut lists = Vec::new();
    let mut length = all.len();
    while length > 0 {
        lists.extend([without(all.len() - length, length), without(0, length)]);
        length /= 2;
    }
    if all.len() <= MAX_LENGTH_TO_PICK_AT {
        lists.extend((0..all.len()).map(|index| without(index, 1)));
    }
    lists
}

fn texts(text: &str) -> Vec<String> {
    // Cutting into a reserved host could leave a real one, so only what follows it shrinks.
    let (kept, rest) = text.split_at(reserved::end_of_host(text).unwrap_or(0));
    let chars: Vec<_> = rest.chars().collect();
    let plain = vec!['a'; chars.len()];
    let rests = shorter(&chars).into_iter().chain(kept.is_empty().then_some(plain));
    let is_apart = |rest: &Vec<char>| kept.is_empty() || rest.first().is_none_or(|c| Some(c) == chars.first());
    rests.filter(is_apart).map(|rest| kept.chars().chain(rest).collect()).collect()
}

fn numbers(old: f64) -> impl Iterator<Item = f64> {
    let whole = old.trunc();
    let nearer = (1..=8).map(move |halvings| whole - (whole / f64::from(1 << halvings)).trunc());
    let magnitude = whole.abs().sqrt().trunc().copysign(old);
    let rank = |number: f64| (number.fract() != 0.0, number.abs(), number < 0.0);
    ([0.0, 1.0, -old, whole, 0.5, magnitude].into_iter().chain(nearer))
        .chain([whole - old.signum()])
        .filter(move |new| rank(*new) < rank(old))
}
