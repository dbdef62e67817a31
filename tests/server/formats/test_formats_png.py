"""PNG's two ways in and out: libdeflate for the common kinds, and libpng for the rest."""

import io
import zlib

import image_files as files
import numpy as np
import pytest
from harness import shared, shared_names
from image_files import (assert_close, decoded, load, noise, patched, picture, png_chunk, save,
                         smooth)
from PIL import Image, ImageDraw

pytestmark = pytest.mark.cpu_only

PIXELS = noise(20, 30)
ROWS = b"".join(b"\0" + row.tobytes() for row in PIXELS)
STREAM = zlib.compress(ROWS)
PLAIN = files.png(30, 20, 8, 2, [row.tobytes() for row in PIXELS])
HEAD, END = PLAIN[:33], PLAIN[-12:]


@pytest.fixture
def quick(server, target):
    """The server, unless it was built without libdeflate."""
    if b"libdeflate_crc32" not in target.program.read_bytes():
        pytest.skip("built without libdeflate")
    return server


def with_data(*bodies):
    return HEAD + b"".join(png_chunk(b"IDAT", body) for body in bodies) + END


def decoder(server, file):
    assert_close(decoded(server, file), load(file))
    return server.process(file).stats["decoder"]


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_common_kinds_take_the_quick_way(quick, channels):
    pixels = smooth(331, 457, channels) + noise(331, 457, channels, 3)
    reply = quick.process(save(pixels, "PNG"))
    assert (reply.stats["decoder"], reply.stats["encoder"]) == ("libdeflate", "pinpix")
    assert_close(reply.pixels(), pixels)
    Image.open(io.BytesIO(reply.body)).verify()


@pytest.mark.parametrize("bits", [1, 2, 4, 8])
def test_palettes_and_shallow_greys_go_through_libdeflate(quick, bits):
    indexed = picture(noise(21, 37)).quantize(2**bits)
    assert decoder(quick, save(indexed, "PNG", bits=bits)) == "libdeflate"
    assert decoder(quick, save(indexed, "PNG", bits=bits, transparency=b"\x80")) == "libdeflate"
    rows = files.pack_rows(noise(1, 37, 1, 2**bits - 1), bits)
    assert decoder(quick, files.png(37, 1, bits, 0, [rows])) == "libdeflate"


def test_pixel_data_may_be_cut_anywhere(quick):
    file = with_data(STREAM[:1], b"", STREAM[1:-2], STREAM[-2:], b"")
    assert decoder(quick, file) == "libdeflate"


@pytest.mark.parametrize("file", [
    save(PIXELS, "PNG", transparency=tuple(PIXELS[0, 0])),
    with_data(STREAM + b"spare"),
    with_data(zlib.compress(ROWS + ROWS[:91])),
], ids=["colour key", "bytes after the stream", "a spare row"])
def test_irregular_picture_is_left_to_libpng(server, file):
    assert decoder(server, file) == "libpng"


@pytest.mark.parametrize("file, words", [
    (patched(PLAIN, len(PLAIN) - 16, b"oops"), "CRC"),
    (with_data(STREAM[:-4] + b"oops"), "incorrect data check"),
    (with_data(b"\x78\x9d" + STREAM[2:]), "incorrect header check"),
    (with_data(zlib.compress(patched(ROWS, 91, b"\5"))), "filter"),
    (with_data(zlib.compress(ROWS[:-1])), "Not enough image data"),
    (HEAD + png_chunk(b"IDAT", STREAM[:9]) + png_chunk(b"prVt", b"") + with_data(STREAM[9:])[33:],
     "Not enough image data"),
], ids=["CRC", "Adler-32", "zlib header", "filter", "short", "interrupted"])
def test_damage_gets_libpngs_error(server, file, words):
    server.process(file).refused(422, "bad_image", words)


def test_picture_that_fits_the_pool_only_without_a_work_buffer(start):
    pixels = smooth(2000, 2000)
    reply = start("--pool-size=20M", "--max-body=1M").process(save(pixels, "PNG"), width=20)
    assert reply.stats["decoder"] == "libpng"
    assert_close(reply.pixels(), smooth(20, 20), within=7)


def size_by_zlib(pixels):
    """About what libpng writes: the better of Sub and Up for each row, at level 2."""
    rows = pixels.reshape(len(pixels), -1)
    left = np.pad(pixels, ((0, 0), (1, 0), (0, 0)))[:, :-1].reshape(rows.shape)
    filtered = np.stack([rows - left, rows - np.pad(rows, ((1, 0), (0, 0)))[:-1]])
    best = np.minimum(filtered, -filtered).sum(axis=2).argmin(axis=0)
    data = np.column_stack([best.astype("u1") + 1, filtered[best, np.arange(len(rows))]])
    packer = zlib.compressobj(2, strategy=zlib.Z_FILTERED)
    return len(HEAD + png_chunk(b"IDAT", packer.compress(data.tobytes()) + packer.flush()) + END)


def assert_about_as_small_as_by_zlib(server, file, **params):
    reply = server.process(file, format="png", **params)
    assert_close(reply.pixels(), server.process(file, format="raw", **params).pixels())
    assert len(reply.body) <= 1.1 * size_by_zlib(reply.pixels())


@pytest.mark.parametrize("line_height, photo_width", [(14, 0), (24, 0), (14, 600)])
def test_screenshot_stays_small(server, line_height, photo_width):
    screen = Image.new("RGB", (1500, 600), "white")
    letters = np.frombuffer(b"etaoin shrdlu cmfwyp", "u1")
    for y, line in enumerate(letters[noise(40, 240, 1, 19)]):
        ImageDraw.Draw(screen).text((9, y * line_height), line.tobytes().decode(), "black")
    if photo_width:
        screen.paste(picture(smooth(600, photo_width) + noise(600, photo_width, 3, 20)))
    assert_about_as_small_as_by_zlib(server, save(screen, "PNG", compress_level=1), width=500)


@pytest.mark.parametrize("channels", [3, 4])
@pytest.mark.parametrize("cells, cell_size, encoder", [
    ((100, 150), (3, 3), "pinpix"),
    ((1, 900), (200, 1), "pinpix"),
    ((1, 12000), (40, 1), "libdeflate"),
], ids=["pixel art", "bar code", "wider than deflate's window"])
def test_drawing_stays_small(quick, cells, cell_size, encoder, channels):
    colours = noise(1, 16, channels)[0]
    pixels = colours[noise(*cells, 1, 15)].reshape(*cells, channels)
    pixels = pixels.repeat(cell_size[0], 0).repeat(cell_size[1], 1)
    reply = quick.process(save(pixels, "PNG", compress_level=1))
    assert reply.stats["encoder"] == encoder
    assert_close(reply.pixels(), pixels)
    assert len(reply.body) <= 1.1 * size_by_zlib(pixels)


GRAIN = smooth(360, 640) + noise(360, 640, 3, 7)
GRAINY = {
    "colour": (GRAIN, "pinpix"),
    "grey": (GRAIN[..., :1], "pinpix"),
    "two rows": (GRAIN.reshape(2, -1, 3)[:, :60000], "pinpix"),
    "one row": (GRAIN.reshape(1, -1, 3)[:, :60000], "libdeflate"),
    "five equal rows": (GRAIN.reshape(1, -1, 3)[:, :20000].repeat(5, 0), "libdeflate"),
    "grey as RGB": (GRAIN[..., :1].repeat(3, 2), "libdeflate"),
    "black bars": (np.pad(GRAIN, ((140, 140), (0, 0), (0, 0))), "libdeflate"),
    "tiles side by side": (np.tile(GRAIN[:, :80], (1, 8, 1)), "libdeflate"),
    "rows that recur": (np.tile(GRAIN[:8], (45, 1, 1)), "libdeflate"),
    "a strip of sprites": (np.tile(GRAIN[:64, :64], (32, 1, 1)), "libdeflate"),
}


@pytest.mark.parametrize("name", GRAINY)
def test_matches_are_sought_only_where_they_pay(quick, name):
    pixels, encoder = GRAINY[name]
    reply = quick.process(save(pixels, "PNG", compress_level=1))
    assert reply.stats["encoder"] == encoder
    assert_close(reply.pixels(), pixels)
    assert len(reply.body) <= 1.1 * size_by_zlib(pixels)


@pytest.mark.parametrize("name", shared_names("bench/camera-[15].jpg", "photos/*.png"))
def test_photograph_stays_small(server, name):
    assert_about_as_small_as_by_zlib(server, shared(name), width=480)
