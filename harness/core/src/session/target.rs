//! The tools, prompts, templates and completions of a server, each as a schema to draw values from.

use std::{collections::HashSet, rc::Rc};

use iri_string::{
    spec::UriSpec,
    template::{UriTemplateStr, simple_context::SimpleContext},
};
use mcp_assay_schema::{Dialect, Hints, UserSchema};
use mcp_assay_spec::Revision;
use proptest::prelude::BoxedStrategy;
use serde_json::{Map, Value, json};

use super::{Dice, lead::Lead};
use crate::{
    event::Transport,
    ledger::{Connection, Ledger},
    protocol::{List, declares, elements, members},
};

const MAX_KEPT: usize = 64;
/// A tool that echoes its input has no end of shapes.
const MAX_SHAPES: usize = 1024;
const MAX_VARIABLES: usize = 20;
/// One in this many of the inputs breaks the schema.
const BROKEN_EVERY: usize = 6;

/// What a server offers and we may touch.
pub struct Offer {
    pub revision: Revision,
    pub transport: Transport,
    pub(super) capabilities: Value,
    pub(super) uris: Vec<String>,
    pub(super) cursors: Vec<(String, String)>,
    pub(super) targets: Vec<Target>,
    /// The tools that 2025-11-25 lets run as tasks.
    pub(super) task_tools: Vec<Target>,
}

impl Offer {
    /// From the lists that a connection was shown. `permits` is asked about each name and URI.
    pub fn new(ledger: &Ledger, connection: &Connection, permits: impl Fn(List, &str) -> bool) -> Self {
        let catalog = ledger.catalog(connection.revision);
        let capabilities = ledger.capabilities(connection).cloned().unwrap_or_default();
        let permitted = |list, names: Vec<&String>| {
            let mut names: Vec<_> = names.into_iter().filter(|name| permits(list, name)).cloned().collect();
            names.sort();
            names
        };
        let (mut targets, mut task_tools) = (Vec::new(), Vec::new());
        for name in permitted(List::Tools, catalog.tools.keys().collect()) {
            let tool = &catalog.tools[&name];
            if matches!(tool.definition["execution"]["taskSupport"].as_str(), Some("optional" | "required")) {
                task_tools.push(Target::new(format!("tool {name}"), Kind::Tool(name.clone()), tool.input.clone()));
            }
            if tool.definition["execution"]["taskSupport"] != "required" {
                targets.push(Target::new(format!("tool {name}"), Kind::Tool(name), tool.input.clone()));
            }
        }
        // Results of tools that need nothing hold values for the others.
        targets.sort_by_key(|it| !elements(&it.schema.raw()["required"]).is_empty());
        let completes = declares(&capabilities, "completions") || connection.revision == Revision::V2024_11_05;
        for name in permitted(List::Prompts, catalog.prompts.keys().collect()) {
            let arguments = elements(&catalog.prompts[&name]["arguments"]);
            let reference = json!({"type": "ref/prompt", "name": name});
            targets.extend(Target::completions(&reference, &name, arguments).filter(|_| completes));
            targets.push(Target::new(format!("prompt {name}"), Kind::Prompt(name), texts(arguments)));
        }
        for text in permitted(List::Templates, catalog.templates.iter().collect()) {
            // A server may fetch such a URI, and our values could make it name any host.
            let is_local = !text.starts_with(['{']) && !text.to_ascii_lowercase().starts_with("http");
            let Some(template) = UriTemplateStr::new(&text).ok().filter(|_| is_local) else { continue };
            let variables = template.variables().map(|it| json!({"name": it.as_str(), "required": true}));
            let (variables, reference) = (Vec::from_iter(variables), json!({"type": "ref/resource", "uri": text}));
            targets.extend(Target::completions(&reference, &text, &variables).filter(|_| completes));
            targets.push(Target::new(format!("template {text}"), Kind::Template(text), texts(&variables)));
        }
        let mut cursors = Vec::from_iter(catalog.cursors.iter().cloned());
        cursors.sort();
        Self {
            revision: connection.revision,
            transport: connection.transport,
            uris: permitted(List::Resources, catalog.resources.iter().collect()),
            capabilities,
            cursors,
            targets,
            task_tools,
        }
    }

    /// Has a tool tried with these arguments before any that are generated.
    pub fn suggest(&mut self, tool: &str, arguments: Value) {
        let target = self.targets.iter_mut().find(|it| matches!(&it.kind, Kind::Tool(name) if name == tool));
        target.into_iter().for_each(|target| target.kept.push(arguments.clone()));
    }

    pub(super) fn declares(&self, path: &str) -> bool {
        declares(&self.capabilities, path)
    }
}

/// The schema of an object with a string for each of a prompt's arguments.
fn texts(arguments: &[Value]) -> UserSchema {
    let named = || arguments.iter().take(MAX_VARIABLES).filter_map(|it| Some((it["name"].as_str()?, it)));
    let text = |it: &Value| json!({"type": "string", "description": it["description"].as_str().unwrap_or_default()});
    let properties: Map<_, _> = named().map(|(name, it)| (name.to_owned(), text(it))).collect();
    let required: HashSet<_> = named().filter(|(_, it)| it["required"] == true).map(|(name, _)| name).collect();
    let required = Vec::from_iter(properties.keys().filter(|name| required.contains(name.as_str())));
    let schema =
        json!({"type": "object", "required": required, "properties": properties, "additionalProperties": false});
    UserSchema::new(&schema, Dialect::Draft2020)
}

pub(super) enum Kind {
    Tool(String),
    Prompt(String),
    Template(String),
    /// With the reference. The value holds the argument to complete, and those for its context.
    Completion(Value, String),
}

pub(super) struct Target {
    pub label: Rc<str>,
    pub kind: Kind,
    pub schema: UserSchema,
    pub is_slow: bool,
    /// It asks the client for something, which takes a conversation of its own.
    pub asks: bool,
    /// The first value that succeeded.
    pub usual: Option<Value>,
    /// A recent result, whose values other calls can use.
    pub lead: Option<Rc<Lead>>,
    /// Values that drew a new shape of reply.
    kept: Vec<Value>,
    shapes: HashSet<u64>,
    /// The systematic values still to be sent, last first.
    planned: Option<Vec<Value>>,
    broken: Option<Vec<Value>>,
    strategy: Option<BoxedStrategy<Value>>,
}

impl Target {
    fn new(label: String, kind: Kind, schema: UserSchema) -> Self {
        let (usual, lead, kept, shapes, planned, broken, strategy) = Default::default();
        let (label, is_slow, asks) = (label.into(), false, false);
        Self { label, kind, schema, is_slow, asks, usual, lead, kept, shapes, planned, broken, strategy }
    }

    fn completions(reference: &Value, owner: &str, arguments: &[Value]) -> impl Iterator<Item = Self> {
        arguments.iter().take(MAX_VARIABLES).filter_map(|it| it["name"].as_str()).map(move |name| {
            let only = |it: &Value| json!({"name": it["name"], "required": it["name"] == name});
            let schema = texts(&Vec::from_iter(arguments.iter().map(only)));
            Self::new(format!("completion of {owner}"), Kind::Completion(reference.clone(), name.to_owned()), schema)
        })
    }

    pub fn method(&self) -> &'static str {
        match self.kind {
            Kind::Tool(_) => "tools/call",
            Kind::Prompt(_) => "prompts/get",
            Kind::Template(_) => "resources/read",
            Kind::Completion(..) => "completion/complete",
        }
    }

    /// How much there is to explore in it.
    pub fn weight(&self) -> f64 {
        match self.kind {
            Kind::Tool(_) if self.schema.raw()["properties"].as_object().is_some_and(Map::is_empty) => 0.2,
            Kind::Tool(_) => 1.0,
            Kind::Prompt(_) | Kind::Template(_) => 0.3,
            Kind::Completion(..) => 0.1,
        }
    }

    pub fn params(&self, mut value: Value) -> Value {
        match &self.kind {
            Kind::Tool(name) | Kind::Prompt(name) => {
                Value::from_iter([("name", Value::from(name.as_str())), ("arguments", value)])
            }
            Kind::Template(template) => json!({"uri": expand(template, &value)}),
            Kind::Completion(reference, name) => {
                let typed = value.as_object_mut().and_then(|all| all.shift_remove(name));
                let mut params = json!({"ref": reference, "argument": {"name": name, "value": typed}});
                if members(&value).next().is_some() {
                    params["context"] = json!({"arguments": value});
                }
                params
            }
        }
    }

    /// The value that is most likely to succeed.
    pub fn plain(&self, hints: &Hints) -> Value {
        let example = || self.schema.valid_examples(hints).into_iter().find(Value::is_object);
        match self.kind {
            Kind::Completion(_, ref name) => json!({name: ""}),
            _ => self.usual.as_ref().or(self.kept.first()).cloned().or_else(example).unwrap_or(json!({})),
        }
    }

    /// Boundaries and broken constraints in a fixed order, of which this is part `part.0` of `part.1`.
    pub fn next_planned(&mut self, hints: &Hints, part: (usize, usize)) -> Option<Value> {
        if self.planned.is_none() {
            let (mut broken, mut all) = (self.broken(hints).to_vec().into_iter(), self.kept.clone());
            for (index, valid) in self.schema.boundary_examples(hints).into_iter().enumerate() {
                all.push(valid);
                all.extend((index % BROKEN_EVERY == 1).then(|| broken.next()).flatten());
            }
            all.extend(broken);
            self.planned = Some(all.into_iter().skip(part.0).step_by(part.1).rev().collect());
        }
        self.planned.as_mut()?.pop()
    }

    fn broken(&mut self, hints: &Hints) -> &[Value] {
        if self.broken.is_none() {
            let examples = self.schema.invalid_examples(&self.plain(hints));
            self.broken = Some(examples.into_iter().map(|it| it.value).collect());
        }
        self.broken.as_deref().unwrap_or_default()
    }

    /// A valid value: new, or a change to one that was kept.
    pub fn valid(&mut self, hints: &Hints, dice: &mut Dice) -> Value {
        if let Some(kept) = dice.one_in(2).then(|| dice.one_of(&self.kept)).flatten() {
            return self.schema.mutate(kept, dice.rng());
        }
        let strategy = self.strategy.get_or_insert_with(|| self.schema.strategy(hints));
        dice.draw(strategy).unwrap_or(json!({}))
    }

    /// Mostly a valid value.
    pub fn any(&mut self, hints: &Hints, dice: &mut Dice) -> Value {
        let broken = dice.one_in(BROKEN_EVERY * 4).then(|| dice.one_of(self.broken(hints)).cloned());
        broken.flatten().unwrap_or_else(|| self.valid(hints, dice))
    }

    /// Whether no reply had this shape before.
    pub fn is_new(&mut self, shape: u64) -> bool {
        self.shapes.len() < MAX_SHAPES && self.shapes.insert(shape)
    }

    pub fn keep(&mut self, value: Value) {
        match self.kept.len() {
            MAX_KEPT => self.kept[self.shapes.len() % MAX_KEPT] = value,
            _ => self.kept.push(value),
        }
    }
}

fn expand(template: &str, variables: &Value) -> String {
    let mut context = SimpleContext::new();
    for (name, value) in members(variables) {
        context.insert(name, value.as_str().map_or_else(|| value.to_string(), str::to_owned));
    }
    let uri =
        UriTemplateStr::new(template).ok().and_then(|it| Some(it.expand::<UriSpec, _>(&context).ok()?.to_string()));
    uri.unwrap_or_else(|| template.to_owned())
}
