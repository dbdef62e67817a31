#!/usr/bin/env bash
# Runs one fuzz target, and prints what it cost. Usage: run.sh BUILD TARGET CORPUS FLAG...
# New inputs go to CORPUS. The seeds and the kept findings are always run first.
# Inputs grow to 4 KiB, or to the size of the largest seed.
set -euo pipefail
build=$1 target=$2 corpus=$3
log=$corpus.log
kept=$(dirname "$0")/findings/$target
inputs=("$corpus" "$build/seeds/$target")
[[ ! -d $kept ]] || inputs+=("$kept")
mkdir -p "$corpus"

export UBSAN_OPTIONS=print_stacktrace=1 OPENBLAS_NUM_THREADS=1
export ASAN_OPTIONS=quarantine_size_mb=32:malloc_context_size=8
TIMEFORMAT='cost: %1R s of wall time, %1U + %1S s of CPU time'
if ! { time "$build/bin/$target" -timeout=120 -malloc_limit_mb=256 \
    -print_final_stats=1 -artifact_prefix="$corpus-" "${@:4}" "${inputs[@]}"; } >"$log" 2>&1; then
    grep -v '^#[0-9]' "$log" | tail -n 80
    echo "fuzz $target: 0 passed, 1 failed. Once it is fixed, keep the input in $kept/"
    exit 1
fi
runs=$(sed -n 's/^stat::number_of_executed_units: *//p' "$log")
echo "fuzz $target: 1 passed, 0 failed; $runs inputs in $(sed -n 's/^cost: //p' "$log")"
