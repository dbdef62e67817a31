"""Buffers that are the client's own memory. tests/v4l2/ has real dma-bufs."""

import mmap
import os
import signal
import socket
from contextlib import contextmanager
from pathlib import Path

import pytest
from frame_client import BODY, IMPORT, PARAMS, PROCESS, RELEASE, Client, assert_refused
from harness import PATIENCE, query, wait_until
from memfds import MFD_HUGETLB, SEAL_FUTURE_WRITE, SEAL_GROW, SEAL_SHRINK, SEAL_WRITE, memfd

cpu_only = pytest.mark.cpu_only


@pytest.fixture(scope="module")
def path(tmp_path_factory, target):
    return tmp_path_factory.mktemp("frames") / "frames.sock"


@pytest.fixture(scope="module")
def server(start_for_module, path):
    return start_for_module(f"--frame-socket={path}", "--pool-size=64M")


@pytest.fixture
def client(server, path):
    client = Client(path)
    yield client
    client.close()
    server.wait_until_idle()


def memory_of(server):
    if server.target.backend == "cpu":
        return "host"
    return "pageable" if server.target.name.startswith("double:nano") else "registered"


def holds_import(server):
    process = Path(f"/proc/{server.child.pid}")
    files = " ".join(os.path.realpath(link) for link in (process / "fd").iterdir())
    return "memfd:imported" in files + (process / "maps").read_text()


def test_each_frame_is_read_where_the_client_wrote_it(server, client):
    size = len(server.process(BODY, **PARAMS).body)
    with memfd(BODY) as frame, memfd(bytes(size)) as result:
        source, target = client.adopt(frame), client.adopt(result)
        for body in (BODY, BODY[::-1]):
            os.pwrite(frame.fileno(), body, 0)
            reply = client.process(PARAMS, (source, 0, len(BODY)), (target, 0, size))
            assert os.pread(result.fileno(), size, 0) == server.process(body, **PARAMS).body
            assert reply["memory"] == memory_of(server) and reply["bytes"]["host_copied"] == 0
            if server.target.name.startswith("double"):
                assert reply["zero_copy"] == ("Orin" in reply["device"])


@pytest.mark.parametrize("how", ["O_RDONLY", SEAL_WRITE, SEAL_FUTURE_WRITE])
def test_a_read_only_import_is_an_input_but_no_destination(server, client, how):
    with memfd(BODY, SEAL_SHRINK | (0 if how == "O_RDONLY" else how)) as file:
        with open(f"/proc/self/fd/{file.fileno()}", "rb" if how == "O_RDONLY" else "r+b") as again:
            whole = (client.adopt(again), 0, len(BODY))
    reply = client.process(PARAMS, whole)
    assert reply["body"] == server.process(BODY, **PARAMS).body
    if not server.target.name.startswith("gpu"):  # a real one may refuse to register it
        assert reply["memory"] == memory_of(server)
    other = (client.share(BODY)[0], 0, len(BODY))
    assert_refused(client.process(PARAMS, other, whole), 400, "O_RDWR")


def test_where_registering_fails_the_frame_is_copied(start, target, tmp_path):
    if not target.name.startswith(("double:card", "double:orin")) or target.memory == "registered":
        pytest.skip("it needs a CUDA double that registers only clients' memory")
    env = {"CUDA_DOUBLE_FAIL": "cudaHostRegister:-1:1"}
    server = start(f"--frame-socket={tmp_path}/f", env=env)
    expected, client = server.process(BODY, **PARAMS).body, Client(tmp_path / "f")
    with memfd(BODY + bytes(len(expected))) as file:
        number = client.adopt(file)
        reply = client.process(PARAMS, (number, 0, len(BODY)), (number, len(BODY), len(expected)))
        assert os.pread(file.fileno(), len(expected), len(BODY)) == expected
    assert (reply["memory"], reply["zero_copy"]) == ("pageable", False)
    assert reply["bytes"]["h2d"] > 0 and reply["bytes"]["d2h"] == len(expected)
    wait_until(lambda: "a shared buffer will be copied" in server.log())
    client.close()


@cpu_only
def test_descriptors_that_are_not_safe_to_map_are_refused(server, client, tmp_path):
    sealed = memfd(bytes(100))
    (tmp_path / "file").write_bytes(bytes(100))
    for file, size, status, words in [
        (memfd(bytes(100), SEAL_GROW | SEAL_WRITE), 100, 400, "could shrink"),
        (memfd(bytes(100)), 101, 400, "has 100 bytes, not the 101"),
        (memfd(bytes(100)), 0, 400, "got 0"),
        (memfd(bytes(100)), 2**64 - 1, 413, "--pool-size"),
        (open(f"/proc/self/fd/{sealed.fileno()}", "ab"), 100, 400, "cannot map the memfd"),
        (open(tmp_path / "file", "r+b"), 100, 400, "memfd"),
        (open("/dev/zero", "r+b"), 100, 400, "memfd"),
        (socket.socket(socket.AF_UNIX), 100, 400, "neither a dma-buf nor a memfd"),
    ]:
        with file:
            assert_refused(client.call(IMPORT, size=size, fds=[file.fileno()]), status, words)
    assert_refused(client.call(IMPORT, size=100), 400, "no descriptor")

    with sealed:  # descriptors that nothing asked for
        client.call(RELEASE, fds=[sealed.fileno()] * 3)
    wait_until(lambda: not holds_import(server))
    assert server.status()["pool"]["in_use_bytes"] == 0


@cpu_only
def test_a_memfd_of_huge_pages_is_refused(client):
    try:
        file = memfd(b"", flags=MFD_HUGETLB)
    except OSError as error:
        pytest.skip(f"this kernel has no huge pages: {error}")
    with file:
        assert_refused(client.call(IMPORT, size=1, fds=[file.fileno()]), 400, "MFD_HUGETLB")


@cpu_only
def test_a_hole_in_a_frame_reads_as_zeros(server, client):
    with memfd(BODY) as file, mmap.mmap(file.fileno(), len(BODY)) as memory:
        number = client.adopt(file)
        memory.madvise(mmap.MADV_REMOVE)
    reply = client.process(PARAMS, (number, 0, len(BODY)))
    assert reply["body"] == server.process(bytes(len(BODY)), **PARAMS).body


@cpu_only
def test_imports_count_against_the_pool_and_keep_their_contents(server, client, path):
    with memfd(b"mine" + bytes(25 << 20)) as file:
        number = client.adopt(file, 20 << 20)
        assert server.status()["pool"]["in_use_bytes"] == 20 << 20
        client.adopt(file, 20 << 20)
        assert_refused(client.call(IMPORT, size=9 << 20, fds=[file.fileno()]), 503, "no room")

        other = Client(path)
        assert_refused(other.process(PARAMS, (number, 0, len(BODY))), 404, "no shared buffer")
        other.close()
        assert client.call(RELEASE, buffer=number)["status"] == 200
        assert server.status()["pool"]["in_use_bytes"] == 20 << 20
        assert os.pread(file.fileno(), 4, 0) == b"mine"


@cpu_only
def test_a_connection_has_at_most_256_buffers(client):
    with memfd(b"x") as file:
        last = [client.adopt(file) for _ in range(256)][-1]
        assert_refused(client.call(IMPORT, size=1, fds=[file.fileno()]), 400, "at most 256")
        client.call(RELEASE, buffer=last)
        client.adopt(file)


@contextmanager
def sent_together(server, client):
    """With a timeout, Python would wait to send as soon as the socket is a quarter full."""
    client.socket.setblocking(False)
    server.child.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        server.child.send_signal(signal.SIGCONT)
        client.socket.settimeout(PATIENCE)


@cpu_only
@pytest.mark.parametrize("padding", [0, 900, 20000])
def test_requests_that_come_together_keep_their_own_descriptors(server, client, padding):
    """The server reads ahead. Long requests move the imports about in its buffer, and past it."""
    source, _ = client.share(BODY)
    text = query(**PARAMS) + "&" * padding
    rounds = 20 if padding < 1000 else 5  # they must all fit in the socket
    with sent_together(server, client):
        for tag in range(0, 3 * rounds, 3):
            client.send(PROCESS, text, tag, source=source)
            client.send(IMPORT, tag=tag + 1, size=1)
            with memfd(bytes(tag + 1)) as file:
                client.send(IMPORT, tag=tag + 2, size=tag + 1, fds=[file.fileno()])
    replies = sorted((client.receive() for _ in range(3 * rounds)), key=lambda reply: reply["tag"])
    assert [reply["status"] for reply in replies] == [200, 400, 200] * rounds


@cpu_only
def test_every_one_of_a_burst_of_requests_is_answered(server, client):
    """Those in the server's buffer no longer make its socket readable."""
    source, _ = client.share(BODY)
    with sent_together(server, client):
        for tag in range(50):
            client.send(RELEASE, tag=tag, buffer=source + 1)
    assert [client.receive()["tag"] for _ in range(50)] == list(range(50))
