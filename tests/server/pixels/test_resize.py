"""Filters, fits, colour, orientation and to_source, against Pillow and OpenCV."""

import itertools

import numpy as np
import pytest
import reference as ref
from harness import IMAGES, curl, shared, shared_names
from reference import FILTERS, FITS, Accuracy, check, distance, flat, noise, png

every_filter = pytest.mark.parametrize("filter", FILTERS)
both_libraries = pytest.mark.parametrize("antialias", [True, False], ids=["pillow", "opencv"])


@every_filter
@both_libraries
def test_filter_at_many_ratios(server, filter, antialias):
    sizes = [(60, 42), (40, 28), (37, 23), (119, 83), (121, 85), (240, 168), (301, 17), (13, 200),
             (120, 31), (50, 84), (120, 84), (1, 1)]
    with Accuracy(server) as accuracy:
        for channels in (1, 3):
            pixels = noise(120, 84, channels)
            file = png(pixels)
            for width, height in sizes:
                accuracy.check(file, pixels, width=width, height=height, fit="fill",
                               filter=filter, antialias=antialias)


@every_filter
def test_rows_that_repeat_or_nearly_do(server, filter):
    with Accuracy(server) as accuracy:
        for channels in (1, 3, 4):
            pixels = np.repeat(noise(50, 20, channels), np.arange(20) % 11 + 1, axis=0)
            pixels[5::13, -1] ^= 128
            for height, crop in itertools.product((7, 40, 150), (None, (3, 2, 47, 90))):
                accuracy.check(png(pixels), pixels, width=23, height=height, crop=crop, fit="fill",
                               filter=filter)


@every_filter
@both_libraries
def test_filter_on_a_photo(server, filter, antialias):
    file = shared("photos/kodim19-lighthouse.png")
    check(server, file, ref.decode(file), width=203, filter=filter, antialias=antialias)


@every_filter
@both_libraries
def test_tiny_and_odd_sizes(server, filter, antialias):
    sizes = [(1, 1), (1, 7), (5, 1), (2, 2), (17, 33)]
    with Accuracy(server) as accuracy:
        for source, (width, height) in itertools.product(sizes, sizes + [(65, 31)]):
            pixels = noise(*source)
            accuracy.check(png(pixels), pixels, width=width, height=height, fit="fill",
                           filter=filter, antialias=antialias, format="raw")


@every_filter
@both_libraries
@pytest.mark.parametrize("tall", [False, True], ids=["wide", "tall"])
def test_extreme_ratios(server, filter, antialias, tall):
    with Accuracy(server) as accuracy:
        for source, result in [(65535, 1), (65535, 301), (3, 65535)]:
            pixels = noise(1, source, 1) if tall else noise(source, 1, 1)
            width, height = (1, result) if tall else (result, 1)
            accuracy.check(png(pixels), pixels, width=width, height=height, fit="fill",
                           filter=filter, antialias=antialias)


@both_libraries
def test_cover_of_a_sliver_scales_only_what_it_keeps(server, antialias):
    pixels = flat(65535, 1, (10, 20, 30))
    pixels[:, 32700:32800] = (200, 100, 50)
    reply = server.process(png(pixels), width=300, height=300, fit="cover", antialias=antialias)
    assert reply.pixels().shape == (300, 300, 3)
    assert distance(reply.pixels(), (200, 100, 50)) == 0


@pytest.mark.parametrize("fit", FITS)
@both_libraries
def test_fit(server, fit, antialias):
    with Accuracy(server) as accuracy:
        for source in [(90, 60), (60, 90), (31, 31)]:
            pixels = noise(*source)
            for width, height in [(40, 40), (41, 40), (45, 30), (133, 101), (20, 77)]:
                accuracy.check(png(pixels), pixels, width=width, height=height, fit=fit,
                               antialias=antialias, background="2060c0")


def test_odd_spare_pixel_goes_right_and_below(server):
    def result(pixels, **params):
        return server.process(png(pixels), background="000000", **params).pixels().ravel().tolist()

    row = np.uint8([[[1], [2], [3], [4]]])
    column = row.reshape(4, 1, 1)
    assert result(row, width=1, height=1, fit="cover") == [2]
    assert result(column, width=1, height=1, fit="cover") == [2]
    assert result(row, width=7, height=1, fit="contain") == [0, 1, 2, 3, 4, 0, 0]
    assert result(column, width=1, height=7, fit="contain") == [0, 1, 2, 3, 4, 0, 0]


@pytest.mark.cpu_only
@pytest.mark.parametrize("source, params, size", [
    ((40, 30), {}, (40, 30)),
    ((40, 30), {"width": 20}, (20, 15)),
    ((40, 30), {"height": 60}, (80, 60)),
    ((40, 30), {"width": 6}, (6, 5)),  # 4.5 goes up
    ((40, 30), {"width": 10}, (10, 8)),
    ((40, 30), {"width": 7}, (7, 5)),
    ((300, 1), {"width": 2}, (2, 1)),
    ((40, 30), {"width": 20, "height": 20}, (20, 15)),
    ((40, 30), {"width": 100, "height": 15}, (20, 15)),
    ((40, 30), {"width": 20, "rotate": 90}, (20, 27)),
    ((40, 30), {"width": 20, "crop": (0, 0, 10, 20)}, (20, 40)),
    ((40, 30), {"width": 80, "enlarge": False}, (40, 30)),
    ((40, 30), {"width": 80, "height": 15, "enlarge": False}, (20, 15)),
    ((40, 30), {"width": 80, "height": 70, "enlarge": False, "fit": "contain"}, (80, 70)),
])
def test_size(server, source, params, size):
    pixels = noise(*source)
    reply = check(server, png(pixels), pixels, **params)
    output = reply.stats["output"]
    assert reply.image().size == size == (output["width"], output["height"])


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("color", ["auto", "gray", "rgb", "rgba"])
def test_colour(server, channels, color):
    pixels = noise(50, 40, channels)
    with Accuracy(server) as accuracy:
        for size in [{}, {"width": 31}, {"width": 70, "height": 70, "fit": "contain"}]:
            accuracy.check(png(pixels), pixels, color=color, background="c04010", **size)


def test_grey_is_bt601_luma(server):
    primaries = np.uint8([[[255, 0, 0], [0, 255, 0], [0, 0, 255], [255, 255, 255]]])
    grey = server.process(png(primaries), color="grey").pixels()
    assert grey.ravel().tolist() == [76, 150, 29, 255]


@every_filter
@both_libraries
def test_alpha_weighs_in_the_filter(server, filter, antialias):
    pixels = noise(61, 47, 4)
    with Accuracy(server) as accuracy:
        for width in (23, 100):
            accuracy.check(png(pixels), pixels, width=width, filter=filter, antialias=antialias)


def test_padding_is_opaque(server):
    reply = server.process(png(flat(2, 2, (9, 9, 9, 0))), width=2, height=4, fit="contain",
                           background="102030")
    assert distance(reply.pixels()[[0, 3]], (16, 32, 48, 255)) == 0
    assert not reply.pixels()[1:3, :, 3].any()


def test_jpeg_lays_alpha_on_the_background(server):
    reply = server.process(png(flat(16, 16, (255, 0, 0, 128))), format="jpeg", background="0000ff")
    assert distance(reply.pixels(), (128, 0, 127)) <= 2


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_comes_before_crop_rotate_and_flip(server, orientation):
    file = ref.jpeg(noise(53, 38), orientation=orientation)
    upright = ref.decode(file)
    with Accuracy(server) as accuracy:
        accuracy.check(file, upright)
        accuracy.check(file, ref.decode(file, upright=False), orient=False, crop=(3, 5, 40, 20))
        for rotate, flip in itertools.product([0, 90, 180, 270], [None, "h", "v"]):
            accuracy.check(file, upright, crop=(3, 5, 30, 21), rotate=rotate, flip=flip, width=19)


def test_rotation_is_clockwise_and_comes_before_the_flip(server):
    def result(**params):
        file = png(np.uint8([[[1], [2]], [[3], [4]]]))
        return server.process(file, **params).pixels().ravel().tolist()

    assert result(rotate=90) == [3, 1, 4, 2]
    assert result(flip="h") == [2, 1, 4, 3]
    assert result(rotate=90, flip="h") == [1, 3, 2, 4]


@pytest.mark.parametrize("crop, rows, columns", [
    ((2, 3, 4, 5), (3, 8), (2, 6)),
    ((2.9, 3.1, 4.2, 4.9), (3, 8), (2, 8)),
    ((10.1, 0, 19.9, 1), (0, 1), (10, 30)),
    ((-5, -0.5, 10, 2), (0, 2), (0, 5)),
    ((35, 25, 1000, 1000), (25, 30), (35, 40)),
    ((5, 7, 1e-12, 1e-12), (7, 8), (5, 6)),
])
def test_crop_is_rounded_outward_and_clipped(server, crop, rows, columns):
    pixels = noise(40, 30)
    result = server.process(png(pixels), crop=crop).pixels()
    assert np.array_equal(result, pixels[slice(*rows), slice(*columns)])


@every_filter
@both_libraries
def test_filters_see_only_the_crop(server, filter, antialias):
    pixels = flat(60, 60, (255, 255, 255))
    pixels[21:40, 19:42] = 0
    for width in (7, 50):
        reply = server.process(png(pixels), crop=(19, 21, 23, 19), width=width, filter=filter,
                               antialias=antialias)
        assert not reply.pixels().any()


@pytest.mark.parametrize("quality", [None, 1, 30, 95, 100])
@pytest.mark.parametrize("color", ["rgb", "gray"])
def test_jpeg_is_libjpegs_encoding_of_the_exact_pixels(server, quality, color):
    file, params = png(ref.smooth(150, 101)), {"width": 75, "color": color, "exact": True}
    pixels = server.process(file, **params).pixels()
    reply = server.process(file, format="jpeg", quality=quality, **params)
    assert reply.headers["Content-Type"] == "image/jpeg"
    assert np.array_equal(reply.pixels(), ref.decode(ref.jpeg(pixels, quality or 85)))


@pytest.mark.cpu_only
@pytest.mark.parametrize("fit", FITS)
@pytest.mark.parametrize("orientation, orient", [(1, True), (6, True), (7, True), (6, False)])
def test_to_source_finds_each_pixel_again(server, fit, orientation, orient):
    file = ref.jpeg(noise(30, 22), orientation=orientation)
    source = ref.decode(file, upright=orient)
    for rotate, flip in itertools.product([0, 90, 180, 270], [None, "h", "v"]):
        reply = server.process(file, format="raw", filter="nearest", orient=orient, fit=fit,
                               width=97, height=60, crop=(2, 3, 17, 13), rotate=rotate, flip=flip)
        result, (a, b, c, d, e, f) = reply.pixels(), reply.stats["to_source"]
        y, x = np.indices(result.shape[:2]) + 0.5
        x, y = a * x + b * y + c, d * x + e * y + f
        inside = (x > 2) & (x < 19) & (y > 3) & (y < 16)
        clear = inside & (abs(x - x.round()) > 1e-6) & (abs(y - y.round()) > 1e-6)
        assert clear.mean() > 0.4
        assert np.array_equal(result[clear], source[y[clear].astype(int), x[clear].astype(int)])
        assert (result[~inside] == 255).all()


@pytest.mark.parametrize("name", shared_names("photos/*"))
def test_the_main_curl_line(server, name):
    file = shared(name)
    params = {"width": 512, "height": 512, "fit": "fill", "filter": "cubic", "color": "gray"}
    url = f"{server.url}/v1/process?width=512&height=512&fit=fill&filter=cubic&color=gray"
    reply = curl("--data-binary", f"@{IMAGES / name}", url)
    assert (reply.image().size, reply.image().mode) == ((512, 512), "L")
    assert reply.stats["backend"] == server.target.backend
    assert reply.stats["bytes"]["received"] == len(file)
    if server.twin:
        assert reply.body == server.twin.process(file, **params).body
        return

    exact = ref.expected(ref.decode(file), **params)
    if name.endswith(".png"):
        assert distance(reply.pixels(), exact) <= 2
    else:
        assert ref.psnr(reply.pixels(), exact) > ref.psnr(ref.decode(ref.jpeg(exact)), exact) - 0.5


@pytest.mark.cpu_only
def test_a_200_megapixel_photo_opens_by_default(server):
    """Its scan is written by hand: with the standard tables, these 4 bytes are one grey MCU."""
    file = ref.jpeg(np.full((16, 16, 3), 128, np.uint8), subsampling="4:2:0")
    size, scan = file.index(b"\xff\xc0") + 5, file.index(b"\xff\xda") + 14
    assert file[scan:] == b"\x28\xa2\x8a\x00\xff\xd9"
    file = (file[:size] + (12288).to_bytes(2, "big") + (16384).to_bytes(2, "big") +
            file[size + 4:scan] + file[scan:-2] * (768 * 1024) + file[-2:])
    pixels = server.process(file, width=400).pixels()
    assert pixels.shape == (300, 400, 3) and (pixels == 128).all()
