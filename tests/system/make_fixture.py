"""Usage, as root and after a build: python3 tests/system/make_fixture.py NAME

Adds tests/fixtures/NAME: all that this build stores for a cluster with throw-away keys, and what
the provider, the dealer and node b then say to node a. The cluster has two policies. They retire
admin.pem for two of ana, ben and cy, turn on link keys and backups, and add the issuer acme.
"""

import io
import shutil
import sys
import tempfile
from contextlib import ExitStack, redirect_stdout
from pathlib import Path

from harness import fixtures, keys, openssl, shares, wait, wire
from harness.cluster import Cluster
from harness.lab import Lab
from harness.namespaces import Namespace
from harness.process import run

# By name: the original key and the threshold.
KEYS = {
    "d-rsa": (keys.rsa, 3),
    "t-rsa": (lambda: keys.rsa(serial=1), 2),
    "rsa-pss": (lambda: keys.rsa_pss("rsa_pss_keygen_md:sha256"), 2),
    "ecdsa": (keys.ec, 2),
    "ed25519": (keys.ed25519, 2),
    "acme-rsa": (lambda: keys.rsa(serial=2), 2),
}


def split(cluster, folder, name, identity=None):
    make, threshold = KEYS[name]
    rights = "sign,decrypt" if name.endswith("-rsa") else "sign"
    out = ("--name", name, "--threshold", threshold, "--out", folder / f"{name}.key")
    cluster.dealer("split", make().path, "--allow", rights, *out, identity=identity)
    run("openssl", "pkey", "-in", make().path, "-pubout", "-out", folder / f"{name}.pub")


def store_policies(cluster, folder):
    shutil.copy(cluster.admin, folder)  # as it was before it retired
    passphrase = f"pass:{fixtures.PASSPHRASE}"
    admins = [
        *map(cluster.new_admin, ("ana", "ben")),
        cluster.new_admin("cy", "--passout", passphrase),
    ]
    naming = [word for admin in admins for word in ("--admin", admin.listed)]
    settings = ("--quorum", 2, "--link-keys", "on", "--backups", "on")
    cluster.quorum = [admin.path for admin in admins[:2]]
    cluster.dealer("policy", "set", *naming, *settings, identity=[cluster.admin, *cluster.quorum])
    cluster.dealer("issuer", "add", "acme", "--prefix", "acme-", "--out", folder / "acme.pem")
    cluster.update(admins[2].path, "--passin", passphrase)
    for admin in admins:
        shutil.copy(admin.path, folder / f"{admin.name}.pem")


def store_keys(cluster, folder):
    """The first two are older than the policies, so only the manifest makes their entries valid."""
    split(cluster, folder, "t-rsa")
    split(cluster, folder, "rsa-pss")
    store_policies(cluster, folder)
    cluster.update(folder / "t-rsa.key")
    split(cluster, folder, "d-rsa")
    split(cluster, folder, "ecdsa")
    split(cluster, folder, "ed25519")
    split(cluster, folder, "acme-rsa", folder / "acme.pem")
    shutil.copy(cluster.grant("revoked", name="t-rsa"), folder / "revoked.key")
    cluster.dealer("revoke", "t-rsa", "--client", "revoked", identity=cluster.quorum[0])
    shutil.copy(cluster.split(keys.ec(serial=1), name="deleted"), folder / "deleted.key")
    cluster.dealer("delete", "deleted", "--yes")
    cluster.reshare()
    shares.settle(cluster)


def store_proposals(cluster, folder):
    """Each has only ana's signature."""
    for name, command in {
        "grant": ("grant", "ecdsa", "--client", "proposed", "--out", folder / "proposed.key"),
        "policy": ("policy", "set", "--backups", "off"),
    }.items():
        proposal = folder / f"{name}.proposal"
        cluster.dealer(*command, "--proposal", proposal, identity=cluster.quorum[0])


def store_cluster(lab, folder):
    cluster = Cluster(lab, 3, list(fixtures.PORTS.values()))
    state_key = folder / "state-c.key"
    state_key.write_bytes(run("openssl", "rand", "-hex", 32).output)
    state_key.chmod(0o600)
    cluster["c"].program += ["--state-key", state_key]
    store_keys(cluster.start(), folder)
    store_proposals(cluster, folder)
    for role_file in (cluster.cron, *(node.identity for node in cluster)):
        cluster.update(shutil.copy(role_file, folder))
    cluster.dealer("describe", "--out", folder / "description.pem")
    cluster.dealer("backup", "--out", folder / "backup")
    for node in cluster:
        node.stop()
        shutil.copytree(node.state, folder / f"state-{node.name}")


class Relay(wire.Listener):
    """Stands at a node's address in one namespace, and passes all on to that node in another."""

    def __init__(self, node, home, role_file):
        super().__init__(node, node.identity, speaks_v2=True)
        with home.entered():
            self._caller = node.lab.enter_context(wire.Caller(node, role_file, speaks_v2=True))
        self.exchanges = []
        self.has_finished = False

    def answer(self, link, request, tag, body):
        if self.has_finished:
            return False
        message = wire.HEADER.pack(wire.FORMAT, request, wire.KIND_REQUEST, tag) + body
        reply = self._caller.exchange(message)
        self.exchanges.append((message, reply))
        link.sendall(wire.blob(reply))
        self.has_finished = request == wire.Type.LINK_KEY  # from here on, replies may come unasked
        return True


def is_repeatable(request):
    """A poll's cursor means nothing to a node that has restarted."""
    _, kind, _, _ = wire.HEADER.unpack_from(request)
    return kind != wire.Type.POLL or not any(request[wire.HEADER.size :])


def record(lab, home, folder):
    cluster = fixtures.StoredCluster(lab, folder).start()
    conversations = []

    def overhear(command, role_file, nodes, act):
        path = cluster.directory / role_file
        with Namespace(lab).entered(), ExitStack() as stack:
            relays = [stack.enter_context(Relay(cluster[name], home, path)) for name in nodes]
            act(path)
            if role_file.startswith("node-"):
                wait.until(lambda: relays[0].has_finished, "a link key")
        exchanges = [pair for pair in relays[0].exchanges if is_repeatable(pair[0])]
        conversations.append(fixtures.Conversation(command, role_file, exchanges, True))

    def join(_):
        fixtures.StoredCluster(lab, folder)["b"].launch()

    def sign(key_file):
        openssl.sign(lab, key_file)

    def decrypt(key_file):
        raw = ("-decrypt", "-inkey", key_file, "-pkeyopt", "rsa_padding_mode:none")
        openssl.with_provider(lab, "pkeyutl", *raw, stdin=b"\1" * 256)

    def dealer(*arguments, status=0):
        return lambda path: cluster.dealer(*arguments, identity=path, status=status)

    overhear("sign", "d-rsa.key", "abc", sign)
    overhear("sign", "t-rsa.key", "ab", sign)
    overhear("sign", "rsa-pss.key", "ab", sign)
    overhear(fixtures.SIGN_ED25519, "ed25519.key", "ab", sign)
    overhear("decrypt", "t-rsa.key", "ab", decrypt)
    overhear("join", "node-b.pem", "a", join)
    overhear("update", "rsa-pss.key", "abc", cluster.update)
    overhear("status", "cron.pem", "abc", dealer("status"))
    overhear("backup", "cron.pem", "abc", dealer("backup", "--out", lab.path("backup")))
    # The signatures are for the link to the relay, so the node refuses them.
    quorum = ("--identity", cluster.directory / "ben.pem", "delete", "ecdsa", "--yes")
    overhear("delete", "ana.pem", "abc", dealer(*quorum, status=1))
    overhear("revoke", "ana.pem", "abc", dealer("revoke", "d-rsa", "--client", "d-rsa"))
    proposal = cluster.directory / "policy.proposal"
    overhear("approve", "ben.pem", "abc", dealer("approve", proposal, "--yes"))
    fixtures.save_conversations(folder, conversations)


def main(name):
    target = fixtures.ROOT / name
    if target.exists():
        sys.exit(f"{target} exists, and a fixture never changes; choose another name")
    with tempfile.TemporaryDirectory() as scratch:
        keys.CACHE = Path(scratch, "keys")
        with redirect_stdout(io.StringIO()), Lab(Path(scratch)) as lab:
            folder, home = lab.folder(name), Namespace(lab)
            with home.entered():
                store_cluster(lab, folder)
                record(lab, home, folder)
        shutil.copytree(folder, target)


if __name__ == "__main__":
    main(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__)
