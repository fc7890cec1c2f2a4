//! Keeps the published JSON Schema, and the manual, true to the options.

use std::{borrow::Cow, path::Path};

use mcp_assay_core::protocol::members;
use mcp_assay_schema::{Dialect, UserSchema, Verdict};
use mcp_assay_spec::Revision;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

use super::{Options, RevisionChoice, Time};

impl JsonSchema for RevisionChoice {
    fn schema_name() -> Cow<'static, str> {
        "Revision".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"enum": Vec::from_iter(Revision::ALL.map(Revision::as_str).into_iter().chain(["all"]))})
    }
}

impl JsonSchema for Time {
    fn schema_name() -> Cow<'static, str> {
        "Time".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["string", "number"], "examples": ["500ms", "5s", "2m"]})
    }
}

fn schema() -> Value {
    let mut schema = Value::from(schemars::schema_for!(Options));
    schema["title"] = "mcp-assay.toml".into();
    let lists = members(&schema["properties"])
        .filter(|(key, it)| it["type"] == "array" && !["command", "changes"].contains(&key.as_str()));
    let lists: Vec<_> = lists.map(|(key, _)| format!("/properties/{key}")).collect();
    // These take one value in place of a list.
    for pointer in lists.iter().map(String::as_str).chain(["/$defs/ToolSettings/properties/arguments"]) {
        let list = schema.pointer_mut(pointer).unwrap();
        let many = json!({"type": "array", "items": list["items"]});
        *list = json!({"description": list["description"], "anyOf": [list["items"], many]});
    }
    schema
}

#[test]
fn the_published_schema_matches_the_options() {
    let (expected, path) = (format!("{:#}\n", schema()), Path::new("../../docs/schemas/config.json"));
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        std::fs::write(path, &expected).unwrap();
    }
    let is_current = std::fs::read_to_string(path).unwrap().lines().eq(expected.lines());
    assert!(is_current, "docs/schemas/config.json is stale: run `UPDATE_SCHEMA=1 cargo test --lib schema`");
}

#[test]
fn the_schema_and_the_reader_agree() {
    let schema = UserSchema::new(&schema(), Dialect::Draft2020);
    let texts = [
        (include_str!("../../../../fixtures/reference/mcp-assay.toml"), true),
        ("revision = 'all'\nonly = ['a', 'b']\ntimeout = 3\n[tools.a]\narguments = { b = 1 }", true),
        ("command = 'node server.js'", false),
        ("revision = '2020-01-01'", false),
        ("update-baseline = true", false),
        ("[tools.a]\nargs = {}", false),
    ];
    for (text, is_valid) in texts {
        assert_eq!(toml::from_str::<Options>(text).is_ok(), is_valid, "{text}");
        assert_eq!(schema.validate(&toml::from_str(text).unwrap()) == Verdict::Valid, is_valid, "{text}");
    }
}

#[test]
fn the_manual_has_every_option() {
    let manual = std::fs::read_to_string("../../docs/configuration.md").unwrap();
    let command = <Options as clap::Args>::augment_args(clap::Command::new("any"));
    for flag in command.get_arguments().filter_map(clap::Arg::get_long) {
        assert!(manual.contains(&format!("`--{flag}")), "docs/configuration.md lacks --{flag}");
    }
}
