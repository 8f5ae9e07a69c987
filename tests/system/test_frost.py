"""An Ed25519 nonce answers once, a liar is named, and the arithmetic is RFC 9591's."""

import io
import itertools
import json
import re
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import build, keys, needs, openssl, shares, uses, wait, wire
from harness.cluster import Cluster
from harness.process import run

SIGNED, NONCE_GONE = 0, 1
EPOCH_LEN = 62
RACERS = 32
CLIENTS = [
    {"children": 3, "threads": 1, "count": 20},
    {"children": 0, "threads": 6, "count": 20},
    {"children": 8, "threads": 1, "count": 1},
]


@pytest.fixture
def key():
    return keys.ed25519()


@pytest.mark.parametrize("name", ["frost-ed25519-sha512.json", "zcash-frost-ed25519.json"])
def test_the_published_vectors(name):
    vector = json.loads(needs.public_data(f"frost/{name}").read_text())
    inputs = vector["inputs"]
    held = {each["identifier"]: each["participant_share"] for each in inputs["participant_shares"]}
    arguments = [inputs.get("group_public_key") or inputs["verifying_key_key"], inputs["message"]]
    expected = []
    rounds = (vector[f"round_{number}_outputs"]["outputs"] for number in ("one", "two"))
    for first, second in zip(*rounds, strict=True):
        kinds = ("hiding", "binding")
        arguments += [first["identifier"], held[first["identifier"]]]
        arguments += [first[f"{kind}_nonce_randomness"] for kind in kinds]
        expected += [first[f"{kind}_nonce{end}"] for end in ("", "_commitment") for kind in kinds]
        expected.append(second["sig_share"])
    printed = run(build.BUILD / "tests/unit/frost-vector", *arguments).stdout.split()
    assert printed == [*expected, vector["final_output"]["sig"]]


def parse(reply):
    """The status of a reply, and its next commitment."""
    assert reply.granted, reply
    body = io.BytesIO(reply.body)
    wire.read_blob(body)  # roster
    for _ in range(body.read(1)[0]):
        body.read(EPOCH_LEN)
        wire.read_blob(body)
    wire.read_blob(body)  # epochs
    rest = wire.read_blob(body)
    return rest[0], rest[1:65]


def commitment_on(caller, key_id):
    return parse(caller.call(wire.Type.USE, uses.body(key_id, uses.ed25519({}))))[1]


def nonces_used(log):
    return Counter(re.findall(r"answered with nonce (\w+)\n", log))


@pytest.mark.parametrize(("lie", "answers"), [("none", 1), ("reuse", RACERS)])
def test_racing_requests_get_one_answer(lab, key, lie, answers):
    cluster = Cluster(lab, 2).start(lie)
    key_file = cluster.split(key)
    shares.settle(cluster)
    node = cluster["a"]
    node.restart("--threads", 4, lie=lie)
    key_id = uses.only_key(node)
    with wire.Caller(node, key_file) as caller:
        for _ in range(20):
            entries = {index: commitment_on(caller, key_id) for index in (1, 2)}
            for racer in range(RACERS):
                request = uses.ed25519(entries, b"message %d" % racer)
                caller.send(wire.Type.USE, uses.body(key_id, request))
            outcomes = Counter(parse(caller.receive())[0] for _ in range(RACERS))
            assert outcomes == +Counter({SIGNED: answers, NONCE_GONE: RACERS - answers})
    assert max(nonces_used(node.log).values()) == answers


def test_no_nonce_answers_twice_across_forks_restarts_and_epochs(lab, key):
    cluster = Cluster(lab, 3).start("none")
    key_file = cluster.split(key)
    env = lab.provider_env_with(timeout_ms=30000)
    signatures, used, done = [], Counter(), threading.Event()

    def keep_signing():
        for kind in itertools.cycle(CLIENTS):
            if done.is_set():
                return
            signatures.extend(openssl.sign_many(key_file, env, **kind))

    def await_signatures():
        enough = len(signatures) + 200
        wait.until(lambda: len(signatures) >= enough or client.done(), "signatures")

    with ThreadPoolExecutor() as pool:
        client = pool.submit(keep_signing)
        try:
            for node in cluster:
                node.kill()
                used.update(nonces_used(node.log))
                await_signatures()
                node.start(lie="none")
                shares.settle(cluster)
                for _ in range(3):
                    cluster.reshare()
                await_signatures()
        finally:
            done.set()
        client.result()
    for node in cluster:
        used.update(nonces_used(node.log))
    assert len(used) >= 2 * len(signatures) >= 2400
    assert max(used.values()) == 1
    assert len({signature[:32] for signature in signatures}) == len(signatures)


def test_nonces_end_with_their_link_even_if_requests_are_under_way(lab, key):
    cluster = Cluster(lab, 2).start("none")
    key_file = cluster.split(key)
    shares.settle(cluster)
    node = cluster["a"]
    key_id = uses.only_key(node)

    def wait_until_left(count):
        wait.until(lambda: re.findall(r"nonces left: (\d+)\n", node.log)[-1] == count, "the count")

    with wire.Caller(node, key_file) as keeper:
        commitment_on(keeper, key_id)
        for _ in range(20):
            with wire.Caller(node, key_file) as hasty:
                commitment_on(hasty, key_id)
                for _ in range(RACERS):
                    hasty.send(wire.Type.USE, uses.body(key_id, uses.ed25519({})))
        wait_until_left("1")
    wait_until_left("0")


@pytest.mark.parametrize(("lie", "named"), [("none", []), ("shares", ["b"]), ("gone", [])])
def test_a_liar_stops_nothing_and_is_named_if_there_is_proof(lab, cluster, key, lie, named):
    key_file = cluster.split(key)
    shares.settle(cluster)
    cluster["b"].restart(lie=lie)
    env = lab.provider_env_with(timeout_ms=30000)
    while lie != "none" and not cluster["b"].tally("lie"):
        openssl.sign_many(key_file, env, count=10)
    openssl.sign_many(key_file, env, count=30)
    assert [node["name"] for node in cluster.status()["nodes"] if node["accusations"]] == named

    checked = run(build.DEALER, "check", key_file, env=env, status=None).stdout
    assert ("its answer is wrong" in checked) == bool(named), checked
    cluster["c"].stop()
    result = openssl.with_provider(lab, *openssl.signing(lab, key_file), status=None)
    assert (result.status == 0) == (lie == "none")
    assert bool(re.search(r"node b at \S+ its answer is wrong", result.stderr)) == bool(named)


def test_a_libsodium_that_takes_points_of_mixed_order_is_refused(lab, cluster, key):
    stub = lab.path("unpatched.so")
    source = b"int crypto_core_ed25519_is_valid_point(void) { return 1; }"
    run("cc", "-shared", "-xc", "-", "-o", stub, stdin=source)
    unpatched = build.preload(stub)
    key_file = cluster.split(key)
    run(build.DEALER, "check", key_file, env=lab.provider_env)  # the control
    checked = run(build.DEALER, "check", key_file, env={**lab.provider_env, **unpatched}, status=1)
    assert "CVE-2025-69277" in checked.stdout + checked.stderr

    shares.settle(cluster)
    node = cluster["b"]
    node.stop()
    assert "CVE-2025-69277" in run(*node.command(), env=unpatched, status=1).stderr
    node.start()
    assert node.files("share-*")
