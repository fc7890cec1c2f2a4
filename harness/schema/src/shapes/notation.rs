//! Compiles the notation of `spec-cases/schemas/messages.yaml` to JSON Schema.
//!
//! The file is embedded and the tests compile all of it, so a mistake in it panics.

use std::{collections::HashMap, sync::LazyLock};

use mcp_assay_spec::{MESSAGE_SHAPES, Revision};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Method, Sender};

#[derive(Deserialize)]
struct Source {
    methods: Map<String, Value>,
    types: Map<String, Value>,
}

static SOURCE: LazyLock<Source> =
    LazyLock::new(|| serde_saphyr::from_str(MESSAGE_SHAPES).expect("messages.yaml is well formed"));

/// The methods and types of one revision.
pub(super) struct Catalogue {
    revision: Revision,
    pub methods: HashMap<(Sender, &'static str), Method>,
    pub types: HashMap<&'static str, Value>,
}

impl Catalogue {
    pub fn of(revision: Revision) -> Self {
        let types = entries(&SOURCE.types, revision).map(|(name, body)| (name, body.clone()));
        let mut catalogue = Self { revision, methods: HashMap::new(), types: types.collect() };
        for (name, entry) in entries(&SOURCE.methods, revision) {
            catalogue.add_method(name, entry);
        }
        catalogue
    }

    fn add_method(&mut self, name: &'static str, entry: &'static Value) {
        let method = Method { shape: text(&entry["shape"]), result: entry.get("result").map(text) };
        let senders = entry["from"].as_array().expect("`from` is a list");
        for sender in senders.iter().filter_map(|sender| unmark(text(sender), self.revision)) {
            let sender = match sender {
                "client" => Sender::Client,
                "server" => Sender::Server,
                other => panic!("{other:?} is not a sender"),
            };
            self.methods.insert((sender, name), method);
        }

        let envelope = match method.result {
            None => "notificationEnvelope",
            Some(_) if self.methods.contains_key(&(Sender::Client, name)) => "requestEnvelope",
            Some(_) => "serverRequestEnvelope",
        };
        let bases = entry.get("(extends)").map_or("", text);
        let mut body = entry.as_object().expect("a method is a map").clone();
        body.retain(|key, _| key.starts_with("params"));
        body.insert("(extends)".into(), format!("{envelope} {bases}").into());
        body.insert("method".into(), json!([name]));
        self.types.insert(method.shape, body.into());
    }

    /// The JSON Schema of a type, with every type that it names written out in place.
    pub fn schema(&self, name: &str) -> Option<Value> {
        self.types.get(name).map(|body| self.compile(body))
    }

    fn compile(&self, body: &Value) -> Value {
        match body {
            Value::Object(members) => self.object(members),
            Value::Array(values) if values.len() == 1 => json!({"const": values[0]}),
            Value::Array(values) => json!({"enum": values}),
            expression => self.union(text(expression)),
        }
    }

    fn object(&self, body: &Map<String, Value>) -> Value {
        let mut properties = Map::new();
        let mut required = Vec::new();
        let mut schema = json!({"type": "object"});
        let bases = body.get("(extends)").map_or("", text).split_whitespace();
        for mut base in bases.filter_map(|name| self.schema(name)) {
            if let Value::Object(inherited) = base["properties"].take() {
                properties.extend(inherited);
            }
            if let Value::Array(inherited) = base["required"].take() {
                required.retain(|name| !inherited.contains(name));
                required.extend(inherited);
            }
        }
        for (key, member) in entries(body, self.revision) {
            match key {
                "(extends)" => {}
                "(each)" => schema["additionalProperties"] = self.compile(member),
                _ => {
                    let name = key.trim_end_matches('?');
                    properties.insert(name.into(), self.compile(member));
                    required.retain(|known| known != name);
                    if name == key {
                        required.push(name.into());
                    }
                }
            }
        }
        if !properties.is_empty() {
            schema["properties"] = properties.into();
        }
        if !required.is_empty() {
            schema["required"] = required.into();
        }
        schema
    }

    fn union(&self, expression: &str) -> Value {
        let mut branches = Vec::new();
        for term in expression.split('|').filter_map(|term| self.term(term.trim())) {
            match term.get("anyOf").and_then(Value::as_array) {
                Some(nested) => branches.extend_from_slice(nested),
                None => branches.push(term),
            }
        }
        match branches.len() {
            0 => panic!("{} has no {expression}", self.revision),
            1 => branches.remove(0),
            _ => json!({"anyOf": branches}),
        }
    }

    fn term(&self, term: &str) -> Option<Value> {
        if let Some((base, range)) = term.split_once(' ') {
            let mut schema = self.term(base)?;
            let (low, high) = range.split_once("..").expect("a range is LOW..HIGH");
            let keywords = if base.ends_with("[]") { ["minItems", "maxItems"] } else { ["minimum", "maximum"] };
            for (keyword, bound) in keywords.into_iter().zip([low, high]) {
                if !bound.is_empty() {
                    schema[keyword] = bound.parse().expect("a bound is a number");
                }
            }
            return Some(schema);
        }
        if let Some(item) = term.strip_suffix("[]") {
            return Some(json!({"type": "array", "items": self.term(item)?}));
        }
        match term {
            "any" => Some(json!({})),
            "string" | "number" | "integer" | "boolean" | "object" | "null" => Some(json!({"type": term})),
            name => self.schema(name),
        }
    }
}

/// The entries that `revision` has, without their marks.
fn entries(map: &Map<String, Value>, revision: Revision) -> impl Iterator<Item = (&str, &Value)> {
    map.iter().filter_map(move |(key, value)| Some((unmark(key, revision)?, value)))
}

/// The name in `NAME [since|until|only REVISION]`, if the mark admits `revision`.
fn unmark(key: &str, revision: Revision) -> Option<&str> {
    let Some((name, mark)) = key.split_once(' ') else { return Some(key) };
    let (relation, date) = mark.split_once(' ').expect("a mark is a word and a revision");
    let marked: Revision = date.parse().expect("a mark names a revision");
    let admitted = match relation {
        "since" => revision >= marked,
        "until" => revision <= marked,
        "only" => revision == marked,
        other => panic!("{other:?} is not a mark"),
    };
    admitted.then_some(name)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}
