"""pinpixd --self-test, on the CPU and on the CUDA double. tests/gpu/run.sh runs it on a GPU."""

import re

import pytest
from harness import run_server_program
from test_cuda import double

pytestmark = pytest.mark.cpu_only


def self_test(device, *flags, **env):
    return run_server_program(double(device), "--self-test", "--workers=2", *flags, env=env)


def settings_that_agree(report):
    return re.findall(r"^(--\S+ \S+) +[1-9]\d* +[1-9]\d* +\d+ results agree$", report.stdout, re.M)


def test_a_card_passes_in_every_mode_but_managed(target):
    report = self_test("card")
    assert report.returncode == 0, report.stdout
    modes = [f"--memory {mode}" for mode in ("pinned", "mapped", "registered", "pageable")]
    assert settings_that_agree(report) == [*modes, "--jpeg-codec cpu", "--backend cpu"]
    assert re.search(r"Shared buffers +agrees; the frame is copied, and the result is copied\n"
                     r"Shared to device +agrees; the frame is copied, and the result is zero-copy",
                     report.stdout)
    assert "For 720p JPEG, " in report.stdout and "Passed" in report.stdout


@pytest.mark.parametrize("device, mode, frames", [("orin", "mapped", "zero-copy"),
                                                  ("nano", "managed", "copied")])
def test_what_is_zero_copy_on_a_jetson(target, device, mode, frames):
    report = self_test(device, f"--memory={mode}", "--jpeg-codec=cpu")
    assert report.returncode == 0, report.stdout
    assert settings_that_agree(report) == [f"--memory {mode}", "--backend cpu"]
    assert re.search(f"Shared buffers +agrees; the frame is {frames}", report.stdout)


def test_a_wrong_result_fails(target):
    report = self_test("card", CUDA_DOUBLE_CORRUPT="1")
    assert report.returncode == 1 and "Passed" not in report.stdout
    assert settings_that_agree(report) == ["--backend cpu"]
    for row in ("--memory pinned", "Shared buffers", "Shared to device"):
        assert re.search(f"{row} +FAILED: .*where the CPU gave", report.stdout)


def test_a_gpu_that_hangs_fails(target):
    report = self_test("card", "--gpu-timeout=1", CUDA_DOUBLE_FAIL="cudaMemcpyAsync:3:-1")
    assert report.returncode == 1 and "stopped answering" in report.stdout


@pytest.mark.parametrize("backend, status", [("auto", 0), ("cuda", 1)])
def test_without_a_gpu(target, backend, status):
    report = self_test("none", f"--backend={backend}")
    assert report.returncode == status
    assert "No GPU was tested" in report.stdout and "Passed" not in report.stdout
