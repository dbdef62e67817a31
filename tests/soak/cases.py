"""The requests of the soak. The pictures are drawn here, so that it needs no files."""

import io
import random
from typing import NamedTuple

from PIL import Image

FORM = "Content-Type: multipart/form-data; boundary=soak\r\nAccept: application/x-tar\r\n"


class Case(NamedTuple):
    weight: float
    url: str
    body: bytes
    headers: str = ""

    def written(self):
        head = f"POST {self.url} HTTP/1.1\r\nHost: soak\r\n{self.headers}"
        return f"{head}Content-Length: {len(self.body)}\r\n\r\n".encode() + self.body


def picture(dice, width, height, mode="RGB"):
    size = width // 12 + 2, height // 12 + 2
    coarse = bytes(dice.getrandbits(8) for _ in range(size[0] * size[1] * len(mode)))
    return Image.frombytes(mode, size, coarse).resize((width, height), Image.BICUBIC)


def encode(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def form(files):
    head = b'--soak\r\nContent-Disposition: form-data; name="f"; filename="f"\r\n\r\n'
    return b"".join(head + file + b"\r\n" for file in files) + b"--soak--\r\n"


def jpegs(dice):
    """Most are large enough for the GPU's decoder, and some of their results for its encoder."""
    for weight, width, height, result in [(14, 256, 256, 64), (8, 320, 240, 176), (4, 401, 303, 99),
                                          (6, 97, 61, 33), (1, 640, 480, 320),
                                          (0.1, 1920, 1080, 640)]:  # fmt: skip
        for subsampling in (0, 2):
            file = encode(picture(dice, width, height), "JPEG", subsampling=subsampling)
            yield Case(weight, f"/v1/process?width={result}", file)
    file = encode(picture(dice, 300, 260), "JPEG")
    crops = "crop=0,0,99,99&crop=50,60,200,100&width=16&height=16&fit=cover"
    yield Case(4, f"/v1/process?{crops}&format=npy&dtype=f16&layout=chw", file)
    yield Case(2, "/v1/process?width=50&antialias=false&filter=linear&format=raw", file)
    yield Case(2, "/v1/info", file)
    yield Case(1, "/v1/process?width=40", encode(picture(dice, 99, 99), "JPEG", progressive=True))
    yield Case(2, "/v1/process?width=40&rotate=90", encode(picture(dice, 300, 300, "L"), "JPEG"))


def others(dice):
    for format in ("PNG", "WEBP", "GIF", "BMP", "TIFF", "PPM"):
        image = picture(dice, 64, 48, "RGBA" if format == "PNG" else "RGB")
        yield Case(2, "/v1/process?width=24", encode(image, format))
    for weight, width, height in [(8, 160, 120), (0.2, 1280, 720)]:
        url = f"/v1/process?src_format=nv12&src_width={width}&src_height={height}&width=48"
        yield Case(weight, url, picture(dice, width, height * 3 // 2, "L").tobytes())
    files = [encode(picture(dice, 256, 256), "JPEG"), encode(picture(dice, 30, 30), "PNG"), b"text"]
    yield Case(1, "/v1/batch?width=20", form(files), FORM)


def damaged(dice, case):
    """Some still decode. Whatever the answer is, it must be the same under load."""
    body = case.body
    yield case._replace(weight=case.weight / 30, body=body[: dice.randrange(1, len(body))])
    for _ in range(3):
        at = dice.randrange(len(body) // 4, len(body))
        spoiled = body[:at] + bytes([body[at] ^ dice.randrange(1, 256)]) + body[at + 1 :]
        yield case._replace(weight=case.weight / 40, body=spoiled)


def make():
    """The good cases, and the damaged ones."""
    dice = random.Random(1)
    good = [*jpegs(dice), *others(dice)]
    bad = [each for case in good for each in damaged(dice, case)]
    return good, [*bad, Case(1, "/v1/process?width=0", good[0].body)]
