"""`trace view` as a command and a server. tests/integration drives its page in a browser."""

import json
import os
import signal
import subprocess
import urllib.error
import urllib.parse
import urllib.request

import pytest
from driving import CORPUS, eventually, needs_corpus, strict_json


def trace_text(name="gemm", count=2):
    kernel = {"ph": "X", "cat": "kernel", "name": name, "pid": 0, "tid": 7, "dur": 10}
    events = [kernel | {"ts": 1000 + 100 * i, "args": {"device": 0, "stream": 7}} for i in range(count)]
    return json.dumps({"traceEvents": events})


class Viewer:
    def __init__(self, node, *arguments):
        self.process = node.start("trace", "view", "--json", *arguments, stderr=subprocess.PIPE)
        line = self.process.stdout.readline()
        assert line, self.process.stderr.read()
        self.url = strict_json(line)["url"]
        self.base, self.token = self.url.split("/?token=")

    def get(self, path, **parameters):
        query = urllib.parse.urlencode({"token": self.token} | parameters)
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(f"{self.base}/{path}?{query}", timeout=60) as answer:
                return answer.status, answer.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    def ask(self, what, **parameters):
        status, text = self.get(f"api/{what}", **parameters)
        assert status == 200, text
        return strict_json(text)

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        _, errors = self.process.communicate(timeout=60)
        assert self.process.returncode == 0, errors
        return errors.decode()


@pytest.fixture(autouse=True)
def no_screen(node):
    for name in ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY", "SSH_CONNECTION"):
        node.environment.pop(name, None)


@pytest.fixture
def small(tmp_path):
    path = tmp_path / "small.json"
    path.write_text(trace_text())
    return path


def test_the_demo_is_marked_and_its_findings_have_places(node):
    viewer = Viewer(node, "--demo")
    overview = viewer.ask("overview")
    assert overview["simulated"]
    place = overview["findings"][0]["place"]
    gap = viewer.ask("details", lane=place["lane"], index=place["index"])
    assert "data loader" in gap["event"]["name"]
    assert any("DataLoader" in link["event"]["name"] for link in gap["links"])
    viewer.stop()


def row_titles(viewer):
    return [row["title"] for group in viewer.ask("overview")["groups"] for row in group["rows"]]


def test_a_recorded_trace_has_its_rows_and_each_metric_a_title(node, tmp_path):
    node.run("trace", "record", "--demo", "-o", tmp_path / "job.trace")
    viewer = Viewer(node, tmp_path / "job.trace")
    titles = row_titles(viewer)
    assert {"Idle gaps", "Stream 7", "NVTX and ranges", "API calls"} <= set(titles)
    assert [title for title in titles if "_" in title] == []
    viewer.stop()


def test_xlas_rows_beside_the_streams_keep_their_names(node, small):
    place = {"pid": 1, "tid": 3735928561}
    names = {"process_name": "/device:GPU:0", "thread_name": "XLA Ops"}
    events = [place | {"ph": "M", "name": key, "args": {"name": name}} for key, name in names.items()]
    small.write_text(json.dumps([*events, place | {"ph": "X", "name": "fusion", "ts": 1, "dur": 2}]))
    viewer = Viewer(node, small)
    assert row_titles(viewer) == ["XLA Ops"]
    viewer.stop()


def test_it_serves_loopback_and_only_with_the_token(node, small):
    viewer = Viewer(node, small)
    assert viewer.base.startswith("http://127.0.0.1:")
    assert "default-src 'none'" in viewer.get("")[1]
    assert [viewer.get(path, token="wrong")[0] for path in ("", "api/overview")] == [401, 401]
    port = viewer.base.rsplit(":", 1)[1]
    assert port in node.run("trace", "view", small, "--port", port, status=1).stderr
    viewer.stop()


def test_a_question_about_no_place_is_refused(node, small):
    viewer = Viewer(node, small)
    good = {"from": 0, "to": 110_000, "width": 110, "lanes": "0,1"}
    gaps, stream = viewer.ask("view", **good)["lanes"]
    assert [each[1:3] for each in gaps["slices"]] == [[10_000, 100_000]]
    assert [each[1:3] for each in stream["slices"]] == [[0, 10_000], [100_000, 110_000]]
    for bad in ({"width": 0}, {"width": 1e9}, {"lanes": "2"}, {"lanes": "-1"}, {"to": 0}, {"from": "nan"}):
        assert viewer.get("api/view", **good | bad)[0] == 400, bad
    assert viewer.ask("view", **good | {"from": -4e18, "to": 4e18})["lanes"][1]["slices"] == []
    assert viewer.get("api/details", lane=1, index=2)[0] == 400
    viewer.stop()


@pytest.mark.threaded
def test_a_folder_gives_its_reports_as_they_are_now_and_no_others(node, tmp_path, small):
    folder = tmp_path / "reports"
    folder.mkdir()
    (folder / "notes.txt").write_text("not a trace")
    assert "trace" in node.run("trace", "view", folder, status=1).stderr
    (folder / "a b.json").write_text(trace_text())
    os.utime(folder / "a b.json", (1e9, 1e9))
    viewer = Viewer(node, f"{folder}/")
    (folder / "later.json").write_text(trace_text(count=5))
    assert [report["name"] for report in viewer.ask("reports")["reports"]] == ["later.json", "a b.json"]
    assert viewer.ask("overview", report="a b.json")["event_count"] == 2
    (folder / "a b.json").write_text(trace_text(count=3))
    assert viewer.ask("overview", report="a b.json")["event_count"] == 3
    assert len(viewer.ask("overview", report=".")["devices"]) == 2
    for name in ("../small.json", str(small), "notes.txt"):
        assert viewer.get("api/overview", report=name)[0] == 404
    viewer.stop()


def test_the_browser_gets_an_address_that_works_once_and_has_no_token(node, tmp_path, small):
    browser = tmp_path / "browser"
    browser.write_text(f'#!/bin/sh\necho "$@" > {tmp_path}/draft && mv {tmp_path}/draft {tmp_path}/opened\n')
    browser.chmod(0o755)
    node.environment["BROWSER"] = f"{tmp_path}/missing:{browser} --new-tab %s"
    viewer = Viewer(node, small)
    eventually((tmp_path / "opened").exists)
    option, address = (tmp_path / "opened").read_text().split()
    assert option == "--new-tab"
    assert viewer.token not in address
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(address, timeout=60) as answer:
        assert (answer.status, answer.url) == (200, viewer.url)
    with pytest.raises(urllib.error.HTTPError, match="403"):
        opener.open(address, timeout=60)
    viewer.stop()


def test_without_a_browser_it_says_how_to_get_there(node, tmp_path, small):
    node.environment |= {"BROWSER": f"{tmp_path}/missing", "SSH_CONNECTION": "some"}
    assert "cannot start the browser" in Viewer(node, small).stop()
    viewer = Viewer(node, small, "--no-open")
    port = viewer.base.rsplit(":", 1)[1]
    assert f"ssh -N -L {port}:127.0.0.1:{port} " in viewer.stop()


def test_a_page_replaces_nothing_unasked(node, tmp_path, small):
    page = tmp_path / "page.html"
    page.write_text("mine")
    node.run("trace", "view", small, "--html", page, status=1)
    node.run("trace", "view", small, "--html", small, "--force", status=2)
    assert (page.read_text(), small.read_text()) == ("mine", trace_text())
    node.run("trace", "view", small, "--html", page, "--force")
    assert "connect-src 'none'" in page.read_text()


def test_a_part_of_a_folder_is_one_timeline(node, tmp_path):
    folder = tmp_path / "job"
    folder.mkdir()
    for rank in (0, 1):
        (folder / f"rank-{rank}.json").write_text(trace_text(count=30))
    viewer = Viewer(node, folder, "--until", "1ms")
    assert viewer.ask("reports")["folder"] is None
    assert viewer.ask("search", query="gemm")["count"] == 20
    viewer.stop()


def test_bad_calls_and_files_serve_nothing(node, tmp_path, small):
    node.run("trace", "view", status=2)
    node.run("trace", "view", small, "--port", "70000", status=2)
    assert "absent.json" in node.run("trace", "view", tmp_path / "absent.json", status=1).stderr
    small.write_text('{"traceEvents": [{"ph": ?}]}')
    assert "byte" in node.run("trace", "view", small, status=1).stderr


@needs_corpus
@pytest.mark.parametrize(
    "name",
    ["kineto/tl_sglang_decode.json.gz", "nsys/nsysai_mock.sqlite", "kineto/hta_amd_mi250_rocm62.json.gz"],
)
def test_the_gaps_drawn_add_up_to_the_summarys_idle_time(node, name):
    path = CORPUS / "traces" / name
    viewer = Viewer(node, path)
    drawn = viewer.ask("summary", **{"from": 0, "to": viewer.ask("overview")["span_ns"]})["idle_ns"]
    expected = [device["idle_ns"] for device in node.json("trace", "summary", path)["devices"]]
    assert sorted(map(sum, drawn)) == sorted(expected)
    viewer.stop()
