"""hermes-dealer split either works, or says why and harms nothing."""

import shutil

import pytest
from harness import errors, files, keys, openssl
from harness.admin import unchanged
from harness.cluster import Cluster
from harness.disk import MESSAGES, Disk
from harness.process import run


def refused_split(cluster, source, *, name="www", threshold=2, **options):
    """Runs a split that must fail, write no key file and leave its source alone."""
    folder = cluster.lab.folder("out")
    source = shutil.copy(source, folder)
    arguments = ("--name", name, "--threshold", threshold, "--out", folder / "www.key")
    with errors.untouched(folder):
        return cluster.dealer("split", source, *arguments, status=None, **options)


def test_split_keeps_the_original_and_says_what_survives(lab, cluster, key):
    folder = lab.folder("out")
    source = folder / "www.pem"
    shutil.copy(key.path, source)
    out = folder / "www.key"
    result = cluster.dealer("split", source, "--name", "www", "--threshold", 2, "--out", out)

    assert "surviv" in result.stdout
    assert "2 of the 3 nodes within one epoch, or one of the other ways" in result.stdout
    assert source.read_bytes() == key.path.read_bytes()
    assert set(folder.iterdir()) == {source, out}
    assert "-----BEGIN PRIVATE KEY-----" in out.read_text()
    for node in cluster:
        assert len(node.files("share-*")) == len(node.files("adopted-*")) == 1


def test_only_a_quorums_spare_disks_may_be_lost(lab, key):
    arguments = ("--name", "www", "--threshold", 2, "--out", lab.path("www.key"))
    summary = Cluster(lab, 4).start().dealer("split", key.path, *arguments).stdout
    assert "Signing survives 2 nodes down" in summary
    assert "survives 1 lost disk " in summary


def test_an_encrypted_key_needs_its_passphrase(lab, cluster, key):
    encrypted = run("openssl", "pkey", "-in", key.path, "-aes256", "-passout", "pass:sesame")
    source = lab.file("encrypted.pem", encrypted.output)
    errors.assert_explains(refused_split(cluster, source), "passphrase")
    openssl.assert_signs_like(lab, cluster.split(source, "--passin", "pass:sesame"), key)


@pytest.mark.parametrize("threshold", [0, 1, 4, 17])
def test_an_impossible_threshold(cluster, key, threshold):
    with unchanged(cluster):
        errors.assert_explains(refused_split(cluster, key.path, threshold=threshold), "threshold")


@pytest.mark.parametrize("name", ["a/b", "two words", "x" * 65])
def test_an_impossible_name(cluster, key, name):
    with unchanged(cluster):
        errors.assert_explains(refused_split(cluster, key.path, name=name), "name", "1 to 64")


def test_a_name_already_taken(lab, cluster, key):
    key_file = cluster.split(key)
    with unchanged(cluster):
        refusal = refused_split(cluster, keys.rsa(serial=1).path)
    errors.assert_explains(refusal, "www", "already|taken")
    openssl.assert_signs_like(lab, key_file, key)


def test_a_file_is_overwritten_only_with_force(lab, cluster, key):
    out = lab.file("www.key", b"precious")
    command = ("split", key.path, "--name", "www", "--threshold", 2, "--out", out)
    with unchanged(cluster):
        errors.assert_explains(cluster.dealer(*command, status=1), str(out), "--force")
    assert out.read_bytes() == b"precious"
    cluster.dealer(*command, "--force")
    openssl.assert_signs_like(lab, out, key)


def test_not_even_force_overwrites_the_original(lab, cluster, key):
    source = lab.file("www.pem", key.path.read_bytes())
    command = ("split", source, "--name", "www", "--threshold", 2, "--out", source, "--force")
    errors.assert_explains(cluster.dealer(*command, status=None), str(source))
    assert source.read_bytes() == key.path.read_bytes()


def test_a_wrong_or_damaged_source(lab, cluster, key):
    causes = {
        lab.file("empty.pem", b""): "it is empty",
        lab.file("cut.pem", files.DAMAGE["cut short"](key.path.read_bytes())): "cut off",
        lab.file("flipped.pem", files.DAMAGE["flipped bit"](key.path.read_bytes())): "do not fit",
        key.cert: "certificate",
        cluster.split(key, name="earlier"): "Hermes key file",
        keys.rsa(1024).path: "2048",
        keys.rsa(exponent=3).path: "exponent",
    }
    for source, cause in causes.items():
        with unchanged(cluster):
            errors.assert_explains(refused_split(cluster, source), cause)


def test_only_the_admin_splits(cluster, key):
    disguised = cluster.lab.file("fake.pem", files.with_identity_of(cluster.admin, cluster.cron))
    with unchanged(cluster):
        errors.assert_explains(refused_split(cluster, key.path, identity=cluster.cron), "admin")
        errors.assert_explains(
            refused_split(cluster, key.path, identity=disguised), "this role may not"
        )
    cluster.split(key)


@pytest.mark.parametrize(("fault", "cure"), [("kill", "start"), ("freeze", "thaw")])
def test_an_unreachable_node(lab, cluster, key, fault, cure):
    node = cluster["b"]
    getattr(node, fault)()
    with unchanged(cluster):
        errors.assert_explains(refused_split(cluster, key.path), r"\bb\b", node.address)
    getattr(node, cure)()
    openssl.assert_signs_like(lab, cluster.split(key), key)


def test_four_nodes_split_with_one_down(lab, key):
    cluster = Cluster(lab, 4).start()
    cluster["a"].kill()
    openssl.assert_signs_like(lab, cluster.split(key), key)


@pytest.mark.parametrize("fault", MESSAGES)
def test_a_bad_disk_at_the_dealer(lab, cluster, key, fault):
    with unchanged(cluster):
        refusal = refused_split(cluster, key.path, env=Disk(lab, fault).env)
    errors.assert_explains(refusal, "www.key", MESSAGES[fault])
    openssl.assert_signs_like(lab, cluster.split(key), key)


def test_a_key_file_that_has_its_name_keeps_its_key(lab, cluster, key):
    out = lab.path("www.key")
    arguments = ("split", key.path, "--name", "www", "--threshold", 2, "--out", out)
    result = cluster.dealer(*arguments, env=Disk(lab, "directory fsync").env)
    assert "warning" in result.stderr
    assert MESSAGES["fsync"] in result.stderr
    openssl.assert_signs_like(lab, out, key)


@pytest.mark.parametrize("fault", MESSAGES)
def test_a_bad_disk_at_a_node(lab, cluster, key, fault):
    disk, node = Disk(lab), cluster["b"]
    node.restart(env=disk.env)
    earlier = cluster.split(key, name="earlier", threshold=3)

    disk.set(fault)
    with errors.untouched(node.state):
        errors.assert_explains(refused_split(cluster, key.path), r"\bb\b", MESSAGES[fault])
    assert MESSAGES[fault] in node.log
    openssl.assert_signs_like(lab, earlier, key)

    # Once the disk is mended, the very same command works.
    disk.set("healthy")
    openssl.assert_signs_like(lab, cluster.split(key), key)
    cluster.status(status=0)


def test_a_split_whose_test_signature_is_wrong_fails(cluster, key):
    cluster["c"].restart(lie="wrong")
    errors.assert_explains(refused_split(cluster, key.path, threshold=3), "test|wrong")
