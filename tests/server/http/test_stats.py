"""Pinpix-Stats and Server-Timing: their shape, and what each target says that it moved."""

import re

import pytest
from forms import batch, parts_of
from frames import FORMATS, Frame
from reference import jpeg, noise, png

STAGES = ["receive", "queue", "decode", "h2d", "kernel", "d2h", "encode", "total"]
PICTURE = noise(200, 120)


def expected_launches(target, on_a_gpu):
    """The double runs no kernels. It counts calls to the launchers, and a plan must need one."""
    return {"cpu": 0, "double": 1, "gpu": on_a_gpu}[target.name.split(":")[0]]


def assert_transfers(target, stats, source_bytes, result_bytes, launches=2):
    moved = stats["bytes"]
    assert (stats["backend"], stats["memory"]) == (target.backend, target.memory)
    assert moved["host_copied"] == 0
    assert stats["zero_copy"] is target.in_place
    assert stats["launches"] == expected_launches(target, launches)
    if target.in_place:
        assert (moved["h2d"], moved["d2h"]) == (0, 0)
        assert moved["mapped"] >= source_bytes + result_bytes
    elif target.backend == "cuda":
        assert (moved["h2d"], moved["d2h"], moved["mapped"]) == (source_bytes, result_bytes, 0)
    else:
        assert (moved["h2d"], moved["d2h"], moved["mapped"]) == (0, 0, 0)


@pytest.fixture(scope="module")
def server(start_for_module):
    """So that a file's pixels cross the bus, whichever processor would decode it sooner."""
    return start_for_module("--jpeg-codec=cpu", "--png-codec=cpu")


def test_shape(server):
    file = jpeg(PICTURE)
    reply = server.process(file, width=50)
    stats = reply.stats
    assert len(reply.headers["Pinpix-Stats"]) < 1500
    assert stats["device"] == server.status()["device"] != ""
    assert (stats["decoder"], stats["encoder"]) == ("libjpeg-turbo", "libjpeg-turbo")
    assert stats["batch"] == stats["decode_uses"] == 1
    assert isinstance(stats["pool_hit"], bool)
    assert set(stats["bytes"]) >= {"received", "host_copied", "h2d", "d2h", "mapped", "sent"}
    assert (stats["bytes"]["received"], stats["bytes"]["sent"]) == (len(file), len(reply.body))
    assert stats["source"] == {"format": "jpeg", "width": 200, "height": 120}
    assert stats["output"] == {"format": "jpeg", "width": 50, "height": 30, "channels": 3}
    assert stats["to_source"] == [4, 0, 0, 0, 4, 0]


def test_times(server):
    reply = server.process(jpeg(noise(640, 480)), width=320)
    ms = reply.stats["ms"]
    timing = dict(re.findall(r"(\w+);dur=([\d.]+)", reply.headers["Server-Timing"]))
    assert list(timing) == list(ms) == STAGES
    for stage in STAGES:
        assert float(timing[stage]) == pytest.approx(ms[stage], abs=0.002)
        assert 0 <= ms[stage] <= ms["total"]
    assert min(ms["decode"], ms["kernel"], ms["encode"]) > 0
    if server.target.backend == "cpu" or server.target.in_place:
        assert ms["h2d"] == ms["d2h"] == 0


@pytest.mark.parametrize("encode", [png, jpeg])
@pytest.mark.parametrize("params, result_bytes", [
    ({"format": "png"}, 50 * 30 * 3),
    ({"format": "jpeg", "exact": True}, 50 * 30 * 3),
    ({"format": "raw", "color": "gray"}, 50 * 30),
    ({"format": "raw", "antialias": False}, 50 * 30 * 3),
    ({"format": "npy", "dtype": "f32", "layout": "chw"}, 50 * 30 * 3 * 4),
])
def test_transfers_of_a_file(server, encode, params, result_bytes):
    stats = server.process(encode(PICTURE), width=50, **params).stats
    assert_transfers(server.target, stats, PICTURE.size, result_bytes)


@pytest.mark.parametrize("format", FORMATS)
def test_a_frame_is_moved_as_it_came(server, format):
    body, params = Frame(format, 200, 120).lay_out()
    stats = server.process(body, width=50, format="raw", **params).stats
    assert_transfers(server.target, stats, len(body), 50 * 30 * 3)


def test_inexact_grey_moves_luma_alone(server):
    body, params = Frame("nv12", 200, 120).lay_out()
    for file, params in ((body, params), (jpeg(PICTURE), {})):
        stats = server.process(file, width=80, color="gray", **params).stats
        assert_transfers(server.target, stats, 200 * 120, 80 * 48)


def test_padding_takes_one_more_launch_on_a_gpu(server):
    stats = server.process(png(PICTURE), width=50, height=50, fit="contain").stats
    assert_transfers(server.target, stats, PICTURE.size, 50 * 50 * 3, launches=3)


@pytest.mark.parametrize("count", [1, 7, 256])
@pytest.mark.parametrize("fit, launches", [("fill", 2), ("contain", 3)])
def test_launches_do_not_grow_with_the_crops(server, count, fit, launches):
    crops = [(0, 0, 200, 120)] + [(i % 150, i % 90, 10 + i % 31, 20) for i in range(1, count)]
    stats = server.process(png(PICTURE), crop=crops, stack=True, width=16, height=16, fit=fit,
                           format="raw").stats
    assert_transfers(server.target, stats, PICTURE.size, count * 16 * 16 * 3, launches)


@pytest.mark.parametrize("format", ["png", "jpeg", "raw", "npy"])
def test_a_request_that_changes_no_pixel_skips_the_back_end(server, format):
    stats = server.process(png(PICTURE), format=format).stats
    assert (stats["launches"], stats["zero_copy"], stats["ms"]["kernel"]) == (0, False, 0)
    assert not any(stats["bytes"][name] for name in ("h2d", "d2h", "mapped", "host_copied"))


def test_decode_uses_counts_the_outputs_that_shared_a_decode(server):
    def uses(**defaults):
        outputs = [{"width": 150}, {"width": 120, "format": "png"}, {"width": 10}]
        parts = parts_of(batch(server, [jpeg(PICTURE)], outputs, **defaults))
        return [part.stats["decode_uses"] for part in parts.values()]

    assert uses(exact=True) == [3, 3, 3]
    assert uses() == [2, 2, 1]  # the smallest shrinks while decoding
