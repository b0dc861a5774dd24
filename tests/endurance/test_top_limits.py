"""How far back `top` reaches."""

import itertools
import re
import resource
import time

import pytest
from capped import CPU_SECONDS
from driving import MIB, eventually
from pressure import heavy_churn, until_sample
from terminal import Terminal

AT_ONCE = 8


@pytest.fixture
def terminal(capped):
    made = Terminal(capped)
    yield made
    made.close()


def start_top(terminal, *arguments, size=(120, 40)):
    terminal.top(*arguments, size=size)
    terminal.wait_for("quit")
    resource.prlimit(terminal.pid(), resource.RLIMIT_DATA, (256 * MIB, 256 * MIB))
    resource.prlimit(terminal.pid(), resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))


def press(terminal, key):
    """The screen, once the key has changed the time on it."""
    before = terminal.screen().splitlines()[0]
    terminal.keys(key)
    return eventually(lambda: (screen := terminal.screen()).splitlines()[0] != before and screen)


@pytest.mark.parametrize(("seconds", "thinned"), [(24, False), (90, True)])
def test_the_live_past_holds_1_mib(capped, terminal, seconds, thinned):
    """A frame with jobs takes some 36 kB, so 28 fit."""
    capped.play(heavy_churn(seconds, AT_ONCE))
    start_top(terminal, "--interval", "1s")
    started = terminal.screen().splitlines()[0].split()[-1]
    time.sleep(seconds)
    terminal.wait_for(f" {99 + seconds * AT_ONCE}  u0")
    terminal.wait_for("quit", gone=" u0 ")
    terminal.keys("Space")
    terminal.wait_for("PAUSED")
    screen, held = press(terminal, "Home"), []
    assert screen.splitlines()[0].split()[-1] <= started
    while (job := re.search(r"(\d+)  u0 ", screen)) or not held:
        held += [(int(job[1]) - 100) // AT_ONCE] if job else []
        screen = press(terminal, "Right")
    if thinned:
        gaps = [later - earlier for earlier, later in itertools.pairwise(held)]
        assert 18 <= len(held) <= MIB // (4000 * AT_ONCE) and held[-1] == seconds - 1, held
        assert gaps[-5:] == [1] * 5 and min(gaps[:3]) > 3, held
    else:
        assert held == list(range(seconds))


def drawn_columns(screen, title):
    """In the lowest row of that graph, which is on the left."""
    box = screen[screen.index(f"╭ {title}") :].partition("\n╰")[0]
    return len(re.findall("[⠁-⣿]", box.splitlines()[-1].split("│")[1]))


def test_the_graphs_of_a_process_and_an_instance_reach_back_2500_frames(capped, terminal):
    capped.play("""
        [[gpu]]
        instance = [{profile = "3g.40gb", id = 1, load = "matmul"}]
        process = [{pid = 4242, user = "ml", command = "job", instance = 1}]
    """)
    agent = capped.serve("--speed", 200, interval="1s")
    for count in range(1000, 5000, 1000):
        until_sample(agent, count)
    agent.stop()
    start_top(terminal, agent.data_dir / "history.gpuwhy")
    terminal.keys("Down", "Enter", "-", "-", "-")
    # A graph has 56 columns, and a column two dots.
    assert drawn_columns(terminal.wait_for("is 10 s", "Command"), "GPU memory") == 56
    terminal.keys("-")
    assert drawn_columns(terminal.wait_for("is 30 s"), "GPU memory") == pytest.approx(2500 / 60, abs=1.5)
    terminal.keys("Escape")
    terminal.wait_for("quit", gone="Command")
    terminal.resize(69, 120)
    terminal.keys("e")
    assert drawn_columns(terminal.wait_for("╭ 0."), "0.") == 0
    terminal.keys("+")
    assert drawn_columns(terminal.wait_for("is 10 s", "╭ 0."), "0.") > 60
