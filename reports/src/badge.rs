//! An SVG badge for a README.

use askama::Template;

use crate::digest::{Headline, Status};
use crate::model::{Conclusion, Report};

const PADDING: usize = 6;

#[derive(Template)]
#[template(path = "badge.svg")]
struct Badge {
    label: &'static str,
    message: String,
    colour: &'static str,
}

impl Badge {
    /// Roughly, in pixels; the SVG stretches the text to match, whatever the font.
    fn text_width(text: &str) -> usize {
        text.chars().map(|character| if "filrt ,".contains(character) { 4 } else { 7 }).sum()
    }

    fn box_width(text: &str) -> usize {
        Self::text_width(text) + 2 * PADDING
    }
}

/// The conclusion as a badge. It holds no text from a server.
pub fn badge(report: &Report) -> String {
    let Headline { conclusion, tally, .. } = Headline::new(report);
    let counted = |status: Status| status.counted(tally.of(status));
    // A baseline makes a run green, but not a server conformant.
    let caveat = [Status::Excused, Status::Warn].into_iter().find(|it| tally.of(*it) > 0);
    let (message, colour) = match (conclusion, caveat) {
        (Conclusion::Findings, _) => (counted(tally.worst()), "#c62828"),
        (Conclusion::CouldNotTest, _) => ("could not test".to_owned(), "#6e7781"),
        (Conclusion::Passed, Some(status)) => (format!("passed, {}", counted(status)), "#946300"),
        (Conclusion::Passed, None) => ("passed".to_owned(), "#1a7f37"),
    };
    // Only the suite speaks for conformance.
    let label = if report.command.split(", ").any(|it| it == "check") { "MCP conformance" } else { "mcp-assay" };
    Badge { label, message, colour }.to_string() + "\n"
}
