"""--fleet on series that no agent gives: dcgm-exporter's, and those of our recording rules."""

import json
import time

import pytest
from driving import CORPUS, ROOT
from serving import Agent, until
from stores import VictoriaMetrics, promtool

RULES = ROOT / "deploy/prometheus/recording.yml"


def test_the_mig_instances_of_an_exporter(node):
    """A pod works on one, a pod holds one for nothing, and the third is free."""
    store, now, text = VictoriaMetrics(node), int(time.time()), ""
    for number, profile, gibibytes, pod, load in [
        (1, 4, 40, "a", 0.95),
        (5, 2, 20, "b", 0),
        (6, 2, 20, "", 0),
    ]:
        labels = (
            f'instance="k",gpu="0",GPU_I_ID="{number}",GPU_I_PROFILE="{profile}g",pod="{pod}",namespace="x"'
        )
        used = 1024 * gibibytes * load
        values = {"DEV_FB_USED": used, "DEV_FB_FREE": 1024 * gibibytes - used, "PROF_DRAM_ACTIVE": load / 4}
        values |= {f"PROF_{name}_ACTIVE": load for name in ("GR_ENGINE", "SM", "PIPE_TENSOR")}
        for name, value in values.items():
            text += "".join(
                f"DCGM_FI_{name}{{{labels}}} {value} {now - ago}000\n" for ago in range(0, 300, 30)
            )
    store.load(text)

    def is_read():
        store.flush()
        fleet = json.loads(node.start("--fleet", store.url, "--json").communicate()[0] or '{"workloads": []}')
        jobs = {one["name"]: (one["verdict"], one["allocated_gpus"]) for one in fleet["workloads"]}
        return jobs == {"pod:x/a": ("compute_bound", 0.5), "pod:x/b": ("idle", 0.25)} and fleet

    assert "1 MIG instance is held for nothing" in until(is_read)["answer"]


def test_the_rules_record_what_is_read_from_them(node):
    """promtool evaluates them. A store that has nothing else then gives the verdict and the chart."""
    inputs = {
        'gpuwhy_gpu_power_watts{pool="p",instance="a",gpu="0"}': "100x3",
        'DCGM_FI_DEV_POWER_USAGE{pool="p",instance="b",gpu="0"}': "300x3",
        'gpuwhy_gpu_verdict{instance="a",gpu="0",kind="idle"}': "1x3",
        'gpuwhy_gpu_verdict{instance="a",gpu="0",kind="busy"}': "0x3",
    }
    recorded = {
        f'pool:gpuwhy_gpu:{kind}{{metric="power_watts",pool="p"}}': value
        for kind, value in {"sum": 400, "count": 2, "min": 100, "max": 300}.items()
    } | {'card:gpuwhy_gpu_verdict:current{instance="a",gpu="0",kind="idle"}': 1}
    checks = [
        {"expr": series.split("{")[0], "eval_time": "2m", "exp_samples": [{"labels": series, "value": value}]}
        for series, value in recorded.items()
    ]
    test = {"input_series": [{"series": one, "values": values} for one, values in inputs.items()]}
    test |= {"interval": "1m", "promql_expr_test": checks}
    (node.folder / "test.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": [test]}))
    promtool("test", "rules", node.folder / "test.yml")

    store, now = VictoriaMetrics(node), int(time.time())
    recorded |= {'gpuwhy_agent_info{instance="a"}': 1, 'gpuwhy_gpu_info{instance="a",gpu="0"}': 1}
    moments = range(now - 1200, now + 1, 30)
    text = "".join(f"{series} {value} {at}000\n" for series, value in recorded.items() for at in moments)
    store.load(text)
    server = Agent(node, ["serve", "--fleet", store.url, "--listen", "127.0.0.1:0"])

    def is_read():
        store.flush()
        verdicts = server.ask("/api/v1/fleet").json().get("totals", {}).get("verdicts")
        lines = server.ask("/api/v1/history?metrics=power_watts&since=10m").json().get("series", [])
        return verdicts == {"idle": 1} and [(one["min"][0], one["mean"][0]) for one in lines] == [(100, 200)]

    until(is_read)


@pytest.mark.skipif(not CORPUS.exists(), reason="needs the corpus")
def test_real_scrapes_of_dcgm_exporter(node):
    store = VictoriaMetrics(node)
    files = [CORPUS / f"dcgm-exporter/{name}.prom" for name in ("l40s_595", "t4_590", "vgpu-a100-10c_580")]
    for file in files:
        store.load(file.read_text(), extra_label=f"instance={file.stem}")

    def cards():
        store.flush()
        fleet = json.loads(node.start("--fleet", store.url, "--json").communicate()[0] or '{"nodes": []}')
        found = {card["name"]: card for one in fleet["nodes"] for card in one["gpus"]}
        return (
            len(found) == len(files)
            and all(card["memory_used_ratio"] is not None for card in found.values())
            and found
        )

    found = until(cards)
    assert found["NVIDIA L40S"]["verdict"] == "idle" and found["Tesla T4"]["memory_used_ratio"] > 0.3
