# Sourced by the scripts beside it. Moves to an empty folder outside the checkout.
scratch=$(mktemp -d)
trap 'cd / && rm -rf "$scratch"' EXIT
cd "$scratch" || exit

# `try NAME COMMAND...` checks that an installed mcp-assay passes a clean server and fails a faulty one.
try() {
    local name=$1 status=0
    shift
    "$@" check --demo --strict --html report.html >log 2>&1 || { cat log; return 1; }
    "$@" check --revision 2025-11-25 -- "$@" serve --fault progress/increases >log 2>&1 || status=$?
    if [ "$status" != 1 ] || ! grep -q progress/increases log; then
        cat log
        echo "$name: the fault was not reported, and the status was $status"
        return 1
    fi
    echo "$name: $("$@" --version) works"
}
