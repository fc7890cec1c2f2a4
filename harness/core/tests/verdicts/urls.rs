//! The URLs of elicitations.

use super::*;

#[test]
fn only_a_loopback_host_may_go_without_https() {
    let cases = [
        ("0.0.0.0:8000", false, Pass),
        ("LOCALHOST", false, Pass),
        ("127.example.invalid", false, Warn),
        ("dev.test", true, Advice),
    ];
    for (host, local, outcome) in cases {
        let mut traffic = Traffic { local, ..Traffic::unopened("elicitation/url-https") }.started();
        let params = json!({"mode": "url", "url": format!("http://{host}/")});
        traffic.hear(json!({"id": "a", "method": "elicitation/create", "params": params}));
        assert_eq!(traffic.outcome(), outcome, "{host}");
    }
}

#[test]
fn no_finding_shows_the_credentials_in_a_url() {
    for rule in ["elicitation/url-no-user-data", "elicitation/url-https", "elicitation/url-valid"] {
        let mut traffic = Traffic::new(rule);
        let elicitation = json!({"mode": "url", "url": "http://ann:private1@a.invalid/go?access_token=private 2"});
        let id = traffic.request("tools/call", work(json!({"n": 1})));
        let error = json!({"code": -32042, "message": "Sign in", "data": {"elicitations": [elicitation]}});
        traffic.hear(json!({"id": id, "error": error}));
        traffic.feed(EventKind::Closed);
        let shown = format!("{:?}", traffic.dispatcher.results(REVISION, Transport::Stdio));
        assert!(shown.contains("http://ann:***@a.invalid/go?…") && !shown.contains("private"), "{shown}");
    }
}
