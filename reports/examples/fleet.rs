//! Writes the HTML report of 200 made-up servers to standard output, and says how long it took.

#[path = "../tests/formats/samples.rs"]
#[expect(dead_code, reason = "the tests use the other samples")]
mod samples;

fn main() {
    let report = samples::fleet(200);
    let start = std::time::Instant::now();
    let page = mcp_assay_reports::html(&report);
    eprintln!("{} results, {} bytes, {:.2?}", report.results().count(), page.len(), start.elapsed());
    print!("{page}");
}
