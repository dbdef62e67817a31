"""NV12 and I420 results, for video encoders."""

import cv2
import numpy as np
import pytest
import reference as ref
from frames import Frame
from reference import distance, noise
from sensors import halved, planes_of, yuv_of

both_colors = pytest.mark.parametrize("color", ["nv12", "i420"])
FILE = ref.png(noise(531, 75))


def assert_frame(frame, color, rgb, *how):
    *planes, padding = planes_of(frame, color, rgb.shape[1])
    for plane, exact in zip(planes, yuv_of(rgb, *how)):
        assert np.abs(plane - exact.clip(0, 255)).max() < 0.52
    assert not padding.any()


@both_colors
@pytest.mark.parametrize("matrix", ["bt601", "bt709"])
@pytest.mark.parametrize("range, stride", [("limited", None), ("full", 576)])
def test_matrix_range_and_stride(server, color, matrix, range, stride):
    params = dict(crop=(1, 1, 530, 74), format="raw")
    frame = server.process(FILE, color=color, yuv_matrix=matrix, yuv_range=range, stride=stride,
                           **params).pixels()
    assert frame.shape == (111, stride or 530)
    assert_frame(frame, color, server.process(FILE, **params).pixels(), matrix, range)


def test_opencv_reads_and_writes_the_same(server):
    rgb = noise(32, 24).repeat(2, 0).repeat(2, 1)
    frame = server.process(ref.png(rgb), color="i420", format="raw").pixels()
    assert distance(frame, cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_I420)) <= 1
    frame = server.process(ref.png(rgb), color="nv12", format="raw").pixels()
    assert distance(cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_NV12), rgb) <= 2


@both_colors
def test_a_stack_of_padded_pictures(server, color):
    params = dict(crop=[(0, 0, 50, 20), (9, 9, 11, 40), (3, 3, 9, 9)], width=22, height=10,
                  fit="contain", background="c02040", format="raw")
    frames = server.process(FILE, color=color, stride=24, **params).pixels()
    assert frames.shape == (3, 15, 24)
    for frame, rgb in zip(frames, server.process(FILE, **params).pixels()):
        assert_frame(frame, color, rgb)


@pytest.mark.parametrize("params, size", [
    ({}, (532, 76)),
    (dict(enlarge=False), (530, 74)),
    (dict(width=100), (100, 14)),
    (dict(width=104), (104, 14)),  # 14.7
    (dict(width=2), (2, 2)),
    (dict(width=600, height=600, fit="cover", enlarge=False), (74, 74)),
    (dict(preset="ultralytics", width=64, height=64, multiple=32), (64, 32)),
])
def test_computed_sides_are_even(server, params, size):
    output = server.process(FILE, color="nv12", format="raw", **params).ok().stats["output"]
    assert (output["width"], output["height"]) == size
    assert output["shape"] == [size[1] * 3 // 2, size[0]]


@both_colors
def test_yuv_does_not_pass_through_rgb(server, color):
    """Most of this noise lies outside RGB."""
    source = Frame("nv12", 132, 76)
    body, params = source.lay_out([3, 5])
    params.update(color=color, format="raw")
    planes = source.y, source.planes[1][:, ::2], source.planes[1][:, 1::2]
    same = planes_of(server.process(body, **params).pixels(), color, 132)
    assert all(np.array_equal(*pair) for pair in zip(planes, same))

    full = np.dstack([planes[0], *(p.repeat(2, 0).repeat(2, 1) for p in planes[1:])])
    resized = ref.resize(full, (66, 38))
    y, u, v, _ = planes_of(server.process(body, width=66, **params).pixels(), color, 66)
    assert distance(y, resized[..., 0]) <= 1
    assert max(np.abs(u - halved(resized[..., 1])).max(),
               np.abs(v - halved(resized[..., 2])).max()) <= 1

    padded = server.process(body, width=132, height=132, fit="contain", background="f00", **params)
    assert [p[0, 0] for p in planes_of(padded.pixels(), color, 132)[:3]] == [81, 90, 240]


def test_another_matrix_does(server):
    body, params = Frame("nv12", 32, 18).lay_out()
    frame = server.process(body, color="nv12", yuv_matrix="bt709", format="raw", **params).pixels()
    assert_frame(frame, "nv12", server.process(body, format="raw", **params).pixels(), "bt709")


@pytest.mark.cpu_only
@pytest.mark.parametrize("change, words", [
    (dict(format="png"), ["nv12", "format=raw"]),
    (dict(dtype="f32"), ["dtype", "nv12"]),
    (dict(layout="chw"), ["layout", "nv12"]),
    (dict(width=33), ["width", "even", "nv12"]),
    (dict(width=32, stride=30), ["stride", 32]),
    (dict(color="i420", width=32, stride=33), ["stride", "even"]),
    (dict(color="rgb", stride=2000), ["stride", "color"]),
])
def test_refusals(server, change, words):
    reply = server.process(FILE, **{"color": "nv12", "format": "raw", **change})
    reply.refused(400, "bad_parameter", *words)
