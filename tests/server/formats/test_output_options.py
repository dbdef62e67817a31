"""subsampling, progressive, lossless, and backgrounds with alpha."""

import io
from pathlib import Path

import cv2
import numpy as np
import pytest
from image_files import save
from PIL import Image, JpegImagePlugin
from profiles import WIDE
from reference import decode, distance, jpeg, noise, png, smooth

PHOTO = jpeg(smooth(640, 400))


def opened(reply):
    return Image.open(io.BytesIO(reply.ok().body))


def red_lines():
    pixels = np.zeros((150, 203, 3), np.uint8)
    pixels[:, ::4, 0] = 255
    return pixels


def test_444_keeps_thin_coloured_lines(server):
    params = {"format": "jpeg", "quality": 100, "flip": "v"}
    full = server.process(png(red_lines()), subsampling=444, **params)
    assert JpegImagePlugin.get_sampling(opened(full)) == 0
    assert distance(decode(full.body), red_lines()).max() <= 3
    assert distance(decode(server.process(png(red_lines()), **params).body), red_lines()).max() > 90


def test_444_is_encoded_where_420_is_and_from_rgb(server):
    usual, full = (server.process(PHOTO, width=300, subsampling=each).ok() for each in (420, 444))
    assert full.stats["encoder"] == usual.stats["encoder"]
    assert [JpegImagePlugin.get_sampling(opened(each)) for each in (usual, full)] == [2, 0]


def test_noise_fits_in_444(server):
    pixels = noise(200, 200) // 128 * 255
    reply = server.process(png(pixels), format="jpeg", quality=100, subsampling=444, flip="h").ok()
    assert distance(decode(reply.body), pixels[:, ::-1]).max() <= 5


@pytest.mark.parametrize("params", [{}, {"exact": True}, {"subsampling": 444}, {"color": "gray"}])
def test_a_progressive_file_has_the_baseline_files_pixels(server, params):
    baseline = server.process(PHOTO, width=300, **params)
    progressive = server.process(PHOTO, width=300, progressive=True, **params)
    assert ["progressive" in opened(each).info for each in (baseline, progressive)] == [False, True]
    assert np.array_equal(decode(progressive.body), decode(baseline.body))


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("color", ["auto", "gray"])
def test_lossless_webp_has_the_pixels_of_png(server, channels, color):
    file = png(noise(67, 45, channels))
    webp, want = (opened(server.process(file, format=each, lossless=True, color=color))
                  for each in ("webp", "png"))
    assert webp.format == "WEBP"
    assert np.array_equal(webp.convert("RGBA"), want.convert("RGBA"))


def test_lossless_webp_takes_no_shortcut(server):
    webp, want = (opened(server.process(PHOTO, format=each, lossless=True, width=80))
                  for each in ("webp", "png"))
    assert np.array_equal(webp, want)


@pytest.mark.parametrize("channels", [3, 4])
def test_lossless_webp_keeps_a_profile_and_alpha(server, channels):
    pixels = noise(30, 20, channels)
    result = opened(server.process(png(pixels, icc_profile=WIDE), format="webp", lossless=True))
    assert result.info["icc_profile"] == WIDE and np.array_equal(result, pixels)


@pytest.mark.parametrize("source_is_lossless, params, chunk", [
    (True, {}, b"VP8L"),
    (True, {"width": 10, "quality": 50}, b"VP8L"),
    (True, {"lossless": False}, b"VP8 "),
    (True, {"format": "webp"}, b"VP8 "),
    (False, {}, b"VP8 "),
])
def test_a_lossless_webp_stays_lossless(server, source_is_lossless, params, chunk):
    file = save(noise(30, 20), "WEBP", lossless=source_is_lossless)
    assert server.process(file, **params).ok().body[12:16] == chunk


@pytest.mark.cpu_only
def test_a_lossless_screenshot_is_about_as_small_as_cwebp_makes_it(server):
    file = (Path(__file__).parent / "files" / "screenshot.webp").read_bytes()  # made by cwebp
    reply = server.process(file)
    assert np.array_equal(opened(reply), Image.open(io.BytesIO(file)))
    assert len(reply.body) < 1.3 * len(file)


@pytest.mark.parametrize("format", ["png", "webp"])
@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("background, want", [("transparent", (255, 255, 255, 0)),
                                              ("#40404080", (64, 64, 64, 128))])
def test_padding_with_alpha(server, format, channels, background, want):
    file = png(noise(8, 4, channels))
    reply = server.process(file, width=8, height=8, fit="contain", background=background,
                           format=format, lossless=True)
    result = np.asarray(opened(reply).convert("RGBA"))
    assert (result[:2] == want).all() and (result[6:] == want).all()
    assert np.array_equal(result[2:6], Image.open(io.BytesIO(file)).convert("RGBA"))


def test_where_there_is_no_alpha_only_the_colour_counts(server):
    file, box = png(noise(8, 4, 4)), {"width": 8, "height": 8, "fit": "contain"}
    for params in ({"format": "jpeg"}, {"format": "raw"}, {"color": "rgb"}):
        results = {server.process(file, background=each, **box, **params).ok().body
                   for each in ("ff1100", "f10", "#F10", "ff110000")}
        assert len(results) == 1
    assert opened(server.process(png(noise(8, 4)), width=4, background="transparent")).mode == "RGB"


def test_a_warp_on_a_transparent_background(server):
    pixels, matrix = noise(40, 30), np.array([[0.8, -0.5, 12], [0.5, 0.8, -3]])
    reply = server.process(png(pixels), warp=tuple(matrix.ravel()), width=50, height=50,
                           filter="nearest", background="transparent")
    result = np.asarray(opened(reply))
    inside = cv2.warpAffine(np.full((30, 40), 255, np.uint8), matrix, (50, 50), flags=0)
    assert np.mean(result[..., 3] == inside) > 0.98 and set(result[..., 3].ravel()) == {0, 255}
