"""Runs the real nginx on loopback, with the shipped files. Only addresses and paths are changed.

The benchmark and tests/deploy both use it, so it needs only Python's own modules.
"""

import contextlib
import http.client
import os
import re
import shutil
import socket
import ssl
import subprocess
import tempfile
from pathlib import Path

import serving
from machine import HERE, PATIENCE, Failure, stop

NGINX = shutil.which(os.environ.get("BENCH_NGINX", "nginx"),
                     path=os.environ.get("PATH", "") + ":/usr/sbin")  # fmt: skip
AVAILABLE = bool(NGINX and shutil.which("openssl"))
# In the `make dist` archive, or else in a checkout.
SHIPPED = HERE.parent / "nginx"
if not SHIPPED.is_dir():
    SHIPPED = HERE.parents[1] / "deploy" / "nginx"
TEMP_PATHS = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
WORKER_CONNECTIONS = 768  # as in Debian's and Ubuntu's nginx.conf


def knows_upstream_timeout():
    said = subprocess.check_output([NGINX, "-v"], stderr=subprocess.STDOUT).decode()
    return [int(n) for n in re.findall(r"\d+", said)[:3]] >= [1, 15, 3]


class NginxSite(contextlib.ExitStack):
    """A folder that stands for /run and /etc, and the nginx that uses it."""

    def __init__(self):
        super().__init__()
        # In /tmp, as a socket's path must be short, and open to nginx's workers.
        self.root = Path(self.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        self.root.chmod(0o755)

    def server_flags(self, name="pinpix"):
        """What makes pinpixd listen where the upstream files look for /run/NAME/pinpix.sock."""
        (self.root / name).mkdir(exist_ok=True)
        return [f"--listen=unix:{self.root}/{name}/pinpix.sock", "--socket-mode=0666"]

    def start_nginx(self, upstream="one", edits=(), name="pinpix.conf"):
        """Each edit is a pair: a text that the shipped files must have, and its replacement."""
        self.make_certificate()
        listener = self.enter_context(socket.socket())
        listener.bind(("127.0.0.1", 0))
        listener.listen(socket.SOMAXCONN)
        listener.setblocking(False)
        self.port = listener.getsockname()[1]
        self.write_configuration([f"upstream-{upstream}.conf", name], edits)

        # nginx adopts the sockets that this variable lists, so nothing else can take the port.
        with open(self.root / "log", "w") as log:
            child = subprocess.Popen(
                [NGINX, "-p", str(self.root), "-c", str(self.root / "nginx.conf")], stderr=log,
                env={"NGINX": f"{listener.fileno()};"}, pass_fds=[listener.fileno()])
        self.callback(stop, child)
        serving.wait_for((self.root / "pid").exists, child, self.root / "log")
        return self

    def write_configuration(self, names, edits):
        text = "".join((SHIPPED / name).read_text() for name in names)
        for old, new in [*edits, ("listen [::]:443", "#"), ("/etc/pinpix/tls", str(self.root)),
                         ("listen 443", f"listen 127.0.0.1:{self.port}")]:
            if old not in text:
                raise Failure(f"the files in {SHIPPED} do not have {old!r}")
            text = text.replace(old, new)
        text = text.replace("unix:/run/", f"unix:{self.root}/")
        if not knows_upstream_timeout():
            text = re.sub(r"keepalive \d.*", "", text)

        temp = "".join(f"{kind}_temp_path {self.root}/{kind};" for kind in TEMP_PATHS)
        (self.root / "nginx.conf").write_text(
            f"daemon off; worker_processes 2; pid {self.root}/pid; error_log stderr warn;"
            f"events {{ worker_connections {WORKER_CONNECTIONS}; }}"
            f"http {{ access_log off; {temp}\n{text} }}")

    def make_certificate(self):
        subprocess.check_output(
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 "
            "-subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
            .split(), cwd=self.root, stderr=subprocess.STDOUT)
        self.tls = ssl.create_default_context(cafile=str(self.root / "cert.pem"))

    def log(self):
        return (self.root / "log").read_text()

    def connect(self):
        return http.client.HTTPSConnection("127.0.0.1", self.port, timeout=PATIENCE,
                                           context=self.tls)

    def connect_narrow(self):
        """A connection with a phone's packet size and a small receive window.

        With loopback's own, the kernel would take megabytes of an unread reply off nginx.
        """
        sock = socket.socket()
        sock.settimeout(PATIENCE)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 1400)
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 16384)
        sock.connect(("127.0.0.1", self.port))
        connection = self.connect()
        connection.sock = self.tls.wrap_socket(sock, server_hostname="127.0.0.1")
        return connection
