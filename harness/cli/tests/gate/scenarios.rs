use serde_json::json;

use crate::{
    mock::Mock,
    project::Project,
    support::{assay_in, reference, repository, with},
};

#[test]
fn the_orders_desk_example_passes_in_both_eras_over_both_transports() {
    for transport in ["stdio", "http"] {
        let arguments = with(&["--case", "."], reference(transport, &[]));
        let ran = assay_in(&repository().join("examples/orders-desk"), "run", &arguments);
        assert_eq!((ran.status, ran.report.runs.len()), (0, 2), "{}", ran.text);
        let passed = ran.report.results().filter(|it| it.area() == "case" && it.outcome.was_exercised());
        assert_eq!(passed.count(), 14, "{}", ran.json);
    }
}

#[test]
fn an_answer_that_is_never_asked_for_fails_the_case() {
    let project = Project::new();
    let step = "{request: tools/call, params: {name: plan_delivery}, answers: [{when: {message: other}, elicitation: {action: decline}}]}";
    project.write("case.yaml", format!("name: unasked\nsteps: [{step}]"));
    project.run("run --case case.yaml --demo", 1, &["a scripted answer was not used", "step 1 of case.yaml"]);
}

#[test]
fn a_reply_is_held_to_its_snapshot_apart_from_redactions() {
    let (project, server) = (Project::new(), Mock::start());
    let reply =
        |id: u32, state: &str| json!({"id": id, "state": state, "at": format!("at 09:{id}")}).to_string().into();
    let expect = r"{result: {isError: {$exists: false}}, snapshot: ../one, redact: [/result/content/*/text/$json/id], redact-text: ['\d+:\d+']}";
    project.write(
        "cases/a.yaml",
        format!("name: a\nsteps: [{{request: tools/call, params: {{name: first}}, expect: {expect}}}]"),
    );
    let run = format!("run --case cases {}", server.url);
    server.set("/result/content/0/text", reply(10, "open"));
    project.run(&run, 1, &["none is pinned", "rerun mcp-assay run --case cases --revision 2025-11-25 http"]);
    project.run(&format!("{run} --skip case/snapshot"), 0, &[]);
    project.run(&format!("{run} --update-snapshots"), 0, &[]);
    server.set("/result/content/0/text", reply(11, "open"));
    project.run(&run, 0, &[]);
    server.set("/result/content/0/text", reply(11, "shut"));
    project.run(&run, 1, &["fail[case/snapshot]", "+ \"state\": \"shut\""]);

    let before = project.read("cases/snapshots/___one.json");
    server.set("/result", json!({"content": [], "isError": true}));
    project.run(&format!("{run} --update-snapshots"), 1, &["left as they are"]);
    assert_eq!(project.read("cases/snapshots/___one.json"), before);
}

#[test]
fn a_status_is_not_met_by_no_response() {
    let (project, server) = (Project::new(), Mock::start());
    server.set("/result", json!(null));
    server.set("/tools/0/annotations", json!({}));
    project.write("a.yaml", "name: a\nsteps: [{request: tools/call, params: {name: first}, expect: {status: 200}}]");
    project.run(&format!("run --case a.yaml {}", server.url), 1, &["fail[case/expectation]", "HTTP status 200"]);
    assert_eq!(server.calls_of("first"), 1);
}

/// Runs a case with one call, on a server that does this when it is called. Gives the number of calls.
#[cfg(unix)]
fn call_once(reaction: &str, expect: &str, status: i32, phrases: &[&str]) -> usize {
    let project = Project::new();
    let tools = json!([{"name": "order", "inputSchema": {"type": "object"}}]);
    let greeting = json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "a", "version": "1"}});
    let script = format!(
        r#"while read -r line; do
            id=${{line#*'"id":'}}
            case $line in
                *'"initialize"'*) result='{greeting}' ;;
                *tools/list*) result='{{"tools":{tools}}}' ;;
                *tools/call*) echo >>calls; {reaction}; continue ;;
                *'"ping"'*) result='{{}}' ;;
                *) continue ;;
            esac
            echo "{{\"jsonrpc\":\"2.0\",\"id\":${{id%%,*}},\"result\":$result}}"
        done"#
    );
    project.write("server.sh", script);
    project.write("a.yaml", format!("name: a\nsteps: [{{request: tools/call, params: {{name: order}}, {expect}}}]"));
    project.run("run --case a.yaml --revision 2025-11-25 --verbose -- sh server.sh", status, phrases);
    project.read("calls").lines().count()
}

#[cfg(unix)]
#[test]
fn a_case_that_may_write_runs_once_and_its_crash_counts() {
    assert_eq!(call_once("exit 1", "", 1, &["fail[robustness/no-crash]"]), 1);
}

#[cfg(unix)]
#[test]
fn our_own_limit_fails_no_case() {
    let endless_line = "head -c 70000000 /dev/zero";
    call_once(endless_line, "expect: {result: {}}", 0, &["past our limit", "case/expectation"]);
}

const CALL: &str = "request: tools/call, params: {name: first}";

#[test]
fn a_rest_that_the_server_asks_for_is_not_held_against_it() {
    let (project, server) = (Project::new(), Mock::start());
    project.write("a.yaml", format!("name: a\nsteps: [{{{CALL}}}]"));
    let run = format!("run --case a.yaml --revision 2025-11-25 --only 'robustness/*' --timeout 2s {}", server.url);
    for (seconds, status, said) in [(2, 0, "Passed"), (3600, 3, "asks for a rest of 3600s")] {
        server.set("/refusal", json!({"method": "tools/call", "status": format!("503 -\r\nretry-after: {seconds}")}));
        project.run(&run, status, &[said]);
    }
}

#[test]
fn a_null_header_keeps_the_users_credentials_back() {
    let (project, server) = (Project::new(), Mock::start());
    let step = format!("{{{CALL}, headers: {{authorization: null, X-Step: bare}}}}");
    project.write("a.yaml", format!("name: a\nsteps: [{step}]"));
    let url = server.url.replace("//", "//desk:tide-pool-4712@");
    project.run(&format!("run --case a.yaml --only 'robustness/*' --header 'Authorization: Desk 4711' {url}"), 0, &[]);
    let heads = server.heads();
    let is_signed_in = |head: &String| head.contains("Authorization");
    assert_eq!(Vec::from_iter(heads.iter().filter(|it| it.contains("X-Step")).map(is_signed_in)), [false]);
    assert!(is_signed_in(&heads[0]));
}

#[test]
fn a_case_with_a_withheld_step_is_not_exercised() {
    let (project, server) = (Project::new(), Mock::start());
    let unmet = "request: tools/call, params: {name: second}, expect: {error: {}}";
    let cases = format!(
        "name: a\nsteps: [{{{CALL}, expect: {{result: {{}}}}}}]\n---\nname: b\nsteps: [{{{CALL}}}, {{{unmet}}}]"
    );
    project.write("a.yaml", cases);
    project.run(
        &format!("run --case a.yaml --only 'robustness/*' --deny-tool first --json out.json {}", server.url),
        0,
        &[],
    );
    let report = mcp_assay_reports::read(&project.read("out.json")).unwrap();
    let outcomes = report.results().filter(|it| it.area() == "case").map(|it| it.outcome.name());
    assert_eq!(Vec::from_iter(outcomes), ["not-exercised"; 2]);
    assert!(!server.was_called("second"));
}

#[cfg(target_os = "linux")]
#[test]
fn cases_take_turns_on_a_server_that_holds_a_lock() {
    let project = Project::new();
    let case = |session| {
        format!("name: {session}\nsession: {session}\nsteps: [{{request: ping, expect: {{result: {{}}}}}}]\n")
    };
    project.write("a.yaml", ["main", "fresh", "main"].map(case).join("---\n"));
    for (jobs, said) in [("--jobs 1", "Passed"), ("", "one at a time")] {
        project.run(&format!("run --case a.yaml --revision 2025-11-25 {jobs} -- flock -nF lock SERVE"), 0, &[said]);
    }
}
