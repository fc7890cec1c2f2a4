//! Tools as they are listed: names, schemas and header annotations.

use std::collections::HashSet;

use mcp_assay_schema::{Dialect, Verdict, check_schema, subschemas};

use super::{prelude::*, texts::is_sensitive};

const MAX_NAME_LENGTH: usize = 128;

pub const RULES: &[Rule] = &[
    Rule::must("tools/input-schema-valid", since(V2025_11_25), "server/tools#tool")
        .says(
            "Each inputSchema is a valid JSON Schema object in its declared dialect, or in 2020-12 if it declares \
             none.",
        )
        .how(
            "Check against the meta-schema without fetching anything; no properties and unknown keywords are \
             legal.",
        )
        .needs(need::TOOLS)
        .on(Part(|part, _| valid_at(part, part.as_tool().and(Some("/inputSchema"))?))),
    Rule::implied("tools/schemas-valid-legacy", until(V2025_06_18), "server/tools#tool")
        .says("Each inputSchema and outputSchema is a valid JSON Schema.")
        .how("No default dialect is defined here, so pass a schema that is valid in draft-07 or in 2020-12.")
        .needs(need::TOOLS)
        .on(Part(|part, _| {
            let tool = part.as_tool()?;
            all(["/inputSchema", "/outputSchema"].map(|at| match check_schema(tool.pointer(at)?, Dialect::Draft7) {
                Verdict::Valid => held(),
                _ => valid_at(part, at),
            }))
        })),
    Rule::must("schema/embedded-schemas-valid", since(V2025_11_25), "basic/index#schema-validation")
        .says(
            "Every outputSchema, requestedSchema and sampling tool schema is valid in its declared dialect, or in \
             2020-12 if it declares none.",
        )
        .how(
            "Check against the meta-schema without fetching anything; unknown keywords are legal and an unknown \
             dialect is a skip.",
        )
        .needs(need::TOOLS)
        .on(Part(|part, _| {
            all(published_schemas(part).iter().filter(|at| *at != "/inputSchema").map(|at| valid_at(part, at)))
        })),
    Rule::should("schema/dialect-2020-12-preferred", since(V2025_11_25), "basic/index#schema-dialect")
        .says("Published schemas use JSON Schema 2020-12.")
        .how("Report another $schema as advice only, since declaring draft-07 is expressly allowed.")
        .needs(need::TOOLS)
        .on(Part(|part, _| {
            all(published_schemas(part).iter().map(|at| {
                let dialect = part.value.pointer(at)?["$schema"].as_str().unwrap_or("2020-12");
                require(dialect.contains("2020-12"), "JSON Schema 2020-12", dialect)
                    .at(format_args!("{at}/$schema"))
                    .about("published schemas")
                    .at_most(Advice)
            }))
        })),
    Rule::should("tools/name-length", since(V2025_11_25), "server/tools#tool-names")
        .says("Tool names are 1 to 128 characters long.")
        .how("Measure each listed name; 64 is a limit of some clients, not of the protocol.")
        .needs(need::TOOLS)
        .on(Part(|part, _| {
            let length = part.as_tool()?["name"].as_str()?.chars().count();
            require((1..=MAX_NAME_LENGTH).contains(&length), "1 to 128 characters", length).at("/name")
        })),
    Rule::should("tools/name-characters", since(V2025_11_25), "server/tools#tool-names")
        .says("Tool names use only ASCII letters, digits, underscore, hyphen and dot.")
        .how("Match each listed name; a slash is outside the set, and any of these may come first.")
        .needs(need::TOOLS)
        .on(Part(|part, _| {
            let odd = part.as_tool()?["name"]
                .as_str()?
                .chars()
                .find(|it| !it.is_ascii_alphanumeric() && !"_-.".contains(*it));
            require(
                odd.is_none(),
                "ASCII letters, digits, `_`, `-` and `.`",
                format_args!("{:?}", odd.unwrap_or_default()),
            )
            .at("/name")
        })),
    Rule::must("tools/header-name-token", since(V2026_07_28), "server/tools#x-mcp-header")
        .says("Each x-mcp-header value is a non-empty HTTP token, and so free of spaces and control characters.")
        .how(
            "Match it against RFC 9110 tchar; a property or default value that happens to be called x-mcp-header \
             is not an annotation.",
        )
        .needs(need::TOOLS)
        .on(Part(|part, _| {
            each_annotation(part, |mark| {
                let is_token_byte = |byte: u8| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte);
                let is_token =
                    mark.name.as_str().is_some_and(|name| !name.is_empty() && name.bytes().all(is_token_byte));
                require(is_token, "an HTTP token", mark.name)
            })
        })),
    Rule::must("tools/header-name-unique", since(V2026_07_28), "server/tools#x-mcp-header")
        .says("The x-mcp-header values within one inputSchema differ from each other even when case is ignored.")
        .how("Compare per tool; reuse across tools is legal.")
        .needs(need::TOOLS)
        .on(Part(|part, _| {
            let mut seen = HashSet::new();
            each_annotation(part, |mark| {
                require(
                    seen.insert(mark.name.as_str()?.to_ascii_lowercase()),
                    "a name used once",
                    format_args!("{} again", mark.name),
                )
            })
        })),
    Rule::must("tools/header-param-type", since(V2026_07_28), "server/tools#x-mcp-header")
        .says("x-mcp-header is put only on string, integer or boolean parameters.")
        .how("Fail number, object and array; only note a type list that adds null.")
        .needs(need::TOOLS)
        .on(Part(|part, _| {
            each_annotation(part, |mark| {
                let kind = mark.schema.get("type")?;
                let is_primitive =
                    |kind: &Value| ["string", "integer", "boolean"].iter().any(|allowed| kind == allowed);
                let only_adds_null =
                    kind.is_array() && elements(kind).iter().all(|it| is_primitive(it) || it == "null");
                require(is_primitive(kind), "a string, integer or boolean parameter", kind)
                    .at_most_if(only_adds_null, Advice)
            })
        })),
    Rule::must("tools/header-param-reachable", since(V2026_07_28), "basic/transports/streamable-http#schema-extension")
        .says("x-mcp-header appears only on properties reached from the schema root through properties keys alone.")
        .how("Flag it under items, composition or conditional keywords and $ref targets; nested objects are legal.")
        .needs(need::TOOLS)
        .on(Part(|part, _| {
            each_annotation(part, |mark| {
                require(mark.is_reachable, "a property reached through `properties` alone", "one that is not")
            })
        })),
    Rule::should("tools/header-not-sensitive", since(V2026_07_28), "server/tools#x-mcp-header")
        .says("Secrets and personal data are not marked with x-mcp-header.")
        .how("Warn heuristically on names such as password or api_key and on format password.")
        .needs(need::TOOLS)
        .on(Part(|part, _| {
            each_annotation(part, |mark| {
                let property = mark.pointer.rsplit('/').next()?;
                let is_secret = is_sensitive(property, mark.schema);
                require(!is_secret, "no secret in a header", format_args!("{property:?} looks like one"))
            })
        })),
];

/// Pointers to the JSON Schemas within a part.
fn published_schemas(part: &Part) -> Vec<String> {
    let of_tool = |base: &str| ["inputSchema", "outputSchema"].map(|member| format!("{base}/{member}"));
    match (part.as_tool(), part.as_ask("elicitation/create"), part.as_ask("sampling/createMessage")) {
        (Some(_), ..) => of_tool("").into(),
        (_, Some(_), _) => vec!["/params/requestedSchema".to_owned()],
        (.., Some(params)) => {
            (0..elements(&params["tools"]).len()).flat_map(|i| of_tool(&format!("/params/tools/{i}"))).collect()
        }
        _ => Vec::new(),
    }
}

fn valid_at(part: &Part, pointer: &str) -> Judgement {
    match check_schema(part.value.pointer(pointer).filter(|schema| schema.is_object())?, Dialect::Draft2020) {
        Verdict::Valid => held(),
        Verdict::Invalid(violations) => violated(violations.first()?, pointer),
        Verdict::Undecided(_) => None,
    }
}

/// An `x-mcp-header` keyword.
struct Annotation<'a> {
    name: &'a Value,
    schema: &'a Value,
    pointer: String,
    is_reachable: bool,
}

fn each_annotation(part: &Part, mut judge: impl FnMut(&Annotation) -> Judgement) -> Judgement {
    let mut found = Vec::new();
    find_annotations(&part.as_tool()?["inputSchema"], "/inputSchema".to_owned(), true, &mut found);
    all(found.iter().map(|mark| judge(mark).at(format_args!("{}/x-mcp-header", mark.pointer))))
}

/// Goes only where subschemas are, so that a property or a default of that name is no annotation.
fn find_annotations<'a>(schema: &'a Value, pointer: String, by_properties: bool, found: &mut Vec<Annotation<'a>>) {
    for (place, child) in subschemas(schema) {
        find_annotations(child, format!("{pointer}{place}"), by_properties && place.keyword == "properties", found);
    }
    if let Some(name) = schema.get("x-mcp-header") {
        found.push(Annotation { name, schema, is_reachable: by_properties && pointer != "/inputSchema", pointer });
    }
}
