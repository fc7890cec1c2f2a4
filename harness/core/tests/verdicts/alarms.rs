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
