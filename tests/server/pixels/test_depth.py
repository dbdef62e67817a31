"""Depth maps and masks: 16-bit grey, and a palette's numbers."""

import io
import zlib

import cv2
import deep_files
import image_files
import numpy as np
import profiles
import pytest
import reference as ref
from forms import batch, parts_of
from PIL import Image
from sensors import as_frame, lens_for, undistorted

DEPTH = np.random.default_rng(0).integers(0, 65536, (75, 131)).astype("<u2")
MASK = (DEPTH % 13).astype(np.uint8)
U16 = dict(format="npy", dtype="u16")


def saved(levels, extension=".png"):
    return cv2.imencode(extension, levels)[1].tobytes()


def loaded(reply):
    return cv2.imdecode(np.frombuffer(reply.ok().body, np.uint8), cv2.IMREAD_UNCHANGED)


def with_palette(format, **options):
    image, file = Image.frombytes("P", MASK.shape[::-1], MASK.tobytes()), io.BytesIO()
    image.putpalette(ref.noise(13, 1).tobytes())
    image.save(file, format, **options)
    return file.getvalue()


PNG = saved(DEPTH)


@pytest.mark.parametrize("body, params", [
    (PNG, {}),
    (saved(DEPTH, ".tif"), {}),
    (saved(DEPTH, ".pgm"), {}),
    (b"P2 131 75 65535 " + " ".join(map(str, DEPTH.flat)).encode(), {}),
    as_frame(DEPTH, "gray16", 3),
], ids=["png", "tiff", "pgm", "ascii", "frame"])
def test_every_level_is_kept(server, body, params):
    assert np.array_equal(server.process(body, **U16, **params).pixels(), DEPTH[..., None])
    assert np.array_equal(loaded(server.process(body, format="png", **params)), DEPTH)
    floats = server.process(body, format="raw", dtype="f32", **params).pixels()
    assert np.array_equal(floats, np.dstack([DEPTH / np.float32(65535)] * 3))


@pytest.mark.parametrize("white", [1, 100, 255, 1000, 4095])
def test_levels_of_any_depth(server, white):
    levels = DEPTH % (white + 1)
    file = b"P5 131 75 %d\n" % white + levels.astype(">u2" if white > 255 else "u1").tobytes()
    assert np.array_equal(server.process(file, **U16).pixels()[..., 0], levels)
    top = 65535 if white > 255 else 255
    assert np.abs(loaded(server.process(file)) - levels / white * top).max() <= 0.5


@pytest.mark.parametrize("filter, resample", [
    ("lanczos", Image.LANCZOS), ("cubic", Image.BICUBIC), ("linear", Image.BILINEAR),
    ("area", Image.BOX), ("nearest", Image.NEAREST)])
def test_filters_are_pillows_on_floats(server, filter, resample):
    levels = np.where(DEPTH % 2, DEPTH, DEPTH // 32768 * 65535).astype("<u2")  # which overshoot
    turned = Image.fromarray(np.rot90(levels[3:70, 5:], -1).astype(np.float32))
    for size in [(31, 47), (150, 133), (60, 126)]:
        result = server.process(saved(levels), crop=(5, 3, 126, 67), rotate=90, width=size[0],
                                height=size[1], fit="fill", filter=filter, **U16).pixels()
        exact = np.asarray(turned.resize(size, resample)).clip(0, 65535)
        assert np.abs(result[..., 0] - exact).max() <= (0 if filter == "nearest" else 2)


def test_a_warp(server):
    matrix = np.array([[0.9, 0.2, -3], [-0.1, 1, 4]])
    params = dict(U16, background="000", warp=tuple(matrix.flat), width=99, height=80)
    result = server.process(PNG, **params).pixels()[..., 0]
    ref.skip_if_opencv_warps_otherwise()
    exact = cv2.warpAffine(DEPTH, matrix, (99, 80))
    assert (np.abs(result.astype(int) - exact) <= 1).mean() >= 0.998


def test_lenses_and_padding(server):
    lens, params = lens_for(131, 75, terms=(0.3, 0, 0, 0)), dict(U16, background="000")
    for extra, exact in [
        (lens, undistorted(DEPTH, lens, 0)),
        (dict(width=131, height=77, fit="contain"), np.pad(DEPTH, ((1, 1), (0, 0)))),
    ]:
        result = server.process(PNG, **params, **extra).pixels()[..., 0]
        assert (np.abs(result.astype(int) - exact) <= 1).mean() >= 0.998
    nearest = server.process(PNG, filter="nearest", **U16, **lens).pixels()
    assert np.isin(nearest, [*DEPTH.flat, 65535]).all() and nearest[0, 0] == 65535


@pytest.mark.parametrize("dtype", ["f16", "f32"])
def test_floats_with_a_window(server, dtype):
    mean, std = np.float32([0.1, 0.5, 0]), np.float32([0.25, 1, 1e4])
    result = server.process(PNG, format="npy", dtype=dtype, layout="chw", src_window=(999, 50000),
                            mean=(0.1, 0.5, 0), std=(0.25, 1, 1e4)).pixels()
    fraction = ((DEPTH.astype(np.float32) - 999) / np.float32(49001)).clip(0, 1)
    exact = (fraction - mean[:, None, None]) / std[:, None, None]
    assert np.array_equal(result, exact.astype(result.dtype))


def test_a_pngs_depth(server):
    outputs = [{}, dict(bit_depth=8), dict(src_window=(0, 40000)),
               dict(src_window=(0, 40000), bit_depth=16)]
    parts = parts_of(batch(server, [PNG], outputs)).values()
    for part, white, top in zip(parts, [65535, 65535, 40000, 40000], [65535, 255, 255, 65535]):
        levels = cv2.imdecode(np.frombuffer(part.body, np.uint8), cv2.IMREAD_UNCHANGED)
        assert np.abs(levels - (DEPTH / white).clip(0, 1) * top).max() <= 0.5001


@pytest.mark.parametrize("file", [
    with_palette("PNG"), with_palette("PNG", bits=8, transparency=2), with_palette("BMP"),
    with_palette("GIF", optimize=False), with_palette("TIFF"), saved(MASK),
], ids=["png", "png-alpha", "bmp", "gif", "tiff", "grey"])
def test_a_masks_numbers(server, file):
    assert np.array_equal(server.process(file, palette="index").pixels()[..., 0], MASK)
    small = server.process(file, palette="index", width=50, height=30, fit="fill", **U16).pixels()
    assert np.array_equal(small[..., 0], Image.fromarray(MASK).resize((50, 30), Image.NEAREST))


@pytest.mark.parametrize("file", [saved(MASK.astype("<u2")), b"P5 131 75 20\n" + MASK.tobytes()],
                         ids=["16 bits", "white is 20"])
def test_a_grey_masks_numbers_are_never_scaled(server, file):
    server.process(file, palette="index", format="npy").refused(400, "bad_parameter", "dtype=u16")
    assert np.array_equal(server.process(file, palette="index", **U16).pixels()[..., 0], MASK)


def with_chunk(file, name, body):
    return file[:33] + image_files.png_chunk(name, body) + file[33:]  # after IHDR


ALPHA = np.choose(DEPTH % 3, [0, 65535, DEPTH[::-1]])
NO_DATA = with_chunk(PNG, b"tRNS", int(DEPTH[0, 0]).to_bytes(2, "big"))
BOTH = np.dstack([DEPTH, ALPHA])


@pytest.mark.parametrize("file, alpha", [
    (NO_DATA, (DEPTH != DEPTH[0, 0]) * 65535),
    (deep_files.png(BOTH), ALPHA),
    (deep_files.png(BOTH, interlaced=True), ALPHA),
    (deep_files.tiff(BOTH), ALPHA),
    (deep_files.tiff(BOTH, planar=True, tile=(32, 16)), ALPHA),
    (deep_files.pam(BOTH), ALPHA),
], ids=["tRNS", "png", "interlaced", "tiff", "planes", "pam"])
def test_alpha_costs_no_bits(server, file, alpha):
    flat = dict(color="gray", background="333333")
    outputs = [U16, dict(flat, format="png"), dict(flat, format="npy", dtype="f32")]
    own, png, floats = parts_of(batch(server, [file], outputs)).values()
    exact = DEPTH * (alpha / 65535) + 0x3333 * (1 - alpha / 65535)
    assert np.array_equal(own.pixels()[..., 0], DEPTH)
    assert np.abs(loaded(png) - exact).max() <= 0.5001
    assert np.abs(floats.pixels()[..., 0] * 65535 - exact).max() <= 0.51
    assert server.process(file, format="png").image().mode == "LA"
    windowed = dict(palette="index", src_window=(0, 8000), format="raw")
    assert server.process(file, **windowed).ok().body == server.process(PNG, **windowed).ok().body


def test_opaque_alpha_changes_nothing(server):
    params = dict(format="npy", color="gray", dtype="f32", src_window=(0, 8000), width=20)
    opaque = deep_files.png(np.dstack([DEPTH, np.full_like(DEPTH, 65535)]))
    assert server.process(opaque, **params).ok().body == server.process(PNG, **params).ok().body


@pytest.mark.parametrize("bits", [4, 8, 12, 16])
def test_a_tiff_whose_white_is_zero_keeps_its_numbers(server, bits):
    file = deep_files.tiff(MASK[..., None], bits, photometric=0)
    assert np.array_equal(server.process(file, **U16).pixels()[..., 0], MASK)
    if bits % 8 == 0:
        assert np.array_equal(loaded(server.process(file, palette="index")), MASK)


def test_a_window_comes_before_the_background(server):
    file = deep_files.png(np.array([[[60000, 13107], [2000, 13107], [5, 13107]]]))
    result = server.process(file, src_window=(1000, 3000), background="000", color="gray",
                            format="npy", dtype="f32").pixels()
    assert np.allclose(result.ravel(), [0.2, 0.1, 0], atol=0.001)


def test_a_coloured_background_keeps_its_colour(server):
    params = dict(format="npy", dtype="f32", background="ff0000")
    for file, extra in [(NO_DATA, {}), (PNG, dict(warp=(1, 0, 5, 0, 1, 5), width=9, height=9))]:
        assert server.process(file, **params, **extra).pixels()[0, 0].tolist() == [1, 0, 0]


def with_large_profile(file):
    table = np.arange(4096) ** 2 // 256
    curve = b"curv" + len(table).to_bytes(8, "big") + table.astype(">u2").tobytes()
    profile = profiles.make_profile(b"mntr", b"GRAY", b"XYZ ", {b"kTRC": curve})
    return with_chunk(file, b"iCCP", b"a\0\0" + zlib.compress(profile))


def test_a_large_profile_costs_no_bits(server):
    reply = server.process(with_large_profile(PNG))
    assert np.array_equal(loaded(reply), DEPTH) and b"iCCP" in reply.body
    assert b"iCCP" not in server.process(with_large_profile(PNG), src_window=(0, 9)).ok().body


def test_neither_transparency_nor_a_profile_changes_a_masks_numbers(server):
    for file in [with_chunk(saved(MASK), b"tRNS", b"\0\2"), with_large_profile(saved(MASK))]:
        assert np.array_equal(server.process(file, palette="index").pixels()[..., 0], MASK)
    two_bits = with_chunk(image_files.png(4, 1, 2, 0, [b"\x1b"]), b"tRNS", b"\0\0")
    server.process(two_bits, palette="index").refused(400, "bad_parameter", "dtype=u16")
    assert list(server.process(two_bits, palette="index", **U16).pixels().flat) == [0, 1, 2, 3]
    bytes_with_alpha = deep_files.tiff(np.dstack([MASK, MASK]), bits=8)
    server.process(bytes_with_alpha, palette="index").refused(400, "bad_parameter", "alpha")


@pytest.mark.parametrize("format", [None, "auto"])
def test_a_mask_is_not_given_a_lossy_format(server, format):
    body, params = as_frame(MASK, "gray")
    reply = server.process(body, palette="index", format=format, **params)
    assert np.array_equal(reply.pixels()[..., 0], MASK)


def padded(file):
    """The PNG with a byte after its stream, which leaves it to libpng."""
    return file[:-12] + b"\0\0\0\1IDAT\0" + zlib.crc32(b"IDAT\0").to_bytes(4, "big") + file[-12:]


def test_libpng_gives_the_same(server):
    for file, params, levels in [(PNG, U16, DEPTH),
                                 (with_palette("PNG"), dict(palette="index"), MASK)]:
        reply = server.process(padded(file), **params)
        assert reply.ok().stats["decoder"] == "libpng"
        assert np.array_equal(reply.pixels()[..., 0], levels)


@pytest.mark.cpu_only
@pytest.mark.parametrize("file, params, words", [
    (ref.png(ref.noise(4, 4)), U16, ["u16", "colour"]),
    (PNG, dict(U16, color="rgb"), ["u16", "color"]),
    (PNG, dict(U16, src_window=(0, 9)), ["u16", "src_window"]),
    (PNG, dict(U16, mean=0.5), ["mean", "dtype"]),
    (PNG, dict(dtype="u16"), ["dtype", "format"]),
    (saved(MASK), dict(bit_depth=16), ["bit_depth", "8 bits"]),
    (PNG, dict(bit_depth=16, format="jpeg"), ["bit_depth", "format"]),
    (PNG, dict(bit_depth=16, color="rgb"), ["bit_depth", "color"]),
    (PNG, dict(bit_depth=16, fit="contain", width=9, height=99, background="transparent"),
     ["bit_depth", "transparent background"]),
    *[(saved(MASK), dict(palette="index", format=name), ["palette", name, "lossy"])
      for name in ("jpeg", "webp", "avif")],
    (PNG, dict(format="avif", lossless=True), ["lossless", "avif"]),
    (ref.png(ref.noise(4, 4)), dict(palette="index"), ["palette", "colour"]),
    *[(with_chunk(file, b"cICP", bytes([9, 16, 0, 1])), params, ["HDR"])
      for file in (PNG, saved(MASK)) for params in (U16, dict(palette="index"))],
    (PNG, dict(palette="index", filter="linear"), ["palette", "filter"]),
    (PNG, dict(palette="index", color="rgb"), ["palette", "color"]),
], ids=lambda value: " ".join(value) if isinstance(value, list) else "")
def test_refusals(server, file, params, words):
    server.process(file, **params).refused(400, "bad_parameter", *words)
