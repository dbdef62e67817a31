#!/usr/bin/env bash
# Runs a server under compute-sanitizer, which fails it on any finding, and passes SIGTERM on.
[[ $* == *--backend=cuda* ]] || exec "$@"

pid_file=$(mktemp)
trap 'rm -f "$pid_file"' EXIT
trap 'kill "$(cat "$pid_file")"' TERM

# shellcheck disable=SC2016  # the inner shell expands these
compute-sanitizer --leak-check full --error-exitcode 1 --target-processes all \
    sh -c 'echo $$ >"$0"; exec "$@"' "$pid_file" "$@" &
sanitizer=$!
wait "$sanitizer" || wait "$sanitizer" # the signal interrupts the first wait
