//! Checks a schema itself.

use std::sync::OnceLock;

use jsonschema::{Draft, Validator};
use serde_json::{Value, json};

use super::{
    Dialect, Verdict,
    graph::{Graph, Unresolved},
};
use crate::{
    Violation,
    extent::Extent,
    pointer::child_pointer,
    violation::{self, quote},
};

const MAX_DEPTH: usize = 64;
const MAX_SIZE: usize = 50_000;

/// Checks `schema` against its meta-schema, and that the local `$ref`s in use lead somewhere.
pub fn check_schema(schema: &Value, default: Dialect) -> Verdict {
    let draft = match admit(schema, default) {
        Ok(draft) => draft,
        Err(reason) => return Verdict::Undecided(reason),
    };
    let meta = meta_validator(draft);
    if !meta.is_valid(schema) {
        let errors = meta.iter_errors(schema).into_errors();
        return Verdict::Invalid(violation::describe(errors.as_slice()));
    }
    match Graph::of(schema, draft) {
        Ok(_) => Verdict::Valid,
        Err(Unresolved::Dangling(reference)) => Verdict::Invalid(vec![Violation {
            pointer: find_reference(schema, &reference, "").unwrap_or_default(),
            missing: None,
            expected: "a reference to a part of this schema".into(),
            actual: format!("{}, which leads nowhere", quote(&reference)),
        }]),
        Err(other) => Verdict::Undecided(other.to_string()),
    }
}

/// The library's ready-made ones assert `format`, and so refuse a pattern that it cannot compile.
fn meta_validator(draft: Draft) -> &'static Validator {
    static ALL: [OnceLock<Validator>; 5] = [const { OnceLock::new() }; _];
    let (index, uri) = match draft {
        Draft::Draft4 => (0, "http://json-schema.org/draft-04/schema"),
        Draft::Draft6 => (1, "http://json-schema.org/draft-06/schema"),
        Draft::Draft7 => (2, "http://json-schema.org/draft-07/schema"),
        Draft::Draft201909 => (3, "https://json-schema.org/draft/2019-09/schema"),
        _ => (4, "https://json-schema.org/draft/2020-12/schema"),
    };
    ALL[index].get_or_init(|| {
        let options = jsonschema::options().offline().with_draft(draft);
        let built = options.should_validate_formats(false).build(&json!({"$ref": uri}));
        built.expect("the meta-schemas are built in")
    })
}

/// The schema's draft, or why we will not look at it.
pub(super) fn admit(schema: &Value, default: Dialect) -> Result<Draft, String> {
    let extent = Extent::of(schema);
    if extent.depth > MAX_DEPTH {
        return Err(format!("the schema nests more than {MAX_DEPTH} levels deep"));
    }
    if extent.size > MAX_SIZE {
        return Err(format!("the schema holds more than {MAX_SIZE} values"));
    }
    let default = match default {
        Dialect::Draft7 => Draft::Draft7,
        Dialect::Draft2020 => Draft::Draft202012,
    };
    match default.detect(schema) {
        Draft::Unknown => {
            let dialect = schema["$schema"].as_str().unwrap_or_default();
            Err(format!("the dialect {} is unknown to us", quote(dialect)))
        }
        draft => Ok(draft),
    }
}

fn find_reference(value: &Value, reference: &str, pointer: &str) -> Option<String> {
    let inside = |name: &str, part| find_reference(part, reference, &child_pointer(pointer, name));
    match value {
        Value::Object(_) if value["$ref"] == reference => Some(child_pointer(pointer, "$ref")),
        Value::Object(members) => members.iter().find_map(|(name, part)| inside(name, part)),
        Value::Array(items) => items.iter().enumerate().find_map(|(index, part)| inside(&index.to_string(), part)),
        _ => None,
    }
}
