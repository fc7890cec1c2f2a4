//! A Markdown document that stays within GitHub's limit, and the escaping for it.

use crate::phrase;
use crate::text::{line, plain};

/// GitHub drops a job summary of over 1 MiB. This leaves room for the closing line.
const MAX_BYTES: usize = 1_000_000;
const MAX_INLINE_CHARACTERS: usize = 1_000;
const MAX_CODE_CHARACTERS: usize = 10_000;

#[derive(Default)]
pub struct Document {
    text: String,
    is_full: bool,
}

impl Document {
    /// Adds Markdown whole or not at all, so that a cut never leaves a block open.
    fn push(&mut self, markdown: &str) {
        self.is_full |= self.text.len() + markdown.len() > MAX_BYTES;
        if !self.is_full {
            self.text.push_str(markdown);
        }
    }

    pub fn block(&mut self, markdown: &str) {
        self.push(&format!("{markdown}\n\n"));
    }

    pub fn lines(&mut self, lines: impl IntoIterator<Item = String>) {
        lines.into_iter().for_each(|markdown| self.push(&format!("{markdown}\n")));
        self.push("\n");
    }

    /// A heading and its bullets, or nothing if there are none.
    pub fn list(&mut self, heading: &str, items: impl IntoIterator<Item = String>) {
        let items: Vec<_> = items.into_iter().map(|item| format!("- {item}")).collect();
        if !items.is_empty() {
            self.block(&format!("### {heading}"));
            self.lines(items);
        }
    }

    pub fn code(&mut self, text: &str) {
        let text = phrase::first_chars(plain(text).trim_end(), MAX_CODE_CHARACTERS);
        let longest_run = text.split(|it| it != '`').map(str::len).max().unwrap_or(0);
        let fence = "`".repeat(longest_run.max(2) + 1);
        self.block(&format!("{fence}text\n{text}\n{fence}"));
    }

    pub fn finish(mut self) -> String {
        if self.is_full {
            self.text.push_str("\n**The rest is left out to fit.** The HTML report has it all.\n");
        }
        self.text
    }
}

/// Text for one line of Markdown, in which nothing becomes markup, a link or a mention.
pub fn inline(text: &str) -> String {
    let text = phrase::first_chars(text.trim_start(), MAX_INLINE_CHARACTERS);
    let text = line(&text);
    let mut escaped = String::with_capacity(text.len());
    for (offset, character) in text.char_indices() {
        let (before, after) = (&text[..offset], &text[offset + character.len_utf8()..]);
        let needs_escape = match character {
            '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '&' | '|' | '~' | '$' | '#' => true,
            '-' | '+' => before.is_empty(),
            ':' => after.starts_with("//"),
            '.' | ')' => before.ends_with("www") || before.bytes().all(|it| it.is_ascii_digit()),
            _ => false,
        };
        if needs_escape {
            escaped.push('\\');
        }
        escaped.push(character);
        // GitHub finds mentions and addresses after unescaping, but not across a comment.
        if character == '@' {
            escaped.push_str("<!-- -->");
        }
    }
    escaped
}
