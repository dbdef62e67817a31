"""Affine and perspective warps, against OpenCV."""

import io

import cv2
import numpy as np
import pytest
from frames import Frame
from reference import decode, jpeg, luma, noise, png, skip_if_opencv_warps_otherwise

PICTURE = noise(150, 110)
FILE = png(PICTURE)
SIZE = {"width": 131, "height": 37}
IDENTITY = (1, 0, 0, 0, 1, 0)
MATRICES = {
    "turn": (0.8, -0.45, 11.3, 0.45, 0.8, -30.7),
    "mirror": (-1, 0, 120, 0, 1, -5),
    "halves": (0.4, 0, 0, 0, 2, 0),
    "enlarge": (23, 1, -40, -2, 19, 7),
    "reduce": (0.02, 0.013, 30, -0.011, 0.02, 9),
    "outside": (1, 0, 500, 0, 1, 0),
    "keystone": (1.1, 0.2, -9, 0.05, 0.7, -12, 0.002, -0.001, 1),
    "halves in perspective": (0.4, 0, 0, 0, 2 / 3, 0, 0, 0, 1),
    "horizon": (1, 0.3, -70, 0.1, 0.3, -25, 0.001, 0.02, -1),
}


def opencv(pixels, warp, width, height, filter="linear", background=(255, 255, 255, 255)):
    function = cv2.warpAffine if len(warp) == 6 else cv2.warpPerspective
    flags = cv2.INTER_NEAREST if filter == "nearest" else cv2.INTER_LINEAR
    matrix = np.reshape(warp, (-1, 3)).astype(float)
    result = function(pixels, matrix, (width, height), flags=flags, borderValue=background)
    return result.reshape(height, width, -1)


def warped(server, body, **params):
    return np.load(io.BytesIO(server.process(body, format="npy", **params).ok().body))


def assert_close(got, want):
    assert got.shape == want.shape
    skip_if_opencv_warps_otherwise()
    assert np.mean(abs(got.astype(int) - want) <= 1) >= 0.999


@pytest.mark.parametrize("filter", ["linear", "nearest"])
@pytest.mark.parametrize("name", MATRICES)
def test_a_warp_is_opencvs(server, name, filter):
    got = warped(server, FILE, warp=MATRICES[name], filter=filter, background="1080f0", **SIZE)
    want = opencv(PICTURE, MATRICES[name], filter=filter, background=(16, 128, 240), **SIZE)
    assert_close(got, want)


def test_the_identity_gives_the_source_and_a_shift_of_the_same_size_does_not(server):
    whole = {"width": 150, "height": 110}
    assert np.array_equal(warped(server, FILE, warp=IDENTITY, **whole), PICTURE)
    shifted = warped(server, FILE, warp=(1, 0, 3, 0, 1, 0), **whole)
    assert np.array_equal(shifted[:, 3:], PICTURE[:, :-3]) and (shifted[:, :3] == 255).all()


@pytest.mark.parametrize("format", ["gray", "bgr", "nv12", "i420", "yuyv"])
def test_a_frame_is_warped_as_its_pixels_are(server, format):
    body, params = Frame(format, 150, 110).lay_out()
    pixels = warped(server, body, **params)
    got = warped(server, body, warp=MATRICES["turn"], background="ff0000", **SIZE, **params)
    assert_close(got, opencv(pixels, MATRICES["turn"], background=(255, 0, 0), **SIZE))


def test_alpha_is_warped_as_a_fourth_channel(server):
    pixels = noise(150, 110, 4)
    got = warped(server, png(pixels), warp=MATRICES["turn"], color="rgba", **SIZE)
    assert_close(got, opencv(pixels, MATRICES["turn"], **SIZE))


def test_grey_results(server):
    grey = noise(150, 110, 1)
    params = {"warp": MATRICES["turn"], "color": "gray", "background": "00ff00", **SIZE}
    assert_close(warped(server, png(grey), **params),
                 opencv(grey, MATRICES["turn"], background=150, **SIZE))
    colour = opencv(PICTURE, MATRICES["turn"], background=(0, 255, 0), **SIZE)
    assert_close(warped(server, FILE, **params), luma(colour))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_the_matrix_is_for_the_upright_picture(server, orientation):
    file = jpeg(PICTURE, orientation=orientation)
    for orient in (True, False):
        got = warped(server, file, warp=MATRICES["enlarge"], orient=orient, **SIZE)
        assert_close(got, opencv(decode(file, orient), MATRICES["enlarge"], **SIZE))


def test_a_jpeg_result_takes_no_shortcut(server):
    file, params = jpeg(noise(640, 480)), {"warp": (0.1, 0, 0, 0, 0.1, 0), **SIZE}
    exact = server.process(file, exact=True, **params).ok()
    assert server.process(file, **params).body == exact.body


def test_a_source_too_wide_for_opencv(server):
    pixels = noise(40000, 3)
    got = warped(server, png(pixels), warp=(1, 0, -39990, 0, 1, 0), width=10, height=3)
    assert np.array_equal(got, pixels[:, -10:])
    got = warped(server, png(pixels), warp=(1 / 4096, 0, 0, 0, 1, 0), width=10, height=3)
    assert np.array_equal(got, pixels[:, ::4096])


def test_a_stack_is_its_warps_one_by_one(server):
    params = {"dtype": "f16", "layout": "chw", "color": "bgr", "mean": 0.5, "std": 0.5, **SIZE}
    frame = PICTURE.tobytes()  # a file might go to either processor
    params.update(src_format="rgb", src_width=PICTURE.shape[1], src_height=PICTURE.shape[0])
    reply = server.process(frame, format="npy", warp=list(MATRICES.values()), **params).ok()
    one = server.process(frame, format="npy", warp=IDENTITY, **params).ok()
    alone = [warped(server, frame, warp=each, **params) for each in MATRICES.values()]
    assert np.array_equal(np.load(io.BytesIO(reply.body)), np.stack(alone))
    assert "to_source" not in reply.stats and reply.stats["launches"] <= one.stats["launches"]
    assert warped(server, FILE, warp=IDENTITY, stack=True, **params).shape == (1, 3, 37, 131)


def test_to_source_finds_each_pixel_again(server):
    params = {"format": "npy", "filter": "nearest", "width": 40, "height": 30}
    reply = server.process(FILE, warp=(0, -3, 50, 5, 0, -20), **params).ok()
    a, b, c, d, e, f = reply.stats["to_source"]
    y, x = np.mgrid[:30, :40] + 0.5
    found = PICTURE[(d * x + e * y + f).astype(int), (a * x + b * y + c).astype(int)]
    assert np.array_equal(np.load(io.BytesIO(reply.body)), found)
    assert "to_source" not in server.process(FILE, warp=MATRICES["keystone"], **params).ok().stats


@pytest.mark.parametrize("warp", [
    (1e-150, 0, 0.5, 0, 1e-150, 0.5), (1, 0, 1e300, 0, 1, -1e300), (1, 0, 2**22, 0, 1, 2**22),
    (1, 0, 1e300, 0, 1, 0, 0, 0, 1), (1, 0, -1, 0, 1, -1, 0, 0, 1e300),
])
def test_an_extreme_matrix_gives_the_background(server, warp):
    assert (warped(server, FILE, warp=warp, width=9, height=9)[1:, 1:] == 255).all()


@pytest.mark.parametrize("params, words", [
    ({"warp": (1, 2, 0, 2, 4, 0)}, "warp 0 is singular"),
    ({"warp": (0.1, 0.2, 0, 0.3, 0.6, 0)}, "singular"),
    ({"warp": [IDENTITY, (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)]}, "warp 1 is singular"),
    ({"warp": (1e-200, 0, 0, 0, 1e-200, 0)}, "singular"),
    ({"warp": "1,0,0,0,1,nan"}, "finite"),
    ({"warp": "1,0,0,0,1,1e999"}, "finite"),
    ({"warp": (1, 0, 0, 0, 1, 0, 0)}, "6 or 9"),
    ({"warp": (1, 0, 0, 0, 1, 0, 0, 0, 1, 0)}, "6 or 9"),
    ({"warp": [IDENTITY] * 257}, "at most 256"),
    ({"warp": [IDENTITY] * 2, "format": "png"}, "a stack of warps"),
    ({"height": None}, "width and height"),
    ({"crop": (0, 0, 5, 5)}, "crop contradicts warp"),
    ({"fit": "cover"}, "fit contradicts warp"),
    ({"rotate": 90}, "rotate contradicts warp"),
    ({"flip": "h"}, "flip contradicts warp"),
    ({"filter": "lanczos"}, "linear"),
])
def test_refusals(server, params, words):
    params = {"warp": IDENTITY, "format": "npy", **SIZE, **params}
    server.process(FILE, **params).refused(400, "bad_parameter", words)


def test_warps_count_towards_max_pixels(server):
    reply = server.process(FILE, warp=[IDENTITY] * 256, width=9000, height=9000, format="raw")
    reply.refused(422, "too_many_pixels", "--max-pixels")


def test_far_positions_do_not_overflow_as_opencvs_do(server):
    """Column x reads the source's column x * 2**22, which wraps to 0 in OpenCV's 32 bits."""
    got = warped(server, FILE, warp=(2**-22, 0, 0, 0, 1, 0), width=9, height=9)
    assert np.array_equal(got[:, 0], PICTURE[:9, 0]) and (got[:, 1:] == 255).all()
