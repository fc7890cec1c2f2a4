//! Every rule on tasks and authorization is tripped by its fault, and by nothing that is legal.

mod support;

use libtest_mimic::{Arguments, Failed, Trial};
use mcp_assay_core::rules;
use mcp_assay_reference::{Fault, faults};
use mcp_assay_reports::Outcome;
use support::{Ran, check, has_a_flow, needs_an_issuer, protected, reference, with};

/// Most of a run is waiting, so more run at once than there are cores.
const AT_ONCE: usize = 8;
/// Tools that take long and have no part in these flows.
const SLOW_TOOLS: [&str; 4] = ["reconcile_orders", "suggest_extras", "export_orders", "query_orders"];

/// Faults that by their nature break a second requirement.
const ALSO_BROKEN: &[(&str, &str)] = &[
    ("auth/issuer-fallback-endpoints", "auth/issuer-dynamic-registration"),
    ("auth/issuer-fallback-endpoints", "auth/issuer-metadata"),
    ("auth/issuer-metadata-at-root", "auth/issuer-dynamic-registration"),
    ("auth/issuer-metadata-at-root", "auth/issuer-fallback-endpoints"),
    ("auth/issuer-metadata-at-root", "auth/issuer-metadata"),
    ("tasks-ext/inert-in-2025-11-25", "tasks/required-tool-error"),
    ("tasks/requestor-needs-capability", "tasks/requestor-keeps-polling"),
    ("tasks/id-unique", "tasks/progress-keeps-token"),
    ("tasks/id-unique", "tasks/progress-stops-at-end"),
    ("tasks/result-blocks", "tasks/result-matches-request"),
];

fn main() {
    let mut trials = vec![Trial::test("tasks/denied_tools_start_none", denied_tools_start_no_task)];
    trials.push(Trial::test("clean/authorization", clean_protection_trips_nothing));
    for transport in ["stdio", "http"] {
        trials.push(Trial::test(format!("clean/tasks/{transport}"), move || clean_tasks_trip_nothing(transport)));
    }
    let own = faults().iter().filter(|it| has_a_flow(it));
    trials.extend(own.map(|it| Trial::test(format!("fault/{}", it.name), move || trips_its_rule(it))));
    let mut arguments = Arguments::from_args();
    arguments.test_threads.get_or_insert(AT_ONCE);
    libtest_mimic::run(&arguments, trials).exit();
}

fn ensure(holds: bool, problem: &str, ran: &Ran) -> Result<(), Failed> {
    if holds { Ok(()) } else { Err(format!("{problem}; found {:?}\n{}", ran.rules(Outcome::Advice), ran.text).into()) }
}

fn clean_tasks_trip_nothing(transport: &str) -> Result<(), Failed> {
    let ran = check(&with(&["--strict", "--only", "*task*"], reference(transport, &["--variant", "task-tools"])));
    ensure(ran.status == 0 && ran.rules(Outcome::Advice).is_empty(), "a false alarm", &ran)?;
    let is_due = |it: &&Fault| {
        it.variants == ["task-tools"] && !needs_an_issuer(&it.rule) && (it.transport == "stdio" || transport == "http")
    };
    let idle: Vec<_> = faults().iter().filter(is_due).filter(|it| !ran.passes(&it.rule)).map(|it| &it.rule).collect();
    ensure(idle.is_empty(), &format!("not exercised: {idle:?}"), &ran)
}

fn denied_tools_start_no_task() -> Result<(), Failed> {
    let options = ["--only", "tasks/*", "--only", "tasks-ext/*", "--deny-tool", "export_*"];
    let ran = check(&with(&options, reference("stdio", &["--variant", "task-tools"])));
    let mut called = ran.report.runs.iter().flat_map(|run| &run.tools_called);
    ensure(ran.passes("tasks/unknown-id-error") && !called.any(|it| it.starts_with("export_")), "an export ran", &ran)
}

fn clean_protection_trips_nothing() -> Result<(), Failed> {
    let ran = check(&with(
        &[
            "--strict",
            "--register-clients",
            "--revision",
            "all",
            "--only",
            "auth/*",
            "--only",
            "*task*",
            "--only",
            "*-to-principal",
            "--only",
            "caching/public-*",
        ],
        protected(&["--variant", "task-tools", "--variant", "own-issuer"]),
    ));
    ensure(ran.status == 0 && ran.rules(Outcome::Advice).is_empty(), "a false alarm", &ran)?;
    // Only a server without metadata has use for the default endpoints.
    let is_due = |rule: &&str| needs_an_issuer(rule) && *rule != "auth/issuer-fallback-endpoints";
    let idle: Vec<_> = rules::all().map(|it| it.id).filter(is_due).filter(|it| !ran.passes(it)).collect();
    ensure(idle.is_empty(), &format!("not exercised: {idle:?}"), &ran)
}

fn trips_its_rule(fault: &Fault) -> Result<(), Failed> {
    let mut options =
        vec!["--revision", &fault.revision, "--timeout", "2s", "--deny-resource", "*", "--deny-prompt", "*"];
    options.extend(["tasks/*", "tasks-ext/*", "auth/*", &fault.rule].into_iter().flat_map(|it| ["--only", it]));
    options.extend(fault.variants.iter().any(|it| it == "own-issuer").then_some("--register-clients"));
    options.extend(SLOW_TOOLS.into_iter().flat_map(|it| ["--deny-tool", it]));
    let flags = ["--fault", &fault.name, "--variant", "no-change-notifications", "--variant", "no-completions"];
    let target = if needs_an_issuer(&fault.rule) { protected(&flags) } else { reference(&fault.transport, &flags) };
    // With the test issuer, OAuth is taken for granted.
    let target = if fault.rule == "auth/http-follows-spec" { target[2..].to_vec() } else { target };
    let ran = check(&with(&options, target));
    ensure(ran.rules(Outcome::Advice).contains(fault.rule.as_str()), "its rule was not tripped", &ran)?;
    let is_expected = |other: &str| other == fault.rule || ALSO_BROKEN.contains(&(&fault.name, other));
    ensure(ran.rules(Outcome::Warn).into_iter().all(is_expected), "other rules were tripped too", &ran)
}
