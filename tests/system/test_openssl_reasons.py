"""Each cause of failure has its own reason, for hosts such as HAProxy that log nothing else."""

import re

from harness import files, openssl
from harness.cluster import Cluster


def reason(refusal):
    assert refusal.output == b""
    (text,) = set(re.findall(r":hermes:\w*:([^:]+):", refusal.stderr))
    return text


def reason_for_not_signing(lab, key_file, *options):
    return reason(openssl.sign(lab, key_file, *options, status=1))


def test_faults_of_the_request(lab, cluster, key):
    def decrypt(key_file, ciphertext):
        command = ("pkeyutl", "-decrypt", "-inkey", key_file, "-pkeyopt", "rsa_padding_mode:oaep")
        return reason(openssl.with_provider(lab, *command, stdin=ciphertext, status=1))

    signing = cluster.split(key)
    decrypting = cluster.split(key, "--allow", "decrypt", name="decrypting")
    denied = "nodes deny this key file the operation"
    assert reason_for_not_signing(lab, signing, "-md5") == "not supported with a Hermes key"
    assert reason_for_not_signing(lab, decrypting) == denied
    assert decrypt(signing, b"\x01" * 256) == denied
    assert decrypt(decrypting, b"\x01" * 256) == "decryption failed"
    assert decrypt(decrypting, b"\xff" * 256) == "invalid argument"


def test_a_key_file_that_the_nodes_do_not_accept(lab, cluster, key):
    key_file = cluster.split(key)
    stranger = lab.file("stranger.key", files.with_identity_of(key_file, Cluster(lab, 2).admin))
    assert reason_for_not_signing(lab, stranger) == "nodes deny this key file the operation"
    openssl.sign(lab, key_file)
    cluster.dealer("delete", "www", "--yes")
    assert reason_for_not_signing(lab, key_file) == "key file revoked or key deleted"


def test_faults_of_the_nodes(lab, cluster, key):
    key_file = cluster.split(key, threshold=3)
    node = cluster["c"]
    node.restart(lie="wrong")
    assert reason_for_not_signing(lab, key_file) == "nodes gave a wrong answer"
    node.wipe()
    assert reason_for_not_signing(lab, key_file) == "too few nodes are reachable"
    node.start()
    assert reason_for_not_signing(lab, key_file) == "too few nodes hold a share"
    node.stop()
    Cluster(lab, ports=[node.port, lab.port()])["a"].start()
    assert reason_for_not_signing(lab, key_file) == "peer is not the expected node"
