#![no_main]

use mcp_assay_core::session::{InProcess, Outcome, Revision};
use rmcp::ServiceExt;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{Duration, timeout};

// Your own server goes here.
#[path = "../../../fixtures/sdk/rust/src/notebook.rs"]
#[allow(dead_code)]
mod notebook;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // With the clock paused, a slow tool and a timeout both take no time.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    runtime.unwrap().block_on(async {
        let (mut pipe, server_end) = tokio::io::duplex(1 << 24);
        tokio::spawn(async { notebook::Notebook::new().serve(server_end).await.unwrap().waiting().await });
        let (mut session, mut buffer) = (InProcess::new(Revision::V2025_11_25, bytes, |_| true), [0; 4096]);
        while let Some(line) = session.next_line() {
            pipe.write_all(&line).await.expect("the server has stopped reading");
            while session.is_waiting() {
                let Ok(Ok(length @ 1..)) = timeout(Duration::from_secs(60), pipe.read(&mut buffer)).await else {
                    break;
                };
                session.receive(&buffer[..length]);
            }
        }
        session.finish(Outcome::Fail).unwrap_or_else(|report| panic!("{report}"));
    });
});
