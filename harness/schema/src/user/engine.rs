//! Sets up the validator for an untrusted schema.

use jsonschema::{
    Draft, PatternOptions, ValidationError, ValidationOptions, Validator, error::ValidationErrorKind as Kind,
};
use serde_json::Value;

use crate::violation::quote;

const MAX_REGEX_BYTES: usize = 4 << 20;
/// For all the patterns of one schema together.
const MAX_SCHEMA_REGEX_BYTES: usize = 8 << 20;
const MAX_BACKTRACKS: usize = 20_000;
/// What a backtracking match may cost, in visits to an ordinary subschema.
const BACKTRACKING_SLOWNESS: u64 = 500;

pub(crate) struct Engine {
    pub validator: Validator,
    backtracks: bool,
}

impl Engine {
    /// Uses the linear-time regex engine, unless a pattern needs look-around or back-references.
    pub fn compile(schema: &Value, draft: Draft, patterns: usize) -> Result<Self, String> {
        let size = MAX_REGEX_BYTES.min(MAX_SCHEMA_REGEX_BYTES / patterns.max(1));
        let linear = PatternOptions::regex().size_limit(size).dfa_size_limit(size / 4);
        if let Ok(validator) = options(draft).with_pattern_options(linear).build(schema) {
            return Ok(Self { validator, backtracks: false });
        }
        let backtracking =
            PatternOptions::fancy_regex().size_limit(size).dfa_size_limit(size / 4).backtrack_limit(MAX_BACKTRACKS);
        match options(draft).with_pattern_options(backtracking).build(schema) {
            Ok(validator) => Ok(Self { validator, backtracks: true }),
            Err(error) => Err(reason(&error)),
        }
    }

    pub fn slowness(&self) -> u64 {
        if self.backtracks { BACKTRACKING_SLOWNESS } else { 1 }
    }
}

fn options(draft: Draft) -> ValidationOptions<'static> {
    let options = jsonschema::options().offline().with_draft(draft).should_validate_formats(false);
    // Like `format`, these are annotations that draft-07 merely allows a validator to assert.
    let encodings = ["base16", "base32", "base32hex", "base64", "base64url"];
    encodings
        .into_iter()
        .fold(options, ValidationOptions::without_content_encoding_support)
        .without_content_media_type_support("application/json")
}

fn reason(error: &ValidationError<'_>) -> String {
    match error.kind() {
        Kind::Referencing(_) => "the schema refers to something outside itself".into(),
        Kind::Format { format } if format == "regex" => "the schema has a pattern that we cannot compile".into(),
        _ => format!("the schema is faulty at {}", quote(error.instance_path().as_str())),
    }
}
