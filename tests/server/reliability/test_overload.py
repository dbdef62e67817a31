"""Too many clients, slow clients, and a pool that is too small for all of them."""

import contextlib
import http.client
import itertools
import re
import resource
import signal
import socket
import struct
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from forms import batch, field, file_part, form, parts_of
from harness import PATIENCE, exchange, read_reply, wait_until
from reference import distance, encode, flat, jpeg, noise
from traffic import FRAME, FRAME_PARAMS, MIB, PATIENT, SMALL, repeating, resident, served, trickle

cpu_only = pytest.mark.cpu_only


@pytest.fixture
def held():
    """Keeps sockets open until the test ends. Ask for it after `start`, to close them first."""
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 8192), hard))
    with contextlib.ExitStack() as stack:
        yield stack.enter_context


@pytest.mark.parametrize("trickles", [False, True], ids=["stalled", "trickling"])
@pytest.mark.parametrize("count, size", [(1, 48 * MIB), (300, 3 * MIB)], ids=["one", "hundreds"])
def test_slow_uploads_give_way(start, held, count, size, trickles):
    server = start("--pool-size=100M", PATIENT)
    slow = [held(server.begin_post("/v1/process", {"Content-Length": size}, b"x"))
            for _ in range(count)]
    server.wait_until_in_use(48 * MIB)
    with repeating(lambda: trickle(slow if trickles else [])):
        assert served(server, FRAME, **FRAME_PARAMS).stats["bytes"]["host_copied"] == 0
    for sock in slow:
        sock.close()
    server.wait_until_idle()


@cpu_only
def test_a_slow_upload_is_left_alone_while_there_is_room(start):
    server = start(PATIENT)
    with server.begin_post("/v1/process", {"Content-Length": len(SMALL)}, SMALL[:9]) as sock:
        time.sleep(1.5)
        sock.sendall(SMALL[9:])
        assert read_reply(sock).ok().body == server.process(SMALL).body


@cpu_only
def test_a_promised_body_takes_no_memory(start, held):
    server = start("--pool-size=100M", PATIENT)
    for _ in range(300):
        held(server.begin_post("/v1/process", {"Content-Length": 48 * MIB}))
    server.process(FRAME, **FRAME_PARAMS).ok()
    server.wait_until_idle()


@cpu_only
@pytest.mark.parametrize("queue_size, refuses", [(64, True), (512, False)])
def test_uploads_that_wait_to_be_read_count_against_the_queue(start, held, queue_size, refuses):
    """The server is paused until every socket is full, and so wakes up far behind."""
    server = start("--workers=2", "--pool-size=2G", f"--queue-size={queue_size}", PATIENT)
    crowd = []
    while len(crowd) < 200:  # one by one, or a slow server would already refuse some of these
        crowd.append(held(server.begin_post("/v1/process", {"Content-Length": 2 * MIB}, b"x")))
        server.wait_until_in_use(len(crowd) * 2 * MIB)
    late = held(server.begin_post("/v1/info", {"Content-Length": len(SMALL)}, SMALL))
    read_reply(late).ok()

    post = f"POST /v1/info HTTP/1.1\r\nHost: test\r\nContent-Length: {len(SMALL)}\r\n\r\n"
    server.child.send_signal(signal.SIGSTOP)
    try:
        for sock in crowd:
            sock.send(bytes(MIB))
        late.sendall(3 * (post.encode() + SMALL))  # the later ones are read after the crowd
    finally:
        server.child.send_signal(signal.SIGCONT)

    replies = b""
    while replies.count(b"}\n") < 3:
        replies += late.recv(MIB) or pytest.fail("the connection was closed")
    refusals = replies.count(b"uploads wait to be read")
    assert bool(refusals) == refuses
    assert replies.count(b"HTTP/1.1 503") == refusals == 3 - replies.count(b"HTTP/1.1 200")
    # The crowd stays in mid-upload, but no longer counts once the server has caught up.
    wait_until(lambda: server.process(SMALL).status == 200)


@cpu_only
def test_an_unread_reply_gives_way(start, held):
    server = start("--pool-size=100M", PATIENT)
    url = "/v1/process?format=raw&width=4200&filter=nearest"
    deaf = held(server.begin_post(url, {"Content-Length": len(SMALL)}, SMALL))
    assert deaf.recv(12) == b"HTTP/1.1 200"
    served(server, jpeg(flat(4300, 4300, (1, 2, 3))), width=8, filter="nearest")
    server.wait_until_idle()


@cpu_only
@pytest.mark.parametrize("chunked", [False, True])
def test_uploads_that_waited_for_room_arrive_whole(start, chunked):
    server = start("--pool-size=24M", "--workers=1")
    params = dict(FRAME_PARAMS, width=1000, format="raw")

    def send(_):
        with contextlib.suppress(AssertionError):  # cut off, on a loaded machine
            return server.process(iter([FRAME]) if chunked else FRAME, **params)

    with ThreadPoolExecutor(10) as clients:
        replies = list(filter(None, clients.map(send, range(20))))
    assert {reply.status for reply in replies} <= {200, 503}
    assert {reply.body == FRAME for reply in replies if reply.status == 200} == {True}


@cpu_only
@pytest.mark.parametrize("begun", [b"", b"POST /v1/process HTTP/1.1\r\nHo"], ids=["idle", "begun"])
def test_more_silent_connections_than_it_takes_lock_nobody_out(start, held, begun):
    server = start(PATIENT)
    for _ in range(900):
        held(socket.create_connection(("127.0.0.1", server.port), PATIENCE)).sendall(begun)
    served(server, SMALL)


@cpu_only
def test_running_out_of_descriptors(start, held, monkeypatch):
    monkeypatch.setenv("TEST_WRAPPER", "prlimit --nofile=48")
    server = start("--workers=2", PATIENT)
    for _ in range(80):
        held(socket.create_connection(("127.0.0.1", server.port), PATIENCE))
    served(server, SMALL)


@cpu_only
def test_the_table_of_descriptors_is_grown_before_clients_come(start, monkeypatch):
    """Linux would stall every accept() each time that it doubled the table."""
    monkeypatch.setenv("TEST_WRAPPER", "prlimit --nofile=64:1000")
    status = Path(f"/proc/{start().child.pid}/status").read_text()
    assert int(re.search(r"FDSize:\s+(\d+)", status)[1]) > 768


@cpu_only
@pytest.mark.parametrize("workers", [1, 4])
def test_a_job_that_needs_the_whole_pool_is_not_starved(start, workers):
    """It takes 56 of the 64 MiB, and the others' uploads always hold more than the rest."""
    server = start("--pool-size=64M", f"--workers={workers}", "--timeout=120")
    large, statuses = jpeg(flat(4300, 4300, (70, 70, 70))), []

    def send_small():
        with contextlib.suppress(AssertionError):  # cut off, on a loaded machine
            statuses.append(server.process(FRAME, **dict(FRAME_PARAMS, filter="lanczos")).status)

    with repeating(send_small, threads=8):
        wait_until(lambda: statuses.count(200) >= 8)
        assert distance(served(server, large, width=8, filter="nearest").pixels(), 70) <= 1
        so_far = statuses.count(200)
        wait_until(lambda: statuses.count(200) >= so_far + 8)
    assert set(statuses) <= {200, 503}
    server.wait_until_idle()


@cpu_only
def test_jobs_whose_uploads_keep_each_other_out_do_not_deadlock(start):
    server = start("--pool-size=64M", "--workers=2", PATIENT)
    large = jpeg(flat(4300, 4300, (70, 70, 70))).ljust(5 * MIB, b"\0")
    url, headers = "/v1/process?width=8&filter=nearest", {"Content-Length": len(large)}
    with server.begin_post(url, headers, large[:-1]) as first:
        with server.begin_post(url, headers, large[:-1]) as second:
            server.wait_until_in_use(10 * MIB)
            for sock in (first, second):
                sock.sendall(large[-1:])
            assert {read_reply(sock).status for sock in (first, second)} <= {200, 503}
    server.wait_until_idle()
    server.process(large, width=8, filter="nearest").ok()


def test_sigterm_under_load(start):
    server = start("--workers=2")
    file = jpeg(noise(300, 300))
    expected, answered = server.process(file, width=64).ok().body, []
    connections = [server.connect() for _ in range(12)]
    for connection in connections:
        connection.connect()
    # This upload keeps the server up, so that a loaded machine cannot miss the second of grace.
    upload = server.begin_post("/v1/process?width=64", {"Content-Length": len(file)}, file[:99])

    def post_until_told(connection):
        while True:
            reply = exchange(connection, "POST", "/v1/process?width=64", file).ok()
            answered.append(reply.body == expected)
            if reply.headers["Connection"] == "close":
                return

    with upload, ThreadPoolExecutor(len(connections)) as pool:
        clients = [pool.submit(post_until_told, each) for each in connections[1:]]
        wait_until(lambda: len(answered) >= 30 or any(client.done() for client in clients))
        server.terminate()
        wait_until(lambda: exchange(connections[0], "GET", "/readyz").status == 503)
        assert [client.exception() for client in clients] == [None] * len(clients)
        upload.sendall(file[99:])
        assert read_reply(upload).ok().body == expected
    assert all(answered) and server.child.wait(PATIENCE) == 0


@cpu_only
def test_resident_memory_stays_within_its_bound(start, held):
    """Codecs with working memory, batches, and every connection with its buffer filled."""
    server = start("--pool-size=128M", "--workers=8", "--timeout=120")
    idle = resident(server, "VmRSS")
    resident(server, "VmHWM")
    picture = flat(3000, 3000, (10, 200, 90))
    files = [jpeg(picture, progressive=True, subsampling=0), encode(picture, "WEBP", method=0),
             encode(picture, "WEBP", lossless=True, method=0), interlaced_png(3000),
             encode(picture, "TIFF", compression="tiff_deflate", strip_size=1 << 30)]
    for _ in range(660):
        connection = held(contextlib.closing(server.connect()))
        with contextlib.suppress(OSError, http.client.HTTPException):
            exchange(connection, "POST", "/nowhere", bytes(200000))

    def send(file):
        served(server, file, width=1500, filter="nearest", format="webp")
        return parts_of(batch(server, [file] * 2, width=64, filter="nearest"))

    with ThreadPoolExecutor(8) as clients:
        parts = list(itertools.chain(*(each.values() for each in clients.map(send, files * 2))))
    assert {part.image().size for part in parts} == {(64, 64)}
    peak = resident(server, "VmHWM")
    print(f"resident: {idle / MIB:.0f} MiB idle, {peak / MIB:.0f} MiB at the peak")
    assert peak < idle + 128 * MIB + 128 * MIB


@cpu_only
def test_long_outputs_stay_within_the_bound_however_many_workers(start, held):
    server = start("--pool-size=48M", "--workers=128")
    idle = resident(server, "VmRSS")
    body, headers = form([file_part(b"x"), field("outputs", "[" + "{}," * 24000 + "{}]")])
    headers["Content-Length"] = len(body)
    sockets = [held(server.begin_post("/v1/batch", headers, body[:-1])) for _ in range(200)]
    for sock in sockets:
        sock.sendall(body[-1:])
    for sock in sockets:
        read_reply(sock).refused(400, "bad_parameter", "outputs")
    assert resident(server, "VmHWM") < idle + 48 * MIB + 128 * MIB


def interlaced_png(side):
    """A black picture, whose filtered rows are all zeros. Pillow cannot write one."""
    def chunk(data):
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    passes = [(8, 8), (8, 8), (4, 8), (4, 4), (2, 4), (2, 2), (1, 2)]
    size = sum((1 + 3 * side // across) * (side // down) for across, down in passes)
    chunks = [b"IHDR" + struct.pack(">II5B", side, side, 8, 2, 0, 0, 1),
              b"IDAT" + zlib.compress(bytes(size), 1), b"IEND"]
    return SMALL[:8] + b"".join(map(chunk, chunks))
