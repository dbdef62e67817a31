"""No byte of a reply depends on another request.

Two servers get the same damaged files and odd frames, and must answer alike, although all their
memory holds different bytes. glibc fills each heap with its own value. Each pool is filled with its
own noise at the start, and before every case each server gets its own picture of that size and
kind. TEST_ISOLATION_CASES sets the number of cases for each kind of file.
"""

import contextlib
import itertools
import os
import random
import struct
from pathlib import Path

import cv2
import image_files as files
import numpy as np
import pytest
from frame_client import Client
from frames import FORMATS, Frame
from image_files import picture, png_chunk, save
from profiles import TABLE, WIDE

FILES = Path(__file__).parent / "files"
CASES = int(os.environ.get("TEST_ISOLATION_CASES", 20))
RESULTS = [
    dict(format="raw"),
    dict(format="npy", color="rgba"),
    dict(format="npy", dtype="f16", width=37, height=29, fit="contain", icc="srgb"),
    dict(format="raw", color="gray", width=21),
    dict(format="jpeg"),
    dict(format="jpeg", width=51, rotate=90, subsampling=444),
    dict(format="jpeg", width=27, progressive=True),
    dict(format="png"),
    dict(format="webp", width=45),
    dict(format="webp", width=19, lossless=True),
]


def photo(seed, channels=3, height=45, width=67):
    rng = np.random.default_rng(seed)
    coarse = rng.integers(0, 224, (height // 8 + 1, width // 8 + 1, channels))
    grain = rng.integers(0, 32, (height, width, channels))
    return (coarse.repeat(8, 0).repeat(8, 1)[:height, :width] + grain).astype("u1")


def saved(format, mode="RGB", size=(45, 67), **options):
    return lambda seed: save(picture(photo(seed, 4, *size)).convert(mode), format, **options)


def jpeg(mode="RGB", **options):
    return saved("JPEG", mode, (139, 203), **options)


def by_opencv(extension, *options, scale=np.uint8(1)):
    return lambda seed: bytes(cv2.imencode(extension, photo(seed, 3, 139, 203) * scale, options)[1])


def run_lengths(seed):
    """Rows that end early, and a jump over some pixels."""
    rows = [np.dstack([row % 5 + 1, row]).tobytes() + b"\0\0" for row in photo(seed, 1, 40, 12)]
    data = b"".join(rows[:9]) + b"\0\2\3\4" + b"".join(rows[9:]) + b"\0\1"
    return files.bmp(67, 45, 8, data, method=1, palette=photo(seed, 3, 1, 256)[0])


def checked_in(name, height, width):
    """The earlier pictures are BMPs, since the tests may have no encoder for this format."""
    earlier = saved("BMP", size=(height, width))
    return lambda seed: earlier(seed) if seed else (FILES / name).read_bytes()


# Each makes a file from a seed. The name begins with the format.
KINDS = {
    "jpeg baseline": jpeg(),
    "jpeg 4:4:4 with a profile": jpeg(subsampling=0, icc_profile=WIDE),
    "jpeg grey": jpeg("L"),
    "jpeg progressive": jpeg(progressive=True),
    "jpeg restarts": by_opencv(".jpg", cv2.IMWRITE_JPEG_RST_INTERVAL, 3),
    "jpeg progressive restarts": by_opencv(".jpg", cv2.IMWRITE_JPEG_RST_INTERVAL, 5,
                                           cv2.IMWRITE_JPEG_PROGRESSIVE, 1),
    "jpeg cmyk": saved("JPEG", "CMYK"),
    "png rgba": saved("PNG", "RGBA", icc_profile=WIDE),
    "png palette": saved("PNG", "P", transparency=3),
    "png 16-bit": by_opencv(".png", scale=np.uint16(257)),
    "webp lossy": saved("WEBP", "RGBA"),
    "webp lossless": saved("WEBP", lossless=True),
    "webp animation": lambda seed: files.webp_animation((80, 60), [(6, 8, photo(seed))]),
    "gif interlaced": saved("GIF", "P"),
    "gif on a canvas": lambda seed: files.gif(photo(seed, 1)[..., 0] // 2, photo(seed, 3, 1, 128),
                                              screen=(80, 60), at=(5, 7)),
    "bmp": saved("BMP"),
    "bmp run lengths": run_lengths,
    "tiff lzw": saved("TIFF", "RGBA", compression="tiff_lzw"),
    "tiff jpeg": saved("TIFF", compression="jpeg", icc_profile=TABLE),
    "tiff fax": saved("TIFF", "1", compression="group4"),
    "tiff ycbcr": saved("TIFF", "YCbCr", compression="packbits"),
    "tiff tiles": lambda seed: files.tiff(photo(seed), tile=(16, 16), planar=True, deflate=True),
    "pnm binary": saved("PPM"),
    "pnm text": lambda seed: b"P2 67 45 255\n" + b" ".join(b"%d" % v for v in photo(seed, 1).flat),
    "heic": checked_in("whole.heic", 480, 640),
    "heic slice cut short": checked_in("slice-cut-short.heic", 480, 640),
    "heic slice missing": checked_in("slice-missing.heic", 480, 640),
    "heic grey": checked_in("vui-grey-limited.heic", 32, 64),
    "avif": checked_in("whole.avif", 480, 640),
    "avif 10-bit": checked_in("ycgco-10bit.avif", 32, 64),
}


def with_right_crcs(png):
    """Else nearly all damage would be found by them."""
    mended, rest = png[:8], png[8:]
    while len(rest) >= 12 + int.from_bytes(rest[:4], "big"):
        size, = struct.unpack_from(">I", rest)
        mended, rest = mended + png_chunk(rest[4:8], rest[8:8 + size]), rest[12 + size:]
    return mended + rest


def damaged(file, rng):
    """Headers are at either end, so the damage is often there."""
    near = rng.randrange(min(len(file), 300))
    at = rng.choice([near, len(file) - 1 - near, *rng.sample(range(len(file)), 2)])
    count = min(rng.choice([1, 2, 16, 300]), len(file) - at)
    file = rng.choice([
        file[:at + 1],
        file[:at] + file[-2:],
        file[:at] + file[at + count:],
        file[:at].ljust(len(file), b"\0"),
        files.patched(file, at, bytes(count)),
        files.patched(file, at, bytes(rng.randrange(256) for _ in range(count))),
        files.patched(file, at, bytes([file[at] ^ 1 << rng.randrange(8)])),
        files.patched(file, at, bytes([(file[at] + rng.choice([1, -1])) % 256])),
    ])
    return with_right_crcs(file) if file.startswith(b"\x89PNG") and rng.random() < 0.7 else file


@pytest.fixture(scope="module")
def servers(start_for_module, tmp_path_factory):
    pair = []
    for seed in (1, 2):
        # glibc does not fill the blocks that come from a thread's cache.
        env = {"MALLOC_PERTURB_": str(85 * seed), "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
        path = tmp_path_factory.mktemp("frames") / "s"
        server = start_for_module("--workers=1", "--jpeg-codec=gpu", "--png-codec=gpu",
                                  "--heic-codec=gpu",
                                  "--max-pixels=500000", f"--frame-socket={path}", env=env)
        server.twin, server.frame_socket = None, path
        # Each of the pool's size classes up to 448 KiB, on the host and on the device.
        for doubling, quarters in itertools.product(range(5), range(4, 8)):
            rows = quarters * 16 << doubling
            server.process(np.random.default_rng(seed).bytes(256 * rows), src_format="gray",
                           src_width=256, src_height=rows, rotate=180, format="raw").ok()
        pair.append(server)
    return pair


def same_reply(servers, earlier, body, params, case):
    replies = []
    for server, own_picture in zip(servers, earlier):
        server.process(own_picture, **params).ok()
        replies.append(server.process(body, **params))
    first, second = replies
    is_same = (first.status, first.body) == (second.status, second.body)
    assert is_same, f"case {case} with {params}: {first.status} and {second.status}"
    assert first.status < 500, f"case {case} with {params}: {first.body}"
    return first


@pytest.mark.parametrize("kind", KINDS)
def test_damaged_files(servers, kind):
    if kind.split()[0] not in servers[0].status()["formats"]:
        pytest.skip("this build does not read the format")
    file, *earlier = map(KINDS[kind], range(3))
    rng = random.Random(kind)
    for case in range(CASES):
        body = damaged(file, rng) if case else file
        reply = same_reply(servers, earlier, body, RESULTS[case % len(RESULTS)], case)
        if not case and "slice" not in kind:
            on_gpu = servers[0].target.backend == "cuda" and kind.startswith(("jpeg", "png"))
            is_other_kind = "cmyk" in kind or "interlaced" in kind
            assert (reply.stats["decoder"] == "pinpix-cuda") == (on_gpu and not is_other_kind)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind.startswith(("jpeg", "png"))])
@pytest.mark.parametrize("params", [{}, dict(color="gray"), dict(width=50, exact=False)], ids=str)
def test_a_failure_leaves_no_earlier_picture_in_a_shared_destination(servers, kind, params):
    """The GPU writes the destination before anybody knows that its decoder has given up."""
    file, *earlier = map(KINDS[kind], range(3))
    params, left = dict(params, format="raw"), []
    for server, own_picture in zip(servers, earlier):
        size = len(server.process(own_picture, **params).ok().body)
        with contextlib.closing(Client(server.frame_socket)) as client:
            source, _ = client.share(file[:-len(file) // 8] + file[-2:])
            destination, memory = client.share(bytes(size))
            ranges = [(number, 0, client.sizes[number]) for number in (source, destination)]
            reply = client.process(params, *ranges)
            left.append((reply["status"], bytes(memory)))
    assert left[0] == left[1] and left[0][0] == 422


@pytest.mark.parametrize("format", FORMATS)
def test_odd_frames(servers, format):
    """The body ends with the last pixel, so what follows it in its buffer is another request's."""
    rng = random.Random(format)
    for case in range(CASES // 2):
        width, height = (rng.choice([1, 2, 3, 15, 17, 33, rng.randrange(1, 130)]) for _ in "xy")
        frame = Frame(format, width, height, case)
        body, layout = frame.lay_out(padding=[rng.choice([0, 1, 3, 64]) for _ in frame.planes])
        earlier = [np.random.default_rng(seed).bytes(len(body) + 512) for seed in (1, 2)]
        params = {**layout, **RESULTS[case % len(RESULTS)], "antialias": rng.random() < 0.7}
        same_reply(servers, earlier, body, params, case).ok()
