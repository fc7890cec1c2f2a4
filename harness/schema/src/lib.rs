//! JSON Schema for mcp-assay: message shapes, servers' own schemas and generated arguments.
