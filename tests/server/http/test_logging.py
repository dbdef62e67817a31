"""The log's lines, and what the service manager is told."""

import contextlib
import json
import os
import re
import resource
import shlex
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timezone
from pathlib import Path
from urllib.parse import quote

import pytest
from forms import batch
from harness import PATIENCE, UnixConnection, exchange, is_sanitized, wait_until
from reference import jpeg, noise
from stalled_log import with_stalled_log

pytestmark = pytest.mark.cpu_only

FILE = jpeg(noise(200, 120))
both_formats = pytest.mark.parametrize("style", ["text", "json"])


def records(server, style="text"):
    """Stops the server, which must write what it still holds, and reads its request lines."""
    server.stop()
    lines = server.log(requests=True).splitlines()
    assert all(line.isascii() and line.isprintable() for line in lines)
    if style == "json":
        return [json.loads(line) for line in lines]
    return [dict(word.split("=", 1) for word in shlex.split(line)[2:]) for line in lines]


@both_formats
def test_each_request_gets_one_whole_line(start, style):
    server = start(f"--log-format={style}")
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda _: server.process(FILE, width=50), range(100)))
    lines = records(server, style)
    assert len(lines) == 100

    by_id = {line["id"]: line for line in lines}
    for reply in replies:
        line = by_id[reply.headers["X-Request-Id"]]
        keys = ("method", "path", "status", "received", "sent", "source", "output")
        assert [str(line[key]) for key in keys] == [
            "POST", "/v1/process", "200", str(len(FILE)), str(len(reply.body)), "jpeg:200x120",
            "jpeg:50x30"]
        for stage, ms in reply.stats["ms"].items():
            logged = float(line.get(f"{stage}_ms", 0))
            assert logged >= ms - 0.002 and (stage == "total" or logged <= ms + 0.002)


@both_formats
def test_a_clients_text_cannot_forge_a_line_or_a_field(start, style):
    server = start(f"--log-format={style}")
    server.get("/a%0apinpixd:%20x%22%20status=200%5c%1b[2J%ff", {"X-Request-Id": "1"})
    server.get("/" + "%01" * 3000, {"X-Request-Id": "2"})
    server.process(FILE, {"X-Request-Id": "3"}, fit='"\n\\')
    forged, long, bad = sorted(records(server, style), key=lambda line: line["id"])

    escaped = r'/a\u000apinpixd: x" status=200\\u001b[2J\u00ff'
    decoded = '/a\npinpixd: x" status=200\\\x1b[2J\xff'
    assert forged["path"] == (escaped if style == "text" else decoded)
    assert [int(line["status"]) for line in (forged, long, bad)] == [404, 404, 400]
    assert bad["code"] == "bad_parameter" and bad["error"].endswith("""'"?\\'""")


@both_formats
def test_it_names_the_client_the_file_and_a_batchs_failures(start, tmp_path, style):
    name, proxy = "x" * 120 + ' "a".jpg', {"X-Forwarded-For": "192.0.2.7 status=200"}
    (tmp_path / name).write_bytes(FILE[:900])
    server = start(f"--log-format={style}", "--log-requests=failed", "--root", tmp_path,
                   f"--listen=unix:{tmp_path}/s")
    server.get("/v1/files/" + quote(name), {"X-Request-Id": "1", **proxy})
    with contextlib.closing(UnixConnection(tmp_path / "s")) as connection:
        exchange(connection, "GET", "/none", None, {"X-Request-Id": "2", **proxy})
    batch(server, [FILE, b"words", FILE[:900]], headers={"X-Request-Id": "3"}).ok()
    batch(server, [FILE]).ok()
    stored, proxied, several = sorted(records(server, style), key=lambda line: line["id"])

    assert (stored["client"], stored["file"]) == ("127.0.0.1", name)
    assert stored["forwarded_for"] == proxied["client"] == proxy["X-Forwarded-For"]
    assert "JPEG" in stored["error"] and "known image format" in several["first_failure"]
    assert several["failures"] == "1-0:unsupported_format,2-0:bad_image"


@both_formats
def test_tokens_never_appear(start, tmp_path, style):
    (tmp_path / "token").write_text("s3cret-right")
    server = start(f"--log-format={style}", "--token-file", tmp_path / "token")
    right = {"Authorization": "Bearer s3cret-right"}
    server.process(FILE, right).ok()
    server.process(FILE, {"Authorization": "Bearer s3cret-wrong"}).refused(401, "unauthorized")
    server.process(FILE, right, access_token="s3cret-right").refused(400, "bad_parameter")
    assert len(records(server, style)) == 3
    assert "s3cret" not in server.log() + server.log(requests=True)


def test_in_json_every_line_is_json(start):
    server = start("--log-format=json")
    status = server.status()
    server.stop()
    first, listening, last = map(json.loads, server.log().splitlines())
    assert all(status[key] in first["message"] for key in ("backend", "memory", "reason"))
    assert (listening["message"], last["level"]) == (f"listening on {server.url}", "info")
    written = datetime.strptime(last["time"], "%Y-%m-%dT%H:%M:%S.%fZ").replace(tzinfo=timezone.utc)
    assert abs((datetime.now(timezone.utc) - written).total_seconds()) < PATIENCE


@pytest.fixture
def print_in(target):
    """Writes to one of a server's own descriptors, as a library inside it would."""
    if is_sanitized(target):
        pytest.skip("a sanitized server leaves standard error to the sanitizer")
    return lambda child, fd, text: Path(f"/proc/{child.pid}/fd/{fd}").write_bytes(text)


@pytest.mark.parametrize("fd", [1, 2])
def test_what_a_library_prints_becomes_json(start, print_in, fd):
    server = start("--log-format=json")
    for text in (b"SPS ", b'error: "\x1b\xff"\n\n', b"x" * 600 + b"\nend\n"):
        print_in(server.child, fd, text)
    wait_until(lambda: '"end"' in server.log())
    lines = [line for line in map(json.loads, server.log().splitlines()) if "from" in line]
    assert [line["message"] for line in lines] == [
        'SPS error: "\x1b\xff"', "x" * 512, "x" * 88, "end"]


def test_a_stalled_reader_of_the_log_holds_up_no_library(target, tmp_path, print_in):
    with ThreadPoolExecutor(1) as pool, with_stalled_log(target, tmp_path / "s") as (child, _):
        pool.submit(print_in, child, 2, b"Error parsing OBU data\n" * 100000).result(PATIENCE)


def test_the_cause_of_an_abort_reaches_the_log(start, print_in):
    server = start("--log-format=json")
    resource.prlimit(server.child.pid, resource.RLIMIT_CORE, (0, 0))
    print_in(server.child, 2, b"Assertion failed.\n")
    server.child.send_signal(signal.SIGABRT)
    assert server.child.wait(PATIENCE) == -signal.SIGABRT
    assert json.loads(server.log().splitlines()[-1])["message"] == "Assertion failed."


@pytest.mark.parametrize("which, statuses", [("failed", ["415"]), ("none", [])])
def test_request_lines_can_be_turned_down(start, which, statuses):
    server = start(f"--log-requests={which}")
    server.process(FILE).ok()
    server.process(b"words")
    assert [line["status"] for line in records(server)] == statuses


def test_a_stalled_reader_of_the_log_holds_up_no_request_and_loses_counted_lines(target, tmp_path):
    count, path = 4000, "/" + "%01" * 90  # more than the log can hold back
    with with_stalled_log(target, tmp_path / "s") as (child, log):
        with contextlib.closing(UnixConnection(tmp_path / "s")) as connection:
            for _ in range(count):
                assert exchange(connection, "GET", path).status == 404
            metrics = exchange(connection, "GET", "/metrics").ok().body.decode()
        child.terminate()
        written = log.read().count(" status=404 ")
        assert child.wait(PATIENCE) == 0
    dropped = int(re.search(r"^pinpix_log_dropped_lines_total (\d+)", metrics, re.M)[1])
    assert dropped > 0 and written + dropped == count


def test_a_stalled_reader_of_the_log_does_not_keep_the_server_from_ending(target, tmp_path):
    with with_stalled_log(target, tmp_path / "s") as (child, _):
        child.terminate()
        assert child.wait(PATIENCE) == 0


@pytest.mark.parametrize("abstract", [False, True])
def test_the_service_manager_hears_of_readiness_and_of_stopping(start, tmp_path, abstract):
    name = f"@pinpix-test-{os.getpid()}" if abstract else str(tmp_path / "notify")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(re.sub("^@", "\0", name))
        manager.settimeout(PATIENCE)
        server = start(env={"NOTIFY_SOCKET": name})
        assert manager.recv(100) == b"READY=1"
        server.get("/readyz").ok()
        server.stop()
        assert manager.recv(100) == b"STOPPING=1"


def test_a_missing_service_manager_is_only_a_warning(start, tmp_path):
    server = start(env={"NOTIFY_SOCKET": str(tmp_path / "absent")})
    server.get("/readyz").ok()
    server.stop()
    assert "warning: cannot notify" in server.log()
