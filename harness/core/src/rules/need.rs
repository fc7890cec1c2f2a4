//! What rules need before they can be exercised, and how a user can supply it.

use mcp_assay_reports::LACKING;
use mcp_assay_spec::Revision;

use crate::{
    ledger::Ledger,
    protocol::{declares, task},
};

#[derive(Clone, Copy)]
pub struct Need {
    /// Without this, the rule does not apply.
    condition: Condition,
    /// What would exercise the rule, where it applies.
    pub hint: &'static str,
}

#[derive(Clone, Copy)]
enum Condition {
    Always,
    Declared(&'static str),
    Undeclared(&'static str),
    /// Whether the server also speaks the revisions that have a handshake.
    Handshake(bool),
    TaskExtension,
    Protected,
}

impl Need {
    pub const TRAFFIC: Self = always("the server sent nothing that it applies to");

    pub(super) fn unmet(self, ledger: &Ledger, revision: Revision) -> Option<String> {
        let has = |path| Some(declares(ledger.catalog(revision).capabilities.as_ref()?, path));
        match self.condition {
            Condition::Declared(path) if has(path) == Some(false) => Some(format!("{LACKING} declare {path}")),
            Condition::Undeclared(path) if has(path) == Some(true) => Some(format!("the server declares {path}")),
            Condition::Handshake(wanted) if ledger.speaks_handshake() == Some(!wanted) => Some(if wanted {
                format!("{LACKING} accept initialize")
            } else {
                "the server also accepts initialize".to_owned()
            }),
            Condition::TaskExtension if !task::has_extension(ledger.catalog(revision).capabilities.as_ref()?) => {
                Some(format!("{LACKING} declare {}", task::EXTENSION))
            }
            Condition::Protected if !ledger.is_protected => Some("the server asked for no authorization".to_owned()),
            _ => None,
        }
    }
}

const fn always(hint: &'static str) -> Need {
    Need { condition: Condition::Always, hint }
}

const fn with(capability: &'static str, hint: &'static str) -> Need {
    Need { condition: Condition::Declared(capability), hint }
}

/// The need for a tool of some kind, with the settings that make one available.
macro_rules! tool {
    ($kind:literal) => {
        with("tools", concat!("needs a permitted tool ", $kind, " (--allow-tool, or `arguments` under [tools.NAME])"))
    };
}

const NOTHING_LISTED: &str = "the server lists nothing that it applies to";
const CHANGE: &str = "needs a call that changes a list or a resource ([[changes]] in mcp-assay.toml)";

pub const MALFORMED: Need = always("needs a reply to malformed input, which a remote URL gets only with --disruptive");
pub const TOOLS: Need = with("tools", NOTHING_LISTED);
pub const RESOURCES: Need = with("resources", NOTHING_LISTED);
pub const PROMPTS: Need = with("prompts", NOTHING_LISTED);
pub const COMPLETIONS: Need = with("completions", NOTHING_LISTED);
pub const NO_COMPLETIONS: Need = Need { condition: Condition::Undeclared("completions"), ..Need::TRAFFIC };
pub const SUBSCRIBE: Need = with("resources.subscribe", NOTHING_LISTED);
pub const LOGGING: Need = with("logging", Need::TRAFFIC.hint);
pub const TASK_LIST: Need = with("tasks.list", Need::TRAFFIC.hint);
pub const STATELESS_ONLY: Need = Need { condition: Condition::Handshake(false), ..Need::TRAFFIC };
pub const BOTH_ERAS: Need = Need { condition: Condition::Handshake(true), ..Need::TRAFFIC };
pub const PAGES: Need = always("needs a list with several pages");
pub const SESSION: Need = always("needs a server that issues session ids");
pub const EVENT_STREAM: Need = always("needs a server that replies with event streams");
pub const RESUMPTION: Need = always("needs a server whose event streams can be resumed");
pub const LOCAL: Need = always("needs a server on this machine");
pub const STARTED: Need = always("needs a server that we start (URL -- COMMAND), on Linux");
pub const TWO_CONNECTIONS: Need = always("needs two connections at once, and a list of at most 20 pages");
pub const LISTEN: Need = always("needs a server that acknowledges subscriptions/listen");

pub const CALL: Need = tool!("that can be called");
pub const STRUCTURED: Need = tool!("that returns structured content");
pub const MEDIA: Need = tool!("that returns media or a resource");
pub const SLOW: Need = tool!("that is slow or reports progress");
pub const LOGS: Need = tool!("that logs");
pub const ASKS: Need = tool!("that asks the client for input");
pub const MIRRORED: Need = tool!("with an x-mcp-header argument");

pub const TOOLS_CHANGE: Need = with("tools.listChanged", CHANGE);
pub const RESOURCES_CHANGE: Need = with("resources.listChanged", CHANGE);
pub const PROMPTS_CHANGE: Need = with("prompts.listChanged", CHANGE);
pub const RESOURCE_UPDATE: Need = with("resources.subscribe", CHANGE);
pub const ANY_CHANGE: Need = always(CHANGE);

const TASK: &str = "needs a permitted tool whose task does this (--allow-tool, or `arguments` under [tools.NAME])";
pub const TASKS: Need = with("tasks", Need::TRAFFIC.hint);
pub const TASK_TOOL: Need = with(task::CALLS, TASK);
pub const PLAIN_TASK_TOOL: Need = tool!("that can run as a task");
pub const CLIENT_TASKS: Need = tool!("that samples or elicits as a task on the client");
pub const EXTENSION: Need = Need { condition: Condition::TaskExtension, ..Need::TRAFFIC };
pub const EXTENSION_TOOL: Need = Need { hint: TASK, ..EXTENSION };

pub const PROTECTED: Need =
    Need { condition: Condition::Protected, hint: "needs a server whose OAuth set-up has this part" };
pub const SIGNED_IN: Need =
    Need { hint: "needs a token that the server accepts (`mcp-assay login`, or --token-env)", ..PROTECTED };
pub const TEST_ISSUER: Need =
    Need { hint: "needs a server that trusts the test issuer (--test-issuer PORT)", ..PROTECTED };
pub const SCOPES: Need = Need { hint: "needs --test-issuer PORT, and a request that takes a scope", ..PROTECTED };
pub const OWN_CLIENT: Need =
    Need { hint: "needs --register-clients, and a server that is its own authorization server", ..PROTECTED };
pub const OWN_GRANT: Need =
    Need { hint: "needs --register-clients, and a server that grants a code with nobody signing in", ..PROTECTED };
pub const USERS: Need =
    Need { hint: "needs --test-issuer PORT, and a permitted tool with a task or a requestState", ..PROTECTED };
