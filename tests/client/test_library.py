"""libpinpix against real servers."""

import shutil
from urllib.parse import parse_qsl, urlsplit

import pytest
from PIL import Image

from drivers import FELL_BACK, GOOD, STATS
from drivers import body, check, closed_port, expected, failure, process, reply, run

EVERY_PARAMETER = (
    "width=6&height=5&fit=contain&enlarge=false&filter=cubic&antialias=true&color=bgr"
    "&background=0a0b0c&orient=false&crop=0,0.5,2.25,3&crop=0.30000000000000004,1,2,2&stack=true"
    "&rotate=270&flip=v&format=npy&quality=70&subsampling=444&progressive=true&lossless=true"
    "&exact=true&icc=drop&dtype=f32&layout=chw"
    "&mean=0.485,-0.456,1e-07&std=0.229&src_format=gray16&src_width=4&src_height=4&src_stride=9"
    "&src_offset=1&src_matrix=bt709&src_range=full&src_window=0,40000&max_wait=60000"
    "&preset=yolox&gravity=0.25,1&clip=false"
)
SIZE_PARAMETERS = "preset=qwen-vl&short_side=30&multiple=4&min_area=16&max_area=256"
SENSOR_PARAMETERS = (
    "src_format=gbrg16&src_gains=2,1,1.5&src_curve=srgb&undistort=fisheye"
    "&camera_matrix=9,0,4,0,9,4,0,0,1&distortion=9,0,4,0&new_camera_matrix=1,0,0,0,0,0,0,0,0,0,0,0"
    "&rectify=9,0,4,0,9,4,0,0,1&color=i420&yuv_matrix=bt709&yuv_range=full&stride=64"
    "&bit_depth=16&palette=index"
)


@pytest.fixture
def frame(tmp_path):
    (tmp_path / "frame").write_bytes(bytes(range(0, 256, 4)))
    return tmp_path / "frame"


def assert_struct_matches_json(result):
    assert result["stats"] == {key: result["json"][key] for key in result["stats"]}
    assert ("to_source" in result["stats"]) == ("to_source" in result["json"])


@pytest.mark.parametrize("params", [{}, {"width": 21, "format": "npy", "dtype": "f16"}])
def test_a_result_and_its_stats(server, photo, params):
    result = process(server.url, photo, **params)
    assert body(result) == expected(server, photo, **params)
    assert result["id"]
    assert_struct_matches_json(result)


def test_the_stats_name_a_fallback(mock, photo):
    assert process(mock(FELL_BACK).url, photo)["stats"]["fallback"] == "other_kind"


def test_warnings(server, animation):
    result = process(server.url, animation, format="raw", dtype="f32")
    assert result["stats"]["warnings"] == ["first_frame_only"]
    assert check(server.url, "info_and_status", animation)[2][-1] == 1


def test_warnings_of_a_later_server(mock, photo):
    names = ",".join(f'"w{i}"' for i in range(40))
    later = reply(200, b"rgb", pinpix_stats=f'{{"warnings":[7,{names}],{STATS[1:]}')
    assert process(mock(later).url, photo)["stats"]["warnings"] == [f"w{i}" for i in range(15)]


def test_every_parameter_has_a_typed_setter(server, mock, frame):
    described = server.get("/openapi.json").ok().json()["components"]["parameters"]
    part = f"--b\r\nPinpix-Stats: {STATS}\r\n\r\nrgb\r\n--b--\r\n".encode()
    recorder = mock(reply(200, part, content_type='multipart/form-data; boundary="b"'), *[GOOD] * 4)
    check(recorder.url, "every_setter", frame)
    check(recorder.url, "size_setters", frame)
    check(recorder.url, "sensor_setters", frame)
    check(recorder.url, "warps", frame)
    sent = [urlsplit(each[0]).query for each in recorder.seen[1:]]
    assert sent[:3] == [EVERY_PARAMETER, SIZE_PARAMETERS, SENSOR_PARAMETERS]
    assert {name for name, _ in parse_qsl("&".join(sent))} == set(described)


def test_an_empty_list_of_crops(server, photo):
    assert check(server.url, "empty_crops", photo) == []


@pytest.mark.parametrize("locale", [None, "de_DE", "ps_AF"])
def test_typed_parameters_in_any_locale(server, frame, tmp_path, locale):
    """German has a decimal comma, and Pashto a decimal sign of two bytes."""
    settings = {}
    if locale:
        if not shutil.which("localedef"):
            pytest.skip("localedef is not installed")
        (tmp_path / "source").write_text(f'LC_NUMERIC\ncopy "{locale}"\nEND LC_NUMERIC\n')
        run("localedef", "-c", "-f", "UTF-8", "-i", tmp_path / "source", tmp_path / locale)
        if not (tmp_path / locale / "LC_NUMERIC").exists():
            pytest.skip("the locales' sources are not installed")
        env = {"LOCPATH": str(tmp_path), "ASAN_OPTIONS": "detect_leaks=0"}  # glibc leaks LOCPATH
        settings = {"locale": locale, "env": env}
    (result,) = check(server.url, "every_setter", frame, **settings)
    assert body(result) == server.post(f"/v1/process?{EVERY_PARAMETER}", frame.read_bytes()).body
    assert result["stats"]["output"]["shape"] == [2, 3, 5, 6]
    assert_struct_matches_json(result)


def test_warps(server, photo):
    params = {"width": 6, "height": 5, "format": "npy", "color": "rgba"}
    (result,) = check(server.url, "warps", photo, **params)
    warp = ["1,0.1,-2,0,1,0,0.001,0,1", "2,0,0,0,2,0,0,0,1"]
    assert body(result) == expected(server, photo, warp=warp, background="01020380", **params)


@pytest.mark.parametrize(
    "scenario", "bad_values own_memory parse_stats many_in_flight misuse threads".split()
)
def test_scenarios_that_check_themselves(server, photo, scenario):
    assert check(server.url, scenario, photo, server.url) == []


def test_a_batch_in_which_one_file_fails(server, photo, tmp_path):
    broken, second = tmp_path / "broken", tmp_path / "second.png"
    broken.write_bytes(b"not an image")
    Image.new("RGB", (9, 7), "red").save(second)
    params = {"width": 5, "format": "raw", "dtype": "f32", "crop": "1,1,6,5"}
    results = check(server.url, "batch", photo, broken, second, **params)

    assert all(failure(each, "unsupported_format") for each in results[2:4])
    wanted = [expected(server, file, **each) for file in (photo, second) for each in (params, {})]
    assert [body(each) for each in results[:2] + results[4:]] == wanted
    assert_struct_matches_json(results[4])


def test_a_batch_that_is_refused_fails_each_result(server, photo):
    results = check(server.url, "batch", photo, photo, width=0)
    assert [failure(each, "bad_parameter", "outputs[0]") for each in results] == [True] * 4


def test_info_and_status(server, tmp_path):
    exif = Image.Exif()
    exif[0x112] = 6
    Image.new("RGB", (30, 20)).save(tmp_path / "a.jpg", exif=exif)
    codes, _, image, json, status = check(server.url, "info_and_status", tmp_path / "a.jpg")

    assert codes == ["ok", "ok"]
    assert image == ["jpeg", 20, 30, 3, 6, 8, False, False, False]
    assert status == [
        *(json[key] for key in ("version", "backend", "device", "memory", "workers", "queued")),
        *(json["limits"][key] for key in ("max_body", "max_pixels")),
        *(json["pool"][f"{key}_bytes"] for key in ("capacity", "allocated", "in_use")),
    ]


def test_forms_of_address(server, photo):
    with closed_port() as proxy:
        for address in (f"127.0.0.1:{server.port}", server.url + "/"):
            result = process(address, photo, env={"http_proxy": proxy, "no_proxy": ""})
            assert body(result) == expected(server, photo)
    for address in (f"file://{photo}", "/localhost/http.sock", "./http.sock"):
        assert failure(process(address, photo), "misuse", "http://, https:// or unix:")
    assert failure(process(server.url + "/prefix", photo), "not_found")


def test_a_server_that_is_down(photo, sockets):
    with closed_port() as url:
        assert failure(process(url, photo), "unreachable", url)
    assert failure(process(f"unix:{sockets}/none", photo), "unreachable", f"unix:{sockets}/none")


def test_a_restart_goes_unnoticed(start, photo, sockets):
    address = f"unix:{sockets}/http"
    first = start(f"--listen={address}")

    def restart():
        first.kill()
        start(f"--listen={address}")

    results = check(address, "three_times", photo, pauses=[restart])
    assert len(results) == 3 and len({body(each) for each in results}) == 1


def test_a_token(start, photo, tmp_path):
    (tmp_path / "token").write_text("s3cret\n")
    server = start(f"--token-file={tmp_path}/token")
    assert body(process(server.url, photo, token="s3cret"))
    assert failure(process(server.url, photo, token="wrong"), "unauthorized")
    assert failure(process(server.url, photo), "unauthorized")


@pytest.mark.parametrize("megabytes", [2, 40])
def test_a_body_that_is_too_large(start, tmp_path, megabytes):
    (tmp_path / "large").write_bytes(bytes(megabytes << 20))
    result = process(start("--max-body=1K").url, tmp_path / "large")
    assert failure(result, "body_too_large", "--max-body")
