"""Many sources in one call. process() gives the expected results."""

import asyncio
import io
import os
import random
import re
import signal
import threading

import numpy as np
import pinpix
import pytest
from PIL import Image, ImageSequence

from drivers import BUSY, GOOD, closed_port, reply, silence
from harness import PATIENCE, ROOT, wait_until
from long_jobs import large_png

FIXED = dict(width=8, height=6, fit="fill")


@pytest.fixture(params=["frame socket", "http"])
def either(request, client, server):
    return client if request.param == "frame socket" else pinpix.Client(server.url)


def codes(results):
    return [result.error and result.error.code for result in results]


def test_every_kind_of_source_and_failure_keeps_its_place(either, client, photo, frame, tmp_path):
    good = [photo, str(photo), photo.read_bytes(), frame, frame[::2], Image.fromarray(frame[5:])]
    bad = [tmp_path / "none.jpg", b"no image", b"", photo.read_bytes()[:900], frame / 2, "a\0b"]
    sources = [source for pair in zip(good, bad) for source in pair]
    results = either.process_many(iter([*sources, io.BytesIO(photo.read_bytes())]), width=9)
    assert codes(results[1::2]) == ["io", "unsupported_format", "bad_request", "bad_image",
                                    "bad_parameter", "bad_parameter"]
    assert "none.jpg: No such file" in results[1].error.message
    for result, source in zip(results[::2], [*good, photo]):
        expected = client.process(source, width=9)
        assert (result.data, result.stats["output"]) == (expected.data, expected.stats["output"])
    assert either.process_many([], np.zeros((0, 3)), []) == []


@pytest.mark.parametrize("where", ["own", "own over http", "shared", "buffer"])
def test_each_source_fills_its_slot_with_its_own_parameters(client, server, photo, where):
    shape = (150, 3, 6, 8)  # more than may be in flight
    buffer = client.buffer(int(np.prod(shape)) * 4)
    array = np.zeros(shape, "f4") if "own" in where else buffer.array(shape, "f32")
    kinds = [dict(crop=(1, 2, 30, 20), flip="h"), dict(crop=np.array([5.5, 0, 9, 9]), flip=False),
             {}, dict(flip=None, rotate=90), dict(filter="nearest", mean=[0.5] * 3)]
    common = dict(FIXED, preset="torchvision", flip="v")
    sender = pinpix.Client(server.url, busy_retries=0) if "http" in where else client
    results = sender.process_many([photo] * 150, buffer if where == "buffer" else array, kinds * 30,
                                  **common)
    expected = [client.process(photo, **{**common, **own}).array for own in kinds]
    assert np.array_equal(array, expected * 30)
    assert all(np.shares_memory(result.array, slot) for result, slot in zip(results, array))


@pytest.mark.parametrize("shared", [False, True])
def test_a_slot_takes_only_its_tensor(client, photo, frame, fails, shared):
    out = client.buffer(5 * 144).array((5, 6, 8, 3)) if shared else np.empty((5, 6, 8, 3), "u1")
    out[:] = 7
    with fails("misuse", "(6, 8, 3), but the result has the type uint8 and the shape (3, 6, 8)"):
        client.process_many([photo] * 5, out, layout="chw", **FIXED)
    with fails("misuse", "not one slot for each of 4 sources"):
        client.process_many([photo] * 4, out, **FIXED)
    each = [dict(layout="chw"), dict(width=6, height=8), dict(crop=[(0, 0, 9, 9)] * 2),
            dict(format="png"), dict(crop=[], stack=True)]
    assert codes(client.process_many([photo] * 5, out, each, **FIXED)) == ["misuse"] * 5
    assert (out == 7).all()

    results = client.process_many([photo, frame[:9], frame, frame[:, :9], b"?"], out, width=8)
    assert codes(results) == [None, "misuse", None, "misuse", "unsupported_format"]
    assert "the shape (2, 8, 3)" in results[1].error.message and (out[[1, 3, 4]] == 7).all()
    assert np.array_equal(out[2], client.process(frame, width=8, format="raw").array)


def test_a_value_stays_one_value(either, photo):
    each = [dict(flip="h&width=5"), {"width=5&flip": "h"}, dict(flip="h\0"), dict(flip=" H\n")]
    assert codes(either.process_many([photo] * 4, each=each)) == ["bad_parameter"] * 3 + [None]


def test_sources_of_all_sizes_pass_through_a_small_pool(start, sockets):
    """The library's buffer has 2 MiB here. It wraps, grows, and cannot hold the largest."""
    server = start(f"--frame-socket={sockets}/frames", "--pool-size=16M")
    client = pinpix.Client(server.url, frame_socket=sockets / "frames", busy_retries=0)
    rows = [*random.Random(1).choices(range(2, 300), k=90), 3000, 5, 9000, 7]
    frames = [np.full((count, 1001), level, np.uint8) for level, count in enumerate(rows)]
    results = client.process_many(frames, filter="area", format="raw", **FIXED)
    assert codes(results) == [None] * 92 + ["body_too_large", None]
    assert all(each.error or (each.array == level).all() for level, each in enumerate(results))
    assert results[0].stats["bytes"]["host_copied"] == frames[0].size

    server.kill()
    server = start(f"--frame-socket={sockets}/frames")
    assert codes(client.process_many(frames[:2])) == [None] * 2
    del client
    server.wait_until_idle()


def test_idle_clients_leave_the_pool_to_others(start, sockets, photo):
    start(f"--frame-socket={sockets}/frames", "--pool-size=64M")
    clients = [pinpix.Client(frame_socket=sockets / "frames", busy_retries=0) for _ in range(60)]
    assert all(codes(client.process_many([photo])) == [None] for client in clients)


def test_a_huge_bad_source_takes_no_room_from_the_next(start, sockets):
    start(f"--frame-socket={sockets}/frames", "--pool-size=64M")
    file = io.BytesIO()
    Image.new("RGB", (3600, 3600)).save(file, "PNG")
    client = pinpix.Client(frame_socket=sockets / "frames")
    results = client.process_many([bytes(31 << 20), file.getvalue()], width=32, format="raw")
    assert codes(results) == ["unsupported_format", None]


def test_cancelled_work_stops_and_spares_later_results(start, sockets):
    server = start(f"--frame-socket={sockets}/frames", "--workers=1")
    client = pinpix.Client(frame_socket=sockets / "frames")
    out = client.buffer(64 * 8 * 6 * 3).array((64, 6, 8, 3), "u8")
    cancelled = client.submit_many([large_png()] * 64, out, **FIXED)
    wait_until(lambda: server.status()["work"]["files"] > 32)
    cancelled.cancel()
    results = client.process_many([b"P5 1 1 255 x"] * 64, out, **FIXED)
    wait_until(lambda: not server.status()["work"]["files"])
    assert codes(results) == [None] * 64 and (out == ord("x")).all()
    server.wait_until_counted("requests_total:frame:499")


def test_shared_sources_are_not_copied_and_other_requests_go_on(client, server, frame, fails):
    shared = client.buffer(frame.size).array(frame.shape)
    shared[:] = frame
    others = [client.submit(shared, format="raw") for _ in range(64)]
    foreign = pinpix.Client(server.url, frame_socket=server.frame_socket).buffer(9)
    own, refused = client.process_many([shared[3:], foreign], format="raw")
    assert np.array_equal(own.array, frame[3:]) and own.stats["bytes"]["host_copied"] == 0
    assert "another client" in refused.error.message
    assert all(np.array_equal(request.result().array, frame) for request in others)


def test_an_array_of_paths_and_a_picture_that_did_not_load(either, photo):
    for kind in (str, object):
        assert codes(either.process_many(np.array([photo, photo], kind))) == [None, None]
    assert codes(either.process_many([None, photo])) == ["misuse", None]


def test_a_copy_in_shared_memory_is_checked_as_an_upload_is(client, fails):
    frame = dict(src_format="gray", src_width=64, src_height=48, format="raw")
    results = client.process_many([bytes(6144), bytes(3072), client.buffer(6144)], **frame)
    assert codes(results) == ["bad_parameter", None, None]
    with fails("bad_parameter", "fits yuyv"):
        client.process(bytes(6144), client.buffer(9216), **frame)


@pytest.mark.parametrize("kind", ["pages", "array", "files", "bytearray"])
def test_an_iterator_may_reuse_or_close_its_items(either, tmp_path, kind):
    levels = [10, 100, 200]
    pages = [Image.new("L", (8, 6), level) for level in levels]

    def sources():
        if kind == "pages":
            pages[0].save(tmp_path / "a.tif", save_all=True, append_images=pages[1:])
            with Image.open(tmp_path / "a.tif") as image:
                yield from ImageSequence.Iterator(image)
        elif kind == "array":
            frame = np.zeros((6, 8), "u1")
            for frame[:] in levels:
                yield frame
        else:
            data = bytearray()
            for index, page in enumerate(pages):
                page.save(tmp_path / "a.png")
                data[:] = (tmp_path / "a.png").read_bytes() + bytes(index)
                with open(tmp_path / "a.png", "rb") as file:
                    yield file if kind == "files" else data

    def each():
        own = {"crop": [0, 0, 0, 6]}
        for own["crop"][2] in (3, 4, 5):
            yield own

    results = either.submit_many(sources(), each=each(), format="raw").result()
    assert [result.array.mean() for result in results] == levels
    assert [result.array.shape[1] for result in results] == [3, 4, 5]
    assert [only.array.mean() for only, in either.batch(sources(), format="raw")] == levels


def test_an_iterators_shared_memory_is_not_copied_and_may_not_repeat(client, fails):
    large, frame = client.buffer(1 << 20), dict(src_format="gray", src_width=8, src_height=6)
    assert codes(client.process_many(iter([large]), **frame)) == [None]
    assert codes(client.batch(iter([large]), **frame)[0]) == [None]
    assert codes(client.process_many([large, large], **frame)) == [None, None]
    with fails("misuse", "the same shared memory twice"):
        client.process_many(iter([large, large]), **frame)


def test_an_earlier_frames_shape_does_not_vouch_for_a_turned_one(client, frame):
    common, out = dict(src_format="rgb", src_width=48, src_height=36), np.zeros_like(frame)
    client.process(frame.tobytes(), out, **common)
    results = client.process_many([frame.tobytes()], out[None], [dict(rotate=90)], **common)
    assert codes(results) == ["misuse"] and np.array_equal(out, frame)


def test_a_server_that_gives_no_shared_buffer_fails_the_whole_call(start, sockets, fails):
    path = sockets / "frames"
    server = start(f"--frame-socket={path}", "--pool-size=16M")
    client = pinpix.Client(frame_socket=path, busy_retries=0)
    with client.buffer(6 << 20), client.buffer(6 << 20), fails("busy", "no room"):
        client.process_many([b"x"] * 3)
    server.child.send_signal(signal.SIGSTOP)
    with fails("timeout"):
        pinpix.Client(frame_socket=path, timeout=0.05).process_many([b"x"] * 3)
    server.kill()


@pytest.mark.parametrize("taken, large", [(4 << 20, 5 << 20), (5632 << 10, 1 << 20)])
def test_no_room_for_one_large_source_harms_no_other(start, sockets, photo, taken, large):
    start(f"--frame-socket={sockets}/frames", "--pool-size=16M")
    client = pinpix.Client(frame_socket=sockets / "frames", busy_retries=0)
    with client.buffer(taken), client.buffer(taken):
        assert codes(client.process_many([photo, bytes(large), photo])) == [None, "busy", None]


def test_what_fails_the_whole_call(client, photo, mock, fails):
    with closed_port() as url, fails("unreachable", url):
        pinpix.Client(url).submit_many([photo] * 200).result()
    for count, words in ((1, "fewer dicts"), (3, "more dicts")):
        with fails("misuse", words):
            client.process_many([photo] * 2, each=[{}] * count)
    for sources in (photo, io.BytesIO(b"a\nb")):
        with pytest.raises(TypeError):
            client.process_many(sources)
    odd = pinpix.Client(mock(BUSY, GOOD, reply(200, b"rgb")).url)
    assert odd.process_many([b"x"])[0].data == b"rgb"
    assert codes(odd.process_many([b"x"])) == ["bad_reply"]


def test_submitted_work_ends_with_no_further_call(client, photo):
    outs, ended = np.zeros((2, 100, 6, 8, 3), "u1"), threading.Event()
    first, second = (client.submit_many([photo] * 100, out, **FIXED) for out in outs)
    second.add_done_callback(lambda _: ended.set())
    assert ended.wait(PATIENCE) and first.done() and codes(second.result()) == [None] * 100
    assert (outs == client.process(photo, format="raw", **FIXED).array).all()

    async def main():
        return await asyncio.gather(client.submit_many([photo]), client.submit(photo))

    (one,), other = asyncio.run(main())
    assert one.data == other.data


def test_a_callback_cannot_wait_for_its_own_thread(mock):
    release, found = threading.Event(), []
    client = pinpix.Client(mock(lambda _: release.wait(PATIENCE) and GOOD, GOOD).url)
    first, second = (client.submit_many([b"x"]) for _ in range(2))

    def wait_for_both(_):
        found.append(first.result()[0].data)
        try:
            second.result(1)
        except pinpix.Error as error:
            found.append(error.code)

    first.add_done_callback(wait_for_both)
    release.set()
    assert second.result(PATIENCE)[0].data == b"rgb" and found == [b"rgb", "misuse"]


def test_giving_up(mock, fails):
    server = mock(silence)
    client = pinpix.Client(server.url)
    running, queued, last = (client.submit_many([b"x"]) for _ in range(3))
    wait_until(lambda: server.seen)
    with fails("timeout", "still in flight"):
        running.result(0.01)
    queued.cancel()
    assert queued.done() and not running.done()
    client.close()
    for request in (running, queued, last):
        with fails("cancelled"):
            request.result(PATIENCE)
    assert len(server.seen) == 1


def test_a_signals_handler_may_close_the_client(mock, fails):
    client = pinpix.Client(mock(lambda to: os.kill(os.getpid(), signal.SIGUSR1) or silence(to)).url)
    before = signal.signal(signal.SIGUSR1, lambda *_: client.close())
    try:
        with fails("cancelled"):
            client.process_many([b"x"])
    finally:
        signal.signal(signal.SIGUSR1, before)


def test_the_recipe_for_training(either, tmp_path):
    """A picture's grey starts at its label on the left, and grows by 9 to the right."""
    section = (ROOT / "docs/recipes.md").read_text().split("## Feeding a training loop")[1]
    names = {}
    exec(re.search(r"```python\n(.*?)```", section, re.S)[1], names)
    samples = [(tmp_path / f"{level}.png", 20, 30, level) for level in range(0, 200, 10)]
    for path, width, height, level in samples:
        Image.fromarray(np.tile(np.linspace(level, level + 9, width), (height, 1)).astype("u1")
                        ).save(path)
    random.seed(1)
    labels, flips = [], set()
    for images, batch in names["batches"](either, samples, 8):
        levels = (images[:, 0] * 0.229 + 0.485) * 255
        assert (levels.mean(axis=(1, 2)) // 10 * 10).tolist() == batch
        labels += batch
        flips.update(levels[:, 0, 0] > levels[:, 0, -1])
    assert labels == list(range(0, 200, 10)) and flips == {False, True}
