//! What the harness sends, when it does not mean to be wrong, has the shapes of the specification.
#![cfg(unix)]

mod support;

use std::collections::BTreeSet;

use mcp_assay_schema::shapes::{self, Sender};
use mcp_assay_spec::Revision;
use serde_json::Value;
use support::{PROGRAM, assay_in};

const CASE: &str = "
name: everything that a host does
steps:
  - { request: tools/call, params: { name: draft_reply, arguments: { ticket_id: T-501 } } }
  - { request: tools/call, params: { name: investigate_order, arguments: { order_id: O-1001 } } }
  - { request: tools/call, params: { name: plan_delivery, arguments: { order_id: O-1001 } } }
  - { request: tools/call, params: { name: plan_delivery, arguments: { order_id: O-1001 } }, answer: decline }
  - { request: tools/call, params: { name: preview_import, arguments: {} } }
  - { request: tools/call, params: { name: reconcile_orders }, as: slow, wait: never }
  - cancel: slow
";

#[test]
fn in_every_revision() {
    for revision in Revision::ALL {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("case.yaml"), CASE).unwrap();
        let script = format!("tee $$.sent | {PROGRAM} serve");
        assay_in(
            folder.path(),
            "run",
            &["--case", "case.yaml", "--revision", revision.as_str(), "--", "sh", "-c", &script],
        );
        let logs = folder.path().read_dir().unwrap().map(|it| std::fs::read_to_string(it.unwrap().path()).unwrap());
        let log = logs.filter(|log| log.contains("tools/list")).collect::<String>();
        let mut seen = BTreeSet::new();
        for message in log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
            let sent = message["method"]
                .as_str()
                .map(|it| (shapes::method(revision, Sender::Client, it).unwrap().shape, &message));
            let responses = message["params"]["inputResponses"].as_object().into_iter().flat_map(|it| it.values());
            let answers = message.get("result").into_iter().chain(responses).map(|it| (shape_of_answer(it), it));
            for (shape, value) in sent.into_iter().chain(answers) {
                assert_eq!(
                    shapes::validate(revision, shape, value).unwrap().len(),
                    0,
                    "{shape} in {revision}: {value}"
                );
                seen.insert(shape);
            }
        }
        let expected =
            ["CallToolRequest", "CancelledNotification", "CreateMessageResult", "ListRootsResult", "ListToolsRequest"];
        assert!(expected.iter().all(|shape| seen.contains(shape)), "{revision}: {seen:?}");
        assert_eq!(seen.contains("ElicitResult"), revision >= Revision::V2025_06_18, "{revision}");
    }
}

fn shape_of_answer(answer: &Value) -> &'static str {
    match (answer.get("action"), answer.get("roots")) {
        (Some(_), _) => "ElicitResult",
        (_, Some(_)) => "ListRootsResult",
        _ => "CreateMessageResult",
    }
}
