//! Verdicts on traffic that the built-in cases do not make: restarts, floods and odd orders.

mod alarms;
mod memory;
mod own_doing;
mod pairing;
mod urls;
mod wording;

use std::time::Duration;

use mcp_assay_core::{
    Dispatcher, Event, Secrets,
    audit::{Audit, Probe, Purpose},
    case::mismatch,
    event::{ConnectionId, EventKind, Headers, Outgoing, RequestHead, ResponseHead, SendId, Transport},
    wire::{Frame, Framing, SseFields},
};
use mcp_assay_reports::Outcome::{self, *};
use mcp_assay_spec::Revision;
use serde_json::{Value, json};

const REVISION: Revision = Revision::V2025_11_25;

/// Traffic that one rule judges.
struct Traffic {
    dispatcher: Dispatcher,
    connection: u64,
    id: u64,
    now: Duration,
    transport: Transport,
    local: bool,
}

impl Traffic {
    fn unopened(rule: &str) -> Self {
        let dispatcher = Dispatcher::new(Secrets::default(), |it| it.id == rule);
        Self { dispatcher, connection: 0, id: 0, now: Duration::ZERO, transport: Transport::Stdio, local: true }
    }

    fn new(rule: &str) -> Self {
        Self::unopened(rule).started()
    }

    fn started(mut self) -> Self {
        self.start(json!(REVISION));
        self
    }

    /// Starts a process with one tool, which needs a number `n`.
    fn start(&mut self, version: Value) {
        self.feed(EventKind::Closed);
        self.connection += 1;
        self.feed(EventKind::Opened { transport: self.transport, revision: REVISION, local: self.local });
        let info = json!({"name": "a", "version": "1"});
        let tasks = json!({"requests": {"tools": {"call": {}}}});
        let capabilities = json!({
            "tools": {"listChanged": true}, "resources": {"subscribe": true}, "prompts": {}, "logging": {},
            "tasks": tasks,
        });
        self.ask(
            "initialize",
            json!({"protocolVersion": REVISION, "capabilities": {"elicitation": {"url": {}}}, "clientInfo": info}),
            json!({"protocolVersion": version, "capabilities": capabilities, "serverInfo": info}),
        );
        self.send(json!({"method": "notifications/initialized"}));
        let schema = json!({"type": "object", "properties": {"n": {"type": "number"}}, "required": ["n"]});
        let tool = json!({
            "name": "work", "inputSchema": schema, "execution": {"taskSupport": "optional"},
            "outputSchema": {"$ref": "https://example.invalid/out"},
        });
        self.ask("tools/list", json!({}), json!({"tools": [tool]}));
    }

    fn feed(&mut self, kind: EventKind) {
        self.dispatcher.feed(Event { at: self.now, connection: ConnectionId(self.connection), kind });
    }

    fn send(&mut self, mut message: Value) {
        (message["jsonrpc"], self.id) = ("2.0".into(), self.id + 1);
        let outgoing = Outgoing { body: message.to_string().into(), ..Outgoing::default() };
        self.feed(EventKind::Sent { send: SendId(self.id), outgoing });
    }

    fn hear(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        let frame = Frame { bytes: message.to_string().into(), framing: Framing::Line { unseparated: false } };
        self.feed(EventKind::Frame { stream: None, frame });
    }

    fn request(&mut self, method: &str, params: Value) -> u64 {
        self.send(json!({"id": self.id + 1, "method": method, "params": params}));
        self.id
    }

    fn ask(&mut self, method: &str, params: Value, result: Value) {
        let id = self.request(method, params);
        self.hear(json!({"id": id, "result": result}));
    }

    fn refuse(&mut self, method: &str, params: Value, code: i64, message: &str) {
        let id = self.request(method, params);
        self.hear(json!({"id": id, "error": {"code": code, "message": message}}));
    }

    fn notice(&mut self, method: &str, params: Value) {
        self.hear(json!({"method": format!("notifications/{method}"), "params": params}));
    }

    fn start_task(&mut self, arguments: Value) {
        let params = json!({"name": "work", "arguments": arguments, "task": {}, "_meta": {"progressToken": "p"}});
        self.ask("tools/call", params, json!({"task": task("working")}));
    }

    fn ping(&mut self, times: usize) {
        (0..times).for_each(|_| self.ask("ping", json!({}), json!({})));
    }

    fn outcome(mut self) -> Outcome {
        self.feed(EventKind::Closed);
        self.dispatcher.results(REVISION, self.transport)[0].outcome
    }
}

fn task(status: &str) -> Value {
    let time = "2025-01-12T15:00:58Z";
    json!({"taskId": "task-1", "status": status, "ttl": null, "createdAt": time, "lastUpdatedAt": time})
}

fn work(arguments: Value) -> Value {
    json!({"name": "work", "arguments": arguments})
}

fn failure(text: &str) -> Value {
    json!({"isError": true, "content": [{"type": "text", "text": text}]})
}

#[test]
fn invalid_arguments_that_become_a_task_are_not_judged() {
    for rule in ["tools/input-validated", "tools/invalid-arguments-is-error"] {
        let mut traffic = Traffic::new(rule);
        traffic.start_task(json!({}));
        assert_eq!(traffic.outcome(), NotExercised, "{rule}");
    }
}

#[test]
fn a_refusal_shows_validation_only_if_valid_arguments_fare_otherwise() {
    for (complaint, outcome) in [("no API key", NotExercised), ("n is required", Pass)] {
        let mut traffic = Traffic::new("tools/input-validated");
        traffic.ask("tools/call", work(json!({"n": 1})), failure("no API key"));
        traffic.ask("tools/call", work(json!({})), failure(complaint));
        assert_eq!(traffic.outcome(), outcome);
    }
}

#[test]
fn each_process_has_its_own_task_ids() {
    for (restarts, outcome) in [(true, Pass), (false, Fail)] {
        let mut traffic = Traffic::new("tasks/progress-stops-at-end");
        traffic.start_task(json!({"n": 1}));
        traffic.ask("tasks/get", json!({"taskId": "task-1"}), task("completed"));
        if restarts {
            traffic.start(json!(REVISION));
            traffic.start_task(json!({"n": 1}));
        }
        traffic.notice("progress", json!({"progressToken": "p", "progress": 1}));
        assert_eq!(traffic.outcome(), outcome);
    }
}

#[test]
fn a_long_task_keeps_its_progress_token() {
    for (others, outcome) in [(600, Pass), (4200, NotExercised)] {
        let mut traffic = Traffic::new("progress/token-from-request");
        traffic.start_task(json!({"n": 1}));
        traffic.ping(others);
        traffic.notice("progress", json!({"progressToken": "p", "progress": 1}));
        assert_eq!(traffic.outcome(), outcome);
    }
}

#[test]
fn a_request_that_a_flood_pushed_out_was_still_sent() {
    for rule in ["cancellation/own-requests-only", "elicitation/complete-id-matches"] {
        let mut traffic = Traffic::new(rule);
        traffic.hear(json!({"id": "a", "method": "elicitation/create", "params": {"elicitationId": "e"}}));
        (0..1100).for_each(|_| traffic.notice("message", json!({"level": "info", "data": 1})));
        traffic.notice("cancelled", json!({"requestId": "a"}));
        traffic.notice("elicitation/complete", json!({"elicitationId": "e"}));
        assert_eq!(traffic.outcome(), NotExercised, "{rule}");
    }
}

#[test]
fn a_tool_may_appear_after_the_listing() {
    for (name, outcome) in [("new", NotExercised), ("mcp-assay-none", Warn)] {
        let mut traffic = Traffic::new("tools/unknown-tool-error");
        traffic.notice("tools/list_changed", json!({}));
        traffic.ask("tools/call", json!({"name": name}), json!({"content": []}));
        assert_eq!(traffic.outcome(), outcome);
    }
}

#[test]
fn a_cancelled_call_is_watched_for_as_long_as_it_takes() {
    for (watched, outcome) in [(0, NotExercised), (2, Pass)] {
        let mut traffic = Traffic::new("cancellation/no-response");
        let id = traffic.request("tools/call", work(json!({"n": 1})));
        traffic.now += Duration::from_secs(1);
        traffic.hear(json!({"id": id, "result": {"content": []}}));
        let id = traffic.request("tools/call", work(json!({"n": 1})));
        traffic.send(json!({"method": "notifications/cancelled", "params": {"requestId": id}}));
        traffic.now += Duration::from_secs(watched);
        traffic.ping(1);
        assert_eq!(traffic.outcome(), outcome);
    }
}

#[test]
fn a_result_without_a_version_is_no_echo() {
    let mut traffic = Traffic::unopened("version/supported-echoed");
    traffic.start(Value::Null);
    assert_eq!(traffic.outcome(), NotExercised);
}

#[test]
fn a_task_needs_a_time_on_a_real_date() {
    let times =
        [("20250112T150058Z", Pass), ("2025-01-12 15:00:58", Warn), ("2025-13-12T15:00Z", Fail), ("2025-01-12", Fail)];
    for (time, outcome) in times {
        let (mut traffic, mut state) = (Traffic::new("tasks/timestamps-iso8601"), task("working"));
        state["createdAt"] = time.into();
        traffic.ask("tasks/get", json!({"taskId": "task-1"}), state);
        assert_eq!(traffic.outcome(), outcome, "{time}");
    }
}

#[test]
fn a_schema_that_could_not_be_used_is_named() {
    let mut traffic = Traffic::new("tools/structured-content-matches-schema");
    traffic.ask("tools/call", work(json!({"n": 1})), json!({"content": [], "structuredContent": {}}));
    let notes = traffic.dispatcher.ledger().catalog(REVISION).unusable_schemas();
    assert!(notes.concat().starts_with("nothing was judged by the outputSchema of work: "), "{notes:?}");
}

#[test]
fn a_server_error_passes_no_rule_on_authorization() {
    for (rule, purpose) in [
        ("auth/bearer-header-accepted", Purpose::LowerCaseScheme),
        ("auth/every-request-checked", Purpose::TokenLeftOut),
        ("auth/challenge-names-needed-scopes", Purpose::ChallengedScopes),
        ("auth/session-bound-to-user", Purpose::OthersSession),
    ] {
        let probe = |purpose, status| {
            let head = ResponseHead { status, headers: Headers::default() };
            Probe { purpose, sent: String::new(), request: Value::Null, head, json: Value::Null }
        };
        let probes = vec![probe(Purpose::Expired, 401), probe(purpose, 500)];
        let audit = Audit { endpoint: "http://localhost/mcp".parse().unwrap(), probes, task: Value::Null };
        let mut traffic = Traffic::unopened(rule);
        traffic.feed(EventKind::Opened { transport: Transport::Http, revision: REVISION, local: true });
        traffic.dispatcher.audit(ConnectionId(0), &audit);
        traffic.feed(EventKind::Closed);
        assert_eq!(traffic.dispatcher.results(REVISION, Transport::Http)[0].outcome, NotExercised, "{rule}");
    }
}

#[test]
fn a_whole_number_is_an_integer_however_it_is_written() {
    for kind in ["integer", "number"] {
        assert_eq!(mismatch(&json!({"$type": kind}), Some(&json!(1.0)), ""), None);
    }
}

#[test]
fn a_bad_meta_may_be_refused_as_an_invalid_request() {
    for (rule, outcome) in [("jsonrpc/invalid-params", Pass), ("logging/set-level-invalid-error", NotExercised)] {
        let mut traffic = Traffic::new(rule);
        let id = traffic.request("logging/setLevel", json!({"level": "info", "_meta": true}));
        traffic.hear(json!({"id": id, "error": {"code": -32600, "message": "Invalid request"}}));
        assert_eq!(traffic.outcome(), outcome, "{rule}");
    }
}

#[test]
fn requests_about_different_things_are_no_twins() {
    let completion =
        |name| json!({"ref": {"type": "ref/prompt", "name": name}, "argument": {"name": "a", "value": ""}});
    for (method, one, other) in [
        ("tasks/get", json!({"taskId": "a"}), json!({"taskId": "b"})),
        ("completion/complete", completion("a"), completion("b")),
        ("logging/setLevel", json!({"level": "info"}), json!({"level": "debug"})),
    ] {
        let mut traffic = Traffic::new("ping/answered");
        let ids = [one.clone(), other, one].map(|params| traffic.request(method, params));
        let ledger = traffic.dispatcher.ledger();
        let [first, second, third] = ids.map(|id| ledger.exchange(SendId(id)).unwrap());
        assert!(first.asks_the_same_as(third) && !first.asks_the_same_as(second), "{method}");
    }
}

#[test]
fn a_call_that_lacks_a_capability_is_not_measured_against_one_that_had_it() {
    let declaring = |capabilities: &Value| {
        let meta = json!({"io.modelcontextprotocol/clientCapabilities": capabilities});
        json!({"name": "work", "arguments": {"n": 1}, "_meta": meta})
    };
    let capable = json!({"sampling": {}});
    for (capabilities, is_blamed) in [(json!({}), false), (capable.clone(), true)] {
        let mut traffic = Traffic::new("cancellation/invalid-ignored");
        traffic.ask("tools/call", declaring(&capable), json!({"content": []}));
        traffic.feed(EventKind::Confirming(true));
        let id = traffic.request("tools/call", declaring(&capabilities));
        traffic.send(json!({"method": "notifications/cancelled", "params": {"requestId": "unknown"}}));
        traffic.hear(json!({"id": id, "error": {"code": -32021, "message": "Sampling is needed"}}));
        traffic.ping(1);
        assert_eq!(traffic.outcome() <= Advice, is_blamed, "{capabilities}");
    }
}

#[test]
fn a_cancellation_that_may_have_overtaken_its_request_is_not_judged() {
    for (is_in_order, outcome) in [(true, Warn), (false, NotExercised)] {
        let mut traffic = Traffic::new("cancellation/stops-work");
        let id = traffic
            .request("tools/call", json!({"name": "work", "arguments": {"n": 1}, "_meta": {"progressToken": "p"}}));
        let open = |traffic: &mut Traffic| {
            let headers = Headers(vec![("content-type".into(), "text/event-stream".into())]);
            traffic.feed(EventKind::Head { send: SendId(id), head: ResponseHead { status: 200, headers } });
        };
        is_in_order.then(|| open(&mut traffic));
        traffic.send(json!({"method": "notifications/cancelled", "params": {"requestId": id}}));
        (!is_in_order).then(|| open(&mut traffic));
        traffic.ping(1);
        traffic.now += Duration::from_secs(1);
        (1..3).for_each(|step| traffic.notice("progress", json!({"progressToken": "p", "progress": step})));
        traffic.hear(json!({"id": id, "result": {"content": []}}));
        assert_eq!(traffic.outcome(), outcome);
    }
}

#[test]
fn an_overtaken_error_without_an_id_goes_to_the_request_that_has_none() {
    let mut traffic = Traffic::new("jsonrpc/invalid-request");
    traffic.send(json!({"id": true, "method": "ping"}));
    let nameless = SendId(traffic.id);
    traffic.ping(1);
    traffic.send(json!({"id": "readable", "method": 7}));
    for id in [json!(null), json!("readable")] {
        traffic.hear(json!({"id": id, "error": {"code": -32600, "message": "Invalid request"}}));
    }
    assert_eq!(traffic.dispatcher.ledger().exchange(nameless).unwrap().code(), Some(-32600));
}

#[test]
fn a_call_that_the_server_could_not_parse_never_reached_the_tool() {
    for (code, outcome) in [(-32700, NotExercised), (-32000, Warn)] {
        let mut traffic = Traffic::new("tools/failure-is-error-result");
        traffic.refuse("tools/call", work(json!({"n": 1})), code, "It went wrong");
        assert_eq!(traffic.outcome(), outcome, "{code}");
    }
}

#[test]
fn progress_of_a_cancelled_request_may_come_on_the_get_stream() {
    for (is_cancelled, outcome) in [(true, NotExercised), (false, Warn)] {
        let mut traffic =
            Traffic { transport: Transport::Http, ..Traffic::unopened("http/get-stream-unrelated") }.started();
        traffic.id += 1;
        let get = SendId(traffic.id);
        let head = RequestHead { method: "GET".into(), headers: Headers::default(), lower_case: false };
        traffic.feed(EventKind::Sent { send: get, outgoing: Outgoing { http: Some(head), ..Outgoing::default() } });
        let headers = Headers(vec![("content-type".into(), "text/event-stream".into())]);
        traffic.feed(EventKind::Head { send: get, head: ResponseHead { status: 200, headers } });

        let id = traffic
            .request("tools/call", json!({"name": "work", "arguments": {"n": 1}, "_meta": {"progressToken": "p"}}));
        if is_cancelled {
            traffic.send(json!({"method": "notifications/cancelled", "params": {"requestId": id}}));
        }
        let params = json!({"progressToken": "p", "progress": 1});
        let progress = json!({"jsonrpc": "2.0", "method": "notifications/progress", "params": params});
        let framing = Framing::Event(SseFields { has_data: true, ..SseFields::default() });
        traffic
            .feed(EventKind::Frame { stream: Some(get), frame: Frame { bytes: progress.to_string().into(), framing } });
        assert_eq!(traffic.outcome(), outcome);
    }
}

#[test]
fn a_tool_result_needs_a_use_in_an_earlier_message() {
    let used = json!({"role": "assistant", "content": {"type": "tool_use", "id": "a"}});
    let answered = json!({"role": "user", "content": {"type": "tool_result", "toolUseId": "a"}});
    for rule in ["sampling/tool-result-id-known", "sampling/tool-use-answered"] {
        for (messages, outcome) in [([&used, &answered], Pass), ([&answered, &used], Fail)] {
            let mut traffic = Traffic::new(rule);
            traffic.hear(json!({"id": "s", "method": "sampling/createMessage", "params": {"messages": messages}}));
            assert_eq!(traffic.outcome(), outcome, "{rule}");
        }
    }
}
