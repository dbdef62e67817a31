"""Buffers in GPU memory from Python: on the CUDA double, and with PyTorch on a real GPU.

Each client is a process of its own, which loads the driver or its double.
"""

import os
import re
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from drivers import run
from harness import BUILD, PYTHON_ENV, ROOT, Server, Target

NAMES = os.environ.get("TEST_TARGETS", "double:card gpu:pinned").split()


@pytest.fixture(scope="module", params=NAMES)
def server(request, tmp_path_factory):
    target = Target.named(request.param)
    if not target.program.exists():
        pytest.skip("the CUDA double was not built: it needs the CUDA toolkit's headers")
    probe = [target.program, "--backend=cuda", "--probe"]
    if request.param.startswith("gpu") and subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("there is no GPU")
    path = tmp_path_factory.mktemp("d") / "s"
    server = Server(target, f"--frame-socket={path}")
    server.frame_socket = path
    yield server
    server.stop()


@pytest.fixture
def torch(server):
    if not server.target.name.startswith("gpu"):
        pytest.skip("PyTorch needs a real GPU")
    return pytest.importorskip("torch")


def python(server, *words):
    env = {**PYTHON_ENV, "PINPIX_SERVER": server.url}
    if server.target.name.startswith("double"):
        env["LD_LIBRARY_PATH"] = str(BUILD / "tests" / "libcuda-double")
    done = run(sys.executable, *words, env=env, text=True)
    assert done.returncode == 0, done.stdout + done.stderr + server.log()
    return done.stdout


START = """
import gc, sys, numpy as np, pinpix
client, photo = pinpix.Client(frame_socket=sys.argv[1]), sys.argv[2]
"""

ROUND_TRIP = """
settings = dict(width=20, height=10, fit="fill", format="raw")
buffer = client.buffer(1800, device=True)
slots = buffer.array((3, 10, 20, 3))
result = client.process(photo, slots[-2], **settings)
assert buffer.device == slots.device and result.stats["bytes"]["d2h"] == 0, result.stats

try:
    sys.exit(f"a wrong shape passed: {client.process(photo, slots[0], width=10, format='raw')}")
except pinpix.Error as error:
    assert "the shape (10, 20, 3)" in error.message, error

start = slots.__cuda_array_interface__["data"][0]
assert result.array.__cuda_array_interface__ == {
    "version": 3, "shape": (10, 20, 3), "typestr": "|u1", "strides": None,
    "data": (start + 600, False)}
expected = client.process(photo, **settings).array
found = [client.process(slot, format="raw").array for slot in slots]
assert np.array_equal(found, [0 * expected, expected, 0 * expected])

for on_host in (lambda: result.data, lambda: buffer.data, lambda: client.info(buffer)):
    try:
        sys.exit(f"GPU memory was read as {on_host()!r}")
    except pinpix.Error as error:
        assert error.code == "misuse", error
"""

MANY = """
sources, each = [photo, b"no image", photo], [dict(flip="h"), {}, dict(crop=(0, 0, 32, 24))]
slots = client.buffer(4 * 576, device=True).array((4, 12, 16, 3))
for size in (dict(width=16, height=12, fit="fill"), dict(width=16)):  # known beforehand, and not
    each.reverse()
    results = client.submit_many(sources, slots[1:], each, **size).result()
    assert [not result.error for result in results] == [True, False, True], results
    assert results[2].array.device == slots.device and results[2].stats["bytes"]["d2h"] == 0
    found = [result.array for result in client.process_many(list(slots), format="raw")]
    assert not found[0].any() and not found[2].any()
    for index in (0, 2):
        expected = client.process(photo, format="raw", **size, **each[index]).array
        assert np.array_equal(found[index + 1], expected)
"""

CPU_TENSORS = """
import torch, torchvision
file = torchvision.io.read_file(photo)
assert client.process(file).data == client.process(photo).data
planes = torch.randint(256, (3, 20, 30), dtype=torch.uint8)
out = torch.zeros(2, 3, 20, 30, dtype=torch.uint8)
client.process_many([planes, planes.permute(1, 2, 0)], out, layout="chw")
assert torch.equal(out, torch.stack([planes, planes]))
"""

WITH_TORCH = """
import torch
settings = dict(width=64, height=64, fit="contain", format="raw", dtype="f16", layout="chw")
expected = client.process(photo, **settings).data
slots = client.buffer(2 * len(expected), device=True).array((2, 3, 64, 64), "f16")
batch = torch.as_tensor(slots, device=slots.device)
assert batch.dtype == torch.float16 and batch.shape == (2, 3, 64, 64), batch
assert batch.data_ptr() == slots.__cuda_array_interface__["data"][0], "PyTorch made a copy"

result = client.process(photo, out=batch[1], **settings)
assert torch.as_tensor(result.array, device=batch.device).data_ptr() == batch[1].data_ptr()
client.close()
del client, slots, result
gc.collect()
assert batch.cpu().numpy().tobytes() == bytes(len(expected)) + expected
"""

ON_A_STREAM = """
class OnStream:
    def __init__(self, array, stream):
        self.__cuda_array_interface__ = dict(array.__cuda_array_interface__, stream=stream)

frame, out = client.buffer(24, device=True).array((2, 2, 2, 3))
settings = dict(width=2, height=2, fit="fill", format="raw")
"""

WITH_THE_DOUBLE = """
print(frame.device, flush=True)
client.process(OnStream(frame, 0x50), OnStream(out, 1), **settings)
client.process(OnStream(frame, None), out, **settings)
"""

WITH_A_SLOW_STREAM = """
import torch
tensor, stream = torch.as_tensor(frame, device=frame.device), torch.cuda.Stream(frame.device)
tensor.fill_(1)  # loading the kernel would wait for the GPU
torch.cuda.synchronize(frame.device)
with torch.cuda.stream(stream):
    torch.cuda._sleep(500_000_000)  # clock cycles
    tensor.fill_(7)
result = client.process(OnStream(frame, stream.cuda_stream), **settings)
assert result.data == bytes([7] * 12), result.data
"""


def test_a_buffer_tells_its_gpu_and_streams_are_waited_for_there(server, photo):
    if not server.target.name.startswith("double"):
        pytest.skip("it needs the double's two GPUs, whose first is the client's second")
    said = python(server, "-c", START + ON_A_STREAM + WITH_THE_DOUBLE, server.frame_socket, photo)
    assert said == "cuda:1\nwaited for stream 0x50 of GPU 1\nwaited for stream 0x1 of GPU 1\n"


def test_a_frame_is_read_after_the_work_on_its_stream(server, torch, photo):
    script = START + ON_A_STREAM + WITH_A_SLOW_STREAM
    assert python(server, "-c", script, server.frame_socket, photo) == ""


def test_a_slot_is_a_destination_and_a_source(server, photo):
    assert python(server, "-c", START + ROUND_TRIP, server.frame_socket, photo) == ""


def test_many_sources_fill_their_slots(server, photo):
    assert python(server, "-c", START + MANY, server.frame_socket, photo) == ""


def test_tensors_on_the_cpu_are_sources_and_destinations(server, torch, photo):
    pytest.importorskip("torchvision")
    assert python(server, "-c", START + CPU_TENSORS, server.frame_socket, photo) == ""


def test_the_training_example_learns_two_colours(server, torch, tmp_path):
    """There are three batches, the last not full. One file is cut, and one is no picture."""
    pytest.importorskip("torchvision")
    dice = np.random.default_rng(4)
    for name, colour in (("red", (150, 0, 0)), ("blue", (0, 0, 150))):
        (tmp_path / name).mkdir()
        for number in range(85):
            pixels = dice.integers(0, 100, (60 + number, 90, 3)) + colour
            Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / name / f"{number}.jpg")
    (tmp_path / "red" / "cut.jpg").write_bytes((tmp_path / "red" / "0.jpg").read_bytes()[:900])
    (tmp_path / "red" / "notes.txt").write_text("no picture")

    said = python(server, ROOT / "client/examples/train.py", server.frame_socket, tmp_path, 4)
    losses = [float(loss) for loss in re.findall(r"^epoch \d: loss (.*)$", said, re.M)]
    assert len(losses) == 4 and losses[-1] < 0.1, said  # with labels out of step it stays near 0.7


def test_a_tensor_has_the_bytes_of_http_and_outlives_its_client(server, torch, photo):
    assert python(server, "-c", START + WITH_TORCH, server.frame_socket, photo) == ""


def test_the_example_classifies_as_the_model_does_over_http(server, torch, tmp_path):
    """The weights are random. There are more pictures than slots, each with its own contrast."""
    torch.manual_seed(1)
    model = pytest.importorskip("torchvision").models.resnet18().eval()
    torch.save(model.state_dict(), tmp_path / "weights.pt")
    noise = np.random.default_rng(3).uniform(-1, 1, (30, 40, 3))
    paths = [tmp_path / f"{number}.jpg" for number in range(11)]
    for number, path in enumerate(paths, 1):
        Image.fromarray((115 + 10 * number * noise).astype(np.uint8)).resize((400, 300)).save(path)

    said = python(server, ROOT / "client" / "examples" / "classify.py", server.frame_socket,
                  tmp_path / "weights.pt", *paths)
    found = re.findall(r"^(.*): class (\d+), score (.*)$", said, re.M)
    assert [path for path, _, _ in found] == list(map(str, paths)), said

    tensors = [server.process(path.read_bytes(), preset="torchvision").pixels() for path in paths]
    with torch.no_grad():
        expected = model(torch.from_numpy(np.stack(tensors))).numpy()
    best = expected.max(axis=1)
    assert best.max() > 1.5 * best.min() > 0, "these pictures cannot be told apart"
    for (_, number, score), scores in zip(found, expected):  # the GPU computes in TF32
        assert [float(score), scores[int(number)]] == pytest.approx([scores.max()] * 2, 0.02), said
