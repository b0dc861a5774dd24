"""Ever more memory, from too little: a command works or names the shortage, and blames nothing else."""

import gzip
import lzma
import re

import pytest

TABLE = b"gpu,power_w\n" + b"0,100\n1,200\n" * 2000
XML = "<nvidia_smi_log>\n<gpu>\n<fan_speed>64 %</fan_speed>\n{}</gpu>\n</nvidia_smi_log>\n"
SHORTAGE = re.compile("out of memory|cannot allocate memory|failed to map|cannot map", re.IGNORECASE)
FILES = {
    "log.gz": lambda node: node.file(gzip.compress(TABLE), "log.gz"),
    "log.xz": lambda node: node.file(lzma.compress(TABLE), "log.xz"),
    "log.xml": lambda node: node.file(XML.format("<a/>\n" * 100_000), "log.xml"),
    "run.gpuwhy": lambda node: node.attempt("run", "--demo", "-o", "run.gpuwhy", "--", "true"),
    "trace.json": lambda node: node.attempt("trace", "export", "--demo", "-o", "trace.json"),
}


@pytest.mark.parametrize(
    "command",
    [
        "--demo",
        "ps --demo",
        "smi --demo",
        "gpustat --demo",
        "explain --demo",
        "record --demo --duration 0.2 --force -o out.gpuwhy",
        "usage --demo",
        "explain log.gz",
        "explain log.xz",
        "explain log.xml",
        "explain run.gpuwhy",
        "history run.gpuwhy",
        "diff run.gpuwhy log.gz",
        "trace summary trace.json",
        "trace view trace.json --force --html out.html",
    ],
)
def test_a_command(capped, command):
    for name in FILES.keys() & command.split():
        FILES[name](capped)
    mib = 2.0
    while (done := capped.attempt(*command.split(), mib=mib)).returncode != 0:
        assert SHORTAGE.search(done.stderr) and "crashed" not in done.stderr, (mib, done.stderr)
        mib *= 1.15
        assert mib < 256
    assert not re.search("crashed|damaged", done.stdout + done.stderr), (mib, done.stderr)


@pytest.mark.parametrize("mib", range(4, 100, 4))
def test_the_agent(capped, mib):
    capped.play('[[gpu]]\nload = "matmul"')
    serve = ["serve", "--listen", "127.0.0.1:0", "--data-dir", "data", "--interval", "100ms"]
    done = capped.attempt(*serve, mib=mib, caps=["timeout", "--preserve-status", "--kill-after=60", "1.5"])
    assert done.returncode == 0 or (done.returncode in (1, 127) and SHORTAGE.search(done.stderr)), done.stderr


@pytest.mark.parametrize("mib", range(4, 44, 4))
def test_a_job_is_not_started_or_loses_nothing(capped, mib):
    capped.play('[[gpu]]\nload = "matmul"')
    done = capped.attempt("run", "--", "sh", "-c", "touch started; seq 100000; seq 3 >&2; exit 7", mib=mib)
    if (capped.folder / "started").exists():
        assert done.returncode == 7, done.stderr
        assert done.stdout.split() == [str(number + 1) for number in range(100_000)]
    else:
        assert SHORTAGE.search(done.stderr), done.stderr


@pytest.mark.parametrize(("mib", "said"), [(64, "would run out of memory"), (256, "OpenBLAS, 1 thread,")])
def test_openblas_gets_only_the_threads_that_fit(capped, mib, said):
    done = capped.attempt("bench", "--cpu", "--size=256", "--duration=10ms", "--json", mib=mib)
    assert said in done.stdout + done.stderr


@pytest.mark.parametrize("threads", ["", "0"])
def test_no_limit_on_addresses_makes_openblas_hang(capped, threads):
    words = "bench", "--cpu", "--size=512", "--duration=1ms", "--json"
    said = [
        capped.attempt(*words, mib=512, caps=[f"--as={mib << 20}"], OPENBLAS_NUM_THREADS=threads).stdout
        for mib in range(120, 500, 5)
    ]
    assert "OpenBLAS, 1 thread," in "".join(said)
