"""nginx keeps serving from an EC key while nodes restart, freeze or lie."""

import pytest
from harness import keys, openssl, shares, tickets, tls, wait
from harness.cluster import Cluster
from harness.load import Load
from harness.nginx import Nginx
from harness.node import Node

PROVABLE_LIES = [*(f"round-{number}" for number in range(1, 7)), "masks", "shares", "everything"]
# Only the server sees these, and the word of one key file makes no suspect.
LIES_TO_THE_SERVER = ["masks", "shares"]
# An honest node says the same after a restart or a reshare.
DENIABLE_LIES = ["tickets", "gone"]


@pytest.fixture
def key():
    return keys.ec()


@pytest.fixture
def four(lab):
    return Cluster(lab, 4).start()


def suspects(cluster):
    return [node["name"] for node in cluster.status()["nodes"] if node["suspect"]]


def accused(cluster):
    return [node["name"] for node in cluster.status()["nodes"] if node["accusations"]]


def test_a_rolling_restart_with_reshares_in_between(lab, four, key):
    nginx = Nginx(lab, four.split(key), key.cert).start()
    with Load(nginx) as load:
        for node, end in zip(four, 2 * [Node.stop, Node.kill], strict=True):
            end(node)
            load.advance()
            four.reshare()
            load.advance()
            node.start()
            shares.settle(four)
            four.reshare()
    assert suspects(four) == []


def test_a_frozen_node(lab, four, key):
    nginx = Nginx(lab, four.split(key), key.cert).start()
    with Load(nginx) as load:
        four["a"].freeze()
        load.advance(300)  # more than the stocks
    nginx.reload()
    with Load(nginx):
        four["a"].thaw()
    assert suspects(four) == []


@pytest.mark.parametrize(
    ("name", "lie"), list(zip(3 * "abcd", PROVABLE_LIES + DENIABLE_LIES, strict=False))
)
def test_a_lying_node(lab, four, key, name, lie):
    key_file = four.split(key)
    liar = four[name]
    honest = [node for node in four if node is not liar]
    is_suspect = lie in PROVABLE_LIES and lie not in LIES_TO_THE_SERVER
    # All restart, since leaders that did without the liar for a moment may go on doing so.
    for node in four:
        node.stop()
    for node in four:
        node.launch(lie=lie if node is liar else None)
    for node in four:
        node.wait_until_ready()
    nginx = Nginx(lab, key_file, key.cert).start()
    with Load(nginx) as load:
        wait.until(lambda: load.failures or liar.tally("lie"), "a lie")
        load.advance(60)
        four.reshare()
        if lie in PROVABLE_LIES:
            named = suspects if is_suspect else accused
            wait.until(lambda: load.failures or named(four), "the liar to be named")
    assert accused(four) == ([name] if lie in PROVABLE_LIES else [])
    assert suspects(four) == ([name] if is_suspect else [])
    logs = "".join(node.log for node in honest)
    for node in four:
        assert (f"node {node.name} is suspect" in logs) == (node is liar and is_suspect)


@pytest.mark.parametrize("lie", ["none", "round-5", "masks", "shares", "gone"])
def test_control_lies_are_fatal_when_every_node_tells_them(lab, cluster, key, lie):
    key_file = cluster.split(key)
    for node in cluster:
        node.stop()
    cluster.start(lie=lie)
    if lie == "none":
        openssl.assert_signs_like(lab, key_file, key)
        return
    nginx = Nginx(lab, key_file, key.cert, env=lab.provider_env_with(timeout_ms=300)).start()
    wait.until(lambda: tls.serves(nginx) or cluster["a"].tally("lie"), "a lie")
    assert not tls.serves(nginx)


@pytest.mark.parametrize("name", "abc")
def test_three_nodes_sign_from_stock_then_say_why_not_then_resume(lab, cluster, key, name):
    key_file = cluster.split(key)
    env = lab.provider_env_with(timeout_ms=1000)
    nginx = Nginx(lab, key_file, key.cert, workers=1, env=env).start()
    node = cluster[name]
    tickets.await_stock_without(cluster, key_file, node)
    node.kill()
    openssl.assert_signs_like(lab, key_file, key)

    logged = len(nginx.log)
    wait.until(
        lambda: not tls.serves(nginx) and "presigning needs 3 nodes" in nginx.log[logged:],
        "the stock to run out",
    )

    node.start()
    wait.until(lambda: tls.serves(nginx), "service to resume")
