//! The reports that the tests render.

use mcp_assay_reports::*;

pub const SPEC: &str = "https://modelcontextprotocol.io/specification/2025-11-25";

pub fn quiet(rule: &str, outcome: Outcome, reason: &str) -> RuleResult {
    let (rule, reason) = (rule.into(), reason.into());
    RuleResult { rule, outcome, subject: String::new(), reason, finding: None }
}

pub fn pass(rule: &str) -> RuleResult {
    quiet(rule, Outcome::Pass, "")
}

pub fn found(rule: &str, outcome: Outcome, subject: &str, finding: Finding) -> RuleResult {
    RuleResult { subject: subject.into(), finding: Some(finding), ..quiet(rule, outcome, "") }
}

pub fn fail(rule: &str, subject: &str) -> RuleResult {
    let finding = Finding { actual: "it broke".into(), count: 1, ..Finding::default() };
    found(rule, Outcome::Fail, subject, finding)
}

pub fn excused(mut result: RuleResult, reason: &str) -> RuleResult {
    result.finding.as_mut().unwrap().excused = Some(reason.into());
    result
}

pub fn excerpt(direction: Direction, text: &str, faulty: &str, pointer: &str) -> Excerpt {
    let mark = text.find(faulty).filter(|_| !faulty.is_empty()).map(|at| at..at + faulty.len());
    let pointer = Some(pointer.to_owned()).filter(|pointer| !pointer.is_empty());
    Excerpt { direction, text: text.into(), mark, pointer }
}

pub fn run(server: &str, revision: &str, results: Vec<RuleResult>) -> Run {
    Run {
        target: format!("node {server}.js"),
        server_name: server.into(),
        server_version: "1.4.0".into(),
        revision: revision.into(),
        transport: "stdio".into(),
        messages_sent: 212,
        results,
        ..Run::default()
    }
}

pub fn report(runs: Vec<Run>) -> Report {
    Report {
        format: FORMAT,
        tool_version: "0.1.0".into(),
        command: "check".into(),
        duration_ms: 2_340,
        runs,
        ..Report::default()
    }
}

pub fn clean() -> Report {
    report(vec![run("orders", "2026-07-28", vec![pass("jsonrpc/utf8"), pass("tools/list-shape")])])
}

pub fn unreachable() -> Report {
    let message = "the server exited with status 1 before it answered\n\
                   Error: ORDERS_DB is not set\n\
                   It gets a minimal environment; pass variables with --env NAME.";
    let error = TargetError { target: "node billing.js".into(), message: message.into() };
    Report { errors: vec![error], ..report(vec![]) }
}

fn wrong_output(tool: &str) -> RuleResult {
    let rule = "tools/structured-matches-schema";
    let sent = format!(r#"{{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{{"name":"{tool}"}}}}"#);
    let received = r#"{"jsonrpc":"2.0","id":7,"result":{"content":[…],"isError":false,"structuredContent":{"city":"東京","total":"12.50"}}}"#;
    let finding = Finding {
        level: "MUST".into(),
        requirement: "If a tool declares an output schema, the structured content of each of its \
                      results conforms to that schema."
            .into(),
        spec: format!("{SPEC}/server/tools#output-schema"),
        expected: "a number at /total".into(),
        actual: r#"the string "12.50""#.into(),
        count: 2,
        evidence: vec![
            excerpt(Direction::Sent, &sent, "", ""),
            excerpt(Direction::Received, received, r#""12.50""#, "/result/structuredContent/total"),
        ],
        rerun: format!("mcp-assay check --only {rule} -- node orders.js"),
        ..Finding::default()
    };
    found(rule, Outcome::Fail, &format!("tool {tool}"), finding)
}

pub fn wrong_code() -> RuleResult {
    let rule = "resources/not-found-code";
    let received = r#"{"jsonrpc":"2.0","id":9,"error":{"code":-32603,"message":"no such order"}}"#;
    let finding = Finding {
        level: "SHOULD".into(),
        requirement: "Reading an unknown resource gives error -32002.".into(),
        spec: format!("{SPEC}/server/resources#error-handling"),
        expected: "error -32002".into(),
        actual: "error -32603".into(),
        count: 1,
        evidence: vec![
            excerpt(Direction::Received, received, "-32603", "/error/code"),
            excerpt(Direction::Stderr, "Error: no such order\n    at read (orders.js:41)\n", "", ""),
        ],
        rerun: format!("mcp-assay check --only {rule} -- node orders.js"),
        ..Finding::default()
    };
    found(rule, Outcome::Warn, "resources/read", finding)
}

fn undescribed(tool: &str) -> RuleResult {
    let finding = Finding {
        level: "ADVICE".into(),
        requirement: "A tool has a description, which is all that a model knows of it.".into(),
        actual: "no description".into(),
        count: 1,
        ..Finding::default()
    };
    found("advice/tool-description", Outcome::Advice, &format!("tool {tool}"), finding)
}

/// One server at two revisions, with something of every kind.
pub fn typical() -> Report {
    let no_progress = "no permitted tool reported progress";
    let shared = vec![
        wrong_output("find_orders"),
        wrong_output("get_ticket"),
        undescribed("find_orders"),
        undescribed("get_ticket"),
        excused(fail("jsonrpc/parse-error", "invalid JSON"), "the SDK drops such lines"),
        pass("jsonrpc/utf8"),
        pass("tools/list-shape"),
        quiet("progress/increases", Outcome::NotExercised, no_progress),
        quiet("progress/known-token", Outcome::NotExercised, no_progress),
        quiet("http/origin", Outcome::NotApplicable, "another transport"),
    ];
    let paging = quiet("pagination/cursor", Outcome::NotExercised, "every list fits one page");
    let mut runs = vec![
        run("orders", "2025-11-25", [shared.clone(), vec![wrong_code(), paging]].concat()),
        run("orders", "2026-07-28", [shared, vec![pass("resources/not-found-code")]].concat()),
    ];
    for run in &mut runs {
        run.tools_called = vec!["find_orders".into(), "get_ticket".into()];
        run.tools_left_alone = [
            ("add_note", "not declared read-only"),
            ("refund", "not declared read-only"),
            ("track_parcel", "may reach the outside world"),
        ]
        .map(|(name, reason)| ToolLeftAlone { name: name.into(), reason: reason.into() })
        .into();
        run.notes.push("read 50 of 1200 resources".into());
    }
    runs[1].notes.push("a reply of over 16 MiB was not judged".into());
    let revisions = [("2025-06-18", "offers 2025-11-25 instead"), ("2025-11-25", ""), ("2026-07-28", "")].map(
        |(revision, detail)| Offer {
            target: runs[0].target.clone(),
            revision: revision.into(),
            accepted: detail.is_empty(),
            unreached: false,
            detail: detail.into(),
        },
    );
    Report { revisions: revisions.into(), ..report(runs) }
}

/// `servers` servers at two revisions each, with as many rules as the real registry.
pub fn fleet(servers: usize) -> Report {
    let rule = |number: usize| format!("area-{}/a-rule-with-number-{number}", number % 22);
    let result = |server: usize, number: usize| match number % 3 {
        _ if number % 61 == server % 97 => RuleResult { rule: rule(number), ..wrong_output("find") },
        0 => pass(&rule(number)),
        1 => quiet(&rule(number), Outcome::NotExercised, &format!("nothing triggered {}", number % 7)),
        _ => quiet(&rule(number), Outcome::NotApplicable, "another revision"),
    };
    let runs = (0..servers).flat_map(|server| {
        ["2025-11-25", "2026-07-28"]
            .map(|revision| run(&format!("server-{server}"), revision, (0..330).map(|it| result(server, it)).collect()))
    });
    report(runs.collect())
}

/// Text that means something to a terminal, a CI runner, HTML, XML or Markdown.
pub const MARKUP: &str = "\u{1b}[2J\u{9b}31m\u{7}\0\u{202e}\u{200b}\u{ffff}\r\n::error::injected\n  \
    ::stop-commands::x ##[error]injected %0A ]]> --> \"'><injected onload=\"x\"></injected></pre>\
    </script></noscript> &amp; [injected](https://injected.invalid) ![injected](x) *injected* | `injected` {0} @injected\n\
    ````\n# injected\n\n<injected>\\";

pub fn full_of_markup() -> Report {
    with_suffix(MARKUP)
}

/// A report of everything, with `suffix` in every member that holds text.
pub fn with_suffix(suffix: &str) -> Report {
    fn fill(value: &mut serde_json::Value, suffix: &str) {
        match value {
            serde_json::Value::String(text) => text.push_str(suffix),
            serde_json::Value::Array(items) => items.iter_mut().for_each(|item| fill(item, suffix)),
            serde_json::Value::Object(members) => members
                .iter_mut()
                .filter(|(name, _)| !["outcome", "direction"].contains(&name.as_str()))
                .for_each(|(_, member)| fill(member, suffix)),
            _ => {}
        }
    }
    let mut report = Report { errors: unreachable().errors, ..typical() };
    report.runs.push(run("billing", "2025-11-25", vec![wrong_code()]));
    let mut value = serde_json::to_value(report).unwrap();
    fill(&mut value, suffix);
    serde_json::from_value(value).unwrap()
}

pub fn unstyled(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string()
}

/// Unlike [`unstyled`], leaves in any other escape sequence.
pub fn without_own_styles(text: &str) -> String {
    regex::Regex::new("\u{1b}\\[[0-9]{1,2}m").unwrap().replace_all(text, "").into_owned()
}

/// Any format may end up in a terminal or a CI log.
#[track_caller]
pub fn assert_inert(text: &str) {
    let hidden = ['\u{202e}', '\u{200b}', '\u{ffff}'];
    let active = |it: char| (it.is_control() && it != '\n') || hidden.contains(&it);
    for line in text.split('\n') {
        assert!(!line.contains(active), "an active character in {line:?}");
        assert!(!line.contains("##[") && !line.trim_start().starts_with("::"), "a command: {line}");
    }
}
