"""A client over its rate still gets its rate."""

import json
import time

import pytest
from harness import build, keys, openssl, tickets, uses, wire
from harness.cluster import Cluster
from harness.lab import NO_HEDGE
from harness.process import run

INSISTENT = build.BUILD / "tests/provider/provider-insistent"
BORROWED_USES = 2
SHAPES = [("rsa", 3, 2), ("rsa", 3, 3), ("rsa", 5, 3), ("ec", 3, 2), ("ec", 5, 3)]
SHAPES += [("ed25519", 3, 2), ("ed25519", 3, 3)]


def spend_all(node, key_file, request):
    with wire.Caller(node, key_file) as caller:
        while uses.use(caller, uses.only_key(node), request) != wire.ERROR_RATE:
            pass


@pytest.mark.parametrize(("size", "threshold"), [(3, 2), (3, 3)])
def test_the_first_nodes_answer_is_not_wasted(lab, key, size, threshold):
    cluster = Cluster(lab, size).start()
    cluster.split(key, threshold=threshold)
    limited = cluster.grant("limited", "--rate", 1)
    first, *others = cluster
    time.sleep(1)  # the time in which the first node earns the use that the grant's test took
    for node in others:
        spend_all(node, limited, uses.SIGN)
    env = lab.provider_env_with(**NO_HEDGE)  # the first node is waited for only that long
    made = run("openssl", *openssl.signing(lab, limited), env=env, stdin=openssl.MESSAGE)
    openssl.assert_verifies(lab, key, made.output)
    assert "over its limit" not in first.log


@pytest.mark.parametrize(
    ("make", "use"),
    [(keys.ec, uses.SIGN_WITH_LOST_TICKET), (keys.ed25519, uses.SIGN_WITH_LOST_NONCE)],
    ids=["ec", "ed25519"],
)
def test_the_first_signers_answer_is_not_wasted(lab, cluster, make, use):
    key = make()
    unlimited = cluster.split(key)
    limited = cluster.grant("limited", "--rate", 1)
    if key.is_ec:
        tickets.await_stock_without(cluster, unlimited, cluster["c"])
    time.sleep(1)  # as above
    cluster["c"].stop()
    spend_all(cluster["b"], limited, use)
    openssl.assert_signs_like(lab, limited, key)


@pytest.mark.parametrize("processes", [1, 4])
@pytest.mark.parametrize(("kind", "size", "threshold"), SHAPES)
def test_what_the_nodes_allow_becomes_signatures(lab, kind, size, threshold, processes):
    """It compares with what the nodes gave, not with the time, so load cannot make it fail."""
    rate, cluster = 10, Cluster(lab, size)
    logs = {node: lab.folder(f"log-{node.name}") / "audit" for node in cluster}
    for node, log in logs.items():
        node.launch("--audit-log", log)
    for node in cluster:
        node.wait_until_ready()
    cluster.split(keys.KINDS[kind](), threshold=threshold)
    started = time.monotonic()
    limited = cluster.grant("limited", "--rate", rate)
    printed = run(INSISTENT, limited, processes, 2000, "same", env=lab.provider_env).stdout
    allowance = rate * (1.25 + time.monotonic() - started) + BORROWED_USES

    signatures = 1 + sum(map(int, printed.split()[::2]))  # the grant made one
    given = [
        sum(line["event"] == "use" and line["client"] == "limited" for line in lines)
        for lines in (map(json.loads, log.read_text().splitlines()) for log in logs.values())
    ]
    assert signatures > 1
    assert max(given) <= allowance
    assert signatures >= 0.8 * max(given), (signatures, given)


@pytest.mark.parametrize(
    ("kind", "size", "threshold"), [("ed25519", 3, 2), ("ed25519", 6, 5), ("ec", 4, 2)]
)
def test_check_passes_at_the_lowest_rate_when_nodes_must_sign_twice(lab, kind, size, threshold):
    """The second run meets the debts of the first."""
    cluster = Cluster(lab, size).start()
    limited = cluster.split(keys.KINDS[kind](), "--rate", 1, threshold=threshold)
    for _ in range(2):
        report = run(build.DEALER, "check", limited, env=lab.provider_env).stdout
        assert report.count(" answers\n") == size


class SpentNode(wire.Listener):
    def answer(self, link, request, tag, body):
        if request != wire.Type.USE:
            return super().answer(link, request, tag, body)
        refusal = bytes([wire.ERROR_RATE]) + wire.blob(b"over its limit")
        link.sendall(wire.frame(request, refusal, wire.KIND_REFUSAL, tag))
        return True


@pytest.mark.parametrize("kind", ["rsa", "ed25519"])
def test_nodes_that_are_not_waited_for_do_not_hide_the_rate(lab, cluster, kind):
    """One refusal ends the operation, since it needs every node."""
    key_file = cluster.split(keys.KINDS[kind](), threshold=3)
    cluster["a"].kill()
    cluster["b"].freeze()
    cluster["c"].freeze()
    with SpentNode(cluster["a"], cluster["a"].identity):
        report = openssl.sign(lab, key_file, status=1).stderr
    assert "rate limit of the key file reached" in report
    assert "no answer in time" not in report
