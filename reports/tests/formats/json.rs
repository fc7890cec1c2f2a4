use mcp_assay_reports::*;

use crate::samples::*;

#[test]
fn round_trips_any_text_and_is_safe_to_print() {
    let report = Report { shard: Some(Shard { index: 2, count: 3 }), ..full_of_markup() };
    assert_inert(&json(&report));
    assert_eq!(read(&json(&report)).unwrap(), report);
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let text = format!("\u{feff}{}", json(&typical()).replace('\n', "\r\n"));
    assert_eq!(read(&text).unwrap(), typical());
}

#[test]
fn the_least_report_is_read_and_shown() {
    let text = r#"{"format": 1, "unknown": true, "runs": [{"revision": "2026-07-28", "transport": "stdio",
        "results": [{"rule": "jsonrpc/response-id-matches", "outcome": "fail", "subject": "tools/list"}]}]}"#;
    let report = read(text).unwrap();
    assert_eq!(report.conclusion(), Conclusion::Findings);
    assert!(terminal(&report, false).contains("fail[jsonrpc/response-id-matches]"));
}

#[test]
fn other_files_are_refused_with_the_reason() {
    let texts = [
        " \n",
        "<testsuites/>",
        r#"{"format": 1, "runs": ["#,
        r#"{"name": "orders"}"#,
        "[1, []]",
        r#"{"format": 2, "servers": {}}"#,
        r#"{"format": 1, "runs": [{"results": [{"rule": "a/b", "outcome": "\u001b[2J"}]}]}"#,
    ];
    insta::assert_snapshot!(texts.map(|text| read(text).unwrap_err().to_string()).join("\n"));
}
