"""What every command promises. These walk the table of commands, so a new one is tested by itself."""

import fcntl
import functools
import os
import re
import select
import subprocess
import urllib.request

import pytest
from driving import GPUWHY, ROOT, eventually, strict_json
from terminal import Terminal

# They act on something real, or describe gpuwhy itself.
WITHOUT_DEMO = {"kill", "agent", "metrics", "manual", "completion"}
# What --demo needs beside it, to have something to do or to be quick.
DEMO_ARGUMENTS = {
    "record": ["-o", "demo.gpuwhy", "--interval", "100ms", "--duration", "200ms"],
    "bench": ["--size", "32", "--memory", "1MiB", "--duration", "10ms", "--gpu", "0"],
    "power set": ["70%"],
    "trace record": ["--duration", "200ms"],
    "trace view": ["--no-open"],
    "serve": ["--listen", "127.0.0.1:0", "--no-data"],
    "dcgm-exporter": ["-a", "127.0.0.1:0"],
    "zabbix": ["nvml.device.count"],
}
SERVERS = {"serve", "dcgm-exporter", "trace view"}


@functools.cache
def table():
    commands = strict_json(subprocess.check_output([GPUWHY, "manual", "--json"]))["commands"]
    return {command["name"]: command for command in commands}


def pytest_generate_tests(metafunc):
    if "name" in metafunc.fixturenames:
        metafunc.parametrize("name", [name for name in table() if not table()[name]["group"]])


def options_of(name):
    return {spelling for option in table()[name]["options"] for spelling in option["name"].split(", ")}


def unknown_options(line):
    """Those of the gpuwhy command in a shell line that it does not have."""
    unquoted = re.sub(r"'[^']*'", "TEXT", line[line.index("gpuwhy") :])
    words = re.split(r" -- | \|\|? | && | > |[;)]", unquoted)[0].split()[1:]
    name = max((name for name in table() if words[: len(name.split())] == name.split()), key=len)
    assert name or not words or words[0].startswith("-"), f"no such command: {line}"
    return {word.split("=")[0] for word in words if word.startswith("--")} - options_of(name) - {"--help"}


def test_help_has_examples_whole_and_with_real_options(node, name):
    examples = table()[name]["examples"]
    shown = node.run(*name.split(), "--help").stdout.split("Examples:\n")[1]
    assert examples and [line.strip() for line in shown.splitlines()] == examples
    assert any(f"gpuwhy {name}" in example for example in examples)
    for example in examples:
        assert "gpuwhy" not in example or unknown_options(example) == set(), example


def test_the_page_for_other_tools_users_has_real_commands():
    lines = re.findall(r"`(gpuwhy(?: [^`]*)?)`", (ROOT / "docs/other-tools.md").read_text())
    assert len(lines) > 30
    assert {line: unknown_options(line) for line in lines if unknown_options(line)} == {}


def test_the_demo_works_without_a_gpu_and_is_marked(node, name, monkeypatch):
    assert ("--demo" in options_of(name)) == (name not in WITHOUT_DEMO)
    monkeypatch.chdir(node.folder)
    words = [*name.split(), "--demo", *DEMO_ARGUMENTS.get(name, [])]
    if name == "top":
        terminal = Terminal(node)
        try:
            terminal.top("--demo")
            terminal.wait_for("SIMULATED", "H100")
            terminal.quit()
        finally:
            terminal.close()
    elif name in SERVERS:
        server = node.start(*words, stderr=subprocess.PIPE)
        address = re.search(r"http://127\.0\.0\.1:\d+\S*", server.stdout.readline().decode())[0]
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address, timeout=60) as page:
            assert page.read()
        server.terminate()
        assert b"simulated" in server.communicate(timeout=60)[1].lower() and server.returncode == 0
    elif name == "zabbix":  # Zabbix would take a mark for a part of the value.
        assert node.run(*words).stdout == "8\n"
    elif name not in WITHOUT_DEMO:
        done = node.run(*words)
        assert "simulated" in (done.stdout + done.stderr).lower()


def test_the_manual_refuses_what_it_cannot_do(node):
    assert "no command 'trace nonesuch'" in node.run("manual", "trace", "nonesuch", status=2).stderr
    assert "bash, zsh and fish" in node.run("completion", "tcsh", status=2).stderr
    (node.folder / "file").touch()
    assert "cannot make the folder" in node.run("manual", "-o", node.folder / "file", status=1).stderr


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["explian"], "did you mean 'gpuwhy explain'?"),
        (["version"], "did you mean 'gpuwhy --version'?"),
        (["job.gpuwhy"], "did you mean 'gpuwhy explain job.gpuwhy'?"),
        (["frobnicate"], "there is no command 'frobnicate'; see"),
        (["history", "--sinse=2h"], "did you mean --since?"),
        (["--gpu"], "--gpu needs a value, as in --gpu LIST"),
        (["explain", "--demo", "--report", "--json"], "--report needs a value"),
        (["record", "-o"], "--output needs a value"),
        (["explain", "--demo", "mig"], "write --demo=mig"),
        (["trace", "summary", "--demo", "--gpu", "0-9"], "--gpu: the trace has no GPU"),
        (["ps", "--data-dir", "data"], "goes with --stale"),
    ],
)
def test_a_slip_is_a_wrong_call_that_says_what_was_meant(node, monkeypatch, words, said):
    monkeypatch.chdir(node.folder)
    (node.folder / "job.gpuwhy").touch()
    assert said in node.run(*words, status=2).stderr


def test_a_moment_is_a_time_and_a_length_is_not():
    options = [option for command in table().values() for option in command["options"]]
    assert {option["name"] for option in options if option["value"] == "TIME"} == {"--since", "--until"}


@pytest.mark.parametrize("words", [["--json", "--watch=0.1"], ["smi", "-q", "-lms", "10"]])
def test_a_reader_that_has_stalled_does_not_keep_a_loop_from_ending(node, words):
    node.play("[[gpu]]\n" * 8)
    reader, writer = os.pipe()
    fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
    with open(reader, "rb"), open(writer, "wb") as output:
        process = node.spawn([GPUWHY, *words], env=node.environment, stdout=output, stderr=subprocess.PIPE)
        eventually(lambda: not select.select([], [output], [], 0)[1])
        process.terminate()
        told = process.communicate(timeout=60)[1].decode()
    assert process.returncode > 0 and "cannot write the output" in told
