"""`gpuwhy` without a command: its verdicts, JSON and screen, and what all commands share."""

import fcntl
import os
import pty
import re
import signal
import struct
import subprocess
import termios

import pytest
from driving import GPUWHY, MIB, ROOT, strict_json

VERDICTS = [
    "compute_bound",
    "memory_bound",
    "communication_bound",
    "input_bound",
    "underfilled",
    "throttled",
    "idle_holding",
    "idle",
    "busy",
    "unknown",
]
USERS = ["ml", "serving", "nlp", "vision", "physics", "research"]


def on_terminal(node, *arguments, rows=24, columns=80, **variables):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))
    program = node.spawn([GPUWHY, *arguments], stdout=theirs, env=node.environment | variables)
    os.close(theirs)
    output = b""
    with open(ours, "rb", buffering=0) as terminal:
        try:
            while block := terminal.read(65536):
                output += block
        except OSError:  # How a terminal says that its other end has closed.
            pass
    assert program.wait() == 0
    return output.decode()


@pytest.mark.parametrize("kind", VERDICTS)
def test_each_verdict_has_a_scenario_that_gives_it(node, kind):
    frame = node.json(f"--demo={kind}")
    verdict = frame["gpus"][0]["verdict"]
    assert frame["simulated"] is True
    assert verdict["kind"] == kind and verdict["evidence"]
    assert verdict["advice"] or kind == "idle"


@pytest.mark.parametrize(
    ("scenario", "kind", "advice"),
    [
        ("compute_bound", "compute_bound", "well used"),
        ("memory_bound", "memory_bound", "batch size.*quantize.*KV cache"),
        ("communication_bound", "communication_bound", "Overlap.*compress.*fabric"),
        ("input_bound_cpu", "input_bound", "loader workers"),
        ("underfilled", "underfilled", "larger batch"),
        ("throttled", "throttled", "cooling"),
    ],
)
def test_high_utilization_hides_six_different_limits(node, scenario, kind, advice):
    card = node.cards(f"--demo={scenario}")[0]
    assert card["metrics"]["utilization_ratio"] >= 0.9
    assert (card["verdict"]["kind"], card["verdict"]["basis"]) == (kind, "counters")
    assert re.search(r"\d", card["verdict"]["evidence"][0])
    assert re.search(advice, " ".join(card["verdict"]["advice"]))


@pytest.mark.parametrize("kind", ["idle_holding", "input_bound"])
def test_a_moment_proves_no_idleness(node, kind):
    verdict = node.cards(f"--demo={kind}")[0]["verdict"]
    advice = " ".join(verdict["advice"])
    assert verdict["confidence"] == "low" and "gpuwhy explain" in advice
    assert not re.search(r"\b(kill|end PID)", advice)


def test_an_h100_gives_sixty_metrics_in_base_units(node):
    values = "power_watts = 612.4, sm_clock_mhz = 1755, pcie_rx_bytes_per_second = 2e9, "
    values += "nvlink_tx_bytes_per_second = 3e10, nvlink_replays = 7, ecc_corrected = 3, clock_reasons = 4"
    node.play(f'[[gpu]]\nload = "matmul"\nset = {{ {values} }}')
    frame = node.json()
    [card] = frame["gpus"]
    metrics = card["metrics"]
    assert len(metrics) >= 60 and not metrics.keys() & card["absent"].keys()
    catalogue = {m["name"] for m in node.json("metrics")["metrics"] if m["layer"] == "gpu"}
    of_other_vendors = {f"{engine}_engine_ratio" for engine in ("graphics", "compute", "copy", "video")}
    of_other_vendors |= {"shared_memory_used_bytes", "shared_memory_total_bytes"}
    of_other_vendors |= {"hotspot_temperature_celsius", "fan_speed_hertz"}
    assert metrics.keys() | card["absent"].keys() | of_other_vendors == catalogue
    expected = {
        "power_watts": 612.4,
        "sm_clock_hertz": 1755e6,
        "pcie_rx_bytes_per_second": 2e9,
        "nvlink_tx_bytes_per_second": 3e10,
        "memory_total_bytes": 81559 * MIB,
        "nvlink_replays_total": 7,
        "ecc_corrected_errors_total": 3,
        "nvlink_links_up": 18,
        "clock_event_power_cap": 1,
        "clock_event_sw_thermal": 0,
        "flops_utilization_ratio": metrics["tensor_active_ratio"] * 1755 / 1830,
    }
    assert {name: metrics[name] for name in expected} == pytest.approx(expected, rel=1e-5)
    assert card["absent"]["fan_ratio"] == "unsupported"
    assert (frame["host"]["driver_version"], frame["host"]["cuda_version"], card["compute_mode"]) == (
        "580.65.06",
        "13.0",
        "default",
    )
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", frame["time"])
    assert node.violations() == [] and node.calls()[-1].startswith("nvmlShutdown")


def test_a_card_without_counters_still_gives_link_traffic(node):
    path = node.play(
        '[[gpu]]\nmodel = "a100"\nload = "allreduce"\n'
        "set = { nvlink_rx_bytes_per_second = 2e11, pcie_tx_bytes_per_second = 1.024e9 }"
    )
    [card] = node.cards("explain", f"--demo={path}")
    assert card["metrics"]["nvlink_rx_bytes_per_second"] == pytest.approx(2e11, rel=1e-4)
    assert card["metrics"]["pcie_tx_bytes_per_second"] == 1.024e9
    [card] = node.cards()
    assert (card["verdict"]["kind"], card["verdict"]["basis"]) == ("communication_bound", "basic")


def test_the_real_host_is_in_the_frame(node):
    node.play("[[gpu]]", host="")
    host = node.json()["host"]
    assert host["name"] == os.uname().nodename
    assert (
        host["metrics"]["cpu_count"] >= 1
        and host["metrics"]["memory_total_bytes"] > host["metrics"]["memory_used_bytes"]
    )


def test_only_what_is_asked_for_is_read_and_fixed_facts_once(node):
    node.play("[[gpu]]\ncount = 3")
    node.run("--gpu", "1", "--watch=0.1", "--count", "3")
    calls = [call.split() for call in node.calls()]
    names = [call[0] for call in calls]
    assert {call[1] for call in calls} == {"-", "1"}
    assert (names.count("nvmlDeviceGetName"), names.count("nvmlDeviceGetUtilizationRates")) == (1, 3)
    assert not {"nvmlDeviceGetBAR1MemoryInfo", "nvmlDeviceGetFanSpeed", "nvmlDeviceGetPcieThroughput"} & set(
        names
    )
    assert node.violations() == []


def test_eight_cards_and_their_users_fit_80_by_24_in_colour(node):
    screen = on_terminal(node, "--demo")
    plain = re.sub(r"\x1b\[[0-9;]*m", "", screen)
    assert plain != screen and "SIMULATED" in plain
    assert len(plain.splitlines()) < 24 and max(map(len, plain.splitlines())) <= 80
    assert all(re.search(rf"^ +{user} ", plain, re.M) for user in USERS)
    assert re.search(r"^5 +H100 80GB +underfilled +100% +1% ", plain, re.M)


def test_many_processes_still_fit_and_name_every_user(node):
    users = "".join(
        f'[[gpu.process]]\npid = {70000 + 100 * i}\ncount = 25\nuser = "{u}"\ncommand = "job"\n'
        for i, u in enumerate(USERS[:3])
    )
    node.play('[[gpu]]\ncount = 8\nload = "matmul"\nset = { pcie_width = 4 }\n' + users)
    screen = node.run().stdout
    assert len(screen.splitlines()) < 24 and "link_degraded" in screen
    assert [screen.count(f"{user} ×25") for user in USERS[:3]] == [8, 8, 8]


def test_a_larger_terminal_gets_more(node):
    screen = on_terminal(node, "--demo", rows=60, columns=200, NO_COLOR="1")
    assert "\x1b" not in screen
    assert all(word in screen for word in ("TENSOR", "NVLINK", "why:", "try:", "embed_server.py"))


@pytest.mark.parametrize("columns", [1, 7, 40, 79, 81, 100, 133])
def test_no_line_is_wider_than_the_terminal(node, columns):
    screen = node.run("--demo=mixed", COLUMNS=str(columns), LC_ALL="C").stdout
    assert screen.isascii() and 0 < max(map(len, screen.splitlines())) <= columns


def test_cards_are_chosen_by_index_or_uuid(node):
    uuids = [card["uuid"] for card in node.cards("--demo")]
    assert [card["index"] for card in node.cards("--demo", "--gpu", f"6,0-1,{uuids[3]},{uuids[4][:12]}")] == [
        0,
        1,
        3,
        4,
        6,
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--demo --gpu 8", "no GPU 8"),
        ("--demo --gpu GPU-nonesuch", "no card has the UUID"),
        ("--gpu 1,,2", "neither an index nor"),
        ("--gpu", "--gpu"),
        ("--watch=soon", "not a duration"),
        ("--watch=0", "too short"),
        ("--watch 2", "--watch=2"),
        ("--demo=nonesuch", "lively"),
        ("--json=yes", "--json takes no value"),
        ("usage --demo=x", "--demo takes no value"),
        ("--jsn", "no option '--jsn'"),
        ("explian", "no command 'explian'"),
    ],
)
def test_a_wrong_call_exits_2_with_one_line(node, arguments, message):
    done = node.run(*arguments.split(), status=2)
    assert done.stdout == "" and message in done.stderr and done.stderr.count("\n") == 1


@pytest.mark.parametrize("ending", ["interrupt", "closed pipe"])
def test_watching_ends_quietly(node, ending):
    watching = node.start(
        "--demo",
        "--json",
        "--watch=100ms",
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    times = [strict_json(watching.stdout.readline())["time"] for _ in range(3)]
    assert times == sorted(set(times))
    if ending == "interrupt":
        watching.send_signal(signal.SIGINT)
        watching.stdout.read()
    else:
        watching.stdout.close()
    assert watching.wait(30) == (0 if ending == "interrupt" else -signal.SIGPIPE)
    assert watching.stderr.read() == b""


def test_output_that_cannot_be_written_is_an_error(node):
    with open("/dev/full", "w") as full:
        done = subprocess.run([GPUWHY, "--demo"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1 and "No space left" in done.stderr


def test_every_listed_command_has_help_with_examples(node):
    listed = node.run("--help").stdout.split("Commands")[1].split("Options")[0]
    commands = re.findall(r"^  ([\w-]+)", listed, re.M)
    assert {"explain", "metrics"} <= set(commands)
    for command in commands:
        assert f"gpuwhy {command}" in node.run(command, "--help").stdout.split("Examples:")[1]


def test_the_metrics_page_is_current(node):
    assert node.run("metrics", "--markdown").stdout == (ROOT / "docs" / "metrics.md").read_text(), (
        "run make docs"
    )
