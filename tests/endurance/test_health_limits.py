"""The counts at which a card's conditions are raised, and how long they stand, on a faster clock."""

import datetime

import pytest
from made_recordings import DAY
from serving import until


def seconds_raised(agent, condition):
    """For each card that has had the condition, once the first has lost it again."""

    def times(kind):
        return {
            event["gpu"]: datetime.datetime.strptime(event["time"], "%Y-%m-%dT%H:%M:%S.%f%z")
            for event in agent.events(kind)
            if event["details"]["condition"] == condition
        }

    cleared = until(lambda: times("health_cleared"))
    return {gpu: (cleared[gpu] - raised).total_seconds() for gpu, raised in times("health_raised").items()}


@pytest.mark.parametrize(
    ("value", "count", "condition"),
    [
        ("ecc_corrected", 1000, "ecc_corrected_rate"),
        ("pcie_replays", 80, "pcie_errors"),
        ("nvlink_crc_errors", 1000, "nvlink_errors"),
        ("nvlink_replays", 1000, "nvlink_errors"),
        ("nvlink_recoveries", 1, "nvlink_errors"),
    ],
)
def test_errors_count_for_ten_minutes(capped, value, count, condition):
    """Card 0 has one too few."""
    card = '[[gpu]]\nload = "matmul"\n[[gpu.phase]]\nseconds = 100\n[[gpu.phase]]\nset = {{{} = {}}}\n'
    capped.play(card.format(value, count - 1) + card.format(value, count))
    agent = capped.serve("--speed", 200, interval="10s")
    assert seconds_raised(agent, condition) == pytest.approx({1: 600}, abs=20)
    agent.stop()


def test_60_retired_pages(capped):
    card = '[[gpu]]\nmodel = "v100"\nset = {{retired_corrected = 50, retired_uncorrected = {}}}\n'
    capped.play(card.format(9) + card.format(10))
    agent = capped.serve()
    rows = until(lambda: agent.scrape().rows("gpuwhy_health_condition", kind="many_retired_pages"))
    assert [labels["gpu"] for labels, _ in rows] == ["1"]
    agent.stop()


def test_a_hardware_xid_stands_for_24_hours(capped):
    capped.play('[[gpu]]\nload = "matmul"\n[[gpu.xid]]\ncode = 48\nat_seconds = 7200')
    agent = capped.serve("--speed", 20_000, interval="10m")
    assert seconds_raised(agent, "hardware_xid") == pytest.approx({0: DAY}, abs=1200)
    agent.stop()
