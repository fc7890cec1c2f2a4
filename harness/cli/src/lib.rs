//! A conformance suite for MCP servers.
