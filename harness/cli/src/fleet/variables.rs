//! The `${variables}` of Claude Code, VS Code and Cursor.

use std::path::{MAIN_SEPARATOR_STR, Path, PathBuf};

use mcp_assay_core::{Secrets, protocol::elements};
use serde_json::Value;

pub struct Variables<'a> {
    workspace: PathBuf,
    /// What VS Code would ask the user for.
    inputs: &'a Value,
    pub secrets: Secrets,
}

impl<'a> Variables<'a> {
    pub fn new(config: &Path, inputs: &'a Value) -> Self {
        let mut workspace = std::path::absolute(config).unwrap_or_default();
        workspace.pop();
        if workspace.ends_with(".vscode") || workspace.ends_with(".cursor") {
            workspace.pop();
        }
        Self { workspace, inputs, secrets: Secrets::default() }
    }

    pub fn fill(&mut self, template: &Value) -> Result<String, String> {
        let Some(mut rest) = template.as_str() else { return Ok(template.to_string()) };
        let mut text = String::new();
        while let Some((before, (name, after))) =
            rest.split_once("${").and_then(|(before, tail)| Some((before, tail.split_once('}')?)))
        {
            text += before;
            text += &self.value(name)?;
            rest = after;
        }
        Ok(text + rest)
    }

    pub fn path(&mut self, template: &Value) -> Result<PathBuf, String> {
        let path = self.fill(template)?;
        Ok(self.workspace.join(path))
    }

    fn value(&mut self, name: &str) -> Result<String, String> {
        let shown = |path: &Path| Ok(path.to_string_lossy().into_owned());
        let (variable, default) = match name {
            "workspaceFolder" | "workspaceRoot" => return shown(&self.workspace),
            "workspaceFolderBasename" => return shown(self.workspace.file_name().unwrap_or_default().as_ref()),
            "userHome" => return shown(&std::env::home_dir().unwrap_or_default()),
            "pathSeparator" | "/" => return Ok(MAIN_SEPARATOR_STR.to_owned()),
            _ => self.source(name),
        };
        match std::env::var(&variable).ok().filter(|value| !value.is_empty() || default.is_none()) {
            Some(value) => {
                self.secrets.add_named(&variable, &value);
                Ok(value)
            }
            None => {
                default.ok_or_else(|| format!("its entry uses ${{{name}}}: set the environment variable {variable}"))
            }
        }
    }

    /// The environment variable that gives a value, and the value without it.
    fn source(&self, name: &str) -> (String, Option<String>) {
        if let Some(id) = name.strip_prefix("input:") {
            let input = elements(self.inputs).iter().find(|input| input["id"] == id);
            let suffix = id.replace(|it: char| !it.is_ascii_alphanumeric(), "_").to_uppercase();
            return (format!("MCP_INPUT_{suffix}"), input.and_then(|it| it["default"].as_str()).map(str::to_owned));
        }
        let name = name.strip_prefix("env:").unwrap_or(name);
        name.split_once(":-").map_or((name.to_owned(), None), |(name, default)| (name.into(), Some(default.into())))
    }
}
