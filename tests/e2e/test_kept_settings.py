"""promises/config-1.toml is a settings file that every later release must take; config.txt lists all keys."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from driving import GPUWHY
from promising import keep
from serving import certify

KEPT = (Path(__file__).parent / "promises" / "config-1.toml").read_text()


@pytest.fixture
def check(node, hook):
    certify(node.folder)
    (node.folder / "secret").write_text("https://slack.example/word\n")
    (node.folder / "counters.csv").write_text("DCGM_FI_DEV_GPU_TEMP, gauge, Heat.\n")

    def run(text, fleet=False):
        (node.folder / "gpuwhy.toml").write_text(text)
        words = [GPUWHY, "serve", "--check-config", "--config", node.folder / "gpuwhy.toml"]
        words += ["--fleet", hook.url] if fleet else []
        return subprocess.run(words, env=node.environment, capture_output=True, text=True)

    return run


@pytest.mark.parametrize("fleet", [False, True])
def test_the_kept_file_is_taken(check, fleet):
    done = check(KEPT, fleet)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.skipif("GPUWHY_SANITIZED" in os.environ, reason="only lists names")
def test_keys(check):
    """The refusal of an unknown key lists those that its table takes."""
    tables = [("", 0)] + [(found[1], found.end()) for found in re.finditer(r"^\[+([\w.]+)\]+\n", KEPT, re.M)]
    lines = set()
    for table, start in tables:
        if table == "tags":
            continue
        refusal = check(KEPT[:start] + "no_such_key = 1\n" + KEPT[start:], table == "fleet").stderr
        assert "here they are: " in refusal, table
        prefix = re.sub(r"\.(projects|profiles)\.\w+", r".\1.NAME", table)
        lines |= {f"{prefix}.{key}".lstrip(".") for key in re.findall(r"\w+", refusal.split("they are: ")[1])}
    keep("config", lines)
