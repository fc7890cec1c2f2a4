//! The JSON report: the model, written and read back.

use serde::Deserialize;

use crate::model::{FORMAT, Report};
use crate::text::{is_unsafe, line};

/// Why a text could not be read as a report. The caller names the file.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("it is empty; a report is what `--json FILE` writes")]
    Empty,
    #[error("it is not valid JSON ({0}); a report is what `--json FILE` writes")]
    NotJson(serde_json::Error),
    #[error("it is JSON, but not a report: `format` or `runs` is missing")]
    NotAReport,
    #[error("it has report format {0}, and this mcp-assay reads format {FORMAT}; upgrade mcp-assay")]
    NewerFormat(u64),
    #[error("it is not a valid report: {}", line(&.0.to_string()))]
    Invalid(serde_json::Error),
}

/// The report as indented JSON, safe to print: what a terminal would act on is `\u`-escaped.
pub fn json(report: &Report) -> String {
    printable_json(&Report { format: FORMAT, ..report.clone() })
}

/// Reads what [`json`] wrote. Members that this version does not know are ignored.
pub fn read(text: &str) -> Result<Report, ReadError> {
    #[derive(Deserialize)]
    struct Head {
        format: u64,
        runs: Option<serde::de::IgnoredAny>,
    }

    let text = text.trim_start_matches('\u{feff}');
    if text.trim().is_empty() {
        return Err(ReadError::Empty);
    }
    let head: Head = serde_json::from_str(text).map_err(|error| match error.is_data() {
        true => ReadError::NotAReport,
        false => ReadError::NotJson(error),
    })?;
    if head.format > u64::from(FORMAT) {
        return Err(ReadError::NewerFormat(head.format));
    }
    // Serde would also take an array for a struct.
    if head.runs.is_none() || !text.trim_start().starts_with('{') {
        return Err(ReadError::NotAReport);
    }
    serde_json::from_str(text).map_err(ReadError::Invalid)
}

/// Indented JSON that is safe to print.
///
/// `serde_json` escapes only C0 controls. Everything else that is unsafe can occur only inside a
/// string, where a `\u` escape means the same.
pub fn printable_json(value: &impl serde::Serialize) -> String {
    let json = serde_json::to_string_pretty(value).expect("reports have only string keys");
    let mut printable = String::with_capacity(json.len() + 1);
    for character in json.replace("##[", "##\\u005b").chars() {
        if character != '\n' && is_unsafe(character) {
            for unit in character.encode_utf16(&mut [0; 2]) {
                printable.push_str(&format!("\\u{unit:04x}"));
            }
        } else {
            printable.push(character);
        }
    }
    printable + "\n"
}
