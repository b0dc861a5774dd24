"""`smi`: its options, loops, refusals, sick cards and power limits."""

import os
import re
import shutil
import signal
import subprocess
from xml.etree import ElementTree

import pytest
from captures import answer
from driving import GPUWHY, eventually, strict_json
from limits import Cards

TWO = '[[gpu]]\nuuid = "GPU-aaaa"\n[[gpu]]\nuuid = "GPU-bbbb"\nload = "train_llm"\n'
BARE = "--format=csv,noheader,nounits"


def query(node, fields, *more, **options):
    return node.run("smi", f"--query-gpu={fields}", BARE, *more, **options).stdout.splitlines()


def test_a_link_named_nvidia_smi_is_the_command(node):
    node.play(TWO)
    link = node.folder / "nvidia-smi"
    link.symlink_to(GPUWHY)
    for word, start in (
        ("-L", "GPU 0: NVIDIA H100"),
        ("--version", "NVIDIA-SMI version  : 580"),
        ("-h", "Stand"),
    ):
        done = subprocess.run([link, word], env=node.environment, capture_output=True, text=True, check=True)
        assert (done.stdout[: len(start)], done.stderr) == (start, "")


def test_aliases_have_the_new_name_in_the_header_and_units_can_go(node):
    node.play("[[gpu]]\nset = { sm_clock_mhz = 1410, clock_reasons = 4 }")
    fields = "clocks.sm, gpu_name,clocks_throttle_reasons.sw_power_cap,FAN.speed"
    head = "clocks.current.sm [MHz], name, clocks_event_reasons.sw_power_cap, fan.speed [%]\n"
    row = "1410{}, NVIDIA H100 80GB HBM3, Active, [N/A]\n"
    assert node.run("smi", "--query-gpu", fields, "--format", "csv").stdout == head + row.format(" MHz")
    assert node.run("smi", "--format=nounits,csv", f"--query-gpu={fields}").stdout == head + row.format("")


def test_every_listed_field_can_be_asked_of_every_model(node):
    names = re.findall(r'^"(.*?)"', node.run("smi", "--help-query-gpu").stdout, re.M)
    assert len(names) > 220
    node.play("".join(f'[[gpu]]\nmodel = "{model}"\n' for model in ("h100", "a100", "t4", "v100", "gb10")))
    assert [len(row.split(", ")) for row in query(node, ",".join(names))] == [len(names)] * 5
    assert node.violations() == []


def test_a_query_asks_the_chosen_card_for_its_fields_and_nothing_else(node):
    node.play(TWO)
    assert query(node, "index,memory.used,memory.total", "-i", "1")[0].startswith("1, ")
    of_cards = [line.split()[:2] for line in node.calls() if line.split()[1] != "-"]
    assert of_cards == [["nvmlDeviceGetHandleByIndex_v2", "1"], ["nvmlDeviceGetMemoryInfo_v2", "1"]]


def test_cards_are_chosen_by_index_uuid_bus_id_or_serial(node):
    node.play(TWO)
    for name in "1", "GPU-BBBB", "00000000:33:00.0", "0000:33:00.0", "33:00.0", "1650000000001":
        assert query(node, "uuid,count", f"--id={name}") == ["GPU-bbbb, 2"]
    assert query(node, "index", "-i", "0,GPU-bbbb,1") == ["0", "1"]
    for name in "2", "0,7", "9999", "GPU-bb", "34:00.0", "card":
        assert query(node, "uuid", "-i", name, status=6) == ["No devices were found"]


def test_the_requested_limit_is_not_the_enforced_one(node):
    node.play("[[gpu]]\n" + answer("EnforcedPowerLimit", [500_000]))
    assert query(node, "power.limit,enforced.power.limit") == ["700.00, 500.00"]
    assert node.run("zabbix", "nvidia.smi[0,power.limit]").stdout == "700.00\n"
    assert node.run("zabbix", "nvidia.smi[0,enforced.power.limit]").stdout == "500.00\n"


@pytest.mark.parametrize(
    ("version", "field", "expected"),
    [("535.54.03", 75, "1, 7"), ("580.65.06", 251, "2, 7"), ("580.105.08", 269, "2, 7")],
)
def test_rounding_and_field_ids_follow_the_driver(node, version, field, expected):
    facts = answer("MemoryInfo", [1 << 30, 0, 0, (1 << 20) + 1]) + answer(
        "FieldValues", [7999], arguments=[field, 0]
    )
    node.play("[[gpu]]\n" + facts, top=f'driver_version = "{version}"')
    assert query(node, "memory.used,clocks_event_reasons_counters.sw_thermal_slowdown") == [expected]


@pytest.mark.parametrize("version", ["575.57.08", "580.65.06", "580.95.05"])
@pytest.mark.parametrize(("counter", "other"), [(251, 269), (269, 251)])
def test_the_card_shows_the_order_of_renumbered_fields(node, version, counter, other):
    facts = answer("FieldValues", [7000], arguments=[counter, 0])
    facts += answer("FieldValues", "not_supported", arguments=[other, 0])
    node.play("[[gpu]]\n" + facts, top=f'driver_version = "{version}"')
    fields = "clocks_event_reasons_counters.sw_thermal_slowdown,power_smoothing.enabled"
    assert query(node, fields) == ["7, [N/A]"]


@pytest.mark.parametrize(
    ("code", "spelled"),
    [
        ("not_supported", "N/A"),
        ("no_permission", "Insufficient Permissions"),
        ("function_not_found", "Function Not Found"),
        ("reset_required", "GPU requires reset"),
        ("deprecated", "Requested functionality has been deprecated"),
        ("unknown", "Unknown Error"),
    ],
)
def test_each_code_has_nvidia_smis_spelling(node, code, spelled):
    calls = "PowerManagementMode", "Serial", "AddressingMode", "Hostname_v1"
    node.play("[[gpu]]\n" + "".join(answer(call, code) for call in calls))
    assert query(node, "power.management,serial,addressing_mode,hostname") == [
        ", ".join([f"[{spelled}]"] * 4)
    ]


def test_older_calls_stand_in_and_absence_is_never_a_number(node):
    missing = '"nvmlDeviceGetMemoryInfo_v2", "nvmlDeviceGetTemperatureV", "nvmlDeviceGetEccMode"'
    card = "[[gpu]]\nset = { temperature_celsius = 41 }\n" + answer("PowerUsage", [0xFFFFFFFF])
    node.play(card + answer("Serial", "no_permission"), top=f"driver.missing_symbols = [{missing}]")
    assert query(node, "memory.total,memory.reserved,temperature.gpu,ecc.mode.current,power.draw,serial") == [
        "81559, [N/A], 41, [Function Not Found], [N/A], [Insufficient Permissions]"
    ]


@pytest.mark.threaded
def test_our_metrics_and_verdict_are_fields_too(node):
    node.play(TWO + '[[gpu]]\nmodel = "t4"\n')
    rows = node.json("smi", "--query-gpu=index,verdict,sm_active_ratio,findings,power.limit", "-i", "1,2")[
        "rows"
    ]
    assert rows == [
        {"index": 1, "verdict": "compute_bound", "sm_active_ratio": pytest.approx(0.93, abs=0.03)}
        | {"findings": "none", "power.limit": 700},
        {"index": 2, "verdict": "idle", "sm_active_ratio": None, "findings": "none", "power.limit": 70},
    ]


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("--query-gpu=name,heat --format=csv", 'Field "heat" is not a valid field to query.'),
        ("--query-compute-apps=power.draw --format=csv", 'Field "power.draw" is not a valid field to query.'),
        ("--frobnicate", "ERROR: Option --frobnicate is not recognized."),
        ("-L -q", "Invalid combination"),
        ("-x", "Invalid combination"),
        ("-pl 300 -l 1", "Invalid combination"),
        ("-q -d WEATHER", "Failed to parse --display/-d flags"),
        ("-i", "Missing value for -i"),
        ("-lms fast", "invalid value"),
        ("-pl much", "invalid value"),
        ("dmon -s pz", "invalid value"),
        ("pmon -d 0", "invalid value"),
        ("--query-gpu=name --format=tsv", '"tsv" is not a valid format'),
    ],
)
def test_a_wrong_call_fails_before_the_driver_is_loaded(node, words, said):
    node.play(TWO)
    assert said in node.run("smi", *words.split(), status=2).stdout
    assert not node.log.exists()


@pytest.mark.parametrize(
    "words",
    [
        "-pm 1",
        "-r",
        "--no-driver-restart",
        "mig -lgi",
        "-pl 300 --scope=1",
        "dmon --gpm-metrics 2",
        "topo -p2p r",
    ],
)
def test_what_is_not_implemented_says_so_and_changes_nothing(node, words):
    node.play(TWO)
    assert "does not implement" in node.run("smi", *words.split(), status=3).stderr
    assert not node.log.exists()


@pytest.mark.parametrize(
    ("top", "status", "said"),
    [
        ('driver.init_error = "not_loaded"', 9, "NVIDIA-SMI has failed because it couldn't communicate"),
        ('driver.init_error = "mismatch"', 18, "Failed to initialize NVML: Driver/library version mismatch"),
        ('driver.init_error = "unknown"', 255, "Failed to initialize NVML: Unknown Error"),
        ("", 6, "No devices were found"),
    ],
)
def test_a_driver_without_cards_has_nvidia_smis_status(node, top, status, said):
    node.play("", top=top)
    done = node.run("smi", status=status)
    assert done.stdout.startswith(said)
    assert "--demo" in done.stderr


@pytest.mark.parametrize(
    ("fault", "status", "cause"),
    [
        ('effect = "error"\ncode = "gpu_is_lost"', 15, "GPU is lost"),
        ('effect = "error"\ncode = "gpu_is_lost"\ncall = "nvmlDeviceGetPowerUsage"', 15, "GPU is lost"),
        ('effect = "hang"\ncall = "nvmlDeviceGetPowerUsage"', 255, "Timeout"),
        ('effect = "crash"\ncall = "nvmlDeviceGetPowerUsage"', 255, "Unknown Error"),
    ],
)
def test_a_sick_card_costs_one_line(node, fault, status, cause):
    node.play(f"[[gpu]]\n[[gpu.fault]]\n{fault}\n" + '[[gpu]]\nuuid = "GPU-bbbb"\nset = { power_watts = 80 }')
    done = node.run("smi", "--query-gpu=index,power.draw", BARE, status=status)
    assert done.stdout == "1, 80.00\n"
    assert done.stderr.startswith(f"Unable to determine the device handle for GPU0: {cause}\n")
    assert query(node, "index,power.draw", "-i", "GPU-bbbb") == ["1, 80.00"]


@pytest.mark.parametrize(("code", "listed", "chosen"), [("gpu_is_lost", 15, 15), ("unknown", 255, 6)])
def test_a_prolog_does_not_count_a_lost_card(node, code, listed, chosen):
    fault = f'effect = "error"\ncode = "{code}"\ncall = "nvmlDeviceGetHandleByIndex_v2"'
    node.play(f"[[gpu]]\n[[gpu.fault]]\n{fault}\n[[gpu]]\n")
    assert node.run("smi", "-L", status=listed).stdout.count("\n") == 1
    assert node.run("smi", "-i", "0", status=chosen).stdout == "No devices were found\n"


def test_pmon_tells_a_sample_of_nothing_from_none(node):
    names = {1: "/bin/a --node=/dev/dri/renderD128 --crash", 2: "b/", 3: "/bin/=c,@d"}
    facts = answer("ComputeRunningProcesses", [n for pid in names for n in (pid, 0, 0, 0)])
    facts += answer("ProcessesUtilizationInfo", [1, 0, 0, 0, 0, 0, 0, 3, 0, 0, 9, 0, 0, 0])
    for pid, name in names.items():
        facts += answer("nvmlSystemGetProcessName", [name], arguments=[pid], table="driver")
    node.play("[[gpu]]\n" + facts)
    assert node.run("smi", "pmon", "-c", "1", "--format", "csv,noheader").stdout.splitlines() == [
        "0, 1, C, 0, 0, -, -, -, -, renderD128 --cr",
        "0, 2, C, -, -, -, -, -, -, -",
        "0, 3, C, -, -, 9, -, -, -, '=c,'@d",
    ]


def test_a_comma_in_a_name_begins_no_formula(node):
    node.play("[[gpu]]\n[[gpu.process]]\npid = 7\ncommand = 'a-b,1,=2;\"+3'")
    assert node.run("smi", "--query-compute-apps=name", BARE).stdout == "a-b,1,'=2;\"'+3\n"


def test_an_unreadable_process_list_does_not_look_empty(node):
    node.play("[[gpu]]\n" + answer("ComputeRunningProcesses", "no_permission"))
    assert node.run("smi", "--query-compute-apps=pid", BARE).stdout == "[Insufficient Permissions]\n"
    assert "No running processes" not in node.run("smi").stdout


def test_hostile_names_stay_text(node):
    name = "=\\u001b[2J<b>&\\n\\uFFFF" + "長" * 30
    node.play(f'[[gpu]]\nname = "<&\\u0007"\n[[gpu.process]]\npid = 7\ncommand = "{name}"')
    assert node.run("smi", "--query-compute-apps=name", BARE).stdout.startswith("'=�[2J<b>& ")
    table = node.run("smi").stdout
    assert {len(line) + line.count("長") for line in table.splitlines()[1:] if line} == {91}
    root = ElementTree.fromstring(node.run("smi", "-q", "-x").stdout)
    assert root.findtext("gpu/processes/process_info/process_name").startswith("=�[2J<b>& ")
    assert "\x1b" not in table + node.run("smi", "pmon", "-c", "1").stdout + node.run("smi", "-a").stdout


@pytest.mark.threaded
def test_a_loop_has_one_header_flushes_and_ends_on_a_signal(node):
    node.play(TWO)
    looping = node.start("smi", "--query-gpu=index", "--format=csv", "-lms", "20", stderr=subprocess.PIPE)
    assert [looping.stdout.readline() for _ in range(7)] == [b"index\n", *[b"0\n", b"1\n"] * 3]
    looping.send_signal(signal.SIGINT)
    assert (looping.communicate(timeout=30)[1], looping.returncode) == (b"", 0)


@pytest.mark.parametrize(("ignored", "status"), [(False, -signal.SIGPIPE), (True, 0)])
def test_a_loop_ends_quietly_on_a_closed_pipe(node, ignored, status):
    node.play(TWO)
    looping = node.start("smi", "-lms", "20", stderr=subprocess.PIPE, restore_signals=not ignored)
    looping.stdout.readline()
    looping.stdout.close()
    assert (looping.stderr.read(), looping.wait(timeout=30)) == (b"", status)


def test_a_file_gets_each_sample_and_survives_a_failed_call(node):
    node.play(TWO)
    file = node.folder / "log.json"
    file.write_text("old")
    query(node, "index", "-i", "5", "-f", file, status=6)
    assert file.read_text() == "old"
    assert "cannot write" in node.run("smi", "-L", "-f", node.folder / "no/log", status=2).stderr
    node.start("smi", "--query-gpu=uuid", "--json", "-i", "0", "--loop=3600", f"--filename={file}")
    eventually(lambda: file.read_text().endswith("\n"))
    assert strict_json(file.read_text()) == {"schema": 1, "simulated": True, "rows": [{"uuid": "GPU-aaaa"}]}


def test_monitors_take_groups_in_the_order_given_and_a_time(node):
    held = answer("FieldValues", [0], [10**12], arguments=[74, 0])
    node.play("[[gpu]]\n" + held + '[[gpu.process]]\npid = 7\nmemory_mib = 300\ncommand = "/bin/train x"')
    lines = node.run("smi", "dmon", "-s", "vm", "-o", "DT", "-c", "2").stdout.splitlines()
    assert lines[:2] == [
        "#Date        Time         gpu  pviol  tviol     fb   bar1   ccpm ",
        "#YYYYMMDD    HH:MM:SS     Idx      %   bool     MB     MB     MB ",
    ]
    assert re.fullmatch(r" \d{8}    \d\d:\d\d:\d\d       0      0      0    300      1      0 ", lines[2])
    assert lines[3].split()[3] == "100"
    row = node.run("smi", "pmon", "-s", "m", "-c", "1").stdout.splitlines()[2]
    assert row == "    0          7     C    300      0    train          "


def test_sections_of_the_report(node):
    clocks = answer("SupportedMemoryClocks", [2619]) + answer(
        "SupportedGraphicsClocks", [1980, 345], arguments=[2619]
    )
    node.play("[[gpu]]\n" + clocks)
    report = node.run("smi", "-q", "-d", "compute,SUPPORTED_CLOCKS").stdout
    assert report.partition("GPU 00000000:18:00.0\n")[2] == (
        "    Compute Mode                          : Default\n"
        "    Supported Clocks\n"
        "        Memory                            : 2619 MHz\n"
        "            Graphics                      : 1980 MHz\n"
        "            Graphics                      : 345 MHz\n\n"
    )


def test_the_report_has_samples_accounts_and_retired_pages(node):
    facts = answer("Samples", [70_000, 90_500, 80_000], arguments=[0]) + answer("AccountingPids", [7])
    facts += answer("AccountingStats", [0xFFFFFFFF, 3, 5 << 20, 1200, 0], arguments=[7])
    node.play("[[gpu]]\n" + facts + answer("RetiredPages", [0xABC], arguments=[1]))
    report = " ".join(node.run("smi", "-q", "-d", "POWER,ACCOUNTING").stdout.split())
    assert "Duration : 0.04 sec Number of Samples : 3 Max : 90.50 W Min : 70.00 W Avg : 80.17 W" in report
    assert "Process ID : 7 GPU Utilization : N/A Memory Utilization : 3 % Max memory usage : 5 MiB" in report
    card = ElementTree.fromstring(node.run("smi", "-q", "-x").stdout).find("gpu")
    assert card.findtext("retired_pages/double_bit_retirement/retired_pagelist/*") == "0x0000000000000abc"
    assert node.violations() == []


def test_an_old_driver_has_the_old_header(node):
    node.play("[[gpu]]", top='driver_version = "525.147.05"')
    printed = node.run("smi", "--query-gpu=clocks_throttle_reasons.gpu_idle,display_mode", "--format=csv")
    assert printed.stdout == "clocks_throttle_reasons.gpu_idle, display_mode\nActive, Disabled\n"


def test_topology_has_switches_bridges_and_network_cards(node):
    def bridged(peer):
        ends = (answer("NvLinkRemotePciInfo_v2", [f"00000000:{peer}:00.0"], arguments=[n]) for n in range(2))
        return '[[gpu]]\nmodel = "v100"\n' + "".join(ends)

    node.play(bridged("33") + bridged("18") + "[[gpu]]\ncount = 3")
    sys = node.folder / "sys"
    switch = "pci0000:10/0000:10:01.0/0000:11:00.0"
    places = {"18": f"{switch}/0000:12:00.0", "19": f"{switch}/0000:12:01.0", "33": "pci0000:10/0000:10:02.0"}
    (sys / "bus/pci/devices").mkdir(parents=True)
    for bus, above in (places | {"4e": "pci0000:40", "69": "pci0000:60"}).items():
        device = sys / "devices" / above / f"0000:{bus}:00.0"
        device.mkdir(parents=True)
        (device / "numa_node").write_text("1\n" if bus == "69" else "0\n")
        os.symlink(device, sys / "bus/pci/devices" / device.name)
    (sys / "class/infiniband/mlx5_0").mkdir(parents=True)
    os.symlink("../../../0000:19:00.0", sys / "class/infiniband/mlx5_0/device")
    text = node.run("smi", "topo", "-m", GPUWHY_SYSFS=str(sys)).stdout
    assert [" ".join(line.split()) for line in text.splitlines()[1:7]] == [
        "GPU0 X NV2 NODE NODE SYS PIX 0-31 0 N/A",
        "GPU1 NV2 X NODE NODE SYS PHB 0-31 0 N/A",
        "GPU2 NODE NODE X NV18 NV18 NODE 0-31 0 N/A",
        "GPU3 NODE NODE NV18 X NV18 SYS 0-31 0 N/A",
        "GPU4 SYS SYS NV18 NV18 X N/A 32-63 1 N/A",
        "NIC0 PIX PHB NODE SYS N/A X",
    ]
    assert "  NIC0: mlx5_0\n" in text


def test_a_power_limit_goes_through_power_set(node):
    cards = Cards(node, TWO)
    assert "between 200.00 W and 700.00 W" in node.run("smi", "-pl", "100", status=2).stdout
    assert cards.set() == {}
    done = node.run("smi", "-i", "33:00.0", "-pl", "450.5")
    assert (
        done.stdout == "Power limit for GPU 00000000:33:00.0 was set to 450.50 W from 700.00 W.\nAll done.\n"
    )
    assert cards.set() == {1: 450.5}
    assert "smi -pl" in node.run("power", "show").stdout


def test_a_power_limit_needs_root(node):
    cards = Cards(node, TWO, root=False)
    assert (
        "Insufficient Permissions\nTerminating early" in node.run("smi", "--power-limit=300", status=4).stdout
    )
    assert cards.set() == {}


def test_the_demo_says_that_it_is_one(node):
    done = node.run("smi", "--demo=mig")
    assert "MIG devices:" in done.stdout
    assert "simulated" in done.stderr
    assert "unknown scenario" in node.run("smi", "--demo=none", status=2).stderr


SPARSE_NVML = """
#include <string.h>
int nvmlInit_v2(void) { return 0; }
int nvmlDeviceGetCount_v2(unsigned* count) { *count = 1; return 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, const void** card) { *card = "card"; return 0; }
int nvmlDeviceGetName(void* card, char* name, unsigned size) { strcpy(name, "Other"); return 0; }
int nvmlDeviceGetTemperature(void* card, int sensor, unsigned* celsius) { *celsius = 44; return 0; }
int nvmlDeviceGetGpuFabricInfoV(void* card, unsigned* info) {
  if (info[0] >> 24 != 2) return 2;
  info[6] = 9;
  info[7] = 3;
  return 0;
}
"""


@pytest.mark.skipif(not shutil.which("cc"), reason="no C compiler")
def test_a_library_with_few_symbols_is_enough(node):
    node.play("")
    words = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", node.folder / "libnvidia-ml.so.1"]
    subprocess.run(words, input=SPARSE_NVML, text=True, check=True)
    fields = "name,temperature.gpu,power.draw,serial,hostname,fabric.state,fabric.cliqueId"
    sparse = {"LD_LIBRARY_PATH": str(node.folder)}
    assert query(node, fields, **sparse) == ["Other, 44, [N/A], [N/A], [N/A], Completed, 9"]
    for view in "", "-L", "-q -x", "dmon -c 1 -s pucvmet", "pmon -c 1 -s um", "topo -m":
        assert "Not Found" not in node.run("smi", *view.split(), **sparse).stdout
