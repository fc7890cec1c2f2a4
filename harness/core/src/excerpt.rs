//! Shortens the wire for a report. Reports get uploaded, so the contents of resources and tool
//! results are left out, except at the faulty field.

use std::{fmt::Write, ops::Range};

use mcp_assay_reports::{Direction, Excerpt};
use serde_json::Value;

use crate::{
    Secrets,
    audit::Probe,
    event::Headers,
    ledger::{Exchange, Message},
    protocol::{meta, pointer_step},
};

const MAX_STRING: usize = 80;
const MAX_RAW: usize = 240;
const MAX_PROBE_LINE: usize = 400;
const MAX_STDERR_LINES: usize = 8;
/// Once the text is this long, only the way to the faulty field is written out.
const BUDGET: usize = 300;
/// Members that hold a user's data.
const CONTENTS: [&str; 5] = ["text", "blob", "data", "structuredContent", "values"];

pub fn shorten(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        text.to_owned()
    } else {
        format!("{}…", &text[..text.floor_char_boundary(max_bytes)])
    }
}

pub struct Excerpter<'a> {
    pub secrets: &'a Secrets,
}

impl Excerpter<'_> {
    pub fn request(&self, exchange: &Exchange) -> Excerpt {
        let request = &exchange.request;
        let mut text = String::new();
        if let Some(head) = &request.http {
            let shows_accept = request.flaws.contains(&crate::ledger::Flaw::NarrowAccept);
            let is_shown = |name: &str| {
                name.starts_with("mcp-")
                    || ["origin", "last-event-id"].contains(&name)
                    || (name == "accept" && shows_accept)
            };
            text = self.head(&head.method, &head.headers, is_shown);
        }
        match &request.json {
            Value::Null => text += &self.raw(&request.body),
            _ if str::from_utf8(&request.body).is_err() => text += &self.raw(&request.body),
            json => text = self.json(text, json, None, false).0,
        }
        Excerpt { direction: Direction::Sent, text: text.trim_end().to_owned(), mark: None, pointer: None }
    }

    /// `None` when nothing came back.
    pub fn reply(
        &self,
        exchange: Option<&Exchange>,
        message: Option<&Message>,
        bytes: Option<&[u8]>,
        pointer: Option<&str>,
    ) -> Option<Excerpt> {
        let carrier = exchange.filter(|it| message.is_none_or(|message| message.stream == Some(it.id)));
        let is_shown = |name: &str| ["content-type", "mcp-session-id", "location"].contains(&name);
        let head = carrier.and_then(|it| it.head.as_ref());
        let mut text =
            head.map(|it| self.head(&format!("HTTP {}", it.status), &it.headers, is_shown)).unwrap_or_default();
        let bytes = bytes.or(exchange.map(|it| it.stream.text.as_slice())).unwrap_or_default();
        let parsed = serde_json::from_slice::<Value>(bytes).ok().filter(|_| message.is_none());
        let mut mark = None;
        match message.map(|it| &it.json).or(parsed.as_ref()) {
            Some(json) => (text, mark) = self.json(text, json, pointer, true),
            None => text += &self.raw(without_contents(bytes)),
        }
        let pointer = pointer.filter(|_| mark.is_some()).map(|it| self.secrets.mask(it).into_owned());
        let text = text.trim_end().to_owned();
        (!text.is_empty()).then_some(Excerpt { direction: Direction::Received, text, mark, pointer })
    }

    pub fn probe(&self, probe: &Probe) -> [Excerpt; 2] {
        let excerpt = |direction, head: String, body: &Value| {
            let body = match body {
                Value::Null => String::new(),
                reply if reply.get("result").is_some() => self.json(String::new(), reply, None, true).0,
                other => other.to_string(),
            };
            let lines: Vec<_> =
                head.lines().chain(body.lines()).map(|it| shorten(&self.secrets.mask(it), MAX_PROBE_LINE)).collect();
            Excerpt { direction, text: lines.join("\n"), mark: None, pointer: None }
        };
        let challenges = probe.challenge_headers().take(3).map(|it| format!("\nwww-authenticate: {it}"));
        // The query may hold a code.
        let location =
            probe.location().and_then(|it| it.split(['?', '#']).next()).map(|it| format!("\nlocation: {it}"));
        let headers: String = challenges.chain(location).collect();
        [
            excerpt(Direction::Sent, probe.sent.clone(), &probe.request),
            excerpt(Direction::Received, format!("HTTP {}{headers}", probe.status()), &probe.json),
        ]
    }

    pub fn stderr(&self, stderr: &str) -> Option<Excerpt> {
        let masked = self.secrets.mask(stderr.trim_end());
        let lines: Vec<_> = masked.lines().map(|line| shorten(line, MAX_RAW)).collect();
        let text = lines[lines.len().saturating_sub(MAX_STDERR_LINES)..].join("\n");
        (!text.is_empty()).then_some(Excerpt { direction: Direction::Stderr, text, mark: None, pointer: None })
    }

    fn head(&self, first_line: &str, headers: &Headers, is_shown: impl Fn(&str) -> bool) -> String {
        let shown = headers.0.iter().filter(|(name, _)| is_shown(&name.to_ascii_lowercase()));
        shown.fold(format!("{first_line}\n"), |text, (name, value)| format!("{text}{name}: {}\n", self.short(value)))
    }

    fn short(&self, text: &str) -> String {
        shorten(&self.secrets.mask(&text[..text.floor_char_boundary(4096)]), MAX_STRING)
    }

    fn raw(&self, bytes: &[u8]) -> String {
        let mut text = String::new();
        for chunk in bytes[..bytes.len().min(4096)].utf8_chunks() {
            text += chunk.valid();
            text.extend(chunk.invalid().iter().map(|byte| format!("\\x{byte:02X}")));
        }
        shorten(&self.secrets.mask(&text), MAX_RAW)
    }

    fn json(&self, text: String, json: &Value, pointer: Option<&str>, elide: bool) -> (String, Option<Range<usize>>) {
        // Where the faulty member is absent, the object that lacks it is marked.
        let mut pointer = pointer;
        while let Some(absent) = pointer.filter(|it| json.pointer(it).is_none()) {
            pointer = absent.rsplit_once('/').map(|(parent, _)| parent);
        }
        let mut writer = JsonWriter { excerpter: self, limit: text.len() + BUDGET, text, mark: None };
        let is_error = !json["error"].is_null() && json["result"].is_null();
        writer.value(json, pointer, elide && !is_error);
        (writer.text, writer.mark)
    }
}

/// Cuts a frame that does not parse before the first member that holds a user's data.
fn without_contents(bytes: &[u8]) -> &[u8] {
    let start = |member: &str| {
        let key = format!("\"{member}\":");
        bytes.windows(key.len()).take(MAX_RAW).position(|window| window == key.as_bytes()).map(|at| at + key.len())
    };
    &bytes[..CONTENTS.into_iter().filter_map(start).min().unwrap_or(bytes.len())]
}

struct JsonWriter<'a> {
    excerpter: &'a Excerpter<'a>,
    text: String,
    limit: usize,
    mark: Option<Range<usize>>,
}

impl JsonWriter<'_> {
    /// `target` is what remains of the pointer to the faulty field, if that lies within `value`.
    fn value(&mut self, value: &Value, target: Option<&str>, elide: bool) {
        let start = self.text.len();
        if target == Some("") {
            self.limit = self.limit.max(start + BUDGET / 2);
        }
        match value {
            Value::Object(map) => self.children(('{', '}'), map.iter().map(|(k, v)| (k.clone(), v)), target, elide),
            Value::Array(items) => {
                self.children(('[', ']'), items.iter().enumerate().map(|(i, v)| (i.to_string(), v)), target, elide);
            }
            Value::String(text) => self.string(text),
            other => self.text += &self.excerpter.short(&other.to_string()),
        }
        if target == Some("") {
            self.mark = Some(start..self.text.len());
        }
    }

    fn string(&mut self, text: &str) {
        let _ = write!(self.text, "{}", Value::from(self.excerpter.short(text)));
    }

    fn children<'v>(
        &mut self,
        (open, close): (char, char),
        children: impl Iterator<Item = (String, &'v Value)>,
        target: Option<&str>,
        elide: bool,
    ) {
        let step = target.and_then(|it| it.strip_prefix('/')).map(|it| it.split_at(it.find('/').unwrap_or(it.len())));
        self.text.push(open);
        let (mut is_first, mut skipping) = (true, false);
        for (key, child) in children {
            let within = step.filter(|(step, _)| *step == pointer_step(&key)).map(|(_, rest)| rest);
            let is_beside_the_way = step.is_some() && within.is_none();
            let skip = within.is_none() && (self.text.len() > self.limit || (is_beside_the_way && open == '['));
            if std::mem::replace(&mut skipping, skip) && skip {
                continue;
            }
            if !std::mem::take(&mut is_first) {
                self.text.push(',');
            }
            if skip {
                self.text.push('…');
                continue;
            }
            if open == '{' {
                self.string(&key);
                self.text.push(':');
            }
            let is_contents = elide && CONTENTS.contains(&key.as_str());
            let is_boilerplate = [meta::CLIENT_INFO, meta::SERVER_INFO, "clientInfo"].contains(&key.as_str());
            let is_bulky = is_beside_the_way && (child.is_array() || child.is_object());
            match within {
                Some(_) if is_contents && (child.is_object() || child.is_array()) => self.contents(child, within),
                None if is_contents || is_boilerplate || is_bulky => self.text.push('…'),
                _ => self.value(child, within, elide),
            }
        }
        self.text.push(close);
    }

    /// Within a user's data, only the way to the faulty field is shown.
    fn contents(&mut self, value: &Value, target: Option<&str>) {
        let start = self.text.len();
        let step = target.and_then(|it| it.strip_prefix('/')).map(|it| it.split_at(it.find('/').unwrap_or(it.len())));
        match (value, step.and_then(|(step, rest)| Some((step, rest, value.pointer(&format!("/{step}"))?)))) {
            (Value::Object(_), Some((key, rest, child))) => {
                self.text += "{…,";
                self.string(key);
                self.text.push(':');
                self.contents(child, Some(rest));
                self.text.push('}');
            }
            (_, Some((_, rest, child))) => {
                self.text += "[…,";
                self.contents(child, Some(rest));
                self.text.push(']');
            }
            (Value::Object(_) | Value::Array(_), None) => {
                self.text += if value.is_object() { "{…}" } else { "[…]" };
                self.mark = Some(start..self.text.len());
            }
            (scalar, None) => self.value(scalar, Some(""), false),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{audit::Purpose, event::ResponseHead};

    #[test]
    fn contents_are_left_out_of_a_probe_and_beside_a_null_error() {
        let json = json!({"result": {"contents": [{"uri": "a://b", "text": "private"}]}, "error": null});
        let head = ResponseHead { status: 200, headers: Headers::default() };
        let probe = Probe { purpose: Purpose::OwnView, sent: String::new(), request: Value::Null, head, json };
        let [_, reply] = Excerpter { secrets: &Secrets::default() }.probe(&probe);
        assert!(reply.text.contains("a://b") && !reply.text.contains("private"), "{}", reply.text);
    }
}
