//! The phrases that the renderers share. None is escaped for any medium.

use crate::model::{Report, Run};

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `a, b and c`, or `a, b and 7 more` beyond `limit` items.
pub fn list<T: AsRef<str>>(items: impl IntoIterator<Item = T>, limit: usize) -> String {
    let mut items = items.into_iter();
    let mut shown: Vec<_> = items.by_ref().take(limit).map(|item| item.as_ref().to_owned()).collect();
    let last = match items.count() {
        0 => shown.pop().unwrap_or_default(),
        hidden => format!("{hidden} more"),
    };
    if shown.is_empty() { last } else { format!("{} and {last}", shown.join(", ")) }
}

/// The parts that are not empty.
pub fn join(parts: &[&str], separator: &str) -> String {
    parts.iter().copied().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(separator)
}

pub fn first_chars(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

fn duration(milliseconds: u64) -> String {
    match milliseconds {
        0..1_000 => format!("{milliseconds} ms"),
        1_000..60_000 => format!("{}.{} s", milliseconds / 1_000, milliseconds % 1_000 / 100),
        _ => format!("{} min {} s", milliseconds / 60_000, milliseconds % 60_000 / 1_000),
    }
}

/// `shard 1 of 4, 424 messages, 2.3 s`.
pub fn effort(report: &Report) -> String {
    let shard = report.shard.map(|shard| format!("shard {} of {}", shard.index, shard.count));
    let sent = report.runs.iter().map(|run| run.messages_sent).fold(0, u64::saturating_add);
    let messages = if sent == 0 { String::new() } else { count(sent as usize, "message") };
    join(&[&shard.unwrap_or_default(), &messages, &duration(report.duration_ms)], ", ")
}

/// The server's name and version.
pub fn server(run: &Run) -> String {
    first_chars(&join(&[run.server(), &run.server_version], " "), 80)
}

/// `2025-11-25 over stdio`.
pub fn wire(run: &Run) -> String {
    format!("{} over {}", run.revision, run.transport)
}

pub fn run(run: &Run) -> String {
    format!("{}, {}", server(run), wire(run))
}
