//! One finding, laid out like a compiler's error.

use std::ops::Range;

use anstyle::Style;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::screen::{BOLD, DIM, PLAIN, Screen, WIDTH, style_of};
use crate::digest::Issue;
use crate::model::Excerpt;
use crate::text::{MarkedText, line};

/// Labels end at this column, and their text starts at `INDENT`.
const LABEL: usize = 10;
const INDENT: usize = LABEL + 3;

/// `also` names the same rule's other findings.
pub fn finding(screen: &mut Screen, issue: &Issue, also: &str, fleet: bool) {
    let result = issue.first.result;
    let style = style_of(issue.first.status());
    screen.gap();
    screen.put(style, &format!("{}[{}]", result.outcome.name(), result.rule));
    if !result.subject.is_empty() {
        screen.put(BOLD, &format!(": {}", result.subject));
    }
    screen.end_line();
    body(screen, issue, also, fleet);
}

fn body(screen: &mut Screen, issue: &Issue, also: &str, fleet: bool) {
    let finding = issue.first.finding;
    for (name, text) in issue.first.facts() {
        let is_level = name == finding.level;
        label(screen, if is_level { BOLD } else { DIM }, name).prose(INDENT, PLAIN, text);
    }
    for piece in &finding.evidence {
        excerpt(screen, piece, style_of(issue.first.status()));
    }
    label(screen, DIM, "seen").prose(INDENT, PLAIN, &issue.seen(fleet));
    if !also.is_empty() {
        label(screen, DIM, "also").prose(INDENT, PLAIN, also);
    }
    // These two are for copying, so they are never wrapped.
    for (name, text) in [("spec", &finding.spec), ("rerun", &finding.rerun)] {
        if !text.is_empty() {
            label(screen, DIM, name).put(PLAIN, text).end_line();
        }
    }
}

/// What follows the first line, without styles, for the formats that carry a block of text.
pub fn finding_text(issue: &Issue, also: &str, fleet: bool) -> String {
    let mut screen = Screen::unstyled();
    body(&mut screen, issue, also, fleet);
    screen.finish()
}

fn label<'s>(screen: &'s mut Screen, style: Style, name: &str) -> &'s mut Screen {
    screen.put(style, &format!("{name:>LABEL$}")).put(PLAIN, "   ")
}

fn gutter<'s>(screen: &'s mut Screen, name: &str) -> &'s mut Screen {
    screen.put(DIM, &format!("{name:>LABEL$} │ "))
}

fn excerpt(screen: &mut Screen, excerpt: &Excerpt, style: Style) {
    let MarkedText { text, mark } = MarkedText::new(excerpt);
    let rows = rows(&text);
    // A mark that is empty, or lies on a line break, still gets a caret.
    let last_marked =
        mark.as_ref().and_then(|mark| rows.iter().rposition(|row| row.start < mark.end || row.start == mark.start));
    for (index, row) in rows.iter().enumerate() {
        let within = |offset: usize| offset.clamp(row.start, row.end);
        let marked = mark.as_ref().map_or(row.end..row.end, |it| within(it.start)..within(it.end));
        let (before, faulty) = (&text[row.start..marked.start], &text[marked.clone()]);
        gutter(screen, if index == 0 { excerpt.direction.name() } else { "" });
        screen.put(PLAIN, before).put(style, faulty).put(PLAIN, &text[marked.end..row.end]);
        screen.end_line();

        let is_last = last_marked == Some(index);
        if is_last || !faulty.is_empty() {
            gutter(screen, "").put(PLAIN, &" ".repeat(line(before).width()));
            screen.put(style, &"^".repeat(line(faulty).width().max(1)));
            if let Some(pointer) = excerpt.pointer.as_ref().filter(|it| is_last && !it.is_empty()) {
                screen.put(PLAIN, " ").put(style, pointer);
            }
            screen.end_line();
        }
    }
}

/// Wraps by column, because a row that the terminal wraps would leave its carets behind.
fn rows(text: &str) -> Vec<Range<usize>> {
    let mut rows = Vec::new();
    let (mut start, mut columns) = (0, 0);
    for (offset, character) in text.char_indices() {
        let width = character.width().unwrap_or(0);
        if character == '\n' {
            rows.push(start..offset);
            (start, columns) = (offset + 1, 0);
        } else if columns + width > WIDTH - INDENT {
            rows.push(start..offset);
            (start, columns) = (offset, width);
        } else {
            columns += width;
        }
    }
    rows.push(start..text.len());
    rows
}
