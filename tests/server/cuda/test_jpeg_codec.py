"""The GPU's JPEG codec. Every reply is also compared with the CPU back end's, by the harness."""

import io
import random
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import reference as ref
from forms import batch, parts_of
from harness import shared, shared_names
from PIL import Image
from profiles import GRAY, TABLE, WIDE
from reference import flat, noise, png

GPU, CPU = "pinpix-cuda", "libjpeg-turbo"


def jpeg(pixels, **options):
    file = io.BytesIO()
    Image.fromarray(pixels.squeeze(2) if pixels.shape[2] == 1 else pixels).save(
        file, "JPEG", **{"quality": 90, **options}
    )
    return file.getvalue()


PICTURE = ref.smooth(400, 300) // 2 + noise(400, 300) // 4


@pytest.fixture(scope="module")
def forced(target, start_for_module):
    if target.backend != "cuda":
        pytest.skip("the CPU back end has no JPEG codec of its own")
    return start_for_module("--jpeg-codec=gpu", "--png-codec=gpu")


def coders(reply):
    return reply.stats["decoder"], reply.stats["encoder"], reply.stats.get("fallback")


@pytest.mark.parametrize("name", shared_names("bench/*.jpg", "photos/*.jpg"))
def test_by_default_the_gpu_codes_every_photo_and_only_files_cross_the_bus(server, forced, name):
    file = shared(name)
    if server.target.in_place:  # the smallest Jetson's GPU is slower than a fast core
        server = forced
    reply = server.process(file, width=512, height=512)
    assert coders(reply) == (GPU, GPU, None)

    moved, scan = reply.stats["bytes"], reply.body.index(b"\xff\xda") + 14
    made = len(reply.body) - scan - 2
    if server.target.in_place:
        assert reply.stats["zero_copy"] and made < moved["mapped"] < len(file) + made
    else:
        assert 0 < moved["h2d"] < len(file) and moved["d2h"] == made
    assert moved["host_copied"] == 0 and reply.stats["ms"]["decode"] > 0


@pytest.mark.parametrize("name", shared_names("jpeg/*"))
def test_every_kind_of_jpeg_gives_libjpegs_pixels(forced, name):
    other_kind = re.search(r"arith|cmyk|ycck|[-_]rgb|411|2x1_1x2|ycbcr\.|1x1\.jpg", name)
    for params in ({"format": "raw"}, {"width": 9}, {"width": 40, "color": "gray"}):
        decoder, _, fallback = coders(forced.process(shared(name), icc="drop", **params))
        assert (decoder, fallback) == ((CPU, "other_kind") if other_kind else (GPU, None))


@pytest.mark.parametrize("subsampling", [0, 1, 2, "gray"])
@pytest.mark.parametrize("coding", [{}, {"optimize": True}, {"progressive": True}], ids=str)
def test_every_scale_and_layout(forced, subsampling, coding):
    pixels = np.tile(PICTURE, (4, 4, 1))[:1163, :1597]
    options = {} if subsampling == "gray" else {"subsampling": subsampling}
    file = jpeg(pixels if options else pixels[..., :1], quality=60, **coding, **options)
    for width in (700, 390, 150, 24):
        for params in ({}, {"format": "png", "exact": False}):
            assert forced.process(file, width=width, **params).stats["decoder"] == GPU


@pytest.mark.parametrize("color", ["gray", "rgb"])
def test_every_quality_on_flat_and_noisy_pictures(forced, color):
    for quality in range(1, 101):
        size = (17 + quality % 19, 9 + quality % 23)
        pixels = noise(*size) if quality % 3 else flat(*size, (quality, 255, 0))
        reply = forced.process(png(pixels), format="jpeg", quality=quality, color=color)
        assert coders(reply) == (GPU, GPU, None)
        assert forced.process(reply.body, format="raw").stats["decoder"] == GPU


@pytest.mark.parametrize("optimize", [False, True])
def test_flat_regions_stay_on_the_gpu(forced, optimize):
    page = flat(4000, 3000, (200, 30, 90)).copy()
    for _ in ("all flat", "with a mark"):
        reply = forced.process(jpeg(page, optimize=optimize), width=64)
        assert coders(reply) == (GPU, GPU, None)
        page[1400:1440, 300:900] = noise(600, 40)


@pytest.mark.parametrize("progressive", [False, True])
def test_libjpeg_decides_on_damaged_files(forced, progressive):
    dice, file, outcomes = random.Random(6), jpeg(PICTURE, progressive=progressive), set()
    for _ in range(60):
        damaged = bytearray(file[: dice.choice([len(file), dice.randrange(700, len(file))])])
        damaged[dice.randrange(len(damaged) - 90, len(damaged))] ^= dice.randrange(1, 256)
        damaged[dice.randrange(620, len(damaged))] ^= dice.choice([0, 1, 64])
        reply, expected = (s.process(bytes(damaged), width=150) for s in (forced, forced.twin))
        assert (reply.status, reply.body) == (expected.status, expected.body)
        outcomes.add(reply.stats["decoder"] if reply.status == 200 else reply.status)
    assert {GPU, 422} <= outcomes
    forced.wait_until_counted("jpeg_fallbacks_total:block_count")


@pytest.mark.parametrize("subsampling", [0, 1, 2])
def test_the_gpu_applies_a_matrix_profile(forced, subsampling):
    file = jpeg(PICTURE[:, :391], subsampling=subsampling, icc_profile=WIDE)
    for params in ({"format": "raw"}, {}, {"width": 90}, {"width": 20, "color": "gray"}):
        reply = forced.process(file, icc="srgb", **params)
        assert reply.stats["decoder"] == GPU and "fallback" not in reply.stats
        assert reply.body != forced.process(file, icc="drop", **params).body


def test_other_profiles_are_applied_on_the_cpu(forced):
    for pixels, profile in ((PICTURE[:, :391], TABLE), (PICTURE[..., :1], GRAY)):
        file = jpeg(pixels, icc_profile=profile)
        for params in ({"format": "npy"}, {"format": "png"}, {}, {"width": 90}):
            assert forced.process(file, icc="srgb", **params).stats["decoder"] == CPU
        assert forced.process(file).stats["decoder"] == GPU


def test_auto_keeps_a_lone_tiny_picture_on_the_cpu(start, forced):
    server, tiny = start(), jpeg(PICTURE[:60, :80])
    reply = server.process(tiny, width=40)
    assert coders(reply) == (CPU, CPU, None) and reply.stats["launches"] == 0
    if not server.target.in_place:
        assert coders(server.process(jpeg(PICTURE), width=200)) == (GPU, GPU, None)


def test_the_flag_keeps_it_all_on_the_cpu(start, forced):
    reply = start("--jpeg-codec=cpu").process(jpeg(PICTURE), width=200)
    assert coders(reply) == (CPU, CPU, None) and reply.stats["launches"] > 0


def test_a_progressive_files_coefficients_cross_the_bus(server, forced):
    file, blocks = jpeg(PICTURE[:288, :384], progressive=True), 288 * 384 // 64
    for color, size in (("rgb", 192 * blocks), ("gray", 128 * blocks)):
        reply = server.process(file, width=100, color=color, format="raw", exact=False)
        moved = reply.stats["bytes"]
        assert coders(reply) == (GPU, "none", None) and reply.stats["ms"]["decode"] > 0
        expected = (0, size + len(reply.body)) if server.target.in_place else (size, 0)
        assert (moved["h2d"], moved["mapped"]) == expected


@pytest.mark.parametrize("profile, converter", [(WIDE, GPU), (TABLE, CPU)], ids=["matrix", "table"])
def test_a_progressive_file_serves_several_decodes(forced, profile, converter):
    file = jpeg(PICTURE, progressive=True, icc_profile=profile)
    outputs = [{"width": 20}, {"icc": "srgb", "format": "png"}, {"width": 150, "color": "gray"}, {}]
    parts = parts_of(batch(forced, [file], outputs)).values()
    assert [part.body for part in parts] == [forced.twin.process(file, **o).body for o in outputs]
    assert [part.stats["decoder"] for part in parts] == [GPU, converter, GPU, GPU]


def test_irregular_scans_are_left_to_libjpeg(forced):
    file = jpeg(PICTURE, progressive=True)
    reply = forced.process(file[: file.rindex(b"\xff\xc4")] + b"\xff\xd9", width=200)
    assert coders(reply) == (CPU, GPU, "other_kind")


def test_a_pool_too_small_for_the_gpus_decode_falls_back(start, forced):
    server = start("--pool-size=3M", "--device-pool-size=1536K", "--jpeg-codec=gpu")
    reply = server.process(jpeg(np.tile(PICTURE, (6, 6, 1)), quality=30), width=200)
    assert coders(reply) == (CPU, CPU, "pool_size")


def test_the_outputs_of_a_batch_share_the_gpus_decode(forced):
    outputs = [{"width": 300}, {"format": "npy"}, {"width": 50, "format": "png"}, {}]
    files = [jpeg(PICTURE), jpeg(PICTURE, progressive=True), jpeg(PICTURE)[:5000]]
    parts = parts_of(batch(forced, files, outputs, exact=True))
    for name, part in parts.items():
        f, o = map(int, name.split("-"))
        assert part.body == forced.twin.process(files[f], exact=True, **outputs[o]).body
    assert (parts["0-0"].stats["decoder"], parts["0-0"].stats["decode_uses"]) == (GPU, 4)
    assert parts["1-0"].stats["decoder"] == GPU


def test_under_mixed_load_requests_share_launches_and_nothing_else(forced):
    file, large = jpeg(PICTURE), jpeg(np.tile(PICTURE, (7, 7, 1)), quality=40)
    frame = dict(src_format="yuyv", src_width=64, src_height=48)
    jobs = [
        (file, dict(width=201)),
        (file, dict(width=33, color="gray", rotate=90)),
        (file, dict(width=64, height=64, fit="contain", format="npy", dtype="f16")),
        (jpeg(PICTURE, subsampling=0, optimize=True), dict(quality=30)),
        (jpeg(PICTURE, progressive=True), dict(width=120)),
        (file[:9000], dict(width=100)),
        (jpeg(flat(500, 500, (9, 9, 9))), dict(width=100)),
        (png(noise(90, 70, 4)), dict(width=50)),
        (noise(64, 48, 2).tobytes(), dict(frame, width=99)),
    ] * 8 + [(large, dict(width=100))]
    expected = [forced.twin.process(body, **params).body for body, params in jobs]

    def send(index):
        """As a list, so that the harness does not hold the load up by asking its twin."""
        body, params = jobs[index]
        return forced.process([body], {"Content-Length": str(len(body))}, **params)

    largest = 1
    for _ in range(20):
        with ThreadPoolExecutor(48) as clients:
            replies = list(clients.map(send, range(len(jobs))))
        assert [reply.body for reply in replies] == expected
        largest = max(largest, *(r.stats["batch"] for r in replies if r.status == 200))
        if largest > 1:
            break
    assert forced.process(file, width=201).stats["batch"] == 1
    forced.wait_until_counted("gpu_batch_size_count")
    if largest == 1:
        pytest.skip("this client never got far enough ahead of the server to make requests wait")


def test_a_download_that_ends_in_zeros_is_refused(forced):
    file = jpeg(noise(64, 64), quality=98)
    for server in (forced, forced.twin):
        server.process(file[:2000].ljust(1 << 16, b"\0")).refused(422, "bad_image", "missing")


def test_what_follows_the_picture_stays_off_the_gpu(forced):
    file = jpeg(PICTURE[:64, :64, :1])
    for whole, status in ((file, 200), (file[:-900], None)):
        body = whole + bytes(4 << 20) + b"the end of a video"
        reply = forced.process(body, width=20)
        assert reply.status == (status or forced.twin.process(body, width=20).status)
        if reply.status == 200:
            assert reply.stats["bytes"]["h2d"] + reply.stats["bytes"]["mapped"] < 32 << 10
