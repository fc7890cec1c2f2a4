//! The shapes of MCP messages, by revision and by their names in the specification.

mod notation;

use std::{collections::HashMap, sync::OnceLock};

use jsonschema::Validator;
use mcp_assay_spec::Revision;
use serde_json::{Value, json};

use crate::{Violation, extent::Extent, violation};
use notation::Catalogue;

/// In a larger value only the first fault is reported: listing them all takes memory for each.
const MAX_SIZE_TO_LIST: usize = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sender {
    Client,
    Server,
}

/// The names of a method's shapes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Method {
    /// The request or notification, such as `CallToolRequest`.
    pub shape: &'static str,
    /// `None` for a notification.
    pub result: Option<&'static str>,
}

/// The faults of `value` as the type `name`; `None` if the revision has no such type.
pub fn validate(revision: Revision, name: &str, value: &Value) -> Option<Vec<Violation>> {
    let shapes = Shapes::of(revision);
    let validator = &shapes.validators.get(name)?.whole;
    let validator = validator.get_or_init(|| compile(&shapes.schema(name)));
    Some(violations(validator, value))
}

/// Like [`validate`], for a request or notification, but looks at its `params` only.
pub fn validate_params(revision: Revision, name: &str, message: &Value) -> Option<Vec<Violation>> {
    let shapes = Shapes::of(revision);
    let validator = shapes.validators.get(name)?.params.get_or_init(|| {
        let whole = shapes.schema(name);
        let mut schema = json!({"properties": {"params": whole["properties"].get("params")?}});
        if whole["required"].as_array().is_some_and(|names| names.contains(&json!("params"))) {
            schema["required"] = json!(["params"]);
        }
        Some(compile(&schema))
    });
    Some(violations(validator.as_ref()?, message))
}

/// The shapes of a method, if `sender` has it. In 2026-07-28 the server's methods include the
/// requests that it embeds in an `InputRequiredResult`.
pub fn method(revision: Revision, sender: Sender, method: &str) -> Option<Method> {
    let methods: &HashMap<(Sender, &str), Method> = &Shapes::of(revision).catalogue.methods;
    methods.get(&(sender, method)).copied()
}

/// Every method of `sender`, in alphabetical order.
#[doc(hidden)] // for tests
pub fn methods(revision: Revision, sender: Sender) -> Vec<&'static str> {
    let all = Shapes::of(revision).catalogue.methods.keys();
    let mut names: Vec<_> = all.filter(|(from, _)| *from == sender).map(|key| key.1).collect();
    names.sort_unstable();
    names
}

/// Every type of the revision, in alphabetical order.
#[doc(hidden)] // for tests
pub fn names(revision: Revision) -> Vec<&'static str> {
    let mut names: Vec<_> = Shapes::of(revision).validators.keys().copied().collect();
    names.sort_unstable();
    names
}

/// The JSON Schema of a type. It holds no `$ref`.
#[doc(hidden)] // for tests
pub fn json_schema(revision: Revision, name: &str) -> Option<Value> {
    let shapes = Shapes::of(revision);
    shapes.validators.contains_key(name).then(|| shapes.schema(name))
}

struct Shapes {
    catalogue: Catalogue,
    validators: HashMap<&'static str, Validators>,
}

#[derive(Default)]
struct Validators {
    whole: OnceLock<Validator>,
    params: OnceLock<Option<Validator>>,
}

impl Shapes {
    fn of(revision: Revision) -> &'static Self {
        static ALL: [OnceLock<Shapes>; Revision::ALL.len()] = [const { OnceLock::new() }; _];
        ALL[revision as usize].get_or_init(|| {
            let catalogue = Catalogue::of(revision);
            // Names in lower case are the notation's own building blocks.
            let official = catalogue.types.keys().filter(|name| name.starts_with(char::is_uppercase));
            let validators = official.map(|&name| (name, Validators::default())).collect();
            Self { catalogue, validators }
        })
    }

    fn schema(&self, name: &str) -> Value {
        self.catalogue.schema(name).expect("every validator has a type")
    }
}

fn compile(schema: &Value) -> Validator {
    // Draft 7 says all that the shapes need, and has the cheaper meta-schema to load.
    jsonschema::draft7::options().offline().build(schema).expect("the notation gives valid schemas")
}

fn violations(validator: &Validator, value: &Value) -> Vec<Violation> {
    if validator.is_valid(value) {
        Vec::new()
    } else if Extent::of(value).size > MAX_SIZE_TO_LIST {
        violation::describe(validator.validate(value).err().as_slice())
    } else {
        violation::describe(validator.iter_errors(value).into_errors().as_slice())
    }
}
