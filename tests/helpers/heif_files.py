"""Builds HEIC and AVIF files. libheif codes the images, and the boxes are made here."""

import ctypes
import struct
import tempfile
from ctypes import byref, c_char_p, c_int, c_void_p
from dataclasses import dataclass, field, replace
from pathlib import Path

import image_files as files
import numpy as np
import pytest

ALPHA = b"urn:mpeg:mpegB:cicp:systems:auxiliary:alpha"
GAIN_MAP = b"urn:com:apple:photo:2020:aux:hdrgainmap"
YCBCR, MONOCHROME, ALPHA_CHANNEL = 0, 2, 6  # libheif's numbers
STORED = Path(__file__).parents[1] / "server/formats/files"


class NoEncoder(Exception):
    pass


class Error(ctypes.Structure):
    _fields_ = [("code", c_int), ("subcode", c_int), ("message", c_char_p)]


@dataclass(eq=False)
class Item:
    type: bytes
    data: bytes = b""
    properties: tuple = ()
    references: dict = field(default_factory=dict)  # a list of items for each type

    def having(self, *properties, **references):
        """A copy with these references, and these properties in place of any of their types."""
        kinds = {each[4:8] for each in properties}
        kept = tuple(each for each in self.properties if each[4:8] not in kinds)
        return replace(self, properties=kept + properties,
                       references={**self.references, **references})


def skip_unless_read(server, format):
    if format not in server.status()["formats"]:
        pytest.skip(f"this build does not read {format}")


def skip_unless_avif_is_written(server):
    """The tests read AVIF results with the server too."""
    skip_unless_read(server, "avif")
    if b"built with libaom" in server.process(b"P5 1 1 255 x", format="avif").body:
        pytest.skip("this build does not write avif")


def stored(server, name):
    skip_unless_read(server, name[-4:])
    return (STORED / name).read_bytes()


def box(name, *parts):
    body = b"".join(parts)
    return struct.pack(">I4s", 8 + len(body), name) + body


def full_box(name, *parts, version=0):
    return box(name, bytes([version, 0, 0, 0]), *parts)


def pack_bits(bits):
    """Bytes from a string of ones, zeros and spaces."""
    return np.packbits([int(bit) for bit in bits.replace(" ", "")]).tobytes()


def size(width, height):
    return full_box(b"ispe", struct.pack(">II", width, height))


def nclx(primaries=1, transfer=13, matrix=0, full_range=True):
    return box(b"colr", b"nclx", struct.pack(">HHHB", primaries, transfer, matrix, full_range << 7))


def icc(profile):
    return box(b"colr", b"prof", profile)


def rotation(quarters):
    """Anticlockwise."""
    return box(b"irot", bytes([quarters]))


def mirror(left_and_right):
    return box(b"imir", bytes([left_and_right]))


def crop(whole, x, y, width, height):
    across, down = 2 * x + width - whole[0], 2 * y + height - whole[1]
    return box(b"clap", struct.pack(">4IiIiI", width, 1, height, 1, across, 2, down, 2))


def encode(format, planes, bits=8, alpha=None):
    """libheif's own lossless file, of one plane or of Y, Cb and Cr, which may be subsampled."""
    def call(name, *arguments):
        function = getattr(library, "heif_" + name)
        function.restype = Error
        error = function(*arguments)
        assert not error.code, error.message

    def set_parameter(name, value):
        call("encoder_set_parameter", encoder, name.encode(), value.encode())

    try:
        library = ctypes.CDLL("libheif.so.1")
    except OSError:
        raise NoEncoder("libheif is not installed") from None
    if library.heif_get_version_number() < 0x010B0000:
        raise NoEncoder("libheif is older than 1.11")
    library.heif_context_alloc.restype = library.heif_image_get_plane.restype = c_void_p
    context, encoder, image = c_void_p(library.heif_context_alloc()), c_void_p(), c_void_p()
    compression = {"heic": 1, "avif": 4}[format]
    if not library.heif_have_encoder_for_format(compression):
        raise NoEncoder(f"libheif has no encoder for {format}")

    height, width = planes[0].shape
    whole_sides = int(np.equal(planes[0].shape, planes[-1].shape).sum())
    chroma = 0 if len(planes) == 1 else 1 + whole_sides
    call("image_create", width, height, YCBCR if chroma else MONOCHROME, chroma, byref(image))
    alphas = [] if alpha is None else [(ALPHA_CHANNEL, alpha)]
    for channel, plane in [*enumerate(planes), *alphas]:
        call("image_add_plane", image, channel, *plane.shape[::-1], bits)
        pitch = c_int()
        start = library.heif_image_get_plane(image, channel, byref(pitch))
        for y, row in enumerate(plane.astype("u1" if bits == 8 else "u2")):
            ctypes.memmove(start + y * pitch.value, row.tobytes(), row.nbytes)

    call("context_get_encoder_for_format", context, compression, byref(encoder))
    call("encoder_set_lossless", encoder, 1)
    set_parameter("chroma", ("420", "420", "422", "444")[chroma])
    set_parameter(*(("speed", "8") if format == "avif" else ("preset", "ultrafast")))
    call("context_encode_image", context, image, encoder, None, None)
    with tempfile.NamedTemporaryFile() as file:
        call("context_write_to_file", context, file.name.encode())
        library.heif_encoder_release(encoder)
        library.heif_image_release(image)
        library.heif_context_free(context)
        return file.read()


def to_planes(samples, bits, matrix, full_range):
    """Grey is one plane. RGB is green, blue and red with matrix 0, and else subsampled YCbCr."""
    if samples.shape[2] == 1 or matrix == 0:
        return list(np.roll(samples, -1, 2).transpose(2, 0, 1))
    kr, kb = {1: (0.2126, 0.0722), 6: (0.299, 0.114), 9: (0.2627, 0.0593)}[matrix]
    top, unit = 2**bits - 1, 2 ** (bits - 8)
    black, luma_span, chroma_span = (0, top, top) if full_range else np.array([16, 219, 224]) * unit
    r, g, b = samples.transpose(2, 0, 1) / top
    y = kr * r + (1 - kr - kb) * g + kb * b
    differences = (b - y) / (2 - 2 * kb), (r - y) / (2 - 2 * kr)
    down = 2 if bits == 8 else 1  # libheif 1.15 aborts on any 10-bit AVIF but 4:2:2
    return [np.rint(black + luma_span * y),
            *(np.rint(128 * unit + chroma_span * each[::down, ::2]) for each in differences)]


def first_box(file, name):
    start = file.index(name) - 4
    return file[start : start + int.from_bytes(file[start : start + 4], "big")]


def item_of(file):
    """The image of a file that holds nothing else, with only its configuration and its size."""
    type, config = (b"av01", b"av1C") if b"av1C" in file else (b"hvc1", b"hvcC")
    return Item(type, file[file.index(b"mdat") + 4 :],
                (first_box(file, config), first_box(file, b"ispe")))


def coded_planes(format, planes, bits=8):
    """One image without alpha, or a colour space. Its sides must be even, and at least 64."""
    return item_of(encode(format, planes, bits))


def coded(format, samples, bits=8, matrix=0, full_range=True):
    image = coded_planes(format, to_planes(samples, bits, matrix, full_range), bits)
    return image.having(nclx(matrix=matrix, full_range=full_range))


def nal_units(data):
    """Splits an HEVC image's data. Each unit keeps its length."""
    while data:
        end = 4 + int.from_bytes(data[:4], "big")
        yield data[:end]
        data = data[end:]


def sequence(frame, alpha=None):
    """A file with a track of one frame for each image, and no items."""
    def track(number, item, handler, offset, *more):
        sides = item.properties[1][14:16] + item.properties[1][18:20]
        entry = box(item.type, bytes(24), sides, bytes(50), *item.properties)
        tables = (full_box(b"stsd", struct.pack(">I", 1), entry),
                  full_box(b"stsz", struct.pack(">II", len(item.data), 1)),
                  full_box(b"co64", struct.pack(">IQ", 1, offset)))
        return box(b"trak", full_box(b"tkhd", struct.pack(">8xI68x", number)), *more, box(
            b"mdia", full_box(b"hdlr", bytes(4), handler, bytes(13)),
            box(b"minf", box(b"stbl", *tables))))

    head = box(b"ftyp", b"avis" if frame.type == b"av01" else b"hevc", bytes(4), b"msf1")
    tracks = [track(1, frame, b"pict", len(head) + 8)]
    if alpha:
        owner = box(b"tref", box(b"auxl", struct.pack(">I", 1)))
        tracks.insert(0, track(2, alpha, b"auxv", len(head) + 8 + len(frame.data), owner))
    return head + box(b"mdat", frame.data, alpha.data if alpha else b"") + box(b"moov", *tracks)


def grid(rows, width, height):
    data = struct.pack(">xBBBII", 1, len(rows) - 1, len(rows[0]) - 1, width, height)
    return Item(b"grid", data, (size(width, height),), {"dimg": sum(rows, [])})


def auxiliary(image, *owners, kind=ALPHA):
    return image.having(full_box(b"auxC", kind + b"\0"), auxl=list(owners))


def exif(orientation, *owners):
    return Item(b"Exif", struct.pack(">I", 6) + files.exif(orientation), (), {"cdsc": list(owners)})


def heif(primary, *others, boxes=b"", extents=1):
    """A file of these items, and of all that they refer to. `boxes` come before the data."""
    items = [primary, *others]
    for item in items:
        items += dict.fromkeys(each for each in sum(item.references.values(), [])
                               if each not in items)
    ids = {item: struct.pack(">H", number) for number, item in enumerate(items, 1)}
    count = struct.pack(">H", len(items))
    properties = list(dict.fromkeys(each for item in items for each in item.properties))
    brand = b"avif" if any(item.type == b"av01" for item in items) else b"heic"

    def head(offset):
        places = b""
        for item in items:
            ends = np.linspace(offset, offset + len(item.data), extents + 1).astype(int)
            places += ids[item] + struct.pack(">HH", 0, extents) + b"".join(
                struct.pack(">II", start, end - start) for start, end in zip(ends, ends[1:]))
            offset += len(item.data)
        return box(b"ftyp", brand, bytes(4), b"mif1", brand) + full_box(
            b"meta",
            full_box(b"hdlr", bytes(4), b"pict", bytes(13)),
            full_box(b"pitm", ids[primary]),
            full_box(b"iloc", b"\x44\0", count, places),
            full_box(b"iinf", count, *(
                full_box(b"infe", ids[item], bytes(2), item.type, b"\0", version=2)
                for item in items)),
            full_box(b"iref", *(
                box(name.encode(), ids[item], struct.pack(">H", len(to)), *map(ids.get, to))
                for item in items for name, to in item.references.items())),
            box(b"iprp", box(b"ipco", *properties), full_box(b"ipma", bytes(2), count, *(
                ids[item] + bytes([len(item.properties)])
                + bytes(properties.index(each) + 1 for each in item.properties)
                for item in items))),
        ) + boxes

    return head(len(head(0)) + 8) + box(b"mdat", *(item.data for item in items))
