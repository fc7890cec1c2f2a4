use mcp_assay_schema::{Dialect, Hints, UserSchema, guess_text};
use serde_json::{Value, json};

fn tool(properties: Value, required: &[&str]) -> UserSchema {
    let schema = json!({"type": "object", "properties": properties, "required": required});
    UserSchema::new(&schema, Dialect::Draft2020)
}

fn first_value(name: &str, schema: &Value, hints: &Hints) -> Value {
    tool(json!({name: schema}), &[name]).valid_examples(hints)[0][name].clone()
}

#[test]
fn examples_go_from_required_members_through_every_choice() {
    let properties = json!({
        "message": {"type": "string"},
        "kind": {"enum": ["text", "image", "audio"], "default": "image"},
        "loud": {"type": ["boolean", "string"]},
        "limit": {"anyOf": [{"type": "null"}, {"type": "integer"}], "default": null},
    });
    let examples = tool(properties, &["message"]).valid_examples(&Hints::default());
    assert_eq!(
        examples[..4],
        [
            json!({"message": "test"}),
            json!({"message": "test", "kind": "image", "loud": false, "limit": 3}),
            json!({"message": "test", "kind": "audio", "loud": true}),
            json!({"message": "test", "kind": "text", "loud": false}),
        ]
    );
    assert_eq!(examples.last(), Some(&json!({"message": "é漢字😀"})));
    assert!(examples.len() <= 8);
}

#[test]
fn a_tool_without_arguments_gets_none() {
    assert_eq!(tool(json!({}), &[]).valid_examples(&Hints::default()), [json!({})]);
}

#[test]
fn guesses_follow_format_name_and_description() {
    let text = |description: &str| json!({"type": "string", "description": description});
    let cases = [
        ("sourceTimezone", text("IANA name (e.g., 'Asia/Tokyo')"), json!("UTC")),
        ("place", text("Where, e.g. 'New York'"), json!("New York")),
        ("key", text("Key name such as Enter, Tab"), json!("Enter")),
        ("time", text("24-hour format (HH:MM)"), json!("12:30")),
        ("time_a", text(""), json!("2024-01-15T12:30:00Z")),
        ("args", text("Options such as '--purge'"), json!("test")),
        ("node", json!({"anyOf": [text(""), {"required": ["id"]}]}), json!({"id": "1"})),
        ("end_date", text(""), json!("2024-12-31")),
        ("query", text("The SQL to run"), json!("SELECT 1")),
        ("query", text("What to search for"), json!("test")),
        ("paths", json!({"type": "array", "items": {"type": "string"}}), json!(["."])),
        ("x", json!({"type": "string", "format": "date-time"}), json!("2024-01-15T12:30:00Z")),
        ("x", json!({"type": "string", "pattern": "^[A-Z]{2}-\\d+$"}), json!("AA-11")),
        ("x", json!({"type": "string", "minLength": 6}), json!("testxx")),
        ("x", json!({"type": "string", "examples": [1, "b"], "default": "c"}), json!("b")),
        ("x", json!({"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1}), json!(0.5)),
        ("x", json!({"type": "integer", "minimum": 11, "multipleOf": 5}), json!(15)),
        ("delayMs", json!({"type": "integer", "default": 5000}), json!(1)),
    ];
    for (name, schema, expected) in cases {
        assert_eq!(first_value(name, &schema, &Hints::default()), expected, "{name}: {schema}");
    }
}

#[test]
fn real_hosts_give_way_to_reserved_ones() {
    let cases = [
        ("url", "https://user:pw@api.example.com:8443/v1?q=1", "https://example.invalid/v1?q=1"),
        ("url", "intranet/wiki", "https://example.invalid/"),
        ("source", "http://localhost:3000", "http://example.invalid"),
        ("source", "mongodb+srv://db/shop", "mongodb+srv://example.invalid/shop"),
        ("host", "db", "example.invalid"),
        ("target", "198.18.0.7:53", "192.0.2.1"),
        ("note", "Ask ann@corp.example or see example.org.", "Ask ann@example.invalid or see example.invalid."),
        ("uri", "orders://recent/1", "orders://recent/1"),
        ("name", "README.md", "README.md"),
        ("name", "left-pad@1.3.0", "left-pad@1.3.0"),
    ];
    for (name, default, expected) in cases {
        let schema = json!({"type": "string", "default": default});
        assert_eq!(first_value(name, &schema, &Hints::default()), expected);
    }
}

#[test]
fn a_slow_or_outward_default_is_always_overridden() {
    let properties = json!({
        "duration": {"type": "number", "default": 10},
        "data": {"type": "string", "default": "https://example.com/a"},
        "steps": {"type": "number", "default": 5},
    });
    let examples = tool(properties, &[]).valid_examples(&Hints::default());
    assert_eq!(examples[0], json!({"duration": 0.01, "data": "https://example.invalid/a"}));
    assert!(examples.iter().all(|each| each["duration"] == 0.01 && each["data"].is_string()));
}

#[test]
fn a_whole_example_is_used_unless_it_is_risky() {
    let first = |example: Value| {
        let properties = json!({"name": {"type": "string"}, "delay": {"type": "integer"}});
        let schema = json!({"type": "object", "properties": properties, "examples": [example]});
        UserSchema::new(&schema, Dialect::Draft2020).valid_examples(&Hints::default()).remove(0)
    };
    assert_eq!(first(json!({"name": "Ann"})), json!({"name": "Ann"}));
    assert_eq!(first(json!({"name": "Ann", "delay": 60})), json!({}));
}

#[test]
fn hints_supply_what_earlier_results_showed() {
    let found = json!({"orders": [{"id": 7}], "tickets": [{"id": 41}], "api_token": "hunter22"});
    let mut hints = Hints::default();
    hints.learn(&json!({"content": [{"type": "text", "text": found.to_string()}]}));
    hints.learn(&json!({"PATH": "/usr/bin", "USER": "ann"}));

    assert_eq!(first_value("ticket_id", &json!({"type": "integer"}), &hints), 41);
    assert_eq!(first_value("ticketId", &json!({"type": "string"}), &hints), "41");
    assert_eq!(guess_text("id", "", &hints), "7");
    for unlearnt in ["api_token", "path", "user", "type", "text"] {
        assert_eq!(guess_text(unlearnt, "", &hints), guess_text(unlearnt, "", &Hints::default()));
    }

    let with_example = tool(json!({"ticket_id": {"type": "integer", "examples": [1]}}), &["ticket_id"]);
    assert_eq!(with_example.valid_examples(&hints), [json!({"ticket_id": 1}), json!({"ticket_id": 41})]);
}

#[test]
fn invalid_examples_break_one_constraint_each_most_blatant_first() {
    let schema = json!({
        "type": "object",
        "properties": {
            "name": {"type": "string", "maxLength": 8, "pattern": "^[a-z]*$"},
            "mode": {"type": "string", "enum": ["a", "b"]},
            "count": {"type": "integer", "minimum": 1, "maximum": 9_007_199_254_740_991_u64},
            "pair": {"type": "array", "prefixItems": [{"type": "string"}], "minItems": 1},
        },
        "required": ["name"],
        "additionalProperties": false,
    });
    let broken = UserSchema::new(&schema, Dialect::Draft2020).invalid_examples(&json!({"name": "x"}));
    let summary: Vec<_> = broken.iter().map(|each| format!("{} {}", each.keyword, each.pointer)).collect();
    assert_eq!(
        summary.join(", "),
        "required /name, type /name, type /mode, type /count, type /pair, enum /mode, \
         minimum /count, maxLength /name, pattern /name, minItems /pair, prefixItems /pair/0, \
         type /count, additionalProperties /unexpected"
    );
    assert_eq!(broken[6].value, json!({"name": "x", "count": 0}));
}

#[test]
fn a_wide_tool_gets_more_than_wrong_types() {
    let mut properties: Value = (0..40).map(|n| (format!("p{n}"), json!({"type": "string"}))).collect();
    properties["last"] = json!({"enum": ["a"]});
    let broken = tool(properties, &[]).invalid_examples(&json!({}));
    assert_eq!(broken.len(), 16);
    assert_eq!(broken[15].value, json!({"last": "unlisted.invalid"}));
}

#[test]
fn no_secret_from_a_result_is_sent_again() {
    for (name, is_learnt) in [("pwd", false), ("db_pass", false), ("passphrase", false), ("pat", false), ("key", true)]
    {
        let mut hints = Hints::default();
        hints.learn(&json!({name: "hunter22"}));
        assert_eq!(guess_text(name, "", &hints) == "hunter22", is_learnt, "{name}");
    }
}

#[test]
fn a_name_is_read_with_its_acronyms() {
    let pairs = [
        ("DBHost", "host"),
        ("IPAddress", "ip"),
        ("APIEndpoint", "url"),
        ("callbackURLs", "url"),
        ("IPv4Address", "ip"),
    ];
    let hints = Hints::default();
    for (name, plain) in pairs {
        assert_eq!(guess_text(name, "", &hints), guess_text(plain, "", &hints), "{name}");
    }
    assert_eq!(guess_text("query", "For SQLite", &hints), guess_text("sql", "", &hints));
}
