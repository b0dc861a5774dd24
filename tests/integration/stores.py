"""A real Prometheus and a real VictoriaMetrics, on loopback."""

import json
import subprocess
from urllib.parse import urlencode

from servers import fetch, free_port, unpacked
from serving import until


class Store:
    def __init__(self, node):
        self.node = node
        self.address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{self.address}"

    def launch(self, program, options, ready_path):
        self.process = self.node.spawn([program, *options])

        def is_ready():
            assert self.process.poll() is None, f"{program.name} has ended"
            try:
                return fetch(self.url + ready_path)
            except OSError:
                return False

        until(is_ready, program.name)

    def get(self, path, **parameters):
        return json.loads(fetch(f"{self.url}/api/v1/{path}?{urlencode(parameters)}"))["data"]

    def query(self, expression, **parameters):
        return self.get("query", query=expression, **parameters)["result"]


class Prometheus(Store):
    """It scrapes each job's ports, and evaluates the rules, once a second."""

    def __init__(self, node, rule_files=(), **jobs):
        super().__init__(node)
        scrapes = [
            {"job_name": job, "static_configs": [{"targets": [f"127.0.0.1:{port}" for port in ports]}]}
            for job, ports in jobs.items()
        ]
        config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": list(map(str, rule_files)),
            "scrape_configs": scrapes,
        }
        (node.folder / "prometheus.yml").write_text(json.dumps(config))
        options = [f"--config.file={node.folder}/prometheus.yml", f"--storage.tsdb.path={node.folder}/tsdb"]
        options += [f"--web.listen-address={self.address}", "--log.level=error"]
        self.launch(unpacked("prometheus") / "usr/bin/prometheus", options, "/-/ready")


class VictoriaMetrics(Store):
    def __init__(self, node):
        super().__init__(node)
        self.start()

    def start(self):
        options = [f"-httpListenAddr={self.address}", f"-storageDataPath={self.node.folder}/store"]
        options += ["-memory.allowedBytes=64MiB", "-loggerLevel=ERROR"]
        self.launch(unpacked("victoria-metrics") / "usr/bin/victoria-metrics", options, "/health")

    def flush(self):
        """Makes what it has parsed so far visible to queries."""
        fetch(f"{self.url}/internal/force_flush")

    def load(self, text, **parameters):
        """Prometheus text, with times in milliseconds. It is parsed after this returns."""
        fetch(f"{self.url}/api/v1/import/prometheus?{urlencode(parameters)}", text.encode())

    def wait_for_series(self, selector, count):
        def are_there():
            self.flush()
            rows = self.query(f"count(last_over_time({selector}[4h]))", nocache=1)
            return [row["value"][1] for row in rows] == [str(count)]

        until(are_there, f"{count} series")


def promtool(*arguments, text=None, check=True):
    program = unpacked("prometheus") / "usr/bin/promtool"
    done = subprocess.run([program, *arguments], input=text, capture_output=True, text=True, timeout=90)
    assert done.returncode == 0 or not check, done.stdout + done.stderr
    return done
