"""Bayer frames: demosaicing, the window, gains and the curve."""

import cv2
import numpy as np
import pytest
from reference import distance, noise
from sensors import BAYER_CODES, as_frame, develop

every_pattern = pytest.mark.parametrize("pattern", BAYER_CODES)


@every_pattern
def test_demosaicing_is_opencvs(server, pattern):
    for width, height, padding in [(4, 4, 0), (5, 7, 3), (131, 33, 0), (530, 62, 14)]:
        raw = noise(width, height, 1)[..., 0]
        body, params = as_frame(raw, pattern, padding)
        result = server.process(body, format="raw", **params).pixels()
        opencv = cv2.cvtColor(raw, BAYER_CODES[pattern])
        assert distance(result[1:-1, 1:-1], opencv[1:-1, 1:-1]) <= 1
        assert np.abs(result - develop(raw, pattern, (0, 255))).max() <= 0.51


@every_pattern
@pytest.mark.parametrize("bits, window, gains, curve", [
    (8, (16, 200), (0.5, 1, 2), "srgb"),
    (12, (240, 4095), (1.9, 1, 1.6), "srgb"),
    (10, (64, 1023), (16, 0.01, 1), "none"),
    (16, None, None, "none"),
])
def test_window_gains_and_curve(server, pattern, bits, window, gains, curve):
    raw = (np.random.default_rng(1).random((35, 67)) ** 2 * (1 << bits))
    raw = raw.astype("u1" if bits == 8 else "<u2")
    body, params = as_frame(raw, pattern + ("" if bits == 8 else "16"), 3)
    result = server.process(body, format="raw", src_window=window, src_gains=gains,
                            src_curve=curve, **params).pixels()
    exact = develop(raw, pattern, window or (0, 65535), gains or (1, 1, 1), curve)
    assert np.abs(result - exact).max() < 0.85


@pytest.mark.parametrize("params", [
    dict(crop=(3, 5, 20, 11), rotate=90, format="png"),
    dict(preset="ultralytics", width=32, height=32, dtype="f16"),
    dict(warp=(0.9, 0.2, -3, -0.1, 1, 4), width=30, height=20, color="gray", format="raw"),
    dict(format="jpeg"),
])
def test_all_else_sees_the_demosaiced_picture(server, params):
    body, layout = as_frame(noise(67, 35, 1), "grbg")
    rgb, rgb_layout = as_frame(server.process(body, format="raw", **layout).pixels(), "rgb")
    assert (server.process(body, **layout, **params).ok().body
            == server.process(rgb, **rgb_layout, **params).ok().body)


@pytest.mark.cpu_only
@pytest.mark.parametrize("params, words", [
    (dict(src_width=3), ["at least 4"]),
    (dict(src_gains=(1, 0, 1)), ["src_gains", "over 0"]),
    (dict(src_gains=(1, 17, 1)), ["src_gains", 16]),
    (dict(src_gains=2), ["src_gains"]),
    (dict(src_format="gray", src_gains=(2, 1, 2)), ["src_gains", "Bayer", "gray"]),
    (dict(src_format="gray", src_curve="srgb"), ["src_curve", "Bayer"]),
])
def test_refusals(server, params, words):
    body, layout = as_frame(noise(8, 8, 1), "rggb")
    server.process(body, **{**layout, **params}).refused(400, "bad_parameter", *words)
