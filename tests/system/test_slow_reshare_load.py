"""nginx loses no handshake while the epoch and the roster change under it."""

import pytest
from harness import openssl, shares, wait
from harness.load import Load
from harness.nginx import Nginx


def reshare_back_to_back(cluster, load, count):
    first = cluster.keys()["www"]["epoch"]
    handshakes = load.successes

    def overlaps_a_handshake():
        cluster.reshare()
        return load.failures or load.successes > handshakes

    for _ in range(count - 1):
        cluster.reshare()
    wait.until(overlaps_a_handshake, "a handshake during the reshares")
    assert cluster.keys()["www"]["epoch"] >= first + count


def test_reshares_a_replacement_and_an_addition(lab, cluster, key):
    nginx = Nginx(lab, cluster.split(key), key.cert).start()
    workers = nginx.workers
    with Load(nginx) as load:
        reshare_back_to_back(cluster, load, 200)

        cluster["a"].wipe()
        cluster.replace("a").start()
        shares.settle(cluster)
        reshare_back_to_back(cluster, load, 10)

        cluster.add("d").start()
        shares.settle(cluster)
        reshare_back_to_back(cluster, load, 10)

        # What is left are two nodes that the key file has never heard of.
        shares.settle(cluster)
        nginx.handshake_with_every_worker()
        for name in "bc":
            cluster[name].kill()
        nginx.handshake_with_every_worker()
    assert nginx.workers == workers
    print(f"{load.successes} handshakes")


def test_d_rsa_reshares(lab, cluster, key):
    nginx = Nginx(lab, cluster.split(key, threshold=3), key.cert).start()
    with Load(nginx) as load:
        reshare_back_to_back(cluster, load, 50)
    assert cluster.keys()["www"]["mode"] == "d-rsa"


def test_a_running_server_outlives_every_node_in_its_key_file(lab, cluster, key):
    key_file = cluster.split(key)
    nginx = Nginx(lab, key_file, key.cert).start()
    with Load(nginx):
        for name in "abc":
            cluster[name].wipe()
            cluster.replace(name).start()
            shares.settle(cluster)
            cluster.reshare()
            nginx.handshake_with_every_worker()
            if name == "b":
                openssl.assert_signs_like(lab, key_file, key)  # one known node is enough
                cluster.admin = updated(cluster, cluster.admin)
                cluster.cron = updated(cluster, cluster.cron)

    # Control: nginx did not learn the new addresses from the file.
    openssl.sign(lab, key_file, status=1)


def updated(cluster, role_file):
    out = cluster.lab.path(role_file.name)
    cluster.dealer("update", role_file, "--out", out)
    return out


@pytest.mark.parametrize("survivor", "ac")
def test_an_old_key_file_finds_an_added_node(lab, cluster, key, survivor):
    key_file = cluster.split(key)
    cluster.add("d").start()
    shares.settle(cluster)
    cluster.reshare()
    for name in set("abc") - {survivor}:
        cluster[name].kill()
    openssl.assert_signs_like(lab, key_file, key)

    cluster["d"].kill()
    openssl.sign(lab, key_file, status=1)
