"""The pinpix command, as a user meets it."""

import json
import os
import pty
import re
import shutil
import signal
import subprocess
import threading

import pytest
from PIL import Image

from drivers import BUSY, FELL_BACK, GOOD, closed_port, expected, run, silence, then_hang_up
from drivers import WITHOUT_LENGTH
from harness import BUILD, PATIENCE, clean_environment, wait_until

PROGRAM = BUILD / "pinpix"


@pytest.fixture
def pinpix(server, photo, tmp_path, monkeypatch):
    """Runs the command in a folder that holds a.jpg, and checks its exit status."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(photo, "a.jpg")

    def call(line, status=0, **settings):
        settings.setdefault("text", "input" not in settings)
        done = run(PROGRAM, *line.split(), env={"PINPIX_SERVER": server.url}, **settings)
        assert done.returncode == status, done.stderr
        return done

    return call


def files(folder):
    return sorted(str(each.relative_to(folder)) for each in folder.rglob("*") if each.is_file())


def fill(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (20, 10), "teal").save(folder / name)


def test_a_lossless_webp_stays_lossless(pinpix, tmp_path):
    teal, red = (Image.new("RGB", (20, 10), color) for color in ("teal", "red"))
    teal.save("l.webp", lossless=True)
    teal.save("moving.webp", lossless=True, save_all=True, append_images=[red])
    teal.save("lossy.webp")
    shutil.copy("a.jpg", "misnamed.webp")
    for line, chunk in [("l.webp", b"VP8L"), ("-", b"VP8L"), ("/dev/stdin", b"VP8L"),
                        ("l.webp --lossless false", b"VP8 "), ("l.webp --format webp", b"VP8 "),
                        ("moving.webp", b"VP8L"), ("lossy.webp", b"VP8 "),
                        ("misnamed.webp", b"VP8 ")]:
        pinpix(f"process {line} -o out.webp", input=(tmp_path / "l.webp").read_bytes())
        assert (tmp_path / "out.webp").read_bytes()[8:16] == b"WEBP" + chunk, line


@pytest.mark.parametrize(
    "name, format",
    [("b.JPG", "jpeg"), ("b.png", "png"), ("b.webp", "webp"), ("b.npy", "npy"), ("b.raw", "raw")],
)
def test_the_extension_gives_the_format(pinpix, server, photo, tmp_path, name, format):
    done = pinpix(f"process a.jpg -o {name} --width 20")
    assert (done.stdout, done.stderr, files(tmp_path)) == ("", "", ["a.jpg", name])
    assert (tmp_path / name).read_bytes() == expected(server, photo, width=20, format=format)


def test_parameters_as_flags(pinpix, server, photo, tmp_path):
    pinpix(
        "process --src-format gray --src_width=16 --src-height 8 a.jpg -o b.dat --format raw "
        "--src-stride 16 --crop -1,0,4,4 --crop 2,2,5,5 --width 3 --height 3 "
        "--fit fill --antialias false"
    )
    frame = {"src_format": "gray", "src_width": 16, "src_height": 8, "src_stride": 16,
             "antialias": False}
    size = {"crop": ["-1,0,4,4", "2,2,5,5"], "width": 3, "height": 3, "fit": "fill"}
    wanted = expected(server, photo, format="raw", **frame, **size)
    assert (tmp_path / "b.dat").read_bytes() == wanted


@pytest.mark.parametrize("line, progressive", [
    ("process a.jpg --progressive -o b.jpg", True),
    ("process a.jpg -o b.jpg --progressive", True),
    ("process --progressive a.jpg -o b.jpg --format jpg", True),
    ("--progressive process a.jpg -o b.jpg", True),
    ("process --progressive - -o b.jpg", True),
    ("process --progressive false a.jpg -o b.jpg", False),
    ("process --progressive=0 a.jpg -o b.jpg", False),
])
def test_a_boolean_alone_means_true(pinpix, server, photo, tmp_path, line, progressive):
    (tmp_path / "false").touch()
    pinpix(line, input=photo.read_bytes())
    assert (tmp_path / "b.jpg").read_bytes() == expected(server, photo, progressive=progressive)


def test_values_as_people_type_them(server, photo, tmp_path):
    done = run(PROGRAM, "--server", server.url, "process", photo, "-o", tmp_path / "b", "-j", " 2 ",
               "--width", "9\r", "--rotate", "-90", "--filter", " bilinear", "--format=image/png")
    assert done.returncode == 0, done.stderr
    wanted = expected(server, photo, width=9, rotate=270, filter="linear", format="png")
    assert (tmp_path / "b").read_bytes() == wanted


def test_standard_input_and_output(pinpix, server, photo):
    done = pinpix("process - -o - --width 9 --json", input=photo.read_bytes())
    assert done.stdout == expected(server, photo, width=9)
    assert json.loads(done.stderr)["output"]["width"] == 9


def test_a_short_options_value_may_follow_at_once(pinpix, server, photo, tmp_path):
    pinpix("process a.jpg -j4 -ob.jpg")
    assert (tmp_path / "b.jpg").read_bytes() == expected(server, photo, format="jpeg")
    assert "--jobs" in pinpix("process a.jpg -j0 -ob.jpg", 2).stderr


def test_stats(pinpix, tmp_path):
    table = pinpix("process a.jpg -o b.png --width 32 --stats").stdout
    assert table.startswith("a.jpg: jpeg 64x48 -> png 32x24x3\n")
    stages = re.findall(r"^  (\w+) +\d+\.\d{3}", table, re.M)
    assert stages == "receive queue decode h2d kernel d2h encode total".split()

    line = json.loads(pinpix("process a.jpg -o b.png --json").stdout)
    assert (line["file"], line["written"]) == ("a.jpg", "b.png")
    assert line["bytes"]["sent"] == (tmp_path / "b.png").stat().st_size


def test_warnings(pinpix, animation):
    line = f"process {animation.name} -o b.png"
    assert re.fullmatch(r"pinpix: two.gif: warning: .+ \(first_frame_only\)\n", pinpix(line).stderr)
    assert "(first_frame_only)\n" in pinpix(f"{line} --stats").stdout
    assert json.loads(pinpix(f"{line} --json").stdout)["warnings"] == ["first_frame_only"]
    assert not pinpix(f"{line} --quiet").stderr
    assert pinpix(f"info {animation.name}").stdout.endswith(", more frames or pages\n")


def test_stats_name_a_fallback_only_if_there_was_one(pinpix, mock):
    line = f"process a.jpg -o b.raw --stats --server {mock(FELL_BACK, GOOD).url}"
    assert "left this file to the CPU: other_kind\n" in pinpix(line).stdout
    assert "left this file" not in pinpix(line).stdout


@pytest.mark.parametrize(
    "line, words",
    [
        ("", "command"),
        ("resize a.jpg", "resize"),
        ("process a.jpg", "-o"),
        ("process -o b.jpg", "needs a file"),
        ("process a.jpg -o b.jpg --widht 5", "'--widht'; did you mean --width?"),
        ("process a.jpg -o b.jpg -w 5", "did you mean --width?"),
        ("process a.jpg -o b.jpg --srcformat=rgb", "did you mean --src-format?"),
        ("process a.jpg --out b.jpg", "did you mean --output?"),
        ("process a.jpg -o b.jpg --zoom 2", "see pinpix --help"),
        ("process a.jpg -o b.jpg --width", "needs a value"),
        ("process a.jpg -o b.jpg --width 0", "width must be between"),
        ("process a.jpg -o b.jpg --color rgba", "contradicts"),
        ("process a.jpg -o b.jpg --jobs 0", "--jobs"),
        ("process a.jpg -o b.jpg --json=1", "no value"),
        ("process a.jpg -o b.gif", ".gif"),
        ("process a.jpg -o b.gif --format png", "cannot write .gif"),
        ("process a.jpg -o b.dat", "give --format"),
        ("process a.jpg -o b.JPG --format png", "--format png contradicts b.JPG"),
        ("process a.jpg -o b.raw --format npy", "--format npy contradicts b.raw"),
        ("process a.jpg -o b.jpg --progressive flase", "got 'flase'"),
        ("process a.jpg -o --progressive", "-o needs a value"),
        ("process a.jpg --width -o b.jpg", "--width needs a value"),
        ("process a.jpg b.jpg -o -", "folder"),
        ("process a.jpg b.jpg -o all.npy", "all.npy names a file"),
        ("process a.jpg -o b.jpg -q 80", "the last being '80'"),
        ("process . -o all.TIF", "all.TIF names a file"),
        ("process a.jpg -o - --skip-existing", "--skip-existing"),
        ("process a.jpg - -o out", "standard input"),
        ("process a.jpg ./a.jpg -o out", "same name"),
        ("info a.jpg --width 5", "--width"),
        ("status a.jpg", "no file"),
        ("status --token-file missing", "missing"),
        ("status --token-file a.jpg", "one token"),
    ],
)
def test_wrong_usage(pinpix, tmp_path, line, words):
    done = pinpix(line, 2)
    assert words in done.stderr and done.stderr.count("\n") == 1
    assert (done.stdout, files(tmp_path)) == ("", ["a.jpg"])


def test_help_and_version(pinpix, server):
    names = server.get("/openapi.json").ok().json()["components"]["parameters"]
    listed = pinpix("process --help").stdout.partition("Parameters (see man pinpix):")[2].split()
    assert listed == ["--" + name.replace("_", "-") for name in names]
    assert pinpix("--version").stdout == f"pinpix {server.status()['version']}\n"


def test_an_input_is_never_overwritten(pinpix, photo, tmp_path):
    os.symlink("a.jpg", "soft.jpg")
    os.link("a.jpg", "hard.jpg")
    for output in ("a.jpg", "./a.jpg", "soft.jpg", "hard.jpg"):
        assert "overwritten" in pinpix(f"process a.jpg -o {output} --width 5", 2).stderr
    with open("a.jpg", "rb") as source, open("a.jpg", "ab") as sink:
        pinpix("process - -o a.jpg --width 5", 2, stdin=source)
        pinpix("process a.jpg -o - --width 5", 2, stdout=sink)
    assert pinpix("process . -o . --width 5", 1).stderr.count("would overwrite") == 3
    assert (tmp_path / "a.jpg").read_bytes() == photo.read_bytes()


def test_a_failure_leaves_no_partial_file(pinpix, mock, server, tmp_path):
    (tmp_path / "broken.jpg").write_text("not an image")
    (tmp_path / "old.png").write_text("old")
    for output in ("new.png", "old.png"):
        assert pinpix(f"process broken.jpg -o {output}", 1).stderr.startswith("pinpix: broken.jpg")
        assert "cannot read none.jpg" in pinpix(f"process none.jpg -o {output}", 1).stderr
        for whole in (GOOD, WITHOUT_LENGTH):
            pinpix(f"--server {mock(then_hang_up(whole[:-1])).url} process a.jpg -o {output}", 1)
        limited = ["sh", "-c", 'ulimit -f 1; exec "$@"', "sh", PROGRAM, "--server", server.url]
        done = run(*limited, "process", "a.jpg", "-o", output)
        assert done.returncode == 1 and b"cannot write" in done.stderr
    assert "cannot write" in pinpix("process a.jpg -o none/b.png", 1).stderr
    assert files(tmp_path) == ["a.jpg", "broken.jpg", "old.png"]
    assert (tmp_path / "old.png").read_text() == "old"


def test_links_modes_and_pipes_are_kept(pinpix, server, photo, tmp_path):
    (tmp_path / "real.jpg").touch(0o600)
    os.symlink("real.jpg", "link.jpg")
    pinpix("process a.jpg -o link.jpg")
    assert (tmp_path / "real.jpg").read_bytes() == expected(server, photo)
    assert os.stat("real.jpg").st_mode & 0o777 == 0o600

    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        pinpix("process a.jpg -o pipe --width 8")
        assert pipe.read() == expected(server, photo, width=8)


def test_a_dangling_link_is_kept(pinpix):
    os.symlink("missing.jpg", "link.jpg")
    assert "No such file" in pinpix("process a.jpg -o link.jpg", 1).stderr
    assert os.readlink("link.jpg") == "missing.jpg"


def test_dev_stdout_may_be_appending(server, photo, tmp_path):
    (tmp_path / "log").write_bytes(b"before")
    (tmp_path / "stdout").symlink_to("/proc/self/fd/1")  # its own, in case it is replaced
    with open(tmp_path / "log", "ab") as log:
        command = [PROGRAM, "--server", server.url, "process", photo, "-o", tmp_path / "stdout"]
        subprocess.run(command, stdout=log, env=clean_environment(), check=True, timeout=PATIENCE)
    assert (tmp_path / "log").read_bytes() == b"before" + expected(server, photo)


def test_a_folder(pinpix, tmp_path):
    fill(tmp_path / "in", "a.jpeg", "a.png", "b.bmp", "deep/c.gif", ".hidden/d.png")
    (tmp_path / "in" / "notes.txt").write_text("notes")
    (tmp_path / "in" / "broken.jpg").write_text("not an image")
    for _ in range(2):  # the second run must not take the first one's results as inputs
        lines = pinpix("process in/ -o in/out --width 6", 1).stderr.splitlines()
        assert files(tmp_path / "in/out") == ["a.jpeg", "a.png", "b.png", "deep/c.png"]
        assert len(lines) == 2 and lines[0].startswith("pinpix: in/broken.jpg: ")
        assert re.fullmatch(r"4 of 5 files written in .* s, 1 failed; passed over 1 .*", lines[1])
    assert Image.open("in/out/deep/c.png").size == (6, 3)


def test_several_files_as_json(pinpix, tmp_path):
    odd = os.fsdecode(b"\xff.png")
    fill(tmp_path, odd)
    done = pinpix(f"process a.jpg {odd} none.png -o out --format webp --json", 1)
    lines = {line["file"]: line for line in map(json.loads, done.stdout.splitlines())}
    assert files(tmp_path / "out") == ["a.webp", odd.replace("png", "webp")]
    assert lines["a.jpg"]["written"] == "out/a.webp" and "?.png" in lines
    assert lines["none.png"]["error"]["code"] == "io"


def test_a_folder_may_have_a_dot_in_its_name(pinpix, tmp_path):
    fill(tmp_path, "b.png")
    for output in ("v1.2", "all.npy/", "all.npy"):  # the last exists by then
        pinpix(f"process a.jpg b.png -o {output}")
        assert files(tmp_path / output) == ["a.jpg", "b.png"]


def test_a_full_disk_stops_the_run(pinpix, mock, tmp_path):
    fill(tmp_path / "in", *(f"{i}.png" for i in range(9)))
    (tmp_path / "out").mkdir()
    for i in range(2, 9):
        (tmp_path / f"out/{i}.raw").symlink_to("/dev/full")
    server = mock(GOOD)
    assert pinpix(f"--server {server.url} process in -o out -j 1 --format raw", 1).stderr == (
        "pinpix: stopped with 2 of 9 files written: cannot write out/2.raw: "
        "No space left on device\n")
    assert len(server.seen) == 3


def test_only_a_folder_that_takes_nothing_stops_the_run(pinpix, tmp_path):
    fill(tmp_path / "in", "a.png", "b.png", "c.png")
    assert re.fullmatch(r"pinpix: cannot write a.jpg/out/.\.png: Not a directory\n",
                        pinpix("process in -o a.jpg/out", 1).stderr)
    (tmp_path / "out/a.png").mkdir(parents=True)
    assert "2 of 3 files written in" in pinpix("process in -o out -j 1", 1).stderr


@pytest.mark.parametrize("name, shown", [
    (b"\x1b[2J\n\x07\x7f", r"\u001b[2J\u000a\u0007\u007f"),
    ("\x9b31m\u202eGröße🙂".encode(), r"\u009b31m\u202eGröße🙂"),
    (b"\x9b31m", r"\x9b31m"),
], ids=["C0", "C1", "not UTF-8"])
def test_a_files_name_is_shown_as_text(server, photo, tmp_path, name, shown):
    def printed(*words):
        done = run(PROGRAM, "--server", server.url, *words)
        text = (done.stdout + done.stderr).decode()
        assert text and text.replace("\n", "").isprintable()
        return text

    good, bad, none = (tmp_path / (os.fsdecode(name) + end) for end in (".jpg", ".png", ".gif"))
    shutil.copy(photo, good)
    bad.write_text("not an image")
    assert printed("info", good, bad).count(shown) == 2
    assert printed("process", tmp_path, "-o", tmp_path / "out", "--stats").count(shown) == 2
    assert shown in printed("bench", bad, "--requests", 1)
    assert shown in printed("process", good, "-o", good)
    printed("process", none, "-o", tmp_path / "b.png")
    file = json.loads(printed("info", good, "--json"))["file"]
    assert file == str(good).replace("\udc9b", "?")


def test_files_go_in_parallel(pinpix, mock, tmp_path):
    fill(tmp_path / "in", *(f"{i}.png" for i in range(6)))
    together = threading.Barrier(3, timeout=PATIENCE)
    server = mock(lambda _: (together.wait(), GOOD)[1])
    assert pinpix(f"--server {server.url} process in -o out -j 3 -q").stderr == ""
    assert len(files(tmp_path / "out")) == 6
    assert len({peer for _, peer, _ in server.seen}) == 3


@pytest.mark.parametrize("size, in_flight", [(100, 64), (9 << 20, 8)])
def test_more_are_in_flight_if_they_are_small_and_ctrl_c_ends_the_wait(mock, tmp_path, size,
                                                                       in_flight):
    for i in range(70):
        with open(tmp_path / f"{i}.jpg", "wb") as file:
            file.truncate(size)
    server = mock(silence)
    command = [PROGRAM, "--server", server.url, "process", tmp_path, "-o", tmp_path / "out"]
    with subprocess.Popen(command, env=clean_environment(),
                          preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as child:
        wait_until(lambda: len(server.seen) >= in_flight)
        child.send_signal(signal.SIGINT)
    assert (child.returncode, len(server.seen)) == (-signal.SIGINT, in_flight)


def test_each_of_many_files_gets_its_own_result_and_a_signal_leaves_only_whole_ones(
        pinpix, server, tmp_path):
    names = [f"{level % 3}/{level}.png" for level in range(250)]
    for level, name in enumerate(names):
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (2, 2), level).save(tmp_path / "in" / name)
    lines = pinpix("process in -o out --json").stdout.splitlines()
    assert sorted(json.loads(line)["written"][4:] for line in lines) == sorted(names)

    command = [PROGRAM, "--server", server.url, *"process in -o out --width 3 --stats".split()]
    with subprocess.Popen(command, env=clean_environment(), stdout=subprocess.PIPE) as child:
        child.stdout.read(1)  # the rest is more than the pipe holds, so it cannot finish
        child.terminate()
        assert child.wait(PATIENCE) == -signal.SIGTERM
    assert files(tmp_path / "out") == sorted(names)
    assert [Image.open(f"out/{name}").getpixel((1, 1)) for name in names] == list(range(250))


def test_on_a_terminal(pinpix, tmp_path):
    fill(tmp_path / "in", "a.png", "b.png")
    screen, terminal = pty.openpty()
    assert "terminal" in pinpix("process a.jpg -o -", 2, stdout=terminal).stderr
    pinpix("process in -o out", stderr=terminal)
    shown = b""
    while not shown.endswith(b"\n"):
        shown += os.read(screen, 4096)
    os.close(terminal)
    os.close(screen)
    assert re.match(rb"\r\[-+\] 0/2, 0 failed", shown)
    assert shown.rpartition(b"\r\x1b[K")[2].startswith(b"2 of 2 files written")


@pytest.mark.parametrize(
    "line", ["status", "info a.jpg a.jpg", "bench a.jpg", "process a.jpg -o b", "process . -o out"]
)
def test_a_server_that_is_down_takes_one_line(pinpix, tmp_path, line):
    fill(tmp_path, "b.png", "c.png")
    with closed_port() as url:
        done = pinpix(f"--server {url} {line}", 1)
    assert done.stderr.startswith(f"pinpix: cannot reach {url}: ") and done.stderr.count("\n") == 1


def test_a_unix_socket_and_a_token(pinpix, start, sockets, tmp_path):
    (tmp_path / "token").write_bytes(b"\xef\xbb\xbfs3cret\r\n")
    start(f"--listen=unix:{sockets}/http", f"--token-file={tmp_path}/token")
    assert "token" in pinpix(f"--server unix:{sockets}/http status", 1).stderr
    pinpix(f"--server unix:{sockets}/http --token-file token status")
    fill(tmp_path, "b.png")  # each thread has a client, but a pipe can be read only once
    pinpix(f"--server unix:{sockets}/http --token-file /dev/stdin process a.jpg b.png -o out",
           input=b"s3cret")


def test_timeout_and_retries(pinpix, mock):
    assert "in time" in pinpix(f"--server {mock(silence).url} --timeout 0.1 status", 1).stderr
    server = mock(BUSY)
    assert "queue" in pinpix(f"--server {server.url} --retries 1 process a.jpg -o b", 1).stderr
    assert len(server.seen) == 2


def test_info(pinpix, server, photo):
    done = pinpix("info none.jpg a.jpg", 1)
    assert done.stdout == "a.jpg: jpeg 64x48, 3 channels of 8 bits, orientation 1\n"
    assert "none.jpg" in done.stderr
    line = json.loads(pinpix("info --json -", input=photo.read_bytes()).stdout)
    assert line == {"file": "-", **server.post("/v1/info", photo.read_bytes()).json()}


def test_status(pinpix, server):
    assert re.search(r"^backend +cpu\n(.*\n)*  capacity_bytes +\d+$", pinpix("status").stdout, re.M)
    assert json.loads(pinpix("status --json").stdout)["limits"] == server.status()["limits"]


def test_bench(pinpix, mock):
    report = json.loads(pinpix("bench a.jpg --requests 20 -j 3 --width 8 --json").stdout)
    assert [report[key] for key in ("requests", "succeeded", "busy", "failed")] == [20, 20, 0, 0]
    assert 0 < report["latency_ms"]["p50"] <= report["latency_ms"]["max"]
    assert "images/s" in pinpix("bench a.jpg a.jpg --seconds 0.05").stdout

    done = pinpix(f"--server {mock(BUSY, GOOD).url} bench a.jpg --requests 5", 1)
    assert "4 succeeded, 1 busy, 0 failed" in done.stdout
