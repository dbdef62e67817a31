"""icc=keep, srgb and drop, against Pillow's ImageCms."""

import io
import struct

import image_files as files
import numpy as np
import pytest
from harness import shared
from image_files import assert_close, noise, picture, save, smooth
from PIL import Image, ImageCms
from profiles import GRAY, INK, TABLE, WIDE, fixed, gamma, make_profile, wide_profile

pytestmark = pytest.mark.cpu_only

INPUTS = ["JPEG", "PNG", "WEBP", "TIFF", "BMP"]
OUTPUTS = ["jpeg", "png", "webp"]


def tagged(format, profile=WIDE):
    if format == "BMP":
        return files.bmp(24, -16, 24, smooth(16, 24)[..., ::-1].tobytes(), 124, profile=profile)
    return save(smooth(16, 24), format, icc_profile=profile)


def to_srgb(file, profile, mode="RGB"):
    image = Image.open(io.BytesIO(file))
    profiles = ImageCms.ImageCmsProfile(io.BytesIO(profile)), ImageCms.createProfile("sRGB")
    return np.asarray(ImageCms.profileToProfile(image, *profiles, outputMode=mode))


def profile_of(reply):
    return reply.image().info.get("icc_profile") or None


@pytest.mark.parametrize("output", OUTPUTS)
@pytest.mark.parametrize("format", INPUTS)
def test_keep_carries_the_profile_and_drop_does_not(server, format, output):
    file = tagged(format)
    assert server.post("/v1/info", file).json()["icc"] is True
    kept = server.process(file, format=output)
    dropped = server.process(file, format=output, icc="drop")
    assert (profile_of(kept), profile_of(dropped)) == (WIDE, None)
    assert_close(kept.pixels(), dropped.pixels())


@pytest.mark.parametrize("output", OUTPUTS)
def test_profile_larger_than_a_jpeg_segment(server, output):
    profile = wide_profile(padding=150000)
    assert profile_of(server.process(tagged("JPEG", profile), format=output, width=1520)) == profile


@pytest.mark.parametrize("size, side, carried", [
    (8192, 20, True), (8196, 20, False), (9000, 300, True), (9004, 300, False),
])
def test_a_profile_that_is_large_for_its_result_is_applied(server, size, side, carried):
    profile = wide_profile(padding=size - len(wide_profile(padding=4)) + 4)
    file, box = tagged("PNG", profile), dict(width=side, height=side, fit="fill")
    reply = server.process(file, **box)
    assert len(profile) == size and profile_of(reply) == (profile if carried else None)
    same = server.process(file, icc="drop" if carried else "srgb", **box)
    assert_close(reply.pixels(), same.pixels())


def srgb_curve(points):
    levels = np.linspace(0, 1, points)
    lights = np.where(levels < 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)
    return b"curv" + struct.pack(">4xI", points) + np.rint(65535 * lights).astype(">u2").tobytes()


def with_srgb_primaries(curve):
    """The numbers of the common profile "sRGB IEC61966-2.1"."""
    primaries = {b"r": (0.43607, 0.22249, 0.01392), b"g": (0.38515, 0.71687, 0.09708),
                 b"b": (0.14307, 0.06061, 0.71410)}
    tags = {name + b"XYZ": b"XYZ \0\0\0\0" + fixed(*xyz) for name, xyz in primaries.items()}
    tags.update({name + b"TRC": curve for name in primaries})
    return make_profile(b"mntr", b"RGB ", b"XYZ ", tags)


@pytest.mark.parametrize("profile, carried", [
    (ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes(), False),
    (with_srgb_primaries(srgb_curve(1024)), False),
    (with_srgb_primaries(srgb_curve(26)), False),
    (make_profile(b"mntr", b"GRAY", b"XYZ ", {b"kTRC": srgb_curve(1024)}), False),
    (with_srgb_primaries(gamma(2.2)), True),
    (GRAY, True),
], ids=["lcms2", "table", "short table", "grey", "gamma 2.2", "linear grey"])
def test_a_profile_that_only_says_srgb_is_not_carried(server, profile, carried):
    pixels = smooth(16, 24, 1 if profile[16:20] == b"GRAY" else 3)
    file = save(pixels, "PNG", icc_profile=profile)
    reply = server.process(file)
    assert profile_of(reply) == (profile if carried else None)
    assert_close(reply.pixels(), pixels)
    assert server.post("/v1/info", file).json()["icc"] is True


@pytest.mark.parametrize("channels", [3, 4])
def test_webp_with_a_profile_of_odd_size(server, channels):
    profile = files.patched(WIDE, 0, struct.pack(">I", len(WIDE) + 1)) + b"\0"
    file = save(smooth(16, 24, channels), "WEBP", icc_profile=profile)
    reply = server.process(file)
    assert profile_of(reply) == profile
    assert_close(reply.pixels(), server.process(file, icc="drop").pixels())
    assert profile_of(server.process(reply.body)) == profile


@pytest.mark.parametrize("format", INPUTS)
def test_srgb_converts(server, format):
    file = tagged(format)
    reply = server.process(file, format="png", icc="srgb")
    assert profile_of(reply) is None
    assert_close(reply.pixels(), to_srgb(file, WIDE), within=1)
    assert np.abs(reply.pixels().astype(int) - files.load(file, "RGB")).mean() > 5


def test_srgb_converts_by_a_look_up_table(server):
    file = tagged("PNG", TABLE)
    assert_close(server.process(file, icc="srgb").pixels(), to_srgb(file, TABLE), within=2)


@pytest.mark.parametrize("format", ["PNG", "WEBP", "TIFF"])
def test_srgb_leaves_alpha(server, format):
    file = save(smooth(16, 24, 4), format, icc_profile=WIDE)
    got = files.decoded(server, file, icc="srgb")
    assert_close(got[..., :3], to_srgb(file, WIDE, "RGBA")[..., :3], within=2)
    assert_close(got[..., 3], smooth(16, 24, 4)[..., 3])


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF"])
def test_grey_profile(server, format):
    file = save(smooth(16, 24, 1), format, icc_profile=GRAY)
    assert_close(server.process(file, format="raw", icc="srgb").pixels(), to_srgb(file, GRAY), 2)
    assert profile_of(server.process(file, color="rgb")) is None


@pytest.mark.parametrize("format", ["JPEG", "TIFF"])
def test_cmyk_profile(server, format):
    image = Image.frombytes("CMYK", (24, 16), noise(16, 24, 4).tobytes())
    file = save(image, format, icc_profile=INK)
    assert_close(server.process(file, format="png", icc="srgb").pixels(), to_srgb(file, INK), 2)
    assert_close(server.process(file, format="raw").pixels(), files.load(file, "RGB"), within=1)


def test_grey_output_has_no_rgb_profile(server):
    assert profile_of(server.process(tagged("JPEG"), color="gray")) is None


@pytest.mark.parametrize(
    "profile",
    [b"junk" * 50, WIDE[:200], GRAY, INK, WIDE.replace(b"rXYZ", b"none")],
    ids=["junk", "cut", "grey", "cmyk", "incomplete"],
)
@pytest.mark.parametrize("format", INPUTS)
def test_unusable_profile_converts_nothing(server, format, profile):
    got = server.process(tagged(format, profile), format="png", icc="srgb").pixels()
    assert_close(got, files.load(tagged(format), "RGB"))


def test_srgb_without_a_profile(server):
    file = save(picture(smooth(16, 24)), "PNG")
    assert_close(server.process(file, icc="srgb").pixels(), smooth(16, 24))


@pytest.mark.parametrize("output", OUTPUTS)
@pytest.mark.parametrize("name, carried", [
    ("jpeg/made-icc-display-p3.jpg", True),
    ("jpeg/icc-multi-segment-progressive.jpg", False),  # it is large
    ("jpeg/exif-be-thumbnail-srgb.jpg", False),
    ("tiff/tiff_adobe_deflate.tif", False),  # sRGB too
])
def test_public_profiles(server, name, carried, output):
    profile = Image.open(io.BytesIO(shared(name))).info["icc_profile"]
    reply = server.process(shared(name), width=100, format=output)
    assert profile_of(reply) == (profile if carried else None)
    assert not reply.image().getexif()


def test_display_p3_to_srgb(server):
    file = shared("jpeg/made-icc-display-p3.jpg")
    expected = to_srgb(file, Image.open(io.BytesIO(file)).info["icc_profile"])
    assert_close(server.process(file, format="raw", icc="srgb").pixels(), expected, within=1)
