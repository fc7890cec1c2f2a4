//! Names, numbers and encodings that the protocol fixes, shared by the client and the rules.
//! They also share `json` and our own `markers`.

mod json;
mod markers;

use base64::{Engine, engine::general_purpose::STANDARD};
pub use mcp_assay_schema::pointer_step;
use mcp_assay_spec::Revision;
use serde_json::Value;

pub use self::{json::*, markers::*};

pub mod code {
    pub const PARSE_ERROR: i64 = -32700;
    pub const INVALID_REQUEST: i64 = -32600;
    pub const METHOD_NOT_FOUND: i64 = -32601;
    pub const INVALID_PARAMS: i64 = -32602;
    pub const INTERNAL_ERROR: i64 = -32603;
    pub const RESOURCE_NOT_FOUND: i64 = -32002;
    pub const HEADER_MISMATCH: i64 = -32020;
    pub const MISSING_CAPABILITY: i64 = -32021;
    pub const UNSUPPORTED_VERSION: i64 = -32022;
    pub const URL_ELICITATION_REQUIRED: i64 = -32042;
}

pub mod meta {
    pub const VERSION: &str = "io.modelcontextprotocol/protocolVersion";
    pub const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
    pub const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
    pub const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
    pub const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
    pub const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";
    pub const RELATED_TASK: &str = "io.modelcontextprotocol/related-task";
}

pub mod task {
    use serde_json::Value;

    /// The capability of running tool calls as tasks, in 2025-11-25.
    pub const CALLS: &str = "tasks.requests.tools.call";
    pub const EXTENSION: &str = "io.modelcontextprotocol/tasks";
    /// The extension's methods.
    pub const METHODS: [&str; 3] = ["tasks/get", "tasks/update", "tasks/cancel"];

    /// A server that is silent for this long about a client's task has stopped polling it.
    pub const QUIET: std::time::Duration = std::time::Duration::from_millis(2250);

    pub fn has_extension(capabilities: &Value) -> bool {
        capabilities["extensions"].get(EXTENSION).is_some()
    }

    pub fn is_terminal(task: &Value) -> bool {
        matches!(task["status"].as_str(), Some("completed" | "failed" | "cancelled"))
    }
}

pub mod header {
    pub const SESSION: &str = "Mcp-Session-Id";
    pub const VERSION: &str = "MCP-Protocol-Version";
    pub const METHOD: &str = "Mcp-Method";
    pub const NAME: &str = "Mcp-Name";
    pub const PARAM_PREFIX: &str = "Mcp-Param-";
    pub const LAST_EVENT_ID: &str = "Last-Event-ID";
}

/// Least severe first.
pub const LOG_LEVELS: [&str; 8] = ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"];

pub fn severity(level: &Value) -> Option<usize> {
    LOG_LEVELS.iter().position(|known| level == known)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum List {
    Tools,
    Resources,
    Templates,
    Prompts,
}

impl List {
    pub const ALL: [Self; 4] = [Self::Tools, Self::Resources, Self::Templates, Self::Prompts];

    pub fn from_method(method: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|list| list.method() == method)
    }

    pub fn method(self) -> &'static str {
        ["tools/list", "resources/list", "resources/templates/list", "prompts/list"][self as usize]
    }

    /// The member of the result that holds the items.
    pub fn member(self) -> &'static str {
        ["tools", "resources", "resourceTemplates", "prompts"][self as usize]
    }

    /// The member that identifies an item.
    pub fn key(self) -> &'static str {
        ["name", "uri", "uriTemplate", "name"][self as usize]
    }

    pub fn noun(self) -> &'static str {
        ["tool", "resource", "template", "prompt"][self as usize]
    }

    /// How a finding names an item.
    pub fn subject(self, item: &Value) -> Option<String> {
        Some(format!("{} {}", self.noun(), item[self.key()].as_str()?))
    }

    pub fn capability(self) -> &'static str {
        ["tools", "resources", "resources", "prompts"][self as usize]
    }

    /// The notification that says that this list has changed.
    pub fn changed(self) -> String {
        format!("notifications/{}/list_changed", self.capability())
    }
}

/// The server capability, as a dotted path, that a method or notification belongs to.
pub fn capability_of(method: &str) -> Option<&'static str> {
    Some(match method {
        "tools/list" | "tools/call" => "tools",
        "resources/list" | "resources/templates/list" | "resources/read" => "resources",
        "prompts/list" | "prompts/get" => "prompts",
        "resources/subscribe" | "resources/unsubscribe" | "notifications/resources/updated" => "resources.subscribe",
        "completion/complete" => "completions",
        "logging/setLevel" => "logging",
        "tasks/list" => "tasks.list",
        "notifications/tools/list_changed" => "tools.listChanged",
        "notifications/resources/list_changed" => "resources.listChanged",
        "notifications/prompts/list_changed" => "prompts.listChanged",
        _ => return None,
    })
}

/// Whether `capabilities` has the one at a dotted path, such as `tools.listChanged`.
pub fn declares(capabilities: &Value, path: &str) -> bool {
    !matches!(path.split('.').fold(capabilities, crate::lookup::Lookup::member), Value::Null | Value::Bool(false))
}

/// The member of `params` that names the tool, prompt or resource which a method runs.
pub fn name_member(method: &str) -> Option<&'static str> {
    match method {
        "tools/call" | "prompts/get" => Some("name"),
        "resources/read" => Some("uri"),
        _ => None,
    }
}

/// The request that shows at the least cost that a server still answers.
pub fn cheapest_method(revision: Revision) -> &'static str {
    if revision.is_stateless() { "server/discover" } else { "ping" }
}

pub fn is_request_id(id: &Value) -> bool {
    id.is_string() || is_integer(id)
}

/// The blocks of a `content` that is one block or an array of them.
pub fn blocks(content: &Value) -> &[Value] {
    content.as_array().map_or(std::slice::from_ref(content), Vec::as_slice)
}

pub fn base64_header(text: &str) -> String {
    format!("=?base64?{}?=", STANDARD.encode(text))
}

pub fn base64_payload(header: &str) -> Option<&str> {
    header.strip_prefix("=?base64?")?.strip_suffix("?=")
}

fn is_header_safe(text: &str) -> bool {
    text.bytes().all(|byte| byte == b'\t' || (0x20..0x7f).contains(&byte))
}

/// A value as `Mcp-Name` and `Mcp-Param-*` carry it; `None` for values that no header mirrors.
pub fn encode_header(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if is_header_safe(text) && text.trim() == text && base64_payload(text).is_none() => {
            Some(text.clone())
        }
        Value::String(text) => Some(base64_header(text)),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// `None` when the header holds characters that it must not.
pub fn decode_header(header: &str) -> Option<String> {
    let header = Some(header.trim_matches([' ', '\t'])).filter(|header| is_header_safe(header))?;
    match base64_payload(header) {
        Some(payload) => String::from_utf8(STANDARD.decode(payload).ok()?).ok(),
        None => Some(header.to_owned()),
    }
}
