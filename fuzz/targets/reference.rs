#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    // A slow tool and a timeout then take no time.
    #[cfg(feature = "paused-clock")]
    runtime.start_paused(true);
    runtime.enable_time().build().unwrap().block_on(mcp_assay_fuzz::reference::check(bytes));
});
