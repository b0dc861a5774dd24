"""What drivers have really done to other GPU tools."""

import os
import pwd
import subprocess
import sys
import unicodedata

import pytest
from driving import GIB, GPUWHY, MIB, finding_kinds, strict_json

HOST_NAMESPACE = "pid:[4026531836]"
BLANKS = [9223372036854775792, 9223372036854775795, 140737488355328.0, 2147483632]


def gpu(model="h100", load="matmul", more=""):
    return f'[[gpu]]\nmodel = "{model}"\nload = "{load}"\n{more}\n'


def process(pid, more=""):
    return f"[[gpu.process]]\npid = {pid}\n{more}\n"


def fault(effect, call="*", more=""):
    return f'[[gpu.fault]]\ncall = "{call}"\neffect = "{effect}"\n{more}\n'


def fake_proc(node, namespace, processes):
    """`processes` maps each PID to its command line (or None) and the file that it holds open."""
    root = node.folder / "proc"
    (root / "self" / "ns").mkdir(parents=True)
    (root / "self" / "ns" / "pid").symlink_to(namespace)
    (root / "uptime").write_text("5000.00 100.00\n")
    for pid, (command, held) in processes.items():
        folder = root / str(pid)
        (folder / "fd").mkdir(parents=True)
        (folder / "fd" / "3").symlink_to(held)
        (folder / "stat").write_text(f"{pid} (job) S 1 " + "0 " * 17 + "100000 4096 25 " + "0 " * 28)
        (folder / "status").write_text("Name:\tjob\nUid:\t0\t0\t0\t0\n")
        if command is not None:
            (folder / "cmdline").write_bytes(command)
    node.environment["GPUWHY_PROCFS"] = str(root)


def test_unified_memory_counts_gpu_processes_and_not_the_host(node):
    memory = f"memory_total_bytes = {120 * GIB}, memory_available_bytes = {27 * GIB}"
    host = f'[host]\nname = "spark"\nmetrics = {{ {memory} }}'
    node.play(gpu("gb10") + process(70001, "memory_mib = 63931"), host=host)
    [card] = node.cards()
    assert card["unified_memory"] is True
    assert card["metrics"]["memory_used_bytes"] == 63931 * MIB
    assert card["metrics"]["memory_free_bytes"] == 27 * GIB


def test_dcgm_is_not_advised_for_a_gb10(node):
    node.play(gpu("gb10") + gpu("a100"))
    assert ["DCGM" in (card["counters_detail"] or "") for card in node.cards()] == [False, True]


@pytest.mark.parametrize("code", ["not_supported", "unknown", "no_permission"])
def test_a_discrete_card_never_borrows_the_hosts_memory(node, code):
    node.play(gpu("rtx4090") + fault("error", "nvmlDeviceGetMemoryInfo", f'code = "{code}"'))
    [card] = node.cards()
    assert (card["state"], card["unified_memory"]) == ("ok", False)
    assert {"memory_used_bytes", "memory_total_bytes"} <= card["absent"].keys() - card["metrics"].keys()


def test_a_process_with_unavailable_memory_is_listed_with_null(node):
    described = 'user = "ml"\ncommand = "job"\nmemory_mib = '
    node.play(gpu("gb10") + process(70001, described + '"unavailable"') + process(70002, described + "2048"))
    [card] = node.cards()
    assert [p["memory_bytes"] for p in card["processes"]] == [None, 2 * GIB]
    assert card["metrics"]["memory_used_bytes"] == 2 * GIB


@pytest.mark.threaded
@pytest.mark.parametrize(
    ("code", "state"), [("unknown", "lost"), ("gpu_is_lost", "lost"), ("no_permission", "denied")]
)
def test_a_card_whose_handle_fails_keeps_its_row_and_index(node, code, state):
    node.play(
        gpu(more="count = 2")
        + gpu()
        + fault("error", "nvmlDeviceGetHandleByIndex", f'code = "{code}"')
        + gpu()
    )
    cards = node.cards()
    assert [(c["index"], c["state"]) for c in cards] == [(0, "ok"), (1, "ok"), (2, state), (3, "ok")]
    assert (cards[2]["metrics"], cards[2]["verdict"]["kind"]) == ({}, "unknown")
    assert cards[2]["absent"]["utilization_ratio"] == state
    assert {call.split()[0] for call in node.calls() if call.split()[1] == "2"} == {
        "nvmlDeviceGetHandleByIndex_v2"
    }
    assert state in node.run().stdout


@pytest.mark.threaded
@pytest.mark.parametrize("code", ["gpu_is_lost", "unknown", "reset_required"])
def test_a_card_lost_on_the_way_shows_no_old_values_and_comes_back(node, code):
    node.play(gpu() + fault("error", more=f'code = "{code}"\nfrom_seconds = 1\nuntil_seconds = 2.5'))
    states = set()

    def recovered(cards):
        states.add(cards[0]["state"])
        return "lost" in states and "sm_active_ratio" in cards[0]["metrics"]

    frames = [cards[0] for cards in node.watch_until(recovered)]
    lost = [card for card in frames if card["state"] == "lost"]
    assert all(card["metrics"] == {} and card["uuid"] == frames[0]["uuid"] for card in lost)
    assert len({card["state_since"] for card in lost}) == 1


@pytest.mark.threaded
@pytest.mark.parametrize(
    "call", ["nvmlDeviceGetHandleByIndex", "nvmlDeviceGetUtilizationRates", "nvmlGpmSampleGet"]
)
def test_a_hung_card_costs_only_its_own_readings(node, call):
    node.play(gpu() + gpu() + fault("hang", call) + gpu())
    frames = node.watch(3)
    for cards in frames:
        assert [card["state"] for card in cards] == ["ok", "unresponsive", "ok"]
        assert cards[1]["metrics"] == {} and cards[1]["absent"]["power_watts"] == "stale"
        assert cards[2]["verdict"]["kind"] == "compute_bound"
    assert len([line for line in node.calls() if line.endswith(" hang")]) == 1


def test_a_card_that_answers_again_is_shown_again(node):
    node.play(gpu() + fault("hang", "nvmlDeviceGetPowerUsage", "seconds = 3\ntimes = 1"))
    frames = node.watch_until(lambda cards: cards[0]["state"] == "ok")
    assert frames[0][0]["state"] == "unresponsive"
    assert frames[0][0]["name"] == frames[-1][0]["name"] == "NVIDIA H100 80GB HBM3"


def test_a_driver_that_hangs_at_shutdown_does_not_hold_us(node):
    node.play(gpu() + '[[driver.fault]]\ncall = "nvmlShutdown"\neffect = "hang"')
    assert node.cards()[0]["state"] == "ok"


def test_a_crash_in_the_driver_costs_only_that_card(node):
    node.play(gpu() + gpu() + fault("crash", "nvmlDeviceGetPowerUsage") + gpu())
    for cards in node.watch(2):
        assert [card["state"] for card in cards] == ["ok", "lost", "ok"]
        assert "crashed" in cards[1]["state_detail"]


def test_a_slow_start_is_waited_for_and_announced(node):
    node.play("[driver]\ninit_seconds = 3.5\n" + gpu())
    done = node.run("--json")
    assert strict_json(done.stdout)["gpus"][0]["state"] == "ok"
    assert "initialise" in done.stderr


def test_cards_that_are_all_slow_to_open_are_not_called_hung(node):
    slow = [
        gpu() + fault("delay", "nvmlDeviceGetHandleByIndex", f"seconds = {seconds}") for seconds in (3, 6)
    ]
    node.play("".join(slow))
    assert [card["state"] for card in node.cards()] == ["ok", "ok"]


def test_a_pid_of_another_namespace_borrows_nothing_from_its_namesake(node):
    fake_proc(
        node,
        "pid:[4026532999]",
        {
            56752: (b"sshd\0", "/home/ml/dev/nvidia-docker/build.log"),
            41: (b"python\0train.py\0", "/dev/nvidia0"),
        },
    )
    node.play(gpu() + process(56752, "memory_mib = 1024") + process(41) + process(56753))
    ours, namesake, absent = node.cards()[0]["processes"]
    assert (ours["command"], ours["user"], ours["age_seconds"]) == ("python train.py", "root", 4000)
    for stranger in (namesake, absent):
        assert (stranger["user"], stranger["command"], stranger["name"]) == (None, None, None)
        assert stranger["visibility"] == "outside_namespace"
    assert namesake["memory_bytes"] == GIB
    screen = node.run().stdout
    assert "outside our PID namespace" in screen and "sshd" not in screen


def test_a_process_that_is_gone_or_unreadable_has_null_fields(node):
    fake_proc(node, HOST_NAMESPACE, {41: (None, "/dev/null")})
    node.play(gpu() + process(41) + process(42))
    unreadable, gone = node.cards()[0]["processes"]
    assert (unreadable["command"], unreadable["name"], unreadable["user"]) == (None, "job", "root")
    assert (gone["command"], gone["user"], gone["cpu_cores"], gone["memory_bytes"]) == (
        None,
        None,
        None,
        512 * MIB,
    )


@pytest.mark.threaded
def test_a_real_process_is_described(node):
    child = node.spawn_on_card(
        [sys.executable, "-c", "print(flush=True)\nwhile True: pass", "a b"], stdout=subprocess.PIPE
    )
    child.stdout.readline()
    node.play(gpu() + process(child.pid, "sm = 0.4\nmem = 0.2\nenc = 0.1\ndec = 0.05"))
    [listed] = node.cards()[0]["processes"]
    assert listed["user"] == pwd.getpwuid(os.getuid()).pw_name
    assert listed["command"].endswith("pass a b") and listed["parent_pid"] == os.getpid()
    assert (
        0 < listed["cpu_cores"] < 1.3
        and listed["host_memory_bytes"] > MIB
        and 0 <= listed["age_seconds"] < 90
    )
    shares = [listed[name] for name in ("sm_ratio", "memory_busy_ratio", "encoder_ratio", "decoder_ratio")]
    assert shares == [0.4, 0.2, 0.1, 0.05]


def test_a_process_in_both_lists_has_one_row(node):
    kinds = {70001: "both", 70002: "graphics", 70003: "mps"}
    node.play(
        gpu() + "".join(process(pid, f'type = "{kind}"\nmemory_mib = 1024') for pid, kind in kinds.items())
    )
    rows = [(p["pid"], p["type"], p["memory_bytes"]) for p in node.cards()[0]["processes"]]
    assert rows == [(70001, "both", GIB), (70002, "graphics", GIB), (70003, "compute", GIB)]


@pytest.mark.parametrize("command", [(), ("explain", "--duration", "0.3")])
def test_hostile_names_stay_text(node, command):
    hostile = b'\xf8"q"\\\n\x1b]0;owned\x07\xc2\x9b\xe2\x80\xae' + "訓練".encode() * 60
    fake_proc(node, HOST_NAMESPACE, {41: (hostile + b"\0", "/dev/null")})
    node.play(gpu(more=f'name_hex = "{hostile[:40].hex()}"') + process(41))
    [card] = node.cards(*command)
    assert card["name"].startswith('\ufffd"q"\\\n\x1b')
    assert card["processes"][0]["command"] == hostile.decode("utf-8", "replace")
    for output in (node.run(*command, "--json").stdout, screen := node.run(*command).stdout):
        assert not [c for c in output if c != "\n" and unicodedata.category(c) in ("Cc", "Cf")]
    assert "訓練" in screen
    assert (
        max(
            sum(2 if unicodedata.east_asian_width(c) == "W" else 1 for c in line)
            for line in screen.splitlines()
        )
        <= 80
    )


@pytest.mark.parametrize(
    ("scenario", "cause", "remedy"),
    [
        ('[driver]\ninit_error = "mismatch"\n' + gpu(), "version mismatch", "reboot"),
        ('[driver]\ninit_error = "not_loaded"\n' + gpu(), "not loaded", "modprobe"),
        ('[driver]\ninit_error = "no_permission"\n' + gpu(), "no permission", "/dev/nvidia"),
        (gpu() + fault("error", more='code = "no_permission"'), "no permission", "/dev/nvidia"),
        ("", "no GPU", "lspci"),
    ],
)
@pytest.mark.parametrize("arguments", [(), ("--json",), ("--watch",), ("explain",)])
def test_a_driver_that_does_not_start_gives_one_line(node, scenario, cause, remedy, arguments):
    node.play(scenario)
    done = node.run(*arguments, status=1)
    [line] = done.stderr.splitlines()
    assert done.stdout == "" and cause in line and remedy in line and "--demo" in line


def test_a_library_that_does_not_load_gives_one_line(node):
    (node.folder / "libnvidia-ml.so.1").write_text("not a library")
    [line] = node.run(status=1, LD_LIBRARY_PATH=str(node.folder)).stderr.splitlines()
    assert "does not load" in line and "reinstall" in line


def test_reserved_memory_is_not_used_memory(node):
    node.play(gpu("a100", "idle", "memory_reserved_mib = 308"))
    [card] = node.cards()
    assert (card["metrics"]["memory_used_bytes"], card["metrics"]["memory_reserved_bytes"]) == (0, 308 * MIB)
    node.play(
        '[driver]\nmissing_symbols = ["nvmlDeviceGetMemoryInfo_v2"]\n'
        + gpu("a100", "idle", "memory_reserved_mib = 308")
    )
    [card] = node.cards()
    assert (card["metrics"]["memory_used_bytes"], card["absent"]["memory_reserved_bytes"]) == (
        308 * MIB,
        "unsupported",
    )
    assert card["verdict"]["kind"] == "idle"


@pytest.mark.parametrize(
    ("version", "record_bytes", "missing"),
    [
        ("535.54.03", 32, []),
        ("535.54.03", 32, ["_v2"]),
        ("535.98", 24, ["_v3"]),
        ("535.104.05", 24, ["_v2"]),
        ("440.33", 24, ["_v2", "_v3"]),
    ],
)
def test_each_process_list_is_read_with_its_own_record_size(node, version, record_bytes, missing):
    symbols = [
        f"nvmlDeviceGet{kind}RunningProcesses{v}"
        for kind in ("Compute", "Graphics", "MPSCompute")
        for v in missing
    ]
    driver = f"[driver]\nprocess_record_bytes = {record_bytes}\nmissing_symbols = {symbols}\n"
    node.play(
        driver + gpu() + process(70001, "count = 40\nmemory_mib = 100"), top=f'driver_version = "{version}"'
    )
    rows = [(p["pid"], p["memory_bytes"], p["gpu_instance_id"]) for p in node.cards()[0]["processes"]]
    assert rows == [(70001 + i, 100 * MIB, None) for i in range(40)]


def test_a_list_that_grows_between_calls_is_read_whole(node):
    node.play(gpu() + process(70001, "count = 90\nmemory_mib = 10") + fault("growing_list"))
    assert len(node.cards()[0]["processes"]) == 90


def test_impossible_process_rows_are_dropped(node):
    node.play(gpu() + process(70001, "sm = 0.6") + fault("junk_rows") + gpu(load="holding") + process(70002))
    working, idle = node.cards()
    assert [(p["pid"], p["sm_ratio"]) for p in working["processes"]] == [(70001, 0.6)]
    assert working["metrics"]["rejected_readings_total"] >= 1
    assert [p["sm_ratio"] for p in idle["processes"]] == [0]


@pytest.mark.parametrize("blank", [*BLANKS, "nan"])
def test_blank_sentinels_are_omitted(node, blank):
    strikes = [
        ("nvmlDeviceGetFieldValues", "field = 3"),
        ("nvmlDeviceGetFieldValues", "field = 74"),
        ("nvmlGpmMetricsGet", "metric = 3"),
        ("nvmlGpmMetricsGet", "metric = 20"),
    ]
    node.play(gpu() + "".join(fault("value", call, f"{which}\nvalue = {blank}") for call, which in strikes))
    [card] = node.cards()
    refused = {name for name, reason in card["absent"].items() if reason == "implausible"}
    assert refused == {
        "ecc_corrected_errors_total",
        "power_throttled_seconds_total",
        "sm_occupancy_ratio",
        "pcie_tx_bytes_per_second",
    }
    assert card["metrics"]["sm_active_ratio"] == 0.95


def test_a_counter_with_its_own_error_leaves_the_others(node):
    node.play(gpu() + fault("error", "nvmlGpmMetricsGet", 'metric = 10\ncode = "not_supported"'))
    [card] = node.cards()
    assert (card["absent"]["dram_active_ratio"], card["verdict"]["kind"]) == ("unsupported", "compute_bound")


@pytest.mark.parametrize("value", [4294967295, 200000])
def test_one_absurd_utilization_is_counted_and_changes_no_mean(node, value):
    path = node.play(
        gpu()
        + fault("value", "nvmlDeviceGetUtilizationRates", f"value = {value}\nafter_calls = 2\ntimes = 1")
    )
    frames = [cards[0] for cards in node.watch(4)]
    assert [card["metrics"].get("utilization_ratio") for card in frames] == [0.98, 0.98, None, 0.98]
    assert frames[2]["absent"]["utilization_ratio"] == "implausible"
    assert [card["metrics"]["rejected_readings_total"] for card in frames] == [0, 0, 1, 1]
    means = node.cards("explain", f"--demo={path}")[0]["metrics"]
    assert (means["utilization_ratio"], means["rejected_readings_total"]) == (0.98, 1)


def instance(number, load, more=""):
    return f'[[gpu.instance]]\nprofile = "3g.40gb"\nid = {number}\nload = "{load}"\n{more}\n'


@pytest.mark.threaded
@pytest.mark.parametrize("parent", ["", "mig_parent_denied = true"])
def test_mig_instances_have_their_own_counters_and_processes(node, parent):
    node.play(
        gpu(load="idle", more=parent)
        + instance(1, "stream", "slot = 0")
        + instance(2, "idle", "slot = 3")
        + process(70001, "instance = 1")
    )
    [card] = node.cards()
    working, empty = card["instances"]
    assert card["absent"]["utilization_ratio"] == "unsupported"
    assert [c["verdict"]["kind"] for c in (card, working, empty)] == ["memory_bound", "memory_bound", "idle"]
    assert [[p["pid"] for p in c["processes"]] for c in (card, working, empty)] == [[70001], [70001], []]
    assert ("memory_total_bytes" in card["metrics"]) == (parent == "")
    assert node.violations() == []


def test_mig_without_counters_is_unknown_and_never_idle(node):
    node.play(
        gpu("a100", "idle")
        + instance(1, "matmul").replace("3g.40gb", "3g.20gb")
        + process(70001, "instance = 1")
    )
    [card] = node.cards()
    assert [c["verdict"]["kind"] for c in (card, *card["instances"])] == ["unknown", "unknown"]
    assert "utilization_ratio" not in card["metrics"]


@pytest.mark.threaded
def test_each_card_of_a_mixed_node_gives_what_it_can(node):
    node.play(
        gpu()
        + gpu("a100")
        + gpu("vgpu")
        + gpu(load="idle")
        + instance(1, "matmul")
        + gpu("b200", "allreduce")
    )
    cards = node.cards()
    assert [card["state"] for card in cards] == ["ok"] * 5
    assert [card["verdict"]["basis"] for card in cards] == [
        "counters",
        "basic",
        "basic",
        "counters",
        "counters",
    ]
    assert node.violations() == []


def test_samples_of_two_instances_are_never_subtracted(node):
    path = node.play(
        gpu(load="idle")
        + instance(1, "matmul", "slot = 0\nuntil_seconds = 1")
        + instance(1, "one_block", "slot = 0\nfrom_seconds = 1")
    )
    frames = node.watch_until(
        lambda cards: any(i["metrics"].get("sm_active_ratio", 1) < 0.1 for i in cards[0]["instances"])
    )
    seen = {
        (i["uuid"], round(i["metrics"]["sm_active_ratio"], 2))
        for cards in frames
        for i in cards[0]["instances"]
        if "sm_active_ratio" in i["metrics"]
    }
    assert sorted(activity for _, activity in seen) == [0.01, 0.95] and len({uuid for uuid, _ in seen}) == 2
    instances = node.cards("explain", f"--demo={path}")[0]["instances"]
    assert [i["verdict"]["kind"] for i in instances] == ["compute_bound", "underfilled"]


def test_a_stuck_counter_is_flagged_and_restarted(node):
    node.play(gpu() + fault("gpm_stuck", more="until_realloc = true"))
    first, second = (cards[0] for cards in node.watch(2))
    assert finding_kinds(first) == ["suspect_counter"]
    assert (first["verdict"]["kind"], first["verdict"]["basis"]) == ("compute_bound", "basic")
    assert first["absent"]["sm_active_ratio"] == "implausible"
    assert (second["metrics"]["sm_active_ratio"], finding_kinds(second)) == (0.95, [])
    assert node.violations() == []


@pytest.mark.parametrize("call", ["*", "nvmlDeviceGetName"])
def test_a_machines_only_card_may_hang(node, call):
    node.play(gpu() + fault("hang", call))
    assert node.cards()[0]["state"] == "unresponsive"


def test_a_driver_that_hangs_after_starting_gives_one_line(node):
    node.play(gpu() + '[[driver.fault]]\ncall = "nvmlDeviceGetCount"\neffect = "hang"')
    assert "does not answer" in node.run(status=1).stderr


def test_a_slow_card_keeps_its_main_readings(node):
    node.play(gpu("a100") + fault("delay", "nvmlDeviceGetClockInfo", "seconds = 0.3"))
    [card] = node.cards()
    assert (card["metrics"]["utilization_ratio"], card["absent"]["nvlink_links"]) == (0.98, "pending")


def test_a_process_list_that_fails_is_not_an_empty_one(node):
    node.play(gpu(load="idle") + fault("error", "nvmlDeviceGetGraphicsRunningProcesses"))
    assert node.cards()[0]["processes_absent"] == "failed"


def test_stuck_counters_are_noticed_under_mig_and_at_lower_utilization(node):
    busy = gpu(load="idle", more="set = { power_watts = 500 }") + instance(1, "matmul")
    path = node.play(
        busy + process(70001, "instance = 1") + fault("gpm_stuck") + gpu(load="starved") + fault("gpm_stuck")
    )
    mig, starved = node.cards("explain", f"--demo={path}")
    assert (mig["verdict"]["kind"], finding_kinds(mig["instances"][0])) == ("unknown", ["suspect_counter"])
    assert (starved["verdict"]["kind"], finding_kinds(starved)) == ("input_bound", ["suspect_counter"])


def test_ps_does_not_call_an_unreadable_card_empty(node):
    node.play(gpu() + fault("error", more='code = "gpu_is_lost"'))
    assert "no card's processes could be read" in node.run("ps", status=1).stderr


@pytest.mark.skipif("GPUWHY_SANITIZED" in os.environ, reason="a sanitizer needs unlimited memory")
def test_a_limit_on_memory_is_not_blamed_on_the_driver(node):
    limits = ["prlimit", f"--data={256 << 20}", f"--stack={512 << 20}"]
    done = subprocess.run([*limits, GPUWHY, "--demo"], env=node.environment, capture_output=True, text=True)
    assert done.returncode == 1 and "out of memory or threads" in done.stderr
