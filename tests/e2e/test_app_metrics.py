"""--app-metrics of `run` and `explain`, with a stand-in for an inference server."""

import contextlib
import http.server
import os
import socket
import threading
import time

import pytest
from driving import finding_kinds, strict_json


@pytest.fixture(autouse=True)
def full_card(node):
    node.play(f'[[gpu]]\nload = "decode"\n[[gpu.process]]\npid = {os.getpid()}\nmemory_mib = 79000')


@contextlib.contextmanager
def server(node, answer):
    """Serves answer(seconds) on loopback, behind the redirect that some vLLM versions have."""
    start = time.monotonic()
    scrapes = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            status, body = 307, ""
            if self.path == "/metrics/":
                scrapes.append(time.monotonic() - start)
                (node.folder / f"scrape-{len(scrapes)}").touch()
                status, body = answer(scrapes[-1])
            self.send_response(status)
            self.send_header("Location", "/metrics/")
            self.end_headers()
            with contextlib.suppress(OSError):
                self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"127.0.0.1:{httpd.server_port}"
        finally:
            httpd.shutdown()


def vllm(seconds):
    return 200, (
        f'vllm:generation_tokens_total{{engine="0"}} {1e6 + 500 * seconds}\n'
        'vllm:kv_cache_usage_perc{engine="0"} 0.5\n'
        'vllm:num_requests_running{engine="0"} 12\n'
        'vllm:num_requests_waiting{engine="0"} 3\n'
    )


def report_after(node, scrapes, url):
    """That of a job which lasts until so many scrapes are over, as the start of the next shows."""
    job = 'for _ in $(seq 1200); do [ -e "$0" ] && exit; sleep 0.05; done; exit 1'
    report, sign = node.folder / "report.json", node.folder / f"scrape-{scrapes + 1}"
    node.run("run", "--report", report, "--app-metrics", url, "--", "sh", "-c", job, sign)
    return strict_json(report.read_text())


def test_run_reads_a_server(node):
    with server(node, vllm) as address:
        throughput = report_after(node, 2, address)["throughput"]
    assert (throughput["source"], throughput["unit"]) == ("vLLM", "tokens")
    assert throughput["per_second"] == pytest.approx(500, rel=0.3)
    assert (throughput["kv_cache_ratio"], throughput["queued_requests"]) == (0.5, 3)


def test_a_servers_steady_pool_is_no_oom_risk(node):
    def findings(*words):
        return finding_kinds(node.cards("explain", "--duration", "1s", *words)[0])

    assert "oom_risk" in findings()
    with server(node, vllm) as address:
        assert "oom_risk" not in findings("--app-metrics", address)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((404, ""), "status 404"),
        ((200, "<html>"), "no metrics of vLLM"),
        ((200, "#" * 17_000_000), "larger than 16"),
    ],
    ids=["status", "page", "huge"],
)
def test_a_wrong_answer_is_a_note(node, answer, cause):
    with server(node, lambda _: answer) as address:
        report = report_after(node, 1, f"http://ml:secret@{address}/metrics")
    notes = " ".join(report["notes"])
    assert report["throughput"] is None
    assert cause in notes and "secret" not in notes


@pytest.mark.parametrize("listening", [False, True])
def test_a_server_that_is_down_or_silent_is_a_note(node, listening):
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listening:
            port.listen()
        address = f"127.0.0.1:{port.getsockname()[1]}"
        explained = node.json("explain", "--duration", "1s", "--app-metrics", address)
    assert f"could not read http://{address}/metrics" in explained["notes"][0]
    assert explained["gpus"][0]["samples"] > 1
