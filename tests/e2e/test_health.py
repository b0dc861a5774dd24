"""The agent's health part, on the simulated driver and a kernel log that the test writes."""

import pytest
from serving import serve, until

TWO_CARDS = '[[gpu]]\nmodel = "h100"\ncount = 2\n'


def conditions(agent):
    return [(found["gpu"], found["kind"]) for found in agent.json("/api/v1/health")["conditions"]]


def test_an_xid_that_comes_twice_counts_twice_and_health_recovers(node):
    node.play("[[gpu]]\n[[gpu.xid]]\ncode = 31\nat_seconds = 3\n[[gpu.xid]]\ncode = 31\nat_seconds = 20\n")
    agent = serve(node, "--speed", "50", interval="1s", config='[health]\napplication_hold = "5s"')
    scrape = agent.scrape_until(lambda s: s.value("gpuwhy_xid_errors_total", gpu="0", xid="31") == 2)
    assert scrape.value("gpuwhy_gpu_healthy") == 1
    tally = agent.json("/api/v1/health")["xids"][0]
    assert (tally["class"], tally["action"]) == ("application", "debug_job")
    until(lambda: conditions(agent) == [])
    first, second = agent.events("xid")
    assert first["time"] < second["time"] == tally["last_seen"]
    assert scrape.value("gpuwhy_xid_last_seen_timestamp_seconds", xid="31") > 1.7e9
    assert agent.health()["status"] == "ok"
    assert node.violations() == []


@pytest.mark.threaded
def test_faults_that_only_the_kernel_log_has_reach_their_card_and_outlive_a_restart(node):
    node.play(TWO_CARDS)
    log = node.folder / "kern.log"
    log.write_text("")
    config = '[health]\nkernel_log = "kern.log"'
    agent = serve(node, config=config)
    first, second = (card["pci"] for card in agent.json("/api/v1/health")["gpus"])
    log.write_text(
        f"[ 7.0] NVRM: Xid (PCI:{second}): 62, 0000(0000) 00000000\n"
        f"[ 7.1] NVRM: Xid (PCI:{second}): 45, pid=42, name=python, Ch 00000001\n"
    )
    until(lambda: (1, "hardware_xid") in conditions(agent))
    (problem,) = agent.health()["problems"]
    assert problem["critical"] and problem["gpu"] == 1 and "Xid 62" in problem["message"]
    agent.stop()

    with log.open("a") as more:
        more.write(
            f"NVRM: The NVIDIA GPU {first}.0\nNVRM: (PCI ID: 10de:2330) installed in this system has\n"
            "NVRM: fallen off the bus and is not responding to commands.\n"
        )
    agent = serve(node, config=config)
    scrape = agent.scrape_until(lambda s: s.values("gpuwhy_gpu_healthy") == [0, 0])
    counted = {(labels["gpu"], labels["xid"]): n for labels, n in scrape.rows("gpuwhy_xid_errors_total")}
    assert counted == {("0", "79"): 1, ("1", "62"): 1, ("1", "45"): 1}
    assert [event["details"]["rule"] for event in agent.events("alert_firing")] == ["hardware_xid"] * 2
    listed = node.run("history", "--events").stdout
    assert listed.count("  Xid 62") == 1 and listed.count("critical condition: Xid 62") == 1

    assert agent.ask("/api/v1/driver/release", "POST", local=True).status == 200
    until(lambda: agent.health()["driver"] == "released")
    assert agent.ask("/api/v1/driver/resume", "POST", local=True).status == 200
    until(lambda: agent.health()["driver"] == "up")
    assert agent.wait_for_samples(2).values("gpuwhy_gpu_healthy") == [0, 0], "that was no reset"
    with log.open("a") as more:
        more.write("NVRM: loading NVIDIA UNIX x86_64 Kernel Module  580.65.06\n")
    until(lambda: agent.health()["status"] == "ok")
    until(lambda: len(agent.events("alert_resolved")) == 2)
    agent.stop()


def test_a_sick_node_is_told_card_by_card(node):
    agent = serve(node, "--demo=sick", "--speed", "100", interval="2s")
    until(lambda: (1, "thermal_throttling") in conditions(agent))
    assert set(conditions(agent)) - {(1, "application_xid"), (2, "other_xid")} == {
        (1, "thermal_throttling"),
        (2, "hardware_xid"),
        (2, "ecc_uncorrected"),
        (2, "row_remap_pending"),
        (3, "gpu_lost"),
        (3, "hardware_xid"),
    }
    assert agent.scrape().values("gpuwhy_gpu_healthy") == [1, 1, 0, 0]
    assert agent.json("/api/v1/health")["kernel_log"]["path"] is None


def test_an_unreadable_log_a_missing_card_and_a_damaged_state_file_are_named(node):
    node.play(TWO_CARDS)
    (node.folder / "data").mkdir()
    (node.folder / "data" / "health.toml").write_bytes(b"\0\xff[")
    agent = serve(node, config='[health]\nkernel_log = "absent.log"\nexpected_gpus = 3')
    assert agent.problems() == ["gpu_missing", "kernel_log_unread"]
    assert "health.toml.unread" in agent.log()
    assert agent.reload('[health]\nkernel_log = "off"')
    until(lambda: agent.problems() == [])
