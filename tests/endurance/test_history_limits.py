"""The limits on recordings, and on what the agent keeps: ages, sizes, and what waits for the disk."""

import contextlib
import signal
import subprocess
import time

import pytest
from capped import under_caps
from driving import MIB
from made_recordings import (
    BATCH_SECONDS,
    DAY,
    NS,
    WATTS,
    add_batch,
    add_event,
    chunk,
    column,
    create,
    oldest,
    opened,
    track,
)
from pressure import answering, heavy_churn, unable_to_write, until_sample
from serving import until
from write_receiver import Receiver

BUSY = '[[gpu]]\nload = "matmul"\nnoise = 0.1\n'


def past_of(capped, days):
    """The agent's history, with a batch for each 20 minutes up to now."""
    path, now = create(capped.folder / "data/history.gpuwhy"), int(time.time())
    with opened(path) as database:
        for start in range(now - days * DAY, now, BATCH_SECONDS):
            add_batch(database, start)
    return path


def test_frames_stay_for_7_days_and_the_rest_for_90(capped):
    capped.play(BUSY)
    path = past_of(capped, days=120)
    agent = capped.serve()
    agent.wait_for_samples(2)
    before = int(time.time())
    agent.stop()
    for days, second in zip((7, 90, 90), oldest(path)):
        assert before - 60 <= second + days * DAY <= time.time() + BATCH_SECONDS

    agent = capped.serve()
    part = "gpu=0&since=89d&until=8d"
    means = agent.json(f"/api/v1/history?metrics=power_watts&{part}")["series"][0]["mean"]
    assert len(means) > 100 and set(means) == {WATTS}
    assert agent.ask(f"/api/v1/verdicts?{part}").status == 200
    agent.stop()


def test_the_least_history(capped):
    capped.play(BUSY + "count = 8")
    agent = capped.serve("--speed", 200, interval="1s", config='[history]\nmax_size = "256KiB"')
    agent.scrape_until(lambda scrape: scrape.value("gpuwhy_agent_history_bytes"))
    sizes = [agent.wait_for_samples(50).value("gpuwhy_agent_history_bytes") for _ in range(30)]
    assert agent.scrape().value("gpuwhy_agent_history_failed_writes_total") == 0
    agent.stop()
    assert max(sizes) <= 256 * 1024
    path = agent.data_dir / "history.gpuwhy"
    assert 128 * 1024 < path.stat().st_size <= 256 * 1024
    report = capped.result("explain", path)
    assert report["gpus"][0]["samples"] > 10 and any("were deleted" in note for note in report["notes"])


def test_a_batch_has_1200_frames_and_32_small_chunks(capped):
    capped.play(BUSY)
    agent = capped.serve("--speed", 100, interval="1s")
    counts = set()

    def finished_batch():
        with opened(agent.data_dir / "history.gpuwhy") as database:
            query = (
                "SELECT count(*), max(last_ns) - min(first_ns) FROM chunks WHERE step_ns = 0 GROUP BY batch"
            )
            batches = database.execute(query).fetchall()
        counts.update(count for count, _ in batches)
        return len(batches) > 1 and batches[0]

    agent.scrape_until(lambda scrape: scrape.value("gpuwhy_agent_history_bytes"))
    assert until(finished_batch) == (1, 1199 * NS)
    assert 16 < max(counts) <= 1 + 32
    agent.stop()


def test_a_page_of_events(capped):
    capped.play(BUSY)
    with opened(create(capped.folder / "data/history.gpuwhy")) as database:
        for ago in range(100_000, 0, -1):
            add_event(database, int(time.time()) - ago)
    agent = capped.serve()
    asked = "/api/v1/events?kind=gpu_state&since=2d&until=0s&limit=10000"
    pages = [agent.json(asked)]
    while pages[-1]["next"]:
        pages.append(agent.json(f"{asked}&before={pages[-1]['next']}"))
    assert {len(page["events"]) for page in pages[:10]} == {10_000}
    assert sum(event["message"] == "made up" for page in pages for event in page["events"]) == 100_000
    assert agent.ask("/api/v1/events?limit=10001").status == 400
    agent.stop()


def pids_in(capped, path):
    rows = capped.attempt("history", path, "--processes", "--csv").stdout.splitlines()[1:]
    return sorted({int(row.split(",")[5]) for row in rows})


@pytest.mark.parametrize(("seconds", "loses"), [(60, False), (115, True)])
def test_8_mib_of_history_wait_for_the_disk(capped, seconds, loses):
    """Under 6 MiB in all, or over 10."""
    capped.play(heavy_churn(seconds, 32))
    agent = capped.serve("--speed", 10, interval="1s", config='[history]\nmax_size = "16MiB"')
    agent.scrape_until(lambda scrape: scrape.value("gpuwhy_agent_history_bytes"))
    with unable_to_write(agent):
        until_sample(agent, seconds + 30)
        assert "history_failing" in agent.problems()
    until(lambda: "history_failing" not in agent.problems())
    assert (agent.scrape().value("gpuwhy_agent_history_dropped_frames_total") > 0) == loses
    agent.stop()
    pids = pids_in(capped, agent.data_dir / "history.gpuwhy")
    assert pids[-1] == 99 + seconds * 32
    assert (len(pids) < seconds * 32) == loses
    assert len(pids) * 3000 > 4 * MIB


@pytest.mark.parametrize(("seconds", "fails"), [(38, False), (50, True)])
def test_8_mib_of_a_recording_wait_for_a_lock(capped, seconds, fails):
    """7 MiB in all, or over 9."""
    capped.play(heavy_churn(seconds, 64))
    path = capped.folder / "a.gpuwhy"
    record = capped.start("record", "-o", path, stderr=subprocess.PIPE, text=True, **under_caps())
    until(lambda: capped.attempt("explain", path).returncode == 0)
    with opened(path) as database:
        database.execute("BEGIN EXCLUSIVE")
        with contextlib.suppress(subprocess.TimeoutExpired):
            record.wait(seconds + (60 if fails else 14))
    record.terminate()
    said = record.communicate(timeout=60)[1]
    assert record.returncode == fails and ("lock" in said) == fails, said
    assert capped.result("explain", path)["gpus"][0]["samples"] >= 1
    if not fails:
        assert pids_in(capped, path) == list(range(100, 100 + seconds * 64))


@pytest.mark.parametrize(
    ("step", "steps", "judged"), [(60, 240, 240), (60, 241, 242), (600, 240, 240), (600, 241, 242)]
)
def test_a_past_verdict_has_240_steps(capped, step, steps, judged):
    """The range begins with an odd step, so steps of twice the length widen the window."""
    capped.play(BUSY)
    past_of(capped, days=3)
    agent = capped.serve()
    start = (int(time.time()) - 2 * DAY) // 3600 * 3600 + step
    (card,) = agent.json(f"/api/v1/verdicts?since=@{start + 1}&until=@{start + steps * step}")["gpus"]
    assert card["verdict"]["window_seconds"] == judged * step
    agent.stop()


def test_throughput_stays_for_2_days_in_fine_steps_and_for_90_in_coarse_ones(capped):
    capped.play(BUSY)
    with answering(lambda *_: [b"vllm:generation_tokens_total %d\n" % (100 * time.time())]) as url:
        config = f'[[throughput]]\nurl = "{url}"\nname = "chat"\ninterval = "1s"'

        def run_until_measured():
            agent, began = capped.serve(config=config), int(time.time()) + 1
            until(lambda: agent.json(f"/api/v1/throughput?since=@{began - 1}")["series"])
            agent.wait_for_samples(10)
            return agent

        run_until_measured().stop()
        path, now_ms = capped.folder / "data/throughput.sqlite", int(time.time() * 1000)
        with opened(path) as database:
            for step, days in (5000, 3), (300_000, 120):
                numbers = range((now_ms - days * DAY * 1000) // step, now_ms // step - 10)
                database.executemany(
                    "INSERT INTO steps VALUES(?, ?, 1, 'old', 'tokens', ?, ?, ?, ?, '')",
                    ((step, n, n * step, (n + 1) * step, step, 7 * step / 1000) for n in numbers),
                )
        agent = run_until_measured()
        (line,) = agent.json("/api/v1/throughput?since=89d&until=1d&points=2000")["series"]
        assert 1000 < len(line["per_second"]) <= 2001 and set(line["per_second"]) == {7}
        assert agent.ask("/api/v1/throughput?points=2001").status == 400
        agent.stop()
    with opened(path) as database:
        firsts = dict(database.execute("SELECT step_ms, min(first_ms) FROM steps GROUP BY step_ms"))
    assert {step: (now_ms - first) / 1000 for step, first in firsts.items()} == pytest.approx(
        {5000: 2 * DAY, 300_000: 90 * DAY}, abs=400
    )


def test_4_mib_of_remote_write_wait_without_a_disk(capped):
    capped.play(BUSY + "count = 64")
    with Receiver() as receiver:
        receiver.status = 503
        config = f'[[remote_write]]\nurl = "{receiver.url}"\ninterval = "100ms"'
        agent = capped.serve("--no-data", config=config, interval="100ms", mib=1024)

        def dropped():
            time.sleep(0.5)
            scrape = agent.scrape()
            return scrape.value("gpuwhy_sink_dropped_samples_total", reason="queue_full") and scrape

        assert 3.5 * MIB < until(dropped).value("gpuwhy_sink_queue_bytes") <= 4 * MIB
        agent.stop()


def test_a_recording_at_its_shortest_interval_and_least_size(capped):
    capped.play(BUSY + "count = 64")
    path = capped.folder / "a.gpuwhy"
    record = ["record", "-o", path, "--duration", "15s"]
    assert "10" in capped.refusal(*record, "--interval", "9ms")
    assert "256 KiB" in capped.refusal(*record, "--keep-size", "255KiB")
    done = capped.attempt(*record, "--interval", "10ms", "--keep-size", "256KiB", mib=1024)
    assert done.returncode == 0 and path.stat().st_size <= 256 * 1024, done.stderr
    assert len(capped.result("explain", path)["gpus"]) == 64


def with_rows(count):
    return chunk(1_773_482_400 * NS, NS, count)


def with_more(*tracks, rows=1):
    return chunk(1_773_482_400 * NS, NS, rows, tracks)


# Every chunk has 2 tracks and 3 columns besides.
def with_tracks(count):
    return with_more(*[track(b"process", 0, [])] * (count - 2))


def with_columns(count):
    return with_more(track(b"host", 1, [column(b"power_watts", 1)] * (count - 3)))


def with_values(thousands):
    return with_more(track(b"card", 1000, [column(b"power_watts", 1, 1, 1000)] * (thousands - 3)), rows=1000)


def with_kib(count):
    return with_more(track(b"later", 0, [], bytes(count << 10)))


@pytest.mark.parametrize(
    ("make", "within"),
    [
        (with_rows, 65_536),
        (with_tracks, 32_768),
        (with_columns, 500_000),
        (with_values, 8000),
        (with_kib, 65_534),
    ],
)
def test_a_chunk(capped, make, within):
    def holding(data, name):
        with opened(create(capped.folder / name)) as database:
            database.execute("INSERT INTO chunks VALUES(NULL, 1, 0, 0, ?, ?)", [1_800_000_000 * NS, data])
        return capped.folder / name

    card = capped.result("explain", holding(make(within), "within"), mib=320)["gpus"][0]
    assert card["samples"] >= 1 and card["metrics"]["power_watts"] > 0
    beyond = make(within + (2 if make is with_kib else 1))
    assert "damaged" in capped.refusal("explain", holding(beyond, "beyond"), mib=320)


def test_requests_for_the_history_at_once(capped):
    capped.play(BUSY)
    past_of(capped, days=7)
    agent = capped.serve()
    clients = [agent.connect() for _ in range(40)]
    for client in clients:
        client.request("GET", "/health")
        client.getresponse().read()
    agent.process.send_signal(signal.SIGSTOP)
    for client in clients:
        client.request("GET", "/api/v1/history?metrics=power_watts&since=7d&points=10000")
    agent.process.send_signal(signal.SIGCONT)
    statuses = [client.getresponse().status for client in clients]
    for client in clients:
        client.close()
    assert set(statuses) == {200, 503} and statuses.count(200) >= 16
    agent.stop()
