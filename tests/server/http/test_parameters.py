"""Which queries are accepted, and that each refusal is a 400 that names the parameter."""

from urllib.parse import parse_qsl, quote

import pytest
from forms import batch, parts_of
from harness import curl
from reference import jpeg, noise, png

pytestmark = pytest.mark.cpu_only

FILE = png(noise(40, 30))
BOX = "width=8&height=8"
FRAME = "src_format=gray&src_width=4&src_height=6"
CROPS = "crop=0,0,4,4&crop=1,1,4,4"
FLOATS = "format=raw&dtype=f32"

# For each parameter: the other parameters that it needs, a good value, and bad ones.
VALUES = {
    "width": ("", "65", ["0", "-1", "65536", "4294967297", "1.5", "10px", "0x10", "nan", "1,2"]),
    "height": ("", "1", ["0", "65536", "1e2"]),
    "fit": (BOX, "cover", ["outside"]),
    "enlarge": ("", "0", ["yes", "2"]),
    "filter": ("", "area", ["mitchell", "bi+linear"]),
    "antialias": ("", "false", ["no"]),
    "color": ("", "grey", ["cmyk"]),
    "background": ("", "00fF00", ["ffff", "white", "1234567", "12345g", "-12345", "114", "255",
                                  "1,2", "0,0,256", "0,0,-1", "1.0,1.0,1.0", "1,2,3,4,5"]),
    "orient": ("", "1", ["auto"]),
    "crop": ("", "1,1,5,5", ["1,2,3", "1,2,3,4,5", "0,0,0,5", "0,0,5,-1", "a,b,c,d", "0,0,inf,1",
                             "0,0,1e300,1", "1,2,3,4,", "40,0,5,5", "0,-5,5,5"]),
    "stack": (f"{BOX}&fit=fill&format=raw", "true", ["3"]),
    "rotate": ("", "270", ["45", "-45", "360"]),
    "flip": ("", "v", ["hv"]),
    "format": ("", "jpg", ["gif", "best", "image/gif", "..jpg"]),
    "quality": ("", "100", ["0", "101", "0.8"]),
    "exact": ("", "true", ["maybe"]),
    "icc": ("", "drop", ["p3"]),
    "dtype": ("format=raw", "f16", ["f64"]),
    "layout": ("format=raw", "chw", ["whc"]),
    "mean": (FLOATS, "0.5,-1,2e-1", ["1,2", "1,2,3,4", "1,2,3,4,5", "x", "nan", "1e99"]),
    "std": (FLOATS, "0.5", ["0", "1,0,1", "1,2"]),
    "src_format": ("src_width=4&src_height=4", "nv12", ["nv16"]),
    "src_width": ("src_format=gray&src_height=4", "8", ["0", "65536"]),
    "src_height": ("src_format=gray&src_width=4", "8", ["0", "65536"]),
    "src_stride": (FRAME, "5", ["0", "3", "-4", "4.5", "4,4", "99999999999"]),
    "src_offset": (FRAME, "1", ["-1", "0.5", "0,0", "1e30"]),
    "src_matrix": (FRAME, "bt709", ["bt2020"]),
    "src_range": (FRAME, "full", ["tv"]),
    "src_window": ("src_format=gray16&src_width=4&src_height=4", "0,4095",
                   ["4095", "0,1,2", "5,5", "9,5", "-1,5", "0,65536", "0,0.5", "0-4095"]),
    "max_wait": ("", "60000", ["-1", "1s"]),
    "preset": ("", "Qwen-VL", ["yolo", "none"]),
    "gravity": ("", "0.5,1", ["top", "0.5", "0,0,0", "-0.1,0", "0,1.1", "nan,0"]),
    "short_side": ("", "9", ["0", "65536"]),
    "multiple": (f"{BOX}&fit=contain", "1024", ["0", "1025"]),
    "clip": ("", "false", ["no"]),
    "min_area": ("preset=qwen-vl", "1", ["0", "2147483648"]),
    "max_area": ("preset=qwen-vl", "2147483647", ["0", "1.5"]),
}


def body_for(query):
    return bytes(range(32)) if "src_format" in query else FILE


def send(server, query):
    return server.post(f"/v1/process?{query}", body_for(query))


@pytest.mark.parametrize("name", VALUES)
def test_bad_values(server, name):
    context, good, bad = VALUES[name]
    send(server, f"{context}&{name}={good}").ok()
    for tail in ["", "=", "=+", *(f"={value}" for value in bad)]:
        send(server, f"{context}&{name}{tail}").refused(400, "bad_parameter", name)


@pytest.mark.parametrize("name", [name for name in VALUES if name != "crop"])
def test_repeats(server, name):
    context, good, _ = VALUES[name]
    send(server, f"{context}&{name}={good}&{name}={good}").refused(400, "bad_parameter", name)


@pytest.mark.parametrize("query, word", [
    ("widht=5", "widht"),
    ("WIDTH=5", "WIDTH"),
    ("url=a.jpg", "url"),
    ("%ff%22%0a=1", "unknown"),
    ("x" * 5000 + "=1", "xxx"),
    ("width=5%00junk", "width"),
    ("width%00junk=5", "width"),
], ids=lambda text: text[:20])
def test_unknown_parameters(server, query, word):
    send(server, query).refused(400, "bad_parameter", word)


@pytest.mark.parametrize("typed, meant", [
    ("w", "width"), ("h", "height"), ("q", "quality"), ("widht", "width"), ("heigth", "height"),
    ("fmt", "format"), ("bg", "background"), ("colour", "color"), ("rotation", "rotate"),
    ("FLIP", "flip"), ("src-width", "src_width"), ("srcFormat", "src_format"),
    ("offset", "src_offset"), (" fit", "fit"), ("url", None), ("x" * 31, None), ("", None),
])
def test_an_unknown_name_gets_the_nearest(server, typed, meant):
    message = f"unknown parameter '{typed}'" + (f"; did you mean '{meant}'?" if meant else "")
    assert server.process(FILE, **{typed: 1}).json()["error"]["message"] == message
    batch(server, [FILE], [{typed: 1}]).refused(400, "bad_parameter", message)


def test_a_colour_that_a_url_took_for_its_fragment(server):
    reply = curl("--data-binary", "x", f"{server.url}/v1/process?background=#f00")
    reply.refused(400, "bad_parameter", "background", "%23")


def test_the_longest_value(server):
    server.process(FILE, width=" " + "5".zfill(1000) + " ").ok()
    server.process(FILE, width="5".zfill(1001)).refused(400, "bad_parameter", "width", "1000")
    for output in ({"width": " " + "5".zfill(1000)}, {"crop": ["0".zfill(994), 0, 5, 5]}):
        assert parts_of(batch(server, [FILE], [output]))["0-0"].image().width == 5
    for output in ({"width": "5".zfill(1001)}, {"crop": ["0".zfill(995), 0, 5, 5]}):
        batch(server, [FILE], [output]).refused(400, "bad_parameter", *output, "1000")


def test_the_error_shown_in_the_manual(server):
    assert send(server, "width=0").json() == {"error": {
        "code": "bad_parameter", "message": "width must be between 1 and 65535, got 0"}}


@pytest.mark.parametrize("query, words", [
    ("fit=cover&width=8", "fit height"),
    ("fit=contain&height=8", "fit width"),
    ("fit=fill", "fit"),
    (f"{CROPS}&{BOX}&fit=cover&enlarge=false&format=raw", "enlarge cover stack"),
    (f"{CROPS}&preset=ultralytics&multiple=32", "multiple stack"),
    (f"{CROPS}&preset=qwen-vl", "stack fit"),
    (f"{CROPS}&preset=clip&format=png", "stack npy"),
    (f"{BOX}&fit=cover&short_side=9", "fit short_side"),
    (f"{BOX}&warp=1,0,0,0,1,0&short_side=9", "short_side warp"),
    (f"{BOX}&warp=none&format=raw", "warp stack"),
    ("short_side=9&width=8", "short_side height"),
    (f"{BOX}&multiple=4", "multiple contain"),
    ("max_area=9999", "max_area qwen-vl"),
    (f"preset=qwen-vl&{BOX}&fit=fill&min_area=9", "min_area box"),
    ("preset=qwen-vl&min_area=9&max_area=8", "min_area max_area"),
    ("preset=clip&width=336&height=336", "short_side 224 336x336"),
    ("format=raw&dtype=f32&std=255", "std 255"),
    ("preset=clip&color=gray", "mean preset"),
    ("preset=clip&format=png&dtype=f16", "dtype"),
    (f"crop=none&{BOX}&fit=fill&format=raw", "crop stack"),
    ("crop=0,0,65536,1&clip=false&width=9", "crop 65535"),
    (f"{BOX}&fit=fill&enlarge=false", "enlarge fill"),
    ("color=rgba&format=jpeg", "rgba jpeg"),
    ("color=bgr", "bgr"),
    ("color=bgr&format=png", "bgr"),
    ("format=raw&mean=0.5", "mean dtype"),
    ("format=npy&dtype=u8&std=2", "std dtype"),
    (f"{FLOATS}&color=gray&mean=1,2,3", "mean"),
    ("dtype=f32&format=png", "dtype"),
    ("layout=chw&format=jpeg", "layout"),
    (f"{CROPS}&{BOX}&fit=fill", "stack npy"),
    (f"{CROPS}&{BOX}&format=raw", "stack fit"),
    (f"{CROPS}&{BOX}&fit=fill&format=raw&stack=false", "stack crop"),
    ("stack=true&format=raw", "stack fit"),
    ("src_format=rgb&src_width=4", "src_height"),
    ("src_width=4&src_height=4", "src_format"),
    ("src_stride=4", "src_stride src_format"),
])
def test_contradictions(server, query, words):
    send(server, query).refused(400, "bad_parameter", *words.split())


def test_rgba_cannot_go_into_a_default_jpeg(server):
    server.process(jpeg(noise(8, 8)), color="rgba").refused(400, "bad_parameter", "rgba", "jpeg")


@pytest.mark.parametrize("query, side", [
    ("width=65501&height=1&fit=fill&format=jpeg", "width"),
    ("width=1&height=16384&fit=fill&format=webp", "height"),
    ("height=60000&format=jpeg", "width"),
])
def test_a_side_that_the_format_cannot_hold(server, query, side):
    send(server, query).refused(400, "bad_parameter", side)


def test_the_longest_side_of_a_jpeg(server):
    assert send(server, "width=65500&height=1&fit=fill&format=jpeg").image().size == (65500, 1)


@pytest.mark.parametrize("query, same", [
    (f"{BOX}&fit=COVER&filter=Cubic&color=GREY&format=JPG&flip=H&antialias=False",
     f"{BOX}&fit=cover&filter=cubic&color=gray&format=jpeg&flip=h&antialias=0"),
    ("width=9&fit=inside&enlarge=true&filter=lanczos&antialias=1&color=auto&background=ffffff"
     "&orient=true&rotate=0&format=png&exact=true&icc=keep&dtype=u8&layout=hwc", "width=9"),
    ("quality=3&background=123456&src_matrix=bt709&src_range=full", ""),
    ("crop=1%2C2%2C3%2C4", "crop=1,2,3,4"),
    (f"{BOX}&fit=contain&background=%23102030", f"{BOX}&fit=contain&background=102030"),
    ("&width=9&&", "width=9"),
], ids=["any case", "defaults", "no effect", "escaped", "hash", "stray"])
def test_equal_spellings(server, query, same):
    assert send(server, query).ok().body == send(server, same).ok().body


def assert_means(server, context, name, typed, clean):
    wanted = send(server, f"{context}&{name}={clean}").ok().body
    assert send(server, f"{context}&{name}={quote(typed)}").ok().body == wanted
    output = {**dict(parse_qsl(context)), name: typed}
    assert parts_of(batch(server, [body_for(output)], [output]))["0-0"].body == wanted


@pytest.mark.parametrize("name", VALUES)
def test_white_space_around_a_value(server, name):
    context, good, _ = VALUES[name]
    assert_means(server, context, name, " \t" + good.replace(",", " ,\n") + " \r\n", good)


@pytest.mark.parametrize("name, aliases", {
    "filter": {"bilinear": "linear", "BICUBIC": "cubic", "box": "area"},
    "background": {"f00": "ff0000", "#F00": "ff0000", " transparent ": "ffffff00",
                   "222": "222222", "#114": "111144", "12a": "1122aa", "114,114,114": "727272",
                   "(1, 2, 255, 0)": "0102ff00"},
    "dtype": {"uint8": "u8", "float16": "f16", "float32": "f32", "fp16": "f16", "fp32": "f32"},
    "layout": {"NCHW": "chw", "nhwc": "hwc"},
    "format": {"image/jpeg": "jpeg", ".jpg": "jpeg", ".JPEG": "jpeg", "image/jpg": "jpeg",
               "image/png": "png", ".webp": "webp", ".npy": "npy", "application/x-npy": "npy"},
    "rotate": {"-90": "270", "-180": "180", "-270": "90"},
    "gravity": {" se ": "1,1"},
}.items(), ids=lambda each: each if isinstance(each, str) else "")
def test_other_names_for_a_value(server, name, aliases):
    context = f"{BOX}&fit=contain" + ("" if name == "format" else "&format=npy")
    for typed, clean in aliases.items():
        assert_means(server, context, name, typed, clean)


@pytest.mark.parametrize("count", [257, 2000, 4000])
def test_far_too_many_crops_are_refused(server, count):
    reply = server.post("/v1/process?" + "&".join(["crop=0,0,1,1"] * count), b"x")
    reply.refused(400, "bad_parameter", "crop", "256")
