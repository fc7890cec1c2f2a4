use mcp_assay_schema::{Dialect, Hints, UserSchema, Verdict, simpler};
use proptest::{
    prelude::*,
    strategy::ValueTree,
    test_runner::{Config, RngSeed, TestRunner},
};
use serde_json::{Value, json};

fn runner(cases: u32) -> TestRunner {
    let rng_seed = RngSeed::Fixed(1);
    TestRunner::new(Config { cases, rng_seed, failure_persistence: None, ..Config::default() })
}

fn tool(properties: Value) -> UserSchema {
    UserSchema::new(&json!({"type": "object", "properties": properties}), Dialect::Draft2020)
}

fn draw(schema: &UserSchema, count: usize) -> Vec<Value> {
    let (mut values, mut runner) = (schema.random_values(&Hints::default()), runner(0));
    (0..count).map_while(|_| values.draw(runner.rng())).collect()
}

/// Asks the validator directly, so that a mistake in the crate cannot vouch for itself.
fn assert_truthful(raw: &Value) -> usize {
    let (schema, hints) = (UserSchema::new(raw, Dialect::Draft2020), Hints::default());
    let examples = schema.valid_examples(&hints);
    let Some(first) = examples.first() else { return 0 };
    let judge = jsonschema::options().should_validate_formats(false).build(raw).unwrap();

    let mut valid = [schema.boundary_examples(&hints), draw(&schema, 20)].concat();
    let mut runner = runner(0);
    valid.extend((0..20).scan(first.clone(), |value, _| {
        *value = schema.mutate(value, runner.rng());
        Some(value.clone())
    }));
    for value in examples.iter().chain(&valid) {
        assert!(judge.is_valid(value), "{raw} refuses {value}");
    }
    for broken in schema.invalid_examples(first) {
        assert!(!judge.is_valid(&broken.value), "{raw} accepts {broken:?}");
        assert!(schema.broken_keywords(&broken.value).contains(&broken.keyword));
        assert_eq!(broken.value.is_object(), first.is_object());
    }
    assert!(!schema.is_unsatisfiable());
    valid.len()
}

#[test]
fn every_feature_of_json_schema_yields_values() {
    let schemas: Vec<Value> = serde_json::from_str(include_str!("features.json")).unwrap();
    for raw in schemas {
        assert!(assert_truthful(&raw) > 0, "no value for {raw}");
    }
}

fn any_schema() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        any::<bool>().prop_map(Value::from),
        Just(json!({"$ref": "#"})),
        Just(json!({"enum": ["a", 1, null]})),
        (0..4, 0..9).prop_map(|(min, max)| json!({"type": "string", "minLength": min, "maxLength": max})),
        "\\^?(a|\\[0-9\\]|\\\\w)[*+?]?b?\\$?".prop_map(|p| json!({"type": "string", "pattern": p})),
        (-9..9, 1..4).prop_map(|(min, step)| json!({"type": "integer", "minimum": min, "multipleOf": step})),
        (-2.0..2.0).prop_map(|max| json!({"type": ["number", "null"], "exclusiveMaximum": max})),
    ];
    leaf.prop_recursive(3, 10, 2, |inner| {
        (0..8, inner.clone(), inner, any::<bool>()).prop_map(|(shape, a, b, flag)| match shape {
            0 => json!({"allOf": [a, b]}),
            1 => json!({"anyOf": [a, b]}),
            2 => json!({"oneOf": [a, b]}),
            3 => json!({"if": a, "then": b, "not": {"const": flag}}),
            4 => json!({"type": "array", "items": a, "uniqueItems": flag, "maxItems": 4}),
            5 => json!({"type": "array", "prefixItems": [a], "contains": b, "maxItems": 4}),
            _ => json!({"properties": {"a": a, "b/~": b}, "required": ["a"], "additionalProperties": flag}),
        })
    })
}

#[test]
fn what_is_called_valid_validates_and_what_is_called_invalid_does_not() {
    let (schemas, mut runner) = (any_schema(), runner(0));
    let schemas = (0..60).map(|_| schemas.new_tree(&mut runner).unwrap().current());
    let productive = schemas.filter(|raw| assert_truthful(raw) > 0).count();
    assert!(productive >= 30, "only {productive} schemas yielded values");
}

#[test]
fn boundaries_cover_limits_and_odd_values() {
    let schema = tool(json!({
        "text": {"type": "string"},
        "short": {"type": "string", "maxLength": 3},
        "start": {"type": "integer", "minimum": -5, "maximum": 70},
        "end": {"type": "integer"},
        "tags": {"type": "array", "items": {"type": "string"}},
        "child": {"$ref": "#"},
    }));
    let all = schema.boundary_examples(&Hints::default());
    let expected = [
        json!({"text": ""}),
        json!({"text": "a\0b"}),
        json!({"text": "{\"a\":1}"}),
        json!({"short": "😀😀😀"}),
        json!({"start": -5}),
        json!({"start": 70}),
        json!({"end": i64::MAX}),
        json!({"start": 10, "end": 1}),
        json!({"tags": []}),
        json!({"tags": ["test", "test", "test"]}),
    ];
    for value in expected {
        assert!(all.contains(&value), "{value} is missing");
    }
    assert!(all.iter().any(|value| value["text"].as_str().is_some_and(|text| text.len() > 65_536)));
    assert!(all.iter().any(|value| value.pointer(&"/child".repeat(60)).is_some()));
    assert_eq!(all, schema.boundary_examples(&Hints::default()));
}

#[test]
fn boundaries_cover_every_pair_of_choices() {
    for width in [3, 12] {
        let names: Vec<_> = (0..width).map(|index| format!("p{index}")).collect();
        let schema = tool(names.iter().map(|name| (name, json!({"enum": [1, 2, 3]}))).collect());
        let all = schema.boundary_examples(&Hints::default());
        let levels = [None, Some(1), Some(2), Some(3)];
        let choices = || names.iter().flat_map(|name| levels.map(|level| (name, level)));
        for (a, b) in choices().flat_map(|a| choices().map(move |b| (a, b))) {
            let has_both = |value: &Value| value[a.0].as_i64() == a.1 && value[b.0].as_i64() == b.1;
            assert!(a.0 == b.0 || all.iter().any(has_both), "{a:?} never meets {b:?}");
        }
    }
}

#[test]
fn an_edge_meets_every_choice_and_the_edges_of_other_parts() {
    let properties = json!({
        "operation": {"enum": ["add", "subtract", "divide"]},
        "a": {"type": "integer", "minimum": -9, "maximum": 9},
        "b": {"type": "integer"},
    });
    let raw = json!({"type": "object", "properties": properties, "required": ["operation", "a", "b"]});
    let all = UserSchema::new(&raw, Dialect::Draft2020).boundary_examples(&Hints::default());
    assert!(all.iter().any(|value| value["operation"] == "divide" && value["b"] == 0));
    assert!(all.iter().any(|value| value["a"] == 9 && value["b"] == -1));
}

#[test]
fn text_with_a_format_is_neither_shrunk_nor_taken_from_a_namesake() {
    let (schema, mut hints) = (tool(json!({"to": {"type": "string", "format": "date"}})), Hints::default());
    assert_eq!(schema.simpler(&json!({"to": "2024-02-29"})), [json!({})]);
    hints.learn(&json!([{"to": "Rotterdam"}, {"to": "2031-05-06"}]));
    let all = schema.boundary_examples(&hints);
    assert!(all.contains(&json!({"to": "2031-05-06"})) && !all.contains(&json!({"to": "Rotterdam"})));
}

#[test]
fn fuzzing_keeps_to_reserved_hosts_and_short_waits() {
    let schema = tool(json!({
        "url": {"type": "string", "default": "https://example.com/a"},
        "host": {"type": "string"},
        "delay": {"type": "integer", "default": 30},
    }));
    let mut all = [schema.boundary_examples(&Hints::default()), draw(&schema, 300)].concat();
    let mut runner = runner(0);
    all.extend(all.clone().iter().map(|value| schema.mutate(value, runner.rng())));
    all.extend(draw(&schema, 20).iter().flat_map(|value| schema.simpler(value)));
    for value in all {
        let url = value["url"].as_str().unwrap_or_else(|| panic!("{value} leaves the default"));
        let authority = url.split('/').nth(2).unwrap_or("example.invalid");
        assert!(authority.starts_with("example.invalid") || authority == "[2001:db8::1]", "{url}");
        assert!(value["host"].as_str().is_none_or(|host| host.ends_with(".invalid")), "{value}");
        assert!(value["delay"].as_i64().is_some_and(|delay| delay <= 0), "{value}");
    }
}

#[test]
fn mutation_changes_the_value() {
    let schema = tool(json!({"a": {"type": "string"}, "b": {"type": "integer"}}));
    let (value, mut runner) = (json!({"a": "x"}), runner(0));
    let mutants: Vec<_> = (0..200).map(|_| schema.mutate(&value, runner.rng())).collect();
    assert!(!mutants.contains(&value));
    assert!(mutants.contains(&json!({})));
    assert!(mutants.iter().any(|mutant| mutant["a"] == "x" && mutant["b"].is_number()));
}

#[test]
fn a_failure_shrinks_to_a_minimal_valid_value() {
    let schema = tool(json!({
        "count": {"type": "integer", "minimum": 1},
        "text": {"type": "string", "minLength": 2},
        "noise": {"type": "array"},
    }));
    let fails = |value: &Value| value["count"].as_i64() >= Some(37) && !value["text"].is_null();
    let first = draw(&schema, 500).into_iter().find(fails);
    let minimal = std::iter::successors(first, |value| schema.simpler(value).into_iter().find(fails)).last().unwrap();
    assert_eq!(schema.validate(&minimal), Verdict::Valid);
    assert_eq!(minimal, json!({"count": 37, "text": "aa"}));
}

#[test]
fn shrinking_ends_and_keeps_a_reserved_host_whole() {
    let mut value = json!({"a": [-2.5, "zé", {"b": true}], "n": 1000});
    let steps = (0..5000).map_while(|_| simpler(&value).pop().map(|next| value = next)).count();
    assert!(steps < 5000 && value == json!({}), "{value}");

    let shorter = simpler(&json!("https://example.invalid/ab"));
    assert!(shorter.contains(&json!("https://example.invalid")));
    assert!(shorter.iter().all(|url| url.as_str().unwrap().split('/').nth(2) == Some("example.invalid")));
}

#[test]
fn nothing_is_planted_in_an_array_that_needs_too_many_items() {
    let mut hints = Hints::default();
    hints.learn(&json!({"id": "a1"}));
    for (least, is_planted) in [(3, true), (101, false), (1_000_000_000, false)] {
        let schema = tool(json!({"ids": {"type": "array", "items": {"type": "string"}, "minItems": least}}));
        assert_eq!(schema.plant(&json!({}), &hints, &[], runner(0).rng()).is_some(), is_planted, "{least}");
    }
}
