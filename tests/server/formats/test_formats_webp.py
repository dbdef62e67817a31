"""Reading and writing WebP."""

import re
import socket
import struct
from pathlib import Path

import image_files as files
import numpy as np
import pytest
from harness import is_sanitized, wait_until
from image_files import assert_close, decoded, load, noise, patched, save, smooth
from long_jobs import begin


@pytest.mark.cpu_only
@pytest.mark.parametrize("lossless", [False, True])
@pytest.mark.parametrize("shape", [(1, 1, 3), (17, 33, 3), (17, 33, 4)])
def test_input(server, shape, lossless):
    file = save(noise(*shape), "WEBP", lossless=lossless)
    assert_close(decoded(server, file), load(file))


@pytest.mark.cpu_only
def test_first_frame_lies_on_a_clear_canvas(server):
    file = files.webp_animation((20, 12), [(14, 4, noise(8, 6)), (0, 0, noise(12, 20))])
    expected = np.zeros((12, 20, 4), "u1")
    expected[4:, 14:] = files.as_rgba(noise(8, 6))
    decoded(server, save(noise(12, 20, 4), "PNG"))  # dirties the pool's buffer
    assert_close(decoded(server, file), expected)


@pytest.mark.cpu_only
def test_frame_that_does_not_fit_its_canvas(server):
    outside = files.webp_animation((20, 12), [(16, 4, noise(8, 6))])
    server.process(outside).refused(422, "bad_image", "canvas")
    still = patched(save(noise(8, 6, 4), "WEBP"), 24, b"\x20")
    server.process(still).refused(422, "bad_image", "canvas")


@pytest.mark.parametrize("size", [(1, 1), (33, 47), (64, 96)])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_output(server, channels, size):
    pixels = smooth(*size, channels)
    reply = server.process(save(pixels, "PNG"), format="webp", quality=95)
    assert reply.headers["Content-Type"] == "image/webp"
    assert reply.stats["encoder"] == "libwebp"
    got, expected = load(reply.body).astype(int), files.as_rgba(pixels)
    assert_close(got[..., 3], expected[..., 3])
    assert np.abs(got - expected).mean() < 2


def test_grey_output(server):
    file = save(smooth(33, 47), "PNG")
    got = server.process(file, format="webp", color="gray", quality=95).pixels()
    assert np.ptp(got, axis=2).max() <= 1
    assert np.abs(got[..., 0].astype(int) - load(file, "L")).mean() < 1


@pytest.mark.cpu_only
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_quality_trades_size(server, channels):
    """Noise at quality 100 is also the largest file that the output buffer must hold."""
    file = save(255 * noise(192, 304, channels, 1), "PNG")
    sizes = [len(server.process(file, format="webp", quality=q).ok().body) for q in (1, 50, 100)]
    assert sizes[0] < sizes[1] < sizes[2]


@pytest.mark.cpu_only
def test_longest_side(server):
    file, params = save(smooth(4, 4), "PNG"), {"format": "webp", "fit": "fill", "height": 2}
    assert server.process(file, width=16383, **params).image().size == (16383, 2)
    server.process(file, width=16384, **params).refused(400, "bad_parameter", 16383)


def lossless_with_many_codes():
    """1024x1024 black pixels, where each block of 4x4 has Huffman codes of its own."""
    def bits(*fields):
        return "".join(f"{value:0{count}b}"[::-1] for value, count in fields)

    one_symbol = bits((1, 1), (0, 3))
    # The only code length in use is 8, the twelfth in the format's order, and there are 256 of it.
    all_bytes = bits((0, 1), (8, 4), (0, 33), (1, 3), (1, 1), (3, 3), (254, 8))
    stream = bits((0x2F, 8), (1023, 14), (1023, 14), (0, 4), (0, 1), (0, 1), (1, 1), (0, 3), (0, 1))
    stream += all_bytes * 2 + one_symbol * 3 + "".join(f"{i:016b}" for i in range(65536))
    stream += one_symbol * 5 * 65536 + "0" * 64
    data = np.packbits(np.frombuffer(stream.encode(), "u1") & 1, bitorder="little").tobytes()
    return files.riff_chunk(b"RIFF", b"WEBP" + files.riff_chunk(b"VP8L", data))


@pytest.mark.cpu_only
def test_tables_that_would_take_far_more_memory_than_the_picture(server):
    if is_sanitized(server.target):
        pytest.skip("a sanitizer's allocator cannot be limited")
    server.process(lossless_with_many_codes()).refused(422, "bad_image", "far more memory")


def cpu_ticks(server):
    """Only the workers', since each request for the status adds to other threads'."""
    threads = [path.read_text() for path in Path(f"/proc/{server.child.pid}/task").glob("*/stat")]
    return sum(int(ticks) for stat in threads if "worker)" in stat for ticks in stat.split()[13:15])


@pytest.mark.cpu_only
def test_lossy_result_with_alpha_stops_when_its_client_leaves(start):
    """Nearly all the work is the alpha's. What follows the leaving is compared with the whole."""
    server = start("--workers=1")
    mapped = re.search(r"libwebp\.so\.([\d.]+)", Path(f"/proc/{server.child.pid}/maps").read_text())
    if mapped and tuple(map(int, mapped[1].split("."))) < (7, 1, 4):
        pytest.skip("before libwebp 1.2.3, the lossless encoder can be stopped only late")
    alpha = smooth(3000, 3000, 1) + noise(3000, 3000, 1, 6)
    pixels = np.pad(alpha, ((0, 0), (0, 0), (3, 0)))
    body, params = pixels.tobytes(), dict(src_format="rgba", src_width=3000, src_height=3000)
    began = cpu_ticks(server)
    server.process(body, format="webp", **params).ok()
    whole, began = cpu_ticks(server) - began, cpu_ticks(server)
    with begin(server, body, format="webp", **params) as sock:
        # A reset is noticed at once, but a plain close only after a fixed time.
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        wait_until(lambda: cpu_ticks(server) - began > whole / 5)
    left = cpu_ticks(server)
    server.wait_until_idle()
    assert cpu_ticks(server) - left < whole / 2
