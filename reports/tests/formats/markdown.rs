use mcp_assay_reports::*;
use pulldown_cmark::{Event, Options, Parser, Tag};

use crate::samples::*;

/// The kinds of element in a document, in order, without its text.
fn structure(markdown: &str) -> Vec<String> {
    let elements = Parser::new_ext(markdown, Options::all()).filter_map(|event| match event {
        Event::Text(_) | Event::End(_) => None,
        Event::InlineHtml(html) if &*html == "<!-- -->" => None,
        // A report's own link is left out when its address is unsafe.
        Event::Start(Tag::Link { dest_url, .. }) if dest_url.starts_with(SPEC) => None,
        other => Some(format!("{other:?}")),
    });
    elements.collect()
}

#[test]
fn summary_then_findings() {
    insta::assert_snapshot!(markdown(&Report { errors: unreachable().errors, ..typical() }));
}

#[test]
fn markup_changes_no_structure() {
    let (marked_up, harmless) = (full_of_markup(), with_suffix("harmless"));
    let renderers: [fn(&Report) -> String; 3] =
        [markdown, |report| compare(&clean(), report).markdown(), |report| compare(report, &clean()).markdown()];
    for render in renderers {
        assert_inert(&render(&marked_up));
        assert_eq!(structure(&render(&marked_up)), structure(&render(&harmless)));
    }
}

#[test]
fn a_note_reads_back_as_it_was_written() {
    let notes = ["- a", "1. a", "2) a", "# a", "> a", "---", "a\\", "www.a.invalid", "$a$", "~~a~~"];
    for note in notes {
        let mut report = clean();
        report.runs[0].notes.push(note.into());
        let text = markdown(&report);
        let events = Parser::new_ext(text.split_once("### Notes").unwrap().1, Options::ENABLE_MATH);
        let texts = events.filter_map(|event| match event {
            Event::Text(text) => Some(text.into_string()),
            _ => None,
        });
        assert_eq!(texts.collect::<String>(), note);
    }
}

#[test]
fn a_huge_report_is_cut_between_blocks() {
    let finding = Finding { actual: "x".repeat(20_000), ..Finding::default() };
    let results = (0..120).map(|n| found(&format!("a/{n}"), Outcome::Fail, "", finding.clone()));
    let text = markdown(&report(vec![run("orders", "2026-07-28", results.collect())]));
    assert!((900_000..1024 * 1024).contains(&text.len()), "{}", text.len());
    assert_eq!(structure(&text).last().unwrap(), "Start(Strong)", "the notice is not in a fence");
}
