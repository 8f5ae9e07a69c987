"""What an auditor can work out from the logs of all nodes together."""

import hashlib
import json
import random
from collections import defaultdict

from harness import keys, openssl, released, shares, uses, wait, wire
from harness.cluster import Cluster
from harness.lab import NO_HEDGE
from harness.process import run

PSS = ("-sigopt", "rsa_padding_mode:pss")


class Logged(Cluster):
    def __init__(self, lab):
        super().__init__(lab, 3)
        self.logs = lab.folder("logs")
        self.run(*self)

    def run(self, *nodes):
        for node in nodes:
            node.launch("--audit-log", self.logs / node.name)
        for node in nodes:
            node.wait_until_ready()

    def lines(self, names="abc", **fields):
        texts = [text for name in names for text in (self.logs / name).read_text().split("\n")[:-1]]
        return [line for line in map(json.loads, texts) if fields.items() <= line.items()]

    def expect(self, name, event, **fields):
        return wait.until(lambda: self.lines(name, event=event, **fields), f"{event} {fields}")[-1]

    def uses(self, **fields):
        """The nodes that logged each request id."""
        nodes = defaultdict(list)
        for line in self.lines(event="use", **fields):
            nodes[line["request_id"]].append(line["node"])
        return list(nodes.values())


def test_the_lines_of_one_use_join_and_name_the_digest(lab, key):
    cluster = Logged(lab)
    rsa = cluster.split(key, "--allow", "sign,decrypt", threshold=3)
    ec = cluster.split(keys.ec(), name="ec")
    ciphertext = run("openssl", "pkeyutl", "-encrypt", "-inkey", key.path, stdin=b"x").output
    for number, programs in enumerate((released.CURRENT, released.programs())):
        env = programs.provider_env(lab, **NO_HEDGE)  # a second ticket has another request id
        for key_file, options, ids in ((rsa, (), 1), (rsa, PSS, 2), (ec, (), 2)):
            message = f"{number} {key_file} {options}".encode()
            for _ in range(2):
                run("openssl", "dgst", "-sign", key_file, *options, env=env, stdin=message)
            found = cluster.uses(digest=hashlib.sha256(message).hexdigest())
            assert len(found) == ids
            if key_file == rsa:
                assert all(set(nodes) == set("abc") for nodes in found)
            else:
                assert all(len(set(nodes)) == len(nodes) >= 2 for nodes in found)
        run("openssl", "pkeyutl", "-decrypt", "-inkey", rsa, env=env, stdin=ciphertext)
    assert cluster.uses(client="www", operation="decrypt") == [list("abc")] * 2
    assert not any("digest" in line for line in cluster.lines(operation="decrypt"))

    for key_file in (rsa, cluster.grant("second")):
        openssl.sign(lab, key_file)
    assert len(cluster.uses(digest=hashlib.sha256(openssl.MESSAGE).hexdigest())) == 2


def test_an_ed25519_message_is_logged_only_as_its_digest(lab):
    cluster = Logged(lab)
    key_file = cluster.split(keys.ed25519(), threshold=3)
    message = b"short enough for a digest"
    for _ in range(2):
        openssl.sign(lab, key_file, message=message)
    assert cluster.uses(digest=hashlib.sha256(message).hexdigest()) == [list("abc")] * 2
    logs = json.dumps(cluster.lines()) + "".join(node.log for node in cluster)
    assert message.hex() not in logs
    assert message.decode() not in logs


def test_only_the_input_of_a_signature_is_logged(lab, key):
    """The inputs are as short as a digest, so only their operation keeps them out."""
    cluster = Logged(lab)
    key_file = cluster.split(key, "--allow", "sign,decrypt")
    shares.settle(cluster)
    node, inputs = cluster["a"], {}
    with wire.Caller(node, key_file) as caller:
        for name, operation in (("sign", 1), ("decrypt", 3), ("unknown", 99)):
            inputs[name] = random.randbytes(len(uses.DIGEST))
            request = bytes([operation]) + uses.SIGN[1:].replace(uses.DIGEST, inputs[name])
            reply = caller.call(wire.Type.USE, bytes(8) + uses.only_key(node) + bytes(32) + request)
            assert reply.granted == (name == "sign")
    wait.until(lambda: len(cluster.lines("a", event="refusal", client="www")) == 2, "the refusals")

    plaintext = random.randbytes(32)
    ciphertext = run("openssl", "pkeyutl", "-encrypt", "-inkey", key.path, stdin=plaintext).output
    decrypt = ("pkeyutl", "-decrypt", "-inkey", key_file)
    assert openssl.with_provider(lab, *decrypt, stdin=ciphertext).output == plaintext
    inputs |= {"plaintext": plaintext, "ciphertext": ciphertext[:32]}
    wait.until(lambda: cluster.uses(client="www", operation="decrypt"), "the decryption")
    logs = json.dumps(cluster.lines()) + "".join(each.log for each in cluster)
    assert [name for name, secret in inputs.items() if secret.hex() in logs] == ["sign"]
    assert not any("digest" in line for line in cluster.lines(operation="decrypt"))


def test_fields_that_do_not_change_the_answer_do_not_change_the_id(lab, key):
    cluster = Logged(lab)
    key_file = cluster.split(key)
    shares.settle(cluster)
    for number, node in enumerate(cluster):
        request = uses.SIGN[:2] + bytes([number]) + uses.SIGN[3:]  # the mask's hash, for PSS
        body = bytes(8) + uses.only_key(node) + bytes([number] * 32) + request
        with wire.Caller(node, key_file) as caller:
            assert caller.call(wire.Type.USE, body).granted
    assert cluster.uses(digest=uses.DIGEST.hex()) == [list("abc")]


def test_changes_say_what_changed_and_whether_they_were_caught_up_on(lab, key):
    cluster = Logged(lab)
    for name in ("www", "old"):
        cluster.split(key, name=name)
    cluster.grant("leaver")
    cluster.reshare()  # which puts the keys after their grants in a poll
    shares.settle(cluster)

    def last_changes():
        changes = cluster.lines("a", event="roster")[-1]["changes"]
        return [(each["name"], each["change"], each.get("address")) for each in changes]

    added = cluster.add("d")
    assert last_changes() == [("d", "added", added.address)]
    cluster.run(added)
    for name, client in (("www", "www"), ("www", "leaver"), ("old", "old")):
        cluster.expect("d", "key", key=name, caught_up=True)
        cluster.expect("d", "grant", key=name, client=client, caught_up=True)
    assert len(cluster.lines("d", event="grant")) == 3

    added.stop()
    cluster.grant("late")
    cluster.dealer("revoke", "www", "--client", "leaver")
    cluster.dealer("delete", "old", "--yes")
    cluster.cron = lab.path("cron.pem")
    cluster.dealer("cron", "replace", "--out", cluster.cron)
    assert last_changes() == [("(cron)", "replaced", None)]
    cluster.run(added)
    cluster.expect("d", "grant", key="www", client="late", caught_up=True)
    cluster.expect("d", "revoke", key="www", client="leaver", caught_up=True)
    cluster.expect("d", "delete", key="old", caught_up=True)
    cluster.expect("d", "roster", caught_up=True)
    for line in cluster.lines("d", caught_up=True):
        same = {name: line[name] for name in ("event", "key", "client") if name in line}
        assert any("caught_up" not in other for other in cluster.lines(**same)), line

    successor = cluster.replace("d", "--unsafe")
    assert last_changes() == [("d", "replaced", successor.address)]
    cluster.dealer("node", "remove", "d", "--unsafe")
    assert last_changes() == [("d", "removed", None)]


def test_a_policy_that_was_missed_is_marked(lab):
    cluster = Logged(lab)
    cluster.set_policy()
    cluster["c"].stop()
    cluster.set_policy("--backups", "on", "--unsafe")
    cluster.run(cluster["c"])
    cluster.expect("c", "policy", generation=2, caught_up=True)
    assert "caught_up" not in cluster.expect("c", "policy", generation=1)
    assert "caught_up" not in cluster.expect("a", "policy", generation=2)
