//! The reference server keeps every rule, whatever session is generated.

use std::time::Duration;

use mcp_assay_core::session::InProcess;
use mcp_assay_reference::{Embedded, Options};
use mcp_assay_reports::Outcome;
use mcp_assay_spec::Revision;

/// Names a fault to switch on, to see that the target finds it.
const FAULT_VARIABLE: &str = "MCP_ASSAY_FAULT";

pub async fn check(bytes: &[u8]) {
    let Some((first, bytes)) = bytes.split_first() else { return };
    let faults = Vec::from_iter(std::env::var(FAULT_VARIABLE));
    let mut server =
        Embedded::new(&Options { faults, variants: vec!["depot".to_owned()], ..Options::default() }).unwrap();
    let mut session = InProcess::new(Revision::ALL[usize::from(*first) % Revision::ALL.len()], bytes, |_| true);
    while let Some(line) = session.next_line() {
        server.write_line(&line);
        while session.is_waiting() {
            let Ok(line) = tokio::time::timeout(Duration::from_secs(5), server.read_line()).await else { break };
            session.receive(&line);
        }
    }
    if let Err(report) = session.finish(Outcome::Warn) {
        panic!("{report}");
    }
}
