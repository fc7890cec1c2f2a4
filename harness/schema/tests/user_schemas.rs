use mcp_assay_schema::{
    Dialect::{Draft7, Draft2020},
    Hints, UserSchema, Verdict, check_schema,
};
use serde_json::{Map, Value, json};

fn schema(value: Value) -> UserSchema {
    UserSchema::new(&value, Draft2020)
}

fn pointers(verdict: Verdict) -> Vec<String> {
    let Verdict::Invalid(violations) = verdict else { panic!("{verdict:?}") };
    violations.into_iter().map(|violation| violation.pointer).collect()
}

#[track_caller]
fn assert_undecided(verdict: Verdict, because: &str) {
    assert!(matches!(&verdict, Verdict::Undecided(why) if why.contains(because)), "{verdict:?}");
}

/// Definitions `0..=length`, each but the last made from a reference to the next.
fn chain(length: usize, link: impl Fn(Value) -> Value) -> Value {
    let next = |index: usize| json!({"$ref": format!("#/$defs/{}", index + 1)});
    let mut all: Map<_, _> = (0..length).map(|index| (index.to_string(), link(next(index)))).collect();
    all.insert(length.to_string(), json!({"type": "string"}));
    json!({"$ref": "#/$defs/0", "$defs": all})
}

#[test]
fn a_schema_is_checked_in_its_own_dialect() {
    let tuple = json!({"items": [{"type": "string"}]});
    assert_eq!(check_schema(&tuple, Draft7), Verdict::Valid);
    assert_eq!(pointers(check_schema(&tuple, Draft2020)), ["/items"]);
    let declared = json!({"$schema": "http://json-schema.org/draft-07/schema#", "items": [{}]});
    assert_eq!(check_schema(&declared, Draft2020), Verdict::Valid);
    assert_undecided(check_schema(&json!({"$schema": "https://x.invalid/"}), Draft7), "dialect");
    for dialect in [Draft7, Draft2020] {
        let misspelt = json!({"properties": {"a": {"type": "int"}}});
        assert_eq!(pointers(check_schema(&misspelt, dialect)), ["/properties/a/type"]);
    }
}

#[test]
fn only_a_local_reference_can_dangle() {
    let referring = |to| json!({"properties": {"a": {"$ref": to}}, "$defs": {"b c": {"$anchor": "b"}}});
    for dangling in ["#/$defs/gone", "#gone"] {
        assert_eq!(pointers(check_schema(&referring(dangling), Draft2020)), ["/properties/a/$ref"]);
    }
    for sound in ["#/$defs/b%20c", "#b", "#", "https://example.invalid/s.json#/x"] {
        assert_eq!(check_schema(&referring(sound), Draft2020), Verdict::Valid, "{sound}");
    }
    let data = json!({"default": {"$ref": "#/gone"}, "properties": {"$ref": {"type": "string"}}});
    assert_eq!(check_schema(&data, Draft2020), Verdict::Valid);
}

#[test]
fn an_unescaped_reference_is_followed() {
    let generic = json!({"$ref": "#/$defs/Page[é]~1", "$defs": {"Page[é]/": {"type": "integer"}}});
    assert_eq!(schema(generic).broken_keywords(&json!("a")), ["type"]);
}

#[test]
fn references_are_never_fetched() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let remote = schema(json!({"$ref": format!("http://{}/s", listener.local_addr().unwrap())}));
    assert_eq!(check_schema(remote.raw(), Draft2020), Verdict::Valid);
    assert_undecided(remote.validate(&json!(1)), "outside itself");
    assert!(listener.accept().is_err());
}

#[test]
fn formats_and_encodings_are_not_asserted() {
    let annotated = json!({"format": "email", "contentEncoding": "base64", "contentMediaType": "application/json"});
    assert_eq!(UserSchema::new(&annotated, Draft7).validate(&json!("?")), Verdict::Valid);
}

#[test]
fn a_pattern_that_defeats_us_is_undecided() {
    let foreign = json!({"pattern": "(?P<"});
    for dialect in [Draft7, Draft2020] {
        assert_eq!(check_schema(&foreign, dialect), Verdict::Valid);
    }
    assert_undecided(schema(foreign).validate(&json!("a")), "cannot compile");

    let text = json!("a".repeat(60) + "!");
    assert_eq!(pointers(schema(json!({"pattern": "^(a+)+$"})).validate(&text)), [""]);
    let backtracking = json!({"pattern": "^(a|aa)+\\1$"});
    assert_undecided(schema(backtracking.clone()).validate(&text), "pattern");
    assert_undecided(schema(json!({"anyOf": [backtracking, false]})).validate(&text), "pattern");
}

#[test]
fn endless_and_explosive_schemas_are_undecided() {
    let hostile = [
        (json!({"$ref": "#"}), "refers to itself"),
        (json!({"anyOf": [{"not": {"$ref": "#"}}]}), "refers to itself"),
        (chain(60, |next| json!({"anyOf": [next, next]})), "too many"),
        (chain(40, |next| json!({"allOf": [next], "unevaluatedProperties": false})), "too many"),
        (chain(5000, |next| next), "too many"),
        (json!({"properties": {"a": {"$ref": "#/$defs/0"}}, "$defs": chain(5000, |next| next)["$defs"]}), "too many"),
        ((0..100).fold(json!({}), |inner, _| json!({"not": inner})), "levels deep"),
    ];
    for (raw, because) in hostile {
        let hostile = schema(raw);
        assert_undecided(hostile.validate(&json!(1)), because);
        assert!(!matches!(check_schema(hostile.raw(), Draft2020), Verdict::Invalid(_)));
        assert!(hostile.valid_examples(&Hints::default()).is_empty());
        assert!(!hostile.is_unsatisfiable());
    }
}

#[test]
fn recursion_is_decided_until_it_multiplies() {
    let nested = |depth| (0..depth).fold(json!(1), |inner, _| json!([inner]));
    let list = json!({"type": "array", "items": {"$ref": "#"}});
    assert_eq!(pointers(schema(list.clone()).validate(&nested(120))), ["/0".repeat(120)]);
    let doubling = schema(json!({"anyOf": [list, list]}));
    assert_eq!(pointers(doubling.validate(&nested(3))), ["/0/0/0"]);
    assert_undecided(doubling.validate(&nested(60)), "too long");
}

#[test]
fn schemas_that_demand_too_much_give_no_examples() {
    let greedy = [
        json!({"type": "array", "minItems": 1e15}),
        json!({"type": "string", "minLength": 1e15}),
        json!({"type": "object", "minProperties": 1e15}),
        json!({"type": "object", "required": ["a"], "properties": {"a": {"$ref": "#"}}}),
        chain(30, |next| json!({"type": "array", "minItems": 9, "items": next})),
    ];
    for raw in greedy {
        assert!(schema(raw).boundary_examples(&Hints::default()).is_empty());
    }
}

#[test]
fn newer_keywords_take_the_blame() {
    let tool = schema(json!({
        "properties": {
            "prefixItems": {"type": "string"},
            "pair": {"prefixItems": [{"type": "string"}]},
            "mode": {"anyOf": [{"type": "null"}, {"enum": ["a"]}]},
            "banned": false,
        },
        "dependentRequired": {"mode": ["pair"]},
        "unevaluatedProperties": false,
    }));
    let cases = [
        (json!({"prefixItems": 1}), "type"),
        (json!({"pair": [1]}), "prefixItems"),
        (json!({"mode": "a"}), "dependentRequired"),
        (json!({"mode": "b", "pair": []}), "enum"),
        (json!({"banned": 1}), "properties"),
        (json!({"other": 1}), "unevaluatedProperties"),
    ];
    for (value, keyword) in cases {
        assert_eq!(tool.broken_keywords(&value)[0], keyword, "{value}");
    }
    assert!(tool.broken_keywords(&json!({})).is_empty());
}

#[test]
fn unsatisfiable_only_when_certain() {
    let closed = json!({"type": "object", "required": ["a"], "additionalProperties": false});
    assert!(schema(closed).is_unsatisfiable());
    assert!(schema(json!({"type": "integer", "minimum": 2, "maximum": 1})).is_unsatisfiable());
    assert!(!schema(json!({"type": "object", "required": ["a"]})).is_unsatisfiable());
    assert!(!schema(json!({"type": "string", "minLength": 1e9})).is_unsatisfiable());
}
