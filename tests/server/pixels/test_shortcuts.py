"""exact=false: what its shortcuts may cost, and where it takes none."""

import io

import numpy as np
import pytest
import reference as ref
from forms import batch, parts_of
from harness import shared, shared_names
from PIL import Image
from reference import distance, jpeg, noise, psnr


def webp(pixels, quality, **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "WEBP", quality=quality, **options)
    return file.getvalue()


def assert_within_bounds(server, file, cases):
    """One batch, so that the exact results share their decode."""
    kinds = [{"format": "raw"}, {"format": "raw", "exact": False}, {"format": "jpeg"}]
    outputs = [{**case, **kind} for case in cases for kind in kinds]
    results = [part.pixels() for part in parts_of(batch(server, [file], outputs)).values()]
    for i, case in enumerate(cases):
        exact, quick, encoded = results[3 * i : 3 * i + 3]
        best = ref.decode(jpeg(exact, case.get("quality", 85)))
        assert psnr(quick, exact) > 42, case
        assert psnr(encoded, exact) > psnr(best, exact) - 0.5, case


@pytest.mark.cpu_only
@pytest.mark.parametrize("name", shared_names("photos/*.jpg", "bench/camera-[134].jpg"))
def test_bounds_on_photographs(server, name):
    file = shared(name)
    width = server.post("/v1/info", file).ok().json()["width"]
    assert_within_bounds(server, file, [  # each at the edge of one more shortcut
        {"width": width // 4},
        {"width": width // 6, "filter": "linear", "quality": 60},
        {"width": width // 8, "filter": "cubic", "color": "gray"},
        {"width": width // 16},
        {"width": 201, "height": 149, "fit": "cover", "rotate": 90, "filter": "cubic"},
    ])


@pytest.mark.cpu_only
@pytest.mark.parametrize("name, case", [
    ("photos/canon-lamps.jpg", {"crop": (144, 984, 1256, 968), "height": 56}),
    ("photos/canon-lamps.jpg", {"crop": (448, 1088, 288, 592), "width": 16, "filter": "cubic"}),
    ("jpeg/made-odd-411.jpg", {"width": 27}),
    ("photos/canon-lamps.jpg", {"width": 25, "height": 20, "fit": "fill", "filter": "linear"}),
    ("photos/canon-lamps.jpg", {"crop": (648, 896, 336, 256), "width": 298, "color": "gray"}),
    ("bench/square-1.jpg", {"width": 22, "filter": "linear"}),
])
def test_bounds_where_detail_is_dense(server, name, case):
    assert_within_bounds(server, shared(name), [case])


@pytest.mark.cpu_only
@pytest.mark.parametrize("name", shared_names("bench/camera-[36].jpg"))
@pytest.mark.parametrize("quality", [10, 60])
def test_bounds_on_lossy_webp(server, name, quality):
    file = webp(server.process(shared(name), width=840, format="raw").pixels(), quality, method=2)
    assert_within_bounds(server, file, [
        {"width": 420},
        {"width": 279},
        {"width": 209, "filter": "linear"},
        {"width": 131, "crop": (101, 33, 531, 401), "rotate": 90},
    ])


@pytest.mark.parametrize("quality, width, is_exact", [(65, 133, False), (65, 135, True),
                                                      (50, 133, True)])
def test_only_a_fine_webp_that_is_reduced_by_3_skips_deblocking(server, quality, width, is_exact):
    pixels = ref.smooth(403, 403)
    pixels[:99] = noise(403, 99)  # so that its segments differ
    file = webp(pixels, quality)
    exact, quick = (server.process(file, width=width, format="raw", exact=each).ok().body
                    for each in (True, False))
    assert (exact == quick) == is_exact


def test_a_webps_planes_have_the_levels_of_its_colours(server):
    colours = [(0, 0, 0), (255, 255, 255), (128, 128, 128), (255, 0, 0), (0, 200, 40), (9, 9, 250)]
    file = webp(np.repeat([colours], 64, axis=1).repeat(257, axis=0)[:, :-1].astype("u1"), 100)
    exact, quick = (server.process(file, width=191, format="jpeg", quality=100, exact=each).pixels()
                    for each in (True, False))
    assert distance(quick[:, 16::32], exact[:, 16::32]) <= 2 and not np.array_equal(quick, exact)


@pytest.mark.parametrize("subsampling", ["4:4:4", "4:2:2", "4:2:0"])
@pytest.mark.parametrize("orientation", [1, 3, 6, 7])
def test_shortcuts_keep_the_geometry(server, subsampling, orientation):
    file = jpeg(ref.smooth(403, 275), 95, subsampling=subsampling, orientation=orientation)
    for case in [
        {"width": 131},
        {"width": 63, "flip": "h"},
        {"width": 33, "color": "gray"},
        {"width": 17},
        {"width": 41, "height": 61, "fit": "cover"},
        {"width": 51, "height": 51, "fit": "contain"},
        {"width": 45, "crop": (16, 32, 192, 160)},
        {"width": 45, "crop": (17, 31, 191, 163)},
    ]:
        exact = server.process(file, format="raw", **case).pixels()
        quick = server.process(file, format="raw", exact=False, **case).pixels()
        encoded = server.process(file, **case).pixels()
        assert psnr(quick, exact) > 42, case
        # The 0.5 dB are for photographs: JPEG itself loses almost nothing of this picture.
        assert psnr(encoded, exact) > psnr(ref.decode(jpeg(exact)), exact) - 1, case


@pytest.mark.parametrize("crop", [(64, 64, 128, 128), (67, 61, 122, 130), (68, 60, 124, 132)])
def test_a_shrunk_crop_shows_nothing_from_outside(server, crop):
    x, y, width, height = crop
    pixels = ref.flat(256, 256, [255])
    pixels[y : y + height, x : x + width] = 0
    reply = server.process(jpeg(pixels, 100), crop=crop, width=7, format="png", exact=False)
    assert distance(reply.pixels(), 0) <= 1


@pytest.mark.parametrize("filter", ["area", "nearest"])
@pytest.mark.parametrize("color", ["rgb", "gray"])
def test_area_and_nearest_take_no_shortcuts(server, filter, color):
    file = jpeg(noise(320, 240))
    exact, quick = (
        server.process(file, width=20, filter=filter, color=color, exact=each).ok().body
        for each in (True, False)
    )
    assert exact == quick


@pytest.mark.cpu_only
@pytest.mark.parametrize("format, default", [("jpeg", False), ("png", True), ("raw", True)])
def test_default_of_exact(server, format, default):
    file = jpeg(noise(320, 240))
    bodies = {each: server.process(file, width=40, format=format, exact=each).ok().body
              for each in (None, True, False)}
    assert bodies[None] == bodies[default] != bodies[not default]


@pytest.mark.cpu_only
def test_without_antialias_a_jpeg_is_exact_by_default(server):
    file, params = jpeg(noise(320, 240)), {"width": 40, "antialias": False, "color": "gray"}
    exact = server.process(file, format="png", **params).pixels()
    assert np.array_equal(server.process(file, **params).pixels(), ref.decode(jpeg(exact)))


@pytest.mark.cpu_only
@pytest.mark.parametrize("size", [(500, 399), (257, 129), (1001, 17), (33, 700)])
def test_the_size_never_changes(server, size):
    file = jpeg(ref.smooth(*size))
    for width in (1, 2, 7, 15, 16, 31, 62, 100, 125):
        assert server.process(file, width=width).image().size == ref.scaled_size(size, width)
