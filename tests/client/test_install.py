"""make install, and what a program outside the checkout can do with it."""

import os
import re
import shutil
import subprocess

import pytest
from PIL import Image

from drivers import run
from harness import BUILD, ROOT, Target

FILES = """bin/pinpix bin/pinpixd include/pinpix.h include/pinpix_opencv.hpp
    lib/libpinpix.a lib/libpinpix.so
    lib/libpinpix.so.0 lib/pkgconfig/pinpix.pc share/man/man1/pinpix.1 share/man/man1/pinpixd.1
    share/man/man3/libpinpix.3""".split()
HEADER = (ROOT / "client" / "include" / "pinpix.h").read_text()
FUNCTIONS = set(re.findall(r"^\w.*?\b(pinpix_\w+)\(", HEADER, re.M))
STRICT = "-Wall -Wextra -Wshadow -pedantic -Werror"


def output(*command, **settings):
    done = run(*command, text=True, **settings)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def make(*words):
    """With -o all it installs the build under test, whatever flags that was made with."""
    output("make", "-C", ROOT, "-o", "all", f"BUILD={BUILD}", *words)


def files(folder):
    return sorted(str(each.relative_to(folder)) for each in folder.rglob("*") if not each.is_dir())


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("prefix")
    make("install", f"PREFIX={prefix}", "DESTDIR=")
    return prefix


def build(prefix, folder, line):
    """Runs a compiler's command line. A sanitized library needs the sanitizers' runtime."""
    if "__asan" in output("nm", "-u", prefix / "lib" / "libpinpix.a"):
        line += " -fsanitize=address,undefined"
    output("sh", "-c", line, cwd=folder, env={"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"})


def test_staging_and_uninstalling(tmp_path):
    make("install", "PREFIX=/opt/p", f"DESTDIR={tmp_path}")
    assert files(tmp_path) == [f"opt/p/{name}" for name in FILES]
    assert "prefix=/opt/p\n" in (tmp_path / "opt/p/lib/pkgconfig/pinpix.pc").read_text()
    make("uninstall", "PREFIX=/opt/p", f"DESTDIR={tmp_path}")
    assert files(tmp_path) == []


@pytest.mark.parametrize("library, flag", [("libpinpix.so", "-D"), ("libpinpix.a", "-g")])
def test_the_headers_functions_are_all_that_is_exported(prefix, library, flag):
    symbols = output("nm", flag, "--defined-only", prefix / "lib" / library)
    assert set(re.findall(r"^\w+ [B-Z] ([^@\s]+)", symbols, re.M)) == FUNCTIONS


def test_what_the_library_needs(prefix):
    library = prefix / "lib" / "libpinpix.so"
    dynamic = output("readelf", "-d", library)
    assert "soname: [libpinpix.so.0]" in dynamic and "cuda" not in dynamic
    imports = set(re.findall(r" U ([^@\s]+)", output("nm", "-D", library)))
    noisy = "stdout stderr printf puts perror exit _exit abort __assert_fail signal sigaction"
    assert "curl_multi_socket_action" in imports and not imports & set(noisy.split())


@pytest.mark.parametrize("compiler", ["cc -std=c99 -x c", "c++ -std=c++11 -x c++"])
def test_the_header_compiles_alone(prefix, tmp_path, compiler):
    (tmp_path / "a").write_text("#include <pinpix.h>\nint main(void) {return !pinpix_version();}\n")
    build(prefix, tmp_path, f"{compiler} {STRICT} a $(pkg-config --cflags --libs pinpix)")
    assert run(tmp_path / "a.out", env={"LD_LIBRARY_PATH": f"{prefix}/lib"}).returncode == 0


@pytest.mark.parametrize("static", [False, True])
def test_the_resize_example(prefix, server, photo, tmp_path, static):
    shutil.copy(ROOT / "client" / "examples" / "resize.c", tmp_path)
    assert len((tmp_path / "resize.c").read_text().splitlines()) < 30
    env = {"PINPIX_SERVER": server.url}
    flags = "pkg-config --cflags --libs pinpix"
    if static:
        flags += " --static | sed s/-lpinpix/-l:libpinpix.a/"
    else:
        env["LD_LIBRARY_PATH"] = f"{prefix}/lib"
    build(prefix, tmp_path, f"cc {STRICT} resize.c $({flags})")

    output(tmp_path / "a.out", photo, tmp_path / "out.jpg", env=env)
    assert Image.open(tmp_path / "out.jpg").size == (512, 384)
    done = run(tmp_path / "a.out", tmp_path / "resize.c", tmp_path / "no.jpg", env=env)
    assert done.returncode == 1 and done.stderr and not (tmp_path / "no.jpg").exists()


def test_the_camera_example(prefix, start, sockets, tmp_path):
    shutil.copy(ROOT / "client" / "examples" / "camera.c", tmp_path)
    build(prefix, tmp_path, f"cc {STRICT} camera.c $(pkg-config --cflags --libs pinpix)")
    start(f"--frame-socket={sockets}/frames")
    env = {"LD_LIBRARY_PATH": f"{prefix}/lib"}
    assert "object at" in output(tmp_path / "a.out", sockets / "frames", 10, env=env)


def build_with_opencv(prefix, folder, source):
    shutil.copy(source, folder / "a.cpp")
    build(prefix, folder, f"c++ -std=c++11 {STRICT} -isystem /usr/include/opencv4 a.cpp "
                          "$(pkg-config --cflags --libs pinpix) -lopencv_core -pthread")
    return {"LD_LIBRARY_PATH": f"{prefix}/lib"}


def test_the_opencv_example(prefix, start, sockets, photo, tmp_path):
    env = build_with_opencv(prefix, tmp_path, ROOT / "client" / "examples" / "opencv.cpp")
    server = start(f"--frame-socket={sockets}/frames")
    env["PINPIX_SERVER"] = server.url
    said = output(tmp_path / "a.out", sockets / "frames", photo, tmp_path / "out.png", env=env)
    assert "host memory, 0 bytes copied" in said
    with Image.open(tmp_path / "out.png") as image:
        assert (image.size, image.mode) == ((512, 512), "L")


@pytest.fixture(scope="module")
def opencv_checks(prefix, tmp_path_factory):
    folder = tmp_path_factory.mktemp("opencv")
    build_with_opencv(prefix, folder, ROOT / "tests" / "client" / "opencv_checks.cpp")
    return folder / "a.out"


def test_the_opencv_header(prefix, opencv_checks, start, sockets):
    server = start(f"--frame-socket={sockets}/frames")
    output(opencv_checks, sockets / "frames",
           env={"LD_LIBRARY_PATH": f"{prefix}/lib", "PINPIX_SERVER": server.url})


def test_the_opencv_header_outlasts_a_restart(prefix, opencv_checks, start, sockets):
    server = start(f"--frame-socket={sockets}/frames")
    with subprocess.Popen([opencv_checks, sockets / "frames", "restart"],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          env={"LD_LIBRARY_PATH": f"{prefix}/lib"}) as child:
        assert child.stdout.readline() == b"restart\n"
        server.kill()
        start(f"--frame-socket={sockets}/frames")
        assert (child.communicate(b"\n")[0], child.returncode) == (b"", 0)


def test_the_opencv_headers_gpu_mats(prefix, opencv_checks, start, sockets):
    target = Target.named("double:card")
    if not target.program.exists():
        pytest.skip("the CUDA double was not built: it needs the CUDA toolkit's headers")
    start(f"--frame-socket={sockets}/frames", target=target)
    output(opencv_checks, sockets / "frames", "gpu",
           env={"LD_LIBRARY_PATH": f"{prefix}/lib:{BUILD}/tests/libcuda-double"})


def test_the_v4l2_example(prefix, tmp_path):
    shutil.copy(ROOT / "client" / "examples" / "v4l2.c", tmp_path)
    build(prefix, tmp_path, f"cc {STRICT} v4l2.c $(pkg-config --cflags --libs pinpix)")
    done = run(tmp_path / "a.out", tmp_path / "frames", "/dev/null", "YUYV", 1280, 720, 1,
               env={"LD_LIBRARY_PATH": f"{prefix}/lib"}, text=True)
    assert done.returncode == 1 and "/dev/null is not a single-planar V4L2 camera" in done.stderr


@pytest.mark.parametrize("page", ["man1/pinpixd.1", "man1/pinpix.1", "man3/libpinpix.3"])
def test_the_man_pages_leave_nothing_out(prefix, page):
    path = prefix / "share" / "man" / page
    # libpinpix.3 describes at once all the setters that are named after their parameters.
    flags = re.findall(r"--([a-z-]+)", output(prefix / "bin" / "pinpix", "--help"))
    names = FUNCTIONS - {"pinpix_set_" + flag.replace("-", "_") for flag in flags}
    if page.endswith(".1"):
        program = prefix / "bin" / os.path.basename(page)[:-2]
        names = set(re.findall(r"--[a-z][a-z-]+", output(program, "--help"))) - {"--data-binary"}
    words = set(re.findall(r"[\w-]+", re.sub(r"\\f.|\\", "", path.read_text())))
    assert names and names - words == set()
    if shutil.which("groff"):
        assert run("groff", "-man", "-ww", "-z", path).stderr == b""
