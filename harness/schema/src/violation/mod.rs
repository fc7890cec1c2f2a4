//! Turns the validator's errors into short statements about the faulty field.

mod phrase;
mod union;

use jsonschema::{ValidationError, error::ValidationErrorKind as Kind};
use phrase::actual;

use crate::pointer::child_pointer;

pub(crate) use phrase::quote;
pub(crate) use union::{Fault, faults};

const MAX_VIOLATIONS: usize = 20;

/// One place where a value departs from its schema.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    /// A JSON Pointer into the value; for a missing member, to its parent.
    pub pointer: String,
    /// The required member that is absent.
    pub missing: Option<String>,
    /// Such as `a string` or `the member "name"`.
    pub expected: String,
    /// Such as `a number (12)` or `no such member`. It quotes little of the value.
    pub actual: String,
}

pub(crate) fn describe(errors: &[ValidationError<'_>]) -> Vec<Violation> {
    let mut violations = Vec::new();
    for violation in errors.iter().flat_map(faults).map(|fault| Violation::from(&fault)) {
        if !violations.contains(&violation) {
            violations.push(violation);
        }
        if violations.len() == MAX_VIOLATIONS {
            break;
        }
    }
    violations
}

impl From<&Fault<'_>> for Violation {
    fn from(fault: &Fault<'_>) -> Self {
        let error = fault.error();
        let mut violation = Self {
            pointer: error.instance_path().as_str().to_owned(),
            missing: None,
            expected: phrase::expected(&fault.alternatives),
            actual: actual(error.instance()),
        };
        match error.kind() {
            Kind::Required { property } => {
                violation.missing = property.as_str().map(str::to_owned);
                violation.actual = "no such member".into();
            }
            Kind::AdditionalProperties { unexpected } | Kind::UnevaluatedProperties { unexpected } => {
                if let Some((name, member)) =
                    unexpected.first().and_then(|name| Some((name, error.instance().get(name)?)))
                {
                    violation.pointer = child_pointer(&violation.pointer, name);
                    violation.actual = actual(member);
                }
            }
            _ => {}
        }
        violation
    }
}
