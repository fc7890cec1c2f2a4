use serde_json::json;

use crate::{
    mock::{Mock, tool},
    project::Project,
};

const FILE: &str = "mcp-assay-baseline.toml";

/// A project that has adopted the gate, for a server with faults of its own.
fn adopted() -> (Project, Mock) {
    let (project, server) = (Project::new(), Mock::start());
    project.run(&format!("init {}", server.url), 0, &["Wrote mcp-assay.toml"]);
    project.run("check --update-baseline", 0, &["excused", "0 dropped"]);
    (project, server)
}

#[test]
fn only_new_findings_and_fixed_failures_turn_it_red() {
    let (project, server) = adopted();
    let recorded = project.read(FILE).replace("reason = \"\"", "reason = \"From the SDK\"");
    project.write(FILE, format!("\u{feff}{}", recorded.replace('\n', "\r\n")));
    project.run("check --verbose --strict", 0, &["From the SDK"]);

    server.set("/tools/0/inputSchema/properties/a/type", json!("text"));
    project.run("check", 1, &["fail[tools/input-schema-valid]: tool first"]);
    project.run("check --update-baseline", 0, &[]);
    server.set("/tools/1/inputSchema/properties/a/type", json!("text"));
    project.run("check", 1, &["fail[tools/input-schema-valid]: tool second"]);

    (0..2).for_each(|index| server.set(&format!("/tools/{index}/inputSchema/properties/a/type"), json!("string")));
    project.run("check", 1, &["fail[baseline/stale]: tools/input-schema-valid tool first", "--update-baseline"]);
    project.run("check --update-baseline", 0, &[]);
    let updated = project.read(FILE);
    assert!(updated.contains("From the SDK") && !updated.contains("rule = \"tools/input-schema-valid\""));
}

#[test]
fn a_fixed_warning_is_only_mentioned() {
    let (project, server) = adopted();
    let entry = "[[finding]]\nrule = 'tools/name-characters'\nsubject = 'tool a b'\nrevision = '2025-11-25'\n\
                 transport = 'http'\noutcome = 'warn'\n";
    project.write(FILE, project.read(FILE) + entry);
    project.run("check --strict", 0, &["warning tools/name-characters tool a b is gone"]);
    drop(server);
}

#[test]
fn a_partial_or_failed_run_keeps_every_entry() {
    let (project, _server) = adopted();
    let recorded = project.read(FILE);
    assert!(recorded.contains("subject = \"tool first\""));
    project.run("check --deny-tool '*'", 0, &[]);
    project.run("check --only 'jsonrpc/*' --update-baseline", 0, &["0 added, 0 dropped"]);
    project.run(&format!("check --baseline {FILE} --update-baseline -- no-such-program"), 3, &["left as it is"]);
    assert_eq!(project.read(FILE), recorded);
    project.run("check --deny-tool first --update-baseline", 0, &["0 dropped"]);
}

#[test]
fn lost_coverage_fails_and_says_why() {
    let (project, server) = adopted();
    (0..2).for_each(|index| server.set(&format!("/tools/{index}/annotations"), json!({})));
    let said = project.run("check", 1, &["fail[baseline/coverage]", "first (not declared read-only)"]);
    assert!(!said.contains("baseline/stale"), "{said}");
    server.set("/capabilities", json!({}));
    project.run("check", 1, &["fail[baseline/coverage]: the server does not declare tools"]);
    project.run("check --update-baseline", 0, &[]);
}

#[test]
fn a_lost_revision_is_lost_coverage() {
    let (project, _server) = adopted();
    project.write(FILE, project.read(FILE) + "[[coverage]]\nrevision = '2026-07-28'\ntransport = 'http'\n");
    project.run("check --revision 2025-11-25", 0, &[]);
    project.run("check", 1, &["no longer speaks 2026-07-28"]);
}

#[test]
fn a_fuzz_finding_is_excused_by_its_case_and_goes_stale_by_replay() {
    let project = Project::new();
    let run = |command: &str, fault: &str, status, phrases: &[&str]| {
        let options = "--revision 2025-11-25 --only robustness/no-crash --jobs 1 --deny-tool '*'";
        project.run(&format!("{command} {options} -- SERVE {fault}"), status, phrases);
    };
    let (fuzz, crash) = ("fuzz --seed 1 --iterations 1500", "--fault robustness/no-crash:bad-utf8");
    run(&format!("{fuzz} --out findings --update-baseline"), crash, 0, &["excused"]);
    run(&format!("{fuzz} --out later"), crash, 0, &["excused"]);
    run("run --case findings", crash, 0, &["excused"]);
    run(&format!("{fuzz} --out later"), "", 0, &[]);
    run("run --case findings", "", 1, &["fail[baseline/stale]"]);

    // The same rule and subject, recorded for other steps.
    project.write(FILE, project.read(FILE).replace("steps = \"", "steps = \"0"));
    run(&format!("{fuzz} --out later"), crash, 1, &["fail[robustness/no-crash]"]);
}

#[test]
fn shards_of_a_fuzzing_job_send_different_inputs() {
    let project = Project::new();
    let seed_of = |shard: &str| {
        let said = project.run(&format!("fuzz --demo --seed 7 --iterations 20 --shard {shard}"), 0, &["--seed "]);
        said.split("--seed ").nth(1).and_then(|rest| rest.split(' ').next()).map(str::to_owned)
    };
    assert_ne!(seed_of("1/2"), seed_of("2/2"));
}

#[test]
fn a_revision_that_was_not_reached_keeps_its_coverage() {
    let (project, server) = (Project::new(), Mock::start());
    server.set("/refusal", json!({"method": "server/discover", "status": "503 -"}));
    let check = format!("check --only tools/input-schema-valid {}", server.url);
    project.run(&check, 0, &["2026-07-28 was not tested", "HTTP status 503"]);
    project.write(FILE, "format = 1\n[[coverage]]\nrevision = '2026-07-28'\ntransport = 'http'\n");
    project.run(&format!("{check} --update-baseline"), 3, &["2026-07-28 is on record"]);
    assert!(project.read(FILE).contains("2026-07-28"));
}

fn failure_of(rule: &str, subject: &str) -> String {
    format!("[[finding]]\nrule = '{rule}'\nsubject = '{subject}'\nrevision = '2025-11-25'\ntransport = 'http'\n")
}

#[test]
fn a_run_that_was_cut_short_adds_entries_and_drops_none() {
    let (project, server) = (Project::new(), Mock::start());
    server.set("/tools/1/inputSchema/properties/a/type", json!("text"));
    project.write(FILE, format!("format = 1\n{}", failure_of("tools/input-schema-valid", "tool first")));
    let check = format!("check --only tools/input-schema-valid --update-baseline {}", server.url);
    // The list comes before the first call, whose silence then spends the allowance.
    server.set("/result", json!("silence"));
    project.run(&format!("{check} --timeout 1s --max-stall 1s"), 0, &["--max-stall", "1 added, 0 dropped"]);
    server.set("/result", json!({"content": []}));
    project.run(&check, 0, &["0 added, 1 dropped"]);
}

#[test]
fn a_tool_beyond_the_sample_is_not_taken_for_fixed() {
    let (project, server) = (Project::new(), Mock::start());
    let plain = |index: usize| json!({"name": format!("t{index}"), "inputSchema": {"type": "object"}});
    server.set("/tools", (0..101).map(plain).collect());
    server.set("/pageSize", json!(101));
    let rule = "schema/tools-call-result";
    project.write(FILE, format!("format = 1\n{}{}", failure_of(rule, "tool t0"), failure_of(rule, "tool t99")));
    let said = project.run(&format!("check --only {rule} --allow-tool '*' {}", server.url), 1, &["tool t0"]);
    assert!(!server.was_called("t99") && !said.contains("tool t99"), "{said}");
}

#[test]
fn the_entry_for_other_subjects_hides_no_new_one() {
    let (project, server) = (Project::new(), Mock::start());
    let list = |numbers: std::ops::Range<usize>| {
        let faulty = |number| {
            let mut tool = tool(&format!("t{number}"));
            tool["inputSchema"]["properties"]["a"]["type"] = "text".into();
            tool
        };
        server.set("/tools", numbers.map(faulty).collect());
    };
    server.set("/pageSize", json!(300));
    let check = format!("check --only tools/input-schema-valid --deny-tool '*' {}", server.url);
    list(1..203);
    project.run(&format!("{check} --update-baseline"), 0, &["200 added"]);
    list(1..204);
    project.run(&check, 1, &["has 4 (others), and the baseline holds 3"]);
    // The last tool with an entry of its own is pushed among the others.
    list(0..202);
    assert!(!project.run(&check, 1, &["tool t0"]).contains("baseline/stale"));
}

#[test]
fn the_baseline_stays_with_the_configs_target() {
    let (project, ours, theirs) = (Project::new(), Mock::start(), Mock::start());
    theirs.set("/tools/0/inputSchema/properties/a/type", json!("text"));
    project.write("mcp-assay.toml", format!("url = '{}'", ours.url));
    project.write(FILE, format!("format = 1\n{}", failure_of("tools/input-schema-valid", "tool first")));
    let inspect = format!("inspect {}", theirs.url);
    project.run(&inspect, 1, &["left out: baseline."]);
    project.run(&format!("check --update-baseline {}", theirs.url), 2, &["needs --baseline FILE"]);
    project.run(&format!("{inspect} --baseline {FILE}"), 0, &["excused"]);
}

#[test]
fn the_baselines_own_rules_can_be_switched_off() {
    let (project, server) = (Project::new(), Mock::start());
    project.write(FILE, format!("format = 1\n{}", failure_of("tools/input-schema-valid", "tool first")));
    let check = format!("check --only tools/input-schema-valid --revision 2025-11-25 {}", server.url);
    project.run(&check, 1, &["fail[baseline/stale]"]);
    project.run(&format!("{check} --skip baseline/stale"), 0, &[]);
}
