//! Deterministic arguments on which a real tool should succeed, quickly and harmlessly.

use jsonschema::canonical::Satisfiability;
use serde_json::Value;

use super::{
    Hints,
    form::{Form, Kind, Others, number},
    guess,
    model::{Model, Place, ROOT},
    pattern::Fixed,
    random,
    role::Role,
    walk::{self, Chooser},
};
use crate::UserSchema;

const MAX_EXAMPLES: usize = 8;
const NON_ASCII: &str = "é漢字😀";

impl UserSchema {
    /// Distinct valid values, best first: with the required members, with all members, with each
    /// other choice of an enum, boolean or union, and with non-ASCII text.
    ///
    /// An optional member whose default is a long wait or a real host is always overridden.
    /// The list is empty when we can find or verify no value.
    pub fn valid_examples(&self, hints: &Hints) -> Vec<Value> {
        let (Some(model), Some(plainest)) = (self.model(), self.plainest_example(hints)) else {
            return Vec::new();
        };
        let plain = Plausible::new(hints);
        let mut examples = vec![plainest];
        let add = |examples: &mut Vec<Value>, value: Option<Value>| {
            let value = value.filter(|value| !examples.contains(value) && self.accepts(value));
            value.map(|value| examples.push(value)).is_some()
        };

        let fullest = self.fullest_example(model, &examples[0], hints);
        add(&mut examples, Some(fullest));
        let hinted = Plausible { source: Source::Hints, optional: Optional::Hinted, ..plain };
        add(&mut examples, hinted.build(model));
        for step in 1..MAX_EXAMPLES {
            if examples.len() < MAX_EXAMPLES - 1 {
                let stepped = Plausible { step, optional: Optional::Choices, ..plain };
                let _ = add(&mut examples, stepped.build(model))
                    || add(&mut examples, Plausible { step, ..plain }.build(model));
            }
        }
        let foreign = [Optional::None, Optional::FreeText, Optional::All].map(|optional| Plausible {
            optional,
            non_ascii: true,
            ..plain
        });
        foreign
            .iter()
            .any(|plan| add(&mut examples, plan.build(model).filter(|value| value.to_string().contains('漢'))));
        examples
    }

    /// Whether it is certain that no value is valid.
    pub fn is_unsatisfiable(&self) -> bool {
        self.plainest_example(&Hints::default()).is_none()
            && self.canonical().is_some_and(|schema| schema.satisfiability() == Satisfiability::No)
    }

    /// The first valid value of ever less plausible ones.
    pub(crate) fn plainest_example(&self, hints: &Hints) -> Option<Value> {
        let model = self.model()?;
        let plans = (0..MAX_EXAMPLES).flat_map(|step| {
            let plans = [
                (Optional::None, Source::Samples),
                (Optional::None, Source::Guesses),
                (Optional::All, Source::Guesses),
            ];
            plans.map(|(optional, source)| Plausible { step, optional, source, ..Plausible::new(hints) })
        });
        let mut values = plans.filter_map(|plan| plan.build(model));
        values.find(|value| self.accepts(value)).or_else(|| random::search(self, hints))
    }

    /// A value with as many optional members as go together.
    fn fullest_example(&self, model: &Model, plainest: &Value, hints: &Hints) -> Value {
        let full = [Source::Samples, Source::Guesses]
            .map(|source| Plausible { source, ..Plausible::full(hints) }.build(model));
        if let Some(valid) = full.iter().flatten().find(|value| self.accepts(value)) {
            return valid.clone();
        }
        let members = full.iter().flatten().filter_map(Value::as_object).flatten();
        members.fold(plainest.clone(), |valid, (name, member)| {
            let mut fuller = valid.clone();
            fuller.as_object_mut().map(|members| members.insert(name.clone(), member.clone()));
            if self.accepts(&fuller) { fuller } else { valid }
        })
    }
}

/// Where to look first for a value. Each falls back on those after it.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    Samples,
    Hints,
    Guesses,
}

/// The optional members to include.
#[derive(Clone, Copy, PartialEq)]
enum Optional {
    None,
    Hinted,
    Choices,
    FreeText,
    All,
}

#[derive(Clone, Copy)]
pub(super) struct Plausible<'a> {
    hints: &'a Hints,
    source: Source,
    optional: Optional,
    /// How far to move on from the first choice of each enum, boolean and union.
    step: usize,
    non_ascii: bool,
}

impl<'a> Plausible<'a> {
    pub fn new(hints: &'a Hints) -> Self {
        Self { hints, source: Source::Samples, optional: Optional::None, step: 0, non_ascii: false }
    }

    pub fn full(hints: &'a Hints) -> Self {
        Self { optional: Optional::All, ..Self::new(hints) }
    }

    fn build(mut self, model: &Model) -> Option<Value> {
        walk::build(model, ROOT, &mut self)
    }

    fn known_values(&self, form: &Form) -> Vec<Value> {
        match self.source {
            Source::Samples => [guess::sampled(form), guess::hinted(form, self.hints)].concat(),
            Source::Hints => [guess::hinted(form, self.hints), guess::sampled(form)].concat(),
            Source::Guesses => Vec::new(),
        }
    }

    fn scalar(&self, form: &Form, variant: usize) -> Option<Value> {
        if let Some(text) = non_ascii(form).filter(|_| self.non_ascii && variant == 0) {
            return Some(text);
        }
        let mut known = self.known_values(form);
        if variant < known.len() {
            return Some(known.swap_remove(variant));
        }
        let guess = guess::guessed(form)?;
        Some(varied(form, &guess, variant).unwrap_or(guess))
    }
}

impl Chooser for Plausible<'_> {
    fn form(&mut self, place: &Place) -> usize {
        // Null is seldom a branch of the tool's own logic, so it gets no step.
        let real = place.forms.iter().filter(|form| !form.is_null()).count();
        // Text beside listed values is mostly another spelling of them, which we cannot guess.
        let listed = place.forms.iter().position(|form| matches!(form.kind, Kind::Listed(_)));
        match (listed, &place.forms[..real]) {
            (Some(listed @ 0..2), [first, second])
                if [first, second].iter().any(|form| matches!(form.kind, Kind::Text(_))) =>
            {
                listed
            }
            _ => self.step % real.max(1),
        }
    }

    fn includes(&mut self, place: &Place) -> bool {
        let mut forms = place.forms.iter().filter(|form| !form.is_null());
        match self.optional {
            Optional::None => false,
            Optional::Hinted => forms.any(|form| !guess::hinted(form, self.hints).is_empty()),
            Optional::Choices => forms.any(|form| matches!(form.kind, Kind::Listed(_))),
            Optional::FreeText => forms.any(|form| non_ascii(form).is_some()),
            Optional::All => true,
        }
    }

    fn length(&mut self) -> usize {
        1
    }

    fn size(&mut self, others: &Others) -> usize {
        others.are_described.into()
    }

    fn value(&mut self, form: &Form, variant: usize) -> Option<Value> {
        match &form.kind {
            Kind::Listed(values) => {
                let known = self.known_values(form);
                let first = values.iter().position(|value| Some(value) == known.first());
                Some(values[(first.unwrap_or(0) + self.step + variant) % values.len()].clone())
            }
            Kind::Text(_) | Kind::Number(_) => self.scalar(form, variant),
            Kind::Array(_) | Kind::Object(_) => {
                // A default of `[]` or `{}` shows nothing, and would hide what goes inside.
                let is_plain = self.source == Source::Samples && self.step == 0 && !self.non_ascii;
                let is_root = form.name.is_empty();
                let mut samples = guess::sampled(form).into_iter().filter(is_filled);
                samples.nth(variant).filter(|_| is_plain && !(is_root && self.optional == Optional::All))
            }
        }
    }
}

fn is_filled(value: &Value) -> bool {
    value.as_array().is_some_and(|items| !items.is_empty())
        || value.as_object().is_some_and(|members| !members.is_empty())
}

/// Non-ASCII text for a string that has no syntax to keep to.
fn non_ascii(form: &Form) -> Option<Value> {
    let Kind::Text(text) = &form.kind else { return None };
    // An example or default, such as the layout of a date, may well have a syntax.
    let has_example = form.samples.iter().any(|sample| sample.as_str().is_some_and(|s| !s.is_empty()))
        || guess::example_in(&form.description).is_some();
    let candidate = match form.role {
        Role::Sql => format!("SELECT '{NON_ASCII}'"),
        Role::Free if !text.has_format && !has_example => {
            guess::with_length(form.role, NON_ASCII, text.length.nearest(4))?
        }
        _ => return None,
    };
    guess::harmless(form, &candidate.into())
}

/// Another value near `usual`, for arrays of several items.
fn varied(form: &Form, usual: &Value, variant: usize) -> Option<Value> {
    match (&form.kind, usual) {
        _ if variant == 0 => None,
        (Kind::Number(range), _) => {
            let distance = variant as f64 * range.step.unwrap_or(1.0);
            let nearby = [usual.as_f64()? + distance, range.high - distance];
            let wanted = nearby.into_iter().find(|wanted| *wanted <= range.high)?;
            range.nearest(wanted).map(number)
        }
        (Kind::Text(text), Value::String(usual))
            if matches!(form.role, Role::Like(first) | Role::Moment(first, _) if first == usual)
                && text.patterns.is_empty() =>
        {
            // Another last digit keeps the syntax of a date, time, version or UUID.
            let (head, tail) = usual.rsplit_once(|c: char| c.is_ascii_digit())?;
            guess::harmless(form, &format!("{head}{}{tail}", variant % 10).into())
        }
        (Kind::Text(text), Value::String(usual)) => {
            let numbered = [format!("{usual}{variant}"), format!("{variant}{usual}"), variant.to_string()];
            let free = numbered.into_iter().filter(|_| !text.has_format || form.role.is_address());
            let mut choices = Fixed { pick: variant, extra_repeats: 1 };
            let matching = text.patterns.iter().filter_map(|pattern| pattern.sample(&mut choices));
            free.chain(matching).find_map(|candidate| guess::harmless(form, &candidate.into()))
        }
        _ => None,
    }
}
