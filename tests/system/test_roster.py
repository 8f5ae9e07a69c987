"""hermes-dealer node add, node replace, node remove, cron replace and update."""

import shutil
from concurrent.futures import ThreadPoolExecutor

from harness import admin, build, errors, openssl, wait
from harness.cluster import Cluster
from harness.nginx import Nginx
from harness.process import run


def refused(cluster, *arguments, **options):
    """Runs a change that must fail and write nothing, neither on the nodes nor at --out."""
    folder = cluster.lab.folder("out")
    out = () if "remove" in arguments else ("--out", folder / "new.pem")
    with admin.unchanged(cluster), errors.untouched(folder):
        return cluster.dealer(*arguments, *out, status=1, **options)


def update(lab, file, *flags, status=0):
    out = lab.path("updated.pem")
    result = run(build.DEALER, "update", file, "--out", out, *flags, status=status)
    assert out.exists() == (status == 0)
    return out if status == 0 else result


def test_old_key_files_and_running_servers_find_added_nodes(lab, cluster, key):
    key_file = cluster.split(key)
    nginx = Nginx(lab, key_file, key.cert, workers=2).start()
    nginx.handshake_with_every_worker()
    cluster.add("d").start()
    cluster.reshare()
    admin.await_key(cluster, holders=["a", "b", "c", "d"])
    cluster["a"].stop()
    cluster["b"].stop()
    openssl.assert_signs_like(lab, key_file, key)
    nginx.handshake_with_every_worker()


def test_a_d_rsa_key_needs_the_old_state_or_the_original(lab, cluster, key):
    key_file = cluster.split(key, threshold=3)
    node = cluster["c"]
    node.stop()
    node.identity = lab.path("node-c.pem")
    advice = cluster.dealer("node", "replace", "c", "--out", node.identity).stdout
    assert "old state directory" in advice
    node.start()
    cluster.reshare()
    openssl.assert_signs_like(lab, key_file, key)

    cluster.add("d").start()
    cluster.reshare()
    assert cluster.keys()["www"]["excluded"] == ["d"]
    cluster.dealer("reshare", "www", "--from-key", key.path, "--threshold", 4)
    assert cluster.keys()["www"]["holders"] == ["a", "b", "c", "d"]
    openssl.assert_signs_like(lab, key_file, key)


def test_a_removed_node_gets_no_later_epoch(lab, key):
    cluster = Cluster(lab, 4).start()
    key_file = cluster.split(key)
    assert "wipe" in cluster.dealer("node", "remove", "a").stdout
    assert admin.node_names(cluster) == ["b", "c", "d"]
    shares = cluster["a"].files("share-*")
    assert "on nodes b, c, d." in cluster.reshare().stdout
    assert cluster["a"].files("share-*") == shares
    openssl.assert_signs_like(lab, key_file, key)


def test_impossible_rosters_are_refused(lab):
    cluster = Cluster(lab, 2).start()
    free, taken = f"127.0.0.1:{lab.port()}", cluster["a"].address
    for arguments, cause in [
        (("add", f"a={free}"), "already a node named a"),
        (("add", f"c={taken}"), "address"),
        (("replace", f"b={taken}"), "address"),
        (("replace", "x"), "no node named x"),
        (("remove", "x"), "no node named x"),
        (("remove", "a"), "at least 2 nodes"),
    ]:
        errors.assert_explains(refused(cluster, "node", *arguments), cause)
    for command in (("node", "add", f"c={free}"), ("node", "remove", "a"), ("cron", "replace")):
        errors.assert_explains(refused(cluster, *command, identity=cluster.cron), "cron identity")
    with admin.unchanged(cluster), errors.untouched(cluster.directory):
        for out, cause in ((cluster.cron, "exists"), (cluster.admin, "identity in use")):
            errors.assert_explains(cluster.dealer("cron", "replace", "--out", out, status=1), cause)


def test_only_unsafe_leaves_a_key_too_few_nodes(cluster, key):
    cluster.split(key, threshold=3)
    errors.assert_explains(refused(cluster, "node", "remove", "c"), "needs 3 nodes", "--unsafe")
    assert "--from-key" in cluster.dealer("node", "remove", "c", "--unsafe").stdout
    assert not cluster.keys()["www"]["can_sign"]
    cluster.dealer("reshare", "www", "--from-key", key.path, "--threshold", 2)
    cluster.status(status=0)


def test_only_unsafe_lets_a_keys_worth_of_shares_go_astray(lab, key):
    cluster = Cluster(lab, 5).start()
    cluster.split(key)
    cluster["e"].stop()
    for verb in ("remove", "replace"):
        errors.assert_explains(refused(cluster, "node", verb, "d"), "nodes d, e ", "--unsafe")
    assert "disks of nodes d, e" in cluster.dealer("node", "remove", "d", "--unsafe").stdout


def test_a_replaced_node_counts_as_astray_until_the_next_epoch(cluster, key):
    cluster.split(key)
    cluster["c"].stop()
    successor = cluster.replace("c")
    errors.assert_explains(refused(cluster, "node", "replace", "b"), "key www", "--unsafe")
    assert cluster.keys()["www"]["predates_roster"]
    successor.start()
    admin.await_key(cluster, holders=["a", "b", "c"])
    cluster.reshare()
    assert not cluster.keys()["www"]["predates_roster"]
    cluster.replace("b")


def test_only_unsafe_acts_without_a_majority(lab, cluster):
    cluster["b"].stop()
    cluster["c"].stop()
    errors.assert_explains(refused(cluster, "node", "remove", "c"), "needs 2 of the 3", "node b ")
    cluster.dealer("node", "remove", "c", "--unsafe")
    cluster["b"].start()
    assert admin.node_names(cluster) == ["a", "b"]


def test_racing_admins_lose_no_change(lab, cluster):
    commands = [
        ("node", "add", f"{name}=127.0.0.1:{lab.port()}", "--out", lab.path("node.pem"))
        for name in "de"
    ]
    new_cron = lab.path("cron.pem")
    commands += [("cron", "replace", "--out", new_cron)]
    with ThreadPoolExecutor(len(commands)) as pool:
        list(pool.map(lambda command: cluster.dealer(*command), commands))
    assert admin.node_names(cluster) == list("abcde")
    cluster.dealer("status", identity=new_cron, status=1)


def test_a_replaced_cron_identity_is_refused_even_by_a_node_that_was_down(lab, cluster, key):
    cluster.split(key)
    cluster.reshare()
    old, cluster.cron = cluster.cron, lab.path("cron.pem")
    cluster["c"].stop()
    summary = cluster.dealer("cron", "replace", "--out", cluster.cron).stdout
    assert "Node c will take" in summary
    assert "no longer works on a, b." in summary
    assert "still works on c." in summary
    cluster["c"].start()
    cluster["c"].process.wait_for_log(r"roster \d+")

    errors.assert_explains(cluster.dealer("reshare", identity=old, status=1), "no node accepts")
    assert "www" not in cluster.dealer("status", identity=old, status=2).stdout
    errors.assert_explains(update(lab, old, status=1), "replaced")
    cluster.reshare()


def test_update_and_node_outlive_every_original_address(lab, cluster, key):
    key_file = cluster.split(key)
    for name in "abc":
        if name == "c":
            updated_key_file, updated_cron = update(lab, key_file), update(lab, cluster.cron)
            in_place = shutil.copy(cluster.admin, lab.path("admin.pem"))
            run(build.DEALER, "update", in_place, "--out", in_place, status=1)
            run(build.DEALER, "update", in_place, "--out", in_place, "--force")
            old_admin, cluster.admin = cluster.admin, in_place
        cluster[name].stop()
        cluster.replace(name).start()
        admin.await_key(cluster, holders=["a", "b", "c"])
        cluster.dealer("reshare")

    openssl.sign(lab, key_file, status=1)
    openssl.assert_signs_like(lab, updated_key_file, key)
    errors.assert_explains(cluster.reshare(status=1), "no node answers", "--node")
    cluster.dealer("reshare", identity=updated_cron)
    hint = ("--node", cluster["b"].address)
    cluster.dealer("status", *hint, identity=old_admin)
    openssl.assert_signs_like(lab, update(lab, key_file, *hint), key)
    cluster["a"].identity = update(lab, cluster["a"].identity)
    cluster["a"].restart()
    wait.until(lambda: cluster.status()["status"] == "healthy", "node a to rejoin")
