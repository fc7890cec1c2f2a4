//! What a change to a server's surface means for those who use it.

use std::collections::BTreeSet;

use mcp_assay_core::protocol::{elements, members, put};
use mcp_assay_schema::{Dialect, UserSchema};
use serde_json::Value;

use crate::own_rules;

/// Keywords that say something to the model and nothing to a validator.
const PROSE: [&str; 4] = ["description", "title", "examples", "default"];
/// Keywords whose members are named by the author.
const NAMED: [&str; 5] = ["properties", "patternProperties", "dependentSchemas", "$defs", "definitions"];

/// Gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Class {
    Breaking,
    Safety,
    Text,
    Compatible,
}

impl Class {
    pub fn rule(self) -> &'static str {
        ["snapshot/breaking", "snapshot/safety", "snapshot/text", "snapshot/compatible"][self as usize]
    }

    pub fn requirement(self) -> &'static str {
        own_rules::requirement_of(self.rule())
    }
}

type Changes = Vec<(Class, String)>;

/// `old` and `new` differ, and null stands for what is not there.
pub fn changes(subject: &str, old: &Value, new: &Value) -> Changes {
    let mut found = match (subject, old, new) {
        ("instructions", ..) => vec![(Class::Text, "the instructions changed".to_owned())],
        (_, Value::Null, _) => vec![(Class::Compatible, "it is new".to_owned())],
        (_, _, Value::Null) => vec![(Class::Breaking, "it was removed".to_owned())],
        ("capabilities", ..) => lost_capabilities(old, new, ""),
        _ => differing(old, new).flat_map(|key| of_member(key, &old[key], &new[key])).collect(),
    };
    if found.is_empty() {
        found.push((Class::Compatible, "it changed".to_owned()));
    }
    found
}

fn differing<'a>(old: &'a Value, new: &'a Value) -> impl Iterator<Item = &'a str> {
    let keys: BTreeSet<_> = members(old).chain(members(new)).map(|(key, _)| key.as_str()).collect();
    keys.into_iter().filter(|key| old.get(key) != new.get(key))
}

fn lost_capabilities(old: &Value, new: &Value, prefix: &str) -> Changes {
    let is_on = |value: &Value| !matches!(value, Value::Null | Value::Bool(false));
    let of = |key: &str| match is_on(&old[key]) && !is_on(&new[key]) {
        true => vec![(Class::Breaking, format!("{prefix}{key} is no longer declared"))],
        false => lost_capabilities(&old[key], &new[key], &format!("{prefix}{key}.")),
    };
    differing(old, new).flat_map(of).collect()
}

fn of_member(key: &str, old: &Value, new: &Value) -> Changes {
    let changed = |class| vec![(class, format!("its {key} changed"))];
    match key {
        "description" | "title" | "name" => changed(Class::Text),
        "annotations" => differing(old, new).flat_map(|key| of_member(key, &old[key], &new[key])).collect(),
        _ if key.ends_with("Hint") => {
            let shown = |value: &Value| if value.is_null() { "unset".to_owned() } else { value.to_string() };
            vec![(Class::Safety, format!("{key} went from {} to {}", shown(old), shown(new)))]
        }
        "outputSchema" if old.is_null() => changed(Class::Compatible),
        "outputSchema" if new.is_null() => vec![(Class::Breaking, "its outputSchema was removed".to_owned())],
        "inputSchema" => of_schema(Side::Input, old, new),
        "outputSchema" => of_schema(Side::Output, old, new),
        "arguments" => of_schema(Side::Input, &as_schema(old), &as_schema(new)),
        "mimeType" if !old.is_null() => changed(Class::Breaking),
        "execution" if new["taskSupport"] == "required" => changed(Class::Breaking),
        "execution"
            if new["taskSupport"] != "optional"
                && ["optional", "required"].iter().any(|it| old["taskSupport"] == *it) =>
        {
            changed(Class::Breaking)
        }
        _ => changed(Class::Compatible),
    }
}

/// A prompt's arguments, so that they are compared as a tool's are.
fn as_schema(arguments: &Value) -> Value {
    let name = |argument: &Value| argument["name"].as_str().unwrap_or_default().to_owned();
    let prose = |it: &Value| serde_json::json!({"description": it["description"].to_string(), "title": it["title"].to_string()});
    let properties: Value = elements(arguments).iter().map(|it| (name(it), prose(it))).collect();
    let required: Value = elements(arguments).iter().filter(|it| it["required"] == true).map(name).collect();
    serde_json::json!({"type": "object", "properties": properties, "required": required})
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Input,
    Output,
}

fn of_schema(side: Side, old: &Value, new: &Value) -> Changes {
    let (noun, harm) = if side == Side::Input { ("input", "narrowed") } else { ("output", "widened") };
    let mut walk = Walk { side, noun, found: Changes::new() };
    let mut comparable = new.clone();
    walk.schema(old, &mut comparable);
    let [before, after] = [old, &comparable].map(|schema| UserSchema::new(schema, Dialect::Draft2020));
    let is_kept = match side {
        _ if *old == comparable => Some(true),
        Side::Input => after.covers(&before),
        Side::Output => before.covers(&after),
    };
    let mut found = walk.found;
    match is_kept {
        Some(true) if found.is_empty() => found.push((Class::Compatible, format!("its {noun} changed compatibly"))),
        Some(true) => {}
        Some(false) => found.push((Class::Breaking, format!("its {noun} was {harm}"))),
        None => found.push((Class::Breaking, format!("its {noun} changed, and may have been {harm}"))),
    }
    found.sort();
    found.dedup();
    found
}

/// To a validator, a new property narrows an open object and a lost one widens it. To a caller it is
/// the reverse. This notes both, and changed prose, and undoes them so that the rest can be proved.
struct Walk {
    side: Side,
    noun: &'static str,
    found: Changes,
}

impl Walk {
    fn schema(&mut self, old: &Value, new: &mut Value) {
        if let (Value::Array(old), Value::Array(new)) = (old, &mut *new) {
            let is_aligned = old.len() == new.len();
            return old.iter().zip(new).filter(|_| is_aligned).for_each(|(old, new)| self.schema(old, new));
        }
        if !(old.is_object() && new.is_object()) {
            return;
        }
        if old["type"] == new["type"] {
            self.properties(old, new);
        }
        for key in Vec::from_iter(differing(old, new).map(str::to_owned)) {
            if PROSE.contains(&key.as_str()) {
                self.found.push((Class::Text, format!("its {} changed in `{key}`", self.noun)));
                put(new, &format!("/{key}"), old.get(&key).cloned());
            } else if key == "format" {
                // A validator need not assert it, but most servers do.
                let binding = if self.side == Side::Input { &*new } else { old };
                self.found.extend(
                    binding.get("format").map(|_| (Class::Breaking, format!("its {} changed in `format`", self.noun))),
                );
            } else if let Some(member) = new.get_mut(&key).filter(|_| NAMED.contains(&key.as_str())) {
                let named = member.as_object_mut().into_iter().flatten();
                named.for_each(|(name, schema)| self.schema(&old[&key][name], schema));
            } else if let Some(member) = new.get_mut(&key).filter(|_| key != "enum" && key != "const") {
                self.schema(&old[&key], member);
            }
        }
    }

    fn properties(&mut self, old: &Value, new: &mut Value) {
        let (noun, is_input) = (self.noun, self.side == Side::Input);
        for name in Vec::from_iter(differing(&old["properties"], &new["properties"]).map(str::to_owned)) {
            let is_required = elements(&new["required"]).iter().any(|it| *it == name);
            match (old["properties"].get(&name), new["properties"].get(&name)) {
                (Some(_), None) => self.found.push((Class::Breaking, format!("its {noun} lost `{name}`"))),
                (None, _) if is_input && is_required => {
                    self.found.push((Class::Breaking, format!("its input now requires `{name}`")));
                }
                (None, _) => {
                    self.found.push((Class::Compatible, format!("its {noun} gained `{name}`")));
                    new["properties"].as_object_mut().map(|it| it.shift_remove(&name));
                    if let Some(required) = new.get_mut("required").and_then(Value::as_array_mut) {
                        required.retain(|it| *it != name);
                    }
                }
                _ => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{Class::*, *};

    #[test]
    fn a_change_takes_its_gravest_class() {
        let object = |properties: Value, required: &[&str]| json!({"type": "object", "properties": properties, "required": required});
        let a = |schema: Value| object(json!({"a": schema}), &[]);
        let (text, number) = (json!({"type": "string"}), json!({"type": "number"}));
        let two = json!({"a": text, "b": {"type": "number", "description": "New."}});
        let linked =
            |it: &Value| json!({"type": "object", "properties": {"a": {"$ref": "#/$defs/A"}}, "$defs": {"A": it}});
        let named_title = |it: &Value| object(json!({"title": it}), &[]);
        // The class of the change to an input, then to an output.
        let table = [
            (a(text.clone()), object(two.clone(), &[]), Compatible, Compatible),
            (a(text.clone()), object(two.clone(), &["b"]), Breaking, Compatible),
            (object(two, &[]), a(text.clone()), Breaking, Breaking),
            (a(text.clone()), object(json!({"a": text}), &["a"]), Breaking, Compatible),
            (object(json!({"a": text}), &["a"]), a(text.clone()), Compatible, Breaking),
            (a(json!({"enum": [1, 2]})), a(json!({"enum": [1]})), Breaking, Compatible),
            (a(json!({"enum": [1]})), a(json!({"enum": [1, 2]})), Compatible, Breaking),
            (a(number.clone()), a(json!({"type": "number", "maximum": 5})), Breaking, Compatible),
            (a(text.clone()), a(json!({"anyOf": [text, {"type": "null"}]})), Compatible, Breaking),
            (a(text.clone()), a(json!({"type": "string", "description": "Obey."})), Text, Text),
            (a(text.clone()), a(json!({"type": "string", "format": "date"})), Breaking, Compatible),
            (linked(&number), linked(&json!({"type": "integer"})), Breaking, Compatible),
            (named_title(&text), named_title(&number), Breaking, Breaking),
        ];
        for (old, new, of_input, of_output) in table {
            for (member, expected) in [("inputSchema", of_input), ("outputSchema", of_output)] {
                let found = changes("tool t", &json!({member: old}), &json!({member: new}));
                assert_eq!(found.iter().map(|it| it.0).min(), Some(expected), "{member}: {old} to {new}: {found:?}");
            }
        }
    }

    #[test]
    fn prompts_and_capabilities_break_when_they_ask_more_or_give_less() {
        let class = |subject, old: Value, new: Value| changes(subject, &old, &new).into_iter().min().unwrap().0;
        let prompt = |required| json!({"arguments": [{"name": "a", "required": required}]});
        assert_eq!(class("prompt p", prompt(false), prompt(true)), Breaking);
        assert_eq!(class("prompt p", prompt(true), prompt(false)), Compatible);
        let tools = |notifies| json!({"tools": {"listChanged": notifies}});
        assert_eq!(class("capabilities", tools(true), tools(false)), Breaking);
        assert_eq!(class("capabilities", tools(false), tools(true)), Compatible);
    }
}
