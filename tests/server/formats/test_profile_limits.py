"""What a colour profile may cost, and what happens to one that would cost more."""

from pathlib import Path

import image_files as files
import numpy as np
import pytest
from image_files import assert_close, noise, save, smooth
from PIL import Image
from profiles import INK, WIDE, curves, fixed, make_profile, matrix, program, table, wide_profile
from test_profiles import to_srgb

pytestmark = pytest.mark.cpu_only

FILES = Path(__file__).parent / "files"
PIXELS = smooth(16, 24)
INKS = Image.frombytes("CMYK", (24, 16), noise(16, 24, 4).tobytes())


def tagged(profile):
    if profile[16:20] == b"CMYK":
        return save(INKS, "JPEG", icc_profile=profile)
    return files.tiff(PIXELS, tags={34675: profile})


def press_profile(points):
    """INK's table at another size. Real ones have up to 33 points on each axis."""
    c, m, y, k = np.mgrid[:points, :points, :points, :points] / (points - 1)
    lab = [255 - 50 * c - 60 * m - 15 * y - 130 * k, 128 + 30 * (m - c), 128 + 40 * (y - c)]
    ramp = bytes(range(256))
    tag = b"mft1" + bytes([0, 0, 0, 0, 4, 3, points, 0]) + fixed(*np.eye(3).ravel()) + ramp * 4
    tag += np.stack(lab, axis=4).round().astype("u1").tobytes() + ramp * 3
    return make_profile(b"prtr", b"CMYK", b"Lab ", {b"A2B0": tag})


@pytest.mark.parametrize("profile", [
    program(b"RGB ", curves(3), table(33), curves(3), matrix(3, 3)),
    program(b"CMYK", curves(4, 32), matrix(4, 3)),
], ids=["RGB", "CMYK"])
def test_floating_point_elements_are_applied(server, profile):
    got = server.process(tagged(profile), format="raw", icc="srgb").pixels()
    assert_close(got, to_srgb(tagged(profile), profile), within=2)
    assert np.abs(got.astype(int) - files.load(tagged(profile), "RGB")).mean() > 5


@pytest.mark.parametrize("points", [17, 33])
def test_large_press_profile_is_applied(server, points):
    profile = press_profile(points)
    file = tagged(profile)
    assert_close(server.process(file, format="png").pixels(), to_srgb(file, profile), within=2)


def test_profile_too_large_to_carry_is_applied(server):
    reply = server.process(tagged(wide_profile(padding=5 << 20)), format="png")
    assert "icc_profile" not in reply.image().info
    assert_close(reply.pixels(), to_srgb(tagged(WIDE), WIDE), within=2)


@pytest.mark.parametrize("file, cause", [
    ((FILES / "profile-slow.png").read_bytes(), "12 elements"),
    ((FILES / "profile-memory.png").read_bytes(), "12 elements"),
    (tagged(program(b"CMYK", *[curves(4)] * 12, matrix(4, 3))), "12 elements"),
    (tagged(program(b"CMYK", curves(4, 33), matrix(4, 3))), "32 segments"),
    (tagged(program(b"RGB ", matrix(3, 15), matrix(15, 3))), "4 channels"),
    (tagged(program(b"RGB ", *[table(33)] * 12)), "MiB of memory"),
    (tagged(INK.replace(b"\4\3\2\0", b"\4\3\x50\0")), "MiB of memory"),
], ids=["slow", "memory", "elements", "segments", "channels", "shared table", "claimed table"])
def test_profile_past_the_limits_is_refused_where_it_is_needed(server, file, cause):
    server.process(file, icc="srgb").refused(422, "bad_image", "profile", cause, "icc=drop")
    server.process(file, icc="drop").ok()
    server.process(file, format="npy").ok()


def test_profile_past_the_limits_is_carried_if_it_is_small(server):
    profile = program(b"RGB ", matrix(3, 15), matrix(15, 3))
    assert server.process(tagged(profile)).image().info["icc_profile"] == profile


def test_the_pool_counts_what_lcms2_may_take(start):
    server = start("--pool-size=24M", "--max-body=8M")
    server.process(tagged(press_profile(17))).ok()
    server.process(tagged(press_profile(33))).refused(422, "too_many_pixels", "pool")
