# Splits the servers of .mcp.json over four jobs, and merges them into one page.
# OWNER is where your copy of mcp-assay lives.
name: MCP fleet
on:
  workflow_dispatch:
  schedule:
    - cron: "17 3 * * *"

permissions:
  contents: read

jobs:
  shard:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        index: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v7
      - uses: OWNER/mcp-assay@main
        # The merged report decides, and it names any shard that is missing.
        continue-on-error: true
        with:
          args: >-
            --servers .mcp.json --shard ${{ matrix.index }}/${{ strategy.job-total }}
            --json shard-${{ matrix.index }}.json --no-annotations
      - uses: actions/upload-artifact@v7
        with:
          name: shard-${{ matrix.index }}
          path: shard-${{ matrix.index }}.json

  merge:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/download-artifact@v8
        with:
          pattern: shard-*
          path: shards
      - uses: OWNER/mcp-assay@main
        with:
          command: report
          args: shards --html fleet.html
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: fleet
          path: fleet.html
