//! Reads the JSON in a frame. Where the frame is faulty, the fault is named and the messages are
//! still recovered, so that one fault of framing does not also look like a missing reply.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;
use serde_json::{Deserializer, Map, Value, value::RawValue};

/// How far a message may be spread over lines before we stop looking for its end.
const MAX_SPREAD_BYTES: usize = 1 << 20;
const FEW_BRACKETS: usize = 100;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Defect {
    Blank,
    NotUtf8,
    /// With the parser's complaint.
    NotJson(String),
    /// Several JSON values with nothing between them.
    Joined,
    /// One JSON value over several lines.
    Spread,
}

#[derive(Debug, Default, PartialEq)]
pub struct Reading {
    pub bytes: Vec<u8>,
    pub values: Vec<Value>,
    pub defect: Option<Defect>,
    /// Valid JSON that `serde_json` cannot hold, such as a lone surrogate or very deep nesting.
    /// The members that it cannot hold are empty objects.
    pub partial: bool,
}

impl Reading {
    /// The value that its bytes are, if they are just one.
    pub fn whole(&self) -> Option<&Value> {
        self.values.first().filter(|_| !self.partial && matches!(self.defect, None | Some(Defect::Spread)))
    }
}

pub fn read(bytes: Vec<u8>) -> Reading {
    let mut reading = match std::str::from_utf8(&bytes) {
        Ok(text) => read_text(text),
        Err(_) => Reading { defect: Some(Defect::NotUtf8), ..read_text(&String::from_utf8_lossy(&bytes)) },
    };
    reading.bytes = bytes;
    reading
}

/// Whether it has enough brackets to be too deep for a parser to hold.
pub fn may_nest_deeply(bytes: &[u8]) -> bool {
    memchr::memchr2_iter(b'{', b'[', bytes).nth(FEW_BRACKETS).is_some()
}

fn read_text(text: &str) -> Reading {
    let found = |values, defect| Reading { values, defect, ..Reading::default() };
    let error = match serde_json::from_str(text) {
        Ok(value) => return found(vec![value], None),
        Err(_) if text.trim_ascii().is_empty() => return found(Vec::new(), Some(Defect::Blank)),
        Err(error) => error,
    };
    if serde_json::from_str::<&RawValue>(text).is_ok() {
        return Reading { partial: true, ..found(vec![batch(text).unwrap_or_else(|| top_level(text))], None) };
    }
    let objects = |text| Deserializer::from_str(text).into_iter::<Map<_, _>>().map(|object| object.map(Value::Object));
    if let Ok(values) = objects(text).collect() {
        return found(values, Some(Defect::Joined));
    }
    let amid_other_text = text.find("{\"").map(|start| objects(&text[start..]).map_while(Result::ok));
    let messages = amid_other_text.into_iter().flatten().filter(|value| value.get("jsonrpc").is_some());
    found(messages.collect(), Some(Defect::NotJson(error.to_string())))
}

fn batch(text: &str) -> Option<Value> {
    let members: Vec<&RawValue> = serde_json::from_str(text).ok()?;
    members.into_iter().map(|it| it.get().starts_with('{').then(|| top_level(it.get()))).collect()
}

fn top_level(text: &str) -> Value {
    let members: BTreeMap<String, &RawValue> = serde_json::from_str(text).unwrap_or_default();
    let held = |raw: &RawValue| serde_json::from_str(raw.get()).unwrap_or(Value::Object(Map::new()));
    members.into_iter().map(|(key, raw)| (key, held(raw))).collect()
}

/// Reads stdio lines, and puts a pretty-printed message together again.
#[derive(Debug, Default)]
pub struct LineReader {
    unfinished: Vec<u8>,
}

impl LineReader {
    pub fn push(&mut self, line: Vec<u8>) -> Vec<Reading> {
        if self.unfinished.is_empty() {
            let reading = read(line);
            if reading.defect.is_some() && reading.bytes.starts_with(b"{") && is_cut_short(&reading.bytes) {
                self.unfinished = reading.bytes;
                return Vec::new();
            }
            return vec![reading];
        }
        let held = self.unfinished.len();
        self.unfinished.push(b'\n');
        self.unfinished.extend_from_slice(&line);
        // Only a line that starts in the first column can end the message or start another.
        let indented = line.first().is_some_and(u8::is_ascii_whitespace);
        let is_message = line.starts_with(b"{\"") && serde_json::from_slice::<IgnoredAny>(&line).is_ok();
        let goes_on = !is_message && ((indented && held > 4096) || is_cut_short(&self.unfinished));
        if goes_on && held < MAX_SPREAD_BYTES {
            return Vec::new();
        }
        let mut joined = read(std::mem::take(&mut self.unfinished));
        if joined.defect.is_none() {
            return vec![Reading { defect: Some(Defect::Spread), ..joined }];
        }
        joined.bytes.truncate(held);
        let mut readings = vec![read(joined.bytes)];
        readings.extend(self.push(line));
        readings
    }

    /// The start of a message that never ended.
    pub fn finish(&mut self) -> Option<Reading> {
        (!self.unfinished.is_empty()).then(|| read(std::mem::take(&mut self.unfinished)))
    }
}

fn is_cut_short(bytes: &[u8]) -> bool {
    serde_json::from_slice::<IgnoredAny>(bytes).is_err_and(|error| error.is_eof())
}
