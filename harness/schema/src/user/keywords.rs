//! Names the keyword that a value broke.

use jsonschema::error::ValidationErrorKind as Kind;

use crate::{subschemas::NAMED_SUBSCHEMAS, violation::Fault};

/// A server that validates by draft-07 ignores these, and everything under them.
pub const NEWER_THAN_DRAFT_7: [&str; 7] = [
    "prefixItems",
    "dependentRequired",
    "dependentSchemas",
    "unevaluatedItems",
    "unevaluatedProperties",
    "minContains",
    "maxContains",
];

pub(super) fn to_blame(fault: &Fault<'_>) -> String {
    // A bad choice for a nullable enum breaks `enum`, whichever branch comes first.
    let mut alternatives = fault.alternatives.iter().copied();
    let error = alternatives.find(|each| !matches!(each.kind(), Kind::Type { .. }));
    let error = error.unwrap_or(fault.error());

    let path = keywords_on(error.evaluation_path().as_str());
    let newer = path.iter().find(|keyword| NEWER_THAN_DRAFT_7.contains(keyword));
    let holder_of_false = path.last().filter(|_| matches!(error.kind(), Kind::FalseSchema));
    newer.or(holder_of_false).map_or(error.kind().keyword(), |keyword| keyword).to_owned()
}

/// The keywords of a path through a schema, without the indexes and member names between them.
fn keywords_on(path: &str) -> Vec<&str> {
    let mut keywords = Vec::new();
    let mut segments = path.split('/').skip(1);
    while let Some(segment) = segments.next() {
        if segment.parse::<usize>().is_err() {
            keywords.push(segment);
        }
        if NAMED_SUBSCHEMAS.contains(&segment) {
            segments.next();
        }
    }
    keywords
}
