"""`gpuwhy diff`, on logs that the tests write and on the simulated driver."""

import collections

import pytest
from driving import CORPUS, needs_corpus

STEADY = {"utilization_ratio": 0.9, "power_watts": 300, "temperature_celsius": 60}


def write_log(node, name, *cards, seconds=60):
    """Each card maps columns to a value, or to a function of the second."""
    cards = [{"index": index} | card for index, card in enumerate(cards)]
    lines = [",".join(["timestamp", *cards[0]])]
    for second in range(seconds):
        for card in cards:
            values = [value(second) if callable(value) else value for value in card.values()]
            lines.append(",".join([f"2026-01-31 12:{second // 60:02}:{second % 60:02}", *map(str, values)]))
    path = node.folder / name
    path.write_text("\n".join(lines) + "\n")
    return path


def diff(node, before, after):
    return node.json("diff", write_log(node, "a.csv", *before), write_log(node, "b.csv", *after))


def changed(figures):
    return [name for name, figure in figures.items() if figure["outcome"] == "changed"]


def words(done):
    return " ".join(done.stdout.split())


def test_a_file_against_itself_has_not_changed(node):
    log = write_log(node, "a.csv", STEADY, STEADY | {"power_watts": lambda second: 100 + second})
    assert node.run("diff", log, log).stdout.startswith("Nothing changed beyond noise.\n")
    assert node.json("diff", log, "-", stdin=log.read_bytes())["changed"] is False


def test_a_change_has_before_after_and_size(node):
    result = diff(node, [STEADY], [STEADY | {"power_watts": 240, "temperature_celsius": 61}])
    metrics = result["gpus"][0]["metrics"]
    assert changed(metrics) == ["power_watts"]
    assert metrics["power_watts"] == pytest.approx(
        {"outcome": "changed", "before": 300, "after": 240, "change": -60, "change_ratio": -0.2}
    )
    assert result["answer"] == "Energy fell from 5.0 Wh to 4.0 Wh. On GPU 0, power fell from 300 W to 240 W."
    assert result["simulated"] is False
    assert "power 300 W 240 W -60 W (-20 %)" in words(node.run("diff", *sorted(node.folder.glob("*.csv"))))


def test_idle_time_around_the_work_does_not_count(node):
    padded = STEADY | {
        "utilization_ratio": lambda second: 0.9 if 100 <= second < 160 else 0,
        "power_watts": lambda second: 300 if 100 <= second < 160 else 50,
    }
    result = node.json(
        "diff", write_log(node, "a.csv", STEADY), write_log(node, "b.csv", padded, seconds=200)
    )
    assert result["changed"] is False
    assert result["totals"]["duration_seconds"]["after"] == pytest.approx(60)


def test_a_shorter_run_says_so(node):
    result = node.json(
        "diff", write_log(node, "a.csv", STEADY, seconds=120), write_log(node, "b.csv", STEADY)
    )
    assert result["answer"] == "Duration fell from 2 min to 1 min; energy fell from 10.0 Wh to 5.0 Wh."


def test_a_step_within_a_metrics_own_scatter_is_noise(node):
    def swinging(middle):
        return [STEADY | {"power_watts": lambda second: middle + (150 if second % 2 else -150)}]

    assert changed(diff(node, swinging(300), swinging(320))["gpus"][0]["metrics"]) == []
    assert changed(diff(node, [STEADY], [STEADY | {"power_watts": 320}])["gpus"][0]["metrics"]) == [
        "power_watts"
    ]


def test_a_small_step_of_a_setting_counts(node):
    result = diff(node, [STEADY | {"power_limit_watts": 700}], [STEADY | {"power_limit_watts": 690}])
    assert changed(result["gpus"][0]["metrics"]) == ["power_limit_watts"]


def test_a_metric_of_one_side_is_not_compared_with_zero(node):
    result = diff(node, [STEADY], [{"utilization_ratio": 0.9, "temperature_celsius": 60}])
    assert result["gpus"][0]["metrics"]["power_watts"] == {
        "outcome": "only_before",
        "before": 300,
        "after": None,
        "change": None,
        "change_ratio": None,
    }
    assert result["totals"]["energy_joules"]["outcome"] == "only_before"
    assert result["answer"] == "Nothing changed beyond noise, among the figures that could be compared."
    assert "measured only before: power" in words(node.run("diff", *sorted(node.folder.glob("*.csv"))))


def test_cards_pair_by_uuid_then_index_then_order_and_none_is_dropped(node):
    def cards(*identities):
        return [STEADY | {"index": index, "uuid": f"GPU-{letter * 8}"} for index, letter in identities]

    result = diff(node, cards((0, "a"), (1, "b"), (2, "c"), (3, "d")), cards((0, "b"), (2, "e"), (7, "f")))
    pairs = [(pair["before"]["gpu"], pair["after"]["gpu"], pair["matched_by"]) for pair in result["gpus"]]
    assert pairs == [("0", "7", "order"), ("1", "0", "uuid"), ("2", "2", "index")]
    assert [card["gpu"] for card in result["only_before"]] == ["3"]
    assert "GPU 3 is only in the run before" in result["answer"]


def test_logs_without_times_have_no_duration_to_compare(node):
    for name, rows in ("a.csv", 20), ("b.csv", 40):
        (node.folder / name).write_text("index,utilization_ratio,power_watts\n" + "0,0.9,300\n" * rows)
    files = sorted(node.folder.glob("*.csv"))
    assert node.json("diff", *files)["totals"]["duration_seconds"]["outcome"] == "not_comparable"
    assert node.json("diff", *files, "--interval", "2s")["totals"]["duration_seconds"]["change"] == 40


def test_the_demo_changes_verdict_and_is_marked(node):
    assert words(node.run("diff", "--demo")).startswith(
        "SIMULATED: GPU 0 went from input-bound to compute-bound."
    )
    result = node.json("diff", "--demo")
    assert result["simulated"] is True
    assert [finding["kind"] for finding in result["gpus"][0]["findings_lost"]] == ["cpu_saturated"]
    assert result["host"]["cpu_busy_ratio"]["before"] is not None
    (pair,) = node.json("diff", "--demo=compute_bound,throttled")["gpus"]
    assert "thermal_slowdown" in [finding["kind"] for finding in pair["findings_gained"]]


def record_run(node, name, rate, unit):
    path = node.folder / name
    progress = ["--progress", "rate ([0-9]+)", "--progress-unit", unit]
    node.run("run", "--demo=compute_bound", "-o", path, *progress, "--", "echo", f"rate {rate}")
    return path


def test_throughput_is_compared_only_in_one_unit(node):
    slow, fast = record_run(node, "slow", 100, "tokens"), record_run(node, "fast", 150, "tokens")
    result = node.json("diff", slow, fast)
    assert result["answer"].startswith("Throughput rose from 100 tokens/s to 150 tokens/s")
    assert result["totals"]["work_per_joule"]["change_ratio"] == pytest.approx(0.5)
    result = node.json("diff", slow, record_run(node, "other", 150, "images"))
    assert result["totals"]["throughput_per_second"]["outcome"] == "not_comparable"
    assert "one run counts 'tokens' and the other 'images'" in result["notes"][0]


def test_mig_instances_are_compared_too(node):
    result = node.json("diff", "--demo=mig,mig")
    assert "0.0" in [pair["before"]["gpu"] for pair in result["gpus"]]
    assert result["changed"] is False


@pytest.mark.parametrize("columns", [40, 80])
def test_hostile_names_stay_text_within_the_width(node, columns):
    before = write_log(node, "a\x1b[31m.csv", STEADY)
    after = write_log(node, "b.csv", STEADY | {"power_watts": 100})
    text = node.run("diff", before, after, COLUMNS=str(columns)).stdout
    assert "\x1b" not in text
    assert max(map(len, text.splitlines())) <= columns
    assert "-200 W (-67 %)" in " ".join(text.split())


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "needs two"),
        (["a.csv"], "needs two"),
        (["-", "-"], "only one"),
        (["--demo", "a.csv", "b.csv"], "does not go with files"),
        (["--demo", "--since", "1h"], "--since needs files"),
        (["--demo=idle,idle,idle"], "two scenarios at most"),
    ],
)
def test_wrong_calls(node, arguments, complaint):
    assert complaint in node.run("diff", *arguments, status=2).stderr


def test_an_error_names_the_file_at_fault(node):
    two, one = write_log(node, "two.csv", STEADY, STEADY), write_log(node, "one.csv", STEADY)
    assert "gone.csv" in node.run("diff", two, node.folder / "gone.csv", status=1).stderr
    assert "one.csv" in node.run("diff", two, one, "--gpu", "1", status=2).stderr
    assert node.json("diff", two, one, "--gpu", "0")["changed"] is False


@needs_corpus
def test_a_real_power_cap(node):
    logs = [CORPUS / f"timeseries/power-cap/rtxpro6000_vllm-27b_n32_cap{watts}w.csv" for watts in (600, 300)]
    metrics = node.json("diff", *logs)["gpus"][0]["metrics"]
    assert changed(metrics) == ["power_watts", "temperature_celsius", "sm_clock_hertz"]
    assert metrics["power_watts"]["after"] == pytest.approx(300, abs=3)


def test_a_sample_more_or_less_and_a_warmer_card_are_noise(node):
    def against(seconds, watts):
        after = write_log(node, "b.csv", STEADY | {"power_watts": watts}, seconds=seconds)
        result = node.json("diff", write_log(node, "a.csv", STEADY, seconds=15), after)
        return changed(result["totals"] | result["gpus"][0]["metrics"])

    assert against(16, 312) == []
    assert against(18, 300) == ["duration_seconds", "energy_joules"]
    assert against(15, 320) == ["power_watts"]


@needs_corpus
def test_parts_of_one_steady_real_job_differ_only_in_warmth(node):
    """Of the pairs of quarters behind the figures in docs/diff.md, those that lie furthest apart."""
    series = CORPUS / "timeseries"
    runs = [(log, 1) for log in sorted(series.glob("power-cap/*.csv"))]
    runs += [(series / "smi-dmon/v100x2_llm-decode_load.log", card) for card in (1, 2)]
    runs += [(series / "smi-dmon/k520_vgg16-tensorflow.log", 0)]
    outcomes = collections.Counter()
    for log, card in runs:
        header, *rows = node.run("history", log, "--csv", "--gpu", str(card)).stdout.splitlines(keepends=True)
        column = header.split(",").index("utilization_ratio")
        working = [at for at, row in enumerate(rows) if float(row.split(",")[column] or 0) >= 0.03]
        rows = rows[working[0] : working[-1] + 1]
        rows = rows[len(rows) // 10 : -len(rows) // 20]
        size = len(rows) // 4
        first = node.folder / "first.csv"
        first.write_text(header + "".join(rows[:size]))
        result = node.json("diff", first, "-", stdin=(header + "".join(rows[3 * size : 4 * size])).encode())
        [gpu] = result["gpus"]
        assert gpu["before"]["verdict"] == gpu["after"]["verdict"]
        figures = result["totals"] | gpu["metrics"]
        outcomes.update(figures[name]["outcome"] for name in figures if "temperature" not in name)
    assert outcomes["same"] > 50 and outcomes["changed"] <= 1
