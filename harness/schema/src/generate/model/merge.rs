//! Merges the keywords of subschemas that must all hold into forms, one for each type.

use std::{collections::HashSet, sync::Arc};

use serde_json::Value;

use super::flatten::{Conjunction, Flattener, Request};
use crate::{
    generate::{
        form::{Array, Count, Form, Kind, Member, Object, Others, Range, Text},
        role::Role,
    },
    type_of,
    user::graph::Node,
};

const MAX_DESCRIPTION_CHARS: usize = 1000;
const MAX_LISTED: usize = 256;
const MAX_SAMPLES: usize = 4;

/// The keywords that suggest a type when `type` is absent.
const SUGGESTIONS: [(&str, &[&str]); 4] = [
    ("object", &["properties", "required", "additionalProperties", "patternProperties"]),
    ("array", &["items", "prefixItems", "contains", "minItems"]),
    ("string", &["pattern", "format", "minLength", "maxLength"]),
    ("number", &["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"]),
];
const ANY_TYPE: [&str; 6] = ["string", "number", "boolean", "object", "array", "null"];

pub(super) struct Merged<'a> {
    nodes: Vec<&'a Node>,
    name: &'a str,
    description: Arc<str>,
}

impl<'a> Merged<'a> {
    pub fn new(nodes: Vec<&'a Node>, request: &'a Request) -> Self {
        let mut merged = Self { nodes, name: &request.name, description: request.description.clone() };
        let own = merged.values("description").find_map(Value::as_str);
        if let Some(own) = own {
            merged.description = own.chars().take(MAX_DESCRIPTION_CHARS).collect::<String>().into();
        }
        merged
    }

    pub fn forms(&self, flattener: &mut Flattener<'_>, is_root: bool) -> Vec<Form> {
        let kinds: Vec<_> = match self.listed() {
            Some(values) if values.is_empty() => Vec::new(),
            Some(values) => vec![Kind::Listed(values)],
            None => self.types(is_root).iter().filter_map(|name| self.kind(name, flattener)).collect(),
        };
        let examples = self.values("examples").filter_map(Value::as_array).flatten();
        let samples = examples.chain(self.values("example")).take(MAX_SAMPLES);
        let samples: Vec<_> = samples.chain(self.values("default")).cloned().collect();
        let format = self.values("format").find_map(Value::as_str);
        let form = |kind| {
            let role = match kind {
                Kind::Text(_) => Role::of_text(self.name, &self.description, format),
                Kind::Number(_) => Role::of_number(self.name, &self.description),
                _ => Role::Free,
            };
            let (name, description) = (self.name.to_owned(), self.description.clone());
            Form { kind, name, description, role, samples: samples.clone() }
        };
        kinds.into_iter().map(form).collect()
    }

    fn values(&self, keyword: &'static str) -> impl Iterator<Item = &'a Value> {
        self.nodes.iter().filter_map(move |node| node.keywords.get(keyword))
    }

    fn targets(&self, keyword: &'static str) -> Conjunction {
        self.nodes.iter().flat_map(|node| node.targets(keyword)).collect()
    }

    fn listed(&self) -> Option<Vec<Value>> {
        let lists = self.values("enum").filter_map(Value::as_array).map(Vec::as_slice);
        let lists: Vec<_> = self.values("const").map(std::slice::from_ref).chain(lists).collect();
        let (first, others) = lists.split_first()?;
        let allowed = first
            .iter()
            .take(MAX_LISTED)
            .filter(|value| others.iter().all(|list| list.contains(value)) && self.allows(type_of(value)));
        let mut values: Vec<_> = allowed.cloned().collect();
        values.sort_by_key(Value::is_null);
        Some(values)
    }

    fn allows(&self, name: &str) -> bool {
        self.values("type")
            .all(|declared| names(declared).any(|each| each == name || (each, name) == ("number", "integer")))
    }

    fn types(&self, is_root: bool) -> Vec<&'a str> {
        if let Some(declared) = self.values("type").next() {
            let narrowed = |name| if name == "number" && !self.allows(name) { "integer" } else { name };
            return names(declared).map(narrowed).filter(|name| self.allows(name)).collect();
        }
        let is_used =
            |keyword: &&'static str| self.values(keyword).next().is_some() || !self.targets(keyword).is_empty();
        match SUGGESTIONS.iter().find(|(_, keywords)| keywords.iter().any(is_used)) {
            Some((name, _)) => vec![name],
            None if is_root => vec!["object"],
            None => ANY_TYPE.into(),
        }
    }

    fn kind(&self, name: &str, flattener: &mut Flattener<'_>) -> Option<Kind> {
        Some(match name {
            "null" => Kind::Listed(vec![Value::Null]),
            "boolean" => Kind::Listed(vec![false.into(), true.into()]),
            "number" | "integer" => Kind::Number(self.range(name == "integer")?),
            "array" => Kind::Array(self.array(flattener)?),
            "object" => Kind::Object(self.object(flattener)?),
            _ => {
                let patterns = self.values("pattern").filter_map(Value::as_str);
                Kind::Text(Text {
                    length: self.count("minLength", "maxLength")?,
                    patterns: patterns.map(|source| flattener.pattern(source)).collect(),
                    has_format: self.values("format").next().is_some(),
                })
            }
        })
    }

    fn count(&self, min: &'static str, max: &'static str) -> Option<Count> {
        let limits = |keyword| self.values(keyword).filter_map(Value::as_f64).map(|n| n as usize);
        let (min, max) = (limits(min).max().unwrap_or(0), limits(max).min().unwrap_or(usize::MAX));
        (min <= max).then_some(Count { min, max })
    }

    fn range(&self, is_integer: bool) -> Option<Range> {
        let limits = |keyword| self.values(keyword).filter_map(Value::as_f64);
        // Draft 4 makes a bound exclusive with a flag.
        let open = |keyword, bound| {
            let is_flagged = self.values(keyword).any(|flag| *flag == true);
            limits(keyword).chain(limits(bound).filter(move |_| is_flagged))
        };
        let lows = limits("minimum").chain(open("exclusiveMinimum", "minimum").map(f64::next_up));
        let highs = limits("maximum").chain(open("exclusiveMaximum", "maximum").map(f64::next_down));
        // A server whose schema names a machine type refuses what that cannot hold.
        let (least, most) = match self.values("format").find_map(Value::as_str) {
            Some("int32") => (i32::MIN.into(), i32::MAX.into()),
            Some("uint32") => (0.0, u32::MAX.into()),
            Some("int64" | "int") => (i64::MIN as f64, (i64::MAX as f64).next_down()),
            Some("uint64" | "uint") => (0.0, (i64::MAX as f64).next_down()),
            _ => (f64::MIN, f64::MAX),
        };
        let (low, high) = (lows.fold(least, f64::max), highs.fold(most, f64::min));
        let range = Range { low, high, step: limits("multipleOf").reduce(f64::max), is_integer };
        range.nearest(0.0).map(|_| range)
    }

    fn array(&self, flattener: &mut Flattener<'_>) -> Option<Array> {
        let mut place = |subschemas| flattener.place(subschemas, self.name, &self.description);
        let rest = |node: &'a Node| {
            let keywords = ["items", "additionalItems", "unevaluatedItems"];
            keywords.into_iter().find_map(|keyword| node.targets(keyword).next())
        };
        let prefixes: Vec<Vec<_>> = self.nodes.iter().map(|node| node.targets("prefixItems").collect()).collect();
        let prefix: Vec<_> = (0..prefixes.iter().map(Vec::len).max().unwrap_or(0))
            .map(|index| {
                let own =
                    self.nodes.iter().zip(&prefixes).filter_map(|(node, prefix)| {
                        prefix.get(index).copied().or_else(|| node.targets("items").next())
                    });
                place(own.collect())
            })
            .collect();
        let items: Conjunction = self.nodes.iter().copied().filter_map(rest).collect();

        let mut length = self.count("minItems", "maxItems")?;
        let mut contains = None;
        if let Some(&wanted) = self.targets("contains").first() {
            let mut count = self.count("minContains", "maxContains")?;
            if self.values("minContains").next().is_none() {
                count.min = 1;
            }
            length.min = length.nearest(prefix.len().saturating_add(count.min));
            contains = Some((place([&items[..], &[wanted]].concat()), count));
        }
        let is_unique = self.values("uniqueItems").any(|flag| *flag == true);
        Some(Array { length, prefix, items: place(items), contains, is_unique })
    }

    fn object(&self, flattener: &mut Flattener<'_>) -> Option<Object> {
        let required: Vec<_> = self.values("required").flat_map(names).collect();
        let declared = self.nodes.iter().flat_map(|node| node.edges_of("properties"));
        let all = declared.map(|edge| edge.name.as_str()).chain(required.iter().copied());
        let mut seen = HashSet::new();
        let mut members = Vec::new();
        for name in all.filter(|name| seen.insert(*name)) {
            let subschemas = self.subschemas_for(name, flattener)?;
            members.push(Member {
                name: name.to_owned(),
                place: flattener.place(subschemas, name, &Arc::default()),
                is_required: required.contains(&name),
                companions: self.companions(name, flattener),
            });
        }

        // A schema that lists members and says nothing of others does not invite them.
        let mut values = self.targets("additionalProperties");
        let by_pattern = self.nodes.iter().flat_map(|node| node.edges_of("patternProperties")).next();
        let others = (members.is_empty() || !values.is_empty() || by_pattern.is_some()).then(|| {
            if let Some(edge) = by_pattern {
                values = vec![edge.to];
            }
            let says_something = |&id: &usize| {
                let node = &flattener.graph.nodes[id];
                !node.keywords.is_empty() || !node.edges.is_empty()
            };
            Others {
                are_described: values.iter().any(says_something),
                names: flattener.place(self.targets("propertyNames"), "", &Arc::default()),
                pattern: by_pattern.map(|edge| flattener.pattern(&edge.name)),
                values: flattener.place(values, self.name, &Arc::default()),
            }
        });
        Some(Object { size: self.count("minProperties", "maxProperties")?, members, others })
    }

    fn subschemas_for(&self, name: &str, flattener: &mut Flattener<'_>) -> Option<Conjunction> {
        let mut all = Vec::new();
        for node in &self.nodes {
            if !flattener.spend(1 + node.edges.len() / 64) {
                return None;
            }
            let before = all.len();
            let by_name = node.edges_of("properties").filter(|edge| edge.name == name);
            let by_pattern =
                node.edges_of("patternProperties").filter(|edge| flattener.pattern(&edge.name).matches(&name.into()));
            all.extend(by_name.chain(by_pattern).map(|edge| edge.to));
            if all.len() == before {
                all.extend(node.targets("additionalProperties"));
            }
        }
        Some(all)
    }

    fn companions(&self, name: &str, flattener: &Flattener<'_>) -> Vec<String> {
        let lists = self.values("dependentRequired").filter_map(|lists| lists.get(name));
        let edges = self.nodes.iter().flat_map(|node| &node.edges);
        let schemas = edges.filter(|edge| edge.keyword.starts_with("dependen") && edge.name == name);
        let required = schemas.filter_map(|edge| flattener.graph.nodes[edge.to].keywords.get("required"));
        lists.chain(required).flat_map(names).map(str::to_owned).collect()
    }
}

/// The strings of a keyword that holds one or a list of them.
fn names(value: &Value) -> impl Iterator<Item = &str> {
    let list = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    list.iter().filter_map(Value::as_str)
}
