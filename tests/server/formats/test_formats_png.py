"""PNG on the CPU: libdeflate reads the common kinds, libpng the rest, and pinpix writes them."""

import io
import zlib
from pathlib import Path

import image_files as files
import numpy as np
import pytest
from harness import shared, shared_names
from image_files import (assert_close, decoded, load, noise, patched, picture, png_chunk, save,
                         smooth)
from PIL import Image, ImageDraw

pytestmark = pytest.mark.cpu_only

FILES = Path(__file__).parent / "files"
PIXELS = noise(20, 30)
ROWS = b"".join(b"\0" + row.tobytes() for row in PIXELS)
STREAM = zlib.compress(ROWS)
PLAIN = files.png(30, 20, 8, 2, [row.tobytes() for row in PIXELS])
HEAD, END = PLAIN[:33], PLAIN[-12:]


@pytest.fixture
def quick(server, target):
    """The server, unless it was built without libdeflate."""
    if b"libdeflate_adler32" not in target.program.read_bytes():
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
    with_data(STREAM + b"spare"),
    with_data(zlib.compress(ROWS + ROWS[:91])),
], ids=["bytes after the stream", "a spare row"])
def test_irregular_picture_is_left_to_libpng(server, file):
    assert decoder(server, file) == "libpng"


@pytest.mark.parametrize("file, words", [
    (patched(PLAIN, 500, b"oops"), "CRC"),
    (patched(with_data(STREAM[:-4]), 500, b"oops"), "CRC"),
    (patched(with_data(STREAM[:-4], STREAM[-4:-2], STREAM[-2:]), 500, b"oops"), "CRC"),
    (with_data(STREAM[:-5]), "Not enough image data"),
    (PLAIN[:-18], "truncated"),
    (HEAD + b"\x3b\0\0\0iTXt" + PLAIN[33:], "truncated"),
    (with_data(STREAM[:-4] + b"oops"), "incorrect data check"),
    (with_data(b"\x78\x9d" + STREAM[2:]), "incorrect header check"),
    (with_data(zlib.compress(patched(ROWS, 91, b"\5"))), "filter"),
    (with_data(zlib.compress(ROWS[:-1])), "Not enough image data"),
    (HEAD + png_chunk(b"IDAT", STREAM[:9]) + png_chunk(b"prVt", b"") + with_data(STREAM[9:])[33:],
     "Not enough image data"),
], ids=["pixels", "pixels, no Adler-32", "pixels, split Adler-32", "last byte", "cut", "long text",
        "Adler-32", "zlib header", "filter", "short", "interrupted"])
def test_damage_is_refused(server, file, words):
    server.process(file).refused(422, "bad_image", words)


def interlaced(pixels):
    passes = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2),
              (1, 0, 2, 1)]
    rows = [row.tobytes() for y, x, down, across in passes for row in pixels[y::down, x::across]]
    file = files.png(pixels.shape[1], len(pixels), 8, 2, rows)
    return file[:8] + png_chunk(b"IHDR", file[16:28] + b"\1") + file[33:]


@pytest.mark.parametrize("file", [
    PLAIN,
    files.png(30, 20, 16, 2, [row.tobytes() for row in PIXELS.repeat(2, 2)]),
    interlaced(PIXELS),
    interlaced(PIXELS[:19]),
], ids=["8-bit", "16-bit", "interlaced", "interlaced, odd height"])
def test_one_right_checksum_is_enough(server, file):
    head, stream = file[:33], file[41:-16]
    wrong_crc = png_chunk(b"IDAT", stream[:99])[:-4] + bytes(4) + png_chunk(b"IDAT", stream[99:])
    cut_adlers = [png_chunk(b"IDAT", stream[:-count]) for count in (1, 4)]
    for data in (wrong_crc, *cut_adlers):
        assert_close(decoded(server, head + data + END), load(file))
        assert_close(decoded(server, head + data), load(file))


@pytest.mark.parametrize("color_type, samples, transparency", [
    (2, [[200, 60, 40], [40, 160, 80]], bytes([0, 40, 0, 160, 0, 80])),
    (3, [0, 1], b"\xff\0"),
], ids=["colour key", "palette"])
@pytest.mark.parametrize("interlace", [0, 1])
def test_transparency_may_come_before_the_palette(server, color_type, samples, transparency,
                                                  interlace):
    rows = [np.uint8(each).tobytes() for each in (samples if interlace else [samples])]
    file = files.png(2, 1, 8, color_type, rows)
    chunks = (png_chunk(b"IHDR", file[16:28] + bytes([interlace]))
              + png_chunk(b"tRNS", transparency)
              + png_chunk(b"PLTE", bytes([200, 60, 40, 40, 160, 80])))
    got = decoded(server, file[:8] + chunks + file[33:])
    assert got.tolist() == [[[200, 60, 40, 255], [40, 160, 80, 0]]]


def with_cicp(file, *numbers):
    return file[:33] + png_chunk(b"cICP", bytes(numbers)) + file[33:]


def samples_png(samples, bits):
    height, width, channels = samples.shape
    rows = [files.pack_rows(row[None], bits) for row in samples]
    return files.png(width, height, bits, [0, 4, 2, 6][channels - 1], rows)


def pq(nits):
    power = (np.asarray(nits) / 10000) ** 0.1593017578125
    return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375


@pytest.mark.parametrize("name", ["pq.png", "hlg.png"])
@pytest.mark.parametrize("params", [dict(format="npy"), dict(format="png"), dict(icc="srgb")])
def test_hdr_becomes_srgb(server, name, params):
    reply = server.process((FILES / name).read_bytes(), **params)
    bars = np.array([(200, 60, 40), (40, 160, 80), (50, 80, 190), (30, 30, 30)])
    assert_close(reply.pixels()[16, 8::16], bars, within=3)
    assert b"iCCP" not in reply.body


@pytest.mark.parametrize("full_range", [1, 0])
@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_hdr_greys_follow_the_tone_curve(server, channels, bits, full_range):
    signal, top = pq([5, 20, 50, 100, 203, 400, 1000, 4000]), 2**bits - 1
    levels = signal * top if full_range else (16 + 219 * signal) * 2 ** (bits - 8)
    samples = levels.round()[None, :, None].repeat(channels, 2)
    alpha = 255 if channels % 2 else 51
    if alpha < 255:
        samples[..., -1] = top // 5
    got = decoded(server, with_cicp(samples_png(samples, bits), 9, 16, 0, full_range))
    expected = [[[grey] * 3 + [alpha] for grey in (44, 88, 136, 186, 225, 240, 249, 254)]]
    assert_close(got, np.array(expected), within=1 if bits == 16 else 2)


@pytest.mark.parametrize("transfer", [16, 18])
@pytest.mark.parametrize("file", [
    save(picture(PIXELS).quantize(16), "PNG", bits=4, transparency=3),
    samples_png(noise(5, 9, 1, 3), 2),
    save(PIXELS, "PNG", transparency=tuple(PIXELS[0, 0])),
    interlaced(PIXELS),
], ids=["palette", "2-bit", "colour key", "interlaced"])
def test_hdr_does_not_depend_on_how_it_is_stored(server, file, transfer):
    plain = samples_png(load(file).astype("u2") * 257, 16)
    assert_close(*(decoded(server, with_cicp(each, 12, transfer, 0, 1)) for each in (file, plain)))


def test_hdr_with_unknown_primaries(server):
    reply = server.process(with_cicp(PLAIN, 10, 16, 0, 1))
    reply.refused(415, "unsupported_format", "primaries 10")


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
@pytest.mark.parametrize("cells, cell_size", [
    ((100, 150), (3, 3)),
    ((1, 900), (200, 1)),
    ((1, 12000), (40, 1)),
], ids=["pixel art", "bar code", "wider than deflate's window"])
def test_drawing_stays_small(server, cells, cell_size, channels):
    colours = noise(1, 16, channels)[0]
    pixels = colours[noise(*cells, 1, 15)].reshape(*cells, channels)
    pixels = pixels.repeat(cell_size[0], 0).repeat(cell_size[1], 1)
    reply = server.process(save(pixels, "PNG", compress_level=1))
    assert_close(reply.pixels(), pixels)
    assert len(reply.body) <= 1.1 * size_by_zlib(pixels)


GRAIN = smooth(360, 640) + noise(360, 640, 3, 7)
GRAINY = {
    "colour": GRAIN,
    "grey": GRAIN[..., :1],
    "two rows": GRAIN.reshape(2, -1, 3)[:, :60000],
    "one row": GRAIN.reshape(1, -1, 3)[:, :60000],
    "five equal rows": GRAIN.reshape(1, -1, 3)[:, :20000].repeat(5, 0),
    "grey as RGB": GRAIN[..., :1].repeat(3, 2),
    "black bars": np.pad(GRAIN, ((140, 140), (0, 0), (0, 0))),
    "tiles side by side": np.tile(GRAIN[:, :80], (1, 8, 1)),
    "rows that recur": np.tile(GRAIN[:8], (45, 1, 1)),
    "a strip of sprites": np.tile(GRAIN[:64, :64], (32, 1, 1)),
}


@pytest.mark.parametrize("name", GRAINY)
def test_matches_are_used_only_where_they_pay(server, name):
    pixels = GRAINY[name]
    reply = server.process(save(pixels, "PNG", compress_level=1))
    assert_close(reply.pixels(), pixels)
    assert len(reply.body) <= 1.1 * size_by_zlib(pixels)


@pytest.mark.parametrize("name", shared_names("bench/camera-[15].jpg", "photos/*.png"))
def test_photograph_stays_small(server, name):
    assert_about_as_small_as_by_zlib(server, shared(name), width=480)
