"""Shared buffers in GPU memory, on each target named in TEST_TARGETS."""

import contextlib
import ctypes.util
import importlib.util
import io
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from drivers import failure
from frames import Frame
from harness import BUILD, PATIENCE, Server, Target, clean_environment, query, wait_until
from PIL import Image

NAMES = os.environ.get("TEST_TARGETS", "double:card double:orin").split()
MIB = 1 << 20
INSTEAD = "pinpix_buffer_new()"

FRAME, LAYOUT = Frame("nv12", 321, 203, 1).lay_out([3, 1])
SMALL = dict(LAYOUT, width=50, format="raw")
LETTERBOX = dict(width=160, height=160, fit="contain", filter="linear", antialias=False,
                 format="raw", dtype="f16", layout="chw")  # fmt: skip
CROPS = dict(LAYOUT, crop=[(3 * i, 2 * i, 40 + 9 * i, 150 - 7 * i) for i in range(12)], width=56,
             height=56, fit="fill", format="raw", dtype="f32", layout="chw", mean=0.5)  # fmt: skip


def picture(format, **options):
    noise = np.random.default_rng(1).integers(0, 256, (24, 40, 3), np.uint8)
    file = io.BytesIO()
    Image.fromarray(noise).resize((400, 240)).save(file, format, **options)
    return file.getvalue()


JPEG = picture("JPEG", quality=90)


def out_of_range(jpeg):
    """With the largest quantisation steps. The GPU's decoder gives up on it only as it decodes."""
    steps = jpeg.index(b"\xff\xdb") + 5
    return jpeg[:steps] + b"\xff" * 64 + jpeg[steps + 64 :]


def driver_for(target):
    if not target.name.startswith("double"):
        return {}
    return {"LD_LIBRARY_PATH": str(BUILD / "tests" / "libcuda-double")}


class Client:
    """A process of device_client.py, whose methods can be called here."""

    def __init__(self, server, **env):
        command = [sys.executable, Path(__file__).with_name("device_client.py"),
                   BUILD / "libpinpix.so.0", server.frame_socket]  # fmt: skip
        env = {**clean_environment(), **driver_for(server.target), **env}
        self.child = subprocess.Popen(command, env=env, stdin=subprocess.PIPE,
                                      stdout=subprocess.PIPE)  # fmt: skip
        self.server = server

    def send(self, method, *arguments):
        pickle.dump((method, arguments), self.child.stdin)
        self.child.stdin.flush()

    def __getattr__(self, method):
        def call(*arguments):
            self.send(method, *arguments)
            assert self.child.stdout.peek(), f"the client died in {method}\n{self.server.log()}"
            return pickle.load(self.child.stdout)

        return call

    def range_of(self, size, content=None, function="buffer_new_device"):
        buffer = ok(self.new(size, function))["buffer"]
        if content:
            self.write(buffer, 0, content)
        return buffer, 0, size

    def on_host(self, content):
        return self.range_of(len(content), content, "buffer_new")

    def kill(self):
        self.child.kill()
        self.child.communicate()

    def close(self):
        """The stand-in for the driver fails a process that has leaked."""
        if self.child.returncode is None:
            self.child.communicate(timeout=PATIENCE)
            assert self.child.returncode == 0


def ok(outcome):
    assert outcome["status"] == "ok", outcome["message"]
    return outcome


def require(target):
    if not target.program.exists():
        pytest.skip("the CUDA double was not built: it needs the CUDA toolkit's headers")
    return target


@pytest.fixture(scope="module", params=NAMES)
def target(request):
    return require(Target.named(request.param))


@pytest.fixture(scope="module")
def server(target, tmp_path_factory):
    path = tmp_path_factory.mktemp("f") / "s"
    server = Server(target, f"--frame-socket={path}")
    server.frame_socket = path
    yield server
    try:
        server.wait_until_idle()  # every client has left, and so must its buffers
    finally:
        server.stop()


@pytest.fixture(scope="module")
def client(server):
    """It keeps a buffer throughout, since a real driver is slow to make its context anew."""
    with contextlib.closing(Client(server)) as client:
        made = client.new(1)
        if is_jetson() and "this server cannot share" in made["message"]:
            pytest.skip(made["message"])
        ok(made)
        yield client


@pytest.fixture
def connect():
    with contextlib.ExitStack() as stack:
        yield lambda server, **env: stack.enter_context(contextlib.closing(Client(server, **env)))


@pytest.fixture
def start_with_socket(start, sockets):
    def start_server(target, *flags):
        server = start(f"--frame-socket={sockets}/frames", *flags, target=require(target))
        server.frame_socket = sockets / "frames"
        return server

    return start_server


def is_jetson():
    return Path("/etc/nv_tegra_release").exists()


def over_http(server, body, params):
    return server.process(body, **params).ok().body


def device_pool(server):
    """An integrated GPU's memory counts as the host's."""
    status = server.status()
    return status.get("device_pool", status["pool"])


@pytest.mark.parametrize("body, params, decoder", [
    (FRAME, CROPS, "none"),
    (JPEG, LETTERBOX, "pinpix-cuda"),
    (picture("JPEG", progressive=True), LETTERBOX, "pinpix-cuda"),
    (out_of_range(JPEG), LETTERBOX, "libjpeg-turbo"),
    (picture("BMP"), dict(format="raw"), None),  # its decoder could write the tensor by itself
], ids=["crops", "jpeg", "progressive", "fallback", "unchanged"])  # fmt: skip
def test_a_tensor_is_made_in_place(server, client, body, params, decoder):
    expected = over_http(server, body, params)
    buffer, _, size = client.range_of(len(expected) + 200)
    assert client.read(buffer) == bytes(size)
    assert client.call("buffer_data", buffer) is None

    result = ok(client.process(client.on_host(body), (buffer, 100, len(expected)), query(**params)))
    assert client.read(buffer) == bytes(100) + expected + bytes(100)
    assert result["address"] == client.call("buffer_device_data", buffer) + 100
    assert result["size"] == len(expected)
    stats = result["stats"]
    assert stats["bytes"]["d2h"] == stats["ms"]["d2h"] == 0 and stats["launches"], stats
    assert decoder in (None, stats["decoder"]), stats
    assert stats.get("fallback") == ("out_of_range" if decoder == "libjpeg-turbo" else None)


def test_pytorch_finds_the_bytes_that_http_gives(server, client, target):
    if not target.name.startswith("gpu") or not importlib.util.find_spec("torch"):
        pytest.skip("it needs a GPU and PyTorch")
    for body, params, typestr in [(JPEG, LETTERBOX, "<f2"), (FRAME, CROPS, "<f4")]:
        expected = over_http(server, body, params)
        tensor = client.range_of(len(expected))
        stats = ok(client.process(client.on_host(body), tensor, query(**params)))["stats"]
        assert client.read_with_torch(tensor[0], stats["output"]["shape"], typestr) == expected
        client.call("buffer_free", tensor[0])  # which must leave PyTorch its context


@pytest.mark.parametrize("params", [
    SMALL,
    dict(LAYOUT, width=200, format="jpeg"),
    dict(src_format="gray", src_width=99, src_height=50, src_stride=99, format="png"),
], ids=["raw", "jpeg", "unchanged"])  # fmt: skip
def test_a_frame_in_gpu_memory_is_an_input(server, client, params):
    buffer, _, _ = client.range_of(7 + len(FRAME), bytes(7) + FRAME)
    result = ok(client.process((buffer, 7, len(FRAME)), None, query(**params)))
    assert result["body"] == over_http(server, FRAME, params)
    assert (result["stats"]["memory"], result["stats"]["bytes"]["h2d"]) == ("device", 0)


def test_from_gpu_memory_to_gpu_memory_no_pixel_reaches_the_host(server, client):
    expected = over_http(server, FRAME, SMALL)
    buffer, _, _ = client.range_of(len(FRAME) + len(expected), FRAME)
    ranges = (buffer, 0, len(FRAME)), (buffer, len(FRAME), len(expected))
    stats = ok(client.process(*ranges, query(**SMALL)))["stats"]
    assert client.read(buffer) == FRAME + expected
    assert stats["zero_copy"]
    assert not any(stats["bytes"][way] for way in ("h2d", "d2h", "mapped", "host_copied")), stats


def test_cameras_fill_the_slots_of_one_tensor(server, client):
    files = [picture("JPEG", quality=quality) for quality in (30, 50, 70, 90)]
    slots = [over_http(server, file, LETTERBOX) for file in files]
    size = len(slots[0])
    buffer, _, _ = client.range_of(size * len(files))
    for index, source in enumerate([client.on_host(file) for file in files]):
        client.submit(source, (buffer, index * size, size), query(**LETTERBOX))
    assert client.wait() == [0] * len(files)
    assert client.read(buffer) == b"".join(slots)


def test_one_frame_gives_a_tensor_on_the_gpu_and_a_preview(server, client):
    outputs = [SMALL, dict(LAYOUT, width=200, format="jpeg")]
    expected = [over_http(server, FRAME, each) for each in outputs]
    tensor = client.range_of(len(expected[0]))
    results = client.batch(client.on_host(FRAME), [tensor, None], [query(**o) for o in outputs])
    assert [ok(each)["body"] for each in results] == [None, expected[1]]
    assert client.read(tensor[0]) == expected[0]


def test_what_only_the_cpu_could_read_or_write_is_refused(client):
    frame, tensor = client.on_host(FRAME), client.range_of(MIB)
    for format in ("png", "jpeg", "npy", None):
        result = client.process(frame, tensor, query(**dict(SMALL, format=format)))
        assert failure(result, "bad_parameter", "GPU memory", "format=raw")
    result = client.process(frame, (tensor[0], 0, 100), query(**SMALL))
    assert failure(result, "bad_request", "only 100")
    assert client.read(tensor[0]) == bytes(MIB)

    file = client.range_of(len(JPEG), JPEG)
    for result in (client.process(file, None, "width=9"), *client.batch(file, [None], ["width=9"])):
        assert failure(result, "bad_parameter", "GPU memory", "src_format")


def test_the_driver_is_loaded_late_and_its_context_left_as_it_was(server, client, connect):
    fresh = connect(server)
    ok(fresh.process(fresh.on_host(FRAME), None, query(**SMALL)))
    assert not fresh.has_driver()

    buffer, _, _ = fresh.range_of(100)
    assert (fresh.current_context(), fresh.active_gpus()) == (None, 1)
    fresh.call("buffer_free", buffer)
    assert (fresh.current_context(), fresh.active_gpus()) == (None, 0)

    context = fresh.push_context()
    fresh.call("buffer_free", fresh.range_of(100)[0])
    assert (fresh.current_context(), fresh.active_gpus()) == (context, 1)


def test_a_client_that_is_killed_in_mid_request_leaves_nothing(server, client, connect, target):
    is_card = target.name.startswith("gpu") and not is_jetson()
    size, slot = (256 * MIB if is_card else 4 * MIB), 160 * 160 * 3 * 2
    source, tensor = client.on_host(JPEG), client.range_of(slot)

    def beside_the_pool():
        return client.free_gpu_memory() + 2 * device_pool(server)["allocated_bytes"]

    held, free = device_pool(server)["in_use_bytes"], is_card and beside_the_pool()
    for _ in range(3):
        victim = connect(server)
        file, (buffer, _, _) = victim.on_host(JPEG), victim.range_of(size)
        for index in range(16):
            victim.submit(file, (buffer, index * slot, slot), query(**LETTERBOX))
        victim.resubmit(1)
        victim.send("resubmit", 10**9)
        ok(client.process(source, tensor, query(**LETTERBOX)))
        victim.kill()
        wait_until(lambda: device_pool(server)["in_use_bytes"] <= held)

    assert client.read(tensor[0]) == over_http(server, JPEG, LETTERBOX)
    assert not is_card or beside_the_pool() > free - 2 * size


def test_buffers_count_against_the_pool_in_whole_granules(start_with_socket, connect, target):
    """The granule is 2 MiB on the double, and on the cards that we know of."""
    if is_jetson():
        pytest.skip("a Jetson's granularity is not known")
    server = start_with_socket(target, "--pool-size=16M", "--device-pool-size=16M",
                               "--heic-codec=cpu")
    client = connect(server)
    assert failure(client.new(0), "bad_request", "1 to 8388608 bytes")
    for size in (8 * MIB + 1, 2**64 - 1):
        assert failure(client.new(size), "body_too_large", "pool-size")

    buffers = [client.range_of(size)[0] for size in (1, 2 * MIB + 1, 6 * MIB)]
    assert device_pool(server)["in_use_bytes"] == 12 * MIB
    assert failure(client.new(1), "busy", "no room")
    server.process(FRAME, **SMALL).ok()

    client.call("buffer_free", buffers[1])
    wait_until(lambda: device_pool(server)["in_use_bytes"] == 8 * MIB)
    client.range_of(4 * MIB)
    client.close()
    server.wait_until_idle()
    server.stop()


def test_a_buffer_stays_readable_when_the_server_dies(start_with_socket, client, connect, target):
    server = start_with_socket(target)
    orphan = connect(server)
    frame = orphan.range_of(len(FRAME), FRAME)
    server.kill()
    assert failure(orphan.process(frame, None, query(**SMALL)), "disconnected")
    assert orphan.read(frame[0]) == FRAME


# The rest need no GPU.


@pytest.mark.parametrize("name, why", [("cpu", "on the CPU"), ("double:nano", "cannot export")])
def test_a_server_that_cannot_export_says_what_to_use(start_with_socket, connect, name, why):
    client = connect(start_with_socket(Target.named(name)))
    assert failure(client.new(100), "bad_request", why, INSTEAD)
    assert not client.has_driver()
    ok(client.process(client.on_host(FRAME), None, query(**SMALL)))


def test_a_client_that_cannot_map_says_why_and_gives_the_buffer_back(start_with_socket, connect):
    server = start_with_socket(Target.named("double:card"))
    calls = ["cuInit", "cuDeviceGetUuid_v2", "cuDevicePrimaryCtxRetain", "cuCtxPushCurrent_v2",
             "cuMemImportFromShareableHandle", "cuMemAddressReserve", "cuMemMap", "cuMemSetAccess"]
    cases = [({"LIBCUDA_DOUBLE_FAIL": call}, f"{call} failed") for call in calls]
    cases += [({"CUDA_VISIBLE_DEVICES": ""}, "no CUDA-capable device")]
    cases += [({"CUDA_VISIBLE_DEVICES": "0"}, "CUDA_VISIBLE_DEVICES")]
    if not ctypes.util.find_library("cuda"):
        cases += [({"LD_LIBRARY_PATH": ""}, "libcuda.so.1")]

    for env, why in cases:
        client = connect(server, **env)
        assert failure(client.new(100), "bad_request", why, INSTEAD)
        ok(client.process(client.on_host(FRAME), None, query(**SMALL)))
        assert device_pool(server)["in_use_bytes"] == 0
        assert why not in (f"{call} failed" for call in calls[2:]) or client.active_gpus() == 0
        client.close()


def test_the_client_finds_a_servers_second_gpu(start_with_socket, connect):
    server = start_with_socket(Target.named("double:card"), "--device=1", "--multiprocessors=8")
    client = connect(server)
    tensor = client.range_of(len(over_http(server, FRAME, SMALL)))
    ok(client.process(client.on_host(FRAME), tensor, query(**SMALL)))
    assert client.read(tensor[0]) == over_http(server, FRAME, SMALL)
