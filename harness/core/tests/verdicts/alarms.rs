//! The alarms that a fuzzer follows up.

use super::*;

#[test]
fn a_cause_raises_one_alarm_unless_it_is_watched_for_again() {
    let mut traffic = Traffic::new("jsonrpc/result-envelope");
    traffic.dispatcher.watch();
    let alarms = |traffic: &mut Traffic| {
        traffic.ask("ping", json!({}), json!(null));
        traffic.dispatcher.take_alarms(|_| true)
    };
    let first = alarms(&mut traffic);
    assert_eq!((first.len(), alarms(&mut traffic).len()), (1, 0));
    traffic.dispatcher.watch_again_for(&first);
    assert_eq!(alarms(&mut traffic).len(), 1);
}

#[test]
fn silence_at_deep_nesting_is_a_cause_of_its_own() {
    let mut traffic = Traffic::new("jsonrpc/request-answered");
    traffic.dispatcher.watch();
    for (id, odd) in [(70, r#""\ud83d""#.to_owned()), (71, "[".repeat(300) + &"]".repeat(300))] {
        let body = format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"ping","params":{{"a":{odd}}}}}"#).into();
        traffic.feed(EventKind::Sent { send: SendId(id), outgoing: Outgoing { body, ..Outgoing::default() } });
        traffic.feed(EventKind::Deadline { send: SendId(id) });
    }
    let subjects = Vec::from_iter(traffic.dispatcher.take_alarms(|_| true).into_iter().map(|it| it.subject));
    assert_eq!(subjects, ["JSON that parsers differ on", "deep nesting"]);
}
