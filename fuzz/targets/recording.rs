#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| mcp_assay_fuzz::recording::check(bytes));
