//! Finds the parts of a valid value that can be edited, and edits them.

use std::{collections::HashSet, rc::Rc};

use serde_json::Value;

use super::{
    Hints,
    examples::Plausible,
    form::{Form, Kind},
    model::{Model, PlaceId, ROOT},
    walk,
};
use crate::{
    UserSchema,
    pointer::{child_pointer, pointer_set},
};

const MAX_SITES: usize = 200;
const MAX_ITEMS_VISITED: usize = 4;

/// One part of a valid value.
pub(super) struct Site<'a> {
    /// The whole value.
    pub whole: Rc<Value>,
    pub pointer: String,
    pub place: PlaceId,
    pub form: &'a Form,
    pub standing: Standing,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Standing {
    Needed,
    Optional,
    InTuple,
}

impl Site<'_> {
    pub fn value(&self) -> &Value {
        self.whole.pointer(&self.pointer).expect("a site is a part of its whole")
    }

    pub fn depth(&self) -> usize {
        self.pointer.matches('/').count()
    }

    pub fn parent(&self) -> Option<&str> {
        Some(self.pointer.rsplit_once('/')?.0)
    }

    /// The whole value with this part replaced, or removed.
    pub fn with(&self, part: Option<Value>) -> Value {
        let mut whole = Value::clone(&self.whole);
        pointer_set(&mut whole, &self.pointer, part);
        whole
    }

    /// Sets this part in another value, first copying over any parents that it lacks.
    pub fn set_in(&self, other: &mut Value, part: Option<Value>) {
        let ends = self.pointer.match_indices('/').skip(1).map(|(end, _)| end);
        for parent in ends.map(|end| &self.pointer[..end]) {
            if part.is_some() && other.pointer(parent).is_none() {
                pointer_set(other, parent, self.whole.pointer(parent).cloned());
            }
        }
        pointer_set(other, &self.pointer, part);
    }
}

/// The parts of `value`, outermost first.
pub(super) fn sites(model: &Model, value: Value) -> Vec<Site<'_>> {
    let whole = Rc::new(value);
    let mut sites = Vec::new();
    let mut found = vec![(String::new(), ROOT, &*whole, Standing::Needed)];
    for next in 0..MAX_SITES {
        let Some((pointer, place, value, standing)) = found.get(next).cloned() else { break };
        let Some(form) = model.form_of(place, value) else { continue };
        match (&form.kind, value) {
            (Kind::Array(array), Value::Array(items)) => {
                let visited = items.iter().take(MAX_ITEMS_VISITED.max(array.prefix.len()));
                found.extend(visited.enumerate().map(|(index, item)| {
                    let is_fixed = index < array.prefix.len();
                    let standing = if is_fixed { Standing::InTuple } else { Standing::Needed };
                    (format!("{pointer}/{index}"), array.place_at(index), item, standing)
                }));
            }
            (Kind::Object(object), Value::Object(members)) => {
                found.extend(members.iter().take(MAX_SITES).filter_map(|(name, inner)| {
                    let (place, standing) = match object.member(name) {
                        Some(member) if member.is_required || model.place(member.place).has_risky_default => {
                            (member.place, Standing::Needed)
                        }
                        Some(member) => (member.place, Standing::Optional),
                        None => (object.others.as_ref()?.values, Standing::Optional),
                    };
                    Some((child_pointer(&pointer, name), place, inner, standing))
                }));
            }
            _ => {}
        }
        sites.push(Site { whole: whole.clone(), pointer, place, form, standing });
    }
    sites
}

impl UserSchema {
    /// The parts of `valid`, then the optional parts that it lacks, each in a value that has it.
    pub(super) fn all_sites(&self, valid: &Value, hints: &Hints) -> Vec<Site<'_>> {
        let Some(model) = self.model() else { return Vec::new() };
        let mut all = sites(model, valid.clone());
        let Some(Kind::Object(root)) = all.first().map(|site| &site.form.kind) else { return all };
        let mut seen: HashSet<_> = all.iter().map(|site| site.pointer.clone()).collect();
        for member in root.members.iter().take(MAX_SITES) {
            let with_member = |mut chooser: Plausible<'_>| {
                let mut fuller = valid.clone();
                let companions = member.companions.iter().filter_map(|name| root.member(name));
                for added in companions.filter(|other| valid.get(&other.name).is_none()).chain([member]) {
                    fuller[&added.name] = walk::build(model, added.place, &mut chooser)?;
                }
                Some(fuller).filter(|fuller| self.accepts(fuller))
            };
            let is_complete = valid.get(&member.name).is_some_and(|v| v.is_string() || v.is_number());
            if is_complete || all.len() >= MAX_SITES {
                continue;
            }
            let fuller = with_member(Plausible::full(hints)).or_else(|| with_member(Plausible::new(hints)));
            let found = fuller.map(|fuller| sites(model, fuller)).unwrap_or_default();
            all.extend(found.into_iter().filter(|site| seen.insert(site.pointer.clone())));
        }
        all
    }
}

/// The first of each list, then the second of each, and so on: a fair order to cut short.
pub(super) fn in_turns<T>(lists: impl IntoIterator<Item = Vec<T>>) -> impl Iterator<Item = T> {
    let mut all: Vec<_> = lists.into_iter().flat_map(|list| list.into_iter().enumerate()).collect();
    all.sort_by_key(|(turn, _)| *turn);
    all.into_iter().map(|(_, item)| item)
}
