#!/usr/bin/env bash
# Packs programs with their libraries into a relocatable archive. Usage: dist.sh ARCHIVE PROGRAM...
# The programs find ../lib by their run path. glibc and the C++ runtime stay the system's, as the
# NVIDIA driver is loaded into the same process and needs those. The benchmark's programs go to
# bench/, with its scripts.
set -euo pipefail
archive=$1
shift
name=$(basename "$archive" .tar.xz)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
top=$stage/$name
mkdir -p "$top"/{bench/peers,bin,lib/python/pinpix,licenses}

# The copyright file of the package that a library came from, where dpkg knows one.
copy_license() {
    local real package
    real=$(realpath "$1")
    package=$(dpkg-query -S "$real" "${real#/usr}" 2>/dev/null | sed -n '1s/[:,].*//p') || true
    if [[ -f /usr/share/doc/$package/copyright ]]; then
        cp "/usr/share/doc/$package/copyright" "$top/licenses/$package"
    fi
}

for program; do
    case ${program##*/} in
    bench-* | make-sample) install -s "$program" "$top/bench" ;;
    *) install -s "$program" "$top/bin" ;;
    esac
done
install -m 644 tests/bench/*.py "$top/bench"
install -m 644 tests/bench/peers/*.py "$top/bench/peers"
install -m 644 client/python/pinpix/*.py "$top/lib/python/pinpix"
install tests/bench/run.sh "$top/bench/run"
cp -r README.md docs deploy/nginx deploy/systemd "$top"
cp -r --parents client/examples client/include "$top" # the docs link to them

ldd "$@" | awk '$2 == "=>" { print $1, $3 }' | sort -u | while read -r soname path; do
    case $soname in
    libc.so* | libm.so* | libdl.so* | librt.so* | libpthread.so* | libresolv.so* | libmvec.so*) ;;
    libstdc++.so* | libgcc_s.so*) ;;
    *)
        install -m 644 "$path" "$top/lib/$soname"
        copy_license "$path"
        ;;
    esac
done

XZ_OPT=${XZ_OPT:--3 -T0} tar -C "$stage" --owner=0 --group=0 -cJf "$archive" "$name"
echo "Wrote $archive. Unpack it anywhere, and run $name/bin/pinpixd."
echo "$name/bench/run measures the machine that it is on."
