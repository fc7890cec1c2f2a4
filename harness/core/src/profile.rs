//! Describes a server from what it has listed.

use std::collections::HashSet;

use mcp_assay_reports::{Access, Profile, ToolProfile};
use serde_json::Value;

use crate::{
    Secrets,
    ledger::Catalog,
    protocol::{elements, members},
    shorten,
};

const BYTES_PER_TOKEN: usize = 4;
const MAX_SUMMARY: usize = 120;
const MAX_INSTRUCTIONS: usize = 600;

/// The caller adds what only it knows: the target, the transport and the authorization.
pub fn profile(catalog: &Catalog, secrets: &Secrets) -> Profile {
    let brief = |text: &Value, limit| {
        let text = secrets.mask(text.as_str().unwrap_or_default());
        shorten(&Vec::from_iter(text.split_whitespace().take(limit)).join(" "), limit)
    };
    let describe = |tool: &Value| {
        let (hints, schema) = (&tool["annotations"], tool["inputSchema"].to_string());
        let description = tool["description"].as_str().unwrap_or_default();
        let (mut prose, mut terms) = (vec![description], HashSet::new());
        sort_strings(&tool["inputSchema"], &mut prose, &mut terms);
        // A plain word such as `search` may be a tool's name by chance.
        let is_foreign = |word: &&str| {
            let is_compound = word.contains(['_', '-'])
                || (word.starts_with(char::is_lowercase) && word.contains(char::is_uppercase));
            is_compound && !catalog.tools.contains_key(*word) && !terms.contains(word)
        };
        let words = prose.iter().flat_map(|text| text.split(|it: char| !it.is_alphanumeric() && !"_-".contains(it)));
        ToolProfile {
            name: brief(&tool["name"], 2 * MAX_SUMMARY),
            access: match (hints["readOnlyHint"].as_bool(), hints["destructiveHint"].as_bool()) {
                (Some(true), _) => Access::Read,
                (_, Some(false)) => Access::Write,
                (_, Some(true)) => Access::Destructive,
                _ => Access::Undeclared,
            },
            open_world: hints["openWorldHint"].as_bool(),
            tokens: (tool["name"].as_str().map_or(0, str::len) + description.len() + schema.len())
                .div_ceil(BYTES_PER_TOKEN),
            summary: brief(&tool["description"], MAX_SUMMARY),
            mentions: words.filter(is_foreign).map(|word| secrets.mask(word).into_owned()).collect(),
        }
    };
    let mut tools: Vec<_> = catalog.tools.values().map(|tool| describe(&tool.definition)).collect();
    tools.sort_by(|a, b| a.name.cmp(&b.name));
    Profile {
        name: brief(&catalog.server_info["name"], MAX_SUMMARY),
        version: brief(&catalog.server_info["version"], MAX_SUMMARY),
        instructions: brief(&catalog.instructions, MAX_INSTRUCTIONS),
        instruction_tokens: catalog.instructions.as_str().map_or(0, str::len).div_ceil(BYTES_PER_TOKEN),
        prompts: catalog.prompts.len(),
        resources: catalog.resources.len() + catalog.templates.len(),
        tools,
        ..Profile::default()
    }
}

/// Parts a schema's descriptions from its own names and values.
fn sort_strings<'a>(value: &'a Value, prose: &mut Vec<&'a str>, terms: &mut HashSet<&'a str>) {
    terms.extend(value.as_str());
    elements(value).iter().for_each(|element| sort_strings(element, prose, terms));
    for (name, member) in members(value) {
        terms.insert(name);
        match member.as_str().filter(|_| name == "description") {
            Some(text) => prose.push(text),
            None => sort_strings(member, prose, terms),
        }
    }
}
