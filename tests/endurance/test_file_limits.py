"""The limits on logs, traces and settings: the right result at each, and its name beyond it."""

import itertools
import lzma
import random
import time

import pytest
from capped import bomb, peak_mib
from driving import MIB
from terminal import Terminal

KERNEL = (
    '{"ph":"X","cat":"kernel","name":"k","pid":0,"tid":7,"ts":1,"dur":5,"args":{"device":0,"stream":7%s}}'
)
TABLE = "gpu,power_w\n0,100\n"


def long_line(size):
    return "gpu,power_w,note\n0,100,a\n" + "0,100,".ljust(size, "x") + "\n0,100,a\n"


def wide_table(columns):
    header = "gpu,power_w" + "".join(f",note_{number}" for number in range(columns - 2))
    return header + "\n" + ("0,100" + ",x" * (columns - 2) + "\n") * 3


def many_cards(count):
    return "gpu,power_w\n" + "".join(f"{card},100\n" for card in range(count)) * 3


def xml(inside):
    return (
        '<?xml version="1.0" ?>\n<nvidia_smi_log>\n<timestamp>Sat Mar 14 10:00:00 2026</timestamp>\n'
        '<gpu id="00000000:1A:00.0">\n<utilization><gpu_util>64 %</gpu_util></utilization>\n'
        f"{inside}</gpu>\n</nvidia_smi_log>\n"
    )


def many_processes(count):
    rows = "".join(f"<process_info><pid>{pid + 1}</pid></process_info>\n" for pid in range(count))
    return xml(f"<processes>\n{rows}</processes>\n")


def many_instances(count):
    rows = "".join(
        f'DCGM_FI_PROF_SM_ACTIVE{{gpu="0",UUID="GPU-1",GPU_I_PROFILE="1g.10gb",GPU_I_ID="{number}"}} 0.5\n'
        for number in range(count)
    )
    return "# TYPE DCGM_FI_PROF_SM_ACTIVE gauge\n" + rows


def many_tags(count):
    return xml("<a/>\n" * count)


def large_xml(kib):
    return xml(f"<a>{'x' * 1016}</a>\n" * kib)


def blank_stretch(mebibytes):
    return bomb(TABLE.encode(), b" " * 1023 + b"\n", mebibytes, b"0,100\n")


def xz_window(mebibytes):
    window = {"id": lzma.FILTER_LZMA2, "preset": 0, "dict_size": mebibytes * MIB}
    return lzma.compress(TABLE.encode(), filters=[window])


def newest_first(rows):
    return "timestamp,gpu,power_w\n" + "".join(f"{1_773_482_400 - back},0,100\n" for back in range(rows))


@pytest.mark.parametrize(
    ("make", "within", "cards", "samples", "beyond", "cause"),
    [
        (long_line, MIB, 1, 3, MIB + 1, "longer than 1 MiB"),
        (wide_table, 4096, 1, 3, 4097, "columns"),
        (many_cards, 256, 256, 3, 257, "more than 256 cards"),
        (many_instances, 64, 1, 1, 65, "more than 64"),
        (many_processes, 4096, 1, 1, 4097, "processes"),
        (many_tags, 499_980, 1, 1, 500_001, "tags"),
        (large_xml, 8191, 1, 1, 8193, "larger than 8 MiB"),
        (blank_stretch, 31, 1, 2, 60_000, "without a complete sample"),
        (xz_window, 64, 1, 1, 96, "more than 80 MiB"),
        (newest_first, 16_000, 1, 16_000, 20_000, "newest"),
    ],
)
def test_a_log(capped, make, within, cards, samples, beyond, cause):
    found = capped.result("explain", capped.file(make(within)))["gpus"]
    assert [card["samples"] for card in found] == [samples] * cards
    assert cause in capped.refusal("explain", capped.file(make(beyond)))


def late_ratio(rows, note=""):
    """Only a share above 1.5 shows that its column is in percent."""
    return "gpu,sm_active,note\n" + f"0,1,{note}\n" * rows + f"0,80,{note}\n" * 3


@pytest.mark.parametrize(
    ("note", "within", "beyond"), [("", 19_990, 20_000), ("x" * 1019, 1020, 1300)], ids="ab"
)
def test_the_look_ahead(capped, note, within, beyond):
    (card,) = capped.result("explain", capped.file(late_ratio(within, note)))["gpus"]
    assert card["metrics"]["sm_active_ratio"] == pytest.approx((within + 240) / (within + 3) / 100, rel=1e-3)
    assert "[%]" in capped.refusal("explain", capped.file(late_ratio(beyond, note)))


@pytest.mark.parametrize(("samples", "thinned"), [(20_000, False), (2_000_000, True)])
def test_a_log_on_the_live_screen(capped, samples, thinned):
    noise = random.Random(1)
    rows = (f"{1_773_482_400 + n},0,{noise.uniform(100, 700):.2f},{n % 101}\n" for n in range(samples))
    log = capped.file("timestamp,gpu,power_w,gpu_util_pct\n" + "".join(rows))
    terminal = Terminal(capped)
    try:
        terminal.top(log, size=(200, 60))
        terminal.wait_for(time.strftime("%H:%M:%S", time.gmtime(1_773_482_399 + samples)), gone="reading")
        terminal.keys("?")
        assert ("thinned out" in terminal.wait_for("Esc")) == thinned
        assert peak_mib(terminal.pid()) < 128
    finally:
        terminal.close()


@pytest.mark.parametrize(
    ("usual", "gap", "is_hole"), [(0.5, 5, False), (0.5, 5.5, True), (10, 50, False), (10, 51, True)]
)
def test_a_hole_is_above_5_s_and_five_usual_distances(capped, usual, gap, is_hole):
    seconds = itertools.accumulate([1_773_482_400, *[usual] * 20, gap, *[usual] * 20])
    log = capped.file("timestamp,gpu,power_w\n" + "".join(f"{second:.1f},0,100\n" for second in seconds))
    (card,) = capped.result("explain", log)["gpus"]
    assert card["observed_seconds"] == 41 * usual + (usual if is_hole else gap)


def nested(depth):
    return '{"traceEvents":[' + KERNEL % (',"a":' + "[" * (depth - 4) + "]" * (depth - 4)) + "]}"


def large_event(mebibytes):
    start, end = ("[" + KERNEL % ',"a":"@"' + "]").encode().split(b"@")
    return bomb(start, b"x", mebibytes, end)


@pytest.mark.parametrize(
    ("make", "within", "beyond", "cause"),
    [(nested, 128, 1_000_000, "128"), (nested, 128, 129, "128"), (large_event, 63, 30_000, "64 MiB")],
)
def test_a_trace(capped, make, within, beyond, cause):
    (device,) = capped.result("trace", "summary", capped.file(make(within)))["devices"]
    assert device["kernel_count"] == 1
    assert cause in capped.refusal("trace", "summary", capped.file(make(beyond)))


def test_blanks_in_a_trace_take_no_memory(capped):
    path = capped.file(bomb(b"[", b" ", 1024, (KERNEL % "" + "]").encode()))
    assert capped.result("trace", "summary", path, mib=64)["event_count"] == 1
    assert "MAX_UNPACKED" in capped.refusal("trace", "summary", path, GPUWHY_TRACE_MAX_UNPACKED="100MiB")


def test_more_events_than_fit_in_memory(capped):
    path = capped.file(bomb(b"[", (KERNEL % "" + ",").encode(), 8000))
    assert "out of memory" in capped.refusal("trace", "summary", path, mib=64)


@pytest.mark.parametrize("command", ["explain", "history", "trace summary", "serve --check-config --config"])
def test_an_endless_file(capped, command):
    assert "out of memory" not in capped.refusal(*command.split(), "/dev/zero")


def tags(count):
    return "[tags]\n" + "".join(f't{number} = "x"\n' for number in range(count))


def servers(count):
    return "".join(f'[[throughput]]\nurl = "127.0.0.1:1/{number}"\n' for number in range(count))


@pytest.mark.parametrize(
    ("make", "within", "beyond", "cause"),
    [
        (tags, 32, 33, "32"),
        (servers, 32, 33, "32"),
        ("[metrics]\nmax_processes = {}".format, 10_000, 10_001, "max_processes"),
        ("[datadog]\nmax_processes = {}".format, 10_000, 10_001, "max_processes"),
        ('[history]\nmax_size = "{}KiB"'.format, 256, 255, "max_size"),
        ('[serve]\ninterval = "{}ms"'.format, 100, 99, "interval"),
        ('[serve]\ninterval = "{}s"'.format, 3600, 3601, "interval"),
        ('[[remote_write]]\nurl = "http://127.0.0.1:1"\nqueue_size = "{}KiB"'.format, 64, 63, "queue_size"),
        ('[[remote_write]]\nurl = "http://127.0.0.1:1"\nqueue_size = "{}GiB"'.format, 16, 17, "queue_size"),
        (lambda kib: ("#" * 1023 + "\n") * kib, 4096, 4097, "large"),
        (lambda depth: "[serve]\nhosts = " + "[" * depth + "]" * depth, 1, 1_000_000, "nest"),
        (lambda depth: "[" + ".".join(["serve"] * depth) + "]", 1, 500_000, "16 parts"),
    ],
)
def test_the_settings(capped, make, within, beyond, cause):
    check = ["serve", "--check-config", "--config"]
    done = capped.attempt(*check, capped.file(make(within)))
    assert done.returncode == 0, done.stderr
    assert cause in capped.refusal(*check, capped.file(make(beyond)))


def test_only_the_dots_of_a_key_count(capped):
    dots = "." * 40
    text = f"# {dots}\n[tags]\na = '{dots}'\nb = \"\\\"{dots}\"\nc = '''\n{dots}''''\n"
    check = ["serve", "--check-config", "--config"]
    done = capped.attempt(*check, capped.file(text))
    assert done.returncode == 0, done.stderr
    deep = '"a,".' * 100_000 + "a = 1\n"
    assert "line 7: a key has more than 16 parts" in capped.refusal(*check, capped.file(text + deep))
    assert "16 parts" in capped.refusal(f"--demo={capped.file(deep, 'deep.toml')}")
