"""/v1/batch: its replies, its outputs part, its errors and its limits."""

import json

import pytest
import reference as ref
from forms import batch, field, file_part, form, members_of, parts_of
from frames import Frame
from harness import curl
from reference import jpeg, noise, png

FILES = [jpeg(ref.smooth(200, 150), orientation=6), png(noise(41, 30, 4)), png(noise(9, 9, 1))]
TAR = {"Accept": "application/x-tar"}
STACK = {"format": "npy", "width": 8, "height": 6, "fit": "fill"}
OUTPUTS = [
    {"width": 20},
    {},
    {"width": 64, "format": "jpeg", "quality": 50},
    {"width": 30, "height": 30, "fit": "contain", "color": "gray", "format": "png"},
    {"format": "raw"},
    {"format": "raw"},
    {"format": "npy"},
    {"width": 20, "antialias": False, "format": "raw", "rotate": 90},
    {**STACK, "crop": [(0, 0, 5, 5), (1.5, 2, 30, 4)], "dtype": "f16", "mean": (0.1, 0.2, 0.3)},
]
cpu_only = pytest.mark.cpu_only


def assert_as_process(server, reply, files, outputs):
    parts = parts_of(reply)
    assert list(parts) == [f"{f}-{o}" for f in range(len(files)) for o in range(len(outputs))]
    for name, part in parts.items():
        f, o = map(int, name.split("-"))
        alone = server.process(files[f], **outputs[o])
        assert part.body == alone.body, name
        assert part.headers["Content-Type"] == alone.headers["Content-Type"]
        if alone.status == 200:
            for key in ("source", "output", "to_source"):
                assert part.stats.get(key) == alone.stats.get(key), name
            assert part.stats["bytes"]["sent"] == len(part.body)
    return parts


def test_each_part_is_what_process_gives(server):
    reply = batch(server, FILES, OUTPUTS)
    parts = assert_as_process(server, reply, FILES, OUTPUTS)
    assert all(part.stats["backend"] == server.target.backend for part in parts.values())
    assert "total;dur=" in reply.headers["Server-Timing"] and reply.headers["X-Request-Id"]


def test_raw_frames(server):
    bodies, (params, *_) = zip(*(Frame("nv12", 51, 37, i).lay_out([3, 1]) for i in range(5)))
    outputs = [{"width": 20}, {"format": "raw"}, {"width": 30, "color": "gray"}]
    reply = batch(server, bodies, outputs, **params)
    parts = assert_as_process(server, reply, bodies, [{**params, **o} for o in outputs])
    assert not any(part.stats["bytes"]["host_copied"] for part in parts.values())


@cpu_only
def test_without_outputs_the_query_is_the_one_output(server):
    assert_as_process(server, batch(server, FILES, width=12), FILES, [{"width": 12}])


@cpu_only
def test_tar_holds_the_same_bytes_and_ends_with_the_stats(server):
    files, outputs = [FILES[0], b"not a picture"], [{}, {"format": "png"}, {"format": "npy"}]
    parts = parts_of(batch(server, files, outputs))
    members = members_of(batch(server, files, outputs, TAR))
    assert list(members) == ["0-0.jpg", "0-1.png", "0-2.npy", "1-0.json", "1-1.json", "1-2.json",
                             "stats.json"]
    stats = json.loads(members.pop("stats.json"))
    assert list(members.values()) == [part.body for part in parts.values()]
    assert list(stats) == list(parts)
    assert stats["0-2"]["output"] == parts["0-2"].stats["output"]
    assert stats["1-0"] == parts["1-0"].json()


@cpu_only
@pytest.mark.parametrize("size", [511, 512, 513])
def test_tar_members_at_a_blocks_edge(server, size):
    pixels = noise(size, 1, 1)
    members = members_of(batch(server, [png(pixels)] * 2, headers=TAR, format="raw", color="gray"))
    assert members["0-0.raw"] == members["1-0.raw"] == pixels.tobytes()


def test_a_file_or_an_output_fails_alone(server):
    files = [b"plain text", FILES[0], jpeg(noise(99, 99))[:3000], FILES[2], b""]
    outputs = [{"width": 10}, {"crop": (50, 50, 10, 10)}]
    parts = assert_as_process(server, batch(server, files[:4], outputs), files[:4], outputs)
    codes = {name: part.json()["error"]["code"] for name, part in parts.items()
             if "Pinpix-Stats" not in part.headers}
    assert codes == {"0-0": "unsupported_format", "0-1": "unsupported_format",
                     "2-0": "bad_image", "2-1": "bad_image", "3-1": "bad_parameter"}
    assert parts_of(batch(server, files[3:]))["1-0"].json()["error"]["code"] == "bad_request"


@cpu_only
@pytest.mark.parametrize("defaults, output, meaning", [
    ({"width": 20, "format": "png"}, {}, {"width": 20, "format": "png"}),
    ({"width": 20, "color": "gray"}, {"width": 9}, {"width": 9, "color": "gray"}),
    ({"fit": "cover"}, {"width": 9, "height": 9}, {"fit": "cover", "width": 9, "height": 9}),
    ({"fit": "cover"}, {"width": 9}, {"width": 9}),
    ({"enlarge": False}, {**STACK}, STACK),
    ({"enlarge": False}, {"width": 300, "height": 300, "fit": "cover"},
     {"width": 300, "height": 300, "fit": "cover", "enlarge": False}),
    ({"dtype": "f32", "mean": 0.5, "layout": "chw", "color": "bgr"}, {"format": "png"},
     {"format": "png"}),
    ({"dtype": "f32", "mean": 0.5}, {"format": "raw"},
     {"format": "raw", "dtype": "f32", "mean": 0.5}),
    ({"crop": (0, 0, 9, 9)}, {"crop": (5, 5, 3, 3)}, {"crop": (5, 5, 3, 3)}),
    ({"width": 20}, {"width": None}, {"width": 20}),
])
def test_the_query_gives_defaults_where_they_apply(server, defaults, output, meaning):
    part = parts_of(batch(server, FILES[:1], [output], **defaults))["0-0"]
    assert part.body == server.process(FILES[0], **meaning).ok().body


@cpu_only
def test_a_dropped_default_leaves_nothing_behind(server):
    (part,) = parts_of(batch(server, FILES[:1], [{"format": "png"}], dtype="u16")).values()
    assert part.stats["output"]["channels"] == 3


def test_an_output_without_steps_before_one_of_several_passes(server):
    outputs = [{}, {"format": "raw"}, {"format": "raw", "color": "nv12"}]
    assert_as_process(server, batch(server, FILES[1:], outputs), FILES[1:], outputs)


@cpu_only
@pytest.mark.parametrize("defaults, output, named", [
    ({"format": "npy", "mean": 0.5}, {"width": 9}, "mean"),
    ({"mean": 0.5}, {"format": "npy"}, "mean"),
    ({"format": "jpeg", "color": "rgba"}, {"width": 9}, "rgba"),
    ({"dtype": "f32"}, {"width": 9}, "dtype"),
    ({"fit": "cover"}, {"format": "png"}, "fit"),
    ({"dtype": "f32", "std": 0}, {"format": "npy"}, "std"),
    ({"dtype": "f32", "mean": (1, 2)}, {"format": "npy"}, "mean"),
    ({"format": "npy", "dtype": "f32", "mean": (1, 2, 3)}, {"color": "gray"}, "mean"),
    ({"width": 321}, {"format": "raw", "color": "nv12"}, "width must be even"),
    ({"width": 8, "height": 7, "warp": (1, 0, 0, 0, 1, 0)}, {"format": "raw", "color": "nv12"},
     "height must be even"),
    ({"stride": 1001}, {"format": "raw", "color": "i420"}, "stride must be even"),
    ({"camera_matrix": (9, 0, 4, 0, 9, 4, 0, 0, 1), "distortion": (0,) * 4, "rectify": (1, 0)},
     {"undistort": "standard"}, "rectify"),
])
def test_a_mistake_in_the_query_is_not_passed_over(server, defaults, output, named):
    batch(server, FILES[:1], [output], **defaults).refused(400, "bad_parameter", named)


@cpu_only
def test_a_default_may_be_meant_for_another_output(server):
    tensor = {"format": "npy", "dtype": "f16"}
    parts = parts_of(batch(server, FILES[:1], [tensor, {"width": 9}], mean=0.5))
    assert parts["0-0"].body == server.process(FILES[0], mean=0.5, **tensor).ok().body
    assert parts["0-1"].body == server.process(FILES[0], width=9).ok().body


TEXT = '[\r\n  {"width": 20, "antialias": false, "crop": [1, 2, 30.5, 40]}\r\n]\r\n'


@cpu_only
@pytest.mark.parametrize("saved", [
    TEXT.encode(),
    TEXT.encode("utf-8-sig"),
    ("\ufeff" + TEXT).encode("utf-16-le"),
    ("\ufeff" + TEXT).encode("utf-16-be"),
    TEXT.encode("utf-16") + b"\n",
    b'[{"width": "20", "antialias": "False", "crop": "1,2,30.5,40"}]',
    b'[{"width": 20.0, "antialias": 0, "crop": ["1", "2", "30.5", "40"]}]',
    b'[{"width": 2e1, "antialias": "0", "crop": [[1, 2, 30.5, 40]], "height": null}]',
    b'[{"width": 20, "antialias": false, "crop": ["1, 2, 30.5, 40"]}]',
], ids=range(9))
def test_outputs_as_people_save_it(server, saved):
    alone = server.process(FILES[0], width=20, antialias=False, crop=(1, 2, 30.5, 40))
    assert parts_of(batch(server, FILES[:1], saved))["0-0"].body == alone.ok().body


@cpu_only
@pytest.mark.parametrize("outputs_field", ["outputs=@o.json", "outputs=<o.json"])
def test_with_curl(server, tmp_path, outputs_field):
    (tmp_path / "a.jpg").write_bytes(FILES[0])
    (tmp_path / "b.png").write_bytes(FILES[1])
    (tmp_path / "o.json").write_text(json.dumps(OUTPUTS[:3]))
    reply = curl("-F", "x=@a.jpg", "-F", outputs_field, "-F", "y=@b.png", f"{server.url}/v1/batch",
                 cwd=tmp_path)
    assert_as_process(server, reply, FILES[:2], OUTPUTS[:3])


@cpu_only
@pytest.mark.parametrize("outputs, words", [
    (b"", ["JSON"]),
    (b"[{'width': 5}]", ["JSON", "line 1"]),
    (b'[{"width": 5, "width": 6}]', ["width"]),
    (b"\xff\xfe", ["JSON"]),
    ({"width": 5}, ["list"]),
    ([], ["1 to 16"]),
    ([{}] * 17, ["16", "17"]),
    ([{}, 5], ["outputs[1]", "object"]),
    ([{}, {"widht": 5}], ["outputs[1]", "widht"]),
    ([{"width": 0}], ["outputs[0]", "width"]),
    ([{"width": 1.5}], ["width"]),
    ([{"width": {"a": 1}}], ["width"]),
    ([{"width": "9" * 999}], ["width"]),
    ([{"crop": []}], ["crop"]),
    ([{**STACK, "crop": [[0, 0, 1, 1], [0, 0, 1]]}], ["crop 1"]),
    ([{**STACK, "crop": [[0, 0, 1, 1]] * 257}], ["crop", "256"]),
    ([{"mean": 0.5}], ["mean"]),
    ([{}, {"src_format": "gray", "src_width": 1, "src_height": 1}], ["outputs[1]", "src_"]),
], ids=lambda value: str(value)[:30])
def test_bad_outputs_refuse_the_whole_batch(server, outputs, words):
    batch(server, FILES, outputs).refused(400, "bad_parameter", "outputs", *words)


@cpu_only
def test_bad_batches(server):
    batch(server, [], [{}]).refused(400, "bad_request", "file")
    batch(server, FILES, fit="cover").refused(400, "bad_parameter", "fit")
    batch(server, FILES, [{"width": 5}], width=0).refused(400, "bad_parameter", "width")
    server.post("/v1/batch", FILES[0]).refused(400, "bad_request", "multipart")
    twice = form([field("outputs", "[{}]")] * 2 + [file_part(FILES[0])])
    server.post("/v1/batch", *twice).refused(400, "bad_parameter", "outputs")


@cpu_only
def test_the_largest_batch(server):
    files = [png(ref.flat(4, 4, [level])) for level in range(65)]
    outputs = [{"width": width, "format": "raw", "color": "gray"} for width in range(1, 17)]
    want = [bytes([level]) * width**2 for level in range(64) for width in range(1, 17)]
    assert [p.body for p in parts_of(batch(server, files[:64], outputs)).values()] == want
    assert list(members_of(batch(server, files[:64], outputs, TAR)).values())[:-1] == want
    batch(server, files).refused(400, "bad_request", 64)


@cpu_only
@pytest.mark.parametrize("accept, media_type", [
    ("*/*", "multipart/form-data"),
    ("application/x-tar;q=0", "multipart/form-data"),
    ("*/*, Application/X-Tar ; Q=0.000", "multipart/form-data"),
    ("application/x-tar;q=0.001", "application/x-tar"),
    ("text/html;q=0, application/x-tar, image/png;q=0", "application/x-tar"),
])
def test_tar_is_sent_only_to_those_who_accept_it(server, accept, media_type):
    reply = batch(server, FILES[2:], headers={"Accept": accept}).ok()
    assert reply.headers.get_content_type() == media_type
