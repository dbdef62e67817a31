"""Makes the workloads' files. Each maker takes a picture's path, and the path to write to."""

import os
import random
import string
from functools import partial
from pathlib import Path

import display_p3
import numpy as np
from machine import Absent
from peers.library import QUALITY
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps
from PIL.JpegImagePlugin import get_sampling

FRAME, A4_AT_300_DPI, SQUARE = (1920, 1080), (2480, 3508), (1024, 1024)
BAR_SHARE = 220 / 1080


def text_page(size, zoom, margin, seed):
    """Made-up words in Pillow's own bitmap font, enlarged so that their edges are smooth."""
    font = getattr(ImageFont, "load_default_imagefont", ImageFont.load_default)()
    page = Image.new("L", [round(side / zoom) for side in size], "white")
    draw, chance = ImageDraw.Draw(page), random.Random(seed)
    columns = (page.width - 2 * margin) // 6  # the font's letters are 6 pixels wide
    for y in range(margin, page.height - margin, 14):
        length = chance.choice([0, columns // 3, columns * 2 // 3] + 5 * [columns])
        line = "".join(chance.choices(string.ascii_lowercase + 6 * " ", k=length))
        draw.text((margin, y), line, fill="black", font=font)
    return page.resize(size, Image.BICUBIC).convert("RGB")


def black_bars(source, path):
    image = Image.open(source)
    rows = round(image.height * BAR_SHARE)
    for top in (0, image.height - rows):
        image.paste("black", (0, top, image.width, top + rows))
    image.save(path, "JPEG", quality=QUALITY)


def flat(source, path):
    Image.new("RGB", FRAME, "#306090").save(path, "JPEG", quality=QUALITY)


def scan(source, path):
    text_page(A4_AT_300_DPI, 4, 70, Path(source).name).save(path, "JPEG", quality=QUALITY)


def screenshot(source, path):
    text_page(FRAME, 1.5, 20, Path(source).name).save(path, "PNG")


def square(source):
    return ImageOps.fit(Image.open(source), SQUARE)


def square_png(source, path):
    square(source).save(path, "PNG", icc_profile=None)


def opencv_png(source, path):
    try:
        import cv2
    except ImportError as why:
        raise Absent(why) from why
    Path(path).write_bytes(cv2.imencode(".png", np.array(square(source))[..., ::-1])[1])


def cut_out(source, path, side=SQUARE[0]):
    """An oval with a soft edge."""
    mask = Image.new("L", SQUARE)
    ImageDraw.Draw(mask).ellipse((80, 20, 944, 1004), fill=255)
    image = square(source)
    image.putalpha(mask.filter(ImageFilter.GaussianBlur(3)))
    image.resize((side, side), Image.BOX).save(path, "PNG", icc_profile=None)


def deep_png(source, path):
    levels = np.array(square(source), "f4") @ np.float32([0.299, 0.587, 0.114]) * 257
    Image.fromarray(levels.astype("u2")).save(path, "PNG")


def palette_png(source, path):
    square(source).quantize(256).save(path, "PNG", icc_profile=None)


def small_jpeg(source, path):
    ImageOps.fit(Image.open(source), (200, 200)).save(path, "JPEG", quality=QUALITY)


def dataset_jpeg(source, path):
    ImageOps.fit(Image.open(source), (500, 375)).save(path, "JPEG", quality=QUALITY)


def gif(source, path):
    ImageOps.fit(Image.open(source), (500, 375)).save(path, "GIF")


def lossy_webp(source, path):
    Image.open(source).save(path, "WEBP", quality=80)


def lzw_tiff(source, path):
    Image.open(source).save(path, "TIFF", compression="tiff_lzw")


def saved_again(source, path, **options):
    """With the JPEG's own tables and sampling, so that its coefficients hardly change."""
    image = Image.open(source)
    image.save(path, "JPEG", qtables=image.quantization, subsampling=get_sampling(image), **options)


icon = partial(cut_out, side=256)
progressive = partial(saved_again, progressive=True)
in_display_p3 = partial(saved_again, icc_profile=display_p3.profile())


def noise(size):
    return lambda source, path: Path(path).write_bytes(os.urandom(size))
