//! Proves our message shapes equal to the official schemas.
//!
//! `MCP_OFFICIAL_SCHEMA` names a folder that holds each revision's `schema.json` as `REVISION.json`.

use std::{collections::BTreeSet, env, fs, path::PathBuf};

use mcp_assay_schema::shapes::{self, Sender};
use mcp_assay_spec::Revision::{self, *};
use serde_json::{Map, Value, json};

/// A place where we depart from the official schema on purpose. Besides these, we drop every
/// `format`: rules of their own judge base64, URIs and URI templates.
struct Difference {
    revisions: &'static [Revision],
    pointer: &'static str,
    ours: &'static str,
    reason: &'static str,
}

const DIFFERENCES: &[Difference] = &[
    Difference {
        revisions: &[V2026_07_28],
        pointer: "/JSONValue",
        ours: "{}",
        reason: "schema.ts allows any JSON value; schema.json loses null and fractions",
    },
    Difference {
        revisions: &[V2025_06_18],
        pointer: "/ElicitResult/properties/content/additionalProperties/type",
        ours: r#"["string", "number", "boolean"]"#,
        reason: "schema.ts allows any number; schema.json loses fractions",
    },
    Difference {
        revisions: &[V2025_11_25, V2026_07_28],
        pointer: "/ElicitResult/properties/content/additionalProperties/anyOf/1/type",
        ours: r#"["string", "number", "boolean"]"#,
        reason: "schema.ts allows any number; schema.json loses fractions",
    },
];

/// Whether an official definition that none of our types uses needs no shape.
fn needs_no_shape(name: &str) -> bool {
    // The message parser judges envelopes and the standard codes.
    let envelope = name.starts_with("JSONRPC") || name.ends_with("ResultResponse");
    let standard_error = "ParseError InvalidRequestError MethodNotFoundError InvalidParamsError \
        InternalError";
    // We choose the type by method; `methods_match_the_official_unions` covers these.
    let union = "ClientRequest ClientNotification ClientResult ServerRequest ServerNotification \
        ServerResult";
    // Bases and aliases, which schema.json has already written out wherever they apply.
    let base = "Annotated BaseMetadata Cursor Icons InputResponseRequestParams JSONArray \
        Notification PaginatedRequest Request ResourceRequestParams ResultType \
        TaskAugmentedRequestParams";
    // It lives under a key of `_meta` that no official type declares.
    let undeclared = "RelatedTaskMetadata";
    let lists = [standard_error, union, base, undeclared];
    envelope || lists.iter().flat_map(|list| list.split_whitespace()).any(|each| each == name)
}

fn folder() -> PathBuf {
    env::var_os("MCP_OFFICIAL_SCHEMA").expect("MCP_OFFICIAL_SCHEMA names a folder").into()
}

fn read(path: PathBuf) -> Value {
    let text = fs::read_to_string(&path).unwrap_or_else(|why| panic!("{}: {why}", path.display()));
    serde_json::from_str(&text).unwrap()
}

/// The official definitions, with our deliberate differences applied.
fn official(revision: Revision) -> Value {
    let document = read(folder().join(format!("{revision}.json")));
    let mut definitions = document.get("$defs").unwrap_or(&document["definitions"]).clone();
    for difference in DIFFERENCES.iter().filter(|each| each.revisions.contains(&revision)) {
        let theirs = definitions.pointer_mut(difference.pointer).expect(difference.pointer);
        let ours: Value = difference.ours.parse().unwrap();
        assert_ne!(*theirs, ours, "{revision} no longer needs this: {}", difference.reason);
        *theirs = ours;
    }
    definitions
}

/// Rewrites schemas so that two spellings of one shape come out equal.
struct Normaliser<'a> {
    definitions: &'a Value,
    used: BTreeSet<String>,
}

impl Normaliser<'_> {
    fn named(&mut self, name: &str) -> Value {
        self.used.insert(name.to_owned());
        self.definitions.get(name).map_or(Value::Null, |schema| self.normalise(schema))
    }

    fn normalise(&mut self, schema: &Value) -> Value {
        let mut normal = json!({});
        assert_ne!(*schema, json!(false), "no shape forbids a member");
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            let list = || value.as_array().unwrap().iter();
            let part = match keyword.as_str() {
                "description" | "format" => continue,
                "$ref" => self.named(value.as_str().unwrap().rsplit('/').next().unwrap()),
                "allOf" => list().fold(json!({}), |all, part| merge(all, self.normalise(part))),
                "anyOf" => union(list().map(|branch| self.normalise(branch))),
                "type" if value.is_array() => union(list().map(|name| json!({"type": name}))),
                "required" | "enum" => json!({keyword: sorted(list().cloned())}),
                "items" | "additionalProperties" => json!({keyword: self.normalise(value)}),
                "properties" => {
                    let members = value.as_object().unwrap().iter();
                    let members = members.map(|(name, each)| (name.clone(), self.normalise(each)));
                    json!({keyword: members.collect::<Map<_, _>>()})
                }
                _ => json!({keyword: value}),
            };
            normal = merge(normal, part);
        }
        let keywords = normal.as_object_mut().unwrap();
        keywords.retain(|_, value| *value != json!({}));
        drop_implied_type(keywords);
        normal.sort_all_objects();
        normal
    }
}

fn drop_implied_type(keywords: &mut Map<String, Value>) {
    let sample = keywords.get("const").or_else(|| keywords.get("enum")?.get(0));
    let implied = sample.map(|value| if value.is_string() { "string" } else { "integer" });
    if implied.is_some() && keywords.get("type").and_then(Value::as_str) == implied {
        keywords.remove("type");
    }
}

/// The intersection of two normal schemas that do not contradict each other.
fn merge(left: Value, right: Value) -> Value {
    match (left, right) {
        (Value::Object(mut left), Value::Object(right)) => {
            for (key, value) in right {
                let merged = match left.remove(&key) {
                    Some(Value::Array(names)) if key == "required" => {
                        sorted(names.into_iter().chain(value.as_array().unwrap().clone())).into()
                    }
                    Some(known) => merge(known, value),
                    None => value,
                };
                left.insert(key, merged);
            }
            drop_implied_type(&mut left);
            left.into()
        }
        (left, right) => {
            assert_eq!(left, right, "cannot merge");
            left
        }
    }
}

fn union(branches: impl Iterator<Item = Value>) -> Value {
    let flat = branches.flat_map(|branch| match branch.get("anyOf") {
        Some(Value::Array(nested)) => nested.clone(),
        _ => vec![branch],
    });
    json!({"anyOf": sorted(flat)})
}

fn sorted(values: impl Iterator<Item = Value>) -> Vec<Value> {
    let mut values: Vec<_> = values.collect();
    values.sort_by_key(Value::to_string);
    values.dedup();
    values
}

fn compare(path: &str, ours: &Value, theirs: &Value, found: &mut Vec<String>) {
    match (ours, theirs) {
        _ if ours == theirs => {}
        (Value::Object(left), Value::Object(right)) => {
            for key in left.keys().chain(right.keys()).collect::<BTreeSet<_>>() {
                compare(&format!("{path}/{key}"), &ours[key], &theirs[key], found);
            }
        }
        _ => found.push(format!("{path}: ours {ours}, official {theirs}")),
    }
}

fn differences(revision: Revision, definitions: &Value) -> Vec<String> {
    let mut normaliser = Normaliser { definitions, used: BTreeSet::new() };
    let mut found = Vec::new();
    for name in shapes::names(revision) {
        let ours = normaliser.normalise(&shapes::json_schema(revision, name).unwrap());
        compare(name, &ours, &normaliser.named(name), &mut found);
    }
    let names = definitions.as_object().unwrap().keys();
    let unused = names.filter(|name| !normaliser.used.contains(*name) && !needs_no_shape(name));
    found.extend(unused.map(|name| format!("{name}: we have no such shape")));
    found
}

#[test]
#[ignore = "needs MCP_OFFICIAL_SCHEMA"]
fn shapes_equal_the_official_schemas() {
    for revision in Revision::ALL {
        let found = differences(revision, &official(revision));
        assert!(found.is_empty(), "{revision}:\n{}", found.join("\n"));
    }
}

#[test]
#[ignore = "needs MCP_OFFICIAL_SCHEMA"]
fn the_comparison_notices_a_change() {
    let changes = [
        ("/Tool", "required", json!(["name"])),
        ("/Tool/properties", "colour", json!({"type": "string"})),
        ("/Icon/properties/theme", "enum", json!(["dark"])),
        ("/Annotations/properties/priority", "maximum", json!(2)),
        ("/ContentBlock", "anyOf", json!([{"$ref": "#/$defs/TextContent"}])),
        ("/Task/properties/ttl", "type", json!("integer")),
        ("/Root", "minProperties", json!(1)),
        ("", "NewResult", json!({"type": "object"})),
    ];
    for (pointer, key, value) in changes {
        let mut definitions = official(V2025_11_25);
        definitions.pointer_mut(pointer).unwrap()[key] = value;
        assert!(!differences(V2025_11_25, &definitions).is_empty(), "missed {pointer}/{key}");
    }
}

#[test]
#[ignore = "needs MCP_OFFICIAL_SCHEMA"]
fn methods_match_the_official_unions() {
    let sides = [
        (Sender::Client, &["ClientRequest", "ClientNotification"][..]),
        (Sender::Server, &["ServerRequest", "ServerNotification", "InputRequest"]),
    ];
    for revision in Revision::ALL {
        let definitions = official(revision);
        let mut normaliser = Normaliser { definitions: &definitions, used: BTreeSet::new() };
        for (sender, unions) in sides {
            let all = union(unions.iter().map(|name| normaliser.named(name)));
            let messages = all["anyOf"].as_array().unwrap().iter();
            let theirs = messages.filter_map(|each| each["properties"]["method"]["const"].as_str());
            let theirs = Vec::from_iter(theirs.collect::<BTreeSet<_>>());
            assert_eq!(shapes::methods(revision, sender), theirs, "{revision} {sender:?}");
        }
    }
}
