"""`gpuwhy gpustat`. tests/integration/test_gpustat_peer.py compares it with the real one."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from driving import GPUWHY, eventually, strict_json
from terminal import process_state

CARD = """
[[gpu]]
model = "rtx4090"
[gpu.set]
utilization = 0.57
temperature_celsius = 61
fan = 0.58
power_watts = 299.9
memory_used_mib = 2000
"""
USER = Path("/proc/self").owner()


def play_with(node, command, **options):
    pid = node.spawn_on_card(command, stdin=subprocess.PIPE, **options).pid
    node.play(f"{CARD}[[gpu.process]]\npid = {pid}\nmemory_mib = 1234\n")
    return pid


def test_a_link_named_gpustat_prints_its_lines(node):
    pid = play_with(node, ["cat"])
    link = node.folder / "gpustat"
    link.symlink_to(GPUWHY)
    header, line = subprocess.check_output([link, "-a"], env=node.environment, text=True).splitlines()
    assert re.fullmatch(rf"{re.escape(os.uname().nodename)} +\w{{3}} \w{{3}} .* \d{{4}}  580\.65\.06", header)
    assert line == (
        "[0] NVIDIA GeForce RTX 4090 | 61°C,  58 %,  57 % (E:   0 %  D:   0 %),  299 / 450 W "
        f"|  2000 / 24564 MB | {USER}:cat/{pid}(1234M)"
    )
    assert subprocess.check_output([link, "--version"], text=True).startswith("gpustat 1.1.1 (gpuwhy ")
    assert node.violations() == []


def test_it_asks_the_driver_only_for_what_it_shows(node):
    play_with(node, ["cat"])
    node.run("gpustat")
    calls = " ".join(node.calls())
    assert "GetUtilizationRates" in calls and "GetComputeRunningProcesses" in calls
    assert not re.search("Gpm|Power|Fan|coder|ProcessUtilization|FieldValues|Clock|Pcie", calls)
    node.log.unlink()
    node.run("gpustat", "--no-processes")
    assert "Processes" not in " ".join(node.calls())


def test_json_has_a_busy_process_with_its_arguments_and_host_figures(node):
    command = ["sh", "-c", "while :; do :; done", "two words", ""]
    pid = play_with(node, command)

    def once_it_has_run():
        [process] = node.cards("gpustat")[0]["processes"]
        return process["cpu_percent"] > 0 and process

    process = eventually(once_it_has_run)
    resident = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")
    assert process["cpu_memory_usage"] == pytest.approx(resident, rel=0.3)
    assert process["cpu_percent"] < 150
    assert (process["command"], process["full_command"], process["pid"]) == ("sh", command, pid)


def test_hostile_arguments_stay_text(node):
    name = b"evil\x1b[2J\n\xff\xe2\x80\xae"
    pid = play_with(node, [name], executable="cat")
    eventually(lambda: process_state(pid) == "S")
    text = node.run("gpustat", "-cf").stdout
    assert len(text.splitlines()) == 3 and "evil" in text and not re.search("[\x1b\u202e]", text)
    raw = node.run("gpustat", "--json").stdout
    assert raw.isascii() and os.fsencode(strict_json(raw)["gpus"][0]["processes"][0]["command"]) == name


@pytest.mark.threaded
def test_sick_cards_keep_their_lines_and_debug_says_why(node):
    done = node.run("gpustat", "--demo=faults", "--no-header", "--debug")
    names = [line[4:].split("|")[0].strip() for line in done.stdout.splitlines()]
    assert names[1:] == ["((GPU is lost))", "((Not responding))", "((Insufficient Permissions))"]
    assert "SIMULATED" in done.stderr and "GPU 2: unresponsive" in done.stderr


def test_the_demo_has_processes_and_is_marked(node):
    assert re.search(r"SIMULATED\n.* ml:python/41210\(", node.run("gpustat", "--demo", "-a").stdout)
    assert node.json("gpustat", "--demo")["simulated"] is True


@pytest.mark.parametrize(
    "words, status, cause",
    [
        (["--nonesuch"], 2, "no option '--nonesuch'"),
        (["-cx"], 2, "no option '-x'"),
        (["--show"], 2, "could be --show-all or"),
        (["extra"], 2, "unexpected 'extra'"),
        (["--id"], 2, "--id needs a value"),
        (["--json=1"], 2, "takes no value"),
        (["-P", "watts"], 2, "'watts' is not one of"),
        (["-i", "soon"], 2, "'soon' is not a number"),
        (["--gpuname-width", "-1"], 2, "'-1' is not a whole number"),
        (["--print-completion", "tcsh"], 2, "bash|zsh|fish"),
        (["--id", "0,"], 1, "--id: '' is not"),
        (["--id", "7"], 1, "--id: there is no GPU 7"),
        (["--json", "-i"], 1, "exclude each other"),
    ],
)
def test_a_wrong_call_names_its_cause(node, words, status, cause):
    node.play(CARD)
    done = node.run("gpustat", *words, status=status)
    assert done.stdout == "" and cause in done.stderr


def test_without_a_driver_it_fails_and_mentions_the_demo(node):
    node.play(CARD, top='[driver]\ninit_error = "not_loaded"')
    assert "--demo" in node.run("gpustat", status=1).stderr


def test_watching_flushes_each_frame_and_ends_quietly_on_a_closed_pipe(node):
    node.play(CARD)
    watching = node.start("gpustat", "--no-header", "-i", "0.1", stderr=subprocess.PIPE)
    assert [watching.stdout.readline()[:3] for _ in range(3)] == [b"[0]"] * 3
    watching.stdout.close()
    assert (watching.wait(60), watching.stderr.read()) == (-signal.SIGPIPE, b"")


def test_a_terminated_watch_gives_the_screen_back(node):
    node.play(CARD)
    node.environment["FORCE_COLOR"] = "1"
    watching = node.start("gpustat", "-i", "3600")
    assert watching.stdout.readline().startswith(b"\x1b[?1049h")
    watching.terminate()
    assert b"\x1b[?1049l" in watching.stdout.read() and watching.wait(60) == 0


def test_a_watch_ends_quietly_on_a_closed_pipe_where_sigpipe_is_ignored(node):
    node.play("[[gpu]]")
    watching = node.start("gpustat", "-i", "0.1", stderr=subprocess.PIPE, restore_signals=False)
    watching.stdout.readline()
    watching.stdout.close()
    assert (watching.stderr.read(), watching.wait(timeout=30)) == (b"", 0)
