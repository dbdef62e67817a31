"""What OpenCV and NumPy make of Bayer frames, lenses, and frames for a video encoder."""

import cv2
import numpy as np
from frames import LUMA_WEIGHTS

# OpenCV's two-letter names are those of the second row's second and third pixels.
BAYER_CODES = {"rggb": cv2.COLOR_BayerBG2RGB, "bggr": cv2.COLOR_BayerRG2RGB,
               "grbg": cv2.COLOR_BayerGB2RGB, "gbrg": cv2.COLOR_BayerGR2RGB}


def as_frame(array, format, padding=0):
    """The body and the parameters of an array's rows, with `padding` bytes after each."""
    rows = np.ascontiguousarray(array).view(np.uint8).reshape(len(array), -1)
    return np.pad(rows, ((0, 0), (0, padding)), constant_values=99).tobytes(), dict(
        src_format=format, src_width=array.shape[1], src_height=len(array),
        src_stride=rows.shape[1] + padding)


def develop(raw, pattern, window, gains=(1, 1, 1), curve="none"):
    """Levels from 0 to 255, not rounded."""
    cell = np.array(["rgb".index(letter) for letter in pattern]).reshape(2, 2)
    colours = np.tile(cell, (len(raw), raw.shape[1]))[: len(raw), : raw.shape[1]]
    light = ((raw - float(window[0])) / (window[1] - window[0]) * np.take(gains, colours))
    cross, square = np.array([[0, 1, 0], [1, 4, 1], [0, 1, 0]]), np.outer([1, 2, 1], [1, 2, 1])
    rgb = np.dstack([cv2.filter2D(light.clip(0, 1) * (colours == c), -1, kernel / 4)
                     for c, kernel in enumerate([square, cross, square])])
    if curve == "srgb":
        rgb = np.where(rgb <= 0.0031308, 12.92 * rgb, 1.055 * rgb.clip(0) ** (1 / 2.4) - 0.055)
    return 255 * rgb


def lens_for(width, height, model="standard", terms=(-0.3, 0.1, 1e-3, -2e-3, -0.02), focal=0.6):
    matrix = (focal * width, 0, width / 2 - 1.3, 0, focal * width * 1.01, height / 2 + 0.7, 0, 0, 1)
    return dict(undistort=model, camera_matrix=matrix, distortion=terms)


def maps_of(size, undistort, camera_matrix, distortion, new_camera_matrix=None, rectify=None,
            kind=cv2.CV_16SC2):
    module = cv2.fisheye if undistort in ("fisheye", "equidistant") else cv2
    k, p = (np.reshape(m, (3, -1)).astype(float)
            for m in (camera_matrix, new_camera_matrix or camera_matrix))
    r = np.reshape(rectify, (3, 3)).astype(float) if rectify else np.eye(3)
    return module.initUndistortRectifyMap(k, np.array(distortion, float), r, p, size, kind)


def undistorted(pixels, lens, background=(255,) * 4):
    maps = maps_of(pixels.shape[1::-1], **lens)
    return cv2.remap(pixels, *maps, cv2.INTER_LINEAR, borderValue=background).reshape(pixels.shape)


def yuv_of(rgb, matrix="bt601", range="limited"):
    """Y, U and V, not rounded. Chroma is that of the mean of each 2x2 pixels."""
    kr, kb = LUMA_WEIGHTS[matrix]
    y = rgb @ np.array([kr, 1 - kr - kb, kb])
    u, v = (rgb[..., 2] - y) / (2 - 2 * kb), (rgb[..., 0] - y) / (2 - 2 * kr)
    if range == "limited":
        y, u, v = 16 + y * 219 / 255, u * 224 / 255, v * 224 / 255
    return y, 128 + halved(u), 128 + halved(v)


def halved(plane):
    return plane.reshape(len(plane) // 2, 2, -1, 2).mean((1, 3))


def planes_of(frame, color, width):
    """Y, U and V of a result, and then all its padding."""
    height, stride = len(frame) * 2 // 3, frame.shape[1]
    if color == "nv12":
        y, uv = frame[:height, :width], frame[height:, :width]
        return y, uv[:, ::2], uv[:, 1::2], frame[:, width:].ravel()
    chroma = frame[height:].reshape(2, height // 2, stride // 2)
    return (frame[:height, :width], *chroma[..., : width // 2],
            np.append(frame[:height, width:], chroma[..., width // 2 :]))
