"""A real Prometheus scrapes us and answers the dashboards' queries; promtool judges the metrics and rules."""

import json
import re

import pytest
import yaml
from driving import CORPUS, ROOT
from kubelet import Kubelet, pod
from servers import fetch
from serving import Agent, serve, until
from stores import Prometheus, promtool

RULES = ROOT / "deploy/prometheus/alerts.yml"
THEIR_DASHBOARD = CORPUS / "dcgm-exporter/grafana-12239.json"
RESERVED = "GPU-aaaaaaaa-0000-0000-0000-000000000000"
# Something for each panel and rule: work, heat, a full card, an unused reservation, MIG, and Xids.
NODE = f"""
[[gpu]]
load = "train_llm"
set = {{ temperature_celsius = 88 }}
[[gpu.process]]
pid = 4242
user = "ml"
command = "python train.py"
memory_mib = 80000
[[gpu]]
uuid = "{RESERVED}"
[[gpu]]
[[gpu.instance]]
profile = "3g.40gb"
load = "matmul"
[[gpu]]
set = {{ remapped_pending = 1 }}
""" + "".join(f"[[gpu.xid]]\ncode = 48\nat_seconds = {n}\n" for n in range(1, 60))


def agent_with_everything(node):
    node.play(NODE)
    kubelet = Kubelet(node).answer(pod("notebook", RESERVED))
    return serve(node, config=f'[kubernetes]\nsocket = "{kubelet.socket}"\n[dcgm]\n[tags]\nenv = "prod"')


def show(prometheus, dashboard_file, agent):
    """Waits for data in every variable and panel, with that agent chosen. Gives the number of queries."""
    dashboard = json.loads(dashboard_file.read_text())
    chosen = {"instance": f"127.0.0.1:{agent.port}"}

    def answer(expression):
        filled = re.sub(r"\$(\w+)", lambda name: chosen[name[1]], expression)
        return until(lambda: prometheus.query(filled), filled)

    for variable in dashboard["templating"]["list"]:
        if variable["type"] == "query":
            series, label = re.fullmatch(r"label_values\((.*), *(\w+)\)", variable["query"]).groups()
            until(lambda: prometheus.query(f'up{{instance="{chosen["instance"]}"}} == 1'), "a scrape")
            chosen.setdefault(label, "|".join({row["metric"][label] for row in answer(series)}))
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel.get("targets", [])]
    return len([answer(query) for query in queries])


def test_every_query_of_the_dashboards_has_data_and_the_rules_see_the_faults(node):
    agent = agent_with_everything(node)
    drop_in = Agent(node, ["dcgm-exporter", "-a", "127.0.0.1:0", "-c", "200"])
    prometheus = Prometheus(node, [RULES], serve=[agent.port], drop_in=[drop_in.port])

    assert show(prometheus, ROOT / "deploy/grafana/gpuwhy.json", agent) > 25
    for name in set(re.findall(r"gpuwhy_\w+", RULES.read_text())):
        until(lambda name=name: prometheus.query(name), name)
    expected = {
        ("GpuTooHot", "0"),
        ("GpuMemoryNearlyFull", "0"),
        ("GpuReservedUnused", "1"),
        ("GpuHardwareFault", "3"),
        ("GpuDegraded", "3"),
    }

    def raised():
        return {
            (a["labels"]["alertname"], a["labels"].get("gpu")) for a in prometheus.get("alerts")["alerts"]
        }

    until(lambda: raised() == expected, expected)
    metrics = fetch(f"{prometheus.url}/metrics").decode()
    for rejections in ("duplicate_timestamp", "out_of_order"):
        assert f"\nprometheus_target_scrapes_sample_{rejections}_total 0\n" in metrics

    if not THEIR_DASHBOARD.exists():
        pytest.skip("ours passed; dashboard 12239 needs ../shared/corpus")
    assert show(prometheus, THEIR_DASHBOARD, drop_in) == show(prometheus, THEIR_DASHBOARD, agent) == 8


def test_promtool_passes_the_metrics(node):
    agent = agent_with_everything(node)
    text = agent.scrape_until(
        lambda s: {"gpuwhy_xid_errors_total", "gpuwhy_gpu_finding"} <= set(s.types)
    ).text
    own = "".join(line for line in text.splitlines(keepends=True) if not re.match(r"(# \w+ )?DCGM_", line))
    assert promtool("check", "metrics", text=own).stderr == ""
    # With dcgm-exporter's names come its faults of style, and no others.
    remarks = promtool("check", "metrics", text=text, check=False).stderr.splitlines()
    assert remarks
    for remark in remarks:
        assert re.match(r"DCGM_\w+ .*(snake_case|_total|type 'counter')", remark)


def test_promtool_tests_each_rule():
    tests = RULES.with_name("alerts_test.yml")
    promtool("check", "rules", RULES)
    promtool("test", "rules", tests)
    names = {
        rule["alert"] for group in yaml.safe_load(RULES.read_text())["groups"] for rule in group["rules"]
    }
    assert names == set(re.findall(r'alertname(?:: |=")(\w+)', tests.read_text()))
