"""Requests that could be served, but whose result would surely not be the one that was meant."""

import pytest
import reference as ref
from forms import batch, field, file_part, form, parts_of
from harness import query, read_reply

pytestmark = pytest.mark.cpu_only

GRAY = query(src_format="gray", src_width=10, src_height=10)


@pytest.mark.parametrize("route", ["process", "info"])
@pytest.mark.parametrize("how", ["plain", "chunked", "form"])
def test_a_body_much_longer_than_its_frame(server, route, how):
    def post(size, more=""):
        body, headers = form([file_part(bytes(size))]) if how == "form" else (bytes(size), {})
        return server.post(f"/v1/{route}?{GRAY}{more}", iter([body]) if how == "chunked" else body,
                           headers)

    post(149).ok()
    post(150).refused(400, "bad_parameter", "has 100 bytes", "fits nv12, i420, nv21, yv12:")
    post(200).refused(400, "bad_parameter", "fits yuyv, uyvy, gray16, yvyu, rggb16,")
    post(100000).refused(400, "bad_parameter", "has 100000", "no format")
    post(300, "&src_stride=10").ok()
    post(300, "&src_offset=0").ok()


@pytest.mark.parametrize("chunked", [False, True])
def test_what_follows_a_frame_takes_no_room_and_causes_no_copy(start, chunked):
    body = bytes(20 << 20)
    reply = start("--pool-size=16M").post(f"/v1/process?{GRAY}&src_stride=10",
                                          iter([body]) if chunked else body).ok()
    assert reply.stats["bytes"]["host_copied"] == 0


def test_a_long_body_is_refused_before_it_is_sent(server):
    headers = {"Content-Length": 300, "Expect": "100-continue"}
    with server.begin_post(f"/v1/process?{GRAY}", headers) as sock:
        read_reply(sock).refused(400, "bad_parameter", "rgb, bgr")


def test_a_long_frame_fails_alone_in_a_batch(server):
    outputs = [{"src_format": "gray", "src_width": 10, "src_height": 10}]
    parts = parts_of(batch(server, [bytes(400), bytes(100)], outputs))
    assert "rgba, bgra" in parts["0-0"].json()["error"]["message"]
    assert parts["1-0"].image().size == (10, 10)


@pytest.mark.parametrize("mean, std, advice", [
    (127.5, None, "mean=0.5 and std=0.00392157"),
    (13107, 6553.5, "Divided by 65535: mean=0.2 and std=0.1"),
    ((0.51, 0, 102), 0.5, "mean=0.002,0,0.4"),
    ((123.675, 116.28, 103.53), (58.395, 57.12, 57.375),
     "mean=0.485,0.456,0.406 and std=0.229,0.224,0.225"),
])
def test_a_mean_on_the_scale_of_255(server, mean, std, advice):
    image, tensor = b"P5 1 1 255 x", {"format": "npy", "dtype": "f32"}
    server.process(image, **tensor, mean=1).ok()
    reply = server.process(image, **tensor, mean=mean, std=std).refused(400, "bad_parameter")
    assert reply.json()["error"]["message"].endswith(advice)
    batch(server, [image], [{**tensor, "mean": mean}]).refused(400, "bad_parameter", "Divided")


def test_outputs_sent_to_process(server):
    body, headers = form([file_part(b"P5 1 1 255 x"), field("outputs", '[{"width": 9}]')])
    server.post("/v1/process", body, headers).refused(400, "bad_parameter", "/v1/batch")


def test_a_jpeg_that_curl_sent_as_text(server):
    spoilt = ref.jpeg(ref.smooth(64, 48)).translate(None, b"\0\r\n")
    server.process(spoilt).refused(422, "bad_image", "--data-binary")
