"""Raw frames: formats, strides, offsets, matrices and ranges."""

import itertools

import cv2
import numpy as np
import pytest
import reference as ref
from forms import field, file_part, form
from frames import FORMATS, PLANAR, YUV, Frame, yuv_to_rgb
from harness import query
from reference import Accuracy, check, distance, flat, noise

every_format = pytest.mark.parametrize("format", FORMATS)
every_yuv_format = pytest.mark.parametrize("format", YUV)


@pytest.mark.parametrize("format, shape, code", [
    ("nv12", (72, 64), cv2.COLOR_YUV2RGB_NV12),
    ("i420", (72, 64), cv2.COLOR_YUV2RGB_I420),
    ("nv21", (72, 64), cv2.COLOR_YUV2RGB_NV21),
    ("yv12", (72, 64), cv2.COLOR_YUV2RGB_YV12),
    ("yuyv", (48, 64, 2), cv2.COLOR_YUV2RGB_YUYV),
    ("uyvy", (48, 64, 2), cv2.COLOR_YUV2RGB_UYVY),
    ("yvyu", (48, 64, 2), cv2.COLOR_YUV2RGB_YVYU),
    ("bgrx", (48, 64, 4), cv2.COLOR_BGRA2RGB),
    ("bgr", (48, 64, 3), cv2.COLOR_BGR2RGB),
    ("gray", (48, 64), cv2.COLOR_GRAY2RGB),
])
def test_conversion_is_opencvs(server, format, shape, code):
    frame = noise(np.prod(shape), 1, 1).reshape(shape)
    reply = server.process(frame.tobytes(), src_format=format, src_width=64, src_height=48,
                           format="raw")
    assert np.array_equal(reply.pixels(), cv2.cvtColor(frame, code))
    assert reply.stats["source"] == {"format": format, "width": 64, "height": 48}


@every_format
def test_odd_sizes(server, format):
    with Accuracy(server) as accuracy:
        for size in [(1, 1), (1, 4), (3, 1), (2, 2), (33, 17), (34, 17), (33, 18)]:
            frame = Frame(format, *size)
            body, params = frame.lay_out()
            accuracy.check(body, frame.pixels, **params)
            accuracy.check(body, frame.pixels, width=21, **params)


@every_format
def test_strides_and_offsets_at_any_alignment(server, format):
    frame = Frame(format, 67, 21)
    count = len(frame.planes)
    layouts = [([n, n + 2, n + 5][:count], None) for n in (1, 61)]
    layouts += [(None, [n, 0, 3][:count]) for n in (1, 2, 3, 15)]
    layouts += [([-p.shape[1] % 256 for p in frame.planes], [4096] * count)]
    layouts += [([7] * count, [5] * count, range(count)[::-1])]
    with Accuracy(server) as accuracy:
        for layout in layouts:
            body, params = frame.lay_out(*layout)
            accuracy.check(body, frame.pixels, **params)
            accuracy.check(body, frame.pixels, width=30, **params)
            accuracy.check(body, frame.pixels, width=30, filter="linear", antialias=False, **params)


@pytest.mark.parametrize("format", PLANAR)
def test_one_stride_is_v4l2s_bytesperline(server, format):
    divisor = 2 if format in ("i420", "yv12") else 1
    for width, stride in [(34, 96), (33, 96), (34, 96 + divisor), (33, None)]:
        frame = Frame(format, width, 18)
        luma, *chroma = (plane.shape[1] for plane in frame.planes)
        padding = stride and [stride - luma, *(stride // divisor - size for size in chroma)]
        body, params = frame.lay_out(padding)
        reply = server.process(body, format="raw", **{**params, "src_stride": stride or luma})
        assert np.array_equal(reply.pixels(), frame.pixels), (width, stride)


def test_p010_is_nv12_of_its_rounded_samples(server):
    ten_bits = np.random.default_rng(0).permutation(48 * 64).reshape(48, 64) % 1024
    rounded = np.minimum((ten_bits + 2) // 4, 255).astype(np.uint8)
    reply = server.process((ten_bits << 6).astype("<u2").tobytes(), src_format="p010",
                           src_width=64, src_height=32, format="raw")
    assert np.array_equal(reply.pixels(), cv2.cvtColor(rounded, cv2.COLOR_YUV2RGB_NV12))


@every_yuv_format
def test_crops_that_split_chroma_samples(server, format):
    frame = Frame(format, 41, 31)
    body, params = frame.lay_out([3] * len(frame.planes))
    with Accuracy(server) as accuracy:
        for x, y, rotate in itertools.product([4, 5], [6, 7], [0, 90, 180]):
            accuracy.check(body, frame.pixels, crop=(x, y, 21, 14), rotate=rotate, **params)


@pytest.mark.parametrize("format", ["rgb", "gray"])
@pytest.mark.parametrize("output", ["jpeg", "raw", "npy"])
def test_padding_stays_out_of_an_unchanged_frame(server, format, output):
    frame = Frame(format, 37, 19)
    tight, padded = (
        server.process(body, format=output, color=format, **params).ok().body
        for body, params in (frame.lay_out(), frame.lay_out([5], [3]))
    )
    assert tight == padded


@every_yuv_format
@pytest.mark.parametrize("matrix", ["bt601", "bt709"])
@pytest.mark.parametrize("range", ["limited", "full"])
def test_matrix_and_range(server, format, matrix, range):
    frame = Frame(format, 64, 48, matrix=matrix, range=range)
    body, params = frame.lay_out()
    result = server.process(body, format="raw", **params).pixels()
    assert distance(result, frame.pixels) <= 1
    assert (result != frame.pixels).mean() < 0.01


@pytest.mark.parametrize("matrix, range, red", [
    ("bt601", "limited", (81, 90, 240)),
    ("bt709", "limited", (63, 102, 240)),
    ("bt601", "full", (76, 85, 255)),
    ("bt709", "full", (54, 99, 255)),
])
def test_each_standards_red(server, matrix, range, red):
    body, params = Frame("nv12", 4, 4, 0, matrix, range, flat(4, 4, red)).lay_out()
    assert distance(server.process(body, format="raw", **params).pixels(), (255, 0, 0)) <= 1


@every_yuv_format
@pytest.mark.parametrize("range", ["limited", "full"])
def test_inexact_grey_is_the_y_plane_at_full_range(server, format, range):
    frame = Frame(format, 64, 48, range=range)
    body, params = frame.lay_out()
    neutral = np.full_like(frame.y, 128)
    grey = yuv_to_rgb(frame.y, neutral, neutral, range=range)[..., :1]
    assert (grey.min(), grey.max()) == (0, 255)
    with Accuracy(server) as accuracy:
        for width in (None, 25):
            accuracy.check(body, grey, color="gray", exact=False, width=width, **params)


@pytest.mark.parametrize("matrix, exact", [("bt601", True), ("bt709", True), ("bt709", False)])
def test_other_grey_goes_through_rgb(server, matrix, exact):
    frame = Frame("nv12", 64, 48, matrix=matrix)
    body, params = frame.lay_out()
    check(server, body, frame.pixels, color="gray", exact=exact, width=25, **params)


@every_format
def test_a_frame_becomes_a_jpeg_by_default(server, format):
    samples = np.dstack([ref.smooth(96, 64), flat(96, 64, [255])])
    frame = Frame(format, 96, 64, samples=samples)
    body, params = frame.lay_out()
    reply = server.process(body, width=48, **params)
    exact = ref.expected(frame.pixels, width=48, format="jpeg")
    assert reply.image().format == "JPEG"
    assert ref.psnr(reply.pixels(), exact) > ref.psnr(ref.decode(ref.jpeg(exact)), exact) - 0.5


def test_every_way_of_sending_a_frame(server):
    body, params = Frame("nv12", 640, 480).lay_out([3, 5])
    url = f"/v1/process?{query(format='raw', width=64, **params)}"
    plain = server.post(url, body).ok().body
    for reply in [
        server.post(url, body + b"\xff" * 70000),
        server.post(url, iter([body[:1], body[1:300000], body[300000:]])),
        server.post(url, *form([field("note", "odd"), file_part(body)])),
    ]:
        assert reply.ok().body == plain
        assert reply.stats["bytes"]["host_copied"] == 0


@pytest.mark.cpu_only
@every_format
def test_a_short_body_is_refused_with_both_sizes(server, format):
    frame = Frame(format, 33, 17)
    extras = [7] * len(frame.planes)
    for body, params in (frame.lay_out(), frame.lay_out(extras, extras)):
        server.process(body, **params).ok()
        server.process(body[:-1], **params).refused(422, "bad_image", len(body), len(body) - 1)


@pytest.mark.cpu_only
@pytest.mark.parametrize("params, status, code, word", [
    ({"src_stride": (15, 16)}, 400, "bad_parameter", "src_stride"),
    ({"src_stride": (16, 15)}, 400, "bad_parameter", "src_stride"),
    ({"src_stride": 15}, 400, "bad_parameter", "src_stride"),
    ({"src_stride": (16, 8, 8)}, 400, "bad_parameter", "src_stride"),
    ({"src_format": "i420", "src_stride": (16, 8)}, 400, "bad_parameter", "src_stride"),
    ({"src_format": "i420", "src_stride": 17}, 400, "bad_parameter", "halved"),
    ({"src_format": "gray16", "src_stride": 16}, 400, "bad_parameter", "32 bytes"),
    ({"src_format": "p010"}, 422, "bad_image", 768),
    ({"src_offset": (0, 256, 320)}, 400, "bad_parameter", "src_offset"),
    ({"src_offset": (0, 2**32 + 256)}, 422, "bad_image", 2**32 + 384),
    ({"src_stride": (2**31 - 1, 16)}, 422, "bad_image", 384),
    ({"src_width": 65535, "src_height": 65535}, 422, "too_many_pixels", "65535x65535"),
])
def test_impossible_layouts(server, params, status, code, word):
    params = {"src_format": "nv12", "src_width": 16, "src_height": 16, **params}
    server.process(bytes(384), **params).refused(status, code, word)
