//! The values that random choices draw on.

use std::{collections::HashMap, ptr};

use serde_json::Value;

use super::{Hints, form::Form, guess, odd};

/// Long strings are for the boundary examples; here they would only cost speed.
const MAX_POOLED_BYTES: usize = 300;

/// Ready-made values for each scalar form, worked out on first use.
#[derive(Default)]
pub(super) struct Pools {
    hints: Hints,
    /// Whether to keep to small numbers and plain letters, as `check` must.
    pub is_tame: bool,
    /// By the address of the form, which lives as long as the schema.
    by_form: HashMap<usize, Pool>,
}

pub(super) struct Pool {
    pub plausible: Vec<Value>,
    pub odd: Vec<Value>,
}

impl Pools {
    pub fn new(hints: Hints) -> Self {
        Self { hints, ..Self::default() }
    }

    pub fn tame(hints: Hints) -> Self {
        Self { is_tame: true, ..Self::new(hints) }
    }

    pub fn of(&mut self, form: &Form) -> &Pool {
        self.by_form.entry(ptr::from_ref(form).addr()).or_insert_with(|| {
            let mut plausible = [guess::sampled(form), guess::hinted(form, &self.hints)].concat();
            plausible.extend(guess::guessed(form));
            let mut odd = if self.is_tame { Vec::new() } else { odd::values(form) };
            odd.retain(|value| value.as_str().is_none_or(|text| text.len() <= MAX_POOLED_BYTES));
            Pool { plausible, odd }
        })
    }
}
