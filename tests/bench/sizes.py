"""Setups that compare the bytes of results, on the CPU back end. They time nothing."""

import io

import likeness
import numpy as np
import serving
from PIL import Image


def ssim(one, other):
    """Of their luma, with the usual Gaussian window of 11 pixels."""
    weights = np.exp(-np.arange(-5, 6) ** 2 / 4.5)

    def blur(plane):
        for _ in range(2):
            plane = sum(w * plane[i : len(plane) - 10 + i] for i, w in enumerate(weights)).T
        return plane / weights.sum() ** 2

    a, b = (np.asarray(each.convert("L"), "f8") for each in (one, other))
    product, squares = 2 * blur(a) * blur(b), blur(a) ** 2 + blur(b) ** 2
    return float(np.mean((product + 6.5025) * (2 * blur(a * b) - product + 58.5225)
                         / ((squares + 6.5025) * (blur(a * a + b * b) - squares + 58.5225))))


def resized(server, job):
    """The job's pictures at its size, as PNG."""
    url = "/v1/process?format=png&icc=drop&width={}&height={}".format(*job.box)
    return [serving.fetch(server.port, url, body) for _, body in job.requests()]


def compared(ours, theirs, other, **more):
    size, other_size = (sum(map(len, each)) for each in (ours, theirs))
    figures = dict(bytes=size, other=other, other_bytes=other_size, share=size / other_size, **more)
    while True:
        yield figures


def avif(job, seconds, build):
    with serving.pinpixd("--backend=cpu", build=build) as server:
        files = resized(server, job)
        ours, jpegs = ([serving.fetch(server.port, f"/v1/process?format={format}", each)
                        for each in files] for format in ("avif", "jpeg"))  # fmt: skip

    def mean_ssim(results):
        return np.mean([ssim(*map(likeness.read, pair)) for pair in zip(files, results)])

    yield from compared(ours, jpegs, "our JPEG", ssim=f"{mean_ssim(ours):.4f}",
                        other_ssim=f"{mean_ssim(jpegs):.4f}")  # fmt: skip


def as_cwebp_does(file):
    """libwebp through Pillow, with the settings of `cwebp -lossless`."""
    result = io.BytesIO()
    Image.open(io.BytesIO(file)).save(result, "WEBP", lossless=True, quality=75, method=4)
    return result.getvalue()


def lossless_webp(job, seconds, build):
    files = [body for _, body in job.requests()]
    with serving.pinpixd("--backend=cpu", build=build) as server:
        url = "/v1/process?format=webp&lossless=true"
        ours = [serving.fetch(server.port, url, each) for each in files]
    yield from compared(ours, list(map(as_cwebp_does, files)), "cwebp's settings")
