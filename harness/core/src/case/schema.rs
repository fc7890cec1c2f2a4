//! Keeps the published JSON Schema true to the case format.

use std::{borrow::Cow, path::Path};

use mcp_assay_schema::{Dialect, UserSchema, Verdict};
use mcp_assay_spec::Revision;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::Value;

use super::{Case, Choice};

pub fn revision(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"enum": Revision::ALL})
}

impl<T: JsonSchema> JsonSchema for Choice<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("{}OrVariable", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": [generator.subschema_for::<T>(), {"type": "string", "pattern": "^\\$\\{"}]})
    }
}

fn schema() -> Value {
    let mut schema = schemars::schema_for!(Case);
    schema.insert("title".into(), "mcp-assay case".into());
    schema.into()
}

#[test]
fn the_published_schema_matches_the_format() {
    let (expected, path) = (format!("{:#}\n", schema()), Path::new("../../docs/schemas/case.json"));
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        std::fs::write(path, &expected).unwrap();
    }
    let is_current = std::fs::read_to_string(path).unwrap().lines().eq(expected.lines());
    assert!(is_current, "docs/schemas/case.json is stale: run `UPDATE_SCHEMA=1 cargo test --lib schema`");
}

#[test]
fn the_schema_takes_the_built_in_cases_and_no_typo() {
    let schema = UserSchema::new(&schema(), Dialect::Draft2020);
    let documents = |text| {
        serde_saphyr::from_multiple_with_options::<Value>(text, serde_saphyr::options! { strict_booleans: true })
            .unwrap()
    };
    for (name, text) in mcp_assay_spec::case_files() {
        documents(text).iter().for_each(|case| assert_eq!(schema.validate(case), Verdict::Valid, "{name}"));
    }
    assert!(matches!(schema.validate(&documents("{name: a, steps: [{reqest: ping}]}")[0]), Verdict::Invalid(_)));
}
