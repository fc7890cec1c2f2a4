//! Something that the client sent, with all that came of it.

use std::{
    fmt::{self, Display},
    rc::Rc,
    time::Duration,
};

use mcp_assay_spec::Revision;
use serde_json::Value;

use super::{Flaw, Form, Message, Moment, Request};
use crate::{
    event::{ConnectionId, ResponseHead, SendId, StreamEnd},
    lookup::Lookup,
    protocol::{elements, meta, name_member},
    wire::LARGE_BYTES,
};

#[derive(Debug)]
pub struct Exchange {
    pub id: SendId,
    pub connection: ConnectionId,
    pub revision: Revision,
    pub sent: Moment,
    pub request: Request,
    pub head: Option<ResponseHead>,
    pub stream: StreamLog,
    /// More than one only for a batch.
    pub replies: Vec<Rc<Message>>,
    /// A response with an unknown id that came while this was waiting.
    pub stray: Option<Rc<Message>>,
    /// The notifications and requests that it caused.
    pub related: Vec<Rc<Message>>,
    /// When the last of those came. Of a flood, only the first are kept.
    pub last_heard: Option<Moment>,
    /// What the server asked for on its behalf, with the client's answers.
    pub inputs: Vec<Input>,
    pub cancelled: Option<Moment>,
    pub fate: Option<Fate>,
    pub settled: Option<Moment>,
    pub(crate) bytes_held: usize,
    /// Equal for exchanges that ask the same.
    pub(crate) question: u64,
}

#[derive(Clone, Debug)]
pub struct Input {
    /// An object with `method` and `params`.
    pub ask: Value,
    /// The client's result; null when it gave an error or left the question out.
    pub answer: Value,
}

/// What an HTTP response's body did.
#[derive(Debug, Default)]
pub struct StreamLog {
    /// When its head came.
    pub opened: Option<Moment>,
    pub events: usize,
    /// The first event had an id and no data.
    pub primed: bool,
    pub first_event_id: Option<String>,
    pub last_event_id: Option<String>,
    pub retry: Option<u64>,
    /// The start of a body that held no message.
    pub text: Vec<u8>,
    pub had_body: bool,
    /// A reply came as an element of an array.
    pub had_array: bool,
    pub end: Option<(StreamEnd, Moment)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Answered,
    /// An HTTP status, and no JSON-RPC reply.
    StatusOnly,
    /// Nothing came in the time allowed.
    Silent,
    /// Its stream ended before the reply.
    Cut,
    /// A reply came that is too broken to judge further.
    Garbled,
    /// Nothing can be learned: throttled, given up, lost with its server, or past a limit of ours.
    Excused,
}

impl Exchange {
    /// Empty when there is none.
    pub fn method(&self) -> &str {
        &self.request.method
    }

    pub fn params(&self) -> &Value {
        self.request.json.member("params")
    }

    pub fn meta(&self, key: &str) -> Option<&Value> {
        self.params().member("_meta").find(key)
    }

    /// The tool, prompt or resource that it runs.
    pub fn name(&self) -> Option<&str> {
        self.params().member(name_member(self.method())?).as_str()
    }

    /// Whether it runs the server author's own code, which may take any time.
    pub fn runs_application(&self) -> bool {
        name_member(self.method()).is_some()
    }

    pub fn is_listen(&self) -> bool {
        self.method() == "subscriptions/listen"
    }

    pub fn is_http(&self, verb: &str) -> bool {
        self.request.http.as_ref().is_some_and(|head| head.method == verb)
    }

    /// A request with nothing wrong with it.
    pub fn is_sound(&self) -> bool {
        self.request.form == Form::Call && self.request.flaws.is_empty()
    }

    pub fn is_sound_call(&self, method: &str) -> bool {
        self.method() == method && self.is_sound()
    }

    /// Whether this is the one thing wrong with it. With several, no answer is prescribed.
    pub fn is_only(&self, flaw: Flaw) -> bool {
        self.request.flaws == [flaw]
    }

    pub fn reply(&self) -> Option<&Message> {
        self.replies.first().map(Rc::as_ref)
    }

    pub fn result(&self) -> Option<&Value> {
        self.reply()?.result()
    }

    /// The result, unless it is a request for input or a task's handle.
    pub fn final_result(&self) -> Option<&Value> {
        self.result().filter(|result| {
            let is_task = self.params().find("task").is_some() && result.find("task").is_some();
            let is_interim = result.member("resultType").as_str().is_some_and(|kind| kind != "complete");
            !(is_task || (is_interim && self.revision.is_stateless()))
        })
    }

    /// The task that a call has become, in either design.
    pub fn task_handle(&self) -> Option<&Value> {
        let result = self.result().filter(|_| self.method() == "tools/call")?;
        if self.revision.is_stateless() {
            return Some(result).filter(|it| it.member("resultType") == "task");
        }
        result
            .find("task")
            .filter(|it| it.is_object() && (self.params().find("task").is_some() || result.find("content").is_none()))
    }

    pub fn input_required(&self) -> Option<&Value> {
        self.result().filter(|result| self.revision.is_stateless() && result.member("resultType") == "input_required")
    }

    pub fn is_tool_error(&self) -> bool {
        self.method() == "tools/call" && self.result().is_some_and(|result| result.member("isError") == true)
    }

    pub fn succeeded(&self) -> bool {
        self.final_result().is_some() && !self.is_tool_error()
    }

    pub fn code(&self) -> Option<i64> {
        self.reply()?.code()
    }

    pub fn error(&self) -> Option<&Value> {
        self.code().and(self.reply()).map(|reply| reply.json.member("error"))
    }

    /// The error's message, or the text of a tool's error result.
    pub fn complaint(&self) -> Option<&str> {
        let from_tool =
            || self.result().filter(|_| self.is_tool_error()).map(|result| elements(result.member("content")));
        match self.error() {
            Some(error) => error.member("message").as_str(),
            None => from_tool()?.iter().find_map(|block| block.member("text").as_str()),
        }
    }

    pub fn status(&self) -> Option<u16> {
        self.head.as_ref().map(|head| head.status)
    }

    pub fn has_error_status(&self) -> bool {
        self.status().is_some_and(|status| status >= 400)
    }

    /// Whether it got a JSON-RPC error or an HTTP error status.
    pub fn was_refused(&self) -> bool {
        self.code().is_some() || self.has_error_status()
    }

    /// Whether the server said yes or no, by a reply or an error status.
    pub fn was_decided(&self) -> bool {
        self.result().is_some() || self.was_refused() || (self.is_listen() && self.acknowledgment().is_some())
    }

    pub fn has_event_stream(&self) -> bool {
        self.head.as_ref().is_some_and(|head| head.status < 300 && head.is_event_stream())
    }

    pub fn is_streaming(&self) -> bool {
        self.stream.end.is_none() && self.has_event_stream()
    }

    /// Whether the client closed its stream before the reply.
    pub fn was_dropped(&self) -> bool {
        matches!(&self.stream.end, Some((StreamEnd::ClosedByClient, at)) if self.reply().is_none_or(|reply| reply.at > *at))
    }

    /// Whether it takes too much memory to be kept, or to be asked for again.
    pub fn is_large(&self) -> bool {
        self.bytes_held > LARGE_BYTES
    }

    pub fn took(&self) -> Option<Duration> {
        Some(self.reply()?.at.since(self.sent))
    }

    /// Whether it had been sent, and not yet settled, at that moment.
    pub fn was_open_at(&self, moment: Moment) -> bool {
        self.sent < moment && self.settled.is_none_or(|settled| settled >= moment)
    }

    pub fn related<'a>(&'a self, method: &'a str) -> impl DoubleEndedIterator<Item = &'a Message> {
        self.related.iter().map(Rc::as_ref).filter(move |message| message.method() == method)
    }

    pub fn acknowledgment(&self) -> Option<&Message> {
        self.related("notifications/subscriptions/acknowledged").next()
    }

    /// Whether another exchange asks the same of the server, `_meta` and retries aside.
    pub fn asks_the_same_as(&self, other: &Self) -> bool {
        self.question == other.question
    }

    pub fn client_name(&self) -> Option<&str> {
        self.meta(meta::CLIENT_INFO)?.member("name").as_str()
    }

    /// What a finding on this exchange is about. Stable from run to run, for baselines.
    pub fn subject(&self) -> String {
        // For any other flaw, the thing that it names is only a vehicle.
        let concerns_the_thing = |flaw: &Flaw| {
            matches!(
                flaw,
                Flaw::InvalidArguments | Flaw::MissingPromptArgument | Flaw::TamperedState | Flaw::MovedState
            )
        };
        let names_nothing = !self.request.flaws.iter().all(concerns_the_thing);
        match (self.name().filter(|_| !names_nothing), self.method()) {
            (Some(name), "tools/call") => format!("tool {name}"),
            (Some(name), "prompts/get") => format!("prompt {name}"),
            (Some(uri), _) => format!("resource {uri}"),
            (None, method) => match (self.request.flaws.first(), &self.request.http) {
                (Some(flaw), _) if method.is_empty() || flaw.concerns_the_envelope() => flaw.to_string(),
                (_, Some(head)) if self.request.form == Form::Bodiless => head.method.clone(),
                _ if self.request.form == Form::Batch => "a batch".to_owned(),
                _ if method.is_empty() => "a response".to_owned(),
                _ => method.to_owned(),
            },
        }
    }

    /// What came back, in a few words.
    pub fn outcome(&self) -> impl Display {
        fmt::from_fn(move |f| {
            match (self.code(), self.result(), self.status(), &self.stream.end) {
                (Some(code), ..) => write!(f, "error {code}")?,
                (_, Some(_), ..) if self.is_tool_error() => f.write_str("a result with isError")?,
                (_, Some(_), ..) => f.write_str("a result")?,
                _ if self.acknowledgment().is_some() => f.write_str("an acknowledgment")?,
                (_, _, None, Some((StreamEnd::Broken(why), _))) => write!(f, "no reply: {why}")?,
                _ => f.write_str("no reply")?,
            }
            self.status().map_or(Ok(()), |status| write!(f, ", HTTP status {status}"))
        })
    }
}
