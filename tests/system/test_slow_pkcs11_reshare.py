"""Running programs keep their tokens while the cluster changes."""

from harness import tls
from harness.machine import KINDS, Machine
from harness.token_servers import Exim, GnutlsServ


def test_servers_ride_out_reshares_and_the_loss_of_a_node(lab):
    machine = Machine(lab, nodes=4)
    for kind in KINDS:
        machine.add_token(kind)
    servers = [server(machine, lab, kind) for server in (GnutlsServ, Exim) for kind in KINDS]
    cluster, before = machine.cluster, machine.cluster.epochs()

    def all_serve():
        for server in servers:
            server.handshake()

    all_serve()
    cluster.reshare()
    all_serve()
    cluster["a"].wipe()
    all_serve()
    cluster.reshare(status=None)  # its status tells of the missing node
    all_serve()
    assert all(epoch >= before[name] + 2 for name, epoch in cluster.epochs().items())

    for name in "bc":
        cluster[name].kill()
    assert not any(map(tls.serves, servers))
