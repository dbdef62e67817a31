"""The colours of HEIC and AVIF, against the equations of ITU-T H.273 and against known pictures."""

import struct
from functools import lru_cache

import heif_files
import numpy as np
import pytest
from heif_files import Item, auxiliary, box, crop, grid, heif, nclx, size, stored
from image_files import assert_close, decoded, noise, scaled

pytestmark = pytest.mark.cpu_only

BARS = [(200, 60, 40), (40, 160, 80), (50, 80, 190), (30, 30, 30)]
STEPS = {"444": (1, 1), "422": (1, 2), "420": (2, 2)}

# The shares of red and of blue in luma. Matrix 12 derives them from the primaries, here P3's.
WEIGHTS = {1: (0.2126, 0.0722), 2: (0.299, 0.114), 4: (0.30, 0.11), 5: (0.299, 0.114),
           6: (0.299, 0.114), 7: (0.212, 0.087), 9: (0.2627, 0.0593), 12: (0.228975, 0.079287)}
IDENTITY, YCGCO, YCGCO_RE, YCGCO_RO = 0, 8, 16, 17


@pytest.fixture(params=["heic", "avif"])
def format(request, server):
    heif_files.skip_unless_read(server, request.param)
    return request.param


def encoded(format, planes, bits=8):
    try:
        return heif_files.coded_planes(format, planes, bits)
    except heif_files.NoEncoder as why:
        pytest.skip(str(why))


@lru_cache(None)
def random_image(format, bits, subsampling, height=64, width=64):
    down, across = STEPS[subsampling]
    y, cb, cr = noise(height, width, 3, 2**bits - 1).transpose(2, 0, 1)
    planes = [y, cb[::down, ::across], cr[::down, ::across]]
    return encoded(format, planes, bits), planes


def interpolated(plane, shape):
    """Linear, with each sample at the centre of the pixels that it covers."""
    for axis, length in enumerate(shape):
        count = plane.shape[axis]
        places = (np.arange(length) + 0.5) * count / length - 0.5
        plane = np.apply_along_axis(lambda line: np.interp(places, range(count), line), axis, plane)
    return plane


def to_rgb(planes, bits, matrix, full_range):
    """From 0 to 255, and not rounded."""
    y, cb, cr = (interpolated(plane.astype(float), planes[0].shape) for plane in planes)
    middle = 2 ** (bits - 1)
    if matrix in (IDENTITY, YCGCO_RE, YCGCO_RO):
        cb, cr = np.floor(cb + 0.5), np.floor(cr + 0.5)
    bits -= {YCGCO_RE: 2, YCGCO_RO: 1}.get(matrix, 0)
    top = 2**bits - 1
    black, span, chroma_span = (0, top, top) if full_range else np.ldexp([16, 219, 224], bits - 8)
    u, v = cb - middle, cr - middle

    if matrix == IDENTITY:
        r, g, b = cr, y, cb
    elif matrix == YCGCO:
        r, g, b = y - u + v, y + u, y - u - v
    elif matrix in (YCGCO_RE, YCGCO_RO):
        g, b = y - u // 2 + u, y - u // 2 - v // 2
        r = b + v
    else:
        kr, kb = WEIGHTS[matrix]
        r, b = (y + 2 * (1 - k) * each * span / chroma_span for k, each in [(kr, v), (kb, u)])
        g = (y - kr * r - kb * b) / (1 - kr - kb)
    return 255 * ((np.dstack([r, g, b]) - black) / span).clip(0, 1)


def rgb(server, file, **params):
    return server.process(file, format="raw", color="rgb", **params).pixels()


def bars(pixels):
    height, width = pixels.shape[:2]
    return pixels[height // 2, width // 8 :: width // 4]


# libheif 1.15 can write a 10-bit AVIF only as 4:2:2.
@pytest.mark.parametrize("bits, subsampling", [
    (8, "420"), (8, "422"), (8, "444"), (10, "422"), (12, "420"), (12, "444")])
def test_every_matrix_and_range(server, format, bits, subsampling):
    image, planes = random_image(format, bits, subsampling)
    for matrix in [*WEIGHTS, IDENTITY, YCGCO, YCGCO_RE, YCGCO_RO]:
        for full_range in (True, False):
            got = rgb(server, heif(image.having(nclx(12, 13, matrix, full_range))))
            error = got - to_rgb(planes, bits, matrix, full_range)
            # These two then hold RGB of under 8 bits, whose limited range ends between two levels.
            is_coarse = matrix in (YCGCO_RE, YCGCO_RO) and bits == 8 and not full_range
            assert np.abs(error).max() < (2 if is_coarse else 0.6), (matrix, full_range)


@pytest.mark.parametrize("bits", [8, 10, 12])
def test_grey_of_every_range(server, format, bits):
    if (format, bits) == ("avif", 10):
        pytest.skip("libheif 1.15 cannot write it")
    samples, unit = noise(64, 64, 1, 2**bits - 1), 2 ** (bits - 8)
    image = encoded(format, [samples[..., 0]], bits)
    for full_range, black, span in [(True, 0, 2**bits - 1), (False, 16 * unit, 219 * unit)]:
        file = heif(image.having(nclx(1, 13, 14, full_range)))
        above = samples.clip(black, black + span) - black
        assert_close(server.process(file, format="png", bit_depth=8).pixels(), scaled(above, span))
        floats = server.process(file, format="raw", color="gray", dtype="f32").pixels()
        assert np.abs(floats - above / span).max() < (1e-6 if bits > 8 else 1 / 500)
        if bits > 8:
            assert_close(server.process(file, format="raw", dtype="u16").pixels(), samples)


def test_other_matrices_are_refused_by_name(server, format):
    image, _ = random_image(format, 8, "420")
    for matrix, name in [(3, "reserved"), (10, "constant luminance"), (11, "2085"), (12, "unknown"),
                         (13, "constant luminance"), (14, "ICtCp"), (15, "IPT"), (300, "reserved")]:
        file = heif(image.having(nclx(2, 13, matrix)))
        server.process(file).refused(415, "unsupported_format", f"matrix {matrix}", name)


@pytest.mark.parametrize("bits, subsampling", [(8, "420"), (10, "422"), (12, "420")])
def test_tiles_leave_no_seams(server, format, bits, subsampling):
    """The grid is wider than the run of pixels that is converted at once."""
    image, planes = random_image(format, bits, subsampling)
    tiles = grid([[image] * 17] * 3, 1088, 192).having(nclx(matrix=1))
    whole = rgb(server, heif(tiles))
    expected = to_rgb([np.tile(plane, (3, 17)) for plane in planes], bits, 1, True)
    assert np.abs(whole - expected).max() < 0.6

    # A crop keeps chroma in its place. Only at its edges may it have other neighbours.
    one = image.having(nclx(matrix=1))
    for item, sides, x, y, width, height in [
        (tiles, (1088, 192), 1, 1, 1085, 190), (tiles, (1088, 192), 63, 63, 66, 67),
        (tiles, (1088, 192), 70, 2, 9, 127), (one, (64, 64), 3, 5, 20, 21),
    ]:
        got = rgb(server, heif(item.having(crop(sides, x, y, width, height))))
        assert_close(got[1:-1, 1:-1], whole[y + 1 : y + height - 1, x + 1 : x + width - 1])


def test_tiles_that_differ_are_refused(server, format):
    first = random_image(format, 8, "420")[0].having(nclx(matrix=1))
    odd = first.having(size(63, 64))
    for tiles, words in [
        ([first, random_image(format, 8, "444")[0]], "subsampling"),
        ([first, random_image(format, 12, "420")[0]], "depth"),
        ([first, first.having(nclx(matrix=6))], "matrix"),
        ([odd, odd], "odd size"),
    ]:
        server.process(heif(grid([tiles], 126, 64))).refused(415, "unsupported_format", words)


@pytest.mark.parametrize("bits", [8, 12])
def test_alpha_that_is_coded_with_chroma(server, format, bits):
    """Only its luma counts. libheif marks it as of the full range."""
    image = random_image(format, 8, "444")[0].having(nclx())
    alpha, planes = random_image(format, bits, "420")
    got = decoded(server, heif(image, auxiliary(alpha, image)))
    assert_close(got[..., 3], scaled(planes[0], 2**bits - 1))


def test_hdr_with_alpha_and_in_grey(server, format):
    """These samples are 20.3 nits, which is a tenth of HDR's white and so sRGB's level 89."""
    level, neutral = np.full((64, 64), 1468), np.full((64, 64), 2048)
    alpha, planes = random_image(format, 8, "420")
    for samples in ([level], [level, neutral, neutral]):
        image = encoded(format, samples, 12).having(nclx(9, 16, 9))
        got = decoded(server, heif(image, auxiliary(alpha, image)))
        assert_close(got[..., :3], np.full((64, 64, 3), 89), 1)
        assert_close(got[..., 3], planes[0])


@pytest.mark.parametrize("name, width, within", [
    ("ycgco-10bit.avif", 64, 3), ("ycgco-re.avif", 64, 0), ("sequence-only.avif", 64, 3),
    ("layer-small.avif", 64, 20), ("layer-large.avif", 256, 20), ("exif-only.heic", 64, 3),
])
def test_files_of_four_bars(server, name, width, within):
    pixels = rgb(server, stored(server, name), icc="srgb")
    assert pixels.shape[1] == width
    assert_close(bars(pixels), np.array(BARS), within)


def test_the_last_layer_is_shown_unless_one_is_selected(server):
    image = heif_files.item_of(stored(server, "layer-small.avif")).having(size(128, 64))
    for layer in ([], [box(b"lsel", b"\xff\xff")], [box(b"lsel", b"\0\1")]):
        assert_close(bars(rgb(server, heif(image.having(*layer)))), np.array(BARS), 20)
    server.process(heif(image.having(box(b"lsel", b"\0\2")))).refused(422, "bad_image")


@pytest.mark.parametrize("name, within", [("pq.avif", 3), ("vui-pq.heic", 3), ("hlg.avif", 8)])
def test_hdr_becomes_srgb_without_being_asked(server, name, within):
    file = stored(server, name)
    assert not server.post("/v1/info", file).json()["icc"]
    assert_close(bars(rgb(server, file)), np.array(BARS), within)


@pytest.mark.parametrize("name, x, y, color, within", [
    ("vui-p3.heic", 8, 16, (219, 41, 23), 3),
    ("chroma-420.avif", 22, 8, (144, 45, 110), 3),
    ("chroma-420.heic", 24, 6, (141, 44, 113), 3),
    ("range-disagrees.heic", 8, 16, (212, 52, 29), 3),  # nclx counts before the VUI
])
def test_a_known_pixel(server, name, x, y, color, within):
    assert_close(rgb(server, stored(server, name), icc="srgb")[y, x], np.array(color), within)


def test_the_range_of_grey_may_be_in_the_vui_alone(server):
    pixels = rgb(server, stored(server, "vui-grey-limited.heic"))
    assert_close(bars(pixels)[:, 0], np.array([0, 30, 128, 255]), 2)


@pytest.mark.parametrize("name, words", [("mini.avif", "mini box"), ("alpha-half.avif", "alpha")])
def test_files_that_are_refused_by_name(server, name, words):
    server.process(stored(server, name)).refused(415, "unsupported_format", words)


def test_the_vui_is_found_after_every_optional_part_of_an_sps(server):
    """Its matrix is one that is refused, so the message shows that it was read."""
    def ue(*numbers):
        return "".join(f"{n + 1:b}".zfill(2 * (n + 1).bit_length() - 1) for n in numbers)

    heif_files.skip_unless_read(server, "heic")
    level = "00000001" + "01" * 44
    lists = "".join(("1" + ue(*[2] * count) + "0" + ue(1)) * pairs
                    for count, pairs in [(16, 3), (64, 3), (65, 3), (65, 1)])
    sps = heif_files.pack_bits(" ".join([
        "0000 001 1", level, "11", "00" * 7, level,  # two sub-layers
        ue(0, 1, 64, 64), "1", ue(0, 1, 0, 1), ue(0, 0, 4), "1", ue(4, 0, 0, 4, 0, 0),
        ue(0, 2, 0, 3, 1, 1), "1 1", lists, "1 1", "1 0111 0111", ue(0, 1), "0",  # and PCM
        ue(3), ue(2, 0, 0), "1", ue(1), "0", "1 1", ue(3), "1 00 01", "1 1", ue(6), "1 1 00",
        "1", ue(2), "00000101 1 00001001 0", "1 1",  # long-term pictures
        "1", "1 11111111", "01" * 16, "1 0", "1 101 1 1 00001001 00010000 00001110 0000000 0 1",
    ]))
    unit = b"\x42\1" + sps
    config = box(b"hvcC", bytes(16), b"\1", bytes(4), b"\3\1\x21", struct.pack(">HH", 1, len(unit)),
                 unit)
    reply = server.process(heif(Item(b"hvc1", b"x", (config, size(62, 62)))))
    reply.refused(415, "unsupported_format", "ICtCp")
