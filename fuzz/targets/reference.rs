#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // With the clock paused, a slow tool and a timeout both take no time.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    runtime.unwrap().block_on(mcp_assay_fuzz::reference::check(bytes));
});
