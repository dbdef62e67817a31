"""Pillow's thumbnail with its defaults, which shrink while decoding."""

import io

from machine import CORES
from peers.library import Library, Setting
from workloads import QUALITY


class Pillow(Library):
    NAME = "Pillow"
    LOADED = [Setting(processes=CORES)]

    def __init__(self):
        import PIL.Image

        self.open, self.version = PIL.Image.open, getattr(PIL, "__version__", "")

    def thumbnail(self, picture):
        image, result = self.open(io.BytesIO(picture.data)), io.BytesIO()
        image.thumbnail(picture.fitted)
        image.save(result, "JPEG", quality=QUALITY)
        return result.getvalue()
