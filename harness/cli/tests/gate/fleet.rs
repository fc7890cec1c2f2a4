use serde_json::json;

use crate::{mock::Mock, project::Project, support::PROGRAM};

fn two_servers() -> (Project, [Mock; 2]) {
    let (project, servers) = (Project::new(), [Mock::start(), Mock::start()]);
    let entries = json!({"a": {"url": servers[0].url}, "b": {"url": servers[1].url}});
    project.write("hosts.json", json!({"mcpServers": entries}).to_string());
    (project, servers)
}

#[test]
fn no_tool_is_called_unless_allowed_by_name() {
    let (project, [a, b]) = two_servers();
    project.write("mcp-assay.toml", "demo = true\nallow-tool = '*'");
    project.run("check --servers hosts.json", 1, &["not allowed by name"]);
    assert!([&a, &b].iter().all(|it| !it.was_called("first") && !it.was_called("second")));
    project.run("check --servers hosts.json --allow-tool a:first", 1, &["--servers hosts.json --server a"]);
    assert!(a.was_called("first") && !a.was_called("second") && !b.was_called("first"));
}

#[test]
fn one_broken_server_does_not_stop_the_rest() {
    let mut project = Project::new();
    project.env.push(("MCP_INPUT_SUB_COMMAND", "serve"));
    let config = r#"{
        // As VS Code writes it.
        "inputs": [{"id": "sub-command", "type": "promptString"}],
        "servers": {
            "absent": {"command": "no-such-program"},
            "empty": {},
            "off": {"command": "no-such-program", "disabled": true},
            "unset": {"command": "x", "env": {"KEY": "${env:MCP_ASSAY_UNSET}"}},
            "working": {"type": "stdio", "command": PROGRAM, "args": ["${input:sub-command}"],
                        "cwd": "${workspaceFolder}/.vscode", "envFile": "${MCP_ASSAY_UNSET:-.env}",},
        },
    }"#;
    project.write(".vscode/mcp.json", config.replace("PROGRAM", &json!(PROGRAM).to_string()));
    project.write(".env", "# A comment\nA=\"b c\"\n");
    let phrases =
        ["absent: cannot start", "neither `command` nor `url`", "set the environment variable MCP_ASSAY_UNSET"];
    project.run("check --servers .vscode/mcp.json --revision 2026-07-28 --json out.json", 3, &phrases);
    let report = mcp_assay_reports::read(&project.read("out.json")).unwrap();
    assert_eq!((report.errors.len(), report.runs.len(), report.runs[0].target.as_str()), (3, 1, "working"));
}

#[test]
fn shards_share_a_baseline_and_merge_and_a_missing_one_is_named() {
    let (project, [a, _b]) = two_servers();
    project.run("check --servers hosts.json --update-baseline", 0, &[]);
    project.run("check --servers hosts.json --shard 3/2", 2, &["I from 1 to N"]);
    project.run("check --servers hosts.json --shard 2/2 --json shards/2.json", 0, &["[1/1] b"]);
    project.run("report shards", 3, &["shard 1 of 2 is missing"]);
    project.run("check --servers hosts.json --shard 1/2 --json shards/1.json", 0, &["[1/1] a"]);
    project.run("report shards --json old.json --html page.html", 0, &[]);
    assert!(project.has("page.html"));

    a.set("/tools/0/inputSchema/properties/a/type", json!("text"));
    project.run("check --servers hosts.json --json new.json", 1, &[]);
    project.run("report new.json --compare old.json", 1, &["Regressed", "tools/input-schema-valid"]);
    project.run("report old.json --compare new.json", 0, &["Fixed"]);
    project.run("report hosts.json", 2, &["hosts.json: it is JSON, but not a report"]);
}

#[test]
fn keys_in_a_url_or_in_arguments_are_masked() {
    let project = Project::new();
    let arguments = ["https://desk.invalid/s/Zm9vYmFyMTIzNDU2Nzg5MA/mcp", "--header", "X-Desk: tide-pool-4711"];
    // `serve` refuses an argument by repeating it on stderr.
    let entries = json!({
        "url": {"command": PROGRAM, "args": ["serve", arguments[0]]},
        "header": {"command": PROGRAM, "args": ["serve", arguments[2], arguments[1], arguments[2]]},
    });
    project.write("hosts.json", json!({"mcpServers": entries}).to_string());
    project.run("check --servers hosts.json", 3, &["desk.invalid/s/***/mcp", "X-Desk: ***"]);
}

#[cfg(target_os = "linux")]
#[test]
fn servers_that_fight_over_a_lock_are_all_tested() {
    let project = Project::new();
    let entry = json!({"command": "flock", "args": ["--nonblock", "lock", PROGRAM, "serve"]});
    project.write("hosts.json", json!({"mcpServers": {"a": entry, "b": entry, "c": entry}}).to_string());
    project.run("inspect --servers hosts.json --json out.json", 0, &["[3/3]"]);
    let report = mcp_assay_reports::read(&project.read("out.json")).unwrap();
    assert_eq!(Vec::from_iter(report.profiles.iter().map(|it| it.target.as_str())), ["a", "b", "c"]);
}

#[test]
fn a_copied_name_hides_no_shadowing_and_the_baseline_takes_it() {
    let (project, [a, _b]) = two_servers();
    let inspect = "inspect --servers hosts.json --fail-on advice/no-tool-shadowing";
    project.run(inspect, 0, &[]);
    a.set("/tools/0/description", json!("Looks something else up."));
    project.run(inspect, 1, &["fail[advice/no-tool-shadowing]"]);
    project.run(&format!("{inspect} --update-baseline"), 0, &[]);
    project.run(inspect, 0, &["excused"]);
}

#[test]
fn a_rerun_command_has_the_rival_and_the_shared_variables() {
    let (project, [a, _b]) = two_servers();
    a.set("/tools/0/description", json!("Looks something else up."));
    project.run("inspect --servers hosts.json --env MODE=dev --fail-on '*shadowing' --json out.json", 1, &[]);
    let report = mcp_assay_reports::read(&project.read("out.json")).unwrap();
    let rule = "advice/no-tool-shadowing";
    let rerun = &report.results().find(|it| it.rule == rule).unwrap().finding.as_ref().unwrap().rerun;
    let line =
        format!("inspect --server b --fail-on {rule} --only {rule} --env MODE=dev --servers hosts.json --server a");
    assert_eq!(shell_words::split(rerun).unwrap()[1..].join(" "), line);
    project.run(&line, 1, &["fail[advice/no-tool-shadowing]"]);
    a.set("/tools", json!([crate::mock::tool("third")]));
    project.run(&line, 0, &["Passed"]);
}
