"""DogStatsD, and the files of deploy/datadog against what is really sent. Datadog itself takes no part."""

import json
import operator
import re
import socket
from datetime import datetime, timedelta

import pytest
from driving import PATIENCE_SECONDS, ROOT
from serving import serve, until

SAMPLES = ROOT / "deploy" / "datadog"
TAG = r"[a-z][\w./-]*:[\w./:-]+"
LINE = re.compile(rf"([a-z][\w.]*):(-?\d+(?:\.\d+)?(?:e\+\d+)?)\|g\|#({TAG}(?:,{TAG})*)")


class Statsd:
    def __init__(self, path=None):
        self.socket = socket.socket(socket.AF_UNIX if path else socket.AF_INET, socket.SOCK_DGRAM)
        self.socket.bind(str(path) if path else ("127.0.0.1", 0))
        self.socket.settimeout(PATIENCE_SECONDS)
        self.address = f"unix://{path}" if path else f"127.0.0.1:{self.socket.getsockname()[1]}"
        self.most_bytes = 8192 if path else 1432

    def round(self):
        """The gauges of one send, as (name, value, tags)."""
        gauges = []
        while not gauges or gauges[-1][0] != "gpuwhy.readable_gpus":
            datagram = self.socket.recv(65536)
            assert len(datagram) <= self.most_bytes
            for line in datagram.decode().splitlines():
                found = LINE.fullmatch(line)
                assert found, line
                gauges.append((found[1], float(found[2]), dict(t.split(":", 1) for t in found[3].split(","))))
        return gauges

    def round_with(self, name, count):
        return until(lambda: len(by_card(gauges := self.round(), name)) == count and gauges)


@pytest.fixture
def statsd(node):
    server = Statsd(node.folder / "dsd")
    yield server
    server.socket.close()


def by_card(gauges, wanted, **filters):
    return {
        int(tags["gpu_index"]) if "gpu_index" in tags else None: value
        for name, value, tags in gauges
        if name == wanted and filters.items() <= tags.items()
    }


def settings(statsd, more="", role="train"):
    return f"""tags = {{env = "prod", role = "{role}"}}
        [datadog]
        address = "{statsd.address}"
        interval = "200ms"
        {more}"""


@pytest.mark.threaded
def test_names_units_and_tags_over_udp(node):
    node.play("""
        [[gpu]]
        name = "H100,env:x|c\\ngpu.fake:1"
        uuid = "GPU-ABCD0000-0000-0000-0000-000000000000"
        set = {utilization = 0.87, power_watts = 312.5, temperature_celsius = 71, sm_clock_mhz = 1755}
        process = [{pid = 42, memory_mib = 1000, user = "ml", command = "python train.py --token secret"}]
    """)
    statsd = Statsd()
    with statsd.socket:
        agent = serve(node, config=settings(statsd, "nvidia_names = true\nprocesses = true"))
        gauges = statsd.round_with("gpu.process.memory.usage", 1)
        agent.stop()
    values = {name: value for name, value, _ in gauges}
    expected = {
        "gpu.sm_active": 87,
        "gpu.power.usage": 312500,
        "gpu.temperature": 71,
        "gpu.clock.speed.sm": 1755,
        "gpu.process.memory.usage": 1000 << 20,
        "nvidia.gpu.utilization": 87,
        "nvidia.gpu.memory.used": 1000,
        "nvidia.gpu.temperature": 71,
    }
    assert {name: values[name] for name in expected} == expected
    assert "gpu.fan_speed" not in values and "gpu.fake" not in values and "secret" not in str(gauges)
    assert all(tags["env"] == "prod" for _, _, tags in gauges)
    assert by_card(gauges, "gpu.temperature", gpu_uuid="gpu-abcd0000-0000-0000-0000-000000000000")


def test_mig_instances_are_devices_of_their_own(node, statsd):
    node.play('[[gpu]]\n[[gpu.instance]]\nprofile = "3g.40gb"\nid = 2\nslot = 0\nload = "matmul"')
    serve(node, config=settings(statsd))
    gauges = statsd.round_with("gpu.tensor_active", 1)
    assert by_card(gauges, "gpu.tensor_active", gpu_slicing_mode="mig") == {0: pytest.approx(92, abs=1)}
    assert by_card(gauges, "gpu.sm_active", gpu_slicing_mode="mig-parent") == {}
    assert list(by_card(gauges, "gpu.power.usage", gpu_slicing_mode="mig-parent")) == [0]
    assert by_card(gauges, "gpu.power.usage", gpu_slicing_mode="mig") == {}
    assert not any(name.startswith(("nvidia.", "gpu.process.")) for name, _, _ in gauges)


def test_a_dead_server_is_reported_and_found_again(node, statsd):
    node.play("[[gpu]]")
    statsd.socket.close()
    agent = serve(node, config=settings(statsd))
    until(lambda: "sink_failing" in agent.problems())
    assert agent.wait_for_samples(2).value("gpuwhy_sink_dropped_samples_total", sink="datadog") > 0
    (node.folder / "dsd").unlink()
    again = Statsd(node.folder / "dsd")
    with again.socket:
        until(lambda: again.round() and "sink_failing" not in agent.problems())
        assert agent.reload("")
        assert agent.scrape().rows("gpuwhy_sink_sent_samples_total") == []
        agent.stop()


def test_faults_of_a_card_that_still_answers_and_of_the_node_are_sent(node, statsd):
    unwatched = '[[gpu.fault]]\ncall = "nvmlDeviceRegisterEvents"\neffect = "error"\ncode = "not_supported"\n'
    xid = "[[gpu]]\n[[gpu.xid]]\ncode = {}\nat_seconds = 3\n"
    node.play("[[gpu]]\n" + xid.format(48) + xid.format(31) + "[[gpu]]\n" + unwatched)
    serve(node, "--speed", "5", interval="1s", config=settings(statsd, "[health]\nexpected_gpus = 5"))
    gauges = until(lambda: sum(by_card(now := statsd.round(), "gpu.errors.xid.total").values()) == 2 and now)
    assert by_card(gauges, "gpu.errors.xid.total") == {0: 0, 1: 1, 2: 1}
    assert by_card(gauges, "gpu.device.unhealthy") == {0: 0, 1: 1, 2: 0, 3: 0}
    assert [value for name, value, _ in gauges if name == "gpuwhy.critical_conditions"] == [2]


MONITOR = re.compile(r"(\w+)\(last_(\d+)m\):\w+:([\w.]+)\{(.*?)\} by \{host(?:,gpu_index)?\} (>|<=) (\d+)")


def sample(name):
    return json.loads((SAMPLES / f"{name}.json").read_text())


def firing(name, gauges):
    """The cards for which a monitor fires once its window holds these values."""
    monitor = sample(f"monitors/{name}")
    if monitor["type"] == "composite":
        first, second = re.fullmatch(r"(\w+)_ID && (\w+)_ID", monitor["query"]).groups()
        return firing(first.lower(), gauges) & firing(second.lower(), gauges)
    _, _, metric, scope, sign, bound = MONITOR.fullmatch(monitor["query"]).groups()
    assert monitor["options"]["thresholds"]["critical"] == int(bound)  # Datadog insists on that.
    values = by_card(gauges, metric, **dict(tag.split(":") for tag in scope.split(",") if tag != "*"))
    passes = {">": operator.gt, "<=": operator.le}[sign]
    return {card for card, value in values.items() if passes(value, int(bound))}


def test_the_monitors_pick_the_right_cards_and_the_dashboard_has_data(node, statsd):
    states = [(0.96, 85), (0.96, 86), (0.95, 86), (0, 30), (0.01, 30)]
    cards = "".join(f"[[gpu]]\nset = {{utilization = {u}, temperature_celsius = {t}}}\n" for u, t in states)
    node.play(cards + '[[gpu]]\n[[gpu.fault]]\neffect = "error"\ncode = "gpu_is_lost"')
    agent = serve(node, config=settings(statsd))
    gauges = statsd.round_with("gpu.tensor_active", 5)
    assert {path.stem: firing(path.stem, gauges) for path in SAMPLES.glob("monitors/*")} == {
        "busy": {0, 1},
        "hot": {1, 2},
        "busy-and-hot": {1},
        "training-stopped": {3},
        "lost": {5},
        "node-fault": {None},
    }
    assert sample("monitors/busy")["query"].startswith("avg(last_10m):")

    dashboard = sample("dashboard")
    for widget in dashboard["widgets"]:
        query = widget["definition"]["requests"][0]["q"]
        metric, scope, groups = re.match(r"\w+:([\w.]+)\{(.*?)\}(?: by \{(.*?)\})?", query).groups("host")
        assert scope.split(",") == ["$" + variable["name"] for variable in dashboard["template_variables"]]
        # Datadog's own agent adds the host.
        tags_used = {*scope.replace("$", "").split(","), *groups.split(",")} - {"host"}
        assert any(name == metric and tags_used <= tags.keys() for name, _, tags in gauges), query

    assert agent.reload(settings(statsd, role="inference"))

    def has_only_the_new_role(gauges):
        """Where this socket overflowed during the reload, a round starts with part of an earlier one."""
        return by_card(gauges, "gpu.sm_active") and {tags["role"] for *_, tags in gauges} == {"inference"}

    gauges = until(lambda: has_only_the_new_role(now := statsd.round()) and now)
    assert firing("training-stopped", gauges) == set()


def test_the_downtime_leaves_just_the_training_hours():
    downtime = sample("outside-training-hours")["data"]["attributes"]
    tags = set(downtime["monitor_identifier"]["monitor_tags"])
    names = (path.stem for path in SAMPLES.glob("monitors/*"))
    assert [name for name in names if tags <= set(sample(f"monitors/{name}")["tags"])] == ["training-stopped"]
    loud = {(day, hour) for day in range(7) for hour in range(24)}
    for recurrence in downtime["schedule"]["recurrences"]:
        start = datetime.fromisoformat(recurrence["start"])
        for name in recurrence["rrule"].removeprefix("FREQ=WEEKLY;BYDAY=").split(","):
            day = ["MO", "TU", "WE", "TH", "FR", "SA", "SU"].index(name)
            for hours in range(int(recurrence["duration"].removesuffix("h"))):
                moment = start + timedelta(days=day - start.weekday(), hours=hours)
                loud.discard((moment.weekday(), moment.hour))
    assert loud == {(day, hour) for day in range(5) for hour in range(9, 18)}
