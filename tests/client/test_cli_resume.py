"""pinpix process --skip-existing."""

import json
import os

import pytest
from PIL import Image

from drivers import closed_port, run
from harness import BUILD
from heif_files import skip_unless_avif_is_written, stored
from reference import noise


@pytest.fixture
def resume(server, tmp_path, monkeypatch):
    """Runs the command in a folder that holds in/a.png, and returns each file's line of JSON."""
    monkeypatch.chdir(tmp_path)
    os.mkdir("in")
    Image.fromarray(noise(20, 10)).save("in/a.png")

    def call(line, url=server.url, status=0):
        done = run(BUILD / "pinpix", "--server", url, "process", "--skip-existing", "--json",
                   *line.split(), text=True)
        assert done.returncode == status, done.stderr
        call.summary = done.stderr
        return sorted(map(json.loads, done.stdout.splitlines()), key=lambda each: each["file"])

    return call


@pytest.mark.parametrize("line", [
    "in -o out",
    "in -o out --format jpeg --progressive true",
    "in -o out --format webp",
    "in -o out --format avif",
    "in -o out --preset clip",
    "in -o out --format raw --width 4 --height 5 --fit fill --dtype f16 --color gray "
    "--crop 0,0,5,5 --crop 1,1,5,5",
    "in -o out --src-format gray --src-width 8 --src-height 8 --src-stride 8",
    "in/a.png -o b.npy",
    "in/a.png -o b",
])
def test_a_whole_result_needs_no_server_and_a_cut_one_is_replaced(server, resume, tmp_path, line):
    if "avif" in line:
        skip_unless_avif_is_written(server)
    result = tmp_path / resume(line)[0]["written"]
    whole = result.read_bytes()
    with closed_port() as url:
        assert tmp_path / resume(line, url)[0]["existing"] == result

    for length in (0, 1, 9, 70, len(whole) // 2, len(whole) - 1):
        result.write_bytes(whole[:length])
        assert "written" in resume(line)[0] and result.read_bytes() == whole


def test_a_file_of_zeros_is_replaced_and_any_other_is_left(resume, tmp_path):
    for content, outcome in [(bytes(4096), "written"), (b"mine", "existing")]:
        (tmp_path / "b.jpg").write_bytes(content)
        assert resume("in/a.png -o b.jpg")[0][outcome] == "b.jpg"
    assert (tmp_path / "b.jpg").read_bytes() == b"mine"


@pytest.mark.parametrize("size", ["--width 8", "--width 8 --height 8",
                                  "--width 8 --height 8 --preset qwen-vl"])
def test_a_raw_result_whose_size_only_the_server_knows(resume, tmp_path, size):
    line, result = f"in/a.png -o b.raw {size}", tmp_path / "b.raw"
    resume(line)
    whole = result.read_bytes()
    assert "existing" in resume(line)[0]
    result.write_bytes(whole[:-1])
    assert "written" in resume(line)[0] and result.read_bytes() == whole


def test_an_avif_source_becomes_a_jpeg(server, resume, tmp_path):
    (tmp_path / "in/b.avif").write_bytes(stored(server, "whole.avif"))
    assert resume("in -o out")[1]["written"] == resume("in -o out")[1]["existing"] == "out/b.jpg"


def test_a_mixed_folder(resume):
    for name, format in [("b.gif", "GIF"), ("a.jpeg", "JPEG"), ("c.bmp", "BMP"), ("d.jpg", "PNG")]:
        Image.new("RGB", (8, 8)).save(f"in/{name}", format)
    written = [each["written"] for each in resume("in -o out")]
    assert [each["existing"] for each in resume("in -o out")] == written
    os.remove("out/a.jpeg")
    assert ["written" in each for each in resume("in -o out")] == [True] + [False] * 4
    assert resume.summary.startswith("1 of 5 files") and "4 already there" in resume.summary


@pytest.mark.parametrize("first, second, flags", [
    ("b.gif", "b.png", ""), ("b.gif", "b.bmp", ""), ("b.png", "b.gif", ""), ("b.jpg", "b.bmp", ""),
    ("b.jpg", "b.png", "--format webp"), ("b.jpg", "b.png", "--format png"),
])
def test_no_file_is_given_anothers_result(resume, first, second, flags):
    Image.new("RGB", (8, 8)).save(f"in/{first}")
    resume(f"in -o out {flags}")
    made = os.listdir("out")
    Image.new("RGB", (8, 8)).save(f"in/{second}")
    other, *rivals = resume(f"in -o out {flags}", status=1)
    assert "existing" in other and len(rivals) == 2 and os.listdir("out") == made
    assert all(name in each["error"]["message"] for each in rivals for name in (first, second))


def test_a_misnamed_file_does_not_take_anothers_name(resume):
    Image.new("RGB", (8, 8)).save("in/b.jpg", "PNG")
    assert resume("in -o out")[1]["written"] == "out/b.jpg.png"
    Image.new("RGB", (8, 8)).save("in/b.png")
    _, misnamed, added = resume("in -o out")
    assert (misnamed["existing"], added["written"]) == ("out/b.jpg.png", "out/b.png")


def test_numbered_frames_keep_their_numbers(resume, tmp_path):
    for name in ("cam.001", "cam.002"):
        (tmp_path / name).write_bytes(bytes(4))
    lines = resume("cam.001 cam.002 -o out --src-format gray --src-width 2 --src-height 2")
    assert [each["written"] for each in lines] == ["out/cam.001.jpg", "out/cam.002.jpg"]


def test_an_input_is_not_its_own_result(resume):
    assert "overwrite" in resume("in -o in", status=1)[0]["error"]["message"]
