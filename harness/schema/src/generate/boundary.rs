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
use crate::{UserSchema, extent::Extent, pointer_set};

const MAX_EDITS: usize = 1500;
const LONGEST_ARRAY: usize = 1025;
const ARRAY_LENGTHS: [usize; 7] = [0, 1, 2, 3, 101, LONGEST_ARRAY, 16];
const UNIFORM_EDGES: usize = 5;
const MANY_MEMBERS: usize = 300;
/// Deep, yet within the 128 levels that many parsers allow once it is inside a message.
const DEEP: usize = 96;
const MAX_DEEP_SIZE: usize = 5000;

impl UserSchema {
    /// Distinct valid values that cover, for each part, its limits, odd texts and numbers, its
    /// absence, duplicates and deep nesting; and pairs of choices, of edges and of related values.
    /// The most telling come first, with the parts taking turns.
    pub fn boundary_examples(&self, hints: &Hints) -> Vec<Value> {
        self.boundaries_of(self.valid_examples(hints), hints)
    }

    /// The same, as edits of a value that the server is known to take.
    pub fn boundary_examples_around(&self, known: &Value, hints: &Hints) -> Vec<Value> {
        let known = Some(known.clone()).filter(|known| self.accepts(known));
        self.boundaries_of(known.into_iter().chain(self.valid_examples(hints)).collect(), hints)
    }

    fn boundaries_of(&self, examples: Vec<Value>, hints: &Hints) -> Vec<Value> {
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
        let edges: Vec<_> = sites.iter().map(|site| edges(model, site, hints)).collect();

        let parts = sites.iter().zip(&edges).map(|(site, edges)| {
            let absent = (site.standing == Standing::Optional).then_some(None);
            let present = grafted(site, &sites).into_iter().chain(edges.iter().cloned()).map(Some);
            absent.into_iter().chain(present).map(|part| (site, part)).collect()
        });
        let edits = edit::in_turns(parts).take(MAX_EDITS).map(|(site, part)| site.with(part)).collect();
        let sites = &sites[..same_branch];
        let mut combinations = [
            pairs::of_related(sites),
            pairs::of_choices(model, sites, plainest),
            pairs::of_edge_and_choice(model, sites, &edges, plainest),
            pairs::of_edges(sites, &edges),
        ];
        combinations.iter_mut().for_each(|list| list.truncate(pairs::MAX_COMBINATIONS));

        let mut seen = HashSet::new();
        let all = examples.iter().cloned().chain(edit::in_turns([edits, edit::in_turns(combinations).collect()]));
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
    let lengths = lengths.filter(|&length| array.length.contains(length) && length <= LONGEST_ARRAY);
    let mut all: Vec<_> = lengths.filter_map(of_length).collect();
    if let Some(Value::Array(mut items)) = of_length(array.length.nearest(3)) {
        let uniform = |item: &Value| Value::from(vec![item.clone(); items.len()]);
        // Sums overflow, and ranges and means vanish, when every item is at the same edge.
        let extremes = model.place(array.items).forms.iter().flat_map(odd::values).take(UNIFORM_EDGES);
        all.extend(extremes.map(|item| uniform(&item)));
        let repeated = items.first().map(uniform);
        items.reverse();
        all.splice(all.len().min(1)..all.len().min(1), repeated.into_iter().chain([items.into()]));
    }
    all.insert(all.len().min(4), (1..DEEP).fold(json!([]), |inner, _| json!([inner])));
    all
}

fn objects(model: &Model, object: &Object, plain: &Value, hints: &Hints) -> Vec<Value> {
    let values = object.others.as_ref().filter(|_| plain.is_object()).map(|others| others.values);
    let Some(other) = values.and_then(|place| walk::build(model, place, &mut Plausible::new(hints))) else {
        return Vec::new();
    };
    let with = |mut value: Value, name: &str, member: Value| {
        value[name] = member;
        value
    };
    let deep = (1..DEEP).fold(json!({}), |inner, _| json!({"a": inner}));
    if !object.members.is_empty() && object.others.as_ref().is_some_and(|others| !others.are_described) {
        // Members that are merely tolerated are seldom looked at.
        return vec![with(plain.clone(), "a", deep), with(plain.clone(), "constructor", other)];
    }
    let members = [deep, json!(null), json!({}), json!([]), json!([[1], {"a": null}]), json!({"a": {"a": null}})];
    let by_member = members.map(|member| with(plain.clone(), "a", member));
    let by_name = odd::NAMES.iter().chain(odd::TEXTS).map(|name| with(plain.clone(), name, other.clone()));
    let many = |count: usize| (0..count).fold(plain.clone(), |all, at| with(all, &format!("a{at}"), other.clone()));
    let empty = object.members.is_empty().then(|| json!({}));
    let by_size = empty.into_iter().chain([many(object.size.max.min(MANY_MEMBERS))]);
    edit::in_turns([by_size.collect(), by_member.into(), by_name.collect()]).collect()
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
        pointer_set(&mut wrapped, path, Some(inner));
        wrapped
    };
    Some((0..room.min(MAX_DEEP_SIZE / extent.size)).fold(site.value().clone(), wrap))
}
