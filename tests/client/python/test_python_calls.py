"""The Python package's calls, sources and parameters. HTTP gives the expected results."""

import copy
import io
import pickle
import re
import sys

import numpy as np
import pinpix
import pytest
from PIL import Image

from drivers import BUSY, closed_port, run, silence
from harness import PYTHON_ENV, ROOT

BOXES = [(0, 0, 20, 10), (5.5, 6.25, 30, 30)]
TENSORS = dict(width=8, height=6, format="npy")
SHIFT, TILT = (1, 0, -3, 0, 1, -2), (1, 0.1, 0, 0, 1, 0, 1e-5, 0, 1)


def test_every_kind_of_file_source(client, server, photo):
    data = photo.read_bytes()
    expected = server.process(data, width=20, format="png")
    padded = b"xx" + data
    for source in (data, bytearray(data), memoryview(padded)[2:], photo, str(photo),
                   *(np.frombuffer(data, np.uint8).reshape(shape)
                     for shape in (-1, (1, -1), (-1, 1), (1, -1, 1)))):
        result = client.process(source, width=20, format="png")
        assert type(result.data) is bytes and result.data == expected.ok().body
        assert result.stats["output"] == expected.stats["output"] and result.request_id
        assert client.info(source) == server.post("/v1/info", data).json()
    assert client.status()["limits"] == server.status()["limits"]


@pytest.mark.parametrize("format", ["raw", "npy"])
@pytest.mark.parametrize("dtype", ["u8", "f16", "f32"])
def test_a_tensor_is_a_view_that_outlives_its_client(server, photo, format, dtype):
    settings = dict(width=9, format=format, dtype=dtype, layout="chw")
    with pinpix.Client(server.url) as client:
        result = client.process(photo, **settings)
    array, copies = result.array, [copy.deepcopy(result), pickle.loads(pickle.dumps(result))]
    assert np.shares_memory(array, result.array) and array.flags.writeable and array.flags.aligned
    del client, result
    expected = server.process(photo.read_bytes(), **settings).pixels()
    assert array.dtype == expected.dtype and np.array_equal(array, expected)
    array[:] = 0
    assert all(np.array_equal(each.array, expected) for each in copies)


@pytest.mark.parametrize("view", [
    lambda a: a, lambda a: a[3:20, 5:30], lambda a: a[::2], lambda a: a[::-1], lambda a: a[:, ::3],
    lambda a: a[..., ::-1], lambda a: a.transpose(1, 0, 2), lambda a: a[..., 1], lambda a: a[:1],
    lambda a: a[..., :1], lambda a: a[:, 7:8], np.asfortranarray,
    lambda a: np.broadcast_to(a[0], a.shape),
])
@pytest.mark.parametrize("shared", [False, True])
def test_a_frame_with_any_strides(client, frame, view, shared):
    if shared:
        pixels, frame = frame, client.buffer(frame.size).array(frame.shape)
        frame[:] = pixels
    source = np.atleast_3d(view(frame))
    color = "rgb" if source.shape[2] == 3 else "gray"
    assert np.array_equal(client.process(view(frame), format="raw", color=color).array, source)


@pytest.mark.parametrize("name, shape, dtype", [
    ("bgr", (6, 8, 3), "u1"), ("rgb", (6, 24), "u1"), ("bgra", (6, 8, 4), "u1"),
    ("yuyv", (6, 8, 2), "u1"), ("uyvy", (6, 16), "u1"), ("nv12", (9, 8), "u1"),
    ("nv21", (9, 8), "u1"), ("i420", (9, 8), "u1"), ("yv12", (9, 8), "u1"), ("p010", (9, 8), "u2"),
    ("gray16", (6, 8), "u2"),
])
def test_the_size_follows_from_the_shape_and_src_format(client, server, frame, name, shape, dtype):
    padded = client.buffer(frame.size).array((shape[0], shape[1] + 4, *shape[2:]), dtype)
    source = padded[:, : shape[1]]
    source[:] = frame.ravel().view(dtype)[: source.size].reshape(shape)
    expected = server.process(source.tobytes(), src_format=name, src_width=8, src_height=6,
                              format="npy").pixels()
    for each in (source, source.copy()):
        assert np.array_equal(client.process(each, src_format=name, format="npy").array, expected)


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("stride", [48, [48], 48.0, "48", 40])
def test_a_view_may_be_given_its_own_stride_or_its_rows_size(client, frame, shared, stride):
    padded = client.buffer(36 * 48).array((36, 48)) if shared else np.zeros((36, 48), "u1")
    padded[:] = frame[..., 0]
    result = client.process(padded[:, :40], src_stride=stride, format="raw", color="gray")
    assert np.array_equal(result.array[..., 0], padded[:, :40])


def test_an_i420_frame_with_a_stride_goes_uncut(client, frame):
    tight, padded = (client.process(frame, format="raw", color="i420", stride=stride).array
                     for stride in (None, 64))
    assert (client.process(padded, src_format="i420", src_width=48).data
            == client.process(tight, src_format="i420").data)


def test_a_batchs_outputs_must_describe_a_frame_alike(client, frame, fails):
    outputs = [dict(src_format="bgr"), {}]
    for each in (outputs, outputs[::-1]):
        with fails("bad_parameter", "must agree on the src_"):
            client.batch([frame], each)


def test_a_pillow_image_of_premultiplied_grey(client):
    result = client.process(Image.new("La", (1, 1), (51, 51)), format="raw", color="rgba")
    assert result.array.ravel().tolist() == [255, 255, 255, 51]


def test_a_pillow_mask_is_not_both_numbers_and_colours(client, frame, fails):
    outputs = [dict(palette="index"), {}]
    for each in (outputs, outputs[::-1]):
        with fails("bad_parameter", "palette=index to all outputs or none"):
            client.batch([Image.fromarray(frame).convert("P")], each, format="npy")


def test_one_row_with_src_format_is_a_frame(client, frame):
    row = frame.reshape(1, -1)
    assert client.process(row, src_format="gray", format="raw").array.shape == (1, frame.size, 3)
    described = client.process(row, src_format="rgb", src_width=48, src_height=36, format="raw")
    assert np.array_equal(described.array, frame)


def test_it_knows_every_frame_format():
    text = (ROOT / "common" / "param_table.h").read_text()
    names = set(re.findall(r'{"([\w-]+)", PIXEL_', text))
    assert len(names) > 10 and names <= set(pinpix._sources._FORMATS)


def test_a_binary_file_is_read_from_its_position(client, photo, fails):
    expected = client.process(photo).data
    padded = io.BytesIO(b"xx" + photo.read_bytes())
    padded.seek(2)
    with open(photo, "rb") as file:
        assert client.process(file).data == client.process(padded).data == expected
    with fails("io", "closed file"):
        client.process(file)


@pytest.mark.parametrize("mode", "1 L LA P PA RGB RGBA RGBX CMYK YCbCr HSV".split())
def test_a_pillow_image(client, frame, mode):
    image = Image.fromarray(frame).convert("P" if mode == "PA" else "RGB").convert(mode)
    if mode.endswith("A"):
        image.putalpha(Image.fromarray(frame[..., 0]))
    elif mode == "P":
        image.info["transparency"] = image.getpixel((0, 0))
    expected = (image if mode.endswith(("A", "P")) else image.convert("RGB")).convert("RGBA")
    assert np.array_equal(client.process(image, format="raw", color="rgba").array, expected)


@pytest.mark.parametrize("mode", ["P", "L", "1"])
def test_a_pillow_masks_numbers(client, mode):
    image = Image.new(mode, (2, 1))
    image.putpixel((1, 0), 1)
    image.info["transparency"] = 0
    if mode == "P":
        image.putpalette([200, 0, 0, 0, 0, 200])
    assert client.process(image, palette="index", format="raw").data == b"\0\1"


def test_a_pillow_image_that_contradicts_its_parameters(client, fails):
    image = Image.new("L", (4, 2))
    assert client.process(image, src_format="Grey", src_width=4).data == client.process(image).data
    for name, value in [("src_format", "rggb"), ("src_width", 2), ("src_height", 1)]:
        with fails("bad_parameter", f"{name}={value} contradicts"):
            client.process(image, **{name: value})


def test_a_pillow_image_of_more_than_8_bits_or_that_is_cut(client, photo, fails):
    levels = np.array([[900, 1000, 1510, 4000]])
    for dtype in ("<u2", ">u2", "i4"):
        result = client.process(Image.fromarray(levels.astype(dtype)), src_window=(1000, 1510),
                                format="raw", color="gray")
        assert result.array.ravel().tolist() == [0, 0, 255, 255]
    for wrong in (levels.astype("f4"), levels.astype("i4") * 99):
        with fails("bad_parameter", "from 0 to 65535"):
            client.process(Image.fromarray(wrong))
    with fails("bad_image", "truncated"):
        client.process(Image.open(io.BytesIO(photo.read_bytes()[:900])))


def test_sixteen_bits_and_a_window(client):
    levels = np.array([[900, 1000, 1510, 4000]], np.uint16)
    result = client.process(levels, src_window=(1000, 1510), format="raw", color="gray")
    assert result.array.ravel().tolist() == [0, 0, 255, 255]


@pytest.mark.parametrize("source, settings, words", [
    (np.zeros((4, 4, 3), np.float32), {}, "uint8 or little-endian uint16"),
    (np.zeros((2, 4, 4, 3), np.uint8), {}, "up to 3 axes"),
    (np.zeros((3, 8, 8), np.uint8), {}, "height, width and channels"),
    (np.zeros((4, 4, 3), np.uint16), {}, "must be of uint8"),
    (np.zeros((4, 4, 2), np.uint8), {}, "needs src_format"),
    (np.zeros((4, 4, 4), np.uint8), {"src_format": "bgr"}, "cannot be a frame of src_format bgr"),
    (np.zeros((4, 4), np.uint8), {"src_format": "nv12"}, "cannot be a frame of src_format nv12"),
    (np.zeros((4, 4), np.uint8), {"src_format": "cmyk"}, "src_format must be one of"),
    (np.zeros((0, 4, 3), np.uint8), {}, "src_height"),
    (np.zeros((4, 0, 3), np.uint8), {}, "src_width"),
    (np.zeros((4, 6, 3), np.uint8), dict(src_width=4), "src_width=4 contradicts"),
])
def test_arrays_that_are_no_frames(client, fails, source, settings, words):
    with fails("bad_parameter", words):
        client.process(source, **settings)


@pytest.mark.parametrize("source", [None, 5, [1, 2], io.StringIO("text"), np.array([None])])
def test_things_that_are_no_sources(client, source):
    with pytest.raises(TypeError):
        client.process(source)


@pytest.mark.parametrize("given, spelled", [
    (dict(crop=BOXES, fit="fill"), None),
    (dict(crop=np.array(BOXES, np.float32), fit="fill"), dict(crop=BOXES, fit="fill")),
    (dict(crop=list(np.array(BOXES)), fit="fill"), dict(crop=BOXES, fit="fill")),
    (dict(crop=["0,0,20,10", "5.5,6.25,30,30"], fit="fill"), dict(crop=BOXES, fit="fill")),
    (dict(crop=[np.int64(1), 2, 30, 20]), dict(crop=(1, 2, 30, 20))),
    (dict(crop=BOXES[:1], stack=True, fit="fill"), None),
    (dict(warp=SHIFT), None),
    (dict(warp=np.reshape(SHIFT, (2, 3))), dict(warp=SHIFT)),
    (dict(warp=np.reshape(TILT, (3, 3)).tolist()), dict(warp=TILT)),
    (dict(warp=np.reshape([SHIFT] * 3, (3, 2, 3))), dict(warp=[SHIFT] * 3)),
    (dict(warp=[np.reshape(TILT, (3, 3)), SHIFT]), dict(warp=[TILT, SHIFT])),
    (dict(dtype="f32", mean=np.reshape([0.1, 0.2, 0.3], (3, 1, 1)), std=np.float64(0.5)),
     dict(dtype="f32", mean=(0.1, 0.2, 0.3), std=0.5)),
    (dict(rotate=90.0, antialias=np.False_, flip=None), dict(rotate=90, antialias=False)),
    (dict(fit="contain", height=20, background=(1, 2, 255), gravity=(0, 1)),
     dict(fit="contain", height=20, background="0102ff", gravity="sw")),
    (dict(preset="ultralytics"), None),
    (dict(flip=False, rotate=180), dict(rotate=180)),
    (dict(flip=np.False_, warp=SHIFT), dict(warp=SHIFT)),
])
def test_parameters_pass_by_name(client, server, photo, given, spelled):
    expected = server.process(photo.read_bytes(), **{**TENSORS, **(spelled or given)}).ok().body
    assert client.process(photo, **{**TENSORS, **given}).data == expected
    assert client.batch([photo], [given], **TENSORS)[0][0].data == expected


def test_a_changed_list_is_sent_anew(client, frame):
    box = np.array([0, 0, 4, 4])
    assert client.process(frame, crop=box, format="raw").array.shape == (4, 4, 3)
    box[2] = 9
    assert client.process(frame, crop=box, format="raw").array.shape == (4, 9, 3)


@pytest.mark.parametrize("empty", [dict(crop=[], fit="fill"), dict(warp=np.zeros((0, 2, 3)))])
@pytest.mark.parametrize("format", ["raw", "npy"])
def test_nothing_detected_gives_an_empty_stack(client, frame, empty, format):
    for out in (None, client.buffer(1000)):
        result = client.process(frame, out, stack=True, width=8, height=6, format=format, **empty)
        assert result.array.shape == (0, 6, 8, 3)


@pytest.mark.parametrize("settings, words", [
    (dict(widht=5), "unknown parameter 'widht'"),
    (dict(width=5.5), "width must be a whole number"),
    (dict(width=float("inf")), "width must be a whole number"),
    (dict(fit="fill\0x"), "NUL"),
    (dict(dtype=np.float64), "got 'float64'"),
    (dict(width=np.float32), "width must be a string"),
    (dict(widht=5), "did you mean 'width'?"),
    (dict(crop=[[1, 2, 3]]), "x,y,w,h"),
    (dict(mean=[None]), "mean must be"),
    (dict(background=114), "background must be"),
    (dict(background=(0, 0, 256)), "background must be"),
])
def test_bad_parameters(client, photo, fails, settings, words):
    with fails("bad_parameter", words):
        client.process(photo, **settings)


def test_a_batch(client, server, photo, fails):
    outputs = [{"width": 10}, {"width": 5, "format": "png"}]
    good, bad = client.batch((each for each in (photo, b"no image")), outputs, format="npy")
    for result, output in zip(good, outputs):
        expected = server.process(photo.read_bytes(), **{"format": "npy", **output}).ok().body
        assert result.error is None and result.data == expected
    assert [result.error.code for result in bad] == ["unsupported_format"] * 2
    for name in ("data", "array", "stats"):
        with fails("unsupported_format"):
            getattr(bad[0], name)
    assert client.batch([b"no image"])[0][0].error
    with fails("bad_parameter", "width"):
        client.batch([photo], width=0)
    with pytest.raises(TypeError, match="list of sources"):
        client.batch(str(photo))


@pytest.mark.parametrize("typed, clean", [
    (dict(format="image/jpeg", subsampling="4:4:4"), dict(format="jpeg", subsampling=444)),
    (dict(format=" .npy\n", dtype=np.float32, layout="NCHW", rotate=-90, filter="bicubic"),
     dict(format="npy", dtype="f32", layout="chw", rotate=270, filter="cubic")),
    (dict(format="raw", dtype=np.dtype("float16"), src_format=" BGR\t"),
     dict(format="raw", dtype="f16", src_format="bgr")),
])
def test_values_as_people_type_them(client, frame, typed, clean):
    shared = client.buffer(frame.size).array(frame.shape)
    shared[:] = frame
    wanted = client.process(frame, **clean).data
    for source in (frame, shared):  # over HTTP, and over the frame socket
        assert client.process(source, **typed).data == wanted
        assert client.batch([source], [typed])[0][0].data == wanted


def test_a_batch_of_frames(client, frame, fails):
    results = client.batch([frame, frame[::-1]], format="raw")
    assert np.array_equal([each.array for (each,) in results], [frame, frame[::-1]])
    with fails("bad_parameter", "one shape"):
        client.batch([frame, frame[1:]])


def test_a_result_in_the_callers_own_array(client, frame, fails):
    out = np.zeros((2, *frame.shape), np.uint8)
    result = client.process(frame, out=out[1], format="raw")
    assert np.shares_memory(result.array, out[1]) and np.array_equal(out, [0 * frame, frame])
    with fails("too_small", f"{frame.size} bytes"):
        client.process(frame, out=bytearray(10), format="raw")
    for unfit in (out[:, 1:], bytes(10000), np.frombuffer(bytes(10000), np.uint8)):
        with fails("misuse", "writable and contiguous"):
            client.process(frame, out=unfit, format="raw")


def test_errors(client, photo, fails, mock, tmp_path):
    with fails("io", "No such file"):
        client.process(tmp_path / "none.jpg")
    with fails("bad_request", "empty"):
        client.process(b"")
    with fails("misuse", "a jpeg result is no array"):
        client.process(photo).array
    with closed_port() as url, fails("unreachable", url):
        pinpix.Client(url).status()
    with fails("timeout"):
        pinpix.Client(mock(silence).url, timeout=0.05).process(photo)
    busy = mock(BUSY)
    with fails("busy", "the queue is full"):
        pinpix.Client(busy.url, busy_retries=0).process(photo)
    assert len(busy.seen) == 1
    with fails("misuse", "frame_socket=PATH"):
        pinpix.Client(busy.url).buffer(1)
    client.close()
    with fails("misuse", "closed"):
        client.process(photo)
    assert pickle.loads(pickle.dumps(pinpix.Error("busy", "full"))).code == "busy"


def test_the_token(start, tmp_path, photo, fails):
    (tmp_path / "token").write_text("s3cret")
    server = start(f"--token-file={tmp_path}/token")
    assert pinpix.Client(server.url, "s3cret").info(photo)["width"] == 64
    with fails("unauthorized"):
        pinpix.Client(server.url).process(photo)


@pytest.mark.parametrize("library, words", [("/none.so", "PINPIX_LIBRARY"), ("libm.so.6", "older")])
def test_a_missing_library_is_named(library, words):
    done = run(sys.executable, "-S", "-c", "import pinpix; pinpix.Client()", text=True,
               env={**PYTHON_ENV, "PINPIX_LIBRARY": library})
    assert re.search(f"^pinpix.Error: .*{words}", done.stderr, re.M), done.stderr


def test_warnings(client, photo, animation):
    assert client.process(photo).warnings == []
    assert client.process(animation).warnings == ["first_frame_only"]
    assert client.info(animation)["animated"] is True
