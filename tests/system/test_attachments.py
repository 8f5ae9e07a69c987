"""Key files that share a link are treated as if each had its own."""

import io
import json
import math
import random
from collections import Counter
from contextlib import ExitStack

import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, utils
from harness import files, keys, uses, wait, wire
from harness.cluster import Cluster
from harness.node import start_together
from harness.uses import DONE
from harness.wire import ERROR_BUSY, ERROR_DENIED, ERROR_REVOKED, SharedLink

PIPELINE = 128
UNKNOWN_PROOFS_MAX = 32
UNPINNED_SHARED_USES_MAX = 256
EPOCH_LEN = 62


class Site:
    """Three nodes with one key and two key files for it. Node a keeps an audit log."""

    def __init__(self, lab, key):
        self.cluster = Cluster(lab, 3)
        self.node = self.cluster["a"]
        self._audit = lab.folder("log") / "audit"
        self.node.launch("--audit-log", self._audit)
        start_together([self.cluster["b"], self.cluster["c"]])
        self.node.wait_until_ready()
        self.first = self.cluster.split(key)
        self.second = self.cluster.grant("second")
        self.key_id = uses.only_key(self.node)

    def link(self, dialler):
        return SharedLink(self.node, dialler)

    def body(self, attachment, request=uses.SIGN):
        return attachment + uses.body(self.key_id, request)

    def use_all(self, link, identities, request=uses.SIGN):
        bodies = [self.body(link.attachment(each), request) for each in identities]
        return [uses.outcome(reply) for reply in link.pipeline(bodies)]

    def use(self, link, identity, request=uses.SIGN, proved=True):
        body = self.body(link.attachment(identity, proved), request)
        return uses.outcome(link.pipeline([body])[0])

    def audited(self, event):
        lines = map(json.loads, self._audit.read_text().split("\n")[:-1])
        return [line for line in lines if line["event"] == event]

    def revoke(self, client, key_file):
        self.cluster.dealer("revoke", "www", "--client", client)
        with self.link(key_file) as own:
            wait.until(lambda: self.use(own, key_file) == ERROR_REVOKED, "the revocation")


@pytest.fixture
def site(lab, key):
    return Site(lab, key)


def made_up_seeds(count):
    return [random.randbytes(32) for _ in range(count)]


def test_rights_rate_and_audit_go_by_the_attached_key_file(site):
    reader = site.cluster.grant("reader", "--allow", "sign,decrypt")
    limited = site.cluster.grant("limited", "--rate", 1)
    with site.link(site.first) as link:
        assert site.use(link, site.first, proved=False) == DONE
        assert site.use(link, site.first, uses.DECRYPT, proved=False) == ERROR_DENIED
        assert site.use(link, reader, uses.DECRYPT) == DONE
        outcomes = site.use_all(link, [limited, site.second] * (PIPELINE // 2))
        assert set(outcomes[1::2]) == {DONE}
        assert wire.ERROR_RATE in outcomes[::2]
    with site.link(reader) as link:
        assert site.use(link, site.first, uses.DECRYPT) == ERROR_DENIED
    with site.link(limited) as link:
        assert site.use_all(link, [site.first] * 8) == [DONE] * 8

    def uses_of(client):
        return sum(line["client"] == client for line in site.audited("use"))

    wait.until(lambda: uses_of("second") >= PIPELINE // 2, "a line for each use")
    assert "refused client limited" in site.node.log


def test_a_false_proof_closes_the_link_and_names_nobody(site):
    with site.link(site.first) as other:
        of_another_link = other.attachment(site.second)
        assert other.pipeline([site.body(of_another_link)])[0].granted
    forgeries = [
        lambda _: of_another_link,
        lambda link: link.attachment(site.second, proved=False),
        lambda link: link.attachment(site.second)[:32] + link.attachment(site.first)[32:],
        lambda link: link.attachment(made_up_seeds(1)[0])[:33] + bytes(64),
    ]
    for forge in forgeries:
        with site.link(site.first) as link:
            link.send(wire.Type.USE_AS, site.body(forge(link)))
            assert b"proof is false or missing" in link.last_words()
    wait.until(lambda: len(site.audited("refusal")) == len(forgeries), "the refusals")
    assert "second" not in json.dumps(site.audited("refusal"))
    assert "refused client second" not in site.node.log
    with site.link(site.first) as link:
        (reply,) = link.pipeline([link.attachment(site.second)[:40]])
        assert uses.outcome(reply) == wire.ERROR_MALFORMED
        assert site.use(link, site.second) == DONE


def test_only_key_files_share_links(site):
    cluster = site.cluster
    issuer = cluster.add_issuer("robot", "w")
    others = [cluster.admin, cluster.cron, cluster["b"].identity, issuer]
    with site.link(site.first) as link:
        for reply in link.pipeline([site.body(link.attachment(each)) for each in others]):
            assert b"only a key file may attach" in reply.body
        assert site.use(link, site.second) == DONE
    for dialler in others:
        with site.link(dialler) as link:
            assert site.use(link, site.second) == ERROR_DENIED
    with site.link(cluster.admin) as link:
        assert site.use(link, cluster.admin, proved=False) == DONE
    with site.link(site.second) as link:
        assert site.use(link, cluster.admin) == ERROR_DENIED
        assert uses.outcome(link.call(wire.Type.POLL, b"")) == ERROR_DENIED


def test_a_link_lasts_as_long_as_one_valid_key_file_uses_it(lab, site):
    doomed = site.cluster.grant("doomed")
    outsider = Cluster(lab, 3).admin
    with ExitStack() as stack:
        before, deserted = (stack.enter_context(site.link(site.first)) for _ in range(2))
        assert site.use(before, site.second) == site.use(deserted, doomed) == DONE
        site.revoke("www", site.first)
        after, unknown = (stack.enter_context(site.link(each)) for each in (site.first, outsider))
        outcomes = site.use_all(after, [site.first] * (PIPELINE - 1) + [site.second])
        assert outcomes == [ERROR_REVOKED] * (PIPELINE - 1) + [DONE]
        assert site.use_all(unknown, [outsider, site.second]) == [ERROR_DENIED, DONE]

        # This one is the last to be dialled, so the others have outlived their grace when it ends.
        only_revoked = stack.enter_context(site.link(site.first))
        site.revoke("doomed", doomed)
        assert site.use(only_revoked, doomed) == ERROR_REVOKED
        assert deserted.last_words() == only_revoked.last_words() == b""
        for link in (before, after, unknown):
            outcomes = site.use_all(link, [site.first, doomed, site.second])
            assert outcomes == [ERROR_REVOKED, ERROR_REVOKED, DONE]
        offer = files.roster_of(site.cluster.admin)
        with site.link(site.first) as stranger:
            assert not stranger.call(wire.Type.ROSTER, offer).granted
        assert after.call(wire.Type.ROSTER, offer).granted
        assert unknown.call(wire.Type.ROSTER, offer).granted


def test_key_files_that_are_not_valid_cost_bounded_work(site):
    revoked = site.cluster.grant("revoked")
    site.revoke("revoked", revoked)
    with site.link(site.first) as link:
        outcomes = site.use_all(link, [*made_up_seeds(PIPELINE), revoked, site.second])
    counts = Counter(outcomes[:-2])
    assert set(counts) == {ERROR_DENIED, ERROR_BUSY}
    # The allowance may be renewed once meanwhile.
    assert UNKNOWN_PROOFS_MAX <= counts[ERROR_DENIED] <= 2 * UNKNOWN_PROOFS_MAX
    assert outcomes[-2:] == [ERROR_REVOKED, DONE]
    with site.link(revoked) as link:
        assert set(site.use_all(link, [revoked] * UNPINNED_SHARED_USES_MAX)) == {ERROR_REVOKED}
        link.send(wire.Type.USE_AS, site.body(link.attachment(revoked)))
        assert b"too many messages" in link.last_words()


def test_a_pipeline_of_requests_for_tickets_waits_for_presigning(lab):
    site = Site(lab, keys.ec())
    layout = uses.TICKET_LAYOUT
    with site.link(site.first) as link:
        bodies = [
            site.body(link.attachment(site.first, proved=False), uses.TICKET),
            site.body(link.attachment(site.second), uses.TICKET),
        ]
        tickets = []

        def has_taken_more_than_a_stock():
            replies = link.pipeline(bodies * (PIPELINE // 2))
            assert {uses.outcome(reply) for reply in replies} <= {DONE, wire.ERROR_NO_STOCK}
            tickets.extend(reply.body[-layout.size - 1 : -1] for reply in replies if reply.granted)
            return len(tickets) >= PIPELINE

        wait.until(has_taken_more_than_a_stock, "tickets")
        assert len(set(tickets)) == len(tickets)
        attachment = link.attachment(site.second)
        replies = link.pipeline([site.body(attachment, uses.ecdsa(tickets[-1]))] * 2)
        assert all(reply.granted for reply in replies)
        assert abs(len(replies[0].body) - len(replies[1].body)) == 64  # one has r and s_i


def first_answer(reply):
    body = io.BytesIO(reply.body)
    wire.read_blob(body)  # roster
    body.read(1 + EPOCH_LEN)
    return int.from_bytes(wire.read_blob(body), "big")


def test_a_shared_link_gets_the_short_form(site, key):
    private = serialization.load_pem_private_key(key.path.read_bytes(), None)
    n = private.public_key().public_numbers().n
    signed = private.sign(uses.DIGEST, padding.PKCS1v15(), utils.Prehashed(hashes.SHA256()))
    root = int.from_bytes(signed, "big")
    short, long = [], []
    for name in "ab":
        with SharedLink(site.cluster[name], site.first) as link:
            (reply,) = link.pipeline([site.body(link.attachment(site.second))])
            assert reply.body[-1] == 1
            short.append(first_answer(reply))
            long.append(first_answer(link.call(wire.Type.USE, uses.body(site.key_id))))
    assert pow(short[0], 2, n) * pow(short[1], -1, n) % n == root
    assert pow(long[0], 2, n) * pow(long[1], -1, n) % n == pow(root, math.factorial(16), n)


def test_the_lying_node_lies_on_a_shared_link_too(site):
    def answer():
        with site.link(site.first) as link:
            return first_answer(link.pipeline([site.body(link.attachment(site.second))])[0])

    honest = answer()
    site.node.restart(lie="wrong")
    assert answer() == honest ^ 1
