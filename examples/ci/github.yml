# Copy to .github/workflows/. OWNER is where your copy of mcp-assay lives.
name: MCP conformance
on: [push, pull_request]

permissions:
  contents: read
  security-events: write

jobs:
  conformance:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      # Build your server here. mcp-assay.toml says how to start it.
      - uses: OWNER/mcp-assay@main
        with:
          args: --sarif mcp-assay.sarif
      - if: ${{ !cancelled() }}
        uses: OWNER/mcp-assay@main
        with:
          command: snapshot
      - if: ${{ !cancelled() && hashFiles('mcp-assay.sarif') != '' }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: mcp-assay.sarif
