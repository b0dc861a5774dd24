"""What the agent serves for the dashboard. The page itself is tested in web/tests."""

import contextlib
import itertools
import sqlite3
import subprocess
import sys
import time
from datetime import datetime

import pytest
from driving import GPUWHY
from serving import serve, until


def seconds_of(phase):
    start, end = (datetime.fromisoformat(phase[name]) for name in ("start", "end"))
    return (end - start).total_seconds()


def test_the_page_needs_no_token_and_holds_no_data(node):
    node.play('[[gpu]]\nload = "matmul"')
    token = node.folder / "token"
    token.write_text("0123456789abcdef0123456789abcdef")
    token.chmod(0o600)
    agent = serve(node, "--token-file", token, config="[serve]\ntoken_on_loopback = true")
    page = agent.ask("/")
    assert page.status == 200
    assert b"default-src 'none'" in page.body and b"node-1" not in page.body
    assert [agent.ask(f"/api/v1/{route}").status for route in ("verdicts", "throughput")] == [401, 401]


def test_verdicts_follow_a_card_through_its_phases(node):
    phases = '[[gpu.phase]]\nseconds = 60\nload = "matmul"\n[[gpu.phase]]\nload = "stream"\n'
    node.play(f"[[gpu]]\nloop = false\n{phases}[[gpu]]\n")
    agent = serve(node, "--speed", "50", interval="5s")

    def kinds():
        cards = agent.json("/api/v1/verdicts?gpu=0")["gpus"]
        return [phase["kind"] for card in cards for phase in card["phases"]]

    until(lambda: "memory_bound" in kinds())
    assert kinds()[0] == "compute_bound"
    (other,) = agent.json("/api/v1/verdicts?gpu=1")["gpus"]
    assert (other["index"], other["verdict"]["kind"]) == (1, "idle")
    assert agent.json("/api/v1/verdicts?since=3h&until=2h")["gpus"] == []
    assert agent.ask("/api/v1/verdicts?gpu=7").status == 400


def test_a_card_that_is_split_has_the_phases_of_its_verdict(node):
    agent = serve(node, "--demo=mig", "--speed", "50", interval="5s")
    until(
        lambda: any(
            phase["kind"] == card["verdict"]["kind"] == "compute_bound"
            for card in agent.json("/api/v1/verdicts?gpu=0")["gpus"]
            for phase in card["phases"]
        )
    )


def test_a_jobs_throughput_is_kept_under_its_name_in_the_ledger(node):
    node.play(f'[[gpu]]\n[[gpu]]\nload = "matmul"\n[[gpu.process]]\npid_file = "{node.folder}/pid"\n')
    agent = serve(node)
    (node.folder / "dev").mkdir()
    job = (
        f"import os, time\nheld = open('{node.folder}/dev/nvidia0', 'w')\n"
        f"print(os.getpid(), file=open('{node.folder}/pid', 'w'), flush=True)\n"
        "while True: print('rate 50', flush=True); time.sleep(0.1)"
    )
    command = [GPUWHY, "run", "--progress", r"rate (\d+)", "--progress-unit", "tokens", "--"]
    node.spawn([*command, sys.executable, "-c", job], env=node.environment, stdout=subprocess.DEVNULL)
    (line,) = until(lambda: agent.json("/api/v1/throughput")["series"])
    assert (line["unit"], line["gpus"], line["per_second"][-1]) == ("tokens", [1], pytest.approx(50))
    assert line["name"] in [
        row["workload"]["name"] for row in agent.json("/api/v1/usage?by=workload")["rows"]
    ]
    scrape = agent.scrape_until(lambda scrape: scrape.values("gpuwhy_lone_workload_throughput_per_second"))
    for family, value in {"throughput_per_second": 50, "allocated_ratio": 1}.items():
        assert scrape.value(f"gpuwhy_lone_workload_{family}", workload=line["name"]) == pytest.approx(value)

    # A later agent has it too, in fine steps and in coarse ones.
    agent.stop()
    node.play("[[gpu]]\n[[gpu]]\n")
    agent = serve(node)
    for query in ("gpu=1", f"workload={line['name']}&since=30d"):
        (kept,) = agent.json(f"/api/v1/throughput?{query}")["series"]
        assert (kept["starts"][0], kept["per_second"][-1]) == (line["starts"][0], pytest.approx(50))
    for query in ("gpu=0", "workload=other", "since=3h&until=2h"):
        assert agent.json(f"/api/v1/throughput?{query}")["series"] == []


def test_old_throughput_goes_though_no_new_comes(node):
    node.play("[[gpu]]")
    file = node.folder / "data" / "throughput.sqlite"
    file.parent.mkdir()
    with contextlib.closing(sqlite3.connect(file, isolation_level=None)) as database:
        database.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA application_id = 0x47575450; PRAGMA user_version = 1;"
            "CREATE TABLE steps"
            " (step_ms, number, server, name, unit, first_ms, last_ms, measured_ms, items, gpus)"
        )
        for step_ms, days in (5000, 1), (5000, 3), (300_000, 89), (300_000, 91):
            number = int(time.time() - days * 86_400) * 1000 // step_ms
            database.execute(
                "INSERT INTO steps (step_ms, number, name) VALUES (?, ?, ?)", (step_ms, number, days)
            )

        def days_kept():
            return sorted(days for (days,) in database.execute("SELECT name FROM steps"))

        agent = serve(node, config='[history]\ncommit_every = "100ms"')
        until(lambda: days_kept() == [1, 89])
        assert agent.reload('[history]\ncommit_every = "100ms"\nkeep = "30d"')
        until(lambda: days_kept() == [1])
        agent.stop()


def test_a_damaged_file_of_throughput_is_told_and_left_alone(node):
    agent = serve(node, "--demo")
    week = agent.json("/api/v1/throughput?workload=docker:vllm&since=7d")["series"][0]
    gaps = [end for end, start in zip(week["ends"], week["starts"][1:], strict=False) if end != start]
    assert len(gaps) == 1 and all(2700 < rate <= 2900 for rate in week["per_second"])
    agent.stop()
    (file,) = node.folder.rglob("throughput.sqlite")
    file.write_text("not a database " * 99)
    agent = serve(node, "--demo")
    answer = agent.ask("/api/v1/throughput")
    assert answer.status == 503 and "throughput.sqlite" in answer.json()["error"]
    assert agent.ask("/api/v1/history").status == 200 and file.read_text() == "not a database " * 99


def test_the_demos_history_and_ledger_tell_of_the_same_week(node):
    agent = serve(node, "--demo")
    usage = agent.json("/api/v1/usage?by=card&since=7d")
    history = agent.json("/api/v1/history?metrics=utilization_ratio&since=7d&points=1100")
    assert usage["simulated"] and history["simulated"]
    assert usage["currency"] == "USD" and usage["total"]["cost"] > 0
    assert len(agent.json("/api/v1/usage?by=project")["budgets"]) == 2
    assert {row["uuid"] for row in usage["rows"]} == {gpu["uuid"] for gpu in agent.snapshot()["gpus"]}
    assert usage["unobserved"]["gpu_seconds"] == pytest.approx(8 * 3 * 3600, rel=0.05)
    busy = history["step_seconds"] * sum(v or 0 for line in history["series"] for v in line["mean"])
    assert busy == pytest.approx(usage["total"]["busy_gpu_seconds"], rel=0.02)

    # The rules, given the history, find what the schedule told the ledger.
    cards = agent.json("/api/v1/verdicts?since=7d")["gpus"]
    assert {finding["kind"] for gpu in cards for finding in gpu["findings"]} <= {"thermal_slowdown"}
    phases = itertools.chain(*(gpu["phases"] for gpu in cards))
    judged = sum(seconds_of(phase) for phase in phases if phase["kind"] == "memory_bound")
    assert judged == pytest.approx(usage["total"]["verdict_gpu_seconds"]["memory_bound"], rel=0.05)

    # The last hour agrees with the present.
    hour = agent.json("/api/v1/verdicts?since=1h")["gpus"]
    kinds = [max(gpu["phases"], key=seconds_of)["kind"] for gpu in hour]
    assert kinds == [gpu["verdict"]["kind"] for gpu in node.cards("--demo")]
    names = [row["workload"]["name"] for row in agent.json("/api/v1/usage?by=workload&since=30m")["rows"]]
    assert names and len(names) == len(set(names))


def test_the_week_is_not_added_to_a_folder_that_is_in_use(node):
    agent = serve(node, "--demo=h100", config="[history]\nenabled = false")
    assert agent.json("/api/v1/usage")["card_gpu_seconds"] < 3600
    agent.stop()
    again = serve(node, "--demo")
    assert again.json("/api/v1/usage")["total"]["allocated_gpu_seconds"] < 3600
