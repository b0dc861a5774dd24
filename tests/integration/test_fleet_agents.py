"""--fleet on real stores that real agents feed, and its dashboard."""

import json
import re
import subprocess
import time
from datetime import datetime

import pytest
from driving import ROOT, Node
from fleet_past import as_text, known_past
from servers import free_port
from serving import Agent, serve, until
from stores import Prometheus, VictoriaMetrics

FIGURES = [f"{name}_gpu_seconds" for name in ("allocated", "busy", "effective", "idle")] + ["energy_joules"]


def job(number, user, load, start, end):
    return f"""[[gpu]]
        load = "{load}"
        [[gpu.process]]
        pid = {number}
        user = "{user}"
        command = "python job.py"
        cgroup = "/system.slice/slurmstepd.scope/job_{number}/step_0/user/task_0"
        from_seconds = {start}
        until_seconds = {end}
    """


@pytest.fixture
def machines(tmp_path):
    made = {}
    for name in ("a", "b", "c"):
        (tmp_path / name).mkdir()
        made[name] = Node(tmp_path / name)
    yield made
    for machine in made.values():
        machine.end_processes()


def test_totals_match_the_ledgers_across_a_restart_and_short_jobs(node, machines):
    ports = {name: free_port() for name in machines}
    pushed_to, scraped_by = VictoriaMetrics(node), Prometheus(node, gpuwhy=ports.values())

    def start(name, scenario):
        machines[name].play(scenario, host=f'[host]\nname = "{name}"\nlike = "server"\n')
        config = f"""tags = {{pool = "{"small" if name == "c" else "big"}"}}
            usage.prices = {{currency = "EUR", per_gpu_hour = {{H100 = 3600}}}}
            [[remote_write]]
            url = "{pushed_to.url}/api/v1/write"
            interval = "1s"
        """
        return serve(machines[name], config=config, listen=f"127.0.0.1:{ports[name]}")

    def wait_for_the_jobs(agent):
        agent.scrape_until(lambda scrape: scrape.values("gpuwhy_usage_allocated_gpu_seconds_total"))
        agent.scrape_until(lambda scrape: not scrape.values("gpuwhy_workload_allocated_ratio"))

    # Jobs 1 and 2 span nodes. Those from 10 on are shorter than a scrape's interval.
    short = "".join(job(10 + i, f"u{i % 2}", "matmul", 1 + i / 2, 1.7 + i / 2) for i in range(4))
    agents = {
        "a": start("a", job(1, "ann", "train_llm", 0, 4) + short),
        "b": start("b", job(1, "ann", "train_llm", 0, 4) + job(2, "bob", "holding", 0, 4)),
        "c": start("c", job(2, "bob", "holding", 0, 3600)),
    }
    until(lambda: agents["c"].json("/api/v1/usage")["total"]["allocated_gpu_seconds"] > 2)
    agents["c"].stop()
    agents["c"] = start("c", job(2, "bob", "holding", 0, 2))
    for agent in agents.values():
        wait_for_the_jobs(agent)

    def differences(store, by, *filters, names="abc"):
        pushed_to.flush()
        wanted = {}
        for name in names:
            for row in agents[name].json(f"/api/v1/usage?by={by}")["rows"]:
                for figure in (*FIGURES, "cost"):
                    wanted[row["key"], figure] = wanted.get((row["key"], figure), 0) + (row[figure] or 0)
        assert wanted
        command = node.start("usage", "--fleet", store, "--by", by, "--json", *filters)
        rows = json.loads(command.communicate()[0] or '{"rows": []}')["rows"]
        found = {(row["key"], figure): row[figure] or 0 for row in rows for figure in (*FIGURES, "cost")}
        return None if found == pytest.approx(wanted, rel=0.01) else (found, wanted)

    for store in (pushed_to.url, scraped_by.url):
        until(lambda url=store: not differences(url, "workload") or time.sleep(0.5), f"the totals in {store}")
        for by in ("user", "node", "project"):
            assert not differences(store, by)
        assert not differences(store, "user", "--pool", "small", names="c")
        fleet = node.json("--fleet", store)
        # Until its simulated driver is up, an agent pushes under this machine's name.
        cards = {one["name"]: len(one["gpus"]) for one in fleet["nodes"] if one["gpus"]}
        assert cards == {"a": 5, "b": 2, "c": 1}
        assert fleet["simulated"] and fleet["totals"]["allocated_gpus"] == 0
    for agent in agents.values():
        agent.stop()


def fleet_of_agents(node, machines):
    """A job on two nodes and two lone processes, beside a node with MIG instances and two broken cards."""
    gang = job(1, "ann", "train_llm", 0, 3600)
    lone = '[[gpu]]\nload = "matmul"\n[[gpu.process]]\npid = 42\nuser = "dee"\ncommand = "python x.py"\n'
    lost = '[[gpu]]\n[[gpu.fault]]\neffect = "error"\ncode = "gpu_is_lost"\nfrom_seconds = 2\n'
    lost += "[[gpu]]\nset = {ecc_uncorrected = 1}\n"
    machines["a"].play(gang, host='[host]\nname = "a"\nlike = "server"\n')
    lone += lone.replace("42", "43").replace("matmul", "stream")
    machines["b"].play(gang + lone, host='[host]\nname = "b"\nlike = "server"\n')
    machines["c"].play((ROOT / "sim/scenarios/mig.toml").read_text() + lost, host="")
    url = Prometheus(node, gpuwhy=[serve(machine).port for machine in machines.values()]).url
    (node.folder / "fleet.toml").write_text('[fleet]\ninterval = "2s"\n')
    return Agent(node, ["serve", "--fleet", url, "--config", node.folder / "fleet.toml", "--listen", "0"])


def fleet_of_exporters(node):
    """The known past's pods, and for the last minutes a job of 72 cards."""
    end, store = int(time.time()), VictoriaMetrics(node)
    series = [one for one in known_past(end) if one[0].startswith("DCGM")]
    work = [(name, labels, value(0)) for name, labels, value in series if labels["UUID"] == "GPU-k1-0"]
    for card in range(72):
        place = {"instance": f"h{card // 8}", "gpu": str(card % 8), "UUID": f"GPU-{card}", "hpc_job": "9"}
        series += [(name, place, lambda m, v=value: v if m > 170 else None) for name, _, value in work]
    store.load(as_text(series, end, 1000))
    store.wait_for_series('{UUID!=""}', len(series))
    (node.folder / "slow.toml").write_text('[fleet]\ninterval = "1m"\n')
    return Agent(
        node, ["serve", "--fleet", store.url, "--config", node.folder / "slow.toml", "--listen", "0"]
    )


def test_the_dashboard_on_real_stores(node, machines):
    agents, exporters = fleet_of_agents(node, machines), fleet_of_exporters(node)
    # One free card of 76 leaves a fleet full, and its counts are listed in bands.
    capacity = exporters.ask("/api/v1/usage?capacity=1&since=5m&format=text&columns=120").body.decode()
    assert re.search(r"More GPUs would be used.*70-74 of 76 +0 %.*75 of 76 .* 100 %", capacity, re.DOTALL)

    def settled():
        time.sleep(0.5)
        fleet = agents.ask("/api/v1/fleet").json()
        jobs = {one["name"]: one for one in fleet.get("workloads", [])}
        wanted = {"slurm:1": "compute_bound", "user:serving": "memory_bound", "user:research": "idle_holding"}
        return (
            wanted.items() <= {name: one["verdict"] for name, one in jobs.items()}.items()
            and fleet["totals"]["gpus_ok"] == 7 < fleet["totals"]["gpus"]
            and "ecc_uncorrected" in [one["kind"] for one in fleet["problems"]]
            and agents.ask("/api/v1/usage").status == 200
            and sum(
                row["allocated_gpu_seconds"] > 0 for row in agents.json("/api/v1/usage?job=slurm:1")["rows"]
            )
            == 2
            and len(agents.json("/api/v1/usage?project=dee&by=card,project&since=5m")["rows"]) == 2
            and agents.json("/api/v1/events?kind=gpu_state")["events"]
            and (fleet, jobs)
        )

    fleet, jobs = until(settled)
    assert jobs["user:serving"]["sm_active_ratio"] == pytest.approx(0.67, abs=0.05)
    assert fleet["totals"]["busy_gpus"] == pytest.approx(5 + 5 / 7, abs=0.15)
    idle = [
        fleet["totals"][f"idle_{name}"] for name in ("holding_gpus", "holding_instances", "allocated_gpus")
    ]
    assert idle == pytest.approx([0, 1, 1 / 7])
    question = "/api/v1/history?workload=python:9377&metrics=memory_used_bytes,power_watts,verdict&since=5m"
    history = agents.json(question)
    assert [(one["metric"], one["instance"]) for one in history["series"]] == [
        ("memory_used_bytes", 2),
        ("power_watts", None),
    ]
    assert "idle_holding" in history["verdicts"][0]["kinds"]
    assert [(one["kind"], one["critical"]) for one in fleet["problems"] if "lost" in one["kind"]] == [
        ("lost", True)
    ]
    for name in ("slurm:1", "python:42"):
        first = datetime.fromisoformat(agents.json(f"/api/v1/usage?job={name}")["job"]["first_seen"])
        assert time.time() - first.timestamp() < 300
    command = [ROOT / "scripts/web.sh", "run", "tests/fleet_pages.ts", agents.url, exporters.url]
    subprocess.run(command, check=True, timeout=600)
    agents.stop()
    exporters.stop()
