//! Legal tools that hosts or model APIs are reported to reject. The reports, and which hosts they
//! concern, are in `reports/hosts.tsv`.

use mcp_assay_schema::subschemas;

use super::prelude::*;
use crate::protocol::pointer_step;

/// Of 64 characters, `mcp__SERVER__` takes 19 if the user calls the server by a name of 12.
const MAX_NAME_LENGTH: usize = 45;
const MAX_PROPERTY_NAME_LENGTH: usize = 64;

const fn portable(id: &'static str, requirement: &'static str) -> Rule {
    Rule::advice(id, ALL)
        .says(requirement)
        .how(
            "It rests on public reports, which docs/hosts.md cites; no host is run. --host NAME makes it fail the \
             run.",
        )
        .needs(need::TOOLS)
}

pub const RULES: &[Rule] = &[
    portable("hosts/name-length", "A tool's name leaves room for the prefix that hosts give it.").on(Part(
        |part, _| {
            let length = name(part)?.chars().count();
            require(length <= MAX_NAME_LENGTH, "at most 45 characters", format_args!("{length} characters at /name"))
                .at("/name")
        },
    )),
    portable("hosts/name-characters", "A tool's name has only ASCII letters, digits, `_` and `-`.").on(Part(
        |part, _| {
            let odd = name(part)?.chars().find(|it| !it.is_ascii_alphanumeric() && !"_-".contains(*it));
            odd.map_or_else(held, |odd| broken("`_` in its place", format_args!("{odd:?} at /name")).at("/name"))
        },
    )),
    portable("hosts/name-start", "A tool's name starts with a letter or `_`.").on(Part(|part, _| {
        let first = name(part)?.chars().next()?;
        require(first.is_ascii_alphabetic() || first == '_', "a letter first", format_args!("{first:?} at /name"))
            .at("/name")
    })),
    portable("hosts/property-names", "Argument names have at most 64 ASCII letters, digits, `_`, `.` and `-`.").on(
        Part(|part, _| {
            let is_plain = |name: &str| name.bytes().all(|it| it.is_ascii_alphanumeric() || b"_.-".contains(&it));
            let mut names = members(&input(part)?["properties"]).map(|(name, _)| name);
            let odd = names.find(|it| !is_plain(it) || !(1..=MAX_PROPERTY_NAME_LENGTH).contains(&it.len()));
            let at = odd.map(|name| format!("/inputSchema/properties/{}", pointer_step(name)));
            found(at, "an unusual name", "a plain name, such as `filter` for `$filter` or `ids` for `ids[]`")
        }),
    ),
    portable("hosts/root-combinator", "An inputSchema has no oneOf, anyOf or allOf at its root.").on(Part(
        |part, _| {
            let at =
                one_of(input(part)?, &["oneOf", "anyOf", "allOf"]).map(|keyword| format!("/inputSchema/{keyword}"));
            found(
                at,
                "a combinator",
                "one flat object, with the constraint told in the description and checked by the tool",
            )
        },
    )),
    portable("hosts/root-properties", "An inputSchema has `properties`, even if it is empty.").on(Part(|part, _| {
        let at = input(part)?.get("properties").is_none().then(|| "/inputSchema".to_owned());
        found(at, "no `properties`", r#""properties": {}"#)
    })),
    portable("hosts/array-items", "Every array in an inputSchema has `items`.").on(Part(|part, _| {
        let is_array = |kind: &Value| kind == "array" || elements(kind).contains(&"array".into());
        let lacks_items =
            |schema: &Value| (is_array(&schema["type"]) && schema.get("items").is_none()).then_some("type");
        found(search(input(part)?, &lacks_items), "an array without `items`", r#"`items`, if only "items": {}"#)
    })),
    portable("hosts/type-list", "`type` in an inputSchema is one name, not a list.").on(Part(|part, _| {
        let at = search(input(part)?, &|schema| schema["type"].is_array().then_some("type"));
        found(at, "a list of types", "one type; an argument that may be null is left out of `required` instead")
    })),
    portable("hosts/exclusive-bounds", "An inputSchema has no exclusiveMinimum or exclusiveMaximum.").on(Part(
        |part, _| {
            let at = search(input(part)?, &|schema| one_of(schema, &["exclusiveMinimum", "exclusiveMaximum"]));
            found(at, "an exclusive bound", "`minimum` or `maximum`, as in Zod's .min(1) for .positive()")
        },
    )),
    portable("hosts/enum-strings", "Every `enum` in an inputSchema lists only strings.").on(Part(|part, _| {
        let is_mixed = |schema: &Value| elements(&schema["enum"]).iter().any(|it| !it.is_string()).then_some("enum");
        found(
            search(input(part)?, &is_mixed),
            "a value that is no string",
            "strings, or bounds with the values told in the description",
        )
    })),
    portable("hosts/references", "An inputSchema has no `$ref`.").on(Part(|part, _| {
        let at = search(input(part)?, &|schema| one_of(schema, &["$ref"]));
        found(at, "a reference", "the definition written out in its place")
    })),
    portable("hosts/pattern-lookaround", "No `pattern` in an inputSchema looks ahead or behind.").on(Part(
        |part, _| {
            let looks_around = |schema: &Value| {
                let pattern = schema["pattern"].as_str()?.replace(r"\\", "").replace(r"\(", "");
                ["(?=", "(?!", "(?<=", "(?<!"].iter().any(|it| pattern.contains(it)).then_some("pattern")
            };
            found(
                search(input(part)?, &looks_around),
                "a lookaround",
                "a plainer pattern, or `format` alone, as for Zod 4's email check",
            )
        },
    )),
    portable("hosts/output-dialect", "An outputSchema does not declare draft-07.").on(Part(|part, _| {
        let dialect = part.as_tool()?.get("outputSchema")?["$schema"].as_str().unwrap_or_default();
        found(
            dialect.contains("draft-07").then(|| "/outputSchema/$schema".to_owned()),
            "draft-07",
            "2020-12, or no `$schema`",
        )
    })),
];

fn name<'a>(part: &Part<'a>) -> Option<&'a str> {
    part.as_tool()?["name"].as_str()
}

fn input<'a>(part: &Part<'a>) -> Option<&'a Value> {
    part.as_tool()?.get("inputSchema").filter(|schema| schema.is_object())
}

fn one_of(schema: &Value, keywords: &[&'static str]) -> Option<&'static str> {
    keywords.iter().copied().find(|keyword| schema.get(keyword).is_some())
}

fn found(pointer: Option<String>, what: &str, portable: &str) -> Judgement {
    pointer.map_or_else(held, |pointer| broken(portable, format_args!("{what} at {pointer}")).at(pointer))
}

/// The pointer to the first keyword that `objects` names in an inputSchema or its subschemas.
fn search(schema: &Value, objects: &dyn Fn(&Value) -> Option<&'static str>) -> Option<String> {
    fn within(schema: &Value, objects: &dyn Fn(&Value) -> Option<&'static str>) -> Option<String> {
        let below = || {
            subschemas(schema).find_map(|(place, child)| within(child, objects).map(|rest| format!("{place}{rest}")))
        };
        objects(schema).map(|keyword| format!("/{keyword}")).or_else(below)
    }
    within(schema, objects).map(|pointer| format!("/inputSchema{pointer}"))
}
