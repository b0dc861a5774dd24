"""Logs from a tool that is still running."""

import csv
import fcntl
import gzip
import os
import pty
import select
import signal
import subprocess
import termios
from pathlib import Path

import pytest
from driving import GPUWHY, MIB, strict_json
from serving import until
from terminal import Terminal

HEADER = "timestamp, index, utilization.gpu [%], power.draw [W]\n"


def sample(second):
    stamp = f"2026/01/20 12:{second // 60:02}:{second % 60:02}.000"
    return f"{stamp}, 0, 90 %, {300 + second}.00 W\n{stamp}, 1, 0 %, 70.00 W\n"


def feed(process, text):
    """Returns once it has been read, and leaves the pipe open."""
    os.write(process.stdin.fileno(), text.encode())
    until(lambda: fcntl.ioctl(process.stdin, termios.FIONREAD, bytes(4)) == bytes(4))


def has_output(stream):
    return bool(select.select([stream], [], [], 0.1)[0])


def interrupted(node, *arguments, number=signal.SIGINT):
    process = node.start(*arguments, stdin=subprocess.PIPE, stderr=subprocess.PIPE)
    feed(process, HEADER + "".join(map(sample, range(21))) + sample(21)[:36])
    process.send_signal(number)
    assert process.wait(timeout=60) == 0
    return process.communicate()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_reports_on_the_whole_rows_that_have_come(node, number):
    report = strict_json(interrupted(node, "explain", "-", "--json", number=number)[0])
    assert [card["metrics"]["power_watts"] for card in report["gpus"]] == pytest.approx([310, 70])
    assert "Reading was interrupted; everything before that point was read." in report["notes"]


def test_ctrl_c_keeps_the_file_of_history(node, tmp_path):
    assert b"interrupted" in interrupted(node, "history", "-", "--gpu", "0", "-o", tmp_path / "tidy.csv")[1]
    rows = csv.DictReader((tmp_path / "tidy.csv").read_text().splitlines())
    assert [float(row["power_watts"]) for row in rows] == list(range(300, 321))


@pytest.mark.parametrize(("name", "words"), [("old.csv", b"give --force"), ("none/a.csv", b"cannot write")])
def test_a_file_that_cannot_be_written_is_refused_before_the_pipe_is_read(node, tmp_path, name, words):
    (tmp_path / "old.csv").touch()
    history = node.start("history", "-", "-o", tmp_path / name, stdin=subprocess.PIPE, stderr=subprocess.PIPE)
    assert history.wait(timeout=60) == 1 and words in history.communicate()[1]


@pytest.mark.parametrize("piped", [False, True])
def test_a_stalled_reader_of_the_output_file_does_not_keep_history_from_ending(node, tmp_path, piped):
    log = tmp_path / "log.csv"
    log.write_text(HEADER + "".join(map(sample, range(3600))))
    reader, writer = os.pipe()
    with open(reader, "rb"), open(writer, "wb") as output:
        tool = node.spawn(["cat", log], stdout=subprocess.PIPE)
        command = [GPUWHY, "history", "-" if piped else log, "--json", "-o", "/dev/stdout"]
        history = node.spawn(command, env=node.environment, stdin=tool.stdout, stdout=output)
        until(lambda: not select.select([], [output], [], 0)[1])
        history.terminate()
        assert history.wait(timeout=60) == (1 if piped else -signal.SIGTERM)


def test_a_signal_ends_the_reading_of_a_file_that_follows_a_pipe(node, tmp_path):
    path = tmp_path / "long.csv.gz"
    path.write_bytes(gzip.compress((HEADER + sample(0)).encode()) + gzip.compress(b"\n" * MIB) * 8192)
    diff = node.start("diff", "-", path, stdin=subprocess.PIPE)
    with diff.stdin:
        diff.stdin.write((HEADER + sample(0) + sample(1)).encode())
    until(lambda: path in [link.resolve() for link in Path(f"/proc/{diff.pid}/fd").iterdir()])
    diff.terminate()
    assert diff.wait(timeout=60) == -signal.SIGTERM


def test_history_prints_rows_while_the_tool_runs(node):
    history = node.start("history", "-", "--json", stdin=subprocess.PIPE)
    feed(history, HEADER)
    for second in range(600):
        feed(history, sample(second))
        if has_output(history.stdout):
            break
    else:
        pytest.fail("nothing was printed before the end")
    frames = [strict_json(line) for line in history.communicate()[0].splitlines()]
    assert [frame["gpus"][0]["metrics"]["power_watts"] for frame in frames] == list(range(300, 301 + second))


def test_a_terminal_is_told_what_is_waited_for(node):
    screen, line = pty.openpty()
    with open(screen, "rb") as shown, open(line, "wb") as errors:
        explain = node.start("explain", "-", stdin=subprocess.PIPE, stderr=errors)
        until(lambda: has_output(shown))
        assert b"reading standard input until it ends; Ctrl-C" in shown.readline()
        assert b"GPU 1" in explain.communicate((HEADER + sample(0) + sample(1)).encode())[0]


def test_the_screen_opens_only_when_a_named_pipe_has_ended(node):
    path, terminal = node.folder / "pipe", Terminal(node)
    os.mkfifo(path)
    try:
        terminal.top(path)
        with path.open("wb", buffering=0) as pipe:
            pipe.write(b"timestamp,gpu,power_w,note\n")
            pipe.writelines(f"{1_773_482_400 + n},0,100,{'x' * 1000}\n".encode() for n in range(2000))
            terminal.wait_for("waiting for the end", gone="COMMAND")
        terminal.wait_for("COMMAND")
    finally:
        terminal.close()
