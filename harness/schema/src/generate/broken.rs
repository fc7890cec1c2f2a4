//! Values that break exactly one constraint.

use std::collections::{BTreeMap, HashSet};

use serde_json::{Value, json};

use super::{
    Hints,
    edit::{self, Site, Standing},
    examples::Plausible,
    form::{Array, Kind, Object, Range, Text, number},
    guess::with_length,
    model::Model,
    role::Role,
    walk,
};
use crate::{UserSchema, pointer::child_pointer, pointer_set};

const MAX_BROKEN: usize = 16;
const MAX_PER_BREAKAGE: usize = 8;
const MAX_TRIES: usize = 256;
/// A server that does not validate will act on these values, so they stay modest.
const MAX_NUMBER: f64 = 100_000.0;
const MAX_LENGTH: usize = 2049;
const MAX_ITEMS: usize = 101;
const STRANGER: &str = "unexpected";

#[derive(Clone, Debug, PartialEq)]
pub struct Broken {
    pub value: Value,
    /// As in [`UserSchema::broken_keywords`].
    pub keyword: String,
    /// The part that was changed, added or removed.
    pub pointer: String,
}

/// Most blatant first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Breakage {
    Missing,
    WrongType,
    Unlisted,
    OutOfRange,
    WrongLength,
    Mismatch,
    WrongCount,
    Nested,
    NewerKeyword,
    Fraction,
    ExtraMember,
}

struct Attempt<'a> {
    site: &'a Site<'a>,
    pointer: String,
    part: Option<Value>,
}

impl UserSchema {
    /// Values that differ from `valid` by one broken constraint, most blatant first. To break the
    /// constraints of an optional member, they add it.
    pub fn invalid_examples(&self, valid: &Value) -> Vec<Broken> {
        let Some(model) = self.model().filter(|_| self.accepts(valid)) else { return Vec::new() };
        let sites = self.all_sites(valid, &Hints::default());
        let mut attempts = Attempts { model, by_breakage: BTreeMap::new() };
        sites.iter().for_each(|site| attempts.add_all(site));

        // Each breakage gets a turn, so that a tool with many members is not sent only wrong types.
        let missing = attempts.by_breakage.remove(&Breakage::Missing).unwrap_or_default();
        let missing = missing.into_iter().take(MAX_PER_BREAKAGE).map(|each| (Breakage::Missing, each));
        let others = attempts.by_breakage.into_iter();
        let others = others.map(|(breakage, list)| list.into_iter().map(|each| (breakage, each)).collect());
        let mut seen = HashSet::new();
        let mut found: Vec<_> = (missing.chain(edit::in_turns(others)).take(MAX_TRIES))
            .filter_map(|(breakage, attempt)| Some((breakage, self.verified(attempt)?)))
            .filter(|(breakage, broken)| {
                seen.insert((broken.keyword.clone(), broken.pointer.clone(), *breakage == Breakage::Fraction))
            })
            .take(MAX_BROKEN)
            .collect();
        found.sort_by_key(|(breakage, _)| *breakage);
        found.into_iter().map(|(_, broken)| broken).collect()
    }

    fn verified(&self, Attempt { site, pointer, part }: Attempt<'_>) -> Option<Broken> {
        let mut value = Value::clone(&site.whole);
        pointer_set(&mut value, &pointer, part);
        let mut breaches = self.breaches(&value);
        // A value of the wrong type cannot help being outside the `enum` as well.
        if let Some((place, _)) = breaches.iter().find(|(_, keyword)| keyword == "type").cloned() {
            breaches.retain(|(at, keyword)| *at != place || !matches!(&**keyword, "enum" | "const"));
        }
        breaches.dedup();
        let [(_, keyword)] = <[_; 1]>::try_from(breaches).ok()?;
        Some(Broken { value, keyword, pointer })
    }
}

struct Attempts<'a> {
    model: &'a Model,
    by_breakage: BTreeMap<Breakage, Vec<Attempt<'a>>>,
}

impl<'a> Attempts<'a> {
    fn add_all(&mut self, site: &'a Site<'a>) {
        if site.depth() > 0 {
            // Lenient servers turn "1" into 1 and 1 into "1", but nothing turns these around.
            let wrong = if site.value().is_object() { json!(true) } else { json!({STRANGER: true}) };
            self.replace(Breakage::WrongType, site, wrong);
        }
        match &site.form.kind {
            Kind::Listed(values) => self.listed(site, values),
            Kind::Text(text) => self.text(site, text),
            Kind::Number(range) => self.number(site, *range),
            Kind::Array(array) => self.array(site, array),
            Kind::Object(object) => self.object(site, object),
        }
    }

    fn add(&mut self, breakage: Breakage, site: &'a Site<'a>, pointer: String, part: Option<Value>) {
        let breakage = match breakage {
            Breakage::Fraction | Breakage::ExtraMember => breakage,
            _ if site.standing == Standing::InTuple => Breakage::NewerKeyword,
            _ if pointer.matches('/').count() > 1 => breakage.max(Breakage::Nested),
            _ => breakage,
        };
        self.by_breakage.entry(breakage).or_default().push(Attempt { site, pointer, part });
    }

    fn replace(&mut self, breakage: Breakage, site: &'a Site<'a>, part: Value) {
        self.add(breakage, site, site.pointer.clone(), Some(part));
    }

    fn listed(&mut self, site: &'a Site<'a>, values: &[Value]) {
        let highest = values.iter().filter_map(Value::as_f64).reduce(f64::max);
        match (site.value(), highest) {
            (Value::String(_), _) => self.replace(Breakage::Unlisted, site, json!("unlisted.invalid")),
            (Value::Number(_), Some(highest)) if highest.abs() < MAX_NUMBER => {
                self.replace(Breakage::Unlisted, site, number(highest + 1.0));
            }
            (Value::Bool(flag), _) if values.len() == 1 => {
                self.replace(Breakage::Unlisted, site, json!(!flag));
            }
            _ => {}
        }
    }

    fn text(&mut self, site: &'a Site<'a>, text: &Text) {
        let (role, current) = (site.form.role, site.value().as_str().unwrap_or_default());
        let lengths = [text.length.min.checked_sub(1), text.length.max.checked_add(1)];
        for length in lengths.into_iter().flatten().filter(|length| *length <= MAX_LENGTH) {
            // Repeating the last character has the best chance of keeping to a pattern.
            let repeated = current.chars().chain(current.chars().last().into_iter().cycle());
            let resized = match text.patterns.is_empty() || role.is_address() {
                true => with_length(role, current, length),
                false => Some(repeated.take(length).collect()),
            };
            if let Some(resized) = resized {
                self.replace(Breakage::WrongLength, site, resized.into());
            }
        }
        if !text.patterns.is_empty() {
            let candidates = ["no match!", "%", "x", "0"].into_iter().take(if role.is_address() { 2 } else { 4 });
            let sized = candidates.filter_map(|each| with_length(Role::Free, each, text.length.nearest(each.len())));
            let mut mismatches = sized.filter(|each| each.len() <= MAX_LENGTH).map(Value::from);
            if let Some(mismatch) = mismatches.find(|each| !site.form.admits(each)) {
                self.replace(Breakage::Mismatch, site, mismatch);
            }
        }
    }

    fn number(&mut self, site: &'a Site<'a>, range: Range) {
        let current = site.value().as_f64().unwrap_or_default();
        let step = range.step.unwrap_or(1.0);
        let below = (range.low.next_down() / step).floor() * step;
        let above = (range.high.next_up() / step).ceil() * step;
        // Dividing the smallest floats by a step can round them to zero.
        let below = if below >= range.low { below - step } else { below };
        let above = if above <= range.high { above + step } else { above };
        let would_wait = matches!(site.form.role, Role::Wait { .. });
        let mut attempts = vec![(Breakage::OutOfRange, below)];
        attempts.extend((!would_wait).then_some((Breakage::OutOfRange, above)));
        if range.step.is_some() {
            let offset = if range.is_integer { 1.0 } else { step / 2.0 };
            attempts.push((Breakage::OutOfRange, current + offset));
        }
        if range.is_integer {
            let fraction = if current + 0.5 <= range.high { current + 0.5 } else { current - 0.5 };
            attempts.push((Breakage::Fraction, fraction));
        }
        for (breakage, wrong) in attempts.into_iter().filter(|(_, wrong)| wrong.abs() <= MAX_NUMBER) {
            self.replace(breakage, site, number(wrong));
        }
    }

    fn array(&mut self, site: &'a Site<'a>, array: &Array) {
        let items = site.value().as_array().map_or(&[][..], Vec::as_slice);
        let hints = Hints::default();
        if let Some(fewer) = array.length.min.checked_sub(1).and_then(|length| items.get(..length)) {
            let breakage = if array.contains.is_some() { Breakage::NewerKeyword } else { Breakage::WrongCount };
            self.replace(breakage, site, fewer.into());
        }
        let repeated = |length: usize| -> Option<Value> {
            let filler = std::iter::repeat(items.last()?);
            (length <= MAX_ITEMS).then(|| items.iter().chain(filler).take(length).cloned().collect())
        };
        if array.length.max < MAX_ITEMS {
            let length = array.length.max + 1;
            let built = walk::build_array(self.model, array, length, &mut Plausible::new(&hints));
            if let Some(more) = built.or_else(|| repeated(length)) {
                self.replace(Breakage::WrongCount, site, more);
            }
        }
        if let ([first, ..], true) = (items, array.is_unique) {
            let rest = items.iter().skip(2);
            self.replace(Breakage::WrongCount, site, [first, first].into_iter().chain(rest).cloned().collect());
        }
        let past_tuple = (!array.prefix.is_empty()).then_some(array.prefix.len() + 1);
        let past_contains = array.contains.and_then(|(_, count)| count.max.checked_add(1));
        for more in past_tuple.into_iter().chain(past_contains).filter_map(repeated) {
            self.replace(Breakage::NewerKeyword, site, more);
        }
    }

    fn object(&mut self, site: &'a Site<'a>, object: &Object) {
        let member = |name: &str| child_pointer(&site.pointer, name);
        for required in object.required() {
            self.add(Breakage::Missing, site, member(&required.name), None);
        }
        for leader in object.members.iter().filter(|leader| !leader.companions.is_empty()) {
            let mut members = site.value().clone();
            let hints = Hints::default();
            if let Some(part) = walk::build(self.model, leader.place, &mut Plausible::new(&hints)) {
                members[&leader.name] = part;
                pointer_set(&mut members, &child_pointer("", &leader.companions[0]), None);
                self.replace(Breakage::NewerKeyword, site, members);
            }
        }
        if object.size.min > 0 {
            let members = site.value().as_object().into_iter().flatten();
            let fewer = members.take(object.size.min - 1).map(|(k, v)| (k.clone(), v.clone()));
            self.replace(Breakage::WrongCount, site, fewer.collect());
        }
        self.add(Breakage::ExtraMember, site, member(STRANGER), Some(json!(true)));
    }
}
