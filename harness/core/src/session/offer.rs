//! What a server offers, turned into targets.

use std::collections::HashSet;

use iri_string::template::UriTemplateStr;
use mcp_assay_schema::{Dialect, UserSchema};
use mcp_assay_spec::Revision;
use serde_json::{Map, Value, json};

use super::{
    lead::is_own_uri,
    target::{Kind, Target},
};
use crate::{
    event::Transport,
    ledger::{Connection, Ledger},
    protocol::{List, declares, elements},
};

const MAX_VARIABLES: usize = 20;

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
            targets.extend(completions(&reference, &name, arguments).filter(|_| completes));
            targets.push(Target::new(format!("prompt {name}"), Kind::Prompt(name), texts(arguments)));
        }
        for text in permitted(List::Templates, catalog.templates.iter().collect()) {
            let Some(template) = UriTemplateStr::new(&text).ok().filter(|_| is_own_uri(&text)) else { continue };
            let variables = template.variables().map(|it| json!({"name": it.as_str(), "required": true}));
            let (variables, reference) = (Vec::from_iter(variables), json!({"type": "ref/resource", "uri": text}));
            targets.extend(completions(&reference, &text, &variables).filter(|_| completes));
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
        target.into_iter().for_each(|target| target.suggest(arguments.clone()));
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

fn completions(reference: &Value, owner: &str, arguments: &[Value]) -> impl Iterator<Item = Target> {
    arguments.iter().take(MAX_VARIABLES).filter_map(|it| it["name"].as_str()).map(move |name| {
        let only = |it: &Value| json!({"name": it["name"], "required": it["name"] == name});
        let schema = texts(&Vec::from_iter(arguments.iter().map(only)));
        Target::new(format!("completion of {owner}"), Kind::Completion(reference.clone(), name.to_owned()), schema)
    })
}
