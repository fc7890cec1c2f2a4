//! A schema flattened for generating: each place in a value lists the forms that it may take.

mod flatten;
mod merge;

use std::sync::Mutex;

use serde_json::Value;

use super::{
    form::{Form, Kind},
    guess,
    pools::Pools,
};
use crate::user::graph::Graph;

pub(super) type PlaceId = usize;

pub(super) const ROOT: PlaceId = 0;
/// A form that needs more nesting than this counts as impossible.
const MAX_HEIGHT: usize = 32;

pub(crate) struct Model {
    places: Vec<Place>,
    /// The values that mutations draw on.
    pub(super) pools: Mutex<Pools>,
}

#[derive(Default)]
pub(super) struct Place {
    /// Most ordinary first. Empty when we know of no valid value.
    pub forms: Vec<Form>,
    /// The form that needs the least nesting: choosing it ends any recursion.
    pub shallowest: usize,
    /// Whether leaving the value out would make the server wait long, or reach a real host.
    pub has_risky_default: bool,
}

impl Model {
    pub(crate) fn of(graph: &Graph) -> Self {
        let mut places = flatten::places(graph);
        let mut heights = vec![None; places.len()];
        for _ in 0..MAX_HEIGHT {
            let least = |place: &Place| place.forms.iter().filter_map(|f| height(f, &heights)).min();
            let next: Vec<_> = places.iter().map(least).collect();
            if next == heights {
                break;
            }
            heights = next;
        }
        for place in &mut places {
            place.forms.retain(|form| height(form, &heights).is_some());
            place.has_risky_default = place.forms.iter().any(|form| {
                let is_free = !matches!(form.kind, Kind::Listed(_));
                is_free && form.samples.last().is_some_and(|default| guess::is_risky(form, default))
            });
            let indexes = 0..place.forms.len();
            place.shallowest = indexes.min_by_key(|&i| height(&place.forms[i], &heights)).unwrap_or(0);
        }
        Self { places, pools: Mutex::default() }
    }

    pub(super) fn place(&self, id: PlaceId) -> &Place {
        &self.places[id]
    }

    /// Whether any part of `value`, or any default that it leaves in force, is a long wait or a
    /// real host.
    pub(super) fn is_risky(&self, form: &Form, value: &Value) -> bool {
        let is_risky_at = |place, part| self.form_of(place, part).is_some_and(|form| self.is_risky(form, part));
        match (&form.kind, value) {
            (Kind::Listed(_), _) => false,
            (Kind::Array(array), Value::Array(items)) => {
                items.iter().enumerate().any(|(index, item)| is_risky_at(array.place_at(index), item))
            }
            (Kind::Object(object), _) => object.members.iter().any(|member| {
                let part = value.get(&member.name);
                part.map_or(self.place(member.place).has_risky_default, |part| is_risky_at(member.place, part))
            }),
            _ => guess::is_risky(form, value),
        }
    }

    /// The form that `value` takes, telling objects apart by their listed members.
    pub(super) fn form_of(&self, id: PlaceId, value: &Value) -> Option<&Form> {
        let tags_agree = |form: &&Form| {
            let Kind::Object(object) = &form.kind else { return true };
            object.members.iter().all(|member| {
                match (value.get(&member.name), self.place(member.place).forms.as_slice()) {
                    (Some(tag), [Form { kind: Kind::Listed(tags), .. }]) => tags.contains(tag),
                    _ => true,
                }
            })
        };
        self.place(id).forms.iter().filter(|form| form.admits(value)).find(tags_agree)
    }
}

/// The nesting of a form's smallest value, given that of each place; `None` if it has no value.
fn height(form: &Form, heights: &[Option<usize>]) -> Option<usize> {
    let above = |tallest: usize, place: PlaceId| Some(tallest.max(heights[place]? + 1));
    match &form.kind {
        Kind::Array(array) => {
            let distinct = array.length.min.min(array.prefix.len() + 1);
            (0..distinct).map(|index| array.place_at(index)).try_fold(0, above)
        }
        Kind::Object(object) => object.required().map(|member| member.place).try_fold(0, above),
        _ => Some(0),
    }
}
