//! The one walk that builds a value from the model.

use serde_json::{Map, Value};

use super::{
    form::{Array, Form, Kind, Member, Object, Others},
    model::{Model, Place, PlaceId},
    pattern::Fixed,
};

/// Beyond this depth or this many values, the walk adds only what the schema demands.
const FREE_DEPTH: usize = 6;
const FREE_SIZE: usize = 300;
/// Beyond this depth or this many values, it gives up.
const MAX_DEPTH: usize = 48;
const MAX_SIZE: usize = 5000;
const TRIES_FOR_DISTINCT: usize = 8;

/// The decisions in building a value.
pub(super) trait Chooser {
    /// The index of the form to take.
    fn form(&mut self, place: &Place) -> usize;
    /// Whether to add an optional member.
    fn includes(&mut self, place: &Place) -> bool;
    /// How many items to aim for.
    fn length(&mut self) -> usize;
    /// How many members to aim for in an object that names none.
    fn size(&mut self, others: &Others) -> usize;
    /// A whole value. For an array or object, `None` leaves it to the walk.
    /// `variant` counts the values that were wanted to differ from this one.
    fn value(&mut self, form: &Form, variant: usize) -> Option<Value>;
}

pub(super) fn build(model: &Model, place: PlaceId, chooser: &mut impl Chooser) -> Option<Value> {
    Walk { model, chooser, size: 0, depth: 0 }.place(place, 0)
}

/// An array of exactly `length` items.
pub(super) fn build_array(model: &Model, array: &Array, length: usize, chooser: &mut impl Chooser) -> Option<Value> {
    let items = Walk { model, chooser, size: 0, depth: 1 }.items(array, length);
    (items.len() == length).then_some(items.into())
}

pub(super) fn build_form(model: &Model, form: &Form, chooser: &mut impl Chooser) -> Option<Value> {
    Walk { model, chooser, size: 0, depth: 0 }.form(form, 0)
}

struct Walk<'a, C> {
    model: &'a Model,
    chooser: &'a mut C,
    size: usize,
    depth: usize,
}

impl<C: Chooser> Walk<'_, C> {
    fn is_free(&self) -> bool {
        self.depth <= FREE_DEPTH && self.size <= FREE_SIZE
    }

    fn includes(&mut self, optional: &Place) -> bool {
        optional.has_risky_default || self.is_free() && self.chooser.includes(optional)
    }

    fn place(&mut self, id: PlaceId, variant: usize) -> Option<Value> {
        let place = self.model.place(id);
        let first = match place.forms.len() {
            0 => return None,
            1 => 0,
            _ if self.is_free() => self.chooser.form(place),
            _ => place.shallowest,
        };
        let mut forms = place.forms.iter().cycle().skip(first).take(place.forms.len());
        forms.find_map(|form| self.form(form, variant))
    }

    fn form(&mut self, form: &Form, variant: usize) -> Option<Value> {
        self.size += 1;
        if self.size > MAX_SIZE || self.depth > MAX_DEPTH {
            return None;
        }
        let is_composite = matches!(form.kind, Kind::Array(_) | Kind::Object(_));
        let chosen = self.chooser.value(form, variant);
        if chosen.as_ref().is_some_and(|value| !is_composite || !self.model.is_risky(form, value)) {
            return chosen;
        }
        self.depth += 1;
        let value = match &form.kind {
            Kind::Array(array) => self.array(array),
            Kind::Object(object) => self.object(object, variant),
            _ => None,
        };
        self.depth -= 1;
        value
    }

    fn array(&mut self, array: &Array) -> Option<Value> {
        let wanted = if self.is_free() { self.chooser.length().max(array.prefix.len()) } else { 0 };
        let items = self.items(array, array.length.nearest(wanted));
        (items.len() >= array.length.min).then_some(items.into())
    }

    /// Up to `length` items.
    fn items(&mut self, array: &Array, length: usize) -> Vec<Value> {
        let mut items = Vec::new();
        while items.len() < length {
            let place = array.place_at(items.len());
            let first = items.len().saturating_sub(array.prefix.len());
            let variants = first..first + TRIES_FOR_DISTINCT;
            let mut candidates = variants.map_while(|variant| self.place(place, variant));
            let Some(item) = candidates.find(|item| !array.is_unique || !items.contains(item)) else {
                break;
            };
            items.push(item);
        }
        items
    }

    fn object(&mut self, object: &Object, variant: usize) -> Option<Value> {
        let mut members = Map::new();
        let mut room = object.size.max.saturating_sub(object.required().count());
        for member in &object.members {
            if member.is_required {
                self.add(&mut members, object, member, variant)?;
            } else if room > 0 && self.includes(self.model.place(member.place)) {
                room -= usize::from(self.add(&mut members, object, member, variant).is_some());
            }
        }
        for member in &object.members {
            if members.len() < object.size.min {
                self.add(&mut members, object, member, variant);
            }
        }
        if let Some(others) = &object.others {
            let is_map = object.members.is_empty() && self.is_free();
            let size = object.size.nearest(if is_map { self.chooser.size(others) } else { 0 });
            for variant in 0..size.min(MAX_SIZE) + TRIES_FOR_DISTINCT {
                if members.len() >= size {
                    break;
                }
                let Some((name, value)) = self.other(others, variant) else { break };
                members.entry(name).or_insert(value);
            }
        }
        Some(members.into())
    }

    fn add(
        &mut self,
        members: &mut Map<String, Value>,
        object: &Object,
        member: &Member,
        variant: usize,
    ) -> Option<()> {
        let mut pending = vec![member];
        while let Some(member) = pending.pop() {
            if !members.contains_key(&member.name) {
                members.insert(member.name.clone(), self.place(member.place, variant)?);
                pending.extend(member.companions.iter().filter_map(|name| object.member(name)));
            }
        }
        Some(())
    }

    fn other(&mut self, others: &Others, variant: usize) -> Option<(String, Value)> {
        let name = match &others.pattern {
            Some(pattern) => pattern.sample(&mut Fixed { pick: variant, extra_repeats: 1 })?,
            None => match self.form(self.model.place(others.names).forms.first()?, variant)? {
                Value::String(name) => name,
                _ => return None,
            },
        };
        Some((name, self.place(others.values, variant)?))
    }
}
