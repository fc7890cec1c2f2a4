//! Every rule is tripped by a fault of the reference server, and by nothing that is legal.

mod support;

use std::collections::BTreeSet;

use libtest_mimic::{Arguments, Failed, Trial};
use mcp_assay_core::rules;
use mcp_assay_reference::{Fault, Variant, faults, variants};
use mcp_assay_reports::Outcome;
use support::{Ran, assay_in, reference, repository, with};

/// Most of a run is waiting, so more run at once than there are cores.
const AT_ONCE: usize = 6;

/// Faults that by their nature break a second requirement.
const ALSO_BROKEN: &[(&str, &str)] = &[];

/// Variants that are legal, but go against a SHOULD.
const TRULY_WARNED: &[(&str, &str)] = &[];

fn main() {
    let mut trials = vec![Trial::test("every_rule_has_a_fault", every_rule_has_a_fault)];
    for transport in ["stdio", "http", "sse"] {
        trials.push(Trial::test(format!("clean/{transport}"), move || clean_server_trips_nothing(transport)));
    }
    trials.extend(faults().iter().map(|it| Trial::test(format!("fault/{}", it.name), move || trips_its_rule(it))));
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
    let tripped: BTreeSet<_> = faults().iter().map(|fault| fault.rule.as_str()).collect();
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
    let ran = check(&["--revision", &fault.revision, "--timeout", "2s"], &fault.transport, &["--fault", &fault.name]);
    ensure(ran.rules(Outcome::Advice).contains(fault.rule.as_str()), "its rule was not tripped", &ran)?;
    let others: Vec<_> = ran.rules(Outcome::Warn).into_iter().filter(|rule| *rule != fault.rule).collect();
    ensure(others.iter().all(|other| ALSO_BROKEN.contains(&(&fault.name, other))), "other rules were tripped too", &ran)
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
