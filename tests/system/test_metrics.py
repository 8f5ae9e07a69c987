"""What a node tells Prometheus and its service manager, and the alert rules."""

import re
import socket
import urllib.error
import urllib.request
from contextlib import ExitStack

import pytest
from harness import build, keys, needs, openssl, ports, shares, uses, wait, wire
from harness.cluster import Cluster
from harness.errors import assert_explains
from harness.process import run

RULES = build.SOURCE / "monitoring"
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def promtool(*arguments, **options):
    unpacked = next(build.BUILD.glob("packages/*/usr/bin/promtool"), None)
    return run(unpacked or needs.program("promtool"), *arguments, **options)


class Scraped(Cluster):
    def __init__(self, lab):
        super().__init__(lab, 3)
        self.ports = {node.name: lab.port() for node in self}
        for node in self:
            node.launch("--metrics", f"{ports.HOST}:{self.ports[node.name]}")
        for node in self:
            node.wait_until_ready()

    def text(self, name="a", path="/metrics"):
        url = f"http://{ports.HOST}:{self.ports[name]}{path}"
        with DIRECT.open(url, timeout=wait.PATIENCE) as reply:
            return reply.read().decode()

    def samples(self, name="a"):
        pairs = re.findall(r"^hermes_(\S+) (\S+)$", self.text(name), re.MULTILINE)
        return {series: float(value) for series, value in pairs}

    def total(self, series):
        return sum(self.samples(node.name).get(series, 0) for node in self)

    def wait_for(self, expected):
        wait.until(lambda: expected.items() <= self.samples().items(), f"samples {expected}")


@pytest.fixture
def scraped(lab):
    return Scraped(lab)


@pytest.mark.parametrize(("flag", "value"), [("--stock-seconds", 601), ("--stock-max", "lots")])
def test_a_wrong_size_of_stock_is_wrong_usage(flag, value):
    assert flag in run(build.AUXD, flag, value, status=64).stderr


def test_uses_and_refusals_are_counted_by_key_and_client(lab, scraped, key):
    scraped.split(key, threshold=3)
    key_file = scraped.grant("edge")
    labels = '{key="www",client="edge",operation="sign"'
    before = scraped.total(f"operations_total{labels}}}")
    for _ in range(4):
        openssl.sign(lab, key_file)
    used = scraped.total(f"operations_total{labels}}}")
    assert used == before + 4 * 3
    assert scraped.total(f'operation_duration_seconds_bucket{labels},le="+Inf"}}') == used
    assert scraped.total(f'operation_duration_seconds_bucket{labels},le="0.0001"}}') < used
    assert scraped.total(f"operation_duration_seconds_sum{labels}}}") > 0

    limited = scraped.grant("slow", "--rate", 1)
    wait.until(lambda: openssl.sign(lab, limited, status=None).status != 0, "the rate limit")
    series = 'operation_errors_total{key="www",client="slow",operation="sign",reason="rate_limit"}'
    refusals = 'refusals_total{reason="rate_limit"}'
    wait.until(lambda: scraped.total(series) == scraped.total(refusals) > 0, "equal counts")


def test_gauges_follow_the_cluster_and_promtool_accepts_them(lab, scraped, key):
    scraped.split(key)
    openssl.sign(lab, scraped.split(keys.ec(), name="ec"))
    scraped.reshare()
    healthy = {
        'key_epoch{key="www"}': 2,
        'key_holders{key="www"}': 3,
        'key_signing_spare{key="www"}': 1,
        'key_signing_spare{key="ec"}': 0,
        'peer_up{peer="c"}': 1,
        'peer_suspect{peer="c"}': 0,
        "queue_depth": 0,
    }
    scraped.wait_for(healthy)
    wait.until(lambda: scraped.total('key_presignatures{key="ec"}') > 0, "a stock")
    age = scraped.samples()['key_epoch_age_seconds{key="www"}']
    wait.until(lambda: scraped.samples()['key_epoch_age_seconds{key="www"}'] > age, "ageing")

    text = scraped.text()
    promtool("check", "metrics", stdin=text.encode())
    assert promtool("check", "metrics", stdin=b"hermes_x{ 1\n", status=None).status != 0
    for metric in re.findall(r"hermes_\w+", (RULES / "alerts.yml").read_text()):
        assert f"# TYPE {metric} " in text
    manual = (build.SOURCE / "docs/monitoring.md").read_text()
    for metric in re.findall(r"^# TYPE hermes_(\w+)", text, re.MULTILINE):
        assert f"`{metric}`" in manual

    scraped["c"].kill()
    scraped.wait_for(
        {
            'peer_up{peer="c"}': 0,
            'key_signing_spare{key="www"}': 0,
            'key_resharing_spare{key="www"}': -1,
            'key_signing_spare{key="ec"}': -1,
        }
    )


def test_donations_are_counted_from_zero(scraped, key):
    count, age = 'donations_total{peer="c"}', 'donation_age_seconds{peer="c"}'
    scraped.split(key)
    shares.settle(scraped)
    assert scraped.samples()[count] == 0
    assert age not in scraped.samples()
    scraped["c"].wipe()
    scraped["c"].start()
    shares.settle(scraped)
    for donor in "ab":
        samples = scraped.samples(donor)
        assert samples[count] == scraped[donor].log.count("donating to a heal of node c") > 0
        assert samples[age] >= 0
    assert scraped.samples()['donations_total{peer="b"}'] == 0


def test_it_takes_two_key_files_to_raise_the_suspect_gauge(scraped, key):
    node = scraped["a"]
    for expected, key_file in enumerate([scraped.split(key), scraped.grant("second")]):
        with wire.Caller(node, key_file) as caller:
            uses.use(caller, uses.only_key(node), uses.SIGN[:-2] + bytes([0, 0b100]))
        assert scraped.samples()['peer_suspect{peer="c"}'] == expected


def test_the_alert_rules_pass_their_tests():
    assert "SUCCESS" in promtool("test", "rules", "alerts_test.yml", cwd=RULES).stdout


def test_idle_links_to_the_metrics_port_are_closed_in_turn(scraped):
    address = (ports.HOST, scraped.ports["a"])
    with ExitStack() as stack:
        idle = [socket.create_connection(address, wait.PATIENCE) for _ in range(40)]
        for link in idle:
            stack.enter_context(link)
        assert scraped.samples()["state_writable"] == 1
        assert [link.recv(1) for link in idle[:24]] == [b""] * 24
    with pytest.raises(urllib.error.HTTPError, match="404"):
        scraped.text(path="/other")


def test_a_metrics_port_in_use_is_named(lab):
    node = Cluster(lab, 2)["a"]
    result = run(*node.command("--metrics", node.address), status=1)
    assert_explains(result, "already in use", "--metrics")


def test_the_service_manager_hears_when_the_node_is_ready(lab):
    node = Cluster(lab, 2)["a"]
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("")  # the kernel picks an abstract name
        manager.settimeout(wait.PATIENCE)
        node.launch(env={"NOTIFY_SOCKET": "@" + manager.getsockname()[1:].decode()})
        assert manager.recv(64) == b"READY=1"
    assert re.search(r": ready$", node.log, re.MULTILINE)
