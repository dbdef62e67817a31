"""Starts real servers and talks HTTP to them."""

import http.client
import io
import json
import os
import re
import signal
import socket
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qs, urlencode, urlsplit

import numpy as np
import pytest
from PIL import Image

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TEST_BUILD", ROOT / "build"))
IMAGES = Path(os.environ.get("TEST_IMAGES", ROOT.parent / "shared" / "images"))
# What a Python needs to import the package from this checkout.
PYTHON_ENV = {"PYTHONPATH": str(ROOT / "client" / "python"),
              "PINPIX_LIBRARY": str(BUILD / "libpinpix.so.0")}
LIBRARY_PATH = os.environ.get("LD_LIBRARY_PATH", "")  # before importing cv2 adds its own
REQUEST_LINE = re.compile(r'pinpixd: (error: )?request |{[^}]*?"message":"request"')
PATIENCE = 120  # seconds; it only ends a hang, and is no speed target


def shared(name):
    """The bytes of a public test image, or a skip."""
    if not (IMAGES / name).is_file():
        pytest.skip(f"the public test images are not in {IMAGES}")
    return (IMAGES / name).read_bytes()


def shared_names(*patterns):
    """Names for parametrize. Without the images it gives one, which shared() then skips."""
    found = sorted(str(p.relative_to(IMAGES)) for each in patterns for p in IMAGES.glob(each))
    return found or [patterns[0]]


@dataclass
class Target:
    """A server build with its settings, and what it should then say of itself."""

    name: str
    program: Path
    flags: list
    backend: str = "cuda"
    memory: str = "host"
    in_place: bool = False  # kernels use host memory, with no copies
    env: dict = field(default_factory=dict)

    @staticmethod
    def named(name):
        """cpu; double:DEVICE[:MODE] for the CUDA double; or gpu:MODE for a real GPU."""
        kind, *rest = name.split(":")
        if kind == "cpu":
            return Target(name, BUILD / "pinpixd", ["--backend=cpu"], "cpu")
        if kind == "gpu":
            program, env, mode = BUILD / "pinpixd", {}, rest[0]
            integrated = Path("/etc/nv_tegra_release").exists()
            flags = [f"--memory={mode}"]
        else:
            program, env = BUILD / "tests" / "pinpixd-double", {"CUDA_DOUBLE_DEVICE": rest[0]}
            chosen = {"nano": "managed", "orin": "mapped", "card": "pinned"}[rest[0]]
            mode = rest[1] if rest[1:] else chosen
            integrated = rest[0] != "card"
            flags = [f"--memory={each}" for each in rest[1:]]
        in_place = mode in ("mapped", "managed") or (mode == "registered" and integrated)
        return Target(name, program, ["--backend=cuda", *flags], "cuda", mode, in_place, env)


def is_sanitized(target):
    program = target.program.read_bytes()
    return b"__asan_init" in program or b"__tsan_init" in program


def preloading(name, target):
    """The environment that preloads this library into a server. Skips the test if it cannot."""
    library = BUILD / "tests" / name
    if not library.exists() or is_sanitized(target):
        pytest.skip(f"this needs {name}, and a server without sanitizers")
    return {"LD_PRELOAD": str(library)}


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def ok(self):
        assert self.status == 200, self.body[:300]
        return self

    def json(self):
        return json.loads(self.body)

    @property
    def stats(self):
        return json.loads(self.ok().headers["Pinpix-Stats"])

    def image(self):
        return Image.open(io.BytesIO(self.ok().body))

    def pixels(self):
        """The result as an array, whatever its format. A picture always has a channel axis."""
        output = self.stats["output"]
        if output["format"] == "npy":
            return np.load(io.BytesIO(self.body))
        if output["format"] == "raw":
            dtype = {"u8": "u1", "f16": "<f2", "f32": "<f4", "u16": "<u2"}[output["dtype"]]
            return np.frombuffer(self.body, dtype).reshape(output["shape"])
        return np.atleast_3d(np.asarray(self.image()))

    def refused(self, status, code, *words):
        """Checks for the contract's error, with these words in its message."""
        assert self.status == status, self.body[:300]
        assert self.headers["Content-Type"] == "application/json"
        error = self.json()["error"]
        assert error["code"] == code, error
        for word in words:
            assert str(word).lower() in error["message"].lower(), error
        return self


class UnixConnection(http.client.HTTPConnection):
    def __init__(self, path):
        super().__init__("localhost", timeout=PATIENCE)
        self.socket_path = str(path)

    def connect(self):
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(PATIENCE)
        self.sock.connect(self.socket_path)


def query(**params):
    """A tuple is a comma-separated value; a list repeats the parameter."""

    def spell(value):
        if isinstance(value, tuple):
            return ",".join(map(str, value))
        return str(value).lower() if isinstance(value, bool) else value

    lists = {k: v if isinstance(v, list) else [v] for k, v in params.items() if v is not None}
    return urlencode([(k, spell(each)) for k, v in lists.items() for each in v], safe=",")


def exchange(connection, method, url, body=None, headers=None):
    connection.request(method, url, body, headers or {})
    response = connection.getresponse()
    return Reply(response.status, response.headers, response.read())


def read_reply(sock, method="POST"):
    """The reply to a request that was written to a socket by hand."""
    response = http.client.HTTPResponse(sock, method=method)
    response.begin()
    return Reply(response.status, response.headers, response.read())


def curl(*arguments, cwd=None):
    """The last reply that the real curl gets. No proxy or .curlrc comes between."""
    with tempfile.NamedTemporaryFile() as body:
        command = ["curl", "-q", "-sS", "--noproxy", "*", "-D", "-", "-o", body.name, *arguments]
        done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True,
                              timeout=PATIENCE)
        assert done.returncode == 0, done.stderr
        status, _, headers = done.stdout.split(b"\r\n\r\n")[-2].partition(b"\r\n")
        headers = http.client.parse_headers(io.BytesIO(headers))
        return Reply(int(status.split()[1]), headers, body.read())


def run_server_program(target, *flags, env=None):
    """Runs pinpixd with flags that make it end by itself."""
    return subprocess.run(
        list(map(str, [target.program, "--listen=127.0.0.1:0", *flags])),
        env={**clean_environment(), **target.env, **(env or {})},
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )


def make(*words):
    """A command. An outer make's variables come along in MAKEFLAGS, so nothing is built anew."""
    return ["make", "-C", ROOT, f"BUILD={os.path.relpath(BUILD, ROOT)}", *words]


def clean_environment():
    env = {k: v for k, v in os.environ.items() if not k.startswith("PINPIX_")}
    return {**env, "LD_LIBRARY_PATH": LIBRARY_PATH}


class Server:
    """A running pinpixd on a free loopback port.

    With a `twin`, a server on the CPU back end, each /v1/process result that the contract
    promises to be the same everywhere is checked against the twin's bytes.
    """

    def __init__(self, target, *flags, env=None, twin=None):
        self.target, self.twin, self.terminated = target, twin, False
        self.started_by = os.environ.get("PYTEST_CURRENT_TEST")
        self.log_file = tempfile.NamedTemporaryFile("r", suffix=".log", errors="replace")
        command = [target.program, *target.flags, "--listen=127.0.0.1:0", *flags]
        listeners = sum(str(word).startswith("--listen") for word in command)
        with open(self.log_file.name, "a") as log:
            self.child = subprocess.Popen(
                [*os.environ.get("TEST_WRAPPER", "").split(), *map(str, command)],
                env={**clean_environment(), **target.env, **(env or {})},
                stdout=log,
                stderr=log,
            )
        try:
            wait_until(lambda: self.log().count("listening on") == listeners or self.has_ended())
            assert not self.has_ended(), self.log()
        except BaseException:
            self.kill()
            raise
        self.port = int(re.search(r"listening on http://127.0.0.1:(\d+)", self.log())[1])

    def log(self, requests=False):
        """The lines that are not about a request, or else those that are."""
        self.log_file.seek(0)
        lines = re.findall(".*\n", self.log_file.read())
        return "".join(line for line in lines if bool(REQUEST_LINE.match(line)) == requests)

    def has_ended(self):
        return self.child.poll() is not None

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def begin_post(self, url, headers, body=b""):
        """A socket on which a request has been written as far as this."""
        sock = socket.create_connection(("127.0.0.1", self.port), PATIENCE)
        lines = [f"POST {url} HTTP/1.1", "Host: test", *(f"{k}: {v}" for k, v in headers.items())]
        sock.sendall("\r\n".join([*lines, "", ""]).encode() + body)
        return sock

    def request(self, method, url, body=None, headers=None):
        connection = self.connect()
        try:
            reply = exchange(connection, method, url, body, headers)
        except (OSError, http.client.HTTPException) as error:
            raise AssertionError(f"{method} {url[:200]}: {error!r}\n{self.log()}") from None
        finally:
            connection.close()

        parts = urlsplit(url)
        antialias = parse_qs(parts.query).get("antialias", ["true"])[0].lower() in ("true", "1")
        comparable = parts.path == "/v1/process" and antialias and isinstance(body, bytes)
        if self.twin and comparable and reply.status == 200:
            url = re.sub(r"max_wait=\d+", "", url)
            same = self.twin.request(method, url, body, headers).ok().body == reply.body
            assert same, f"{self.target.name} and the CPU back end differ for {url[:300]}"
        return reply

    def get(self, url, headers=None):
        return self.request("GET", url, None, headers)

    def post(self, url, body, headers=None):
        return self.request("POST", url, body, headers)

    def process(self, body, headers=None, **params):
        return self.post(f"/v1/process?{query(**params)}", body, headers)

    def status(self):
        return self.get("/v1/status").ok().json()

    def metrics(self):
        """Samples by name, such as `bytes_total:sent`, with the labels' values after colons."""
        text = self.get("/metrics").ok().body.decode()
        lines = re.findall(r"^pinpix_(\w+)(\S*) (\S+)$", text, re.M)
        return {":".join([name, *re.findall(r'"(.*?)"', labels)]): float(value)
                for name, labels, value in lines}

    def wait_until_counted(self, name):
        """A request is counted just after its reply has left."""
        wait_until(lambda: self.metrics().get(name))

    def wait_until_idle(self):
        """A reply's buffer goes back just after its last byte has left."""
        pools = ("pool", "device_pool")
        wait_until(lambda: not any(self.status().get(p, {}).get("in_use_bytes") for p in pools))

    def wait_until_in_use(self, size):
        wait_until(lambda: self.status()["pool"]["in_use_bytes"] >= size)

    def terminate(self):
        """Sends SIGTERM, but only once: a second would make the server skip its clean-up."""
        if not self.terminated:
            self.child.send_signal(signal.SIGTERM)
        self.terminated = True

    def stop(self):
        """Stops it as an operator would, and demands a clean exit. Sanitizers report here."""
        self.terminate()
        try:
            assert self.child.wait(PATIENCE) == 0, f"started by {self.started_by}:\n{self.log()}"
        finally:
            self.kill()

    def kill(self):
        self.child.kill()
        self.child.wait()


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)
