//! The seeds of the cargo-fuzz targets, and the inputs that once broke them, replay on stable.

#[path = "../../../fuzz/src/lib.rs"]
mod targets;

use std::path::Path;

fn replay(target: &str, check: impl Fn(&[u8])) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fuzz/seeds").join(target);
    let seeds: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!seeds.is_empty());
    for seed in seeds {
        println!("{}", seed.display());
        check(&std::fs::read(seed).unwrap());
    }
}

#[test]
fn parser() {
    replay("parser", targets::parser::check);
}

#[test]
fn dispatcher() {
    replay("dispatcher", targets::dispatcher::check);
}

#[test]
fn recording() {
    replay("recording", targets::recording::check);
}

#[test]
fn cases() {
    replay("cases", targets::cases::check);
}

#[test]
fn arguments() {
    replay("arguments", targets::arguments::check);
}

#[test]
fn reference() {
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    replay("reference", |bytes| runtime().block_on(targets::reference::check(bytes)));
}
