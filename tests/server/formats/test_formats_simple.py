"""The variants of GIF, BMP and PNM."""

import numpy as np
import pytest
from harness import shared
from image_files import (
    as_rgba,
    assert_close,
    bmp,
    decoded,
    gif,
    load,
    noise,
    pack_rows,
    picture,
    save,
    scaled,
)

pytestmark = pytest.mark.cpu_only

COLORS = noise(1, 128)[0]
INDICES = noise(7, 11, 1, 127)[..., 0]


@pytest.mark.parametrize("height", [1, 2, 5, 16, 19, 33])
@pytest.mark.parametrize("interlace", [False, True])
def test_gif(server, interlace, height):
    file = save(noise(height, 21), "GIF", interlace=interlace)
    assert_close(decoded(server, file), load(file))


def test_gif_first_frame(server):
    file = save(noise(8, 8), "GIF", save_all=True, append_images=[picture(255 - noise(8, 8))])
    assert_close(decoded(server, file), load(file))


@pytest.mark.parametrize("transparent", [None, int(INDICES[0, 0])])
def test_gif_frame_within_its_screen(server, transparent):
    screen = np.full((12, 20), 5 if transparent is None else transparent)
    screen[3:10, 4:15] = INDICES
    expected = np.dstack([COLORS[screen], np.where(screen == transparent, 0, 255)])
    file = gif(INDICES, COLORS, (20, 12), (4, 3), transparent, background=5)
    assert_close(decoded(server, file), expected)


@pytest.mark.parametrize("screen", [(0, 0), (5, 20)])
def test_gif_screen_grows_to_hold_the_frame(server, screen):
    got = server.process(gif(INDICES, COLORS, screen, (2, 1))).pixels()
    assert got.shape == (max(screen[1], 8), 13, 3)
    assert_close(got[1:8, 2:], COLORS[INDICES])


def test_gif_background_is_from_the_screens_palette(server):
    greys = np.repeat(np.arange(128, dtype="u1")[:, None], 3, axis=1)
    file = gif(INDICES, greys, (20, 12), (4, 3), local=True)
    got = server.process(file[:10] + b"\x86\5\0" + COLORS.tobytes() + file[13:]).pixels()
    assert got[0, 0].tolist() == COLORS[5].tolist()
    assert_close(got[3:10, 4:15], greys[INDICES])


def test_gif_palettes(server):
    assert_close(server.process(gif(INDICES, COLORS, local=True)).pixels(), COLORS[INDICES])
    assert_close(server.process(gif(INDICES, None)).pixels(), INDICES[..., None])


def test_gif_with_sloppy_framing(server):
    file = gif(INDICES, COLORS)
    for each in (file[:-2], file.replace(b"hello\0", b"hello\0\0\0")):
        assert_close(server.process(each).pixels(), COLORS[INDICES])
    server.process(file[: file.index(b"hello") + 6] + b";").refused(422, "bad_image", "missing")


@pytest.mark.parametrize("header", [12, 16, 40, 52, 56, 64, 108, 124])
@pytest.mark.parametrize("bits", [1, 2, 4, 8, 24])
def test_bmp_headers(server, header, bits):
    colors = COLORS[: 2**bits] if bits <= 8 else ()
    stored = INDICES % len(colors) if bits <= 8 else noise(7, 11)
    file = bmp(11, 7, bits, pack_rows(stored[::-1], min(bits, 8), align=4), header, palette=colors)
    assert_close(server.process(file).pixels(), colors[stored] if bits <= 8 else stored[..., ::-1])


@pytest.mark.parametrize(
    "bits, header, method, fields",
    [
        (16, 40, 0, [(10, 5), (5, 5), (0, 5)]),
        (16, 40, 3, [(11, 5), (5, 6), (0, 5)]),
        (16, 56, 3, [(8, 4), (4, 4), (0, 4), (12, 4)]),
        (16, 124, 3, [(10, 5), (5, 5), (0, 5), (15, 1)]),
        (32, 40, 0, [(16, 8), (8, 8), (0, 8)]),
        (32, 52, 3, [(21, 11), (10, 11), (0, 10)]),
        (32, 40, 6, [(0, 8), (8, 8), (16, 8), (24, 8)]),
        (32, 108, 3, [(16, 8), (8, 8), (0, 8), (24, 8)]),
    ],
)
def test_bmp_bitfields_top_down(server, bits, header, method, fields):
    words = np.random.default_rng(1).integers(0, 2**bits, (7, 11))
    masks = [(2**size - 1) << shift for shift, size in fields]
    data = pack_rows(words, bits, "<", 4)
    file = bmp(11, -7, bits, data, header, method, masks if method else ())
    expected = [(words >> shift) % 2**size * 255 // (2**size - 1) for shift, size in fields]
    assert_close(server.process(file).pixels(), np.dstack(expected))


@pytest.mark.parametrize("masks", [(), (0xFF0000, 0xFF00, 0xFF, 0xFF000000)])
def test_bmp_without_real_alpha_is_opaque(server, masks):
    data = np.pad(noise(7, 11), ((0, 0), (0, 0), (0, 1))).tobytes()
    file = bmp(11, -7, 32, data, 124, 3 if masks else 0, masks)
    assert_close(decoded(server, file), as_rgba(noise(7, 11)[..., ::-1]))


def test_public_32_bit_bmp_is_opaque(server):
    assert server.process(shared("bmp/rgb32.bmp")).image().mode == "RGB"


@pytest.mark.parametrize(
    "bits, method, codes",
    [
        (8, 1, [2, 7, 0, 3, 1, 2, 3, 0, 0, 0, 0, 2, 3, 1, 9, 4, 0, 1]),
        (4, 2, [2, 0x77, 0, 3, 0x12, 0x30, 0, 0, 0, 2, 3, 1, 9, 0x44, 0, 1]),
    ],
)
def test_bmp_runs(server, bits, method, codes):
    """A run, literals, a row's end, a jump, a run past the edge, and an early end."""
    rows = np.array([[0] * 5, [0, 0, 0, 4, 4], [0] * 5, [7, 7, 1, 2, 3]])
    file = bmp(5, 4, bits, bytes(codes), method=method, palette=COLORS[:16])
    assert_close(server.process(file).pixels(), COLORS[rows])
    server.process(file[:-2]).refused(422, "bad_image", "missing")


def test_bmp_runs_of_24_bits(server):
    file = bmp(2, 1, 24, bytes([2, 1, 2, 3, 0, 1]), header=64, method=4)
    assert server.process(file).pixels().tolist() == [[[3, 2, 1]] * 2]


@pytest.mark.parametrize(
    "bits, method, word", [(0, 4, "JPEG"), (0, 5, "PNG"), (64, 0, "64 bits"), (1, 3, "Huffman")]
)
def test_bmp_unsupported_variant_is_named(server, bits, method, word):
    file = bmp(1, 1, bits, bytes(8), method=method)
    server.process(file).refused(415, "unsupported_format", word)


@pytest.mark.parametrize("white", [1, 15, 100, 255, 256, 1023, 65535])
@pytest.mark.parametrize("kind, channels", [(2, 1), (3, 3), (5, 1), (6, 3)])
def test_pnm(server, kind, channels, white):
    samples = noise(7, 11, channels, white)
    plain = " ".join(map(str, samples.ravel())).encode()
    data = plain if kind <= 3 else pack_rows(samples, 16 if white > 255 else 8)
    file = b"P%d\n# 1 2 3\r\n11\t#\n 7 %d\n" % (kind, white) + data
    assert_close(server.process(file, bit_depth=8).pixels(), scaled(samples, white))


def test_pbm(server):
    ink = noise(7, 11, 1, 1)
    unspaced = "".join(map(str, ink.ravel())).encode()
    for file in (b"P1 11 7\n" + unspaced, b"P4 11 7#note\n" + pack_rows(ink, 1)):
        assert_close(server.process(file).pixels(), 255 - 255 * ink)


@pytest.mark.parametrize("gap", [b"\n", b"\r", b" ", b"\r\n"])
def test_pnm_data_that_looks_like_blanks(server, gap):
    assert server.process(b"P5 3 1 255" + gap + b"\n# ").pixels().tobytes() == b"\n# "


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_pam(server, channels):
    head = b"P7\nWIDTH 11\nHEIGHT 7\n#\nDEPTH %d\nMAXVAL 255\nTUPLTYPE ANY\nENDHDR\n" % channels
    pixels = noise(7, 11, channels)
    assert_close(server.process(head + pixels.tobytes()).pixels(), pixels)


@pytest.mark.parametrize(
    "file", [b"P5 1 1 0\n\0", b"P5 1 1 65536\n\0\0", b"P5 -1 1 255\n\0", b"P2 2 1 9\n1 x", b"P7\n?"]
)
def test_damaged_pnm(server, file):
    server.process(file).refused(422, "bad_image", "PNM")
