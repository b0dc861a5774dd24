"""Remote write to VictoriaMetrics, which is down for a while, during which the agent is restarted too."""

import json
import time
from urllib.parse import urlencode

from servers import fetch
from serving import PATIENCE_SECONDS, serve, until
from stores import VictoriaMetrics


def points(store, selector):
    """[(milliseconds, value)]. A request whose answer was lost is sent again, so repeats count once."""
    store.flush()
    rows = map(
        json.loads, fetch(f"{store.url}/api/v1/export?{urlencode({'match[]': selector})}").splitlines()
    )
    return sorted({point for row in rows for point in zip(row["timestamps"], row["values"])})


def test_nothing_is_lost_across_an_outage(node):
    node.play("[[gpu]]\nset = {power_watts = 312.5}")
    store = VictoriaMetrics(node)
    config = f"""tags = {{env = "prod"}}
        [[remote_write]]
        url = "{store.url}/api/v1/write"
        interval = "200ms"
    """
    agent = serve(node, config=config)
    power = 'gpuwhy_gpu_power_watts{gpu="0",env="prod",job="gpuwhy",instance="node-1"}'
    until(lambda: points(store, power))

    store.process.terminate()
    assert store.process.wait(PATIENCE_SECONDS) == 0
    down_ms = time.time() * 1000
    until(lambda: "sink_failing" in agent.problems())
    first_run = agent.wait_for_samples(5).value("gpuwhy_agent_samples_total")
    agent.stop()
    agent = serve(node, config=config)
    agent.wait_for_samples(5)
    up_ms = time.time() * 1000
    store.start()
    until(lambda: "sink_failing" not in agent.problems())
    scrape = agent.wait_for_samples(2)
    second_run = scrape.value("gpuwhy_agent_samples_total")
    assert scrape.values("gpuwhy_sink_dropped_samples_total") == [0, 0, 0]

    def runs():
        """Each tick sends its own number, so a lost one leaves a hole."""
        counts = [value for _, value in points(store, "gpuwhy_agent_samples_total")]
        if counts.count(1) == 2 and counts[-1] >= second_run:
            restart = counts.index(1, 1)
            return counts[:restart], counts[restart:]

    until(runs)
    agent.stop()
    before, after = runs()
    assert before == list(range(1, len(before) + 1)) and len(before) >= first_run
    assert after == list(range(1, len(after) + 1))
    meanwhile = [value for time_ms, value in points(store, power) if down_ms < time_ms < up_ms]
    assert len(meanwhile) >= 9 and set(meanwhile) == {312.5}
