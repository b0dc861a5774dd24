"""The agent's history in `history`, `explain`, `ps --stale` and `top`."""

import contextlib
import datetime
import os
import subprocess

import pytest
from driving import GPUWHY, strict_json
from serving import serve
from terminal import Terminal

STRANGER = 54321
NODE = """
[[gpu]]
load = "decode"
set = { power_watts = 432 }
[[gpu.process]]
pid = 7
user = "ml"
command = "serve --key hunter2"
[[gpu]]
load = "holding"
[[gpu.process]]
pid = 8
user = "ml"
command = "notebook"
memory_mib = 9000
"""


def lines(text):
    return [strict_json(line) for line in text.splitlines()]


def test_history_and_explain_read_a_running_agent_and_a_stopped_one(node):
    node.play(NODE)
    assert "no agent is running" in node.run("history", status=1).stderr
    agent = serve(node, config='[history]\ncommit_every = "1h"')
    agent.wait_for_samples(3)
    node.play("[[gpu]]")  # So that no answer can come from watching.
    frames = lines(node.run("history", "--json").stdout)
    assert len(frames) >= 4
    assert {frame["gpus"][0]["metrics"]["power_watts"] for frame in frames} == {432}
    assert "process 7 (serve)" in node.run("history", "--events").stdout
    [card] = node.cards("explain", "--since", "1h", "--gpu", "0")
    assert (card["verdict"]["kind"], card["metrics"]["power_watts"]) == ("memory_bound", pytest.approx(432))
    assert "--duration" in node.run("explain", "--since", "1h", "--duration", "1s", status=2).stderr
    agent.stop()
    assert lines(node.run("history", "--json", "--data-dir", agent.data_dir).stdout)[: len(frames)] == frames


def test_an_agent_without_history_says_so(node):
    node.play(NODE)
    node.environment["STATE_DIRECTORY"] = str(node.folder / "data")  # Where it would keep one.
    serve(node, "--no-data")
    assert "keeps no history" in node.run("explain", "--since", "1h", status=1).stderr
    assert not (node.folder / "data").exists()


def test_stale_answers_from_the_history_when_that_covers_the_window(node):
    node.play(NODE)
    agent = serve(node, interval="1s")
    watching = node.start("ps", "--stale=1h", stderr=subprocess.PIPE)
    assert b"does not cover the last" in watching.stderr.readline()
    watching.kill()
    agent.wait_for_samples(2)
    done = node.run("ps", "--stale=1s", "--json")
    assert "comes from the agent's history" in done.stderr
    assert [process["pid"] for process in strict_json(done.stdout)["processes"]] == [8]
    by_folder = node.run("ps", "--stale=1s", "--data-dir", agent.data_dir, "--user", "nobody,ml")
    assert "comes from the agent's history" in by_folder.stderr and "notebook" in by_folder.stdout


def test_explain_tells_of_the_faults_of_its_time_and_finds_last_night(node):
    # Simulated time starts now, and runs ahead by a day.
    agent = serve(node, "--demo=sick", "--speed", "1000000", interval="30m")
    # At this pace the disk falls behind and samples are left out, so the history has gaps.
    taken, dropped = "gpuwhy_agent_samples_total", "gpuwhy_agent_history_dropped_frames_total"
    agent.scrape_until(lambda scrape: scrape.value(taken) - scrape.value(dropped) > 52)
    agent.stop()
    history = ["--data-dir", agent.data_dir]
    frames = lines(node.run("history", "--json", "--since", "1d", *history).stdout)
    report = node.json("explain", "--since", "1d", "--gpu", "0,2", *history)
    assert [note[:5] for note in report["notes"] if "Xid 48" in note] == ["GPU 2"]
    assert not any(note.startswith("GPU 0") for note in report["notes"])

    end = datetime.datetime.fromisoformat(frames[-1]["time"])
    soon = end + datetime.timedelta(minutes=40)
    night = lines(node.run("history", "--json", "--since", f"{soon:%H:%M}", *history).stdout)
    since = soon.replace(second=0, microsecond=0) - datetime.timedelta(days=1)
    times = [frame["time"] for frame in frames if datetime.datetime.fromisoformat(frame["time"]) >= since]
    assert [frame["time"] for frame in night] == times and len(times) < len(frames)


def test_explain_says_so_when_the_frames_of_its_time_were_deleted(node):
    config = '[history]\nkeep_frames = "1h"'
    agent = serve(node, "--demo=idle", "--speed", "1000000", interval="1m", config=config)
    agent.wait_for_samples(100)
    agent.stop()
    first = lines(
        node.run("history", "--json", "--since", "1d", "--step", "10m", "--data-dir", agent.data_dir).stdout
    )[0]
    refused = node.run("explain", "--until", first["time"], "--data-dir", agent.data_dir, status=1)
    assert "were deleted" in refused.stderr


def test_top_goes_back_to_before_it_started(node):
    node.play(NODE)
    agent = serve(node)
    agent.wait_for_samples(2)
    node.play('[[gpu]]\nload = "decode"\nset = { power_watts = 567 }\n')
    with contextlib.closing(Terminal(node)) as terminal:
        terminal.top()
        terminal.wait_for("567", gone="notebook")
        terminal.keys("Home")
        terminal.wait_for("432", "notebook")
        terminal.quit()
        terminal.top("--since", "1h")
        terminal.wait_for("REPLAY", "432")
        terminal.quit()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
@pytest.mark.threaded
def test_another_user_sees_only_their_own_arguments_and_cannot_release(node):
    node.folder.chmod(0o755)

    def as_stranger(*words):
        environment = node.environment | {"GPUWHY_SOCKET": "agent.sock"}
        try:
            return subprocess.run(
                [GPUWHY, *words],
                cwd=node.folder,
                env=environment,
                user=STRANGER,
                capture_output=True,
                text=True,
            )
        except PermissionError:
            pytest.skip("the build is closed to other users")

    as_stranger("--version")
    own = node.spawn_on_card(["sleep", "86399"], user=STRANGER)
    node.play(f"{NODE}[[gpu.process]]\npid = {own.pid}\n")
    agent = serve(node)
    agent.wait_for_samples(4)
    seen = lines(as_stranger("history", "--json").stdout)
    commands = {
        process["command"] for frame in seen for card in frame["gpus"] for process in card["processes"]
    }
    assert commands == {"serve", "notebook", "sleep 86399"}
    assert len(seen) >= 5
    whole = lines(node.run("history", "--json").stdout)
    assert [frame["time"] for frame in seen] == [frame["time"] for frame in whole[: len(seen)]]
    assert whole[0]["gpus"][0]["processes"][0]["command"] == "serve --key hunter2"
    assert "process 7" in as_stranger("history", "--events").stdout
    refused = as_stranger("agent", "release")
    assert (refused.returncode, "only root" in refused.stderr) == (1, True)
    assert agent.health()["driver"] == "up"
    agent.stop()
