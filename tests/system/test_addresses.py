"""Addresses that cannot be meant are refused wherever one is typed."""

import pytest
from harness import build, errors, released
from harness.cluster import Cluster
from harness.process import run


@pytest.mark.parametrize(
    ("address", "cause"), [("127.0.0.010", "octal"), ("0x7f.1", "hex"), ("127.0.0.1:0", "port")]
)
def test_every_flag_refuses_with_the_cause(lab, address, cause):
    folder = lab.folder("out")
    absent, out = folder / "absent.pem", ("--out", folder / "new")
    dealer = (build.DEALER, "--identity", absent)
    node = (build.AUXD, "--identity", absent, "--state-dir", folder / "state")
    for command in [
        (*dealer, "init", *out, f"a={address}", "b=127.0.0.1"),
        (*dealer, "node", "add", f"a={address}", *out),
        (*dealer, "node", "replace", f"a={address}", *out),
        (*dealer, "node", "move", f"a={address}"),
        (*dealer, "status", "--node", address),
        (*node, "--listen", address),
        (*node, "--metrics", address),
    ]:
        errors.assert_explains(run(*command, status=64), cause)
    assert list(folder.iterdir()) == []


def test_a_signed_roster_with_such_an_address_still_loads_and_can_be_mended(lab):
    cluster = Cluster(lab, 2, host="127.0.0.01", dealer=released.programs().dealer).start()
    cluster.dealer_program = build.DEALER
    assert cluster.status(status=0)["nodes"][0]["address"].startswith("127.0.0.01:")
    cluster.dealer("node", "move", *(f"{node.name}={node.address}" for node in cluster))
    assert cluster.status(status=0)["nodes"][0]["address"] == cluster["a"].address
