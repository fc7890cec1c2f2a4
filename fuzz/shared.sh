# Sourced by the scripts beside it.

# `build WRAPPER [CARGO_OPTION...]` builds the targets and prints their paths. Only our own crates go
# through the wrapper. Building as `cargo test` does, for the whole workspace, gives the dependencies
# the features that they were built with for the tests, so that they are not built again.
build() {
    RUSTC_WORKSPACE_WRAPPER="$PWD/wrappers/$1" cargo test --no-run --workspace \
        --bin parser --bin dispatcher --bin recording --bin cases --bin arguments --bin reference \
        --message-format json-render-diagnostics "${@:2}" | sed -n 's/.*"executable":"\([^"]*\)".*/\1/p'
}

target_of() { basename "${1%-*}"; }

# `fuzz PROGRAM CORPUS [LIBFUZZER_OPTION...]` prints how the run went, and fails if it found something.
fuzz() {
    local target log inputs
    target=$(target_of "$1")
    log="artifacts/$target.log" inputs=("$2/$target" "seeds/$target")
    mkdir -p "$2/$target" "artifacts/$target"
    if [ "$target" = cases ]; then inputs+=(../spec-cases/cases); fi
    if [ -f "dictionaries/$target.dict" ]; then inputs+=("-dict=dictionaries/$target.dict"); fi
    if "$1" "${inputs[@]}" -max_len=1024 -len_control=0 -timeout=120 -artifact_prefix="artifacts/$target/" "${@:3}" \
        >"$log" 2>&1; then
        echo "$target: $(grep -w DONE "$log")"
    else
        echo "$target: FAILED; see fuzz/$log"
        tail -n 40 "$log" | cut -c -400
        return 1
    fi
}
