//! The message parser, dispatcher, rules and case format of mcp-assay.
