"""format=auto, which follows the request's Accept header."""

import pytest
from forms import batch, parts_of
from heif_files import skip_unless_avif_is_written
from image_files import save, smooth

pytestmark = pytest.mark.cpu_only

JPEG = save(smooth(16, 24), "JPEG")
CHROMIUM = "image/avif,image/webp,image/apng,image/svg+xml,image/*,*/*;q=0.8"


def chosen(server, file=JPEG, accept=None, **params):
    reply = server.process(file, {"Accept": accept} if accept else {}, format="auto", **params)
    format = reply.stats["output"]["format"]
    assert (reply.headers["Content-Type"], reply.headers["Vary"]) == (f"image/{format}", "Accept")
    assert reply.body == server.process(file, format=format, **params).body
    return format


@pytest.mark.parametrize("accept, format", [
    (CHROMIUM, "avif"),
    ("image/webp, IMAGE/AVIF ; Q=0.001", "avif"),
    ("image/avif;q=0, image/webp;q=0.5", "webp"),
    ("image/avif;x=1; q=0.000,image/webp,*/*", "webp"),
    ("image/avif-sequence,ximage/webp", "jpeg"),
    ("image/*,*/*", "jpeg"),
    (None, "jpeg"),
])
def test_the_best_format_that_is_named_wins(server, accept, format):
    if format == "avif":
        skip_unless_avif_is_written(server)
    assert chosen(server, accept=accept) == format


@pytest.mark.parametrize("source, channels, params, format", [
    ("PNG", 3, {}, "png"),
    ("GIF", 3, {}, "png"),
    ("BMP", 3, {}, "jpeg"),
    ("WEBP", 3, {}, "jpeg"),
    ("WEBP", 4, {}, "png"),
    ("WEBP", 4, {"color": "rgb"}, "jpeg"),
    ("JPEG", 3, {"color": "rgba"}, "png"),
    ("JPEG", 3, {"width": 9, "height": 9, "fit": "contain", "background": "transparent"}, "png"),
])
def test_otherwise_it_is_jpeg_or_png(server, source, channels, params, format):
    assert chosen(server, save(smooth(16, 24, channels), source), **params) == format


@pytest.mark.parametrize("accept, format", [(CHROMIUM, "webp"), ("image/avif", "png"),
                                            (None, "png")])
def test_lossless_gives_webp_or_png(server, accept, format):
    assert chosen(server, accept=accept, lossless=True) == format


def test_a_result_that_is_too_long_for_them_is_a_jpeg(server):
    assert chosen(server, accept=CHROMIUM, width=16385, height=1, fit="fill") == "jpeg"
    assert chosen(server, accept="image/webp", width=16383, height=1, fit="fill") == "webp"


def test_other_formats_ignore_accept(server):
    reply = server.process(JPEG, {"Accept": CHROMIUM}).ok()
    assert (reply.headers["Content-Type"], reply.headers["Vary"]) == ("image/jpeg", None)
    server.process(JPEG, format="auto", dtype="f32").refused(400, "bad_parameter", "dtype")


def test_a_batchs_outputs_follow_it_too(server):
    reply = batch(server, [JPEG], [{"format": "auto"}, {}], {"Accept": "image/webp"})
    assert [part.stats["output"]["format"] for part in parts_of(reply).values()] == ["webp", "jpeg"]
    assert reply.headers["Vary"] == "Accept"
