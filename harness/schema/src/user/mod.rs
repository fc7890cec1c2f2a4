//! Schemas that a server wrote: `inputSchema`, `outputSchema` and `requestedSchema`.
//!
//! They are untrusted. No `$ref` is fetched, and what would take too long is [`Verdict::Undecided`].

mod covers;
mod engine;
pub(crate) mod graph;
mod keywords;
mod load;
mod meta;

use std::{
    fmt,
    sync::{Arc, OnceLock},
};

use graph::Graph;
use jsonschema::{Draft, ValidationError, error::ValidationErrorKind};
pub use keywords::NEWER_THAN_DRAFT_7;
use load::Load;
use serde_json::Value;

use crate::{
    Violation,
    extent::Extent,
    generate::Model,
    violation::{self, faults},
};

pub(crate) use engine::Engine;
pub use meta::check_schema;

/// Limits on the work of one validation, in visits to a subschema. Errors cost memory as well.
const MAX_WORK: u64 = 20_000_000;
const MAX_WORK_WITH_ERRORS: u64 = 1_000_000;
/// Schema algebra can take exponential time, so it gets only small schemas.
const MAX_SUBSCHEMAS_TO_SOLVE: usize = 200;
const MAX_BRANCHES_TO_SOLVE: usize = 24;

/// What to assume when a schema has no `$schema`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Draft7,
    Draft2020,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Valid,
    Invalid(Vec<Violation>),
    /// We cannot tell, for the reason given.
    Undecided(String),
}

/// A server's schema, compiled on first use. Clones share the work.
#[derive(Clone)]
pub struct UserSchema(Arc<Shared>);

struct Shared {
    raw: Value,
    default: Dialect,
    compiled: OnceLock<Result<Compiled, String>>,
    model: OnceLock<Model>,
}

struct Compiled {
    draft: Draft,
    graph: Graph,
    load: Load,
    engine: Engine,
}

impl Compiled {
    fn new(schema: &Value, default: Dialect) -> Result<Self, String> {
        let draft = meta::admit(schema, default)?;
        let mut schema = schema.clone();
        graph::escape_references(&mut schema);
        let graph = Graph::of(&schema, draft).map_err(|unresolved| unresolved.to_string())?;
        let load = Load::of(&graph)?;
        let engine = Engine::compile(&schema, draft, load::count_patterns(&graph))?;
        Ok(Self { draft, graph, load, engine })
    }

    fn work(&self, value: &Value) -> u64 {
        self.load.work(Extent::of(value)).saturating_mul(self.engine.slowness())
    }
}

impl UserSchema {
    pub fn new(schema: &Value, default: Dialect) -> Self {
        let (compiled, model) = Default::default();
        Self(Arc::new(Shared { raw: schema.clone(), default, compiled, model }))
    }

    pub fn raw(&self) -> &Value {
        &self.0.raw
    }

    /// Validates `value`, without asserting any `format`.
    pub fn validate(&self, value: &Value) -> Verdict {
        match self.errors(value) {
            Ok(errors) if errors.is_empty() => Verdict::Valid,
            Ok(errors) => Verdict::Invalid(violation::describe(&errors)),
            Err(reason) => Verdict::Undecided(reason),
        }
    }

    /// The distinct keywords that `value` breaks. Each error counts as its innermost keyword,
    /// unless it lies under one that draft-07 lacks, such as `prefixItems`.
    pub fn broken_keywords(&self, value: &Value) -> Vec<String> {
        let mut distinct = Vec::new();
        for (_, keyword) in self.breaches(value) {
            if !distinct.contains(&keyword) {
                distinct.push(keyword);
            }
        }
        distinct
    }

    /// Why no value can be judged by it, once that has been tried.
    pub fn unusable(&self) -> Option<&str> {
        self.0.compiled.get()?.as_ref().err().map(String::as_str)
    }

    /// Whether `value` is known to be valid.
    pub(crate) fn accepts(&self, value: &Value) -> bool {
        self.compiled()
            .is_ok_and(|compiled| compiled.work(value) <= MAX_WORK && compiled.engine.validator.is_valid(value))
    }

    /// The pointer and keyword of each fault in `value`.
    pub(crate) fn breaches(&self, value: &Value) -> Vec<(String, String)> {
        let errors = self.errors(value).unwrap_or_default();
        let breaches = errors
            .iter()
            .flat_map(faults)
            .map(|fault| (fault.error().instance_path().as_str().to_owned(), keywords::to_blame(&fault)));
        breaches.collect()
    }

    /// What the generators work from; `None` if their values could not be verified.
    pub(crate) fn model(&self) -> Option<&Model> {
        let graph = &self.compiled().ok()?.graph;
        Some(self.0.model.get_or_init(|| Model::of(graph)))
    }

    fn compiled(&self) -> Result<&Compiled, &String> {
        self.0.compiled.get_or_init(|| Compiled::new(&self.0.raw, self.0.default)).as_ref()
    }

    fn errors<'a>(&'a self, value: &'a Value) -> Result<Vec<ValidationError<'a>>, String> {
        let compiled = self.compiled()?;
        let validator = &compiled.engine.validator;
        let work = compiled.work(value);
        if work <= MAX_WORK && validator.is_valid(value) {
            return Ok(Vec::new());
        }
        let errors: Vec<_> = if work <= MAX_WORK_WITH_ERRORS {
            validator.iter_errors(value).collect()
        } else if work <= MAX_WORK && compiled.load.is_light() {
            validator.validate(value).err().into_iter().collect()
        } else {
            return Err("validating this value against the schema would take too long".into());
        };
        if errors.is_empty() || errors.iter().any(is_unfinished) {
            return Err("matching one of the schema's patterns would take too long".into());
        }
        Ok(errors)
    }
}

fn is_unfinished(error: &ValidationError<'_>) -> bool {
    match error.kind() {
        ValidationErrorKind::BacktrackLimitExceeded { .. } => true,
        ValidationErrorKind::PropertyNames { error } => is_unfinished(error),
        ValidationErrorKind::AnyOf { context } | ValidationErrorKind::OneOfNotValid { context } => {
            context.iter().flatten().any(is_unfinished)
        }
        _ => false,
    }
}

impl fmt::Debug for UserSchema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "UserSchema({})", self.raw())
    }
}
