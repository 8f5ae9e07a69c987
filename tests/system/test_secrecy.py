"""The private key is nowhere, and strangers get nothing."""

import re
import stat

import pytest
from harness import errors, files, leaks, openssl, procfs, tls, wait
from harness.cluster import Cluster
from harness.nginx import Nginx


def contents_of(paths):
    for path in paths:
        yield path.read_bytes()
        yield files.decode(path.read_bytes())


def numbers_in_nginx(lab, key_file, key):
    """What the search finds in each of the master and its workers, after they have signed."""
    nginx = Nginx(lab, key_file, key.cert, workers=2).start()
    for version in tls.VERSIONS:
        nginx.handshake_with_every_worker(version)
    numbers = leaks.rsa_numbers(key)
    return [leaks.find(numbers, procfs.memory(pid)) for pid in (nginx.process.pid, *nginx.workers)]


@pytest.mark.parametrize("threshold", [2, 3])
def test_no_file_holds_the_private_key(lab, cluster, key, threshold):
    key_file = cluster.split(key, threshold=threshold)
    openssl.assert_signs_like(lab, key_file, key)
    numbers = leaks.rsa_numbers(key)

    assert leaks.find(numbers, contents_of([key_file])) == {"n"}
    for node in cluster:
        assert leaks.find(numbers, contents_of(node.files("share-*"))) == {"n"}
    assert leaks.find(numbers, contents_of(errors.snapshot(lab.directory))) == {"n"}


def test_control_the_search_finds_the_key_in_its_own_file(key):
    numbers = leaks.rsa_numbers(key)
    assert leaks.find(numbers, contents_of([key.path])) == set(numbers)


@pytest.mark.parametrize("threshold", [2, 3])
def test_no_nginx_process_holds_the_private_key(lab, cluster, key, threshold):
    assert numbers_in_nginx(lab, cluster.split(key, threshold=threshold), key) == [{"n"}] * 3


def test_control_the_search_finds_an_ordinary_key_in_nginx(lab, key):
    for found in numbers_in_nginx(lab, key.path, key):
        assert found >= {"d", "p", "q"}


def test_only_the_owner_can_read_what_hermes_writes(cluster, key):
    written = [cluster.split(key), *cluster.directory.iterdir()]
    for node in cluster:
        written += [node.state, *node.files()]
    for path in written:
        assert path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO) == 0, path


def test_a_client_of_another_cluster_gets_no_answer(lab, key):
    cluster = Cluster(lab, 3).start(lie="none")
    key_file = cluster.split(key)
    foreign = Cluster(lab, 2).start().split(key)
    answers = [node.answers for node in cluster]

    stranger = lab.file("stranger.key", files.with_identity_of(key_file, foreign))
    assert openssl.sign(lab, stranger, status=1).output == b""
    assert [node.answers for node in cluster] == answers
    refusal = r"refused unknown peer .*127\.0\.0\.1:\d+: \w+"
    # Two refusals end the operation, so the slowest node may never be asked.
    wait.until(lambda: sum(bool(re.search(refusal, n.log)) for n in cluster) >= 2, "two refusals")

    # Control: the same edit, with the right identity, gives a file that works.
    restored = lab.file("restored.key", files.with_identity_of(stranger, key_file))
    openssl.assert_signs_like(lab, restored, key)
    assert [node.answers for node in cluster] != answers


def test_a_client_cannot_use_another_key_of_its_cluster(lab, cluster, key):
    www, mail = (cluster.split(key, name=name) for name in ("www", "mail"))
    openssl.sign(lab, lab.file("mixed.key", files.with_identity_of(www, mail)), status=1)
    openssl.sign(lab, lab.file("control.key", files.with_identity_of(www, www)), status=0)


@pytest.mark.parametrize("role", ["admin", "cron"])
def test_a_dealer_of_another_cluster_learns_no_key_name(lab, cluster, key, role):
    cluster.split(key, name="confidential")
    own = getattr(cluster, role)
    twin = getattr(Cluster(lab, ports=[node.port for node in cluster]), role)

    for stranger in (twin, lab.file("stranger.pem", files.with_identity_of(own, twin))):
        result = cluster.dealer("status", "--json", identity=stranger, status=None)
        assert result.status != 0
        assert "confidential" not in result.stdout + result.stderr

    control = lab.file("control.pem", files.with_identity_of(own, own))
    assert "confidential" in cluster.dealer("status", "--json", identity=control).stdout


def test_a_node_of_another_cluster_gets_no_share_and_no_request(lab, key):
    cluster = Cluster(lab, 4).start()
    genuine = cluster["d"]
    impostor = Cluster(lab, ports=[node.port for node in cluster])["d"]
    genuine.stop()
    impostor.start(lie="none")

    with errors.untouched(impostor.state):
        key_file = cluster.split(key)
        for _ in range(5):
            openssl.assert_signs_like(lab, key_file, key)
        assert cluster.keys()["www"]["holders"] == ["a", "b", "c"]
    assert impostor.answers == 0

    # Control: the genuine node at that address is dealt a share.
    impostor.stop()
    genuine.start()
    cluster.split(key, name="control")
    wait.until(lambda: genuine.files("share-*"), "node d to hold a share")
