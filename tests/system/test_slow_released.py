"""Released nodes, dealers and providers work beside this build's, in both directions.

Every cluster has three nodes, so each reshare, heal and presignature needs both kinds. Node a
leads the reshares.
"""

import time
from contextlib import ExitStack
from functools import partial

import pytest
from harness import keys, openssl, released, shares, tickets, uses, wait, wire
from harness.cluster import Cluster
from harness.process import run
from harness.traffic import Chore

ONE_OLD, ONE_NEW = "old-new-new", "new-old-old"
MODES = {"t-rsa": "t-rsa", "d-rsa": "d-rsa", "split-ec": "ecdsa", "made-ec": "ecdsa"}
SECRET = b"secret"
BEYOND_A_PROOF = 12.5  # seconds; a proof of address lasts 10
BEYOND_A_STOCK = 200


@pytest.fixture(scope="module")
def kinds():
    return {"old": released.programs(), "new": released.CURRENT}


@pytest.fixture
def providers(lab, kinds):
    """They are patient: on a busy machine, released nodes stall ECDSA for seconds in a reshare."""
    return [programs.provider_env(lab, timeout_ms=60_000) for programs in kinds.values()]


def start(lab, kinds, layout, dealer):
    cluster = Cluster(lab, 3, dealer=kinds[dealer].dealer)
    for node, kind in zip(cluster, layout.split("-"), strict=True):
        node.program = [kinds[kind].auxd]
    return cluster.start()


def each_dealer(cluster, kinds):
    for programs in kinds.values():
        cluster.dealer_program = programs.dealer
        yield


def deal_every_mode(cluster):
    """Returns the key files by name."""
    files = {
        "t-rsa": cluster.split(keys.rsa(), "--allow", "sign,decrypt", name="t-rsa"),
        "d-rsa": cluster.split(keys.rsa(), "--allow", "sign,decrypt", threshold=3, name="d-rsa"),
        "split-ec": cluster.split(keys.ec(), name="split-ec"),
        "made-ec": cluster.lab.path("made-ec.key"),
    }
    cluster.dealer("keygen", "--name", "made-ec", "--threshold", 2, "--out", files["made-ec"])
    return files


def sign(key_file, env, status=0):
    return run("openssl", "dgst", "-sign", key_file, env=env, stdin=openssl.MESSAGE, status=status)


def assert_work(lab, files, providers):
    """OpenSSL alone checks what each provider makes of each key file."""
    encrypted = run("openssl", "pkeyutl", "-encrypt", "-inkey", keys.rsa().path, stdin=SECRET)
    for name, key_file in files.items():
        public = lab.path("public.pem")
        openssl.with_provider(lab, "pkey", "-in", key_file, "-pubout", "-out", public)
        for env in providers:
            check = ("-verify", public, "-signature", lab.file("made", sign(key_file, env).output))
            run("openssl", "dgst", *check, stdin=openssl.MESSAGE)
            if MODES[name] != "ecdsa":
                decrypt = ("openssl", "pkeyutl", "-decrypt", "-inkey", key_file)
                assert run(*decrypt, env=env, stdin=encrypted.output).output == SECRET


def await_health(cluster):
    shares.settle(cluster)
    wait.until(lambda: cluster.status()["status"] == "healthy", "a healthy cluster")


@pytest.mark.parametrize("dealer", ["old", "new"])
@pytest.mark.parametrize("layout", [ONE_OLD, ONE_NEW])
def test_keys_of_every_mode_are_dealt_used_and_reshared(lab, kinds, providers, layout, dealer):
    cluster = start(lab, kinds, layout, dealer)
    files = deal_every_mode(cluster)
    for epoch, _ in enumerate(each_dealer(cluster, kinds), 2):
        cluster.reshare()
        await_health(cluster)
        found = {
            name: (key["mode"], key["epoch"], key["holders"])
            for name, key in cluster.keys().items()
        }
        assert found == {name: (mode, epoch, ["a", "b", "c"]) for name, mode in MODES.items()}
    assert_work(lab, files, providers)


@pytest.mark.parametrize("layout", [ONE_OLD, ONE_NEW])
def test_each_kind_of_node_heals_the_other(lab, kinds, providers, layout):
    cluster = start(lab, kinds, layout, "old")
    files = {
        "t-rsa": cluster.split(keys.rsa(), "--allow", "sign,decrypt", name="t-rsa"),
        "split-ec": cluster.split(keys.ec(), name="split-ec"),
    }
    cluster.reshare()
    before = shares.secret_parts(cluster)
    for name in "ab":  # a from the other kind alone, and b from one of each
        cluster[name].wipe()
        cluster[name].start()
        assert shares.secret_parts(cluster) == before
    for _ in each_dealer(cluster, kinds):
        await_health(cluster)
    assert_work(lab, files, providers)


def refuses(node, key_file):
    with wire.Caller(node, key_file) as caller:
        return uses.use(caller, uses.only_key(node), uses.SIGN) == wire.ERROR_REVOKED


@pytest.mark.parametrize("layout", [ONE_OLD, ONE_NEW])
def test_a_revocation_reaches_a_node_of_the_other_kind(lab, kinds, providers, layout):
    cluster = start(lab, kinds, layout, "new")
    kept = cluster.split(keys.rsa())
    for _ in each_dealer(cluster, kinds):
        revoked = cluster.grant("guest")
        shares.settle(cluster)
        for env in providers:
            assert sign(revoked, env).output == sign(kept, env).output
        cluster["a"].stop()
        cluster.dealer("revoke", "www", "--client", "guest")
        cluster["a"].start()
        wait.until(partial(refuses, cluster["a"], revoked), "node a to learn of the revocation")
        assert not refuses(cluster["a"], kept)
        for env in providers:
            assert "revoked" in sign(revoked, env, status=1).stderr
            sign(kept, env)

    for name in "bc":
        cluster[name].stop()
    for _ in each_dealer(cluster, kinds):
        assert [client["name"] for client in cluster.keys()["www"]["clients"]] == ["www"]
        assert [node["name"] for node in cluster.status(status=2)["nodes"] if node["up"]] == ["a"]


def test_an_old_cluster_is_upgraded_node_by_node_and_one_goes_back(lab, kinds, providers):
    cluster = start(lab, kinds, "old-old-old", "old")
    files = deal_every_mode(cluster)
    cluster.dealer_program = kinds["new"].dealer
    steps = [("c", "new"), ("b", "new"), ("a", "new"), ("b", "old")]
    for epoch, (name, kind) in enumerate(steps, 2):
        before = shares.secret_parts(cluster)
        cluster[name].program = [kinds[kind].auxd]
        cluster[name].restart()
        assert shares.secret_parts(cluster) == before
        cluster.reshare()
        await_health(cluster)
        assert cluster.epochs() == dict.fromkeys(MODES, epoch)
        if epoch == 4:
            assert_work(lab, files, providers)
    assert_work(lab, files, providers)
    assert not any(node.files("damaged-*") for node in cluster)


def assert_every_node_leads_new_batches(cluster, key_file):
    """A provider would go around a node whose own batches fail."""
    for node in cluster:
        with tickets.Client(node, key_file) as client:
            for _ in range(BEYOND_A_STOCK):
                assert client.redeem(client.take())


def test_presigning_and_resharing_outlast_a_proof_of_address(lab, kinds, providers):
    """One kind of work might renew the proof for another, so each has clusters of its own."""

    def sign_some(_, key_file):
        for env in providers:
            openssl.sign_many(key_file, env, count=10)

    def reshare(cluster, _):
        cluster.reshare()

    clusters = {}
    with ExitStack() as chores:
        for layout in ("new-new-old", "old-old-new"):
            for works in ([], [sign_some], [sign_some, reshare]):
                cluster = start(lab, kinds, layout, "new")
                key_file = clusters[cluster] = cluster.split(keys.ec())
                sign_some(cluster, key_file)
                for work in works:
                    chores.enter_context(Chore(partial(work, cluster, key_file), period=1))
        time.sleep(BEYOND_A_PROOF)  # the passing of time is what is tested

    for cluster, key_file in clusters.items():
        shares.settle(cluster)
        assert_every_node_leads_new_batches(cluster, key_file)
        before = cluster.epochs()["www"]
        cluster.reshare()
        await_health(cluster)
        assert cluster.epochs()["www"] > before
        for env in providers:
            openssl.assert_verifies(lab, keys.ec(), sign(key_file, env).output)
