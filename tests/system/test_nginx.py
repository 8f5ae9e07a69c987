"""Stock nginx serves HTTPS from a key that exists only as shares."""

import shutil

import pytest
from harness import files, keys, procfs, tls
from harness.cluster import Cluster
from harness.load import Load
from harness.nginx import Nginx


@pytest.mark.parametrize("threshold", [2, 3])
def test_every_worker_serves_both_versions_across_a_reload(lab, cluster, key, threshold):
    original = shutil.copy(key.path, lab.path("original.pem"))
    key_file = cluster.split(original, threshold=threshold)
    original.unlink()
    nginx = Nginx(lab, key_file, key.cert, workers=3).start()

    def check_workers():
        for version in tls.VERSIONS:
            nginx.handshake_with_every_worker(version)
        for worker in nginx.workers:
            assert procfs.user_id(worker) != 0
            assert procfs.thread_count(worker) == 1

    check_workers()
    nginx.reload()
    check_workers()


def test_a_reload_swaps_an_ordinary_key_for_its_key_file(lab, cluster, key):
    nginx = Nginx(lab, key.path, key.cert).start()
    nginx.handshake_with_every_worker()
    nginx.configure(cluster.split(key))
    nginx.reload()
    nginx.handshake_with_every_worker()

    for node in cluster:
        node.stop()
    assert not tls.serves(nginx), "nginx still uses the ordinary key"


def test_load_is_spread_over_all_nodes(lab, key):
    cluster = Cluster(lab, 5).start(lie="none")
    nginx = Nginx(lab, cluster.split(key), key.cert, workers=1).start()
    before = {node.name: node.answers for node in cluster}
    handshakes = 300
    for _ in range(handshakes):
        nginx.handshake()

    answers = {node.name: node.answers - before[node.name] for node in cluster}
    fair_share = handshakes * 2 / 5
    assert min(answers.values()) > fair_share / 4, answers
    assert sum(answers.values()) < handshakes * 3, "nearly every handshake asked a spare node"


def test_each_worker_keeps_links_of_its_own_open(lab, cluster, key):
    nginx = Nginx(lab, cluster.split(key, threshold=3), key.cert, workers=2).start()
    node_ports = {node.port for node in cluster}

    def links(pid):
        return {link for link in procfs.connections(pid) if link[1] in node_ports}

    nginx.handshake_with_every_worker()
    first, second = before = [links(worker) for worker in sorted(nginx.workers)]
    assert sorted(port for _, port in first) == sorted(node_ports)
    assert sorted(port for _, port in second) == sorted(node_ports)
    assert not first & second
    assert not links(nginx.process.pid)

    with Load(nginx) as load:
        load.advance(50)
    assert [links(worker) for worker in sorted(nginx.workers)] == before


def test_nginx_starts_while_the_nodes_are_down(lab, cluster, key):
    key_file = cluster.split(key)
    for node in cluster:
        node.stop()
    nginx = Nginx(lab, key_file, key.cert).start()
    cluster.start()
    nginx.handshake_with_every_worker()


def test_nginx_refuses_the_certificate_of_another_key(lab, cluster, key):
    key_file = cluster.split(key)
    Nginx(lab, key_file, key.cert).test_configuration(status=0)
    refusal = Nginx(lab, key_file, keys.rsa(serial=1).cert).test_configuration(status=1)
    assert "key values mismatch" in refusal.stderr


def test_nginx_says_that_a_key_file_is_damaged(lab, cluster, key):
    damaged = files.DAMAGE["flipped bit"](cluster.split(key).read_bytes())
    refusal = Nginx(lab, lab.file("damaged.key", damaged), key.cert).test_configuration(status=1)
    assert "damaged" in refusal.stderr
    assert "restore it" in refusal.stderr
