"""ps, kill and free. Only children of these tests are ever signalled."""

import json
import os
import pty
import re
import select
import signal
import subprocess
import sys
import threading

import pytest
from driving import GPUWHY
from sysfs import write

CONTAINER = "ab" * 32
CHILD = """
import os, signal, sys
device, *traits = sys.argv[1:]
held = open(device)
if "stubborn" in traits:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
if "nobody" in traits:
    os.setuid(65534)
print(flush=True)
sys.stdin.read()
"""


def spawn(node, *traits, device=None):
    """A real process that holds a stand-in device file open, and ends when its input does."""
    if device is None:
        device = node.folder / "dev/nvidia0"
        device.parent.mkdir(exist_ok=True)
        device.touch()
    child = node.spawn(
        [sys.executable, "-c", CHILD, device, *traits], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    assert child.stdout.readline() == b"\n"
    threading.Thread(target=child.wait, daemon=True).start()
    return child


def play(node, *cards):
    return node.play("".join(cards), host="")


def on_card(node, *traits, **options):
    child = spawn(node, *traits, **options)
    play(node, card("holding", real(child.pid), real(spawn(node).pid, memory_mib=1024)))
    return child


def free(node, *words):
    return [gpu["index"] for gpu in node.cards("free", *words)]


def table(title, **keys):
    return f"[[{title}]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())


def card(load, *parts, values="", **keys):
    return table("gpu", load=load, **keys) + f"set = {{ {values} }}\n" + "".join(parts)


def process(pid, **keys):
    return table("gpu.process", **{"pid": pid, "user": "ml", "command": "python", "memory_mib": 2048, **keys})


def real(pid, memory_mib=2048):
    return table("gpu.process", pid=pid, memory_mib=memory_mib, while_alive=True)


def fault(**keys):
    return table("gpu.fault", **keys)


NO_SHARES = fault(call="nvmlDeviceGetProcessUtilization", effect="error", code="not_supported")


def refused(node, child, reason, *options):
    assert reason in node.run("kill", child.pid, *options, status=1).stderr
    with pytest.raises(subprocess.TimeoutExpired):
        child.wait(0.1)


def fake_process(node, pid, cgroup):
    proc = node.folder / "proc"
    node.environment["GPUWHY_PROCFS"] = str(proc)
    write(proc, {"uptime": "1000 0"})
    stat = f"{pid} (python) S 1" + " 1" * 40
    write(proc / str(pid), {"stat": stat, "status": f"Uid:\t{os.getuid()}", "cgroup": f"0::{cgroup}"})
    (proc / str(pid) / "cmdline").write_text("python\0train.py\0")


def test_an_owner_reaches_every_surface(node):
    fake_process(node, 4242, f"/system.slice/docker-{CONTAINER}.scope")
    write(node.folder / "root/var/lib/docker/containers" / CONTAINER, {"config.v2.json": '{"Name": "/vllm"}'})
    node.environment["GPUWHY_ROOTFS"] = str(node.folder / "root")
    play(node, card("decode", table("gpu.process", pid=4242), table("gpu.process", pid=4243)))
    named, gone = node.json()["gpus"][0]["processes"]
    assert {key: value for key, value in named["owner"].items() if value} == {
        "label": "docker:vllm",
        "container_runtime": "docker",
        "container_id": CONTAINER,
        "container_name": "vllm",
    }
    assert [key for key, value in gone["owner"].items() if value] == ["why_unknown"]

    recording, page = node.folder / "a.gpuwhy", node.folder / "a.html"
    node.run("record", "-o", recording, "--duration", "300ms", "--interval", "100ms")
    for words in ([], ["ps"], ["explain", recording, "--html", page], ["history", recording, "--processes"]):
        assert "docker:vllm" in node.run(*words).stdout, words
    assert "docker:vllm" in page.read_text()


def test_ps_shows_a_real_process_in_full(node):
    child = on_card(node, "x" * 300)
    row = next(p for p in node.json("ps")["processes"] if p["pid"] == child.pid)
    assert (row["gpu"], row["uid"], row["memory_bytes"], row["orphan"]) == (0, os.getuid(), 2 << 30, False)
    assert row["age_seconds"] >= 0
    assert row["cpu_cores"] >= 0
    assert "x" * 300 in node.run("ps").stdout
    assert len(node.json("ps", "--user", os.getuid())["processes"]) == 2
    assert node.json("ps", "--user", "no-such-user")["processes"] == []


def test_ps_survives_hostile_names(node):
    hostile = b'\xf8"\n\x1b[2J'.hex()
    play(
        node,
        card(
            "holding",
            table("gpu.process", pid=7, user_hex=hostile, command_hex=hostile, cgroup="/\x1b.service"),
        ),
    )
    text = node.run("ps").stdout
    assert "\x1b" not in text
    assert len(text.splitlines()) == 2
    assert node.json("ps")["processes"][0]["command"] == '\ufffd"\n\x1b[2J'


def test_ps_says_which_cards_it_cannot_list(node):
    play(node, card("holding", process(7)), card("idle", fault(effect="error", code="gpu_is_lost")))
    assert "GPU 1 is lost" in node.run("ps").stderr
    assert node.json("ps")["unlisted_gpus"] == [1]


def test_the_demo_has_owners_and_a_stale_orphan(node):
    labels = {p["owner"]["label"] for p in node.json("ps", "--demo")["processes"]}
    assert {"slurm:8812", "docker:vllm", "embed.service", None} <= labels
    done = node.run("ps", "--stale", "--demo")
    assert "30 s" in done.stderr
    assert "SIMULATED" in done.stderr
    assert [("(orphan)" in line, line.split()[1]) for line in done.stdout.splitlines()[1:]] == [
        (False, "28360"),
        (True, "9377"),
    ]


BURST = table("gpu.phase", seconds=12) + table("gpu.phase", seconds=1, load="matmul") + table("gpu.phase")
FALLS_OFF = fault(effect="error", code="gpu_is_lost", from_seconds=10)


@pytest.mark.parametrize(
    ("cards", "stale", "unknown"),
    [
        pytest.param([card("holding", process(7))], [7], [], id="idle card"),
        pytest.param([card("holding", process(7), NO_SHARES)], [7], [], id="idle card without shares"),
        pytest.param([card("matmul", process(7), process(8, sm=0))], [8], [], id="beside a busy one"),
        pytest.param([card("matmul", process(7), process(8, sm=0), NO_SHARES)], [], [7, 8], id="no shares"),
        pytest.param([card("holding", process(7), BURST)], [], [], id="one burst"),
        pytest.param([card("video", process(7, sm=0))], [], [], id="encoding"),
        pytest.param([card("holding", process(7, command="/usr/lib/Xorg"))], [], [], id="display server"),
        pytest.param([card("holding", process(7, from_seconds=20))], [], [], id="newcomer"),
        pytest.param([card("holding", process(7, until_seconds=20))], [], [], id="gone"),
        pytest.param([card("holding", process(7)), card("matmul", process(7))], [], [], id="busy elsewhere"),
        pytest.param(
            [card("holding", process(7)), card("holding", process(7), FALLS_OFF)],
            [],
            [7],
            id="other card lost",
        ),
    ],
)
def test_what_is_stale(node, cards, stale, unknown):
    scenario = play(node, *cards)
    for narrowing in [], ["--gpu", "0"]:
        result = node.json("ps", "--stale", f"--demo={scenario}", *narrowing)
        assert [sorted({p["pid"] for p in result[key]}) for key in ("processes", "unknown")] == [
            stale,
            unknown,
        ]


def test_stale_watches_a_real_process_and_doubts_a_short_window(node):
    child = on_card(node)
    done = node.run("ps", "--stale=1s")
    assert str(child.pid) in done.stdout
    assert "watching for 1" in done.stderr
    assert "watch for longer" in done.stderr


def test_kill_ends_a_process_and_measures_the_memory(node):
    child = on_card(node, "a-marker")
    done = node.run("kill", child.pid, "--yes")
    assert child.wait(5) == -signal.SIGTERM
    assert "a-marker" in done.stdout
    assert "GPU 0: 2.0 GiB freed, 1.0 GiB still in use" in done.stdout


def test_kill_follows_an_ignored_term_with_kill(node):
    child = on_card(node, "stubborn")
    done = node.run("kill", child.pid, "--yes", "--grace", "200ms")
    assert "ended after KILL" in done.stdout
    assert child.wait(5) == -signal.SIGKILL


def test_kill_reports_memory_that_stays(node):
    child = spawn(node)
    play(node, card("holding", table("gpu.process", pid=child.pid)))
    assert "nothing freed" in node.run("kill", child.pid, "--yes").stdout


def answer_kill(node, child, answer, meanwhile=lambda: None):
    keyboard, terminal = pty.openpty()
    with subprocess.Popen(
        [GPUWHY, "kill", str(child.pid)],
        env=node.environment,
        stdin=terminal,
        stdout=subprocess.PIPE,
        stderr=terminal,
    ) as asking:
        try:
            seen = b""
            while b"[y/N]" not in seen:
                assert select.select([keyboard], [], [], 30)[0], seen
                seen += os.read(keyboard, 4096)
            meanwhile()
            os.write(keyboard, answer)
            return asking.wait(30)
        finally:
            os.close(keyboard)
            os.close(terminal)


def test_kill_asks(node):
    child = on_card(node)
    refused(node, child, "--yes")
    for answer in (b"n\n", b"\n", b"\x04"):
        assert answer_kill(node, child, answer) == 1
    assert child.returncode is None
    assert answer_kill(node, child, b"Y\n") == 0
    assert child.wait(5) == -signal.SIGTERM


def test_kill_of_a_process_that_left_during_the_question(node):
    child = on_card(node)
    assert answer_kill(node, child, b"y\n", lambda: (child.stdin.close(), child.wait(5))) == 1
    assert child.returncode == 0


def test_kill_spares_a_namesake_without_the_device(node):
    child = on_card(node, device=os.devnull)
    refused(node, child, "will not signal", "--yes", "--force")


def test_kill_spares_a_process_that_the_driver_does_not_list(node):
    child = spawn(node)
    play(node, card("idle"))
    refused(node, child, "not on any GPU", "--yes", "--force")


def test_kill_spares_the_namesake_of_a_simulated_process(node):
    child = spawn(node)
    play(node, card("holding", process(child.pid)))
    refused(node, child, "not a process of this machine", "--yes", "--force")
    node.run("kill", child.pid, "--yes", "--demo", status=2)


def test_kill_distrusts_another_proc(node):
    child = on_card(node)
    fake_process(node, child.pid, "/")
    (node.folder / f"proc/{child.pid}/fd").symlink_to(f"/proc/{child.pid}/fd")
    refused(node, child, "PID namespace", "--yes", "--force")


@pytest.mark.skipif(os.getuid() != 0, reason="only root can start another user's process")
def test_another_users_process_needs_force(node):
    child = on_card(node, "nobody")
    try:
        os.readlink(f"/proc/{child.pid}/fd/0")
    except PermissionError:
        refused(node, child, "will not signal", "--yes", "--force")
        return
    refused(node, child, "--force", "--yes")
    node.run("kill", child.pid, "--yes", "--force")
    assert child.wait(5) == -signal.SIGTERM


@pytest.mark.parametrize(
    "words",
    [
        "kill",
        "kill x",
        "kill 0",
        "ps --stale=0",
        "ps --stale 5",
        "free -n 0",
        "free -n 1.5",
        "free --fits 20",
    ],
)
def test_wrong_calls(node, words):
    play(node, card("idle"))
    done = node.run(*words.split(), status=2)
    assert (done.stdout, done.stderr.count("\n")) == ("", 1)


def test_free_prints_uuids(node):
    desktop = process(8, command="Xorg", type="graphics", memory_mib=300)
    play(node, card("desktop", desktop), card("holding", process(7)), card("idle", count=2))
    uuids = [gpu["uuid"] for gpu in node.json()["gpus"]]
    assert node.run("free").stdout == f"{uuids[2]},{uuids[3]},{uuids[0]}\n"
    assert node.run("free", "-n", "1", "--gpu", "1,3").stdout == f"{uuids[3]}\n"
    for form in ([], ["--json"]):
        done = node.run("free", "-n", "4", *form, status=1)
        assert done.stdout == ""
        assert "3 cards free, 4 needed (1: in use)" in done.stderr
    assert re.fullmatch(r"GPU-[-0-9a-f]{36}\n", node.run("free", "--demo").stdout)


@pytest.mark.parametrize(
    ("unfit", "reason"),
    [
        (card("idle", fault(effect="error", code="gpu_is_lost")), "lost"),
        (card("idle", fault(effect="hang", call="nvmlDeviceGetUtilizationRates")), "unresponsive"),
        (card("idle", values="compute_mode = 2"), "prohibited"),
        (card("idle", values='utilization = "unsupported"', model="a100"), "unknown"),
        (card("idle", fault(effect="error", call="nvmlDeviceGetComputeRunningProcesses")), "unknown"),
        (card("idle", values="memory_used_mib = 400"), "unlisted"),
        (card("holding", process(7), values="compute_mode = 3"), "exclusive"),
        (card("matmul", process(7)), "too busy"),
        (card("holding", process(7, memory_mib=79000)), "too little"),
        (card("idle", mig=True), "MIG"),
    ],
    ids=lambda value: value.split()[-1] if len(value) < 20 else "card",
)
def test_cards_that_are_never_free(node, unfit, reason):
    play(node, unfit)
    done = node.run("free", "--fits", "10GiB", status=1)
    assert done.stdout == ""
    assert reason in done.stderr


def test_fits_adds_shared_cards_least_loaded_first(node):
    play(
        node,
        card("starved", process(7)),
        card("holding", process(8)),
        card("idle", values="compute_mode = 3"),
        card("idle", model="t4"),
    )
    assert free(node) == [2, 3]
    assert free(node, "--fits", "20GiB") == [2, 1, 0]


def test_a_mig_instance_comes_alone(node):
    instances = [table("gpu.instance", profile="2g.20gb", id=3 + slot, slot=slot) for slot in range(3)]
    split = card("idle", *instances, process(7, instance=3))
    play(node, split)
    assert node.run("free").stdout == node.json()["gpus"][0]["instances"][1]["uuid"] + "\n"
    assert "alone" in node.run("free", "-n", "2", status=1).stderr
    play(node, split, card("idle"))
    assert free(node) == [1]


def test_free_waits(node):
    child = spawn(node)
    play(node, card("matmul", real(child.pid)))
    done = node.run("free", "--wait=200ms", status=1)
    assert done.stdout == ""
    assert "gave up after 200 ms" in done.stderr
    assert "cannot help" in node.run("free", "--wait", "-n", "2", status=1).stderr
    waiting = node.start("free", "--wait=30s", stderr=subprocess.PIPE)
    assert b"waiting" in waiting.stderr.readline()
    child.stdin.close()
    assert waiting.communicate(timeout=40)[0].startswith(b"GPU-")
