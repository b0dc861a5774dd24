"""Alerts through a real Alertmanager on loopback, and on to its own webhook."""

import json
import shutil
import socket
import subprocess

from receiving import Hook
from servers import fetch
from serving import serve, until

CARD = '[[gpu]]\nload = "matmul"\nset = {{ temperature_celsius = {} }}\n'


def start_alertmanager(node, port, hook):
    program = shutil.which("prometheus-alertmanager") or shutil.which("alertmanager")
    assert program, "Run `make test-integration`, which installs Alertmanager."
    config = node.folder / "alertmanager.yml"
    route = {"receiver": "hook", "group_by": ["..."], "group_wait": "0s", "group_interval": "1s"}
    receiver = {"name": "hook", "webhook_configs": [{"url": f"{hook.url}/"}]}
    config.write_text(json.dumps({"route": route, "receivers": [receiver]}))
    options = [f"--config.file={config}", f"--storage.path={node.folder}/alertmanager"]
    # With no cluster address it opens no second port.
    options += [f"--web.listen-address=127.0.0.1:{port}", "--cluster.listen-address="]
    node.spawn([program, *options], env={}, stdout=subprocess.DEVNULL)


def active_alerts(port):
    return json.loads(fetch(f"http://127.0.0.1:{port}/api/v2/alerts"))


def test_an_alert_waits_for_alertmanager_fires_there_and_resolves_after_a_restart(node):
    with Hook() as hook, socket.socket() as reserved:
        # Bound but not listening: the port stays ours, and refuses until Alertmanager takes it.
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        port = reserved.getsockname()[1]
        config = f'[tags]\nenv = "prod"\n[[alerts.receiver]]\ntype = "alertmanager"\nurl = "127.0.0.1:{port}"'
        node.play(CARD.format(90))
        agent = serve(node, config=config)
        until(lambda: "alert_receiver_failing" in agent.problems())

        start_alertmanager(node, port, hook)
        assert hook.bodies(1)[0]["status"] == "firing"
        (alert,) = active_alerts(port)
        wanted = {
            "alertname": "gpu_hot",
            "severity": "warning",
            "gpu": "0",
            "env": "prod",
            "host": "node-1",
        }
        assert alert["labels"].items() >= wanted.items()
        assert "90" in alert["annotations"]["description"]
        assert alert["startsAt"] == agent.json("/api/v1/alerts")["alerts"][0]["since"]
        agent.stop()

        node.play(CARD.format(60))
        agent = serve(node, config=config)
        assert [body["status"] for body in hook.bodies(2)] == ["firing", "resolved"]
        assert active_alerts(port) == []
        agent.stop()
