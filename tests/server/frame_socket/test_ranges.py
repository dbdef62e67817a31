"""Ranges of shared buffers as inputs and destinations, shared files, and batches."""

import json
import os
import signal
import threading

import pytest
from frame_client import BATCH, BODY, LAYOUT, NOWHERE, PARAMS, PROCESS, Client, assert_refused
from harness import query, wait_until
from image_files import noise, save, smooth
from memfds import memfd

cpu_only = pytest.mark.cpu_only
JPEG, PNG = save(smooth(240, 320), "JPEG"), save(noise(40, 50, 4), "PNG")
FILES = {"frame": BODY, "jpeg": JPEG, "png": PNG}
TENSOR = dict(width=33, height=21, fit="contain", format="raw", dtype="f16", layout="chw")
GUARD = b"\x55"


@pytest.fixture(scope="module")
def path(tmp_path_factory, target):
    return tmp_path_factory.mktemp("frames") / "frames.sock"


@pytest.fixture(scope="module")
def server(start_for_module, path):
    return start_for_module(f"--frame-socket={path}", "--pool-size=64M", "--max-body=2M")


@pytest.fixture
def client(server, path):
    client = Client(path)
    yield client
    client.close()
    server.wait_until_idle()


def whole(client, content):
    return client.share(content)[0], 0, len(content)


def layout_of(kind):
    return LAYOUT if kind == "frame" else {}


@pytest.mark.parametrize("kind", FILES)
@pytest.mark.parametrize("offset, params", [
    (1, dict(format="raw")),
    (3, dict(format="npy", color="rgba")),
    (5, dict(format="raw", width=37, antialias=False)),
    (2, TENSOR),
    (6, dict(TENSOR, fit=None, warp=(0.9, 0.2, -3, -0.1, 1, 4))),
    (4, dict(TENSOR, format="npy", dtype="f32", crop=[(0, 0, 9, 9), (5, 5, 30, 20)])),
    (7, dict(format="jpeg", width=40)),
    (9, dict(format="png", width=40)),
    (11, dict(format="webp", width=40)),
])
def test_a_result_fills_its_range_and_nothing_else(server, client, kind, offset, params):
    """The input ends where its buffer does, and the destination has not a byte to spare."""
    file, params = FILES[kind], {**layout_of(kind), **params}
    expected = server.process(file, **params).ok().body
    source = (client.share(bytes(offset) + file)[0], offset, len(file))
    number, memory = client.share(GUARD * (offset + len(expected) + 64))

    short = client.process(params, source, (number, offset, len(expected) - 1))
    assert_refused(short, 400, f"has {len(expected)} bytes")
    assert memory[:] == GUARD * len(memory)

    reply = client.process(params, source, (number, offset, len(expected)))
    assert memory[:] == GUARD * offset + expected + GUARD * 64
    assert (reply["body"], reply["bytes"]["sent"]) == (b"", len(expected))


@pytest.mark.parametrize("color", ["nv12", "i420"])
def test_the_padding_of_a_yuv_result_is_left_alone(server, client, color):
    params = dict(LAYOUT, crop=[(0, 0, 9, 9), (5, 5, 30, 20)], width=20, height=6, fit="fill",
                  format="raw", color=color, stride=32, filter="area")
    expected = server.process(BODY, **params).ok().body
    is_pixel = server.process(b"\x80" * len(BODY), **params).ok().body
    number, memory = client.share(GUARD * (3 + len(expected)))
    reply = client.process(params, whole(client, BODY), (number, 3, len(expected)))
    assert memory[3:] == bytes(e if p else GUARD[0] for e, p in zip(expected, is_pixel))
    assert reply["bytes"]["host_copied"] == 0


def test_the_stats_count_the_copies_of_files(server, client):
    target = whole(client, bytes(1 << 16))
    tensor = client.process(TENSOR, whole(client, JPEG), target)
    assert (tensor["bytes"]["host_copied"], tensor["bytes"]["received"]) == (len(JPEG), 0)
    assert not tensor["zero_copy"]
    assert tensor["decoder"] == server.process(JPEG, **TENSOR).stats["decoder"]
    preview = client.process(dict(PARAMS, format="jpeg"), whole(client, BODY), target)
    assert preview["bytes"]["host_copied"] == preview["bytes"]["sent"] > 0


def test_cameras_fill_the_slots_of_one_tensor_at_once(server, path):
    frames = [BODY[n:] + BODY[:n] for n in range(6)]
    slots = [server.process(frame, **LAYOUT, **TENSOR).body for frame in frames]
    cameras, size = [Client(path) for _ in frames], len(slots[0])
    with memfd(bytes(len(slots) * size)) as tensor:
        ranges = [(whole(camera, frame), (camera.adopt(tensor), n * size, size))
                  for n, (camera, frame) in enumerate(zip(cameras, frames))]
        for camera, its_ranges in zip(cameras, ranges):
            camera.send(PROCESS, query(**LAYOUT, **TENSOR), ranges=its_ranges)
        for camera in cameras:
            assert camera.receive()["status"] == 200
            camera.close()
        assert os.pread(tensor.fileno(), len(slots) * size, 0) == b"".join(slots)


@pytest.mark.parametrize("kind", ["frame", "jpeg"])
def test_a_batch_sends_each_result_to_its_own_place(server, client, kind):
    outputs = [TENSOR, dict(width=50, format="jpeg"), dict(width=7, format="png"),
               dict(width=9, format="raw"), dict(width=5, format="raw")]
    outputs = [{**layout_of(kind), **each} for each in outputs]
    tensor, preview, png, _, raw = (server.process(FILES[kind], **each).body for each in outputs)
    number, memory = client.share(bytes(20000))
    targets = [(number, 0, len(tensor)), (number, 10000, 9000), NOWHERE,
               (number, 19000, 5), NOWHERE]

    reply = client.call(BATCH, json.dumps(outputs), ranges=[whole(client, FILES[kind]), *targets])
    assert memory[:] == tensor.ljust(10000, b"\0") + preview.ljust(10000, b"\0")
    assert reply["body"] == png + bytes(-len(png) % 16) + raw
    assert "only 5" in reply["lines"].pop(3)["error"]["message"]
    sizes = [line["bytes"]["sent"] for line in reply["lines"]]
    assert sizes == [len(each) for each in (tensor, preview, png, raw)]


@cpu_only
def test_bad_ranges_are_named_and_the_connection_goes_on(client):
    size = len(BODY) + len(BODY) % 2
    number = client.share(BODY.ljust(size + 9000))[0]
    frame, tensor = (number, 0, size), {**LAYOUT, **TENSOR}
    for params, ranges, status, words in [
        (tensor, [(number, 9001, size), NOWHERE], 400, "reach past"),
        (tensor, [frame, (number, 2**64 - 2, 8)], 400, "reach past"),
        (tensor, [frame, (number, size, 2**64 - 1)], 400, "reach past"),
        (tensor, [frame, (number, size - 1, 5000)], 400, "overlaps the input"),
        (tensor, [frame, (number, size + 1, 5000)], 400, "f16 tensor in its shared buffer"),
        (tensor, [(number, 0, 10), NOWHERE], 422, "has 10"),
        (tensor, [frame, (99, 0, 1)], 404, "99"),
        (tensor, [NOWHERE, NOWHERE], 404, "no shared buffer 0"),
        (tensor, [frame], 400, "one for each output"),
        (tensor, [frame, NOWHERE, NOWHERE], 400, "one for each output"),
        ({}, [(number, 5, 0), NOWHERE], 400, "empty"),
        ({}, [frame, NOWHERE], 415, ""),
        ({}, [whole(client, JPEG[:900]), NOWHERE], 422, ""),
        ({}, [whole(client, JPEG.ljust(3 << 20)), NOWHERE], 413, "--max-body"),
    ]:
        assert_refused(client.call(PROCESS, query(**params), ranges=ranges), status, words)
    for outputs, targets, words in [
        ([tensor] * 2, [(number, size, 5000), (number, size + 4998, 2)], "another destination"),
        ([tensor] * 2, [NOWHERE], "2 outputs, but ranges for 1"),
        ([tensor, dict(width=0)], [NOWHERE] * 2, "outputs[1]"),
        ([tensor], [], "one for each output"),
    ]:
        reply = client.call(BATCH, json.dumps(outputs), ranges=[frame, *targets])
        assert_refused(reply, 400, words)
    assert client.process(tensor, frame, (number, size, 5000))["status"] == 200

    client.send(BATCH, "[]", ranges=[frame] * 18)
    assert client.is_closed()


def test_rewriting_a_file_spoils_only_its_own_result(server, client, path):
    """The two files differ in every size that a parser might check once and then read again."""
    files = [save(noise(side, side), "JPEG", quality=50) for side in (16, 400)]
    expected, source = server.process(JPEG, **TENSOR).body, whole(client, JPEG)
    rewriter, stop = Client(path), threading.Event()
    number, memory = rewriter.share(files[1])

    def rewrite():
        while not stop.is_set():
            for file in files:
                memory[: len(file)] = file

    thread = threading.Thread(target=rewrite)
    thread.start()
    try:
        for _ in range(4):
            for _ in range(4):
                rewriter.send(PROCESS, query(**TENSOR), ranges=[(number, 0, len(memory)), NOWHERE])
            assert client.process(TENSOR, source)["body"] == expected
            assert {rewriter.receive()["status"] for _ in range(4)} <= {200, 413, 415, 422}
    finally:
        stop.set()
        thread.join()
        rewriter.close()


@cpu_only
def test_files_wait_for_room_for_their_copies(start, tmp_path):
    """Together, the copies are several times the pool."""
    server = start(f"--frame-socket={tmp_path}/f", "--pool-size=16M", "--workers=4")
    client, outputs = Client(tmp_path / "f"), [TENSOR, dict(width=20, format="png")]
    source = whole(client, JPEG.ljust(3 << 20, b"\0"))
    for _ in range(20):
        client.send(BATCH, json.dumps(outputs), ranges=[source, NOWHERE, NOWHERE])
    expected = server.process(JPEG, **TENSOR).body
    for reply in (client.receive() for _ in range(20)):
        assert reply["status"] == 200 and reply["body"].startswith(expected), reply
    client.close()
    server.wait_until_idle()


def test_a_client_that_is_killed_in_mid_request_leaves_nothing(server, path):
    doomed, outputs = Client(path), json.dumps([dict(width=900, format="raw"), dict(format="png")])
    with memfd(JPEG + bytes(4 << 20)) as file:
        number = doomed.adopt(file)
    ranges = [(number, 0, len(JPEG)), (number, 1 << 20, 3 << 20), NOWHERE]
    for _ in range(20):
        doomed.send(BATCH, outputs, ranges=ranges)
    assert doomed.receive()["status"] == 200

    holder = os.posix_spawnp("sleep", ["sleep", "1000"], os.environ,
                             file_actions=[(os.POSIX_SPAWN_DUP2, doomed.socket.fileno(), 0)])
    doomed.close()
    os.kill(holder, signal.SIGKILL)
    os.waitpid(holder, 0)
    server.wait_until_idle()
    wait_until(lambda: "memfd:imported" not in open(f"/proc/{server.child.pid}/maps").read())
    server.process(JPEG, **TENSOR).ok()
