"""Runs the real nginx on loopback, with the shipped files. Only addresses and paths are changed."""

import contextlib
import http.client
import os
import re
import shutil
import socket
import ssl
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "http"))
from harness import PATIENCE, ROOT, Server, Target, exchange, wait_until  # noqa: E402

NGINX = shutil.which("nginx", path=os.environ["PATH"] + ":/usr/sbin")
SHIPPED = ROOT / "deploy" / "nginx"
TEMP_PATHS = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
needs_nginx = pytest.mark.skipif(not (NGINX and shutil.which("openssl")),
                                 reason="nginx or openssl is not installed")


def knows_upstream_timeout():
    said = subprocess.run([NGINX, "-v"], capture_output=True, text=True).stderr
    return [int(n) for n in re.findall(r"\d+", said)[:3]] >= [1, 15, 3]


class Site(contextlib.ExitStack):
    """A folder that stands for /run and /etc, with the servers and the nginx that use it."""

    def __init__(self):
        super().__init__()
        # Not pytest's folder: a socket's path must be short, and open to nginx's workers.
        self.root = Path(self.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        self.root.chmod(0o755)

    def start_server(self, *flags, name="pinpix"):
        (self.root / name).mkdir(exist_ok=True)
        server = Server(Target.named("cpu"), f"--listen=unix:{self.root}/{name}/pinpix.sock",
                        "--socket-mode=0666", *flags)
        self.callback(server.kill)
        return server

    def start_nginx(self, upstream="one", edits=()):
        """Each edit is a pair: a text that the shipped files must have, and its replacement."""
        self.make_certificate()
        listener = self.enter_context(socket.create_server(("127.0.0.1", 0)))
        listener.setblocking(False)
        self.port = listener.getsockname()[1]
        text = "".join((SHIPPED / name).read_text()
                       for name in (f"upstream-{upstream}.conf", "pinpix.conf"))
        for old, new in [*edits, ("listen [::]:443", "#"), ("/etc/pinpix/tls", str(self.root)),
                         ("listen 443", f"listen 127.0.0.1:{self.port}")]:
            assert old in text
            text = text.replace(old, new)
        text = text.replace("unix:/run/", f"unix:{self.root}/")
        if not knows_upstream_timeout():
            text = re.sub(r"keepalive \d.*", "", text)

        temp = "".join(f"{kind}_temp_path {self.root}/{kind};" for kind in TEMP_PATHS)
        (self.root / "nginx.conf").write_text(
            f"daemon off; worker_processes 2; pid {self.root}/pid; error_log stderr warn;"
            f"events {{}} http {{ access_log off; {temp}\n{text} }}")
        # nginx adopts the sockets that this variable lists, so no other test can take the port.
        with open(self.root / "log", "w") as log:
            child = subprocess.Popen(
                [NGINX, "-p", self.root, "-c", self.root / "nginx.conf"], stderr=log,
                env={"NGINX": f"{listener.fileno()};"}, pass_fds=[listener.fileno()])
        self.callback(child.wait)
        self.callback(child.terminate)
        wait_until(lambda: (self.root / "pid").exists() or child.poll() is not None)
        assert child.poll() is None, self.log()
        return self

    def make_certificate(self):
        subprocess.run(
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 "
            "-subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
            .split(), cwd=self.root, check=True, capture_output=True)
        self.tls = ssl.create_default_context(cafile=self.root / "cert.pem")

    def log(self):
        return (self.root / "log").read_text()

    def connect(self):
        return http.client.HTTPSConnection("127.0.0.1", self.port, timeout=PATIENCE,
                                           context=self.tls)

    def request(self, method, url, body=None, headers=None):
        with contextlib.closing(self.connect()) as connection:
            return exchange(connection, method, url, body, headers)
