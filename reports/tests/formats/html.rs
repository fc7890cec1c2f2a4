use mcp_assay_reports::*;
use scraper::{ElementRef, Html, Selector};

use crate::samples::*;

/// The page with every run unpacked.
fn page(report: &Report) -> Html {
    let page = Html::parse_document(&html(report).replace("noscript>", "div>"));
    assert!(page.errors.is_empty(), "{:?}", page.errors);
    page
}

fn select<'a>(page: &'a Html, selector: &str) -> Vec<ElementRef<'a>> {
    page.select(&Selector::parse(selector).unwrap()).collect()
}

fn texts(page: &Html, selector: &str) -> Vec<String> {
    let text =
        |element: &ElementRef| element.text().collect::<String>().split_whitespace().collect::<Vec<_>>().join(" ");
    select(page, selector).iter().map(text).collect()
}

#[test]
fn a_server_has_one_row_across_its_transports() {
    let stdio = run("orders", "2026-07-28", vec![fail("a/b", ""), pass("a/c")]);
    let over_http = |target: &str| Run {
        target: target.into(),
        transport: "http".into(),
        ..run("orders", "2025-11-25", vec![pass("a/b")])
    };
    let page = page(&report(vec![stdio, over_http("http://a.invalid"), over_http("http://b.invalid")]));
    assert_eq!(texts(&page, "thead th"), ["Server", "2025-11-25 http", "2026-07-28 stdio"]);
    assert_eq!(texts(&page, "td"), ["1 passed", "1 failure 1 passed", "1 passed", "not tested"]);
}

#[test]
fn a_cell_leads_to_areas_rules_and_the_wire() {
    let page = page(&typical());
    let run = select(&page, "a.cell")[0].attr("href").unwrap();
    assert_eq!(texts(&page, &format!("{run} h2")), ["orders 1.4.0, 2025-11-25 over stdio"]);
    assert_eq!(texts(&page, &format!("{run} summary b"))[..3], ["tools", "resources", "advice"]);
    assert_eq!(texts(&page, &format!("{run} mark")), [r#""12.50""#, r#""12.50""#, "-32603"]);
    assert_eq!(texts(&page, &format!("{run} .finding, {run} li")).len(), typical().runs[0].results.len());
    assert_eq!(
        texts(&page, &format!("{run} .finding.excused:not([open]) dd"))[0],
        "fail in the baseline: the SDK drops such lines"
    );
}

#[test]
fn errors_are_shown_without_a_matrix() {
    let page = page(&unreachable());
    assert_eq!(texts(&page, "h1"), ["Could not test"]);
    assert!(texts(&page, ".error")[0].contains("ORDERS_DB is not set"));
    assert!(select(&page, "table").is_empty());
}

#[test]
fn nothing_is_loaded_and_every_link_leads_somewhere() {
    let page = page(&typical());
    assert!(select(&page, "[src], link").is_empty());
    for link in select(&page, "a").iter().map(|link| link.attr("href").unwrap()) {
        assert!(link.starts_with(SPEC) || select(&page, link).len() == 1, "{link}");
    }
}

#[test]
fn markup_stays_text() {
    assert_inert(&html(&full_of_markup()));
    assert_eq!(html(&full_of_markup()).matches("</noscript").count(), full_of_markup().runs.len());
    let page = page(&full_of_markup());
    assert!(select(&page, "injected, [onload], a:not([href^='#'])").is_empty());
    assert_eq!(select(&page, "script").len(), 1);
    assert!(texts(&page, "tbody th")[0].contains(r"\u{1b}[2J"));
    assert!(texts(&page, ".finding pre")[0].contains(r#"<injected onload="x">"#));
}

#[test]
fn a_script_is_no_link_to_the_specification() {
    let mut result = wrong_code();
    result.finding.as_mut().unwrap().spec = "javascript:alert".into();
    let report = report(vec![run("orders", "2025-11-25", vec![result])]);
    assert!(!html(&report).contains("javascript:"));
    assert!(!markdown(&report).contains("](javascript:"));
}

#[test]
fn a_page_grows_by_under_64_kb_a_run() {
    let size = |servers| html(&fleet(servers)).len();
    assert!((size(11) - size(1)) / 20 < 64_000);
}
