# A tag such as v0.1.0 builds and tries the packages, and drafts a GitHub release with them.
# Run by hand, it only builds and tries them. See docs/install.md.
name: Release
on:
  push:
    tags: ["v[0-9]*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  prebuilt:
    strategy:
      fail-fast: false
      matrix:
        # One for each platform in packaging/npm/package.json.
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v7
      - uses: PyO3/maturin-action@v1
        with:
          args: --release --out wheel
          rust-toolchain: stable
          # On Linux it builds in a container with this old a glibc.
          manylinux: "2_28"
      - uses: actions/setup-python@v7
        with:
          python-version: "3.13"
      - run: |
          python -m pip install uv pipx
          # What the container wrote belongs to root.
          mkdir dist && cp wheel/*.whl dist
          python packaging/repack.py dist
          packaging/try-prebuilt dist
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.runner }}
          path: dist

  cargo:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
      - run: packaging/try-cargo

  draft:
    if: github.ref_type == 'tag'
    needs: [prebuilt, cargo]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          path: dist
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          # Every platform has made the same launcher for npm.
          mkdir release && for file in dist/*/*; do cp "$file" release; done && cd release
          test -f "mcp-assay-${GITHUB_REF_NAME#v}.tgz" || { echo "The tag is not the version in Cargo.toml."; exit 1; }
          sha256sum -- * > ../SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes "See CHANGELOG.md." ./* ../SHA256SUMS
