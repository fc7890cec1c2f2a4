//! What a user sees of a protected server, and what stays hidden.

mod support;

use support::{assay_in, check, free_port, protected, reference, with};

fn locked(flags: &[&str]) -> Vec<String> {
    let issuer = format!("http://127.0.0.1:{}", free_port());
    reference("http", &[&["--issuer", &issuer], flags].concat())
}

#[test]
fn without_credentials_the_challenge_is_judged_and_the_rest_is_not() {
    let ran = check(&locked(&[]));
    assert_eq!(ran.status, 3, "{}", ran.text);
    assert!(ran.passes("auth/invalid-token-401") && ran.passes("auth/resource-metadata-matches"), "{}", ran.text);
    assert!(!ran.passes("auth/audience-validated") && !ran.passes("schema/tools-list-result"));
    assert!(ran.report.errors[0].message.contains("mcp-assay login"), "{}", ran.text);

    let ran = check(&locked(&["--fault", "auth/authorization-servers-listed"]));
    assert!(ran.status != 0 && ran.text.contains("[auth/authorization-servers-listed]"), "{}", ran.text);
}

#[test]
fn a_server_that_trusts_another_issuer_is_told_what_to_trust() {
    let port = free_port().to_string();
    let ran = check(&with(&["--test-issuer", &port], locked(&[])));
    assert_eq!(ran.status, 3, "{}", ran.text);
    assert!(
        ran.report.errors[0].message.contains(&format!("trust the issuer http://127.0.0.1:{port}")),
        "{}",
        ran.text
    );
}

#[test]
fn no_output_holds_a_token_that_the_server_repeats() {
    let folder = tempfile::tempdir().unwrap();
    let formats = ["junit", "sarif", "markdown", "html", "badge"];
    let files: Vec<_> = formats.iter().flat_map(|it| [format!("--{it}"), format!("report.{it}")]).collect();
    let target = protected(&["--fault", "auth/invalid-token-401:repeated"]);
    let ran = assay_in(
        folder.path(),
        "check",
        &[files, with(&["--only", "auth/*", "--verbose", "--update-baseline"], target)].concat(),
    );
    let written = folder.path().read_dir().unwrap().map(|it| std::fs::read_to_string(it.unwrap().path()).unwrap());
    let outputs: Vec<_> = written.chain([ran.text, ran.json.clone()]).collect();
    assert!(outputs.len() > formats.len() + 2 && ran.json.contains("Cannot read Bearer ***"), "{}", ran.json);
    // Every JWT starts so.
    assert_eq!(outputs.iter().find(|text| text.contains("eyJ")), None);
}

#[test]
fn mistakes_in_the_options_are_named() {
    let url = format!("http://127.0.0.1:{}/mcp", free_port());
    for (arguments, cause) in [
        (&["--token-env", "MCP_ASSAY_UNSET", &url][..], "is not set"),
        (&["--client-secret-env", "PATH", "--client-id", "ci", &url], "--issuer"),
        (&["--token-env", "PATH", "--test-issuer", "1", &url], "choose one"),
        (&["--token-env", "PATH", "--demo"], "needs a URL"),
    ] {
        let ran = check(arguments);
        assert!(ran.status == 2 && ran.text.contains(cause), "{}", ran.text);
    }
}

#[test]
fn every_command_works_signed_in() {
    let folder = tempfile::tempdir().unwrap();
    let case = "name: a call\nsteps: [{request: tools/call, params: {name: find_orders}, expect: {result: {}}}]";
    std::fs::write(folder.path().join("case.yaml"), case).unwrap();
    for (command, flags) in [
        ("run", &["--case", "case.yaml"][..]),
        ("snapshot", &["--update"]),
        ("snapshot", &[]),
        ("fuzz", &["--iterations", "20", "--seed", "1"]),
    ] {
        let ran = assay_in(folder.path(), command, &with(flags, protected(&[])));
        assert_eq!(ran.status, 0, "{command}: {}", ran.text);
    }
}

#[test]
fn inspect_names_the_scopes_whether_or_not_it_gets_in() {
    let folder = tempfile::tempdir().unwrap();
    let inside = assay_in(folder.path(), "inspect", &protected(&[]));
    let authorization = &inside.report.profiles[0].authorization;
    let needed = "it needs the scopes orders:export orders:read";
    assert!(authorization.contains(needed) && authorization.contains("test issuer for orders:"), "{authorization}");
    let outside = assay_in(folder.path(), "inspect", &locked(&[]));
    assert!(outside.status == 3 && outside.report.errors[0].message.contains(needed), "{}", outside.text);
}

#[test]
fn clients_are_registered_only_when_asked_and_their_tokens_stay_hidden() {
    let target = || locked(&["--fault", "auth/issuer-pkce-required"]);
    let unasked = check(&with(&["--revision", "2025-03-26"], target()));
    assert!(unasked.json.contains("--register-clients") && !unasked.passes("auth/issuer-redirect-validated"));
    let asked = check(&with(&["--revision", "2025-03-26", "--register-clients", "--verbose"], target()));
    assert!(asked.json.contains(r#"\"access_token\":\"***\""#), "{}", asked.text);
}
