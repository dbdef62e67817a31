"""The server over the CUDA double: choosing a back end and a mode, and failing calls."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from harness import PATIENCE, Server, Target, clean_environment, query

FRAME = np.random.default_rng(1).integers(0, 256, (90, 160, 3), np.uint8).tobytes()
PARAMS = dict(src_format="rgb", src_width=160, src_height=90, width=50, format="raw")


def double(device, *flags, fail=None):
    """The double as a target, with no flag but these."""
    target = Target.named("double:card")
    if not target.program.exists():
        pytest.skip("the CUDA double was not built: it needs the CUDA toolkit's headers")
    target.flags = list(flags)
    target.env = {"CUDA_DOUBLE_DEVICE": device, **({"CUDA_DOUBLE_FAIL": fail} if fail else {})}
    return target


def run(target):
    return subprocess.run(
        [target.program, "--listen=127.0.0.1:0", *target.flags],
        env={**clean_environment(), **target.env},
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )


@pytest.fixture
def serve(cpu_server):
    servers = []

    def start(target):
        servers.append(Server(target, twin=cpu_server))
        return servers[-1]

    yield start
    for server in servers:
        if not server.has_ended():
            server.stop()


@pytest.mark.parametrize(
    "device, fail, cause",
    [("none", None, "cudaGetDeviceCount"), ("card", "load_step_kernels:1:209", "the kernels")],
)
def test_auto_falls_back_to_the_cpu_and_says_why(serve, device, fail, cause):
    server = serve(double(device, fail=fail))
    assert server.process(FRAME, **PARAMS).stats["backend"] == "cpu"
    assert cause in server.log() and cause in server.status()["reason"]


@pytest.mark.parametrize(
    "device, flag, words",
    [
        ("none", "--backend=cuda", "needs a GPU"),
        ("none", "--memory=mapped", "needs a GPU"),
        ("nano", "--memory=registered", "does not support --memory registered"),
        ("card", "--device=2", "--device 2 does not exist"),
    ],
)
def test_what_was_asked_for_by_name_is_never_swapped_for_another(device, flag, words):
    result = run(double(device, flag))
    assert result.returncode == 1 and words in result.stderr


def test_every_thread_uses_the_chosen_device(serve):
    server = serve(double("card", "--device=1", "--workers=4"))
    with ThreadPoolExecutor(8) as clients:
        replies = list(clients.map(lambda _: server.process(FRAME, **PARAMS), range(24)))
    assert {reply.stats["backend"] for reply in replies} == {"cuda"}


@pytest.mark.parametrize("device, mode", [("nano", "managed"), ("orin", "mapped")])
def test_a_camera_frame_is_not_copied_before_the_gpu_sees_it(serve, device, mode):
    """The fifth classic mistake: the GPU reads the very buffer that the upload landed in."""
    server = serve(double(device))
    frame = bytes(range(256)) * (1280 * 720 * 3 // 2 // 256)
    url = f"/v1/process?{query(src_format='nv12', src_width=1280, src_height=720, width=16)}"
    for body in (frame, iter([frame[:1000], frame[1000:]])):
        stats = server.post(url, body).stats
        assert (stats["memory"], stats["zero_copy"]) == (mode, True)
        assert stats["bytes"]["mapped"] == len(frame) + 16 * 9 * 3
    assert server.status()["pool"]["allocated_bytes"] < 2 * len(frame)


@pytest.mark.parametrize(
    "device, fail",
    [
        ("card", "cudaMalloc:3:2"),
        ("card", "cudaHostAlloc:6:2"),
        ("card", "cudaMemcpyAsync:3:999"),
        ("orin", "launch_steps:1:701"),
        ("nano", "cudaStreamAttachMemAsync:5:999"),
        ("nano", "cudaStreamSynchronize:1:999"),
    ],
)
def test_a_failed_call_costs_one_request(serve, device, fail):
    """The numbers count on from the calls of start-up, which makes two streams for one worker."""
    server = serve(double(device, "--workers=1", fail=fail))
    server.process(FRAME, **PARAMS).refused(500, "internal", fail.split(":")[0])
    assert server.process(FRAME, **PARAMS).stats["backend"] == "cuda"
    server.wait_until_idle()


@pytest.mark.parametrize("fail", ["launch_steps:1:700", "cudaHostAlloc:6:719"])
def test_a_sticky_error_is_answered_and_then_ends_the_process(serve, fail):
    server = serve(double("card", "--workers=1", fail=fail))
    server.process(FRAME, **PARAMS).refused(500, "internal", fail.split(":")[2])
    assert server.child.wait(PATIENCE) == 1
    assert "the GPU has failed" in server.log()


@pytest.mark.parametrize(
    "device, best, measured",
    [
        ("nano", "managed", ["pinned", "mapped", "managed", "pageable"]),
        ("card", "pinned", ["pinned", "mapped", "registered", "pageable"]),
    ],
)
def test_probe_measures_each_mode_that_suits_the_device(device, best, measured):
    result = run(double(device, "--probe"))
    assert result.returncode == 0 and f"auto picks {best}" in result.stdout
    rows = [line.split() for line in result.stdout.splitlines()[-5:]]
    assert [row[0] for row in rows if row[1][0].isdigit()] == measured
