"""Undistortion, against cv2.remap. The pictures are noise, where any wrong position shows."""

import cv2
import numpy as np
import pytest
import reference as ref
from forms import batch, parts_of
from frames import Frame
from reference import noise
from sensors import as_frame, lens_for, maps_of, undistorted

ROTATION = tuple(cv2.Rodrigues(np.array([0.02, -0.05, 0.03]))[0].ravel().tolist())
RATIONAL = (0.52, -0.1, 1e-3, 5e-4, 0.01, 0.85, -0.02, 0.03)
FISHEYE = (-0.04, 0.01, -0.02, 0.004)


def assert_close(result, expected):
    assert result.shape == expected.shape
    assert (np.abs(result.astype(int) - expected) <= 2).mean() >= 0.999


@pytest.mark.parametrize("size, lens", [
    ((1280, 721), lens_for(1280, 721)),
    ((321, 243), lens_for(321, 243, "plumb_bob", (0.2, -0.1, 0, 0.01))),
    ((67, 45), lens_for(67, 45)),
    ((1, 1), lens_for(1, 1)),
    ((641, 480), lens_for(641, 480, "rational_polynomial", RATIONAL, 0.45)),
    ((641, 480), lens_for(641, 480, "fisheye", FISHEYE, 0.3)),
    ((321, 243), dict(lens_for(321, 243, "equidistant", FISHEYE, 0.3), rectify=ROTATION,
                      new_camera_matrix=(50, 0, 160, 0, 50, 120, 0, 0, 1))),
    ((321, 243), dict(lens_for(321, 243), rectify=ROTATION,
                      new_camera_matrix=(170, 0, 160, -20, 0, 170, 120, 0, 0, 0, 1, 0))),
])
def test_undistortion_is_opencvs(server, size, lens):
    pixels = noise(*size)
    body, params = as_frame(pixels, "rgb", 5)
    result = server.process(body, format="raw", background="102030", **params, **lens).pixels()
    assert_close(result, undistorted(pixels, lens, (16, 32, 48)))


def test_a_fisheye_that_is_turned_to_look_partly_behind_itself(server):
    lens = dict(lens_for(641, 479, "fisheye", FISHEYE, 0.3),
                rectify=tuple(cv2.Rodrigues(np.array([0, 0.8, 0]))[0].flat),
                new_camera_matrix=(150, 0, 320, 0, 150, 240, 0, 0, 1))
    pixels = cv2.resize(noise(16, 12), (641, 479))
    maps = [each.clip(-9, 999) for each in maps_of((641, 479), **lens, kind=cv2.CV_32FC1)]
    body, params = as_frame(pixels, "rgb", 5)
    result = server.process(body, format="raw", background="000", **params, **lens).pixels()
    assert_close(result, cv2.remap(pixels, *maps, cv2.INTER_LINEAR))


@pytest.mark.parametrize("format", ["gray", "nv12", "yuyv", "bgrx", "bgra"])
def test_other_frames(server, format):
    frame, lens = Frame(format, 131, 75), lens_for(131, 75, terms=(0.3, 0, 0, 0))
    body, params = frame.lay_out([3] * len(frame.planes))
    color = {"gray": "gray", "bgra": "rgba"}.get(format, "rgb")
    result = server.process(body, format="raw", color=color, **params, **lens).pixels()
    assert_close(result, undistorted(np.ascontiguousarray(frame.pixels), lens))


def test_it_follows_orientation_and_can_leave_the_outside_clear(server):
    file = ref.png(noise(75, 131), orientation=6)
    lens = lens_for(131, 75, terms=(0.3, 0, 0, 0))
    opaque = np.dstack([ref.decode(file), ref.flat(131, 75, [255])])
    result = server.process(file, background="transparent", **lens).pixels()
    assert_close(result, undistorted(opaque, lens, (255, 255, 255, 0)))


def test_nearest_blends_nothing(server):
    mask, lens = noise(131, 75, 1), lens_for(131, 75)
    result = server.process(ref.png(mask), filter="nearest", background="000", **lens).pixels()
    maps = maps_of((131, 75), **lens, kind=cv2.CV_32FC1)
    assert (result[..., 0] == cv2.remap(mask, *maps, cv2.INTER_NEAREST)).mean() >= 0.999


@pytest.mark.parametrize("params", [
    dict(crop=(30, 5, 40, 31), rotate=90, width=20, format="raw"),
    dict(preset="ultralytics", width=64, height=64),
    dict(warp=[(0.9, 0.2, -3, -0.1, 1, 4), (1, 0, 0, 0, 1, 0)], width=30, height=20, format="npy"),
])
def test_all_else_sees_the_undistorted_picture(server, params):
    file, lens = ref.jpeg(ref.smooth(131, 75), orientation=8), lens_for(75, 131)
    straight = server.process(file, format="png", background="727272", **lens).ok().body
    one, other = (server.process(body, background="727272", **params, **more).ok()
                  for body, more in [(file, lens), (straight, {})])
    assert (one.body, one.stats.get("to_source")) == (other.body, other.stats.get("to_source"))


def test_outputs_share_their_passes_and_frames_their_mesh(server):
    raw = np.random.default_rng(0).integers(0, 4096, (121, 161)).astype("<u2")
    body, params = as_frame(raw, "bggr16", 6)
    params.update(lens_for(161, 121), src_window=(240, 4095), background="727272")
    outputs = [dict(preset="ultralytics", dtype="f16", width=64, height=64),
               dict(color="nv12", format="raw", width=80)]
    others = [dict(outputs[1], **change) for change in [
        dict(src_gains=(2, 1, 1)), dict(src_curve="srgb"), dict(src_window=(0, 4095)),
        dict(distortion=(0.3, 0, 0, 0)), dict(distortion=(0.3, 0, 0, 0), background="f00"),
        dict(filter="nearest")]]
    parts = parts_of(batch(server, [body], outputs + others, **params)).values()
    for part, output in zip(parts, outputs + others):
        assert part.body == server.process(body, **{**params, **output}).ok().body

    before = server.metrics()
    batch(server, [body], outputs, **params).ok()
    after = server.metrics()
    assert [after[name] - before[name] for name in
            ("lens_meshes_total:cache", "lens_meshes_total:computed")] == [1, 0]


@pytest.mark.cpu_only
def test_a_calibration_as_programs_print_it(server):
    file, rows = ref.png(noise(40, 30)), [[30, 0, 20], [0, 30, 15], [0, 0, 1]]
    lens = dict(undistort="standard", camera_matrix=tuple(np.ravel(rows)), distortion=RATIONAL)
    expected = server.process(file, **lens).ok().body
    for printed in [dict(distortion=RATIONAL + (0,) * 6), dict(distortion=str(RATIONAL)),
                    dict(camera_matrix=str(rows)),
                    dict(camera_matrix="[ 3.0e 01, 0., 2.0E 01, 0.,\n 3e+01, 15., 0., 0., 1. ]")]:
        assert server.process(file, **{**lens, **printed}).ok().body == expected

    warp = dict(width=9, height=9, warp=(1, 0, 2, 0, 1, 3))
    outputs = [dict(lens, camera_matrix=rows, distortion=[RATIONAL]),
               dict(warp, warp=[[1, 0, 2], [0, 1, 3]]), dict(warp, warp=[[[1, 0, 2], [0, 1, 3]]])]
    bodies = [part.body for part in parts_of(batch(server, [file], outputs)).values()]
    assert bodies == [expected] + [server.process(file, **warp).ok().body] * 2


@pytest.mark.cpu_only
@pytest.mark.parametrize("change, words", [
    (dict(undistort=None), ["camera_matrix", "undistort"]),
    (dict(distortion=None), ["undistort", "distortion"]),
    (dict(distortion=(0,) * 6), ["distortion", "4, 5 or 8"]),
    (dict(distortion=(0,) * 13 + (0.1,)), ["distortion", "tilted"]),
    (dict(undistort="fisheye"), ["distortion", "fisheye"]),
    (dict(distortion=("nan", 0, 0, 0)), ["distortion"]),
    (dict(distortion=("1e999", 0, 0, 0)), ["distortion"]),
    (dict(camera_matrix=(1e30, 0, 4, 0, 9, 4, 0, 0, 1)), ["camera_matrix"]),
    (dict(camera_matrix=(9, 0, 0, 0, 9, 0, 4, 4, 1)), ["camera_matrix", "row by row"]),
    (dict(camera_matrix=(0, 0, 4, 0, 9, 4, 0, 0, 1)), ["camera_matrix", "singular"]),
    (dict(new_camera_matrix=(0,) * 12), ["new_camera_matrix", "singular"]),
    (dict(new_camera_matrix=(1,) * 10), ["new_camera_matrix", "9 or 12"]),
    (dict(rectify=(1,) * 9), ["rectify", "singular"]),
])
def test_refusals(server, change, words):
    reply = server.process(ref.png(noise(8, 8)), **{**lens_for(8, 8), **change})
    reply.refused(400, "bad_parameter", *words)
