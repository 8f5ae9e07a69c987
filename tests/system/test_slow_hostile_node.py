"""Whatever a node sends, and however slowly, the provider gives a right result or a clean error."""

import itertools
import random
import re
import struct
import time

from harness import openssl, wait, wire
from harness.cluster import Cluster
from harness.process import run

FRAME_MAX_SMALL = 1 << 15
# More than the sockets between the two hold, so a provider that takes this much has kept reading.
FLOOD = 64 << 20
NO_TICKET = bytes(2)
EPOCH = bytes(32) + struct.pack(">QQQBBHH", 1, 1, 1, 2, 2, 0xFFFF, 0xF)


def reply(tag, body, kind=wire.KIND_REPLY):
    return wire.frame(wire.Type.USE, body, kind, tag)


def use_reply(tag, roster=b"", answers=b"\0", held=b"", ticket=NO_TICKET):
    return reply(tag, wire.blob(roster) + answers + wire.blob(held) + wire.EMPTY_BLOB + ticket)


def refusal(tag, code, text):
    return reply(tag, bytes([code]) + wire.blob(text), wire.KIND_REFUSAL)


def drip(data):
    for byte in data:
        time.sleep(0.02)
        yield bytes([byte])


def forged_roster():
    return struct.pack(">BB32sQ", 1, 1, bytes(32), 1 << 62) + wire.EMPTY_BLOB + bytes(64)


# What the node sends for a request's tag, and what the provider then says of it.
MISDEEDS = {
    "huge": (lambda _: itertools.chain([b"\xff" * 4], itertools.repeat(bytes(9999))), "oversized"),
    "just too long": (lambda _: [wire.blob(bytes(FRAME_MAX_SMALL + 1))], "oversized"),
    "empty": (lambda _: [wire.EMPTY_BLOB], "malformed"),
    "junk": (lambda tag: [reply(tag, random.Random(1).randbytes(30000))], "malformed"),
    "silent": (lambda _: [], "no answer in time"),
    "dripped": (lambda tag: drip(reply(tag, bytes(30000))), "no answer in time"),
    "wrong tag": (lambda tag: [use_reply(tag + 1)], "not asked for"),
    "endless": (
        lambda tag: itertools.repeat(refusal(tag, wire.ERROR_BUSY, b"wait") * 500),
        "not asked for",
    ),
    "always busy": (lambda tag: [refusal(tag, wire.ERROR_BUSY, b"come back")], "come back"),
    "farewell": (lambda _: [refusal(0, wire.ERROR_BUSY, b"too many links")], "too many links"),
    "escape codes": (lambda tag: [refusal(tag, wire.ERROR_DENIED, b"\x1b[2J")], "malformed"),
    "format codes": (lambda tag: [refusal(tag, 255, b"%n%s")], "%n%s"),
    "bad roster": (lambda tag: [use_reply(tag, roster=forged_roster())], "not signed by"),
    "short answer": (
        lambda tag: [use_reply(tag, answers=b"\1" + EPOCH + wire.blob(b"\1"))],
        "does not fit|neither a ticket|malformed",
    ),
    "many epochs": (lambda tag: [use_reply(tag, held=EPOCH * 400)], "malformed|neither a ticket"),
}


class HostileNode(wire.Listener):
    """It has the node's own key and address."""

    def __init__(self, node):
        super().__init__(node, node.identity)
        self.misdeed = None
        self.asked = set()
        self.flooded = False

    def answer(self, link, request, tag, body):
        if request != wire.Type.USE:
            return super().answer(link, request, tag, body)
        self.asked.add(self.misdeed)
        sent = 0
        for chunk in MISDEEDS[self.misdeed][0](tag):
            link.sendall(chunk)
            sent += len(chunk)
            if sent > FLOOD:
                self.flooded = True
                return False
        return True


def test_the_other_nodes_still_give_a_right_signature(lab, any_key):
    cluster = Cluster(lab, 4).start()
    key_file = cluster.split(any_key)
    cluster["a"].kill()

    def signs_past_it():
        openssl.assert_signs_like(lab, key_file, any_key)
        return node.misdeed in node.asked

    with HostileNode(cluster["a"]) as node:
        for node.misdeed in MISDEEDS:
            wait.until(signs_past_it, f"the node to be asked, and be {node.misdeed}")
    assert not node.flooded


def test_without_enough_others_the_error_names_the_misdeed(lab, cluster, any_key):
    key_file = cluster.split(any_key)
    cluster["a"].kill()
    cluster["c"].kill()
    env = lab.provider_env_with(timeout_ms=300)

    def is_blamed():  # on a loaded machine, the time may be up before it is asked
        result = run("openssl", *openssl.signing(lab, key_file), env=env, status=1)
        assert not result.output
        assert "\x1b" not in result.stderr
        blame = rf"node a at [^;]*({MISDEEDS[node.misdeed][1]})"
        return node.misdeed in node.asked and re.search(blame, result.stderr)

    with HostileNode(cluster["a"]) as node:
        for node.misdeed in MISDEEDS:
            wait.until(is_blamed, f"the node to be blamed for: {node.misdeed}")
    assert not node.flooded
