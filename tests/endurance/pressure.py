"""What the trials put on the agent: jobs that come and go, and servers that answer as they are told."""

import base64
import contextlib
import http.server
import random
import resource
import threading


def churn(seconds, at_once, users=1, command=lambda: "job"):
    """A scenario of one card. From its second 10 on, each job holds it for one sample of an agent at 1 s."""
    text = '[[gpu]]\nload = "matmul"\n'
    for job in range(seconds * at_once):
        start = 9.5 + job // at_once
        text += f'[[gpu.process]]\npid = {100 + job}\nuser = "u{job % users}"\ncommand = "{command()}"\n'
        text += f"memory_mib = 1\nfrom_seconds = {start}\nuntil_seconds = {start + 1}\n"
    return text


def heavy_churn(seconds, at_once):
    """Each job's command takes 4 kB, and packs to 3."""
    noise = random.Random(1)
    return churn(seconds, at_once, command=lambda: "job " + base64.b64encode(noise.randbytes(3000)).decode())


def until_sample(agent, count):
    return agent.scrape_until(lambda scrape: scrape.value("gpuwhy_agent_samples_total") >= count)


@contextlib.contextmanager
def unable_to_write(agent):
    resource.prlimit(agent.process.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
    yield
    resource.prlimit(agent.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)


@contextlib.contextmanager
def answering(answer, status=200, headers=None, tls=None):
    """The URL of a server on loopback. `answer` takes a request's path and body, and gives pieces."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            pieces = answer(self.path, self.rfile.read(int(self.headers["Content-Length"] or 0)))
            with contextlib.suppress(OSError):
                self.send_response_only(status)
                for name, value in (headers or {}).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.writelines(pieces)

        do_POST = do_GET

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
