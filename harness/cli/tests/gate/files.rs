//! What users write, and what we write for them.

use serde_json::json;

use crate::{mock::Mock, project::Project};

#[test]
fn a_mistake_gets_the_file_the_line_and_a_suggestion() {
    let case = |step: &str| format!("name: a\nsteps:\n  - request: ping\n    {step}\n");
    let entry = |line: &str| format!("format = 1\n[[finding]]\n{line}\n");
    let table = [
        ("--config", "demo = true\nalow-tool = 'a'".to_owned(), "line 2", "did you mean `allow-tool`?"),
        ("--config", "[tools.a]\nargument = {}".to_owned(), "line 2", "did you mean `arguments`?"),
        ("--config", "\ncommand = 'node --token hunter22'".to_owned(), "line 2", "a string, expected a sequence"),
        ("--baseline", entry("reasons = 'a'"), "line 3", "did you mean `reason`?"),
        ("--baseline", entry("rule = 'tools/name-uniqe'"), "line 3", "did you mean tools/name-unique?"),
        ("--baseline", "format = 2".to_owned(), "line 1", "upgrade mcp-assay"),
        ("--case", case("exepct: {}"), "line 4", "did you mean `expect`?"),
        ("--case", case("wait: nevr"), "line 4", "did you mean `never`?"),
        ("--case", case("expect: {result: {a: {$contain: b}}}"), "line 3", "did you mean `$contains`?"),
        ("--case", case("expect: {result: {$matches: '('}}"), "line 3", "not a regular expression"),
        ("--case", case("capture: {a: result.a}"), "line 3", "not a JSON Pointer"),
        ("--servers", "{\n\"servers\": {]}".to_owned(), "line 2", ""),
    ];
    for (flag, text, line, advice) in table {
        let project = Project::new();
        project.write("mine", text);
        let command = if flag == "--case" { "run" } else { "check" };
        let said = project.run(&format!("{command} {flag} mine"), 2, &["mine: ", line, advice]);
        assert!(!said.contains("hunter22"));
    }
}

#[test]
fn init_keeps_secrets_and_a_servers_text_out_of_the_config() {
    let (mut project, server) = (Project::new(), Mock::start());
    server.set("/tools/0/name", json!("a\"\n]\ndisruptive = true\nx = [\""));
    server.set("/tools/0/annotations", json!({}));
    server.set("/tools/1/annotations", json!({}));
    let init = format!("init {} --header 'X-Api-Key: hunter2-hunter2'", server.url);
    project.run(&init, 0, &["set MCP_X_API_KEY"]);
    let config = project.read("mcp-assay.toml");
    assert!(config.contains("# \"second\",  # not declared read-only"), "{config}");
    assert!(!config.contains("hunter2") && !config.contains("disruptive"), "{config}");
    project.run(&init, 2, &["--force"]);
    project.run("init --force -- no-such-program", 3, &[]);
    assert_eq!(project.read("mcp-assay.toml"), config);

    project.write("mcp-assay.toml", config.replace("# \"second\"", "\"second\""));
    project.env.push(("MCP_X_API_KEY", "hunter2-hunter2"));
    project.run("check --only 'lifecycle/*'", 0, &[]);
    assert!(server.was_called("second"));
}

#[test]
fn every_output_masks_secrets_and_keeps_a_servers_text_as_text() {
    const SECRET: &str = "tide-pool-4711";
    const MARKUP: &str = "<img src=x onerror=alert(1)>";
    let (mut project, server) = (Project::new(), Mock::start());
    project.env = vec![("GITHUB_ACTIONS", "true"), ("DESK", SECRET)];
    let entry = json!({"url": server.url, "headers": {"X-Desk": "desk ${env:DESK}"}});
    project.write("hosts.json", json!({"mcpServers": {"desk": entry}}).to_string());
    let alone = format!("{} --header 'X-Desk: desk ${{DESK}}'", server.url);
    project.run(&format!("snapshot --update {alone}"), 0, &[]);
    let hostile = format!("{MARKUP} {SECRET} \u{1b}[2J\n::stop-commands::x");
    for pointer in ["/name", "/instructions", "/tools/0/name"] {
        server.set(pointer, json!(hostile));
    }
    let formats = ["json", "junit", "sarif", "markdown", "html", "badge"];
    let outputs = formats.map(|it| format!("--{it} out.{it}")).join(" ");
    for command in ["check --servers hosts.json --allow-tool '*'".to_owned(), format!("snapshot {alone}")] {
        let printed = project.run(&format!("{command} {outputs}"), 1, &["::error title=", "onerror", "***"]);
        assert!(!printed.contains(" ::stop-commands"), "{printed}");
        for text in formats.map(|it| project.read(&format!("out.{it}"))).into_iter().chain([printed]) {
            assert!(!text.contains(SECRET) && !text.contains('\u{1b}'), "{text}");
        }
        for text in ["out.html", "out.junit"].map(|name| project.read(name)) {
            assert!(text.contains("onerror") && !text.contains(MARKUP), "{text}");
        }
    }
    project.run(&format!("snapshot --update {alone}"), 0, &[]);
    project.run(&format!("check --update-baseline {alone}"), 0, &[]);
    for text in ["mcp-assay-snapshot.json", "mcp-assay-baseline.toml"].map(|name| project.read(name)) {
        assert!(text.contains("onerror") && !text.contains(SECRET) && !text.contains('\u{1b}'), "{text}");
    }
}

#[test]
fn a_configs_credentials_and_permissions_stay_with_its_target() {
    let (project, ours, theirs) = (Project::new(), Mock::start(), Mock::start());
    theirs.set("/tools/0/annotations", json!({}));
    let settings = "header = 'X-Desk: tide-pool-4711'\nenv = 'KEY=tide-pool-4711'\nallow-tool = '*'";
    let has_the_key = |server: &Mock| server.heads().iter().any(|head| head.contains("tide-pool"));
    project.write("mcp-assay.toml", format!("url = '{}'\n{settings}", ours.url));
    let check = format!("check --only 'lifecycle/*' {}", theirs.url);
    project.run(&check, 0, &["names another target", "left out: allow-tool, header."]);
    assert!(!has_the_key(&theirs) && !theirs.was_called("first"));
    assert!(!project.run(&format!("inspect {}", ours.url), 0, &[]).contains("left out") && has_the_key(&ours));
    project.write("mcp-assay.toml", settings);
    project.run(&check, 0, &[]);
    assert!(has_the_key(&theirs) && theirs.was_called("first"));
}

#[test]
fn a_rerun_command_leaves_secrets_to_the_config() {
    let (project, server) = (Project::new(), Mock::start());
    server.set("/tools/0/inputSchema/properties/a/type", json!("text"));
    let settings = "header = 'X-Desk: tide-pool-4711'\nenv = 'MCP_ASSAY_UNSET=warning'";
    project.write("mcp-assay.toml", format!("url = '{}?token=tide-pool-4712'\n{settings}", server.url));
    project.run("inspect --json out.json", 1, &[]);
    let report = mcp_assay_reports::read(&project.read("out.json")).unwrap();
    let failure = report.results().find(|it| it.rule == "tools/input-schema-valid").unwrap();
    let rerun = &failure.finding.as_ref().unwrap().rerun;
    assert_eq!(rerun, "mcp-assay inspect --revision 2025-11-25 --only tools/input-schema-valid");
}

#[test]
fn init_keeps_the_options_that_it_was_given() {
    let (mut project, server) = (Project::new(), Mock::start());
    project.env.push(("DESK", "tide-pool-4711"));
    let options = "--token-env DESK --skip 'advice/*' --fail-on 'tools/*' --host claude --max-stall 9s";
    project.run(&format!("init {} {options}", server.url), 0, &[]);
    let config: toml::Table = project.read("mcp-assay.toml").parse().unwrap();
    assert!(["skip", "fail-on", "host", "max-stall"].iter().all(|key| config.contains_key(*key)), "{config}");
    project.run("inspect", 0, &["signed in with a token"]);
    assert!(server.heads().iter().all(|head| head.contains("User-Agent: mcp-assay/")));
}
