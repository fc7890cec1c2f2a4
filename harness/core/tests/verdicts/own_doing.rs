//! Outcomes that our own odd input or timing has caused, and that are no fault of the server.

use mcp_assay_core::event::StreamEnd;

use super::*;

impl Traffic {
    fn over_http(rule: &str) -> Self {
        Self { transport: Transport::Http, ..Self::unopened(rule) }.started()
    }

    fn http(&mut self, method: &str, header: (&str, &str), body: Option<Value>, answer: (u16, &str)) -> SendId {
        let headers =
            |pairs: &[(&str, &str)]| Headers(pairs.iter().map(|(a, b)| (a.to_string(), b.to_string())).collect());
        self.id += 1;
        let send = SendId(self.id);
        let message = |params| json!({"jsonrpc": "2.0", "id": send.0, "method": "tools/call", "params": params});
        let body = body.map(|params| message(params).to_string().into_bytes()).unwrap_or_default();
        let sent = headers(&[header, ("MCP-Protocol-Version", REVISION.as_str())]);
        let http = Some(RequestHead { method: method.into(), headers: sent, lower_case: false });
        self.feed(EventKind::Sent { send, outgoing: Outgoing { body, http, ..Outgoing::default() } });
        let head = ResponseHead { status: answer.0, headers: headers(&[("content-type", answer.1)]) };
        self.feed(EventKind::Head { send, head });
        send
    }
}

#[test]
fn a_meta_of_the_wrong_type_may_be_refused_at_every_revision() {
    for revision in Revision::ALL.into_iter().filter(|it| !it.is_stateless()) {
        for (meta, outcome) in
            [(json!(true), NotExercised), (json!({"progressToken": []}), NotExercised), (json!({}), Warn)]
        {
            let mut traffic = Traffic::unopened("logging/set-level-answered");
            traffic.start(json!(revision));
            traffic.refuse("logging/setLevel", json!({"level": "info", "_meta": meta}), -32602, "Invalid params");
            traffic.feed(EventKind::Closed);
            assert_eq!(traffic.dispatcher.results(revision, Transport::Stdio)[0].outcome, outcome, "{revision} {meta}");
        }
    }
}

#[test]
fn a_tool_that_is_called_with_a_repeated_member_may_still_need_an_elicitation() {
    for (name, outcome) in [(r#""work","name":"work""#, Pass), (r#""absent""#, Fail)] {
        let mut traffic = Traffic::new("elicitation/required-error-only-for-url");
        let call = format!(r#"{{"jsonrpc":"2.0","id":70,"method":"tools/call","params":{{"name":{name}}}}}"#);
        let outgoing = Outgoing { body: call.into(), ..Outgoing::default() };
        traffic.feed(EventKind::Sent { send: SendId(70), outgoing });
        traffic.hear(json!({"id": 70, "error": {"code": -32042, "message": "", "data": {"elicitations": [{}]}}}));
        assert_eq!(traffic.outcome(), outcome, "{name}");
    }
}

#[test]
fn a_wildcard_is_blamed_only_for_a_refusal_that_it_could_have_caused() {
    for (status, outcome) in [(400, NotExercised), (406, Advice)] {
        let mut traffic = Traffic::over_http("advice/accept-wildcard");
        let send = traffic.http("POST", ("Accept", "*/*"), Some(work(json!({"n": 1}))), (status, "text/plain"));
        traffic.feed(EventKind::StreamEnded { send, end: StreamEnd::Finished });
        assert_eq!(traffic.outcome(), outcome, "{status}");
    }
}

#[test]
fn a_stream_that_we_resume_late_may_be_gone() {
    for (others_first, outcome) in [(1, Warn), (100, NotExercised)] {
        let mut traffic = Traffic::over_http("http/stream-includes-response");
        traffic.feed(EventKind::Confirming(true));
        let accept = ("Accept", "application/json, text/event-stream");
        let send = traffic.http("POST", accept, Some(work(json!({"n": 1}))), (200, "text/event-stream"));
        let framing = Framing::Event(SseFields { id: Some("1".into()), ..SseFields::default() });
        traffic.feed(EventKind::Frame { stream: Some(send), frame: Frame { bytes: Vec::new(), framing } });
        traffic.feed(EventKind::StreamEnded { send, end: StreamEnd::Finished });
        (0..others_first).for_each(|_| traffic.send(json!({"method": "notifications/roots/list_changed"})));
        traffic.http("GET", ("Last-Event-ID", "1"), None, (404, "text/plain"));
        traffic.feed(EventKind::Deadline { send });
        assert_eq!(traffic.outcome(), outcome, "{others_first}");
    }
}

#[test]
fn a_uri_that_a_url_parser_mends_may_be_served() {
    for (uri, outcome) in [("notes://titles ", NotExercised), ("no uri", Fail)] {
        let mut traffic = Traffic::new("resources/uri-validated");
        let contents = json!({"contents": [{"uri": "notes://titles", "text": ""}]});
        traffic.ask("resources/read", json!({"uri": uri}), contents);
        assert_eq!(traffic.outcome(), outcome, "{uri}");
    }
}

#[test]
fn a_null_may_be_taken_for_an_absent_member() {
    for (cursor, outcome) in [(json!(null), Advice), (json!([]), Warn)] {
        let mut traffic = Traffic::new("jsonrpc/invalid-params");
        traffic.ask("prompts/list", json!({"cursor": cursor}), json!({"prompts": []}));
        assert_eq!(traffic.outcome(), outcome, "{cursor}");
    }
}
