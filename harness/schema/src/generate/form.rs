//! One way to satisfy a schema: a single JSON type and its constraints.

use std::sync::Arc;

use serde_json::Value;

use super::{model::PlaceId, pattern::Pattern, role::Role};

/// Up to here an `f64` holds every integer.
pub(super) const MAX_SAFE_INTEGER: f64 = 9_007_199_254_740_991.0;

pub(super) struct Form {
    pub kind: Kind,
    /// The name of the member that holds the value, or holds the array that it is in.
    pub name: String,
    pub description: Arc<str>,
    pub role: Role,
    /// The schema's `examples`, then its `default`.
    pub samples: Vec<Value>,
}

pub(super) enum Kind {
    /// `enum`, `const`, the booleans or null.
    Listed(Vec<Value>),
    Text(Text),
    Number(Range),
    Array(Array),
    Object(Object),
}

pub(super) struct Text {
    pub length: Count,
    pub patterns: Vec<Arc<Pattern>>,
    /// We assert no `format`, but servers do, so values keep to it.
    pub has_format: bool,
}

/// Both ends are included.
#[derive(Clone, Copy)]
pub(super) struct Range {
    pub low: f64,
    pub high: f64,
    pub step: Option<f64>,
    pub is_integer: bool,
}

pub(super) struct Array {
    pub length: Count,
    pub prefix: Vec<PlaceId>,
    pub items: PlaceId,
    /// Items that also satisfy `contains`, and how many there may be.
    pub contains: Option<(PlaceId, Count)>,
    pub is_unique: bool,
}

pub(super) struct Object {
    pub size: Count,
    pub members: Vec<Member>,
    pub others: Option<Others>,
}

/// The members that a schema allows without naming them.
pub(super) struct Others {
    pub names: PlaceId,
    /// From `patternProperties`.
    pub pattern: Option<Arc<Pattern>>,
    pub values: PlaceId,
    /// Whether the schema says what they hold, and does not merely tolerate them.
    pub are_described: bool,
}

pub(super) struct Member {
    pub name: String,
    pub place: PlaceId,
    pub is_required: bool,
    /// The members that must come with this one.
    pub companions: Vec<String>,
}

/// Both ends are included.
#[derive(Clone, Copy)]
pub(super) struct Count {
    pub min: usize,
    pub max: usize,
}

impl Default for Count {
    fn default() -> Self {
        Self { min: 0, max: usize::MAX }
    }
}

impl Count {
    pub fn contains(self, count: usize) -> bool {
        (self.min..=self.max).contains(&count)
    }

    pub fn nearest(self, count: usize) -> usize {
        count.min(self.max).max(self.min)
    }
}

impl Form {
    /// Whether `value` fits, without looking inside arrays and objects.
    pub fn admits(&self, value: &Value) -> bool {
        match (&self.kind, value) {
            (Kind::Listed(values), _) => values.contains(value),
            (Kind::Text(text), Value::String(string)) => {
                text.length.contains(string.chars().count())
                    && text.patterns.iter().all(|pattern| pattern.matches(value))
            }
            (Kind::Number(range), _) => value.as_f64().is_some_and(|number| range.contains(number)),
            (Kind::Array(array), Value::Array(items)) => array.length.contains(items.len()),
            (Kind::Object(object), Value::Object(members)) => {
                object.required().all(|member| members.contains_key(&member.name))
            }
            _ => false,
        }
    }

    /// Lower for the forms that say more about what the tool wants.
    pub fn rank(&self) -> u8 {
        match &self.kind {
            Kind::Object(object) if !object.members.is_empty() => 0,
            _ if self.is_null() => 2,
            _ => 1,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(&self.kind, Kind::Listed(values) if values.iter().all(Value::is_null))
    }
}

impl Range {
    pub fn contains(self, number: f64) -> bool {
        let is_multiple = |step: f64| (number / step - (number / step).round()).abs() < 1e-9;
        (self.low..=self.high).contains(&number)
            && (!self.is_integer || number.fract() == 0.0)
            && self.step.is_none_or(is_multiple)
    }

    /// The allowed number nearest to `wanted`.
    pub fn nearest(self, wanted: f64) -> Option<f64> {
        let clamped = wanted.min(self.high).max(self.low);
        let Some(step) = self.step.or(self.is_integer.then_some(1.0)) else {
            return Some(clamped).filter(|number| self.contains(*number));
        };
        let steps = (clamped / step).round();
        let nearby = [0.0, 1.0, -1.0, 2.0, -2.0].map(|offset| (steps + offset) * step);
        nearby.into_iter().map(tidy).find(|number| self.contains(*number))
    }

    /// An allowed number near `wanted` that keeps clear of an exclusive bound.
    pub fn ordinary(self, wanted: f64) -> Option<f64> {
        let whole = Self { is_integer: true, ..self };
        (Some(wanted).filter(|number| self.contains(*number)))
            .or_else(|| whole.nearest(wanted))
            .or_else(|| self.nearest(tidy(self.low.midpoint(self.high))))
    }
}

impl Array {
    pub fn place_at(&self, index: usize) -> PlaceId {
        match (self.prefix.get(index), self.contains) {
            (Some(&place), _) => place,
            (None, Some((place, count))) if index - self.prefix.len() < count.min => place,
            (None, _) => self.items,
        }
    }
}

impl Object {
    pub fn required(&self) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(|member| member.is_required)
    }

    pub fn member(&self, name: &str) -> Option<&Member> {
        self.members.iter().find(|member| member.name == name)
    }
}

/// Three steps of 0.1 should give 0.3, not 0.30000000000000004.
fn tidy(number: f64) -> f64 {
    if number.fract() == 0.0 { number } else { format!("{number:.12e}").parse().unwrap_or(number) }
}

/// A JSON number, written without a fraction where it has none.
pub(super) fn number(value: f64) -> Value {
    if value.fract() == 0.0 && value.abs() <= i64::MAX as f64 { Value::from(value as i64) } else { Value::from(value) }
}
