"""The pool: reuse, its cap, and that no request sees another's bytes."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from forms import batch, parts_of
from frames import Frame
from reference import distance, flat, jpeg, noise, png

CAP = 200 << 20
VGA, VGA_PARAMS = Frame("nv12", 640, 480).lay_out()


def pools(server):
    status = server.status()
    return [status[name] for name in ("pool", "device_pool") if name in status]


def allocations(server):
    return [pool["allocations"] for pool in pools(server)]


def assert_within_cap(server):
    for pool in pools(server):
        assert pool["in_use_bytes"] <= pool["allocated_bytes"] <= pool["capacity_bytes"] == CAP


@pytest.fixture(scope="module")
def small(start_for_module):
    return start_for_module(f"--pool-size={CAP}", f"--device-pool-size={CAP}", "--workers=4",
                            "--heic-codec=cpu")  # whose decoders would take some of the pool


def test_the_first_request_allocates_and_the_rest_reuse(small):
    """The file's first test, so that the pool starts empty."""
    requests = [
        (jpeg(noise(320, 240)), {"width": 100}),
        (png(noise(320, 240, 4)), {"width": 50, "height": 50, "fit": "contain"}),
        (VGA, {"width": 64, "format": "npy", "dtype": "f32", "antialias": False, **VGA_PARAMS}),
    ]

    hits = {}  # by route, since the machine's load can move a request to the other processor
    for index, (body, params) in list(enumerate(requests)) * 6:
        before = allocations(small)
        stats = small.process(body, **params).stats
        small.wait_until_idle()
        assert stats["pool_hit"] == (allocations(small) == before)
        route = index, stats["decoder"], stats["encoder"], stats["launches"]
        hits.setdefault(route, []).append(stats["pool_hit"])

    very_first = next(iter(hits.values()))[0]
    repeats = [hit for on_route in hits.values() for hit in on_route[1:]]
    assert not very_first and repeats and all(repeats), hits


def test_a_48_megapixel_photo_and_vga_frames_share_a_small_pool(small):
    """Either large request takes most of the pool, in a class of its own."""
    photo = jpeg(flat(8000, 6000, (200, 100, 50)))
    frame = small.process(VGA, width=320, **VGA_PARAMS).ok().body

    reply = small.process(photo, width=80, filter="nearest", format="raw")
    assert distance(reply.pixels(), (200, 100, 50)) <= 2
    assert pools(small)[0]["allocated_bytes"] >= 8000 * 6000 * 3
    assert small.process(VGA, width=320, **VGA_PARAMS).body == frame

    reply = small.process(jpeg(flat(6000, 5000, (9, 9, 9))), width=80, filter="nearest")
    assert distance(reply.pixels(), 9) <= 2
    assert pools(small)[0]["allocated_bytes"] < 8000 * 6000 * 3 + 6000 * 5000 * 3
    assert small.process(VGA, width=320, **VGA_PARAMS).body == frame
    assert_within_cap(small)


def test_what_could_never_fit_is_a_422(small):
    file = png(noise(4, 4))
    reply = small.process(file, width=5000, format="raw", dtype="f32")
    reply.refused(422, "too_many_pixels", "pool-size")
    small.process(file, width=8).ok()


@pytest.mark.cpu_only
def test_requests_that_fit_only_one_by_one_take_turns(small):
    file = jpeg(flat(6400, 5600, (77, 77, 77)))
    with ThreadPoolExecutor(4) as clients:
        replies = [clients.submit(small.process, file, width=8, filter="nearest") for _ in range(4)]
        for reply in replies:
            assert distance(reply.result().pixels(), 77) <= 1
            assert_within_cap(small)


@pytest.mark.cpu_only
def test_stalled_uploads_leave_room_for_work(small):
    small.wait_until_idle()
    stalled = [small.begin_post("/v1/process", {"Content-Length": 40 << 20}, b"x") for _ in "1234"]
    small.wait_until_in_use(80 << 20)
    small.process(jpeg(flat(4000, 4000, (1, 2, 3))), width=8, filter="nearest").ok()
    for sock in stalled:
        sock.close()
    small.wait_until_idle()


@pytest.mark.parametrize("params", [
    {"format": "jpeg", "width": 37},
    {"format": "jpeg", "width": 150, "color": "gray"},
    {"format": "jpeg"},
    {"format": "png", "width": 61, "height": 90, "fit": "contain"},
    {"format": "raw", "width": 61, "height": 9, "fit": "contain", "antialias": False},
    {"format": "npy"},
    {"format": "npy", "width": 33, "height": 33, "fit": "contain", "dtype": "f16", "layout": "chw",
     "crop": [(0, 0, 9, 50), (5, 5, 50, 9)]},
], ids=lambda params: "-".join(map(str, list(params.values())[:4])))
def test_no_reply_depends_on_what_the_buffers_held(server, params):
    """Before each try, a slightly larger picture leaves its own bytes in the same buffers."""
    file, bodies = jpeg(noise(203, 131)), set()
    larger = {k: v + 3 if k in ("width", "height") else v for k, v in params.items()}
    for dirt in (flat(208, 136, (0, 0, 0)), flat(208, 136, (255, 0, 255)), noise(208, 136, 3, 1)):
        server.wait_until_idle()
        server.process(jpeg(dirt), **larger, background="123456").ok()
        server.wait_until_idle()
        bodies.add(server.process(file, **params).ok().body)
    assert len(bodies) == 1


def test_a_short_upload_is_not_completed_by_an_earlier_one(server):
    for body, params in ((jpeg(noise(99, 99)), {}), (png(noise(99, 99)), {}), (VGA, VGA_PARAMS)):
        server.process(body, width=9, **params).ok()
        server.wait_until_idle()
        server.process(body[:-200], width=9, **params).refused(422, "bad_image")


def test_batches_at_once_keep_their_files_apart(server):
    def send(client):
        colours = [(client * 30, file * 30, 7) for file in range(8)]
        outputs = [{"width": 20}, {"width": 31, "format": "raw"}]
        parts = parts_of(batch(server, [png(flat(64, 64, c)) for c in colours], outputs))
        seen = [np.unique(part.pixels().reshape(-1, 3), axis=0).tolist() for part in parts.values()]
        assert seen == [[list(colour)] for colour in colours for _ in outputs]

    with ThreadPoolExecutor(8) as clients:
        list(clients.map(send, range(8)))
