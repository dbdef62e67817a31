"""Follows docs/deploy.md under real systemd, with the commands that the page gives."""

import io
import json
import re
import shutil
import time

import pytest
from PIL import Image

from harness import ROOT
from manual import commands

VERSION = re.search(r'PINPIX_VERSION "(.*)"', (ROOT / "common" / "version.h").read_text())[1]
SETTINGS = "/etc/pinpix/pinpixd.env"
HTTPS = "curl -sS --cacert /etc/pinpix/tls/cert.pem"
TOKEN = '-H "Authorization: Bearer $(cat /etc/pinpix/token)"'


def follow(machine, *headings, page="deploy.md"):
    script = "".join(block for heading in headings for block in commands(page, heading))
    return machine.run(script, "owner")


def build(machine, which):
    """In place of `make deb`: puts the released or the current packages in the owner's build/."""
    machine.run(f"ln -sfn /srv/{which} build", "owner")


def deploy(machine, which):
    build(machine, which)
    return follow(machine, "Install the packages", "Start the server", "Put nginx in front")


def assert_serves_pictures(machine):
    machine.run("rm -f out.jpg", "owner")
    follow(machine, "Try it")
    picture = Image.open(io.BytesIO((machine.root / "home/owner/out.jpg").read_bytes()))
    assert (picture.format, picture.size) == ("JPEG", (512, 288))


def status(machine):
    return json.loads(machine.run(f"{HTTPS} -f {TOKEN} https://board/v1/status"))


def show(machine, unit, name):
    return machine.run(f"systemctl show --value --property={name} {unit}")


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


@pytest.fixture
def clean(machine):
    """The machine, from which pinpix is removed afterwards."""
    yield machine
    follow(machine, "Removing")


@pytest.fixture
def deployed(clean):
    deploy(clean, "current")
    return clean


def test_the_server_runs_confined_and_answers_through_nginx(clean):
    assert f"version {VERSION}, back end cpu" in deploy(clean, "current")
    assert_serves_pictures(clean)
    assert clean.run(f"{HTTPS} -o /dev/null -w %{{http_code}} https://board/v1/status") == "401"
    assert "playground" in clean.run(f"{HTTPS} -f https://board/")

    pid = show(clean, "pinpixd", "MainPID")
    assert clean.run(f"ps -o user=,supgrp= -p {pid}").split() == ["pinpix", "video,render,pinpix"]
    assert "NoNewPrivs:\t1" in clean.run(f"cat /proc/{pid}/status")


def test_a_site_is_served_also_from_a_folder_that_the_unit_hides(clean):
    build(clean, "current")
    follow(clean, "Install the packages", "Start the server")
    clean.run(commands("deploy.md", "Put nginx in front")[0], "owner")
    follow(clean, "Give the server its folder", "Give nginx the site", "Write a page",
           page="site.md")
    assert "srcset" in clean.run(f"{HTTPS} -f https://board/pictures.html")
    media_type = f"{HTTPS} -f -o /dev/null -w %{{content_type}} -H Accept:image/webp https://board"
    assert clean.run(f"{media_type}/img/thumb/sample.jpg") == "image/webp"

    (settings,) = re.findall(r"```ini\n(.*?)```", (ROOT / "docs/site.md").read_text(), re.S)
    clean.run("install -D -m 644 build/sample.jpg pictures/own.jpg; chmod 700 .", "owner")
    drop_in = clean.root / "etc/systemd/system/pinpixd.service.d/override.conf"
    drop_in.parent.mkdir()
    drop_in.write_text(settings.replace("/ada/", "/owner/"))
    clean.run("systemctl daemon-reload; systemctl restart pinpixd")
    shutil.rmtree(drop_in.parent)
    assert clean.run(f"{media_type}/img/thumb/own.jpg") == "image/webp"
    follow(clean, "Removing it", page="site.md")


SHARED_FRAME = """
import pinpix
token = open("/etc/pinpix/token").read().strip()
client = pinpix.Client(token=token, frame_socket="/run/pinpix/frames.sock")
frame = client.buffer(16)
frame.data[:] = bytes([77] * 16)
print(*client.process(frame, src_format="gray", src_width=4, src_height=4, width=1, color="gray",
                      format="raw").data)
"""


def test_only_members_of_the_group_get_in_locally(deployed):
    follow(deployed, "Let local programs in")
    assert deployed.run(f"python3 -c '{SHARED_FRAME}'", "owner") == "77"
    deployed.run("pinpix --token-file /etc/pinpix/token process build/sample.jpg --width 64 "
                 "-o small.png", "owner")
    assert Image.open(deployed.root / "home/owner/small.png").size == (64, 36)

    deployed.run("deluser owner pinpix")
    deployed.run("test ! -r /etc/pinpix/token -a ! -w /run/pinpix/frames.sock", "owner")


def test_a_server_that_dies_is_restarted_and_one_with_a_bad_setting_is_not(deployed):
    deployed.run("systemctl kill --signal=KILL pinpixd")
    wait_for(lambda: show(deployed, "pinpixd", "NRestarts,ActiveState").split() == ["1", "active"])
    assert_serves_pictures(deployed)

    deployed.run(f"echo PINPIX_POOL_SIZE=plenty >>{SETTINGS}")
    assert deployed.attempt("systemctl restart pinpixd").returncode
    assert show(deployed, "pinpixd", "SubState") == "failed"
    wait_for(lambda: "plenty" in deployed.run("journalctl -u pinpixd"))


def test_a_server_that_must_have_a_gpu_keeps_trying(deployed):
    (block,) = commands("deploy.md", "Demand the GPU")
    assert "Job for pinpixd.service failed" in deployed.attempt(block, "owner").stdout
    wait_for(lambda: int(show(deployed, "pinpixd", "NRestarts")) >= 2)
    assert "--backend cuda needs a GPU" in deployed.run("journalctl -u pinpixd")


# As on a Jetson, it runs once at boot. It is slow, so that a server that does not wait is first.
NVPMODEL = """
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/bin/sleep 3
[Install]
WantedBy=multi-user.target
"""


def test_at_boot_the_servers_start_after_the_power_mode_is_set(deployed):
    deployed.run(f"echo '{NVPMODEL}' >/etc/systemd/system/nvpmodel.service\n"
                 "echo PINPIX_BACKEND=cpu >/etc/pinpix/pinpixd-0.env\n"
                 "systemctl enable nvpmodel pinpixd@0")
    deployed.halt()
    deployed.boot()
    power_mode_set = int(show(deployed, "nvpmodel", "ActiveEnterTimestampMonotonic"))
    deployed.run("systemctl disable nvpmodel")
    for unit in ("pinpixd", "pinpixd@0"):
        assert int(show(deployed, unit, "InactiveExitTimestampMonotonic")) >= power_mode_set > 0
    assert_serves_pictures(deployed)


def test_restarting_several_servers_in_turn_fails_no_request(deployed):
    deployed.run(f"echo PINPIX_BACKEND=cpu >>{SETTINGS}")
    follow(deployed, "Several GPUs or machines")
    units = "pinpixd@0 pinpixd@1"
    before = show(deployed, units, "MainPID").split()
    # Configuring a package is the step of an upgrade that restarts them.
    statuses = deployed.run(f"""
        for round in 1 2 3 4; do dpkg-reconfigure pinpix; done &
        while kill -0 $! 2>/dev/null; do
            {HTTPS} {TOKEN} --data-binary @/srv/current/sample.jpg -o /dev/null \\
                -w '%{{http_code}} ' https://board/v1/info
        done
        wait $!""")
    assert set(statuses.split()) == {"200"}
    assert not set(show(deployed, units, "MainPID").split()) & {"0", *before}


def test_a_large_upload_passes_through_the_tmpfs(deployed):
    follow(deployed, "Temporary files: disk or tmpfs")
    assert deployed.run("stat -f -c %T /var/lib/nginx/body") == "tmpfs"
    url = "https://board/v1/process?src_format=nv12&src_width=1920&src_height=1080&format=raw"
    size = deployed.run(f"head -c {1920 * 1080 * 3 // 2} /dev/zero | "
                        f"{HTTPS} -f {TOKEN} --data-binary @- '{url}' | wc -c")
    assert int(size) == 1920 * 1080 * 3


def test_an_upgrade_keeps_the_settings_and_restarts_the_server(clean):
    deploy(clean, "released")
    clean.run(f"echo PINPIX_POOL_SIZE=300M >>{SETTINGS}; systemctl restart pinpixd")
    settings = clean.run(f"cat {SETTINGS}")
    assert status(clean)["version"] != VERSION

    build(clean, "current")
    follow(clean, "Upgrading")
    assert clean.run(f"cat {SETTINGS}") == settings
    now = status(clean)
    assert (now["version"], now["pool"]["capacity_bytes"]) == (VERSION, 300 << 20)
    assert clean.run("pinpix --version").split()[-1] == VERSION
    assert show(clean, "pinpixd", "UnitFileState") == "enabled"
    for shipped, installed in [("systemd/pinpixd.env", f"{SETTINGS}.dpkg-dist"),
                               ("nginx/pinpix.conf", "/etc/nginx/conf.d/pinpix.conf")]:
        assert clean.run(f"cat {installed}") == (ROOT / "deploy" / shipped).read_text().strip()
    assert_serves_pictures(clean)


def test_apt_remove_stops_the_server_and_keeps_its_settings(deployed):
    deployed.run("apt remove pinpix pinpix-client")
    assert "pinpixd" not in deployed.run("ps -e")
    follow(deployed, "Install the packages")
    deployed.run("systemctl start pinpixd")
    assert deployed.run(f"{HTTPS} -o /dev/null -w %{{http_code}} https://board/v1/status") == "401"
    assert_serves_pictures(deployed)


def test_removing_leaves_nothing(machine):
    deploy(machine, "current")
    machine.run("python3 -c 'import pinpix'")  # which caches its bytecode beside the package
    machine.run("echo PINPIX_WORKERS=none >/etc/pinpix/pinpixd-0.env")
    machine.attempt("systemctl start pinpixd@0")
    assert show(machine, "pinpixd@0", "SubState") == "failed"
    follow(machine, "Removing")
    assert not machine.run("find /etc /run /usr /var -xdev -name '*pinpix*' -print "
                           "-o -path /run/host -prune")
    assert "pinpix" not in machine.run("ps -e; getent passwd; getent group; systemctl -at service")
    assert "nginx" in machine.run("nginx -t; curl -fsS http://board/")
