"""The limits on the ledger's series and on what waits for it, and on the rows of `usage`."""

import csv
import re
import time

import pytest
from made_recordings import DAY, opened
from pressure import churn, unable_to_write, until_sample
from serving import until


def test_rows_and_series(capped):
    capped.play(churn(120, 100, users=400))
    agent = capped.serve("--speed", 10, interval="1s")
    until_sample(agent, 140)
    everything = "usage", "--by", "workload", "--data-dir", agent.data_dir

    asked = agent.json("/api/v1/usage?by=workload&limit=all")
    assert (len(asked["rows"]), asked["rows_left_out"]) == (10_000, 2000)
    assert any("10000 rows at most" in note for note in asked["notes"])
    assert asked["total"]["allocated_gpu_seconds"] == pytest.approx(120)
    table = agent.ask("/api/v1/usage?by=workload&format=csv").body.decode()
    rows = [row for row in csv.DictReader(table.splitlines()) if row["row"] in ("usage", "left_out")]
    assert len(rows) == 10_001
    assert sum(float(row["allocated_gpu_seconds"]) for row in rows) == pytest.approx(120, rel=1e-3)

    scrape = agent.scrape()
    assert len(scrape.values("gpuwhy_usage_allocated_gpu_seconds_total")) == 250
    assert len(scrape.values("gpuwhy_usage_workload_allocated_gpu_seconds_total")) == 100
    agent.stop()

    read = capped.result(*everything)
    assert (len(read["rows"]), read["rows_left_out"]) == (12_000, 0)
    assert "11,975 more" in capped.attempt(*everything).stdout
    capped.attempt(*everything, "--html", "page.html")
    assert re.search("11,800 more", (capped.folder / "page.html").read_text())


@pytest.mark.parametrize(("seconds", "least", "most"), [(90, 9000, 9000), (120, 9000, 11_000)])
def test_10000_entries_wait_for_the_disk(capped, seconds, least, most):
    capped.play(churn(seconds, 100))
    agent = capped.serve("--speed", 10, interval="1s", config="[history]\nenabled = false")
    agent.json("/api/v1/usage")
    with unable_to_write(agent):
        until_sample(agent, seconds + 20)
        assert "ledger_failing" in agent.problems()
    until(lambda: "ledger_failing" not in agent.problems())
    agent.wait_for_samples(2)
    agent.stop()
    report = capped.result("usage", "--by", "workload", "--data-dir", agent.data_dir, "--until", "2100-01")
    assert least <= len(report["rows"]) <= most
    assert report["total"]["allocated_gpu_seconds"] == pytest.approx(len(report["rows"]) / 100)
    assert report["unobserved"]["gpu_seconds"] >= seconds - len(report["rows"]) / 100


@pytest.mark.parametrize(
    ("series", "shown_for"),
    [("gpuwhy_usage_workload", 600), ("gpuwhy_usage", 7 * DAY)],
    ids=["workload", "payer"],
)
def test_how_long_a_series_outlasts_its_work(capped, series, shown_for):
    """The counters are made older while the agent is away."""

    def users_once_there_is(user):
        capped.play(
            f'[[gpu]]\nload = "matmul"\n[[gpu.process]]\npid = {len(user)}00\nuser = "{user}"\ncommand = "a"'
        )
        agent, name = capped.serve(), f"{series}_allocated_gpu_seconds_total"
        scrape = agent.scrape_until(lambda scrape: scrape.rows(name, user=user))
        agent.stop()
        return {labels["user"] for labels, _ in scrape.rows(name)}

    def make_older(seconds):
        with opened(capped.folder / "data/ledger.sqlite") as database:
            database.execute("UPDATE counters SET last_ms = ?", [int(1000 * (time.time() - seconds))])

    users_once_there_is("ann")
    make_older(shown_for - 30)
    assert users_once_there_is("bert") == {"ann", "bert"}
    make_older(shown_for + 1)
    assert users_once_there_is("carla") == {"carla"}
