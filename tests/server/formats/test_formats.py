"""What holds for every format: right pixels, orientation, info, and refusal of broken files."""

import io
import struct

import image_files as files
import numpy as np
import pytest
from harness import run_server_program, shared, shared_names
from image_files import assert_close, decoded, load, noise, patched, save, smooth
from PIL import Image, features

pytestmark = pytest.mark.cpu_only

FOLDERS = ("bench", "bmp", "gif", "jpeg", "orientation", "photos", "png", "pnm", "tiff", "webp")
UPRIGHT = {
    1: lambda p: p,
    2: lambda p: p[:, ::-1],
    3: lambda p: p[::-1, ::-1],
    4: lambda p: p[::-1],
    5: lambda p: p.swapaxes(0, 1),
    6: lambda p: np.rot90(p, -1),
    7: lambda p: p[::-1, ::-1].swapaxes(0, 1),
    8: lambda p: np.rot90(p),
}


def png_with_key(file):
    """Pillow compares a colour key with samples that it has already scaled, and so loses it."""
    bits, color_type = file[24:26]
    pixels = reference_colors(Image.open(io.BytesIO(file))).copy()
    key = np.frombuffer(file, ">u2", 3 if color_type else 1, file.index(b"tRNS") + 4)
    key = key >> 8 if color_type and bits == 16 else files.scaled(key, 2**bits - 1)
    pixels[..., 3] = np.where((pixels[..., :3] == key).all(axis=2), 0, 255)
    return pixels


def reference_colors(image):
    if image.mode.startswith("I"):  # convert() would clip 16-bit grey
        return files.as_rgba(files.scaled(np.atleast_3d(np.asarray(image)), 65535))
    return np.asarray(image.convert("RGBA"))


def reference(name):
    file = shared("bmp/pal4.bmp" if name == "bmp/pal4rle.bmp" else name)
    if name.startswith("png/") and b"tRNS" in file and file[25] != 3:
        return png_with_key(file)
    image = Image.open(io.BytesIO(file))
    orientation = 1 if image.format == "TIFF" else image.getexif().get(0x112)  # it turns TIFFs
    return UPRIGHT.get(orientation, UPRIGHT[1])(reference_colors(image))


def only_pillow_interpolates_440(target):
    probe = run_server_program(target, *target.flags, "--probe").stdout
    return "libjpeg-turbo 1." in probe and (features.version("libjpeg_turbo") or "") >= "2.1"


@pytest.mark.parametrize("name", shared_names(*(f"{folder}/*" for folder in FOLDERS)))
def test_public_file_has_the_right_pixels(server, name, request):
    if ("odd-440" in name or "2x1_1x2" in name) and only_pillow_interpolates_440(server.target):
        reason = "libjpeg-turbo 1.5 repeats the chroma rows of 4:4:0, and Pillow's interpolates"
        request.applymarker(pytest.mark.xfail(reason=reason, raises=AssertionError, strict=True))
    file = shared(name)
    got = decoded(server, file)
    if "suite-base" in name and "cmyk" in name:  # their ink is stored the other way round
        assert got.shape == (32, 32, 4)
        return

    expected = reference(name)
    if name.endswith("16bit_RGBa.tiff"):  # Pillow divides by alpha after rounding to 8 bits
        got, expected = (np.asarray(Image.fromarray(p).convert("RGBa")) for p in (got, expected))
        assert_close(got, expected, within=2)
        return
    deep = server.post("/v1/info", file).json()["bit_depth"] > 8  # Pillow keeps the high byte
    rounded = deep or any(word in name for word in ("cmyk", "ycck", "hpredict"))
    assert_close(got, expected, within=int(rounded))


def samples():
    """One file for each decoding path, with its pixel data last."""
    rgb, rgba = noise(24, 40), noise(24, 40, 4)
    indices = noise(24, 40, 1, 127)[..., 0]
    runs = b"".join(bytes([20, y, 20, y + 1, 0, 0]) for y in range(24))
    plain = b"P2 40 24 9\n" + b" ".join(b"%d" % (i % 10) for i in range(960))
    return {
        "jpeg": save(rgb, "JPEG"),
        "jpeg-progressive": save(rgb, "JPEG", progressive=True),
        "png": save(rgba, "PNG"),
        "webp": save(rgb, "WEBP"),
        "webp-alpha": save(rgba, "WEBP"),
        "webp-lossless": save(rgba, "WEBP", lossless=True),
        "webp-animated": files.webp_animation((40, 24), [(0, 0, rgb)]),
        "gif": files.gif(indices, noise(1, 128)),
        "bmp": save(rgb, "BMP"),
        "bmp-runs": files.bmp(40, 24, 8, runs, method=1, palette=noise(1, 32)[0]),
        "tiff": files.tiff(rgb),
        "tiff-strips": files.tiff(rgb, rows=5, deflate=True),
        "tiff-tiles": files.tiff(rgb, tile=(16, 16), planar=True),
        "tiff-ycbcr": files.tiff(rgb, photometric=6, tags={530: [1, 1]}, rows=8),
        "pnm": save(rgb, "PPM"),
        "pnm-plain": plain,
    }


SAMPLES = samples()


@pytest.mark.parametrize("kind", SAMPLES)
def test_truncated_file_is_refused(server, kind):
    file = SAMPLES[kind]
    assert decoded(server, file).shape == (24, 40, 4)
    for size in range(18, len(file) * 9 // 10, len(file) // 60):
        server.process(file[:size]).refused(422, "bad_image")
    for size in (len(file) * 3 // 4, len(file) * 9 // 10):
        server.process(file[:size]).refused(422, "bad_image", "missing")


@pytest.mark.parametrize("kind", SAMPLES)
def test_cut_at_either_end_is_the_whole_picture_or_an_error(server, kind):
    file = SAMPLES[kind]
    whole = decoded(server, file)
    for size in [*range(1, 18), *range(len(file) - 24, len(file))]:
        reply = server.process(file[:size], format="raw", color="rgba")
        if reply.status == 200:
            assert_close(reply.pixels(), whole)
        else:
            assert reply.status in ((415, 422) if size < 18 else (422,))


@pytest.mark.parametrize("kind", SAMPLES)
def test_bytes_after_the_image_are_ignored(server, kind):
    file = SAMPLES[kind]
    assert_close(decoded(server, file + b"\n\0trailing" * 9), decoded(server, file))


def claiming(kind, side):
    """A small file whose header claims a square of this side."""
    if kind == "jpeg":
        file = SAMPLES["jpeg"]
        return patched(file, file.index(b"\xff\xc0") + 5, struct.pack(">HH", side, side))
    if kind.startswith("tiff"):
        layout = {"tiff-tiles": {"tile": (16, 16)}, "tiff-big": {"big": True}}.get(kind, {})
        return files.tiff(noise(8, 8), tags={256: side, 257: side}, rows=1, **layout)
    return {
        "png": lambda: files.png(side, side, 8, 2, [b"abc"]),
        "webp": lambda: files.webp_animation((side, side), [(0, 0, noise(2, 2))]),
        "gif": lambda: files.gif(np.zeros((1, 1)), None, screen=(side, side)),
        "bmp": lambda: files.bmp(side, -side, 24, bytes(64)),
        "pnm": lambda: b"P6 %d %d 255\n123" % (side, side),
    }[kind]()


LARGEST_SIDES = {
    "jpeg": 2**16 - 1,
    "png": 2**31 - 1,
    "webp": 2**24,
    "gif": 2**16 - 1,
    "bmp": 2**31 - 1,
    "tiff": 2**32 - 1,
    "tiff-tiles": 2**32 - 1,
    "tiff-big": 2**24,
    "pnm": 2**70,
}


@pytest.mark.parametrize("kind", LARGEST_SIDES)
def test_huge_claimed_size(server, kind):
    for side in (60000, min(10**6, LARGEST_SIDES[kind]), LARGEST_SIDES[kind]):
        server.process(claiming(kind, side), width=10).refused(422, "too_many_pixels")


@pytest.mark.parametrize("kind", ["jpeg", "png", "bmp", "tiff", "tiff-tiles", "pnm"])
def test_claimed_size_beyond_the_data(server, kind):
    server.process(claiming(kind, 500)).refused(422, "bad_image")


@pytest.mark.parametrize("kind", ["jpeg", "png", "bmp", "tiff", "pnm"])
def test_claimed_size_of_zero(server, kind):
    server.process(claiming(kind, 0)).refused(422, "bad_image")
    server.post("/v1/info", claiming(kind, 0)).refused(422, "bad_image")


@pytest.mark.parametrize("orientation", range(10))
@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "TIFF-YCbCr"])
def test_orientation(server, format, orientation):
    def make(value):
        if format == "TIFF-YCbCr":
            return files.tiff(smooth(12, 20), photometric=6, tags={274: value, 530: [1, 1]}, rows=5)
        if format == "TIFF":
            return files.tiff(smooth(12, 20), tags={274: value})
        return save(smooth(12, 20), format, exif=files.exif(value))

    stored, file = decoded(server, make(1)), make(orientation)
    orientation = orientation if orientation in UPRIGHT else 1
    upright = UPRIGHT[orientation](stored)
    assert_close(decoded(server, file), upright)
    assert_close(decoded(server, file, orient=False), stored)
    info = server.post("/v1/info", file).ok().json()
    assert (info["height"], info["width"], info["orientation"]) == (*upright.shape[:2], orientation)
    assert 0x112 not in server.process(file).image().getexif()


def test_png_that_understates_its_window(server):
    pixels = np.tile(noise(1, 200), (4, 1, 1))
    file = files.png(200, 4, 8, 2, [row.tobytes() for row in pixels])
    start = file.index(b"IDAT")
    data = files.png_chunk(b"IDAT", b"\x08\x1d" + file[start + 6 : -16])
    assert_close(decoded(server, file[: start - 4] + data + file[-12:]), files.as_rgba(pixels))


def test_png_orientation_after_the_pixels(server):
    file = save(smooth(4, 6), "PNG")
    file = file[:-12] + files.png_chunk(b"eXIf", files.exif(6)[6:]) + file[-12:]
    assert_close(decoded(server, file)[..., :3], UPRIGHT[6](smooth(4, 6)))


@pytest.mark.parametrize(
    "format, channels, name, output",
    [
        *[("JPEG", n, "jpeg", "jpeg") for n in (1, 3)],
        *[("PNG", n, "png", "png") for n in (1, 2, 3, 4)],
        *[("WEBP", n, "webp", "webp") for n in (3, 4)],
        *[("GIF", n, "gif", "png") for n in (1, 3)],
        *[("BMP", n, "bmp", "png") for n in (1, 3)],
        *[("TIFF", n, "tiff", "png") for n in (1, 2, 3, 4)],
        *[("PPM", n, "pnm", "png") for n in (1, 3)],
    ],
)
def test_info_and_default_output(server, format, channels, name, output):
    file = save(smooth(9, 14, channels), format)
    info = server.post("/v1/info", file).ok().json()
    expected = {"format": name, "width": 14, "height": 9, "channels": channels, "orientation": 1}
    expected.update(alpha=channels % 2 == 0, bit_depth=8, icc=False)
    assert {key: info[key] for key in expected} == expected

    reply = server.process(file)
    assert reply.stats["source"]["format"] == name
    assert reply.headers["Content-Type"] == f"image/{output}"
    assert reply.pixels().shape == (9, 14, channels)


@pytest.mark.parametrize("kind", SAMPLES)
def test_copied_pixels_are_counted(server, kind):
    in_place = ("jpeg", "jpeg-progressive", "png", "webp", "gif", "bmp-runs", "tiff-strips")
    expected = {"webp-alpha": 1, "webp-lossless": 4, "webp-animated": 4, "pnm-plain": 0}
    per_pixel = 0 if kind in in_place else expected.get(kind, 3)
    assert server.process(SAMPLES[kind]).stats["bytes"]["host_copied"] == per_pixel * 24 * 40


@pytest.mark.parametrize("name", ["png/tbbn3p08.png", "png/basn6a16.png", "gif/alpha_gif_a.gif"])
def test_transparency_is_laid_on_white(server, name):
    rgba = Image.fromarray(load(shared(name)))
    assert rgba.getextrema()[3][0] == 0
    flat = Image.alpha_composite(Image.new("RGBA", rgba.size, "white"), rgba).convert("RGB")
    assert_close(server.process(shared(name), format="raw").pixels(), np.asarray(flat), within=2)
    got = server.process(shared(name), format="jpeg", quality=100).pixels()
    assert np.abs(got.astype(int) - load(save(flat, "JPEG", quality=100), "RGB")).mean() < 1


@pytest.mark.parametrize(
    "file",
    [
        files.png(1, 1, 16, 0, [b"\x80\x80"]),
        files.tiff(np.full((1, 1, 1), 32896), bits=16),
        b"P5 1 1 65535\n\x80\x80",
    ],
    ids=["png", "tiff", "pnm"],
)
def test_16_bit_grey_is_kept_or_scaled(server, file):
    assert server.process(file).pixels().tolist() == [[[32896]]]
    assert server.process(file, bit_depth=8).pixels().tolist() == [[[128]]]
    assert server.post("/v1/info", file).json()["bit_depth"] == 16
