//! What the server has said that it offers.

use std::{
    cell::OnceCell,
    collections::{HashMap, HashSet},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash},
    rc::Rc,
};

use mcp_assay_schema::{Dialect, UserSchema};
use serde_json::Value;

use super::{Exchange, Moment};
use crate::{
    event::{ConnectionId, SendId},
    protocol::{List, declares, header, members, pointer_step},
};

const MAX_NAMESAKES: usize = 16;

/// All that any connection was shown at one revision.
#[derive(Debug, Default)]
pub struct Catalog {
    pub capabilities: Option<Value>,
    pub server_info: Value,
    pub instructions: Value,
    /// From `server/discover`.
    pub supported_versions: Vec<String>,
    pub tools: HashMap<String, Rc<Tool>>,
    pub prompts: HashMap<String, Value>,
    pub resources: HashSet<String>,
    pub templates: HashSet<String>,
    /// The lists that were followed to their last page.
    pub complete: HashSet<List>,
    /// Each after the method that gave it.
    pub cursors: HashSet<(String, String)>,
    /// The methods that have given a result.
    pub served: HashSet<String>,
    /// Some items were passed over, for want of time or memory.
    pub is_overfull: bool,
    /// Resources and templates as JSON text, which takes a tenth of the memory, by list and key.
    pub(crate) texts: HashMap<u64, Box<str>>,
    /// The items that a later one of the same list and key has replaced, likewise.
    pub(crate) replaced: HashMap<u64, Vec<Box<str>>>,
    /// Digests of the items, which are judged only once.
    pub(crate) items_seen: HashSet<u64>,
    /// The digest of the item that is stored, by list and key. One that was seen before may come back.
    pub(crate) items_stored: HashMap<u64, u64>,
}

impl Catalog {
    /// `None` while the capabilities are unknown.
    pub fn declares(&self, path: &str) -> Option<bool> {
        Some(declares(self.capabilities.as_ref()?, path))
    }

    /// For each reason why schemas of tools could not be used, a note that names the first.
    pub fn unusable_schemas(&self) -> Vec<String> {
        const MAX_NOTES: usize = 5;
        let mut tools = Vec::from_iter(&self.tools);
        tools.sort_by_key(|(name, _)| *name);
        let mut by_reason = std::collections::BTreeMap::new();
        for (name, tool) in tools {
            for (member, schema) in [("inputSchema", Some(&tool.input)), ("outputSchema", tool.output.as_ref())] {
                let Some(reason) = schema.and_then(UserSchema::unusable) else { continue };
                by_reason.entry((member, reason)).or_insert((name, 0)).1 += 1;
            }
        }
        let notes = by_reason.into_iter().take(MAX_NOTES).map(|((member, reason), (name, count))| {
            let others = if count > 1 { format!(" and {} more", count - 1) } else { String::new() };
            format!("nothing was judged by the {member} of {name}{others}: {reason}")
        });
        notes.collect()
    }

    /// `twin` is the same tool at another revision, whose compiled schemas can be shared.
    pub(crate) fn add(&mut self, list: List, key: &str, item: &Value, twin: Option<Rc<Tool>>) {
        if let Some(earlier) = self.item(list, key) {
            let replaced = self.replaced.entry(digest((list, key))).or_default();
            replaced.extend((replaced.len() < MAX_NAMESAKES).then(|| earlier.to_string().into()));
        }
        if matches!(list, List::Resources | List::Templates) {
            self.texts.insert(digest((list, key)), item.to_string().into());
        }
        let key = key.to_owned();
        match list {
            List::Tools => {
                let risk = Risk::of(item).max(self.tools.get(&key).map_or(Risk::Harmless, |namesake| namesake.risk));
                let twin = twin.filter(|twin| twin.risk == risk);
                self.tools.insert(key, twin.unwrap_or_else(|| Rc::new(Tool::new(item, risk))));
            }
            List::Prompts => drop(self.prompts.insert(key, item.clone())),
            List::Resources => drop(self.resources.insert(key)),
            List::Templates => drop(self.templates.insert(key)),
        }
    }

    /// What was last listed under a name or URI.
    pub fn item(&self, list: List, key: &str) -> Option<Value> {
        match list {
            List::Tools => Some(self.tools.get(key)?.definition.clone()),
            List::Prompts => self.prompts.get(key).cloned(),
            List::Resources | List::Templates => serde_json::from_str(self.texts.get(&digest((list, key)))?).ok(),
        }
    }

    /// What else was listed under it before that.
    pub fn namesakes(&self, list: List, key: &str) -> impl Iterator<Item = Value> {
        self.replaced.get(&digest((list, key))).into_iter().flatten().filter_map(|text| serde_json::from_str(text).ok())
    }

    /// Whether a listed resource or a template could stand for this URI.
    pub fn may_have_resource(&self, uri: &str) -> bool {
        let fits = |template: &String| uri.starts_with(template.split('{').next().unwrap_or_default());
        self.resources.contains(uri) || self.templates.iter().any(fits)
    }
}

/// What a tool's annotations say that a call may do, least first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Risk {
    Harmless,
    OpenWorld,
    Unannotated,
    Writes,
}

impl Risk {
    fn of(tool: &Value) -> Self {
        let hints = &tool["annotations"];
        match (hints["readOnlyHint"].as_bool(), hints["openWorldHint"].as_bool()) {
            (Some(true), Some(false)) => Self::Harmless,
            (Some(true), _) => Self::OpenWorld,
            _ if hints.is_null() => Self::Unannotated,
            _ => Self::Writes,
        }
    }
}

pub struct Tool {
    pub definition: Value,
    /// The worst of all that were ever listed under its name.
    pub risk: Risk,
    pub input: UserSchema,
    pub output: Option<UserSchema>,
    pub mirrored: Vec<MirroredParam>,
    is_unsatisfiable: OnceCell<bool>,
}

impl std::fmt::Debug for Tool {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.definition.fmt(f)
    }
}

/// An argument that `x-mcp-header` mirrors into a header.
#[derive(Debug)]
pub struct MirroredParam {
    pub header: String,
    /// Where it is within the arguments.
    pub pointer: String,
    pub schema: Value,
}

impl Tool {
    fn new(definition: &Value, risk: Risk) -> Self {
        let compile = |schema| UserSchema::new(schema, Dialect::Draft2020);
        let mut mirrored = Vec::new();
        find_mirrored(&definition["inputSchema"], "", &mut mirrored);
        Self {
            risk,
            input: compile(&definition["inputSchema"]),
            output: definition.get("outputSchema").filter(|schema| schema.is_object()).map(compile),
            mirrored,
            definition: definition.clone(),
            is_unsatisfiable: OnceCell::new(),
        }
    }

    /// Whether no arguments fit its schema.
    pub fn is_unsatisfiable(&self) -> bool {
        // On a copy, since the compiled schemas of thousands of tools are too large to keep.
        *self.is_unsatisfiable.get_or_init(|| UserSchema::new(self.input.raw(), Dialect::Draft2020).is_unsatisfiable())
    }
}

fn find_mirrored(schema: &Value, pointer: &str, found: &mut Vec<MirroredParam>) {
    for (name, property) in members(&schema["properties"]) {
        let pointer = format!("{pointer}/{}", pointer_step(name));
        find_mirrored(property, &pointer, found);
        if let Some(suffix) = property["x-mcp-header"].as_str() {
            let header = format!("{}{suffix}", header::PARAM_PREFIX);
            found.push(MirroredParam { header, pointer, schema: property.clone() });
        }
    }
}

/// One walk over the pages of a list.
#[derive(Debug)]
pub struct Listing {
    pub list: List,
    pub connection: ConnectionId,
    pub revision: mcp_assay_spec::Revision,
    pub client_name: Option<String>,
    pub client_capabilities: Rc<Value>,
    pub pages: Vec<SendId>,
    /// The items' names or URIs, in order.
    pub keys: Vec<String>,
    /// A digest of what the items say that they are, in any order.
    pub wording: u64,
    pub cursors: Vec<String>,
    cursor_digests: HashSet<u64>,
    /// The last page's cursor had been given before, so that paging would never end.
    pub goes_in_circles: bool,
    pub cache_scopes: Vec<Value>,
    pub started: Moment,
    pub ended: Moment,
    /// The last page has come.
    pub complete: bool,
}

impl Listing {
    pub(crate) fn starting_with(first: &Exchange, list: List) -> Self {
        Self {
            list,
            connection: first.connection,
            revision: first.revision,
            client_name: first.client_name().map(str::to_owned),
            client_capabilities: first.request.client.clone(),
            pages: Vec::new(),
            keys: Vec::new(),
            wording: 0,
            cursors: Vec::new(),
            cursor_digests: HashSet::new(),
            goes_in_circles: false,
            cache_scopes: Vec::new(),
            started: first.sent,
            ended: first.sent,
            complete: false,
        }
    }

    pub fn key_set(&self) -> HashSet<&str> {
        self.keys.iter().map(String::as_str).collect()
    }

    /// Takes in a page's `nextCursor`.
    pub(crate) fn continue_with(&mut self, next: Option<String>) {
        self.complete = next.is_none();
        self.goes_in_circles = next.as_ref().is_some_and(|cursor| !self.cursor_digests.insert(digest(cursor)));
        self.cursors.extend(next);
    }
}

pub(crate) fn digest(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}
