#!/usr/bin/env bash
# Splits an installed tree into two packages, so that a client's machine needs no OpenCV.
# Usage, from the top of the checkout: build.sh TREE VERSION FOLDER. The tree is used up.
set -euo pipefail
umask 022
tree=$(realpath "$1") version=$2 folder=$3
architecture=$(dpkg --print-architecture)
stage=$(mktemp -d)
trap 'rm -rf "$stage" "$tree"' EXIT

# owners PROGRAM...: the packages of the libraries that they link.
owners() {
    local soname path
    objdump -p "$@" | awk '$1 == "NEEDED" { print $2 }' | sort -u | while read -r soname; do
        path=$(ldd "$@" | awk -v name="$soname" '$1 == name && $2 == "=>" { print $3 }' | sort -u)
        [[ $path ]] || continue # the loader
        path=$(realpath "$path")
        { dpkg-query -S "$path" "${path#/usr}" 2>/dev/null || true; } | sed -n '1s/[:,].*//p' | grep . ||
            echo "warning: $path is in no package, so the target machine needs its own copy" >&2
    done | sort -u
}

# JetPack's OpenCV tells dpkg-shlibdeps nothing, so such a package is added with no version.
dependencies() {
    local list package
    list=$(cd "$stage" && dpkg-shlibdeps -O --warnings=0 --ignore-missing-info "$@")
    list=${list#shlibs:Depends=}
    for package in $(owners "$@"); do
        [[ " $list," == *" $package"[\ ,]* ]] || list+=", $package"
    done
    echo "$list"
}

# pack NAME DEPENDS DESCRIPTION [FIELD]...
pack() {
    local top=$stage/$1 file=$folder/$1_${version}_$architecture.deb
    {
        printf '%s\n' "Package: $1" "Version: $version" "Architecture: $architecture" \
            "Maintainer: pinpix maintainers <maintainers@pinpix.example>" \
            "Section: graphics" "Priority: optional" \
            "Installed-Size: $(du -sk --apparent-size "$top" | cut -f1)" \
            "Depends: $2" "${@:4}" "Description: $3"
    } >"$top/DEBIAN/control"
    chmod -R u=rwX,go=rX "$top"
    dpkg-deb --root-owner-group -Zxz --build "$top" "$file" >/dev/null
    echo "Wrote $file"
}

pack_server() {
    local top=$stage/pinpix script depends
    mkdir -p "$top"/{DEBIAN,usr/bin,usr/share/man/man1,usr/share/doc/pinpix}
    mv "$tree/usr/bin/pinpixd" "$top/usr/bin"
    mv "$tree/usr/share/man/man1/pinpixd.1.gz" "$top/usr/share/man/man1"
    cp -r --parents docs client/examples client/include "$top/usr/share/doc/pinpix"
    install -D -m 644 -t "$top/lib/systemd/system" deploy/systemd/*.service
    install -D -m 644 -t "$top/etc/pinpix" deploy/systemd/pinpixd.env
    install -D -m 644 -t "$top/usr/share/pinpix/nginx" deploy/nginx/*.conf

    echo /etc/pinpix/pinpixd.env >"$top/DEBIAN/conffiles"
    for script in postinst prerm postrm; do
        install "deploy/deb/$script.sh" "$top/DEBIAN/$script"
    done
    depends=$(dependencies "$top/usr/bin/pinpixd")
    pack pinpix "$depends, passwd" "HTTP image server for GPUs and CPUs
 Resizes and converts images and raw camera frames. With systemd units,
 and a configuration for nginx." "Suggests: nginx, pinpix-client"
}

# All that the server left.
pack_client() {
    local top=$stage/pinpix-client library depends
    mv "$tree" "$top"
    mkdir "$top/DEBIAN"
    library=$(find "$top" -name 'libpinpix.so.*')
    echo "libpinpix ${library##*.} pinpix-client (>= $version)" >"$top/DEBIAN/shlibs"
    echo "activate-noawait ldconfig" >"$top/DEBIAN/triggers"
    install -D -m 644 -t "$top/usr/lib/python3/dist-packages/pinpix" \
        client/python/pinpix/{*.py,py.typed}
    install deploy/deb/client-prerm.sh "$top/DEBIAN/prerm"
    depends=$(dependencies "$top/usr/bin/pinpix" "$library")
    pack pinpix-client "$depends" "command and libraries for the pinpix image server
 The pinpix command, libpinpix with its header, and the Python package." \
        "Suggests: python3 (>= 3.8), python3-numpy"
}

# dpkg-shlibdeps insists on a source package.
mkdir "$stage/debian"
touch "$stage/debian/control"

strip --strip-unneeded "$tree"/usr/bin/* "$tree"/usr/lib/*/libpinpix.so.*
strip --strip-debug "$tree"/usr/lib/*/libpinpix.a
gzip -9nr "$tree/usr/share/man"
pack_server
pack_client
