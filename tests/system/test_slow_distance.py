"""Every command works, and tells the truth, when all links pass through a delaying relay."""

import sys

import pytest
from harness import build, keys, openssl, wait

sys.path.append(str(build.SOURCE / "bench"))

from rig.relay import DelayedCluster

ROUND_TRIP_MS = 300


@pytest.fixture
def distant(lab):
    """With link keys, whose renewals make every run longer."""
    cluster = DelayedCluster(lab)
    cluster.set_policy("--link-keys", "on", "--backups", "on")
    for role_file in (cluster.cron, *(node.identity for node in cluster)):
        cluster.update(role_file)
    for number in range(10):
        cluster.split(keys.ec(), name=f"other-{number}")
    cluster.delay(ROUND_TRIP_MS)
    return cluster


def test_every_command_works_between_distant_nodes(distant, lab, key):
    key_file = distant.split(key)
    generated = lab.path("generated.key")
    distant.dealer(
        "keygen", "--curve", "P-256", "--threshold", 2, "--name", "new", "--out", generated
    )
    assert distant.reshare().stderr == ""
    assert {listed["epoch"] for listed in distant.status(status=0)["keys"]} == {2}
    # New links and an empty stock take many round trips, which leaves a busy machine little time.
    openssl.sign_many(generated, lab.provider_env_with(timeout_ms=60_000), count=1)

    granted = distant.grant("second")
    openssl.assert_signs_like(lab, granted, key)
    distant.dealer("revoke", "www", "--client", "second")
    assert openssl.sign(lab, granted, status=None).status != 0
    distant.dealer("backup", "--out", lab.path("backup"), identity=distant.cron)
    for node in distant:
        assert "link alarm" not in node.log
        assert "not reshared" not in node.log

    lost = distant["c"]
    lost.wipe()
    lost.identity = lab.path("node-c.pem")
    distant.dealer("node", "replace", f"c={lost.address}", "--out", lost.identity)
    lost.start("--listen", distant.listening_address(lost))
    wait.until(lambda: distant.dealer("status", status=None).status == 0, "the heals and reshares")
    distant["a"].stop()
    openssl.assert_signs_like(lab, key_file, key)
