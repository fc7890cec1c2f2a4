//! Shortens the wire for a report. Reports get uploaded, so the contents of resources and tool
//! results are left out, except at the faulty field.

use std::{fmt::Write, ops::Range};

use mcp_assay_reports::{Direction, Excerpt};
use mcp_assay_schema::pointer_key;
use serde_json::Value;

use crate::{
    Secrets,
    audit::Probe,
    event::Headers,
    ledger::{Exchange, Flaw, Message},
    protocol::meta,
    secrets::redacted_url,
    wire::Reading,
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
            let shows_accept = request.flaws.contains(&Flaw::NarrowAccept);
            let is_shown = |name: &str| {
                name.starts_with("mcp-")
                    || ["origin", "last-event-id"].contains(&name)
                    || (name == "accept" && shows_accept)
            };
            text = self.head(&head.method, &head.headers, is_shown);
        }
        match &request.json {
            Value::Null => text += &self.raw(&request.body),
            // Their fault does not show once they are parsed.
            _ if request.flaws.iter().any(|it| matches!(it, Flaw::NotUtf8 | Flaw::Unheld)) => {
                text += &self.raw(&request.body)
            }
            json => text = self.json(text, json, None, false).0,
        }
        Excerpt { direction: Direction::Sent, text: text.trim_end().to_owned(), mark: None, pointer: None }
    }

    /// `None` when nothing came back.
    pub fn reply(
        &self,
        exchange: Option<&Exchange>,
        message: Option<&Message>,
        frame: Option<&Reading>,
        pointer: Option<&str>,
    ) -> Option<Excerpt> {
        let carrier = exchange.filter(|it| message.is_none_or(|message| message.stream == Some(it.id)));
        let is_shown = |name: &str| ["content-type", "mcp-session-id", "location"].contains(&name);
        let head = carrier.and_then(|it| it.head.as_ref());
        let mut text =
            head.map(|it| self.head(&format!("HTTP {}", it.status), &it.headers, is_shown)).unwrap_or_default();
        let bytes =
            frame.map(|it| it.bytes.as_slice()).or(exchange.map(|it| it.stream.text.as_slice())).unwrap_or_default();
        let is_unread = message.is_none() && frame.is_none();
        let parsed = is_unread.then(|| serde_json::from_slice::<Value>(bytes).ok()).flatten();
        let mut mark = None;
        match message.map(|it| &it.json).or_else(|| frame?.whole()).or(parsed.as_ref()) {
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

    fn json(
        &self,
        text: String,
        json: &Value,
        pointer: Option<&str>,
        is_reply: bool,
    ) -> (String, Option<Range<usize>>) {
        // Where the faulty member is absent, the object that lacks it is marked.
        let mut pointer = pointer;
        while let Some(absent) = pointer.filter(|it| json.pointer(it).is_none()) {
            pointer = absent.rsplit_once('/').map(|(parent, _)| parent);
        }
        let mut writer = JsonWriter { excerpter: self, limit: text.len() + BUDGET, text, mark: None, is_reply };
        let is_error = !json["error"].is_null() && json["result"].is_null();
        writer.value(json, pointer, is_reply && !is_error);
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

/// The first step of a pointer, and the rest.
fn first_step(pointer: Option<&str>) -> Option<(&str, &str)> {
    let steps = pointer?.strip_prefix('/')?;
    Some(steps.split_at(steps.find('/').unwrap_or(steps.len())))
}

struct JsonWriter<'a> {
    excerpter: &'a Excerpter<'a>,
    text: String,
    limit: usize,
    mark: Option<Range<usize>>,
    is_reply: bool,
}

impl JsonWriter<'_> {
    /// `target` is what remains of the pointer to the faulty field, if that lies within `value`.
    fn value(&mut self, value: &Value, target: Option<&str>, elide: bool) {
        let start = self.text.len();
        if target == Some("") {
            self.limit = self.limit.max(start + BUDGET / 2);
        }
        match value {
            Value::Object(map) => {
                let step = first_step(target).map(|(step, rest)| (pointer_key(step), rest));
                let within = |key: &str| step.as_ref().filter(|(name, _)| name == key).map(|(_, rest)| *rest);
                let members = map.iter().map(|(key, member)| (key.as_str(), member, within(key)));
                self.children(('{', '}'), members, step.is_some(), elide);
            }
            Value::Array(items) => {
                let step = first_step(target).and_then(|(step, rest)| Some((step.parse::<usize>().ok()?, rest)));
                let within = |at: usize| step.filter(|(index, _)| *index == at).map(|(_, rest)| rest);
                // One element stands for all that come before the target.
                let near = items.iter().enumerate().skip(step.map_or(0, |(index, _)| index.saturating_sub(1)));
                self.children(('[', ']'), near.map(|(at, item)| ("", item, within(at))), step.is_some(), elide);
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

    /// Each child comes with its name, if it has one, and with what remains of the target within it.
    fn children<'v>(
        &mut self,
        (open, close): (char, char),
        children: impl Iterator<Item = (&'v str, &'v Value, Option<&'v str>)>,
        has_target: bool,
        elide: bool,
    ) {
        self.text.push(open);
        let (mut is_first, mut skipping, mut awaits_target) = (true, false, has_target);
        for (key, child, within) in children {
            if skipping && !awaits_target {
                break;
            }
            awaits_target &= within.is_none();
            let is_beside_the_way = has_target && within.is_none();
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
                self.string(key);
                self.text.push(':');
            }
            let is_contents = elide && CONTENTS.contains(&key);
            let is_boilerplate = [meta::CLIENT_INFO, meta::SERVER_INFO, "clientInfo"].contains(&key);
            let is_bulky = is_beside_the_way && (child.is_array() || child.is_object());
            match within {
                Some(_) if is_contents && (child.is_object() || child.is_array()) => self.contents(child, within),
                None if is_contents || is_boilerplate || is_bulky => self.text.push('…'),
                // That of an elicitation may hold the user's data.
                _ if let Some(url) = child.as_str().filter(|_| self.is_reply && key == "url") => {
                    self.value(&redacted_url(url).into(), within, elide);
                }
                _ => self.value(child, within, elide),
            }
        }
        self.text.push(close);
    }

    /// Within a user's data, only the way to the faulty field is shown.
    fn contents(&mut self, value: &Value, target: Option<&str>) {
        let start = self.text.len();
        let step = first_step(target);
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

    #[test]
    fn of_a_long_list_only_the_start_or_the_faulty_item_is_written() {
        let json = json!({"a/b": Vec::from_iter(0..1000), "last": 1});
        let write = |pointer| Excerpter { secrets: &Secrets::default() }.json(String::new(), &json, pointer, true);
        for (pointer, list, item) in
            [("/a~1b/0", "0,…", "0"), ("/a~1b/500", "…,500,…", "500"), ("/a~1b/999", "…,999", "999")]
        {
            let (text, mark) = write(Some(pointer));
            assert_eq!(text, format!(r#"{{"a/b":[{list}],"last":1}}"#));
            assert_eq!(&text[mark.unwrap()], item);
        }
        assert!(write(None).0.ends_with(",100,…],…}"), "{}", write(None).0);
    }
}
