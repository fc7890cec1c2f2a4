//! A generated session with a server in the same process, judged by the rules.

use std::{collections::VecDeque, rc::Rc, time::Duration};

use mcp_assay_reports::{Outcome, Report, Run};
use mcp_assay_spec::Revision;
use serde_json::{Value, json};

use super::{
    Dice, Episode, Generator, Offer,
    steps::{notify, request, with_meta},
};
use crate::{
    Dispatcher, Event, Secrets,
    case::{Action, Step, Variables, Wait, select},
    event::{ConnectionId, EventKind, Outgoing, SendId, Transport},
    ledger::{Exchange, Form},
    protocol::{INVENTED, List, cheapest_method, code, declares},
    rules::Rule,
    wire::LineSplitter,
};

const CONNECTION: ConnectionId = ConnectionId(0);
/// The first number that no generated id has.
const FIRST_ID: u64 = 1000;
const BYTES_PER_EPISODE: usize = 32;
const MAX_EPISODES: usize = 64;
const MAX_PAGES: usize = 50;

/// The episode that a step is of, and its number there.
type Place = Option<(Rc<Episode>, usize)>;

/// The client's side of one stdio session, free of I/O. Write each [`next_line`](Self::next_line) to
/// the server, hand what it writes to [`receive`](Self::receive) while [`is_waiting`](Self::is_waiting),
/// and [`finish`](Self::finish). Every listed tool is called, whatever its annotations.
pub struct InProcess {
    dispatcher: Dispatcher,
    revision: Revision,
    lines: LineSplitter,
    dice: Option<Dice>,
    generator: Option<Generator>,
    episodes_left: usize,
    /// The steps still to take.
    steps: VecDeque<(Step, Place)>,
    answers: VecDeque<Value>,
    awaited: Vec<SendId>,
    unobserved: Option<(SendId, Rc<Episode>, usize)>,
    named: Variables,
    sent: u64,
    pages: usize,
}

impl InProcess {
    /// `bytes` make every choice. `selected` says which rules judge the session.
    pub fn new(revision: Revision, bytes: &[u8], selected: impl Fn(&Rule) -> bool) -> Self {
        let client = json!({"name": INVENTED, "version": "1"});
        let handshake = json!({"protocolVersion": revision, "capabilities": {}, "clientInfo": client});
        let opening = match revision.is_stateless() {
            true => vec![request(("server/discover", json!({})))],
            false => vec![request(("initialize", handshake)), notify("notifications/initialized", None)],
        };
        let lists = List::ALL.map(|list| Step { list: Some(list.method().to_owned()), ..Step::default() });
        let mut session = Self {
            dispatcher: Dispatcher::new(Secrets::default(), selected),
            revision,
            lines: LineSplitter::default(),
            dice: Some(Dice::reading(bytes)),
            generator: None,
            episodes_left: bytes.len().div_ceil(BYTES_PER_EPISODE).min(MAX_EPISODES),
            steps: opening.into_iter().chain(lists).map(|step| (step, None)).collect(),
            answers: VecDeque::new(),
            awaited: Vec::new(),
            unobserved: None,
            named: Variables::default(),
            sent: 0,
            pages: 0,
        };
        session.feed(EventKind::Opened { transport: Transport::Stdio, revision, local: true });
        // The fuzzer around us repeats a failing input, which is what confirms it.
        session.feed(EventKind::Confirming(true));
        session
    }

    /// The next bytes for the server, newline included; `None` when the session is over. A reply
    /// that is still awaited counts as missing from here on.
    pub fn next_line(&mut self) -> Option<Vec<u8>> {
        if let Some(answer) = self.answers.pop_front() {
            return Some(self.send(answer.to_string().into_bytes(), false));
        }
        for send in std::mem::take(&mut self.awaited) {
            self.turn_page(send);
            if self.is_unanswered(send) {
                self.feed(EventKind::Deadline { send });
            }
        }
        if let Some(((send, episode, step), generator)) = self.unobserved.take().zip(self.generator.as_mut()) {
            let exchange = self.dispatcher.ledger().exchange(send).inspect(|it| generator.observe(&episode, step, it));
            for (name, pointer) in &episode.steps[step].capture {
                let captured = exchange.and_then(|it| select(&it.reply()?.json, pointer));
                self.named.set(name, captured.unwrap_or(INVENTED.into()));
            }
        }
        loop {
            let (step, place) = self.next_step()?;
            if let Some(body) = self.body(&step) {
                let line = self.send(body, step.wait != Wait::Never);
                self.unobserved = place.map(|(episode, index)| (SendId(self.sent), episode, index));
                return Some(line);
            }
        }
    }

    /// Whether a reply is owed that should be read before the next line is written.
    pub fn is_waiting(&self) -> bool {
        self.answers.is_empty() && self.awaited.iter().any(|send| self.is_unanswered(*send))
    }

    /// A listen is answered by its acknowledgment, and then stays open.
    fn is_unanswered(&self, send: SendId) -> bool {
        let is_open = |it: &Exchange| it.fate.is_none() && (!it.is_listen() || it.related.is_empty());
        self.dispatcher.ledger().exchange(send).is_some_and(is_open)
    }

    /// Takes bytes that the server wrote, cut anywhere.
    pub fn receive(&mut self, bytes: &[u8]) {
        for frame in self.lines.push(bytes) {
            self.feed(EventKind::Frame { stream: None, frame });
        }
    }

    /// Gives the report, as text, if a rule came to `mildest` or worse.
    pub fn finish(mut self, mildest: Outcome) -> Result<(), String> {
        self.feed(EventKind::Closed);
        let revision = self.dispatcher.ledger().connection(CONNECTION).revision;
        let mut results = self.dispatcher.results(revision, Transport::Stdio);
        let was_served = self.dispatcher.ledger().catalog(revision).capabilities.is_some();
        results.retain(|result| result.outcome <= mildest && result.outcome.is_finding());
        if results.is_empty() {
            return if was_served { Ok(()) } else { Err(format!("the server did not open a session at {revision}")) };
        }
        let run = Run { revision: revision.to_string(), transport: "stdio".to_owned(), results, ..Run::default() };
        Err(mcp_assay_reports::terminal(&Report { runs: vec![run], ..Report::default() }, true))
    }

    fn feed(&mut self, kind: EventKind) {
        // No time passes, so that the same bytes always come to the same verdict.
        for ask in self.dispatcher.feed(Event { at: Duration::ZERO, connection: CONNECTION, kind }) {
            let (member, value) = match ask.method() {
                "ping" => ("result", json!({})),
                _ => ("error", json!({"code": code::METHOD_NOT_FOUND, "message": "Method not found"})),
            };
            self.answers.push_back(json!({"jsonrpc": "2.0", "id": ask.json["id"], member: value}));
        }
    }

    fn send(&mut self, mut body: Vec<u8>, is_awaited: bool) -> Vec<u8> {
        self.sent += 1;
        let send = SendId(self.sent);
        self.feed(EventKind::Sent { send, outgoing: Outgoing { body: body.clone(), ..Outgoing::default() } });
        let is_owed = |it: &Exchange| matches!(it.request.form, Form::Call | Form::Batch) && it.request.is_legal();
        if is_awaited && self.dispatcher.ledger().exchange(send).is_some_and(is_owed) {
            self.awaited.push(send);
        }
        body.push(b'\n');
        body
    }

    /// Asks for the next page of a list, while the session opens.
    fn turn_page(&mut self, send: SendId) {
        let page =
            self.dispatcher.ledger().exchange(send).filter(|_| self.generator.is_none() && self.pages < MAX_PAGES);
        if let Some((page, cursor)) = page.and_then(|page| Some((page, page.result()?.get("nextCursor")?))) {
            self.pages += 1;
            self.steps.push_front((request((page.method(), json!({"cursor": cursor}))), None));
        }
    }

    fn next_step(&mut self) -> Option<(Step, Place)> {
        while self.steps.is_empty() {
            self.episodes_left = self.episodes_left.checked_sub(1)?;
            if let Some(dice) = self.dice.take() {
                let ledger = self.dispatcher.ledger();
                let offer = Offer::new(ledger, ledger.connection(CONNECTION), |_, _| true);
                self.revision = offer.revision;
                self.generator = Some(Generator::new(offer, dice, (0, 1)));
            }
            let Some(episode) = self.generator.as_mut()?.any_episode().map(Rc::new) else { continue };
            let steps = episode.steps.iter().cloned().enumerate();
            self.steps.extend(steps.map(|(index, step)| (step, Some((episode.clone(), index)))));
        }
        self.steps.pop_front()
    }

    /// `None` for a step that sends nothing here.
    fn body(&mut self, step: &Step) -> Option<Vec<u8>> {
        let call = |method: &str, id: Option<&Value>, params: Option<Value>| {
            let all = [
                ("jsonrpc", Some("2.0".into())),
                ("id", id.cloned()),
                ("method", Some(method.into())),
                ("params", params),
            ];
            let message = Value::from_iter(all.into_iter().filter_map(|(name, value)| Some((name, value?))));
            if id.is_some() { with_meta(message, self.revision) } else { message }
        };
        let id = step.id.clone().unwrap_or((FIRST_ID + self.sent).into());
        let params = step.params.as_ref().map(|params| self.named.fill(params)).transpose().ok()?;
        let message = match step.action().ok()? {
            Action::Request(method) => call(method, Some(&id), params),
            Action::List(method) => {
                let capabilities = self.dispatcher.ledger().catalog(self.revision).capabilities.as_ref();
                capabilities
                    .filter(|it| List::from_method(method).is_some_and(|list| declares(it, list.capability())))?;
                call(method, Some(&id), None)
            }
            Action::Notify(method) => call(method, None, params),
            Action::Cancel(name) => {
                call("notifications/cancelled", None, Some(json!({"requestId": self.named.get(name).ok()?})))
            }
            Action::Await(_) => {
                let is_due = |it: &&Exchange| it.is_sound() && !it.is_listen() && it.cancelled.is_none();
                self.awaited.extend(self.dispatcher.ledger().pending(CONNECTION).filter(is_due).map(|it| it.id));
                call(cheapest_method(self.revision), Some(&id), None)
            }
            Action::Json(message) => self.named.fill(message).ok()?,
            Action::Text(text) => return self.named.text(text).ok().map(String::into_bytes),
            Action::Hex(digits) => return hex::decode(digits).ok(),
            _ => return None,
        };
        step.name.as_ref().inspect(|name| self.named.set(name, id));
        Some(message.to_string().into_bytes())
    }
}
