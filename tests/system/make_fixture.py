"""Usage, as root and after a build: python3 tests/system/make_fixture.py NAME

Adds tests/fixtures/NAME: all that this build stores for a cluster with throw-away keys, and what
the provider and the dealer then say to node a.
"""

import io
import shutil
import sys
import tempfile
from contextlib import ExitStack, redirect_stdout
from pathlib import Path

from harness import fixtures, keys, openssl, shares, wire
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
}


def store_cluster(lab, folder):
    cluster = Cluster(lab, 3, list(fixtures.PORTS.values())).start()
    for name, (make, threshold) in KEYS.items():
        rights = "sign,decrypt" if name == "t-rsa" else "sign"
        key_file = cluster.split(make(), "--allow", rights, threshold=threshold, name=name)
        shutil.copy(key_file, folder / f"{name}.key")
        run("openssl", "pkey", "-in", make().path, "-pubout", "-out", folder / f"{name}.pub")
    shutil.copy(cluster.grant("revoked", name="t-rsa"), folder / "revoked.key")
    cluster.dealer("revoke", "t-rsa", "--client", "revoked")
    shutil.copy(cluster.split(keys.ec(serial=1), name="deleted"), folder / "deleted.key")
    cluster.dealer("delete", "deleted", "--yes")
    cluster.reshare()
    shares.settle(cluster)
    for node in cluster:
        node.stop()
        shutil.copytree(node.state, folder / f"state-{node.name}")
    shutil.copytree(cluster.directory, folder, dirs_exist_ok=True)


class Relay(wire.Listener):
    """Stands at a node's address in one namespace, and passes all on to that node in another."""

    def __init__(self, node, home, role_file):
        super().__init__(node, node.identity)
        with home.entered():
            self._caller = node.lab.enter_context(wire.Caller(node, role_file))
        self.exchanges = []

    def answer(self, link, request, tag, body):
        message = wire.HEADER.pack(wire.FORMAT, request, wire.KIND_REQUEST, tag) + body
        reply = self._caller.exchange(message)
        self.exchanges.append((message, reply))
        link.sendall(wire.blob(reply))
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
        exchanges = [pair for pair in relays[0].exchanges if is_repeatable(pair[0])]
        conversations.append(fixtures.Conversation(command, role_file, exchanges))

    def sign(key_file):
        openssl.sign(lab, key_file)

    def decrypt(key_file):
        raw = ("-decrypt", "-inkey", key_file, "-pkeyopt", "rsa_padding_mode:none")
        openssl.with_provider(lab, "pkeyutl", *raw, stdin=b"\1" * 256)

    def revoke(_):
        cluster.dealer("revoke", "d-rsa", "--client", "d-rsa")

    overhear("sign", "d-rsa.key", "abc", sign)
    overhear("sign", "t-rsa.key", "ab", sign)
    overhear("sign", "rsa-pss.key", "ab", sign)
    overhear("decrypt", "t-rsa.key", "ab", decrypt)
    overhear("status", "cron.pem", "abc", lambda path: cluster.dealer("status", identity=path))
    overhear("revoke", "admin.pem", "abc", revoke)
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
