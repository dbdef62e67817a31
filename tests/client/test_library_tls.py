"""https through a real nginx, under a path prefix."""

import shutil
import socket
import subprocess

import pytest

from drivers import body, check, expected, failure, process, run
from harness import BUILD, PATIENCE, wait_until

NGINX = shutil.which("nginx") or shutil.which("/usr/sbin/nginx")
pytestmark = pytest.mark.skipif(
    not NGINX or not shutil.which("openssl"), reason="it needs nginx and openssl"
)

CONFIG = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{}}
http {{
    access_log off;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
    server {{
        listen 127.0.0.1:{port} ssl http2 reuseport;
        ssl_certificate own.pem; ssl_certificate_key own.key;
        client_max_body_size 100k;
        location /images/ {{ proxy_pass {upstream}/; }}
    }}
}}
"""


def answers(port):
    with socket.socket() as sock:
        return sock.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nginx")
    for name in ("own", "other"):
        words = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -days 2"
        words += f" -subj /CN={name} -addext subjectAltName=IP:127.0.0.1"
        words += f" -keyout {name}.key -out {name}.pem"
        run("openssl", *words.split(), cwd=folder, check=True)
    return folder


@pytest.fixture(scope="module")
def url(server, folder):
    with socket.socket() as reservation:  # bound but not listening, so that the port stays ours
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        reservation.bind(("127.0.0.1", 0))
        port = reservation.getsockname()[1]
        (folder / "nginx.conf").write_text(CONFIG.format(port=port, upstream=server.url))
        nginx = subprocess.Popen([NGINX, "-p", f"{folder}/", "-c", "nginx.conf"])
        try:
            wait_until(lambda: answers(port) or nginx.poll() is not None)
            assert nginx.poll() is None
            yield f"https://127.0.0.1:{port}/images"
        finally:
            nginx.terminate()
            nginx.wait(PATIENCE)


def test_a_trusted_certificate(url, folder, server, photo):
    trusted = {"ca_file": folder / "own.pem"}
    assert body(process(url, photo, width=9, **trusted)) == expected(server, photo, width=9)
    assert body(check(url, "batch", photo, **trusted)[1]) == expected(server, photo)
    assert check(url, "many_in_flight", photo, **trusted) == []
    done = run(BUILD / "pinpix", "--server", url, "--ca-file", folder / "own.pem", "status")
    assert done.returncode == 0, done.stderr


def test_certificates_that_are_not_trusted(url, folder, photo):
    assert failure(process(url, photo), "tls", url)
    assert failure(process(url, photo, ca_file=folder / "other.pem"), "tls", url)
    assert failure(process(url, photo, ca_file=folder / "missing.pem"), "tls", url)
    other_name = url.replace("127.0.0.1", "localhost")
    assert failure(process(other_name, photo, ca_file=folder / "own.pem"), "tls", other_name)


def test_the_proxys_own_refusal(url, folder):
    (folder / "large").write_bytes(bytes(200000))
    result = process(url, folder / "large", ca_file=folder / "own.pem")
    assert failure(result, "body_too_large", "413")
