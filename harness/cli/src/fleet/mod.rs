//! The servers in a host's config file, each as options of its own.

pub mod shadowing;
mod variables;

use std::{collections::BTreeMap, path::Path};

use jsonc_parser::ParseOptions;
use mcp_assay_core::protocol::{elements, members};
use serde_json::Value;
use variables::Variables;

use crate::{
    error::UsageError,
    files,
    options::{Member, Options},
    selection::any_matches,
    suggest::nearest,
};

/// A server's name, with its options or what is wrong with its entry.
pub type Listed = (String, Result<Options, String>);

/// The servers that these options select, by name.
pub fn read(path: &Path, options: &Options) -> Result<Vec<Listed>, UsageError> {
    let syntax = ParseOptions { allow_missing_commas: false, ..ParseOptions::default() };
    let config: Value = jsonc_parser::parse_to_serde_value(&files::read(path)?, &syntax)
        .map_err(|error| files::problem(path, error))?;
    let mut entries = entries(&config);
    if entries.is_empty() {
        return Err(files::problem(path, "it has no enabled server under `mcpServers` or `servers`"));
    }
    let names = || entries.keys().map(String::as_str);
    if let Some(glob) = options.server.iter().find(|it| !names().any(|name| any_matches(&[it.to_string()], name))) {
        let advice = nearest(glob, names()).map(|it| format!("; did you mean {it}?")).unwrap_or_default();
        return Err(files::problem(path, format_args!("--server {glob:?} matches no server{advice}")));
    }
    entries.retain(|name, _| options.server.is_empty() || any_matches(&options.server, name));
    let is_ours = |index: usize| options.shard.is_none_or(|it| index % it.count as usize + 1 == it.index as usize);
    let ours = entries.into_iter().enumerate().filter(|(index, _)| is_ours(*index));
    let listed = |(name, entry): (String, &Value)| {
        let own = server(&name, entry, Variables::new(path, &config["inputs"]), options);
        (name, own)
    };
    Ok(ours.map(|(_, entry)| listed(entry)).collect())
}

/// Claude Code also keeps servers under each project, and VS Code under `mcp` in its settings.
fn entries(config: &Value) -> BTreeMap<String, &Value> {
    let top = [&config["mcpServers"], &config["servers"], &config["mcp"]["servers"], &config["mcp.servers"]];
    let top = top.into_iter().flat_map(members).map(|(name, entry)| (name.clone(), entry));
    let of_projects = members(&config["projects"]).flat_map(|(folder, project)| {
        members(&project["mcpServers"]).map(move |(name, entry)| (format!("{name} in {folder}"), entry))
    });
    top.chain(of_projects).filter(|(_, entry)| entry["disabled"] != true && entry["enabled"] != false).collect()
}

fn server(name: &str, entry: &Value, mut variables: Variables, shared: &Options) -> Result<Options, String> {
    let mut options = shared.clone();
    for (key, is_list) in [("args", true), ("env", false), ("headers", false)] {
        if !(entry[key].is_null() || if is_list { entry[key].is_array() } else { entry[key].is_object() }) {
            return Err(format!("its `{key}` is not {}", if is_list { "a list" } else { "an object" }));
        }
    }
    let url = [&entry["url"], &entry["serverUrl"]].into_iter().find(|it| !it.is_null());
    match (url, &entry["command"]) {
        (None, Value::Null) => return Err("its entry has neither `command` nor `url`".to_owned()),
        (Some(url), command) if command.is_null() || entry["type"] != "stdio" => {
            options.url = Some(variables.fill(url)?)
        }
        (_, command) => {
            let words = std::iter::once(command).chain(elements(&entry["args"]));
            options.command = words.map(|word| variables.fill(word)).collect::<Result<_, _>>()?;
        }
    }
    let mut env = Vec::new();
    if let Some(file) = entry.get("envFile") {
        env.extend(env_file(&variables.path(file)?)?);
    }
    for (key, value) in members(&entry["env"]).filter(|(_, value)| !value.is_null()) {
        env.push(format!("{key}={}", variables.fill(value)?));
    }
    for (key, value) in members(&entry["headers"]) {
        options.header.push(format!("{key}: {}", variables.fill(value)?.replace("${", "$${")));
    }
    let folder = entry.get("cwd").map(|it| variables.path(it)).transpose()?;
    if folder.as_ref().is_some_and(|it| !it.is_dir()) {
        return Err("its `cwd` is not a folder".to_owned());
    }
    for globs in [&mut options.allow_tool, &mut options.deny_tool] {
        let own: Vec<_> =
            globs.iter().filter_map(|it| it.strip_prefix(name)?.strip_prefix(':')).map(Into::into).collect();
        globs.extend(own);
    }
    options.member = Some(Member { name: name.to_owned(), folder, env, secrets: variables.secrets });
    Ok(options)
}

fn env_file(path: &Path) -> Result<Vec<String>, String> {
    let text = files::read(path).map_err(|error| format!("its `envFile` {error}"))?;
    let entries = dotenvy::from_read_iter(text.as_bytes()).map(|it| it.map(|(name, value)| format!("{name}={value}")));
    // The parser's own message would quote the line.
    entries.collect::<Result<_, _>>().map_err(|_| "a line of its `envFile` is not NAME=value".to_owned())
}
