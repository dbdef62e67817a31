"""TIFF's sample formats, layouts and compressions."""

import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from image_files import (
    as_rgba,
    assert_close,
    decoded,
    load,
    noise,
    picture,
    save,
    scaled,
    smooth,
    tiff,
    tiff_container,
)
from PIL import Image

pytestmark = pytest.mark.cpu_only

COMPRESSION, COLOR_MAP, EXTRA_SAMPLES, SAMPLE_FORMAT, SUBSAMPLING = 259, 320, 338, 339, 530
LAYOUTS = {
    "strip": {},
    "strips": {"rows": 4, "deflate": True, "order": ">"},
    "planar": {"rows": 8, "planar": True},
    "tiles": {"tile": (32, 16), "big": True},
    "planar-tiles": {"tile": (16, 16), "planar": True, "deflate": True, "order": ">", "big": True},
}
each_layout = pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)


@each_layout
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_every_depth(server, channels, layout):
    tags = {} if channels % 2 else {EXTRA_SAMPLES: 2}
    for bits in range(1, 17):
        samples = noise(19, 37, channels, 2**bits - 1)
        got = server.process(tiff(samples, bits, tags=tags, **layout), bit_depth=8).pixels()
        assert_close(got, scaled(samples, 2**bits - 1))
        if channels == 1:
            levels = server.process(tiff(samples, bits, **layout), format="raw", dtype="u16")
            assert_close(levels.pixels(), samples)


@pytest.mark.parametrize("bits", [1, 4, 8, 16])
def test_min_is_white(server, bits):
    samples = noise(9, 300, 1, 2**bits - 1)
    got = server.process(tiff(samples, bits, photometric=0), bit_depth=8).pixels()
    assert_close(got, 255 - scaled(samples, 2**bits - 1))


@pytest.mark.parametrize("unit", [1, 256, 257])
@pytest.mark.parametrize("bits", [1, 4, 8])
def test_palette(server, bits, unit):
    indices, colors = noise(9, 300, 1, 2**bits - 1), noise(1, 2**bits)[0]
    file = tiff(indices, bits, 3, {COLOR_MAP: colors.T.ravel().astype(int) * unit})
    assert_close(server.process(file).pixels(), colors[indices[..., 0]])


@each_layout
def test_associated_alpha(server, layout):
    stored = np.asarray(picture(noise(19, 37, 4)).convert("RGBa"))
    expected = Image.frombytes("RGBa", (37, 19), stored.tobytes()).convert("RGBA")
    got = decoded(server, tiff(stored, tags={EXTRA_SAMPLES: 1}, **layout))
    assert_close(got, np.asarray(expected), within=1)


def test_faint_associated_alpha_keeps_its_colour(server):
    file = tiff(np.array([[[400, 200, 100, 510]]]), 16, tags={EXTRA_SAMPLES: 1})
    assert decoded(server, file).tolist() == [[[200, 100, 50, 2]]]


def test_extra_samples(server):
    samples = noise(5, 7, 5)
    four = samples[..., :4]
    assert_close(server.process(tiff(four, tags={EXTRA_SAMPLES: 0})).pixels(), four[..., :3])
    assert_close(server.process(tiff(samples, tags={EXTRA_SAMPLES: [2, 0]})).pixels(), four)
    assert_close(server.process(tiff(four)).pixels(), four)  # untagged, as OpenCV writes it


@each_layout
@pytest.mark.parametrize("bits", [8, 16])
def test_cmyk(server, bits, layout):
    samples = noise(19, 300, 5, 2**bits - 1)
    ink = scaled(samples, 2**bits - 1)
    rgb = np.asarray(Image.frombytes("CMYK", (300, 19), ink[..., :4].tobytes()).convert("RGB"))
    assert_close(server.process(tiff(samples[..., :4], bits, 5, **layout)).pixels(), rgb, within=1)
    got = server.process(tiff(samples, bits, 5, {EXTRA_SAMPLES: 2}, **layout)).pixels()
    assert_close(got, np.dstack([rgb, ink[..., 4]]), within=1)


def test_cmyk_with_associated_alpha(server):
    file = tiff(np.array([[[128, 0, 0, 0, 128]]]), 8, 5, {EXTRA_SAMPLES: 1})
    assert decoded(server, file).tolist() == [[[0, 255, 255, 128]]]


@each_layout
@pytest.mark.parametrize("bits", [8, 16])
def test_lab(server, bits, layout):
    """The expected colours are by the CIE's formula, adapted from D50 to sRGB's white."""
    lab = np.array([[[100, 0, 0], [53.6, 0, 0], [46.8, 59, 38], [65, -56, 51], [34, 32, -77]]])
    rgb = [[[255, 255, 255], [128, 128, 128], [202, 52, 52], [42, 181, 54], [35, 66, 206]]]
    stored = np.round(lab * [(2**bits - 1) / 100, 2 ** (bits - 8), 2 ** (bits - 8)]).astype(int)
    got = server.process(tiff(stored % 2**bits, bits, 8, **layout)).pixels()
    assert_close(got, np.array(rgb), within=2)


@each_layout
def test_ycbcr(server, layout):
    stored = picture(smooth(19, 37)).convert("YCbCr")
    file = tiff(np.asarray(stored), photometric=6, tags={SUBSAMPLING: [1, 1]}, **layout)
    assert_close(server.process(file).pixels(), np.asarray(stored.convert("RGB")), within=2)


def test_subsampled_ycbcr(server):
    luma = noise(4, 6, 1)
    cells = luma.reshape(2, 2, 3, 2).swapaxes(1, 2).reshape(2, 3, 4)
    strips = [np.pad(row, ((0, 0), (0, 2)), constant_values=128).tobytes() for row in cells]
    tags = {256: 6, 257: 4, 258: [8] * 3, 262: 6, 277: 3, 278: 2, SUBSAMPLING: [2, 2]}
    assert_close(decoded(server, tiff_container(tags, strips)), as_rgba(luma))


def wrap_jpeg(jpeg, width, height):
    tags = {256: width, 257: height, 258: [8] * 3, COMPRESSION: 7, 262: 6, 277: 3}
    return tiff_container({**tags, SUBSAMPLING: [2, 2]}, [jpeg])


def test_ycbcr_jpeg(server):
    jpeg = save(noise(35, 50), "JPEG")
    assert_close(decoded(server, wrap_jpeg(jpeg, 50, 35)), load(jpeg))
    server.process(wrap_jpeg(jpeg[:-300], 50, 35)).refused(422, "bad_image", "missing")
    server.process(wrap_jpeg(jpeg, 50, 70)).refused(422, "bad_image", "missing")


@pytest.mark.parametrize(
    "mode, compression",
    [(mode, each) for mode in ("1", "P", "RGB") for each in ("tiff_lzw", "packbits")]
    + [("1", "group3"), ("1", "group4"), ("1", "tiff_ccitt"), ("L", "jpeg"), ("RGB", "jpeg")],
)
def test_compression(server, mode, compression):
    file = save(picture(noise(40, 56)).convert(mode), "TIFF", compression=compression)
    assert_close(decoded(server, file), load(file))


def test_fax_data_that_ends_early(server):
    file = save(picture(noise(40, 56)).convert("1"), "TIFF", compression="group4")
    tags = Image.open(io.BytesIO(file)).tag_v2
    strip = file[tags[273][0] :][: tags[279][0]]
    for height, data in [(40, strip[: len(strip) // 2]), (80, strip)]:
        short = tiff_container({256: 56, 257: height, COMPRESSION: 4, 262: 0}, [data])
        server.process(short).refused(422, "bad_image", "missing")


@pytest.mark.parametrize("deflate", [False, True])
def test_large_strip(server, deflate):
    samples = noise(400, 500, 3, 65535)
    file = tiff(samples, 16, deflate=deflate, order=">")
    assert_close(server.process(file, format="raw").pixels(), scaled(samples, 65535))
    server.process(file[:-5000]).refused(422, "bad_image", "missing")


def test_first_page(server):
    file = save(noise(5, 7), "TIFF", save_all=True, append_images=[picture(noise(9, 9))])
    assert_close(server.process(file).pixels(), noise(5, 7))


def test_blocks_larger_than_the_image(server):
    pixels = noise(5, 7)
    assert_close(server.process(tiff(pixels, tile=(512, 512))).pixels(), pixels)
    assert_close(server.process(tiff(pixels, tags={278: 2**32 - 1})).pixels(), pixels)
    huge = tiff(pixels, tile=(16, 16), tags={322: 32768, 323: 16384})
    server.process(huge).refused(422, "bad_image", "32768x16384")


@pytest.mark.parametrize(
    "bits, tags, word",
    [
        (32, {SAMPLE_FORMAT: 3}, "floating-point"),
        (16, {SAMPLE_FORMAT: 2}, "signed"),
        (32, {}, "32-bit"),
        (8, {COMPRESSION: 34712}, "34712"),
        (8, {262: 32803}, "kind of TIFF"),
    ],
)
def test_unsupported_variant_is_named(server, bits, tags, word):
    server.process(tiff(noise(4, 4, 1), bits, tags=tags)).refused(415, "unsupported_format", word)


def test_complaints_reach_only_their_own_request(start):
    server = start("--workers=4")
    good = tiff(noise(64, 64), rows=2, deflate=True, tags={65000: 1})  # the tag draws a warning
    log = server.log()
    with ThreadPoolExecutor(4) as pool:
        statuses = list(pool.map(lambda file: server.process(file).status, [good, good[:-99]] * 40))
    assert statuses == [200, 422] * 40
    assert server.log() == log


def test_jbig_is_refused(server):
    file = tiff(noise(8, 8, 1, 1), bits=1, tags={259: 34661})
    server.process(file).refused(415, "unsupported_format", "JBIG")
