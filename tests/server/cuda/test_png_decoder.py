"""The GPU's PNG decoder. Every reply is also compared with the CPU back end's, by the harness."""

import random
import struct
import zlib

import cv2
import numpy as np
import pytest
import reference as ref
from harness import shared, shared_names
from image_files import pack_rows, png_chunk
from profiles import WIDE
from reference import noise, png

GPU = "pinpix-cuda"
PICTURE = ref.smooth(400, 300) // 2 + noise(400, 300) // 16
ROWS = b"".join(b"\0" + row.tobytes() for row in PICTURE)


@pytest.fixture(scope="module")
def forced(target, start_for_module):
    if target.backend != "cuda":
        pytest.skip("the CPU back end has no PNG decoder for the GPU")
    return start_for_module("--png-codec=gpu")


def with_stream(stream, chunk_size=8192, size=(400, 300), bits=8, color_type=2):
    header = png_chunk(b"IHDR", struct.pack(">IIBB3x", *size, bits, color_type))
    chunks = [png_chunk(b"IDAT", stream[at : at + chunk_size])
              for at in range(0, len(stream), chunk_size)]  # fmt: skip
    return b"".join([b"\x89PNG\r\n\x1a\n", header, *chunks, png_chunk(b"IEND", b"")])


def deflated(rows, level=6, strategy=0, memory=8, flush_every=None):
    packer = zlib.compressobj(level, zlib.DEFLATED, 15, memory, strategy)
    step = flush_every or 2**30
    flush = zlib.Z_SYNC_FLUSH if flush_every else zlib.Z_NO_FLUSH
    parts = [packer.compress(rows[at : at + step]) + packer.flush(flush)
             for at in range(0, len(rows), step)]  # fmt: skip
    return b"".join(parts) + packer.flush()


def one_block(rows):
    """As fast encoders write it: one block for the whole file, whose codes are fixed beforehand."""

    def number(value, bits):
        return f"{value:0{bits}b}"[::-1]

    lengths = [7] * 64 + [9] * 64 + [8] * 63 + [9] * 66  # which makes a complete code
    codes, code, last = {}, 0, 0
    for symbol in sorted(range(257), key=lambda each: (lengths[each], each)):
        code, last = (code << lengths[symbol] - last), lengths[symbol]
        codes[symbol], code = f"{code:0{last}b}", code + 1
    bits = "1" + number(2, 2) + number(0, 10) + number(15, 4) + "000" * 3 + number(4, 3) * 16
    bits += "".join(f"{length:04b}" for length in lengths + [0])
    bits += "".join(map(codes.get, rows)) + codes[256]
    packed = int(bits[::-1], 2).to_bytes((len(bits) + 7) // 8, "little")
    return b"\x78\x01" + packed + struct.pack(">I", zlib.adler32(rows))


def check_on_gpu(server, file, pixels=PICTURE):
    reply = server.process(file, format="raw").ok()
    assert (reply.stats["decoder"], reply.stats.get("fallback")) == (GPU, None)
    assert reply.body == pixels.tobytes()


def test_by_default_only_files_cross_the_bus(server, forced):
    file = png(np.tile(PICTURE, (3, 3, 1)))
    reply = (forced if server.target.in_place else server).process(file, width=512, format="jpeg")
    moved = reply.stats["bytes"]
    assert (reply.stats["decoder"], reply.stats["encoder"], moved["host_copied"]) == (GPU, GPU, 0)
    assert 0 < moved["h2d"] + moved["d2h"] + moved["mapped"] < len(file) + len(reply.body)


@pytest.mark.parametrize("name", shared_names("png/[!x]*.png", "photos/*.png"))
def test_every_public_file_that_is_not_interlaced(forced, name):
    file = shared(name)
    stats = forced.process(file, format="raw", color="rgba", icc="drop").ok().stats
    expected = ("libpng", "other_kind") if file[28] else (GPU, None)
    assert (stats["decoder"], stats.get("fallback")) == expected


def test_zlib_at_every_level_and_strategy(forced):
    for strategy in range(5):
        for level in range(10):
            check_on_gpu(forced, with_stream(deflated(ROWS, level, strategy)))


def test_other_ways_to_cut_the_stream(forced):
    check_on_gpu(forced, cv2.imencode(".png", PICTURE[..., ::-1].copy())[1].tobytes())
    check_on_gpu(forced, with_stream(one_block(ROWS)))
    check_on_gpu(forced, with_stream(deflated(ROWS, flush_every=1201)))
    check_on_gpu(forced, with_stream(deflated(ROWS), chunk_size=2**30))
    check_on_gpu(forced, with_stream(deflated(ROWS[: 9 * 1201]), 1, (400, 9)), PICTURE[:9])


@pytest.mark.parametrize("bits", [1, 2, 4, 8, 16])
def test_every_level_of_grey_with_one_transparent(forced, bits):
    levels = np.arange(2**16).reshape(256, 256) % 2**bits
    rows = b"".join(b"\0" + pack_rows(row[None], bits) for row in levels)
    file = with_stream(zlib.compress(rows), size=(256, 256), bits=bits, color_type=0)
    file = file[:33] + png_chunk(b"tRNS", b"\0\1") + file[33:]
    grey = (levels * 255 / (2**bits - 1) + 0.5).astype("u1")
    check = np.dstack([grey, grey, grey, np.where(levels == 1, 0, 255)]).astype("u1")
    reply = forced.process(file, format="raw", color="rgba")
    assert reply.stats["decoder"] == GPU and reply.body == check.tobytes()


def test_it_applies_a_window_and_a_matrix_profile(forced):
    deep = cv2.imencode(".png", PICTURE[..., 0].astype("u2") * 20)[1].tobytes()
    wide = png(PICTURE, icc_profile=WIDE)
    for file, params in ((deep, {"src_window": "100,2000"}), (wide, {"icc": "srgb"})):
        reply = forced.process(file, format="raw", **params)
        assert reply.stats["decoder"] == GPU
        assert reply.body != forced.process(file, format="raw", icc="drop").body


STREAM = deflated(ROWS)
IRREGULAR = {
    "stream_size": with_stream(deflated(ROWS + b"more")),
    "checksum": with_stream(STREAM[:-1] + bytes([STREAM[-1] ^ 1])),
    "bad_filter": with_stream(deflated(b"\5" + ROWS[1:])),
    "bad_code": with_stream(STREAM[:2] + b"\7" + STREAM[3:]),
    "block_count": with_stream(deflated(ROWS, memory=1)),
    "other_kind": with_stream(deflated(b"\0\0" * 9000), size=(1, 9000), color_type=0),
}


@pytest.mark.parametrize("cause", IRREGULAR)
def test_what_is_irregular_falls_back_and_the_cpu_decides(forced, cause):
    if cause == "block_count" and forced.target.name.startswith("double"):
        pytest.skip("only the real kernels count blocks")
    reply, expected = (s.process(IRREGULAR[cause], width=50) for s in (forced, forced.twin))
    assert (reply.status, reply.body) == (expected.status, expected.body)
    forced.wait_until_counted(f"png_fallbacks_total:{cause}")


def test_damaged_files_get_the_cpus_answer(forced):
    dice, file = random.Random(7), with_stream(STREAM)
    for _ in range(30):
        damaged = bytearray(file)
        damaged[dice.randrange(41, len(file))] ^= 1 << dice.randrange(8)
        reply, expected = (s.process(bytes(damaged), width=50) for s in (forced, forced.twin))
        assert (reply.status, reply.body) == (expected.status, expected.body)
