"""A released cluster is upgraded and handed to a quorum of admins, while nginx keeps serving."""

from harness import admin, custody, errors, keys, openssl, released, shares, wait
from harness.cluster import Cluster
from harness.nginx import Nginx
from harness.process import run
from harness.traffic import Traffic, nginx_with_both_keys


def reshare_everywhere(cluster):
    before = cluster.epochs()
    cluster.reshare()
    shares.settle(cluster)
    for name, epoch in before.items():
        admin.await_key(cluster, name, epoch=epoch + 1, holders=list(cluster.nodes))


def assert_old_files_sign(lab, sites, providers):
    """In new processes, which know only what the files say."""
    for kind, site in sites.items():
        for env in providers:
            made = run("openssl", "dgst", "-sign", site.path, env=env, stdin=openssl.MESSAGE)
            openssl.assert_verifies(lab, keys.KINDS[kind](), made.output)


def test_a_released_cluster_moves_to_a_quorum_under_load(lab):
    old, new = released.programs(), released.CURRENT
    # On a busy machine, released nodes stall ECDSA for seconds in a reshare.
    providers = [programs.provider_env(lab, timeout_ms=30_000) for programs in (old, new)]
    cluster = Cluster(lab, 4, dealer=old.dealer)  # with three, ECDSA would need every node
    for node in cluster:
        node.program = [old.auxd]
    cluster.start()
    with_new = nginx_with_both_keys(cluster, providers[1])
    sites = with_new.sites
    with_old = Nginx(lab, sites["rsa"].path, sites["rsa"].cert, 2, sites=sites, env=providers[0])
    cluster.dealer_program = new.dealer

    with Traffic(with_old.start()) as old_traffic, Traffic(with_new.start()) as new_traffic:

        def carry_on():
            reshare_everywhere(cluster)
            old_traffic.advance(5)
            new_traffic.advance(5)

        admins = [cluster.new_admin(name) for name in ("ana", "ben", "cy")]
        naming = [word for each in admins for word in ("--admin", each.listed)]
        policy = ("policy", "set", *naming, "--quorum", 2, "--link-keys", "on")
        quorum = [each.path for each in admins[:2]]
        for node in cluster:
            for flags in ((), ("--unsafe",)):
                custody.assert_refused(
                    cluster, (*policy, *flags), [cluster.admin, *quorum], "upgrade"
                )
            node.program = [new.auxd]
            node.restart()
            carry_on()

        cluster.dealer(*policy, identity=[cluster.admin, *quorum])
        cluster.quorum = quorum
        carry_on()
        assert all(node.files("link-keys") for node in cluster)
        assert_old_files_sign(lab, sites, providers)
        grant = ("grant", "rsa", "--client", "late", "--out", lab.path("late.key"))
        custody.assert_refused(cluster, grant, cluster.admin)
        custody.assert_refused(cluster, grant, quorum[0], "--proposal")
        cluster.dealer(*grant)

        replaced = cluster["c"]
        successor = cluster.replace("c")
        successor.start()
        replaced.stop()
        for kind in sites:
            admin.await_key(cluster, kind, holders=list(cluster.nodes))
        cluster.reshare()  # or the nodes may add an epoch of their own, to leave the old roster
        shares.settle(cluster)
        carry_on()
        assert_old_files_sign(lab, sites, providers)
        wait.until(lambda: cluster.status()["status"] == "healthy", "a healthy cluster")
    print(old_traffic, new_traffic, sep="\n")

    # Only the new hermes.so can find the successor, which it needs once a and b are gone.
    node = cluster["a"]
    node.stop()
    cluster["b"].stop()
    rsa_only = {"rsa": sites["rsa"]}
    assert_old_files_sign(lab, rsa_only, providers[1:])
    run("openssl", "dgst", "-sign", sites["rsa"].path, env=providers[0], status=1)

    node.program = [old.auxd]
    with errors.untouched(node.state):
        refused = run(*node.command(), status=1)
    assert "state directory has format 2" in refused.stderr
