name: mcp-assay
description: Tests an MCP server's conformance, with annotations and a job summary.
branding:
  icon: check-circle
  color: green

inputs:
  command:
    description: The subcommand, such as check, run, fuzz, snapshot or report.
    default: check
  args:
    description: Its options and target. Quotes group words; nothing is expanded.
    default: ""
  working-directory:
    description: The folder to run in, where mcp-assay.toml is.
    default: .

outputs:
  status:
    description: 0 passed; 1 findings; 2 wrong usage or config; 3 could not test.
    value: ${{ steps.run.outputs.status }}

runs:
  using: composite
  steps:
    - shell: bash
      env:
        GH_TOKEN: ${{ github.token }}
        GH_REPO: ${{ github.action_repository }}
        ASSAY_REF: ${{ github.action_ref }}
      # At the tag of a release, its binary saves the build.
      run: |
        if command -v mcp-assay > /dev/null || [[ $ASSAY_REF != v[0-9]* ]]; then exit 0; fi
        platform=$(sed 's/macOS/darwin/; s/Windows/win32/' <<< "$RUNNER_OS-$RUNNER_ARCH" | tr '[:upper:]' '[:lower:]')
        folder="$RUNNER_TEMP/mcp-assay-release" archive="mcp-assay-$platform.tar.gz"
        mkdir -p "$folder" && cd "$folder"
        if gh release download "$ASSAY_REF" --pattern "$archive" && tar -xzf "$archive" && ./mcp-assay --version; then
          echo "$folder" >> "$GITHUB_PATH"
        else
          echo "::notice::$ASSAY_REF has no binary for this runner, so mcp-assay is built."
        fi
    - id: find
      shell: bash
      run: |
        if ! command -v mcp-assay > /dev/null; then
          source=$(cd "$GITHUB_ACTION_PATH" && find . -type f -not -path './.git/*' -not -path './target/*' \
            | LC_ALL=C sort | git hash-object --stdin-paths | git hash-object --stdin)
          echo "key=mcp-assay-$RUNNER_OS-$RUNNER_ARCH-$source" >> "$GITHUB_OUTPUT"
          echo "$RUNNER_TEMP/mcp-assay/bin" >> "$GITHUB_PATH"
        fi
    - id: cache
      if: steps.find.outputs.key
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/mcp-assay
        key: ${{ steps.find.outputs.key }}
    - if: steps.find.outputs.key && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      working-directory: ${{ github.action_path }}
      run: cargo install --locked --path harness/cli --root "$RUNNER_TEMP/mcp-assay"
    # Saved before the test, so that a red run does not have to build again.
    - if: steps.find.outputs.key && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/mcp-assay
        key: ${{ steps.find.outputs.key }}
    - id: run
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ASSAY_COMMAND: ${{ inputs.command }}
        ASSAY_ARGS: ${{ inputs.args }}
      run: |
        summary=$(mktemp) parsed=$(mktemp) words=() status=0
        xargs printf '%s\0' "$ASSAY_COMMAND" --markdown "$summary" <<< "$ASSAY_ARGS" > "$parsed"
        while IFS= read -r -d '' word; do words+=("$word"); done < "$parsed"
        mcp-assay "${words[@]}" || status=$?
        cat "$summary" >> "$GITHUB_STEP_SUMMARY"
        echo "status=$status" >> "$GITHUB_OUTPUT"
        exit "$status"
