"""Remote write, to a receiver that fails on request. tests/integration has VictoriaMetrics."""

import base64

import pytest
from serving import certify, serve, until
from write_receiver import STALE, Receiver, decode


@pytest.fixture
def receiver(node):
    node.play('[[gpu]]\nmodel = "t4"\nset = {temperature_celsius = 71}')
    with Receiver() as made:
        yield made


def settings(receiver, more="", env="prod"):
    return f'tags = {{env = "{env}"}}\n[[remote_write]]\nurl = "{receiver.url}"\ninterval = "100ms"\n{more}'


def start(node, receiver, more="", *arguments):
    return serve(node, *arguments, config=settings(receiver, more), interval="100ms")


def series(samples, name):
    return [(labels, value) for labels, value, _ in samples if labels["__name__"] == name]


def dropped(agent, reason):
    return agent.scrape().value("gpuwhy_sink_dropped_samples_total", reason=reason)


def test_it_sends_what_a_scrape_has_and_marks_what_has_gone(node, receiver):
    name = "gpuwhy_gpu_temperature_celsius"
    agent = start(node, receiver, 'headers = {X-Scope-OrgID = "ml"}\nusername = "u"\npassword = "p:w"')
    [(labels, value)] = until(lambda: series(receiver.newest(), name))
    [(scraped, _)] = agent.scrape().rows(name)
    assert (labels, value) == (scraped | {"__name__": name, "job": "gpuwhy", "instance": "node-1"}, 71)
    assert labels["env"] == "prod"
    until(lambda: {labels["__name__"] for labels, _, _ in receiver.newest()} == agent.scrape().samples.keys())
    headers = receiver.taken[0][0]
    assert (headers["X-Scope-OrgID"], headers["Content-Encoding"]) == ("ml", "snappy")
    assert headers["Authorization"] == "Basic " + base64.b64encode(b"u:p:w").decode()

    first = len(receiver.taken)
    assert agent.reload(settings(receiver, env="test"))
    until(lambda: [labels["env"] for labels, _ in series(receiver.newest(), name)] == ["test"])
    agent.stop()
    sent = [row for _, body in receiver.taken[first:] for row in series(decode(body), name)]
    assert [labels["env"] for labels, value in sent if value == STALE] == ["prod"]


@pytest.mark.threaded
@pytest.mark.parametrize("status", [503, 401])
def test_samples_wait_in_order_for_a_receiver_that_can_be_mended(node, receiver, status):
    receiver.status = status
    agent = start(node, receiver)
    until(lambda: receiver.asked >= 2)
    [problem] = [problem for problem in agent.health()["problems"] if problem["kind"] == "sink_failing"]
    assert f"HTTP status {status}" in problem["message"]
    receiver.status = 204
    until(lambda: len(receiver.taken) > 5 and "sink_failing" not in agent.problems())
    agent.stop()
    counts = [series(decode(body), "gpuwhy_agent_samples_total")[0][1] for _, body in receiver.taken]
    assert counts == list(range(1, len(counts) + 1))


def test_a_refused_batch_holds_up_no_other(node, receiver):
    receiver.status = 400
    agent = start(node, receiver)
    until(lambda: dropped(agent, "rejected") and "the receiver's" in agent.log())
    assert "\x1b" not in agent.log()
    receiver.status = 204
    until(lambda: receiver.taken)
    assert series(decode(receiver.taken[0][1]), "gpuwhy_agent_samples_total")[0][1] > 1


@pytest.mark.threaded
def test_a_receiver_that_hangs_stops_nothing_and_the_queue_is_bounded(node, receiver):
    receiver.status = None
    with Receiver() as other:
        second = f'[[remote_write]]\nname = "other"\nurl = "{other.url}"\ninterval = "100ms"'
        agent = start(node, receiver, f'queue_size = "64KiB"\ntimeout = "10m"\n{second}')
        overflow = {"name": "default", "reason": "queue_full"}
        agent.scrape_until(lambda scrape: scrape.value("gpuwhy_sink_dropped_samples_total", **overflow))
        until(lambda: len(other.taken) > 5)
        agent.stop()
    assert 0 < sum(path.stat().st_size for path in agent.data_dir.glob("remote-write/default/*")) <= 64 << 10


def test_a_disk_that_refuses_is_reported_and_nothing_is_lost(node, receiver):
    (node.folder / "data").mkdir()
    (node.folder / "data" / "remote-write").write_text("")
    agent = start(node, receiver)
    until(lambda: "sink_queue_in_memory" in agent.problems() and len(receiver.taken) > 2)
    assert dropped(agent, "queue_full") == 0


def test_tls_is_verified_and_a_token_file_is_read_again(node, receiver):
    token = node.folder / "token"
    token.write_text("first-secret\r\n", encoding="utf-8-sig")
    with Receiver(certify(node.folder)) as secure:
        secure.url += "?key=url-secret"
        agent = start(node, secure, 'token_file = "token"', "--no-data")
        until(lambda: "certificate" in str(agent.health()))
        assert secure.asked == 0 and "-secret" not in str(agent.health()) + agent.log() + agent.scrape().text
        assert agent.reload(settings(secure, 'token_file = "token"\nca_file = "certificate.pem"'))
        assert until(lambda: secure.taken)[0][0]["Authorization"] == "Bearer first-secret"
        token.write_text("second")
        until(lambda: secure.taken[-1][0]["Authorization"] == "Bearer second")
        agent.stop()


URL = '[[remote_write]]\nurl = "http://receiver.invalid"\n'


@pytest.mark.parametrize(
    ("config", "fault"),
    [
        ('[[remote_write]]\nurl = "ftp://receiver.invalid"', "line 2: remote_write.url"),
        (URL + 'name = "../up"', "line 3: remote_write.name"),
        (URL + 'headers = {X-A = "b\\nX-C: d"}', "line 3: remote_write.headers"),
        (URL + 'token_file = "missing"', "No such file"),
        (URL + 'queue_size = "1KiB"', "from 64KiB"),
        (URL + URL, "a name of its own"),
        ('[datadog]\naddress = "a:b"', "line 2: datadog.address"),
    ],
)
def test_bad_settings_are_refused(node, config, fault):
    path = node.folder / "gpuwhy.toml"
    path.write_text(config)
    assert fault in node.run("serve", "--check-config", "--config", path, status=1).stderr
