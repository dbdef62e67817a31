"""Pillow's thumbnail with its defaults, which shrink while decoding."""

import io

from machine import CORES
from peers.library import QUALITY, Library, Setting

# Its defaults for PNG, WebP and AVIF are much slower. These match the server's effort.
OPTIONS = {
    "jpeg": dict(quality=QUALITY),
    "png": dict(compress_level=1),
    "webp": dict(quality=QUALITY, method=2),
    "avif": dict(quality=75, speed=9, max_threads=1),  # the same quantizer as the server's
}


def has_avif():
    from PIL import features

    return "avif" in features.get_supported_modules()


def to_srgb(image, profile):
    from PIL import ImageCms

    profiles = ImageCms.ImageCmsProfile(io.BytesIO(profile)), ImageCms.createProfile("sRGB")
    return ImageCms.profileToProfile(image, *profiles)


class Pillow(Library):
    NAME = "Pillow {}"
    LOADED = [Setting(processes=CORES)]

    def __init__(self):
        import PIL.Image

        self.open, self.version = PIL.Image.open, getattr(PIL, "__version__", "")

    def thumbnail(self, picture):
        image, result = self.open(io.BytesIO(picture.data)), io.BytesIO()
        if self.params.get("color") == "gray":
            image = image.convert("L")
        elif image.mode == "P":  # which it would resize without a filter
            image = image.convert("RGB")
        image.thumbnail(picture.fitted)
        if self.params.get("icc") == "srgb":
            image = to_srgb(image, image.info["icc_profile"])
        format = self.params.get("format", "jpeg")
        image.save(result, format, **OPTIONS[format])
        return result.getvalue()
