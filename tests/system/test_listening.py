"""Where a node listens when only its roster says so."""

import pytest
from harness import build
from harness.node import Node
from harness.process import run


@pytest.mark.parametrize(("host", "warns"), [("127.0.1.1", True), ("127.0.0.1", False)])
def test_debians_address_for_a_hosts_own_name_gets_a_warning(lab, host, warns):
    directory = lab.path("cluster")
    node = Node(lab, "a", directory / "node-a.pem")
    roster = [f"a={host}:{node.port}", f"b=127.0.0.1:{lab.port()}"]
    run(build.DEALER, "init", "--out", directory, *roster)
    node.start()
    assert ("/etc/hosts" in node.log) == warns
