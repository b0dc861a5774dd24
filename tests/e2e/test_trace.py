"""`trace summary`, `trace diff` and `trace export`, on real traces and on small ones made here."""

import contextlib
import csv
import gzip
import io
import json
import sqlite3
import subprocess
from decimal import Decimal

import pytest
from driving import CORPUS, needs_corpus, strict_json

TRACES = CORPUS / "traces"
EXPECTED = json.loads((TRACES / "expected.json").read_text()) if TRACES.exists() else {}
FIGURES = [
    "span_ns",
    "idle_ns",
    "compute_ns",
    "communication_ns",
    "overlap_ns",
    "kernel_count",
    "memory_op_count",
]


def figures(summary):
    devices = sorted(summary["devices"], key=lambda device: (device["kernel_count"], device["span_ns"]))
    return [{name: device[name] for name in FIGURES} for device in devices]


def kernel(start, duration, name="gemm", category="kernel", **arguments):
    place = {"pid": 0, "tid": 7, "args": {"device": 0, "stream": 7} | arguments}
    return {"ph": "X", "cat": category, "name": name, "ts": start, "dur": duration} | place


def on_host(category, name, start, duration, **arguments):
    return kernel(start, duration, name, category) | {"pid": 9, "tid": 9, "args": arguments}


def document(*events, **members):
    return json.dumps({"traceEvents": events} | members).encode()


SMALL = document(kernel(10, 5), kernel(20, 10))


def summarise(node, content, **options):
    return node.json("trace", "summary", "-", stdin=content, **options)


def refusal(node, *arguments, status=1, **options):
    done = node.run(*arguments, status=status, **options)
    assert done.stdout == ""
    return done.stderr


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def nsys_file(path, kernels=1):
    """Two processes whose correlations collide."""
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.executescript(
            """CREATE TABLE StringIds (id, value);
            INSERT INTO StringIds VALUES (1, 'saxpy'), (2, 'cudaLaunchKernel_v7000');
            CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME
                (start, end, eventClass, globalTid, correlationId, nameId);
            INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES
                (0, 10, 0, (5 << 24) + 5, 1, 2), (50, 70, 0, (6 << 24) + 6, 1, 2),
                (50, 70, 67, (6 << 24) + 6, 1, 2);
            CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL
                (start, end, deviceId, streamId, correlationId, globalPid, shortName);"""
        )
        rows = [(100 + 100 * i, 140 + 100 * i, 1 + i) for i in range(kernels)]
        database.executemany(
            "INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES (?, ?, 0, 7, ?, 6 << 24, 1)", rows
        )
    return path


@needs_corpus
@pytest.mark.parametrize("name", EXPECTED)
def test_real_traces_give_the_expected_figures_to_the_nanosecond(node, name):
    summary = node.json("trace", "summary", TRACES / name)
    assert figures(summary) == EXPECTED[name]
    for device in summary["devices"]:
        assert sum(device["idle_by_cause_ns"].values()) == device["idle_ns"]


@needs_corpus
def test_resnet_without_workers_waits_for_its_loader_and_with_four_waits_less(node):
    pair = [TRACES / f"kineto/tb_resnet50_workers{count}.json.gz" for count in (0, 4)]
    changes = node.json("trace", "diff", *pair)
    before = changes["before"]
    assert (before["verdict"]["kind"], before["findings"][0]["kind"]) == ("input_bound", "data_loader")
    loader = next(change for change in changes["idle_by_cause"] if change["name"] == "data_loader")
    assert loader["before_ns"] > before["devices"][0]["idle_ns"] / 2
    assert loader["after_ns"] < loader["before_ns"] / 2
    assert "data loader) shrank" in changes["answer"]


@needs_corpus
def test_a_range_around_backward_has_the_work_of_the_autograd_thread(node):
    summary = node.json("trace", "summary", TRACES / "kineto-multirank/hta_sampled_rank-0.json.gz")
    gpu_ns = {one["name"]: one["gpu_ns"] for one in summary["ranges"]}
    assert gpu_ns["## backward ##"] > gpu_ns["## forward ##"] / 2
    # A step's own figure counts the launches of every thread.
    first, second = summary["devices"][0]["steps"]
    for step in first, second:
        assert gpu_ns[step["name"]] == step["launched_ns"] > 0


@needs_corpus
@pytest.mark.parametrize(
    "name",
    ["kineto-multirank", "nsys/nsysai_mfu_2gpu_before.sqlite", "xla/jax_mi300_conv.converted.trace.json.gz"],
)
def test_an_export_reads_back_the_same(node, tmp_path, name):
    node.run("trace", "export", TRACES / name, "-o", tmp_path / "out.json")
    first, second = (node.json("trace", "summary", path) for path in (TRACES / name, tmp_path / "out.json"))
    for part in ("devices", "kernels", "verdict", "origin_ns", "event_count"):
        assert first[part] == second[part]


def test_the_demo_opens_with_its_verdict_and_fits_the_terminal(node):
    text = node.run("trace", "summary", "--demo", COLUMNS="80").stdout
    assert text.startswith("SIMULATED: Input-bound") and text.count("Input-bound") == 1
    headings = ["What to change", "Devices", "Idle time by cause", "Longest gaps", "Steps", "Kernels"]
    headings += ["Copies", "API calls", "Ranges", "Launch latency", "What blocks the host", "Grids too small"]
    places = [text.index(f"\n{heading}") for heading in headings]
    assert places == sorted(places)
    assert max(map(len, text.splitlines())) <= 80
    assert node.run("trace", "diff", "--demo").stdout.startswith("SIMULATED: Faster")


def test_the_dialect_of_2021_is_read(node):
    old = {"pid": 0, "tid": "stream 7"}
    summary = summarise(
        node,
        document(
            on_host("Operator", "ProfilerStep#3", 1621401187223000, 100) | {"tid": "9"},
            on_host("Runtime", "cudaLaunchKernel", 1621401187223005, 4, correlation=1) | {"tid": "9"},
            kernel(1621401187223010, 7, category="Kernel", correlation=1) | old,
            kernel(1621401187223020, 2, "Memcpy HtoD (Pageable -> Device)", "Memcpy", bytes=64) | old,
        ),
    )
    assert figures(summary) == [dict(zip(FIGURES, [12000, 3000, 7000, 0, 0, 1, 1]))]
    assert [step["name"] for step in summary["devices"][0]["steps"]] == ["ProfilerStep#3"]
    assert summary["pageable_copies"] == {"count": 1, "total_ns": 2000, "bytes": 64}


def test_in_xlas_dialect_only_streams_are_work(node):
    def named(what, name, tid=0):
        return {"ph": "M", "pid": 2, "tid": tid, "name": what, "args": {"name": name}}

    def span(tid, start, **arguments):
        return {"ph": "X", "pid": 2, "tid": tid, "name": "fusion", "ts": start, "dur": 3, "args": arguments}

    events = [span(1, 0, correlation_id="4"), span(1, 5, memcpy_details="size:4 dest:1"), span(2, 50)]
    events += [named("process_name", "/device:GPU:1"), named("thread_name", "Stream #1(Compute)", 1)]
    summary = summarise(node, document(*events, named("thread_name", "XLA Ops", 2), {}))
    assert figures(summary) == [dict(zip(FIGURES, [8000, 2000, 3000, 0, 0, 1, 1]))]
    assert summary["devices"][0]["device"] == 1


def test_nsys_launches_are_joined_within_their_process_even_from_a_packed_pipe(node, tmp_path):
    summary = summarise(node, gzip.compress(nsys_file(tmp_path / "a.sqlite").read_bytes()))
    assert summary["launches"]["queue"]["median_ns"] == 30
    assert [(call["name"], call["count"]) for call in summary["api_calls"]] == [("cudaLaunchKernel", 2)]


@pytest.mark.parametrize("pragma", ["page_size = 1024", "page_size = 65536", "journal_mode = WAL"])
def test_a_piped_export_is_read_however_sqlite_saved_it(node, tmp_path, pragma):
    path = nsys_file(tmp_path / "a.sqlite")
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.executescript(f"PRAGMA {pragma}; VACUUM")
    assert summarise(node, path.read_bytes())["launches"]["queue"]["median_ns"] == 30


def test_an_unpacked_export_is_not_left_behind_by_a_signal(node, tmp_path):
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    node.environment["TMPDIR"] = str(temporary)
    reading = node.start("trace", "summary", "-", stdin=subprocess.PIPE)
    # More than the head and the pipe hold, so the copy has begun when this returns.
    reading.stdin.write(nsys_file(tmp_path / "a.sqlite").read_bytes() + bytes(8 << 20))
    reading.kill()
    reading.wait()
    assert list(temporary.iterdir()) == []


@pytest.mark.parametrize(
    ("second_card", "expected"), [(1, [(2, "B", 108, 1), (3, "A", 132, 1)]), (0, [(0, "A", 132, 2)])]
)
def test_nsys_cards_are_told_apart_though_each_process_calls_its_own_0(node, tmp_path, second_card, expected):
    path = nsys_file(tmp_path / "a.sqlite")
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.executescript(
            f"""INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES (120, 190, 0, 7, 1, 5 << 24, 1);
            CREATE TABLE TARGET_INFO_GPU (id, cuDevice, name, smCount);
            INSERT INTO TARGET_INFO_GPU VALUES (0, 3, 'A', 132), (1, 2, 'B', 108), (2, 0, 'C', 68);
            CREATE TABLE TARGET_INFO_CUDA_DEVICE (gpuId, cudaId, pid);
            INSERT INTO TARGET_INFO_CUDA_DEVICE VALUES (0, 0, 5), ({second_card}, 0, 6);"""
        )
    devices = node.json("trace", "summary", path)["devices"]
    assert [(one["device"], one["name"], one["sm_count"], one["kernel_count"]) for one in devices] == expected


def test_without_a_list_of_devices_the_sms_are_counted_from_a_kernel(node):
    shapes = [{"grid": [1, 1, 1], "blocks per SM": each} for each in (0, 0.006757)]
    summary = summarise(node, document(kernel(0, 5, **shapes[0]), kernel(5, 5, **shapes[1])))
    assert (summary["devices"][0]["sm_count"], summary["verdict"]["kind"]) == (148, "underfilled")


def test_on_rocm_the_allocators_memory_goes_to_the_card_that_works(node):
    arguments = {"Device Type": 1, "Device Id": 0, "Total Allocated": 512}
    memory = on_host("cpu_instant_event", "[memory]", 1, 0, **arguments) | {"ph": "i"}
    content = document(memory, kernel(0, 5, device=2))
    table = node.run("trace", "export", "-", "--table", "metrics", stdin=content).stdout
    assert table.splitlines()[1:] == ["0,2,torch_allocated_bytes,1000,512"]


def test_a_trace_that_xla_has_cut_at_a_million_events_says_so(node):
    def summary(count):
        host = b'[{"ph":"M","pid":0,"name":"process_name","args":{"name":"/host:CPU"}}'
        return summarise(node, host + b',{"ph":"X","ts":1,"name":"$f"}' * count + b"]")

    assert "TF_PROFILER_TRACE_VIEWER_MAX_EVENTS" in summary(1_000_000)["warnings"][0]
    assert (summary(9)["warnings"], summary(9)["operators"]) == ([], [])


def test_a_folder_of_ranks_is_aligned_and_its_slowest_found(node, tmp_path):
    for rank, (base_ns, start, waited) in enumerate([(10**18, 1000, 500), (10**18 + 10**6, 0, 100)]):
        work = [
            kernel(start, 1000 - waited),
            kernel(start + 1000 - waited, waited, "ncclDevKernel_AllReduce"),
        ]
        content = document(*work, baseTimeNanoseconds=base_ns, distributedInfo={"rank": rank})
        save(tmp_path / "run" / f"{9 - rank}.json.gz", gzip.compress(content))
    save(tmp_path / "run" / "config.json", b'{"lr": 0.1}')
    with contextlib.closing(sqlite3.connect(tmp_path / "run" / "results.db")) as other:
        other.execute("CREATE TABLE runs (loss)")
    summary = node.json("trace", "summary", tmp_path / "run")
    assert [(device["rank"], device["start_ns"]) for device in summary["devices"]] == [(0, 0), (1, 0)]
    assert summary["slowest_rank"] == {"rank": 1, "device": 0, "wait_ns": 400_000}


def test_a_rank_is_not_the_slowest_for_having_a_shorter_file(node, tmp_path):
    for rank, count in enumerate([9, 3]):
        save(
            tmp_path / f"rank-{rank}.json",
            document(*(kernel(100 * i, 50, "ncclKernel") for i in range(count))),
        )
    assert node.json("trace", "summary", tmp_path)["slowest_rank"] is None


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_trace_saved_on_windows_is_the_same(node, encoding):
    text = json.dumps(json.loads(SMALL), indent=2).replace("\n", "\r\n")
    assert figures(summarise(node, text.encode(encoding))) == figures(summarise(node, SMALL))


def test_a_truncated_trace_is_read_as_far_as_it_goes(node, tmp_path):
    text = document(*(kernel(10 * i, 5) for i in range(2000)))
    for whole in (text, gzip.compress(text), nsys_file(tmp_path / "a.sqlite", 2000).read_bytes()):
        done = node.run("trace", "summary", "--json", save(tmp_path / "cut", whole[: len(whole) * 3 // 4]))
        assert "warning" in done.stderr
        assert "truncated at byte" in done.stderr
        assert 500 < strict_json(done.stdout)["devices"][0]["kernel_count"] < 2000


def test_a_trace_without_gpu_work_says_so(node):
    content = document(on_host("cpu_op", "aten::add", 0, 5))
    assert summarise(node, content)["devices"] == []
    assert node.run("trace", "summary", "-", stdin=content).stdout.startswith("No GPU work")


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"", "at byte 0: it is empty"),
        (b"timestamp, index\n", "at byte 0: this is no trace"),
        (b'{"lr": 1}', 'no "traceEvents"'),
        (b'{"traceEvents": [{"ph": "X" "ts": 1}]}', "at byte 28: expected ',' or '}'"),
        (b'{"traceEvents": [{"ph": "X", "ts": "soon"}]}', "no time in microseconds"),
        (b'{"traceEvents": [{"args": {"a": ' + b"[" * 5000, "nests more than 128 deep"),
        (SMALL + b"x", f"at byte {len(SMALL)}: expected the end"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_anything_else_gets_its_place_and_cause(node, content, said):
    assert said in refusal(node, "trace", "summary", "-", stdin=content)


def test_unpacked_size_is_limited(node, tmp_path):
    path = save(tmp_path / "a.gz", gzip.compress(b'{"traceEvents": [' + b" " * (3 << 20) + b"]}"))
    said = refusal(node, "trace", "summary", path, GPUWHY_TRACE_MAX_UNPACKED="1MiB")
    assert "GPUWHY_TRACE_MAX_UNPACKED raises it" in said


@pytest.mark.parametrize("command", [["trace", "summary"], ["explain"]])
def test_an_nsys_report_gets_the_command_that_exports_it(node, tmp_path, command):
    said = refusal(node, *command, save(tmp_path / "my run.nsys-rep", b"\1\2\3"))
    assert (
        f"nsys export --type sqlite --output '{tmp_path}/my run.sqlite' '{tmp_path}/my run.nsys-rep'" in said
    )


def test_explain_hands_a_trace_to_the_summary(node, tmp_path):
    path = save(tmp_path / "run" / "a.json", SMALL)
    for operand in (path, path.parent, nsys_file(tmp_path / "a.sqlite")):
        assert node.run("explain", operand).stdout == node.run("trace", "summary", operand).stdout
    assert "which is a trace" in refusal(node, "explain", path, "--html", tmp_path / "a.html", status=2)


def test_a_part_can_be_chosen(node):
    content = document(kernel(0, 1000), kernel(2000, 2000), kernel(0, 9000, device=3))
    summary = node.json("trace", "summary", "-", "--gpu", "0", "--since", "3ms", stdin=content)
    assert figures(summary) == [dict(zip(FIGURES, [10**6, 0, 10**6, 0, 0, 1, 0]))]
    assert "no GPU 5" in refusal(node, "trace", "summary", "-", "--gpu", "5", stdin=content, status=2)


def test_names_stay_text(node):
    name = '=cmd("\x1b[2J"),\n<b>'
    content = document(kernel(0, 5, name, **{"Collective name": 'a"b'}))
    assert "\x1b" not in node.run("trace", "summary", "-", stdin=content).stdout
    exported = node.run("trace", "export", "-", stdin=content).stdout.encode()
    assert summarise(node, exported)["kernels"][0]["name"] == name
    [row] = csv.DictReader(io.StringIO(node.run("trace", "export", "-", "--csv", stdin=exported).stdout))
    assert row["name"].startswith("'=cmd(")
    assert (row["duration_ns"], row["note"]) == ("5000", 'a"b')


def test_a_signal_leaves_no_draft_of_an_export(node):
    trace, folder = node.folder / "long.json", node.folder / "out"
    trace.write_bytes(document(*(kernel(10 * i, 5, "k" * 200) for i in range(100_000))))
    folder.mkdir()
    export = node.start("trace", "export", trace, "-o", folder / "a.json", stderr=subprocess.PIPE)
    with contextlib.suppress(FileNotFoundError):
        while export.poll() is None and not any(draft.stat().st_size for draft in folder.iterdir()):
            pass
    export.terminate()
    told = export.communicate(timeout=60)[1]
    # On a busy machine it can be done first.
    assert [path.name for path in folder.iterdir()] == ([] if b"was not written" in told else ["a.json"])


def test_exported_slices_nest_as_perfetto_needs(node):
    ranges = [on_host("user_annotation", f"request {i}", 10 * i, 35) for i in range(4)]
    content = document(*ranges, on_host("cpu_op", "op", 30, 10), kernel(0, 10), kernel(5, 10))
    exported = node.run("trace", "export", "-", stdin=content).stdout
    slices = [one for one in json.loads(exported, parse_float=Decimal)["traceEvents"] if one["ph"] == "X"]
    assert len(slices) == 7
    for a in slices:
        for b in slices:
            if (a["pid"], a["tid"]) == (b["pid"], b["tid"]):
                assert not a["ts"] < b["ts"] < a["ts"] + a["dur"] < b["ts"] + b["dur"]


def test_csv_tables_add_up_to_the_summary(node):
    def table(name):
        return list(
            csv.DictReader(io.StringIO(node.run("trace", "export", "--demo", "--table", name).stdout))
        )

    summary = node.json("trace", "summary", "--demo")
    devices = summary["devices"]
    assert sum(int(gap["duration_ns"]) for gap in table("gaps")) == sum(one["idle_ns"] for one in devices)
    assert len(table("steps")) == sum(len(one["steps"]) for one in devices) == 16
    assert int(table("totals")[0]["total_ns"]) == summary["kernels"][0]["total_ns"]
    assert len(table("events")) == summary["event_count"]
    assert "power_watts" in {sample["metric"] for sample in table("metrics")}


def test_an_export_replaces_nothing_unasked_and_never_its_input(node, tmp_path):
    path, other = save(tmp_path / "a.json", SMALL), save(tmp_path / "b.csv", b"mine")
    assert "--force" in refusal(node, "trace", "export", path, "-o", other)
    assert "would replace" in refusal(node, "trace", "export", path, "-o", path, "--force", status=2)
    assert (path.read_bytes(), other.read_bytes()) == (SMALL, b"mine")
    node.run("trace", "export", path, "-o", other, "--force")
    assert other.read_text().startswith("kind,name,start_ns")
