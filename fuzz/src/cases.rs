//! Any text is a case or an error, and a case that is written reads back the same.

use mcp_assay_core::{Secrets, case, session::to_yaml};

pub fn check(bytes: &[u8]) {
    let Ok(cases) = case::parse(&String::from_utf8_lossy(bytes)) else { return };
    assert!(cases.iter().all(|case| !case.steps.is_empty() && case.steps.iter().all(|step| step.action().is_ok())));
    let text = to_yaml(&cases, &Secrets::default());
    let again = case::parse(&text).unwrap_or_else(|error| panic!("{error}\n{text}"));
    assert_eq!(to_yaml(&again, &Secrets::default()), text);
}
