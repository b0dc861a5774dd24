"""Where the real servers and toolkits are, a place on loopback for a server, and a way to ask it."""

import functools
import socket
import subprocess
import urllib.request
from pathlib import Path

from driving import ROOT
from serving import PATIENCE_SECONDS

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@functools.cache
def folder_from(script, purpose):
    done = subprocess.run([ROOT / "scripts" / script, purpose], stdout=subprocess.PIPE, text=True, check=True)
    return Path(done.stdout.strip())


def unpacked(purpose):
    return folder_from("unpacked-env.sh", purpose)


def conda(purpose):
    return folder_from("conda-env.sh", purpose)


def cuda_files(purpose):
    """The folder with that environment's include/ and lib/."""
    [target] = conda(purpose).glob("targets/*")
    return target


def fetch(url, data=None):
    with DIRECT.open(url, data, timeout=PATIENCE_SECONDS) as answer:
        return answer.read()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
