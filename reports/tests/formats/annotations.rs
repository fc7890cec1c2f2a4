use mcp_assay_reports::*;

use crate::samples::*;

#[test]
fn errors_then_failures_then_warnings() {
    insta::assert_snapshot!(annotations(&Report { errors: unreachable().errors, ..typical() }));
}

#[test]
fn only_what_fails_the_run_is_an_error() {
    let warned = report(vec![run("orders", "2025-11-25", vec![wrong_code()])]);
    assert!(annotations(&warned).starts_with("::warning "));
    assert!(annotations(&Report { strict: true, ..warned }).starts_with("::error "));
    assert!(annotations(&report(vec![])).starts_with("::error "));
    assert_eq!(annotations(&clean()), "");
}

#[test]
fn markup_adds_no_command_and_no_property() {
    let commands = annotations(&full_of_markup());
    assert_eq!(commands.lines().count(), 3);
    for command in commands.lines() {
        let (head, message) = command.strip_prefix("::").unwrap().split_once("::").unwrap();
        assert!(!head.contains([',', ':']) && head.contains("injected"), "{head}");
        assert!(message.contains("%250A"), "a server's %0A is no line break");
        assert_inert(head);
        assert_inert(&message.replace("%0A", "\n"));
    }
}
