fn main() {
    // `include_dir` does not notice a new or changed case by itself.
    println!("cargo::rerun-if-changed=cases");
}
