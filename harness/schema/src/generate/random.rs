//! Random valid values, and random changes to one.

use std::sync::PoisonError;

use proptest::{
    prelude::Rng,
    test_runner::{RngAlgorithm, TestRng},
};
use serde_json::Value;

use super::{
    Hints,
    edit::{self, Site, Standing},
    form::{Form, Kind, Others, Range, Text, number},
    guess,
    model::{Model, Place, ROOT},
    odd,
    pattern::Choices,
    pools::Pools,
    role::Role,
    walk::{self, Chooser},
};
use crate::UserSchema;

const TRIES: usize = 20;
const TRIES_FOR_EXAMPLE: usize = 200;
/// A walk that gives up may have been long, so few of them end the search.
const MAX_DEAD_ENDS: usize = 8;
const MAX_REPEATS: usize = 40;
const LETTERS: &[u8] = b"aaabcdeeexyzABZ0123789 _-";

impl UserSchema {
    pub fn random_values(&self, hints: &Hints) -> Values {
        Values { schema: self.clone(), pools: Pools::new(hints.clone()), fallback: self.plainest_example(hints) }
    }

    /// `value` with one part changed, added or removed, and valid. If we find no such change, it
    /// is returned as it is.
    pub fn mutate(&self, value: &Value, rng: &mut TestRng) -> Value {
        let Some(model) = self.model() else { return value.clone() };
        let sites = edit::sites(model, value.clone());
        let mut pools = model.pools.lock().unwrap_or_else(PoisonError::into_inner);
        let mut random = Random { rng, pools: &mut pools };
        let mut mutants = (0..TRIES).filter_map(|_| {
            let site = random.one_of(&sites)?;
            Some(site.with(random.change(model, site, &sites)?))
        });
        mutants.find(|mutant| mutant != value && self.accepts(mutant)).unwrap_or_else(|| value.clone())
    }
}

/// A valid value for a schema that defeats the plausible ones. The same every time.
pub(super) fn search(schema: &UserSchema, hints: &Hints) -> Option<Value> {
    let mut rng = TestRng::deterministic_rng(RngAlgorithm::XorShift);
    let mut pools = Pools::tame(hints.clone());
    Random { rng: &mut rng, pools: &mut pools }.valid(schema, TRIES_FOR_EXAMPLE)
}

/// Random valid values of one schema.
pub struct Values {
    schema: UserSchema,
    pools: Pools,
    fallback: Option<Value>,
}

impl Values {
    /// `None` if we know of no valid value.
    pub fn draw(&mut self, rng: &mut TestRng) -> Option<Value> {
        let fallback = self.fallback.as_ref()?;
        Random { rng, pools: &mut self.pools }.valid(&self.schema, TRIES).or_else(|| Some(fallback.clone()))
    }
}

struct Random<'a> {
    rng: &'a mut TestRng,
    pools: &'a mut Pools,
}

pub(super) fn below(rng: &mut TestRng, count: usize) -> usize {
    rng.next_u32() as usize % count.max(1)
}

impl Random<'_> {
    fn below(&mut self, count: usize) -> usize {
        below(self.rng, count)
    }

    fn one_of<'v, T>(&mut self, all: &'v [T]) -> Option<&'v T> {
        all.get(self.below(all.len()))
    }

    fn valid(&mut self, schema: &UserSchema, tries: usize) -> Option<Value> {
        let model = schema.model()?;
        let mut dead_ends = 0;
        let builds = (0..tries).map(|_| walk::build(model, ROOT, self)).take_while(|built| {
            dead_ends += usize::from(built.is_none());
            dead_ends < MAX_DEAD_ENDS
        });
        builds.flatten().find(|value| schema.accepts(value))
    }

    fn pooled(&mut self, form: &Form, wants_odd: bool) -> Option<Value> {
        let pool = self.pools.of(form);
        let is_odd = wants_odd && !pool.odd.is_empty() || pool.plausible.is_empty();
        let values = if is_odd { &pool.odd } else { &pool.plausible };
        values.get(below(self.rng, values.len())).cloned()
    }

    fn text(&mut self, form: &Form, text: &Text) -> Option<Value> {
        if let Role::Moment(usual, _) = form.role
            && !self.pools.is_tame
            && (text.has_format || self.below(4) > 0)
        {
            return Some(self.moment(usual).into()).filter(|value| form.admits(value));
        }
        if text.has_format && form.role != Role::Free || odd::is_pinned(form.role) {
            return None;
        }
        if let Some(pattern) = text.patterns.first() {
            return guess::harmless(form, &pattern.sample(self)?.into());
        }
        let length = match self.below(if self.pools.is_tame { 1 } else { 8 }) {
            1 => (8 << self.below(7)) + self.below(3) - 1,
            2 => self.below(130),
            _ => self.extra_repeats() * 3 + self.below(3),
        };
        let length = text.length.nearest(length.max(1)).min(guess::MAX_TEXT_CHARS);
        let mut letters: String = (0..length).map(|_| LETTERS[self.below(LETTERS.len())] as char).collect();
        match self.below(if self.pools.is_tame { 1 } else { 12 }) {
            1 | 2 => letters.insert_str(self.below(length + 1), self.one_of(odd::TEXTS)?),
            3 => letters.push_str(self.one_of(odd::TEXTS)?),
            4 => letters.insert_str(0, self.one_of(odd::TEXTS)?),
            5 => letters = self.one_of(odd::TEXTS)?.repeat(length.min(MAX_REPEATS)),
            6 => letters = self.one_of(&odd::UNITS)?.repeat(length.div_ceil(2)),
            _ => {}
        }
        Some(odd::embedded(form.role, &letters)?.into()).filter(|value| form.admits(value))
    }

    /// `usual` on another day, often at an end of its month, or at another hour.
    fn moment(&mut self, usual: &str) -> String {
        let Some(("2024-01-15", clock)) = usual.split_at_checked(10) else {
            return format!("{:02}{}", self.below(24), &usual[2..]);
        };
        let year = if self.below(4) == 0 { 1890 + self.below(220) } else { 2023 + self.below(3) };
        let is_leap = year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400));
        let month = self.below(12);
        let days = [31, 28 + usize::from(is_leap), 31, 30, 31, 30, 31, 31, 30, 31, 30, 31][month];
        let day = [1, days, 1 + self.below(days), 1 + self.below(days)][self.below(4)];
        let clock = clock.replacen("12", &format!("{:02}", self.below(24)), 1);
        format!("{year}-{:02}-{day:02}{clock}", month + 1)
    }

    fn number(&mut self, form: &Form, range: Range) -> Option<Value> {
        if odd::is_pinned(form.role) {
            return None;
        }
        // Small numbers are the ones that meet a length, a total or each other.
        if !self.pools.is_tame && self.below(3) == 0 {
            let most = [4, 12, 32, 128][self.below(4)];
            return range.nearest(range.nearest(0.0)?.round() + self.below(most + 1) as f64).map(number);
        }
        let fraction = f64::from(self.rng.next_u32()) / f64::from(u32::MAX);
        let wanted = if range.high - range.low < 1e6 {
            range.low + (range.high - range.low) * fraction
        } else {
            let scale = 10_f64.powi(1 + self.below(if self.pools.is_tame { 2 } else { 6 }) as i32);
            range.nearest(0.0)? + (fraction - 0.2) * scale
        };
        range.nearest(if self.below(2) == 0 { wanted.round() } else { wanted }).map(number)
    }

    /// What to put at `site`; `Some(None)` removes it.
    fn change(&mut self, model: &Model, site: &Site<'_>, all: &[Site<'_>]) -> Option<Option<Value>> {
        let mut part = site.value().clone();
        let is_free = !odd::is_pinned(site.form.role) && !site.form.role.is_address();
        match (self.below(6), &site.form.kind, &mut part) {
            (0, ..) if site.standing == Standing::Optional => return Some(None),
            (1, Kind::Text(_) | Kind::Number(_), _) if is_free => {
                let donor = self.one_of(all).filter(|donor| donor.form.role == site.form.role)?;
                part = guess::fitted(site.form, donor.value())?;
            }
            (2 | 3, Kind::Text(text), Value::String(string)) if is_free && !text.has_format => {
                let at = string.floor_char_boundary(self.below(string.len() + 1));
                match self.below(3) {
                    0 => string.truncate(at),
                    1 if string.len() < guess::MAX_TEXT_CHARS => *string = string.repeat(2),
                    _ => string.insert_str(at, self.one_of(odd::TEXTS)?),
                }
                part = guess::harmless(site.form, &part)?;
            }
            (2 | 3, Kind::Number(range), _) if is_free => {
                let old = site.value().as_f64()?;
                let nearby = [old + 1.0, old - 1.0, -old, old * 2.0, old / 2.0, old * 10.0];
                part = number(range.nearest(*self.one_of(&nearby)?)?);
            }
            (_, Kind::Array(array), Value::Array(items)) => {
                let at = self.below(items.len());
                match self.below(4) {
                    0 if !items.is_empty() => drop(items.remove(at)),
                    1 if !items.is_empty() => items.push(items[at].clone()),
                    2 if items.len() > 1 => items.swap(0, at),
                    _ => items.push(walk::build(model, array.place_at(items.len()), self)?),
                }
            }
            (0..5, Kind::Object(object), _) if !object.members.is_empty() => {
                let member = self.one_of(&object.members)?;
                part[&member.name] = walk::build(model, member.place, self)?;
            }
            _ => part = walk::build(model, site.place, self)?,
        }
        Some(Some(part))
    }
}

impl Chooser for Random<'_> {
    fn form(&mut self, place: &Place) -> usize {
        self.below(place.forms.len())
    }

    fn includes(&mut self, _: &Place) -> bool {
        self.below(2) == 0
    }

    fn length(&mut self) -> usize {
        if !self.pools.is_tame && self.below(40) == 0 { self.below(70) } else { self.extra_repeats() }
    }

    fn size(&mut self, _: &Others) -> usize {
        self.extra_repeats()
    }

    fn value(&mut self, form: &Form, _: usize) -> Option<Value> {
        let source = self.below(3);
        let fresh = match &form.kind {
            Kind::Listed(values) => return self.one_of(values).cloned(),
            Kind::Array(_) | Kind::Object(_) => return None,
            Kind::Text(text) if source == 0 => self.text(form, text),
            Kind::Number(range) if source == 0 => self.number(form, *range),
            _ => None,
        };
        fresh.or_else(|| self.pooled(form, source == 1))
    }
}

impl Choices for Random<'_> {
    fn pick(&mut self, count: usize) -> usize {
        self.below(count)
    }

    fn extra_repeats(&mut self) -> usize {
        let most = if self.below(10) == 0 { 12 } else { 4 };
        self.below(most)
    }
}
