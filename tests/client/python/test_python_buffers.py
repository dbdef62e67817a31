"""Shared buffers from Python: ranges, imports, and who keeps the memory alive."""

import gc
import mmap
import os
import pickle
import re
import select
import sys

import numpy as np
import pinpix
import pytest

from drivers import run
from memfds import SEAL_SHRINK, SEAL_WRITE, memfd, seal
from harness import PATIENCE, PYTHON_ENV, ROOT, wait_until

SMALL = dict(width=12, height=9, format="raw")


@pytest.fixture
def shared_frame(client, frame):
    array = client.buffer(frame.size).array(frame.shape)
    array[:] = frame
    return array


def test_a_frame_and_its_tensor_stay_in_place(client, frame):
    source, out = client.buffer(frame.size), client.buffer(5000)
    assert not any(out.data) and len(out) == 5000 and not out.device
    source.data[:] = frame.tobytes()
    settings = dict(src_format="rgb", src_width=48, src_height=36, dtype="f16", **SMALL)
    result = client.process(source, out, **settings)
    expected = client.process(frame.tobytes(), **settings)
    assert result.data == expected.data and result.stats["bytes"]["host_copied"] == 0
    tensor = out.array((9, 12, 3), "f16")
    assert np.shares_memory(result.array, tensor) and np.array_equal(tensor, expected.array)


def test_views_of_a_buffer_do_not_go_over_http(server, sockets, frame):
    client = pinpix.Client(f"unix:{sockets}/none", frame_socket=server.frame_socket)
    array = client.buffer(frame.size).array(frame.shape, np.uint8)
    array[:] = frame
    assert np.array_equal(client.process(array[4:9, 7:20], format="raw").array, frame[4:9, 7:20])


def test_cameras_fill_the_slots_of_one_tensor(client, frame, shared_frame, photo):
    sources = [shared_frame, frame[::-1], photo]
    batch = client.buffer(4 * 9 * 12 * 3).array((4, 9, 12, 3))
    for _ in range(2):  # the second time, the copies of the sources go to buffers that exist
        batch[:] = 0
        for request in [client.submit(each, batch[i], **SMALL) for i, each in enumerate(sources)]:
            request.result()
        assert np.array_equal(batch[:3], [client.process(each, **SMALL).array for each in sources])
        assert not batch[3].any()


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("shape, dtype, settings, words", [
    ((3, 8, 8), "f4", dict(height=8, fit="fill"), "uint8 and the shape (8, 8, 3)"),
    ((8, 8, 3), "f4", dict(height=8, fit="fill"), "uint8 and the shape (8, 8, 3)"),
    ((3, 8, 8), "u1", dict(height=8, fit="fill"), "uint8 and the shape (8, 8, 3)"),
    ((2, 2, 3), "u1", dict(height=8, fit="fill"), "uint8 and the shape (8, 8, 3)"),
    ((192,), "f4", dict(height=8, fit="fill", dtype="f32"), "float32 and the shape (8, 8, 3)"),
    ((8, 6, 3), "u1", {}, "uint8 and the shape (6, 8, 3)"),
    ((8, 8, 3), "u1", dict(height=8), "uint8 and the shape (6, 8, 3)"),
    ((99, 8, 3), "u1", dict(format="npy"), "is npy: give format='raw'"),
])
def test_an_out_of_another_type_or_shape_is_refused_and_untouched(
        client, frame, photo, fails, shared, shape, dtype, settings, words):
    out = client.buffer(5000).array(shape, dtype) if shared else np.empty(shape, dtype)
    out[:] = 7
    settings = {"width": 8, "format": "raw", **settings}
    for source in (photo, frame, frame):
        with fails("misuse", f"out has the type {out.dtype} and the shape {shape}, but"):
            client.process(source, out, **settings)
    with fails("misuse", words):
        client.process(photo, memoryview(out), **settings)
    if shared:
        ((wrong, right),) = client.batch([photo], [dict(out=out), {}], **settings)
        assert words in wrong.error.message and right.data == client.process(photo, **settings).data
    assert (out == 7).all()


@pytest.mark.parametrize("settings, is_fixed", [
    (dict(width=9, height=5, fit="fill", color="gray"), True),
    (dict(width=90, height=70, fit="contain", enlarge=False, color="rgba", dtype="f16"), True),
    (dict(width=9, height=5, fit="cover", rotate=90, crop=[(0, 0, 9, 9)] * 2, layout="chw"), True),
    (dict(width=9, height=5, warp=(1, 0, 0, 0, 1, 0), stack=True), True),
    (dict(width=9, height=5, fit="fill", crop=[], stack=True), True),
    (dict(width=30, height=20, short_side=10), True),
    *[(dict(preset=name), True) for name in ("ultralytics", "yolox", "torchvision", "clip")],
    (dict(width=9, height=9), False),
    (dict(width=90, height=70, fit="cover", enlarge=False), False),
    (dict(preset="clip", enlarge=False), False),
    (dict(preset="ultralytics", multiple=32), False),
    (dict(preset="qwen-vl"), False),
])
def test_the_right_out_is_filled_by_one_request_if_its_shape_is_known(
        start, sockets, frame, photo, settings, is_fixed):
    def requests():
        return sum(count for name, count in server.metrics().items()
                   if name.startswith("requests_total:frame:"))

    server = start(f"--frame-socket={sockets}/frames")
    client = pinpix.Client(server.url, frame_socket=sockets / "frames")
    for source in (photo, frame, frame):
        expected = client.process(source, format="raw", **settings).array
        shared = client.buffer(expected.nbytes + 1).array(expected.shape, expected.dtype)
        for out in (shared, np.zeros_like(expected)):
            result = client.process(source, out, format="raw", **settings)
            assert np.array_equal(out, expected) and np.array_equal(result.array, expected)
    if expected.size:  # an empty array has no address in its buffer
        wait_until(lambda: requests() == (3 if is_fixed else 5))


def test_an_array_of_bytes_takes_any_result(client, photo):
    for out in (np.zeros(9000, np.uint8), client.buffer(9000).array(9000), bytearray(9000)):
        for given, format in (("jpeg", "jpeg"), (None, "raw")):
            expected = client.process(photo, width=9, format=format).data
            assert client.process(photo, out, width=9, format=given).data == expected


@pytest.mark.parametrize("count, shape", [(24, (1080, 1920, 3)), (300, (8, 8, 3))])
def test_few_spares_serve_any_number_of_requests(start, sockets, count, shape):
    server = start(f"--frame-socket={sockets}/frames")
    with pinpix.Client(server.url, frame_socket=sockets / "frames", busy_retries=0) as client:
        outs = client.buffer(count * 12).array((count, 2, 2, 3))
        requests = [client.submit(np.full(shape, n % 256, np.uint8), out, width=2, height=2,
                                  fit="fill", filter="nearest", format="raw")
                    for n, out in enumerate(outs)]
        assert all((each.result().array == n % 256).all() for n, each in enumerate(requests))
        in_use = server.status()["pool"]["in_use_bytes"]
        assert in_use <= min(32 << 20, 16 * 2 * max(np.prod(shape), 4096))


def test_the_stats_count_the_copy_to_a_spare(client, frame, shared_frame):
    out = client.buffer(1000)
    copied, in_place = (client.process(each, out, **SMALL).stats for each in (frame, shared_frame))
    assert (copied["bytes"]["host_copied"], copied["zero_copy"]) == (frame.size, False)
    assert in_place["bytes"]["host_copied"] == 0


@pytest.mark.parametrize("shape", [(1080, 1920, 3), (480, 640, 3)])
def test_the_manuals_camera_loop_sends_what_the_camera_read(server, shape):
    class Camera:
        frames = 2

        def read(self, image):
            """As OpenCV's, it makes a new array unless this one has the frame's shape."""
            image = image if image.shape == shape else np.empty(shape, np.uint8)
            image[:] = 255
            self.frames -= 1
            return self.frames >= 0, image

    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)
    [loop] = [block for block in blocks if "camera.read" in block]
    names = dict(pinpix=pinpix, camera=Camera())
    exec(loop.replace("/run/pinpix/frames.sock", str(server.frame_socket)), names)
    assert (names["tensor"][:, 320] == 1).all()


def test_a_finished_result_outlasts_a_hang_up(start, sockets, frame, fails):
    server = start(f"--frame-socket={sockets}/frames", "--timeout=1")
    client = pinpix.Client(server.url, frame_socket=sockets / "frames")
    kept = client.process(frame, client.buffer(frame.size), format="raw").array
    unread = client.submit(kept, width=2000, height=2000, fit="fill", format="raw")
    server.wait_until_idle()
    with fails("disconnected"):
        unread.result()
    assert np.array_equal(kept, frame)


def test_an_encoded_file_in_a_range(client, photo, fails):
    data, buffer = photo.read_bytes(), client.buffer(50000)
    source = buffer[100 : 100 + len(data)]
    source.data[:] = data
    result = client.process(source, buffer[30000:], width=10, format="jpeg")
    assert result.data == client.process(data, width=10).data == buffer.data[30000:][: result.size]
    assert client.info(source)["format"] == "jpeg"
    with fails("misuse", "ends at 50001"):
        buffer[:50001]


def test_one_frame_gives_a_tensor_and_a_preview(client, frame, shared_frame, fails):
    out = client.buffer(1000)
    for source in (shared_frame, frame):
        ((tensor, preview),) = client.batch([source], [dict(out=out, **SMALL), dict(width=20)])
        assert np.shares_memory(tensor.array, out.array(1000))
        assert tensor.data == client.process(frame, **SMALL).data
        assert preview.data == client.process(frame, width=20).data
    with fails("misuse", "shared buffer"):
        client.batch([frame], [dict(out=bytearray(1000), **SMALL)])


def test_an_imported_memfd(client, frame, fails):
    with memfd(bytes(frame.size), seals=0) as file:
        with fails("bad_request", "F_SEAL_SHRINK"):
            client.import_buffer(file.fileno(), frame.size)
        seal(file, SEAL_SHRINK)
        with open(f"/proc/self/fd/{file.fileno()}", "rb") as reader:
            arrays = [client.import_buffer(each.fileno(), frame.size).array(frame.shape)
                      for each in (file, reader)]
        mmap.mmap(file.fileno(), 0)[:] = frame.tobytes()
    assert [array.flags.writeable for array in arrays] == [True, False]
    for array in arrays:
        assert np.array_equal(client.process(array, format="raw").array, frame)


def test_a_memfd_that_is_sealed_against_writing(client, photo, fails):
    with memfd(photo.read_bytes(), SEAL_SHRINK | SEAL_WRITE) as file:
        buffer = client.import_buffer(file.fileno(), photo.stat().st_size)
    assert buffer.data.readonly and client.process(buffer).data == client.process(photo).data
    with fails("misuse", "writable"):
        client.process(photo, out=buffer)


def test_misuse(client, server, frame, fails):
    buffer = client.buffer(100)
    for shape in ((26,), (-1, 5), (-2, -2)):
        with fails("misuse", "does not fit in 100 bytes"):
            buffer.array(shape, "f32")
    for size in (0, -1, 2**64 + 1):
        with fails("misuse", f"{size} bytes"):
            client.buffer(size)
    with fails("misuse", "another client"):
        pinpix.Client(server.url, frame_socket=server.frame_socket).process(buffer)
    with fails("bad_request", f"{frame.size}"):
        client.process(frame, buffer, format="raw")
    with pytest.raises(pinpix.Error, match="GPU"):
        client.buffer(100, device=True)
    for call in (lambda: buffer.array(1, object), lambda: buffer[3], lambda: pickle.dumps(buffer)):
        with pytest.raises(TypeError):
            call()
    buffer.close()
    with fails("misuse", "closed"):
        client.process(buffer)


def test_an_array_keeps_its_memory_until_it_goes(server, frame):
    gc.collect()
    server.wait_until_idle()
    descriptors = len(os.listdir("/proc/self/fd"))
    gc.disable()  # counting references must be enough
    try:
        with pinpix.Client(server.url, frame_socket=server.frame_socket) as client:
            with client.buffer(frame.size) as out:
                rows = client.process(frame, out, format="raw").array[5:]
            client.fileno()
        del client, out
        assert server.status()["pool"]["in_use_bytes"] and np.array_equal(rows, frame[5:])
        del rows
        server.wait_until_idle()
        assert len(os.listdir("/proc/self/fd")) == descriptors
    finally:
        gc.enable()


def test_a_request_keeps_its_memory(server, frame):
    client = pinpix.Client(server.url, frame_socket=server.frame_socket)
    requests = [client.submit(frame.copy(), out, format="raw")
                for out in (None, client.buffer(frame.size))]
    client.submit(frame, client.buffer(frame.size))  # nobody waits for this one
    del client
    gc.collect()
    assert all(np.array_equal(request.result().array, frame) for request in requests)
    del requests
    gc.collect()
    server.wait_until_idle()


def test_new_buffers_recover_from_a_restart(start, sockets, frame, fails):
    path = sockets / "frames"
    server = start(f"--frame-socket={path}")
    client = pinpix.Client(server.url, frame_socket=path)
    out = client.buffer(frame.size)
    client.process(frame, out, format="raw")
    unread = client.submit(frame, out, format="raw")
    select.select([client], [], [], PATIENCE)
    server.kill()
    start(f"--frame-socket={path}")
    new = client.buffer(frame.size)
    unread.result()
    assert client.process(frame, new, format="raw").data == frame.tobytes()
    with fails("disconnected"):
        client.process(frame, out, format="raw")


FORKING = """
import os, sys, pinpix
client = pinpix.Client(sys.argv[1], frame_socket=sys.argv[2])
buffer = client.buffer(4)
buffer.data[:] = b"abcd"
settings = dict(src_format="gray", src_width=2, src_height=2, format="raw", color="gray")
if not os.fork():
    try:
        client.process(buffer, **settings)
    except pinpix.Error as error:
        print(error.code, "fork" in error.message)
    client.close()
    del buffer, client
    print(pinpix.Client(sys.argv[1]).process(b"efgh", **settings).data)
    sys.exit()
os.wait()
print(client.process(buffer, **settings).data)
client.submit(buffer, **settings)  # Python exits with a buffer, and a request in flight
"""


def test_a_forked_child_cannot_harm_its_parent(server):
    done = run(sys.executable, "-S", "-c", FORKING, server.url, server.frame_socket, text=True,
               env=PYTHON_ENV)
    assert (done.stdout, done.stderr) == ("misuse True\nb'efgh'\nb'abcd'\n", "")
    assert done.returncode == 0
