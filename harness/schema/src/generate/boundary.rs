//! Valid values at the edges of a schema, in a fixed order.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::{
    Hints,
    edit::{self, Site, Standing},
    examples::Plausible,
    form::{Array, Kind, Object},
    model::Model,
    odd, pairs, walk,
};
use crate::{UserSchema, extent::Extent};

const MAX_EDITS: usize = 1500;
const MAX_COMBINATIONS: usize = 500;
const ARRAY_LENGTHS: [usize; 6] = [0, 1, 2, 3, 101, 1001];
/// Deep, yet within the 128 levels that many parsers allow once it is inside a message.
const DEEP: usize = 96;
const MAX_DEEP_SIZE: usize = 5000;

impl UserSchema {
    /// Distinct valid values that cover, for each part, its limits, odd texts and numbers, its
    /// absence, duplicates and deep nesting; and pairs of choices and of related values.
    /// The most telling come first, with the parts taking turns.
    pub fn boundary_examples(&self, hints: &Hints) -> Vec<Value> {
        let examples = self.valid_examples(hints);
        let (Some(model), Some(plainest)) = (self.model(), examples.first()) else {
            return Vec::new();
        };
        let mut sites = self.all_sites(plainest, hints);
        // Other branches of a union have parts of their own.
        let mut known: HashSet<_> = sites.iter().map(|site| std::ptr::from_ref(site.form)).collect();
        let same_branch = sites.len();
        for example in &examples[1..] {
            let found = edit::sites(model, example.clone()).into_iter();
            sites.extend(found.filter(|site| known.insert(std::ptr::from_ref(site.form))));
        }

        let parts = sites.iter().map(|site| {
            let mut parts: Vec<_> = edges(model, site, hints).into_iter().map(Some).collect();
            parts.extend(grafted(site, &sites).map(Some));
            parts.extend((site.standing == Standing::Optional).then_some(None));
            parts.into_iter().map(|part| (site, part)).collect()
        });
        let edits = edit::in_turns(parts).take(MAX_EDITS).map(|(site, part)| site.with(part));
        let mut choices = pairs::of_choices(model, &sites[..same_branch], plainest);
        choices.truncate(MAX_COMBINATIONS);
        let lists = [edits.collect(), pairs::of_related(&sites[..same_branch]), choices];

        let mut seen = HashSet::new();
        let all = examples.iter().cloned().chain(edit::in_turns(lists));
        all.filter(|value| self.accepts(value) && seen.insert(value.to_string())).collect()
    }
}

/// What to put in place of one part.
fn edges(model: &Model, site: &Site<'_>, hints: &Hints) -> Vec<Value> {
    let forms = model.place(site.place).forms.iter();
    let by_form = forms.map(|form| {
        let plain = walk::build_form(model, form, &mut Plausible::new(hints));
        let mut values = match (&form.kind, &plain) {
            (Kind::Array(array), _) => arrays(model, array, hints),
            (Kind::Object(object), Some(plain)) => objects(model, object, plain, hints),
            _ => odd::values(form),
        };
        values.extend(plain);
        values
    });
    edit::in_turns(by_form).collect()
}

fn arrays(model: &Model, array: &Array, hints: &Hints) -> Vec<Value> {
    let of_length = |length| walk::build_array(model, array, length, &mut Plausible::new(hints));
    let lengths = [array.length.min, array.length.max].into_iter().chain(ARRAY_LENGTHS);
    let lengths = lengths.filter(|&length| array.length.contains(length) && length <= 1001);
    let mut all: Vec<_> = lengths.filter_map(of_length).collect();
    if let Some(Value::Array(mut items)) = of_length(array.length.nearest(3)) {
        let repeated = items.first().map(|first| vec![first.clone(); items.len()].into());
        items.reverse();
        all.splice(all.len().min(1)..all.len().min(1), repeated.into_iter().chain([items.into()]));
    }
    all.push((1..DEEP).fold(json!([]), |inner, _| json!([inner])));
    all
}

fn objects(model: &Model, object: &Object, plain: &Value, hints: &Hints) -> Vec<Value> {
    let mut all = Vec::new();
    let values = object.others.as_ref().map(|others| others.values);
    let other = values.and_then(|place| walk::build(model, place, &mut Plausible::new(hints)));
    if let (Some(other), true) = (other, plain.is_object()) {
        let with = |name: &str, member: Value| {
            let mut value = plain.clone();
            value[name] = member;
            value
        };
        all.push(with("a", (1..DEEP).fold(json!({}), |inner, _| json!({"a": inner}))));
        all.extend(odd::TEXTS.iter().map(|name| with(name, other.clone())));
    }
    all
}

/// Deep nesting for a recursive schema: an enclosing part of the same form, put inside itself.
fn grafted(site: &Site<'_>, sites: &[Site<'_>]) -> Option<Value> {
    let (outer, path) = sites.iter().find_map(|outer| {
        let path = site.pointer.strip_prefix(&outer.pointer).filter(|path| path.starts_with('/'))?;
        let outer = site.whole.pointer(&outer.pointer).filter(|_| outer.place == site.place)?;
        Some((outer, path))
    })?;
    let extent = Extent::of(outer);
    let room = DEEP.saturating_sub(site.depth() + extent.depth) / path.matches('/').count();
    let wrap = |inner, _| {
        let mut wrapped = outer.clone();
        edit::set(&mut wrapped, path, Some(inner));
        wrapped
    };
    Some((0..room.min(MAX_DEEP_SIZE / extent.size)).fold(site.value().clone(), wrap))
}
