//! Making a server's text safe to show.

use std::borrow::Cow;
use std::ops::Range;

use crate::model::Excerpt;

/// Makes a server's text safe for a terminal or a CI log. Line breaks stay; control, bidirectional
/// and invisible characters become visible escapes; nothing reads as a CI workflow command.
pub fn plain(text: &str) -> Cow<'_, str> {
    let escaped = escape(text, |character| character != '\n' && is_unsafe(character));
    if !escaped.contains("##") && !escaped.contains("::") {
        return escaped;
    }
    let lines: Vec<_> = escaped.split('\n').map(defuse_commands).collect();
    Cow::Owned(lines.join("\n"))
}

/// Like [`plain`], for a place that holds one line: line breaks are escaped too.
pub(crate) fn line(text: &str) -> Cow<'_, str> {
    match escape(text, is_unsafe) {
        Cow::Borrowed(text) => plain(text),
        Cow::Owned(text) => Cow::Owned(plain(&text).into_owned()),
    }
}

/// An excerpt made [`plain`], with its mark moved to match.
pub(crate) struct MarkedText {
    pub text: String,
    pub mark: Option<Range<usize>>,
}

impl MarkedText {
    pub fn new(excerpt: &Excerpt) -> Self {
        let text = excerpt.text.replace("\r\n", "\n");
        // Escaping never looks ahead, so the escaped prefix is a prefix of the escaped whole.
        let moved = |offset| plain(&excerpt.text[..offset].replace("\r\n", "\n")).len();
        let text = plain(text.trim_end_matches('\n')).into_owned();
        let mark = excerpt.mark.clone().filter(|mark| excerpt.text.get(mark.clone()).is_some());
        let mark =
            mark.map(|mark| text.floor_char_boundary(moved(mark.start))..text.floor_char_boundary(moved(mark.end)));
        Self { text, mark: mark.filter(|mark| mark.start <= mark.end) }
    }
}

fn escape(text: &str, needs_escape: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(&needs_escape) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::with_capacity(text.len() + 16);
    for character in text.chars() {
        if needs_escape(character) {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    Cow::Owned(escaped)
}

/// GitHub reads `::name` after leading space and `##[name]` anywhere in a line; Azure Pipelines
/// reads `##vso[`, and TeamCity `##teamcity[`.
fn defuse_commands(line: &str) -> String {
    let mut line = line.to_owned();
    for prefix in ["##[", "##vso[", "##teamcity["] {
        line = line.replace(prefix, &prefix.replace('[', "\\["));
    }
    if line.trim_start().starts_with("::") {
        line = line.replacen("::", ":\\:", 1);
    }
    line
}

/// Whether a character acts on a terminal, reorders text, or takes no room and so can hide some.
pub fn is_unsafe(character: char) -> bool {
    character.is_control()
        || matches!(character,
            '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}'
            | '\u{180b}'..='\u{180f}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}'
            | '\u{2060}'..='\u{206f}' | '\u{3164}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}'
            | '\u{ffa0}' | '\u{fff0}'..='\u{fffb}' | '\u{fffe}' | '\u{ffff}'
            | '\u{1bca0}'..='\u{1bca3}' | '\u{1d173}'..='\u{1d17a}' | '\u{e0000}'..='\u{e0fff}')
}
