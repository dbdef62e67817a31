"""Each allocation and each CUDA call fails in turn, and the GPU stops answering."""

import contextlib
import ctypes
import http.client
import itertools
import mmap
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from forms import field, file_part, form
from harness import (PATIENCE, Server, UnixConnection, exchange, preloading, query, read_reply,
                     wait_until)
from heif_files import skip_unless_avif_is_written
from image_files import picture, png_chunk, save
from PIL.PngImagePlugin import PngInfo
from profiles import GRAY, INK, WIDE
from reference import encode, jpeg, noise, png, smooth
from frame_client import BODY, PARAMS, PROCESS, Client, assert_refused
from stalled_log import with_stalled_log

PICTURE = smooth(64, 48)
JPEG = jpeg(PICTURE)
URL = "/v1/process?width=40"
FRAME = query(src_format="nv12", src_width=8, src_height=8, width=4, format="npy", dtype="f16")
HANG = -1
TEXT = PngInfo()
TEXT.add_text("Comment", "long " * 8000, zip=True)
SRGB = URL + "&icc=srgb"
PNG = png(PICTURE)

REQUESTS = {
    "jpeg": (URL, JPEG),
    "progressive": (URL, jpeg(PICTURE, progressive=True)),
    "png": (URL, png(noise(64, 48, 4), pnginfo=TEXT)),
    "webp": (URL, encode(PICTURE, "WEBP")),
    "gif": (URL, encode(PICTURE, "GIF")),
    "bmp": (URL, encode(PICTURE, "BMP")),
    "webp with alpha": (URL, encode(noise(16, 16, 4), "WEBP")),
    "matrix profile": (SRGB, save(PICTURE, "JPEG", icc_profile=WIDE)),
    "grey profile": (SRGB, save(PICTURE[..., :1], "PNG", icc_profile=GRAY)),
    "cmyk profile": (URL, save(picture(PICTURE).convert("CMYK"), "JPEG", icc_profile=INK)),
    "carried profile": (URL, PNG[:33] + png_chunk(b"cICP", bytes([12, 13, 0, 1])) + PNG[33:]),
    "opencv": (URL + "&antialias=false", JPEG),
    "frame": (f"/v1/process?{FRAME}", bytes(range(96))),
    "refusal": (URL, b"text"),
    "info": ("/v1/info", JPEG),
    "batch": ("/v1/batch", *form([file_part(JPEG)] * 2 + [field("outputs", '[{"width":9}]')])),
}


def start_starved(start, target, tmp_path_factory):
    """A server, and the counter of allocations until one fails."""
    env = preloading("failing-malloc.so", target)
    path = tmp_path_factory.mktemp("malloc") / "counter"
    path.write_bytes(bytes(8))
    with open(path, "r+b") as file:
        counter = ctypes.c_int64.from_buffer(mmap.mmap(file.fileno(), 8))
    return start("--workers=1", env={**env, "FAILING_MALLOC": str(path)}), counter


@pytest.fixture(scope="module")
def starved(start_for_module, target, tmp_path_factory):
    return start_starved(start_for_module, target, tmp_path_factory)


def try_post(server, *request):
    """None if the server hung up, as it does without the memory for a reply."""
    with contextlib.closing(server.connect()) as connection:
        with contextlib.suppress(ConnectionError, http.client.HTTPException):
            return exchange(connection, "POST", *request)


def has_same_body(reply, expected):
    if expected.headers.get_content_maintype() == "multipart":  # the boundary and the stats differ
        image = re.search(b"\xff\xd8.*?\xff\xd9", expected.body, re.S)[0]
        return reply.body.count(image) + reply.body.count(b'"error"') == 2
    return reply.body == expected.body


def fail_each_allocation(server, counter, request):
    expected = server.post(*request)
    for nth in itertools.count(1):
        counter.value = nth
        reply = try_post(server, *request)
        unspent, counter.value = counter.value, 0
        assert not server.has_ended(), f"allocation {nth}: {server.log()}"
        if reply and reply.status == 200:
            assert has_same_body(reply, expected), f"allocation {nth}"
        if unspent:
            break
    assert nth > 5
    assert has_same_body(server.post(*request), expected)
    server.wait_until_idle()


@pytest.mark.cpu_only
@pytest.mark.parametrize("name", REQUESTS)
def test_each_allocation_fails_in_turn(starved, name):
    fail_each_allocation(*starved, REQUESTS[name])


@pytest.mark.cpu_only
@pytest.mark.xfail(reason="libtiff 4.5.0 crashes if an allocation fails in TIFFReadDirectory()")
def test_each_allocation_for_a_tiff_fails_in_turn(start, target, tmp_path_factory):
    file = save(PICTURE, "TIFF", compression="tiff_lzw", icc_profile=WIDE, dpi=(72, 72))
    fail_each_allocation(*start_starved(start, target, tmp_path_factory), (URL, file))


@pytest.mark.cpu_only
@pytest.mark.xfail(reason="libaom 3.6.0 crashes if certain of its allocations fail")
def test_each_allocation_for_an_avif_result_fails_in_turn(start, target, tmp_path_factory):
    server, counter = start_starved(start, target, tmp_path_factory)
    skip_unless_avif_is_written(server)
    fail_each_allocation(server, counter, (URL + "&format=avif", JPEG))


@pytest.fixture
def double(target):
    if not target.name.startswith("double"):
        pytest.skip("only the CUDA double can be told to fail")
    return target


def fail_call(target, nth, expected):
    """The call that failed, "start-up" if the server did not come up, or None if none was left."""
    try:
        server = Server(target, "--jpeg-codec=gpu", "--workers=1",
                        env={"CUDA_DOUBLE_FAIL": f"*:{nth}:999"})
    except AssertionError as error:
        assert "error" in str(error) and "failing" in str(error)
        return "start-up"
    try:
        first = server.post(URL, JPEG)
        failed = re.search(r"failing (\w+)|$", server.log())[1]
        if first.status != 200:
            first.refused(500, "internal", failed)
        assert first.status != 200 or first.body == expected
        if failed:  # the double aborts if a buffer is used while a stream may touch it
            reply = server.post(URL, JPEG)
            assert (reply.ok().body, reply.stats["decoder"]) == (expected, "pinpix-cuda")
        server.wait_until_idle()
        return failed
    finally:
        server.kill()


def test_each_cuda_call_fails_in_turn(double, twin):
    expected = twin.post(URL, JPEG).ok().body
    calls = []
    with ThreadPoolExecutor(2) as pool:
        while None not in calls:
            turn = range(len(calls) + 1, len(calls) + 5)
            calls += pool.map(lambda nth: fail_call(double, nth, expected), turn)
    launches = {"launch_decodes", "launch_steps", "launch_encodes"}
    assert launches | {"cudaStreamSynchronize"} <= set(calls)


@pytest.mark.parametrize("fail", [f"cudaStreamSynchronize:-1:{HANG}", f"launch_steps:1:{HANG}",
                                  "cudaStreamSynchronize:1:700"])
def test_a_lost_gpu_fails_readiness_answers_everyone_and_exits(double, start, fail):
    server = start("--workers=1", "--gpu-timeout=2", "--timeout=86400", "--jpeg-codec=gpu",
                   env={"CUDA_DOUBLE_FAIL": fail})
    probe = server.connect()
    exchange(probe, "GET", "/readyz").ok()
    # All have begun before the first reaches the GPU. The last keeps the server up for the probe.
    *clients, last = (server.begin_post(URL, {"Content-Length": len(JPEG)}, JPEG[:-1])
                      for _ in range(12))
    server.wait_until_in_use(12 * 16384)
    for sock in clients:
        sock.sendall(JPEG[-1:])

    wait_until(lambda: exchange(probe, "GET", "/readyz").status == 503)
    last.sendall(JPEG[-1:])
    statuses = []
    for sock in (*clients, last):
        with sock:
            statuses.append(read_reply(sock).status)
    assert set(statuses) <= {200, 500} and statuses.count(500) >= 2  # other streams may still work
    assert server.child.wait(PATIENCE) == 1
    assert "the GPU has failed" in server.log()
    assert ("--gpu-timeout" in server.log()) == fail.endswith(str(HANG))


def test_a_hung_gpu_answers_each_shared_frame_once(double, start, tmp_path):
    path, tags = tmp_path / "f.sock", list(range(12))
    server = start("--workers=1", "--gpu-timeout=2", "--timeout=86400", f"--frame-socket={path}",
                   env={"CUDA_DOUBLE_FAIL": f"launch_steps:1:{HANG}"})
    with contextlib.closing(Client(path)) as client:
        source, _ = client.share(BODY)
        for tag in tags:
            client.send(PROCESS, query(**PARAMS), tag=tag, source=source)
        replies = [client.receive() for _ in tags]
        assert client.is_closed()
    assert sorted(reply["tag"] for reply in replies) == tags
    failed = [reply for reply in replies if reply["status"] != 200]  # other streams may still work
    assert failed
    for reply in failed:
        assert_refused(reply, 500, "the GPU has failed")
    assert server.child.wait(PATIENCE) == 1
    assert server.log(requests=True).count("path=frame status=500") == len(failed)


@pytest.mark.parametrize("code", [HANG, 700])
def test_a_lost_gpu_ends_the_process_though_the_log_is_stalled(double, tmp_path, code):
    path, env = tmp_path / "s", {"CUDA_DOUBLE_FAIL": f"launch_steps:1:{code}"}
    flags = "--gpu-timeout=1", "--jpeg-codec=gpu"
    with with_stalled_log(double, path, *flags, env=env) as (child, _):
        with contextlib.closing(UnixConnection(path)) as connection:
            assert exchange(connection, "POST", URL, JPEG).status == 500
        assert child.wait(PATIENCE) == 1


def test_a_hang_while_an_upload_gets_its_buffer_ends_the_process(double, start):
    """It holds up a thread that answers clients, so all that is promised is the exit."""
    fail = f"cudaPointerGetAttributes:2:{HANG}"  # the first is at start-up
    server = start("--gpu-timeout=1", env={"CUDA_DOUBLE_FAIL": fail})
    with server.begin_post(URL, {"Content-Length": len(JPEG)}, JPEG):
        assert server.child.wait(PATIENCE) == 1
    assert "--gpu-timeout" in server.log()
