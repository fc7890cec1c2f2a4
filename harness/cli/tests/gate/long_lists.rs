use serde_json::json;

use crate::{mock::Mock, project::Project};

#[test]
fn a_task_tool_is_found_anywhere_in_the_list() {
    let (project, server) = (Project::new(), Mock::start());
    let tool = |index: usize| {
        let support = if index == 999 { "required" } else { "forbidden" };
        json!({"name": format!("t{index}"), "inputSchema": {"type": "object"}, "execution": {"taskSupport": support}})
    };
    // A sample of 1,000 leaves out just that one.
    server.set("/tools", (0..1001).map(tool).collect());
    server.set("/pageSize", json!(1001));
    server.set("/capabilities", json!({"tools": {}, "tasks": {"requests": {"tools": {"call": {}}}}}));
    let check = format!(
        "check --revision 2025-11-25 --only tasks/required-tool-error --allow-tool t999 --strict {}",
        server.url
    );
    project.run(&check, 1, &["[tasks/required-tool-error]"]);
}
