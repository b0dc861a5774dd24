"""--fleet on real stores that hold a known past."""

import csv
import io
import re
import time
from dataclasses import dataclass
from datetime import datetime
from urllib.parse import urlencode

import pytest
from fleet_past import HOSTILE, MINUTES, as_text, known_past
from serving import Agent
from stores import Prometheus, VictoriaMetrics, promtool
from test_serve_api import OPERATIONS, check_answer


@dataclass
class Past:
    options: tuple
    last_two_hours: tuple


@pytest.fixture(params=["prometheus", "victoria-metrics"])
def store(request, node):
    end = int(time.time())
    series = known_past(end)
    if request.param == "prometheus":
        (node.folder / "past").write_text(as_text(series, end, 1) + "# EOF\n")
        promtool(
            "tsdb", "create-blocks-from", "openmetrics", "-q", node.folder / "past", node.folder / "tsdb"
        )
        server = Prometheus(node)
    else:
        server = VictoriaMetrics(node)
        server.load(as_text(series, end, 1000))
        server.wait_for_series('{pool!=""}', len(series))
    (node.folder / "fleet.toml").write_text('[fleet]\ninterval = "1m"\n')
    options = ("--fleet", server.url, "--config", node.folder / "fleet.toml")
    return Past(options, (*options, "--since", f"@{end - 7200}", "--until", f"@{end}"))


def held(report):
    return {row["key"]: row["allocated_gpu_seconds"] for row in report["rows"]}


def test_a_known_past_in_the_terminal(node, store):
    fleet = node.json(*store.options)
    states = [(one["name"], one["state"]) for one in fleet["nodes"]]
    assert states == [("gone", "lost"), *((name, "ok") for name in ("k1", "k2", "n1", "n2", "n10"))]
    assert fleet["source"] == "mixed" and fleet["nodes"][0]["last_seen"]
    assert fleet["totals"]["verdicts"] == {"compute_bound": 8, "idle": 2}
    assert (fleet["totals"]["allocated_gpus"], fleet["totals"]["idle_holding_gpus"]) == (9, 1)
    jobs = {one["name"]: one for one in fleet["workloads"]}
    assert {name: one["nodes"] for name, one in jobs.items()} == {
        "slurm:7": ["n1", "n2", "n10"],
        "pod:ml/llm-*": ["k1", "k2"],
        "pod:ml/notebook": ["k1"],
    }
    assert (jobs["slurm:7"]["straggler"]["node"], jobs["slurm:7"]["straggler"]["gpu"]) == ("n2", 1)
    assert jobs["pod:ml/llm-*"]["straggler"] is None
    (apart,) = node.json(*store.options, "--workload", "7", "--node", "n1,n10")["workloads"]
    assert (apart["nodes"], apart["straggler"]) == (["n1", "n10"], None)
    assert [
        one["name"]
        for one in node.json(*store.options, "--tag", "rack=" + HOSTILE.replace("\\", "\\\\"))["nodes"]
    ] == ["n2"]
    assert (
        "no node with that pool or tag"
        in node.run(*store.options, "--tag", "rack=r.,rack=.*", status=1).stderr
    )

    assert re.search(r"k1 +CR +k2 +C\. ", node.run(*store.options).stdout)
    explained = node.run("explain", *store.options, "--workload", "7").stdout
    assert "GPU 1 of n2 holds the others back" in explained and "llm" not in explained
    assert node.json("explain", *store.options, "--workload", "pod:ml/llm-*")["workloads"][0]["evidence"]
    cards = node.cards("explain", *store.last_two_hours, "--node", "k1")
    assert [card["verdict"]["kind"] for card in cards] == ["compute_bound", "idle"]
    assert cards[0]["metrics"]["memory_used_bytes"] == 60000 << 20
    for command, told in [
        (("explain", "--node", "k1"), "compute-bound"),
        (("usage",), "steady"),
        (
            ("explain", "--workload", "7"),
            "slurm:7 on 3 nodes.*GPU 1 of n2 holds the others back.*n10 GPU 1.*<h2>n2 GPU 1.*SM clock",
        ),
    ]:
        node.run(*command, *store.last_two_hours, "--html", node.folder / "page.html", "--force")
        assert re.search(told, (node.folder / "page.html").read_text(), re.DOTALL)


def test_the_usage_of_a_known_past(node, store):
    wanted = {"steady": 7200, "returns": 300, HOSTILE: 120, "back": 30, "short": 25}
    assert held(node.json("usage", *store.last_two_hours, "--pool", "hpc")) == wanted
    assert held(node.json("usage", *store.last_two_hours, "--pool", "hpc", "--user", "short,.*")) == {
        "short": 25
    }
    hours = node.run("usage", *store.last_two_hours, "--pool", "hpc", "--by", "hour", "--csv").stdout
    rows = [row for row in csv.DictReader(io.StringIO(hours)) if row["row"] == "usage"]
    assert sum(float(row["allocated_gpu_seconds"]) for row in rows) == sum(wanted.values()) and len(rows) > 1
    assert "\x1b" not in node.run("usage", *store.last_two_hours).stdout
    cards = node.json("usage", *store.last_two_hours, "--by", "card", "--workload", "7", "--node", "n2")
    assert held(cards) == pytest.approx({"n2 / 0": 7200, "n2 / 1": 7200})

    report = node.json("usage", *store.last_two_hours, "--pool", "k8s", "--by", "workload")
    assert held(report) == pytest.approx({"pod:ml/llm-*": 14400, "pod:ml/notebook": 7200})
    assert report["total"]["energy_joules"] == pytest.approx(7200 * 1300)
    assert report["total"]["effective_gpu_seconds"] is None
    assert report["unallocated"]["gpu_seconds"] == pytest.approx(7200)
    (waste,) = node.json("usage", *store.last_two_hours, "--pool", "k8s", "--waste")["rows"]
    assert (waste["key"], waste["untouched_gpu_seconds"]) == ("pod:ml/notebook", pytest.approx(7200))

    capacity = node.json("usage", *store.last_two_hours, "--capacity", "--pool", "hpc")["capacity"]
    assert capacity["seconds_by_cards_taken"] == pytest.approx([1800, 0, 0, 0, 0, 0, 5400], abs=60)
    assert capacity["longest_full_seconds"] == capacity["full_seconds"] == pytest.approx(5400, abs=60)
    assert capacity["while_full"]["allocated_gpu_seconds"] == 6 * capacity["full_seconds"]
    capacity = node.json("usage", *store.last_two_hours, "--capacity", "--pool", "k8s")["capacity"]
    assert (capacity["need"], capacity["seconds_by_cards_taken"]) == ("no", [0, 0, 0, 7200, 0])

    assert "JobIDRaw" in node.run("usage", *store.options, "--job", "7_1", status=2).stderr

    # The agents' price goes from 1 to 5 an hour before the end. Each hour has the last that it saw.
    steady = ("usage", *store.last_two_hours, "--user", "steady", "--pool", "hpc", "--by", "hour")
    hours = node.json(*steady)["rows"]
    prices = [3600 * row["cost"] / row["allocated_gpu_seconds"] for row in hours]
    raised = datetime.fromisoformat(hours[-1]["end"]).timestamp() - 59 * 60
    wanted = [1 if datetime.fromisoformat(row["end"]).timestamp() < raised else 5 for row in hours]
    assert prices == pytest.approx(wanted, rel=1e-3)

    # A budget counts the whole fleet, whatever the filter.
    with (node.folder / "fleet.toml").open("a") as settings:
        settings.write('[usage.projects.ml]\nbudget_gpu_hours = 10\nbudget_period = "week"\n')
    (budget,) = node.json("usage", *store.options, "--by", "project", "--node", "n1")["budgets"]
    seconds = min(60 * MINUTES, time.time() - datetime.fromisoformat(budget["start"]).timestamp())
    assert budget["used_gpu_seconds"] == pytest.approx(3 * seconds, abs=3 * 600)


def test_a_known_past_is_served_as_the_document_says(node, store):
    server = Agent(node, ["serve", *store.options, "--listen", "127.0.0.1:0"])

    def ask(path, **parameters):
        answer = server.ask(f"/api/v1/{path}?{urlencode(parameters)}")
        assert answer.status == 200, answer.body
        check_answer(answer, OPERATIONS["GET", f"/api/v1/{path}"])
        return answer.json()

    assert ask("fleet", pool="k8s")["totals"]["power_watts"] == 1400
    assert ask("snapshot", node="k1")["gpus"][0]["allocations"][0]["pod_name"] == "llm-0"
    assert ask("snapshot", node="n1", gpu=1)["gpus"][0]["verdict"]["kind"] == "compute_bound"
    history = ask("history", workload="slurm:7", metrics="utilization_ratio,verdict", since="2h")
    assert len(history["series"]) == len(history["verdicts"]) == 6
    assert {mean and round(mean, 6) for mean in history["series"][0]["mean"]} == {0.99, None}
    assert "compute_bound" in ask("history", node="k2", gpu=0, metrics="verdict")["verdicts"][0]["kinds"]
    (power,) = ask("history", metrics="power_watts")["series"]
    assert (power["min"][5], power["mean"][5], power["max"][5]) == (100, 350, 600)
    (rate,) = ask("throughput", workload="slurm:7", since="2h")["series"]
    assert (rate["unit"], set(rate["per_second"])) == ("tokens", {900})
    assert len(set(rate["ends"]) - set(rate["starts"])) == 2, "there is one gap"
    assert {(one["kind"], one["name"]) for one in ask("throughput", node="n1", gpu=0)["series"]} == {
        ("workload", "slurm:7"),
        ("server", "chat"),
    }
    gang = ask("usage", job="pod:ml/llm-*", since="1h")
    assert gang["job"]["project"] == "ml" and sorted(held(gang)) == ["k1", "k2"]
    (xid,) = ask("events")["events"]
    assert (xid["node"], xid["gpu"], xid["details"]["xid"]) == ("n1", 1, "79")
    usage = ask("usage", by="account", pool="k8s", since="2h", timeline=1)
    steps = [step["allocated_gpu_seconds"] for step in usage["timeline"]]
    assert sum(steps) == pytest.approx(held(usage)["ml"]) == pytest.approx(3 * 7200, rel=0.05)
    assert [server.ask(f"/api/v1/snapshot?node={name}").status for name in ("gone", "nobody")] == [404, 404]
    server.stop()
