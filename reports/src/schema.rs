//! Keeps the published JSON Schema equal to the model.

use std::path::Path;

use schemars::generate::SchemaSettings;

use crate::model::{FORMAT, Report};

#[test]
fn the_published_schema_matches_the_model() {
    let generator = SchemaSettings::draft2020_12().for_serialize().into_generator();
    let mut schema = generator.into_root_schema_for::<Report>();
    schema.insert("title".into(), "mcp-assay report".into());
    *schema.pointer_mut("/properties/format").unwrap() = serde_json::json!({ "const": FORMAT });
    let expected = serde_json::to_string_pretty(&schema).unwrap() + "\n";

    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/schemas/report.json");
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        std::fs::write(&path, &expected).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap().lines().eq(expected.lines()),
        "docs/schemas/report.json is stale: run `UPDATE_SCHEMA=1 cargo test -p mcp-assay-reports`"
    );
}
