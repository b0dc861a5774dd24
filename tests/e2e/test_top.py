"""`gpuwhy top` in tmux. GPUWHY_UPDATE_SCREENS=1 rewrites the golden screens instead of comparing them."""

import os
import re
import shutil
import signal
import subprocess
import tomllib
from pathlib import Path

import pytest
from driving import GPUWHY, children_of, eventually
from terminal import Terminal, process_state

SCREENS = Path(__file__).parent / "screens"
BUSY_CARD = '[[gpu]]\nload = "matmul"\n'


@pytest.fixture
def terminal(node):
    made = Terminal(node)
    yield made
    made.close()


@pytest.fixture
def recording(node):
    """Made by `gpuwhy record --demo --duration 150s`."""
    return shutil.copy(SCREENS / "simulated.gpuwhy", node.folder)


def clock_on(screen):
    return screen.splitlines()[0].split()[-1]


@pytest.mark.parametrize(
    ("name", "size", "options", "keys", "sign"),
    [
        ("main", (200, 60), [], [], "quit"),
        ("main", (184, 39), [], [], "quit"),
        ("main", (80, 24), [], [], "quit"),
        ("main", (40, 12), [], [], "quit"),
        ("ascii", (80, 24), ["--ascii", "--gpu", "4,6"], [], "quit"),
        ("explain", (100, 40), [], ["4", "e"], "Because"),
        ("process", (80, 24), [], ["Down", "Enter"], "Command"),
        ("grouped", (120, 30), [], ["v", "g", "s"], "MEM▼"),
        ("help", (80, 24), [], ["?"], "Processes"),
    ],
)
def test_golden_screens(terminal, recording, name, size, options, keys, sign):
    golden = SCREENS / f"{name}-{size[0]}x{size[1]}.txt"
    terminal.top(recording, *options, size=size)
    terminal.wait_for("quit")
    terminal.keys(*keys)
    screen = terminal.wait_for(sign)
    if os.environ.get("GPUWHY_UPDATE_SCREENS"):
        golden.write_text(screen)
    terminal.wait_for(golden.read_text())
    terminal.quit()


def test_a_recording_is_stepped_played_and_jumped_in(terminal, recording):
    terminal.top(recording)
    last = clock_on(terminal.wait_for("REPLAY", "quit"))
    terminal.keys("Home")
    first = clock_on(eventually(lambda: clock_on(screen := terminal.screen()) != last and screen))
    terminal.keys("Space")
    terminal.wait_for("PLAYING")
    eventually(lambda: clock_on(terminal.screen()) != first)
    terminal.type(f"j{last}")
    eventually(lambda: clock_on(terminal.screen()) == last)
    terminal.keys("Down", "k")
    terminal.wait_for("No signals in a replay")
    terminal.quit()


def test_a_log_shows_its_gap_and_what_it_lacks(terminal, node):
    rows = [
        f"2026/01/31 03:{s // 60:02}:{s % 60:02}.000, 0, {s} %\n" for s in [*range(1, 30), *range(70, 91)]
    ]
    (node.folder / "log.csv").write_text("timestamp, index, utilization.gpu [%]\n" + "".join(rows))
    terminal.top("log.csv", size=(120, 30))
    screen = terminal.wait_for("03:01:30", "90%", "does not list processes", gone="reading")
    assert re.search("[⠁-⣿]{10} {18,21}[⠁-⣿]{10}", screen)
    assert re.search(r"Power +- ", screen)
    terminal.type("j03:00:17")
    terminal.wait_for("03:00:17", "17%")
    terminal.quit()
    terminal.top("log.csv", "--since", "2026-01-31T03:00:23", size=(120, 30))
    assert clock_on(terminal.wait_for("REPLAY", "23%", gone="reading")) == "03:00:23"
    terminal.quit()


def test_the_demo_is_marked_and_has_a_past(terminal):
    terminal.top("--demo", "--interval", "0.2")
    terminal.wait_for("SIMULATED", "compute-bound", "live")
    terminal.keys("[")
    terminal.wait_for("PAUSED")
    terminal.keys("End", "Down", "k")
    terminal.wait_for("live", "No signals under --demo")
    terminal.quit()


def test_colour_follows_no_color_and_glyphs_follow_the_locale(terminal):
    terminal.top("--demo")
    assert not terminal.wait_for("compute-bound").isascii()
    assert "38;5;" in terminal.screen("-e")
    terminal.quit()
    terminal.top("--demo", NO_COLOR="1", LC_ALL="C")
    assert terminal.wait_for("compute-bound").isascii()
    assert not re.search(r"\x1b\[(\d+;)*3[0-8]", terminal.screen("-e"))


def test_a_hung_card_says_since_when_and_the_others_go_on(terminal, node):
    node.play(BUSY_CARD + '[[gpu]]\n[[gpu.fault]]\neffect = "hang"\nfrom_seconds = 1\n')
    terminal.top("--interval", "0.2")
    screen = terminal.wait_for("unresponsive since", "compute-bound")
    eventually(lambda: clock_on(terminal.screen()) != clock_on(screen))
    terminal.wait_for(re.search(r"unresponsive since [\d:]+", screen)[0], "processes are unknown on GPU 1")
    terminal.quit()


def test_keys_work_while_the_driver_starts(terminal, node):
    node.play(BUSY_CARD, top="[driver]\ninit_seconds = 600")
    terminal.top()
    terminal.wait_for("waiting for the driver")
    terminal.keys("?")
    terminal.wait_for("Processes")
    terminal.quit()


def test_a_driver_that_fails_leaves_its_message_on_a_sane_terminal(terminal, node):
    node.play(BUSY_CARD, top='[driver]\ninit_error = "mismatch"')
    terminal.top(size=(300, 30))
    terminal.wait_for("gpuwhy: ", "--demo works", "status=1")
    terminal.expect_sane()


def test_hostile_names_stay_text(terminal, node):
    command = 'a"\n\x1b]2;taken\x07漢字z'.encode().hex()
    node.play(f'[[gpu]]\nname_hex = "f841"\n[[gpu.process]]\npid = 7\nuser = "ml"\ncommand_hex = "{command}"')
    terminal.top()
    terminal.wait_for("\ufffdA", 'a" \ufffd]2;taken\ufffd漢字z')
    assert "taken" not in terminal.tmux("display", "-p", "#{pane_title}")


def test_a_signal_is_sent_only_after_yes(terminal, node):
    job = node.spawn_on_card(["sleep", "600"])
    node.play(f"{BUSY_CARD}[[gpu.process]]\npid = {job.pid}\nwhile_alive = true\n")
    terminal.top("--interval", "0.2")
    terminal.wait_for("sleep 600")
    terminal.keys("Down", "k", "k")
    terminal.wait_for(f"Send KILL to PID {job.pid}")
    terminal.keys("n")
    terminal.wait_for("No signal was sent")
    terminal.keys("k", "t", "y")
    terminal.wait_for("Sent TERM", "No processes")
    assert job.wait(30) == -signal.SIGTERM


def test_a_namesake_that_holds_no_gpu_is_never_signalled(terminal, node):
    other = node.spawn(["sleep", "600"])
    node.play(f"{BUSY_CARD}[[gpu.process]]\npid = {other.pid}\n")
    terminal.top()
    terminal.wait_for(str(other.pid), "COMMAND")
    terminal.keys("Down", "k")
    assert "TERM" not in terminal.wait_for(f"process {other.pid}")
    assert other.poll() is None


def test_the_mouse_selects_and_opens_a_card(terminal, recording):
    terminal.top(recording, size=(80, 24))
    terminal.wait_for("quit")
    for sign in "GPU 3:", "Because":
        terminal.keys("-l", "\x1b[M *'\x1b[M#*'")  # Press and release at column 10, row 7.
        terminal.wait_for(sign)


def test_preferences_are_kept_and_a_bad_file_is_left_alone(terminal, recording):
    terminal.top(recording)
    terminal.wait_for("quit")
    terminal.keys("t")
    terminal.quit()
    assert 'group = "tree"' in terminal.preferences.read_text()
    terminal.preferences.write_text("group = 'user'")
    terminal.top(recording)
    terminal.wait_for("by user")
    terminal.quit()
    terminal.preferences.write_text("group = ")
    terminal.top(recording)
    terminal.wait_for("defaults", "compute-bound")
    terminal.keys("t")
    terminal.quit()
    assert terminal.preferences.read_text() == "group = "


def test_the_preferences_of_the_first_release_still_hold(terminal, recording):
    """That release wrote promises/top-1.toml, with no setting at its default. Never write it anew."""
    terminal.preferences.parent.mkdir(parents=True)
    shutil.copy(Path(__file__).parent / "promises" / "top-1.toml", terminal.preferences)
    kept = tomllib.loads(terminal.preferences.read_text())
    terminal.top(recording, size=(184, 39))
    screen = terminal.wait_for("quit", "RAM▲", "by job")
    assert "╭" not in screen
    assert terminal.tmux("display", "-p", "#{mouse_any_flag}") == "0\n"
    terminal.keys("r")
    terminal.wait_for("RAM▼")
    terminal.quit()
    assert tomllib.loads(terminal.preferences.read_text()).items() >= (kept | {"reverse": False}).items()


def test_resizing_comes_back_to_the_same_screen(terminal, recording):
    terminal.top(recording, size=(184, 39))
    golden = (SCREENS / "main-184x39.txt").read_text()
    terminal.wait_for("quit")
    for size in (1, 1), (2, 50), (300, 2), (39, 11), (500, 150):
        terminal.resize(*size)
    terminal.resize(80, 24)
    terminal.wait_for((SCREENS / "main-80x24.txt").read_text())
    terminal.resize(184, 39)
    terminal.wait_for(golden)
    terminal.quit()


def test_suspending_and_resuming(terminal):
    terminal.top("--demo")
    terminal.wait_for("compute-bound")
    terminal.keys("C-z")
    terminal.wait_for("Stopped")
    terminal.expect_sane()
    terminal.type('fg; echo "status=$?"')
    terminal.wait_for("compute-bound")
    terminal.quit()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT])
def test_a_stop_signal_leaves_a_sane_terminal(terminal, number):
    terminal.top("--demo")
    terminal.wait_for("compute-bound")
    os.kill(terminal.pid(), number)
    terminal.wait_for("status=0")
    terminal.expect_sane()


def test_a_closed_terminal_ends_it_even_without_a_hangup_signal(node):
    controller, line = os.openpty()
    top = node.spawn([GPUWHY, "top", "--demo"], stdin=line, stdout=line, env=node.environment)
    os.close(line)
    seen = b""
    while b"compute-bound" not in seen:
        seen += os.read(controller, 65536)
    drivers = children_of(top.pid)
    assert drivers
    os.close(controller)
    assert top.wait(30) == 0
    eventually(lambda: not any(map(process_state, drivers)))


def test_hosts_over_ssh_with_one_dead(terminal, node):
    ssh = node.folder / "ssh"
    ssh.write_text(
        '#!/bin/sh\nwhile [ "$1" != -- ]; do shift; done\n'
        '[ "$2" = dead ] && { echo "ssh: Connection refused" >&2; exit 255; }\nexec sh -c "exec $3"\n'
    )
    ssh.chmod(0o755)
    terminal.top("--ssh", "dead,alive", "--demo", "--remote-command", GPUWHY, GPUWHY_SSH=ssh)
    terminal.wait_for("2 hosts", "down since", "Connection refused", "1 throttled")
    terminal.keys("Down", "Enter")
    terminal.wait_for("alive (2 of 2)", "SIMULATED", "COMMAND")
    terminal.keys("Down", "k")
    terminal.wait_for("No signals over --ssh")
    terminal.keys("n")
    terminal.wait_for("dead (1 of 2)", "Connection refused", gone="COMMAND")
    terminal.quit()


def test_wrong_calls_and_no_terminal(node):
    assert "--watch" in node.run("top", "--demo", status=1).stderr
    assert "either a file or --demo" in node.run("top", "--demo", "a.csv", status=2).stderr
    assert "goes with a file" in node.run("top", "--demo", "--since", "2h", status=2).stderr
    assert "too short" in node.run("top", "--interval", "1ms", status=2).stderr


def test_a_missing_file_or_terminal_type_is_named(terminal):
    terminal.top("nothing.csv")
    terminal.wait_for("nothing.csv", "status=1")
    # ncurses keeps its unfinished screen when it refuses the type.
    unchecked = terminal.node.environment["ASAN_OPTIONS"] + ":detect_leaks=0"
    terminal.top("--demo", TERM="no-such-terminal", ASAN_OPTIONS=unchecked)
    terminal.wait_for("'no-such-terminal'", "status=1")


def test_a_process_that_wakes_after_sleeping_is_read_again(terminal, node):
    job = node.spawn_on_card(["sh", "-c", "read line; exec sleep 601"], stdin=subprocess.PIPE)
    node.play(f"{BUSY_CARD}[[gpu.process]]\npid = {job.pid}\n")
    terminal.top("--interval", "0.1")
    screen = terminal.wait_for("sh -c read")
    eventually(lambda: clock_on(terminal.screen()) != clock_on(screen))
    job.stdin.close()
    terminal.wait_for("sleep 601", gone="sh -c read")
    job.kill()
    terminal.wait_for(str(job.pid), gone="sleep 601")
