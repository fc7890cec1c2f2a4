use serde_json::json;

use crate::{
    mock::{Mock, tool},
    project::Project,
};

fn pinned() -> (Project, Mock) {
    let (project, server) = (Project::new(), Mock::start());
    project.write("mcp-assay.toml", format!("url = '{}'", server.url));
    project.run("snapshot", 2, &["there is no snapshot here; --update"]);
    project.run("snapshot --update", 0, &[]);
    (project, server)
}

#[test]
fn order_and_paging_are_not_drift() {
    let (project, server) = pinned();
    server.set("/tools", json!([tool("second"), tool("first")]));
    server.set("/tools/0/inputSchema/properties", json!({"b": {"type": "string"}, "a": {"type": "string"}}));
    server.set("/pageSize", json!(1));
    project.run("snapshot", 0, &["Passed"]);
    assert!(!server.was_called("first"));
}

#[test]
fn each_change_is_classed_and_shown() {
    let (project, server) = pinned();
    server.set("/tools", json!([tool("first"), tool("second"), tool("third")]));
    project.run("snapshot", 1, &["fail[snapshot/compatible]: tool third"]);
    project.run("snapshot --accept compatible", 0, &["advice[snapshot/compatible]"]);
    project.run("snapshot --skip snapshot/compatible", 0, &["advice[snapshot/compatible]"]);
    server.set("/instructions", json!("Be long."));
    server.set("/tools/0/annotations/readOnlyHint", json!(false));
    server.set("/tools/1/inputSchema/properties/a", json!({"type": "string", "maxLength": 3}));
    let phrases = [
        "fail[snapshot/text]: instructions",
        "-Be brief. │ +Be long.",
        "fail[snapshot/safety]: tool first",
        "readOnlyHint went from true to false",
        "fail[snapshot/breaking]: tool second",
        "its input was narrowed",
    ];
    project.run("snapshot --accept compatible", 1, &phrases);
}

#[test]
fn a_list_that_fails_never_replaces_the_snapshot() {
    let (project, server) = pinned();
    let before = project.read("mcp-assay-snapshot.json");
    server.set("/tools", json!(null));
    project.run("snapshot --update", 3, &["tools/list could not be read"]);
    assert_eq!(project.read("mcp-assay-snapshot.json"), before);
}

#[test]
fn a_newer_revision_does_not_hide_drift() {
    let (project, server) = pinned();
    let file = "mcp-assay-snapshot.json";
    project.write(file, project.read(file).replace("2025-11-25", "2025-06-18"));
    server.set("/tools", json!([tool("first")]));
    project.run("snapshot --accept compatible", 1, &["fail[snapshot/breaking]: tool second"]);
}

#[test]
fn a_revision_that_was_not_reached_is_not_lost() {
    let (project, server) = pinned();
    let file = "mcp-assay-snapshot.json";
    let before = project.read(file).replace("2025-11-25", "2026-07-28");
    project.write(file, &before);
    server.set("/refusal", json!({"method": "server/discover", "status": "503 -"}));
    for command in ["snapshot", "snapshot --update"] {
        project.run(command, 3, &["2026-07-28 is on record, and could not be tested"]);
    }
    assert_eq!(project.read(file), before);
}

#[test]
fn a_second_tool_of_the_same_name_is_drift() {
    let (project, server) = pinned();
    let mut twin = tool("first");
    twin["description"] = "Says something else.".into();
    server.set("/tools", json!([twin, tool("first"), tool("second")]));
    project.run("snapshot --accept compatible", 1, &["fail[snapshot/breaking]: tool first (2)", "something else"]);
    project.run("snapshot --update", 0, &[]);
    server.set("/tools", json!([tool("first"), twin, tool("second")]));
    project.run("snapshot", 0, &["Passed"]);
}
