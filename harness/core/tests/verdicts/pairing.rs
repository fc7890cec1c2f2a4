//! Which request a reply or a new id belongs to.

use mcp_assay_core::ledger::Flaw;

use super::*;

#[test]
fn a_reply_finds_its_request_however_the_number_is_written() {
    for (sent, echoed, outcome) in
        [(json!(70), json!(70.0), Pass), (json!(0), json!(-0.0), Pass), (json!(70), json!("70"), Fail)]
    {
        let mut traffic = Traffic::new("jsonrpc/response-id-matches");
        traffic.send(json!({"id": sent, "method": "ping"}));
        traffic.hear(json!({"id": echoed, "result": {}}));
        assert_eq!(traffic.outcome(), outcome, "{sent}");
    }
}

#[test]
fn a_body_is_classified_alike_with_and_without_the_value_that_it_was_written_from() {
    let mut traffic = Traffic::new("jsonrpc/request-answered");
    let in_use = traffic.request("ping", json!({}));
    let nested = |depth| (0..depth).fold(json!(1), |inner, _| json!([inner]));
    for (id, depth, flaw) in [(70, 3, None), (70, 200, Some(Flaw::Unheld)), (in_use, 3, Some(Flaw::IdInUse))] {
        let message = json!({"jsonrpc": "2.0", "id": id, "method": "ping", "params": {"_meta": {"a": nested(depth)}}});
        for source in [None, Some(message.clone())] {
            let outgoing = Outgoing { body: message.to_string().into(), ..Outgoing::default() };
            let request = traffic.dispatcher.classify(ConnectionId(traffic.connection), outgoing, source);
            assert_eq!(request.flaws.first(), flaw.as_ref(), "{id}, {depth}");
        }
    }
}
