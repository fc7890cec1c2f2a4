//! Puts values from one result into the arguments of the next call.

use proptest::test_runner::TestRng;
use serde_json::Value;

use super::{
    Hints,
    form::{Form, Kind},
    guess,
    model::ROOT,
    odd,
    random::below,
    role::Role,
};
use crate::UserSchema;

impl UserSchema {
    /// `value` with members taken from `hints` by their names, and still valid. Where no name fits,
    /// one of `unnamed` goes into a text member. `None` if nothing could be put in.
    pub fn plant(&self, value: &Value, hints: &Hints, unnamed: &[Value], rng: &mut TestRng) -> Option<Value> {
        let model = self.model()?;
        let Kind::Object(object) = &model.form_of(ROOT, value)?.kind else { return None };
        let (mut named, mut guessed) = (Vec::new(), Vec::new());
        for member in &object.members {
            let Some(outer) = model.place(member.place).forms.first() else { continue };
            let (form, is_list) = match &outer.kind {
                Kind::Array(array) => (model.place(array.items).forms.first().unwrap_or(outer), true),
                _ => (outer, false),
            };
            let fitted = |part: Value| (&member.name, if is_list { vec![part].into() } else { part });
            let mut known = guess::hinted(form, hints);
            if !known.is_empty() {
                let is_wanted = form.role == Role::Id || below(rng, 4) > usize::from(!member.is_required);
                named.extend(is_wanted.then(|| fitted(known.swap_remove(below(rng, known.len())))));
            } else if let Some(word) = unnamed.get(below(rng, unnamed.len())).filter(|_| takes_any_word(form)) {
                let list = if form.role == Role::Id { &mut named } else { &mut guessed };
                list.extend(guess::harmless(form, word).map(fitted));
            }
        }
        if !guessed.is_empty() && (named.is_empty() || below(rng, 4) == 0) {
            named.push(guessed.swap_remove(below(rng, guessed.len())));
        }
        named.first()?;
        let mut planted = value.clone();
        for (name, part) in named {
            planted[name] = part;
        }
        self.accepts(&planted).then_some(planted)
    }
}

fn takes_any_word(form: &Form) -> bool {
    matches!(form.kind, Kind::Text(_)) && !odd::is_pinned(form.role) && !form.role.is_address()
}
