"""Loopback ports that stay a test's own, even while its server is down."""

import random
import socket
from contextlib import ExitStack

HOST = "127.0.0.1"

# Below the ports of scripts/demo, which knows no claims, and those of outgoing connections.
CANDIDATES = range(10000, 20000)


def reserve(cleanup: ExitStack) -> int:
    """Claims a free port until `cleanup` closes.

    The claim is an abstract Unix socket named after the port: every test process of every checkout
    sees it, and it cannot outlive its owner.
    """
    # Not from the seed, which the tests that run side by side may share.
    for port in random.SystemRandom().sample(CANDIDATES, 200):
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0hermes-test-port-{port}")
            with socket.socket() as trial:
                trial.bind((HOST, port))
        except OSError:
            claim.close()
            continue
        cleanup.enter_context(claim)
        return port
    raise RuntimeError("found no free loopback port")
