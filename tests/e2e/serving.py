"""Runs the agent for a test, and talks to it.

    node.play('[[gpu]]\\nload = "matmul"')
    agent = serve(node, config='[tags]\\nenv = "prod"')
    assert agent.scrape().value("gpuwhy_gpu_up", gpu="0") == 1
    until(lambda: agent.health()["status"] == "ok")

The `node` fixture ends the agent. `--speed N` lets the simulated time pass N times faster.
"""

import http.client
import math
import re
import select
import signal
import socket
import ssl
import subprocess
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from driving import GPUWHY, PATIENCE_SECONDS, eventually, strict_json

NAME = r"[a-zA-Z_][a-zA-Z0-9_]*"
LABEL = rf'({NAME})="((?:[^"\\\n]|\\[\\"n])*)"'
SAMPLE = re.compile(rf"({NAME})(?:\{{({LABEL}(?:,{LABEL})*)\}})? (?P<value>-?\d+(?:\.\d+)?(?:e[-+]?\d+)?)")


def until(probe, what="the condition"):
    return eventually(probe, lambda: f"{what} never came")


def certify(folder):
    """Writes key.pem and a self-signed certificate.pem for loopback. Returns a server's context with them."""
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
    command += " -addext subjectAltName=DNS:localhost,IP:127.0.0.1 -keyout key.pem -out certificate.pem"
    subprocess.run(command.split(), cwd=folder, capture_output=True, check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "certificate.pem", folder / "key.pem")
    return context


def unescape(label):
    return re.sub(r"\\(.)", lambda found: "\n" if found[1] == "n" else found[1], label)


@dataclass
class Scrape:
    """Prometheus text, parsed more strictly than Prometheus does."""

    text: str
    types: dict = field(default_factory=dict)
    samples: dict = field(default_factory=dict)  # Name: [(labels, value)].

    def __post_init__(self):
        assert self.text == "" or self.text.endswith("\n")
        family, seen = None, set()
        for line in self.text.split("\n")[:-1]:
            if line.startswith("# HELP "):
                assert re.fullmatch(rf"# HELP {NAME} (?:[^\\]|\\[\\n])*", line), line
            elif line.startswith("# TYPE "):
                family, kind = line.split(" ")[2:]
                assert family not in self.types and kind in ("gauge", "counter"), line
                self.types[family] = kind
            else:
                found = SAMPLE.fullmatch(line)
                assert found and found[1] == family and math.isfinite(float(found["value"])), line
                pairs = re.findall(LABEL, found[2] or "")
                labels = {name: unescape(value) for name, value in pairs}
                identity = (family, frozenset(pairs))
                assert len(labels) == len(pairs) and identity not in seen, line
                seen.add(identity)
                self.samples.setdefault(family, []).append((labels, float(found["value"])))

    def rows(self, family, /, **labels):
        return [row for row in self.samples.get(family, []) if labels.items() <= row[0].items()]

    def values(self, family, /, **labels):
        return [value for _, value in self.rows(family, **labels)]

    def value(self, family, /, **labels):
        """That of the one such series, or None without any."""
        values = self.values(family, **labels)
        assert len(values) <= 1, self.rows(family, **labels)
        return values[0] if values else None


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self):
        return strict_json(self.body)


class UnixConnection(http.client.HTTPConnection):
    def __init__(self, path):
        super().__init__("localhost", timeout=PATIENCE_SECONDS)
        self.path = str(path)

    def connect(self):
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(self.timeout)
        self.sock.connect(self.path)


class Agent:
    """Any command that prints its URL as its first line of output."""

    def __init__(self, node, arguments, program=GPUWHY, **options):
        self.node = node
        self.log_file = node.folder / f"agent-{len(node.processes)}.log"
        self.tls = None  # An ssl.SSLContext, for an https URL.
        self.socket = self.data_dir = self.config_file = None
        with self.log_file.open("wb") as log:
            command = [program, *map(str, arguments)]
            self.process = node.spawn(
                command, env=node.environment, stdout=subprocess.PIPE, stderr=log, **options
            )
        assert select.select([self.process.stdout], [], [], PATIENCE_SECONDS)[0], self.log()
        self.url = self.process.stdout.readline().decode().strip()
        assert self.url.startswith("http"), self.log()
        self.port = urlsplit(self.url).port

    def log(self):
        return self.log_file.read_text()

    def connect(self, local=False):
        if local:
            return UnixConnection(self.socket)
        if self.tls:
            return http.client.HTTPSConnection(
                "localhost", self.port, timeout=PATIENCE_SECONDS, context=self.tls
            )
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_SECONDS)

    def ask(self, path, method="GET", local=False, headers=None):
        """`local` goes through the Unix socket."""
        connection = self.connect(local)
        try:
            connection.request(method, path, headers=headers or {})
            answer = connection.getresponse()
            return Answer(answer.status, answer.headers, answer.read())
        finally:
            connection.close()

    def json(self, path, **options):
        answer = self.ask(path, **options)
        assert answer.status == 200, answer.body
        return answer.json()

    def scrape(self):
        answer = self.ask("/metrics")
        assert answer.status == 200, answer.body
        return Scrape(answer.body.decode("utf-8"))

    def scrape_until(self, reached):
        """The first scrape for which `reached` holds."""
        return until(lambda: reached(scrape := self.scrape()) and scrape)

    def health(self):
        answer = self.ask("/health")
        assert answer.status == (503 if answer.json()["status"] == "failing" else 200)
        return answer.json()

    def problems(self):
        return [problem["kind"] for problem in self.health()["problems"]]

    def snapshot(self, **options):
        return self.json("/api/v1/snapshot", **options)

    def events(self, kind=None):
        """The oldest first."""
        return self.json("/api/v1/events" + (f"?kind={kind}" if kind else ""))["events"][::-1]

    def wait_for_samples(self, count):
        wanted = self.scrape().value("gpuwhy_agent_samples_total") + count
        return self.scrape_until(lambda scrape: scrape.value("gpuwhy_agent_samples_total") >= wanted)

    def reload(self, config=None):
        """Whether the agent took the settings."""

        def reloads(result):
            return self.scrape().value("gpuwhy_agent_reloads_total", result=result)

        if config is not None:
            self.config_file.write_text(config)
        taken, refused = reloads("taken"), reloads("refused")
        self.process.send_signal(signal.SIGHUP)
        until(lambda: reloads("taken") > taken or reloads("refused") > refused, "the reload")
        return reloads("taken") > taken

    def stop(self):
        self.process.terminate()
        status = self.process.wait(PATIENCE_SECONDS)
        assert self.node.sanitizer_reports() == []
        assert status == 0, self.log()


def serve(node, *arguments, config=None, interval="200ms", listen="127.0.0.1:0", ready=True, **options):
    """With `ready`, it returns once the driver is up. A second call carries on in the same data folder."""
    data_dir, config_file = node.folder / "data", node.folder / "gpuwhy.toml"
    arguments = ["serve", "--listen", listen, "--interval", interval, *arguments]
    if "--no-data" not in arguments:
        arguments += ["--data-dir", data_dir]
    if config is not None:
        config_file.write_text(config)
        arguments += ["--config", config_file]
    agent = Agent(node, arguments, **options)
    agent.socket, agent.data_dir, agent.config_file = node.environment["GPUWHY_SOCKET"], data_dir, config_file
    if ready:
        until(lambda: agent.ask("/health", local=True).json()["driver"] == "up", "the driver")
    return agent
