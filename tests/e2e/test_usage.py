"""The ledger in a running agent, and `gpuwhy usage`."""

import csv
import io
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from driving import GPUWHY
from serving import serve, until

TEAM = """
[[gpu]]
load = "matmul"
[[gpu.process]]
pid = 4242
user = "ann"
command = "python train.py --secret hunter2"
[[gpu]]
load = "holding"
[[gpu.process]]
pid = 4343
user = "bob"
command = "jupyter-lab"
[[gpu]]
"""
SETTINGS = """
[usage.prices]
currency = "EUR"
per_gpu_hour = {H100 = 3600}
[[usage.rule]]
user = "ann"
project = "vision"
[usage.projects.vision]
account = "research"
budget_gpu_hours = 0.0001
budget_period = "year"
[[alerts.rule]]
name = "over_budget"
when = "gpuwhy_budget_used_ratio > 1"
"""
HELD = "gpuwhy_usage_allocated_gpu_seconds_total"


def rows_of(report):
    return {row["key"]: row for row in report["rows"]}


def report_after(agent, seconds, query=""):
    def probe():
        report = agent.json(f"/api/v1/usage?{query}")
        return report["total"]["allocated_gpu_seconds"] >= seconds and report

    return until(probe, "enough usage")


def joules_in(report):
    return sum(report[part]["energy_joules"] or 0 for part in ("total", "unallocated", "unobserved"))


@pytest.mark.threaded
def test_the_agent_keeps_the_books_across_a_restart(node):
    node.play(TEAM)
    agent = serve(node, config=SETTINGS)
    report = report_after(agent, 2, "by=project")
    vision, bob = rows_of(report)["vision"], rows_of(report)["bob"]
    held = vision["allocated_gpu_seconds"]
    assert (report["schema"], report["by"], report["currency"], report["simulated"]) == (
        1,
        "project",
        "EUR",
        True,
    )
    assert (
        bob["allocated_gpu_seconds"]
        == bob["idle_gpu_seconds"]
        == report["unallocated"]["gpu_seconds"]
        == held
    )
    assert vision["cost"] == pytest.approx(held)
    assert vision["busy_gpu_seconds"] == pytest.approx(0.98 * held, rel=0.01)
    assert vision["effective_gpu_seconds"] == pytest.approx(
        0.95 * vision["effective_measured_gpu_seconds"], rel=0.01
    )
    assert list(rows_of(agent.json("/api/v1/usage?waste"))) == ["jupyter-lab:4343"]
    assert list(rows_of(agent.json("/api/v1/usage?by=card&account=research&gpu=0"))) == ["0"]
    before = agent.scrape()
    assert before.value("gpuwhy_budget_used_ratio", project="vision") > 1
    until(lambda: any(alert["rule"] == "over_budget" for alert in agent.json("/api/v1/alerts")["alerts"]))
    agent.stop()

    stopped = node.json("usage", "--data-dir", agent.data_dir)
    assert rows_of(stopped)["ann"]["allocated_gpu_seconds"] >= before.value(HELD, account="research") >= held
    assert b"hunter2" not in (agent.data_dir / "ledger.sqlite").read_bytes()
    agent = serve(node, config=SETTINGS)
    after = agent.scrape_until(lambda scrape: scrape.value(HELD, user="ann"))
    assert after.value(HELD, user="ann") >= rows_of(stopped)["ann"]["allocated_gpu_seconds"] - 1e-3
    report_after(agent, stopped["total"]["allocated_gpu_seconds"] + 0.5)
    report = node.json("usage", "--by", "user")  # Through the socket.
    assert report["unobserved"]["gpu_seconds"] > 0
    assert 1.5 * report["total"]["allocated_gpu_seconds"] + report["unobserved"][
        "gpu_seconds"
    ] == pytest.approx(report["card_gpu_seconds"])
    assert "SIMULATED: Cards were held for" in node.run("usage").stdout
    assert "no job '7'" in node.run("usage", "--job", "7", status=1).stderr
    for query, status in [
        ("by=colour", 400),
        ("since=soon", 400),
        ("tz=../etc/passwd", 400),
        ("x=1", 400),
        ("gpu=9", 400),
        ("job=7", 404),
    ]:
        assert agent.ask(f"/api/v1/usage?{query}").status == status
    assert agent.reload(SETTINGS.replace("EUR", "CHF"))
    until(lambda: agent.json("/api/v1/usage")["currency"] == "CHF")
    agent.stop()


def test_a_kept_ledger_with_two_prices_and_an_arrays_task(node):
    """Every later release must read promises/ledger-1. Its price of 3600 an hour doubles in 2027."""
    folder = shutil.copytree(Path(__file__).parent / "promises" / "ledger-1", node.folder / "data")
    report = node.json("usage", "--data-dir", folder, "--job", "7_1")
    assert (report["job"]["id"], report["job"]["alias"], report["currency"]) == ("slurm:8@1", "7_1", "EUR")
    assert report["total"]["cost"] == pytest.approx(3.25)
    other = node.folder / "other.toml"
    for since, cost in [("", 6.5), ('since = "2026-12"', 6.5), ('since = "2026-12-26"', 3.25)]:
        other.write_text(f"[usage.prices]\nper_gpu_hour.T4 = 7200\n{since}\n")
        total = node.json("usage", "--data-dir", folder, "--job", "8", "--config", other)["total"]
        assert total["cost"] == pytest.approx(cost)


def test_a_job_names_its_project_and_its_text_stays_text(node):
    project = '=1+1,"<script>\x1b[31m'
    node.play(f'[[gpu]]\nload = "matmul"\n[[gpu.process]]\npid_file = "{node.folder}/pid"\n')
    agent = serve(node)
    (node.folder / "dev").mkdir()
    job = (
        f"import os, sys, time\nheld = open('{node.folder}/dev/nvidia0', 'w')\n"
        f"print(os.getpid(), file=open('{node.folder}/pid', 'w'), flush=True)\n"
        "while True: print('rate 50', flush=True); time.sleep(0.1)"
    )
    options = ["--project", project, "--progress", r"rate (\d+)", "--progress-unit", "tokens"]
    command = [GPUWHY, "run", *options, "--", sys.executable, "-c", job]
    node.spawn(command, env=node.environment, stdout=subprocess.DEVNULL)

    def working():
        rows = agent.json("/api/v1/usage?by=workload")["rows"]
        return next((row["workload"] for row in rows if row["workload"]["work_items"]), None)

    workload = until(working, "the job's throughput")
    assert workload["project"].startswith('=1+1,"<script>')
    assert (workload["work_unit"], workload["work_per_second"]) == ("tokens", pytest.approx(50))
    assert "50.00 tokens/s" in node.run("usage", "--job", workload["id"]).stdout
    page = node.folder / "usage.html"
    only = ["--by", "project", "--project", workload["project"].replace(",", "\\,")]
    assert "\x1b" not in node.run("usage", *only, "--html", page).stdout
    assert "<script" not in page.read_text() and "&#60;script" in page.read_text()
    cells = next(csv.DictReader(io.StringIO(node.run("usage", *only, "--csv").stdout)))
    assert cells["project"] == "'" + workload["project"]
    agent.scrape_until(lambda scrape: scrape.value(HELD, project=workload["project"]))


@pytest.mark.parametrize("sentinel", [9223372036854775792, 140737488355328, 2147483632])
def test_sentinels_never_enter_the_ledger(node, sentinel):
    faults = "".join(
        f'[[gpu.fault]]\ncall = "{call}"\neffect = "value"\nvalue = {sentinel}\nafter_calls = {after}\n'
        for call, after in [("nvmlDeviceGetUtilizationRates", 0), ("nvmlDeviceGetTotalEnergyConsumption", 2)]
    )
    faults += '[[gpu.fault]]\ncall = "nvmlGpmMetricsGet"\neffect = "value"\nmetric = 2\nvalue = nan\n'
    node.play(f'[[gpu]]\nload = "matmul"\n[[gpu.process]]\npid = 42\nuser = "ann"\n{faults}')
    agent = serve(node)
    report = report_after(agent, 1)
    (row,) = report["rows"]
    assert (row["effective_gpu_seconds"], row["effective_measured_gpu_seconds"]) == (None, 0)
    # Utilization has 32 bits. Where those are no plain 0, the counters' engine activity stands in.
    busy = row["busy_gpu_seconds"] / row["busy_measured_gpu_seconds"]
    assert busy == pytest.approx(0.98 if sentinel % 2**32 else 0, abs=0.01)
    assert 300 < joules_in(report) / report["card_gpu_seconds"] < 1400
    assert agent.scrape().value("gpuwhy_usage_effective_gpu_seconds_total") is None


def test_a_ledger_that_is_not_one_is_left_alone_and_reported(node):
    node.play(TEAM)
    folder = node.folder / "data"
    assert "usage --demo" in node.run("usage", "--data-dir", folder, status=1).stderr
    folder.mkdir()
    ledger = folder / "ledger.sqlite"
    ledger.write_text("my notes\n" * 100)
    assert "not a ledger" in node.run("usage", "--data-dir", folder, status=1).stderr
    agent = serve(node)
    until(lambda: "ledger_failing" in agent.problems())
    assert agent.ask("/api/v1/usage").status == 503
    assert ledger.read_text() == "my notes\n" * 100
    ledger.unlink()
    assert agent.reload() and until(lambda: "ledger_failing" not in agent.problems())
    report_after(agent, 0.1)
    agent.stop()
    with closing(sqlite3.connect(ledger)) as database:
        database.execute("PRAGMA user_version = 2")
    assert "update gpuwhy" in node.run("usage", "--data-dir", folder, status=1).stderr


def test_every_form_of_the_demo_tells_the_same(node):
    by_day = node.json("usage", "--demo", "--by", "account,day", "--tz", "Asia/Tokyo")
    assert by_day["simulated"] and all(row["end"].endswith("T15:00:00.000Z") for row in by_day["rows"][:9])
    table = list(
        csv.DictReader(
            io.StringIO(node.run("usage", "--demo", "--by", "workload", "--limit", "5", "--csv").stdout)
        )
    )
    assert [line["row"] for line in table] == ["usage"] * 5 + ["left_out", "unallocated", "unobserved"]
    assert sum(float(line["allocated_gpu_seconds"]) for line in table) == pytest.approx(
        by_day["card_gpu_seconds"], rel=1e-3
    )
    week = ["usage", "--demo", "--by", "workload,card,day", "--since", "last-week", "--until", "this-week"]
    rows = node.json(*week)["rows"]
    lines = list(csv.DictReader(io.StringIO(node.run(*week, "--csv").stdout)))[:-2]
    assert len(rows) > 100, "they come in several pieces"
    assert [line["workload_id"] for line in lines] == [row["workload"]["id"] for row in rows]
    for name in ("allocated_gpu_seconds", "energy_joules", "cost"):
        assert [float(line[name]) for line in lines] == pytest.approx([row[name] for row in rows], abs=1e-6)
    waste = [row["idle_gpu_seconds"] for row in node.json("usage", "--demo", "--waste")["rows"]]
    assert waste == sorted(waste, reverse=True) and waste[-1] > 0
    capacity = node.json("usage", "--demo", "--capacity")["capacity"]
    assert capacity["seconds_by_cards_taken"][8] == capacity["full_seconds"] > 0
    text = node.run("usage", "--demo", "--by", "project", COLUMNS="50", LC_ALL="C").stdout
    assert text.isascii() and max(map(len, text.splitlines())) <= 50 and "Budgets" in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--by", "colour"], "--by: 'colour' is none of"),
        (["--by", "day,month"], "one length of time"),
        (["--job", "1", "--waste"], "--waste does not go with --job"),
        (["--capacity", "--user", "ann"], "--user does not go with --capacity"),
        (["--tz", "Mars/Olympus"], "not a time zone"),
        (["--limit", "-1"], "--limit"),
        (["--demo", "--since", "1d", "--until", "2d"], "--since must be before --until"),
    ],
)
def test_wrong_calls(node, arguments, message):
    assert message in node.run("usage", *arguments, status=2).stderr
