"""`gpuwhy zabbix`. tests/integration has it behind Zabbix's own agent."""

import re

import pytest
from driving import MIB, ROOT, strict_json

CARDS = """
[[gpu]]
model = "rtx4090"
uuid = "GPU-aaaa0000-0000-0000-0000-000000000000"
[gpu.set]
utilization = 0.87
memory_busy = 0.41
temperature_celsius = 71
fan = 0.55
power_watts = 312.5
sm_clock_mhz = 2520
pstate = 2
[[gpu.process]]
pid = 4242
memory_mib = 1000
command = "python train.py --token SECRET"

[[gpu]]
load = "matmul"
name = 'H100 "quoted"'
"""
UUID = "GPU-aaaa0000-0000-0000-0000-000000000000"


def answer(node, *key, status=0):
    done = node.run("zabbix", *key, status=status)
    assert done.stderr == "" and done.stdout.count("\n") == 1
    return done.stdout.strip()


def test_values_are_in_the_units_that_the_templates_expect(node):
    node.play(CARDS)
    for suffix, value in {
        "temperature": 71,
        "fan.speed.avg": 55,
        "power.usage": 312500,
        "power.limit": 450000,
        "sm.frequency": 2520,
        "performance.state": 2,
        "utilization": {"device": 87, "memory": 41},
    }.items():
        assert strict_json(answer(node, f'nvml.device.{suffix}["{UUID}"]')) == value
    assert strict_json(answer(node, "nvml.device.memory.fb.get", UUID))["used_memory_bytes"] == 1000 * MIB
    assert answer(node, "nvml.device.count") == "2"
    assert answer(node, "nvidia.smi[0,memory.used]") == "1000"
    assert answer(node, "nvidia.smi", UUID, "power.draw") == "312.50"
    assert float(answer(node, "nvidia.smi[1,tensor_active_ratio]")) == pytest.approx(0.92, abs=0.01)
    assert node.violations() == []


def test_a_key_reads_only_its_card_and_metric(node):
    node.play(CARDS)
    answer(node, "nvidia.smi[0,temperature.gpu]")
    calls = [call.split() for call in node.calls()]
    assert {card for _, card, _ in calls} == {"-", "0"}
    readings = [name for name, *_ in calls if re.search("Temperature|Gpm|Processes|Power|Memory|Clock", name)]
    assert readings == ["nvmlDeviceGetTemperature"]


def test_the_whole_node_has_verdicts_and_no_command_lines(node):
    node.play(CARDS)
    text = answer(node, "gpuwhy.get")
    first, second = strict_json(text)["gpus"]
    assert (first["processes"], second["verdict"]) == (1, "compute_bound")
    assert first["fan_ratio"] == 0.55
    assert "fan_ratio" not in second and "SECRET" not in text


def test_discovery_has_the_hosts_tags(node):
    node.play(CARDS)
    config = node.folder / "gpuwhy.toml"
    config.write_text('[tags]\nenv = "prod"\n[datadog]\nnvidia_names = true\n')
    card = strict_json(answer(node, "nvidia.smi.discovery", "--config", config))[1]
    assert (card["{#GPUINDEX}"], card["{#GPUNAME}"]) == ("1", 'H100 "quoted"')
    assert (card["{#TAG_ENV}"], card["{#TAG_ROLE}"]) == ("prod", "")


@pytest.mark.parametrize(
    ("key", "status", "cause"),
    [
        (["nvidia.smi[1,fan.speed]"], 1, "The requested operation is not available on target device"),
        (["nvidia.smi[7,fan.speed]"], 1, "there is no GPU 7"),
        (["nvidia.smi[0,fan]"], 2, "no field 'fan'"),
        (["nvidia.smi[0"], 2, "not an item key"),
        (["nvml.device.temperature"], 2, "takes one card"),
        (["--", "nvidia.smi", "--demo", "name"], 2, "'--demo' is not the index"),
        (["--", "nvidia.smi", "0", "--config=x"], 2, "no field '--config=x'"),
        (["a\x1b[2J\nb"], 2, "not an item key"),
    ],
)
def test_no_value_is_one_line_with_its_cause(node, key, status, cause):
    node.play(CARDS)
    line = answer(node, *key, status=status)
    assert line.startswith("ZBX_NOTSUPPORTED: ") and cause in line and "\x1b" not in line


def test_a_lost_card_and_a_broken_driver_are_never_zero(node):
    node.play('[[gpu]]\n[[gpu]]\n[[gpu.fault]]\neffect = "error"\ncode = "gpu_is_lost"')
    assert "GPU 1 is lost" in answer(node, "nvidia.smi[1,utilization.gpu]", status=1)
    assert [card["state"] for card in strict_json(answer(node, "gpuwhy.get"))["gpus"]] == ["ok", "lost"]
    assert len(strict_json(answer(node, "nvidia.smi.discovery"))) == 2
    assert "version" in answer(node, "nvml.device.count", "--demo=mismatch", status=1)


def test_unified_memory_is_that_of_the_processes(node):
    used = node.cards("--demo=unified")[0]["metrics"]["memory_used_bytes"]
    assert int(answer(node, "nvidia.smi[0,memory.used]", "--demo=unified")) == used / MIB


def test_the_shipped_files_name_every_key(node):
    lines = "".join(path.read_text() for path in (ROOT / "deploy/zabbix").glob("*.conf")).splitlines()
    shipped = {line.split("=")[1].split(",")[0].removesuffix("[*]") for line in lines if line[0] != "#"}
    assert shipped == {key.split("[")[0] for key in node.json("zabbix")["keys"]}
