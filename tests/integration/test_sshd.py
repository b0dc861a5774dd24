"""`gpuwhy --ssh` through OpenSSH, to an sshd of our own on loopback."""

import contextlib
import json
import os
import pty
import signal
import subprocess

import pytest
from serving import until
from sshd import Site
from terminal import process_state


@pytest.fixture
def site(tmp_path, build):
    with Site(tmp_path, build) as made:
        yield made


def start(site, hosts, *arguments, program=None):
    options = ["--json", "--demo", *arguments, "--remote-command", program or site.program]
    return site.spawn("--ssh", hosts, *options, stdout=subprocess.PIPE)


def remote_pid(site):
    return int((site.folder / "pid").read_text())


def read_until(process, state, error=""):
    for _, line in zip(range(300), process.stdout):
        found = json.loads(line)
        if found["ssh"]["state"] == state and error in (found["ssh"]["error"] or ""):
            return found
    raise AssertionError(f"never {state} {error}")


def test_a_live_host_answers_and_each_dead_one_has_its_cause(site):
    process = start(site, "mute,closed,stranger,unknown,live", "--gpu", "1", "--ssh-timeout", "9")
    found = {line["ssh"]["target"]: line for line in map(json.loads, process.stdout)}
    assert process.wait() == 0
    assert [card["index"] for card in found["live"]["gpus"]] == [1]
    assert list(found)[-1] == "mute"
    assert "timed out" in found["mute"]["ssh"]["error"]
    assert "Connection refused" in found["closed"]["ssh"]["error"]
    assert "Permission denied" in found["stranger"]["ssh"]["error"]
    assert "host key is not known" in found["unknown"]["ssh"]["error"]
    assert not (site.folder / "master").exists()


def test_a_host_without_gpuwhy_says_so(site):
    process = start(site, "live", program="~/missing")
    assert read_until(process, "down", "~/missing is not installed there")["gpus"] == []
    assert process.wait() == 1


def test_a_watch_survives_the_server_going_away(site):
    process = start(site, "live", "--watch=0.2")
    read_until(process, "up")
    site.stop_server()
    os.kill(remote_pid(site), signal.SIGKILL)
    assert read_until(process, "down", "Connection refused")["gpus"] == []
    site.start_server()
    assert read_until(process, "up")["gpus"]


@pytest.mark.parametrize(("interval", "ending"), [("0.2", signal.SIGKILL), ("1h", signal.SIGTERM)])
def test_the_remote_program_ends_with_us(site, interval, ending):
    process = start(site, "live", f"--watch={interval}")
    read_until(process, "up")
    assert process_state(remote_pid(site))
    process.send_signal(ending)
    until(lambda: not process_state(remote_pid(site)))


def test_top_shows_a_live_host_beside_a_dead_one(site):
    ours, theirs = pty.openpty()
    words = ["top", "--ssh", "closed,live", "--demo", "--remote-command", site.program]
    screen = {"TERM": "xterm", "LINES": "24", "COLUMNS": "200", "XDG_CONFIG_HOME": str(site.folder)}
    top = site.spawn(*words, variables=screen, stdin=theirs, stdout=theirs)
    os.close(theirs)
    os.set_blocking(ours, False)
    drawn = bytearray()

    def shows_both():
        with contextlib.suppress(BlockingIOError):
            drawn.extend(os.read(ours, 65536))
        return b"refused" in drawn and b"throttled" in drawn

    until(shows_both)
    os.write(ours, b"q")
    assert top.wait(30) == 0
    os.close(ours)
    until(lambda: not process_state(remote_pid(site)))
