#!/usr/bin/env bash
# The tests that need a real GPU. Usage: run.sh [kernels] [http] [sanitizer]   (default: all)
# TEST_BUILD names the build folder, and PYTHON the interpreter.
set -euo pipefail
cd "$(dirname "$0")/../.."
export TEST_BUILD=${TEST_BUILD:-$PWD/build}
pytest=("${PYTHON:-python3}" -m pytest -q -m "not cpu_only")

if ! probe=$("$TEST_BUILD/pinpixd" --backend=cuda --probe 2>&1); then
    echo "$probe"
    [[ $probe == *"needs a GPU"* ]] || exit 1
    echo "gpu: 0 passed, 0 failed, 1 skipped"
    exit 0
fi
echo "$probe"

# The modes that the probe measured: on a discrete card, all but managed.
mapfile -t targets < <(awk '$1 ~ /^[a-z]+$/ && $2 ~ /^[0-9.]+$/ { print "--target=gpu:" $1 }' <<<"$probe")

kernels() {
    "$TEST_BUILD/tests/check-kernels" 4000 300
    "$TEST_BUILD/tests/check-kernels" 100 2500
}

http() {
    "${pytest[@]}" tests/http "${targets[@]}"
}

sanitizer() {
    if ! command -v compute-sanitizer >/dev/null; then
        echo "compute-sanitizer is not installed"
        echo "sanitizer: 0 passed, 0 failed, 1 skipped"
        return
    fi
    for tool in memcheck racecheck synccheck; do
        compute-sanitizer --tool "$tool" --error-exitcode 1 "$TEST_BUILD/tests/check-kernels" 400
    done
    TEST_WRAPPER=$PWD/tests/gpu/sanitized.sh "${pytest[@]}" "${targets[@]}" \
        tests/http/test_property.py tests/http/test_stats.py
}

(($#)) || set -- kernels http sanitizer
for part; do
    "$part"
done
