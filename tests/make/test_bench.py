"""The benchmark, as a user runs it from the `make dist` archive. No test asserts a speed."""

import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from harness import BUILD, PATIENCE, ROOT, clean_environment
from PIL import Image

FIGURES = ("rate", "p50", "p99", "alone", "peak", "psnr")


@pytest.fixture
def bench(top, tmp_path):
    """Runs it in tmp_path, which has two pictures, and gives the rows by workload and setup."""
    for name, size in [("camera.JPG", (800, 600)), ("photo.jpg", (2400, 1800))]:
        Image.linear_gradient("L").resize(size).convert("RGB").save(tmp_path / name)
    (tmp_path / "notes.jpg").write_text("not a picture")

    def run(*arguments, status=0, **env):
        env = {**clean_environment(), "PYTHON": sys.executable, "TEST_IMAGES": "none", **env}
        command = [top / "bench" / "run", "--seconds=0.01", "--rounds=1", *arguments]
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True,
                              timeout=3 * PATIENCE)  # fmt: skip
        run.said = done.stdout + done.stderr
        assert done.returncode == status, run.said
        saved = tmp_path / "bench.json"
        rows = json.loads(saved.read_text())["rows"] if saved.exists() else []
        return {(row["workload"], row["setup"] + " against" * row["against"]): row for row in rows}

    return run


def other_build(folder, command):
    """A build folder whose pinpixd is a script."""
    folder.mkdir()
    (folder / "pinpixd").write_text(f'#!/bin/sh\n{command} "$@"\n')
    (folder / "pinpixd").chmod(0o755)
    return folder


def test_it_compares_two_builds_on_pictures_of_its_own(bench, tmp_path):
    rows = bench("cpu", "frames", "--workloads=small-jpeg,tiny-frame,square-png", "--rounds=2",
                 "--against", BUILD)  # fmt: skip
    assert "drawn for this run" in bench.said and "Against the other build" in bench.said
    for side in ("", " against"):
        row = rows["small-jpeg", "cpu" + side]
        assert all(row[key] > 0 for key in FIGURES), row
        assert (row["batch"], row["decoders"]) == (1, {"libjpeg-turbo": row["requests"]})
        assert rows["tiny-frame", "c" + side]["host_copied"] == 0
        assert rows["tiny-frame", "python" + side]["alone"] > 0
    chart = list(ElementTree.parse(tmp_path / "bench.svg").getroot().itertext())
    assert chart.count("pinpix, CPU") == 1


def test_it_makes_every_workload_from_a_users_pictures(bench):
    rows = bench("cpu", "--images=.")
    assert "your own folder" in bench.said and len(rows) == 25
    assert rows.pop(("bayer", "shared-cpu"))["rate"] > 0  # the only one that is not over HTTP
    assert all("why" in row or row[key] > 0 for row in rows.values() for key in FIGURES), rows
    assert {name for (name, _), row in rows.items() if "why" in row} <= {"to-avif"}


def test_it_measures_stored_files_and_sizes(bench):
    rows = bench("site", "--images=.")
    assert rows["camera", "get"]["rate"] > 0 and rows["camera", "not-modified"]["rate"] > 0
    assert rows["screenshot", "webp-size"]["share"] < 1.3 and "Sizes of results" in bench.said


def test_it_measures_the_peers_that_are_present(bench):
    rows = bench("peers", "--workloads=camera,square-png", "--images=.", BENCH_LIBVIPS="none")
    assert not rows["camera", "libvips"]["failed"] and rows["camera", "libjpeg"]["rate"] > 0
    for row in (rows[a, b] for a in ("camera", "square-png") for b in ("opencv", "pillow")):
        assert all(row[key] > 0 for key in FIGURES), row


def test_it_measures_the_cli(bench):
    row = bench("cli", "--images=.")["folder", "cli"]
    assert row["rate"] > 0 and row["psnr"] > 35


def test_it_measures_a_camera_and_a_health_checker_beside_other_clients(bench):
    rows = bench("mixed", "two-cores", "overload", "--workloads=camera,photo,flat", "--images=.",
                 "--seconds=0.045")  # fmt: skip
    assert rows["flat", "mixed"]["rate_without"] > 0
    for key in [("flat", "mixed"), ("camera", "overload"), ("camera", "cold")]:
        assert 0 < rows[key]["beside_p50"] <= rows[key]["beside_p99"], rows[key]
    two = rows["photo", "two-cores"]
    assert two["beside_requests"] + two["beside_refused"] == 14  # 30 a second, for 0.45 s


def test_it_measures_a_gpu(bench, tmp_path):
    double = BUILD / "tests" / "pinpixd-double"
    if not double.exists():
        pytest.skip("the CUDA double was not built: it needs the CUDA toolkit's headers")
    # The double's own probe takes seconds.
    script = f'[ "$1" != --probe ] || exec echo "GPU 0: a double"\nexec "{double}"'
    build = other_build(tmp_path / "double", script)
    (build / "libpinpix.so.0").symlink_to(BUILD / "libpinpix.so.0")
    (build / "pinpix").symlink_to(ROOT / "client" / "python" / "pinpix")
    rows = bench("gpu", "device", "stages", "--workloads=small-jpeg,detector,rgb,training",
                 "--images=.", "--build", build, CUDA_DOUBLE_DEVICE="card",
                 LD_LIBRARY_PATH=BUILD / "tests" / "libcuda-double")  # fmt: skip
    assert len(rows) == 6 and all(row["rate"] > 0 for row in rows.values()), rows
    assert rows["detector", "device"]["d2h"] == 0 < rows["rgb", "stages"]["d2h"]


def test_it_serves_slow_phones_through_the_archives_nginx_files(bench):
    row = bench("phones", "--images=.")["upload", "phones"]
    if "why" in row:
        pytest.skip(row["why"])
    assert (row["requests"], row["refused"]) == (300, 0)


def test_an_error_fails_the_run_and_spares_the_other_figures(bench, tmp_path):
    build = other_build(tmp_path / "strict", f'exec "{BUILD}/pinpixd" --max-pixels=100')
    rows = bench("cpu", "--workloads=small-jpeg", "--images=.", "--against", build, status=1)
    assert rows["small-jpeg", "cpu"]["rate"] > 0
    assert "422" in rows["small-jpeg", "cpu against"]["why"]


def test_what_an_older_build_does_not_know_is_left_out(bench, tmp_path):
    build = other_build(tmp_path / "older", f'exec "{BUILD}/pinpixd" --newer-flag')
    rows = bench("cpu", "--workloads=small-jpeg", "--images=.", "--against", build)
    assert "unknown option" in rows["small-jpeg", "cpu against"]["why"]


def test_a_folder_without_pictures_fails_the_run(bench, tmp_path):
    (tmp_path / "empty").mkdir()
    bench("cpu", "--images=empty", status=1)
    assert "has no colour JPEG" in bench.said
