//! What a rule is shown, and the questions that several rules ask of it.

use mcp_assay_schema::secret_names::holds_credential;
use mcp_assay_spec::Revision;
use serde_json::Value;

use crate::{
    Secrets,
    event::Transport,
    ledger::{
        Catalog, Connection, Exchange, Fate, Form, Kind, Ledger, Listing, Message, Moment, SeenEvent, Tool, digest,
    },
    protocol::{INVENTED, List, code, declares, elements, meta, same_scalar},
    wire::{Framing, Reading, SseFields},
};

pub struct Scene<'a> {
    pub ledger: &'a Ledger,
    pub connection: &'a Connection,
    pub revision: Revision,
    pub secrets: Secrets,
}

impl<'a> Scene<'a> {
    pub fn catalog(&self) -> &'a Catalog {
        self.ledger.catalog(self.revision)
    }

    /// Whether the server declared a capability; `None` while its capabilities are unknown.
    pub fn declares(&self, path: &str) -> Option<bool> {
        Some(declares(self.ledger.capabilities(self.connection)?, path))
    }

    /// This connection's exchanges, oldest first.
    pub fn history(&self) -> impl DoubleEndedIterator<Item = &'a Exchange> + use<'a> {
        self.ledger.history(self.connection.id)
    }

    pub fn pending(&self) -> impl DoubleEndedIterator<Item = &'a Exchange> + use<'a> {
        self.ledger.pending(self.connection.id)
    }

    /// The exchanges of every connection at this revision, oldest first.
    pub fn everywhere(&self) -> impl DoubleEndedIterator<Item = &'a Exchange> + use<'a> {
        let revision = self.revision;
        self.ledger.exchanges().filter(move |exchange| exchange.revision == revision)
    }

    /// The other sound requests that asked the same, on any connection, newest first.
    pub fn twins<'b>(&self, of: &'b Exchange) -> impl Iterator<Item = &'a Exchange> + use<'a, 'b> {
        self.ledger.twins(of)
    }

    /// The twins whose success shows that this request could be served. One that declared other capabilities shows
    /// nothing about a request that was refused for lacking one.
    pub fn controls<'b>(&self, of: &'b Exchange) -> impl Iterator<Item = &'a Exchange> + use<'a, 'b> {
        let lacks_one = of.code() == Some(code::MISSING_CAPABILITY);
        self.twins(of).filter(move |it| !lacks_one || it.meta(meta::CAPABILITIES) == of.meta(meta::CAPABILITIES))
    }

    /// The calls at this revision that have become tasks, newest first.
    pub fn task_calls(&self) -> impl Iterator<Item = &'a Exchange> + use<'a> {
        let revision = self.revision;
        self.ledger.task_calls().filter(move |call| call.revision == revision)
    }

    /// The complete listings of a list at this revision, oldest first.
    pub fn listings(&self, list: List) -> impl DoubleEndedIterator<Item = &'a Listing> + use<'a> {
        let revision = self.revision;
        self.ledger.listings.iter().filter(move |it| it.list == list && it.revision == revision && it.complete)
    }

    /// What a message answers or reports on.
    pub fn owner(&self, message: &Message) -> Option<&'a Exchange> {
        self.ledger.exchange(message.about?)
    }

    /// The HTTP request whose response carried a message.
    pub fn carrier(&self, message: &Message) -> Option<&'a Exchange> {
        self.ledger.exchange(message.stream?)
    }

    /// The exchange that a retry answers, or whose stream a GET resumes.
    pub fn predecessor(&self, exchange: &Exchange) -> Option<&'a Exchange> {
        self.ledger.exchange(exchange.request.continues?)
    }

    pub fn tool(&self, call: &Exchange) -> Option<&'a Tool> {
        let name = call.name().filter(|_| call.method() == "tools/call")?;
        self.catalog().tools.get(name).map(AsRef::as_ref)
    }

    /// Whether the server lacks the method altogether, which is one fault and not one for each probe.
    pub fn lacks_method(&self, exchange: &Exchange) -> bool {
        exchange.code() == Some(code::METHOD_NOT_FOUND) && !self.catalog().served.contains(exchange.method())
    }

    /// Whether the unlisted tool or prompt that was served may have appeared since the listing.
    pub fn may_be_new(&self, list: List, request: &Exchange) -> bool {
        let name = request.name().or(request.params()["ref"]["name"].as_str());
        let may_go_unheard = self.connection.transport == Transport::Http || self.revision.is_stateless();
        let may_change = || self.declares(&format!("{}.listChanged", list.capability())) == Some(true);
        request.result().is_some()
            && name.is_some_and(|name| !name.contains(INVENTED))
            && (self.connection.heard(&list.changed()).next().is_some() || (may_go_unheard && may_change()))
    }

    /// Whether nothing can tell the server who sent a request. Any setting that we mask may.
    pub fn is_anonymous(&self, exchange: &Exchange) -> bool {
        let mut headers = exchange.request.http.iter().flat_map(|head| &head.headers.0);
        self.secrets.is_empty() && !headers.any(|(name, _)| holds_credential(name))
    }

    /// The client's response to a request from the server.
    pub fn answer_to(&self, ask: &Message) -> Option<&'a Exchange> {
        self.history().find(|it| {
            it.sent > ask.at
                && it.request.form == Form::Response
                && same_scalar(&it.request.json["id"], &ask.json["id"])
        })
    }

    /// Whether the server refused `initialize`, and so is of the stateless era only.
    pub fn is_stateless_only(&self) -> bool {
        self.ledger.speaks_handshake() == Some(false)
    }

    /// Whether this tool, prompt or resource has been seen to ask for input, so that its failure
    /// may be due to our answers or capabilities.
    pub fn asks_for_input(&self, call: &Exchange) -> bool {
        let asked =
            |it: &Exchange| it.input_required().is_some() || it.related.iter().any(|it| it.kind == Kind::Request);
        self.everywhere().any(|it| it.method() == call.method() && it.name() == call.name() && asked(it))
    }

    /// When the server showed that it had read all that was sent up to `moment`.
    pub fn read_by(&self, moment: Moment) -> Option<Moment> {
        self.history().find(|it| it.sent > moment && it.fate == Some(Fate::Answered))?.settled
    }

    /// Whether the same message came before on another stream.
    pub fn copy_of(&self, message: &Message) -> Option<&'a Message> {
        message.stream?;
        let recent = self.connection.heard.iter().rev().take(16);
        recent.map(AsRef::as_ref).find(|it| it.stream != message.stream && it.json == message.json)
    }
}

/// A frame as it came.
pub struct Arrival<'a> {
    pub reading: &'a Reading,
    pub framing: &'a Framing,
    pub carrier: Option<&'a Exchange>,
    /// An earlier event with the same id.
    pub earlier: Option<SeenEvent>,
}

impl Arrival<'_> {
    pub fn event(&self) -> Option<&SseFields> {
        self.framing.fields()
    }

    /// An event that was seen before, sent again on a resumed stream.
    pub fn is_replay(&self) -> bool {
        let resumed =
            self.carrier.is_some_and(|it| it.request.header(crate::protocol::header::LAST_EVENT_ID).is_some());
        resumed && self.earlier.is_some_and(|it| it.data_digest == digest(&self.reading.bytes))
    }

    /// Whether it holds one or more attempts at a JSON-RPC message, and nothing else.
    pub fn holds_messages(&self) -> bool {
        let is_message = |value: &Value| Kind::of(value) != Kind::Other;
        let is_batch = |value: &Value| value.is_array() && elements(value).iter().all(is_message);
        !self.reading.values.is_empty() && self.reading.values.iter().all(|it| is_message(it) || is_batch(it))
    }
}

/// A piece of a message that is judged the same wherever it stands.
pub struct Part<'a> {
    pub role: Role,
    pub pointer: String,
    pub value: &'a Value,
    pub owner: Option<&'a Exchange>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A result, or the params of a notification or request.
    Body,
    Item(List),
    ServerInfo,
    ToolContent,
    PromptContent,
    ResourceContents,
    /// A request to the client, by itself or within an `input_required` result.
    Ask,
    /// The params of an elicitation that a -32042 error lists.
    RequiredElicitation,
}

impl<'a> Part<'a> {
    pub fn as_role(&self, role: Role) -> Option<&'a Value> {
        (self.role == role).then_some(self.value)
    }

    pub fn as_tool(&self) -> Option<&'a Value> {
        self.as_role(Role::Item(List::Tools))
    }

    /// The params, if it is a request to the client with this method.
    pub fn as_ask(&self, method: &str) -> Option<&'a Value> {
        self.as_role(Role::Ask).filter(|ask| ask["method"] == method).map(|ask| &ask["params"])
    }

    /// The client capabilities in force for it.
    pub fn client(&self, scene: &Scene<'a>) -> &'a Value {
        self.owner.map_or(&scene.connection.client_capabilities, |owner| &owner.request.client)
    }

    pub fn item_subject(&self) -> Option<String> {
        let Role::Item(list) = self.role else { return None };
        list.subject(self.value)
    }
}
