//! The safe defaults. Everything that is sent passes here first, whichever case it came from.

use mcp_assay_core::{
    ledger::{Flaw, Ledger, Request, Risk},
    protocol::{INVENTED, elements},
};
use mcp_assay_spec::Revision;
use serde_json::Value;

use super::Client;
use crate::{options::Options, selection::any_matches};

/// When this many of a method's tools or resources have crossed a limit, the others are spared.
const KINDS_BEFORE_METHOD: usize = 3;

/// Why a message was not sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Withheld {
    #[error("malformed input was withheld, since the URL is not loopback; --disruptive sends it")]
    Disruptive,
    #[error("input of a kind that had ended a connection was not sent again")]
    Lethal,
    #[error("a request was withheld by the safety options")]
    Denied,
    #[error("the transport cannot carry one of its requests")]
    Unsendable,
    /// The server's `failure` says why.
    #[error("testing had to stop")]
    Stopped,
}

/// Why a tool is left alone; `None` if it may be called.
pub fn tool_refusal(options: &Options, ledger: &Ledger, revision: Revision, name: &str) -> Option<&'static str> {
    let risk_at = |revision| ledger.catalog(revision).tools.get(name).map(|tool| tool.risk);
    // The first revision has no annotations, so they are taken from the server's newest.
    let borrows = revision == Revision::V2024_11_05 && risk_at(revision) == Some(Risk::Unannotated);
    match if borrows { Revision::ALL.into_iter().rev().find_map(risk_at) } else { risk_at(revision) } {
        _ if any_matches(&options.deny_tool, name) => Some("denied by --deny-tool"),
        _ if any_matches(&options.allow_tool, name) => None,
        // A host's config holds real credentials, and an annotation is only the server's word.
        Some(Risk::Harmless) if options.servers.is_some() => Some("not allowed by name, as --servers requires"),
        Some(Risk::Harmless) => None,
        Some(Risk::OpenWorld) => Some("read-only, but not declared closed-world"),
        Some(Risk::Writes) => Some("not declared read-only"),
        Some(Risk::Unannotated) => Some("not annotated"),
        None => Some("not listed"),
    }
}

pub(super) fn admit(client: &Client, request: &Request) -> Result<(), Withheld> {
    let server = &client.server;
    let noted = |reason: Withheld| {
        server.note(client.revision(), reason.to_string());
        Err(reason)
    };
    let is_disruptive = request.flaws.iter().any(|flaw| flaw.is_disruptive()) || request.json.is_array();
    if is_disruptive && !server.settings.may_disrupt() {
        return noted(Withheld::Disruptive);
    }
    let lethal = server.quirks.lethal.borrow();
    let is_lethal = |kind: String| lethal.contains(&kind) || lethal.contains(&request.method);
    if !lethal.is_empty() && Client::kind_of_input(request).is_some_and(is_lethal) {
        return noted(Withheld::Lethal);
    }
    let mut messages = std::iter::once(&request.json).chain(elements(&request.json));
    if messages.all(|message| permits_message(client, message)) { Ok(()) } else { Err(Withheld::Denied) }
}

fn permits_message(client: &Client, message: &Value) -> bool {
    let (options, params) = (&client.server.settings.options, &message["params"]);
    let denies = |globs, name: &Value| name.as_str().is_some_and(|name| any_matches(globs, name));
    // A lenient server may read a near miss of a method as the method.
    match message["method"].as_str().unwrap_or_default().trim().to_ascii_lowercase().as_str() {
        "tools/call" => params["name"].as_str().is_none_or(|name| permits_call(client, name, &params["arguments"])),
        "resources/read" | "resources/subscribe" => !denies(&options.deny_resource, &params["uri"]),
        "prompts/get" => !denies(&options.deny_prompt, &params["name"]),
        "completion/complete" => {
            !denies(&options.deny_prompt, &params["ref"]["name"])
                && !denies(&options.deny_resource, &params["ref"]["uri"])
        }
        _ => true,
    }
}

fn permits_call(client: &Client, name: &str, arguments: &Value) -> bool {
    let server = &client.server;
    if any_matches(&server.settings.options.deny_tool, name) {
        return false;
    }
    if permits_repeated_calls(client, name, arguments) {
        return true;
    }
    server.calls_on_trust.set(server.calls_on_trust.get() + usize::from(client.trusts_names.get()));
    client.trusts_names.get()
}

fn permits_repeated_calls(client: &Client, name: &str, arguments: &Value) -> bool {
    let (options, ledger, revision) = (&client.server.settings.options, client.tap.hub.ledger(), client.revision());
    let is_the_users_change =
        |change: &crate::options::Change| change.tool == name && arguments.as_object() == Some(&change.arguments);
    let is_permitted = |name: &str| tool_refusal(options, &ledger, revision, name).is_none();
    let tools = &ledger.catalog(revision).tools;
    if options.changes.iter().any(is_the_users_change) {
        return true;
    }
    if tools.contains_key(name) {
        return is_permitted(name);
    }
    // An unlisted name is safe if we made it up, or if every tool that it could be taken for is.
    let mut lookalikes = tools.keys().filter(|listed| listed.eq_ignore_ascii_case(name.trim())).peekable();
    name.contains(INVENTED) || (lookalikes.peek().is_some() && lookalikes.all(|listed| is_permitted(listed)))
}

impl Client {
    /// Keeps what crossed a limit of ours on this connection from being sent again.
    pub fn avoid_culprit(&self) {
        let ledger = self.tap.hub.ledger();
        let Some(culprit) = self.tap.culprit().and_then(|send| ledger.exchange(send)) else { return };
        let (method, mut lethal) = (culprit.method(), self.server.quirks.lethal.borrow_mut());
        lethal.extend(Self::kind_of_input(&culprit.request));
        if lethal.iter().filter(|kind| kind.split(' ').next() == Some(method)).count() >= KINDS_BEFORE_METHOD {
            lethal.insert(method.to_owned());
        }
        if method == "ping" {
            self.server.quirks.ignores_ping.set(true);
        }
    }

    /// Groups inputs that a server is likely to die of alike. `None` for what must always be sent.
    pub fn kind_of_input(request: &Request) -> Option<String> {
        let params = &request.json["params"];
        match (request.flaws.first(), request.method.as_str()) {
            (None, "" | "initialize" | "notifications/initialized" | "ping" | "server/discover") => None,
            (None | Some(Flaw::InvalidArguments), method) => {
                Some(format!("{method} {} {} {:?}", params["name"], params["uri"], request.flaws))
            }
            (Some(flaw), _) => Some(format!("{flaw} in {:?}", request.form)),
        }
    }
}
