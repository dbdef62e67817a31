"""Raw frames as cameras lay them out, with the pictures that they stand for."""

import cv2
import numpy as np
from reference import noise

PACKED = {"gray": [0], "rgb": [0, 1, 2], "bgr": [2, 1, 0], "rgba": [0, 1, 2, 3],
          "bgra": [2, 1, 0, 3], "bgrx": [2, 1, 0, 3], "rgbx": [0, 1, 2, 3]}
PLANAR = ("nv12", "nv21", "i420", "yv12", "p010")
YUV = (*PLANAR, "yuyv", "uyvy", "yvyu")
FORMATS = (*PACKED, "gray16", *YUV)
LUMA_WEIGHTS = {"bt601": (0.299, 0.114), "bt709": (0.2126, 0.0722)}  # of red and of blue


def yuv_to_rgb(y, u, v, matrix="bt601", range="limited"):
    """Takes planes of one size. OpenCV converts where it has the matrix, else the standard does."""
    if (matrix, range) == ("bt601", "limited"):
        doubled = np.dstack([y, u, y, v]).reshape(len(y), -1, 2)
        return cv2.cvtColor(doubled, cv2.COLOR_YUV2RGB_YUYV)[:, ::2]
    y, u, v = y.astype(float), u - 128.0, v - 128.0
    if range == "limited":
        y, u, v = np.maximum(y - 16, 0) * 255 / 219, u * 255 / 224, v * 255 / 224
    kr, kb = LUMA_WEIGHTS[matrix]
    r, b = y + 2 * (1 - kr) * v, y + 2 * (1 - kb) * u
    g = (y - kr * r - kb * b) / (1 - kr - kb)
    return np.floor(np.dstack([r, g, b]) + 0.5).clip(0, 255).astype(np.uint8)


def words(levels, scale):
    """Rows of little-endian words, each a random one of those that round to `scale` * its level."""
    error = np.random.default_rng(scale).integers(-128, 128, levels.shape)
    return (levels.astype(int) * scale + error).clip(0, 65535).astype("<u2").view(np.uint8)


def yuv_planes(format, y, u, v):
    if format in ("nv21", "yv12", "yvyu"):
        u, v = v, u
    if format in ("i420", "yv12"):
        return [y, u, v]
    if format in PLANAR:
        planes = [y, np.dstack([u, v]).reshape(len(u), -1)]
        return [words(plane, 256) for plane in planes] if format == "p010" else planes
    y = np.pad(y, ((0, 0), (0, y.shape[1] % 2)))
    even, odd = y[:, ::2], y[:, 1::2]
    cell = [u, even, v, odd] if format == "uyvy" else [even, u, odd, v]
    return [np.dstack(cell).reshape(len(y), -1)]


class Frame:
    """`planes` are rows of bytes, `pixels` is the picture, and `y` is a YUV frame's luma.

    `samples` has the frame's own channels at full size (YUV, or RGBA), and is noise by default.
    """

    def __init__(self, format, width, height, seed=0, matrix=None, range=None, samples=None):
        self.params = {"src_format": format, "src_width": width, "src_height": height}
        samples = noise(width, height, 4, seed) if samples is None else samples
        if format in PACKED:
            self.pixels = samples[..., : len(format.rstrip("x")) if format != "gray" else 1]
            self.planes = [samples[..., PACKED[format]].reshape(height, -1)]
            return
        if format == "gray16":
            self.pixels = samples[..., :1]
            self.planes = [words(samples[..., 0], 257)]
            return

        down = 2 if format in PLANAR else 1
        self.y, u, v = samples[..., 0], samples[::down, ::2, 1], samples[::down, ::2, 2]
        self.planes = yuv_planes(format, self.y, u, v)
        u, v = (each.repeat(down, 0).repeat(2, 1)[:height, :width] for each in (u, v))
        self.pixels = yuv_to_rgb(self.y, u, v, matrix or "bt601", range or "limited")
        self.params.update(src_matrix=matrix, src_range=range)

    def lay_out(self, padding=None, gaps=None, order=None):
        """The shortest body and its parameters. All that is not a pixel is noise.

        For each plane, `padding` follows each row and `gaps` precedes the first. Planes lie in
        `order`, which needs gaps.
        """
        count = len(self.planes)
        strides = [p.shape[1] + extra for p, extra in zip(self.planes, padding or [0] * count)]
        offsets, end, size = [0] * count, 0, 0
        for i in order or range(count):
            rows, row_bytes = self.planes[i].shape
            offsets[i] = end + (gaps[i] if gaps else 0)
            end = offsets[i] + rows * strides[i]
            size = end - strides[i] + row_bytes

        body = noise(end, 1, 1, seed=99).ravel()
        for plane, offset, stride in zip(self.planes, offsets, strides):
            rows = body[offset : offset + len(plane) * stride].reshape(-1, stride)
            rows[:, : plane.shape[1]] = plane
        params = dict(self.params)
        if padding:
            params["src_stride"] = tuple(strides)
        if gaps:
            params["src_offset"] = tuple(offsets)
        return body[:size].tobytes(), params
