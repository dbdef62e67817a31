"""src_window, and the 16-bit grey frames and files that it applies to."""

import image_files as files
import numpy as np
import pytest
from deep_files import EXTRA_SAMPLES, ascii_pgm, pam, png, tiff
from forms import batch, parts_of
from frames import Frame
from reference import Accuracy

cpu_only = pytest.mark.cpu_only

EVERY_LEVEL = np.arange(65536).reshape(256, 256, 1)
WITH_ALPHA = np.dstack([EVERY_LEVEL, EVERY_LEVEL.transpose(1, 0, 2)])
# A span of 510 has a tie at every other level.
WINDOWS = [None, (0, 65535), (0, 4095), (1000, 1510), (1, 65535), (65534, 65535), (300, 400)]


def windowed(samples, window, top=65535):
    """A second channel is alpha."""
    low, high = window or (0, top)
    grey = files.scaled(samples[..., :1].astype(int).clip(low, high) - low, high - low)
    return np.dstack([grey, files.scaled(samples[..., 1:], top)])


def gray16(samples):
    height, width, _ = samples.shape
    params = {"src_format": "gray16", "src_width": width, "src_height": height}
    return samples.astype("<u2").tobytes(), params


def pixels(server, body, window, **params):
    """Grey, or grey and alpha."""
    return server.process(body, format="png", bit_depth=8, src_window=window, **params).pixels()


def test_every_level_of_a_frame(server):
    body, params = gray16(EVERY_LEVEL)
    for window in WINDOWS:
        files.assert_close(pixels(server, body, window, **params), windowed(EVERY_LEVEL, window))


@cpu_only
@pytest.mark.parametrize("save, samples, options", [
    (png, EVERY_LEVEL, {}),
    (png, WITH_ALPHA, {}),
    (png, EVERY_LEVEL[:253, :251], {"interlaced": True}),
    (png, WITH_ALPHA[:253, :251], {"interlaced": True}),
    (pam, EVERY_LEVEL, {}),
    (pam, WITH_ALPHA, {}),
    (ascii_pgm, EVERY_LEVEL, {}),
    (tiff, EVERY_LEVEL, {"order": ">"}),
    (tiff, WITH_ALPHA, {"tile": (48, 32)}),
    (tiff, WITH_ALPHA, {"planar": True}),
])
def test_every_level_of_a_file(server, save, samples, options):
    file = save(samples, **options)
    for window in WINDOWS:
        files.assert_close(pixels(server, file, window), windowed(samples, window))


def test_twelve_bits_in_a_16_bit_png_keep_their_levels(server):
    file = png(np.arange(4096).reshape(64, 64, 1))
    for dtype, window, count in [("u8", None, 17), ("u8", (0, 4095), 256), ("f32", None, 4096)]:
        reply = server.process(file, format="npy", dtype=dtype, src_window=window)
        assert len(np.unique(reply.pixels())) == count


def test_the_window_comes_before_the_filter(server):
    samples = files.noise(40, 131, 1, 5000)
    with Accuracy(server) as accuracy:
        for body, params in [gray16(samples), (png(samples), {})]:
            for steps in [{}, {"rotate": 90}, {"filter": "linear", "antialias": False}]:
                accuracy.check(body, windowed(samples, (500, 4095)), src_window=(500, 4095),
                               width=29, **steps, **params)


@cpu_only
def test_levels_are_the_stored_ones_at_any_depth(server):
    samples = files.noise(9, 30, 1, 4095)
    for file in (pam(samples, 4095), ascii_pgm(samples, 4095), tiff(samples, 12)):
        for window in (None, (100, 2000), (0, 8000)):
            files.assert_close(pixels(server, file, window), windowed(samples, window, 4095))


@cpu_only
def test_white_is_zero_is_inverted_after_the_window(server):
    file = tiff(EVERY_LEVEL, photometric=0)
    files.assert_close(pixels(server, file, (0, 4095)), 255 - windowed(EVERY_LEVEL, (0, 4095)))
    floats = server.process(file, format="npy", dtype="f32", color="gray", src_window=(0, 4095))
    assert np.allclose(floats.pixels(), 1 - EVERY_LEVEL.clip(0, 4095) / 4095, atol=1e-6)


@cpu_only
def test_premultiplied_grey_is_divided_before_the_window(server):
    grey, fifths = np.arange(0, 5000, 5).reshape(10, 100, 1), files.noise(10, 100, 1, 4) + 1
    alpha = fifths.astype(int) * (65535 // 5)
    file = files.tiff(np.dstack([grey * fifths // 5, alpha]), 16, tags={EXTRA_SAMPLES: 1})
    for window in WINDOWS:
        files.assert_close(pixels(server, file, window), windowed(np.dstack([grey, alpha]), window))


@cpu_only
def test_a_pngs_transparent_level_is_a_stored_one(server):
    file = png(EVERY_LEVEL)
    file = file[:33] + files.png_chunk(b"tRNS", (2000).to_bytes(2, "big")) + file[33:]
    samples = np.dstack([EVERY_LEVEL, (EVERY_LEVEL != 2000) * 65535])
    files.assert_close(pixels(server, file, (0, 4095)), windowed(samples, (0, 4095)))


def test_each_output_of_a_batch_has_its_own_window(server):
    windows = [(0, 4095), None, (0, 1023), (1000, 5095), (0, 4095)]
    outputs = [{"src_window": window} for window in windows]
    for body, params in [gray16(EVERY_LEVEL), (png(EVERY_LEVEL), {})]:
        parts = parts_of(batch(server, [body], outputs, format="raw", color="gray", **params))
        assert [part.body for part in parts.values()] == [
            windowed(EVERY_LEVEL, window).tobytes() for window in windows]


@cpu_only
@pytest.mark.parametrize("body, params, words", [
    (files.save(files.noise(4, 4, 1), "PNG"), {}, "png file is 8-bit grey"),
    (files.save(files.noise(4, 4), "JPEG"), {}, "jpeg file is 8-bit colour"),
    (png(files.noise(4, 4, 3, 65535)), {}, "png file is 16-bit colour"),
    (*Frame("gray", 4, 4).lay_out(), "gray frame is 8-bit grey"),
    (*Frame("p010", 4, 4).lay_out(), "p010 frame is 10-bit colour"),
], ids=["grey", "jpeg", "colour", "gray", "p010"])
def test_other_sources_are_refused(server, body, params, words):
    reply = server.process(body, src_window=(0, 4095), **params)
    reply.refused(400, "bad_parameter", "src_window", words)


@cpu_only
@pytest.mark.parametrize("format, channels, bits", [("gray16", 1, 16), ("p010", 3, 10)])
def test_info_gives_a_frames_depth(server, format, channels, bits):
    info = server.post(f"/v1/info?src_format={format}&src_width=4&src_height=4&src_stride=8",
                       bytes(48)).ok()
    assert (info.json()["channels"], info.json()["bit_depth"]) == (channels, bits)
