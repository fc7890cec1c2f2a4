//! Edits that make one call bear on another: values from a result, and time to overlap.

use std::time::Duration;

use proptest::test_runner::TestRng;
use serde_json::Value;

use super::{
    Hints, edit,
    form::{Form, Kind, Member, number},
    guess,
    model::{Model, ROOT},
    odd,
    random::below,
    role::{Role, is_in, words},
};
use crate::{UserSchema, pointer_set};

/// The last words of names whose values stand for something on the server.
const HANDLE_WORDS: &str = "id uuid guid handle key token ref cursor slug";
/// An array that needs more items than this is left as it is.
const MAX_ITEMS: usize = 100;
const WANTED_WAIT: Duration = Duration::from_millis(80);
const LONGEST_WAIT: Duration = Duration::from_secs(1);

impl UserSchema {
    /// `value` with members taken from `hints` by their names, and still valid. Where no name fits,
    /// text members get one of `unnamed`. `None` if nothing could be put in.
    pub fn plant(&self, value: &Value, hints: &Hints, unnamed: &[Value], rng: &mut TestRng) -> Option<Value> {
        let model = self.model()?;
        let (mut handles, mut named, mut guessed) = (Vec::new(), Vec::new(), Vec::new());
        for member in members(model, value) {
            let Some(outer) = model.place(member.place).forms.first() else { continue };
            let (form, count) = match &outer.kind {
                Kind::Array(array) if array.length.min > MAX_ITEMS => continue,
                Kind::Array(array) => (
                    model.place(array.items).forms.first().unwrap_or(outer),
                    Some(array.length.nearest(1 + below(rng, 3))),
                ),
                _ => (outer, None),
            };
            let mut shown = guess::hints_for(form, hints);
            let list = match (is_handle(form), shown.is_empty()) {
                (true, _) => &mut handles,
                (_, false) => &mut named,
                (_, true) => &mut guessed,
            };
            if shown.is_empty() && takes_any_word(form) {
                shown.extend(unnamed);
            }
            let mut draw = || guess::fitted(form, shown.get(below(rng, shown.len()))?);
            let part = match count {
                Some(count) => (0..count).map(|_| draw()).collect(),
                None => draw(),
            };
            list.extend(part.map(|part| (&member.name, part)));
        }
        // Beside a handle, the other members mostly keep the odd values that they came with.
        for (mut others, may_take_all) in [(named, handles.is_empty()), (guessed, below(rng, 4) == 0)] {
            if !others.is_empty() && (handles.is_empty() || below(rng, 4) == 0) {
                handles.push(others.swap_remove(below(rng, others.len())));
                handles.extend(others.into_iter().filter(|_| may_take_all && below(rng, 4) > 0));
            }
        }
        let (mut planted, mut is_planted) = (value.clone(), !handles.is_empty());
        for (name, part) in handles {
            planted[name] = part;
        }
        if has_nested_object(value) {
            for site in edit::sites(model, value.clone()).iter().filter(|it| it.depth() > 1 && is_handle(it.form)) {
                let known = guess::hinted(site.form, hints);
                if let Some(part) = known.get(below(rng, known.len())) {
                    pointer_set(&mut planted, &site.pointer, Some(part.clone()));
                    is_planted = true;
                }
            }
        }
        (is_planted && self.accepts(&planted)).then_some(planted)
    }

    /// `value` with each numeric member in turn set to `amount`, where that is valid.
    pub fn with_number(&self, value: &Value, amount: i64) -> Vec<Value> {
        let Some(model) = self.model() else { return Vec::new() };
        let is_free = |form: &Form| matches!(form.kind, Kind::Number(_)) && !odd::is_pinned(form.role);
        let numeric =
            members(model, value).iter().filter(|it| model.place(it.place).forms.first().is_some_and(is_free));
        let changed = numeric.map(|member| {
            let mut changed = value.clone();
            changed[&member.name] = amount.into();
            changed
        });
        changed.filter(|it| self.accepts(it)).collect()
    }

    /// The members of a value like this that name something on the server.
    pub fn handles(&self, value: &Value) -> Vec<&str> {
        let Some(model) = self.model() else { return Vec::new() };
        let handles = members(model, value).iter().filter(|it| model.place(it.place).forms.iter().any(is_handle));
        handles.map(|member| member.name.as_str()).collect()
    }

    /// `value` changed to ask for a short wait, and that wait. `None` if no member asks for one.
    pub fn prolonged(&self, value: &Value) -> Option<(Value, Duration)> {
        let model = self.model()?;
        members(model, value).iter().find_map(|member| {
            let form = model.place(member.place).forms.first()?;
            let (Kind::Number(range), Role::Wait { in_millis }) = (&form.kind, form.role) else { return None };
            let unit = if in_millis { 0.001 } else { 1.0 };
            let wanted = WANTED_WAIT.as_secs_f64() / unit;
            let amount = range.nearest(if range.is_integer { wanted.ceil() } else { wanted })?;
            let wait = Duration::try_from_secs_f64(amount * unit).ok().filter(|wait| *wait <= LONGEST_WAIT)?;
            let mut prolonged = value.clone();
            prolonged[&member.name] = number(amount);
            self.accepts(&prolonged).then_some((prolonged, wait))
        })
    }
}

fn members<'a>(model: &'a Model, value: &Value) -> &'a [Member] {
    match model.form_of(ROOT, value).map(|form| &form.kind) {
        Some(Kind::Object(object)) => &object.members,
        _ => &[],
    }
}

fn is_handle(form: &Form) -> bool {
    form.role == Role::Id || words(&form.name).last().is_some_and(|last| is_in(HANDLE_WORDS, last))
}

fn takes_any_word(form: &Form) -> bool {
    let is_text = matches!(form.kind, Kind::Text(_));
    (is_text || form.role == Role::Id) && !odd::is_pinned(form.role) && !form.role.is_address()
}

fn has_nested_object(value: &Value) -> bool {
    value.as_object().is_some_and(|all| all.values().any(|it| it.is_object() || it[0].is_object()))
}
