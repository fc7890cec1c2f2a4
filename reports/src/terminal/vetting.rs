//! The page that `inspect` prints, and the grid of hosts.

use unicode_width::UnicodeWidthStr;

use super::screen::{BOLD, DIM, PLAIN, Screen, WIDTH, style_of};
use crate::hosts::{CAVEAT, HOSTS, HostGrid};
use crate::model::Report;
use crate::text::line;
use crate::{Profile, digest, phrase};

const MAX_NAME_COLUMN: usize = 40;
const TOOLS_SHOWN: usize = 2;

pub fn profile(screen: &mut Screen, report: &Report, profile: &Profile) {
    screen.heading(&profile.title());
    for (label, text) in profile.facts(report) {
        screen.put(DIM, &format!("  {label:<13}  ")).prose(17, PLAIN, &text);
    }
    let width = |name: &str| line(name).width();
    let column = profile.tools.iter().map(|tool| width(&tool.name)).max().unwrap_or(0).min(MAX_NAME_COLUMN);
    for (heading, tools) in profile.tool_groups() {
        screen.heading(&heading);
        for tool in tools {
            let padding = " ".repeat(column.saturating_sub(width(&tool.name)));
            screen.put(PLAIN, &format!("  {}{padding} {:>5} tokens  {:<8}  ", tool.name, tool.tokens, tool.reach()));
            screen.put(DIM, &phrase::first_chars(&tool.summary, WIDTH - column - 28)).end_line();
        }
    }
    screen.gap();
    screen.prose(0, DIM, Profile::LEGEND);
}

/// A server that no report concerns gets a grid only if `always`.
pub fn hosts(screen: &mut Screen, report: &Report, always: bool, verbose: bool) {
    for grid in HostGrid::all(report).iter().filter(|grid| always || !grid.rows.is_empty()) {
        let of =
            if digest::is_fleet(&report.runs) { format!(" of {}", phrase::server(grid.run)) } else { String::new() };
        screen.gap();
        screen.put(BOLD, &format!("Hosts{of}")).put(DIM, &format!("  {CAVEAT}")).end_line();
        screen.put(PLAIN, "  ").prose(2, PLAIN, &grid.eras);
        let head = HOSTS.map(|host| format!("{host:<8}")).concat();
        let head = if grid.rows.is_empty() {
            "nothing that a host is reported to reject".to_owned()
        } else {
            format!("{:<37}{head}", "")
        };
        screen.put(PLAIN, &format!("  {head}")).end_line();
        for row in &grid.rows {
            screen.put(style_of(row.status), &format!("  {:<26}", row.rule));
            screen.put(PLAIN, &format!("{:<11}", row.tools()));
            for cell in row.cells {
                let (style, mark) = if cell.is_some() { (style_of(row.status), "breaks") } else { (DIM, "-") };
                screen.put(style, mark).put(PLAIN, &" ".repeat(8 - mark.len()));
            }
            screen.end_line();
            for entry in row.findings.iter().take(if verbose { usize::MAX } else { TOOLS_SHOWN }) {
                screen.put(PLAIN, &format!("    {}: {}", entry.result.subject, entry.gist())).end_line();
            }
            screen.put(DIM, "    portable: ").prose(14, PLAIN, row.remedy());
            for cell in row.cells.iter().flatten().filter(|_| verbose) {
                screen
                    .put(DIM, &format!("    {}, {}: {}; {}", cell.host, cell.date, cell.effect, cell.source))
                    .end_line();
            }
        }
        screen.gap();
    }
}
