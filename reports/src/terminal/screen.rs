//! Styled lines of text. Everything written here is made safe for a terminal on the way in.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use textwrap::{Options, WordSplitter};

use crate::digest::Status;
use crate::text::{line, plain};

/// The columns that prose and excerpts wrap at.
pub const WIDTH: usize = 100;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();

pub fn style_of(status: Status) -> Style {
    match status {
        Status::Fail => AnsiColor::Red.on_default().bold(),
        Status::Warn => AnsiColor::Yellow.on_default().bold(),
        Status::Advice => AnsiColor::Cyan.on_default(),
        Status::Pass => AnsiColor::Green.on_default().bold(),
        Status::Excused | Status::NotExercised | Status::NotApplicable => DIM,
    }
}

pub struct Screen {
    text: String,
    styled: bool,
}

impl Screen {
    pub fn styled() -> Self {
        Self { text: String::new(), styled: true }
    }

    pub fn unstyled() -> Self {
        Self { text: String::new(), styled: false }
    }

    pub fn put(&mut self, style: Style, text: &str) -> &mut Self {
        let style = if self.styled && !text.is_empty() { style } else { PLAIN };
        write!(self.text, "{style}{}{style:#}", line(text)).expect("a string takes any write");
        self
    }

    pub fn end_line(&mut self) {
        self.text.truncate(self.text.trim_end_matches(' ').len());
        self.text.push('\n');
    }

    /// One blank line, unless at the top.
    pub fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    pub fn heading(&mut self, title: &str) {
        self.gap();
        self.put(BOLD, title).end_line();
    }

    pub fn bullet(&mut self, text: &str) {
        self.put(PLAIN, "  - ").prose(4, PLAIN, text);
    }

    /// A heading and its bullets, or nothing if there are none.
    pub fn list(&mut self, heading: &str, items: &[String]) {
        if !items.is_empty() {
            self.heading(heading);
        }
        items.iter().for_each(|item| self.bullet(item));
    }

    /// Finishes a line that has reached column `indent`, and wraps back to that column.
    pub fn prose(&mut self, indent: usize, style: Style, text: &str) {
        let options = Options::new(WIDTH.saturating_sub(indent).max(40))
            .break_words(false)
            .word_splitter(WordSplitter::NoHyphenation);
        for (index, row) in textwrap::wrap(&plain(text), options).iter().enumerate() {
            if index > 0 {
                self.put(PLAIN, &" ".repeat(indent));
            }
            self.put(style, row).end_line();
        }
    }

    pub fn finish(self) -> String {
        self.text
    }
}
