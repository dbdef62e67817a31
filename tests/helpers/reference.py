"""The contract's steps and tolerances, modelled with Pillow, OpenCV and NumPy.

A picture is an array of (rows, columns, channels): grey, grey and alpha, RGB or RGBA.
"""

import functools
import io
import math
import re
from fractions import Fraction

import cv2
import numpy as np
import pytest
from harness import Target, query, run_server_program
from PIL import Image, ImageOps

if hasattr(cv2, "ipp"):
    cv2.ipp.setUseIPP(False)

FILTERS = {
    "lanczos": (Image.LANCZOS, cv2.INTER_LANCZOS4),
    "cubic": (Image.BICUBIC, cv2.INTER_CUBIC),
    "linear": (Image.BILINEAR, cv2.INTER_LINEAR),
    "area": (Image.BOX, cv2.INTER_AREA),
    "nearest": (Image.NEAREST, cv2.INTER_NEAREST),
}
FITS = ("inside", "cover", "contain", "fill")
ORIENTATION_TAG = 0x0112
HALF = Fraction(1, 2)


def noise(width, height, channels=3, seed=0):
    return np.random.RandomState(seed).randint(0, 256, (height, width, channels), np.uint8)


def flat(width, height, colour):
    return np.full((height, width, len(colour)), colour, np.uint8)


def smooth(width, height, channels=3, seed=0):
    """A picture that JPEG keeps well, and that differs under every turn."""
    coarse = noise(7, 5, channels, seed) // 2 + 64
    return np.atleast_3d(cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC))


def to_image(pixels):
    return Image.fromarray(np.ascontiguousarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels))


def encode(pixels, format, orientation=None, **options):
    if orientation:
        exif = Image.Exif()
        exif[ORIENTATION_TAG] = orientation
        options["exif"] = exif.tobytes()
    file = io.BytesIO()
    to_image(pixels).save(file, format, **options)
    return file.getvalue()


def png(pixels, **options):
    return encode(pixels, "PNG", compress_level=1, **options)


def jpeg(pixels, quality=85, **options):
    return encode(pixels, "JPEG", quality=quality, **options)


def decode(file, upright=True):
    image = Image.open(io.BytesIO(file))
    return np.atleast_3d(np.asarray(ImageOps.exif_transpose(image) if upright else image))


def psnr(a, b):
    assert a.shape == b.shape
    error = np.mean(np.square(a.astype(np.float32) - b), dtype=np.float64)
    return 10 * math.log10(255**2 / error) if error else math.inf


def distance(a, b):
    """The largest difference, in levels. `b` may be one colour."""
    assert np.ndim(b) < 2 or a.shape == b.shape
    return np.abs(a.astype(int) - b).max()


def has_alpha(pixels):
    return pixels.shape[2] in (2, 4)


def cut_out(pixels, box):
    x, y, w, h = (Fraction(str(number)) for number in box)
    rows = slice(max(math.floor(y), 0), max(math.ceil(y + h), 0))
    return pixels[rows, max(math.floor(x), 0) : max(math.ceil(x + w), 0)]


def turn(pixels, rotate, flip):
    pixels = np.rot90(pixels, -rotate // 90)
    return {"h": pixels[:, ::-1], "v": pixels[::-1], None: pixels}[flip]


def scaled_size(size, width=None, height=None, fit="inside", enlarge=True):
    if fit == "fill":
        return width, height
    ratios = [Fraction(to, of) for to, of in zip((width, height), size) if to] or [1]
    scale = max(ratios) if fit == "cover" else min(ratios)
    scale = scale if enlarge else min(scale, 1)
    return tuple(max(math.floor(side * scale + HALF), 1) for side in size)


def pillow_pass(pixels, size, filter):
    planes = (Image.fromarray(np.ascontiguousarray(plane)) for plane in pixels.transpose(2, 0, 1))
    return np.dstack([plane.resize(size, FILTERS[filter][0]) for plane in planes])


def resize(pixels, size, filter="lanczos", antialias=True, between=lambda wide: wide.clip(0, 255)):
    """Takes bytes or float32. Pillow's passes go one by one: newer releases swap them at times."""
    if antialias:
        wide = pillow_pass(pixels, (size[0], pixels.shape[0]), filter)
        return pillow_pass(between(wide), size, filter)
    result = cv2.resize(np.ascontiguousarray(pixels), size, interpolation=FILTERS[filter][1])
    return np.atleast_3d(result)


def clip_keeping_colour(weighted):
    weighted = weighted * (255 / np.maximum(weighted[..., -1:], 255))
    return weighted.clip(0, weighted[..., -1:].clip(0, 255))


def premultiply(pixels):
    weighted = pixels.astype(np.float32)
    weighted[..., :-1] *= weighted[..., -1:] / 255
    return weighted


def resize_with_alpha(pixels, *how):
    result = resize(premultiply(pixels), *how, between=clip_keeping_colour)
    result[..., :-1] *= 255 / np.maximum(result[..., -1:], 1e-3)
    return result.clip(0, 255).round().astype(np.uint8)


def centre(pixels, width, height, padding):
    """Cuts or pads to the box. An odd spare pixel is on the right or below."""
    top, left = (max(have - want, 0) // 2 for have, want in zip(pixels.shape, (height, width)))
    pixels = pixels[top : top + height, left : left + width]
    rows, columns = pixels.shape[:2]
    top, left = (height - rows) // 2, (width - columns) // 2
    canvas = flat(width, height, padding)
    canvas[top : top + rows, left : left + columns] = pixels
    return canvas


def to_colour(pixels):
    return np.dstack([pixels[..., :1]] * 2 + [pixels]) if pixels.shape[2] < 3 else pixels


def flatten(pixels, background):
    alpha = pixels[..., 3:] / 255
    return (pixels[..., :3] * alpha + np.array(background) * (1 - alpha)).round().astype(np.uint8)


def luma(pixels, by_pillow=True):
    """The two libraries round BT.601's weights differently."""
    rgb = np.ascontiguousarray(pixels[..., :3])
    grey = to_image(rgb).convert("L") if by_pillow else cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    return np.atleast_3d(np.asarray(grey))


def choose_color(pixels, color, format):
    if color != "auto":
        return color
    if format in ("raw", "npy"):
        return "rgb"
    alpha = has_alpha(pixels) and format != "jpeg"
    return ("gray" if pixels.shape[2] < 3 else "rgb") + "a" * alpha


def one_picture(pixels, width=None, height=None, fit="inside", enlarge=True, filter="lanczos",
                antialias=True, color="auto", background="ffffff", rotate=0, flip=None,
                format="png", **other_steps):
    color = choose_color(pixels, color, format)
    keeps_alpha = color in ("graya", "rgba")
    background = tuple(bytes.fromhex(background))

    pixels = turn(pixels, rotate, flip)
    if has_alpha(pixels) and not keeps_alpha:
        pixels = flatten(to_colour(pixels), background)

    size = scaled_size(pixels.shape[1::-1], width, height, fit, enlarge)
    pixels = (resize_with_alpha if has_alpha(pixels) else resize)(pixels, size, filter, antialias)
    pixels = to_colour(pixels)
    if keeps_alpha and not has_alpha(pixels):
        pixels = np.dstack([pixels, flat(*size, [255])])
    if fit != "inside":
        pixels = centre(pixels, width, height, background + (255,) * keeps_alpha)

    if color.startswith("gray"):
        return np.dstack([luma(pixels, antialias), pixels[..., 3:]])
    return pixels[..., ::-1] if color == "bgr" else pixels


def expected(pixels, crop=None, stack=False, **params):
    """The 8-bit result, channels last, for an upright picture. `crop` is a box or a list."""
    boxes = crop if isinstance(crop, list) else [crop]
    results = [one_picture(cut_out(pixels, box) if box else pixels, **params) for box in boxes]
    return np.stack(results) if stack or len(boxes) > 1 else results[0]


def to_tensor(levels, dtype="u8", layout="hwc", mean=0, std=1, **other_steps):
    if dtype != "u8":
        floats = (levels.astype(np.float32) / 255 - np.float32(mean)) / np.float32(std)
        levels = floats.astype({"f16": np.float16, "f32": np.float32}[dtype])
    return np.moveaxis(levels, -1, -3) if layout == "chw" else levels


def to_levels(tensor, dtype="u8", layout="hwc", mean=0, std=1, **other_steps):
    """The 8-bit result that a tensor was made from."""
    if layout == "chw":
        tensor = np.moveaxis(tensor, -3, -1)
    if dtype == "u8":
        return tensor
    return ((tensor.astype(float) * std + mean) * 255).round().astype(np.uint8)


@functools.lru_cache(maxsize=None)
def server_has_our_opencv():
    probe = run_server_program(Target.named("cpu"), "--backend=cpu", "--probe")
    return re.search(r"OpenCV (\S+)", probe.stdout)[1] == cv2.__version__


def skip_if_opencv_warps_otherwise():
    if tuple(map(int, cv2.__version__.split(".")[:2])) > (4, 10):
        pytest.skip("the promise is for OpenCV 4.6, and much newer versions may round otherwise")


class Accuracy:
    """99.9% of samples within 1 level, none beyond 2, and `nearest` equal.

    The share means nothing for a tiny picture, so it is judged over the whole `with` block.
    """

    def __init__(self, server):
        self.server, self.samples, self.strays = server, 0, []

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        if not failure:
            assert self.samples, "nothing was compared"
            strays = sum(count for count, _ in self.strays)
            assert strays <= self.samples / 1000, (self.samples, sorted(self.strays)[-3:])

    def limit(self, filter="lanczos", antialias=True, src_matrix="bt601", src_range="limited",
              **other_steps):
        if (src_matrix, src_range) != ("bt601", "limited"):  # no library fixes their rounding
            return 2
        is_opencv = not antialias and (filter == "linear" or self.server.target.backend == "cpu")
        return 0 if filter == "nearest" or (is_opencv and server_has_our_opencv()) else 2

    def compare(self, got, want, limit=2, label=""):
        assert got.shape == want.shape, label
        difference = np.abs(got.astype(np.int16) - want)
        worst = np.unravel_index(difference.argmax(), difference.shape)
        assert difference[worst] <= limit, f"{got[worst]} for {want[worst]} at {worst}: {label}"
        self.samples += difference.size
        self.strays.append((int((difference > 1).sum()), label))

    def check(self, body, pixels, note="", **params):
        """Sends `body`, whose upright picture is `pixels`, and judges the reply."""
        params = {k: v for k, v in {"format": "png", **params}.items() if v is not None}
        is_deep = params.get("src_format") == "gray16"
        if is_deep and params["format"] == "png":
            params["bit_depth"] = 8  # as the references have
        label = f"{note} {'x'.join(map(str, pixels.shape))} ?{query(**params)}"
        try:
            reply = self.server.process(body, **params).ok()
        except AssertionError as error:
            raise AssertionError(f"{label}: {error}") from None

        result = reply.pixels()
        got, want = to_levels(result, **params), expected(pixels, **params)
        again = to_tensor(got, **params)
        assert result.dtype == again.dtype, label
        assert is_deep or np.array_equal(result, again), label  # its floats lie between the levels

        limit = max(self.limit(**params), is_deep and result.dtype.kind == "f")
        if has_alpha(pixels) and want.shape[-1] in (2, 4):
            # Under no alpha any colour will do, and the references have no say on rounding.
            got, want = (premultiply(each).round().astype(np.uint8) for each in (got, want))
            limit = 0 if params.get("filter") == "nearest" else 2
        self.compare(got, want, limit, label)
        return reply


def check(server, body, pixels, **params):
    with Accuracy(server) as accuracy:
        return accuracy.check(body, pixels, **params)
