"""format=avif. Pillow may lack AVIF, so results are read by the server, and by avifdec."""

import shutil
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest
from harness import is_sanitized, shared
from heif_files import skip_unless_avif_is_written
from image_files import assert_close, noise, save, smooth
from PIL import Image
from profiles import GRAY, WIDE

cpu_only = pytest.mark.cpu_only


@pytest.fixture(scope="module", autouse=True)
def needs_libaom(cpu_server):
    skip_unless_avif_is_written(cpu_server)


def read(server, reply, **params):
    return server.process(reply.ok().body, format="png", **params).pixels()


@cpu_only
@pytest.mark.parametrize("subsampling", [420, 444])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("height, width", [(1, 1), (67, 131)])
def test_pixels_come_back_and_alpha_is_exact(server, height, width, channels, subsampling):
    pixels = smooth(height, width, channels)
    reply = server.process(save(pixels, "PNG"), format="avif", quality=100, subsampling=subsampling)
    assert (reply.headers["Content-Type"], reply.stats["encoder"]) == ("image/avif", "libaom")
    got = read(server, reply)
    assert_close(got, pixels, within=8)
    assert channels % 2 or np.array_equal(got[..., -1], pixels[..., -1])


@cpu_only
@pytest.mark.skipif(not shutil.which("avifdec"), reason="avifdec is not installed")
@pytest.mark.parametrize("channels, subsampling, profile", [
    (3, 420, None), (4, 444, WIDE), (2, 420, None),
], ids=["plain", "alpha and profile", "grey"])
def test_libavif_reads_the_same(server, tmp_path, channels, subsampling, profile):
    file = save(smooth(67, 131, channels), "PNG", icc_profile=profile)
    reply = server.process(file, format="avif", subsampling=subsampling)
    (tmp_path / "a.avif").write_bytes(reply.ok().body)
    subprocess.run(["avifdec", "a.avif", "a.png"], cwd=tmp_path, check=True)
    theirs = Image.open(tmp_path / "a.png")
    assert theirs.info.get("icc_profile") == profile
    assert_close(np.asarray(theirs.convert("RGBA")), read(server, reply, color="rgba"), within=3)


@pytest.mark.parametrize("exact", [False, True])
def test_a_jpeg_is_resized_to_it(server, exact):
    file, params = save(smooth(403, 611), "JPEG", quality=95), dict(width=203, quality=100)
    got = read(server, server.process(file, format="avif", exact=exact, **params))
    assert_close(got, server.process(file, format="png", **params).pixels(), within=8)


@cpu_only
def test_444_keeps_thin_coloured_lines(server):
    pixels = np.zeros((32, 48, 3), "u1")
    pixels[:, ::4, 0] = 255
    full, usual = (read(server, server.process(save(pixels, "PNG"), format="avif", quality=100,
                                               subsampling=each)) for each in (444, 420))
    assert_close(full, pixels, within=4)
    assert np.abs(usual.astype(int) - pixels).max() > 90


@cpu_only
def test_noise_fits(server):
    pixels = noise(256, 256, 4) // 128 * 255
    reply = server.process(save(pixels, "PNG"), format="avif", quality=100, subsampling=444)
    assert_close(read(server, reply), pixels, within=8)


@cpu_only
def test_an_rgb_profile_is_carried_and_a_grey_one_applied(server):
    reply = server.process(save(smooth(16, 24), "PNG", icc_profile=WIDE), format="avif")
    assert server.process(reply.ok().body).image().info["icc_profile"] == WIDE
    grey = save(np.full((16, 24, 1), 100, "u1"), "PNG", icc_profile=GRAY)
    assert_close(read(server, server.process(grey, format="avif"), icc="drop"),
                 np.full((16, 24, 1), 168), within=2)


def ssim(one, other):
    def blur(plane):
        return cv2.GaussianBlur(plane, (11, 11), 1.5)

    a, b = (cv2.cvtColor(each, cv2.COLOR_RGB2GRAY).astype("f4") for each in (one, other))
    means, squares = 2 * blur(a) * blur(b), blur(a) ** 2 + blur(b) ** 2
    return np.mean((means + 6.5) * (2 * blur(a * b) - means + 58.5)
                   / ((squares + 6.5) * (blur(a * a + b * b) - squares + 58.5)))


@cpu_only
@pytest.mark.parametrize("quality", [50, 85])
def test_a_quality_looks_as_in_jpeg_in_fewer_bytes(server, quality):
    files = [server.process(shared(f"bench/camera-{n}.jpg"), width=640, format="png", icc="drop")
             for n in range(1, 7)]
    size, likeness = {}, {}
    for format in ("jpeg", "avif"):
        replies = [server.process(each.body, format=format, quality=quality) for each in files]
        size[format] = sum(len(each.body) for each in replies)
        likeness[format] = np.mean([ssim(file.pixels(), read(server, reply))
                                    for file, reply in zip(files, replies)])
    assert 0 <= likeness["avif"] - likeness["jpeg"] < 0.015 and size["avif"] < 0.75 * size["jpeg"]


@cpu_only
def test_the_size_is_limited_and_the_memory_is_booked(start):
    server, file = start("--pool-size=64M", "--max-body=1M"), save(smooth(16, 24), "PNG")
    server.process(file, format="avif", width=16385, height=1, fit="fill").refused(
        400, "bad_parameter", "avif", 16384)
    server.process(file, format="avif", width=2000).refused(422, "too_many_pixels", "pool")

    def peak_bytes():
        status = Path(f"/proc/{server.child.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) << 10

    before = peak_bytes()
    server.process(file, format="avif", width=1400).ok()
    assert is_sanitized(server.target) or peak_bytes() - before < 64 << 20
