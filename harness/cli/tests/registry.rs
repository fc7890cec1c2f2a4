//! Every rule is tripped by a fault of the reference server, and by nothing that is legal.

mod support;

use std::collections::BTreeSet;

use libtest_mimic::{Arguments, Failed, Trial};
use mcp_assay_core::rules;
use mcp_assay_reference::{Fault, Variant, faults, variants};
use mcp_assay_reports::Outcome;
use support::{Ran, assay_in, reference, repository, with};

/// Most of a run is waiting, so more run at once than there are cores.
const AT_ONCE: usize = 8;

/// Faults that by their nature break a second requirement.
const ALSO_BROKEN: &[(&str, &str)] = &[
    ("advice/duplicate-id-kept-apart", "http/retry-before-close"),
    ("advice/own-output-accepted", "robustness/no-internal-error"),
    ("cancellation/invalid-ignored", "jsonrpc/notification-not-answered"),
    ("cancellation/invalid-ignored", "jsonrpc/one-response-per-request"),
    ("cancellation/invalid-ignored", "jsonrpc/response-id-matches"),
    ("cancellation/invalid-ignored:other-session", "http/retry-before-close"),
    ("cancellation/invalid-ignored:other-session", "http/stream-includes-response"),
    ("completion/capability-declared", "completion/unsupported-error"),
    ("completion/missing-argument-error", "jsonrpc/invalid-params"),
    ("http/get-stream-no-responses", "http/replay-same-stream"),
    ("http/get-stream-no-responses", "http/stream-includes-response"),
    ("http/get-stream-no-responses", "jsonrpc/one-response-per-request"),
    ("http/get-stream-or-405:resumed", "http/stream-includes-response"),
    ("http/no-broadcast", "http/get-stream-unrelated"),
    ("http/single-endpoint", "pagination/invalid-cursor-error"),
    ("http/stream-includes-response", "http/retry-before-close"),
    ("jsonrpc/invalid-request", "jsonrpc/invalid-params"),
    ("jsonrpc/reserved-codes-unused", "jsonrpc/invalid-params"),
    ("lifecycle/initialize-answered", "version/unsupported-countered"),
    ("progress/token-from-request:beside-a-clock", "resources/updated-sent"),
    ("lifecycle/initialize-first", "lifecycle/client-capabilities-respected"),
    ("lifecycle/initialize-first", "lifecycle/no-requests-before-initialized"),
    ("lifecycle/no-prior-request-context", "meta/required-fields-enforced"),
    ("meta/client-info-optional", "completion/answered"),
    ("meta/required-fields-enforced", "jsonrpc/invalid-params"),
    ("mrtr/no-retry-assumed", "meta/missing-capability-rejected"),
    ("mrtr/no-retry-assumed", "robustness/no-internal-error"),
    ("mrtr/responses-validated", "sampling/reply-validated"),
    ("pagination/cursor-stable", "tools/list-changed-sent"),
    ("pagination/invalid-cursor-error", "tasks/list-invalid-cursor-error"),
    ("resources/capability-declared", "lifecycle/server-capabilities-respected"),
    ("robustness/no-crash:late-cancel", "cancellation/race-tolerated"),
    ("schema/input-required-result", "mrtr/responses-validated"),
    ("session/delete-ends-or-405", "http/version-header-invalid-400"),
    ("session/delete-ends-or-405", "session/missing-id-400"),
    ("stdio/silent-after-cancel", "cancellation/stops-work"),
    ("subscriptions/concurrent", "subscriptions/ack-first"),
    ("tools/capability-declared", "lifecycle/server-capabilities-respected"),
    ("version/dual-era-follows-client", "pagination/invalid-cursor-error"),
    ("version/dual-era-follows-client", "ping/answered"),
    ("version/dual-era-follows-client", "prompts/list-answered-legacy"),
    ("version/dual-era-follows-client", "resources/list-answered-legacy"),
    ("version/dual-era-follows-client", "tools/list-answered-legacy"),
    ("version/extension-fallback", "schema/ext-create-task-result"),
    ("version/extension-fallback", "tasks-ext/get-unknown-id-error"),
    ("version/extension-fallback", "tasks-ext/listen-needs-capability"),
    ("version/extension-fallback", "tasks-ext/methods-need-capability"),
    ("version/extension-fallback", "tasks-ext/write-unknown-id-error"),
];

/// Variants that are legal, but go against a SHOULD.
const TRULY_WARNED: &[(&str, &str)] = &[
    ("get-405", "http/priming-event"),
    ("ignores-cancellation", "cancellation/stops-work"),
    ("no-event-ids", "http/priming-event"),
    ("no-session-id", "http/priming-event"),
];

fn main() {
    let mut trials = vec![Trial::test("every_rule_has_a_fault", every_rule_has_a_fault)];
    for transport in ["stdio", "http", "sse"] {
        trials.push(Trial::test(format!("clean/{transport}"), move || clean_server_trips_nothing(transport)));
    }
    // The deep bugs are for the fuzzer.
    trials.extend(
        faults()
            .iter()
            .filter(|it| !it.name.starts_with("deep/") && !support::has_a_flow(it))
            .map(|it| Trial::test(format!("fault/{}", it.name), move || trips_its_rule(it))),
    );
    trials.extend(variants().iter().map(|it| Trial::test(format!("variant/{}", it.name), move || fails_nothing(it))));
    let mut arguments = Arguments::from_args();
    arguments.test_threads.get_or_insert(AT_ONCE);
    libtest_mimic::run(&arguments, trials).exit();
}

/// In the reference server's folder, whose config names the calls that change things.
fn check(options: &[&str], transport: &str, flags: &[&str]) -> Ran {
    assay_in(&repository().join("fixtures/reference"), "check", &with(options, reference(transport, flags)))
}

fn ensure(holds: bool, problem: &str, ran: &Ran) -> Result<(), Failed> {
    if holds { Ok(()) } else { Err(format!("{problem}; found {:?}\n{}", ran.rules(Outcome::Advice), ran.text).into()) }
}

fn every_rule_has_a_fault() -> Result<(), Failed> {
    let ruled: BTreeSet<_> = rules::all().map(|rule| rule.id).collect();
    let tripped: BTreeSet<_> =
        faults().iter().filter(|it| !it.name.starts_with("deep/")).map(|fault| fault.rule.as_str()).collect();
    assert_eq!(ruled.len(), rules::all().count(), "two rules share an id");
    assert_eq!(Vec::from_iter(ruled.symmetric_difference(&tripped)), Vec::<&&str>::new());
    assert!(rules::all().all(|rule| !rule.requirement.is_empty() && !rule.how.is_empty()));
    assert!(rules::unruled().all(|row| !ruled.contains(row.id) && !row.reason.is_empty()));
    Ok(())
}

fn clean_server_trips_nothing(transport: &str) -> Result<(), Failed> {
    let ran = check(&["--strict", "--revision", "all"], transport, &[]);
    ensure(ran.report.runs.len() == if transport == "sse" { 4 } else { 5 }, "a revision was not tested", &ran)?;
    ensure(ran.status == 0 && ran.rules(Outcome::Advice).is_empty(), "a false alarm", &ran)
}

fn trips_its_rule(fault: &Fault) -> Result<(), Failed> {
    let revisions =
        if fault.rule == "version/dual-era-follows-client" { "2025-11-25,2026-07-28" } else { &fault.revision };
    let ran = check(
        &["--revision", revisions, "--timeout", "2s", "--max-stall", "2m"],
        &fault.transport,
        &["--fault", &fault.name],
    );
    ensure(ran.rules(Outcome::Advice).contains(fault.rule.as_str()), "its rule was not tripped", &ran)?;
    let others: Vec<_> = ran.rules(Outcome::Warn).into_iter().filter(|rule| *rule != fault.rule).collect();
    // Dying of an input breaks both the requirement to cope with it and the one to stay alive.
    let is_expected = |other: &&str| {
        ALSO_BROKEN.contains(&(&fault.name, other))
            || (other.starts_with("robustness/") && ends_the_server(&ran, &fault.rule))
    };
    ensure(others.iter().all(is_expected), "other rules were tripped too", &ran)
}

fn ends_the_server(ran: &Ran, rule: &str) -> bool {
    let mut findings = ran.report.results().filter(|it| it.rule == rule).filter_map(|it| it.finding.as_ref());
    findings.any(|finding| finding.expected == "the server keeps serving")
}

fn fails_nothing(variant: &Variant) -> Result<(), Failed> {
    let ran = check(&[], &variant.transport, &["--variant", &variant.name]);
    ensure(ran.status == 0, "a false alarm", &ran)?;
    ensure(
        ran.rules(Outcome::Warn).iter().all(|rule| TRULY_WARNED.contains(&(&variant.name, rule))),
        "a false warning",
        &ran,
    )
}
