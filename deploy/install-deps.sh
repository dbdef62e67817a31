#!/usr/bin/env bash
# Installs what is missing, on Debian or Ubuntu.
# Usage: install-deps.sh run|test|fuzz|ci|v4l2|systemd|platforms
# Each level includes the one before, but those after ci each add to test. Libraries are detected by
# compiling against them, so ones that were installed by other means are left alone.
set -euo pipefail

level=${1:?usage: install-deps.sh run|test|fuzz|ci|v4l2|systemd|platforms}
python=${PYTHON:-/usr/bin/python3}
missing=()

# need_command PACKAGE NAME
need_command() {
    command -v "${2%% *}" >/dev/null || missing+=("$1")
}

# compiles COMPILER LANGUAGE HEADERS FLAG...
compiles() {
    local compiler=$1 language=$2 headers=$3 header
    shift 3
    {
        for header in $headers; do echo "#include <$header>"; done
        echo 'int main(void) { return 0; }'
    } | $compiler -x "$language" - -o /dev/null "$@" >/dev/null 2>&1
}

# need_library PACKAGE HEADERS FLAG...
need_library() {
    compiles "${CC:-cc}" c "${@:2}" || missing+=("$1")
}

# is_release CODENAME...
is_release() {
    grep -qsxE "VERSION_CODENAME=($(IFS='|' && echo "$*"))" /etc/os-release
}

has_module() {
    "$python" -c "import $1" 2>/dev/null
}

# JetPack's OpenCV is the package `libopencv`. Ubuntu's packages would overwrite its files.
need_opencv_package() {
    # Only the output counts: dpkg-query fails if either package is unknown.
    if [[ $(dpkg-query -W -f '${Status}\n' libopencv nvidia-opencv 2>/dev/null) == *'ok installed'* ]]; then
        echo "JetPack's OpenCV is installed without its $2. Add them with NVIDIA's packages" \
            "(sudo apt install nvidia-opencv nvidia-opencv-dev); Ubuntu's $1 would damage it." >&2
        exit 1
    fi
    missing+=("$1")
}

find_for_run() {
    need_command make make
    need_command curl curl
    need_library libmicrohttpd-dev microhttpd.h -lmicrohttpd
    need_library libjansson-dev jansson.h -ljansson
    need_library libcurl4-openssl-dev curl/curl.h -lcurl
    need_library libjpeg-dev "stdio.h jpeglib.h" -ljpeg
    need_library libpng-dev png.h -lpng
    need_library zlib1g-dev zlib.h -lz
    # Ubuntu 18.04, and so JetPack 4, has no such package. The build then leaves PNG to libpng.
    is_release bionic || need_library libdeflate-dev libdeflate.h -ldeflate
    need_library libwebp-dev webp/encode.h -lwebp
    need_library libtiff-dev tiffio.h -ltiff
    need_library libgif-dev gif_lib.h -lgif
    # Ubuntu 18.04's libde265 is too old for HEIC, and before 22.04 there is no dav1d for AVIF.
    is_release bionic || need_library libde265-dev libde265/de265.h -lde265
    is_release bionic || need_library libffmpeg-nvenc-dev ffnvcodec/dynlink_cuda.h
    is_release bionic focal || need_library libdav1d-dev dav1d/dav1d.h -ldav1d
    # libaom writes AVIF. Debian 11 and Ubuntu 20.04 have a version that is too old.
    is_release bionic focal bullseye || need_library libaom-dev aom/aomcx.h -laom
    need_library liblcms2-dev lcms2.h -llcms2
    # shellcheck disable=SC2086  # OPENCV_INCLUDES is a list of flags
    compiles "${CXX:-g++}" c++ opencv2/imgproc.hpp ${OPENCV_INCLUDES:-} \
        -I/usr/local/include/opencv4 -I/usr/include/opencv4 -lopencv_imgproc -lopencv_core ||
        need_opencv_package libopencv-imgproc-dev headers
}

find_for_test() {
    need_library libcmocka-dev "stdarg.h stddef.h stdint.h setjmp.h cmocka.h" -lcmocka
    need_command xz-utils xz
    need_command pkg-config pkg-config
    # JetPack 4 has Python 3.6. There `make test` skips the tests in Python.
    if "$python" -c 'import sys; sys.exit(sys.version_info >= (3, 8))' 2>/dev/null; then
        return
    fi
    has_module pytest || missing+=(python3-pytest)
    has_module PIL || missing+=(python3-pil)
    has_module numpy || missing+=(python3-numpy)
    has_module pip || missing+=(python3-pip)
    has_module setuptools || missing+=(python3-setuptools)
    has_module wheel || missing+=(python3-wheel)
    # The tests encode HEIC and AVIF with libheif.
    "$python" -c 'import ctypes; ctypes.CDLL("libheif.so.1")' 2>/dev/null || missing+=(libheif1)
    # cv2 cannot be imported without NumPy, so it is judged only once that is there.
    ! has_module numpy || has_module cv2 || need_opencv_package python3-opencv "Python bindings"
}

find_for_fuzz() {
    need_command clang clang
    # clang's runtime is a package of its own only on newer releases. On older ones clang brings it.
    ! command -v clang >/dev/null || compiles clang c stdio.h -fsanitize=address,undefined ||
        missing+=(libclang-rt-dev)
}

find_for_ci() {
    need_command git git
    need_command clang-format clang-format
    need_command clang-tidy clang-tidy
    need_command shellcheck shellcheck
    has_module flake8 || missing+=(python3-flake8)
    has_module mypy || missing+=(python3-mypy)
    need_command node-typescript tsc
    need_command dpkg-dev dpkg-shlibdeps
    need_command openssl openssl
    need_command ffmpeg ffmpeg
    need_command systemd systemd-analyze
    if grep -qx ID=debian /etc/os-release; then # Ubuntu's Chromium is a snap
        need_command chromium chromium
        need_command chromium-driver chromedriver
    fi
    if [[ $(uname -m) != aarch64 ]]; then
        need_command qemu-user qemu-aarch64
        compiles aarch64-linux-gnu-gcc c stdio.h ||
            missing+=(gcc-aarch64-linux-gnu libc6-dev-arm64-cross)
    fi
}

find_for_systemd() {
    need_command dpkg-dev dpkg-scanpackages
    need_command mmdebstrap mmdebstrap
    need_command procps pgrep
    need_command systemd-container systemd-nspawn
}

find_missing() {
    missing=()
    find_for_run
    [[ $level == run ]] || find_for_test
    [[ $level != fuzz && $level != ci ]] || find_for_fuzz
    [[ $level != ci ]] || find_for_ci
    [[ $level != v4l2 ]] || need_command qemu-system-x86 qemu-system-x86_64
    [[ $level != systemd ]] || find_for_systemd
    [[ $level != platforms ]] || need_command qemu-user qemu-aarch64
}

install() {
    local as_root=()
    if ! command -v apt-get >/dev/null; then
        echo "Please install this system's equivalents of: $*" >&2
        exit 1
    fi
    ((EUID == 0)) || as_root=(sudo)
    echo "Installing missing packages: $*"
    # One broken source of packages need not stop the install.
    "${as_root[@]}" apt-get update -qq || true
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "$@"
}

# From Ubuntu 24.04 and Debian 13, libheif's encoders are packages of their own.
install_heif_encoders() {
    local name lacking=()
    compgen -G '/usr/lib/*/libheif/plugins/*.so' >/dev/null || return 0
    for name in x265 aomenc; do
        compgen -G "/usr/lib/*/libheif/plugins/libheif-$name.so" >/dev/null ||
            lacking+=("libheif-plugin-$name")
    done
    ((${#lacking[@]} == 0)) || install "${lacking[@]}"
}

# unpack_program NAME PACKAGE...
# Takes just the program from the first package that has it. Installing would start its service.
unpack_program() {
    local name=$1 package folder program='' as_root=()
    ! PATH=$PATH:/usr/sbin command -v "$name" >/dev/null || return 0
    ((EUID == 0)) || as_root=(sudo)
    echo "Unpacking $name into /usr/local/bin"
    "${as_root[@]}" apt-get update -qq || true
    folder=$(mktemp -d)
    for package in "${@:2}"; do
        (cd "$folder" && apt-get download -qq "$package" 2>/dev/null) || continue
        dpkg-deb -x "$folder/$package"_*.deb "$folder"
        program=$(find "$folder" -type f -path "*bin/$name")
        [[ -z $program ]] || break
    done
    "${as_root[@]}" env install "${program:?no package has $name}" /usr/local/bin
    rm -rf "$folder"
}

# Without the compilers, every library would look missing.
need_command gcc "${CC:-cc}"
need_command g++ "${CXX:-g++}"
if ((${#missing[@]})); then
    install "${missing[@]}" libc6-dev
fi

# Some checks can be made only once another's package is there, so this may take several rounds.
tried=' '
find_missing
while ((${#missing[@]})); do
    if [[ $tried == *" ${missing[0]} "* ]]; then
        echo "Still not usable after installing: ${missing[*]}" >&2
        exit 1
    fi
    install "${missing[@]}"
    tried+="${missing[*]} "
    find_missing
done

[[ $level == run ]] || install_heif_encoders
if [[ $level == ci ]]; then
    unpack_program nginx nginx nginx-light
    unpack_program promtool promtool prometheus
fi
