"""GET and HEAD /v1/files, with --root."""

import contextlib
import os
import shutil
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import parsedate_to_datetime
from urllib.parse import quote

import pytest
from harness import (PATIENCE, exchange, preloading, query, read_reply,
                     run_server_program, wait_until)
from reference import jpeg, noise, png, smooth

cpu_only = pytest.mark.cpu_only

PHOTO, SECRET = jpeg(smooth(320, 200)), png(noise(9, 9))
TIME, DATE = 1700000000, "Tue, 14 Nov 2023 22:13:20 GMT"
EARLIER = "Tue, 14 Nov 2023 22:13:19 GMT"


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """Beside it are a file and a folder that must stay out of reach."""
    top = tmp_path_factory.mktemp("site")
    for name, content in [("root/a.jpg", PHOTO), ("root/sub/b.jpg", PHOTO),
                          ("root/.hidden.png", SECRET), ("root/.git/b.jpg", SECRET),
                          ("secret.png", SECRET), ("root-private/b.jpg", SECRET)]:
        (top / name).parent.mkdir(exist_ok=True)
        (top / name).write_bytes(content)
    os.utime(top / "root/a.jpg", (TIME, TIME))
    for name, to in [("in", "a.jpg"), ("sub/up", "../a.jpg"), ("absolute", top / "root/sub"),
                     ("out", "../secret.png"), ("out-absolute", top / "secret.png"),
                     ("sibling", "../root-private"), ("to-hidden", ".hidden.png"),
                     ("loop", "loop"), ("dangling", "none"), ("parent", "..")]:
        (top / "root" / name).symlink_to(to)
    os.mkfifo(top / "root/pipe")
    return top / "root"


@pytest.fixture(scope="module")
def site(start_for_module, root):
    server = start_for_module("--root", root, "--max-age=60", "--max-body=1M")
    yield server
    server.wait_until_idle()


def get(server, path="a.jpg", headers=None, **params):
    return server.get(f"/v1/files/{path}?{query(**params)}", headers)


@pytest.mark.parametrize("params", [{}, {"width": 100}, {"format": "npy", "crop": (1, 2, 30, 40)}])
def test_it_gives_what_a_post_gives(site, params):
    got, posted = get(site, **params), site.process(PHOTO, **params)
    assert got.ok().body == posted.body
    assert all(got.stats[key] == posted.stats[key] for key in ("source", "output", "to_source"))
    assert (got.stats["bytes"]["received"], got.stats["bytes"]["host_copied"]) == (len(PHOTO), 0)
    assert (got.headers["Last-Modified"], got.headers["Cache-Control"]) == (DATE, "max-age=60")


@cpu_only
def test_head_304_and_a_get_with_a_body_share_a_connection(site):
    url = "/v1/files/a.jpg?width=50"
    with contextlib.closing(site.connect()) as connection:
        head = exchange(connection, "HEAD", url).ok()
        sock = connection.sock
        unchanged = exchange(connection, "GET", url, None, {"If-None-Match": head.headers["ETag"]})
        whole = exchange(connection, "GET", url, b"ignored").ok()
        assert connection.sock is sock
    assert (head.body, int(head.headers["Content-Length"])) == (b"", len(whole.body))
    assert unchanged.status == 304
    assert all(head.headers[name] == whole.headers[name] == unchanged.headers[name]
               for name in ("ETag", "Cache-Control"))


@cpu_only
@pytest.mark.parametrize("name", ["a b.jpg", "a+b.jpg", "100%.jpg", "a%20b.jpg", "%2e%2e", "a..b",
                                  "é 写.JPG", "a?b#c&d.jpg", "a\\b", "x" * 255, "no extension"])
def test_names_as_people_write_them(site, root, name):
    file = png(noise(len(name), 3))
    (root / "sub" / name).write_bytes(file)
    assert get(site, "sub/" + quote(name, safe="+")).ok().body == site.process(file).body


@cpu_only
@pytest.mark.parametrize("path", ["in", "sub/up", "absolute/b.jpg", "absolute/up", "sub%2Fb.jpg"])
def test_links_within_the_root_are_followed(site, path):
    assert get(site, path).ok().body == get(site).body


@cpu_only
def test_every_way_out_gets_the_same_404(site, root):
    missing = get(site, "none.jpg").refused(404, "not_found")
    for path in ["", "sub", "sub/", "a.jpg/", "a.jpg/x", "pipe", ".hidden.png", ".git/b.jpg",
                 "./a.jpg", "sub/../a.jpg", "../secret.png", "%2e%2e/secret.png", "..%2fsecret.png",
                 "%252e%252e/secret.png", "../root-private/b.jpg", f"{root.parent}/secret.png",
                 "sub//b.jpg", "a.jpg%00.png", "out", "out-absolute", "sibling/b.jpg", "to-hidden",
                 "parent/secret.png", "loop", "dangling", "x" * 300, "x/" * 3000]:
        reply = get(site, path, {"If-None-Match": "*"})
        assert (reply.status, reply.body) == (404, missing.body), path
        assert (reply.headers["Cache-Control"], reply.headers["ETag"]) == ("no-store", None)


@cpu_only
@pytest.mark.parametrize("folder", [False, True])
def test_a_link_that_changes_meanwhile_leads_nowhere_else(site, root, folder):
    swapped, real, link = (root / f"{name}-{folder}" for name in ("swapped", "real", "link"))
    (shutil.copytree if folder else shutil.copy)(root / ("sub" if folder else "a.jpg"), real)
    link.symlink_to("../root-private" if folder else "../secret.png")
    done, expected = threading.Event(), get(site, width=8).body

    def swap():
        while not done.is_set():
            for each in (real, link):
                os.rename(each, swapped)
                os.rename(swapped, each)

    with ThreadPoolExecutor(1) as pool:
        swapping = pool.submit(swap)
        try:
            replies = [get(site, swapped.name + "/b.jpg" * folder, width=8) for _ in range(200)]
        finally:
            done.set()
        swapping.result()
    assert all(each.status == 404 or each.ok().body == expected for each in replies)


@cpu_only
def test_no_reply_shows_what_another_kind_of_file_holds(site, root):
    frame = dict(src_format="gray", src_width=4, src_height=3, format="raw", color="gray")
    for name in ("notes.txt", "frame.RAW", "frame.gray"):
        (root / name).write_bytes(b"hunter2 pass")
    get(site, "notes.txt", **frame).refused(400, "bad_parameter", "src_format", ".raw")
    assert get(site, "frame.RAW", **frame).body == get(site, "frame.gray", **frame).ok().body
    get(site, "frame.RAW", **{**frame, "src_height": 2}).refused(400, "bad_parameter", "12")

    messages = set()
    for content in (b"hunter2", b"<html>", b"P7\nTUPLTYPE hunter2\n", PHOTO[:900]):
        (root / "notes.txt").write_bytes(content)
        reply = get(site, "notes.txt")
        assert reply.headers["Cache-Control"] == "no-store"
        messages.add((reply.status, reply.json()["error"]["message"]))
    assert sorted(status for status, _ in messages) == [415, 422]


@cpu_only
def test_other_refusals(site, root, server):
    (root / "large.jpg").write_bytes(PHOTO.ljust((1 << 20) + 1, b"\0"))
    get(site, "large.jpg").refused(413, "body_too_large", "--max-body")
    (root / "empty.jpg").touch()
    get(site, "empty.jpg").refused(400, "bad_request", "empty")
    get(site, width=0).refused(400, "bad_parameter", "width")
    assert site.post("/v1/files/a.jpg", PHOTO).headers["Allow"] == "GET, HEAD"
    site.get("/v1/filesa.jpg").refused(404, "not_found", "route")
    get(server).refused(404, "not_found", "--root")


@cpu_only
def test_the_root_must_be_a_folder(target, root):
    for path in ("a.jpg", "none"):
        done = run_server_program(target, "--root", root / path)
        assert done.returncode == 2 and "--root" in done.stderr


@cpu_only
@pytest.mark.parametrize("headers, status", [
    ({"If-None-Match": "TAG"}, 304),
    ({"If-None-Match": '"x", W/TAG'}, 304),
    ({"If-None-Match": '"x"', "if-none-match": "TAG"}, 304),
    ({"If-None-Match": "*"}, 304),
    ({"If-None-Match": '"x"', "If-Modified-Since": DATE}, 200),
    ({"If-None-Match": "TAG", "If-Modified-Since": EARLIER}, 304),
    ({"If-Modified-Since": DATE}, 304),
    ({"If-Modified-Since": "Tuesday, 14-Nov-23 22:13:20 GMT"}, 304),
    ({"If-Modified-Since": "Sat Dec  2 00:00:00 2023"}, 304),
    ({"If-Modified-Since": EARLIER}, 200),
    ({"If-Modified-Since": "tomorrow"}, 200),
    ({"If-Match": '"x",TAG', "If-Unmodified-Since": EARLIER}, 200),
    ({"If-Match": "*"}, 200),
    ({"If-Match": "W/TAG"}, 412),
    ({"If-Match": '"x"', "If-None-Match": "TAG"}, 412),
    ({"If-Unmodified-Since": DATE}, 200),
    ({"If-Unmodified-Since": EARLIER}, 412),
    ({"If-Unmodified-Since": "never"}, 200),
    ({"Range": "bytes=0-9"}, 200),
])
def test_conditions(site, headers, status):
    tag = get(site, width=8).headers["ETag"]
    reply = get(site, headers={k: v.replace("TAG", tag) for k, v in headers.items()}, width=8)
    assert (reply.status, reply.headers["ETag"]) == (status, None if status == 412 else tag)


@cpu_only
def test_the_tag_follows_the_file_the_query_and_the_format(site, root):
    file, webp = root / "tagged.jpg", {"Accept": "image/webp"}

    def tag(content=PHOTO, nanoseconds=0, headers=None, **params):
        file.write_bytes(content)
        os.utime(file, ns=(0, TIME * 10**9 + nanoseconds))
        return get(site, file.name, headers, **params).ok().headers["ETag"]

    tags = [tag(), tag(PHOTO + b"\0"), tag(nanoseconds=10**6), tag(width=8), tag(width=9),
            tag(height=8), tag(format="auto"), tag(format="auto", headers=webp)]
    assert len(set(tags)) == len(tags) and tag(headers=webp) == tags[0]
    same = get(site, file.name, {"Accept": "*/*,image/webp", "If-None-Match": tags[-1]},
               format="auto")
    assert (same.status, same.headers["Vary"]) == (304, "Accept")

    os.utime(file, (0, time.time() + 9999))
    headers = get(site, file.name).headers
    assert parsedate_to_datetime(headers["Last-Modified"]) <= parsedate_to_datetime(headers["Date"])


@cpu_only
def test_a_token_and_a_root_that_is_a_link(start, site, root, tmp_path):
    for release in "12":
        (tmp_path / release).mkdir()
    shutil.copy2(root / "a.jpg", tmp_path / "2")
    (tmp_path / "current").symlink_to("1")
    (tmp_path / "token").write_text("s3cret")
    server = start("--token-file", tmp_path / "token", env={"PINPIX_ROOT": f"{tmp_path}/current/"})
    token = {"Authorization": "Bearer s3cret"}
    get(server).refused(401, "unauthorized")
    get(server, headers=token).refused(404, "not_found")

    (tmp_path / "current").unlink()
    (tmp_path / "current").symlink_to("2")
    headers = get(server, headers=token).ok().headers
    assert headers["ETag"] == get(site).headers["ETag"]
    assert headers["Cache-Control"] == "max-age=3600"


def test_files_wait_for_room_in_the_pool(start, tmp_path):
    (tmp_path / "a.jpg").write_bytes(PHOTO + b"x" * (3 << 20))
    server = start("--root", tmp_path, "--pool-size=16M", "--max-body=4M")
    with ThreadPoolExecutor(16) as pool:
        bodies = set(pool.map(lambda _: get(server, width=64).ok().body, range(48)))
    assert bodies == {server.process(PHOTO, width=64).body}
    server.wait_until_idle()


@pytest.fixture
def slow(start, target, tmp_path):
    """A server whose reads of slow.jpg wait until its `gate` is deleted."""
    env, gate = preloading("slow-disk.so", target), tmp_path / ".gate"
    for name, mode in [("a.jpg", 0o644), ("slow.jpg", 0o1644)]:
        (tmp_path / name).write_bytes(PHOTO)
        (tmp_path / name).chmod(mode)
    gate.touch()
    server = start("--root", tmp_path, "--workers=1", "--pool-size=64M",
                   env={**env, "SLOW_DISK": str(gate)})
    server.gate = gate
    yield server
    gate.unlink(missing_ok=True)
    server.wait_until_idle()


def begin_slow_gets(server, count, reading=None):
    """Returns their sockets once all are reading, or at least so many."""
    waiting = server.gate.stat().st_size
    sockets = [socket.create_connection(("127.0.0.1", server.port), PATIENCE) for _ in range(count)]
    for sock in sockets:
        sock.sendall(b"GET /v1/files/slow.jpg HTTP/1.1\r\nHost: test\r\n\r\n")
    wait_until(lambda: server.gate.stat().st_size >= waiting + (reading or count))
    return sockets


@cpu_only
def test_a_slow_disk_holds_up_nobody_else(slow):
    sockets = begin_slow_gets(slow, 20)
    expected = get(slow).ok().body
    assert get(slow, "slow.jpg", {"If-None-Match": "*"}).status == 304  # so it reads nothing

    sockets += begin_slow_gets(slow, 12)  # now every thread for the disk waits
    get(slow, max_wait=20).refused(503, "busy", "disk")
    slow.process(PHOTO).ok()
    sockets.pop().close()
    slow.gate.unlink()
    for sock in sockets:
        with sock:
            assert read_reply(sock, "GET").ok().body == expected


@cpu_only
def test_a_slow_disk_leaves_the_pool_to_uploads(slow, tmp_path):
    large = PHOTO.ljust(2 << 20)
    (tmp_path / "slow.jpg").write_bytes(large)
    sockets = begin_slow_gets(slow, 40, reading=6)
    get(slow, "slow.jpg", max_wait=100).refused(503, "busy", "disk")
    assert slow.status()["pool"]["in_use_bytes"] <= 20 << 20
    assert get(slow, "slow.jpg", {"If-None-Match": "*"}).status == 304
    expected = slow.process(large).ok().body
    for sock in sockets[::2]:
        sock.close()
    slow.gate.unlink()
    for sock in sockets[1::2]:
        with sock:
            assert read_reply(sock, "GET").ok().body == expected


@cpu_only
@pytest.mark.parametrize("content", [PHOTO[:100], PHOTO + b"more", SECRET.ljust(len(PHOTO))],
                         ids=["shrinks", "grows", "same size"])
def test_a_file_that_changes_while_it_is_read(slow, tmp_path, content):
    os.utime(tmp_path / "slow.jpg", (TIME, TIME))
    (sock,) = begin_slow_gets(slow, 1)
    (tmp_path / "slow.jpg").write_bytes(content)
    slow.gate.unlink()
    with sock:
        read_reply(sock, "GET").refused(503, "busy", "changed")
