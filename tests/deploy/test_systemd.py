"""The units and their environment file. tests/systemd runs them under systemd."""

import re
import shutil
import subprocess

import pytest
from proxy import Site

from harness import BUILD, ROOT, Server, Target, run_server_program  # proxy puts it on the path
from nginx_site import SHIPPED

FOLDER = ROOT / "deploy" / "systemd"
PLAIN, TEMPLATE = ((FOLDER / name).read_text() for name in ("pinpixd.service", "pinpixd@.service"))


def values(unit, key):
    return " ".join(re.findall(f"^{key}=(.*)", unit, re.M)).split()


def variables(unit):
    return dict(word.split("=", 1) for word in values(unit, "Environment"))


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
@pytest.mark.parametrize("name", ["pinpixd.service", "pinpixd@1.service"])
def test_systemd_finds_no_fault(tmp_path, name):
    path, unit = tmp_path / name, TEMPLATE if "@" in name else PLAIN
    path.write_text(unit.replace("/usr/bin/pinpixd", str(BUILD / "pinpixd")))
    done = subprocess.run(["systemd-analyze", "verify", "--man=no", path], text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    # A misspelt setting is only a warning. Other units' warnings are not ours.
    assert done.returncode == 0 and "pinpix" not in done.stdout, done.stdout


def test_a_jetson_sets_its_power_mode_first_and_other_machines_need_no_such_unit():
    assert re.findall(r"^(\w+)=.*\bnvpmodel\.service\b", PLAIN, re.M) == ["After"]


def test_the_template_differs_only_in_naming_its_gpu():
    def settings(unit):
        named = r"#|Description=|Environment=PINPIX_|EnvironmentFile=.*%i|RuntimeDirectory="
        return [line for line in unit.splitlines() if not re.match(named, line)]

    assert settings(TEMPLATE.replace("-c%i", "-c0")) == settings(PLAIN)


@pytest.mark.parametrize("unit, upstream", [
    (PLAIN, "one"), (TEMPLATE.replace("%i", "0"), "many"), (TEMPLATE.replace("%i", "1"), "many"),
], ids=["plain", "GPU 0", "GPU 1"])
def test_a_unit_listens_where_it_may_write_and_nginx_looks(unit, upstream):
    socket, tcp = variables(unit)["PINPIX_LISTEN"].split(",")
    assert socket.startswith(f"unix:/run/{values(unit, 'RuntimeDirectory')[0]}/")
    assert f"server {socket}" in (SHIPPED / f"upstream-{upstream}.conf").read_text()
    assert tcp.startswith("127.0.0.1:")


def test_the_server_knows_every_variable_and_takes_the_examples():
    examples = dict(re.findall(r"^#(\w+)=(.*)", (FOLDER / "pinpixd.env").read_text(), re.M))
    target = Target.named("cpu")
    flags = run_server_program(target, "--help").stdout.split()
    for name in {*examples, *variables(TEMPLATE)} - {"CUDA_CACHE_PATH"}:
        assert name.replace("PINPIX_", "--").replace("_", "-").lower() in flags

    part_of_gpu = {"PINPIX_MULTIPROCESSORS": examples.pop("PINPIX_MULTIPROCESSORS")}
    assert "needs a GPU" in run_server_program(target, *target.flags, env=part_of_gpu).stderr

    with Site() as site:
        (site.root / "token").write_text("secret")
        server = Server(target, env={name: re.sub(r"/(etc|run|srv)/\w+", str(site.root), value)
                                     for name, value in examples.items()})
        site.callback(server.kill)
        status = server.get("/v1/status", {"Authorization": "Bearer secret"}).ok().json()
        assert status["pool"]["capacity_bytes"] == 768 << 20
