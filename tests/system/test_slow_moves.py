"""Key files that a roster change would strand, `node move`, and --ensure on the node commands."""

import json
import re
import select
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import admin, build, errors, openssl, proposals, released, tls, wait
from harness.cluster import Cluster
from harness.nginx import Nginx
from harness.node import Node, start_together
from harness.ports import HOST
from harness.process import run


def stale(cluster, *flags):
    """The good nodes of each listed key file, by client."""
    rows = json.loads(cluster.dealer("status", "--json", *flags, status=None).stdout)
    return {row["client"]: row["good_nodes"] for row in rows["stale_key_files"]}


def check(lab, key_file, *flags, status):
    return run(build.DEALER, "check", key_file, *flags, env=lab.provider_env, status=status).stdout


def await_health(cluster):
    wait.until(lambda: cluster.status()["status"] == "healthy", "a healthy cluster")


def readdress(cluster, names):
    """Gives the nodes new ports, and returns the operands of `node move`."""
    for name in names:
        cluster[name].readdress()
    return [f"{name}={cluster[name].address}" for name in names]


def replace(cluster, name):
    """Puts a new node at a new address, and returns the dealer's warnings."""
    node = cluster[name]
    node.wipe()
    node.identity = cluster.lab.path("node.pem")
    said = cluster.dealer("node", "replace", *readdress(cluster, name), "--out", node.identity)
    node.start()
    admin.await_key(cluster, holders=list(cluster.nodes))
    cluster.dealer("reshare")
    cluster.update(cluster.admin)
    return said.stderr


def test_replacing_every_node_warns_until_the_key_file_is_updated(lab, key):
    cluster = Cluster(lab, 4).start()
    www = cluster.split(key)
    cluster.grant("gone")
    cluster.dealer("revoke", "www", "--client", "gone")
    assert replace(cluster, "a") + replace(cluster, "b") == ""
    assert stale(cluster) == {}
    assert "finds 2 of the 4 nodes; run 'hermes-dealer update" in check(lab, www, status=0)
    later = cluster.grant("later")

    assert "client www finds only d" in replace(cluster, "c")
    assert stale(cluster) == {"www": ["d"]}
    warnings = replace(cluster, "d")
    assert "strands the key file of key www, client www" in warnings
    assert "later" not in warnings
    assert stale(cluster) == {"www": []}
    await_health(cluster)
    assert "client www: finds none" in cluster.dealer("status", status=0).stdout
    openssl.sign(lab, www, status=1)
    openssl.assert_signs_like(lab, later, key)
    hint = ("--node", cluster["a"].address)
    assert "update --in-place" in check(lab, www, status=1)
    assert "has no node's address" in check(lab, www, *hint, status=1)

    def restart():
        for node in cluster:
            node.stop()
        cluster.start()

    restart()
    assert stale(cluster) == {"www": []}
    cluster.update(www, *hint)
    restart()
    assert stale(cluster) == {}
    assert "hermes-dealer update" not in check(lab, www, status=0)


def test_a_node_replaced_at_its_address_strands_nothing(lab, key):
    cluster = Cluster(lab, 2).start()
    www = cluster.split(key)
    for node in cluster:
        out = lab.path("node.pem")
        said = cluster.dealer("node", "replace", node.name, "--out", out, "--unsafe")
        assert "key file" not in said.stderr
        node.identity = out
        node.restart()
        admin.await_key(cluster, holders=["a", "b"])
    assert stale(cluster) == {}
    openssl.assert_signs_like(lab, www, key)


@pytest.mark.parametrize("kind", ["plain", "released nodes", "proposal and link keys"])
def test_all_nodes_move_when_every_old_address_is_gone(lab, key, kind):
    cluster = Cluster(lab, 3)
    if kind == "released nodes":
        for node in cluster:
            node.program = [released.programs().auxd]
    cluster.start()
    by_proposal = kind == "proposal and link keys"
    ana, ben, _ = cluster.set_admins("--link-keys", "on") if by_proposal else (None,) * 3
    www = cluster.split(key)
    cluster.reshare()
    for node in cluster:
        node.stop()
    moves = readdress(cluster, "abc")
    errors.assert_explains(cluster.dealer("node", "move", *moves, status=1), "--listen")
    for node in cluster:
        node.launch("--listen", node.address)
    for node in cluster:
        node.wait_until_ready()
    hint = ("--node", cluster["b"].address)
    errors.assert_explains(cluster.reshare(status=1), "--node", "node move")
    errors.assert_explains(cluster.reshare(*hint, status=1), "other addresses.*node move")
    assert "node move" in cluster.dealer("status", *hint, status=2).stdout

    if by_proposal:
        proposal = lab.path("move.proposal")
        command = ("node", "move", *moves, "--proposal", proposal, "--ensure", "--json")
        for changed in (True, False):
            said = cluster.dealer(*command, identity=ana.path)
            assert json.loads(said.stdout)["changed"] is changed
        said = cluster.dealer("approve", proposal, "--yes", identity=ben.path)
        assert "moves node a from" in said.stdout
    else:
        said = cluster.dealer("node", "move", *moves)
        assert "Restart" not in said.stdout
    assert "the key file of key www, client www: it has no node's address" in said.stderr
    assert ".pem has no node's address" in said.stderr
    assert stale(cluster, *hint) == {"www": []}

    for path in (*cluster.signers, cluster.cron, www):
        cluster.update(path, *hint)
    assert stale(cluster) == {}
    if kind != "released nodes":
        for node in cluster:
            node.stop()
        start_together(list(cluster))
    await_health(cluster)
    cluster.reshare()
    openssl.assert_signs_like(lab, www, key)


def test_a_running_node_moves_at_its_restart_and_a_wrong_move_can_be_undone(lab, cluster, key):
    cluster.split(key)
    for moves, cause, status in [
        ([f"x={HOST}:{lab.port()}"], "no node named x", 1),
        ([f"a={cluster['b'].address}"], "both have the address", 1),
        ([f"a={HOST}:{lab.port()}"] * 2, "named twice", 64),
    ]:
        errors.assert_explains(cluster.dealer("node", "move", *moves, status=status), cause)
    astray = [f"{node.name}={HOST}:{lab.port()}" for node in cluster]
    assert "Key www cannot sign until" in cluster.dealer("node", "move", *astray, "--unsafe").stdout
    cluster.status(status=2)
    cluster.dealer("node", "move", *(f"{node.name}={node.address}" for node in cluster))
    assert stale(cluster) == {}

    said = cluster.dealer("node", "move", *readdress(cluster, "c"), "--json")
    assert json.loads(said.stdout)["to_restart"] == ["c"]
    cluster["c"].restart()
    await_health(cluster)
    assert cluster.status()["nodes"][2]["address"] == cluster["c"].address


@pytest.mark.parametrize("by_proposal", [False, True], ids=["plain", "proposal"])
def test_a_move_that_would_stop_a_key_is_refused(lab, key, by_proposal):
    cluster = Cluster(lab, 4).start()
    ana, ben, _ = cluster.set_admins() if by_proposal else (None,) * 3
    www = cluster.split(key)
    command = ("node", "move", *readdress(cluster, "bcd"))
    if by_proposal:
        proposal = lab.path("move.proposal")
        cluster.dealer(*command, "--proposal", proposal, "--unsafe", identity=ana.path)
        command = ("approve", proposal, "--yes")
    identity = ben.path if by_proposal else None
    with admin.unchanged(cluster):
        refusal = cluster.dealer(*command, identity=identity, status=1)
    errors.assert_explains(refusal, "key www needs 2 nodes to sign", "b, c", "--unsafe")
    openssl.assert_signs_like(lab, www, key)

    cluster["b"].restart("--listen", cluster["b"].address)
    cluster.dealer(*command, identity=identity)
    openssl.assert_signs_like(lab, www, key)


def test_a_key_file_from_before_every_known_roster_is_listed_until_its_update(lab, key):
    cluster = Cluster(lab, 3, dealer=released.programs().dealer).start()
    www = cluster.split(key)
    cluster.dealer_program = build.DEALER
    await_health(cluster)
    assert stale(cluster) == {}

    cluster.dealer_program = released.programs().dealer
    replace(cluster, "a")
    cluster.grant("later")
    cluster.dealer_program = build.DEALER
    await_health(cluster)
    (row,) = cluster.status(status=0)["stale_key_files"]
    assert (row["client"], row["certain"]) == ("www", False)
    assert "client www: may find none" in cluster.dealer("status", status=0).stdout
    assert cluster.dealer("cron", "replace", "--out", lab.path("cron.pem")).stderr == ""
    warnings = replace(cluster, "b")
    assert "may strand the key file of key www, client www" in warnings
    assert "later" not in warnings
    cluster.update(www)
    assert stale(cluster) == {}


def test_nginx_follows_planned_moves_and_the_advised_update_lets_it_start_again(lab, cluster, key):
    joined = lab.file("joined.pem", key.cert.read_bytes() + cluster.split(key).read_bytes())
    running = Nginx(lab, joined, key.cert, workers=1).start()
    for node in cluster:
        assert all(tls.serves(running) for _ in range(6))
        warnings = cluster.dealer("node", "move", *readdress(cluster, node.name)).stderr
        node.restart()
        cluster.update(cluster.admin, "--node", node.address)
        await_health(cluster)
    wait.until(lambda: tls.serves(running), "a handshake")
    assert "strands the key file" in warnings
    openssl.sign(lab, joined, status=1)
    advice = re.search(r"run 'hermes-dealer (update .*?)'", warnings)[1]
    run(build.DEALER, *(joined if word == "FILE" else word for word in advice.split()))
    assert tls.serves(Nginx(lab, joined, key.cert, workers=1).start())


def test_a_proposed_node_is_told_to_update_its_file(lab, cluster):
    ana, ben, _ = cluster.set_admins()
    node, proposal = Node(lab, "d", lab.path("node-d.pem")), lab.path("add.proposal")
    command = ("node", "add", f"d={node.address}", "--out", node.identity, "--proposal", proposal)
    cluster.dealer(*command, identity=ana.path)
    cluster.dealer("approve", proposal, "--yes", identity=ben.path)
    errors.assert_explains(run(*node.command(), status=1), "update --in-place")
    assert "update --in-place" in cluster.dealer(*command, "--ensure", identity=ana.path).stderr
    cluster.update(node.identity)
    assert cluster.dealer(*command, "--ensure", identity=ana.path).stderr == ""
    node.start()


def test_a_move_that_lacks_a_majority_advises_the_new_addresses(cluster):
    for name in "bc":
        cluster[name].stop()
    failure = cluster.dealer("node", "move", *readdress(cluster, "bc"), status=1)
    errors.assert_explains(failure, "needs 2 of the 3", "--listen")


def test_approve_dials_no_address_that_no_admin_has_signed(lab, cluster):
    ana, ben, _ = cluster.set_admins()
    proposal, port = lab.path("move.proposal"), lab.port()
    cluster.dealer("node", "move", f"c={HOST}:{port}", "--proposal", proposal, identity=ana.path)
    contents = proposals.contents_of(proposal)
    unsigned = lab.file("unsigned", proposals.armoured(contents[:-64] + bytes(64)))
    for path, is_dialled in ((unsigned, False), (proposal, True)):
        command = (build.DEALER, "--identity", ben.path, "approve", path, "--yes")
        with ThreadPoolExecutor(1) as pool, socket.create_server((HOST, port)) as listener:
            approval = pool.submit(run, *command, status=0 if is_dialled else 1)
            if not is_dialled:
                approval.result()
            waiting = select.select([listener], [], [], wait.PATIENCE * is_dialled)[0]
            assert bool(waiting) == is_dialled
        approval.result()


def changes(cluster, *command, **options):
    said = cluster.dealer(*command, "--ensure", "--json", **options)
    return json.loads(said.stdout)


@pytest.mark.parametrize("kind", ["plain", "quorum", "proposal"])
def test_ensure_changes_nothing_the_second_time(lab, cluster, kind):
    ana, ben, _ = cluster.set_admins() if kind != "plain" else (None,) * 3
    folder = lab.folder("out")
    first, second = folder / "first.pem", folder / "second.pem"
    for verb, *operands in [
        ("add", f"d={HOST}:{lab.port()}", "--out", first),
        ("replace", f"d={HOST}:{lab.port()}", "--out", second),
        ("move", f"d={HOST}:{lab.port()}"),
        ("remove", "d"),
    ]:
        proposal = folder / verb if kind == "proposal" else None
        command = ("node", verb, *operands, *(("--proposal", proposal) if proposal else ()))
        identity = ana.path if proposal else None
        result = changes(cluster, *command, identity=identity)
        assert result["changed"] is True
        assert result.get("node", "d") == "d"
        if proposal:
            with admin.unchanged(cluster), errors.untouched(folder):
                pending = changes(cluster, *command, identity=identity)
            assert (pending["changed"], pending["proposal"]) == (False, str(proposal))
            cluster.dealer("approve", proposal, "--yes", identity=ben.path)
        with admin.unchanged(cluster), errors.untouched(folder):
            again = changes(cluster, *command, identity=identity)
        assert (again["changed"], again["ok"]) == (False, True)
        assert again.get("address") == result.get("address")
        renewals = [changes(cluster, "update", "--in-place", cluster.cron) for _ in range(2)]
        assert [each["changed"] for each in renewals] == [True, False]


def test_ensure_names_what_differs(lab, cluster):
    a, b, out = cluster["a"], cluster["b"], lab.path("new.pem")
    with admin.unchanged(cluster), errors.untouched(cluster.directory):
        for operands, cause in [
            (("add", f"a={HOST}:{lab.port()}", "--out", a.identity), "but at .*node move"),
            (("add", f"a={a.address}", "--out", out), "is not its file"),
            (("add", f"d={HOST}:{lab.port()}", "--out", a.identity), "exists"),
            (("replace", "a", "--out", b.identity), "exists"),
        ]:
            failure = cluster.dealer("node", *operands, "--ensure", "--json", status=1)
            errors.assert_explains(failure, cause)
            assert json.loads(failure.stdout)["ok"] is False
