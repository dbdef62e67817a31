"""Writes each fuzz target's first inputs. Usage: seeds.py FOLDER"""

import json
import re
import struct
import sys
import zlib
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "helpers"))
import heif_files  # noqa: E402
import image_files as files  # noqa: E402
import profiles  # noqa: E402
from heif_files import Item, auxiliary, crop, grid, icc, mirror, nclx, rotation  # noqa: E402
from image_files import noise, picture, save, smooth  # noqa: E402

MAGIC = 0x31465050
VERSION = 300
HELLO, IMPORT, RELEASE, PROCESS, BATCH, ALLOCATE_DEVICE, CANCEL = range(1, 8)
COLORS = [(i * 16, 255 - i, i * 3) for i in range(16)]
QUERIES = [
    "width=20&height=12&fit=cover&filter=cubic&quality=70&format=jpeg&exact=false",
    "width=9&height=30&fit=contain&background=102030&enlarge=false&color=rgba&format=png",
    "width=7&filter=area&antialias=false&rotate=90&flip=h&orient=0&icc=srgb&format=webp",
    "crop=1,2,5.5,4&crop=-1,0,3e0,9&stack=true&width=4&height=4&fit=fill&format=npy",
    "format=raw&dtype=f16&layout=chw&mean=0.5,0.4,0.3&std=2&color=bgr&filter=nearest&height=3",
    "color=gray&rotate=270&flip=v&filter=linear&max_wait=5&format=raw&dtype=f32",
    "preset=yolox&width=20&height=12&multiple=4&gravity=0.3,1&crop=-4,2,30,9&clip=false",
    "preset=qwen-vl&multiple=2&min_area=16&max_area=64&short_side=9",
    "preset=clip&crop=none&stack=true",
]
FRAMES = [f"src_format={name}&src_width=10&src_height=6" for name in (
    "gray", "rgb", "bgra", "yuyv", "uyvy", "nv12", "nv21", "p010"
)] + [
    "src_format=i420&src_width=9&src_height=7&src_stride=12,6,6&src_offset=0,100,140"
    "&src_matrix=bt709&src_range=full",
    "src_format=yv12&src_width=9&src_height=7&src_stride=12",
    "src_format=gray16&src_width=9&src_height=7&src_stride=19&src_window=16,4095",
]
STATS = json.dumps({
    "backend": "cpu", "zero_copy": False, "batch": 1, "bytes": {"sent": 6}, "ms": {"total": 0.5},
    "source": {"format": "png", "width": 2}, "to_source": [1, 0, 0, 0, 1, 0],
    "output": {"format": "raw", "width": 2, "shape": [1, 2, 3], "dtype": "f16"},
}).encode()
ERROR = b'{"error":{"code":"busy","message":"try\\nlater"}}'


def profile(space=b"RGB "):
    """A colour profile's header, and no tags."""
    head = struct.pack(">I4xI", 132, 0x2100000) + b"mntr" + space + b"XYZ " + bytes(12) + b"acsp"
    return head.ljust(132, b"\0")


def query():
    for index, text in enumerate(QUERIES + FRAMES):
        yield struct.pack("<HHBB", 100, 75, index, 3 * index) + text.encode()
        yield struct.pack("<HHBB", 65535, 1, index + 3, index) + text.encode()


def multipart():
    body = (
        b'--b\r\nContent-Disposition: form-data; name="f"; filename="a\\"b.jpg"\r\n\r\nxy\r\n'
        b"--b \r\nContent-Disposition: form-data; name=outputs; filename*=u\r\n"
        b"Content-Type: image/png\r\n\r\n[]\r\n--bb\r\n--b\r\n\r\n--b--\r\n"
    )
    yield b"multipart/form-data; boundary=b\n" + body
    yield b'Multipart/mixed; a=1; boundary="b"\npreamble\r\n' + body
    yield b"multipart/x;boundary=%s\n--%s\r\nA: %s\r\n\r\n\r\n--%s--" % ((b"b" * 200,) * 4)


def outputs():
    stack = {"crop": [[0, 0, 2, 2], "1,1,2.5,2"], "format": "npy", "mean": [0.5], "icc": None}
    for text in QUERIES + FRAMES[-1:]:
        named = dict(pair.split("=") for pair in text.split("&"))
        yield text.encode() + b"\n" + json.dumps([{"width": 5, "exact": True}, named]).encode()
    for encoding in ("utf-8", "utf-16-le", "utf-16-be"):
        text = "\ufeff" + json.dumps([stack])
        yield b"width=2&height=2&fit=fill&dtype=f32\n" + text.encode(encoding)


def exif():
    yield files.exif(6)
    yield files.tiff(noise(1, 1), tags={274: 3})
    yield b"\0\0\0\x18ftypheic\0\0\0\0mif1avif"
    yield b'<?xml version="1.0"?><svg>'


def huffman():
    for subsampling in (0, 1, 2):
        for pixels in (smooth(19, 35), noise(9, 17)):
            file = save(pixels, "JPEG", subsampling=subsampling, optimize=True)
            yield file
            scan = file.index(b"\xff\xda")
            yield file[:scan] + b"\xff\xdd\0\4\0\x40" + file[scan:]
    yield save(noise(24, 24, 1), "JPEG", quality=100)
    yield save(smooth(16, 16), "JPEG", quality=5)
    yield with_restarts(save(noise(16, 16), "JPEG", optimize=True))


def with_restarts(file):
    """Repeats a picture of one MCU three times across."""
    frame, scan = file.index(b"\xff\xc0"), file.index(b"\xff\xda")
    head, data = files.patched(file[:scan], frame + 7, b"\0\x30"), file[scan + 14 : -2]
    scans = data + b"\xff\xd0" + data + b"\xff\xd1" + data
    return head + b"\xff\xdd\0\4\0\1" + file[scan : scan + 14] + scans + b"\xff\xd9"


def progressive():
    for subsampling in (0, 1, 2):
        for pixels in (smooth(19, 35), noise(9, 17)):
            yield save(pixels, "JPEG", subsampling=subsampling, progressive=True)
    yield save(noise(16, 16, 1), "JPEG", quality=100, progressive=True)
    yield restarted_progressive()


def restarted_progressive():
    """Repeats a grey picture of one block twice across."""
    file = save(noise(8, 8, 1), "JPEG", progressive=True)
    file = files.patched(file, file.index(b"\xff\xc2") + 7, b"\0\x10")
    scan = rb"(?s)(\xff\xda.{8})(.*?)(?=\xff[^\0])"
    return re.sub(scan, lambda m: b"\xff\xdd\0\4\0\1" + m[0] + b"\xff\xd0" + m[2], file)


def jpeg():
    yield from huffman()
    yield save(noise(112, 112, 1), "JPEG", quality=100)  # outgrows the Huffman loop's buffer
    yield save(smooth(9, 9), "JPEG", progressive=True, exif=files.exif(6), icc_profile=profile())
    yield save(picture(smooth(9, 9)).convert("CMYK"), "JPEG", icc_profile=profile(b"CMYK"))


def png():
    yield save(smooth(5, 7, 4), "PNG", exif=files.exif(8), icc_profile=profile())
    yield save(picture(smooth(5, 7)).quantize(4), "PNG", transparency=1)
    plain = files.png(2, 2, 16, 0, [b"abcd"] * 3)
    yield plain
    for numbers in ([9, 16, 0, 1], [12, 18, 0, 0]):
        yield plain[:33] + files.png_chunk(b"cICP", bytes(numbers)) + plain[33:]
    for kind, head in [(b"zTXt", b"k\0\0"), (b"iTXt", b"k\0\1\0de\0K\0")]:
        yield plain[:33] + files.png_chunk(kind, head + zlib.compress(bytes(40000))) + plain[33:]


def png_encode():
    for layout in range(8):
        yield bytes([layout, 5, 9]) + smooth(7, 9).tobytes()
        yield bytes([layout, 18, 99]) + smooth(4, 9).tobytes() + b"\xfe\0\2\x20edge\xfe\1\0\7"


def quick_png():
    """Stored blocks let a mutation change one filter or one sample."""
    for level in (0, 6):
        for channels in (1, 2, 3, 4):
            yield save(smooth(18, 17, channels), "PNG", compress_level=level)
        for bits in (1, 2, 4, 8):
            indexed = picture(smooth(5, 7)).quantize(2)
            yield save(indexed, "PNG", compress_level=level, bits=bits, transparency=b"\x80")
    for bits in (1, 2, 4):
        yield files.png(8, 2, bits, 0, [b"abcd"[:bits]] * 2)
    file = files.png(2, 2, 8, 0, [b"ab"] * 2)
    stream = file[41:-16]
    yield file[:33] + b"".join(files.png_chunk(b"IDAT", part) for part in (stream[:5], stream[5:]))


def gpu_png():
    """Also a file of several stretches and tiles, with each type of block."""
    yield from quick_png()
    packer, stream = zlib.compressobj(), b""
    rows = [bytes([y % 5]) + bytes(x * y % 7 for x in range(300)) for y in range(200)]
    for y, row in enumerate(rows):
        flush = zlib.Z_FULL_FLUSH if y % 2 else zlib.Z_NO_FLUSH
        stream += packer.compress(row) + packer.flush(flush)
    yield files.png(300, 200, 8, 0, [])[:33] + files.png_chunk(b"IDAT", stream + packer.flush())
    yield save(files.noise(40, 40, top=15), "PNG")


def bmp():
    data = noise(4, 20, 1).tobytes()
    for bits in (1, 2, 4, 8):
        yield files.bmp(5, 3, bits, data, palette=COLORS[: 1 << bits])
    yield files.bmp(5, 3, 4, data, header=12, palette=COLORS)
    yield files.bmp(5, -3, 24, data, header=124, profile=profile())
    yield files.bmp(5, 3, 16, data, method=3, masks=(0xF800, 0x7E0, 0x1F))
    yield files.bmp(5, 3, 32, data, header=108, method=3, masks=(255, 255 << 8, 1 << 16, 3 << 30))
    runs = b"\3\1\0\0\0\4\1\2\3\4\0\2\1\1\2\5\0\1"
    for bits, method in ((8, 1), (4, 2), (24, 4)):
        yield files.bmp(5, 4, bits, runs, method=method, palette=COLORS)


def pnm():
    yield from (b"P1 3 2 010\n1 1 0", b"P2\n#c\n2 1 999 5 999", b"P3 1 1 255 1 2 3")
    yield from (b"P4 9 2\nabcd", b"P5 2 1 65535\r\nabcd", b"P6 1 2 100#c\nabcdef")
    yield b"P7\nWIDTH 2\nHEIGHT 1\nDEPTH 4\nMAXVAL 255\nTUPLTYPE RGB_ALPHA\nENDHDR\nabcdefgh"


def webp():
    yield save(smooth(5, 7), "WEBP")
    yield save(smooth(5, 7, 4), "WEBP", exif=files.exif(3), icc_profile=profile())
    yield save(smooth(5, 7, 4), "WEBP", lossless=True)
    yield files.webp_animation((9, 8), [(2, 4, smooth(3, 4, 4)), (0, 0, smooth(2, 2))])


def gif():
    indices, palette = noise(5, 6, 1, 127)[..., 0], noise(128, 1)
    yield files.gif(indices, palette, screen=(9, 9), at=(2, 1), transparent=3)
    yield files.gif(indices, palette, local=True)
    yield files.gif(indices, None)
    yield save(noise(17, 16, 1, 3), "GIF", interlace=True)


def tiff():
    yield files.tiff(noise(5, 4), rows=2, tags={274: 6, 34675: profile()})
    yield files.tiff(noise(2, 2), tags={34675: profiles.WIDE})
    yield files.tiff(noise(2, 2, 1), tags={34675: profiles.GRAY})
    yield files.tiff(noise(2, 2, 1), tags={34675: profiles.program(b"GRAY", profiles.curves(1),
                                                                   profiles.matrix(1, 3))})
    yield files.tiff(noise(5, 4, 4, 65535), 16, planar=True, order=">", tags={338: 1})
    yield files.tiff(noise(17, 3, 1), tile=(16, 16), deflate=True, big=True)
    yield files.tiff(noise(3, 5, 1, 3), 2, 3, tags={320: list(range(0, 60000, 5000))})
    yield files.tiff(noise(3, 2, 4), photometric=5)
    yield files.tiff(noise(4, 4), photometric=6, tags={530: [1, 1]})
    yield save(smooth(8, 8), "TIFF", compression="jpeg")
    yield save(smooth(4, 4), "TIFF", compression="tiff_lzw")
    yield save(picture(noise(4, 9, 1)).convert("1"), "TIFF", compression="group4")


def heif(format):
    """Without an encoder there are only the tests' stored files."""
    yield from (path.read_bytes() for path in sorted(heif_files.STORED.glob(f"*.{format}")))
    yield heif_files.heif(Item(b"av01" if format == "avif" else b"hvc1"))
    try:
        image = heif_files.coded(format, smooth(64, 64) // 64, matrix=6)
    except heif_files.NoEncoder:
        return
    grey = heif_files.coded(format, smooth(64, 64, 1) // 64)
    deep = heif_files.coded(format, smooth(64, 64) // 64, 10, matrix=9, full_range=False)
    turned = image.having(crop((64, 64), 1, 2, 9, 8), rotation(1), mirror(0), icc(profile()))
    tiles = grid([[image, image], [image, image]], 100, 70)
    yield heif_files.sequence(image, grey)
    yield heif_files.heif(tiles.having(crop((100, 70), 1, 1, 98, 66)), extents=2)
    for items in [
        (grey,),
        (deep.having(nclx(9, 16, 9, False)),),
        (turned, auxiliary(grey, turned), heif_files.exif(6, turned)),
        (tiles, auxiliary(grid([[grey] * 2] * 2, 100, 70), tiles)),
        (Item(b"iden", references={"dimg": [tiles]}), auxiliary(grey, image)),
    ]:
        yield heif_files.heif(*items)


def heic():
    return heif("heic")


def avif():
    return heif("avif")


def frames():
    def request(verb, text="", size=0, buffer=0, ranges=(), tag=0):
        head = (MAGIC, verb, tag, size, buffer, VERSION, len(text), len(ranges))
        listed = b"".join(struct.pack("=I4xQQ", *each) for each in ranges)
        return struct.pack("=IIQQIIII", *head) + listed + text.encode()

    start = request(HELLO, "key") + b"".join(request(IMPORT, size=1000, tag=n) for n in range(4))
    for frame, text in zip(FRAMES, QUERIES):
        yield start + request(PROCESS, f"{frame}&{text}", ranges=[(2, 3, 400), (1, 4, 996)])
        yield start + request(PROCESS, text, ranges=[(1, 0, 27), (1, 28, 900)])
    job = request(PROCESS, ranges=[(1, 0, 27), (1, 28, 900)], tag=9)
    yield start + job + request(CANCEL, tag=9) + job
    yield start + request(RELEASE, buffer=1) + request(ALLOCATE_DEVICE, size=400)
    outputs = json.dumps([{"format": "raw", "dtype": "f16"}, {"format": "png"}, {"width": 3}])
    yield start + request(BATCH, outputs, ranges=[(2, 0, 27), (1, 2, 98), (1, 100, 200), (0, 0, 0)])


def reply():
    yield b"\0X-Request-Id: a\nPinpix-Stats: " + STATS + b"\n\nabcdef"
    yield b"\x10pinpix-stats:" + STATS + b"\r\n\nabcdef"
    form = b"--b\r\nPinpix-Stats: %s\r\n\r\nabc\r\n--b\r\nA: b\r\n\r\n%s\r\n--b--" % (STATS, ERROR)
    yield b'\x11Content-Type: multipart/form-data; boundary="b"\n\n' + form
    yield b'\2\n{"format":"png","width":1,"alpha":true}'
    yield b'\3\n{"backend":"cpu","limits":{"max_body":1},"pool":{"in_use_bytes":0}}'
    yield b"\x0c\n" + ERROR


def channel():
    def answer(tag, text=b"", body=b"", status=200, number=1):
        head = struct.pack("=IIQQII", MAGIC, status, tag, len(body), number, len(text))
        return head + text + body

    yield answer(1, body=bytes(8), number=VERSION) + answer(2, STATS, b"abcdef")
    yield answer(9, ERROR, b"late") + answer(7, body=bytes(24))
    yield answer(4, STATS) + answer(3, STATS, b"abcdef") + answer(2, ERROR, status=503)
    yield answer(5) + answer(6, 3 * (STATS + b"\n"), b"abcdef".ljust(16) + b"ghijkl")
    yield answer(6, b"\n".join([ERROR, STATS, STATS, b""]), b"abcdef")


def main(root):
    for make in (query, multipart, outputs, exif, jpeg, huffman, progressive, png, quick_png,
                 gpu_png, png_encode, bmp, pnm, webp, gif, tiff, heic, avif, frames, reply,
                 channel):
        folder = root / make.__name__
        folder.mkdir(parents=True, exist_ok=True)
        for index, seed in enumerate(make()):
            (folder / str(index)).write_bytes(seed)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
