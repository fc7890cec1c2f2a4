//! `${name.member}` in the values of a case.

use serde_json::{Map, Value};

#[derive(Clone, Debug, Default)]
pub struct Variables(Map<String, Value>);

#[derive(Debug, thiserror::Error)]
#[error("${{{0}}} has no value here; write $${{ for a literal ${{")]
pub struct UnknownVariable(String);

impl From<UnknownVariable> for String {
    fn from(error: UnknownVariable) -> Self {
        error.to_string()
    }
}

impl Variables {
    pub fn set(&mut self, name: &str, value: impl Into<Value>) {
        self.0.insert(name.to_owned(), value.into());
    }

    pub fn get(&self, path: &str) -> Result<&Value, UnknownVariable> {
        let mut steps = path.split('.');
        let root = steps.next().and_then(|name| self.0.get(name));
        let found = steps.fold(root, |value, step| match value? {
            Value::Array(items) => items.get(step.parse::<usize>().ok()?),
            other => other.get(step),
        });
        found.ok_or_else(|| UnknownVariable(path.to_owned()))
    }

    /// A string that is just one variable becomes that variable's value, of whatever type.
    pub fn fill(&self, template: &Value) -> Result<Value, UnknownVariable> {
        Ok(match template {
            Value::String(text) => match text.strip_prefix("${").and_then(|it| it.strip_suffix('}')) {
                Some(path) if !path.contains('}') => self.get(path)?.clone(),
                _ => self.text(text)?.into(),
            },
            Value::Array(items) => items.iter().map(|item| self.fill(item)).collect::<Result<_, _>>()?,
            Value::Object(members) => self.members(members)?.into(),
            scalar => scalar.clone(),
        })
    }

    pub fn members(&self, template: &Map<String, Value>) -> Result<Map<String, Value>, UnknownVariable> {
        template.iter().map(|(key, value)| Ok((self.text(key)?, self.fill(value)?))).collect()
    }

    pub fn text(&self, template: &str) -> Result<String, UnknownVariable> {
        let (mut text, mut rest) = (String::new(), template);
        while let Some((before, after)) = rest.split_once("${") {
            text += before;
            if before.ends_with('$') {
                text.push('{');
                rest = after;
                continue;
            }
            let (path, tail) = after.split_once('}').ok_or_else(|| UnknownVariable(after.to_owned()))?;
            match self.get(path)? {
                Value::String(value) => text += value,
                other => text += &other.to_string(),
            }
            rest = tail;
        }
        Ok(text + rest)
    }
}

/// Escapes `${`, which a step would take for a variable.
pub fn literal(mut value: Value) -> Value {
    fn escape(value: &mut Value) {
        match value {
            Value::String(text) if text.contains("${") => *text = literal_text(text),
            Value::Array(items) => items.iter_mut().for_each(escape),
            Value::Object(members) => {
                members.values_mut().for_each(escape);
                if members.keys().any(|name| name.contains("${")) {
                    *members =
                        std::mem::take(members).into_iter().map(|(name, it)| (literal_text(&name), it)).collect();
                }
            }
            _ => {}
        }
    }
    escape(&mut value);
    value
}

pub fn literal_text(text: &str) -> String {
    text.replace("${", "$${")
}
