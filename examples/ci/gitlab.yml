# Include in .gitlab-ci.yml, and set MCP_ASSAY_REPOSITORY to the Git address of mcp-assay.
mcp-conformance:
  image: rust:1.100
  cache:
    # Change the key to build a newer mcp-assay.
    key: mcp-assay-0.1.0
    paths: [.mcp-assay]
    when: always
  before_script:
    - test -x .mcp-assay/bin/mcp-assay || cargo install --locked --git "$MCP_ASSAY_REPOSITORY" --root .mcp-assay mcp-assay
    - export PATH="$PWD/.mcp-assay/bin:$PATH"
    # Build your server here. mcp-assay.toml says how to start it.
  script:
    - mcp-assay check --junit mcp-assay.xml --html mcp-assay.html
    - mcp-assay snapshot
  artifacts:
    when: always
    paths: [mcp-assay.html]
    reports:
      junit: mcp-assay.xml
