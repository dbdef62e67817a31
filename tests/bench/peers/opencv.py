"""OpenCV's INTER_AREA, after a reduced decode that leaves it a factor of 2, as the others do."""

from machine import CORES, Absent
from peers.library import QUALITY, Library, Setting


class OpenCV(Library):
    NAME = "OpenCV {}"
    LOADED = [Setting(processes=CORES)]
    ALONE = [Setting(), Setting(helpers=CORES)]

    def __init__(self):
        import cv2
        import numpy

        self.cv2, self.numpy, self.version = cv2, numpy, cv2.__version__

    def lanes(self, setting, pictures):
        self.cv2.setNumThreads(setting.helpers)
        return super().lanes(setting, pictures)

    def decode_mode(self, picture):
        colour = "GRAYSCALE" if self.params.get("color") == "gray" else "COLOR"
        if colour == "COLOR" and picture.data.startswith(b"\x89PNG"):  # with its alpha and depth
            return self.cv2.IMREAD_UNCHANGED
        for shrink in (8, 4, 2):
            if picture.size[0] >= 2 * shrink * picture.fitted[0]:
                return getattr(self.cv2, f"IMREAD_REDUCED_{colour}_{shrink}")
        return getattr(self.cv2, f"IMREAD_{colour}")

    def thumbnail(self, picture):
        cv2 = self.cv2
        mode = self.decode_mode(picture) | cv2.IMREAD_IGNORE_ORIENTATION
        image = cv2.imdecode(self.numpy.frombuffer(picture.data, "u1"), mode)
        if image is None:
            raise Absent(f"OpenCV {self.version} cannot read this format")
        image = cv2.resize(image, picture.fitted, interpolation=cv2.INTER_AREA)
        format = self.params.get("format", "jpeg")
        options = {
            "jpeg": [cv2.IMWRITE_JPEG_QUALITY, QUALITY],
            "webp": [cv2.IMWRITE_WEBP_QUALITY, QUALITY],
            "png": [],  # its defaults are tuned for speed
        }
        return cv2.imencode("." + format, image, options[format])[1]


class OpenCVLens(OpenCV):
    """A Bayer frame through a lens to an f16 letterbox. Its maps and arrays are made once."""

    def lanes(self, setting, pictures):
        cv2, numpy, params = self.cv2, self.numpy, self.params
        k = numpy.reshape(params["camera_matrix"], (3, 3)).astype(float)
        terms = numpy.array(params["distortion"])
        self.maps = cv2.initUndistortRectifyMap(k, terms, None, k, pictures[0].size, cv2.CV_16SC2)
        self.halves = (numpy.arange(256) / 255).astype("<f2").view("<u2")
        self.grey = int(params["background"][:2], 16)
        self.rgb = self.straight = None
        return super().lanes(setting, pictures)

    def thumbnail(self, picture):
        cv2, grey = self.cv2, (self.grey,) * 3
        raw = self.numpy.frombuffer(picture.data, "u1").reshape(picture.size[::-1])
        self.rgb = cv2.cvtColor(raw, cv2.COLOR_BayerBG2RGB, self.rgb)
        self.straight = cv2.remap(self.rgb, *self.maps, cv2.INTER_LINEAR, self.straight,
                                  borderValue=grey)  # fmt: skip
        bar = (self.params["height"] - picture.fitted[1]) // 2
        box = cv2.copyMakeBorder(cv2.resize(self.straight, picture.fitted), bar, bar, 0, 0,
                                 cv2.BORDER_CONSTANT, value=grey)  # fmt: skip
        return cv2.LUT(cv2.vconcat(cv2.split(box)), self.halves)


class OpenCVDecode(OpenCV):
    """The libjpeg-turbo that OpenCV comes with, to full-size BGR."""

    NAME = "libjpeg-turbo in OpenCV {}"
    KIND = "decode"

    def thumbnail(self, picture):
        mode = self.cv2.IMREAD_COLOR | self.cv2.IMREAD_IGNORE_ORIENTATION
        return self.cv2.imdecode(self.numpy.frombuffer(picture.data, "u1"), mode)

    def read(self, result):
        return str(self.cv2.cvtColor(result, self.cv2.COLOR_BGR2GRAY).mean()).encode()
