use mcp_assay_schema::shapes::{self, Sender};
use mcp_assay_spec::Revision::{self, *};
use serde_json::{Value, json};

fn faults(revision: Revision, name: &str, value: Value) -> Vec<String> {
    let violations = shapes::validate(revision, name, &value).unwrap();
    violations.iter().map(|v| format!("{}: {}, not {}", v.pointer, v.expected, v.actual)).collect()
}

fn content_faults(revision: Revision, block: Value) -> Vec<String> {
    faults(revision, "CallToolResult", json!({"content": [block]}))
}

#[test]
fn every_method_names_shapes_that_compile() {
    for revision in Revision::ALL {
        for sender in [Sender::Client, Sender::Server] {
            for name in shapes::methods(revision, sender) {
                let method = shapes::method(revision, sender, name).unwrap();
                assert_eq!(method.result.is_none(), name.starts_with("notifications/"));
                if let Some(result) = method.result {
                    let own = method.shape.replace("Request", "Result");
                    let has_own = shapes::names(revision).contains(&own.as_str());
                    assert_eq!(result, if has_own { &own } else { "EmptyResult" });
                }
                for shape in [method.shape].into_iter().chain(method.result) {
                    assert_eq!(faults(revision, shape, Value::Null), [": an object, not null"]);
                }
            }
        }
    }
}

#[test]
fn a_revision_knows_only_its_own_types_and_methods() {
    assert!(shapes::validate(V2026_07_28, "InitializeResult", &json!({})).is_none());
    assert!(shapes::validate(V2026_07_28, "named", &json!({})).is_none());
    assert!(shapes::method(V2026_07_28, Sender::Client, "ping").is_none());
    assert!(shapes::method(V2025_11_25, Sender::Server, "tools/list").is_none());
    assert!(shapes::method(V2026_07_28, Sender::Server, "elicitation/create").is_some());
}

#[test]
fn content_is_judged_by_its_type() {
    assert_eq!(
        content_faults(V2024_11_05, json!({"type": "audio", "data": "", "mimeType": "audio/wav"})),
        [r#"/content/0/type: one of "text", "image", "resource", not a string ("audio")"#]
    );
    assert_eq!(
        content_faults(V2025_06_18, json!({"type": "image", "data": 12, "text": "x"})),
        [r#"/content/0: the member "mimeType", not no such member"#, "/content/0/data: a string, not a number (12)",]
    );
    assert_eq!(content_faults(V2025_06_18, json!({})), [r#"/content/0: the member "type", not no such member"#]);
    assert_eq!(content_faults(V2025_06_18, json!(null)), ["/content/0: an object, not null"]);
}

#[test]
fn resource_contents_are_judged_by_the_member_present() {
    let embedded = |body| content_faults(V2025_06_18, json!({"type": "resource", "resource": body}));
    assert_eq!(embedded(json!({"uri": "not a uri", "blob": null})), ["/content/0/resource/blob: a string, not null"]);
    assert_eq!(
        embedded(json!({"uri": "a:b"})),
        [r#"/content/0/resource: the member "text" or the member "blob", not no such member"#]
    );
}

#[test]
fn nested_unions_lead_to_the_faulty_field() {
    let asking = |field| {
        let schema = json!({"type": "object", "properties": {"f": field}});
        let params = json!({"message": "?", "requestedSchema": schema});
        let requests = json!({"q": {"method": "elicitation/create", "params": params}});
        let result = json!({"resultType": "input_required", "inputRequests": requests});
        let violations = shapes::validate(V2026_07_28, "InputRequiredResult", &result).unwrap();
        violations.into_iter().map(|violation| violation.pointer).collect::<Vec<_>>()
    };
    let at = |member| [format!("/inputRequests/q/params/requestedSchema/properties/f/{member}")];
    assert_eq!(asking(json!({"type": "object"})), at("type"));
    assert_eq!(asking(json!({"type": "string", "format": "uuid"})), at("format"));
    assert_eq!(asking(json!({"type": "integer", "minimum": "1"})), at("minimum"));
}

#[test]
fn params_are_judged_without_the_envelope() {
    let check = |message| shapes::validate_params(V2025_11_25, "ProgressNotification", &message);
    assert_eq!(check(json!({"params": {"progressToken": 1, "progress": 0.5}})), Some(vec![]));
    assert_eq!(check(json!({})).unwrap()[0].missing.as_deref(), Some("params"));
    let wrong = check(json!({"params": {"progressToken": 1.5, "progress": 1}})).unwrap();
    assert_eq!(wrong[0].pointer, "/params/progressToken");
    assert_eq!(wrong[0].expected, "a string or an integer");
}

#[test]
fn reports_stay_small() {
    let tools = |count| json!({"tools": vec!["x".repeat(60); count]});
    let found = faults(V2025_06_18, "ListToolsResult", tools(100));
    assert_eq!(found.len(), 20);
    assert!(found[0].ends_with(&format!("(\"{}…\")", "x".repeat(40))));
    assert_eq!(faults(V2025_06_18, "ListToolsResult", tools(200_000)).len(), 1);
}
