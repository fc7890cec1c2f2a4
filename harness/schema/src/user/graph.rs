//! A schema as a graph of its subschemas, with references resolved.
//!
//! It takes in the keywords of every draft: a server often enforces one that the dialect ignores.

use std::{collections::HashMap, error::Error, fmt, ptr};

use jsonschema::{Draft, ReferencingError, Registry, Retrieve, Uri};
use serde_json::{Map, Value};

use crate::{
    extent::Extent,
    subschemas::{DEFINITIONS, FOR_PARTS, IN_PLACE, NAMED_SUBSCHEMAS},
    violation::quote,
};

const BASE_URI: &str = "json-schema:///";

const REFERENCES: [&str; 3] = ["$ref", "$dynamicRef", "$recursiveRef"];

/// The subschemas that validation can reach. The first is the root.
pub(crate) struct Graph {
    pub nodes: Vec<Node>,
    /// Whether a reference's target can depend on the way that led to it.
    pub is_dynamic: bool,
}

#[derive(Default)]
pub(crate) struct Node {
    pub is_false: bool,
    /// The keywords that hold no subschema.
    pub keywords: Map<String, Value>,
    pub edges: Vec<Edge>,
    /// The size of its keywords and edges.
    pub size: usize,
}

pub(crate) struct Edge {
    /// Every kind of reference is `$ref`, and a list under `items` is `prefixItems`.
    pub keyword: &'static str,
    /// The member name or pattern, where the keyword has one.
    pub name: String,
    pub to: usize,
}

impl Edge {
    /// Whether the subschema applies to the same value as its parent.
    pub fn stays_in_place(&self) -> bool {
        IN_PLACE.contains(&self.keyword) || matches!(self.keyword, "$ref" | "dependentSchemas" | "dependencies")
    }
}

impl Node {
    pub fn edges_of(&self, keyword: &'static str) -> impl Iterator<Item = &Edge> {
        self.edges.iter().filter(move |edge| edge.keyword == keyword)
    }

    pub fn targets(&self, keyword: &'static str) -> impl Iterator<Item = usize> {
        self.edges_of(keyword).map(|edge| edge.to)
    }
}

pub(crate) enum Unresolved {
    /// A local reference that leads nowhere.
    Dangling(String),
    Unreadable,
}

impl fmt::Display for Unresolved {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dangling(reference) => write!(f, "the $ref {} leads nowhere", quote(reference)),
            Self::Unreadable => f.write_str("the schema has an $id or $ref that we cannot follow"),
        }
    }
}

impl From<ReferencingError> for Unresolved {
    fn from(_: ReferencingError) -> Self {
        Self::Unreadable
    }
}

/// Stands in for every other document, so that local references can be resolved all the same.
struct NoFetching;

impl Retrieve for NoFetching {
    fn retrieve(&self, _: &Uri<String>) -> Result<Value, Box<dyn Error + Send + Sync>> {
        Ok(Value::Object(Map::new()))
    }
}

impl Graph {
    pub fn of(schema: &Value, draft: Draft) -> Result<Self, Unresolved> {
        let root = draft.create_resource_ref(schema);
        let registry = Registry::new().retriever(NoFetching).draft(draft);
        let registry = registry.add(BASE_URI, root)?.prepare()?;
        let resolver = registry.resolver(jsonschema::uri::from_str(BASE_URI)?);

        let mut nodes = Vec::new();
        let mut found = vec![(schema, resolver.in_subresource(root)?)];
        let mut ids = HashMap::from([(ptr::from_ref(schema), 0)]);
        let (mut has_dynamic_reference, mut has_inner_resource) = (false, false);
        while let Some((schema, resolver)) = found.get(nodes.len()).cloned() {
            has_inner_resource |= resolver.base_uri() != found[0].1.base_uri();
            let mut node = Node { is_false: *schema == Value::Bool(false), ..Node::default() };
            let mut link = |keyword, name: &str, target, resolver| {
                let to = *ids.entry(ptr::from_ref(target)).or_insert_with(|| {
                    found.push((target, resolver));
                    found.len() - 1
                });
                node.edges.push(Edge { keyword, name: name.to_owned(), to });
            };
            for (keyword, value) in schema.as_object().into_iter().flatten() {
                if let Some(reference) = value.as_str().filter(|_| REFERENCES.contains(&&**keyword)) {
                    has_dynamic_reference |= keyword != "$ref";
                    match resolver.lookup(reference) {
                        Ok(target) => link("$ref", "", target.contents(), target.resolver().clone()),
                        Err(_) if !reference.starts_with('#') => {}
                        Err(error) => return Err(unresolved(reference, &error)),
                    }
                } else if let Some((keyword, parts)) = subschemas(keyword, value) {
                    for (name, part) in parts {
                        let inner = resolver.in_subresource(draft.create_resource_ref(part))?;
                        link(keyword, name, part, inner);
                    }
                } else if !DEFINITIONS.contains(&keyword.as_str()) {
                    node.keywords.insert(keyword.clone(), value.clone());
                }
            }
            // Draft-07's `dependencies` also holds lists of names.
            if let Some(lists) = schema.get("dependencies") {
                node.keywords.entry("dependentRequired").or_insert_with(|| lists.clone());
            }
            let sizes = node.keywords.values().map(|value| Extent::of(value).size);
            node.size = 1 + node.edges.len() + sizes.sum::<usize>();
            nodes.push(node);
        }
        Ok(Self { nodes, is_dynamic: has_dynamic_reference && has_inner_resource })
    }
}

/// Percent-encodes references such as `#/$defs/Page[é]`, which schema generators write as they are.
pub(super) fn escape_references(schema: &mut Value) {
    match schema {
        Value::Array(items) => items.iter_mut().for_each(escape_references),
        Value::Object(members) => {
            for (keyword, value) in members {
                match (keyword.as_str(), value) {
                    ("const" | "enum", _) => {}
                    ("$ref", Value::String(reference)) if !reference.contains('%') => {
                        if let Some(pointer) = reference.strip_prefix('#') {
                            *reference = jsonschema::uri::pointer_reference(pointer);
                        }
                    }
                    (_, value) => escape_references(value),
                }
            }
        }
        _ => {}
    }
}

fn unresolved(reference: &str, error: &ReferencingError) -> Unresolved {
    match error {
        ReferencingError::PointerToNowhere { .. }
        | ReferencingError::InvalidArrayIndex { .. }
        | ReferencingError::NoSuchAnchor { .. } => Unresolved::Dangling(reference.to_owned()),
        _ => Unresolved::Unreadable,
    }
}

type Parts<'a> = Vec<(&'a str, &'a Value)>;

fn subschemas<'a>(keyword: &str, value: &'a Value) -> Option<(&'static str, Parts<'a>)> {
    if let Some(known) = NAMED_SUBSCHEMAS.into_iter().find(|known| *known == keyword) {
        let named = value.as_object()?.iter().filter(|(_, part)| !part.is_array());
        return Some((known, named.map(|(name, part)| (name.as_str(), part)).collect()));
    }
    let known = IN_PLACE.into_iter().chain(FOR_PARTS).find(|known| *known == keyword)?;
    Some(match value {
        Value::Array(list) => {
            let keyword = if known == "items" { "prefixItems" } else { known };
            (keyword, list.iter().map(|part| ("", part)).collect())
        }
        single => (known, vec![("", single)]),
    })
}
