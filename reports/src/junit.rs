//! JUnit XML, for the test views of CI systems.

use std::time::Duration;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use crate::digest::{self, Entry, Issue, Status};
use crate::model::{Outcome, Report, RuleResult, Run, TargetError};
use crate::phrase;
use crate::terminal::finding_text;
use crate::text::{line, plain};

/// A suite for each run and a case for each result that applies. A finding that fails the run is a
/// failure, and a target that could not be tested is an error.
pub fn junit(report: &Report) -> String {
    let mut document = quick_junit::Report::new("mcp-assay");
    document.set_time(Duration::from_millis(report.duration_ms));
    document.add_test_suites(report.runs.iter().map(|run| suite(run, report.strict)));
    document.add_test_suites(digest::errors(report).iter().map(error_suite));
    document.to_string().expect("writing to memory cannot fail")
}

fn suite(run: &Run, strict: bool) -> TestSuite {
    let name = line(&phrase::run(run)).into_owned();
    let mut suite = TestSuite::new(&name);
    suite.add_property(("target", &*line(&run.target)));
    for result in run.results.iter().filter(|result| result.outcome != Outcome::NotApplicable) {
        let mut case = case(run, result, strict);
        // Readers tell cases apart by class and name, whatever their suite.
        case.set_classname(&name);
        suite.add_test_case(case);
    }
    suite
}

fn case(run: &Run, result: &RuleResult, strict: bool) -> TestCase {
    let entry = Entry::new(run, result);
    let details = || finding_text(&Issue::new(vec![entry]), "", false);
    let skipped = |parts: &[&str]| {
        let mut status = TestCaseStatus::skipped();
        status.set_message(&*line(&phrase::join(parts, ": ")));
        status
    };
    let mut case = TestCase::new(&*line(&entry.title()), TestCaseStatus::success());
    match entry.status() {
        _ if result.fails(strict) => {
            case.status = TestCaseStatus::non_success(NonSuccessKind::Failure);
            case.status.set_type(result.outcome.name()).set_message(&*line(entry.gist()));
            case.status.set_description(details());
        }
        Status::Pass => {}
        Status::Fail | Status::Warn | Status::Advice => {
            case.set_system_out(format!("{}\n{}", result.outcome.name(), details()));
        }
        status @ Status::Excused => case.status = skipped(&[status.name(), entry.excuse()]),
        status @ (Status::NotExercised | Status::NotApplicable) => {
            case.status = skipped(&[status.name(), &result.reason]);
        }
    }
    case
}

fn error_suite(error: &TargetError) -> TestSuite {
    let name = line(if error.target.is_empty() { "mcp-assay" } else { &error.target });
    let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
    status.set_message(&*line(error.cause())).set_description(&*plain(&error.message));
    let mut case = TestCase::new("could not test", status);
    case.set_classname(&*name);
    let mut suite = TestSuite::new(&*name);
    suite.add_test_case(case);
    suite
}
